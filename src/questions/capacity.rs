//! The highest rate of random arrivals at which a latency promise is kept.

mod limit;
mod moments;
mod search;
mod sizes;

use std::collections::BTreeMap;

use pgcurve_experiment::results::capacity::{Capacities, Capacity, Probe};
use pgcurve_experiment::results::{Basis, PointResult, Results};
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::sweep::{Runner, SweepError, in_parallel};
use pgcurve_experiment::verdicts::caveats::{self, FAILURES, RATE_NOT_HELD, UNSETTLED};
use pgcurve_models::{ELAPSED_S, POOL_SIZE, POOLER};

use search::{Found, Search};

/// In CPUs.
const POOLS: [f64; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
/// A pool this near the best one does as well.
const AS_GOOD: f64 = 0.96;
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
            let (variant, point) = found.probes.swap_remove(found.shown);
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
        let mut caveats = merged(&caveats);
        caveats.extend(caveats::of_releases(self.scenario));
        let (promise_ms, today, load) = (self.promise_ms, rate_today(self.scenario), self.load);
        results.capacities = Some(Capacities { promise_ms, today, load, variants: capacities });
        Ok(Results { points, caveats, comparisons: Vec::new(), ..results })
    }

    fn answers(&self) -> Result<Vec<Answer>, SweepError> {
        let Scenario { variants, runs, .. } = self.scenario;
        let Some(load) = self.load else {
            self.runner.expect(POINTS * variants.len() * *runs as usize);
            return in_parallel(variants, |variant| self.of_variant(variant));
        };
        let climb = |ladder: &Vec<&Variant>| {
            let cpus = Vec::from_iter(ladder.iter().map(|it| sizes::cpus_of(it)));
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
        let own_run = own.flat_out()?;
        let own_tps = own_run.0.tps;
        let (pool, pool_tps) = best_pool(&own, own_tps)?;
        let pooled = with_pool(&own, pool);
        // Whoever puts a pooler in also chooses its size.
        let has_open_pool = !variant.settings.is(&POOLER, POOLER.default)
            && variant.settings.is(&POOL_SIZE, POOL_SIZE.default);
        let is_pool_main = pool_tps > own_tps && (has_open_pool || !self.keeps_connections);
        let (search, other, other_tps, (flat_out, run)) = match is_pool_main {
            true => (&pooled, &own, own_tps, pooled.flat_out()?),
            false => (&own, &pooled, pool_tps, own_run),
        };
        let found = search.with_curve(flat_out.tps)?;
        let other_rate = match is_pool_main || pool != own.connections() && pool_tps > found.rate {
            true => other.near(other_tps, found.rate / flat_out.tps)?.rate,
            false => 0.0,
        };
        let best_pool = match other_rate > found.rate {
            true => (other.connections(), other_rate),
            false => (search.connections(), found.rate),
        };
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
            .extend(caveats::failures(std::slice::from_ref(&found.probes[found.shown].1)));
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
        let limit = limit::of(flat_out, &found);
        let waits_for_rows = limit.starts_with("Lock:");
        let price = self.price_of(variant);
        let probe = |(variant, point): &(Variant, PointResult)| {
            let rate = variant.offered_rate().unwrap_or_default();
            Probe {
                rate,
                tps: point.tps,
                latency: point.latency.clone(),
                is_held: point.holds(rate),
            }
        };
        let capacity = Capacity {
            variant: variant.name.clone(),
            cpus: sizes::cpus_of(variant),
            connections: own.connections(),
            own_rate: is_pool_main.then_some(other_rate),
            rate: found.rate,
            range: (found.rate * low / flat_out.tps, found.rate * high / flat_out.tps),
            p99_ms: found.probes[found.shown].1.latency.p99_ms,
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

fn with_pool<'a>(own: &Search<'a>, size: u32) -> Search<'a> {
    Search {
        variant: own.variant.with(&[(&POOL_SIZE, f64::from(size))]),
        clients: if own.connections() < own.clients { own.clients.max(size) } else { size },
        ..*own
    }
}

/// The smallest that does about as well as any flat out, with what it does.
fn best_pool(own: &Search, own_tps: f64) -> Result<(u32, f64), SweepError> {
    let cpus = sizes::cpus_of(&own.variant);
    let mut sizes = Vec::from_iter(POOLS.iter().map(|each| (each * f64::from(cpus)).ceil() as u32));
    sizes.extend((cpus < 8).then_some(32 * cpus));
    sizes.dedup();
    sizes.retain(|&size| size != own.connections() && with_pool(own, size).fits_in_memory());
    let mut tried: Vec<(u32, f64)> = Vec::new();
    for size in sizes {
        tried.push((size, with_pool(own, size).flat_out()?.0.tps));
        // Larger pools are the slowest to simulate, and no better once two in a row were not.
        let (earlier, last) = tried.split_at(tried.len().saturating_sub(2));
        if earlier.iter().any(|one| last.iter().all(|other| one.1 >= AS_GOOD * other.1)) {
            break;
        }
    }
    tried.push((own.connections(), own_tps));
    let best = tried.iter().map(|it| it.1).fold(0.0, f64::max);
    let good = tried.into_iter().filter(|it| it.1 >= AS_GOOD * best);
    Ok(good.min_by_key(|it| it.0).expect("one is the best"))
}

pub fn names_of(variant: &Variant) -> [&str; 2] {
    [&variant.name, &variant.sheet.name]
}

/// The rate that the scenario offers, or else that of the server which it was imported from.
pub fn rate_today(scenario: &Scenario) -> Option<f64> {
    scenario.variants[0].offered_rate().or(scenario.observed.as_ref().and_then(|it| it.rate))
}

/// The variants' caveats, each once. One that not all have names those that have it.
fn merged(of_variants: &[(String, Vec<String>)]) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for caveat in of_variants.iter().flat_map(|it| &it.1) {
        let owners = of_variants.iter().filter(|it| it.1.contains(caveat));
        let names = Vec::from_iter(owners.map(|it| it.0.as_str()));
        let text = match names.len() == of_variants.len()
            || names.iter().all(|it| caveat.contains(&format!(" on {it}")))
        {
            true => caveat.clone(),
            false => format!("{caveat} This is for {}.", names.join(" and ")),
        };
        all.extend((!all.contains(&text)).then_some(text));
    }
    all
}
