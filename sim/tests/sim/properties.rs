//! What must hold for any machine and any crowd of processes.

use pgcurve_sim::{Costs, Machine, Placement, Simulation, Spin, Stream, Time, Topology};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ROUNDS: u64 = 40;

/// Processes that sleep, spin, post and count, on a machine that preempts them often.
fn crowd(topology: Topology, processes: u64, seed: u64) -> (Simulation, [pgcurve_sim::Word; 2]) {
    let mut costs = Costs::default();
    (costs.tick_ms, costs.time_slice_ms) = (0.01, 0.005);
    let mut simulation = Simulation::new(&Machine::new(topology, costs).unwrap(), seed);
    let computer = simulation.computer().clone();
    let [lock, guarded, atomic] =
        ["lock", "guarded", "atomic"].map(|name| computer.padded_word(name));
    let (semaphore, asleep) = (computer.semaphore(2), computer.reason("asleep"));
    for index in 0..processes {
        let mut random = computer.stream("process", index);
        simulation.spawn("process", Placement::Spread, |cpu| async move {
            for _ in 0..ROUNDS {
                cpu.compute(2000.0 * random.exponential());
                while cpu.spin(Spin::swapping(lock, 1).at_most(200)).await.0.is_none() {
                    cpu.sleep(Time::us(5.0), asleep).await;
                }
                let seen = cpu.load(guarded).await;
                cpu.store(guarded, seen + 1).await;
                cpu.store(lock, 0).await;
                cpu.wait(semaphore, asleep).await;
                cpu.fetch_add(atomic, 1).await;
                cpu.post(semaphore).await;
            }
            cpu.sleep(Time::seconds(1e3), asleep).await;
        });
    }
    (simulation, [guarded, atomic])
}

fn topologies() -> impl Strategy<Value = Topology> {
    (1..4usize, 1..3usize, 1..4usize, 1..3usize).prop_map(
        |(sockets, caches_per_node, cores, threads_per_core)| Topology {
            caches_per_node,
            threads_per_core,
            ..Topology::flat(sockets, cores)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_update_is_lost_and_every_tick_is_booked(topology in topologies(), processes in 1..30u64, seed: u64, disturbed: bool) {
        let (mut simulation, counters) = crowd(topology, processes, seed);
        if disturbed {
            simulation.disturb(0.05, Time::us(50.0));
        }
        let computer = simulation.computer().clone();
        computer.halt_at(Time::seconds(1.0));
        simulation.run().unwrap();
        prop_assert_eq!(counters.map(|counter| computer.peek(counter)), [processes * ROUNDS; 2]);
        let booked: f64 = computer.time_spent("process").iter().map(|part| part.1).sum();
        prop_assert!((booked - processes as f64).abs() < 1e-9);
    }

    #[test]
    fn a_seed_decides_the_run_even_if_it_is_paused(topology in topologies(), processes in 1..30u64, seed: u64) {
        let fingerprint = |seed, pause| {
            let (mut simulation, _) = crowd(topology.clone(), processes, seed);
            if pause {
                simulation.computer().halt_at(Time::seconds(1.0));
                simulation.run().unwrap();
            }
            simulation.run().unwrap();
            simulation.fingerprint()
        };
        prop_assert_eq!(fingerprint(seed, false), fingerprint(seed, true));
        prop_assert_ne!(fingerprint(seed, false), fingerprint(seed ^ 1, false));
    }
}

#[test]
fn random_streams_keep_their_values() {
    let first = |seed, purpose, index| Stream::new(seed, purpose, index).bits();
    assert_eq!(
        [first(1, "a", 0), first(2, "a", 0), first(1, "b", 0), first(1, "a", 1)],
        [10132855182590655957, 5541969699447334310, 9492208601313031334, 5843990387577296494]
    );
}
