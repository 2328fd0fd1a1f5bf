//! Shards merge into the bytes of one run, and a wrong set of them is refused by name.

use crate::Desk;

const SWEEP: &str = "run --machine laptop-4 --postgres 9.6,18 --workload stress --clients 1,2,5 \
                     --runs 5 --set transactions=60";

fn with_shards(count: usize) -> Desk {
    let desk = Desk::new();
    for number in 1..=count {
        desk.succeed(&format!("{SWEEP} --shard {number}/{count} --out s{number}"));
    }
    desk
}

#[test]
fn merged_shards_are_one_run_byte_for_byte() {
    let desk = with_shards(4);
    let whole = desk.succeed(&format!("{SWEEP} --out whole"));
    assert_eq!(desk.succeed("merge s3 s1 s4 s2 --out merged"), whole);
    assert!(desk.files("merged") == desk.files("whole"));
    let rows: Vec<String> = desk.read("whole/results.csv").lines().map(String::from).collect();
    assert_eq!(
        desk.read("s2/results.csv").lines().collect::<Vec<_>>(),
        [0, 2, 6].map(|at| &rows[at])
    );
}

#[test]
fn shards_may_share_a_folder_and_outnumber_the_points() {
    let (desk, run) = (Desk::new(), "run 2007-lazy-xid --set seconds=20 --runs 1");
    for number in 1..=3 {
        desk.succeed(&format!("{run} --shard {number}/3 --out all"));
    }
    desk.succeed(&format!("{run} --out whole"));
    desk.succeed("merge all --out merged");
    assert!(desk.files("merged") == desk.files("whole"));

    desk.succeed(&format!("{run} --shard 1/3 --out whole"));
    assert_eq!(desk.read("whole/results.csv"), desk.read("merged/results.csv"));
    desk.succeed("merge whole all/shard-2-of-3.json all/shard-3-of-3.json --out merged");
}

#[test]
fn missing_repeated_foreign_and_damaged_shards_are_refused_by_name() {
    let desk = with_shards(3);
    let third = desk.read("s3/shard-3-of-3.json");
    desk.write("copy/shard-3-of-3.json", &third);
    desk.write("cut/shard-3-of-3.json", &third[..third.len() / 2]);
    desk.write("edited/shard-3-of-3.json", third.replace("\"clients\":5", "\"clients\":6"));
    desk.write("empty/notes.txt", "");
    desk.succeed(&format!("{SWEEP} --shard 3/3 --seed 2 --out seeded"));
    desk.succeed(&format!("{SWEEP} --shard 3/3 --set one_hop_ns=99 --out slower"));
    desk.succeed(&format!("{SWEEP} --shard 3/4 --out quarter"));
    let cases = [
        ("s1 s3", "shard 2/3 is missing"),
        ("s2", "2 shards are missing: 1/3, 3/3"),
        ("s1 s2 s3 copy", "shard 3/3 is repeated: s3/shard-3-of-3.json and copy/"),
        (
            "seeded s1 s2",
            "in seeded/shard-3-of-3.json is foreign: it differs from s1/shard-1-of-3.json in seed",
        ),
        ("s1 s2 slower", "variants.machine.costs.one_hop_ns.value"),
        ("s1 s2 quarter", "shard 3/4 in quarter/shard-3-of-4.json is foreign"),
        ("s1 s2 cut", "--> cut/shard-3-of-3.json"),
        ("s1 s2 edited", "changed after it was written"),
        ("s1 s2 empty", "empty holds no finished shard"),
        ("s1 s2 gone", "cannot read the folder gone"),
    ];
    for (folders, expected) in cases {
        let outcome = desk.pgcurve(&format!("merge {folders} --out merged"));
        assert!(outcome.status == 2 && outcome.stderr.contains(expected), "{}", outcome.stderr);
        assert!(!desk.path("merged").exists());
    }
    for shard in ["0/3", "4/3", "1/0", "2", "a/b"] {
        assert_eq!(desk.pgcurve(&format!("{SWEEP} --shard {shard}")).status, 2);
    }
}

#[test]
fn a_shard_with_other_measured_points_is_foreign() {
    let desk = Desk::new();
    for number in [1, 2] {
        let variant = format!("(name: \"a\", measured: [(clients: 1, tps: {number}000)])");
        desk.write("mine.ron", format!("(format: 1, clients: [1, 2], variants: [{variant}])"));
        desk.succeed(&format!("run mine.ron --set transactions=20 --shard {number}/2"));
    }
    assert!(desk.pgcurve("merge results").stderr.contains("in variants.measured.tps"));

    desk.write("mine.ron", format!("// A copy.\r\n{}", desk.read("mine.ron")));
    desk.succeed("run mine.ron --set transactions=20 --shard 1/2");
    desk.succeed("merge results");
}
