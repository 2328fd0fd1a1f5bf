//! Lightweight locks: what all generations share, and where the locks lie.

mod atomic;
mod guarded;
mod queue;
mod stats;
mod watched;

use std::rc::Rc;

use pgcurve_sim::{Computer, LINE_BYTES, Region, Word};

pub use stats::{LockCounts, wait_event_of};
pub(crate) use stats::{Tranche, Tranches};

use crate::plugin::{self, Algorithm, Lock, LockAlgorithm};
use crate::process::Process;
use crate::settings::SettingKind::{Choice, Whole};
use crate::settings::{Setting, settings};
use crate::shmem::Setup;
use crate::spinlock::SpinLock;

settings! {
    LWLOCK = Setting::new(
        "lwlock",
        Choice(&["spinlock", "atomic", "atomic-guard"]),
        "spinlock",
        "The LWLock: guarded by a spinlock, an atomic word with a spinlock for its queue, or an \
         atomic word with the queue's guard inside it.",
    );
    LWLOCK_STRIDE = Setting::new(
        "lwlock_stride",
        Whole(32, 4096),
        "32",
        "Bytes from one LWLock to the next in the main array.",
    );
    DEQUEUE_BY_FLAG = Setting::switch(
        "dequeue_by_flag",
        "A process that leaves an LWLock's queue tests a flag instead of searching for itself.",
    );
}

// The state word. The spinlock-guarded lock keeps the same facts in separate bytes of one line.
const SHARED_ONE: u64 = 1;
const EXCLUSIVE: u64 = 1 << 24;
const HOLDERS: u64 = (1 << 25) - 1;
const QUEUE_LOCKED: u64 = 1 << 28;
const RELEASE_OK: u64 = 1 << 29;
const HAS_WAITERS: u64 = 1 << 30;

/// The call, the interrupt hold-off and the list of held locks: about 40 instructions.
const BOOKKEEPING_CYCLES: f64 = 20.0;

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// By one process.
    Exclusive,
    /// By any number.
    Shared,
}

impl Mode {
    fn is_grantable(self, state: u64) -> bool {
        state & self.rivals() == 0
    }

    /// The bits of the state word that keep it out.
    fn rivals(self) -> u64 {
        if self == Mode::Shared { EXCLUSIVE } else { HOLDERS }
    }

    /// What one holder adds to the state word.
    fn weight(self) -> u64 {
        if self == Mode::Shared { SHARED_ONE } else { EXCLUSIVE }
    }
}

/// What a queued process waits for, as its PGPROC records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wish {
    Exclusive,
    Shared,
    UntilFree,
}

impl From<Mode> for Wish {
    fn from(mode: Mode) -> Wish {
        if mode == Mode::Shared { Wish::Shared } else { Wish::Exclusive }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Generation {
    Guarded,
    Atomic,
    AtomicWithGuardBit,
}

/// The places of the fixed locks in the main array, as in 9.1. Neighbours may share a line.
#[derive(Clone, Copy)]
pub(crate) enum MainLock {
    BufFreelist = 0,
    XidGen = 3,
    ProcArray = 4,
    SInvalRead = 5,
    WalInsert = 7,
    WalWrite = 8,
    ClogControl = 11,
    SubtransControl = 12,
    MultiXactGen = 13,
    SerializableXactHash = 28,
    SerializableFinishedList = 29,
    SerializablePredicateLockList = 30,
    OldSerXid = 31,
}

const MAIN_LOCKS: u64 = 33;

/// Makes locks, and keeps their counters.
pub(crate) struct LwLocks {
    generation: Generation,
    stride: u64,
    dequeue_by_flag: bool,
    main_array: Region,
    pub tranches: Tranches,
    plugin: Option<Box<dyn LockAlgorithm>>,
}

impl LwLocks {
    pub fn new(setup: &Setup) -> LwLocks {
        use Generation::{Atomic, AtomicWithGuardBit, Guarded};
        let stride = setup.settings.whole(&LWLOCK_STRIDE);
        LwLocks {
            generation: setup.settings.choose(&LWLOCK, [Guarded, Atomic, AtomicWithGuardBit]),
            stride,
            dequeue_by_flag: setup.settings.on(&DEQUEUE_BY_FLAG),
            main_array: setup.computer.allocate(MAIN_LOCKS * stride + LINE_BYTES, LINE_BYTES),
            tranches: Tranches::default(),
            plugin: plugin::chosen(setup, |algorithm| match algorithm {
                Algorithm::Locks(build) => Some(build(setup)),
                _ => None,
            }),
        }
    }

    pub fn has_plugin(&self) -> bool {
        self.plugin.is_some()
    }

    pub fn main(&self, computer: &Computer, lock: MainLock, name: &'static str) -> LwLock {
        self.at(computer, self.main_array.at(lock as u64 * self.stride), name)
    }

    /// Neighbouring locks at the main array's stride.
    pub fn array(&self, computer: &Computer, count: u64, name: &'static str) -> Vec<LwLock> {
        let array = computer.allocate(count * self.stride + LINE_BYTES, LINE_BYTES);
        (0..count).map(|index| self.at(computer, array.at(index * self.stride), name)).collect()
    }

    pub fn at(&self, computer: &Computer, place: Region, name: &'static str) -> LwLock {
        let state = computer.word(place, name);
        computer.poke(state, RELEASE_OK);
        LwLock {
            state,
            guard: SpinLock::new(computer, place, name),
            head: computer.word(place, name),
            tail: computer.word(place, name),
            tranche: self.tranches.named(computer, name),
            plugged: self
                .plugin
                .as_ref()
                .and_then(|plugin| plugin.lock(computer, place, name))
                .map(Rc::from),
        }
    }
}

/// One lock. A wake-up only means "try again", so a running process can take it first.
#[derive(Clone)]
pub struct LwLock {
    state: Word,
    guard: SpinLock,
    head: Word,
    tail: Word,
    tranche: Tranche,
    /// A plug-in's lock, which stands in for the rest.
    plugged: Option<Rc<dyn Lock>>,
}

impl LwLock {
    /// `LWLockAcquire`.
    #[inline]
    pub async fn acquire(&self, me: &Process, mode: Mode) {
        self.tranche.count(|c| if mode == Mode::Shared { &mut c.shacq } else { &mut c.exacq }, 1);
        if me.server.is_watched.get() {
            return Box::pin(watched::acquire(self, me, mode)).await;
        }
        self.take(me, mode).await;
        self.note_taken(me, mode, true);
    }

    #[inline(always)]
    async fn take(&self, me: &Process, mode: Mode) {
        me.run_cycles(BOOKKEEPING_CYCLES);
        if me.server.lwlocks.generation == Generation::Guarded {
            guarded::acquire(self, me, mode).await;
        } else if !mode.is_grantable(atomic::try_to_join(self, me, mode).await) {
            Box::pin(atomic::acquire_contended(self, me, mode)).await;
        }
    }

    /// `LWLockConditionalAcquire`, in exclusive mode: one attempt, and no queueing.
    pub async fn try_acquire(&self, me: &Process) -> bool {
        self.take_if_free(me, false).await
    }

    /// `LWLockAcquireOrWait`: takes a free lock, or sleeps until a release and returns without it.
    pub(crate) async fn acquire_or_wait(&self, me: &Process) -> bool {
        self.take_if_free(me, true).await
    }

    async fn take_if_free(&self, me: &Process, or_waits: bool) -> bool {
        self.tranche.count(|c| &mut c.conditional, 1);
        if me.server.is_watched.get() {
            return Box::pin(watched::take_if_free(self, me, or_waits)).await;
        }
        self.note_taken(me, Mode::Exclusive, self.attempt(me, or_waits).await)
    }

    async fn attempt(&self, me: &Process, or_waits: bool) -> bool {
        me.run_cycles(BOOKKEEPING_CYCLES);
        match (me.server.lwlocks.generation, or_waits) {
            (Generation::Guarded, false) => guarded::try_acquire(self, me).await,
            (Generation::Guarded, true) => Box::pin(guarded::acquire_or_wait(self, me)).await,
            (_, false) => atomic::attempt(self, me, Mode::Exclusive).await,
            (_, true) => Box::pin(atomic::acquire_or_wait(self, me)).await,
        }
    }

    /// `LWLockWaitForVar`, for a holder that reports no progress: waits for its release.
    pub(crate) async fn wait_until_free(&self, me: &Process) {
        if let Some(plugged) = &self.plugged {
            return Box::pin(watched::pass_through(&**plugged, me)).await;
        }
        if me.load(self.state).await & EXCLUSIVE == 0 {
            return;
        }
        me.note_wanted(self.state);
        match me.server.lwlocks.generation {
            Generation::Guarded => Box::pin(guarded::wait_until_free(self, me)).await,
            _ => Box::pin(atomic::wait_until_free(self, me)).await,
        }
        me.note_wait_over(false);
    }

    #[inline]
    fn note_taken(&self, me: &Process, mode: Mode, taken: bool) -> bool {
        if taken {
            me.observe(|check| check.lock_taken(self.state, self.tranche.name, mode));
        }
        taken
    }

    /// `LWLockRelease`.
    #[inline]
    pub async fn release(&self, me: &Process, mode: Mode) {
        me.observe(|check| check.lock_released(self.state));
        if me.server.is_watched.get() {
            return Box::pin(watched::release(self, me, mode)).await;
        }
        self.give_up(me, mode).await;
    }

    #[inline(always)]
    async fn give_up(&self, me: &Process, mode: Mode) {
        me.run_cycles(BOOKKEEPING_CYCLES);
        if me.server.lwlocks.generation == Generation::Guarded {
            guarded::release(self, me, mode).await;
        } else if atomic::has_to_wake(
            me.fetch_add(self.state, -(mode.weight() as i64)).await - mode.weight(),
        ) {
            Box::pin(atomic::wake_up(self, me)).await;
        }
    }

    /// Drops its line from every cache.
    pub(crate) fn evict(&self, computer: &Computer) {
        computer.evict(self.state);
    }
}
