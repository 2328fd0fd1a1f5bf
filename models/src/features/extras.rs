//! The locks, counters and hot pages that a scenario adds, as an extension would.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use pgcurve_sim::{LINE_BYTES, Word, mix};

use crate::base::draws::Draws;
use crate::base::ids::{Mode, PageId};
use crate::base::mechanism::LockInfo;
use crate::base::step::Step;
use crate::process::Process;
use crate::process::hooks::Hooks;
use crate::process::shmem::Setup;
use crate::storage::buffers::pins::unlock_and_release;
use crate::storage::buffers::{Buffers, Whereabouts};
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;
use crate::workload::{Extra, ExtraKind, ExtraMode, Site};

/// Below the OIDs of the workload's tables.
const RELATION: u32 = 1;

/// A lock comes with a line of the data that it guards.
enum Partition {
    LwLock(LwLock, Word),
    Spinlock(SpinLock, Word),
    Counter(Word),
    Page(PageId, Rc<Buffers>),
}

pub(crate) struct SharedExtra {
    /// Keeps its draws apart from those of other things.
    key: u64,
    partitions: Vec<Partition>,
    mode: Mode,
    hold_ns: f64,
    per_statement: f64,
    pub site: Option<Site>,
}

impl SharedExtra {
    pub fn new(
        setup: &Setup,
        lwlocks: &LwLocks,
        buffers: &Rc<Buffers>,
        extra: &Extra,
    ) -> SharedExtra {
        let (computer, name) = (setup.computer, interned(&extra.name));
        let key = name.bytes().fold(0, |hash, byte| mix(hash, byte.into()));
        let partition = |number: u32| {
            let place = computer.allocate(2 * LINE_BYTES, 2 * LINE_BYTES);
            let data = computer.word(place.at(LINE_BYTES), name);
            match extra.kind {
                ExtraKind::LwLock => {
                    Partition::LwLock(lwlocks.at(place, &LockInfo::undeclared(name)), data)
                }
                ExtraKind::Spinlock => {
                    Partition::Spinlock(SpinLock::new(computer, place, name), data)
                }
                ExtraKind::Counter => Partition::Counter(data),
                ExtraKind::Page => Partition::Page(
                    PageId { relation: RELATION, block: mix(key, number.into()) },
                    buffers.clone(),
                ),
            }
        };
        SharedExtra {
            key,
            partitions: (0..extra.partitions).map(partition).collect(),
            mode: if extra.mode == ExtraMode::Shared { Mode::Shared } else { Mode::Exclusive },
            hold_ns: extra.hold_us * 1e3,
            per_statement: extra.per_statement,
            site: extra.at,
        }
    }

    async fn hold(&self, me: &Process, partition: &Partition, cpu_factor: f64) {
        let hold_ns = self.hold_ns * cpu_factor;
        let writes = self.mode == Mode::Exclusive;
        let work_on = async |data: Word| {
            if writes {
                me.modify(data).await
            } else {
                _ = me.load(data).await
            }
            me.compute(hold_ns);
        };
        match partition {
            Partition::LwLock(lock, data) => {
                lock.acquire(me, self.mode).await;
                work_on(*data).await;
                lock.release(me, self.mode).await;
            }
            Partition::Spinlock(lock, data) => {
                lock.acquire(me).await;
                work_on(*data).await;
                lock.release(me).await;
            }
            Partition::Counter(counter) => {
                (if writes { me.fetch_add(*counter, 1) } else { me.load(*counter) }).await;
                me.compute(hold_ns);
            }
            Partition::Page(page, buffers) => {
                let buffer = buffers.read(me, *page, Whereabouts::Buffers).await;
                buffer.content.acquire(me, self.mode).await;
                work_on(buffer.changed_lines()[0]).await;
                unlock_and_release!(buffers, me, buffer, self.mode);
            }
        }
    }
}

/// The extras that sit at a place in the server.
pub(crate) struct Placed {
    extras: Vec<SharedExtra>,
    draws: RefCell<Draws>,
}

impl Placed {
    pub fn hooks(extras: Vec<SharedExtra>) -> Option<Rc<dyn Hooks>> {
        let draws = RefCell::new(Draws::new(extras.first()?.key));
        Some(Rc::new(Placed { extras, draws }))
    }
}

impl Hooks for Placed {
    fn pass<'a>(&'a self, me: &'a Process, site: Site) -> Step<'a> {
        Box::pin(async move {
            for extra in self.extras.iter().filter(|it| it.site == Some(site)) {
                let count = extra.per_statement + self.draws.borrow_mut().uniform();
                for _ in 0..count as u64 {
                    let place = self.draws.borrow_mut().below(extra.partitions.len() as u64);
                    extra.hold(me, &extra.partitions[place as usize], 1.0).await;
                }
            }
        })
    }
}

/// One statement's uses of all extras, each spread evenly over its CPU time up to its end.
pub(crate) struct Uses<'a> {
    /// The last comes first.
    left: Vec<Use<'a>>,
    worked_ns: f64,
    cpu_factor: f64,
}

struct Use<'a> {
    due_ns: f64,
    extra: &'a SharedExtra,
    partition: &'a Partition,
}

impl<'a> Uses<'a> {
    pub fn new(
        extras: &'a [SharedExtra],
        draws: &Draws,
        work_ns: f64,
        cpu_factor: f64,
    ) -> Uses<'a> {
        let mut left = Vec::new();
        for extra in extras {
            let mut draws = draws.here(extra.key);
            let count = (extra.per_statement + draws.uniform()).floor();
            left.extend((1..=count as u64).map(|number| Use {
                due_ns: work_ns * number as f64 / count,
                extra,
                partition: &extra.partitions[draws.below(extra.partitions.len() as u64) as usize],
            }));
        }
        left.sort_by(|a, b| a.due_ns.total_cmp(&b.due_ns));
        left.reverse();
        Uses { left, worked_ns: 0.0, cpu_factor }
    }

    pub fn are_left(&self) -> bool {
        !self.left.is_empty()
    }

    /// Does a part of the statement's work, and the uses that fall within it.
    pub async fn work(&mut self, me: &Process, work_ns: f64, loop_share: f64) {
        let until_ns = self.worked_ns + work_ns;
        while let Some(next) = self.left.pop_if(|next| next.due_ns < until_ns) {
            self.work_until(me, next.due_ns, loop_share);
            next.extra.hold(me, next.partition, self.cpu_factor).await;
        }
        self.work_until(me, until_ns, loop_share);
    }

    fn work_until(&mut self, me: &Process, until_ns: f64, loop_share: f64) {
        let work_ns = until_ns - std::mem::replace(&mut self.worked_ns, until_ns);
        me.compute_partly_in_loops(work_ns, loop_share);
    }

    /// Those at the statement's end.
    pub async fn finish(&mut self, me: &Process) {
        while let Some(next) = self.left.pop() {
            next.extra.hold(me, next.partition, self.cpu_factor).await;
        }
    }
}

/// Locks and fields have names that last as long as the program. Each is stored once.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let stored: &'static str = name.to_owned().leak();
        names.insert(stored);
        stored
    })
}
