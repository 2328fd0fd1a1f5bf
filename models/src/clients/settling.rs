//! How well a run knows its own throughput, by the method of batch means.

use distrs::StudentsT;
use pgcurve_sim::Time;

/// A run has from half this many batches to this many, however long it grows.
const BATCHES_MAX: usize = 16;
/// The instants at which equal numbers of transactions were over.
pub(crate) struct Batches {
    /// The first is the start.
    ends: Vec<Time>,
    size: u64,
    in_last: u64,
}

impl Batches {
    pub fn starting_at(start: Time) -> Batches {
        Batches { ends: vec![start], size: 1, in_last: 0 }
    }

    pub fn count_one(&mut self, now: Time) {
        self.in_last += 1;
        if self.in_last < self.size {
            return;
        }
        self.in_last = 0;
        self.ends.push(now);
        if self.ends.len() > BATCHES_MAX {
            self.ends = self.ends.iter().step_by(2).copied().collect();
            self.size *= 2;
        }
    }

    /// The half-width of the 95% interval, as a share of the throughput. If the halves of the run
    /// stray further from the whole, it is that drift. It is 1 where nothing is known.
    pub fn precision(&self) -> f64 {
        self.noise_and_drift().map_or(1.0, |(noise, drift)| noise.max(drift).min(1.0))
    }

    /// Whether its halves differ by more than noise would explain.
    pub fn is_drifting(&self) -> bool {
        self.noise_and_drift().is_some_and(|(noise, drift)| drift > noise)
    }

    fn noise_and_drift(&self) -> Option<(f64, f64)> {
        let spans: Vec<f64> =
            self.ends.windows(2).map(|ends| (ends[1] - ends[0]).as_ns()).collect();
        if spans.len() < BATCHES_MAX / 2 {
            return None;
        }
        let mean_of = |spans: &[f64]| spans.iter().sum::<f64>() / spans.len() as f64;
        let (count, mean) = (spans.len() as f64, mean_of(&spans));
        let squares: f64 = spans.iter().map(|span| (span - mean) * (span - mean)).sum();
        let noise = StudentsT::ppf(0.975, count - 1.0) * (squares / (count - 1.0) / count).sqrt();
        let drift = (mean_of(&spans[..spans.len() / 2]) - mean).abs();
        Some((noise / mean, drift / mean))
    }
}

#[cfg(test)]
mod tests {
    use pgcurve_sim::Stream;

    use super::*;

    /// The precision that gaps between transactions give, and their mean.
    fn run_of(gaps_us: impl Iterator<Item = f64>) -> (f64, f64) {
        let (mut batches, mut now, mut count) = (Batches::starting_at(Time::ZERO), Time::ZERO, 0.0);
        for gap in gaps_us {
            (now, count) = (now + Time::us(gap), count + 1.0);
            batches.count_one(now);
        }
        (batches.precision(), now.as_ns() / 1e3 / count)
    }

    #[test]
    fn the_interval_holds_the_true_rate_nineteen_times_in_twenty() {
        let holds = |&seed: &u64| {
            let mut random = Stream::new(seed, "test", 0);
            let (precision, mean) = run_of((0..1300).map(|_| random.exponential()));
            (mean - 1.0).abs() <= precision * mean
        };
        assert!((925..=975).contains(&(0..1000).filter(holds).count()));
    }

    #[test]
    fn a_drift_or_a_handful_of_transactions_is_imprecise() {
        assert_eq!(run_of((0..1000).map(|_| 5.0)).0, 0.0);
        assert!(run_of((0..1000).map(|step| 1.0 + f64::from(step) / 2000.0)).0 > 0.09);
        assert_eq!(run_of((0..7).map(|_| 5.0)).0, 1.0);
    }
}
