//! The fit's short runs. A later start, or another shard with the same folder, takes those that are done.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pgcurve_experiment::machines::fitted::Conditions;
use pgcurve_experiment::results::{LockRates, PointResult, VariantRecord};
use pgcurve_experiment::scenario::Variant;
use pgcurve_experiment::sweep::shards::Shard;
use pgcurve_experiment::sweep::{Point, Runner, SweepError, in_parallel};
use pgcurve_models::{RUN_LENGTH, TRANSACTIONS};

use super::library::{Library, Spot};

const TRANSACTIONS_MIN: u32 = 400;
const TRANSACTIONS_PER_CLIENT: u32 = 20;
const TRANSACTIONS_MAX: u32 = 12_000;

/// What the fit needs of a run.
pub struct Outcome {
    pub tps: f64,
    pub conditions: Conditions,
    /// Those that anybody slept on.
    pub locks: BTreeMap<String, LockRates>,
}

#[derive(Clone, Copy)]
pub struct Runs<'a> {
    pub runner: &'a Runner,
    pub shard: Option<Shard>,
}

impl Runs<'_> {
    /// A shard does its own share first, and then whatever the others have not done by then.
    pub fn of(
        self,
        library: &Library,
        spots: &[Spot],
        run: u32,
    ) -> Result<BTreeMap<Spot, Outcome>, SweepError> {
        let mut spots = spots.to_vec();
        spots.sort_by_key(|spot| Reverse(spot.clients));
        let simulate = |&spot: &Spot| Ok((spot, self.simulate(library, spot, run)?));
        if let Some(shard) = self.shard {
            in_parallel(&shard.share_of(spots.clone()), simulate)?;
        }
        Ok(in_parallel(&spots, simulate)?.into_iter().collect())
    }

    fn simulate(self, library: &Library, spot: Spot, run: u32) -> Result<Outcome, SweepError> {
        let Spot { curve, clients, idle_clients } = spot;
        let scenario = &library.scenarios[curve.scenario];
        let variant = &shortened(library.variant(curve), clients);
        let point = Point { variant, clients, idle_clients };
        let mut result =
            PointResult::new(scenario, point, &[self.runner.run(scenario, point, run)?]);
        let conditions = result.conditions(VariantRecord::new(variant).has_remote_clients());
        result.locks.retain(|_, rates| rates.blk > 0.0);
        Ok(Outcome { tps: result.tps, conditions, locks: result.locks })
    }
}

/// A study of long transactions asks for fewer of them, and gets fewer here too.
fn shortened(variant: &Variant, clients: u32) -> Variant {
    const USUAL_LENGTH: f64 = 0.3;
    let share = variant.settings.number(&RUN_LENGTH) / USUAL_LENGTH;
    let transactions = (TRANSACTIONS_MIN + TRANSACTIONS_PER_CLIENT * clients).min(TRANSACTIONS_MAX);
    variant.with(&[(&TRANSACTIONS, transactions.into()), (&RUN_LENGTH, share.min(1.0))])
}
