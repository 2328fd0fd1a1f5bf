//! A CLOG and a lock from outside the crate are run, counted and checked like built-in ones.

use std::sync::Once;

use pgcurve_models::plugin::{
    self, Algorithm, ClogAlgorithm, Computer, Lock, LockAlgorithm, Mode, Plugin, Process, Region,
    Setting, SettingKind, Snapshot, SnapshotAlgorithm, Spin, Status, Step, Word, Xid,
};
use pgcurve_models::{Experiment, Settings, Workload, check};
use pgcurve_sim::{Costs, Machine, Topology};

static LAX: Setting = Setting::switch("lax", "Both algorithms make a mistake.");

/// Statuses in plain memory, with no lock.
static FLAT_CLOG: Plugin = Plugin {
    switch: Setting::switch("flat_clog", ""),
    settings: &[&LAX],
    algorithm: Algorithm::Clog(|setup| {
        let words = (0..4096).map(|_| setup.computer().padded_word("flat CLOG")).collect();
        Box::new(FlatClog { words, first: setup.first_xid(), is_lax: setup.is_on(&LAX) })
    }),
};

/// XidGenLock as a spinlock.
static SPINNING: Plugin = Plugin {
    switch: Setting::switch("spinning", ""),
    settings: &[],
    algorithm: Algorithm::Locks(|setup| Box::new(Spinning(setup.is_on(&LAX)))),
};

struct FlatClog {
    words: Vec<Word>,
    first: Xid,
    is_lax: bool,
}

const STATUSES: [Status; 3] = [Status::InProgress, Status::Committed, Status::Aborted];

impl ClogAlgorithm for FlatClog {
    fn set<'a>(&'a self, me: &'a Process, xids: &'a [Xid], status: Status) -> Step<'a> {
        Box::pin(async move {
            for &xid in xids {
                let stored = if self.is_lax { Status::Committed } else { status };
                me.store(self.words[(xid - self.first) as usize], stored as u64).await;
                me.declare_status_set(xid, status);
            }
        })
    }

    fn status<'a>(&'a self, me: &'a Process, xid: Xid) -> Step<'a, Status> {
        Box::pin(async move {
            let Some(place) = xid.checked_sub(self.first) else { return Status::Committed };
            let status = STATUSES[me.load(self.words[place as usize]).await as usize];
            me.declare_status_read(xid, status);
            status
        })
    }
}

struct Spinning(bool);
struct SpinLock(Word, bool);

impl LockAlgorithm for Spinning {
    fn lock(
        &self,
        computer: &Computer,
        place: Region,
        name: &'static str,
    ) -> Option<Box<dyn Lock>> {
        (name == "XidGenLock")
            .then(|| Box::new(SpinLock(computer.word(place, name), self.0)) as Box<dyn Lock>)
    }
}

impl Lock for SpinLock {
    fn acquire<'a>(&'a self, me: &'a Process, _: Mode) -> Step<'a, u64> {
        Box::pin(async move {
            me.spin(if self.1 { Spin::reading(self.0, 1, 1) } else { Spin::swapping(self.0, 1) })
                .await;
            me.store(self.0, 1).await;
            0
        })
    }

    fn try_acquire<'a>(&'a self, me: &'a Process) -> Step<'a, bool> {
        Box::pin(async move { me.swap(self.0, 1).await == 0 })
    }

    fn release<'a>(&'a self, me: &'a Process, _: Mode) -> Step<'a> {
        Box::pin(async move { _ = me.store(self.0, 0).await })
    }
}

/// PostgreSQL's own scan. The lax one takes no lock.
struct Scanning(bool);

impl SnapshotAlgorithm for Scanning {
    fn take<'a>(&'a self, me: &'a Process, snapshot: &'a mut Snapshot) -> Step<'a> {
        Box::pin(async move {
            let lock = (!self.0).then(|| me.proc_array_lock());
            if let Some(lock) = lock {
                lock.acquire(me, Mode::Shared).await;
            }
            me.scan_process_array(snapshot).await;
            me.advertise_xmin(snapshot.xmin).await;
            if let Some(lock) = lock {
                lock.release(me, Mode::Shared).await;
            }
        })
    }
}

fn with(switches: &[&Setting]) -> Settings {
    static REGISTERED: Once = Once::new();
    REGISTERED
        .call_once(|| [&FLAT_CLOG, &SPINNING].into_iter().try_for_each(plugin::register).unwrap());
    let mut settings = Settings::of_release("18").unwrap();
    switches.iter().for_each(|switch| settings.set(switch, "on").unwrap());
    settings
}

fn workload() -> Workload {
    let text = r#"(format: 1, tables: [(name: "t", rows: 5, spare_rows: 3)], transactions: [
        (name: "u", rollback: 0.3, statements: [(execute_us: 1, steps: [Update((table: "t"))])])])"#;
    ron::from_str(text).unwrap()
}

fn first_broken_invariant(settings: &Settings) -> Option<usize> {
    (0..100)
        .find_map(|seed| check(settings, &workload(), None, seed, None).unwrap())
        .map(|violation| violation.invariant)
}

#[test]
fn sound_plugins_pass_the_check_and_lax_ones_fail_it() {
    assert_eq!(first_broken_invariant(&with(&[&FLAT_CLOG.switch, &SPINNING.switch])), None);
    assert_eq!(first_broken_invariant(&with(&[&FLAT_CLOG.switch, &LAX])), Some(12));
    assert_eq!(first_broken_invariant(&with(&[&SPINNING.switch, &LAX])), Some(1));
}

#[test]
fn a_plugin_replaces_its_part_only_while_it_is_switched_on() {
    let machine = &Machine::new(Topology::flat(2, 4), Costs::default()).unwrap();
    let uses_clog_lock = |settings: &Settings| {
        let run = Experiment {
            machine,
            settings,
            workload: &workload(),
            clients: 4,
            idle_clients: 0,
            seed: 1,
        }
        .run()
        .unwrap();
        assert!(
            run.locks.iter().any(|(name, counts)| *name == "XidGenLock" && counts.exacq > 2000)
        );
        run.locks.iter().any(|(name, _)| *name == "CLogControlLock")
    };
    assert!(
        uses_clog_lock(&with(&[]))
            && !uses_clog_lock(&with(&[&FLAT_CLOG.switch, &SPINNING.switch]))
    );
}

#[test]
fn a_plugin_can_read_a_choice() {
    static FLAVOUR: Setting =
        Setting::new("flavour", SettingKind::Choice(&["plain", "sharp"]), "plain", "");
    static CHOOSY: Plugin = Plugin {
        switch: Setting::switch("choosy", ""),
        settings: &[&FLAVOUR],
        algorithm: Algorithm::Locks(|setup| Box::new(Spinning(setup.text(&FLAVOUR) == "sharp"))),
    };
    let mut settings = with(&[&CHOOSY.switch]);
    plugin::register(&CHOOSY).unwrap();
    assert_eq!(first_broken_invariant(&settings), None);
    settings.set(&FLAVOUR, "sharp").unwrap();
    assert_eq!(first_broken_invariant(&settings), Some(1));
}

#[test]
fn a_plugin_s_scan_of_the_process_array_is_sound_only_under_its_lock() {
    static SCANNING: Plugin = Plugin {
        switch: Setting::switch("scanning", ""),
        settings: &[],
        algorithm: Algorithm::Snapshots(|setup| Box::new(Scanning(setup.is_on(&LAX)))),
    };
    plugin::register(&SCANNING).unwrap();
    assert_eq!(first_broken_invariant(&with(&[&SCANNING.switch])), None);
    assert!(first_broken_invariant(&with(&[&SCANNING.switch, &LAX])).is_some());
}

#[test]
fn a_key_cannot_be_taken_twice() {
    with(&[]);
    assert!(plugin::register(&SPINNING).is_err());
}
