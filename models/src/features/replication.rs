//! Streaming replication: the primary's WAL sender, and the standby's receiver and startup process.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::{Io, Reason, Socket, Time};

use super::sync_rep::{ReplicationEvent, STANDBY, Stage, SyncRep};
use crate::access::state::Accessor;
use crate::base::bugs::Bug;
use crate::base::draws::Draws;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{Lsn, Xid};
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, Mechanism, Remedy, Worker};
use crate::base::settings::SettingKind::{Choice, Number};
use crate::base::settings::{Setting, Settings, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::latch::Latch;
use crate::wal::stream::{FLUSHED, Record, Redo, Stream};
use crate::wal::{FSYNC, WAL_WRITE_NS, WAL_WRITE_NS_PER_BYTE, Wal};
use crate::workload::Workload;
use crate::xact::known_xids::KnownXids;

settings! {
    HOT_STANDBY = Setting::switch("hot_standby", "The release has streaming replication, and reads on a standby.");
    STANDBY_LOCATION = Setting::new(
        "standby_location",
        Choice(&["remote", "local"]),
        "remote",
        "Whether the standby has a computer of its own, or shares the primary's CPUs and disks.",
    );
    STANDBY_DELAY_MS = Setting::new(
        "standby_delay_ms",
        Number(0.0, 10_000.0),
        "0",
        "One way between the primary and a remote standby. 0 is the machine's `network_us`.",
    );
    WAL_LEVEL = Setting::new(
        "wal_level",
        Choice(&["minimal", "replica", "logical"]),
        "replica",
        "With `logical`, one savepoint before a transaction's first write overflows a standby's snapshots.",
    );
    REDO_RECORD_NS = Setting::counted(
        "redo_record_ns",
        "Reading and decoding a WAL record, on the reference core.",
    );
}

pub(crate) static SENDER: Worker = Worker { name: "walsender" };
pub(crate) static RECEIVER: Worker = Worker { name: "walreceiver" };

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Standbys", SETTINGS)
    .needs(&[
        (Need::Standby, &[&STANDBY_LOCATION, &STANDBY_DELAY_MS, &REDO_RECORD_NS]),
        (Need::Value(&STANDBY_LOCATION, "remote"), &[&STANDBY_DELAY_MS]),
    ])
    .history(&[("2010-01-15", &HOT_STANDBY, "on")]) // The day is from memory.
    .workers(&[&SENDER, &RECEIVER])
    .remedies(&[Remedy::new("lower wal_level to replica", &[Change::Set(&WAL_LEVEL, "replica")])
        .given(&[Condition::Is(&WAL_LEVEL, "logical")])]);

const MESSAGE_BYTES_MAX: u64 = 128 * 1024;
/// The messages beside [`FLUSHED`]: more WAL, the standby's positions, and a commit replayed.
const DATA: u32 = 1;
const REPLY: u32 = 2;
const REPLAYED: u32 = 3;
const IDLE_POLL_S: f64 = 5.0;

/// Whether the settings or the workload ask for one.
pub fn has_standby(settings: &Settings, workload: &Workload) -> bool {
    settings.on(&STANDBY) || workload.transactions.iter().any(|it| it.on_standby)
}

/// One process's sockets.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub inbox: Socket,
    pub to_peer: Socket,
}

/// What the messages between the two servers carry, and the standby's own positions.
pub(crate) struct Replication {
    wal: Rc<Wal>,
    sender: Ends,
    receiver: Ends,
    sent: RefCell<VecDeque<Lsn>>,
    replies: RefCell<VecDeque<[Lsn; 3]>>,
    /// By stage.
    positions: [Cell<Lsn>; 3],
    startup_latch: Latch,
    awaited: Option<Stage>,
    fsync: bool,
    call_ns: f64,
    copy_ns_per_byte: f64,
    record_ns: f64,
}

impl Replication {
    /// `wal` is the primary's, and `setup` the standby's.
    pub fn new(setup: &Setup, wal: Rc<Wal>, sender: Ends, receiver: Ends) -> Replication {
        let settings = setup.settings;
        Replication {
            wal,
            sender,
            receiver,
            sent: RefCell::default(),
            replies: RefCell::default(),
            positions: Default::default(),
            startup_latch: Latch::new(setup.computer, "recoveryWakeupLatch"),
            awaited: Stage::awaited(settings),
            fsync: settings.on(&FSYNC),
            call_ns: settings.number(&WAL_WRITE_NS),
            copy_ns_per_byte: settings.number(&WAL_WRITE_NS_PER_BYTE),
            record_ns: settings.number(&REDO_RECORD_NS),
        }
    }

    fn stream(&self) -> &Stream {
        self.wal.stream.get().expect("a primary with a standby keeps its records")
    }

    pub fn position(&self, stage: Stage) -> Lsn {
        self.positions[stage as usize].get()
    }

    fn reach(&self, me: &Process, stage: Stage, lsn: Lsn) {
        self.positions[stage as usize].set(lsn);
        me.observe(|| ReplicationEvent::Reached(stage, lsn));
    }

    fn copy_ns(&self, bytes: u64) -> f64 {
        self.call_ns + bytes as f64 * self.copy_ns_per_byte
    }

    /// `WalSndLoop`. It ships only what the primary has flushed.
    pub async fn send_forever(&self, me: &Process, sync_rep: Option<&SyncRep>) {
        let (waiting, mut sent) = (me.idles_on("Activity:WalSenderMain"), 0);
        loop {
            if me.receive(self.sender.inbox, waiting).await != FLUSHED {
                let positions =
                    self.replies.borrow_mut().pop_front().expect("a reply has its positions");
                if let Some(sync_rep) = sync_rep {
                    let stage = if me.has(Bug::SenderConfirmsWrite) {
                        Stage::Written
                    } else {
                        sync_rep.stage
                    };
                    sync_rep.confirm(me, positions[stage as usize]).await;
                }
                continue;
            }
            me.swap(self.stream().sender_is_woken, 0).await;
            me.turn().await;
            let flushed = self.wal.peek_flushed(me.computer());
            while sent < flushed {
                let bytes = (flushed - sent).min(MESSAGE_BYTES_MAX);
                me.compute_in_kernel(Reason::KERNEL, self.copy_ns(bytes));
                sent += bytes;
                self.sent.borrow_mut().push_back(sent);
                me.send(self.sender.to_peer, DATA).await;
            }
        }
    }

    /// `WalReceiverMain`: it writes all that has come, and then syncs.
    pub async fn receive_forever(&self, me: &Process) {
        let (computer, waiting) = (me.computer(), me.idles_on("Activity:WalReceiverMain"));
        loop {
            if me.receive(self.receiver.inbox, waiting).await == DATA {
                let end = self.sent.borrow_mut().pop_front().expect("a message has its end");
                me.compute_in_kernel(
                    Reason::KERNEL,
                    self.copy_ns(end - self.position(Stage::Written)),
                );
                self.reach(me, Stage::Written, end);
            }
            me.turn().await;
            if computer.has_message(self.receiver.inbox) {
                continue;
            }
            self.reply(me).await;
            let (written, flushed) = (self.position(Stage::Written), self.position(Stage::Flushed));
            if written > flushed {
                if self.fsync {
                    me.perform(Io::Flush(written - flushed), computer.reason("IO:WalSync")).await;
                }
                self.reach(me, Stage::Flushed, written);
                self.startup_latch.set(me).await;
                self.reply(me).await;
            }
        }
    }

    async fn reply(&self, me: &Process) {
        self.replies.borrow_mut().push_back(self.positions.each_ref().map(Cell::get));
        me.send(self.receiver.to_peer, REPLY).await;
    }

    /// The startup process, which replays every record in order.
    pub async fn replay_forever(&self, mut access: Accessor<'_>, known: &KnownXids) {
        let me = access.me;
        let waiting = me.idles_on("Activity:RecoveryWalStream");
        loop {
            let Some((end, record)) = self.stream().take_up_to(self.position(Stage::Flushed))
            else {
                self.startup_latch.wait(me, Time::seconds(IDLE_POLL_S), waiting).await;
                continue;
            };
            me.compute(self.record_ns + record.bytes as f64 * self.copy_ns_per_byte);
            let is_awaited =
                matches!(record.redo, Redo::End(..)) && self.awaited == Some(Stage::Replayed);
            access.start_afresh(Draws::new(end), 0);
            learn_of(&access, known, record.xid).await;
            replay(&mut access, known, record).await;
            self.reach(me, Stage::Replayed, end);
            if is_awaited {
                me.send(self.receiver.inbox, REPLAYED).await;
            }
        }
    }
}

/// `RecordKnownAssignedTransactionIds`: this xid, and all that it skips, count as running.
async fn learn_of(access: &Accessor<'_>, known: &KnownXids, xid: Xid) {
    let (me, database) = (access.me, access.database);
    let (array, next) = (&database.proc_array, me.load(database.proc_array.next_xid).await);
    if xid < next {
        return;
    }
    for new in next..=xid {
        _ = database.clog.extend(me, new).await;
        database.subtrans.extend(me, new).await;
    }
    known.add(me, next..xid + 1).await;
    array.xid_gen_lock.acquire(me, Exclusive).await;
    me.store(array.next_xid, xid + 1).await;
    array.xid_gen_lock.release(me, Exclusive).await;
}

async fn replay(access: &mut Accessor<'_>, known: &KnownXids, record: Record) {
    let (me, database) = (access.me, access.database);
    match record.redo {
        Redo::Other => {}
        Redo::Page(page) => access.redo_page(page).await,
        Redo::Update { table, row, xid, updates } => {
            access.redo_update(table, row, xid, updates).await
        }
        Redo::Prune { page, horizon } => access.redo_prune(page, horizon).await,
        Redo::Assignment(top, subxids) => {
            for &subxid in &subxids {
                database.subtrans.set_parent(me, subxid, top).await;
            }
            known.forget_subxids(me, &subxids).await;
        }
        Redo::End(xids, status) => {
            database.clog.set_tree(me, xids[0], &xids[1..], status, 0).await;
            known.end(me, &xids, record.xid).await;
        }
    }
}
