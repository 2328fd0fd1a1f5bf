//! Each shortcut against its step-by-step twin.

use pgcurve_sim::Placement::Pinned;
use pgcurve_sim::{Cpu, Spin, Time, Topology, Word};

use crate::{assert_near, plain_costs, simulation, start};

const PAUSE_CYCLES: f64 = 10.0;

async fn poll(cpu: &Cpu, lock: Word, read_first: bool) {
    while (read_first && cpu.load(lock).await == 1) || cpu.swap(lock, 1).await == 1 {
        cpu.run_cycles(PAUSE_CYCLES);
    }
}

async fn park(cpu: &Cpu, lock: Word, read_first: bool) {
    if !read_first {
        cpu.spin(Spin::swapping(lock, 1)).await;
        return;
    }
    loop {
        cpu.spin(Spin::reading(lock, 1, 1)).await;
        if cpu.swap(lock, 1).await == 0 {
            return;
        }
    }
}

fn acquisitions(threads: usize, read_first: bool, parks: bool) -> f64 {
    let mut simulation = simulation(Topology::flat(4, 4), plain_costs());
    let (lock, count) =
        (simulation.computer().padded_word("lock"), simulation.computer().padded_word("count"));
    for index in 0..threads {
        start(&mut simulation, Pinned(index), async move |cpu| {
            loop {
                if parks {
                    park(cpu, lock, read_first).await
                } else {
                    poll(cpu, lock, read_first).await
                }
                cpu.computer().poke(count, cpu.computer().peek(count) + 1);
                cpu.compute(1000.0);
                cpu.store(lock, 0).await;
                cpu.compute(300.0);
            }
        });
    }
    simulation.computer().halt_at(Time::ms(10.0));
    simulation.run().unwrap();
    simulation.computer().peek(count) as f64
}

#[test]
fn parked_spinners_get_the_lock_as_often_as_polling_ones() {
    for (threads, read_first) in
        [(2, false), (2, true), (8, false), (8, true), (16, false), (16, true)]
    {
        assert_near(
            acquisitions(threads, read_first, true),
            acquisitions(threads, read_first, false),
            0.06,
        );
    }
}

#[test]
fn a_parked_spinner_gives_up_when_a_polling_one_would() {
    let mut simulation = simulation(Topology::flat(1, 1), plain_costs());
    let flag = simulation.computer().padded_word("flag");
    let ended = start(&mut simulation, Pinned(0), async move |cpu| {
        assert_eq!(cpu.spin(Spin::reading(flag, 1, 0).at_most(1000)).await, (None, 1000));
    });
    simulation.run().unwrap();
    assert_near(ended.get(), 90.0 + 999.0 * (2.0 + PAUSE_CYCLES), 0.002);
}

/// Another socket writes 40 words that lie 32 bytes apart, and then they are scanned.
fn scan_ns(overlap: f64, link_ns: f64, stepwise: bool) -> f64 {
    let mut costs = plain_costs();
    (costs.scan_overlap, costs.link_ns) = (overlap, link_ns);
    let mut simulation = simulation(Topology::flat(2, 1), costs);
    if stepwise {
        simulation.disturb(0.0, Time::us(1.0));
    }
    let array = simulation.computer().allocate(40 * 32, 64);
    let words: Vec<Word> =
        (0..40).map(|index| simulation.computer().word(array.at(index * 32), "item")).collect();
    let written = words.clone();
    start(&mut simulation, Pinned(0), async move |cpu| {
        for (value, word) in (1..).zip(written) {
            cpu.store(word, value).await;
        }
    });
    let ended = start(&mut simulation, Pinned(1), async move |cpu| {
        cpu.compute(1e5);
        let (mut scan, mut sum) = (cpu.scan().await, 0);
        for word in words {
            sum += scan.load(word).await;
        }
        scan.finish(0.0);
        assert_eq!(sum, 820);
    });
    simulation.run().unwrap();
    ended.get() - 1e5
}

#[test]
fn a_bulk_scan_costs_what_its_loads_would_over_the_overlap() {
    assert_near(scan_ns(1.0, 0.0, false), scan_ns(1.0, 0.0, true), 0.02);
    assert_near(scan_ns(4.0, 0.0, false), scan_ns(1.0, 0.0, true) / 4.0, 0.02);
}

#[test]
fn a_scan_does_not_queue_behind_its_own_misses_on_a_link_that_keeps_up() {
    assert_near(scan_ns(1.0, 30.0, false), scan_ns(1.0, 30.0, true), 0.02);
    assert_near(scan_ns(2.0, 30.0, false), scan_ns(2.0, 0.0, false), 0.02);
}

/// Sixteen threads take turns at adding to a hot word and to one of many quiet ones. Returns the
/// rounds that they made, and the run's fingerprint.
fn rounds(pause_ns: f64, as_one_step: bool, leads: bool) -> (f64, u64) {
    let mut topology = Topology::flat(2, 4);
    topology.threads_per_core = 2;
    let mut simulation = simulation(topology, plain_costs());
    let computer = simulation.computer().clone();
    if leads {
        computer.allow_shortcuts();
    }
    let words: Vec<Word> = (0..257).map(|_| computer.padded_word("count")).collect();
    for index in 0..16 {
        let (words, mut random) = (words.clone(), computer.stream("test", index as u64));
        start(&mut simulation, Pinned(index), async move |cpu| {
            loop {
                for word in [words[0], words[1 + random.below(256) as usize]] {
                    cpu.compute(pause_ns * random.uniform());
                    if as_one_step {
                        cpu.add_unless_after(20.0, word, 1, 0).await;
                    } else {
                        cpu.run_cycles(20.0);
                        cpu.update(word, |count| count + 1).await;
                    }
                }
            }
        });
    }
    computer.halt_at(Time::ms(20.0));
    simulation.run().unwrap();
    let [hot, quiet]: [u64; 2] =
        [&words[..1], &words[1..]].map(|words| words.iter().map(|&word| computer.peek(word)).sum());
    assert!((hot - 16..=hot).contains(&quiet), "an addition was lost");
    (hot as f64, simulation.fingerprint())
}

#[test]
fn a_retry_loop_as_one_step_is_the_same_run_as_its_accesses() {
    for pause_ns in [0.0, 2000.0] {
        assert_eq!(rounds(pause_ns, true, false), rounds(pause_ns, false, false));
    }
}

/// At least 15,000 rounds are counted, whose own scatter is below 1%.
#[test]
fn leads_change_the_order_of_accesses_and_not_the_throughput() {
    for pause_ns in [0.0, 2000.0, 20_000.0] {
        let (leading, in_order) = (rounds(pause_ns, true, true), rounds(pause_ns, true, false));
        assert_near(leading.0, in_order.0, 0.02);
        assert_ne!(leading.1, in_order.1);
    }
}

/// Another socket sets some of 100 words in a column. Then the first 90 are scanned, and with each
/// that is set, a word of a second column. Returns the time and the transfers.
fn column_scan(by_line: bool) -> (f64, u64) {
    let mut simulation = simulation(Topology::flat(2, 1), plain_costs());
    let computer = simulation.computer().clone();
    computer.allow_shortcuts();
    let columns = std::rc::Rc::new(
        [4, 8].map(|stride| computer.column(computer.allocate(800, 64), stride, 100, "item")),
    );
    let written = columns.clone();
    start(&mut simulation, Pinned(0), async move |cpu| {
        for index in 0..100 {
            cpu.store(written[0].word(index), u64::from(index % 31 == 0)).await;
            cpu.store(written[1].word(index), 1).await;
        }
    });
    let ended = start(&mut simulation, Pinned(1), async move |cpu| {
        cpu.compute(1e5);
        let (mut scan, [keys, details]) = (cpu.scan().await, &*columns);
        if by_line {
            scan.pass(keys, 90);
            scan.pass_where(details, 90, keys, |key| key != 0);
        } else {
            for index in 0..90 {
                if scan.load(keys.word(index)).await != 0 {
                    scan.load(details.word(index)).await;
                }
            }
        }
        scan.finish(500.0);
    });
    simulation.run().unwrap();
    (ended.get(), computer.take_traffic().lines[0].transfers)
}

#[test]
fn a_column_costs_what_a_scan_of_its_words_would() {
    assert_eq!(column_scan(true), column_scan(false));
    // Six lines of sixteen keys, and the details of three keys.
    assert_eq!(column_scan(true).1, 9);
}

/// Eight threads hold one lock for 0.5 us after every 400 us or so. Returns how often one found it
/// taken, as a share of its attempts.
fn share_found_taken(by_swap: bool) -> f64 {
    let mut simulation = simulation(Topology::flat(1, 8), plain_costs());
    let computer = simulation.computer().clone();
    computer.allow_shortcuts();
    let (lock, counts) =
        (computer.padded_word("lock"), [(); 2].map(|()| computer.padded_word("n")));
    for index in 0..8 {
        let mut random = computer.stream("test", index as u64);
        start(&mut simulation, Pinned(index), async move |cpu| {
            for _ in 0..20_000 {
                cpu.compute(4e5 * random.exponential());
                cpu.turn().await;
                let found = match by_swap {
                    true => cpu.swap(lock, 1).await,
                    false => cpu.add_unless(lock, 1, 1).await,
                };
                if found == 0 {
                    cpu.compute(500.0);
                    cpu.store(lock, 0).await;
                }
                cpu.increase(counts[found as usize], 1).await;
            }
        });
    }
    simulation.run().unwrap();
    computer.peek(counts[1]) as f64 / 160_000.0
}

#[test]
fn leads_hide_no_conflict_on_a_quiet_lock() {
    // Each of seven others has it for its 500 ns, and about one transfer.
    for by_swap in [true, false] {
        assert_near(share_found_taken(by_swap), 7.0 * 550.0 / 4e5, 0.15);
    }
}

/// One core shares a line and then stores to it, 20 us ahead of the present. Another reads it before.
#[test]
fn nobody_waits_for_a_transfer_that_a_leading_process_has_booked_for_later() {
    let mut simulation = simulation(Topology::flat(1, 3), plain_costs());
    simulation.computer().allow_shortcuts();
    let word = simulation.computer().padded_word("quiet");
    start(&mut simulation, Pinned(0), async move |cpu| _ = cpu.store(word, 1).await);
    start(&mut simulation, Pinned(1), async move |cpu| {
        cpu.compute(1e4);
        cpu.load(word).await;
        cpu.compute(2e6);
        cpu.turn().await;
        cpu.compute(2e4);
        cpu.store(word, 2).await;
    });
    let ended = start(&mut simulation, Pinned(2), async move |cpu| {
        cpu.compute(2.015e6);
        cpu.turn().await;
        assert_eq!(cpu.load(word).await, 2);
    });
    simulation.run().unwrap();
    assert_near(ended.get() - 2.015e6, 42.0, 0.01);
}
