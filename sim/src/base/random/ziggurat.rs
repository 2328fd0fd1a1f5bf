//! Exponential numbers by the ziggurat method of Marsaglia and Tsang (2000), which needs no
//! logarithm in 98 draws of 100.
//!
//! The area under the density is cut into layers of equal size. A draw picks a layer and a place
//! along it, and counts at once if the layer above reaches that far too.

use std::sync::LazyLock;

use rand_chacha::rand_core::Rng;

use super::Stream;

const LAYERS: usize = 256;
/// Where the tail begins if 256 layers are to end at the top.
const TAIL_START: f64 = 7.697_117_470_131_05;

/// From the bottom up. The lowest layer is widened to stand for the tail as well.
static WIDTHS: LazyLock<[f64; LAYERS + 1]> = LazyLock::new(|| {
    let area = (TAIL_START + 1.0) * libm::exp(-TAIL_START);
    let mut widths = [0.0; LAYERS + 1];
    (widths[0], widths[1]) = (TAIL_START + 1.0, TAIL_START);
    for layer in 1..LAYERS - 1 {
        widths[layer + 1] = -libm::log(libm::exp(-widths[layer]) + area / widths[layer]);
    }
    widths
});

static HEIGHTS: LazyLock<[f64; LAYERS + 1]> = LazyLock::new(|| WIDTHS.map(|x| libm::exp(-x)));

impl Stream {
    /// An exponentially distributed number with a mean of 1.
    #[inline(always)]
    pub fn exponential(&mut self) -> f64 {
        let (bits, widths) = (self.0.next_u32(), &*WIDTHS);
        let layer = bits as usize % LAYERS;
        let place = f64::from(bits >> 8) / f64::from(1 << 24) * widths[layer];
        if place < widths[layer + 1] { place } else { self.near_the_edge(layer, place) }
    }

    #[cold]
    #[inline(never)]
    fn near_the_edge(&mut self, layer: usize, place: f64) -> f64 {
        if layer == 0 {
            return TAIL_START + self.exponential();
        }
        let [floor, ceiling] = [HEIGHTS[layer], HEIGHTS[layer + 1]];
        let is_under = floor + (ceiling - floor) * self.uniform() < libm::exp(-place);
        if is_under { place } else { self.exponential() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_layer_is_as_large_as_the_others() {
        let area = |layer: usize| WIDTHS[layer] * (HEIGHTS[layer + 1] - HEIGHTS[layer]);
        assert!((area(LAYERS - 1) / area(1) - 1.0).abs() < 1e-9);
    }

    #[test]
    fn draws_exceed_each_bound_as_often_as_they_should() {
        let mut random = Stream::new(1, "test", 0);
        let draws: Vec<f64> = (0..2_000_000).map(|_| random.exponential()).collect();
        for bound in [0.01, 0.06, 0.3, 1.0, 2.0, 5.0, 7.0, 7.7, 9.0] {
            let (share, count) = (libm::exp(-bound), draws.len() as f64);
            let beyond = draws.iter().filter(|&&draw| draw > bound).count() as f64;
            let deviation = (count * share * (1.0 - share)).sqrt();
            assert!((beyond - count * share).abs() < 4.0 * deviation, "{bound}");
        }
    }
}
