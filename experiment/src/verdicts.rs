//! What is concluded from a sweep: who wins, and where its figures should not be trusted.

pub mod caveats;
mod comparison;
mod memory;
mod notes;
pub mod ranges;
mod reality;

use crate::results::{Basis, Latency, PointResult, Results, ScenarioRecord};
use crate::scenario::Scenario;

const FORMAT: u32 = 1;

impl Basis {
    pub fn version() -> String {
        env!("CARGO_PKG_VERSION").to_owned()
    }

    pub fn new(scenario: &Scenario) -> Basis {
        Basis {
            pgcurve_version: Basis::version(),
            scenario: ScenarioRecord::new(scenario),
            caveats: caveats::of(scenario),
        }
    }
}

impl Results {
    pub fn new(basis: Basis, mut points: Vec<PointResult>) -> Results {
        let Basis { pgcurve_version, scenario, mut caveats } = basis;
        caveats.extend(notes::unfelt(&scenario, &points, &caveats));
        caveats.extend(caveats::unsettled(&points));
        caveats.extend(caveats::other_length(&points));
        caveats.extend(caveats::spinning(&points));
        caveats.extend(caveats::failures(&points));
        caveats.extend(caveats::rate_not_held(&scenario, &points));
        caveats.extend(caveats::rate_held(&scenario, &points));
        caveats.extend(ranges::deciding_guesses(&scenario, &points));
        points.iter_mut().for_each(|point| ranges::give_range(&scenario, point));
        for point in points.iter_mut().filter(|point| scenario.has_endless_backlog(point)) {
            point.latency = Latency::ENDLESS;
            point.transactions.iter_mut().for_each(|kind| kind.latency = Latency::ENDLESS);
        }
        Results {
            format: FORMAT,
            pgcurve_version,
            comparisons: comparison::of(&scenario, &points),
            reality: reality::of(&scenario, &points),
            capacities: None,
            scenario,
            caveats,
            explanations: Vec::new(),
            points,
        }
    }
}
