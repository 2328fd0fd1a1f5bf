//! `capacity` against the theory of queues, and `explain` in an operator's words.

use std::process::{Command, Stdio};

use crate::{Desk, assert_within, number, program};

const TEN_MILLISECONDS: &str = r#"(format: 1, tables: [], transactions: [(name: "wait", statements: [(execute_us: 0, pause_ms: 10)])])"#;
const TILL: &str = r#"(format: 1,
    tables: [(name: "tills", rows: 1, fixed: true), (name: "sales", rows: 9000, fixed: true, indexes: 9, partitions: 40)],
    transactions: [(name: "buy", statements: [
        (sql: "UPDATE tills", execute_us: 9, pause_ms: 1, steps: [Update(table: "tills")]),
        (execute_us: 9, partition_execute_us: 5, steps: [Read(table: "sales", all_partitions: true), Insert(table: "sales")]),
    ])])"#;

fn desk_with(workload: &str) -> Desk {
    let desk = Desk::new();
    desk.write("w.ron", workload);
    desk
}

#[test]
fn one_connection_has_the_capacity_of_a_queue_with_one_server() {
    let desk = desk_with(TEN_MILLISECONDS);
    let printed = desk.succeed("capacity --machine milan-2 --workload w.ron --clients 1 --p99 43.4ms --set rate=10 --price milan-2=3.6");
    let (row, headroom) = (&desk.table("capacity.csv")[0], &desk.table("headroom.csv")[0]);
    // Erlang's M/D/1 at half its load: one wait in a hundred is over 3.34 services.
    let rate = number(row, "rate");
    assert_within("rate", rate, 43.0..=57.0);
    assert!(
        number(row, "latency_p99_ms") <= 43.4
            && number(row, "rate_low") < rate
            && rate < number(row, "rate_high")
    );
    assert_within("headroom", number(headroom, "headroom") * 10.0 / rate, 0.999..=1.001);
    assert_within("cost", number(headroom, "cost_per_million") * rate, 999.0..=1001.0);
    assert!(
        number(headroom, "best_pool_rate") > 10.0 * rate && printed.contains("pool of"),
        "{printed}"
    );
    assert_eq!(row["limit"], "Client:ClientRead");
    assert!(desk.read("results/latency.svg").contains("the promise"));

    desk.succeed(
        "capacity --machine milan-2 --workload w.ron --clients 1 --p99 5ms --set transactions=200",
    );
    assert_eq!(desk.table("capacity.csv")[0]["rate"], "0");
    assert!(desk.read("results/report.html").contains("No load keeps the promise"));
}

#[test]
fn rare_reports_widen_the_range_by_their_luck_and_call_for_a_larger_pool() {
    let desk = desk_with(
        r#"(format: 1, tables: [], transactions: [
            (name: "light", weight: 995, statements: [(execute_us: 200)]),
            (name: "report", weight: 5, statements: [(execute_us: 20000)])])"#,
    );
    desk.succeed("capacity --machine milan-2 --workload w.ron --clients 2 --p99 10ms --set transactions=3000");
    // Two connections fill both CPUs, but two reports that meet hold up all the rest.
    let (row, headroom) = (&desk.table("capacity.csv")[0], &desk.table("headroom.csv")[0]);
    assert!(number(headroom, "best_pool") > 2.0);
    assert!(number(headroom, "best_pool_rate") > number(row, "rate_high"));
    // A run has fifteen reports, and so hardly one such meeting.
    let noise = &desk.json()["capacities"]["variants"][0]["noise"];
    let [low, high] = [0, 1].map(|end| noise[end].as_f64().unwrap());
    assert!(high / low > 1.1, "{noise}");
    assert!(number(row, "rate_low") <= low * number(row, "rate"));
}

#[test]
fn a_statement_that_is_hardly_ever_sent_makes_no_endless_search() {
    for times in ["0", "0.000000001"] {
        let desk = desk_with(&TEN_MILLISECONDS.replace("pause_ms: 10", &format!("times: {times}")));
        let outcome =
            desk.pgcurve("capacity --machine milan-2 --workload w.ron --clients 1 --p99 5ms");
        assert!(
            !outcome.stderr.contains("panicked") && outcome.status != 101,
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn three_loads_have_three_limits() {
    let desk = desk_with(TILL);
    let limit = |options: &str| {
        desk.succeed(&format!(
            "capacity --machine milan-2 --clients 8 --p99 1s --set transactions=400 {options}"
        ));
        desk.table("capacity.csv")[0]["limit"].clone()
    };
    assert_eq!(limit("--workload select-only"), "CPU");
    assert_eq!(limit("--workload key-update --set log_flush_us=2000"), "LWLock:WALWrite");
    assert_eq!(limit("--workload w.ron"), "Lock:transactionid");
}

#[test]
fn a_pooler_gets_its_best_pool_and_is_named_where_it_is_the_limit() {
    let desk = Desk::new();
    let options = "--machine m6i.2xlarge --protocol prepared --clients 60 --patch pooler=pgbouncer";
    let printed = desk.succeed(&format!("capacity {options} --p99 20ms")).replace('\n', " ");
    assert!(printed.contains("the server with pooler=pgbouncer (the range"), "{printed}");
    assert!(printed.contains("The pooler has its best pool, of "), "{printed}");
    let (pooled, headroom) = (&desk.table("capacity.csv")[1], &desk.table("headroom.csv")[1]);
    assert_eq!(pooled["limit"], "pooler");
    assert_eq!([&headroom["best_pool_rate"], &headroom["connections_rate"]], [&pooled["rate"]; 2]);
    let printed = desk.succeed(&format!("run {options} --runs 1 --set transactions=2000"));
    assert!(printed.contains("default pool of 20") && printed.contains("pooler 100%"), "{printed}");
}

#[test]
fn of_sizes_with_as_many_cpus_the_one_with_least_memory_is_the_smallest() {
    let options = "--machine t4g.large,t4g.medium,m7g.large --clients 4 --set transactions=300";
    let printed = Desk::new().succeed(&format!("capacity {options} --p99 1s --load 100"));
    assert!(printed.contains("a second is t4g.medium."), "{printed}");
    assert!(printed.contains("on t4g.medium and m7g.large."), "{printed}");
    assert!(printed.contains("burstable") && !printed.contains("This is for t4g.medium."));
}

#[test]
fn explain_explains_the_latency_of_a_rate_whether_it_is_held_or_not() {
    let desk = Desk::new();
    let explain = |rate: u32| {
        let options = "--machine milan-2 --workload key-update --clients 4 --set log_flush_us=2000 --set transactions=600";
        desk.succeed(&format!("explain {options} --set rate={rate}"))
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert!(explain(200).contains("largest part of the latency is the disk that holds the WAL"));
    let behind = explain(9000);
    assert!(behind.contains("are not held") && behind.contains("wait of the backlog"), "{behind}");
}

#[test]
fn an_interrupted_command_prints_the_points_that_it_has() {
    let desk = Desk::new();
    let arguments = "run --machine milan-2 --clients 2 --runs 1 --jobs 1 \
                     --sweep transactions=100,200,2000000000";
    let mut command = Command::new(program());
    let mut child = command
        .args(arguments.split(' '))
        .current_dir(desk.path(""))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // A run is saved just before its point counts as finished, so only the next one shows that.
    desk.await_saved_runs(&mut child, 2);
    assert!(
        Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success()
    );
    let output = child.wait_with_output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(130)
            && printed.contains("transactions=100")
            && !printed.contains("transactions=2000000000"),
        "{printed}"
    );
}

mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn explain_names_the_place_and_tries_changes_to_the_application() {
        let desk = desk_with(TILL);
        let printed = desk
        .succeed("explain --machine laptop-4 --workload w.ron --clients 8 --set transactions=150 --set log_flush_us=20");
        let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            printed.contains("as Lock:")
                && printed
                    .contains("`UPDATE tills` of the transaction \"buy\", on the table tills"),
            "{printed}"
        );
        assert!(printed.contains("lets duplicates in"));
        let advice = desk.json()["explanations"][0]["advice"].clone();
        let gain = |key: &str| {
            let trial = advice
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["key"].as_str().unwrap().contains(key));
            trial.unwrap_or_else(|| panic!("{key} was not tried"))["gain"].as_f64().unwrap()
        };
        // The row is held for a pause of 1 ms, and for 40 partitions of 5 us each.
        assert!(gain("hot_row_copies") > 1.0 && gain("short_transactions") > 1.0);
        assert!(gain("prune_partitions") > 0.1 && gain("secondary_indexes") > 0.0);
    }
}
#[test]
fn a_load_gets_the_smallest_machine_that_carries_it_and_the_cheapest() {
    let desk = desk_with(
        r#"(format: 1, tables: [], transactions: [(name: "think", statements: [(execute_us: 1000)])])"#,
    );
    desk.write("prices.csv", "Machine,Price\nc7g.2xlarge,$0.29\nm7g.2xlarge,0.33\nx9.huge,n/a\n");
    let printed = desk.succeed(
        "capacity --workload w.ron --machine c7g.*,m7g.*large --p99 100ms --set rate=1000 --load 3x --price prices.csv --set transactions=600",
    );
    let rows = desk.table("capacity.csv");
    let carries = |row: &&crate::Row| number(row, "rate_low") >= 3000.0;
    let own = Vec::from_iter(rows.iter().filter(|row| row["variant"].starts_with("c7g")));
    let smallest = own.iter().position(carries).unwrap();
    assert!(smallest > 0 && own.len() <= 4, "{printed}");
    let opening = printed.split_whitespace().take(30).collect::<Vec<_>>().join(" ");
    assert!(opening.contains("3,000") && opening.contains(&own[smallest]["variant"]), "{printed}");

    let unknown = desk.pgcurve("capacity --workload w.ron --p99 1s --load 3x");
    assert!(unknown.status == 2 && unknown.stderr.contains("today's load"), "{}", unknown.stderr);
}

#[test]
fn each_machine_gets_its_best_pool_and_two_variants_get_a_verdict() {
    let desk = desk_with(
        r#"(format: 1, tables: [], transactions: [(name: "think", statements: [(execute_us: 1000)])])"#,
    );
    desk.write("s.ron", r#"(format: 1, workload: "w.ron", clients: [2])"#);
    let printed = desk.succeed(
        "capacity s.ron --machine c7g.large,c7g.4xlarge --p99 100ms --set transactions=600",
    );
    let (rates, headroom) = (desk.table("capacity.csv"), desk.table("headroom.csv"));
    // Eight times the CPUs, of which two connections use two.
    assert_within("pooled", number(&rates[1], "rate") / number(&rates[0], "rate"), 5.0..=9.0);
    assert!(number(&headroom[1], "connections_rate") < 1.3 * number(&rates[0], "rate"));
    assert!(printed.contains("c7g.4xlarge is better"), "{printed}");
}

#[test]
fn the_pool_grows_for_as_long_as_it_helps_on_a_machine_of_any_size() {
    let desk = desk_with(TEN_MILLISECONDS);
    let options = "--machine m7g.xlarge,m7g.2xlarge --p99 1s --set transactions=20000";
    desk.succeed(&format!("capacity --workload w.ron {options}"));
    let rates = Vec::from_iter(desk.table("capacity.csv").iter().map(|it| number(it, "rate")));
    assert!(rates[1] > rates[0] && rates[0] > 256.0 / 0.01, "{rates:?}");
}

#[test]
fn a_promise_that_a_slightly_slower_server_would_break_at_any_load_is_not_sure_to_be_kept() {
    let desk = desk_with(
        r#"(format: 1, tables: [], transactions: [(name: "think", statements: [(execute_us: 10000)])])"#,
    );
    let server = "--workload w.ron --machine skylake-48 --clients 16 --set transactions=400";
    desk.succeed(&format!("run {server} --runs 1 --set rate=30"));
    let alone = number(&desk.table("results.csv")[0], "latency_p99_ms");
    let answer = |times: f64| {
        let printed =
            desk.succeed(&format!("capacity {server} --p99 {}ms --load 10", times * alone));
        (printed.replace('\n', " "), desk.table("capacity.csv").remove(0))
    };
    let (printed, tight) = answer(1.1);
    assert!(number(&tight, "rate") > 0.0 && number(&tight, "rate_low") == 0.0, "{printed}");
    assert!(printed.contains("is not sure to carry 10 "), "{printed}");
    assert!(answer(5.0).0.contains("skylake-48 carries 10 "));
}

#[test]
fn two_releases_with_a_load_are_compared_and_each_is_said_to_carry_it_or_not() {
    let options = "--machine m7g.medium --postgres 13,18 --p99 1s --set transactions=300";
    let printed =
        Desk::new().succeed(&format!("capacity {options} --load 1000000")).replace('\n', " ");
    assert!(printed.contains("better") && !printed.contains("smallest"), "{printed}");
    assert_eq!(printed.matches("does not carry 1,000,000").count(), 2, "{printed}");
}
