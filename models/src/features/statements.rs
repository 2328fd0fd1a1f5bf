//! pg_stat_statements: one table under one lock, and a spinlock for each entry.

use std::cell::RefCell;
use std::rc::Rc;

use pgcurve_sim::{Computer, LINE_BYTES, Word, mix};
use rustc_hash::FxHashMap;

use crate::base::bugs::Bug;
use crate::base::draws::Draws;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::mechanism::Need;
use crate::base::mechanism::{Change, Condition, LockInfo, Mechanism, Remedy};
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, cost, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;

settings! {
    PG_STAT_STATEMENTS = Setting::switch("pg_stat_statements", "That extension is loaded.");
    STATEMENTS_MAX = Setting::new("pg_stat_statements.max", Whole(100, 1_000_000), "5000", "Its entries.");
    TRACK_PLANNING = Setting::switch("pg_stat_statements.track_planning", "It counts each plan too.");
    STATEMENT_TEXTS = Setting::new(
        "statement_texts",
        Whole(1, 1_000_000_000),
        "1",
        "The entries that each of the workload's statements stands for, as with IN lists of any length.",
    );
    STATEMENT_COUNT_NS = Setting::counted(
        "statement_count_ns",
        "Updating an entry's counters, apart from its lines, on the reference core.",
    );
    STATEMENT_TRACK_NS = Setting::counted(
        "statement_track_ns",
        "The timing and hashing of a statement, with `statement_count_ns`, on the reference core.",
    );
    STATEMENT_ENTER_US = cost!(statement_enter_us = 5.0 in 2.0..=30.0 for AllMachines,
        "Appending a new statement's text to its file, on the reference core.",
        Assumed("three system calls"));
    STATEMENT_SORT_NS = cost!(statement_sort_ns = 150.0 in 50.0..=600.0,
        "Each entry's share of the sort that evicts some, on the reference core.",
        Derived("a dozen comparisons"));
}

static LOCK: LockInfo = LockInfo::new("pg_stat_statements", "pg_stat_statements")
    .guarding("the table of pg_stat_statements");
static LOADED: &[Condition] = &[Condition::Is(&PG_STAT_STATEMENTS, "on")];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("pg_stat_statements", SETTINGS)
    .needs(&[(
        Need::Value(&PG_STAT_STATEMENTS, "on"),
        &[&STATEMENTS_MAX, &TRACK_PLANNING, &STATEMENT_TEXTS],
    )])
    .locks(&[&LOCK])
    .remedies(&[
        Remedy::new("unload pg_stat_statements", &[Change::Set(&PG_STAT_STATEMENTS, "off")])
            .given(LOADED),
        Remedy::new("raise pg_stat_statements.max", &[Change::Set(&STATEMENTS_MAX, "100000")])
            .given(LOADED)
            .on_locks(&[&LOCK]),
    ]);

const COUNTER_LINES: usize = 6;
/// One entry in so many goes when the table is full.
const EVICTED_OF: usize = 20;

/// For the checker: an entry, known by its counter, has been raised to this.
pub(crate) struct Counted(pub Word, pub u64);

struct Entry {
    lock: SpinLock,
    calls: Word,
    lines: [Word; COUNTER_LINES - 1],
}

impl Entry {
    fn new(computer: &Computer) -> Rc<Entry> {
        let line = |_| computer.padded_word("pgssEntry.counters");
        let last = computer.allocate(LINE_BYTES, LINE_BYTES);
        Rc::new(Entry {
            lock: SpinLock::new(computer, last.at(56), "pgssEntry.mutex"),
            calls: computer.word(last, "pgssEntry.counters"),
            lines: std::array::from_fn(line),
        })
    }
}

#[derive(Default)]
struct Table {
    /// With how often each has been used.
    entries: FxHashMap<u64, (u64, Rc<Entry>)>,
    free: Vec<Rc<Entry>>,
}

pub(crate) struct Statements {
    lock: LwLock,
    table: RefCell<Table>,
    capacity: usize,
    texts: u64,
    pub tracks_planning: bool,
    count_ns: f64,
    track_ns: f64,
    enter_ns: f64,
    sort_ns: f64,
}

impl Statements {
    /// A run starts with the table as full as so many `statements` can make it.
    pub fn new(setup: &Setup, lwlocks: &LwLocks, statements: u64) -> Option<Statements> {
        let (settings, computer) = (setup.settings, setup.computer);
        settings.on(&PG_STAT_STATEMENTS).then(|| {
            let capacity = setup.size(settings.whole(&STATEMENTS_MAX), 4) as usize;
            let texts = settings.whole(&STATEMENT_TEXTS);
            let known = (0..texts).flat_map(|text| (0..statements).map(move |it| mix(it, text)));
            let entries = known.take(capacity).map(|id| (id, (1, Entry::new(computer)))).collect();
            Statements {
                lock: lwlocks.at(computer.allocate(2 * LINE_BYTES, 2 * LINE_BYTES), &LOCK),
                table: RefCell::new(Table { entries, free: Vec::new() }),
                capacity,
                texts,
                tracks_planning: settings.on(&TRACK_PLANNING),
                count_ns: settings.number(&STATEMENT_COUNT_NS),
                track_ns: (settings.number(&STATEMENT_TRACK_NS)
                    - settings.number(&STATEMENT_COUNT_NS))
                .max(0.0),
                enter_ns: settings.number(&STATEMENT_ENTER_US) * 1e3,
                sort_ns: settings.number(&STATEMENT_SORT_NS),
            }
        })
    }

    /// The query id of this run of the workload's statement with that number.
    pub fn id_of(&self, statement: u64, mut draws: Draws) -> u64 {
        mix(statement, draws.below(self.texts))
    }

    /// `pgss_store`. After parsing it only makes sure of the entry, and else it `counts`.
    pub async fn store(&self, me: &Process, id: u64, counts: bool) {
        me.compute(self.track_ns / 2.0);
        self.lock.acquire(me, Shared).await;
        let (mut mode, mut found) = (Shared, self.find(id));
        if found.is_none() {
            me.compute(self.enter_ns);
            self.lock.release(me, Shared).await;
            self.lock.acquire(me, Exclusive).await;
            (mode, found) = (Exclusive, self.find(id).or_else(|| Some(self.enter(me, id))));
        }
        if let Some(entry) = found.filter(|_| counts) {
            self.count(me, &entry).await;
        }
        self.lock.release(me, mode).await;
        me.compute(self.track_ns / 2.0);
    }

    fn find(&self, id: u64) -> Option<Rc<Entry>> {
        let mut table = self.table.borrow_mut();
        let (uses, entry) = table.entries.get_mut(&id)?;
        *uses += 1;
        Some(entry.clone())
    }

    /// `entry_alloc`, and `entry_dealloc` if the table is full.
    fn enter(&self, me: &Process, id: u64) -> Rc<Entry> {
        let Table { entries, free } = &mut *self.table.borrow_mut();
        if entries.len() >= self.capacity {
            me.compute(entries.len() as f64 * self.sort_ns);
            let mut by_use: Vec<(u64, u64)> =
                entries.iter().map(|(&id, known)| (known.0, id)).collect();
            by_use.sort_unstable();
            let least_used = by_use.iter().take(self.capacity.div_ceil(EVICTED_OF));
            free.extend(least_used.filter_map(|(_, id)| entries.remove(id)).map(|known| known.1));
        }
        let entry = free.pop().unwrap_or_else(|| Entry::new(me.computer()));
        entries.insert(id, (1, entry.clone()));
        entry
    }

    async fn count(&self, me: &Process, entry: &Entry) {
        let lock = Some(entry.lock).filter(|_| !me.has(Bug::StatementCountedUnlocked));
        if let Some(lock) = lock {
            lock.acquire(me).await;
        }
        let calls = me.load(entry.calls).await + 1;
        for line in entry.lines {
            me.modify(line).await;
        }
        me.compute(self.count_ns);
        me.store(entry.calls, calls).await;
        me.observe(|| Counted(entry.calls, calls));
        if let Some(lock) = lock {
            lock.release(me).await;
        }
    }
}
