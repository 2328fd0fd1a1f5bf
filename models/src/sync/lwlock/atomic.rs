//! The LWLock from 9.5: one atomic word holds the counts, and only the queue needs a guard.

use pgcurve_sim::Spin;

use super::queue::Queueing;
use super::{Generation, HAS_WAITERS, HOLDERS, LwLock, QUEUE_LOCKED, RELEASE_OK, Wish, queue};
use crate::base::bugs::Bug;
use crate::base::ids::Mode;
use crate::base::step::Step;
use crate::process::Process;
use crate::process::pgproc::NOBODY;
use crate::sync::spinlock::Delay;

#[inline(never)]
pub(super) fn acquire_contended<'a>(lock: &'a LwLock, me: &'a Process, mode: Mode) -> Step<'a> {
    Box::pin(queue_until_taken(lock, me, mode))
}

async fn queue_until_taken(lock: &LwLock, me: &Process, mode: Mode) {
    let mut extra_posts = 0;
    loop {
        queue_self(lock, me, mode.into()).await;
        // The holder may have left before it could see us in the queue.
        if !me.has(Bug::NoSecondAttempt) && attempt(lock, me, mode).await {
            dequeue_self(lock, me).await;
            break;
        }
        lock.tranche.count(|c| &mut c.blk, 1);
        extra_posts += queue::sleep(lock, me).await;
        me.fetch_or(lock.state, RELEASE_OK).await;
        if attempt(lock, me, mode).await {
            break;
        }
    }
    me.repost(extra_posts).await;
}

pub(super) async fn acquire_or_wait(lock: &LwLock, me: &Process) -> bool {
    if attempt(lock, me, Mode::Exclusive).await {
        return true;
    }
    queue_self(lock, me, Wish::UntilFree).await;
    let taken = attempt(lock, me, Mode::Exclusive).await;
    leave_queue_or_sleep(lock, me, taken).await;
    taken
}

pub(super) async fn wait_until_free(lock: &LwLock, me: &Process) {
    queue_self(lock, me, Wish::UntilFree).await;
    let free = me.fetch_or(lock.state, RELEASE_OK).await & HOLDERS == 0;
    leave_queue_or_sleep(lock, me, free).await;
}

async fn leave_queue_or_sleep(lock: &LwLock, me: &Process, leaves: bool) {
    if leaves {
        return dequeue_self(lock, me).await;
    }
    lock.tranche.count(|c| &mut c.blk, 1);
    me.repost(queue::sleep(lock, me).await).await;
}

/// `LWLockAttemptLock`. It swaps even when the lock is taken, for the sake of the barrier.
pub(super) async fn attempt(lock: &LwLock, me: &Process, mode: Mode) -> bool {
    mode.is_grantable(me.add_unless(lock.state, mode.weight() as i64, mode.rivals()).await)
}

async fn queue_self(lock: &LwLock, me: &Process, wish: Wish) {
    lock_queue(lock, me).await;
    me.fetch_or(lock.state, HAS_WAITERS).await;
    match wish {
        Wish::UntilFree => queue::push_front(lock, me, wish).await,
        _ => queue::push_back(lock, me, wish).await,
    }
    unlock_queue(lock, me).await;
}

/// `lwWaiting` of a process that is off the queue but has not yet been woken.
const WAKE_UP_PENDING: u64 = 2;

async fn dequeue_self(lock: &LwLock, me: &Process) {
    lock.tranche.count(|c| &mut c.dequeue_self, 1);
    lock_queue(lock, me).await;
    let still_queued = is_queued(lock, me).await;
    if still_queued {
        queue::remove(lock, me, me.link()).await;
    }
    if me.load(lock.head).await == NOBODY && me.load(lock.state).await & HAS_WAITERS != 0 {
        me.fetch_and(lock.state, !HAS_WAITERS).await;
    }
    unlock_queue(lock, me).await;
    if still_queued {
        me.store(me.proc().lw_waiting, 0).await;
        me.observe(|| Queueing::LinkReset(me.link()));
    } else {
        // A releaser has chosen us, and its post must not be left lying around.
        me.fetch_or(lock.state, RELEASE_OK).await;
        let extra_posts = queue::sleep(lock, me).await;
        me.repost(extra_posts).await;
    }
}

async fn is_queued(lock: &LwLock, me: &Process) -> bool {
    if lock.tranche.design.dequeue_by_flag {
        return me.load(me.proc().lw_waiting).await == 1;
    }
    let mut waiter = me.load(lock.head).await;
    while waiter != NOBODY && waiter != me.link() {
        waiter = me.load(me.linked(waiter).lw_next).await;
    }
    waiter != NOBODY
}

/// Whether a release that leaves this state must wake the queue.
#[inline]
pub(super) fn has_to_wake(state: u64) -> bool {
    state & (HOLDERS | HAS_WAITERS | RELEASE_OK) == HAS_WAITERS | RELEASE_OK
}

#[inline(never)]
pub(super) fn wake_up<'a>(lock: &'a LwLock, me: &'a Process) -> Step<'a> {
    Box::pin(wake_the_first(lock, me))
}

/// `LWLockWakeup`: one writer, or every reader in the queue.
async fn wake_the_first(lock: &LwLock, me: &Process) {
    let mut woken = Vec::new();
    let mut will_retry = false;
    lock_queue(lock, me).await;
    let mut waiter = me.load(lock.head).await;
    while waiter != NOBODY {
        let wish = queue::wish_of(me, waiter).await;
        if wish == Wish::Exclusive && will_retry {
            waiter = me.load(me.linked(waiter).lw_next).await;
            continue;
        }
        woken.push(waiter);
        will_retry |= wish != Wish::UntilFree;
        if lock.tranche.design.dequeue_by_flag {
            me.store(me.linked(waiter).lw_waiting, WAKE_UP_PENDING).await;
        }
        waiter = queue::remove(lock, me, waiter).await;
        if wish == Wish::Exclusive {
            break;
        }
    }
    let is_empty = woken.is_empty()
        || lock.tranche.design.wakeup_clears_waiters && me.load(lock.head).await == NOBODY;
    let cleared = if is_empty { HAS_WAITERS } else { 0 } | RELEASE_OK | QUEUE_LOCKED;
    let set = if will_retry { 0 } else { RELEASE_OK };
    me.update(lock.state, |state| state & !cleared | set).await;
    if lock.tranche.design.generation == Generation::Atomic {
        lock.guard.release(me).await;
    }
    queue::wake(me, &woken).await;
}

async fn lock_queue(lock: &LwLock, me: &Process) {
    if lock.tranche.design.generation == Generation::Atomic {
        let sleeps = lock.guard.acquire(me).await;
        return lock.tranche.count(|c| &mut c.spindelay, sleeps);
    }
    while me.fetch_or(lock.state, QUEUE_LOCKED).await & QUEUE_LOCKED != 0 {
        let mut delay = Delay::default();
        delay.spin(me, Spin::reading(lock.state, QUEUE_LOCKED, QUEUE_LOCKED)).await;
        lock.tranche.count(|c| &mut c.spindelay, delay.finish(me));
    }
}

async fn unlock_queue(lock: &LwLock, me: &Process) {
    if lock.tranche.design.generation == Generation::Atomic {
        lock.guard.release(me).await;
    } else {
        me.fetch_and(lock.state, !QUEUE_LOCKED).await;
    }
}
