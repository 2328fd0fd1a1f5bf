//! An LWLock's wait queue, linked through the waiters' PGPROCs. The caller holds the queue's guard.

use super::{LwLock, Wish};
use crate::base::bugs::Bug;
use crate::process::Process;
use crate::process::pgproc::NOBODY;

/// For the checker. A waiter is given by its link.
pub(crate) enum Queueing {
    Queued(&'static str),
    Unqueued(u64),
    LinkReset(u64),
}

pub(super) async fn push_back(lock: &LwLock, me: &Process, wish: Wish) {
    let tail = me.load(lock.tail).await;
    insert(lock, me, wish, tail, NOBODY).await;
}

pub(super) async fn push_front(lock: &LwLock, me: &Process, wish: Wish) {
    let head = me.load(lock.head).await;
    insert(lock, me, wish, NOBODY, head).await;
}

async fn insert(lock: &LwLock, me: &Process, wish: Wish, previous: u64, next: u64) {
    me.observe(|| Queueing::Queued(lock.tranche.name));
    me.store(me.proc().lw_waiting, 1).await;
    me.store(me.proc().lw_wait_mode, wish as u64).await;
    join(lock, me, me.link(), next).await;
    join(lock, me, previous, me.link()).await;
}

/// Unlinks a waiter, and returns the one behind it.
pub(super) async fn remove(lock: &LwLock, me: &Process, waiter: u64) -> u64 {
    let previous = me.load(me.linked(waiter).lw_previous).await;
    let next = me.load(me.linked(waiter).lw_next).await;
    join(lock, me, previous, next).await;
    me.observe(|| Queueing::Unqueued(waiter));
    next
}

async fn join(lock: &LwLock, me: &Process, previous: u64, next: u64) {
    me.store(if previous == NOBODY { lock.head } else { me.linked(previous).lw_next }, next).await;
    me.store(if next == NOBODY { lock.tail } else { me.linked(next).lw_previous }, previous).await;
}

pub(super) async fn wish_of(me: &Process, waiter: u64) -> Wish {
    let code = me.load(me.linked(waiter).lw_wait_mode).await;
    [Wish::Exclusive, Wish::Shared, Wish::UntilFree][code as usize]
}

/// Wakes waiters that are off the queue. The guard has been dropped.
pub(super) async fn wake(me: &Process, waiters: &[u64]) {
    for &waiter in waiters {
        let proc = me.linked(waiter);
        let mut stores = [(proc.lw_next, NOBODY), (proc.lw_waiting, 0)];
        if me.has(Bug::WakeBeforeUnlink) {
            stores.reverse();
        }
        for (word, value) in stores {
            me.store(word, value).await;
            if word == proc.lw_next {
                me.observe(|| Queueing::LinkReset(waiter));
            }
        }
        me.post(proc.semaphore).await;
    }
}

/// Sleeps until a releaser has taken this process off the queue. Returns the extra posts.
pub(super) async fn sleep(lock: &LwLock, me: &Process) -> u64 {
    me.lock_sleeps.set(me.lock_sleeps.get() + 1);
    me.sleep_while_set(me.proc().lw_waiting, lock.tranche.waiting).await
}
