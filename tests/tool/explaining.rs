//! `pgcurve explain` against causes that are known.

use crate::Desk;

pub fn explained(arguments: &str) -> (Desk, String) {
    let desk = Desk::new();
    let said = desk.succeed(&format!("explain {arguments} --runs 1"));
    (desk, said.replace('\n', " "))
}

pub fn blamed(desk: &Desk) -> String {
    let round = &desk.json()["explanations"][0]["rounds"][0];
    round["trials"][round["bottleneck"].as_u64().unwrap() as usize]["key"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn on_9_1_it_is_the_lock_manager_and_an_upgrade_helps_most() {
    let (desk, said) =
        explained("--machine opteron-32 --postgres 9.1 --clients 1,16,32 --set run_length=0.3");
    assert_eq!(blamed(&desk), "LockMgrLock");
    assert!(
        said.contains("Scaling stops at") && said.contains("the bottleneck is the lock manager"),
        "{said}"
    );
    assert!(
        said.contains("The next bottleneck would be")
            && said.contains("in practice is to upgrade to 18"),
        "{said}"
    );
    assert!(desk.read("results/report.html").contains("the bottleneck is the lock manager"));
}

#[test]
fn a_lock_that_hides_a_worse_one_is_blamed_with_it() {
    let (desk, said) =
        explained("--machine westmere-80 --postgres 9.1 --clients 80 --set transactions=2000");
    // In 9.1 these two share a cache line, which freeing either one frees.
    let pairs = ["LockMgrLock+ProcArrayLock", "LockMgrLock+SInvalReadLock"];
    assert!(pairs.contains(&blamed(&desk).as_str()), "{said}");
    let pair = &desk.json()["explanations"][0]["rounds"][0]["trials"][0];
    let [both, alone] = ["gain", "gain_of_first_alone"].map(|key| pair[key].as_f64().unwrap());
    assert!(both > 1.0 && alone < both / 10.0, "{pair}");
    assert!(said.contains("Freeing the first alone moves the load"), "{said}");
}

#[test]
fn on_13_with_idle_connections_it_is_the_snapshot_scan() {
    let (desk, _) = explained(
        "--machine broadwell-16 --postgres 13 --clients 8 --idle 0,5000 --set run_length=0.3",
    );
    assert_eq!(blamed(&desk), "GetSnapshotData");
}

#[test]
fn with_nothing_contended_it_is_the_cpu() {
    let (desk, said) = explained("--machine laptop-4 --clients 1,8 --set run_length=0.3");
    assert_eq!(blamed(&desk), "cpu");
    assert!(said.contains("nothing is much contended"), "{said}");
}

#[test]
fn any_other_resource_can_be_the_answer() {
    let cases = [
        ("--machine broadwell-16 --threads 1 --clients 16 --protocol prepared", "client-threads"),
        ("--machine laptop-4 --workload simple-update --clients 4", "log-device"),
        (
            "--machine broadwell-16 --workload tpcb-like --scale 1 --clients 8 --set fsync=off",
            "row-locks",
        ),
        ("--machine laptop-4 --clients 4 --set rate=1000", "demand"),
        ("--machine laptop-4 --clients 2 --set client_location=remote", "network"),
    ];
    for (arguments, cause) in cases {
        assert_eq!(blamed(&explained(&format!("{arguments} --set transactions=300")).0), cause);
    }
}

#[test]
fn a_name_that_no_run_has_met_cannot_be_freed() {
    let outcome =
        Desk::new().pgcurve("explain --machine laptop-4 --clients 2 --runs 1 --free ProcArayLock");
    assert!(
        outcome.status == 2 && outcome.stderr.contains("`ProcArrayLock`"),
        "{}",
        outcome.stderr
    );
}

mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn under_serializable_it_is_a_lock_of_ssi() {
        let (desk, _) = explained(
            "--machine opteron-32 --postgres 9.2dev --isolation serializable --clients 32 --set run_length=0.2",
        );
        assert!(blamed(&desk).starts_with("Serializable"), "{}", blamed(&desk));
    }
}
