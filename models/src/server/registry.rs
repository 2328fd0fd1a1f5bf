//! The plug-ins that the program has registered.

use std::sync::{PoisonError, RwLock};

use crate::base::settings::Setting;
use crate::process::SpinlockAlgorithm;
use crate::process::shmem::Setup;
use crate::storage::buffers::hands::VictimAlgorithm;
use crate::storage::buffers::pins::PinAlgorithm;
use crate::sync::lwlock::{LockAlgorithm, LockAttempt};
use crate::wal::WalReservation;
use crate::xact::clog::ClogAlgorithm;
use crate::xact::snapshot::SnapshotAlgorithm;

/// An algorithm, and the settings that it brings.
pub struct Plugin {
    /// Turns it on: see [`Setting::switch`].
    pub switch: Setting,
    /// Its other settings.
    pub settings: &'static [&'static Setting],
    /// What it replaces.
    pub algorithm: Algorithm,
}

/// Each function lays out an algorithm's shared memory at the start of a run.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Algorithm {
    /// `GetSnapshotData`, and if need be the visibility test and the end of a transaction.
    Snapshots(fn(&Setup) -> Box<dyn SnapshotAlgorithm>),
    /// The store of each xid's status.
    Clog(fn(&Setup) -> Box<dyn ClogAlgorithm>),
    /// LWLocks.
    Locks(fn(&Setup) -> Box<dyn LockAlgorithm>),
    /// Only the first attempt at an LWLock. The wait queue stays.
    LockAttempts(fn(&Setup) -> Box<dyn LockAttempt>),
    /// Spinlocks.
    Spinlocks(fn(&Setup) -> Box<dyn SpinlockAlgorithm>),
    /// Reserving space in the WAL.
    WalReservation(fn(&Setup) -> Box<dyn WalReservation>),
    /// The count of a buffer's pins.
    Pins(fn(&Setup) -> Box<dyn PinAlgorithm>),
    /// The clock sweep.
    Victims(fn(&Setup) -> Box<dyn VictimAlgorithm>),
}

static REGISTERED: RwLock<Vec<&'static Plugin>> = RwLock::new(Vec::new());

pub(crate) fn add(plugin: &'static Plugin) {
    REGISTERED.write().unwrap_or_else(PoisonError::into_inner).push(plugin);
}

pub(crate) fn registered() -> Vec<&'static Plugin> {
    REGISTERED.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Whether the program has any plug-in.
pub fn has_plugins() -> bool {
    !registered().is_empty()
}

impl Plugin {
    pub(crate) fn all_settings(&'static self) -> impl Iterator<Item = &'static Setting> {
        [&self.switch].into_iter().chain(self.settings.iter().copied())
    }
}

/// The first plug-in that is switched on and of the kind that `build` knows.
fn chosen<T>(setup: &Setup, build: impl Fn(Algorithm) -> Option<T>) -> Option<T> {
    let switched_on = registered().into_iter().filter(|plugin| setup.settings.on(&plugin.switch));
    switched_on.map(|plugin| plugin.algorithm).find_map(build)
}

macro_rules! choosers {
    ($($name:ident: $kind:ident gives $algorithm:ident,)*) => {$(
        pub(super) fn $name(setup: &Setup) -> Option<Box<dyn $algorithm>> {
            chosen(setup, |algorithm| match algorithm {
                Algorithm::$kind(build) => Some(build(setup)),
                _ => None,
            })
        }
    )*};
}

choosers! {
    snapshots: Snapshots gives SnapshotAlgorithm,
    clog: Clog gives ClogAlgorithm,
    locks: Locks gives LockAlgorithm,
    attempts: LockAttempts gives LockAttempt,
    spinlocks: Spinlocks gives SpinlockAlgorithm,
    reservation: WalReservation gives WalReservation,
    pins: Pins gives PinAlgorithm,
    victims: Victims gives VictimAlgorithm,
}
