//! What users stored with a release still opens, whole. Never edit the files in `tests/released`.

use serde_json::Value;

use crate::{Desk, rows};

const BRIEFLY: &str = "--runs 1 --set transactions=100";

const LAST: &str = "tests/released/56d3bdd";

fn releases() -> [Desk; 2] {
    ["tests/released/109d5b5", LAST].map(Desk::with_copy_of)
}

fn stored_results(desk: &Desk) -> Value {
    serde_json::from_str(&desk.read("merged/results.json")).unwrap()
}

/// Objects may have gained keys, a result may have gained caveats, and a warning may have lost its advice.
#[track_caller]
fn assert_holds_all_of(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            for (key, value) in old {
                assert!(new.get(key).is_some(), "{path}.{key} is lost");
                assert_holds_all_of(&new[key], value, &format!("{path}.{key}"));
            }
        }
        (Value::Array(new), Value::Array(old)) if path.ends_with("caveats") => {
            assert!(old.iter().all(|caveat| new.contains(caveat)), "{new:?} lacks some of {old:?}");
        }
        (Value::Array(new), Value::Array(old)) if path.ends_with("warnings") => {
            let begins = |(new, old): (&Value, &Value)| {
                old.as_str().unwrap().starts_with(new.as_str().unwrap())
            };
            assert!(new.len() == old.len() && new.iter().zip(old).all(begins), "{new:?}");
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_holds_all_of(new, old, path));
        }
        // One factor became three widths, which give the same range.
        (Value::Object(new), Value::Number(old)) if path.ends_with("widths.gain") => {
            assert_eq!(new["most"].as_f64(), old.as_f64().map(|factor| 1.0 + factor));
        }
        _ => assert_eq!(new, old, "at {path}"),
    }
}

#[test]
fn a_scenario_with_its_machine_and_workload_means_what_it_meant() {
    for desk in releases() {
        desk.succeed("run scenario.ron");
        let (new, mut old) = (desk.json(), stored_results(&desk));
        // A default may be refitted. What the files give may not change.
        for variant in old["scenario"]["variants"].as_array_mut().unwrap() {
            let machine = match variant["machine"]["name"] == "machine" {
                true => desk.read("machine.ron"),
                false => String::new(),
            };
            let files = desk.read("scenario.ron") + &machine;
            let is_given = |key: &String, _: &mut Value| files.contains(&format!(" {key}:"));
            variant["settings"].as_object_mut().unwrap().retain(is_given);
            variant["machine"]["costs"].as_object_mut().unwrap().retain(is_given);
        }
        // So may the widths of the ranges, which no file gives.
        old["scenario"].as_object_mut().unwrap().remove("widths");
        assert_holds_all_of(&new["scenario"], &old["scenario"], "scenario");
    }
}

#[test]
fn the_starter_a_sweep_and_a_calibrated_scenario_run() {
    for desk in releases() {
        desk.succeed(&format!("run starter.ron --clients 2 {BRIEFLY}"));
        desk.succeed("run sweep.ron");
        assert_eq!(desk.table("results.csv")[1]["swept_value"], "32");
        desk.succeed("run calibrated.ron");
        let scenario = &desk.json()["scenario"];
        let speed = &scenario["variants"][0]["machine"]["costs"]["core_speed"]["value"];
        assert!(desk.read("calibrated.ron").contains(&format!("core_speed: {speed},")), "{speed}");
        assert_eq!(scenario["calibration"]["alternatives"].as_array().unwrap().len(), 14);
    }
}

#[test]
fn every_setting_and_cost_is_still_taken() {
    for desk in releases() {
        desk.succeed(&format!("run every-setting.ron --machine every-cost.ron {BRIEFLY}"));
    }
}

#[test]
fn every_built_in_name_is_still_there() {
    for desk in releases() {
        let names = desk.read("names.txt");
        let lines: Vec<(&str, &str)> = names.lines().flat_map(|it| it.split_once(' ')).collect();
        for of_topic in lines.chunk_by(|one, other| one.0 == other.0) {
            let listed = desk.names(of_topic[0].0);
            for (topic, name) in of_topic {
                assert!(listed.iter().any(|listed| listed == name), "{topic}: {name}");
            }
        }
    }
}

#[track_caller]
fn assert_has_the_tables_of(desk: &Desk, stored: &str) {
    for name in desk.files(stored).into_keys().filter(|name| name.ends_with(".csv")) {
        let header =
            |folder: &str| desk.read(&format!("{folder}/{name}")).lines().next().map(str::to_owned);
        assert!(header("results").unwrap().starts_with(&header(stored).unwrap()), "{name}");
        let (new, old) = (desk.table(&name), rows(desk.path(stored).join(&name)));
        assert_eq!(new.len(), old.len(), "{name}");
        for (new, old) in new.iter().zip(&old) {
            assert!(old.iter().all(|(column, cell)| new[column] == *cell), "{name}: {new:?}");
        }
    }
}

#[test]
fn shards_merge_into_the_same_figures_under_the_same_columns() {
    for desk in releases() {
        desk.succeed("merge shard-1-of-2.json shard-2-of-2.json");
        assert_holds_all_of(&desk.json(), &stored_results(&desk), "results");
        assert_has_the_tables_of(&desk, "merged");
    }
}

#[test]
fn the_shards_of_two_releases_merge_into_a_mail_though_they_lack_later_settings() {
    let desk = Desk::with_copy_of("tests/released/109d5b5/pair");
    desk.succeed("merge shard-1-of-2.json shard-2-of-2.json");
    assert!(desk.read("results/mail.txt").contains("pgbench -b select-only"));
}

#[test]
fn the_shards_of_a_map_merge_into_the_same_map() {
    let desk = Desk::with_copy_of(LAST);
    desk.succeed("merge shard-1-of-2.map.json shard-2-of-2.map.json");
    let map = |folder: &str| serde_json::from_str(&desk.read(&format!("{folder}/map.json")));
    assert_holds_all_of(&map("results").unwrap(), &map("map").unwrap(), "map");
    assert_has_the_tables_of(&desk, "map");
}

#[test]
fn a_capture_imports_to_the_same_load_and_its_stored_import_has_a_capacity() {
    let desk = Desk::with_copy_of(LAST);
    desk.succeed("import capture --machine milan-2 --runs 1 --out again.ron");
    let load = |file: &str| {
        desk.succeed(&format!("run {file} {BRIEFLY}"));
        let scenario = &desk.json()["scenario"];
        let transaction = &scenario["variants"][0]["workload"]["transactions"][0];
        let statements = transaction["statements"].as_array().unwrap().iter();
        let texts: Vec<Value> = statements.map(|statement| statement["sql"].clone()).collect();
        (scenario["observed"]["rate"].clone(), transaction["weight"].clone(), texts)
    };
    assert_eq!(load("again.ron"), load("imported.ron"));
    for file in ["again.ron", "imported.ron"] {
        desk.succeed(&format!("capacity {file} --p99 100ms --set transactions=300"));
    }
}

#[test]
fn a_run_into_a_results_folder_of_a_release_works_and_loses_nothing() {
    let desk = Desk::with_copy_of(LAST);
    let before = desk.files("merged");
    desk.succeed(&format!("run starter.ron --clients 3 {BRIEFLY} --out merged"));
    assert_eq!(rows(desk.path("merged/results.csv"))[0]["clients"], "3");
    let after = desk.files("merged");
    assert!(before.iter().all(|(name, bytes)| after[&format!("{name}.1.old")] == *bytes));
}
