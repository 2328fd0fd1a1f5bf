//! The plug-ins that the program has registered.

use std::sync::{PoisonError, RwLock};

use crate::base::settings::Setting;
use crate::process::shmem::Setup;
use crate::sync::lwlock::LockAlgorithm;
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
}

static REGISTERED: RwLock<Vec<&'static Plugin>> = RwLock::new(Vec::new());

pub(crate) fn add(plugin: &'static Plugin) {
    REGISTERED.write().unwrap_or_else(PoisonError::into_inner).push(plugin);
}

pub(crate) fn registered() -> Vec<&'static Plugin> {
    REGISTERED.read().unwrap_or_else(PoisonError::into_inner).clone()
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

pub(super) fn snapshots(setup: &Setup) -> Option<Box<dyn SnapshotAlgorithm>> {
    chosen(setup, |algorithm| match algorithm {
        Algorithm::Snapshots(build) => Some(build(setup)),
        _ => None,
    })
}

pub(super) fn clog(setup: &Setup) -> Option<Box<dyn ClogAlgorithm>> {
    chosen(setup, |algorithm| match algorithm {
        Algorithm::Clog(build) => Some(build(setup)),
        _ => None,
    })
}

pub(super) fn locks(setup: &Setup) -> Option<Box<dyn LockAlgorithm>> {
    chosen(setup, |algorithm| match algorithm {
        Algorithm::Locks(build) => Some(build(setup)),
        _ => None,
    })
}
