//! The number of connections with which a server does most.

use pgcurve_experiment::results::PointResult;
use pgcurve_experiment::sweep::SweepError;
use pgcurve_models::{Measurement, POOL_SIZE};

use super::search::{Found, Search};

/// In CPUs.
const POOLS: [f64; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
/// A pool this near the best one does as well.
const AS_GOOD: f64 = 0.96;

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
        let own_run = self.flat_out()?;
        let own_tps = own_run.0.tps;
        let (size, pool_tps) = self.best_flat_out(own_tps)?;
        let pooled = self.with_pool(size);
        if self.variant.has_open_pool() {
            return pooled.chosen(pooled.flat_out()?);
        }
        if pool_tps > own_tps && !self.question.keeps_connections {
            let with_pool = pooled.chosen(pooled.flat_out()?)?;
            let own_rate = self.near(own_tps, with_pool.share_kept())?.rate;
            if own_rate <= with_pool.found.rate {
                return Ok(Chosen { own_rate: Some(own_rate), ..with_pool });
            }
            return self.chosen(own_run);
        }
        let mut own = self.chosen(own_run)?;
        if size != self.connections() && pool_tps > own.found.rate {
            let rate = pooled.near(pool_tps, own.share_kept())?.rate;
            if rate > own.found.rate {
                own.best_pool = (size, rate);
            }
        }
        Ok(own)
    }

    fn chosen(
        &self,
        (flat_out, run): (PointResult, Measurement),
    ) -> Result<Chosen<'a>, SweepError> {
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
        let mut sizes =
            Vec::from_iter(POOLS.iter().map(|each| (each * f64::from(cpus)).ceil() as u32));
        sizes.extend((cpus < 8).then_some(32 * cpus));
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
