//! One way into every reader of users' files, for `make fuzz` and for the tests.

use std::path::Path;

use pgcurve_experiment::input::Source;
use pgcurve_experiment::input::conf::Conf;
use pgcurve_experiment::machines::fitted::FITTED;
use pgcurve_experiment::machines::machine_file::MachineSheet;
use pgcurve_experiment::results::map::{MapBasis, Row};
use pgcurve_experiment::scenario::config::Config;
use pgcurve_experiment::scenario::{Options, Scenario, read_workload};
use pgcurve_experiment::sweep::shards::Part;
use pgcurve_observe::machine::Facts;
use pgcurve_observe::server::draft::Open;
use pgcurve_observe::server::{self, Evidence};
use pgcurve_observe::{machine, measurements};

/// Returns how many readers took the bytes. None may panic.
pub fn read_as_every_kind(bytes: &[u8]) -> usize {
    let Ok(source) = Source::decode(Path::new("input"), bytes) else { return 0 };
    let scenario = source
        .parse()
        .and_then(|file| Scenario::resolve(&file, &source, &Options::default(), &FITTED.all));
    let imported =
        Facts::read(std::slice::from_ref(&source)).and_then(|facts| machine::import(&facts));
    let errors = [
        scenario.err(),
        imported.err(),
        MachineSheet::read(&source).err(),
        read_workload(&source).err(),
        measurements::read(&source).err(),
        <Part>::read(&source).err(),
        Part::<MapBasis, Row>::read(&source).err(),
    ];
    read_as_a_server_s(&source);
    errors.iter().filter(|error| error.is_none()).count()
}

/// Returns whether it gave a workload, which must then be a valid one.
pub fn read_as_a_server_s(source: &Source) -> bool {
    // An include would read whatever file the bytes name.
    let (mut conf, may_include) = (Conf::default(), source.text.to_lowercase().contains("include"));
    if !may_include && conf.add(source).is_ok() {
        _ = Config::new(&conf);
    }
    let mut evidence = Evidence::default();
    let script =
        Source::built_in("buy.sql", "BEGIN; UPDATE t SET n = 1; INSERT INTO u VALUES (1); END;");
    if [source, &script].iter().any(|it| evidence.take(it).is_err()) {
        return false;
    }
    let Ok(imported) = server::import(evidence, Some(10.0)) else { return false };
    let text = imported.draft.text(&Open {
        core_speed: 1.0,
        step_us: 1.0,
        gap_us: 30.0,
        rows: 1.0,
        advisory_keys: 1.0,
        reads: 1.0,
    });
    read_workload(&Source::built_in("imported", &text))
        .unwrap_or_else(|error| panic!("{error}\n{text}"));
    true
}
