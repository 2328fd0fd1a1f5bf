use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::Placement::Pinned;
use pgcurve_sim::{Coherence, Machine, Topology, TopologyError};

use crate::{assert_near, plain_costs, simulation, start};

/// Three sockets in a row, so that the ends are two hops apart.
fn chain() -> Topology {
    Topology { links: vec![(0, 1), (1, 2)], ..Topology::flat(3, 2) }
}

/// The time that the last of some accesses takes. Each is `(cpu, atomic)`, and they do not overlap.
pub fn last_access_ns(topology: Topology, accesses: &[(usize, bool)]) -> f64 {
    let mut simulation = simulation(topology, plain_costs());
    let word = simulation.computer().padded_word("word");
    let mut took = 0.0;
    for &(cpu, atomic) in accesses {
        let begins = simulation.computer().now().as_ns() + 1000.0;
        let ended = start(&mut simulation, Pinned(cpu), async move |cpu| {
            cpu.compute(1000.0);
            if atomic {
                cpu.fetch_add(word, 1).await
            } else {
                cpu.load(word).await
            };
        });
        simulation.run().unwrap();
        took = ended.get() - begins;
    }
    took
}

#[test]
fn two_cores_passing_a_line_pay_their_distance() {
    for (other, expected_ns) in [(0, 10.0), (1, 50.0), (2, 150.0), (4, 220.0)] {
        let passes = [(0, true), (other, true), (0, true), (other, true)];
        assert_eq!(last_access_ns(chain(), &passes), expected_ns);
    }
}

#[test]
fn a_shared_line_is_read_nearby_and_written_at_the_price_of_its_farthest_copy() {
    assert_eq!(last_access_ns(chain(), &[(0, true), (4, false), (4, false)]), 2.0);
    assert_eq!(last_access_ns(chain(), &[(0, true), (4, false), (5, false)]), 21.0);
    assert_eq!(last_access_ns(chain(), &[(0, true), (1, false), (0, true)]), 50.0);
    assert_eq!(last_access_ns(chain(), &[(0, true), (1, false), (4, false), (0, true)]), 220.0);
}

#[test]
fn a_broadcast_reaches_the_farthest_node_whoever_shares_the_line() {
    let topology = Topology { coherence: Coherence::Broadcast, ..chain() };
    assert_eq!(last_access_ns(topology, &[(0, true), (1, false), (0, true)]), 220.0);
}

#[test]
fn sharers_are_tracked_beyond_a_thousand_cores() {
    let accesses = [(0, true), (1100, false), (1, false), (1100, false)];
    assert_eq!(last_access_ns(Topology::flat(70, 16), &accesses), 2.0);
}

fn two_counters_ns(distance_bytes: u64) -> f64 {
    let mut simulation = simulation(Topology::flat(2, 1), plain_costs());
    let region = simulation.computer().allocate(128, 64);
    let ends = [0, 1].map(|index| {
        let counter = simulation.computer().word(region.at(index * distance_bytes), "counter");
        start(&mut simulation, Pinned(index as usize), async move |cpu| {
            cpu.compute(index as f64 * 500.0);
            for _ in 0..1000 {
                cpu.fetch_add(counter, 1).await;
                cpu.compute(1000.0);
            }
        })
    });
    simulation.run().unwrap();
    ends[0].get() / 1000.0 - 1000.0
}

#[test]
fn padded_counters_hit_and_falsely_shared_ones_miss_every_time() {
    assert_near(two_counters_ns(64), 10.0, 0.02);
    assert_near(two_counters_ns(8), 150.0, 0.002);
}

/// The time that a core takes to store to so many lines, which another socket has written.
fn stores_ns(costs: pgcurve_sim::Costs, lines: usize, fences: bool) -> f64 {
    let mut simulation = simulation(Topology::flat(2, 1), costs);
    let words = Vec::from_iter((0..lines).map(|_| simulation.computer().padded_word("word")));
    let [_, ended] = [0, 1].map(|index| {
        let words = words.clone();
        start(&mut simulation, Pinned(index), async move |cpu| {
            cpu.compute(index as f64 * 1e5);
            for word in words {
                cpu.store(word, 1).await;
            }
            if fences {
                cpu.fence();
            }
        })
    });
    simulation.run().unwrap();
    ended.get() - 1e5
}

#[test]
fn stores_miss_in_the_background_until_a_fence() {
    for (fences, expected_ns) in [(false, 8.0 * 2.0), (true, 150.0 + 7.0 * 150.0 / 4.0)] {
        assert_eq!(stores_ns(plain_costs(), 8, fences), expected_ns);
    }
}

#[test]
fn a_core_runs_ahead_of_its_stores_by_no_more_than_its_buffer() {
    let mut costs = plain_costs();
    costs.store_buffer_lines = 10.0;
    assert_eq!(stores_ns(costs, 100, false), 150.0 + (99.0 - 10.0) * 150.0 / 4.0);
}

#[test]
fn a_slow_store_holds_up_no_quick_one_while_the_buffer_has_room() {
    let mut costs = plain_costs();
    costs.one_hop_ns = 5000.0;
    let mut simulation = simulation(Topology::flat(2, 2), costs);
    let [far, near] = [(); 2].map(|()| simulation.computer().padded_word("word"));
    for (owner, word) in [(2, far), (1, near)] {
        start(&mut simulation, Pinned(owner), async move |cpu| _ = cpu.fetch_add(word, 1).await);
    }
    let ended = start(&mut simulation, Pinned(0), async move |cpu| {
        cpu.compute(1e5);
        cpu.store(far, 1).await;
        cpu.store(near, 1).await;
    });
    simulation.run().unwrap();
    assert_eq!(ended.get() - 1e5, 2.0 * 2.0);
}

#[test]
fn a_saturated_line_serves_one_request_in_each_occupancy() {
    let mut costs = plain_costs();
    costs.far_occupancy = 0.4;
    let mut simulation = simulation(Topology::flat(32, 1), costs);
    let counter = simulation.computer().padded_word("counter");
    for index in 0..32 {
        start(&mut simulation, Pinned(index), async move |cpu| {
            loop {
                cpu.fetch_add(counter, 1).await;
                cpu.compute(200.0);
            }
        });
    }
    simulation.computer().halt_at(pgcurve_sim::Time::ms(1.0));
    simulation.run().unwrap();
    // Now and then the line goes to a request that is still on its way.
    assert_near(1e6 / simulation.computer().peek(counter) as f64, 0.4 * 150.0, 0.04);
}

/// Additions in a millisecond by two sockets of so many cores, and the least that a core made.
fn additions(cores: usize, near_preference: f64) -> (f64, f64) {
    let mut costs = plain_costs();
    costs.near_preference = near_preference;
    let mut simulation = simulation(Topology::flat(2, cores), costs);
    let counter = simulation.computer().padded_word("counter");
    let counts = Rc::new(vec![Cell::new(0.0); 2 * cores]);
    for index in 0..2 * cores {
        let counts = counts.clone();
        start(&mut simulation, Pinned(index), async move |cpu| {
            loop {
                cpu.fetch_add(counter, 1).await;
                counts[index].set(counts[index].get() + 1.0);
                cpu.compute(200.0);
            }
        });
    }
    simulation.computer().halt_at(pgcurve_sim::Time::ms(1.0));
    simulation.run().unwrap();
    (counts.iter().map(Cell::get).sum(), counts.iter().map(Cell::get).fold(f64::MAX, f64::min))
}

#[test]
fn cores_beside_the_holder_are_served_in_batches_that_starve_nobody() {
    let ((one_by_one, _), (in_batches, least)) = (additions(16, 0.0), additions(16, 1.0));
    // Half of the transfers are far ones without batches, and those take three times as long.
    assert!(in_batches > 1.3 * one_by_one, "{in_batches} and {one_by_one}");
    assert!(least > 0.5 * in_batches / 32.0, "{least} of {in_batches}");
}

#[test]
fn an_impossible_topology_is_refused() {
    let error = |topology| Machine::new(topology, plain_costs()).unwrap_err();
    assert_eq!(error(Topology::flat(0, 4)), TopologyError::Zero("sockets"));
    assert_eq!(error(Topology::flat(usize::MAX, 4)), TopologyError::TooLarge);
    assert_eq!(
        error(Topology { links: vec![(0, 1)], ..chain() }),
        TopologyError::Disconnected(0, 2)
    );
    assert_eq!(
        error(Topology { links: vec![(0, 3)], ..chain() }),
        TopologyError::NoSuchNode { node: 3, last: 2 }
    );
}

#[test]
fn a_migratory_load_takes_a_changed_line_along_but_shares_an_unchanged_one() {
    let topology = || Topology { coherence: Coherence::Migratory, ..chain() };
    assert_eq!(last_access_ns(topology(), &[(0, true), (2, false), (2, true)]), 10.0);
    assert_eq!(last_access_ns(chain(), &[(0, true), (2, false), (2, true)]), 150.0);
    assert_eq!(last_access_ns(topology(), &[(0, true), (2, false), (4, false), (2, false)]), 2.0);
}

#[test]
fn loads_that_lead_nowhere_overlap_until_the_next_fence() {
    let time = |are_chained: bool| {
        let mut simulation = simulation(Topology::flat(2, 1), plain_costs());
        let words = [(); 3].map(|()| simulation.computer().padded_word("word"));
        start(&mut simulation, Pinned(0), async move |cpu| {
            for word in words {
                cpu.fetch_add(word, 1).await;
            }
        });
        let ended = start(&mut simulation, Pinned(1), async move |cpu| {
            cpu.compute(1000.0);
            for word in words {
                if are_chained { cpu.load(word) } else { cpu.glance(word) }.await;
            }
            cpu.fence();
        });
        simulation.run().unwrap();
        ended.get() - 1000.0
    };
    let miss_ns = last_access_ns(Topology::flat(2, 1), &[(0, true), (1, false)]);
    assert_eq!(time(true), 3.0 * miss_ns);
    assert!((miss_ns..1.5 * miss_ns).contains(&time(false)), "{}", time(false));
}

#[test]
fn a_foreseen_miss_overlaps_with_its_neighbours_and_with_the_work_before_it() {
    let stall_ns = |work_ns: f64| {
        let mut costs = plain_costs();
        (costs.memory_ns, costs.stream_overlap) = (100.0, 4.0);
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        let word = simulation.computer().padded_word("word");
        let ended = start(&mut simulation, Pinned(0), async move |cpu| {
            let last_at = cpu.now();
            cpu.compute(work_ns);
            cpu.turn().await;
            cpu.load_foreseen(word, last_at);
        });
        simulation.run().unwrap();
        ended.get() - work_ns
    };
    assert_eq!([0.0, 10.0, 40.0].map(stall_ns), [25.0, 15.0, 0.0]);
}

#[test]
fn only_lines_that_have_been_written_queue_for_a_link() {
    let last_arrival_ns = |are_written: bool, link_ns: f64| {
        let mut costs = plain_costs();
        costs.link_ns = link_ns;
        let mut simulation = simulation(Topology::flat(2, 3), costs);
        let words = [(); 3].map(|()| simulation.computer().padded_word("word"));
        start(&mut simulation, Pinned(0), async move |cpu| {
            for word in words {
                _ = if are_written { cpu.fetch_add(word, 1).await } else { cpu.load(word).await };
            }
        });
        simulation.run().unwrap();
        let begins = simulation.computer().now().as_ns();
        let ends = [0, 1, 2].map(|reader| {
            start(&mut simulation, Pinned(3 + reader), async move |cpu| {
                cpu.load(words[reader]).await;
            })
        });
        simulation.run().unwrap();
        ends.iter().map(|ended| ended.get() - begins).fold(0.0, f64::max)
    };
    let queued_ns = |written| last_arrival_ns(written, 2000.0) - last_arrival_ns(written, 1000.0);
    // The last of three lines waits for the other two, so it feels a slower link twice.
    assert_eq!([true, false].map(queued_ns).map(f64::round), [2000.0, 0.0]);
}
