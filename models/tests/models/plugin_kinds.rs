//! Plug-ins for a lock's first attempt, spinlocks, the WAL's reservation, pins and victims.

use std::cell::Cell;
use std::sync::Once;
use std::time::Duration;

use pgcurve_models::plugin::{
    self, Algorithm, Computer, LockAttempt, LockWord, Mode, PinAlgorithm, PinCount, Plugin,
    Process, Region, Setting, Spin, SpinlockAlgorithm, Step, VictimAlgorithm, WalReservation, Word,
};
use pgcurve_models::{Experiment, Settings, Workload, check};
use pgcurve_sim::{Costs, Machine, Topology};

const fn named(key: &'static str, algorithm: Algorithm) -> Plugin {
    Plugin { switch: Setting::switch(key, ""), settings: &[], algorithm }
}

static PLUGINS: [Plugin; 5] = [
    named("look_first", Algorithm::LockAttempts(|_| Box::new(LookFirst))),
    named("plain_spin", Algorithm::Spinlocks(|_| Box::new(PlainSpin))),
    named("one_add", Algorithm::WalReservation(|_| Box::new(OneAdd))),
    named("pins_by_node", Algorithm::Pins(|setup| Box::new(PinsByNode(setup.computer().nodes())))),
    named(
        "backwards",
        Algorithm::Victims(|setup| {
            Box::new(Backwards(setup.computer().padded_word("hand"), setup.buffers()))
        }),
    ),
];
static BARGING: Plugin = named("barging", Algorithm::LockAttempts(|_| Box::new(Barging)));
static ENDLESS: Plugin =
    named("endless", Algorithm::WalReservation(|_| Box::new(Endless(Cell::new(false)))));

struct LookFirst;
struct Barging;
struct PlainSpin;
struct OneAdd;
struct Endless(Cell<bool>);
struct PinsByNode(usize);
struct Counts(Vec<Word>);
struct Backwards(Word, u64);

impl LockAttempt for LookFirst {
    fn attempt<'a>(&'a self, me: &'a Process, lock: LockWord<'a>, mode: Mode) -> Step<'a, bool> {
        Box::pin(async move {
            lock.admits(me.load(lock.word()).await, mode) && lock.built_in_attempt(me, mode).await
        })
    }
}

impl LockAttempt for Barging {
    fn attempt<'a>(&'a self, me: &'a Process, lock: LockWord<'a>, mode: Mode) -> Step<'a, bool> {
        Box::pin(async move {
            let is_free = lock.admits(me.load(lock.word()).await, mode);
            if is_free {
                me.fetch_add(lock.word(), lock.weight(mode)).await;
            }
            is_free
        })
    }
}

impl SpinlockAlgorithm for PlainSpin {
    fn acquire<'a>(&'a self, me: &'a Process, lock: Word) -> Step<'a, u64> {
        Box::pin(async move {
            me.spin(Spin::swapping(lock, 1)).await;
            0
        })
    }

    fn release<'a>(&'a self, me: &'a Process, lock: Word) -> Step<'a> {
        Box::pin(async move { _ = me.swap(lock, 0).await })
    }
}

impl WalReservation for OneAdd {
    fn reserve<'a>(&'a self, me: &'a Process, position: Word, bytes: u64) -> Step<'a, u64> {
        Box::pin(async move { me.fetch_add(position, bytes as i64).await })
    }
}

static ALARM: Once = Once::new();

impl WalReservation for Endless {
    fn reserve<'a>(&'a self, me: &'a Process, position: Word, bytes: u64) -> Step<'a, u64> {
        while !self.0.get() {
            std::thread::sleep(Duration::from_millis(10));
            self.0.set(ALARM.is_completed());
        }
        Box::pin(async move { me.fetch_add(position, bytes as i64).await })
    }
}

impl PinAlgorithm for PinsByNode {
    fn count(&self, computer: &Computer, _: Region) -> Box<dyn PinCount> {
        Box::new(Counts((0..self.0).map(|_| computer.padded_word("pins of a node")).collect()))
    }
}

impl PinCount for Counts {
    fn change<'a>(&'a self, me: &'a Process, change: i64) -> Step<'a> {
        Box::pin(async move { _ = me.fetch_add(self.0[me.node()], change).await })
    }

    fn total<'a>(&'a self, me: &'a Process) -> Step<'a, u64> {
        Box::pin(async move {
            let mut total = 0u64;
            for &count in &self.0 {
                total = total.wrapping_add(me.load(count).await);
            }
            total
        })
    }
}

impl VictimAlgorithm for Backwards {
    fn next<'a>(&'a self, me: &'a Process) -> Step<'a, u64> {
        Box::pin(async move { self.1 - 1 - me.fetch_add(self.0, 1).await % self.1 })
    }
}

fn with(plugin: Option<&Plugin>) -> Settings {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        PLUGINS.iter().chain([&BARGING, &ENDLESS]).try_for_each(plugin::register).unwrap()
    });
    let mut settings = Settings::of_release("master").unwrap();
    let all = pgcurve_models::all_settings();
    for (key, value) in [("shared_buffers", "128kB"), ("transactions", "300")]
        .into_iter()
        .chain(plugin.map(|it| (it.switch.key, "on")))
    {
        settings.set(all.iter().find(|it| it.1.key == key).unwrap().1, value).unwrap();
    }
    settings
}

fn workload() -> Workload {
    let text = r#"(format: 1, tables: [(name: "t", rows: 9000)], transactions: [
        (name: "u", statements: [(execute_us: 1, steps: [Update((table: "t"))])])])"#;
    ron::from_str(text).unwrap()
}

fn fingerprint(settings: &Settings) -> u64 {
    let machine = &Machine::new(Topology::flat(2, 4), Costs::default()).unwrap();
    Experiment { machine, settings, workload: &workload(), clients: 4, idle_clients: 0, seed: 1 }
        .run()
        .unwrap()
        .fingerprint
}

fn first_broken_invariant(settings: &Settings) -> Option<usize> {
    (0..40)
        .find_map(|seed| check(settings, &workload(), None, seed, None).unwrap())
        .map(|it| it.invariant)
}

#[test]
fn each_kind_changes_the_run_and_passes_the_check() {
    let plain = fingerprint(&with(None));
    for plugin in &PLUGINS {
        let settings = with(Some(plugin));
        assert_ne!(fingerprint(&settings), plain, "{}", plugin.switch.key);
        assert_eq!(first_broken_invariant(&settings), None, "{}", plugin.switch.key);
    }
}

#[test]
fn an_attempt_that_is_not_atomic_breaks_exclusion() {
    assert_eq!(first_broken_invariant(&with(Some(&BARGING))), Some(1));
}

#[test]
fn a_loop_that_never_awaits_raises_the_alarm() {
    pgcurve_sim::on_endless_loop(Duration::from_millis(500), || ALARM.call_once(|| ()));
    fingerprint(&with(Some(&ENDLESS)));
    assert!(ALARM.is_completed());
}
