//! Which rows of a table are hot, when scripts draw its keys in several ways.

use std::collections::BTreeMap;

use super::catalogue::Catalogue;
use super::mix::{Sent, Transaction};
use crate::sql::script::Keys;
use crate::sql::{Use, Verb};

/// So many rows get this share of the visits.
pub(super) type Skew = (u64, f64);

/// A script's variables pick the row of the statement's first table.
pub(super) fn drawn_for(sent: &Sent, used: &Use) -> Option<Keys> {
    let is_first = sent.job.meaning.uses.first().is_some_and(|it| it.name == used.name);
    sent.keys.filter(|_| is_first && !used.is_hidden)
}

/// A table has one set of hot rows. Those who lock rows choose it, because it decides who waits.
pub(super) fn by_table(
    transactions: &[Transaction],
    catalogue: &Catalogue,
    remarks: &mut Vec<String>,
) -> BTreeMap<String, Skew> {
    let mut draws: BTreeMap<String, Vec<(bool, Option<Skew>)>> = BTreeMap::new();
    for sent in transactions.iter().flat_map(|it| &it.statements) {
        for used in &sent.job.meaning.uses {
            let locks =
                matches!(used.verb, Verb::Update | Verb::Upsert | Verb::Delete | Verb::Lock(_));
            let draw = drawn_for(sent, used).map(|keys| (locks, keys.skew));
            draws.entry(catalogue.key_of(&used.name)).or_default().extend(draw);
        }
    }
    let heat = |&(rows, visits): &Skew| visits * visits / rows as f64;
    let mut skews = BTreeMap::new();
    for (table, draws) in draws {
        let is_locked = draws.iter().any(|it| it.0);
        let deciding = draws.iter().filter(|it| it.0 == is_locked).filter_map(|it| it.1);
        match deciding.max_by(|a, b| heat(a).total_cmp(&heat(b))) {
            Some(skew) => _ = skews.insert(table, skew),
            None => remarks.extend(draws.iter().any(|it| it.1.is_some()).then(|| {
                format!("The reads of {table} favour some rows, and its writes do not. All are spread evenly, so a hot page in it is missed.")
            })),
        }
    }
    skews
}
