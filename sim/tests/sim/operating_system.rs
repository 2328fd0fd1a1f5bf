use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::Placement::{Pinned, Remote, Spread};
use pgcurve_sim::{Io, Spin, Time, Topology, Transport};

use crate::{assert_near, plain_costs, simulation, start};

/// Mean value analysis of customers who think and then queue at one exponential server.
fn exact_throughput(customers: u32, think: f64, service: f64) -> f64 {
    let step = |(_, queue): (f64, f64), n: u32| {
        let response = service * (1.0 + queue);
        let throughput = f64::from(n) / (think + response);
        (throughput, throughput * response)
    };
    (1..=customers).fold((0.0, 0.0), step).0
}

#[test]
fn a_closed_queueing_network_has_its_exact_throughput() {
    for customers in [1, 4, 8, 16] {
        let mut simulation = simulation(Topology::flat(1, 16), plain_costs());
        let computer = simulation.computer().clone();
        let (server, waiting, served) =
            (computer.semaphore(1), computer.reason("queue"), Rc::new(Cell::new(0)));
        for index in 0..customers {
            let (mut random, served) = (computer.stream("customer", index.into()), served.clone());
            start(&mut simulation, Spread, async move |cpu| {
                loop {
                    cpu.sleep(Time::us(8.0 * random.exponential()), waiting).await;
                    cpu.wait(server, waiting).await;
                    cpu.compute(1000.0 * random.exponential());
                    cpu.post(server).await;
                    served.set(served.get() + 1);
                }
            });
        }
        computer.halt_at(Time::seconds(0.5));
        simulation.run().unwrap();
        assert_near(f64::from(served.get()) / 5e5, exact_throughput(customers, 8.0, 1.0), 0.01);
    }
}

#[test]
fn two_processes_on_one_cpu_share_it_in_slices() {
    let mut simulation = simulation(Topology::flat(1, 1), plain_costs());
    let ends = [(); 2].map(|()| start(&mut simulation, Spread, async |cpu| cpu.compute(100e6)));
    simulation.run().unwrap();
    assert_eq!(ends[0].get().max(ends[1].get()), 200e6);
    assert_near(ends[0].get().min(ends[1].get()), 200e6, 0.03);
}

#[test]
fn a_waiter_moves_to_an_idle_socket_at_the_next_tick() {
    let mut simulation = simulation(Topology::flat(2, 1), plain_costs());
    let first = simulation.spawn("process", Spread, |cpu| async move { cpu.compute(100e6) });
    let second = start(&mut simulation, pgcurve_sim::Placement::Beside(first), async |cpu| {
        cpu.compute(100e6)
    });
    simulation.run().unwrap();
    assert_eq!(second.get(), 104e6);
}

#[test]
fn a_sibling_thread_slows_a_burst_only_while_it_runs() {
    let mut costs = plain_costs();
    costs.smt_yield = 1.25;
    let mut simulation =
        simulation(Topology { threads_per_core: 2, ..Topology::flat(1, 1) }, costs);
    let long = start(&mut simulation, Pinned(0), async |cpu| cpu.compute(3000.0));
    let short = start(&mut simulation, Pinned(1), async |cpu| cpu.compute(1000.0));
    simulation.run().unwrap();
    assert_near(short.get(), 1600.0, 1e-5);
    assert_near(long.get(), 3600.0, 1e-5);
}

#[test]
fn a_full_socket_is_slower_by_its_crowding() {
    let mut costs = plain_costs();
    costs.crowding = 0.5;
    let mut simulation = simulation(Topology::flat(2, 3), costs);
    let ends = [0, 1, 2, 3]
        .map(|cpu| start(&mut simulation, Pinned(cpu), async |cpu| cpu.compute(1000.0)));
    simulation.run().unwrap();
    assert_eq!(ends.map(|end| end.get()), [1500.0, 1500.0, 1500.0, 1000.0]);
}

#[test]
fn a_cpu_that_has_slept_longer_wakes_more_slowly() {
    for (sleep_us, exit_us) in [(5.0, 1.0), (50.0, 10.0), (2000.0, 100.0)] {
        let mut costs = plain_costs();
        (costs.light_idle_exit_us, costs.idle_exit_us, costs.deep_idle_exit_us) =
            (1.0, 10.0, 100.0);
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        let asleep = simulation.computer().reason("asleep");
        start(&mut simulation, Spread, async move |cpu| {
            for _ in 0..20 {
                cpu.sleep(Time::us(sleep_us), asleep).await;
            }
            // The governor goes by the past, so even a short sleep now ends slowly.
            let before = cpu.now();
            cpu.sleep(Time::us(2.0), asleep).await;
            assert_eq!(cpu.now() - before, Time::us(2.0 + exit_us));
        });
        simulation.run().unwrap();
    }
}

#[test]
fn a_remote_client_pays_the_network_both_ways() {
    let mut simulation = simulation(Topology::flat(1, 1), plain_costs());
    let computer = simulation.computer().clone();
    let (requests, replies, reading) = (
        computer.socket(Transport::Network),
        computer.socket(Transport::Network),
        computer.reason("read"),
    );
    start(&mut simulation, Spread, async move |cpu| {
        cpu.send(replies, cpu.receive(requests, reading).await + 1).await
    });
    let ended = start(&mut simulation, Remote, async move |cpu| {
        cpu.send(requests, 41).await;
        assert_eq!(cpu.receive(replies, reading).await, 42);
    });
    simulation.run().unwrap();
    assert_eq!(ended.get(), 100e3);
}

#[test]
fn disks_serve_as_many_at_once_as_their_depth() {
    let mut costs = plain_costs();
    (costs.disk_depth, costs.disk_read_us) = (3.0, 1000.0);
    let mut simulation = simulation(Topology::flat(1, 1), costs);
    let reading = simulation.computer().reason("reading");
    for _ in 0..10 {
        start(&mut simulation, Spread, async move |cpu| {
            for _ in 0..3000 {
                cpu.perform(Io::Read, reading).await;
            }
        });
    }
    simulation.run().unwrap();
    assert_near(simulation.computer().now().as_seconds(), 10.0, 0.01);
    assert_near(simulation.computer().busy_seconds().data_disks, 10.0, 0.01);
}

#[test]
fn a_request_to_a_device_costs_its_process_time_in_the_kernel() {
    let mut costs = plain_costs();
    costs.io_call_us = 40.0;
    let mut simulation = simulation(Topology::flat(1, 1), costs);
    let reading = simulation.computer().reason("reading");
    start(&mut simulation, Spread, async move |cpu| {
        for _ in 0..100 {
            cpu.perform(Io::Read, reading).await;
        }
    });
    simulation.run().unwrap();
    assert_near(simulation.computer().busy_seconds().cpus, 100.0 * 40e-6, 0.001);
}

#[test]
fn a_wait_ends_at_its_timeout_or_at_a_post() {
    for (post_at_ns, expected_ns) in [(300.0, 300.0), (5000.0, 1000.0)] {
        let mut simulation = simulation(Topology::flat(1, 2), plain_costs());
        let (latch, waiting) =
            (simulation.computer().semaphore(0), simulation.computer().reason("waiting"));
        let ended = start(&mut simulation, Spread, async move |cpu| {
            cpu.wait_at_most(latch, Time::us(1.0), waiting).await
        });
        start(&mut simulation, Spread, async move |cpu| {
            cpu.compute(post_at_ns);
            cpu.post(latch).await;
        });
        simulation.run().unwrap();
        assert_eq!(ended.get(), expected_ns);
        assert_eq!(simulation.computer().semaphore_count(latch), u64::from(post_at_ns > 1000.0));
    }
}

#[test]
fn a_deadlock_says_what_each_process_waits_for() {
    let mut simulation = simulation(Topology::flat(1, 2), plain_costs());
    let computer = simulation.computer().clone();
    let (never, reason, flag) =
        (computer.semaphore(0), computer.reason("a lost post"), computer.padded_word("flag"));
    start(&mut simulation, Spread, async move |cpu| cpu.wait(never, reason).await);
    start(&mut simulation, Spread, async move |cpu| _ = cpu.spin(Spin::reading(flag, 1, 0)).await);
    let stuck = simulation.run().unwrap_err();
    assert!(!stuck.livelock);
    assert_eq!(stuck.processes, ["process 0 sleeps on a lost post", "process 1 spins on flag"]);
}

#[test]
fn a_livelock_ends_when_patience_does() {
    let mut simulation = simulation(Topology::flat(1, 1), plain_costs());
    simulation.set_patience(10_000);
    let flag = simulation.computer().padded_word("flag");
    start(&mut simulation, Spread, async move |cpu| while cpu.load(flag).await == 0 {});
    assert!(simulation.run().unwrap_err().livelock);
}
