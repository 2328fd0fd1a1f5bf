//! The built-in machines against published microbenchmarks, with no database on top.

mod locks;

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::input::Kind;
use pgcurve_experiment::machines::machine_file::MachineSheet;
use pgcurve_sim::{Cpu, Machine, Placement, Simulation, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use locks::Lock;

fn machine(name: &str) -> Machine {
    let mut sheet = MachineSheet::read(&Kind::Machine.open(name, None).unwrap()).unwrap();
    // These threads count down an empty loop, which leaves a core nothing for a second thread.
    sheet.costs.get_mut("smt_yield").unwrap().value = 1.0;
    sheet.machine().unwrap()
}

#[derive(Serialize, Deserialize)]
pub enum Benchmark {
    SpinlockMedianError,
    SpinlockWorstError,
    SlowestIncrement,
    ReadLockMedianError,
}

impl Benchmark {
    /// Nothing, where the published tables are not at hand.
    pub fn figure(&self) -> Option<f64> {
        let worst = |values: Vec<f64>| values.into_iter().reduce(f64::max);
        match self {
            Benchmark::SpinlockMedianError => Some(median(spinlocks()?.errors)),
            Benchmark::SpinlockWorstError => worst(spinlocks()?.errors),
            Benchmark::SlowestIncrement => {
                worst(increments()?.iter().map(|it| it.0 / it.1).collect())
            }
            Benchmark::ReadLockMedianError => Some(median(read_lock_errors()?)),
        }
    }
}

/// The rows of a published table.
fn published<Row: DeserializeOwned>(file: &str) -> Option<Vec<Row>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/hardware/microbench");
    csv::Reader::from_path(folder.join(file)).ok()?.deserialize().map(Result::ok).collect()
}

/// Rounds a second, over all threads, once they have all started.
fn rate(
    mut simulation: Simulation,
    placements: Vec<Placement>,
    window: Time,
    round: impl AsyncFn(&Cpu, usize) + 'static,
) -> f64 {
    let (round, rounds) = (Rc::new(round), Rc::new(Cell::new(0u64)));
    for (thread, placement) in placements.into_iter().enumerate() {
        let (round, rounds) = (round.clone(), rounds.clone());
        simulation.spawn("thread", placement, |cpu| async move {
            loop {
                round(&cpu, thread).await;
                rounds.set(rounds.get() + 1);
            }
        });
    }
    let warm_up = Time::us(300.0);
    for end in [warm_up, warm_up + window] {
        rounds.set(0);
        simulation.computer().halt_at(end);
        simulation.run().unwrap();
    }
    rounds.get() as f64 / window.as_seconds()
}

/// One thread a core, filling a node before the next, and hardware threads last.
fn lock_rate(machine: &Machine, lock: &str, threads: usize, section_cycles: f64) -> f64 {
    // Not published. It is long enough that the releaser does not win again at once.
    const PAUSE_BETWEEN_CYCLES: f64 = 500.0;
    let topology = machine.topology();
    let cpu_of =
        |thread| thread % topology.cores() * topology.threads_per_core + thread / topology.cores();
    let placements = (0..threads).map(|thread| Placement::Pinned(cpu_of(thread))).collect();
    let simulation = Simulation::new(machine, 1);
    let lock = Lock::new(lock, simulation.computer(), threads);
    rate(simulation, placements, Time::ms(6.0), async move |cpu, thread| {
        lock.acquire(cpu, thread).await;
        cpu.run_cycles(section_cycles);
        lock.release(cpu, thread).await;
        cpu.fence();
        cpu.run_cycles(PAUSE_BETWEEN_CYCLES);
    })
}

#[derive(Deserialize)]
struct LockRow {
    machine: String,
    lock: String,
    backoff: String,
    threads: usize,
    median_acq_per_s: f64,
    min_acq_per_s: f64,
    max_acq_per_s: f64,
}

/// The critical section's length, which was not published, fitted to one row.
fn fit_section_cycles(machine: &Machine, row: &LockRow) -> f64 {
    let guess = 1000.0;
    let missing_s =
        1.0 / row.median_acq_per_s - 1.0 / lock_rate(machine, &row.lock, row.threads, guess);
    guess + missing_s * 1e9 * machine.costs().clock_ghz
}

struct Spinlocks {
    errors: Vec<f64>,
    /// The pairs of locks that come out in the wrong order at the most threads.
    #[cfg_attr(not(test), expect(dead_code))]
    misordered: Vec<String>,
}

fn spinlocks() -> Option<Spinlocks> {
    let mut rows = published::<LockRow>("spinlocks.csv")?;
    rows.retain(|row| row.backoff == "none" && row.lock != "clh");
    let machines = [
        ("opteron48", "opteron-48", &[("mcs", 6), ("tas", 48)][..]),
        ("westmere80", "westmere-80", &[("mcs", 20), ("tas", 80)]),
        ("haswell48", "haswell-48", &[("mcs", 12)]),
        ("ivy20", "ivybridge-20", &[("mcs", 10)]),
    ];
    let (mut errors, mut misordered) = (Vec::new(), Vec::new());
    for (published_name, name, fitted) in machines {
        let machine = machine(name);
        let rows: Vec<_> = rows.iter().filter(|row| row.machine == published_name).collect();
        let section =
            fit_section_cycles(&machine, rows.iter().find(|row| row.lock == "mcs").unwrap());
        let mut at_most_threads = Vec::new();
        for row in rows {
            let simulated = lock_rate(&machine, &row.lock, row.threads, section);
            let error = simulated / row.median_acq_per_s - 1.0;
            if !fitted.contains(&(&row.lock, row.threads)) {
                errors.push(error.abs());
            }
            if row.threads == machine.topology().cpus() {
                at_most_threads.push((row, simulated));
            }
        }
        for (faster, faster_rate) in &at_most_threads {
            for (slower, slower_rate) in &at_most_threads {
                if faster.min_acq_per_s > slower.max_acq_per_s && faster_rate <= slower_rate {
                    misordered.push(format!("{name}: {} should beat {}", faster.lock, slower.lock));
                }
            }
        }
    }
    Some(Spinlocks { errors, misordered })
}

/// The nanoseconds for which an atomic increment keeps its line: simulated, and measured.
fn increments() -> Option<Vec<(f64, f64)>> {
    #[derive(Deserialize)]
    struct Row {
        machine: String,
        threads: usize,
        line_ns_per_op: f64,
    }
    let rows = published::<Row>("atomic-increment.csv")?;
    let machine = machine("skylake-224");
    let mut times = Vec::new();
    for row in rows.iter().filter(|row| row.machine == "xeon8176x8") {
        let simulation = Simulation::new(&machine, 1);
        let counter = simulation.computer().padded_word("counter");
        let placements = vec![Placement::Spread; row.threads];
        let per_second = rate(simulation, placements, Time::ms(1.0), async move |cpu, _| {
            cpu.fetch_add(counter, 1).await;
        });
        times.push((1e9 / per_second, row.line_ns_per_op));
    }
    Some(times)
}

/// From the fewest threads to the most.
fn read_lock_errors() -> Option<Vec<f64>> {
    #[derive(Deserialize)]
    struct Row {
        hold_us: f64,
        threads: usize,
        median_acq_per_s: f64,
    }
    let rows = published::<Row>("rwlock-read.csv")?;
    let machine = machine("skylake-224");
    let rows: Vec<_> = rows.iter().filter(|row| row.hold_us == 0.0).collect();
    // The row for one thread gives the time spent outside the two atomic operations.
    let private_cycles = 1e9 / rows[0].median_acq_per_s * machine.costs().clock_ghz
        - 2.0 * machine.costs().atomic_cycles;
    let mut errors = Vec::new();
    for row in &rows[1..] {
        let simulation = Simulation::new(&machine, 1);
        let readers = simulation.computer().padded_word("readers");
        let placements = vec![Placement::Spread; row.threads];
        let simulated = rate(simulation, placements, Time::ms(1.0), async move |cpu, _| {
            cpu.fetch_add(readers, 1).await;
            cpu.run_cycles(private_cycles / 2.0);
            let mut seen = cpu.load(readers).await;
            loop {
                match cpu.compare_exchange(readers, seen, seen - 1).await {
                    found if found == seen => break,
                    found => seen = found,
                }
            }
            cpu.run_cycles(private_cycles / 2.0);
        });
        let error = simulated / row.median_acq_per_s - 1.0;
        errors.push(error.abs());
    }
    Some(errors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs the published tables"]
    fn spinlocks_follow_the_measured_curves() {
        let Spinlocks { errors, misordered } = spinlocks().unwrap();
        assert_eq!(misordered, Vec::<String>::new());
        assert!(median(errors) <= 0.25);
    }

    #[test]
    #[ignore = "needs the published tables"]
    fn a_hot_line_is_served_faster_than_one_transfer() {
        let transfer_ns = machine("skylake-224").costs().same_cache_ns;
        for (simulated, measured) in increments().unwrap() {
            assert!((measured / 1.5..transfer_ns).contains(&simulated), "{simulated} {measured}");
        }
    }

    #[test]
    #[ignore = "needs the published tables"]
    fn one_word_caps_a_read_lock() {
        assert!(read_lock_errors().unwrap().pop().unwrap() <= 0.25);
    }
}
