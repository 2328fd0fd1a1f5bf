//! The queue of notifications, and the signals to those who listen.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pgcurve_sim::{Reason, Socket, Time, Word};

use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::Xid;
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Remedy, Suspect};
use crate::base::settings::SettingKind::{Pages, Switch, Whole};
use crate::base::settings::{Setting, cost, settings};
use crate::locks::lock_manager::OBJECT_WAIT;
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::workload::connection::SIGNAL;
use crate::xact::slru::{Slru, SlruKind};

settings! {
    LISTENERS = Setting::new(
        "listeners",
        Whole(0, 50_000),
        "0",
        "Further connections that only listen for the workload's notifications.",
    );
    IDLE_LISTEN = Setting::switch("idle_listen", "The idle connections listen too, on other channels.");
    NOTIFY = Setting::new("notify", Switch, "on", "The workload's Notify steps are carried out.");
    NOTIFY_LOCK = Setting::new(
        "notify_lock",
        Switch,
        "on",
        "One lock keeps notifications in the order of their commits. `off` is a patch of 2025 that \
         gives up that order.",
    );
    NOTIFY_BY_CHANNEL = Setting::switch(
        "notify_by_channel",
        "Only a channel's own listeners are signalled, as in the tree after 18.",
    );
    NOTIFY_BUFFERS = Setting::new("notify_buffers", Pages(131_072), "8", "Buffers for the queue of notifications.");
    SIGNAL_NS = cost!(signal_ns = 1200.0 in 400.0..=5000.0 for AllMachines,
        "Sending a signal, with the wake-up, on the reference core.",
        Derived("a system call, the search for the process and `wake_call_ns`"));
    LISTEN_US = Setting::counted(
        "listen_us",
        "A listener's own small transaction, on the reference core.",
    );
}

static QUEUE_LOCK: LockInfo = LockInfo::new("AsyncQueueLock", "NotifyQueue")
    .guarding("the queue of notifications")
    .in_main_array(27);
static SLRU_LOCK: LockInfo = LockInfo::new("AsyncCtlLock", "NotifySLRU").in_main_array(26);
static IO_LOCK: LockInfo = LockInfo::new("notify_io", "NotifyBuffer");
/// What a notifier's time is booked under while it signals the listeners.
const SIGNALLING: &str = "Signalling";

pub(crate) static MECHANISM: Mechanism = Mechanism::new("NOTIFY", SETTINGS)
    .needs(&[(Need::Notify, SETTINGS)])
    .history(&[
        ("2024-02-28", &NOTIFY_BUFFERS, "16"),
        ("2026-01-15", &NOTIFY_BY_CHANNEL, "on"), // The day is from memory.
    ])
    .locks(&[&QUEUE_LOCK, &SLRU_LOCK, &IO_LOCK])
    .reconstructions(&[Condition::Is(&NOTIFY_LOCK, "off"), Condition::Is(&NOTIFY_BY_CHANNEL, "on")])
    .suspects(&[
        Suspect::contention(
            "notify-lock",
            Remedy::new(
                "NOTIFY's one lock, which a commit holds to its end",
                &[Change::Set(&NOTIFY_LOCK, "off")],
            )
            .on_events(&[OBJECT_WAIT]),
        ),
        Suspect::contention(
            "listeners",
            Remedy::new(
                "waking every listener",
                &[Change::Set(&LISTENERS, "0"), Change::Set(&NOTIFY_BY_CHANNEL, "on")],
            )
            .on_events(&[SIGNALLING]),
        ),
    ])
    .remedies(&[Remedy::new(
        "take NOTIFY out of the transactions, and poll",
        &[Change::Set(&NOTIFY, "off")],
    )
    .on_events(&[OBJECT_WAIT, SIGNALLING])]);

/// For a short channel name and payload.
const ENTRIES_PER_PAGE: u64 = 128;

/// For the checker: this xid's notification is in the queue, and is meant to be in commit order.
pub(crate) struct Queued(pub Xid);

pub(crate) struct Listener {
    inbox: Socket,
    is_on_channel: bool,
    /// The next entry that it will read.
    position: Word,
    is_signalled: Cell<bool>,
}

pub(crate) struct Notifications {
    pub slru: Slru,
    lock: LwLock,
    head: Word,
    listeners: RefCell<Vec<Rc<Listener>>>,
    pub keeps_order: bool,
    by_channel: bool,
    signal_ns: f64,
    pub listen_ns: f64,
}

impl Notifications {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Notifications {
        let settings = setup.settings;
        let kind = SlruKind {
            lock: &SLRU_LOCK,
            io_lock: &IO_LOCK,
            entries_per_page: setup.size(ENTRIES_PER_PAGE, 4),
            entries_per_line: 1,
            entry_bits: 64,
            buffers: settings.whole(&NOTIFY_BUFFERS).max(4),
            aged_value: 0,
            durable: false,
        };
        let head = setup.computer.padded_word("asyncQueueControl.head");
        setup.computer.poke(head, setup.first_xid());
        Notifications {
            slru: Slru::new(setup, lwlocks, kind),
            lock: lwlocks.main(&QUEUE_LOCK),
            head,
            listeners: RefCell::default(),
            keeps_order: settings.on(&NOTIFY_LOCK),
            by_channel: settings.on(&NOTIFY_BY_CHANNEL),
            signal_ns: settings.number(&SIGNAL_NS),
            listen_ns: settings.number(&LISTEN_US) * 1e3,
        }
    }

    /// A first `LISTEN`. Signals come to `inbox`.
    pub async fn listen(&self, me: &Process, inbox: Socket, is_on_channel: bool) -> Rc<Listener> {
        let position = me.computer().word(me.computer().allocate(32, 32), "QueueBackendStatus");
        self.lock.acquire(me, Exclusive).await;
        me.store(position, me.load(self.head).await).await;
        let listener =
            Rc::new(Listener { inbox, is_on_channel, position, is_signalled: Cell::new(false) });
        self.listeners
            .borrow_mut()
            .extend((is_on_channel || !self.by_channel).then(|| listener.clone()));
        self.lock.release(me, Exclusive).await;
        listener
    }

    /// `asyncQueueAddEntries`.
    pub async fn append(&self, me: &Process, xid: Xid) {
        self.lock.acquire(me, Exclusive).await;
        let place = me.increase(self.head, 1).await;
        self.slru.extend(me, place).await;
        self.slru.write_run(me, place, &[xid]).await;
        if self.keeps_order {
            me.observe(|| Queued(xid));
        }
        self.lock.release(me, Exclusive).await;
    }

    /// `SignalBackends`.
    pub async fn signal(&self, me: &Process) {
        self.lock.acquire(me, Exclusive).await;
        let (head, all) = (me.load(self.head).await, self.listeners.borrow().clone());
        let (mut scan, mut behind) = (me.scan().await, Vec::new());
        for listener in all {
            if scan.load(listener.position).await < head {
                behind.push(listener);
            }
        }
        scan.finish(behind.len() as f64);
        self.lock.release(me, Exclusive).await;
        let signalling = me.computer().reason(SIGNALLING);
        for listener in behind {
            me.compute_in_kernel(signalling, self.signal_ns);
            me.turn().await;
            if !listener.is_signalled.replace(true) {
                me.computer().deliver_after(Time::ZERO, listener.inbox, SIGNAL);
            }
        }
    }

    /// `asyncQueueReadAllNotifications`: the xids that the listener has yet to pass.
    pub async fn unread(&self, me: &Process, listener: &Listener) -> Vec<Xid> {
        listener.is_signalled.set(false);
        self.lock.acquire(me, Shared).await;
        let entries = me.load(listener.position).await..me.load(self.head).await;
        self.lock.release(me, Shared).await;
        self.slru.read_run(me, entries, Shared).await
    }

    /// It has passed so many entries, of which so many had committed.
    pub async fn advance(
        &self,
        me: &Process,
        listener: &Listener,
        passed: usize,
        committed: usize,
    ) {
        if listener.is_on_channel && committed > 0 {
            // One send to its client, which costs about what a signal does.
            me.compute_in_kernel(Reason::KERNEL, self.signal_ns);
        }
        self.lock.acquire(me, Shared).await;
        me.increase(listener.position, passed as i64).await;
        self.lock.release(me, Shared).await;
    }
}
