//! How much other processes have pushed through a cache since one last used it.
//!
//! On a core the unit is a working set, and on a shared cache a kB.

use std::mem::replace;

/// The processes that last ran on one core, or on one shared cache.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tenants {
    pub count: u64,
    /// Their working sets and heaps together. No more can pass, because nothing counts twice.
    size: u64,
    /// All that has ever gone through.
    passed: u64,
}

/// Where a process last ran, and what it has there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tenancy {
    pub place: u16,
    working_set: u64,
    heap: u64,
    passed_at_turn: u64,
    passed_at_walk: u64,
}

impl Tenancy {
    /// Returns what has gone through since its last walk, this one included.
    pub fn walk_heap(&mut self, places: &mut [Tenants], heap: u64) -> u64 {
        let tenants = &mut places[usize::from(self.place)];
        tenants.size = tenants.size + heap - replace(&mut self.heap, heap);
        tenants.passed += heap;
        tenants.size.min(tenants.passed - replace(&mut self.passed_at_walk, tenants.passed))
    }
}

/// Returns what has gone through the place of its last turn since then. A new process starts warm.
#[inline(always)]
pub(super) fn take_turn(
    places: &mut [Tenants],
    tenancy: &mut Option<Tenancy>,
    place: u16,
    working_set: u64,
) -> u64 {
    let passed = tenancy.map_or(0, |last| {
        let left = &mut places[usize::from(last.place)];
        (left.count, left.size) = (left.count - 1, left.size - last.working_set - last.heap);
        (left.size + last.heap).min(left.passed - last.passed_at_turn)
    });
    let Tenancy { place: last_place, heap, passed_at_walk, .. } = tenancy.unwrap_or_default();
    let tenants = &mut places[usize::from(place)];
    *tenants = Tenants {
        count: tenants.count + 1,
        size: tenants.size + working_set + heap,
        passed: tenants.passed + working_set,
    };
    *tenancy = Some(Tenancy {
        place,
        working_set,
        heap,
        passed_at_turn: tenants.passed,
        passed_at_walk: if last_place == place { passed_at_walk } else { 0 },
    });
    passed
}
