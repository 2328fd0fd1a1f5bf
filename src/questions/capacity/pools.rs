//! The number of connections with which a server does most.

use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::sweep::SweepError;
use pgcurve_models::{Measurement, POOL_SIZE};

use super::probes::Found;
use super::search::{Search, is_near_the_limit};

/// No server is run with more connections at work.
const POOL_MAX: u32 = 4096;
/// A pool this near the best one does as well.
const AS_GOOD: f64 = 0.96;
/// No pool is tried that is more times as large as the best so far.
const GROWTH_MAX: u32 = 4;

/// The connections that the answer is for, and what they do.
pub(super) struct Chosen<'a> {
    pub search: Search<'a>,
    pub flat_out: PointResult,
    pub run: Measurement,
    pub found: Found,
    /// The capacity with the scenario's own connections, if these are others.
    pub own_rate: Option<f64>,
    pub best_pool: (u32, f64),
}

impl<'a> Search<'a> {
    /// With the scenario's own connections if the user has chosen those, or if no pool does better.
    pub fn with_best_pool(&self) -> Result<Chosen<'a>, SweepError> {
        let own_tps = self.flat_out()?.0.tps;
        let (size, pool_tps) = self.best_flat_out(own_tps)?;
        let first = self.with_own_or_pool(own_tps, size, pool_tps)?;
        let Some(larger) = self.larger_pool(size, first.best_pool.1, pool_tps)? else {
            return Ok(first);
        };
        if self.question.keeps_connections && !self.variant.has_open_pool() {
            return Ok(Chosen { best_pool: larger, ..first });
        }
        let own_rate = first.own_rate.unwrap_or(first.found.rate);
        let own_rate = Some(own_rate).filter(|_| !self.variant.has_open_pool());
        let second = Chosen { own_rate, ..self.with_pool(larger.0).chosen()? };
        Ok(if second.found.rate > first.best_pool.1 { second } else { first })
    }

    /// A promise that breaks far below the limit may do so because transactions wait for a
    /// connection behind slow ones. Gives a pool above `size` that beats `rate`, with its capacity.
    fn larger_pool(
        &self,
        size: u32,
        rate: f64,
        flat_out: f64,
    ) -> Result<Option<(u32, f64)>, SweepError> {
        let (start, mut best) = ((size, rate), None);
        for size in (1..).map(|doublings| size << doublings) {
            let (pooled, (best_size, rate)) = (self.with_pool(size), best.unwrap_or(start));
            let is_hopeful = rate > 0.0 && !is_near_the_limit(rate, flat_out);
            if !is_hopeful || size > GROWTH_MAX * best_size || !pooled.fits_in_memory() {
                break;
            }
            let (wanted, tps) = (rate / AS_GOOD, pooled.flat_out()?.0.tps);
            if size != self.connections() && tps > wanted && pooled.in_full(wanted, tps)?.keeps {
                let found = pooled.near(tps, wanted / tps)?.rate;
                if found >= wanted {
                    best = Some((size, found));
                }
            }
        }
        Ok(best)
    }

    /// The better of its own connections and the pool that does most flat out.
    fn with_own_or_pool(
        &self,
        own_tps: f64,
        size: u32,
        pool_tps: f64,
    ) -> Result<Chosen<'a>, SweepError> {
        let pooled = self.with_pool(size);
        if self.variant.has_open_pool() {
            return pooled.chosen();
        }
        if pool_tps > own_tps && !self.question.keeps_connections {
            let with_pool = pooled.chosen()?;
            let own_rate = self.near(own_tps, with_pool.share_kept())?.rate;
            if own_rate <= with_pool.found.rate {
                return Ok(Chosen { own_rate: Some(own_rate), ..with_pool });
            }
            return self.chosen();
        }
        let mut own = self.chosen()?;
        if size != self.connections() && pool_tps > own.found.rate {
            let rate = pooled.near(pool_tps, own.share_kept())?.rate;
            if rate > own.found.rate {
                own.best_pool = (size, rate);
            }
        }
        Ok(own)
    }

    fn chosen(&self) -> Result<Chosen<'a>, SweepError> {
        let (flat_out, run) = self.flat_out()?;
        let found = self.with_curve(flat_out.tps)?;
        let best_pool = (self.connections(), found.rate);
        Ok(Chosen { search: self.clone(), flat_out, run, found, own_rate: None, best_pool })
    }

    fn with_pool(&self, size: u32) -> Search<'a> {
        Search {
            variant: self.variant.with(&[(&POOL_SIZE, f64::from(size))]),
            clients: if self.connections() < self.clients { self.clients.max(size) } else { size },
            ..*self
        }
    }

    /// The smallest pool that does about as well as any flat out, with what it does.
    fn best_flat_out(&self, own_tps: f64) -> Result<(u32, f64), SweepError> {
        let cpus = self.variant.cpus();
        let doubled = (0..).map(|doublings| cpus << doublings).take_while(|&it| it <= POOL_MAX);
        let mut sizes = Vec::from_iter([cpus.div_ceil(2)].into_iter().chain(doubled));
        sizes.dedup();
        sizes.retain(|&size| size != self.connections() && self.with_pool(size).fits_in_memory());
        let mut tried: Vec<(u32, f64)> = Vec::new();
        for size in sizes {
            tried.push((size, self.with_pool(size).flat_out()?.0.tps));
            // Larger pools are the slowest to simulate, and no better once two in a row were not.
            let (earlier, last) = tried.split_at(tried.len().saturating_sub(2));
            if earlier.iter().any(|one| last.iter().all(|other| one.1 >= AS_GOOD * other.1)) {
                break;
            }
        }
        tried.push((self.connections(), own_tps));
        let best = tried.iter().map(|it| it.1).fold(0.0, f64::max);
        let good = tried.into_iter().filter(|it| it.1 >= AS_GOOD * best);
        Ok(good.min_by_key(|it| it.0).expect("one is the best"))
    }
}

impl Chosen<'_> {
    /// Of the throughput flat out.
    fn share_kept(&self) -> f64 {
        self.found.rate / self.flat_out.tps
    }
}
