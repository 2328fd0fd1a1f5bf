//! A reconstruction of "Cache data in GetSnapshotData()", which was never committed: one snapshot
//! is kept in shared memory until the next xid ends.

use std::cell::RefCell;
use std::rc::Rc;

use pgcurve_sim::{LINE_BYTES, Word};

use super::scan::{CACHED_SNAPSHOT, Scanner, Xmins};
use super::{Snapshot, SnapshotAlgorithm};
use crate::base::ids::Mode::Shared;
use crate::base::mechanism::{Condition, Mechanism};
use crate::base::settings::{Setting, settings};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;

settings! {
    CACHED_SNAPSHOT_LINE_CYCLES = Setting::counted(
        "cached_snapshot_line_cycles",
        "Copying one line of a cached snapshot.",
    );
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Snapshots", SETTINGS).reconstructions(&[Condition::Is(&CACHED_SNAPSHOT, "on")]);

const INVALID: u64 = 0;
const FILLING: u64 = 1;
const VALID: u64 = 2;
const XIDS_PER_LINE: usize = LINE_BYTES as usize / 4;

pub(super) struct Cached {
    scanner: Rc<Scanner>,
    line_cycles: f64,
    /// It shares a line with the snapshot's bounds and counts.
    state: Word,
    xid_lines: Vec<Word>,
    content: RefCell<Snapshot>,
}

impl Cached {
    pub fn new(setup: &Setup, scanner: Rc<Scanner>) -> Cached {
        let line = |_| setup.computer.padded_word("cached snapshot's xids");
        Cached {
            scanner,
            line_cycles: setup.settings.number(&CACHED_SNAPSHOT_LINE_CYCLES),
            state: setup.computer.padded_word("cached snapshot's header"),
            xid_lines: (0..setup.roster.len().div_ceil(XIDS_PER_LINE)).map(line).collect(),
            content: RefCell::default(),
        }
    }

    fn lines_of(&self, snapshot: &Snapshot) -> impl Iterator<Item = Word> + use<'_> {
        self.xid_lines.iter().copied().take(snapshot.xids_listed().div_ceil(XIDS_PER_LINE))
    }

    async fn copy_out(&self, me: &Process, snapshot: &mut Snapshot) {
        let serial = snapshot.serial;
        snapshot.clone_from(&self.content.borrow());
        snapshot.serial = serial;
        let mut scan = me.scan().await;
        for line in self.lines_of(snapshot) {
            scan.load(line).await;
        }
        scan.finish(self.lines_of(snapshot).count() as f64 * self.line_cycles);
    }

    /// One backend wins the right to fill the cache. The others keep their results, and go on.
    async fn offer(&self, me: &Process, snapshot: &Snapshot) {
        if me.load(self.state).await == INVALID
            && me.compare_exchange(self.state, INVALID, FILLING).await == INVALID
        {
            for line in self.lines_of(snapshot) {
                me.store(line, snapshot.xmax).await;
            }
            self.content.borrow_mut().clone_from(snapshot);
            me.store(self.state, VALID).await;
        }
    }
}

impl SnapshotAlgorithm for Cached {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            self.scanner.array.lock.acquire(me, Shared).await;
            if me.load(self.state).await == VALID {
                self.copy_out(me, snapshot).await;
            } else {
                self.scanner.scan(me, snapshot, Xmins::Reduce).await;
                self.offer(me, snapshot).await;
            }
            self.scanner.advertise_and_unlock(me, snapshot.xmin).await;
        })
    }

    fn xid_ended<'a>(&'a self, me: &'a Process) -> Option<Step<'a>> {
        Some(Box::pin(async move { _ = me.store(self.state, INVALID).await }))
    }
}
