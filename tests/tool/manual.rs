//! The help, the manual page and the completions cover every command.

use crate::Desk;

const COMMANDS: [&str; 11] = [
    "run",
    "explain",
    "check",
    "calibrate",
    "validate",
    "machine",
    "merge",
    "init",
    "list",
    "completions",
    "man",
];

#[test]
fn every_command_has_examples_a_part_of_the_manual_page_and_completions() {
    let desk = Desk::new();
    let page = desk.succeed("man");
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| desk.succeed(&format!("completions {shell}")));
    for command in COMMANDS {
        let help = desk.succeed(&format!("{command} --help"));
        let (_, examples) = help.split_once("Examples:").unwrap();
        assert!(examples.contains(&format!("pgcurve {command}")));
        assert!(page.contains(&format!(".SH \"PGCURVE {}", command.to_uppercase())), "{command}");
        assert!(scripts.iter().all(|script| script.contains(command) && script.contains("shard")));
    }
}
