//! A program written against a release still compiles and works.

#[rustfmt::skip]
#[path = "../released/109d5b5/csn.rs"]
mod tutorial;

use pgcurve_models::plugin::{self, Algorithm, Mode, Plugin, Setting, Status};
use pgcurve_models::{Experiment, RELEASES, Release, Settings, Workload, check};
use pgcurve_sim::{
    Architecture, Coherence, Confinement, CostInfo, Costs, Io, Machine, Placement, Stuck, Time,
    Topology,
};

fn updates() -> Workload {
    let text = r#"(format: 1, tables: [(name: "t", rows: 5)], transactions: [
        (name: "u", statements: [(execute_us: 1, steps: [Update((table: "t"))])])])"#;
    ron::from_str(text).unwrap()
}

#[test]
fn the_released_tutorial_passes_the_check_and_its_hasty_version_fails() {
    let _entry: fn(&[&'static Plugin]) -> std::process::ExitCode = pgcurve::main_with;
    plugin::register(&tutorial::PLUGIN).unwrap();
    let mut settings = Settings::of_release("18").unwrap();
    let mut broken_with = |switch: &Setting| {
        settings.set(switch, "on").unwrap();
        // About one seed in fifty hits the race.
        (0..500).find_map(|seed| check(&settings, &updates(), None, seed, None).unwrap())
    };
    assert_eq!(broken_with(&tutorial::PLUGIN.switch), None);
    assert_eq!(broken_with(tutorial::PLUGIN.settings[0]).unwrap().invariant, 6);
}

/// A new field or variant in any of these would break users' literals and matches.
#[test]
fn the_frozen_types_can_be_built_and_matched_in_full() {
    let topology = Topology {
        sockets: 2,
        nodes_per_socket: 1,
        caches_per_node: 1,
        cores_per_cache: 2,
        threads_per_core: 1,
        links: Vec::new(),
        coherence: Coherence::Directory,
        architecture: Architecture::X86,
        offline: Vec::new(),
    };
    let confinement = Confinement { sockets: Some(1), cores: None, threads_per_core: None };
    let machine = &Machine::new(topology, Costs::default()).unwrap().confined(confinement).unwrap();
    let (settings, workload) = (&Settings::of_release("18").unwrap(), &updates());
    let experiment =
        Experiment { machine, settings, workload, clients: 1, idle_clients: 0, seed: 1 };
    assert!(experiment.run().unwrap().tps() > 0.0);

    let Stuck { livelock: _, time: _, processes: _ } =
        Stuck { livelock: false, time: Time::ZERO, processes: Vec::new() };
    let CostInfo { key: _, doc: _, range: _, default: _, origin: _ } = Costs::ALL[0];
    let Release { name: _, date: _, news: _ } = RELEASES[0];
    let Plugin { switch: _, settings: _, algorithm } = &tutorial::PLUGIN;
    assert!(matches!(algorithm, Algorithm::Snapshots(_)));
    let _ = |io: Io, placement: Placement, mode: Mode, status: Status| {
        let (Io::Read | Io::Write | Io::Flush(_)) = io;
        let (Placement::Spread | Placement::Beside(_) | Placement::Pinned(_) | Placement::Remote) =
            placement;
        let (Mode::Exclusive | Mode::Shared) = mode;
        let (Status::InProgress | Status::Committed | Status::Aborted | Status::SubCommitted) =
            status;
    };
}
