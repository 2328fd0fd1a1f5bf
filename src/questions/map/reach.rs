//! Whether a workload runs the patched code at all.

use pgcurve_experiment::input::Scalar;
use pgcurve_experiment::sweep::SweepError;
use pgcurve_models::{Measurement, SHARED_MEMORY_PLACEMENT};

use super::Mapper;
use super::length::{Effort, Length, Piloted};

/// Code that thousands of statements never reach is too rare to show in a few runs more.
const EFFORT: Effort = Effort { length: Length::Quick, stretch_max: 1.0, steps_max: 150.0 };

fn are_same([base, patch]: [&Measurement; 2]) -> bool {
    base.fingerprint == patch.fingerprint && base.tps() == patch.tps()
}

impl Mapper<'_> {
    /// A patch that resizes shared memory shifts all later pages to other nodes, so a pair can differ
    /// by that luck alone. With all memory on one node it cannot.
    pub(super) fn is_reached(
        &self,
        row: &Piloted,
        clients: u32,
        first_pair: [&Measurement; 2],
    ) -> Result<bool, SweepError> {
        if are_same(first_pair) {
            return Ok(false);
        }
        let plan = row.plan;
        let [base, patch] = &plan.builds;
        let placement = &SHARED_MEMORY_PLACEMENT;
        let may_be_luck = base.machine.topology().nodes() > 1
            && plan.builds.iter().all(|it| it.build.is_none())
            && base.settings.text(placement) == patch.settings.text(placement)
            && base.sheet == patch.sheet;
        if !may_be_luck {
            return Ok(true);
        }
        let mut builds = self.shortened(row, clients, EFFORT);
        for build in &mut builds {
            build.set(placement.key, &Scalar::new("one-node")).expect("it is one of the choices");
        }
        self.expect_cells(1, &[]);
        let [base, patch] = self.runs(&builds, (clients, plan.idle_clients), 0..1)?;
        Ok(!are_same([&base[0], &patch[0]]))
    }
}
