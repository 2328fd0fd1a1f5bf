//! What messages, wake-ups, moves and data cost, each against a sum worked out by hand.

use pgcurve_sim::Placement::{self, Beside, Pinned, Remote, Spread};
use pgcurve_sim::{Costs, Reason, Time, Topology, Transport};

use crate::{assert_near, plain_costs, simulation, start};

/// Nanoseconds for each of many round trips, of each of `clients` pairs. The servers are on CPU 0.
fn round_trip(costs: Costs, transport: Transport, client: Placement, clients: u32) -> f64 {
    const TRIPS: u32 = 1000;
    let mut simulation = simulation(Topology::flat(2, 1), costs);
    let computer = simulation.computer().clone();
    computer.limit_remote_cpus(1);
    let reading = computer.reason("read");
    let mut ends = Vec::new();
    for _ in 0..clients {
        let [requests, replies] = [(); 2].map(|()| computer.socket(transport));
        start(&mut simulation, Pinned(0), async move |cpu| {
            for _ in 0..TRIPS {
                cpu.send(replies, cpu.receive(requests, reading).await).await;
            }
        });
        ends.push(start(&mut simulation, client, async move |cpu| {
            for _ in 0..TRIPS {
                cpu.compute(1000.0);
                cpu.send(requests, 0).await;
                cpu.receive(replies, reading).await;
            }
        }));
    }
    simulation.run().unwrap();
    ends.iter().map(|end| end.get()).fold(0.0, f64::max) / f64::from(TRIPS)
}

#[test]
fn loopback_pays_the_stack_at_both_ends_of_both_messages() {
    let mut costs = plain_costs();
    (costs.socket_ns, costs.tcp_ns) = (100.0, 500.0);
    assert_near(round_trip(costs.clone(), Transport::Unix, Pinned(1), 1), 1400.0, 1e-3);
    assert_near(round_trip(costs, Transport::Loopback, Pinned(1), 1), 3400.0, 1e-3);
}

#[test]
fn remote_clients_are_limited_by_the_servers_interrupts_or_by_their_own_cpu() {
    let mut costs = plain_costs();
    (costs.network_us, costs.remote_speed) = (1.0, 100.0);
    (costs.tcp_ns, costs.interface_ns) = (500.0, 1500.0);
    assert_near(round_trip(costs, Transport::Network, Remote, 20), 20.0 * 4000.0, 0.01);
    let mut costs = plain_costs();
    (costs.network_us, costs.remote_speed) = (1.0, 0.5);
    assert_near(round_trip(costs, Transport::Network, Remote, 20), 20.0 * 2000.0, 0.01);
}

#[test]
fn a_guest_wakes_more_slowly_and_its_kernel_takes_longer() {
    let mut costs = plain_costs();
    (costs.guest, costs.socket_ns, costs.kernel_year) = (1.0, 100.0, 2020.0);
    (costs.guest_kernel_factor, costs.guest_signal_ns, costs.guest_wake_us) = (2.0, 300.0, 5.0);
    let expected = 1000.0 + 4.0 * 200.0 + 2.0 * (300.0 + 5000.0);
    assert_near(round_trip(costs, Transport::Unix, Pinned(1), 1), expected, 1e-3);
}

#[test]
fn a_guest_pays_for_resuming_only_where_a_cpu_was_idle() {
    let added = |cpu| {
        let [free, dear] = [0.0, 7000.0].map(|ns| {
            let mut costs = plain_costs();
            (costs.guest, costs.guest_resume_ns) = (1.0, ns);
            round_trip(costs, Transport::Unix, Pinned(cpu), 1)
        });
        dear - free
    };
    assert_near(added(1), 2.0 * 7000.0, 0.01);
    assert!(added(0) < 0.01 * 7000.0, "{}", added(0));
}

#[test]
fn a_guests_code_is_slower_after_a_long_sleep_until_it_has_warmed_up_but_its_loops_are_not() {
    let time = |guest: f64, sleep_us: f64, work: fn(&pgcurve_sim::Cpu)| {
        let mut costs = plain_costs();
        (costs.guest, costs.guest_chill) = (guest, 2.0);
        (costs.guest_signal_ns, costs.guest_wake_us, costs.guest_halt_us) = (0.0, 0.0, 0.0);
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        let ended = start(&mut simulation, Pinned(0), async move |cpu| {
            cpu.sleep(Time::us(sleep_us), Reason::SPIN).await;
            work(cpu);
        });
        simulation.run().unwrap();
        ended.get() - 1e3 * sleep_us
    };
    assert_near(time(1.0, 20_000.0, |cpu| cpu.compute(1e4)), 3e4, 1e-3);
    assert_near(time(1.0, 1.0, |cpu| cpu.compute(1e4)), 1e4, 0.01);
    assert_near(time(1.0, 20_000.0, |cpu| cpu.compute(1e8)), 1e8, 0.01);
    assert_near(time(1.0, 20_000.0, |cpu| cpu.compute_in_loops(1e4)), 1e4, 1e-3);
    assert_near(time(0.0, 20_000.0, |cpu| cpu.compute(1e4)), 1e4, 1e-3);
}

#[test]
fn the_kernels_lines_move_only_between_cores() {
    let mut costs = plain_costs();
    (costs.task_lines, costs.message_lines) = (3.0, 2.0);
    assert_near(round_trip(costs.clone(), Transport::Unix, Pinned(0), 1), 1000.0, 1e-2);
    // Each way the sleeper's lines, its run queue and the buffer go to the waker and come back.
    let transfers = 2.0 * 2.0 * (3.0 + 1.0 + 2.0);
    assert_near(round_trip(costs, Transport::Unix, Pinned(1), 1), 1000.0 + transfers * 150.0, 0.05);
}

#[test]
fn an_old_governor_slows_a_pair_on_two_cpus_but_not_on_one() {
    let mut costs = plain_costs();
    (costs.kernel_year, costs.idle_clock, costs.socket_ns) = (2011.0, 0.5, 10_000.0);
    let time = |client| round_trip(costs.clone(), Transport::Unix, client, 1);
    assert_near(time(Pinned(0)), 41_000.0, 1e-3);
    // Each CPU is busy half of the time, and so has three quarters of the clock.
    assert_near(time(Pinned(1)), 41_000.0 / 0.75, 0.02);
}

#[test]
fn a_move_costs_the_working_set_from_where_it_lies() {
    let mut costs = plain_costs();
    (costs.working_set_kb, costs.stream_overlap) = (10.0, 2.0);
    let mut simulation = simulation(Topology::flat(2, 1), costs);
    let hog = simulation.spawn("hog", Spread, |cpu| async move {
        cpu.sleep(Time::us(1.0), Reason::CPU).await;
        cpu.compute(100e6);
    });
    let asleep = simulation.computer().reason("asleep");
    start(&mut simulation, Beside(hog), async move |cpu| {
        // It wakes behind the hog, and the next tick moves it to the other socket.
        cpu.sleep(Time::us(10.0), asleep).await;
        let before = cpu.now();
        cpu.compute(50_000.0);
        // 160 lines, two at a time. A load is 8 ns quicker than the 150 ns of an atomic operation.
        assert_near((cpu.now() - before).as_ns(), 50_000.0 + 80.0 * 142.0, 1e-3);
    });
    simulation.run().unwrap();
}

#[test]
fn the_last_cores_of_a_hybrid_socket_are_slower() {
    let mut costs = plain_costs();
    (costs.small_cores, costs.small_core_speed) = (2.0, 0.5);
    let mut simulation = simulation(Topology::flat(1, 3), costs);
    let ends =
        [0, 1, 2].map(|cpu| start(&mut simulation, Pinned(cpu), async |cpu| cpu.compute(1000.0)));
    simulation.run().unwrap();
    assert_eq!(ends.map(|end| end.get()), [1000.0, 2000.0, 2000.0]);
}

#[test]
fn data_beyond_the_caches_costs_memory_and_beyond_the_tlb_a_walk() {
    let time = |among_mb: f64, has_huge_pages: bool| {
        let mut costs = plain_costs();
        (costs.shared_cache_mb, costs.tlb_entries, costs.heap_overlap, costs.page_walk_ns) =
            (16.0, 4096.0, 1.0, 40.0);
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        if has_huge_pages {
            simulation.computer().use_huge_pages();
        }
        let ended =
            start(&mut simulation, Spread, async move |cpu| cpu.read_data(10.0, among_mb * 1024.0));
        simulation.run().unwrap();
        ended.get()
    };
    assert_eq!([time(16.0, false), time(64.0, true), time(64.0, false)], [0.0, 675.0, 705.0]);
}

#[test]
fn a_link_carries_one_line_at_a_time() {
    let mut costs = plain_costs();
    costs.link_ns = 100.0;
    let mut simulation = simulation(Topology::flat(2, 8), costs);
    let computer = simulation.computer().clone();
    let words: Vec<_> = (0..8).map(|_| computer.padded_word("word")).collect();
    let owned = words.clone();
    start(&mut simulation, Pinned(0), async move |cpu| {
        for word in owned {
            cpu.fetch_add(word, 1).await;
        }
    });
    let take = |(cpu, word)| {
        start(&mut simulation, Pinned(cpu), async move |cpu| {
            cpu.compute(10_000.0);
            cpu.fetch_add(word, 1).await;
        })
    };
    let ends: Vec<_> = (8..).zip(words).map(take).collect();
    simulation.run().unwrap();
    assert_eq!(
        ends.iter().map(|end| end.get()).fold(0.0, f64::max),
        10_000.0 + 150.0 + 7.0 * 100.0
    );
}

#[test]
fn one_long_sleep_among_short_ones_does_not_deepen_them() {
    let mean_exit_ns = |long_in_six: u32| {
        let mut costs = plain_costs();
        costs.deep_idle_exit_us = 100.0;
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        start(&mut simulation, Pinned(0), async move |cpu| {
            for turn in 0..600 {
                let us = if turn % 6 < long_in_six { 3900.0 } else { 10.0 };
                cpu.sleep(Time::us(us), Reason::SPIN).await;
            }
        });
        simulation.run().unwrap();
        let spent = simulation.computer().time_spent("process");
        spent.iter().find(|spent| spent.0 == "Waking").map_or(0.0, |spent| spent.1 * 1e9 / 600.0)
    };
    assert_eq!(mean_exit_ns(1), 0.0);
    assert_near(mean_exit_ns(5), 100_000.0, 0.01);
}

#[test]
fn a_remote_client_pays_nothing_for_the_servers_hypervisor() {
    let mut costs = plain_costs();
    (costs.network_us, costs.remote_speed, costs.socket_ns) = (1.0, 0.1, 500.0);
    (costs.guest, costs.guest_unassisted, costs.guest_unassisted_factor) = (1.0, 1.0, 2.0);
    assert_near(round_trip(costs, Transport::Network, Remote, 20), 20.0 * 20_000.0, 0.01);
}

#[test]
fn loops_gain_less_from_a_second_thread_even_if_it_comes_and_goes_in_their_midst() {
    let mut costs = plain_costs();
    (costs.smt_yield, costs.smt_loop_share) = (1.6, 5.0 / 12.0);
    let topology = Topology { threads_per_core: 2, ..Topology::flat(1, 1) };
    let mut simulation = simulation(topology, costs);
    let looping = start(&mut simulation, Pinned(0), async |cpu| cpu.compute_in_loops(3000.0));
    let plain = start(&mut simulation, Pinned(1), async |cpu| {
        cpu.sleep(Time::ns(1000.0), Reason::SPIN).await;
        cpu.compute(1280.0);
    });
    simulation.run().unwrap();
    // Side by side, plain code takes 1.25 times as long, and loops 1.6 times.
    assert_near(plain.get(), 1000.0 + 1600.0, 1e-3);
    assert_near(looping.get(), 1000.0 + 1600.0 + 1000.0, 1e-3);
}

#[test]
fn an_old_kernel_wakes_the_sleepers_of_one_semaphore_set_in_turn() {
    let last_post_ns = |year: f64| {
        let mut costs = plain_costs();
        (costs.semop_ns, costs.task_lines, costs.kernel_year) = (10_000.0, 1.0, year);
        costs.idle_clock = 1.0;
        let mut simulation = simulation(Topology::flat(1, 8), costs);
        simulation.computer().use_system_v_semaphores();
        let ends = [0, 1, 2, 3].map(|pair| {
            let semaphore = simulation.computer().semaphore(0);
            start(&mut simulation, Pinned(pair), async move |cpu| {
                cpu.wait(semaphore, Reason::SPIN).await
            });
            start(&mut simulation, Pinned(4 + pair), async move |cpu| {
                cpu.compute(1e6);
                cpu.post(semaphore).await;
            })
        });
        simulation.run().unwrap();
        ends.iter().map(|end| end.get() - 1e6).fold(0.0, f64::max)
    };
    assert_near(last_post_ns(2016.0), 10_000.0, 0.05);
    assert_near(last_post_ns(2011.0), 40_000.0, 0.05);
}

#[test]
fn only_an_older_kernel_lets_a_sleeper_pass_those_that_were_woken_before_it() {
    let end_of_last_ns = |year: f64| {
        let mut costs = plain_costs();
        costs.kernel_year = year;
        let mut simulation = simulation(Topology::flat(1, 1), costs);
        // The last to wake slept while the others used the CPU.
        let ends =
            [0.0, 1e6, 1e6, 1e6].into_iter().zip([3.0, 0.0, 1.0, 2.0]).map(|(used, place)| {
                start(&mut simulation, Pinned(0), async move |cpu| {
                    cpu.compute(used);
                    cpu.turn().await;
                    cpu.sleep(Time::us(50_000.0 + place) - cpu.now(), Reason::SPIN).await;
                    cpu.compute(1e5);
                })
            });
        let last = Vec::from_iter(ends).remove(0);
        simulation.run().unwrap();
        last.get() - 5e7
    };
    assert_near(end_of_last_ns(2023.0), 2e5, 0.05);
    assert_near(end_of_last_ns(2024.0), 4e5, 0.05);
}
