//! Fewer kinds of transaction for the same load, each of which a short run draws often enough.

use std::collections::BTreeMap;

use super::catalogue::Catalogue;
use super::mix::{Sent, Transaction};
use super::statements::Counts;
use super::times::Job;
use crate::sql::{Meaning, Name, Use, Verb};

/// Further kinds are merged with others like them. As many more stay for their hot rows.
const KINDS_MAX: usize = 40;
/// About what a round trip takes.
const TRIP_US: f64 = 30.0;
/// The slices of rare transactions have this share of the mix together, which leaves the 99th percentile to the others.
const SLICES_SHARE: f64 = 0.006;
/// A rare transaction is worth slicing from this share of all time on.
const HEAVY_FROM: f64 = 0.02;
/// How the name of a table begins that stands for others.
pub(super) const STAND_IN: &str = "(unknown";

impl Transaction {
    fn time_us(&self) -> f64 {
        self.statements
            .iter()
            .map(|sent| sent.times * (sent.job.cpu_us.unwrap_or(0.0) + TRIP_US))
            .sum()
    }

    fn load_us(&self) -> f64 {
        self.count * self.time_us()
    }

    /// Its records, their bytes and their images.
    fn wal(&self) -> [f64; 3] {
        let counts: [fn(&Counts) -> Option<f64>; 3] =
            [|it| it.wal_records, |it| it.wal_bytes, |it| it.wal_images];
        let each = |sent: &Sent, count| sent.times * sent.job.per_call(count).unwrap_or(0.0);
        counts.map(|count| self.statements.iter().map(|sent| each(sent, count)).sum())
    }

    fn verbs(&self) -> Vec<&'static str> {
        let uses = self.statements.iter().flat_map(|sent| &sent.job.meaning.uses);
        let mut verbs = Vec::from_iter(uses.map(|it| it.verb.name()));
        verbs.sort_unstable();
        verbs.dedup();
        verbs
    }
}

impl Job {
    /// The same reads and writes, on a large table of their own, and with no other lock.
    pub fn as_plain_load(&self, table: &str) -> Job {
        let name = Name::new("", &format!("{STAND_IN}{table})"));
        let plain = |used: &Use| match used.verb {
            Verb::LockTable(_) => None,
            Verb::Lock(_) => Some(Use::new(name.clone(), Verb::Read)),
            _ => Some(Use { rows: used.rows, ..Use::new(name.clone(), used.verb.clone()) }),
        };
        let Meaning { kind, sleeps, .. } = self.meaning;
        let uses = self.meaning.uses.iter().filter_map(plain).collect();
        Job { meaning: Meaning { kind, sleeps, uses, ..Meaning::default() }, ..self.clone() }
    }
}

/// The heaviest kinds as they are. Of the others, one stands for all that do the same and take about as long.
pub(super) fn abridged(mut all: Vec<Transaction>, catalogue: &Catalogue) -> Vec<Transaction> {
    all.sort_by(|a, b| b.load_us().total_cmp(&a.load_us()));
    let mut classes: BTreeMap<(Vec<&str>, bool, i32), Vec<Transaction>> = BTreeMap::new();
    for transaction in all.split_off(KINDS_MAX.min(all.len())) {
        if all.len() < 2 * KINDS_MAX
            && transaction.statements.iter().any(|it| it.job.is_hot(catalogue))
        {
            all.push(transaction);
        } else {
            let size = libm::log2(transaction.time_us()) as i32;
            let class = (transaction.verbs(), transaction.has_block(), size);
            classes.entry(class).or_default().push(transaction);
        }
    }
    all.extend(classes.into_values().zip(1..).map(|(class, number)| merged(class, number)));
    slice_the_rare(&mut all);
    all
}

fn merged(mut class: Vec<Transaction>, number: u32) -> Transaction {
    if class.len() == 1 {
        return class.remove(0);
    }
    let count: f64 = class.iter().map(|it| it.count).sum();
    let mean = |of: &dyn Fn(&Transaction) -> f64| {
        class.iter().map(|it| it.count * of(it)).sum::<f64>() / count
    };
    let sent = |it: &Transaction| it.statements.iter().map(|sent| sent.times).sum::<f64>();
    let cpu_us = |it: &Transaction| it.time_us() - TRIP_US * sent(it);
    let rows = |it: &Transaction, verb: &Verb| {
        let of_sent = |sent: &Sent| {
            let own = sent.job.meaning.uses.iter().filter(|used| used.verb == *verb);
            sent.times * own.map(|used| used.rows.unwrap_or(1.0)).sum::<f64>()
        };
        it.statements.iter().map(of_sent).sum::<f64>()
    };
    let first = &class[0];
    let stand_in = |sent: &Sent| {
        let mut job = sent.job.as_plain_load(&format!(" {number}"));
        job.cpu_us = job.cpu_us.map(|us| us * mean(&cpu_us) / cpu_us(first).max(1e-3));
        for used in job.meaning.uses.iter_mut().filter(|it| it.verb != Verb::Read) {
            let factor = mean(&|it| rows(it, &used.verb)) / rows(first, &used.verb).max(1e-9);
            used.rows = Some(used.rows.unwrap_or(1.0) * factor);
        }
        if let Some(counts) = &mut job.counts {
            for (own, of) in [
                (&mut counts.wal_records, 0),
                (&mut counts.wal_bytes, 1),
                (&mut counts.wal_images, 2),
            ] {
                let logged = |it: &Transaction| it.wal()[of];
                *own = own.map(|own| own * mean(&logged) / logged(first).max(1e-9));
            }
        }
        Sent { job, keys: None, ..sent.clone() }
    };
    let name = format!(
        "{} more that {}, of about {:.0} us",
        class.len(),
        first.verbs().join(" and "),
        mean(&cpu_us)
    );
    Transaction {
        name: Some(name),
        count,
        statements: first.statements.iter().map(stand_in).collect(),
    }
}

/// A run of seconds would seldom draw a report that comes every ten. So it comes more often, and is
/// that much shorter.
fn slice_the_rare(all: &mut [Transaction]) {
    let (count, load_us) =
        all.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.count, sum.1 + it.load_us()));
    let is_rare = |it: &&mut Transaction| {
        it.count < SLICES_SHARE * count && it.load_us() > HEAVY_FROM * load_us
    };
    let rare = Vec::from_iter(all.iter_mut().filter(is_rare));
    let rare_us: f64 = rare.iter().map(|it| it.load_us()).sum();
    for transaction in rare {
        let slices =
            (SLICES_SHARE * count * transaction.load_us() / rare_us / transaction.count).floor();
        if slices < 2.0 {
            continue;
        }
        transaction.name =
            Some(format!("{}, in {slices} slices", transaction.name_or_first_words()));
        transaction.count *= slices;
        for Sent { job, pause_ms, times, .. } in &mut transaction.statements {
            // A loop is cut between its rounds, and only then is each round cut.
            let fewer = times.clamp(1.0, slices);
            *times /= fewer;
            let slices = slices / fewer;
            (job.cpu_us, *pause_ms) = (job.cpu_us.map(|us| us / slices), *pause_ms / slices);
            job.waiting_us /= slices;
            job.counts.iter_mut().for_each(|it| it.calls *= slices);
            let writes = job.meaning.uses.iter_mut().filter(|it| it.verb != Verb::Read);
            writes.for_each(|it| it.rows = Some(it.rows.unwrap_or(1.0) / slices));
        }
    }
}
