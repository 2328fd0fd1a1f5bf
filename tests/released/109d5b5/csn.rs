//! Snapshots by commit sequence number (CSN).
//!
//! Each transaction that ends takes the next number and writes it in a log. A snapshot is just the
//! number that is next at that moment: it sees an xid whose number is lower. Neither step takes
//! ProcArrayLock or scans the process array. In return, every test of a recent xid reads the log.

use pgcurve::plugin::{
    Algorithm, LINE_BYTES, Plugin, Process, Setting, Setup, Snapshot, SnapshotAlgorithm, Spin,
    Step, Word, Xid,
};

pub static PLUGIN: Plugin = Plugin {
    switch: Setting::switch("csn", "Snapshots by commit sequence number."),
    settings: &[&HASTY],
    algorithm: Algorithm::Snapshots(|setup| Box::new(Csn::new(setup))),
};

static HASTY: Setting = Setting::switch(
    "csn_hasty",
    "A bug to try `check` on: readers do not wait for a transaction that is just ending.",
);

/// The log is a ring, so no transaction may outlive this many later ones.
const LOG_ENTRIES: u64 = 1 << 16;
/// An entry holds the ring's lap above the CSN, which tells it from that of an older xid.
const CSN_BITS: u32 = 40;
/// In place of a CSN: its transaction is taking one right now.
const ENDING: u64 = 0;

struct Csn {
    next: Word,
    /// Every xid below this has ended.
    oldest_running: Word,
    log: Vec<Word>,
    is_hasty: bool,
}

fn entry(xid: Xid, csn: u64) -> u64 {
    (xid / LOG_ENTRIES + 1) << CSN_BITS | csn
}

/// Nothing for an xid that is still running.
fn csn_in(found: u64, xid: Xid) -> Option<u64> {
    found.checked_sub(entry(xid, 0))
}

impl Csn {
    fn new(setup: &Setup) -> Csn {
        let computer = setup.computer();
        // Eight entries share a cache line, so neighbouring xids contend for it.
        let log = computer.allocate(8 * LOG_ENTRIES, LINE_BYTES);
        let csn = Csn {
            next: computer.padded_word("nextCSN"),
            oldest_running: computer.padded_word("oldestRunningXid"),
            log: (0..LOG_ENTRIES)
                .map(|place| computer.word(log.at(8 * place), "CSN log"))
                .collect(),
            is_hasty: setup.is_on(&HASTY),
        };
        computer.poke(csn.next, ENDING + 1);
        computer.poke(csn.oldest_running, setup.first_xid());
        csn
    }

    fn slot(&self, xid: Xid) -> Word {
        self.log[(xid % LOG_ENTRIES) as usize]
    }

    /// Moves the bound past every xid that has its CSN. Whoever ends the oldest one gets it going.
    async fn advance_oldest(&self, me: &Process) {
        let start = me.load(self.oldest_running).await;
        let mut oldest = start;
        while csn_in(me.load(self.slot(oldest)).await, oldest).is_some_and(|csn| csn != ENDING) {
            oldest += 1;
        }
        if oldest > start {
            me.update(self.oldest_running, |known| known.max(oldest)).await;
        }
    }
}

impl SnapshotAlgorithm for Csn {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            me.advertise_xmin(me.load(self.oldest_running).await).await;
            me.fence();
            // Read again: a horizon may have passed the first reading before it was advertised.
            snapshot.xmin = me.load(self.oldest_running).await;
            snapshot.token = me.load(self.next).await;
            me.declare_snapshot();
            snapshot.xmax = me.next_xid().await;
        })
    }

    fn is_running<'a>(
        &'a self,
        me: &'a Process,
        snapshot: &'a Snapshot,
        xid: Xid,
    ) -> Option<Step<'a, bool>> {
        Some(Box::pin(async move {
            // One that is ending may already have a CSN below the snapshot's.
            let found = match self.is_hasty {
                true => Some(me.load(self.slot(xid)).await),
                false => {
                    me.spin(Spin::reading(self.slot(xid), u64::MAX, entry(xid, ENDING))).await.0
                }
            };
            let csn = found.and_then(|found| csn_in(found, xid));
            csn.is_none_or(|csn| csn == ENDING || csn >= snapshot.token)
        }))
    }

    fn end<'a>(&'a self, me: &'a Process, xids: &'a [Xid]) -> Option<Step<'a>> {
        Some(Box::pin(async move {
            for &xid in xids {
                me.store(self.slot(xid), entry(xid, ENDING)).await;
            }
            let csn = me.fetch_add(self.next, 1).await;
            me.declare_ended(xids[0]);
            for &xid in xids {
                me.store(self.slot(xid), entry(xid, csn)).await;
            }
            self.advance_oldest(me).await;
        }))
    }

    fn horizon<'a>(&'a self, me: &'a Process) -> Option<Step<'a, Xid>> {
        Some(Box::pin(
            async move { me.oldest_advertised(me.load(self.oldest_running).await).await },
        ))
    }
}
