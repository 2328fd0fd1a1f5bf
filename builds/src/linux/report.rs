//! pgbench's log of its transactions, which is how a run is measured.

use std::cell::Cell;

use pgcurve_models::{Ending, Meter};
use pgcurve_sim::Time;

use super::thread::Thread;
use crate::subject::Fault;

const NAP_US: f64 = 100.0;

pub struct Report {
    pub meter: Meter,
    kinds: usize,
    /// Transactions so far, with those that failed.
    pub ended: Cell<u64>,
    /// Until then, each thread waits after its first transaction, so that none runs on while the others connect.
    pub have_all_connected: Cell<bool>,
}

impl Report {
    pub fn new(kinds: usize) -> Report {
        Report {
            meter: Meter::new(vec![true; kinds]),
            kinds,
            ended: Cell::new(0),
            have_all_connected: Cell::new(false),
        }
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
        while !report.have_all_connected.get() {
            self.cpu.sleep(Time::us(NAP_US), self.reason_or("Connecting")).await;
        }
        Ok(())
    }
}
