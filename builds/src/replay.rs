//! Charging the simulated computer for what a guest has reported.

mod contention;
mod lines;
mod prefetcher;
mod profile;
mod scans;
mod spans;
mod waits;

use std::cell::{Cell, RefCell};

use pgcurve_models::Settings;
use pgcurve_sim::{Computer, Costs, Cpu, LINE_BYTES, Time};

pub use lines::BEYOND_MAIN_SEGMENT;
pub use profile::Profile;
pub use spans::Spans;
pub use waits::{Wait, Waits};

use crate::guest::{Channel, Kind, Mode, Orders, Record, Stop, WINDOW};
use crate::subject::Fault;
use contention::Contention;
use lines::Lines;
use prefetcher::Prefetcher;
use spans::Nesting;

/// Where `PGShmemHeader` has the offset of the next allocation.
const FREE_OFFSET_PLACE: u64 = 16;
/// The allocation that holds the WAL's buffers, and where it has `CurrBytePos`.
const WAL_CONTROL: &str = "XLOG Ctl";
const WAL_POSITION_PLACE: u64 = 8;
/// From an LWLock's start: its state, and its list of waiters.
const LOCK_FIELDS: [u64; 2] = [4, 8];
/// A statement on one row runs 26 instructions for each line of code that it misses. More are loops.
const FIRST_PASS_INSTRUCTIONS: u64 = 32;

pub struct Replay {
    pub orders: RefCell<Orders>,
    pub profile: RefCell<Profile>,
    pub spans: RefCell<Spans>,
    pub waits: RefCell<Waits>,
    lines: RefCell<Lines>,
    contention: RefCell<Contention>,
    pace: Pace,
    /// Of all processes.
    pub instructions: Cell<u64>,
}

/// The time of private work on the reference core.
#[derive(Clone, Copy)]
struct Pace {
    instruction_ns: f64,
    code_miss_ns: f64,
}

impl Pace {
    fn ns_of(self, record: &Record) -> f64 {
        f64::from(record.instructions) * self.instruction_ns
            + f64::from(record.code_misses) * self.code_miss_ns
    }
}

/// What is kept of one thread from record to record.
#[derive(Default)]
pub struct Trail {
    pub process: u32,
    /// It is a backend of the measured clients.
    pub is_profiled: bool,
    /// Its last record was a pause.
    pub is_spinning: bool,
    /// The LWLock that it has last taken or given up, until it has used another atomic word.
    pub lock: Option<(u64, &'static str)>,
    unsampled: Time,
    /// The locks that it holds which have been made free.
    waived: Vec<u64>,
    nesting: Nesting,
    /// The instructions that its misses of code so far still account for.
    first_pass_left: u64,
    cold_page: u64,
    atomic_line: Option<u64>,
    /// The state of the last lock that it has changed.
    lock_offset: u64,
    glanced_line: Option<u64>,
    prefetcher: Prefetcher,
}

impl Trail {
    pub fn of(process: u32, is_profiled: bool) -> Trail {
        Trail { process, is_profiled, ..Trail::default() }
    }
}

impl Replay {
    pub fn new(
        computer: &Computer,
        settings: &Settings,
        costs: &Costs,
        orders: Orders,
        spans: &[String],
    ) -> Replay {
        Replay {
            orders: RefCell::new(orders),
            profile: RefCell::default(),
            spans: RefCell::new(Spans::of(spans)),
            waits: RefCell::new(Waits::new(computer, settings)),
            lines: RefCell::new(Lines::new(computer)),
            contention: RefCell::default(),
            pace: Pace { instruction_ns: costs.instruction_ns, code_miss_ns: costs.code_miss_ns },
            instructions: Cell::new(0),
        }
    }

    pub fn is_watched(&self) -> bool {
        self.orders.borrow().mode() != Mode::Unwatched
    }

    /// In bytes: how far the log has been filled, and the size of its buffers.
    pub fn wal(&self, channel: &mut Channel) -> Result<(u64, u64), Fault> {
        let Some(control) = self.lines.borrow().span_of(WAL_CONTROL) else { return Ok((0, 1)) };
        let [filled] = channel.peek_words(WINDOW + control.start + WAL_POSITION_PLACE)?;
        Ok((filled, control.end - control.start))
    }

    /// It ends at the instant at which the last record takes effect.
    pub async fn charge(
        &self,
        cpu: &Cpu,
        trail: &mut Trail,
        channel: &RefCell<Channel>,
        stop: &Stop,
    ) -> Result<(), Fault> {
        let instructions: u64 = stop.records.iter().map(|it| u64::from(it.instructions)).sum();
        self.instructions.update(|all| all + instructions);
        if !self.is_watched() {
            return stop
                .records
                .iter()
                .try_for_each(|it| self.learn_from(it, &mut channel.borrow_mut()));
        }
        if trail.is_profiled {
            self.profile.borrow_mut().count(stop, instructions, &mut channel.borrow_mut())?;
            self.spans.borrow_mut().count(&stop.records, self.pace, &mut trail.nesting);
        }
        let mut rest = &stop.records[..];
        while let [record, later @ ..] = rest {
            // The last record is not done yet, and must wait for its own turn.
            let loads = scans::at_start_of(&rest[..later.len()]);
            if let Some(loads) = loads.filter(|_| !self.lines.borrow().is_in_a_page(record.offset))
            {
                self.scan(cpu, trail, loads).await;
                rest = &rest[loads.len()..];
                continue;
            }
            self.work(cpu, trail, std::slice::from_ref(record));
            rest = match later {
                [store, later @ ..] if record.is_one_instruction_with(store) => {
                    self.access(cpu, trail, store, true).await?;
                    trail.is_spinning = false;
                    later
                }
                _ => {
                    self.perform(cpu, trail, record).await?;
                    later
                }
            };
        }
        Ok(())
    }

    /// A process has just joined the lock's queue, and so changed its state.
    pub fn note_sleep_on(&self, lock: &'static str, trail: &Trail) {
        self.contention.borrow_mut().note_sleep(trail.lock_offset);
        if trail.is_profiled {
            self.profile.borrow_mut().counts_of(lock).blk += 1;
        }
    }

    /// Names are learnt before the measurement begins.
    fn learn_from(&self, record: &Record, channel: &mut Channel) -> Result<(), Fault> {
        if record.kind == Kind::Allocate {
            let [start] = channel.peek_words(WINDOW + FREE_OFFSET_PLACE)?;
            self.lines.borrow_mut().note_allocation(start, &channel.peek_text(record.detail)?);
        } else if matches!(record.kind, Kind::Acquire | Kind::Try) {
            self.waits.borrow_mut().lock_of(record);
        }
        Ok(())
    }

    fn work(&self, cpu: &Cpu, trail: &mut Trail, records: &[Record]) {
        let start = cpu.now();
        for record in records {
            let left =
                trail.first_pass_left + FIRST_PASS_INSTRUCTIONS * u64::from(record.code_misses);
            let in_loops = u64::from(record.instructions).saturating_sub(left);
            trail.first_pass_left = left.saturating_sub(record.instructions.into());
            let loops_ns = in_loops as f64 * self.pace.instruction_ns;
            if in_loops > 0 {
                cpu.compute_in_loops(loops_ns);
            }
            cpu.compute(self.pace.ns_of(record) - loops_ns);
        }
        trail.unsampled += cpu.now().since(start);
    }

    async fn scan(&self, cpu: &Cpu, trail: &mut Trail, loads: &[Record]) {
        self.work(cpu, trail, &loads[..1]);
        let mut scan = cpu.scan().await;
        let (start, mut field) = (cpu.now(), "");
        for load in loads {
            let place = self.lines.borrow_mut().place_of(load.offset, None);
            field = place.field;
            scan.load(place.word).await;
        }
        scan.finish(scans::mispredictions(loads) as f64 * cpu.branch_miss_cycles());
        self.note_stall(trail, &loads[loads.len() - 1], field, cpu.now().since(start));
        self.work(cpu, trail, &loads[1..]);
    }

    async fn perform(&self, cpu: &Cpu, trail: &mut Trail, record: &Record) -> Result<(), Fault> {
        match record.kind {
            Kind::Load | Kind::Store | Kind::Atomic => {
                self.access(cpu, trail, record, false).await?
            }
            Kind::Fence => cpu.fence(),
            Kind::Pause => cpu.pause(),
            Kind::Sample => {
                let time = std::mem::take(&mut trail.unsampled);
                if trail.is_profiled {
                    self.profile.borrow_mut().add_time(record.detail, None, time);
                }
            }
            Kind::Acquire | Kind::Try | Kind::Dequeue => {
                self.begin_locking(cpu, trail, record).await
            }
            Kind::Release => {
                trail.lock =
                    self.waits.borrow_mut().lock_of(record).map(|it| (record.offset, it.name));
                if let Some(place) = trail.waived.iter().position(|&it| it == record.offset) {
                    trail.waived.swap_remove(place);
                    cpu.restart_clock();
                }
            }
            Kind::Allocate | Kind::Rest | Kind::Enter | Kind::Leave | Kind::FirstUse => {}
        }
        trail.is_spinning = match record.kind {
            Kind::Sample | Kind::Rest | Kind::Enter | Kind::Leave | Kind::FirstUse => {
                trail.is_spinning
            }
            kind => kind == Kind::Pause,
        };
        Ok(())
    }

    async fn access(
        &self,
        cpu: &Cpu,
        trail: &mut Trail,
        record: &Record,
        reads_too: bool,
    ) -> Result<(), Fault> {
        // Until its turn comes, a sibling thread can still make its earlier work longer or shorter.
        // But a plain access just after an atomic one may still have its line, and must not lose it so.
        let line = Some(record.offset / LINE_BYTES);
        if record.kind == Kind::Atomic || line != trail.atomic_line {
            cpu.turn().await;
            trail.atomic_line = line.filter(|_| record.kind == Kind::Atomic);
        }
        let (place, start) = (self.lines.borrow_mut().place_of(record.offset, None), cpu.now());
        if let Some((page, among_kb)) = place.cold_page.filter(|it| it.0 != trail.cold_page) {
            trail.cold_page = page;
            cpu.read_data(0.0, among_kb);
        }
        // The guest has the real values.
        match record.kind {
            Kind::Load if place.is_in_a_page() => {
                trail.prefetcher.load(cpu, place.word, record.offset / LINE_BYTES).await
            }
            Kind::Load
                if !record.is_pointer && !trail.is_spinning && place.is_in_a_lock_table() =>
            {
                trail.glanced_line = line;
                cpu.glance(place.word).await;
            }
            Kind::Load => {
                // The pointer is not there until its line has arrived.
                if trail.glanced_line.take_if(|glanced| Some(*glanced) == line).is_some() {
                    cpu.fence();
                }
                cpu.load(place.word).await;
            }
            Kind::Store if reads_too => cpu.modify(place.word).await,
            Kind::Store => _ = cpu.store(place.word, 0).await,
            _ => _ = cpu.fetch_add(place.word, 0).await,
        }
        self.note_stall(trail, record, place.field, cpu.now().since(start));
        let (mut contention, orders) = (self.contention.borrow_mut(), self.orders.borrow());
        match record.kind {
            Kind::Atomic => {
                if contention.is_a_lock(record.offset) {
                    trail.lock_offset = record.offset;
                }
                trail.lock.take_if(|lock| record.offset != lock.0 + LOCK_FIELDS[0]);
                contention.note_atomic(record.offset, trail.process, cpu.now(), &orders)?
            }
            Kind::Store => contention.note_exclusion(record.offset),
            _ => {}
        }
        Ok(())
    }

    fn note_stall(&self, trail: &Trail, record: &Record, field: &'static str, time: Time) {
        if trail.is_profiled {
            self.profile.borrow_mut().add_time(record.detail, Some(field), time);
        }
    }

    async fn begin_locking(&self, cpu: &Cpu, trail: &mut Trail, record: &Record) {
        if record.is_exclusive() && record.kind != Kind::Dequeue {
            self.contention.borrow_mut().note_exclusion(record.offset + LOCK_FIELDS[0]);
        }
        let Some(lock) = self.waits.borrow_mut().lock_of(record) else { return };
        trail.lock = Some((record.offset, lock.name));
        for field in LOCK_FIELDS {
            self.lines.borrow_mut().place_of(record.offset + field, Some(lock.name));
        }
        if trail.is_profiled {
            self.profile.borrow_mut().count_lock(lock.name, record);
        }
        // Nobody ever holds a free lock for any time, so a conditional call gets it too.
        if lock.is_waived && !trail.waived.contains(&record.offset) {
            trail.waived.push(record.offset);
            cpu.stop_clock().await;
        }
    }
}

/// The simulated computer keeps the names of fields for good. There are a few hundred in all.
fn lasting(name: &str) -> &'static str {
    static NAMES: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
    let mut names = NAMES.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    names.iter().copied().find(|known| *known == name).unwrap_or_else(|| {
        names.push(name.to_owned().leak());
        names[names.len() - 1]
    })
}
