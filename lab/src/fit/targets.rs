//! What the fit tries to match: throughputs, gains and lock counters, all as logarithms.

use std::collections::BTreeMap;

use pgcurve_experiment::base::statistics::equal_shares;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::plan::{Count, Plan};
use pgcurve_experiment::scenario::Role;

use super::library::{Curve, Library, Spot};
use super::own::OwnValue;
use super::runs::Outcome;

/// By how much a right model would still miss each kind of target.
const THROUGHPUT_DOUBT: f64 = 0.12;
const GAIN_DOUBT: f64 = 0.1;
const COUNTER_DOUBT: f64 = 0.25;
/// The errors on one machine go together, so its throughputs count as only so many, as do its gains.
const INDEPENDENT_POINTS: f64 = 5.0;
/// Keeps the logarithm of a count finite, in counts for each transaction.
const COUNT_FLOOR: f64 = 1e-3;

/// Something that a run shows: its transactions a second, or a lock's counts for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    pub spot: Spot,
    counter: Option<(String, Count)>,
}

impl Reading {
    pub fn throughput(spot: Spot) -> Reading {
        Reading { spot, counter: None }
    }

    pub fn logarithm_in(&self, outcome: &Outcome) -> f64 {
        let value = self.counter.as_ref().map_or(outcome.tps, |(lock, count)| {
            let rates = outcome.locks.get(lock).cloned().unwrap_or_default();
            COUNT_FLOOR
                + match count {
                    Count::Exacq => rates.exacq,
                    Count::Blk => rates.blk,
                    Count::DequeueSelf => rates.dequeue_self,
                }
        });
        libm::log(value)
    }
}

/// One reading, or one over another.
pub struct Target {
    pub name: String,
    pub study: String,
    pub family: String,
    pub above: Reading,
    pub below: Option<Reading>,
    pub measured: f64,
    pub doubt: f64,
    /// How many independent measurements it counts as.
    pub weight: f64,
}

impl Target {
    fn new(
        library: &Library,
        above: Reading,
        below: Option<Reading>,
        measured: f64,
        doubt: f64,
    ) -> Target {
        let Spot { curve, clients, .. } = above.spot;
        let (study, variant) =
            (library.scenarios[curve.scenario].name.clone(), library.variant(curve));
        let what = match (&above.counter, &below) {
            (Some((lock, count)), _) => format!("{lock} {count:?}"),
            (None, Some(_)) => "gain".to_owned(),
            (None, None) => "tps".to_owned(),
        };
        let (name, family) = (
            format!("{} at {clients}: {what}", variant.name),
            variant.family().unwrap_or_default().to_owned(),
        );
        Target {
            name,
            study,
            family,
            above,
            below,
            measured: libm::log(measured),
            doubt,
            weight: 1.0,
        }
    }

    /// It may correct a cost of its processor family.
    pub fn is_of_one_client(&self) -> bool {
        self.below.is_none() && self.above.spot.clients == 1
    }

    /// Its value, or its slopes, from those of its readings.
    pub fn combined(&self, readings: &BTreeMap<Reading, Vec<f64>>) -> Vec<f64> {
        let mut values = readings[&self.above].clone();
        let below = self.below.iter().flat_map(|below| &readings[below]);
        values.iter_mut().zip(below).for_each(|(value, below)| *value -= below);
        values
    }

    pub fn all(
        plan: &Plan,
        library: &Library,
        own: &[OwnValue],
    ) -> Result<Vec<Target>, InputError> {
        let mut targets = of_studies(plan, library, own);
        for counter in &plan.counters {
            let scenario = library.place_of(&counter.study)?;
            let reading = |variant: usize, count: Count| Reading {
                spot: Spot {
                    curve: Curve { scenario, variant },
                    clients: counter.clients,
                    idle_clients: 0,
                },
                counter: Some((counter.lock.clone(), count)),
            };
            let on_master = reading(0, counter.count);
            let pairs = [
                (on_master.clone(), reading(0, Count::Exacq), counter.on_master),
                (reading(1, counter.count), on_master, counter.with_patch),
            ];
            targets.extend(pairs.map(|(above, below, ratio)| {
                Target::new(library, above, Some(below), ratio, COUNTER_DOUBT)
            }));
        }
        let first_gain = library.scenarios.len() - plan.ratios.len();
        for (scenario, ratio) in (first_gain..).zip(&plan.ratios).filter(|(_, ratio)| ratio.fitted)
        {
            let clients = library.scenarios[scenario].clients[0];
            let [before, after] = [0, 1].map(|variant| {
                Reading::throughput(Spot {
                    curve: Curve { scenario, variant },
                    clients,
                    idle_clients: 0,
                })
            });
            let target = Target::new(library, after, Some(before), ratio.typical(), GAIN_DOUBT);
            targets.push(Target { study: ratio.change.clone(), ..target });
        }
        Ok(targets)
    }
}

/// The fitted points of the headline studies, and the gain wherever two builds have one at one load.
fn of_studies(plan: &Plan, library: &Library, own: &[OwnValue]) -> Vec<Target> {
    let mut targets = Vec::new();
    for curve in library.curves().filter(|curve| curve.scenario < plan.headline.len()) {
        for point in
            library.variant(curve).measured.iter().filter(|point| point.role == Role::Fitted)
        {
            let spot = curve.at(point);
            if own.iter().any(|own| own.anchor == spot) {
                continue;
            }
            targets.push(Target::new(
                library,
                Reading::throughput(spot),
                None,
                point.tps,
                THROUGHPUT_DOUBT,
            ));
            if let Some((earlier, base)) =
                library.earlier(spot).filter(|(_, base)| base.role == Role::Fitted)
            {
                let [above, below] = [spot, earlier].map(Reading::throughput);
                targets.push(Target::new(
                    library,
                    above,
                    Some(below),
                    point.tps / base.tps,
                    GAIN_DOUBT,
                ));
            }
        }
    }
    let group = |target: &Target| {
        (&library.variant(target.above.spot.curve).sheet.name, target.below.is_some())
    };
    let shares = equal_shares(targets.iter().map(group));
    for (target, share) in targets.iter_mut().zip(shares) {
        target.weight = (share * INDEPENDENT_POINTS).min(1.0);
    }
    targets
}
