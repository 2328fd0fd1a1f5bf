//! `pgcurve check`: silent on sound algorithms, and loud on each planted bug.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::{Desk, program};

#[test]
fn an_interrupted_check_says_how_far_it_has_come_and_how_to_go_on() {
    let mut command = Command::new(program());
    command.args("check --postgres 18 --seed 100 --seeds 4000 --jobs 1".split(' '));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().contains("runs done")));
    assert!(
        Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success()
    );
    let output = child.wait_with_output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let held: u32 = printed.split(' ').nth(4).unwrap().replace(',', "").parse().unwrap();
    let rest = format!("--seed {} --seeds {}\n", 100 + held, 4000 - held);
    assert!(output.status.code() == Some(130) && printed.ends_with(&rest), "{printed}");
}

#[test]
fn every_mechanism_passes() {
    assert!(
        Desk::new().succeed("check --seeds 200").starts_with("Every invariant held over 200 seeds")
    );
}

#[test]
fn each_planted_bug_breaks_an_invariant_that_it_is_known_to() {
    let expected: [(&str, &[u32]); 37] = [
        ("vacuum-asks-clog-first", &[9, 14]),
        ("xid-before-clog-page", &[5]),
        ("update-asks-clog-first", &[8, 11, 14, 19]),
        ("slru-reuses-busy-slot", &[12, 13]),
        ("stray-post-grants-lock", &[1, 4]),
        ("writer-behind-watcher", &[2]),
        ("wake-before-unlink", &[2, 3]),
        ("served-follower-skips-wait", &[4, 15]),
        ("follower-loses-post", &[4]),
        ("clog-group-trusts-pgproc", &[12, 15]),
        ("stale-group-link", &[3]),
        ("in-progress-trusts-cache", &[11, 17]),
        ("xid-after-unlock", &[5, 6]),
        ("clear-xid-without-lock", &[6, 7, 8, 9, 16]),
        ("xmin-after-unlock", &[9]),
        ("no-second-attempt", &[2]),
        ("release-never-ok", &[2]),
        ("group-keeps-old-snapshots", &[6, 16]),
        ("ssi-misses-conflict-out", &[18]),
        ("multixact-drops-locker", &[19]),
        ("multixact-takes-unset-offset", &[20]),
        ("skip-locked-takes-locked-row", &[19, 21]),
        ("dead-row-goes-early", &[22]),
        ("nextval-under-shared-lock", &[23]),
        ("extend-without-lock", &[23]),
        ("insert-misses-split", &[23]),
        ("wal-buffer-reused-early", &[24]),
        ("standby-misses-overflow", &[25]),
        ("sender-confirms-write", &[26]),
        ("strong-lock-skips-transfer", &[1]),
        ("join-without-lock", &[5, 6, 11, 15]),
        ("pooler-frees-server-early", &[27]),
        ("notify-unlocks-early", &[28]),
        ("sweep-evicts-pinned", &[30]),
        ("statement-counted-unlocked", &[29]),
        ("csn-reader-skips-committing", &[6]),
        ("csn-oldest-passes-committing", &[31]),
    ];
    let desk = Desk::new();
    assert_eq!(desk.names("bugs"), expected.map(|bug| bug.0));
    for (bug, invariants) in expected {
        let found = desk.pgcurve(&format!("check --plant {bug}"));
        println!("{bug}: {}", found.stdout.lines().take(2).collect::<Vec<_>>().join(". "));
        assert_eq!(found.status, 1, "{bug}");
        assert!(
            invariants.iter().any(|n| found.stdout.contains(&format!("Invariant {n} is"))),
            "{}",
            found.stdout
        );
        assert!(found.stdout.contains(" us  "), "no events in {}", found.stdout);
        let replay = found.stdout.split("To replay it: pgcurve ").nth(1).unwrap();
        assert_eq!(desk.pgcurve(replay).stdout, found.stdout);
    }
}

#[test]
fn the_first_failure_is_the_same_for_any_number_of_jobs() {
    let [one, three] = [1, 3].map(|jobs| {
        Desk::new().pgcurve(&format!("check --plant wake-before-unlink --jobs {jobs}"))
    });
    assert_eq!(one.stdout, three.stdout);
}

#[test]
fn a_bug_that_the_variants_never_reach_is_reported_as_not_found() {
    let outcome = Desk::new().pgcurve("check --postgres 9.1 --plant stale-group-link --seeds 5");
    assert!(outcome.status == 0 && outcome.stderr.contains("stale-group-link was not found"));
}

#[test]
fn a_slow_statement_is_no_hang() {
    let desk = Desk::new();
    desk.write(
        "slow.ron",
        r#"(format: 1, tables: [], transactions: [(name: "t", statements: [(execute_us: 6e7)])])"#,
    );
    assert!(
        desk.succeed("check --postgres 18 --workload slow.ron --seeds 5")
            .starts_with("Every invariant held")
    );
}

mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn every_shipped_variant_passes() {
        let desk = Desk::new();
        for study in desk.names("scenarios") {
            assert!(
                desk.succeed(&format!("check {study} --seeds 10"))
                    .starts_with("Every invariant held")
            );
        }
        let releases = desk.names("releases").join(",");
        for isolation in ["read-committed", "repeatable-read", "serializable"] {
            desk.succeed(&format!(
                "check --postgres {releases} --isolation {isolation} --seeds 15"
            ));
        }
    }
}
