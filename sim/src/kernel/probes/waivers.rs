//! Experiments that make one thing free, to see what it was costing.
//!
//! A waived field's line is in every core's cache at once. A waived lock keeps its exclusion, but
//! all that is done under it takes no time, so that nobody ever finds it held.

use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;
use crate::memory::layout::Word;

impl Computer {
    /// Makes free the fields of this name that are declared from now on.
    pub fn waive(&self, field: &str) {
        self.kernel().waived.push(field.to_owned());
    }

    /// Whether this variable was made free.
    pub fn is_waived(&self, word: Word) -> bool {
        let kernel = self.kernel();
        kernel.directory.line(word.line).is_waived
            && kernel.waived.iter().any(|field| field == kernel.layout.field_of(word))
    }
}

impl Cpu {
    /// Until the matching [`Cpu::restart_clock`], work and accesses take no time. Sleeps still do.
    pub async fn stop_clock(&self) {
        self.turn().await;
        self.kernel().task_mut(self.id).change_clock_stops(1);
    }

    /// Ends one [`Cpu::stop_clock`].
    pub fn restart_clock(&self) {
        self.kernel().task_mut(self.id).change_clock_stops(-1);
    }
}
