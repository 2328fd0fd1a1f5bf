//! The processor that all sizes of a series share, and the memory of a type that reported none.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::naming::Meaning;
use super::samples::{Chip, SAMPLES, Sample};

static MEANINGS: LazyLock<Vec<(&Sample, Meaning)>> =
    LazyLock::new(|| SAMPLES.iter().map(|sample| (sample, Meaning::of(sample))).collect());

static SERIES: LazyLock<BTreeMap<&str, Series>> = LazyLock::new(|| {
    let mut samples: BTreeMap<&str, Vec<&Sample>> = BTreeMap::new();
    for (sample, meaning) in MEANINGS.iter() {
        samples.entry(&meaning.series).or_default().push(sample);
    }
    samples.into_iter().map(|(name, samples)| (name, Series::new(samples))).collect()
});

/// Instance types that run on the same hosts.
pub(super) struct Series {
    /// From the fewest CPUs to the most.
    pub samples: Vec<&'static Sample>,
    /// Every processor that a boot landed on, from the slowest to the fastest.
    pub mix: Vec<&'static Chip>,
    /// The one that most boots landed on. Of equals, the slowest.
    pub chip: &'static Chip,
}

impl Series {
    fn new(mut samples: Vec<&'static Sample>) -> Series {
        samples.sort_by_key(|sample| sample.cpus);
        let mut mix: Vec<&Chip> = samples.iter().map(|sample| sample.chip()).collect();
        mix.sort_by(|a, b| a.score.total_cmp(&b.score));
        let boots_by_chip = mix.chunk_by(|a, b| a == b).rev();
        let chip = boots_by_chip.max_by_key(|boots| boots.len()).expect("it has a sample")[0];
        mix.dedup();
        Series { samples, mix, chip }
    }

    pub fn named(name: &str) -> Option<&'static Series> {
        SERIES.get(name)
    }

    pub fn of(sample: &Sample) -> &'static Series {
        &SERIES[Meaning::of(sample).series.as_str()]
    }

    /// The smallest boot on the series' own processor that has so many CPUs, or else the largest.
    pub fn typical_boot(&self, cpus: usize) -> &'static Sample {
        let typical = || self.samples.iter().filter(|sample| sample.chip() == self.chip);
        let large_enough = typical().find(|sample| sample.cpus >= cpus);
        large_enough.or(typical().next_back()).expect("a boot landed on its processor")
    }
}

/// The gigabytes that a type has if it is like its nearest relative, and that relative: another
/// type of its class, of the nearest generation and size.
pub(super) fn memory_by_relative(sample: &Sample) -> Option<(f64, &'static Sample)> {
    let own = Meaning::of(sample);
    let relatives = MEANINGS.iter().filter(|(other, meaning)| {
        meaning.class == own.class && other.ram_gb.is_some() && other.name != sample.name
    });
    let (relative, meaning) = relatives.min_by_key(|(other, meaning)| {
        (
            meaning.generation.abs_diff(own.generation),
            other.chip() != sample.chip(),
            meaning.full_cpus.abs_diff(own.full_cpus),
            meaning.series != own.series,
            other.cpus != meaning.full_cpus,
        )
    })?;
    Some((relative.ram_gb? * own.full_cpus as f64 / meaning.full_cpus as f64, relative))
}
