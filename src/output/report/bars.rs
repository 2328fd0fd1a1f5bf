//! Stacked bars of where the backends' time goes.

use std::collections::BTreeMap;

use pgcurve_experiment::base::numbers::significant;
use pgcurve_experiment::results::{PointResult, Results};

/// The style sheet has this many fills. The last is for all the smaller activities together.
const FILLS: usize = 9;
const REST: &str = "other";

pub struct Key {
    pub name: String,
    pub fill: usize,
}

pub struct Bar {
    pub label: String,
    pub parts: Vec<Part>,
}

pub struct Part {
    pub fill: usize,
    pub percent: String,
    /// Shown inside a part that is wide enough.
    pub name: String,
    pub tip: String,
}

/// The activities with the largest share at any point. CPU time comes first.
pub fn keys(results: &Results) -> Vec<Key> {
    let mut largest: BTreeMap<&str, f64> = BTreeMap::new();
    for (name, _, share) in results.points.iter().flat_map(PointResult::time_shares) {
        let known = largest.entry(name).or_default();
        *known = known.max(share + f64::from(name == "CPU"));
    }
    let mut names: Vec<&str> = largest.keys().copied().collect();
    names.sort_by(|a, b| largest[b].total_cmp(&largest[a]));
    let rest = (names.len() >= FILLS).then(|| Key { name: REST.to_owned(), fill: FILLS - 1 });
    names
        .into_iter()
        .zip(0..FILLS - 1)
        .map(|(name, fill)| Key { name: name.to_owned(), fill })
        .chain(rest)
        .collect()
}

impl Bar {
    pub fn of(point: &PointResult, keys: &[Key], has_idle: bool) -> Bar {
        let part = |key: &Key| {
            let belongs = |name: &str| {
                name == key.name || key.name == REST && keys.iter().all(|key| key.name != name)
            };
            let own = point.time_shares().filter(|(name, ..)| belongs(name));
            let (us, share) =
                own.fold((0.0, 0.0), |sum, (_, us, share)| (sum.0 + us, sum.1 + share));
            (share >= 0.001).then(|| Part {
                fill: key.fill,
                percent: format!("{:.2}", share * 100.0),
                name: if share >= 0.12 { key.name.clone() } else { String::new() },
                tip: format!(
                    "{}: {:.1}%, {} µs a transaction",
                    key.name,
                    share * 100.0,
                    significant(us, 3)
                ),
            })
        };
        let idle = if has_idle { format!(" + {} idle", point.idle_clients) } else { String::new() };
        Bar {
            label: format!("{}{idle}", point.clients),
            parts: keys.iter().filter_map(part).collect(),
        }
    }
}
