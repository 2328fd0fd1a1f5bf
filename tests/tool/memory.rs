//! Where shared memory lies, the replacement of buffers, and the proposals that bear on them.

use crate::{Desk, assert_within, number};

fn desk_of(base: &str, patch: &str, options: &str) -> Desk {
    let desk = Desk::new();
    desk.write("s.ron", format!(r#"(format: 1, postgres: "master", protocol: "prepared", variants: [(name: "base", set: {{ {base} }}), (name: "patch", set: {{ {patch} }})])"#));
    desk.succeed(&format!("run s.ron {options}"));
    desk
}

/// Transfers of a field's lines in each transaction.
fn transfers(desk: &Desk, variant: &str, field: &str) -> f64 {
    let lines = desk.table("lines.csv");
    let own =
        lines.iter().filter(|line| line["variant"] == variant && line["fields"].contains(field));
    own.map(|line| number(line, "transfers")).sum()
}

#[test]
fn a_hot_read_only_page_is_faster_on_one_node_than_on_all() {
    let desk = Desk::new();
    let page = r#"extras: [(name: "hot page", kind: Page, mode: Shared, per_statement: 100)]"#;
    desk.write("s.ron", format!(r#"(format: 1, {page}, variants: [(name: "all"), (name: "one", set: {{ sockets: 1 }})])"#));
    desk.succeed("run s.ron --machine skylake-48 --clients 48 --set transactions=300");
    assert_eq!(desk.table("comparison.csv")[0]["verdict"], "faster");
}

#[test]
fn memory_on_the_backends_own_node_is_faster_than_interleaved() {
    let options = "--machine westmere-64 --scale 1000 --clients 1 --set transactions=3000";
    let desk = desk_of(
        "pinned_backends: on",
        r#"pinned_backends: on, shared_memory_placement: "one-node""#,
        options,
    );
    assert_eq!(desk.table("comparison.csv")[0]["verdict"], "faster");
}

#[test]
fn a_sweep_in_batches_moves_the_hand_s_line_less() {
    let options = "--machine skylake-48 --scale 300 --clients 48 --runs 1 --set transactions=6000 --set shared_buffers=32MB";
    let desk = desk_of("", "clock_sweep_batch: 64", options);
    let [base, patch] =
        ["base", "patch"].map(|variant| transfers(&desk, variant, "nextVictimBuffer"));
    // Nearly every read misses. A miss moves the hand about twice, and is counted on the same line once.
    assert!(base > 0.9 && patch < 0.55 * base, "{base} {patch}");
}

#[test]
fn explain_offers_more_buffers_where_pages_are_read() {
    let desk = Desk::new();
    let options = "--machine laptop-4 --scale 20 --clients 4 --set shared_buffers=96MB --set ram_gb=0.5 --set transactions=1500";
    let printed = desk.succeed(&format!("explain {options}"));
    let line = printed
        .lines()
        .find(|line| line.contains("--set shared_buffers=384MB"))
        .unwrap_or_else(|| panic!("{printed}"));
    assert!(line.trim_start().starts_with('+'), "{line}");
}

mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: see `make test-long`"]
    fn lazy_preemption_slows_a_pool_that_fills_from_the_free_list() {
        let desk = Desk::after("2026-graviton4-free-list --runs 1 --set run_length=0.03");
        // The real server lost half.
        assert_within(
            "lazy over none",
            desk.tps("lazy", 1024) / desk.tps("none", 1024),
            0.0..=0.95,
        );
    }
}
