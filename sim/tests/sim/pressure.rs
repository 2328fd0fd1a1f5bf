//! What processes push out of each other's caches and TLBs.

use pgcurve_sim::Placement::{Pinned, Spread};
use pgcurve_sim::{Costs, Reason, Time, Topology};

use crate::{assert_near, plain_costs, simulation, start};

#[test]
fn processes_that_share_a_core_displace_each_others_pages_at_random() {
    const WORK_NS: f64 = 10_000.0;
    let refill_ns = |processes: u32| {
        let mut costs = plain_costs();
        (costs.working_set_us, costs.flush_residency_us) = (WORK_NS / 1e3, 1e9);
        (costs.tlb_entries, costs.working_set_pages, costs.page_walk_ns) = (400.0, 100.0, 10.0);
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        for _ in 0..processes {
            start(&mut simulation, Spread, async |me| {
                for _ in 0..200 {
                    me.sleep(Time::ms(1.0), Reason::SPIN).await;
                    me.compute(WORK_NS);
                }
            });
        }
        simulation.run().unwrap();
        let spent = simulation.computer().time_spent("process");
        let working = spent.iter().find(|spent| spent.0 == "CPU").unwrap().1;
        working * 1e9 / f64::from(200 * processes) - WORK_NS
    };
    assert!(refill_ns(1).abs() < 1e-6);
    // A page outlives each foreign one with a chance of 399 in 400.
    for (processes, lost_pages) in [(2, 22.1), (5, 63.3), (20, 99.1)] {
        assert_near(refill_ns(processes), lost_pages * 10.0, 0.02);
    }
}

#[test]
fn heaps_that_outgrow_the_caches_together_are_fetched_from_memory() {
    let last_walk_ns = |processes: usize| {
        let mut costs = plain_costs();
        (costs.shared_cache_mb, costs.private_cache_kb) = (0.75, 64.0);
        (costs.heap_overlap, costs.working_set_pages) = (2.0, 0.0);
        let mut simulation = simulation(Topology::flat(1, 4), costs);
        let ends: Vec<_> = (0..processes)
            .map(|cpu| start(&mut simulation, Pinned(cpu), async |me| me.walk_heap(512)))
            .collect();
        simulation.run().unwrap();
        ends[processes - 1].get()
    };
    assert_eq!([2, 4].map(last_walk_ns), [0.0, 0.5 * 512.0 * 16.0 * 90.0 / 2.0]);
}

/// The stall of each round, when so many processes take turns on one core of a cache of 1 MB.
fn stall_in_rotation_ns(processes: u32, costs: Costs, work_ns: f64, heap_kb: u64) -> f64 {
    const ROUNDS: u32 = 400;
    let mut simulation = simulation(Topology::flat(1, 1), costs);
    for _ in 0..processes {
        start(&mut simulation, Spread, async move |me| {
            for _ in 0..ROUNDS {
                me.sleep(Time::ms(100.0), Reason::SPIN).await;
                me.compute(work_ns);
                me.walk_heap(heap_kb);
            }
        });
    }
    simulation.run().unwrap();
    let spent = simulation.computer().time_spent("process");
    let working = spent.iter().filter(|it| ["CPU", "CacheStall"].contains(&&*it.0)).map(|it| it.1);
    working.sum::<f64>() * 1e9 / f64::from(ROUNDS * processes) - work_ns
}

fn with_cache_of_1_mb() -> Costs {
    let mut costs = plain_costs();
    (costs.shared_cache_mb, costs.memory_ns, costs.heap_overlap) = (1.0, 100.0, 2.0);
    (costs.working_set_us, costs.working_set_pages, costs.flush_residency_us) = (10.0, 0.0, 1e9);
    costs.private_cache_kb = 1.0;
    costs
}

#[test]
fn heaps_come_from_memory_once_they_outgrow_a_guests_share_of_the_cache() {
    let stall_ns = |processes: u32, cache_cores: f64| {
        let mut costs = with_cache_of_1_mb();
        costs.cache_cores = cache_cores;
        stall_in_rotation_ns(processes, costs, 1000.0, 64)
    };
    // A heap has 1,024 lines, which come two at a time.
    let whole_ns = 1024.0 * 50.0;
    assert!(stall_ns(16, 0.0).abs() < 1e-6);
    assert_near(stall_ns(32, 0.0), whole_ns / 2.0, 0.01);
    assert_near(stall_ns(16, 4.0), whole_ns * 3.0 / 4.0, 0.01);
}

#[test]
fn longer_work_has_a_larger_heap_until_it_only_repeats_itself() {
    let stall_ns = |work_us: f64| {
        let mut costs = with_cache_of_1_mb();
        // Next to nothing stays in the cache.
        (costs.working_set_kb, costs.stream_overlap, costs.cache_cores) = (10.0, 2.0, 8192.0);
        stall_in_rotation_ns(10, costs, work_us * 1e3, 0)
    };
    let turn_ns = 160.0 * 50.0;
    assert_near(stall_ns(10.0), turn_ns, 0.02);
    assert_near(stall_ns(30.0), 3.0 * turn_ns, 0.02);
    assert_near(stall_ns(800.0), stall_ns(80.0), 0.01);
}

#[test]
fn page_tables_that_the_shared_cache_has_lost_come_from_memory() {
    let mut costs = with_cache_of_1_mb();
    (costs.working_set_pages, costs.tlb_entries, costs.page_walk_ns) = (1024.0, 1.0, 0.0);
    // Those of the 32 others are twice as large as the cache.
    assert_near(stall_in_rotation_ns(33, costs, 10_000.0, 0), 1024.0 / 2.0 * 50.0, 0.01);
}

#[test]
fn a_fresh_page_is_written_at_the_pace_of_a_stream_from_memory() {
    let mut costs = plain_costs();
    costs.stream_overlap = 4.0;
    let mut simulation = simulation(Topology::flat(1, 1), costs);
    let end = start(&mut simulation, Spread, async |me| me.write_afresh(8192));
    simulation.run().unwrap();
    assert_eq!(end.get(), 128.0 * 90.0 / 4.0);
}
