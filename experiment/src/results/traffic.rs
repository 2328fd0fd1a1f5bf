//! The cache lines that moved in a point's runs, for each transaction.

use serde::{Deserialize, Serialize};

/// All the lines that hold the same kinds of field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotLine {
    pub fields: Vec<String>,
    /// Of a real build: those that waited longest for such fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<String>,
    /// The most that moved in one run.
    pub lines: u64,
    pub transfers: f64,
    /// Both are shares of the transfers.
    pub across_sockets: f64,
    pub false_sharing: f64,
    /// From request to arrival, added up. A core may do other work meanwhile.
    pub us: f64,
}
