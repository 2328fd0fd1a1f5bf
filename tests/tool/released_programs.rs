//! A program written against a release still compiles and works.

#[rustfmt::skip]
#[path = "../released/109d5b5/csn.rs"]
mod tutorial;

use pgcurve_models::plugin::{self, Plugin, Setting};
use pgcurve_models::{Settings, Workload, check};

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
