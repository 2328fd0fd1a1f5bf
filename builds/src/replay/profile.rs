//! What the measured backends have done: their instructions, their locks, and their time by function.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use pgcurve_models::{LockCounts, Measurement, NO_SYMBOL};
use pgcurve_sim::Time;
use rustc_hash::FxHashMap;

use crate::guest::{Channel, Kind, Record, Stop};
use crate::subject::Fault;

const COUNTS: [&str; 5] =
    ["instructions", "code_misses", "shared_loads", "shared_stores", "atomics"];

#[derive(Default)]
pub struct Profile {
    /// By the address of some code.
    functions: FxHashMap<u64, String>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    counts: [u64; COUNTS.len()],
    locks: BTreeMap<&'static str, LockCounts>,
    /// By the address of the code, and the field that it waited for.
    times: FxHashMap<(u64, Option<&'static str>), Time>,
}

impl Profile {
    /// Only the process that has run some code is sure to have its library.
    pub(super) fn count(
        &mut self,
        stop: &Stop,
        instructions: u64,
        channel: &mut Channel,
    ) -> Result<(), Fault> {
        let code_misses = stop.records.iter().map(|it| u64::from(it.code_misses)).sum();
        let counts = [instructions, code_misses].into_iter().chain(stop.accesses.map(u64::from));
        self.tally.counts.iter_mut().zip(counts).for_each(|(all, more)| *all += more);
        let has_code = |it: &&Record| {
            matches!(it.kind, Kind::Load | Kind::Store | Kind::Atomic | Kind::Sample)
        };
        for &Record { detail: code, .. } in stop.records.iter().filter(has_code) {
            if let Entry::Vacant(entry) = self.functions.entry(code) {
                let name = channel.name_of(code)?;
                let unnamed =
                    name.rsplit_once('/').map(|(_, file)| format!("(in {file}, {NO_SYMBOL}"));
                entry.insert(unnamed.unwrap_or(name));
            }
        }
        Ok(())
    }

    pub(super) fn add_time(&mut self, code: u64, field: Option<&'static str>, time: Time) {
        *self.tally.times.entry((code, field)).or_default() += time;
    }

    pub(super) fn count_lock(&mut self, name: &'static str, record: &Record) {
        let counts = self.counts_of(name);
        *match record.kind {
            Kind::Dequeue => &mut counts.dequeue_self,
            Kind::Try => &mut counts.conditional,
            _ if record.is_exclusive() => &mut counts.exacq,
            _ => &mut counts.shacq,
        } += 1;
    }

    pub fn counts_of(&mut self, lock: &'static str) -> &mut LockCounts {
        self.tally.locks.entry(lock).or_default()
    }

    pub fn restart(&mut self) {
        self.tally = Tally::default();
    }

    pub fn add_to(&self, measurement: Measurement) -> Measurement {
        let mut functions: BTreeMap<&str, Time> = BTreeMap::new();
        let mut users: BTreeMap<(&str, &str), Time> = BTreeMap::new();
        for (&(code, field), &time) in &self.tally.times {
            let function = self.functions[&code].as_str();
            *functions.entry(function).or_default() += time;
            field
                .into_iter()
                .for_each(|field| *users.entry((field, function)).or_default() += time);
        }
        let user = |((field, function), time): ((&str, &str), Time)| {
            (field.to_owned(), function.to_owned(), time.as_seconds())
        };
        Measurement {
            functions: functions
                .into_iter()
                .map(|(name, time)| (name.to_owned(), time.as_seconds()))
                .collect(),
            line_users: users.into_iter().map(user).collect(),
            locks: self
                .tally
                .locks
                .iter()
                .map(|(&name, &counts)| (name.to_owned(), counts))
                .collect(),
            counts: COUNTS.map(str::to_owned).into_iter().zip(self.tally.counts).collect(),
            ..measurement
        }
    }
}
