//! Seeded random streams.

mod ziggurat;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// The random numbers of one process and purpose. Drawing from one stream disturbs no other.
#[derive(Clone, Debug)]
pub struct Stream(ChaCha8Rng);

impl Stream {
    /// The stream that `seed` gives to the `index`-th user of `purpose`.
    pub fn new(seed: u64, purpose: &str, index: u64) -> Stream {
        let purpose = purpose.bytes().fold(0, |hash, byte| mix(hash, u64::from(byte)));
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(mix(purpose, index));
        Stream(generator)
    }

    /// Sixty-four random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A whole number from 0 to `bound - 1`.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }

    /// A number from 0 up to, but not including, 1.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        unit_interval(self.bits())
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform() < probability
    }
}

/// Scrambles two numbers into one, for values derived from a key instead of stored.
#[inline]
pub fn mix(first: u64, second: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut bits = (first ^ GOLDEN_RATIO).wrapping_mul(GOLDEN_RATIO).rotate_left(29) ^ second;
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// Turns random bits into a number from 0 up to, but not including, 1.
#[inline]
pub fn unit_interval(bits: u64) -> f64 {
    (bits >> 11) as i64 as f64 / (1u64 << 53) as f64
}
