//! How each target moves with each unknown.

use std::collections::BTreeMap;

use pgcurve_experiment::base::linear::Matrix;
use pgcurve_experiment::machines::fitted::Values;
use pgcurve_experiment::machines::machine_file::MachineSheet;

use super::library::Library;
use super::targets::Reading;
use super::{Joint, State, design};
use crate::Failure;

/// A cost is moved by this share of its doubt, and one that is not shared by this much.
const PROBE_DOUBTS: f64 = 0.4;
const OWN_PROBE: f64 = 0.1;
/// An own value that moves its own point less than this cannot make up for anything.
const ANCHOR_SLOPE_MIN: f64 = 0.05;

/// Each reading's slope by each key, summed over the rounds so far.
#[derive(Default)]
pub(super) struct Probed {
    rounds: u32,
    sums: BTreeMap<Reading, Vec<f64>>,
}

impl Joint<'_> {
    /// For each target: by the shared costs, and then by the corrections. The installations' own
    /// values are taken to follow, so that their points stay matched.
    pub(super) fn slopes(&self, state: &State, probed: &mut Probed) -> Result<Matrix, Failure> {
        let shared = self.unknowns.shared.len();
        let mut keys: Vec<String> =
            self.unknowns.shared.iter().map(|(key, _)| key.clone()).collect();
        for key in self
            .own_in_use()
            .map(|own| &own.key)
            .chain(self.plan.of_families.iter().map(|(key, _)| key))
        {
            keys.extend((!keys.contains(key)).then(|| key.clone()));
        }
        let by_key = self.probe(state, &keys, probed)?;
        let slope = |reading: &Reading, key: &String| {
            by_key[reading][keys.iter().position(|known| known == key).unwrap_or_default()]
        };
        let with_corrections = |reading: &Reading| {
            let sheet = &self.library.variant(reading.spot.curve).sheet;
            let of_family = |(family, key): &(String, String)| {
                if corrects(family, key, sheet) { slope(reading, key) } else { 0.0 }
            };
            let corrections = self.unknowns.corrections.iter().map(of_family);
            (
                reading.clone(),
                by_key[reading][..shared].iter().copied().chain(corrections).collect(),
            )
        };
        let mut slopes: BTreeMap<Reading, Vec<f64>> = by_key.keys().map(with_corrections).collect();
        for own in self.own_in_use() {
            let anchor = Reading::throughput(own.anchor);
            let (at_anchor, hold) = (slopes[&anchor].clone(), slope(&anchor, &own.key));
            let has_it =
                |(reading, _): &(&Reading, &mut Vec<f64>)| own.curves.contains(&reading.spot.curve);
            for (reading, row) in
                slopes.iter_mut().filter(has_it).filter(|_| hold.abs() > ANCHOR_SLOPE_MIN)
            {
                let follows = slope(reading, &own.key) / hold;
                row.iter_mut()
                    .zip(&at_anchor)
                    .for_each(|(slope, anchor)| *slope -= follows * anchor);
            }
        }
        Ok(self.targets.iter().map(|target| target.combined(&slopes)).collect())
    }

    /// Each reading's mean slope by each key, with one more round. The shared costs come first.
    fn probe(
        &self,
        state: &State,
        keys: &[String],
        probed: &mut Probed,
    ) -> Result<BTreeMap<Reading, Vec<f64>>, Failure> {
        let of_shared = self.unknowns.priors.iter().map(|prior| prior.doubt * PROBE_DOUBTS);
        let probes: Vec<f64> =
            of_shared.chain(std::iter::repeat(OWN_PROBE)).take(keys.len()).collect();
        let (shared, pattern) = (self.unknowns.shared.len(), design::signs(keys.len()));
        self.runs.runner.expect(self.readings().len() * pattern.len());
        for (run, signs) in (probed.rounds * pattern.len() as u32..).zip(&pattern) {
            let moves: Vec<f64> =
                signs.iter().zip(&probes).map(|(sign, probe)| sign * probe).collect();
            let mut shifts = state.shifts.clone();
            shifts.iter_mut().zip(&moves[..shared]).for_each(|(shift, step)| *shift += step);
            let factors: Values = keys
                .iter()
                .cloned()
                .zip(moves.iter().copied().map(libm::exp))
                .skip(shared)
                .collect();
            let library =
                Library::load(self.plan, &self.unknowns.costs(&shifts, &state.costs), &factors)?;
            for (reading, value) in self.read(&library, run)? {
                let own = probed.sums.entry(reading).or_insert_with(|| vec![0.0; keys.len()]);
                own.iter_mut()
                    .zip(&moves)
                    .for_each(|(slope, step)| *slope += value / step / pattern.len() as f64);
            }
        }
        probed.rounds += 1;
        let mut slopes = probed.sums.clone();
        slopes.values_mut().flatten().for_each(|sum| *sum /= f64::from(probed.rounds));
        slopes.values_mut().for_each(|slopes| design::drop_noise(slopes, &probes));
        Ok(slopes)
    }
}

/// A cost of guests moves no real machine, whatever the noise in its slope says.
fn corrects(family: &str, key: &str, sheet: &MachineSheet) -> bool {
    sheet.processor.as_deref() == Some(family)
        && (!key.starts_with("guest_") || sheet.value("guest") > 0.0)
}
