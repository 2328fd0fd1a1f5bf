//! What `explain` found.

use pgcurve_models::{Named, statements_of};
use serde::{Deserialize, Serialize};

use crate::scenario::Variant;

/// The key of the trial with faster cores.
pub const CPU: &str = "cpu";
/// The key of the pace that the clients set.
pub const DEMAND: &str = "demand";

/// What limits one variant at its highest load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub variant: String,
    pub clients: u32,
    pub idle_clients: u32,
    pub sentences: Vec<String>,
    /// Each round keeps the bottlenecks of the earlier ones free.
    pub rounds: Vec<Round>,
    /// What a user can really change and what helps, best first.
    pub advice: Vec<Trial>,
    /// Where the first bottleneck is paid for, or under a rate that is held the most latency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
}

/// Where an operator would see a cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// There is none for CPU time.
    pub event: Option<String>,
    pub transaction: String,
    pub statement: String,
    pub table: Option<String>,
}

/// How a variant does under the rate that is offered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub rate: f64,
    pub is_held: bool,
    /// In the experiments' own runs.
    pub mean_ms: f64,
    /// If it is held: with one thing made free, the lowest latency first.
    pub trials: Vec<Trial>,
}

impl Explanation {
    /// Under a rate that is held, only the latency can get better.
    pub fn held_pace(&self) -> Option<&Pace> {
        self.pace.as_ref().filter(|pace| pace.is_held)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// Best first.
    pub trials: Vec<Trial>,
    /// The place of the bottleneck among them.
    pub bottleneck: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// A lock, a field, a resource, or the options that make the change.
    pub key: String,
    pub description: String,
    pub tps: f64,
    /// Over the round's start. 0.1 is 10% faster.
    pub gain: f64,
    /// The mean.
    #[serde(default)]
    pub latency_ms: f64,
    /// For a lock that is freed together with what its queue hides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain_of_first_alone: Option<f64>,
}

impl Round {
    pub fn blamed(&self) -> &Trial {
        &self.trials[self.bottleneck]
    }
}

impl Variant {
    /// The statement with the most of `seconds`, which are in the order of a measurement's.
    pub fn place_of_most(
        &self,
        seconds: impl Iterator<Item = f64>,
        event: Option<String>,
    ) -> Option<Place> {
        let named = statements_of(&self.workload, &self.settings).into_iter().zip(seconds);
        let (Named { transaction, statement, tables }, _) =
            named.max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Place { event, transaction, statement, table: tables.into_iter().next() })
    }
}
