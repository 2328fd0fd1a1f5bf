//! The LWLock up to 9.4: a spinlock guards the counts and a singly linked queue, so that readers
//! contend with readers.

use super::queue::Queueing;
use super::{HOLDERS, LwLock, RELEASE_OK, Wish, queue};
use crate::base::bugs::Bug;
use crate::base::ids::Mode;
use crate::process::Process;
use crate::process::pgproc::NOBODY;

#[inline]
pub(super) async fn acquire(lock: &LwLock, me: &Process, mode: Mode) {
    me.run_cycles(lock.tranche.design.call_cycles);
    if !take_or_keep_guard(lock, me, mode, 0).await {
        Box::pin(acquire_contended(lock, me, mode)).await;
    }
}

async fn acquire_contended(lock: &LwLock, me: &Process, mode: Mode) {
    let mut extra_posts = 0;
    loop {
        extra_posts += queue_and_sleep(lock, me, mode.into()).await;
        let flags = if me.has(Bug::ReleaseNeverOk) { 0 } else { RELEASE_OK };
        if take_or_keep_guard(lock, me, mode, flags).await {
            return me.repost(extra_posts).await;
        }
    }
}

pub(super) async fn try_acquire(lock: &LwLock, me: &Process) -> bool {
    let taken = take_or_keep_guard(lock, me, Mode::Exclusive, 0).await;
    if !taken {
        lock.guard.release(me).await;
    }
    taken
}

pub(super) async fn acquire_or_wait(lock: &LwLock, me: &Process) -> bool {
    let taken = take_or_keep_guard(lock, me, Mode::Exclusive, 0).await;
    if !taken {
        me.repost(queue_and_sleep(lock, me, Wish::UntilFree).await).await;
    }
    taken
}

pub(super) async fn wait_until_free(lock: &LwLock, me: &Process) {
    lock.guard.acquire(me).await;
    let state = me.load(lock.state).await;
    if state & HOLDERS == 0 {
        return lock.guard.release(me).await;
    }
    me.store(lock.state, state | RELEASE_OK).await;
    me.repost(queue_and_sleep(lock, me, Wish::UntilFree).await).await;
}

/// Sets `flags`, and takes the lock if it can be had. If not, the spinlock stays held.
#[inline]
async fn take_or_keep_guard(lock: &LwLock, me: &Process, mode: Mode, flags: u64) -> bool {
    let sleeps = lock.guard.acquire(me).await;
    lock.tranche.count(|c| &mut c.spindelay, sleeps);
    let state = me.load(lock.state).await;
    me.run_cycles(lock.tranche.design.decision_cycles);
    if !mode.is_grantable(state) {
        if flags != 0 {
            me.store(lock.state, state | flags).await;
        }
        return false;
    }
    me.store(lock.state, (state | flags) + mode.weight()).await;
    lock.guard.release(me).await;
    true
}

async fn queue_and_sleep(lock: &LwLock, me: &Process, wish: Wish) -> u64 {
    let proc = me.proc();
    me.observe(|| Queueing::Queued(lock.tranche.name));
    me.store(proc.lw_waiting, 1).await;
    me.store(proc.lw_wait_mode, wish as u64).await;
    me.store(proc.lw_next, NOBODY).await;
    let last_link = match me.load(lock.head).await {
        NOBODY => lock.head,
        _ => me.linked(me.load(lock.tail).await).lw_next,
    };
    me.store(last_link, me.link()).await;
    me.store(lock.tail, me.link()).await;
    lock.guard.release(me).await;
    lock.tranche.count(|c| &mut c.blk, 1);
    queue::sleep(lock, me).await
}

#[inline]
pub(super) async fn release(lock: &LwLock, me: &Process, mode: Mode) {
    me.run_cycles(lock.tranche.design.call_cycles);
    lock.guard.acquire(me).await;
    let state = me.increase(lock.state, -(mode.weight() as i64)).await - mode.weight();
    me.run_cycles(lock.tranche.design.decision_cycles);
    let head = me.load(lock.head).await;
    if head != NOBODY && state & (HOLDERS | RELEASE_OK) == RELEASE_OK {
        return Box::pin(release_and_wake(lock, me, head, state)).await;
    }
    lock.guard.release(me).await;
}

/// Wakes those at the head that only wait for a release, and then one writer or a run of readers.
async fn release_and_wake(lock: &LwLock, me: &Process, mut next: u64, state: u64) {
    let mut woken = Vec::new();
    let mut will_retry = false;
    while next != NOBODY {
        let wish = queue::wish_of(me, next).await;
        let overlooked = me.has(Bug::WriterBehindWatcher) && !woken.is_empty();
        if wish == Wish::Exclusive && (will_retry || overlooked) {
            break;
        }
        woken.push(next);
        me.observe(|| Queueing::Unqueued(next));
        will_retry |= wish != Wish::UntilFree;
        next = me.load(me.linked(next).lw_next).await;
        if wish == Wish::Exclusive {
            break;
        }
    }
    me.store(lock.head, next).await;
    if will_retry {
        me.store(lock.state, state & !RELEASE_OK).await;
    }
    lock.guard.release(me).await;
    queue::wake(me, &woken).await;
}
