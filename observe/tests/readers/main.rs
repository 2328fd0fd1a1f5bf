//! No damaged file makes a reader panic.

mod every_kind;

use std::path::Path;

use pgcurve_experiment::input::Source;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use every_kind::{read_as_a_server_s, read_as_every_kind};

const SPLICES: [&str; 12] =
    ["", "0", "-1", "99999999999", "1e308", "NaN", ",", "\n", "\"", "(", "é", "0-9999"];

fn files_in(folder: &str) -> Vec<Vec<u8>> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let mut files: Vec<_> =
        entries.flatten().map(|entry| std::fs::read(entry.path()).unwrap()).collect();
    files.sort();
    files
}

fn seeds() -> Vec<Vec<u8>> {
    let built_in = [
        include_str!("../../../scenarios/starter.ron"),
        include_str!("../../../scenarios/machines/opteron-32.ron"),
        include_str!("../../../scenarios/workloads/stress.ron"),
    ];
    [files_in("../tests/seeds"), built_in.map(Vec::from).to_vec()].concat()
}

#[test]
fn each_seed_is_taken_by_one_reader() {
    for seed in seeds() {
        assert_eq!(read_as_every_kind(&seed), 1, "{}", String::from_utf8_lossy(&seed));
    }
}

fn of_a_server() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/shop");
    let names = [
        "pg_stat_statements_1.csv",
        "pg_stat_statements_1.aligned.txt",
        "pg_stat_user_tables_1.csv",
        "pg_stat_database_1.csv",
        "wait_watch.txt",
        "pg_settings_changed.csv",
        "conf/memory.conf",
        "pgbench/checkout.sql",
        "pgbench/worker.sql",
        "pgbench/interval.log",
    ];
    let schema = b"CREATE TABLE t (id serial PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE u (t int REFERENCES t);";
    names
        .iter()
        .map(|name| std::fs::read(folder.join(name)).unwrap())
        .chain([schema.to_vec()])
        .collect()
}

fn damaged(mut bytes: Vec<u8>, splices: Vec<(Index, usize, &str)>) -> Vec<u8> {
    for (place, length, text) in splices {
        let start = place.index(bytes.len());
        bytes.splice(start..bytes.len().min(start + length), text.bytes());
    }
    bytes
}

#[test]
fn a_server_s_files_give_a_workload() {
    assert!(
        of_a_server()
            .iter()
            .all(|bytes| read_as_a_server_s(&Source::decode(Path::new("input"), bytes).unwrap()))
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_makes_no_reader_panic_or_mistake_its_kind(
        bytes in select([seeds(), of_a_server()].concat()),
        splices in prop::collection::vec((any::<Index>(), 0..4usize, select(&SPLICES[..])), 1..4),
    ) {
        prop_assert!(read_as_every_kind(&damaged(bytes, splices)) <= 1);
    }
}
