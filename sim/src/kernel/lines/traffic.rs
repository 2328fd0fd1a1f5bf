//! Counts the cache lines that move between cores, by the names of their fields.

use std::collections::{BTreeMap, BTreeSet};

use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::memory::traffic::{LineTraffic, Traffic};

impl Computer {
    /// The traffic so far. The counts then start again from zero.
    pub fn take_traffic(&self) -> Traffic {
        let Kernel { traffic, layout, .. } = &mut *self.kernel();
        let mut fields: BTreeMap<u32, BTreeSet<&'static str>> = BTreeMap::new();
        for (field, line) in layout.variables() {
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
            fields: fields.into_iter().map(str::to_owned).collect(),
            ..kind
        };
        let between =
            traffic.between.chunks(traffic.between.len().isqrt()).map(<[u64]>::to_vec).collect();
        traffic.between.fill(0);
        Traffic { lines: kinds.into_iter().map(named).collect(), between }
    }
}
