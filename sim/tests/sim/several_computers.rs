//! Computers that share nothing but messages, and any number of kinds of process.

use std::cell::RefCell;
use std::rc::Rc;

use pgcurve_sim::Placement::Spread;
use pgcurve_sim::{Machine, Simulation, Time, Topology, Transport};

use crate::{assert_near, plain_costs, simulation};

/// Clients on the first computer ask a server of one core on another. Returns each answer's time.
fn answers_us(clients: u32, pause_at_us: Option<f64>) -> Vec<f64> {
    let mut simulation = simulation(Topology::flat(1, 8), plain_costs());
    let near = simulation.computer().clone();
    let far = simulation.add_computer(&Machine::new(Topology::flat(1, 1), plain_costs()).unwrap());
    let (requests, latency) = (far.socket(Transport::Unix), Time::us(30.0));
    let (answers, mut replies) = (Rc::new(RefCell::new(Vec::new())), Vec::new());
    for client in 0..clients {
        let (inbox, answers) = (near.socket(Transport::Unix), answers.clone());
        let to_server = simulation.link(&near, &far, requests, latency);
        replies.push(simulation.link(&far, &near, inbox, latency));
        simulation.spawn("client", Spread, |cpu| async move {
            for _ in 0..10 {
                cpu.send(to_server, client).await;
                cpu.receive(inbox, cpu.computer().reason("server")).await;
                answers.borrow_mut().push(cpu.now().as_ns() / 1e3);
            }
        });
    }
    simulation.spawn_on(&far, "server", Spread, |cpu| async move {
        for _ in 0..10 * clients {
            let client = cpu.receive(requests, cpu.computer().reason("clients")).await;
            cpu.compute(20_000.0);
            cpu.send(replies[client as usize], 0).await;
        }
    });
    if let Some(us) = pause_at_us {
        far.halt_at(Time::us(us));
        simulation.run().unwrap();
        assert!(answers.borrow().iter().all(|&answered| answered <= us + 30.0));
    }
    simulation.run().unwrap();
    answers.take()
}

#[test]
fn a_round_trip_is_two_crossings_and_the_work_until_the_server_is_full() {
    assert_near(answers_us(1, None)[9], 10.0 * (30.0 + 20.0 + 30.0), 1e-9);
    assert_near(answers_us(8, None)[79], 30.0 + 80.0 * 20.0 + 30.0, 1e-9);
}

#[test]
fn a_halt_on_either_computer_stops_both_and_changes_nothing() {
    assert_eq!(answers_us(3, Some(275.0)), answers_us(3, None));
}

#[test]
fn a_process_that_is_stuck_on_another_computer_is_named() {
    let machine = Machine::new(Topology::flat(1, 1), plain_costs()).unwrap();
    let mut simulation = Simulation::new(&machine, 1);
    let far = simulation.add_computer(&machine);
    let flag = far.padded_word("flag");
    simulation.spawn_on(
        &far,
        "poller",
        Spread,
        |cpu| async move { while cpu.load(flag).await == 0 {} },
    );
    simulation.set_patience(100_000);
    let stuck = simulation.run().unwrap_err();
    assert!(stuck.livelock && stuck.processes[0].starts_with("poller 0"), "{stuck}");
}

#[test]
fn each_of_many_kinds_of_process_has_its_own_time() {
    let mut simulation = simulation(Topology::flat(1, 20), plain_costs());
    let kinds: Vec<&'static str> = (0..20).map(|kind| &*kind.to_string().leak()).collect();
    for (kind, us) in kinds.iter().zip(1..) {
        simulation.spawn(kind, Spread, |cpu| async move { cpu.compute(1e3 * f64::from(us)) });
    }
    simulation.run().unwrap();
    for (kind, us) in kinds.iter().zip(1..) {
        assert_near(simulation.computer().time_spent(kind)[0].1, 1e-6 * f64::from(us), 1e-9);
    }
}
