//! pgbench's log of its transactions, which is how a run is measured.

use std::cell::{Cell, RefCell};

use pgcurve_models::{Ending, Meter};
use pgcurve_sim::{Computer, TaskId, Time};

use super::thread::Thread;
use crate::subject::Fault;

pub struct Report {
    pub meter: Meter,
    kinds: usize,
    /// Transactions so far, with those that failed.
    pub ended: Cell<u64>,
    /// The threads that wait to be released, while clients are held. They are from the start.
    held: RefCell<Option<Vec<TaskId>>>,
}

impl Report {
    pub fn new(kinds: usize) -> Report {
        Report {
            meter: Meter::new(vec![true; kinds]),
            kinds,
            ended: Cell::new(0),
            held: RefCell::new(Some(Vec::new())),
        }
    }

    /// Each thread waits after its next transaction.
    pub fn hold_clients(&self) {
        self.held.borrow_mut().get_or_insert_default();
    }

    /// All at once, or the first would find idle CPUs and leave their backends.
    pub fn release_clients(&self, computer: &Computer) {
        self.held.take().into_iter().flatten().for_each(|thread| computer.rouse(thread));
    }

    /// A line has the client, the transaction's number, its microseconds or how it failed, and its script.
    fn parse(&self, line: &str) -> Option<(usize, Time, Ending)> {
        let mut fields = line.split(' ').skip(2);
        let (time, kind) =
            (fields.next()?, fields.next()?.parse().ok().filter(|&it| it < self.kinds)?);
        Some(time.parse().map_or((kind, Time::ZERO, Ending::Failed), |us| {
            (kind, Time::us(us), Ending::Committed)
        }))
    }
}

impl Thread {
    pub async fn take_report(&self, bytes: &[u8]) -> Result<(), Fault> {
        let report = &self.system.setup.report;
        self.cpu.turn().await;
        for line in String::from_utf8_lossy(bytes).lines() {
            let unread = || Fault::new(format!("logged `{line}`, which is no transaction"));
            let (kind, response, ending) = report.parse(line).ok_or_else(unread)?;
            report.meter.count_one(self.cpu.computer(), kind, response, ending);
            report.ended.update(|count| count + 1);
        }
        self.system.note_progress();
        let is_held = report.held.borrow_mut().as_mut().map(|held| held.push(self.cpu.id()));
        if is_held.is_some() {
            self.cpu.doze(&[], None, self.reason_or("Connecting")).await;
        }
        Ok(())
    }
}
