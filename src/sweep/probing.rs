//! Single points, for questions that choose each from the last.

use pgcurve_models::Measurement;
use pgcurve_models::tool::{Named, statements_of};

use super::{Point, SweepError, in_parallel};
use crate::base::interruption::{self, Finished};
use crate::results::PointResult;
use crate::results::explanation::Place;
use crate::scenario::{Scenario, Variant};

impl Point<'_> {
    /// Its result, and its first run.
    pub fn probe(self, scenario: &Scenario) -> Result<(PointResult, Measurement), SweepError> {
        let indexes = Vec::from_iter(0..scenario.simulations_of_a_point());
        let mut runs = in_parallel(&indexes, |&index| self.simulate(scenario, index))?;
        Ok((PointResult::new(scenario, self, &runs).kept(), runs.swap_remove(0)))
    }
}

impl PointResult {
    /// An interrupt will print it.
    pub(super) fn kept(self) -> PointResult {
        let (variant, clients, tps) = (self.variant.clone(), self.clients, self.tps);
        interruption::keep(Finished { variant, clients, tps, p99_ms: self.latency.p99_ms });
        self
    }
}

impl Variant {
    /// The statement with the most of `seconds`, which are in the order of a measurement's.
    pub fn place_of_most(
        &self,
        seconds: impl Iterator<Item = f64>,
        event: Option<String>,
    ) -> Option<Place> {
        let named = statements_of(&self.workload, &self.settings).into_iter().zip(seconds);
        let (Named { transaction, statement, tables }, _) =
            named.max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Place { event, transaction, statement, table: tables.into_iter().next() })
    }
}
