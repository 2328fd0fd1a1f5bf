//! The usage counts that the clock hand finds in a pool that has long been full.
//!
//! Between two visits of the hand a page is pinned a Poisson number of times. That makes its count
//! a Markov chain, and a lap takes as long as keeps just a pool of pages resident.

pub(crate) const USAGE_MAX: usize = 5;
const LAPS: usize = 60;

/// Pages that are visited alike. The rates are those of all of them, in a transaction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    pub pages: f64,
    pub visits: f64,
    pub changes: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usage {
    /// The share of the buffers with each count.
    pub shares: [f64; USAGE_MAX + 1],
    /// The share of the victims that have been changed since they were read.
    pub dirty: f64,
}

/// The chance of each count, for a page with so many pins a lap. What is missing to 1 is not resident.
fn counts_of(pins: f64) -> [f64; USAGE_MAX + 1] {
    let mut gains = [libm::exp(-pins); USAGE_MAX + 1];
    for gain in 1..USAGE_MAX {
        gains[gain] = gains[gain - 1] * pins / gain as f64;
    }
    gains[USAGE_MAX] = (1.0 - gains[..USAGE_MAX].iter().sum::<f64>()).max(0.0);
    let mut counts = [1.0 / (USAGE_MAX + 1) as f64; USAGE_MAX + 1];
    for _ in 0..LAPS {
        // Half stay as they are, or the counts of a cold page would swing for ever.
        let mut next = counts.map(|share| share / 2.0);
        for (count, share) in counts.into_iter().enumerate() {
            // A page comes in with a count of 1, just behind the hand.
            let left = if count == 0 { 1 } else { count - 1 };
            for (gain, chance) in gains.into_iter().enumerate() {
                next[USAGE_MAX.min(left + gain)] += share * chance / 2.0;
            }
        }
        counts = next;
    }
    // It stays for 1 / counts[0] laps, and is then away until its next pin.
    counts.map(|share| share * pins / (pins + counts[0]))
}

impl Usage {
    /// A pool that the tables fit in fills with new pages, each used for a moment and then dirty.
    pub fn of(classes: &[Class], buffers: f64) -> Usage {
        if classes.iter().map(|class| class.pages).sum::<f64>() <= buffers {
            return Usage { shares: [0.5, 0.5, 0.0, 0.0, 0.0, 0.0], dirty: 1.0 };
        }
        let resident = |lap: f64| {
            classes.iter().map(move |class| {
                counts_of(lap * class.visits / class.pages).map(|share| share * class.pages)
            })
        };
        let (mut short, mut long) = (1e-6_f64, 1e20_f64);
        for _ in 0..24 {
            let middle = (short * long).sqrt();
            (short, long) = if resident(middle).flatten().sum::<f64>() < buffers {
                (middle, long)
            } else {
                (short, middle)
            };
        }
        let (mut counts, mut dirty) = ([0.0; USAGE_MAX + 1], 0.0);
        for (class, own) in classes.iter().zip(resident(long)) {
            counts.iter_mut().zip(own).for_each(|(sum, pages)| *sum += pages);
            // The visits of one stay: all of a lap's, over the pages that leave in it.
            let visits = (long * class.visits / own[0].max(f64::MIN_POSITIVE)).max(1.0);
            dirty +=
                own[0] * (1.0 - libm::pow(1.0 - (class.changes / class.visits).min(1.0), visits));
        }
        let all: f64 = counts.iter().sum();
        Usage {
            shares: counts.map(|pages| pages / all),
            dirty: dirty / counts[0].max(f64::MIN_POSITIVE),
        }
    }

    /// For a draw from 0 to 1.
    pub fn count_at(&self, mut draw: f64) -> u8 {
        let is_passed = |share: &&f64| {
            draw -= **share;
            draw >= 0.0
        };
        self.shares[..USAGE_MAX].iter().take_while(is_passed).count() as u8
    }
}

#[cfg(test)]
mod tests {
    use pgcurve_sim::Stream;

    use super::*;

    #[test]
    fn the_chain_predicts_the_steps_of_a_real_clock() {
        for buffers in [50, 400, 900] {
            let classes = [(100, 1.0), (1000, 1.0)];
            let (mut random, mut hand) = (Stream::new(1, "test", 0), 0);
            let mut pool: Vec<((usize, u64), u8)> = vec![((9, 0), 0); buffers];
            let (mut steps, mut misses) = (0.0, 0.0);
            for turn in 0..60_000 {
                let page = (turn % 2, random.below(classes[turn % 2].0));
                if let Some(buffer) = pool.iter_mut().find(|buffer| buffer.0 == page) {
                    buffer.1 = 5.min(buffer.1 + 1);
                    continue;
                }
                let counts = f64::from(turn > 20_000);
                while pool[hand].1 > 0 {
                    (pool[hand].1, hand, steps) =
                        (pool[hand].1 - 1, (hand + 1) % buffers, steps + counts);
                }
                (pool[hand], hand) = ((page, 1), (hand + 1) % buffers);
                (steps, misses) = (steps + counts, misses + counts);
            }
            let classes =
                classes.map(|(pages, visits)| Class { pages: pages as f64, visits, changes: 0.0 });
            let predicted = 1.0 / Usage::of(&classes, buffers as f64).shares[0];
            assert!(
                (predicted * misses / steps - 1.0).abs() < 0.1,
                "{predicted} and {}",
                steps / misses
            );
        }
    }
}
