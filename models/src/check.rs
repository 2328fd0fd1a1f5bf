//! The correctness checker. It watches the very algorithms that are timed, and holds each step
//! against an untimed record of the truth.
//!
//! Invariants are numbered as in docs/checking.md.

mod buffers;
mod growth;
mod locks;
mod log;
mod row_locks;
mod rows;
mod sessions;
mod snapshots;
mod transactions;
mod trial;

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use pgcurve_sim::{Computer, Stream, Time};

pub use trial::check;

use crate::access::options::Isolation;
use crate::features::replication::RECEIVER;
use crate::process::Observer;
use crate::server::Server;

const INVARIANTS: [&str; 31] = [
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
    "row locks",
    "a MultiXact reads as it was made",
    "a queue's row is taken once",
    "no dead row goes while it is needed",
    "sequences, sizes and the rightmost leaf",
    "WAL buffers",
    "a standby's snapshot",
    "a synchronous commit waits for its standby",
    "a pooled backend has one client",
    "notifications are in commit order",
    "every execution is counted",
    "pins and victims",
    "the oldest active xid",
];

const EVENTS_KEPT: usize = 4000;
const EVENTS_SHOWN: usize = 10;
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
    row_locks: row_locks::RowLocks,
    growth: growth::Growth,
    log: log::Log,
    taken_buffers: buffers::Taken,
    sessions: sessions::Sessions,
    events: VecDeque<Event>,
    violation: Option<Violation>,
}

struct Checker {
    server: Rc<Server>,
    computer: Computer,
    shadow: RefCell<Shadow>,
    errors: RefCell<Stream>,
}

impl Checker {
    fn new(computer: &Computer, server: &Rc<Server>) -> Checker {
        let processes = server.procs.all.len();
        let shadow = Shadow {
            locks: locks::Locks::new(processes),
            transactions: transactions::Transactions::default(),
            snapshots: snapshots::Snapshots::new(processes),
            rows: rows::Rows::new(processes),
            row_locks: Default::default(),
            growth: Default::default(),
            log: Default::default(),
            taken_buffers: Default::default(),
            sessions: Default::default(),
            events: VecDeque::new(),
            violation: None,
        };
        Checker {
            server: server.clone(),
            computer: computer.clone(),
            shadow: RefCell::new(shadow),
            errors: RefCell::new(computer.stream("errors", 0)),
        }
    }

    /// Nothing is judged after the first violation.
    fn judge(&self, me: usize, judgement: impl FnOnce(&mut Judge)) {
        let shadow = &mut *self.shadow.borrow_mut();
        if shadow.violation.is_none() {
            judgement(&mut Judge { shadow, server: &self.server, computer: &self.computer, me });
        }
    }

    fn take_violation(&self) -> Option<Violation> {
        self.shadow.borrow_mut().violation.take()
    }
}

impl Observer for Checker {
    fn see(&self, process: usize, event: &dyn Any) {
        self.judge(process, |judge| {
            let is_known = judge.see_locks(event)
                || judge.see_transactions(event)
                || judge.see_snapshots(event)
                || judge.see_rows(event)
                || judge.see_multixacts(event)
                || judge.see_growth(event)
                || judge.see_log(event)
                || judge.see_buffers(event)
                || judge.see_standby(event)
                || judge.see_sessions(event);
            assert!(is_known, "every event belongs to a family of invariants");
        });
    }

    fn injects_error(&self) -> bool {
        self.errors.borrow_mut().chance(0.1)
    }
}

/// A standby repeats much of what its primary does. Only what is its own is judged.
struct OfStandby(Rc<Checker>);

impl Observer for OfStandby {
    fn see(&self, _: usize, event: &dyn Any) {
        let receiver = self.0.server.procs.roster.number_of(&RECEIVER);
        self.0.judge(receiver, |judge| _ = judge.see_standby(event));
    }

    fn injects_error(&self) -> bool {
        false
    }
}

/// The checker, as one process tells it of one event.
struct Judge<'a> {
    shadow: &'a mut Shadow,
    server: &'a Server,
    computer: &'a Computer,
    me: usize,
}

impl Judge<'_> {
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
        self.server.procs.roster.name_of(process)
    }

    fn at_rest(&mut self) {
        self.check_semaphores();
        if self.server.database.options.isolation == Isolation::Serializable {
            self.check_serializability();
        }
    }
}

/// As PostgreSQL prints the xids of a snapshot.
fn listed(xids: impl IntoIterator<Item = crate::base::ids::Xid>) -> String {
    xids.into_iter().map(|xid| xid.to_string()).collect::<Vec<String>>().join(",")
}
