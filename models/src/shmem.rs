//! PostgreSQL's shared-memory allocator, whose alignment decides what shares a cache line.

use pgcurve_sim::{Computer, LINE_BYTES, Machine, Region};

use crate::settings::{Setting, Settings, settings};

settings! {
    ALIGNED_ALLOCATIONS = Setting::switch(
        "aligned_allocations",
        "Shared structures start on a 128-byte boundary, not an 8-byte one.",
    );
}

/// What every mechanism is built from.
pub struct Setup<'a> {
    pub(crate) computer: &'a Computer,
    pub(crate) machine: &'a Machine,
    pub(crate) settings: &'a Settings,
    /// Processes that need a PGPROC and do something.
    pub(crate) processes: usize,
    /// Connections that never run a query.
    pub(crate) idle: u64,
    /// The age of a transaction that stays open throughout.
    pub(crate) long_transaction_xids: Option<u64>,
    /// The run is checked, so pages and caches are tiny and rare paths are common.
    pub(crate) shrunk: bool,
}

impl Setup<'_> {
    pub(crate) fn size(&self, real: u64, shrunk: u64) -> u64 {
        if self.shrunk { shrunk } else { real }
    }

    /// `ShmemAlloc`. What lay before it is unknown, so an unaligned structure starts mid-line,
    /// with nothing hot beside it.
    pub(crate) fn allocate(&self, bytes: u64) -> Region {
        const UNALIGNED_START: u64 = 8;
        let start = if self.settings.on(&ALIGNED_ALLOCATIONS) { 0 } else { UNALIGNED_START };
        self.computer
            .allocate((start + bytes).next_multiple_of(LINE_BYTES), 2 * LINE_BYTES)
            .at(start)
    }
}
