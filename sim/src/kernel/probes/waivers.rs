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
        let mut kernel = self.kernel();
        kernel.waived.push(field.to_owned());
        kernel.is_ordinary = false;
    }

    /// Whether this variable was made free.
    pub fn is_waived(&self, word: Word) -> bool {
        let kernel = self.kernel();
        kernel.waived.iter().any(|field| field == kernel.layout.field_of(word))
    }
}

impl Cpu {
    /// Until the matching [`Cpu::restart_clock`], work and accesses take no time. Sleeps still do.
    pub async fn stop_clock(&self) {
        self.turn().await;
        let mut kernel = self.kernel();
        kernel.task_mut(self.id).clock_stops += 1;
        kernel.is_ordinary = false;
    }

    /// Ends one [`Cpu::stop_clock`].
    pub fn restart_clock(&self) {
        self.kernel().task_mut(self.id).clock_stops -= 1;
    }
}
