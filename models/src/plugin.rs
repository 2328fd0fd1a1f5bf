//! Algorithms from outside this crate: for snapshots, for CLOG and for LWLocks.
//!
//! An algorithm is `async` code on a [`Process`]. Each `.await` is one access to shared memory, and
//! other processes can run at each. What it costs is what those accesses cost. A plug-in adds a
//! switch, so one scenario can compare it with what it replaces.
//!
//! Where an algorithm has a moment at which it takes effect, it says so with one of the `declare_`
//! methods, right after the access in question. They take no time, and `check` holds the
//! algorithm to them.

mod services;

use std::pin::Pin;
use std::sync::{PoisonError, RwLock};

pub use pgcurve_sim::{
    Access, Computer, Cpu, LINE_BYTES, Reason, Region, Semaphore, Spin, Time, Word,
};

pub use crate::clog::Status;
pub use crate::lwlock::{LwLock, Mode};
pub use crate::proc_array::Xid;
pub use crate::process::Process;
pub use crate::settings::{Setting, SettingKind};
pub use crate::shmem::Setup;
pub use crate::snapshot::{Snapshot, SnapshotAlgorithm, XidList};

/// The work of one call of an algorithm: `Box::pin(async move { .. })`.
pub type Step<'a, T = ()> = Pin<Box<dyn Future<Output = T> + 'a>>;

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

/// A commit log. Every xid below [`Setup::first_xid`] has committed.
pub trait ClogAlgorithm {
    /// Ends a transaction's xid and then its subxids. Call [`Process::declare_status_set`] for each.
    fn set<'a>(&'a self, me: &'a Process, xids: &'a [Xid], status: Status) -> Step<'a>;

    /// Looks an xid up. Call [`Process::declare_status_read`].
    fn status<'a>(&'a self, me: &'a Process, xid: Xid) -> Step<'a, Status>;
}

/// A kind of LWLock.
pub trait LockAlgorithm {
    /// A new lock, or nothing to leave the locks of this name to the release. The names are those
    /// of `locks.csv`. `place` is where PostgreSQL has the lock, with room for 16 bytes.
    fn lock(&self, computer: &Computer, place: Region, name: &'static str)
    -> Option<Box<dyn Lock>>;
}

/// One LWLock.
pub trait Lock {
    /// Takes it, and returns how often it slept for that.
    fn acquire<'a>(&'a self, me: &'a Process, mode: Mode) -> Step<'a, u64>;

    /// Takes it exclusively if that needs no waiting.
    fn try_acquire<'a>(&'a self, me: &'a Process) -> Step<'a, bool>;

    /// Gives it up.
    fn release<'a>(&'a self, me: &'a Process, mode: Mode) -> Step<'a>;
}

/// A plug-in's setting has a key that is in use, or a default that it does not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the setting `{0}` of a plug-in needs a key of its own, and a default that it takes")]
pub struct BadSetting(&'static str);

static REGISTERED: RwLock<Vec<&'static Plugin>> = RwLock::new(Vec::new());

/// Adds a plug-in's settings to [`crate::all_settings`], for the rest of the program.
pub fn register(plugin: &'static Plugin) -> Result<(), BadSetting> {
    let mut keys: Vec<&str> =
        crate::all_settings().iter().map(|(_, setting)| setting.key).collect();
    keys.extend(pgcurve_sim::Costs::ALL.iter().map(|cost| cost.key));
    for setting in plugin.all_settings() {
        if keys.contains(&setting.key)
            || crate::Settings::default().set(setting, setting.default).is_err()
        {
            return Err(BadSetting(setting.key));
        }
        keys.push(setting.key);
    }
    REGISTERED.write().unwrap_or_else(PoisonError::into_inner).push(plugin);
    Ok(())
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
pub(crate) fn chosen<T>(setup: &Setup, build: impl Fn(Algorithm) -> Option<T>) -> Option<T> {
    let switched_on = registered().into_iter().filter(|plugin| setup.settings.on(&plugin.switch));
    switched_on.map(|plugin| plugin.algorithm).find_map(build)
}
