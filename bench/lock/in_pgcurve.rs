//! The lock model on pgcurve's engine. `engine.py` describes the model and the arguments.

use std::cell::Cell;
use std::error::Error;
use std::rc::Rc;

use pgcurve_sim::{Costs, Machine, Placement, Simulation, Time, Topology};

const HOLD_NS: f64 = 1e6;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let (processes, seconds): (u64, f64) = (arguments[1].parse()?, arguments[2].parse()?);

    let mut costs = Costs::default();
    (costs.remote_speed, costs.syscall_ns, costs.wake_call_ns) = (1.0, 0.0, 0.0);
    let mut simulation = Simulation::new(&Machine::new(Topology::flat(1, 1), costs)?, 1);
    let computer = simulation.computer().clone();
    let (lock, waiting) = (computer.semaphore(1), computer.reason("lock"));
    let totals = Rc::new(Cell::new((0u64, Time::ZERO)));
    let think_ns = HOLD_NS * processes as f64;
    for index in 0..processes {
        let (mut random, totals) = (computer.stream("process", index), totals.clone());
        // A remote process has a CPU of its own.
        simulation.spawn("process", Placement::Remote, |cpu| async move {
            loop {
                cpu.compute(think_ns * random.exponential());
                let asked_at = cpu.now();
                cpu.wait(lock, waiting).await;
                cpu.compute(HOLD_NS * random.exponential());
                cpu.post(lock).await;
                let (cycles, response) = totals.get();
                totals.set((cycles + 1, response + (cpu.now() - asked_at)));
            }
        });
    }
    computer.halt_at(Time::seconds(seconds));
    simulation.run()?;
    let (cycles, response) = totals.get();
    println!("{cycles} {}", response.as_seconds());
    Ok(())
}
