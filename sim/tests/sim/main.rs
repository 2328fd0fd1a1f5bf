//! The simulated computer against results that are known exactly.

mod coherence;
mod insight;
mod kernel_paths;
mod operating_system;
mod pressure;
mod properties;
mod several_computers;
mod shortcuts;

use std::cell::Cell;
use std::rc::Rc;

use pgcurve_sim::{Costs, Cpu, Machine, Placement, Simulation, Topology};

/// Round numbers, and an operating system that costs nothing.
fn plain_costs() -> Costs {
    let mut costs = Costs::default();
    (costs.clock_ghz, costs.core_speed, costs.crowding) = (1.0, 1.0, 0.0);
    (costs.hit_cycles, costs.atomic_cycles, costs.pause_cycles, costs.spin_exit_cycles) =
        (2.0, 10.0, 10.0, 0.0);
    (costs.same_cache_ns, costs.one_hop_ns, costs.extra_hop_ns, costs.memory_ns) =
        (50.0, 150.0, 70.0, 90.0);
    (costs.syscall_ns, costs.switch_ns, costs.wake_call_ns, costs.socket_ns) = (0.0, 0.0, 0.0, 0.0);
    (costs.light_idle_exit_us, costs.idle_exit_us, costs.deep_idle_exit_us) = (0.0, 0.0, 0.0);
    (costs.process_change_ns, costs.futex_ns, costs.poll_ns) = (0.0, 0.0, 0.0);
    (costs.tcp_ns, costs.interface_ns, costs.remote_speed) = (0.0, 0.0, 1.0);
    (costs.task_lines, costs.message_lines, costs.working_set_kb, costs.code_kb) =
        (0.0, 0.0, 0.0, 0.0);
    (costs.clock_drop, costs.link_ns, costs.in_flight_cycles) = (0.0, 0.0, 0.0);
    (costs.guest_kernel_factor, costs.guest_defence_factor) = (1.0, 1.0);
    (costs.io_call_us, costs.page_walk_ns, costs.guest_chill) = (0.0, 0.0, 0.0);
    costs
}

fn simulation(topology: Topology, costs: Costs) -> Simulation {
    Simulation::new(&Machine::new(topology, costs).unwrap(), 1)
}

/// Starts a process. The cell gets the nanosecond at which it ended.
fn start(
    simulation: &mut Simulation,
    placement: Placement,
    body: impl AsyncFnOnce(&Cpu) + 'static,
) -> Rc<Cell<f64>> {
    let ended = Rc::new(Cell::new(f64::NAN));
    let result = ended.clone();
    simulation.spawn("process", placement, |cpu| async move {
        body(&cpu).await;
        cpu.turn().await;
        ended.set(cpu.now().as_ns());
    });
    result
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
