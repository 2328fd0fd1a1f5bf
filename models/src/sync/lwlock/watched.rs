//! The slow way through an LWLock: for a waived lock, a plug-in's lock, a timeline, or to learn
//! who waits for whom.

use super::{Lock, LwLock};
use crate::base::ids::Mode;
use crate::process::Process;
use crate::sync::spinlock::Holding;

pub(super) async fn acquire(lock: &LwLock, me: &Process, mode: Mode) {
    me.approach(lock.state).await;
    match &lock.plugged {
        Some(plugged) => {
            let sleeps = plugged.acquire(me, mode).await;
            lock.tranche.count(|c| &mut c.blk, sleeps);
            me.lock_sleeps.set(me.lock_sleeps.get() + sleeps);
        }
        None => lock.take(me, mode).await,
    }
    me.claims().end_wait(true);
    lock.note_taken(me, mode, true);
    me.begin_mark(lock.tranche.name);
}

pub(super) async fn take_if_free(lock: &LwLock, me: &Process, or_waits: bool) -> bool {
    me.approach(lock.state).await;
    let taken = match &lock.plugged {
        Some(plugged) => plugged.try_acquire(me).await,
        None => lock.attempt(me, or_waits).await,
    };
    if lock.note_taken(me, Mode::Exclusive, taken) {
        me.claims().end_wait(true);
        me.begin_mark(lock.tranche.name);
        return true;
    }
    if let Some(plugged) = lock.plugged.as_deref().filter(|_| or_waits) {
        pass_through(plugged, me).await;
    }
    me.claims().end_wait(false);
    me.depart(lock.state);
    false
}

/// Waits for the holder of a lock that has no way of its own to do so.
pub(super) async fn pass_through(plugged: &dyn Lock, me: &Process) {
    plugged.acquire(me, Mode::Shared).await;
    plugged.release(me, Mode::Shared).await;
}

pub(super) async fn release(lock: &LwLock, me: &Process, mode: Mode, more: i64) {
    me.observe(|| Holding::Released(lock.state));
    me.end_mark(lock.tranche.name);
    me.claims().give_up(lock.state);
    match &lock.plugged {
        Some(plugged) => plugged.release(me, mode).await,
        None => lock.give_up(me, mode, more).await,
    }
    me.depart(lock.state);
}
