//! The highest rate of random arrivals at which a latency promise is kept.

mod limit;
mod moments;
mod search;

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::results::capacity::{Capacities, Capacity, Probe};
use pgcurve_experiment::results::{Basis, PointResult, Results};
use pgcurve_experiment::scenario::{Scenario, Variant};
use pgcurve_experiment::sweep::{Runner, SweepError, in_parallel};
use pgcurve_experiment::verdicts::caveats::{self, FAILURES, RATE_NOT_HELD, UNSETTLED};
use pgcurve_models::{ELAPSED_S, POOL_SIZE};

use search::{Found, Search};

/// In CPUs.
const POOLS: [f64; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
/// A pool this near the best one does as well.
const AS_GOOD: f64 = 0.96;
/// About how many points one variant takes.
const POINTS: usize = 18;

pub struct Question<'a> {
    pub runner: &'a Runner,
    pub scenario: &'a Scenario,
    pub promise_ms: f64,
    /// By the name of a variant or of a machine, for an hour.
    pub prices: &'a [(String, f64)],
    /// The user has chosen how long a run is.
    pub keeps_length: bool,
    /// The user has asked for each of the moments of a scenario over time.
    pub keeps_moments: bool,
}

pub fn check_prices(scenario: &Scenario, prices: &[(String, f64)]) -> Result<(), InputError> {
    let mut names: Vec<&str> = scenario.variants.iter().flat_map(names_of).collect();
    names.sort_unstable();
    names.dedup();
    match prices.iter().find(|price| !names.contains(&price.0.as_str())) {
        Some((name, _)) => {
            Err(InputError::unknown("variant or machine", name, names).within("--price"))
        }
        None => Ok(()),
    }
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
        self.runner.expect(POINTS * self.scenario.variants.len() * self.scenario.runs as usize);
        let (mut capacities, mut variants, mut points, mut caveats) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (capacity, mut found, own_caveats) in
            in_parallel(&self.scenario.variants, |variant| self.of_variant(variant))?
        {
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
        let observed = self.scenario.observed.as_ref().and_then(|it| it.rate);
        let today = self.scenario.variants[0].offered_rate().or(observed);
        results.capacities =
            Some(Capacities { promise_ms: self.promise_ms, today, variants: capacities });
        Ok(Results { points, caveats, comparisons: Vec::new(), ..results })
    }

    fn of_variant(&self, variant: &Variant) -> Result<(Capacity, Found, Vec<String>), SweepError> {
        let search = Search::new(self, variant);
        let (flat_out, run) = search.flat_out()?;
        let found = search.with_curve(flat_out.tps)?;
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
        let price = names_of(variant)
            .into_iter()
            .find_map(|name| self.prices.iter().rfind(|price| price.0 == name));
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
            connections: search.connections(),
            rate: found.rate,
            range: (found.rate * low / flat_out.tps, found.rate * high / flat_out.tps),
            p99_ms: found.probes[found.shown].1.latency.p99_ms,
            place: variant
                .place_of_most(run.statement_seconds.into_iter(), None)
                .filter(|_| waits_for_rows),
            limit,
            best_pool: self.best_pool(&search, flat_out.tps, found.rate)?,
            cost_per_million: price
                .filter(|_| found.rate > 0.0)
                .map(|price| price.1 / 3600.0 / found.rate * 1e6),
            probes: found.probes.iter().map(probe).collect(),
        };
        Ok((capacity, found, judged.caveats))
    }

    /// By what each does flat out. Only the best is then held to the promise.
    fn best_pool(
        &self,
        own: &Search,
        own_tps: f64,
        own_rate: f64,
    ) -> Result<(u32, f64), SweepError> {
        let cpus = own.variant.topology_in_use().online_cpus() as f64;
        let mut sizes: Vec<u32> = POOLS.iter().map(|each| (each * cpus).ceil() as u32).collect();
        sizes.extend((cpus < 8.0).then_some(32 * cpus as u32));
        sizes.retain(|&size| size != own.connections());
        sizes.dedup();
        let search = |size: u32| Search {
            variant: own.variant.with(&[(&POOL_SIZE, f64::from(size))]),
            clients: if own.connections() < own.clients { own.clients.max(size) } else { size },
            ..*own
        };
        sizes.retain(|&size| search(size).fits_in_memory());
        let mut tried: Vec<(u32, f64)> = Vec::new();
        for size in sizes {
            tried.push((size, search(size).flat_out()?.0.tps));
            // Larger pools are the slowest to simulate, and no better once two in a row were not.
            let (earlier, last) = tried.split_at(tried.len().saturating_sub(2));
            if earlier.iter().any(|one| last.iter().all(|other| one.1 >= AS_GOOD * other.1)) {
                break;
            }
        }
        tried.push((own.connections(), own_tps));
        let best = tried.iter().map(|it| it.1).fold(0.0, f64::max);
        let (size, tps) = tried
            .into_iter()
            .filter(|it| it.1 >= AS_GOOD * best)
            .min_by_key(|it| it.0)
            .expect("one is the best");
        let rate = match size == own.connections() || tps <= own_rate {
            true => own_rate,
            false => search(size).near(tps, own_rate / own_tps)?.rate,
        };
        Ok(if rate > own_rate { (size, rate) } else { (own.connections(), own_rate) })
    }
}

fn names_of(variant: &Variant) -> [&str; 2] {
    [&variant.name, &variant.sheet.name]
}

/// The variants' caveats, each once. One that not all have names those that have it.
fn merged(of_variants: &[(String, Vec<String>)]) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for caveat in of_variants.iter().flat_map(|it| &it.1) {
        let owners = of_variants.iter().filter(|it| it.1.contains(caveat));
        let names = Vec::from_iter(owners.map(|it| it.0.as_str()));
        let text = match names.len() == of_variants.len() {
            true => caveat.clone(),
            false => format!("{caveat} This is for {}.", names.join(" and ")),
        };
        all.extend((!all.contains(&text)).then_some(text));
    }
    all
}
