//! `GetSnapshotData` as released up to 13: every snapshot scans the process array.

use std::rc::Rc;

use super::scan::{Scanner, Xmins};
use super::{Snapshot, SnapshotAlgorithm};
use crate::base::ids::Mode::Shared;
use crate::base::mechanism::{Condition, Mechanism};
use crate::base::settings::SettingKind::{Choice, Whole};
use crate::base::settings::{Setting, settings};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;

settings! {
    RECENT_GLOBAL_XMIN = Setting::new(
        "recent_global_xmin",
        Choice(&["in-lock", "after-lock", "rarely"]),
        "in-lock",
        "When RecentGlobalXmin is computed. `after-lock` and `rarely` are two reconstructions of a \
         lost patch of 2011.",
    );
    RECENT_GLOBAL_XMIN_PERIOD = Setting::new(
        "recent_global_xmin_period",
        Whole(1, 1_000_000),
        "16",
        "With `rarely`, one snapshot in this many computes it. Assumed.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Snapshots", SETTINGS)
    .reconstructions(&[Condition::IsNot(&RECENT_GLOBAL_XMIN, "in-lock")]);

pub(super) struct Scanned {
    scanner: Rc<Scanner>,
    xmins: Xmins,
    refresh_period: u64,
}

impl Scanned {
    pub fn new(setup: &Setup, scanner: Rc<Scanner>) -> Scanned {
        let settings = setup.settings;
        Scanned {
            scanner,
            xmins: settings.choose(&RECENT_GLOBAL_XMIN, [Xmins::Reduce, Xmins::Copy, Xmins::Skip]),
            refresh_period: settings.whole(&RECENT_GLOBAL_XMIN_PERIOD),
        }
    }
}

impl SnapshotAlgorithm for Scanned {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            let array = &self.scanner.array;
            let refreshes =
                self.xmins == Xmins::Skip && snapshot.serial.is_multiple_of(self.refresh_period);
            let xmins = if refreshes { Xmins::Reduce } else { self.xmins };
            array.lock.acquire(me, Shared).await;
            let cycles_left = self.scanner.scan(me, snapshot, xmins).await;
            self.scanner.advertise_and_unlock(me, snapshot.xmin).await;
            me.run_cycles(cycles_left);
        })
    }
}
