//! The correctness checker. It runs the very algorithms that are timed, with stalls, preemptions
//! and stray posts, and holds each step against an untimed record of the truth.
//!
//! Invariants are numbered as in docs/checking.md.

mod bugs;
mod locks;
mod rows;
mod snapshots;
mod transactions;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use pgcurve_sim::{Computer, Costs, Cpu, Machine, Placement, Stream, Time, Topology};

pub use bugs::Bug;

use crate::bench::{Bench, Checking};
use crate::experiment::Experiment;
use crate::process::Process;
use crate::server::Server;
use crate::settings::{Setting, Settings};
use crate::shmem::Setup;
use crate::workload::{Workload, WorkloadError};
use crate::{clog, lock_manager, session, tables, terminals, wal, workload};

const INVARIANTS: [&str; 18] = [
    "exclusion",
    "no lost wake-up",
    "queue integrity",
    "semaphore balance",
    "xids are unique, advertised and have their CLOG page",
    "snapshot exactness",
    "snapshot shape",
    "commit order",
    "horizon safety",
    "a snapshot's xmin is advertised",
    "commit sequence",
    "CLOG state",
    "SLRU slots",
    "hints agree with the final status",
    "each group member is served once",
    "the completion count",
    "no lost update",
    "serializability",
];

const EVENTS_KEPT: usize = 4000;
const EVENTS_SHOWN: usize = 10;
/// Far more simulated time, and far more steps, than a healthy run needs.
const TIME_LIMIT_S: f64 = 100.0;
const STATEMENT_US_MAX: f64 = 50.0;
const PATIENCE: u64 = 20_000_000;

/// What a checked run sets, whatever the scenario says, so that backends collide.
static CROWDED: [(&Setting, &str); 5] = [
    (&workload::RATE, "0"),
    (&tables::SCALE, "2"),
    (&terminals::THINK_TIME, "off"),
    (&wal::WAL_WRITER_DELAY, "20ms"),
    (&lock_manager::DEADLOCK_TIMEOUT, "1ms"),
];

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// Its number in the manual.
    pub invariant: usize,
    /// What was found.
    pub finding: String,
    /// The last events that bear on it, oldest first.
    pub events: Vec<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Invariant {} is broken: {}.", self.invariant, INVARIANTS[self.invariant - 1])?;
        writeln!(f, "{}.\n\nThe events that led to it:", self.finding)?;
        self.events.iter().try_for_each(|event| writeln!(f, "  {event}"))
    }
}

/// Runs some transactions of a workload under the checker, and returns the first violation.
///
/// The seed picks the number of transactions, the amount of disturbance and, unless `clients` is
/// given, the number of clients. The machine is a small one of the checker's own.
pub fn check(
    settings: &Settings,
    workload: &Workload,
    clients: Option<u32>,
    seed: u64,
    bug: Option<Bug>,
) -> Result<Option<Violation>, WorkloadError> {
    let mut random = Stream::new(seed, "check", 0);
    let mut settings = settings.clone();
    for (setting, value) in CROWDED {
        settings.set(setting, value).expect("the values are valid");
    }
    let workload =
        &workload.hurried(STATEMENT_US_MAX / settings.number(&session::options::CPU_FACTOR));
    // A group's races take several members, on several pages.
    let is_crowded = settings.on(&clog::GROUP_CLOG_UPDATE) && seed.is_multiple_of(3);
    let drawn_clients = if is_crowded { 16 } else { 2 } + random.below(7) as u32;
    let (clients, machine) =
        (clients.unwrap_or(drawn_clients), small_machine(1 + random.below(4) as usize));
    let transactions = u64::from(clients) * (1 + random.below(6));
    let experiment = Experiment {
        machine: &machine,
        settings: &settings,
        workload,
        clients,
        idle_clients: 0,
        seed,
    };
    let mut bench = Bench::start(&experiment, Some(Checking { bug, transactions }))?;
    let (server, Bench { simulation, meter, .. }) = (bench.server.clone(), &mut bench);
    simulation.disturb(0.1 * random.uniform() * random.uniform(), Time::ms(1.0));
    simulation.set_patience(PATIENCE);
    simulation.spawn("signals", Placement::Remote, |cpu| {
        post_strays(cpu, server.clone(), random, transactions * 4)
    });

    let (computer, checker) =
        (simulation.computer().clone(), server.checker.as_ref().expect("the run is checked"));
    meter.halt_after(transactions);
    computer.halt_at(Time::seconds(TIME_LIMIT_S));
    let came_to_rest = simulation.run().is_ok() && meter.is_done() && {
        // The background processes finish what they were doing.
        computer.halt_at(computer.now() + Time::ms(200.0));
        simulation.run().is_ok()
    };
    let mut observer = Observer {
        shadow: &mut checker.shadow.borrow_mut(),
        server: &server,
        computer: &computer,
        me: 0,
    };
    if came_to_rest {
        observer.at_rest(session::options::Options::new(&settings).is_serializable());
    } else {
        observer.hung(&bench.who_waits_for_whom());
    }
    Ok(observer.shadow.violation.take())
}

/// Fewer cores than processes, and time slices of a few statements.
fn small_machine(cores_per_socket: usize) -> Machine {
    let mut costs = Costs::default();
    (costs.tick_ms, costs.time_slice_ms, costs.core_speed) = (0.05, 0.03, 4.0);
    Machine::new(Topology::flat(2, cores_per_socket), costs).expect("the topology is valid")
}

/// Posts that are meant for something else, as a signal to a backend is.
async fn post_strays(cpu: Cpu, server: Rc<Server>, mut random: Stream, count: u64) {
    let Some(checker) = &server.checker else { return };
    for _ in 0..count {
        cpu.sleep(Time::us(100.0 * random.exponential()), cpu.computer().reason("Signals")).await;
        let backend = random.below(server.proc_array.entries.len() as u64) as usize;
        cpu.post(server.procs[backend].semaphore).await;
        let shadow = &mut checker.shadow.borrow_mut();
        Observer { shadow, server: &server, computer: cpu.computer(), me: backend }.stray_post();
    }
}

/// What an event is about. A failure shows the events that share a subject with it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Process(usize),
    Xid(u64),
    Row(rows::RowId),
    Slru,
}

struct Event {
    time: Time,
    process: usize,
    subjects: [Option<Subject>; 2],
    text: String,
}

struct Shadow {
    locks: locks::Locks,
    transactions: transactions::Transactions,
    snapshots: snapshots::Snapshots,
    rows: rows::Rows,
    events: VecDeque<Event>,
    violation: Option<Violation>,
}

pub(crate) struct Checker {
    shadow: RefCell<Shadow>,
    errors: RefCell<Stream>,
}

impl Checker {
    pub fn new(setup: &Setup) -> Checker {
        let shadow = Shadow {
            locks: locks::Locks::new(setup.processes),
            transactions: transactions::Transactions::default(),
            snapshots: snapshots::Snapshots::new(setup.processes),
            rows: rows::Rows::new(setup.processes),
            events: VecDeque::new(),
            violation: None,
        };
        Checker {
            shadow: RefCell::new(shadow),
            errors: RefCell::new(setup.computer.stream("errors", 0)),
        }
    }

    #[cold]
    pub fn observe(&self, me: &Process, event: impl FnOnce(&mut Observer)) {
        let shadow = &mut self.shadow.borrow_mut();
        if shadow.violation.is_none() {
            event(&mut Observer {
                shadow,
                server: &me.server,
                computer: me.computer(),
                me: me.number,
            });
        }
    }

    /// Whether an operation that can fail does so now.
    pub fn injects_error(&self) -> bool {
        self.errors.borrow_mut().chance(0.1)
    }
}

/// The checker, as one process tells it of one event.
pub(crate) struct Observer<'a> {
    shadow: &'a mut Shadow,
    server: &'a Server,
    computer: &'a Computer,
    me: usize,
}

impl Observer<'_> {
    fn note(&mut self, subjects: &[Subject], text: String) {
        let subjects = [subjects.first().copied(), subjects.get(1).copied()];
        self.shadow.events.push_back(Event {
            time: self.computer.now(),
            process: self.me,
            subjects,
            text,
        });
        if self.shadow.events.len() > EVENTS_KEPT {
            self.shadow.events.pop_front();
        }
    }

    /// Records the first violation, and halts the run. With no subjects, every event bears on it.
    fn require(
        &mut self,
        holds: bool,
        invariant: usize,
        subjects: &[Subject],
        finding: impl FnOnce() -> String,
    ) {
        if holds || self.shadow.violation.is_some() {
            return;
        }
        let bears = |event: &&Event| {
            subjects.is_empty() || event.subjects.iter().flatten().any(|s| subjects.contains(s))
        };
        let describe = |event: &Event| {
            format!(
                "{:>14}  {} {}",
                event.time.to_string(),
                self.name_of(event.process),
                event.text
            )
        };
        let mut events: Vec<String> = self
            .shadow
            .events
            .iter()
            .rev()
            .filter(bears)
            .take(EVENTS_SHOWN)
            .map(describe)
            .collect();
        events.reverse();
        let finding = format!("At {}, {}", self.computer.now(), finding());
        self.shadow.violation = Some(Violation { invariant, finding, events });
        self.computer.halt();
    }

    fn name_of(&self, process: usize) -> String {
        match process.checked_sub(self.server.proc_array.entries.len()) {
            None => format!("backend {process}"),
            Some(_) => "the WAL writer".to_owned(),
        }
    }

    fn at_rest(&mut self, serializable: bool) {
        self.check_semaphores();
        if serializable {
            self.check_serializability();
        }
    }
}
