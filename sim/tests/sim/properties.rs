//! What must hold for any machine and any crowd of processes.

use std::collections::BTreeSet;

use pgcurve_sim::{Activity, Costs, Machine, Placement, Simulation, Spin, Stream, Time, Topology};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::coherence::last_access_ns;
use crate::{plain_costs, simulation, start};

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
    fn no_cpu_runs_two_processes_at_once(topology in topologies(), processes in 1..30u64, seed: u64) {
        let (mut simulation, _) = crowd(topology, processes, seed);
        simulation.computer().start_timeline();
        simulation.run().unwrap();
        let spans = simulation.computer().take_timeline().spans;
        let on_cpu = |span: &pgcurve_sim::Span| match span.activity {
            Activity::Running(cpu) => Some((cpu, span.start, span.end)),
            _ => None,
        };
        let mut turns: Vec<_> = spans.iter().filter_map(on_cpu).collect();
        turns.sort();
        prop_assert!(turns.len() >= processes as usize);
        prop_assert!(turns.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].2 <= pair[1].1));
    }

    #[test]
    fn an_access_hits_exactly_when_the_protocol_has_left_its_core_a_copy(
        topology in topologies(),
        accesses in prop::collection::vec((0..100usize, prop::bool::weighted(0.3)), 1..12),
    ) {
        let accesses: Vec<_> = accesses.iter().map(|&(cpu, writes)| (cpu % topology.cpus(), writes)).collect();
        let mut copies = BTreeSet::new();
        for (done, &(cpu, writes)) in accesses.iter().enumerate() {
            let core = cpu / topology.threads_per_core;
            let hits = copies.contains(&core) && (!writes || copies.len() == 1);
            let took_ns = last_access_ns(topology.clone(), &accesses[..=done]);
            prop_assert_eq!(took_ns < plain_costs().atomic_cycles + 1.0, hits);
            copies.retain(|_| !writes);
            copies.insert(core);
        }
    }

    #[test]
    fn the_kernels_retry_loop_is_the_processes_own(topology in topologies(), processes in 1..20u64, seed: u64) {
        let run = |in_kernel: bool| {
            let mut simulation = simulation(topology.clone(), Costs::default());
            let word = simulation.computer().padded_word("count");
            for index in 0..processes {
                let mut random = Stream::new(seed, "process", index);
                start(&mut simulation, Placement::Spread, async move |cpu| {
                    for _ in 0..ROUNDS {
                        cpu.compute(100.0 * random.exponential());
                        let unless = random.below(8);
                        match in_kernel {
                            true => cpu.add_unless(word, 3, unless).await,
                            false => cpu.update(word, |old| if old & unless == 0 { old + 3 } else { old }).await,
                        };
                    }
                });
            }
            simulation.run().unwrap();
            simulation.fingerprint()
        };
        prop_assert_eq!(run(true), run(false));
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
