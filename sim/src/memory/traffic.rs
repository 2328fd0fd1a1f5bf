//! The counters of the cache lines that move between cores.

use super::layout::{LineId, Word};
use crate::base::time::Time;
use crate::machine::Topology;

/// What has moved since it was last asked for.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Traffic {
    /// One entry for all the lines that hold the same kinds of field.
    pub lines: Vec<LineTraffic>,
    /// Transfers from each socket to each. On one socket, from each shared cache to each.
    pub between: Vec<Vec<u64>>,
}

/// The transfers of some lines. A line that comes from memory is no transfer.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct LineTraffic {
    /// The fields on each of the lines.
    pub fields: Vec<String>,
    /// How many of the lines moved.
    pub lines: u64,
    /// Their transfers.
    pub transfers: u64,
    /// Those from another socket.
    pub across_sockets: u64,
    /// Those for a field that the line's last users had left alone.
    pub false_sharing: u64,
    /// From request to arrival, added up.
    pub seconds: f64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub transfers: u64,
    pub across_sockets: u64,
    pub false_sharing: u64,
    pub waited: Time,
}

pub(crate) struct Counters {
    pub by_line: Vec<Tally>,
    /// Row by row.
    pub between: Vec<u64>,
}

impl Counters {
    pub fn new(topology: &Topology) -> Counters {
        let groups = topology.traffic_groups();
        Counters { by_line: Vec::new(), between: vec![0; groups * groups] }
    }

    #[inline(always)]
    pub fn count(&mut self, word: Word, origin: Origin, waited: Time) {
        self.between[origin.pair_of_groups as usize] += 1;
        let tally = &mut self.by_line[word.line.0 as usize];
        tally.transfers += 1;
        tally.across_sockets += u64::from(origin.is_other_socket);
        tally.false_sharing += u64::from(origin.contested & word.bit() == 0);
        tally.waited += waited;
    }

    pub fn add_line(&mut self) {
        self.by_line.push(Tally::default());
    }

    /// A transfer that was taken for false sharing has turned out to be needed.
    pub fn acquit(&mut self, line: LineId) {
        let count = &mut self.by_line[line.0 as usize].false_sharing;
        *count = count.saturating_sub(1);
    }
}

/// Where a line was just before a miss.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    /// As its route gives them.
    pub pair_of_groups: u32,
    pub is_other_socket: bool,
    /// The fields whose use elsewhere would explain the miss, as [`Word::bit`] gives them.
    pub contested: u32,
}
