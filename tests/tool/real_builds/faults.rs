//! What a build refuses, how it fails, and that it leaves nothing behind.

use std::process::Stdio;
use std::time::Duration;

use super::{SMALL, installed};
use crate::Desk;

impl Desk {
    fn processes_in_cache(&self) -> Vec<String> {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let ours = processes.filter(|process| {
            process
                .path()
                .join("cwd")
                .read_link()
                .is_ok_and(|it| it.starts_with(self.path("cache")))
        });
        ours.map(|process| process.file_name().into_string().unwrap()).collect()
    }

    /// The processes that work in its cache, and the folders of runs there.
    fn leftovers(&self) -> (usize, usize) {
        let running = self.path("cache/running").read_dir().map_or(0, Iterator::count);
        (self.processes_in_cache().len(), running)
    }

    fn wait_until(&self, is_so: impl Fn((usize, usize)) -> bool) {
        let mut naps = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(naps.any(|()| is_so(self.leftovers())), "{:?}", self.leftovers());
    }
}

fn segments_made_by(processes: &[String]) -> usize {
    let table = std::fs::read_to_string("/proc/sysvipc/shm").unwrap();
    let makers = table.lines().map(|row| row.split_whitespace().nth(4).unwrap());
    makers.filter(|&maker| processes.iter().any(|it| it == maker)).count()
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_crash_a_hang_or_another_program_ends_with_the_log_and_the_command() {
    let desk = Desk::for_builds();
    desk.write("init.sql", "CREATE FUNCTION boom(int) RETURNS int LANGUAGE internal AS 'textlen';");
    let loading = |name: &str, call: &str| {
        let code = format!(
            "long syscall(long), abort(); __attribute__((constructor)) void f() {{ {call}; }}"
        );
        desk.write("module.c", code);
        desk.compile_module(name, &[]);
        format!("LOAD '{}';", desk.path(name).display())
    };
    for (script, cause) in [
        (&*loading("asserting.so", "abort()"), "aborted"),
        (&loading("asking.so", "syscall(309)"), "made system call 309"),
        ("SELECT boom(8);", "crashed"),
        ("SELECT pg_sleep(1e6);", "sleeps on Timeout:PgSleep"),
        ("COPY (SELECT) TO PROGRAM 'true';", "started another program"),
        ("SET statement_timeout = 50; SELECT pg_sleep(1);", "statement timeout"),
    ] {
        desk.write("s.sql", format!("{script}\n"));
        let outcome =
            desk.really(&format!("run {SMALL} --clients 1 --init init.sql --script s.sql"));
        let said = [cause, "ready to accept connections", "replays it: ", "--script s.sql"];
        assert!(
            outcome.status == 1 && said.iter().all(|it| outcome.stderr.contains(it)),
            "{}",
            outcome.stderr
        );
        assert_eq!(desk.leftovers(), (0, 0));
    }
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn nothing_is_left_when_it_is_killed_while_it_loads_or_runs() {
    let desk = Desk::for_builds();
    desk.write("slow.sql", "SELECT pg_sleep(1000);");
    for (signal, load) in [("KILL", "--init slow.sql"), ("KILL", ""), ("INT", "")] {
        let arguments = format!(
            "run --build {} --scale 1 --clients 2 --runs 1 --set seconds=1000 {load}",
            installed()
        );
        let mut command = desk.command_with_cache();
        command.args(arguments.split_whitespace()).current_dir(desk.path("")).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        desk.wait_until(|(processes, _)| processes >= if load.is_empty() { 9 } else { 7 });
        let processes = desk.processes_in_cache();
        // The server that loads the data is not simulated, so its segment is real.
        assert!(load.is_empty() || segments_made_by(&processes) == 1);
        let mut kill = std::process::Command::new("sh");
        assert!(
            kill.args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        child.wait().unwrap();
        desk.wait_until(|left| left == (0, 0));
        assert_eq!(segments_made_by(&processes), 0);
    }
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn what_a_build_cannot_do_is_refused_by_name() {
    let desk = Desk::for_builds();
    desk.write("s.sql", "SELECT 1;");
    desk.write("server.conf", "work_mem = 1MB");
    let calibration = "(misfit: 0.1, alternatives: [{cpu_factor: 1.1}])";
    desk.write("calibrated.ron", format!("Scenario(format: 1, calibration: {calibration})"));
    for (arguments, cause) in [
        ("run --set lwlock_fetch_add=on", "only the written model has `lwlock_fetch_add`"),
        ("run --patch NUM_LOCK_PARTITIONS=64", "only the written model has `NUM_LOCK"),
        ("run --set work_mem=lots", "invalid value"),
        ("run --set work_men=1MB", "`work_men`"),
        ("run --set work_men=1MB", "`work_mem`"),
        ("run --set data_directory=/tmp", "sets `data_directory` itself"),
        ("run --set listen_addresses=*", "sets `listen_addresses` itself"),
        ("run --workload dbt2", "--script"),
        ("run --script none.sql", "cannot read none.sql"),
        ("run --script s.sql@0", "weight"),
        ("run --clients 40000 --set ram_gb=10000", "of this computer's memory"),
        ("run --config server.conf", "takes no configuration file"),
        ("run calibrated.ron", "`cpu_factor` needs the written model"),
        ("run --trace", "needs the written model"),
        ("capacity --p99 1ms", "needs the written model"),
        ("check", "written model"),
    ] {
        let outcome = desk.really(arguments);
        assert!(
            outcome.status == 2 && outcome.stderr.contains(cause),
            "{arguments}: {}",
            outcome.stderr
        );
    }
    let outcome = desk.really("run --clients 1 --scale 1 --set plpgsql.check_aserts=off");
    let cause = "no loaded library has the setting plpgsql.check_aserts";
    assert!(outcome.status != 0 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    desk.write("bad.sql", "SELECT 1;\nCREATE TABEL t ();");
    let outcome = desk.really("run --clients 1 --init bad.sql --script s.sql");
    assert!(outcome.stderr.contains("bad.sql:2"), "{}", outcome.stderr);
    desk.write("own.sql", "TABLE mine;");
    let said = desk.really("run --clients 1 --scale 1 --script own.sql").stderr;
    let headline = said.lines().find(|line| line.starts_with("error")).expect(&said);
    assert_eq!(headline.matches(r#""mine" does not exist"#).count(), 1, "{said}");
    assert!(headline.contains("own.sql") && headline.contains("--init"), "{said}");
    desk.write("mine.sql", "CREATE TABLE mine ();");
    let said = desk.really("run --clients 1 --init mine.sql").stderr;
    assert!(said.contains("give your statements with --script"), "{said}");
    let mut without_valgrind = desk.command_with_cache();
    without_valgrind.env("PATH", desk.path(""));
    let outcome = desk.outcome_of(without_valgrind, &format!("run --build {}", installed()));
    assert!(
        outcome.stderr.lines().next().unwrap().contains("the package valgrind"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_folder_that_is_no_build_is_refused() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("empty")).unwrap();
    for (folder, cause) in
        [("nowhere", "no folder nowhere"), ("empty", "empty has no bin/postgres")]
    {
        let outcome = desk.pgcurve(&format!("run --build {folder}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
