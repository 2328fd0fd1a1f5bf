//! Counts the cache lines that move between cores, by the names of their fields.

use std::collections::{BTreeMap, BTreeSet};

use super::{LineId, Word};
use crate::computer::Computer;
use crate::kernel::Kernel;
use crate::machine::Topology;
use crate::time::Time;

/// What has moved since it was last asked for.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Traffic {
    /// One entry for all the lines that hold the same kinds of field.
    pub lines: Vec<LineTraffic>,
    /// Transfers from each socket to each. On one socket, from each shared cache to each.
    pub between: Vec<Vec<u64>>,
}

/// The transfers of some lines. A line that comes from memory is no transfer.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LineTraffic {
    /// The fields on each of the lines.
    pub fields: Vec<&'static str>,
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
struct Tally {
    transfers: u64,
    across_sockets: u64,
    false_sharing: u64,
    waited: Time,
}

pub(crate) struct Counters {
    by_line: Vec<Tally>,
    between: Vec<Vec<u64>>,
    /// For each shared cache, its row in `between`.
    group_of: Vec<usize>,
    are_sockets: bool,
}

impl Counters {
    pub fn new(topology: &Topology) -> Counters {
        let groups = if topology.sockets > 1 { topology.sockets } else { topology.caches() };
        Counters {
            by_line: Vec::new(),
            between: vec![vec![0; groups]; groups],
            group_of: (0..topology.caches())
                .map(|cache| cache * groups / topology.caches())
                .collect(),
            are_sockets: topology.sockets > 1,
        }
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
    pub cache: u16,
    /// The fields whose use elsewhere would explain the miss, as [`Word::bit`] gives them.
    pub contested: u32,
}

impl Kernel {
    #[inline(always)]
    pub(super) fn count_transfer(
        &mut self,
        word: Word,
        origin: Origin,
        to_cache: u16,
        waited: Time,
    ) {
        let counters = &mut self.traffic;
        let [from, to] =
            [origin.cache, to_cache].map(|cache| counters.group_of[usize::from(cache)]);
        counters.between[from][to] += 1;
        let tally = &mut counters.by_line[word.line.0 as usize];
        tally.transfers += 1;
        tally.across_sockets += u64::from(counters.are_sockets && from != to);
        tally.false_sharing += u64::from(origin.contested & word.bit() == 0);
        tally.waited += waited;
    }
}

impl Computer {
    /// The traffic so far. The counts then start again from zero.
    pub fn take_traffic(&self) -> Traffic {
        let Kernel { traffic, layout, .. } = &mut *self.kernel();
        let mut fields: BTreeMap<u32, BTreeSet<&'static str>> = BTreeMap::new();
        for (field, line) in layout.fields.iter().zip(&layout.lines_by_slot) {
            if traffic.by_line[line.0 as usize].transfers > 0 {
                fields.entry(line.0).or_default().insert(field);
            }
        }
        let mut kinds: BTreeMap<BTreeSet<&'static str>, LineTraffic> = BTreeMap::new();
        for (line, fields) in fields {
            let (tally, kind) = (
                std::mem::take(&mut traffic.by_line[line as usize]),
                kinds.entry(fields).or_default(),
            );
            kind.lines += 1;
            kind.transfers += tally.transfers;
            kind.across_sockets += tally.across_sockets;
            kind.false_sharing += tally.false_sharing;
            kind.seconds += tally.waited.as_seconds();
        }
        let named = |(fields, kind): (BTreeSet<&'static str>, LineTraffic)| LineTraffic {
            fields: fields.into_iter().collect(),
            ..kind
        };
        let between = traffic.between.clone();
        traffic.between.iter_mut().for_each(|row| row.fill(0));
        Traffic { lines: kinds.into_iter().map(named).collect(), between }
    }
}
