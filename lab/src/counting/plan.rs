//! The content of lab/counting.ron.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counting {
    #[serde(rename = "format")]
    _format: u32,
    pub releases: Vec<(String, String)>,
    pub options: String,
    pub probes: BTreeMap<String, Probe>,
    elsewhere: Vec<String>,
    pub costs: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub build: String,
    pub model: Option<String>,
    /// The first release that can run it.
    pub since: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub key: String,
    pub probe: String,
    /// The same count in this probe is taken off.
    pub less: Option<String>,
    /// Every release gets the count of this one.
    pub on: Option<String>,
    /// It is a share of this cost, which is in cycles.
    pub over: Option<String>,
    pub how: How,
}

#[derive(Deserialize)]
pub enum How {
    /// The private work within these functions, and within no other that the file names.
    Within(Vec<String>, Per),
    /// The part of that work which is done under a spinlock.
    Locked(Vec<String>, Per),
    /// The lines of shared memory that they use.
    Lines(Vec<String>, Per),
    /// The private memory that the whole backend uses.
    Private(Per),
    /// All of the backend's work, which pays the cost so many times in each transaction.
    All(f64),
    /// The value with which the written model's backend works as long as the real one.
    BeyondModel,
    /// The work of pgbench for each transaction.
    OfClient,
}

/// How often the model pays the cost: so many times for each call, or for each transaction.
#[derive(Deserialize)]
pub enum Per {
    Calls(Vec<String>, f64),
    Transactions(f64),
}

impl Counting {
    pub fn functions(&self) -> Vec<String> {
        let mut functions = BTreeSet::from_iter(&self.elsewhere);
        for rule in &self.costs {
            if let How::Within(within, per) | How::Locked(within, per) | How::Lines(within, per) =
                &rule.how
            {
                functions.extend(within);
                if let Per::Calls(called, _) = per {
                    functions.extend(called);
                }
            }
        }
        functions.into_iter().cloned().collect()
    }
}
