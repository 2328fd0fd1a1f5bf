//! One checked run: a small, crowded machine with stalls, preemptions and stray posts.

use std::cell::OnceCell;
use std::rc::Rc;

use pgcurve_sim::{Computer, Costs, Cpu, Machine, Placement, Stream, Time, Topology};

use super::{Checker, OfStandby, Violation};
use crate::access::vacuum_options::{AUTOVACUUM_NAPTIME, AUTOVACUUM_VACUUM_THRESHOLD};
use crate::backend::options::CPU_FACTOR;
use crate::base::bugs::Bug;
use crate::base::settings::{Setting, Settings};
use crate::clients::terminals::THINK_TIME;
use crate::locks::lock_manager::main_table::DEADLOCK_TIMEOUT;
use crate::process::Observer;
use crate::run::bench::{Bench, Checking};
use crate::run::experiment::Experiment;
use crate::server::Server;
use crate::wal::WAL_WRITER_DELAY;
use crate::workload::overrides::{RATE, SIDE_RATE};
use crate::workload::past::Past;
use crate::workload::scale::SCALE;
use crate::workload::{Workload, WorkloadError};
use crate::xact::clog::GROUP_CLOG_UPDATE;

/// Far more simulated time, and far more steps, than a healthy run needs.
const TIME_LIMIT_S: f64 = 100.0;
const STATEMENT_US_MAX: f64 = 50.0;
const PATIENCE: u64 = 20_000_000;

/// What a checked run sets, whatever the scenario says, so that backends collide.
static CROWDED: [(&Setting, &str); 8] = [
    (&AUTOVACUUM_NAPTIME, "4ms"),
    (&AUTOVACUUM_VACUUM_THRESHOLD, "0"),
    (&RATE, "0"),
    (&SCALE, "2"),
    (&SIDE_RATE, "0"),
    (&THINK_TIME, "off"),
    (&WAL_WRITER_DELAY, "20ms"),
    (&DEADLOCK_TIMEOUT, "1ms"),
];

/// Runs some transactions of a workload under the checker, and returns the first violation.
///
/// The seed picks the number of transactions, the amount of disturbance and, unless `clients` is
/// given, the number of clients. The machine is a small one of the checker's own.
pub fn check(
    settings: &Settings,
    workload: &Workload,
    clients: Option<u32>,
    seed: u64,
    bug: Option<Bug>,
) -> Result<Option<Violation>, WorkloadError> {
    let mut random = Stream::new(seed, "check", 0);
    let mut settings = settings.clone();
    for (setting, value) in CROWDED {
        settings.set(setting, value).expect("the values are valid");
    }
    let workload = &workload.hurried(STATEMENT_US_MAX / settings.number(&CPU_FACTOR));
    // A group's races take several members, on several pages.
    let is_crowded = settings.on(&GROUP_CLOG_UPDATE) && seed.is_multiple_of(3);
    let drawn_clients = if is_crowded { 16 } else { 2 } + random.below(7) as u32;
    let (clients, machine) =
        (clients.unwrap_or(drawn_clients), small_machine(1 + random.below(4) as usize));
    let transactions = u64::from(clients) * (1 + random.below(6));
    let experiment = Experiment {
        machine: &machine,
        settings: &settings,
        workload,
        clients,
        idle_clients: 0,
        seed,
    };
    let checker = OnceCell::new();
    let observers_of = |computer: &Computer, server: &Rc<Server>| -> [Rc<dyn Observer>; 2] {
        let checker = checker.get_or_init(|| Rc::new(Checker::new(computer, server)));
        [checker.clone(), Rc::new(OfStandby(checker.clone()))]
    };
    let checking = Checking { bug, transactions, observers_of: &observers_of };
    let mut bench = Bench::start(&experiment, &Past::default(), Some(checking))?;
    let checker = checker.into_inner().expect("a checked run makes its observer");
    let Bench { simulation, meter, terminals, .. } = &mut bench;
    simulation.disturb(0.1 * random.uniform() * random.uniform(), Time::ms(1.0));
    simulation.set_patience(PATIENCE);
    simulation.spawn("signals", Placement::Remote, |cpu| {
        post_strays(cpu, checker.clone(), random, transactions * 4)
    });

    let computer = simulation.computer().clone();
    meter.halt_after(transactions * terminals.len() as u64);
    computer.halt_at(Time::seconds(TIME_LIMIT_S));
    let came_to_rest = simulation.run().is_ok() && meter.is_done() && {
        // The background processes finish what they were doing.
        computer.halt_at(computer.now() + Time::ms(200.0));
        simulation.run().is_ok()
    };
    match came_to_rest {
        true => checker.judge(0, |judge| judge.at_rest()),
        false => checker.judge(0, |judge| judge.hung(&bench.who_waits_for_whom())),
    }
    Ok(checker.take_violation())
}

/// Fewer cores than processes, and time slices of a few statements.
fn small_machine(cores_per_socket: usize) -> Machine {
    let mut costs = Costs::default();
    (costs.tick_ms, costs.time_slice_ms, costs.core_speed) = (0.05, 0.03, 4.0);
    Machine::new(Topology::flat(2, cores_per_socket), costs).expect("the topology is valid")
}

/// Posts that are meant for something else, as a signal to a backend is.
async fn post_strays(cpu: Cpu, checker: Rc<Checker>, mut random: Stream, count: u64) {
    let procs = &checker.server.procs;
    for _ in 0..count {
        cpu.sleep(Time::us(100.0 * random.exponential()), cpu.computer().reason("Signals")).await;
        let backend = random.below(procs.roster.backends().max(1) as u64) as usize;
        cpu.post(procs.all[backend].semaphore).await;
        checker.judge(backend, |judge| judge.stray_post());
    }
}
