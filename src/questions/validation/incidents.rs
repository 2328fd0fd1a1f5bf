//! The studies of incidents: how throughput with the trouble compares with that without it.

use pgcurve_experiment::plan::Incident;
use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::scenario::{Options, Scenario};
use pgcurve_experiment::sweep::{Point, QuestionError, Runner};

/// A smaller change counts as none.
const TIE: f64 = 0.1;
const TOLERANCE: f64 = 1.0 / 3.0;

/// Both are the ratio of the two points.
pub(super) struct Replay<'a> {
    pub incident: &'a Incident,
    pub measured: f64,
    pub simulated: f64,
}

impl<'a> Replay<'a> {
    pub fn of(incident: &'a Incident, runner: &Runner) -> Result<Replay<'a>, QuestionError> {
        let scenario = Scenario::load(&Options::of(&incident.study))?;
        let points = scenario.points();
        let point = |(variant, clients, idle): &(String, u32, u32)| {
            let is_it = |it: &&Point| {
                (&it.variant.name, it.clients, it.idle_clients) == (variant, *clients, *idle)
            };
            points.iter().find(is_it).copied().expect("the plan names points of its studies")
        };
        let results = runner.measure(&scenario, &[&incident.with, &incident.without].map(point))?;
        let published =
            |result: &PointResult| result.measured.as_ref().expect("they were measured").tps;
        let measured = published(&results[0]) / published(&results[1]);
        Ok(Replay { incident, measured, simulated: results[0].tps / results[1].tps })
    }

    pub(super) fn has_direction(&self) -> bool {
        match (self.measured - 1.0).abs() <= TIE {
            true => {
                (self.simulated - 1.0).abs() <= TIE
                    || (self.measured > 1.0) == (self.simulated > 1.0)
            }
            false => (self.measured > 1.0) == (self.simulated > 1.0),
        }
    }

    pub(super) fn is_near(&self) -> bool {
        (self.simulated / self.measured - 1.0).abs() <= TOLERANCE
    }
}
