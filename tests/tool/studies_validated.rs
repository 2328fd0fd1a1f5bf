//! `pgcurve validate`, and the figures that the studies quote.

use crate::{Desk, assert_within, median, number, reference, rows};

/// CI has `make check-scoreboard` for the same studies.
mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn the_quick_part_meets_the_headline_targets() {
        let desk = Desk::new();
        desk.succeed("validate --quick");
        let points = rows(desk.path("validation/validation.csv"));
        let predicted = points.iter().filter(|row| row["role"] == "predicted");
        let errors: Vec<f64> = predicted
            .map(|row| (number(row, "simulated") / number(row, "measured") - 1.0).abs())
            .collect();
        assert_within("predicted", errors.len() as f64 / points.len() as f64, 0.75..=1.0);
        assert_within(
            "within 25%",
            errors.iter().filter(|&&error| error <= 0.25).count() as f64 / errors.len() as f64,
            0.9..=1.0,
        );
        assert_within("median", median(errors), 0.0..=0.10);
    }
}

#[test]
fn a_study_that_is_far_off_fails() {
    let desk = Desk::new();
    desk.write("s.ron", r#"(format: 1, machine: "laptop-4", clients: [1], runs: 1, variants: [(name: "a", measured: [(clients: 1, tps: 5)])])"#);
    let outcome = desk.pgcurve("validate s.ron");
    assert!(outcome.status == 1 && outcome.stdout.contains("MISSED"), "{}", outcome.stdout);
    assert!(
        desk.read("validation/validation.csv")
            .starts_with("study,variant,clients,idle_clients,measured,simulated,role,")
    );
    assert_eq!(desk.pgcurve("validate pool-size").status, 2);
}

#[test]
#[ignore = "needs the published tables"]
fn the_published_table_quotes_every_point_as_it_was_measured() {
    let table = rows(crate::in_repository("docs/validation.csv"));
    for points in table.chunk_by(|a, b| a["study"] == b["study"]) {
        // That study has its figures in NOTPM.
        if points[0]["study"] == "2007-lazy-xid" {
            continue;
        }
        let published = reference(&format!("{}/data.csv", points[0]["study"]));

        for point in points {
            let same = |row: &&crate::Row| {
                let with_workload =
                    row.get("workload").map(|it| format!("{it}/{}", row["variant"]));
                (row["variant"] == point["variant"]
                    || with_workload.as_ref() == Some(&point["variant"]))
                    && ["clients", "idle_clients"]
                        .iter()
                        .all(|key| row.get(*key).is_none_or(|own| *own == point[*key]))
            };
            let row = published.iter().find(same).unwrap();
            // 45% of TPC-C's transactions are New-Orders, and 99% of those commit.
            let counts_orders = row.get("unit").is_some_and(|it| it == "new orders a minute");
            let tps = number(row, "tps") / if counts_orders { 60.0 * 0.45 * 0.99 } else { 1.0 };
            assert!((tps - number(point, "measured")).abs() <= 0.5, "{point:?}");
        }
    }
}
