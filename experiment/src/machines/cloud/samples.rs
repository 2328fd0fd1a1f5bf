//! The tables: what one boot of each instance type showed, and the processors that were seen.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Provider;
use crate::machines::processors::Family;

static CHIPS: LazyLock<Vec<Chip>> =
    LazyLock::new(|| rows(include_str!("../../../scenarios/cloud/chips.csv")));
pub(super) static SAMPLES: LazyLock<Vec<Sample>> =
    LazyLock::new(|| rows(include_str!("../../../scenarios/cloud/instances.csv")));

fn rows<Row: DeserializeOwned>(text: &str) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(text.as_bytes());
    reader.into_deserialize().map(|row| row.expect("the built-in table is valid")).collect()
}

/// A processor as one provider runs it.
#[derive(Deserialize, PartialEq)]
pub struct Chip {
    pub(super) provider: Provider,
    family: String,
    pub(super) model_name: String,
    pub score: f64,
}

impl Chip {
    /// Several providers may run one model, each at its own clock.
    pub fn find(
        family: &Family,
        model_name: &str,
        provider: Option<Provider>,
    ) -> Option<&'static Chip> {
        let name = model_name.to_lowercase().replace("(r)", "").replace("(tm)", "");
        let says_nothing =
            |word: &&str| ["cpu", "processor"].contains(word) || word.ends_with("-core");
        let name = name
            .split_whitespace()
            .filter(|word| !says_nothing(word))
            .collect::<Vec<&str>>()
            .join(" ");
        let alike =
            CHIPS.iter().filter(|chip| chip.family == family.name && chip.model_name == name);
        alike.min_by_key(|chip| Some(chip.provider) != provider)
    }

    pub(super) fn family(&self) -> &'static Family {
        Family::named(&self.family).expect("a chip's family is in the table")
    }
}

/// One boot of an instance type. The next may land on another processor.
#[derive(Deserialize)]
pub(super) struct Sample {
    pub name: String,
    chip: usize,
    pub sockets: usize,
    pub nodes: usize,
    pub caches: usize,
    pub cores: usize,
    pub cpus: usize,
    pub shared_cache_mb: Option<f64>,
    pub ram_gb: Option<f64>,
}

impl Sample {
    pub fn chip(&self) -> &'static Chip {
        &CHIPS[self.chip]
    }
}
