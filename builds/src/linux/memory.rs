//! Shared memory. Each mapping gets one address in all processes, so that an address names a cache line.

use std::collections::BTreeMap;

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_SHARED, PROT_READ, PROT_WRITE};

use super::Outcome;
use super::descriptors::Object;
use super::thread::Thread;
use crate::guest::WINDOW;
use crate::replay::BEYOND_MAIN_SEGMENT;

const ALIGNMENT: u64 = 2 << 20;

#[derive(Default)]
pub struct Mappings {
    has_main_segment: bool,
    /// Beyond it.
    used: u64,
    by_file: BTreeMap<String, u64>,
}

impl Mappings {
    fn add(&mut self, bytes: u64) -> u64 {
        let start = WINDOW + BEYOND_MAIN_SEGMENT + self.used;
        self.used += bytes.next_multiple_of(ALIGNMENT);
        start
    }

    fn place(&mut self, file: Option<&str>, bytes: u64) -> u64 {
        let Some(file) = file else {
            return if std::mem::replace(&mut self.has_main_segment, true) {
                self.add(bytes)
            } else {
                WINDOW
            };
        };
        let start = self.by_file.get(file).copied().unwrap_or_else(|| self.add(bytes));
        *self.by_file.entry(file.to_owned()).or_insert(start)
    }
}

impl Thread {
    pub fn map(&self) -> Outcome {
        let [_, bytes, protection, flags, number, offset] = self.registers.arguments();
        if flags as i32 & MAP_SHARED == 0 || protection as i32 & PROT_WRITE == 0 {
            return self.pass_on();
        }
        let file = match self.object(number) {
            Some(Object::File(file)) if flags as i32 & MAP_ANONYMOUS == 0 => Some(file),
            _ => None,
        };
        let start =
            self.system.mappings.borrow_mut().place(file.as_ref().map(|it| &*it.path), bytes);
        let flags = flags | (MAP_FIXED | MAP_NORESERVE) as u64;
        self.really(libc::SYS_mmap, &[start, bytes, protection, flags, number, offset])
    }

    /// A System V segment is never made, so none can be left behind. Its size serves as its id.
    pub fn get_segment(&self, bytes: u64) -> Outcome {
        Ok(bytes as i64)
    }

    pub fn attach_segment(&self, bytes: u64) -> Outcome {
        let start = self.system.mappings.borrow_mut().add(bytes);
        let [protection, flags] =
            [PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED].map(|it| it as u64);
        self.really(libc::SYS_mmap, &[start, bytes, protection, flags, u64::MAX, 0])
    }
}
