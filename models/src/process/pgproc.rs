//! The PGPROCs: one struct in shared memory for each process.

use std::cell::{Cell, RefCell};

use pgcurve_sim::{Computer, Region, Semaphore, Word};

use super::SpinlockAlgorithm;
use super::backoff::reads_first;
use super::claims::Claims;
use super::roster::Roster;
use super::shmem::Setup;
use crate::base::bugs::Bug;
use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, settings};

settings! {
    PGPROC_BYTES = Setting::new("pgproc_bytes", Whole(PGPROC_BYTES_MIN, 65536), "608", "The size of a PGPROC.");
    POSIX_SEMAPHORES = Setting::switch(
        "posix_semaphores",
        "A process sleeps on a futex, not on a System V semaphore.",
    );
}

const PGPROC_BYTES_MIN: u64 = 600;

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Shared memory", SETTINGS).history(&[
    ("2007-09-05", &PGPROC_BYTES, "616"),
    ("2011-02-07", &PGPROC_BYTES, "656"),
    ("2011-07-18", &PGPROC_BYTES, "752"),
    ("2011-11-25", &PGPROC_BYTES, "736"),
    ("2016-01-29", &PGPROC_BYTES, "824"),
    ("2016-10-09", &POSIX_SEMAPHORES, "on"),
    ("2020-08-14", &PGPROC_BYTES, "880"),
]);

/// Ends a list of processes. A link holds a process's number plus one.
pub(crate) const NOBODY: u64 = 0;

macro_rules! fields {
    ($($field:ident at $offset:literal takes $bytes:literal,)*) => {
        /// A field that some mechanism uses.
        #[derive(Clone, Copy)]
        pub(crate) enum Field {
            $($field = $offset,)*
        }

        const _: () = {
            let mut end = 0;
            $(assert!($offset >= end, "fields of PGPROC overlap"); end = $offset + $bytes;)*
            assert!(end <= PGPROC_BYTES_MIN, "a field lies beyond the smallest PGPROC");
        };
    };
}

// The offsets are those of 9.1 in every release, so only the struct's size moves them across lines.
// Only the start of the subxid cache is modelled, and the fields of later releases follow it.
fields! {
    WaitStatus at 20 takes 4,
    LocalXid at 28 takes 4,
    Xid at 32 takes 4,
    Xmin at 36 takes 4,
    VacuumFlags at 57 takes 1,
    LwWaiting at 58 takes 1,
    LwWaitMode at 59 takes 1,
    LwNext at 64 takes 4,
    LwPrevious at 68 takes 4,
    SubxidState at 392 takes 8,
    Subxids at 400 takes 64,
    ProcArrayGroupMember at 470 takes 4,
    ProcArrayGroupNext at 474 takes 4,
    ClogGroupMember at 480 takes 4,
    ClogGroupNext at 484 takes 4,
    ClogGroupPage at 488 takes 8,
    FastPathLock at 496 takes 16,
    FastPathBits at 512 takes 8,
    SyncRepState at 528 takes 4,
}

/// One PGPROC, with the parts that sleeping needs.
pub(crate) struct Proc {
    pub(super) place: Region,
    pub semaphore: Semaphore,
    pub lw_waiting: Word,
    pub lw_wait_mode: Word,
    pub lw_next: Word,
    pub lw_previous: Word,
    pub awaits_heavy_lock: Cell<bool>,
    pub claims: RefCell<Claims>,
}

impl Proc {
    fn new(computer: &Computer, place: Region) -> Proc {
        let word = |field: Field, name: &'static str| computer.word(place.at(field as u64), name);
        Proc {
            place,
            awaits_heavy_lock: Cell::new(false),
            claims: RefCell::default(),
            semaphore: computer.semaphore(0),
            lw_waiting: word(Field::LwWaiting, "PGPROC.lwWaiting"),
            lw_wait_mode: word(Field::LwWaitMode, "PGPROC.lwWaitMode"),
            lw_next: word(Field::LwNext, "PGPROC.lwWaitLink"),
            lw_previous: word(Field::LwPrevious, "PGPROC.lwWaitLink.prev"),
        }
    }

    pub fn place_of(&self, field: Field) -> Region {
        self.place.at(field as u64)
    }
}

/// All that a process knows of its server.
pub(crate) struct Procs {
    pub all: Vec<Proc>,
    pub roster: Roster,
    pub spin_read_first: bool,
    pub spinlocks: Option<Box<dyn SpinlockAlgorithm>>,
    pub bug: Option<Bug>,
    /// Locks need a closer look: some are waived or plugged in, the run is checked, a timeline is
    /// being recorded, or their holders are being followed.
    pub is_watched: Cell<bool>,
}

impl Procs {
    pub fn new(setup: &Setup, bug: Option<Bug>) -> Procs {
        let (count, stride) = (setup.roster.len() as u64, setup.settings.whole(&PGPROC_BYTES));
        let array = setup.allocate(stride * count);
        if !setup.settings.on(&POSIX_SEMAPHORES) {
            setup.computer.use_system_v_semaphores();
        }
        Procs {
            all: (0..count)
                .map(|number| Proc::new(setup.computer, array.at(number * stride)))
                .collect(),
            roster: setup.roster.clone(),
            spinlocks: None,
            spin_read_first: reads_first(setup),
            bug,
            is_watched: Cell::new(false),
        }
    }
}
