//! A run that is killed or cannot write loses nothing, and the same command finishes it.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::{Desk, program};

const QUICK: &str = "--machine laptop-4 --clients 1 --runs 1 --set transactions=50";
const SWEEP: &str = "run --machine laptop-4 --postgres 9.1,9.6,13,18 --clients 1,2,3,4 --runs 2 \
                     --set transactions=3000 --jobs 1";

impl Desk {
    fn saved_runs(&self) -> usize {
        let files = self.path("results/.unfinished").read_dir().into_iter().flatten().flatten();
        // A file has another name while it is being written.
        files.filter(|file| file.path().extension().is_some_and(|it| it == "json")).count()
    }

    pub fn await_saved_runs(&self, child: &mut Child, runs: usize) {
        while self.saved_runs() < runs {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it could be stopped");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

pub fn kill_after(desk: &Desk, arguments: &str, runs: usize) {
    let mut command = Command::new(program());
    command.args(arguments.split_whitespace()).current_dir(desk.path("")).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    desk.await_saved_runs(&mut child, runs);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_killed_run_leaves_earlier_results_and_resumes_to_the_same_bytes() {
    let desk = Desk::after(QUICK);
    let earlier = desk.files("results");
    kill_after(&desk, SWEEP, 4);
    assert!(desk.files("results") == earlier);

    let other_seed = desk.pgcurve(&format!("{SWEEP} --seed 2"));
    assert!(other_seed.status == 0 && !other_seed.stderr.contains("resuming"));
    let resumed = desk.pgcurve(SWEEP).stderr;
    assert!(
        resumed.contains("of 16 points had finished") && !resumed.contains("of 32 runs"),
        "{resumed}"
    );
    desk.succeed(&format!("{SWEEP} --out whole"));
    assert!(desk.files("results") == desk.files("whole"));
}

#[cfg(unix)]
#[test]
fn a_run_that_cannot_write_its_files_keeps_the_old_ones_and_its_points() {
    let desk = Desk::after(QUICK);
    let earlier = desk.files("results");
    // A cap on a file's size fails a write as a full disk does. A point fits, and the report does not.
    let full = desk.pgcurve_after("trap '' XFSZ; ulimit -f 32", &format!("run {QUICK} --seed 2"));
    assert!(full.status == 1 && full.stderr.contains("cannot write to results"), "{}", full.stderr);
    assert!(desk.files("results") == earlier);
    assert!(
        desk.pgcurve(&format!("run {QUICK} --seed 2"))
            .stderr
            .contains("1 of 1 points had finished")
    );
    assert!(desk.files("results") != earlier && !desk.path("results/.unfinished").exists());
}

#[cfg(unix)]
#[test]
fn every_long_command_resumes_to_the_same_answer() {
    let desk = Desk::new();
    desk.write("m.csv", "clients,tps\n1,9000\n");
    desk.write("s.csv", "query,calls,total_exec_time\nUPDATE carts SET a = $1,900,50\n");
    for (command, out) in [
        ("explain", "results"),
        ("capacity --p99 5ms", "results"),
        ("map --workload select-only --patch cpu_factor=2 --runs 5", "results"),
        ("calibrate --measured m.csv --fit core_speed", "results/s.ron"),
        ("import s.csv --interval 1", "results/s.ron"),
    ] {
        let command = format!(
            "{command} --machine laptop-4 --clients 1 --set transactions=50 --jobs 1 --out {out}"
        );
        let whole = desk.succeed(&command);
        std::fs::remove_dir_all(desk.path("results")).unwrap();
        kill_after(&desk, &command, 1);
        let resumed = desk.pgcurve(&command);
        assert!(resumed.stderr.contains("resuming") && resumed.stdout == whole, "{command}");
        assert_eq!(desk.saved_runs(), 0, "{command}");
    }
}

#[test]
fn a_mistyped_name_that_only_the_runs_can_show_does_not_lose_them() {
    let desk = Desk::new();
    let explain = "explain --machine laptop-4 --clients 1 --runs 1 --set transactions=50 --free";
    assert_eq!(desk.pgcurve(&format!("{explain} ProcArayLock")).status, 2);
    assert_eq!(desk.saved_runs(), 1);
}
