//! Lightweight locks: what all generations share, and where the locks lie.

mod atomic;
mod attempt;
mod guarded;
mod queue;
mod stats;
mod watched;

use std::rc::Rc;

use pgcurve_sim::{Computer, LINE_BYTES, Region, Word};

pub use attempt::{LockAttempt, LockWord};
pub(crate) use queue::Queueing;
pub use stats::LockCounts;

use super::spinlock::{Holding, SpinLock};
use crate::base::ids::Mode;
use crate::base::mechanism::{Condition, LockInfo, Mechanism, Need};
use crate::base::settings::SettingKind::{Choice, Whole};
use crate::base::settings::{Setting, settings};
use crate::base::step::{Mostly, Step};
use crate::process::Process;
use crate::process::shmem::Setup;
use stats::{Tranche, Tranches};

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
    WAKEUP_CLEARS_WAITERS = Setting::switch(
        "wakeup_clears_waiters",
        "Waking an LWLock's last waiter clears the flag that says there are some.",
    );
    LWLOCK_FETCH_ADD = Setting::switch(
        "lwlock_fetch_add",
        "A shared LWLock is taken by one fetch-add, which is taken back if a writer has the lock.",
    );
    LWLOCK_CALL_CYCLES = Setting::counted(
        "lwlock_call_cycles",
        "Taking or releasing an LWLock, apart from its word: the interrupt hold-off and the list \
         of held locks.",
    );
    LWLOCK_DECISION_CYCLES = Setting::counted(
        "lwlock_decision_cycles",
        "The tests and branches under the oldest LWLock's spinlock.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Spinlocks and LWLocks", SETTINGS)
    .needs(&[(
        Need::OtherValue(&LWLOCK, "spinlock"),
        &[&LWLOCK_FETCH_ADD, &DEQUEUE_BY_FLAG, &WAKEUP_CLEARS_WAITERS],
    )])
    .reconstructions(&[Condition::Is(&LWLOCK_FETCH_ADD, "on")])
    .history(&[
        ("2014-12-25", &LWLOCK, "atomic"),
        ("2015-12-15", &LWLOCK_STRIDE, "128"),
        ("2016-04-11", &LWLOCK, "atomic-guard"),
        ("2022-11-20", &DEQUEUE_BY_FLAG, "on"),
    ])
    // The minor releases of February 2024 brought it to 12 and later.
    .back_patches(&[("12", &DEQUEUE_BY_FLAG, "on"), ("18", &WAKEUP_CLEARS_WAITERS, "on")]);

// The state word. The spinlock-guarded lock keeps the same facts in separate bytes of one line.
const SHARED_ONE: u64 = 1;
const EXCLUSIVE: u64 = 1 << 24;
const HOLDERS: u64 = (1 << 25) - 1;
const QUEUE_LOCKED: u64 = 1 << 28;
const RELEASE_OK: u64 = 1 << 29;
const HAS_WAITERS: u64 = 1 << 30;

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

/// What all the locks of a server have in common.
#[derive(Clone, Copy)]
struct Design {
    generation: Generation,
    dequeue_by_flag: bool,
    wakeup_clears_waiters: bool,
    call_cycles: f64,
    decision_cycles: f64,
}

/// A kind of LWLock.
pub trait LockAlgorithm {
    /// A new lock, or nothing to leave the locks of this name to the release. The names are those
    /// of `locks.csv`. `place` is where PostgreSQL has the lock, with room for 16 bytes.
    fn lock(&self, computer: &Computer, place: Region, name: &'static str)
    -> Option<Box<dyn Lock>>;
}

/// One LWLock.
pub trait Lock {
    /// Takes it, and returns how often it slept for that.
    fn acquire<'a>(&'a self, me: &'a Process, mode: Mode) -> Step<'a, u64>;

    /// Takes it exclusively if that needs no waiting.
    fn try_acquire<'a>(&'a self, me: &'a Process) -> Step<'a, bool>;

    /// Gives it up.
    fn release<'a>(&'a self, me: &'a Process, mode: Mode) -> Step<'a>;
}

const MAIN_LOCKS: u64 = 33;

/// Makes locks, and keeps their counters.
pub(crate) struct LwLocks {
    computer: Computer,
    design: Design,
    stride: u64,
    main_array: Region,
    tranches: Tranches,
    plugged: Option<Box<dyn LockAlgorithm>>,
    attempt: Option<Rc<dyn LockAttempt>>,
}

impl LwLocks {
    pub fn new(setup: &Setup, plugged: Option<Box<dyn LockAlgorithm>>) -> LwLocks {
        use Generation::{Atomic, AtomicWithGuardBit, Guarded};
        let (settings, stride) = (setup.settings, setup.settings.whole(&LWLOCK_STRIDE));
        LwLocks {
            computer: setup.computer.clone(),
            design: Design {
                generation: settings.choose(&LWLOCK, [Guarded, Atomic, AtomicWithGuardBit]),
                dequeue_by_flag: settings.on(&DEQUEUE_BY_FLAG),
                wakeup_clears_waiters: settings.on(&WAKEUP_CLEARS_WAITERS),
                call_cycles: settings.number(&LWLOCK_CALL_CYCLES),
                decision_cycles: settings.number(&LWLOCK_DECISION_CYCLES),
            },
            stride,
            main_array: setup.computer.allocate(MAIN_LOCKS * stride + LINE_BYTES, LINE_BYTES),
            tranches: Tranches::default(),
            plugged,
            attempt: settings.on(&LWLOCK_FETCH_ADD).then(|| Rc::new(attempt::FetchAdd) as _),
        }
    }

    pub fn with_attempt(self, plugged: Option<Box<dyn LockAttempt>>) -> LwLocks {
        LwLocks { attempt: plugged.map(Rc::from).or(self.attempt), ..self }
    }

    pub fn are_all_built_in(&self) -> bool {
        self.plugged.is_none()
    }

    /// Whether some lock needs the slow way through.
    pub fn has_plugin(&self) -> bool {
        self.plugged.is_some() || self.attempt.is_some()
    }

    /// The counts of the locks that were used, by name. They then start again from zero.
    pub fn take_counts(&self) -> Vec<(&'static str, LockCounts)> {
        self.tranches.take_counts()
    }

    /// One of the fixed locks.
    pub fn main(&self, info: &LockInfo) -> LwLock {
        let place = info.main_array_place.expect("a fixed lock is declared with its place");
        self.at(self.main_array.at(place * self.stride), info)
    }

    /// Neighbouring locks at the main array's stride.
    pub fn array(&self, count: u64, info: &LockInfo) -> Vec<LwLock> {
        let array = self.computer.allocate(count * self.stride + LINE_BYTES, LINE_BYTES);
        (0..count).map(|index| self.at(array.at(index * self.stride), info)).collect()
    }

    pub fn at(&self, place: Region, info: &LockInfo) -> LwLock {
        let (computer, name) = (&self.computer, info.name);
        let state = computer.word(place, name);
        computer.poke(state, RELEASE_OK);
        let plugged = |plugin: &dyn LockAlgorithm| plugin.lock(computer, place, name).map(Rc::from);
        LwLock {
            state,
            guard: SpinLock::new(computer, place, name),
            head: computer.word(place, name),
            tail: computer.word(place, name),
            tranche: self.tranches.of(computer, info, self.design, self.attempt.as_ref()),
            plugged: self.plugged.as_deref().and_then(plugged),
        }
    }
}

/// One lock. A wake-up only means "try again", so a running process can take it first.
#[derive(Clone)]
#[repr(C)]
pub struct LwLock {
    state: Word,
    tranche: Rc<Tranche>,
    guard: SpinLock,
    head: Word,
    tail: Word,
    /// A plug-in's lock, which stands in for the rest.
    plugged: Option<Rc<dyn Lock>>,
}

impl LwLock {
    /// `LWLockAcquire`.
    #[inline(always)]
    pub fn acquire<'a>(
        &'a self,
        me: &'a Process,
        mode: Mode,
    ) -> impl Future<Output = ()> + use<'a> {
        self.tranche.count(|c| if mode == Mode::Shared { &mut c.shacq } else { &mut c.exacq }, 1);
        if me.is_watched() | (self.tranche.design.generation == Generation::Guarded) {
            return Mostly::Slow(self.acquire_slowly(me, mode));
        }
        let attempt = me.add_unless_after(
            self.tranche.design.call_cycles,
            self.state,
            mode.weight() as i64,
            mode.rivals(),
        );
        Mostly::Quick(attempt, move |found| {
            (!mode.is_grantable(found)).then(|| atomic::acquire_contended(self, me, mode))
        })
    }

    #[inline(never)]
    fn acquire_slowly<'a>(&'a self, me: &'a Process, mode: Mode) -> Step<'a> {
        if me.is_watched() {
            return Box::pin(watched::acquire(self, me, mode));
        }
        Box::pin(guarded::acquire(self, me, mode))
    }

    /// The same steps as [`LwLock::acquire`] takes, one by one.
    async fn take(&self, me: &Process, mode: Mode) {
        if self.tranche.design.generation == Generation::Guarded {
            return guarded::acquire(self, me, mode).await;
        }
        me.run_cycles(self.tranche.design.call_cycles);
        let is_taken = match &self.tranche.attempt {
            Some(other) => other.attempt(me, LockWord(self), mode).await,
            None => atomic::attempt(self, me, mode).await,
        };
        if !is_taken {
            atomic::acquire_contended(self, me, mode).await;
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
        if me.is_watched() {
            return Box::pin(watched::take_if_free(self, me, or_waits)).await;
        }
        self.note_taken(me, Mode::Exclusive, self.attempt(me, or_waits).await)
    }

    async fn attempt(&self, me: &Process, or_waits: bool) -> bool {
        me.run_cycles(self.tranche.design.call_cycles);
        match (self.tranche.design.generation, or_waits) {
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
        me.claims().want(self.state);
        match self.tranche.design.generation {
            Generation::Guarded => Box::pin(guarded::wait_until_free(self, me)).await,
            _ => Box::pin(atomic::wait_until_free(self, me)).await,
        }
        me.claims().end_wait(false);
    }

    #[inline]
    fn note_taken(&self, me: &Process, mode: Mode, taken: bool) -> bool {
        if taken {
            me.observe(|| Holding::Taken { lock: self.state, name: self.tranche.name, mode });
        }
        taken
    }

    /// `LWLockRelease`.
    #[inline(always)]
    pub fn release<'a>(
        &'a self,
        me: &'a Process,
        mode: Mode,
    ) -> impl Future<Output = ()> + use<'a> {
        if me.is_watched() | (self.tranche.design.generation == Generation::Guarded) {
            return Mostly::Slow(self.release_slowly(me, mode));
        }
        let leaving = me.fetch_add_after(
            self.tranche.design.call_cycles,
            self.state,
            -(mode.weight() as i64),
        );
        Mostly::Quick(leaving, move |found| {
            atomic::has_to_wake(found - mode.weight()).then(|| atomic::wake_up(self, me))
        })
    }

    #[inline(never)]
    fn release_slowly<'a>(&'a self, me: &'a Process, mode: Mode) -> Step<'a> {
        if me.is_watched() {
            return Box::pin(watched::release(self, me, mode, 0));
        }
        Box::pin(guarded::release(self, me, mode))
    }

    /// The same, and in that one operation adds to the bits above the lock's own.
    pub(crate) async fn release_adding(&self, me: &Process, mode: Mode, more: i64) {
        match me.is_watched() {
            true => watched::release(self, me, mode, more).await,
            false => self.give_up(me, mode, more).await,
        }
    }

    /// The same steps as [`LwLock::release`] takes, one by one.
    async fn give_up(&self, me: &Process, mode: Mode, more: i64) {
        if self.tranche.design.generation == Generation::Guarded {
            return guarded::release(self, me, mode).await;
        }
        me.run_cycles(self.tranche.design.call_cycles);
        if atomic::has_to_wake(
            me.fetch_add(self.state, more - mode.weight() as i64).await - mode.weight(),
        ) {
            atomic::wake_up(self, me).await;
        }
    }

    pub(crate) fn state_word(&self) -> Word {
        self.state
    }

    /// Drops its line from every cache.
    pub(crate) fn evict(&self, computer: &Computer) {
        computer.evict(self.state);
    }
}
