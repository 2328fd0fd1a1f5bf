//! Counts the cache lines that move between cores, by the names of their fields.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::memory::layout::Word;
use crate::memory::traffic::{LineTraffic, Origin, Traffic};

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
