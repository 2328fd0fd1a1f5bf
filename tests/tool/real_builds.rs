//! The installed PostgreSQL, really run on the simulated machine.

mod faults;
mod meanings;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{Desk, Outcome, assert_within, in_repository, number};

const SMALL: &str = "--machine skylake-48 --scale 1 --runs 1 --set transactions=100";
const BANK: &str = "CREATE TABLE accounts (id int PRIMARY KEY, balance int);
    INSERT INTO accounts SELECT generate_series(1, 20), 100;";
const TRANSFER: &str = r"\set one random(1, 19)
BEGIN;
UPDATE accounts SET balance = balance - 7 WHERE id = :one;
UPDATE accounts SET balance = balance + 7 WHERE id = :one + 1;
END;
";

/// As `scripts/with_cluster.sh` finds it.
pub fn installed() -> String {
    let of_debian = PathBuf::from("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    let given = std::env::var_os("PG_BIN").map(PathBuf::from);
    let mut folders =
        given.into_iter().chain(of_debian.map(|it| it.path().join("bin"))).chain(on_path);
    folders.find(|it| it.join("initdb").exists()).unwrap().parent().unwrap().display().to_string()
}

impl Desk {
    /// With a cache of its own, which an unprivileged server can reach.
    pub fn for_builds() -> Desk {
        let desk = Desk::new();
        std::fs::set_permissions(desk.path(""), std::fs::Permissions::from_mode(0o755)).unwrap();
        desk
    }

    fn command_with_cache(&self) -> Command {
        let mut command = Command::new(crate::program());
        command.env("PGCURVE_CACHE", self.path("cache"));
        command
    }

    fn really(&self, arguments: &str) -> Outcome {
        self.outcome_of(
            self.command_with_cache(),
            &format!("{arguments} --build pg={}", installed()),
        )
    }

    #[track_caller]
    pub fn really_succeed(&self, arguments: &str) -> String {
        let outcome = self.really(arguments);
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        outcome.stdout
    }

    /// From module.c.
    fn compile_module(&self, name: &str, options: &[&str]) {
        let mut cc = Command::new("cc");
        cc.args(["-w", "-shared", "-fPIC", "module.c", "-o", name]).args(options);
        assert!(cc.current_dir(self.path("")).status().unwrap().success());
    }

    fn per_transaction(&self, counter: &str) -> f64 {
        number(
            &self.table("counts.csv").into_iter().find(|it| it["counter"] == counter).unwrap(),
            "per_transaction",
        )
    }
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn the_balances_add_up_in_every_snapshot() {
    let desk = Desk::for_builds();
    desk.write("bank.sql", BANK);
    desk.write("transfer.sql", TRANSFER);
    // A wrong sum divides by zero, which ends the run.
    desk.write("audit.sql", "SELECT 1 / (sum(balance) = 2000)::int FROM accounts;\n");
    desk.really_succeed(&format!(
        "run {SMALL} --clients 8 --init bank.sql --script transfer.sql@3 --script audit.sql"
    ));
    let kinds = desk.table("transactions.csv");
    assert_eq!([&kinds[0]["transaction"], &kinds[1]["transaction"]], ["transfer.sql", "audit.sql"]);
    // Three deviations of a hundred draws.
    assert_within("audits", number(&kinds[1], "percent"), 12.0..=38.0);

    desk.write("transfer.sql", TRANSFER.replace("+ 7", "+ 8"));
    let outcome = desk.really(&format!(
        "run {SMALL} --clients 1 --init bank.sql --script transfer.sql --script audit.sql"
    ));
    assert!(
        outcome.status == 1 && outcome.stderr.contains("division by zero"),
        "{}",
        outcome.stderr
    );
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn one_hot_row_waits_on_transactionid_and_gives_the_same_bytes_with_any_jobs_and_cache() {
    let run = |jobs: u32| {
        let desk = Desk::for_builds();
        desk.really_succeed(&format!(
            "run {SMALL} --workload tpcb-like --clients 1,3 --jobs {jobs}"
        ));
        desk
    };
    let (desk, again) = (run(1), run(2));
    assert!(desk.files("results") == again.files("results"));
    let sessions = |event: &str| {
        let rows = desk
            .table("waits.csv")
            .into_iter()
            .filter(|it| it["clients"] == "3" && it["wait_event"] == event);
        rows.map(|it| number(&it, "sessions")).sum::<f64>()
    };
    assert!(sessions("transactionid") > 0.5, "{}", desk.read("results/waits.csv"));
    // Each commit gives its xid up under this lock.
    assert_within("exacq", number(&desk.lock("pg", 1, "ProcArray"), "conditional"), 0.95..=1.05);
    let lines = desk.read("results/lines.csv");
    assert!(lines.contains("XLOG Ctl") && lines.contains("LWLockRelease"), "{lines}");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_select_takes_the_locks_that_its_source_does_over_any_transport() {
    let desk = Desk::for_builds();
    let load = "--clients 4 --threads 2 --idle 2 --protocol prepared --set client_location=remote --set network_us=500";
    desk.really_succeed(&format!(r#"run {SMALL} {load} --set search_path="$user",public"#));
    assert_eq!(
        desk.json()["scenario"]["variants"][0]["changes"]["search_path"],
        r#""$user",public"#
    );
    // The index's root and leaf, and the row's page.
    assert_within("pages", number(&desk.lock("pg", 4, "BufferMapping"), "shacq"), 2.9..=4.1);
    assert_within("snapshots", number(&desk.lock("pg", 4, "ProcArray"), "shacq"), 1.9..=2.1);
    // A round trip crosses the network twice, and all else takes far less.
    assert_within("tps", desk.tps("pg", 4), 3000.0..=4000.0);
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn asynchronous_commits_go_no_faster_than_the_log_device_takes_their_records() {
    let desk = Desk::for_builds();
    desk.write(
        "log.sql",
        "CREATE TABLE log (line text); ALTER TABLE log ALTER line SET STORAGE PLAIN;",
    );
    desk.write("write.sql", "INSERT INTO log VALUES (repeat('x', 5000));\n");
    let slow = "--set synchronous_commit=off --set log_mb_per_s=5 --set wal_buffers=1MB";
    desk.really_succeed(&format!(
        "run {SMALL} --set precision=0.1 --clients 1 --init log.sql --script write.sql {slow}"
    ));
    // The buffers take a run's start at full speed. A law may be broken by a tenth.
    assert_within("tps", desk.tps("pg", 1), 0.0..=1.1 * 5e6 / 5000.0);
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn random_rows_and_their_sample_are_the_same_in_every_cache() {
    let [first, second] = [(); 2].map(|()| {
        let desk = Desk::for_builds();
        let init = "CREATE TABLE t AS SELECT random() r FROM generate_series(1, 100000); ANALYZE;
            SELECT ('sample ' || md5(histogram_bounds::text))::int FROM pg_stats WHERE tablename = 't';";
        desk.write("init.sql", init);
        desk.write("s.sql", "SELECT 1;");
        let said = desk.really("run --clients 1 --init init.sql --script s.sql").stderr;
        said.split('"').find(|text| text.starts_with("sample ")).expect(&said).to_owned()
    });
    assert_eq!(first, second);
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn each_run_draws_its_database_s_oid_from_its_seed() {
    let desk = Desk::for_builds();
    let tell = "SELECT ('oid ' || oid)::int FROM pg_database WHERE datname = current_database();";
    desk.write("tell.sql", format!("{tell}\n"));
    let [first, second] = [1, 2].map(|seed| {
        let said =
            desk.really(&format!("run {SMALL} --clients 1 --script tell.sql --seed {seed}")).stderr;
        said.split('"')
            .find_map(|text| text.strip_prefix("oid ")?.parse::<u32>().ok())
            .expect(&said)
    });
    assert_ne!(first, second);
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn the_instructions_are_those_that_callgrind_counts() {
    const QUERY: &str = "SELECT count(*) FROM accounts, generate_series(1, 500);";
    let desk = Desk::for_builds();
    desk.write("bank.sql", BANK);
    desk.write("query.sql", format!("{QUERY}\n"));
    desk.really_succeed(
        "run --clients 1 --runs 1 --set transactions=10 --init bank.sql --script query.sql",
    );
    let script = format!(
        r#"psql -Xq -f bank.sql -c 'VACUUM ANALYZE'; as=; ((EUID)) || as='setpriv --reuid nobody --regid 65534 --clear-groups'
        cd $PGHOST; $as pg_ctl stop >/dev/null
        for count in 2 12; do
            yes '{QUERY}' | head -$count | $as valgrind --tool=callgrind postgres --single -c shared_buffers=8MB postgres 2>&1 | grep -Po 'Collected : \K\d+'
        done"#
    );
    let mut shell = Command::new(in_repository("scripts/with_cluster.sh"));
    let output = shell.args(["bash", "-c", &script]).current_dir(desk.path("")).output().unwrap();
    let counts: Vec<f64> =
        String::from_utf8_lossy(&output.stdout).lines().map(|it| it.parse().unwrap()).collect();
    assert_within(
        "instructions",
        desk.per_transaction("instructions") / ((counts[1] - counts[0]) / 10.0),
        0.98..=1.02,
    );
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn the_functions_add_up_to_the_time_in_code_where_threads_share_their_cores() {
    let desk = Desk::for_builds();
    let crowded =
        "--clients 12 --set cores=4 --workload simple-update --set synchronous_commit=off";
    desk.really_succeed(&format!("run {SMALL} {crowded}"));
    let in_functions: f64 = desk.table("functions.csv").iter().map(|row| number(row, "us")).sum();
    let time = desk.table("time.csv");
    let in_code = time.iter().filter(|row| ["CPU", "CacheStall"].contains(&&*row["activity"]));
    // A sibling that wakes or sleeps changes work after it has been booked to its function.
    assert_within(
        "us",
        in_functions / in_code.map(|row| number(row, "us")).sum::<f64>(),
        0.8..=1.2,
    );
}
