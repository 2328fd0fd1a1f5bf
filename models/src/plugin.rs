//! Algorithms from outside this crate: for snapshots, CLOG, locks, the WAL and the buffers.
//!
//! An algorithm is `async` code on a [`Process`]. Each `.await` is one access to shared memory, and
//! other processes can run at each. What it costs is what those accesses cost. A plug-in adds a
//! switch, so one scenario can compare it with what it replaces.
//!
//! Where an algorithm has a moment at which it takes effect, it says so with one of the `declare_`
//! methods, right after the access in question. They take no time, and `check` holds the
//! algorithm to them.

mod services;

pub use pgcurve_sim::{
    Access, Computer, Cpu, LINE_BYTES, Reason, Region, Semaphore, Spin, Time, Word,
};

pub use crate::base::ids::{Mode, Status, Xid};
pub use crate::base::settings::{Setting, SettingKind};
pub use crate::base::step::Step;
pub use crate::process::shmem::Setup;
pub use crate::process::{Process, SpinlockAlgorithm};
pub use crate::server::registry::{Algorithm, Plugin};
pub use crate::storage::buffers::hands::VictimAlgorithm;
pub use crate::storage::buffers::pins::{PinAlgorithm, PinCount};
pub use crate::sync::lwlock::{Lock, LockAlgorithm, LockAttempt, LockWord, LwLock};
pub use crate::wal::WalReservation;
pub use crate::xact::clog::ClogAlgorithm;
pub use crate::xact::snapshot::{Snapshot, SnapshotAlgorithm, XidList};

use crate::base::settings::Settings;
use crate::catalogue::all_settings;
use crate::server::registry;

/// A plug-in's setting has a key that is in use, or a default that it does not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the setting `{0}` of a plug-in needs a key of its own, and a default that it takes")]
pub struct BadSetting(&'static str);

/// Adds a plug-in's settings to [`crate::all_settings`], for the rest of the program.
pub fn register(plugin: &'static Plugin) -> Result<(), BadSetting> {
    let mut keys: Vec<&str> = all_settings().iter().map(|(_, setting)| setting.key).collect();
    keys.extend(pgcurve_sim::Costs::ALL.iter().map(|cost| cost.key));
    for setting in plugin.all_settings() {
        if keys.contains(&setting.key) || Settings::default().set(setting, setting.default).is_err()
        {
            return Err(BadSetting(setting.key));
        }
        keys.push(setting.key);
    }
    registry::add(plugin);
    Ok(())
}
