//! The instance types of AWS, Azure and Google Cloud, and the processors that they run on.

use std::sync::LazyLock;

use pgcurve_sim::{Architecture, Topology};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::processors::Family;
use super::uneven::spare_cpus;
use crate::base::files::ron_text;
use crate::base::numbers::significant;
use crate::input::InputError;

static CHIPS: LazyLock<Vec<Chip>> =
    LazyLock::new(|| rows(include_str!("../../scenarios/cloud/chips.csv")));
static INSTANCES: LazyLock<Vec<Instance>> =
    LazyLock::new(|| rows(include_str!("../../scenarios/cloud/instances.csv")));

/// What a managed database puts before a type's name, and what stands for that here.
const MANAGED: [(&str, &str); 6] = [
    ("db.x2g.", "x2gd."),
    ("db.", ""),
    ("db-perf-optimized-n-", "n2-highmem-"),
    ("db-", ""),
    ("gp_", ""),
    ("mo_", ""),
];

fn rows<Row: DeserializeOwned>(text: &str) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(text.as_bytes());
    reader.into_deserialize().map(|row| row.expect("the built-in table is valid")).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Aws,
    Azure,
    Gcp,
}

impl Provider {
    /// Its usual disk for a database, and the microseconds that a flush to it is taken to last.
    fn network_disk(self) -> (&'static str, u32) {
        match self {
            Provider::Aws => ("an EBS gp3 volume", 900),
            Provider::Azure => ("a Premium SSD v2 disk", 900),
            Provider::Gcp => ("an SSD persistent disk", 700),
        }
    }
}

/// A processor as one provider runs it.
#[derive(Deserialize)]
pub struct Chip {
    provider: Provider,
    family: String,
    model_name: String,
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
}

#[derive(Deserialize)]
pub struct Instance {
    pub name: String,
    chip: usize,
    sockets: usize,
    nodes: usize,
    caches: usize,
    cores: usize,
    cpus: usize,
    shared_cache_mb: Option<f64>,
    ram_gb: Option<f64>,
}

fn unmanaged(name: &str) -> String {
    let name = name.to_lowercase();
    let plain = |(prefix, own): &(&str, &str)| Some(format!("{own}{}", name.strip_prefix(prefix)?));
    MANAGED.iter().find_map(plain).unwrap_or(name)
}

/// For a name that looks like an instance type, and is none.
pub(super) fn near_miss(name: &str) -> Option<InputError> {
    let plain = unmanaged(name);
    let series = &plain[..plain.rfind(['.', '-', '_'])? + 1];
    let is_of_series = |known: &&str| known.to_lowercase().starts_with(series);
    let sizes: Vec<&str> =
        INSTANCES.iter().map(|known| known.name.as_str()).filter(is_of_series).collect();
    let is_cloudy = !sizes.is_empty() || plain != name.to_lowercase() || plain.ends_with("large");
    (is_cloudy && !name.ends_with(".ron")).then(|| {
        InputError::unknown("instance type", name, sizes).help("see `pgcurve list instances`. For a custom shape, take a larger type with --set cores=N --set ram_gb=N")
    })
}

impl Instance {
    pub fn all() -> &'static [Instance] {
        &INSTANCES
    }

    pub fn named(name: &str) -> Option<&'static Instance> {
        let name = unmanaged(name);
        INSTANCES.iter().find(|instance| instance.name.eq_ignore_ascii_case(&name))
    }

    fn family(&self) -> &'static Family {
        Family::named(&CHIPS[self.chip].family).expect("a chip's family is in the table")
    }

    pub fn description(&self) -> String {
        let provider = match CHIPS[self.chip].provider {
            Provider::Aws => "AWS",
            Provider::Azure => "Azure",
            Provider::Gcp => "Google Cloud",
        };
        let memory = self.ram_gb.map(|gb| format!(", {gb} GB")).unwrap_or_default();
        let unit = if self.cpus == 1 { "CPU" } else { "CPUs" };
        format!("{provider}: {} {unit}{memory}; {}", self.cpus, self.family().description)
    }

    fn topology(&self) -> Topology {
        let is_arm = self.family().is_arm();
        let mut topology = Topology {
            nodes_per_socket: self.nodes / self.sockets,
            caches_per_node: self.caches / self.nodes,
            cores_per_cache: self.cores.div_ceil(self.caches),
            threads_per_core: self.cpus / self.cores,
            coherence: self.family().coherence(),
            architecture: if is_arm { Architecture::Arm } else { Architecture::X86 },
            ..Topology::flat(self.sockets, 1)
        };
        topology.offline = spare_cpus(&topology, self.cores, self.cpus);
        topology
    }

    /// As a machine file.
    pub(super) fn machine_text(&self) -> String {
        let (chip, family) = (&CHIPS[self.chip], self.family());
        let (disk, flush_us) = chip.provider.network_disk();
        let mut costs = vec![
            format!(
                r#"clock_ghz: Derived({}, "its score")"#,
                significant(chip.score / family.score_per_ghz, 3)
            ),
            r#"clock_drop: Assumed(0, "a cloud holds its clock steady")"#.to_owned(),
            r#"kernel_year: Assumed(2025, "a current image")"#.to_owned(),
            format!(r#"log_flush_us: Assumed({flush_us}, "{disk}")"#),
            format!(r#"disk_read_us: Assumed(600, "{disk}")"#),
            format!(r#"log_mb_per_s: Assumed(500, "{disk}")"#),
            r#"network_us: Assumed(80, "within one zone")"#.to_owned(),
        ];
        costs.extend(
            (!self.name.contains("metal")).then(|| r#"guest: Measured(1, "its type")"#.to_owned()),
        );
        let is_small_at_aws = chip.provider == Provider::Aws && self.cpus <= 32;
        costs.extend(
            is_small_at_aws
                .then(|| r#"network_queues: Assumed(8, "ENA up to 8xlarge")"#.to_owned()),
        );
        costs.extend(
            self.shared_cache_mb.map(|mb| format!(r#"shared_cache_mb: Measured({mb}, "lscpu")"#)),
        );
        costs.extend(self.ram_gb.map(|gb| format!(r#"ram_gb: Measured({gb}, "its type")"#)));
        format!(
            "(format: 1, description: {}, processor: {:?}, score: {}, topology: {}, costs: {{ {} }})",
            ron_text(&self.description()),
            family.name,
            chip.score,
            ron_text(&self.topology()),
            costs.join(", ")
        )
    }
}
