//! Multixacts, as far as every updater pays for them. No row is ever locked by several.

use crate::base::ids::Mode::Shared;
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};

settings! {
    MULTIXACT_HORIZON = Setting::switch(
        "multixact_horizon",
        "A transaction's first update reads the next multixact id under MultiXactGenLock.",
    );
}

static LOCK: LockInfo = LockInfo::new("MultiXactGenLock", "MultiXactGen").in_main_array(13);

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Xids and CLOG", SETTINGS)
    .history(&[
        ("2013-01-23", &MULTIXACT_HORIZON, "on"), // The day is from memory.
    ])
    .locks(&[&LOCK]);

pub(crate) struct Multixacts {
    lock: Option<LwLock>,
}

impl Multixacts {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Multixacts {
        Multixacts { lock: setup.settings.on(&MULTIXACT_HORIZON).then(|| lwlocks.main(&LOCK)) }
    }

    /// `MultiXactIdSetOldestMember`.
    pub async fn note_first_update(&self, me: &Process) {
        if let Some(lock) = &self.lock {
            lock.acquire(me, Shared).await;
            lock.release(me, Shared).await;
        }
    }
}
