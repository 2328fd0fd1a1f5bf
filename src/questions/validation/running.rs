//! Which studies a validation takes, and running them.

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::InputError;
use pgcurve_experiment::machines::fitted::FITTED;
use pgcurve_experiment::plan::{Plan, Ratio};
use pgcurve_experiment::scenario::{Options, Scenario};
use pgcurve_experiment::sweep::{QuestionError, Runner};

use super::{Replay, Study, Untabled, Validation, blind};

/// About so many give a gain without a table, or an incident.
const RUNS_OF_A_PAIR: usize = 10;

/// What to validate.
#[derive(PartialEq, Eq)]
pub enum Selection {
    /// Every study, gain and incident.
    Whole,
    /// A few small studies, with one run a point.
    Quick {
        /// Of those runs.
        seed: u64,
    },
    /// The studies of incidents.
    Incidents,
    /// One study, by its name or its path.
    Study(String),
}

impl Selection {
    pub(crate) fn studies(&self, plan: &Plan) -> Result<Vec<(Options, Scenario)>, InputError> {
        let all = Vec::from_iter(plan.studies().cloned());
        let (names, seed) = match self {
            Selection::Whole => (&all[..], None),
            Selection::Quick { seed } => (&plan.quick[..], Some(seed.to_string())),
            Selection::Incidents => (&[][..], None),
            Selection::Study(name) => (std::slice::from_ref(name), None),
        };
        let load = |name: &String| {
            let runs = seed.as_ref().map(|_| "1".to_owned());
            let options = Options { seed: seed.clone(), runs, ..Options::of(name) };
            let scenario = Scenario::load(&options)?;
            if scenario.variants.iter().all(|variant| variant.measured.is_empty()) {
                return Err(InputError::new(format!("`{name}` has no measured points"))
                    .help(format!("these have: {}", all.join(", "))));
            }
            Ok((options, scenario))
        };
        names.iter().map(load).collect()
    }
}

impl<'a> Validation<'a> {
    /// Simulates the studies, with the shipped costs and with blind ones.
    pub fn run(
        runner: &Runner,
        plan: &'a Plan,
        selection: &Selection,
    ) -> Result<Self, QuestionError> {
        let is_whole = *selection == Selection::Whole;
        let studies = selection.studies(plan)?;
        let ratios = if is_whole { &plan.ratios[..] } else { &[] };
        let has_incidents = is_whole || *selection == Selection::Incidents;
        let incidents = if has_incidents { &plan.incidents[..] } else { &[] };
        let of_studies: usize = studies.iter().map(|study| runs_of(&study.1)).sum();
        let runs = of_studies + RUNS_OF_A_PAIR * (ratios.len() + incidents.len());
        runner.as_a_whole(runs, || {
            let mut validation = Validation { is_whole, ..Validation::default() };
            for (options, scenario) in studies {
                let given_as = options.scenario.clone().unwrap_or_default();
                terminal::tell(&given_as);
                let has_pairs = !plan.unpaired.contains(&given_as);
                let (blind, pairs) = blind::run(&options, &scenario, has_pairs, runner)?;
                validation.studies.push(Study {
                    is_headline: plan.headline.contains(&given_as),
                    given_as,
                    results: runner.simulate(&scenario)?,
                    blind,
                    pairs,
                    scenario,
                });
            }
            for ratio in ratios {
                validation.gains.push(gain(ratio, runner)?);
            }
            for incident in incidents {
                terminal::tell(&incident.study);
                validation.incidents.push(Replay::of(incident, runner)?);
            }
            Ok(validation)
        })
    }
}

/// With the shipped costs, and at its measured points with blind ones.
fn runs_of(study: &Scenario) -> usize {
    let measured: usize = study.variants.iter().map(|variant| variant.measured.len()).sum();
    (study.points().len() + measured) * study.runs as usize
}

fn gain<'a>(ratio: &'a Ratio, runner: &Runner) -> Result<Untabled<'a>, QuestionError> {
    terminal::tell(&ratio.change);
    let scenario = ratio.scenario(FITTED.without(ratio.family()?.as_deref()))?;
    let results = runner.simulate(&Scenario { draws_costs: true, ..scenario })?;
    Ok(Untabled { ratio, simulated: results.comparisons[0].gains[0].clone() })
}
