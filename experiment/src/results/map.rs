//! A patch against its base over a grid of machines, workloads and loads. This is map.json.

use serde::{Deserialize, Serialize};

use super::ScenarioRecord;
use super::comparison::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    pub format: u32,
    #[serde(flatten)]
    pub basis: MapBasis,
    /// For each workload, each machine.
    pub rows: Vec<Row>,
}

/// All of a map that is known before the first run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapBasis {
    pub pgcurve_version: String,
    /// Its variants are the base and the patch.
    pub scenario: ScenarioRecord,
    /// What the base, and then the patch, is: its release and the settings that differ from it.
    pub builds: [String; 2],
    pub machines: Vec<Heading>,
    pub workloads: Vec<Heading>,
    pub loads: Vec<String>,
    /// The pairs of runs after which a cell is judged.
    pub looks: Vec<u32>,
    pub is_quick: bool,
    /// The workloads that the search has tried and left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_tried: Vec<Trial>,
    /// Those that the builds or the machines cannot run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untried: Vec<String>,
    /// What the map itself has set in every row, as `key=value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub workload: String,
    /// The patch changed a step.
    pub is_reached: bool,
    /// What five short pairs of runs were sure of, as a negative gain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    pub name: String,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub machine: String,
    pub workload: String,
    /// One for each load.
    pub cells: Vec<Cell>,
    /// Further client counts around its lowest gain.
    pub probes: Vec<Cell>,
    /// With `--clients N` after it, it looks closer at a cell.
    #[serde(default)]
    pub command: String,
    /// How far it is from what was checked against real servers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub clients: u32,
    pub base_tps: f64,
    /// 0.1 is 10% faster than the base.
    pub gain: f64,
    /// Of the noise. Those of a whole map all hold together 19 times in 20.
    pub interval: (f64, f64),
    /// Where the real gain should lie nine times in ten, given the model's errors too.
    pub range: (f64, f64),
    pub verdict: Verdict,
    pub pairs: u32,
    /// Both builds made the very same steps, but for the luck of which node holds a page.
    pub is_same: bool,
    /// Every run settled, or in a length that the user chose kept the laws of a steady state.
    pub is_steady: bool,
    /// The LWLock whose sleeps changed most, with those of the base and the patch in 1,000 transactions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sleeps: Option<(String, [f64; 2])>,
    /// The backends' activity whose time changed most, with the microseconds of a transaction in both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<(String, [f64; 2])>,
    /// Lines for a shell that check it on a real machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub real_commands: Vec<String>,
}

impl Map {
    pub fn cells(&self) -> impl Iterator<Item = (&Row, &Cell)> {
        self.rows
            .iter()
            .flat_map(|row| row.cells.iter().chain(&row.probes).map(move |cell| (row, cell)))
    }

    pub fn judged(&self, verdict: Verdict) -> impl Iterator<Item = (&Row, &Cell)> {
        self.cells().filter(move |(_, cell)| cell.verdict == verdict)
    }

    /// Each workload with its rows.
    pub fn panels(&self) -> impl Iterator<Item = (&Heading, &[Row])> {
        self.basis.workloads.iter().zip(self.rows.chunks(self.basis.machines.len()))
    }
}
