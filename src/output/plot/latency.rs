//! Latency against load, with the promise and today's load as guides.

use pgcurve_experiment::base::numbers::{grouped, significant};
use pgcurve_experiment::results::Results;
use pgcurve_experiment::results::capacity::{Capacities, Capacity};
use pgcurve_models::RATE;

use super::axis::Axis;
use super::{Chart, Dot, Guide, Series, shared_settings, subtitle};
use crate::output::decision::name_of;
use crate::output::wording::rounded;

impl Chart {
    pub(super) fn of_latency(results: &Results, found: &Capacities) -> Chart {
        let series = |it: &Capacity| {
            let held =
                it.probes.iter().filter(|probe| probe.is_held || probe.rate == it.probes[0].rate);
            let dots = held.map(|probe| {
                let ms = probe.latency.p99_ms.max(1e-3);
                let label = format!(
                    "{}, {} a second\n{} ms",
                    it.variant,
                    grouped(probe.rate),
                    significant(ms, 3)
                );
                Dot {
                    label,
                    x: probe.rate,
                    tps: ms,
                    low: ms,
                    high: ms,
                    noise: None,
                    measured: None,
                }
            });
            Series { name: name_of(it, results), points: dots.collect() }
        };
        let series: Vec<Series> = found.variants.iter().map(series).collect();
        let dots = || series.iter().flat_map(|it| &it.points);
        let times = || dots().map(|dot| dot.tps).chain([found.promise_ms]);
        let mut guides = vec![Guide {
            text: format!("the promise, {} ms", significant(found.promise_ms, 4)),
            is_level: true,
            at: found.promise_ms,
        }];
        guides.extend(found.today.map(|at| Guide {
            text: format!("today, {}", rounded(at)),
            is_level: false,
            at,
        }));
        guides.extend(found.load.map(|at| Guide {
            text: format!("the load to carry, {}", rounded(at)),
            is_level: false,
            at,
        }));
        Chart {
            title: results.scenario.title.clone(),
            subtitle: subtitle(results),
            settings: shared_settings(&results.scenario, &[&RATE]),
            footnotes: vec![
                crate::output::answer::answer(results),
                "Each curve ends where the server can do no more.".to_owned(),
            ],
            x: Axis::from_zero(
                "Offered transactions a second",
                dots().map(|dot| dot.x).chain(found.today).chain(found.load).fold(0.0, f64::max),
            ),
            y: Axis::logarithmic(
                "99th percentile in milliseconds",
                times().fold(f64::MAX, f64::min),
                times().fold(0.0, f64::max),
            ),
            series,
            guides,
            gains: None,
            is_scatter: false,
            is_panel: false,
        }
    }
}
