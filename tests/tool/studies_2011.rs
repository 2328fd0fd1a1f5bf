//! The accuracy targets of the two studies of 2011.

use crate::{Desk, Row, assert_within, median, number, reference};

const STUDIES: [&str; 2] = ["2011-isolation", "2011-pgxact"];

#[test]
fn the_points_that_were_not_fitted_are_predicted_well() {
    let results = STUDIES.map(|it| Desk::after(&format!("{it} --runs 1")).table("results.csv"));
    let with_role =
        |role: &'static str| results.iter().flatten().filter(move |row| row["role"] == role);
    let on_fitted_curves = |row: &&Row| {
        row["variant"].ends_with("committed") || row["variant"].ends_with("serializable")
    };
    let error = |row: &Row| (number(row, "tps") / number(row, "measured_tps") - 1.0).abs();
    assert_eq!((with_role("fitted").count(), with_role("predicted").count()), (8, 28));
    assert!(with_role("fitted").all(|row| on_fitted_curves(&row)));
    assert_within("median error", median(with_role("predicted").map(error).collect()), 0.0..=0.10);
    let is_on_scoreboard =
        |row: &Row| row["variant"] == "9.1 serializable" && row["clients"] == "8";
    for row in with_role("predicted").filter(|row| !is_on_scoreboard(row)) {
        let what = format!("the error of {} at {}", row["variant"], row["clients"]);
        assert_within(&what, error(row), 0.0..=0.30);
    }
    let hard = with_role("predicted").filter(on_fitted_curves).map(error).collect();
    assert_within("median error on the four fitted curves", median(hard), 0.0..=0.15);
}

#[test]
#[ignore = "needs the published tables"]
fn the_quoted_points_are_the_published_ones() {
    for study in STUDIES {
        let desk = Desk::after(&format!("{study} --runs 1 --set transactions=200"));
        for point in reference(&format!("{study}/data.csv")) {
            let quoted =
                desk.row("results.csv", &point["variant"], point["clients"].parse().unwrap());
            assert_eq!(quoted["measured_tps"], point["tps"]);
        }
    }
}

#[test]
fn idle_connections_slow_the_pgproc_scan_most() {
    let desk = Desk::after("2011-idle-connections --idle 0,5000 --runs 1");
    let tps: Vec<f64> = desk.table("results.csv").iter().map(|row| number(row, "tps")).collect();
    let [master, pgxact, after_lock, rarely] =
        [0, 2, 4, 6].map(|first| tps[first + 1] / tps[first]);
    assert!(
        master < after_lock && after_lock < pgxact && pgxact < rarely && rarely < 0.95,
        "{tps:?}"
    );
    assert!(
        desk.read("results/scaling.svg")
            .contains("Prediction: the real measurements on opteron-32 go up to 80")
    );
}

mod long {
    use std::sync::LazyLock;

    use super::*;

    /// Only the tables are kept, because a static never removes its folder.
    static RESULTS: LazyLock<[Vec<Row>; 2]> =
        LazyLock::new(|| STUDIES.map(|study| Desk::after(study).table("results.csv")));

    fn row(variant: &str, clients: u32) -> &'static Row {
        let mut rows = RESULTS.iter().flatten();
        rows.find(|row| row["variant"] == variant && row["clients"] == clients.to_string()).unwrap()
    }

    fn ratio(numerator: (&str, u32), denominator: (&str, u32)) -> f64 {
        number(row(numerator.0, numerator.1), "tps")
            / number(row(denominator.0, denominator.1), "tps")
    }

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn pgxact_gains_a_little_and_recentglobalxmin_next_to_nothing() {
        for clients in [32, 80] {
            let gain = ratio(("pgxact", clients), ("master", clients));
            assert_within("pgxact's direction", gain, 1.01..=f64::MAX);
        }
        for clients in [1, 8, 32, 80] {
            for reading in ["pgxact+recentglobalxmin", "pgxact+recentglobalxmin-rarely"] {
                assert_within(reading, ratio((reading, clients), ("pgxact", clients)), 0.97..=1.03);
            }
        }
    }

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn the_isolation_curves_have_their_shapes() {
        let (old, new) = ("9.1 read-committed", "9.2dev read-committed");
        assert_within("9.1, 32 over 16", ratio((old, 32), (old, 16)), 0.0..=0.98);
        assert_within("9.2dev, 32 over 16", ratio((new, 32), (new, 16)), 2.0..=4.0);
        assert_within(
            "serializable's slowdown",
            ratio((new, 32), ("9.2dev serializable", 32)),
            7.0..=14.0,
        );
        // The scoreboard has 9.2dev at 32 clients.
        for (committed, clients) in [(old, &[1, 8, 16, 32][..]), (new, &[1, 8, 16])] {
            let repeatable = committed.replace("read-committed", "repeatable-read");
            for &clients in clients {
                let ratio = ratio((&repeatable, clients), (committed, clients));
                assert_within(&repeatable, ratio, 0.97..=1.03);
            }
        }
    }
}
