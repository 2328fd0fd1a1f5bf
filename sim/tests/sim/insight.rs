//! Traffic counts, waivers, the ledger and confinement.

use pgcurve_sim::Placement::{Pinned, Spread};
use pgcurve_sim::{Confinement, Machine, Reason, Simulation, Time, Topology};

use crate::{assert_near, plain_costs, simulation, start};

/// Two sockets take turns, 50 times each, at fields that lie `gap` bytes apart.
fn taking_turns(gap: u64, waived: bool) -> Simulation {
    let mut simulation = simulation(Topology::flat(2, 1), plain_costs());
    let computer = simulation.computer().clone();
    if waived {
        computer.waive("first");
    }
    let place = computer.allocate(128, 64);
    let first = computer.word(place, "first");
    let second = if gap == 0 { first } else { computer.word(place.at(gap), "second") };
    for (cpu, word) in [first, second].into_iter().enumerate() {
        start(&mut simulation, Pinned(cpu), async move |me| {
            me.compute(5000.0 * cpu as f64);
            for _ in 0..50 {
                me.fetch_add(word, 1).await;
                me.compute(10_000.0);
            }
        });
    }
    simulation.run().unwrap();
    simulation
}

#[test]
fn transfers_are_counted_by_field_and_false_sharing_is_told_from_true() {
    for (gap, fields, falsely) in [(0, &["first"][..], 0), (8, &["first", "second"], 99)] {
        let traffic = taking_turns(gap, false).computer().take_traffic();
        let line = &traffic.lines[0];
        assert_eq!(
            (line.fields.join(" "), line.transfers, line.across_sockets, line.false_sharing),
            (fields.join(" "), 99, 99, falsely)
        );
        assert_eq!(traffic.between, [[0, 50], [49, 0]]);
        assert_near(line.seconds, 99.0 * 150e-9, 1e-9);
    }
    assert_eq!(taking_turns(64, false).computer().take_traffic().lines, []);
    assert_eq!(taking_turns(8, true).computer().take_traffic().lines, []);
}

#[test]
fn work_under_a_stopped_clock_takes_no_time() {
    let mut simulation = simulation(Topology::flat(1, 1), plain_costs());
    let word = simulation.computer().padded_word("word");
    let ended = start(&mut simulation, Spread, async move |me| {
        me.stop_clock().await;
        me.compute(500.0);
        me.fetch_add(word, 7).await;
        me.restart_clock();
        me.compute(30.0);
    });
    simulation.run().unwrap();
    assert_eq!((ended.get(), simulation.computer().peek(word)), (30.0, 7));
}

#[test]
fn the_time_spent_adds_up_at_any_instant() {
    let mut simulation = simulation(Topology::flat(2, 1), plain_costs());
    let word = simulation.computer().padded_word("word");
    for number in 0..5 {
        start(&mut simulation, Spread, async move |me| {
            loop {
                me.compute(7e5 * f64::from(number));
                me.fetch_add(word, 1).await;
                me.sleep(Time::us(300.0), Reason::WAKING).await;
            }
        });
    }
    for ms in 1..30 {
        simulation.computer().halt_at(Time::ms(ms.into()));
        simulation.run().unwrap();
        let spent: f64 =
            simulation.computer().time_spent("process").iter().map(|spent| spent.1).sum();
        assert_near(spent, 5e-3 * f64::from(ms), 1e-9);
    }
}

#[test]
fn a_confinement_keeps_the_nearest_sockets_and_packs_or_spreads_cores() {
    let topology =
        Topology { threads_per_core: 2, links: vec![(0, 2), (2, 1)], ..Topology::flat(3, 2) };
    let machine = Machine::new(topology, plain_costs()).unwrap();
    let online = |sockets, cores, threads_per_core| {
        let confined = machine.confined(Confinement { sockets, cores, threads_per_core }).unwrap();
        (0..12).filter(|cpu| !confined.topology().offline.contains(cpu)).collect::<Vec<usize>>()
    };
    assert_eq!(online(Some(2), None, Some(1)), [0, 2, 8, 10]);
    assert_eq!(online(None, Some(2), None), [0, 1, 2, 3]);
    assert_eq!(online(Some(2), Some(2), None), [0, 1, 8, 9]);
}
