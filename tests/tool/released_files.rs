//! What users stored with a release still opens, whole. Never edit the files in `tests/released`.

use serde_json::Value;

use crate::{Desk, rows};

const BRIEFLY: &str = "--runs 1 --set transactions=100";

fn released() -> Desk {
    Desk::with_copy_of("tests/released/109d5b5")
}

fn stored_results(desk: &Desk) -> Value {
    serde_json::from_str(&desk.read("merged/results.json")).unwrap()
}

/// Objects may have gained keys.
#[track_caller]
fn assert_holds_all_of(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            for (key, value) in old {
                assert!(new.get(key).is_some(), "{path}.{key} is lost");
                assert_holds_all_of(&new[key], value, &format!("{path}.{key}"));
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_holds_all_of(new, old, path));
        }
        _ => assert_eq!(new, old, "at {path}"),
    }
}

#[test]
fn a_scenario_with_its_machine_and_workload_means_what_it_meant() {
    let desk = released();
    desk.succeed("run scenario.ron");
    let (new, mut old) = (desk.json(), stored_results(&desk));
    // A default may be refitted. What the files give may not change.
    for variant in old["scenario"]["variants"].as_array_mut().unwrap() {
        let files = desk.read("scenario.ron") + &desk.read("machine.ron");
        let is_given = |key: &String, _: &mut Value| files.contains(&format!(" {key}:"));
        variant["settings"].as_object_mut().unwrap().retain(is_given);
        variant["machine"]["costs"].as_object_mut().unwrap().retain(is_given);
    }
    assert_holds_all_of(&new["scenario"], &old["scenario"], "scenario");
}

#[test]
fn the_starter_a_sweep_and_a_calibrated_scenario_run() {
    let desk = released();
    desk.succeed(&format!("run starter.ron --clients 2 {BRIEFLY}"));
    desk.succeed("run sweep.ron");
    assert_eq!(desk.table("results.csv")[1]["swept_value"], "32");
    desk.succeed("run calibrated.ron");
    let scenario = &desk.json()["scenario"];
    assert_eq!(scenario["variants"][0]["machine"]["costs"]["core_speed"]["value"], 0.2309);
    assert_eq!(scenario["calibration"]["alternatives"].as_array().unwrap().len(), 14);
}

#[test]
fn every_setting_and_cost_is_still_taken() {
    released().succeed(&format!("run every-setting.ron --machine every-cost.ron {BRIEFLY}"));
}

#[test]
fn every_built_in_name_is_still_there() {
    let desk = released();
    let names = desk.read("names.txt");
    let lines: Vec<(&str, &str)> = names.lines().flat_map(|line| line.split_once(' ')).collect();
    for of_topic in lines.chunk_by(|one, other| one.0 == other.0) {
        let listed = desk.names(of_topic[0].0);
        for (topic, name) in of_topic {
            assert!(listed.iter().any(|listed| listed == name), "{topic}: {name}");
        }
    }
}

#[test]
fn shards_merge_into_the_same_figures_under_the_same_columns() {
    let desk = released();
    desk.succeed("merge shard-1-of-2.json shard-2-of-2.json");
    assert_holds_all_of(&desk.json(), &stored_results(&desk), "results");
    for name in desk.files("merged").into_keys().filter(|name| name.ends_with(".csv")) {
        let header =
            |folder: &str| desk.read(&format!("{folder}/{name}")).lines().next().map(str::to_owned);
        assert!(header("results").unwrap().starts_with(&header("merged").unwrap()), "{name}");
        let (new, old) = (desk.table(&name), rows(desk.path("merged").join(&name)));
        assert_eq!(new.len(), old.len(), "{name}");
        for (new, old) in new.iter().zip(&old) {
            assert!(old.iter().all(|(column, cell)| new[column] == *cell), "{name}: {new:?}");
        }
    }
}
