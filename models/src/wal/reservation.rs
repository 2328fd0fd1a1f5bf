//! Reserving space in the log without `insertpos_lck`.

use std::cell::Cell;

use pgcurve_sim::{Spin, Word};

use super::WAL_INSERT_LOCKS;
use crate::base::mechanism::{Condition, Mechanism, Need};
use crate::base::settings::{Setting, settings};
use crate::base::step::Step;
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::spinlock::Delay;

settings! {
    WAL_RESERVE_LOCK_FREE = Setting::switch(
        "wal_reserve_lock_free",
        "WAL space is reserved by one fetch-add. The link to the record before goes through a small table.",
    );
}

pub(super) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[(Need::Writes, SETTINGS), (Need::OtherValue(&WAL_INSERT_LOCKS, "1"), SETTINGS)])
    .reconstructions(&[Condition::Is(&WAL_RESERVE_LOCK_FREE, "on")]);

/// `ReserveXLogInsertLocation`. It acts from 9.4 on, where there are several insertion locks.
pub trait WalReservation {
    /// Raises `position` by `bytes`, and returns its old value. The caller holds an insertion lock.
    fn reserve<'a>(&'a self, me: &'a Process, position: Word, bytes: u64) -> Step<'a, u64>;
}

/// Each record must name the start of the one before, which only that one's inserter knows.
pub(super) struct LockFree {
    links: Vec<Word>,
    /// The real table is keyed by position. A record's number picks as good a slot.
    reserved: Cell<u64>,
}

impl LockFree {
    pub fn if_on(setup: &Setup) -> Option<Box<dyn WalReservation>> {
        setup.settings.on(&WAL_RESERVE_LOCK_FREE).then(|| {
            let slots = 0..2 * setup.settings.whole(&WAL_INSERT_LOCKS);
            let links = slots.map(|_| setup.computer.padded_word("XLogCtl.PrevLinks")).collect();
            Box::new(LockFree { links, reserved: Cell::new(0) }) as Box<dyn WalReservation>
        })
    }

    fn link_of(&self, record: u64) -> Word {
        self.links[record as usize % self.links.len()]
    }
}

impl WalReservation for LockFree {
    fn reserve<'a>(&'a self, me: &'a Process, position: Word, bytes: u64) -> Step<'a, u64> {
        Box::pin(async move {
            let start = me.fetch_add(position, bytes as i64).await;
            let before = self.reserved.replace(self.reserved.get() + 1);
            me.update(self.link_of(before + 1), |last| last.max(before + 1)).await;
            let (link, mut delay) = (self.link_of(before), Delay::default());
            let mut seen = me.load(link).await;
            while seen < before {
                seen = delay.spin(me, Spin::reading(link, u64::MAX, seen)).await;
            }
            delay.finish(me);
            start
        })
    }
}
