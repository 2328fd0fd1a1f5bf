//! A model that deadlocks or livelocks ends with who waits for whom.

use std::cell::OnceCell;
use std::sync::Once;

use pgcurve_models::plugin::{
    self, Algorithm, LwLock, Mode, Plugin, Process, Setting, SettingKind, Snapshot,
    SnapshotAlgorithm, Step, Word,
};
use pgcurve_models::{Experiment, RunError, Settings, Workload, all_settings};
use pgcurve_sim::{Costs, Machine, Stuck, Time, Topology};

static FAULT: Setting = Setting::new("fault", SettingKind::Whole(0, 1), "0", "");

static FAULTY: Plugin = Plugin {
    switch: Setting::switch("faulty", ""),
    settings: &[&FAULT],
    algorithm: Algorithm::Snapshots(|setup| {
        let flag = setup.computer().padded_word("never set");
        Box::new(Faulty { locks: OnceCell::new(), flag, polls: setup.number(&FAULT) == 1.0 })
    }),
};

struct Faulty {
    locks: OnceCell<[LwLock; 2]>,
    flag: Word,
    polls: bool,
}

impl SnapshotAlgorithm for Faulty {
    /// Backends 0 and 1 take two locks in opposite orders, or one polls for good under both.
    fn take<'a>(&'a self, me: &'a Process, _: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            let locks =
                self.locks.get_or_init(|| ["Left", "Right"].map(|name| me.new_lwlock(name)));
            let order = match me.number() {
                0 => [0, 1],
                1 if self.polls => [0, 1],
                1 => [1, 0],
                _ => return,
            };
            for lock in order {
                locks[lock].acquire(me, Mode::Exclusive).await;
                me.compute(1e5);
            }
            while me.load(self.flag).await == 0 {
                me.sleep(Time::seconds(100.0), me.computer().reason("Polling")).await;
            }
        })
    }
}

fn stuck(clients: u32, changes: &[(&str, &str)]) -> Stuck {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| plugin::register(&FAULTY).unwrap());
    let mut settings = Settings::of_release("18").unwrap();
    for (key, value) in [("faulty", "on")].iter().chain(changes) {
        let (_, setting) = all_settings().into_iter().find(|(_, s)| s.key == *key).unwrap();
        settings.set(setting, value).unwrap();
    }
    let text =
        r#"(format: 1, tables: [], transactions: [(name: "t", statements: [(execute_us: 5)])])"#;
    let workload: &Workload = &ron::from_str(text).unwrap();
    let machine = &Machine::new(Topology::flat(1, 4), Costs::default()).unwrap();
    let settings = &settings;
    match (Experiment { machine, settings, workload, clients, idle_clients: 0, seed: 1 }).run() {
        Err(RunError::Stuck(stuck)) => stuck,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_deadlock_names_its_cycle_even_if_other_backends_carry_on_or_the_run_is_timed() {
    let cycle = [
        "backend 0 sleeps on LWLock:Right, waiting for Right, held by backend 1 (a cycle)",
        "backend 1 sleeps on LWLock:Left, waiting for Left, held by backend 0 (a cycle)",
    ];
    for found in [stuck(2, &[]), stuck(4, &[]), stuck(2, &[("seconds", "0.01")])] {
        assert_eq!((found.livelock, found.processes), (false, cycle.map(String::from).to_vec()));
    }
}

#[test]
fn a_livelock_names_the_holder_first() {
    let found = stuck(2, &[("fault", "1")]);
    let (holder, waiter) = (&found.processes[0][..9], &found.processes[1]);
    assert!(found.livelock && found.processes.len() == 2, "{found}");
    assert!(waiter.ends_with(&format!("waiting for Left, held by {holder}")), "{found}");
}
