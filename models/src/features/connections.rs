//! Starting and ending a backend, for clients that connect anew for each transaction.

use std::rc::Rc;

use pgcurve_sim::{Cpu, Reason, Socket, Time};

use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::NO_XID;
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Remedy, Suspect};
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;
use crate::xact::proc_array::{Form, ProcArray};

settings! {
    RECONNECT = Setting::switch("reconnect", "pgbench's `-C`: a new connection for each transaction.");
    FORK_US = cost!(fork_us = 150.0 in 40.0..=600.0 for AllMachines,
        "The postmaster's part of a new connection, on the reference core.",
        Measured("release 15"));
    BACKEND_START_US = cost!(backend_start_us = 1400.0 in 400.0..=4000.0,
        "A new backend's own work up to its first result, mostly on its catalog caches, on the \
         reference core.",
        Measured("release 15 with trust authentication"));
    BACKEND_FAULTS_US = cost!(backend_faults_us = 400.0 in 100.0..=2000.0 for AllMachines,
        "The kernel's work in that time, mostly page faults.",
        Measured("release 15"));
    BACKEND_EXIT_US = cost!(backend_exit_us = 600.0 in 80.0..=1500.0 for AllMachines,
        "Tearing its process down, on the reference core.",
        Measured("release 15"));
}

static INVALIDATION_LOCK: LockInfo =
    LockInfo::new("SInvalWriteLock", "SInvalWrite").in_main_array(6);
static STAY: &[Change] = &[Change::Set(&RECONNECT, "off")];
static RECONNECTS: &[Condition] = &[Condition::Is(&RECONNECT, "on")];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Connections and poolers", SETTINGS)
    .needs(&[(
        Need::Value(&RECONNECT, "on"),
        &[&FORK_US, &BACKEND_START_US, &BACKEND_FAULTS_US, &BACKEND_EXIT_US],
    )])
    .locks(&[&INVALIDATION_LOCK])
    .suspects(&[Suspect::contention(
        "connecting",
        Remedy::new("a new connection for each transaction", STAY).given(RECONNECTS),
    )])
    .remedies(&[Remedy::new("keep the connections open", STAY).given(RECONNECTS)]);

const SHIFT_CYCLES: f64 = 6.0;

pub(crate) struct Connections {
    array: Rc<ProcArray>,
    free_list_lock: SpinLock,
    invalidation_lock: LwLock,
    fork_ns: f64,
    start_ns: f64,
    faults_ns: f64,
    exit_ns: f64,
}

impl Connections {
    pub fn new(setup: &Setup, lwlocks: &LwLocks, array: Rc<ProcArray>) -> Connections {
        let ns = |setting: &Setting| setup.settings.number(setting) * 1e3;
        Connections {
            array,
            free_list_lock: SpinLock::new(setup.computer, setup.allocate(4), "ProcStructLock"),
            invalidation_lock: lwlocks.main(&INVALIDATION_LOCK),
            fork_ns: ns(&FORK_US),
            start_ns: ns(&BACKEND_START_US),
            faults_ns: ns(&BACKEND_FAULTS_US),
            exit_ns: ns(&BACKEND_EXIT_US),
        }
    }

    /// The postmaster, which forks for one connection at a time. `backends` has their inboxes.
    pub async fn accept_forever(&self, cpu: Cpu, inbox: Socket, backends: Vec<Socket>) {
        let waiting = cpu.computer().reason("Activity:Postmaster");
        loop {
            let number = cpu.receive(inbox, waiting).await;
            cpu.compute_in_kernel(Reason::KERNEL, self.fork_ns);
            cpu.turn().await;
            cpu.computer().deliver_after(Time::ZERO, backends[number as usize], number);
        }
    }

    pub async fn start_backend(&self, me: &Process) {
        self.change_membership(me).await;
        me.compute(self.start_ns);
        me.compute_in_kernel(Reason::KERNEL, self.faults_ns);
    }

    pub async fn end_backend(&self, me: &Process) {
        self.change_membership(me).await;
        me.compute_in_kernel(Reason::KERNEL, self.exit_ns);
    }

    /// Joining and leaving take the same locks. `ProcArrayAdd` moves every later entry.
    async fn change_membership(&self, me: &Process) {
        let array = &*self.array;
        self.free_list_lock.acquire(me).await;
        self.free_list_lock.release(me).await;
        let is_dense = array.form == Form::Dense;
        let locks = [Some(&array.lock), is_dense.then_some(&array.xid_gen_lock)];
        let locks = || locks.into_iter().flatten().filter(|_| !me.has(Bug::JoinWithoutLock));
        for lock in locks() {
            lock.acquire(me, Exclusive).await;
        }
        for entry in array.entries[me.number + 1..].iter().filter(|_| is_dense) {
            // While an xid is on its way to its new place, it is in none.
            let xid = me.store(entry.xid, NO_XID).await;
            me.modify(entry.local_xid).await;
            me.store(entry.xid, xid).await;
        }
        me.run_cycles(array.connections() as f64 * SHIFT_CYCLES);
        for lock in locks() {
            lock.release(me, Exclusive).await;
        }
        self.invalidation_lock.acquire(me, Exclusive).await;
        self.invalidation_lock.release(me, Exclusive).await;
    }
}
