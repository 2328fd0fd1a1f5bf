//! The highest rate of random arrivals at which a latency promise is kept.

mod limit;
mod moments;
mod pools;
mod probes;
mod search;
mod sizes;

use std::collections::BTreeMap;

use pgcurve_experiment::results::capacity::{Capacities, Capacity, Probe};
use pgcurve_experiment::results::{Basis, PointResult, Results};
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::sweep::{Runner, SweepError, in_parallel};
use pgcurve_experiment::verdicts::caveats::{self, FAILURES, RATE_NOT_HELD, UNSETTLED};
use pgcurve_experiment::verdicts::ranges;
use pgcurve_models::ELAPSED_S;

use pools::Chosen;
use probes::{Found, Probed};
use search::Search;

/// About how many points one variant takes.
const POINTS: usize = 18;
/// About how many sizes of a series a search takes.
const SIZES_TRIED: usize = 3;

/// With the probes that found it, and its caveats.
type Answer = (Capacity, Found, Vec<String>);

pub struct Question<'a> {
    pub runner: &'a Runner,
    pub scenario: &'a Scenario,
    pub promise_ms: f64,
    /// By the name of a variant or of a machine, for an hour.
    pub prices: &'a [(String, f64)],
    /// The rate that a machine is sought for.
    pub load: Option<f64>,
    /// The user has chosen the connections, so a better pool is only mentioned.
    pub keeps_connections: bool,
    /// The user has chosen how long a run is.
    pub keeps_length: bool,
    /// The user has asked for each of the moments of a scenario over time.
    pub keeps_moments: bool,
}

impl Question<'_> {
    /// Its points are those at the capacity of each variant.
    pub fn answer(&self) -> Result<Results, SweepError> {
        if self.scenario.sweep.as_deref() != Some(ELAPSED_S.key) || self.keeps_moments {
            return self.of_each_variant();
        }
        let (variants, note) = self.at_worst_moments()?;
        let scenario = &Scenario { variants, sweep: None, ..self.scenario.clone() };
        let mut results = Question { scenario, ..*self }.of_each_variant()?;
        results.caveats.push(note);
        Ok(results)
    }

    fn of_each_variant(&self) -> Result<Results, SweepError> {
        let (mut capacities, mut variants, mut points, mut caveats) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (capacity, mut found, own_caveats) in self.answers()? {
            let Probed { variant, point, .. } = found.probes.swap_remove(found.shown);
            points.push(PointResult {
                range: Some(capacity.range).filter(|_| capacity.rate > 0.0),
                ..point
            });
            caveats.push((variant.name.clone(), own_caveats));
            variants.push(variant);
            capacities.push(capacity);
        }
        let (clients, idle_clients) = self.scenario.highest_load();
        let shown = Scenario {
            variants,
            clients: vec![clients],
            idle_clients: vec![idle_clients],
            ..self.scenario.clone()
        };
        let mut results = Results::new(Basis::new(&shown), Vec::new());
        let mut caveats = caveats::merged(&caveats);
        caveats.extend(caveats::of_releases(self.scenario));
        let (promise_ms, today, load) = (self.promise_ms, rate_today(self.scenario), self.load);
        let keeps_connections = self.keeps_connections;
        results.capacities =
            Some(Capacities { promise_ms, today, load, keeps_connections, variants: capacities });
        Ok(Results { points, caveats, comparisons: Vec::new(), ..results })
    }

    fn answers(&self) -> Result<Vec<Answer>, SweepError> {
        let Scenario { variants, runs, .. } = self.scenario;
        let Some(load) = self.load else {
            self.runner.expect(POINTS * variants.len() * *runs as usize);
            return in_parallel(variants, |variant| self.of_variant(variant));
        };
        let climb = |ladder: &Vec<&Variant>| {
            let cpus = Vec::from_iter(ladder.iter().map(|it| it.cpus()));
            let prices = Vec::from_iter(ladder.iter().map(|it| self.price_of(it)));
            let mut answers: BTreeMap<usize, Answer> = BTreeMap::new();
            loop {
                let tried = answers.iter().map(|(&place, answer)| (place, &answer.0)).collect();
                let next = sizes::next(&cpus, &tried, load);
                let Some(place) = next.or_else(|| sizes::cheaper(&prices, &tried, load)) else {
                    return Ok::<_, SweepError>(answers.into_values());
                };
                answers.insert(place, self.of_variant(ladder[place])?);
            }
        };
        let ladders = sizes::ladders(variants);
        let tries: usize = ladders.iter().map(|ladder| ladder.len().min(SIZES_TRIED)).sum();
        self.runner.expect(POINTS * tries * *runs as usize);
        Ok(in_parallel(&ladders, climb)?.into_iter().flatten().collect())
    }

    fn price_of(&self, variant: &Variant) -> Option<f64> {
        let named = |name: &str| self.prices.iter().rfind(|price| price.0 == name);
        names_of(variant).into_iter().find_map(named).map(|price| price.1)
    }

    fn of_variant(&self, variant: &Variant) -> Result<Answer, SweepError> {
        let own = Search::new(self, variant);
        let Chosen { search, flat_out, run, found, own_rate, best_pool } = own.with_best_pool()?;
        // The range and the caveats of the server at its limit are those of its capacity.
        let alone = Scenario {
            variants: vec![search.unpaced()],
            clients: vec![search.clients],
            ..self.scenario.clone()
        };
        let mut judged = Results::new(Basis::new(&alone), vec![flat_out]);
        let of_flat_out_alone = [RATE_NOT_HELD, UNSETTLED, FAILURES];
        judged.caveats.retain(|it| !of_flat_out_alone.iter().any(|start| it.starts_with(start)));
        judged
            .caveats
            .extend(caveats::failures(std::slice::from_ref(&found.probes[found.shown].point)));
        judged.caveats.extend((!judged.points[0].settled && found.rate > 0.0).then(|| {
            let (name, PointResult { precision, broken_law, .. }) = (&variant.name, &judged.points[0]);
            let percent = (100.0 * precision).ceil();
            match broken_law {
                Some(law) => format!("{UNSETTLED} the capacity of {name} is not to be believed. Flat out, {law}."),
                None => format!("{UNSETTLED} the capacity of {name} is uncertain by {percent}% from noise alone."),
            }
        }));
        let flat_out = &judged.points[0];
        let (low, high) = flat_out.band();
        let reach = |end: f64, noise: f64| ranges::joined([end / flat_out.tps, noise]);
        let when_slower = search.when_slower(&found, flat_out.tps, flat_out.tps / low)?;
        let lowest = (found.rate / reach(low, found.noise.0)).min(when_slower.unwrap_or(f64::MAX));
        let limit = limit::of(flat_out, &found);
        let waits_for_rows = limit.starts_with("Lock:");
        let price = self.price_of(variant);
        let probe = |probed: &Probed| {
            let (rate, point) = (probed.rate(), &probed.point);
            Probe {
                rate,
                tps: point.tps,
                latency: point.latency.clone(),
                is_held: point.holds(rate),
            }
        };
        let capacity = Capacity {
            variant: variant.name.clone(),
            cpus: variant.cpus(),
            memory_gb: variant.memory_gb(),
            connections: if variant.has_open_pool() { &search } else { &own }.connections(),
            is_pool_sought: variant.has_open_pool(),
            own_rate,
            rate: found.rate,
            range: (lowest, found.rate * reach(high, found.noise.1)),
            noise: Some(found.noise),
            p99_ms: found.probes[found.shown].point.latency.p99_ms,
            place: variant
                .place_of_most(run.statement_seconds.into_iter(), None)
                .filter(|_| waits_for_rows),
            limit,
            best_pool,
            price,
            cost_per_million: price
                .filter(|_| found.rate > 0.0)
                .map(|price| price / 3600.0 / found.rate * 1e6),
            probes: found.probes.iter().map(probe).collect(),
        };
        Ok((capacity, found, judged.caveats))
    }
}

pub fn names_of(variant: &Variant) -> [&str; 2] {
    [&variant.name, &variant.sheet.name]
}

/// The rate that the scenario offers, or else that of the server which it was imported from.
pub fn rate_today(scenario: &Scenario) -> Option<f64> {
    scenario.variants[0].offered_rate().or(scenario.observed.as_ref().and_then(|it| it.rate))
}
