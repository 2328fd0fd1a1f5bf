//! The errors of one study, or of several together.

use super::Study;
use super::tables::percent;
use super::usl::Usl;
use crate::base::statistics::median;
use crate::results::PointResult;
use crate::scenario::{Measured, Role, SHORTHANDS, Variant};

const MEDIAN_MAX: f64 = 0.10;
const NEAR: f64 = 0.25;
/// Two builds have a winner if they were measured this far apart.
const LEAD_MIN: f64 = 1.05;
const USL_POINTS_MIN: usize = 3;

#[derive(Default)]
pub struct Score {
    pub fitted: usize,
    /// The sizes of the errors at the predicted points.
    pub errors: Vec<f64>,
    /// The same after each curve is scaled to the measured one's height.
    pub shape_errors: Vec<f64>,
    /// At the points that neither was fitted to: our error, and the law's.
    pub against_usl: Vec<(f64, f64)>,
    /// For each pair of builds with a measured winner, whether it is the simulated one.
    pub winners: Vec<bool>,
}

pub type Pair<'a> = (&'a PointResult, &'a Measured);

pub fn curve<'a>(study: &'a Study, variant: &Variant) -> Vec<Pair<'a>> {
    let own = study.results.points.iter().filter(|point| point.variant == variant.name);
    own.filter_map(|point| Some((point, point.measured.as_ref()?))).collect()
}

/// The law's throughput at each point, and whether it was fitted to that point. It gets the
/// curve's fitted points, or the three lowest where that is more.
pub fn usl_of(curve: &[Pair]) -> Vec<Option<(f64, bool)>> {
    let mut given: Vec<usize> =
        (0..curve.len()).filter(|&place| curve[place].1.role == Role::Fitted).collect();
    if given.len() < USL_POINTS_MIN {
        given = (0..curve.len().min(USL_POINTS_MIN)).collect();
    }
    let points: Vec<(f64, f64)> =
        given.iter().map(|&place| (curve[place].1.clients.into(), curve[place].1.tps)).collect();
    let applies =
        given.len() >= USL_POINTS_MIN && curve.iter().all(|(point, _)| point.idle_clients == 0);
    let law = Usl::fitted(&points).filter(|_| applies);
    let at = |(place, (point, _)): (usize, &Pair)| {
        law.as_ref().map(|law| (law.tps(point.clients.into()), given.contains(&place)))
    };
    curve.iter().enumerate().map(at).collect()
}

fn typical(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    (!values.is_empty()).then(|| median(values))
}

fn share(of: impl Iterator<Item = bool> + Clone) -> Option<f64> {
    let count = of.clone().count();
    (count > 0).then(|| of.filter(|&holds| holds).count() as f64 / count as f64)
}

impl Score {
    pub fn of(study: &Study) -> Score {
        let (mut score, variants) = (Score::default(), &study.scenario.variants);
        for (place, variant) in variants.iter().enumerate() {
            let curve = curve(study, variant);
            let height = typical(curve.iter().map(|(point, measured)| point.tps / measured.tps))
                .unwrap_or(1.0);
            for ((point, measured), usl) in curve.iter().zip(usl_of(&curve)) {
                let error = |tps: f64| (tps / measured.tps - 1.0).abs();
                if measured.role == Role::Fitted {
                    score.fitted += 1;
                    continue;
                }
                score.errors.push(error(point.tps));
                score.shape_errors.push(error(point.tps / height));
                score
                    .against_usl
                    .extend(usl.filter(|usl| !usl.1).map(|usl| (error(point.tps), error(usl.0))));
            }
            for rival in variants[..place].iter().filter(|rival| does_same_work(rival, variant)) {
                score.add_winners(&curve, &self::curve(study, rival));
            }
        }
        score
    }

    fn add_winners(&mut self, own: &[Pair], rival: &[Pair]) {
        let load = |point: &PointResult| (point.clients, point.idle_clients);
        for (point, measured) in own {
            let Some((other, other_measured)) =
                rival.iter().find(|(other, _)| load(other) == load(point))
            else {
                continue;
            };
            let lead = measured.tps / other_measured.tps;
            if lead.max(1.0 / lead) > LEAD_MIN {
                self.winners.push((lead - 1.0) * (point.tps - other.tps) > 0.0);
            }
        }
    }

    pub fn pooled(scores: &[Score]) -> Score {
        let mut all = Score::default();
        for score in scores {
            all.fitted += score.fitted;
            all.errors.extend(&score.errors);
            all.shape_errors.extend(&score.shape_errors);
            all.against_usl.extend(&score.against_usl);
            all.winners.extend(&score.winners);
        }
        all
    }

    pub fn median(&self) -> Option<f64> {
        typical(self.errors.iter().copied())
    }

    pub fn shape_median(&self) -> Option<f64> {
        typical(self.shape_errors.iter().copied())
    }

    pub fn share_near(&self) -> Option<f64> {
        share(self.errors.iter().map(|&error| error <= NEAR))
    }

    pub fn medians_against_usl(&self) -> Option<(f64, f64)> {
        let pairs = || self.against_usl.iter();
        typical(pairs().map(|pair| pair.0)).zip(typical(pairs().map(|pair| pair.1)))
    }
}

fn does_same_work(one: &Variant, other: &Variant) -> bool {
    let work = |variant: &Variant| {
        let options = SHORTHANDS.map(|setting| variant.settings.text(setting));
        (variant.workload.under(&variant.settings), options)
    };
    work(one) == work(other)
}

pub struct Target {
    pub what: &'static str,
    pub bound: String,
    pub found: String,
    pub is_met: bool,
}

impl Target {
    fn at_most(what: &'static str, bound: f64, found: Option<f64>) -> Target {
        Target {
            what,
            bound: format!("at most {:.0}%", bound * 100.0),
            found: percent(found),
            is_met: found.is_none_or(|found| found <= bound),
        }
    }

    fn at_least(what: &'static str, bound: f64, found: Option<f64>) -> Target {
        Target {
            what,
            bound: format!("at least {:.0}%", bound * 100.0),
            found: percent(found),
            is_met: found.is_none_or(|found| found >= bound),
        }
    }

    /// A few points cannot be held to shares.
    pub fn of_part(scores: &[Score]) -> Vec<Target> {
        vec![Target::at_most("Median error", MEDIAN_MAX, Score::pooled(scores).median())]
    }

    pub fn of_whole_set(scores: &[Score]) -> Vec<Target> {
        let all = Score::pooled(scores);
        let beats_usl =
            scores.iter().filter_map(Score::medians_against_usl).map(|(ours, law)| ours < law);
        vec![
            Target::at_most(
                "Points that were fitted",
                0.25,
                Some(all.fitted as f64 / (all.fitted + all.errors.len()) as f64),
            ),
            Target::at_most("Median error", MEDIAN_MAX, all.median()),
            Target::at_least("Points within 25%", 0.9, all.share_near()),
            Target::at_least("Studies with a lower error than the USL's", 0.8, share(beats_usl)),
            Target::at_least(
                "Pairs of builds with the right winner",
                0.95,
                share(all.winners.iter().copied()),
            ),
        ]
    }
}
