//! PostgreSQL's shared-memory allocator, whose alignment decides what shares a cache line.

use pgcurve_sim::{Computer, LINE_BYTES, Machine, Region};

use super::memory::Memory;
use super::roster::Roster;
use crate::base::ids::{FIRST_XID, Xid};
use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::{Number, Whole};
use crate::base::settings::{Setting, Settings, settings};
use crate::workload::past::{LongTransaction, Past};

settings! {
    BUFFERS_FILLED = Setting::new(
        "buffers_filled",
        Number(0.001, 1.0),
        "1",
        "The share of `shared_buffers` that has been used since the server started. The rest is on the free list.",
    );
    MAX_CONNECTIONS = Setting::new(
        "max_connections",
        Whole(1, 262_143),
        "100",
        "Sizes the pool of serializable transactions, and the arrays of MultiXacts and of a standby. It is \
         raised to fit the connections.",
    );
    AGED_XIDS = Setting::new(
        "aged_xids",
        Whole(0, 2_000_000_000),
        "20000000",
        "Xids used since the tables were last vacuumed, before the run. They decide how far back \
         CLOG is read. The default is the middle of a 30-minute run.",
    );

    ALIGNED_ALLOCATIONS = Setting::switch(
        "aligned_allocations",
        "Shared structures start on a 128-byte boundary, not an 8-byte one.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Shared memory", SETTINGS).history(&[(
    "2016-04-05",
    &ALIGNED_ALLOCATIONS,
    "on",
)]);

/// A backend pins up to so many buffers at once, and a pool that is all pinned has no victim.
const PINS_OF_A_PROCESS: u64 = 4;

/// What every mechanism is built from.
pub struct Setup<'a> {
    pub(crate) computer: &'a Computer,
    pub(crate) machine: &'a Machine,
    pub(crate) settings: &'a Settings,
    pub(crate) roster: &'a Roster,
    /// Connections that never run a query.
    pub(crate) idle: u64,
    pub(crate) memory: Memory,
    pub(crate) long_transaction: Option<LongTransaction>,
    pub(crate) past: &'a Past,
    /// The server replays another's WAL.
    pub(crate) is_standby: bool,
    /// The run is checked, so pages and caches are tiny and rare paths are common.
    pub(crate) shrunk: bool,
}

impl Setup<'_> {
    /// The computer, on which to allocate shared variables.
    pub fn computer(&self) -> &Computer {
        self.computer
    }

    /// Processes are numbered from 0 up to, but not including, this.
    pub fn processes(&self) -> usize {
        self.roster.len()
    }

    /// The number of shared buffers.
    pub fn buffers(&self) -> u64 {
        let fitting = self.memory.buffers() as u64;
        fitting.max(PINS_OF_A_PROCESS * self.roster.backends() as u64 + 4)
    }

    /// The first xid that the run gives out.
    pub fn first_xid(&self) -> Xid {
        // A checked run reads back over only a few of its tiny pages.
        let long_ago = self.long_transaction.map_or(0, |long| long.age);
        FIRST_XID + self.size(self.settings.whole(&AGED_XIDS).max(long_ago), 200)
    }

    /// Whether a switch is on.
    pub fn is_on(&self, setting: &Setting) -> bool {
        self.settings.on(setting)
    }

    /// The value of a numeric setting. Memory comes in pages, and a duration in seconds.
    pub fn number(&self, setting: &Setting) -> f64 {
        self.settings.number(setting)
    }

    /// The word that a setting of several choices has. Any other setting gives its value as text.
    pub fn text(&self, setting: &Setting) -> String {
        self.settings.text(setting)
    }

    /// `max_connections`, raised to fit those that there are.
    pub(crate) fn connections_max(&self) -> u64 {
        self.settings.whole(&MAX_CONNECTIONS).max(self.roster.backends() as u64 + self.idle)
    }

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
