//! The help, the manual page and the completions cover every command.

use crate::Desk;

/// As `--help` lists them.
fn commands(desk: &Desk) -> Vec<String> {
    let help = desk.succeed("--help");
    let listing = help.split("\n\n").find_map(|part| part.strip_prefix("Commands:\n")).unwrap();
    let names = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn every_command_has_examples_a_part_of_the_manual_page_and_completions() {
    let desk = Desk::new();
    let page = desk.succeed("man");
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| desk.succeed(&format!("completions {shell}")));
    let commands = commands(&desk);
    assert!(commands.iter().any(|command| command == "run"), "{commands:?}");
    for command in &commands {
        let help = desk.succeed(&format!("{command} --help"));
        let (_, examples) = help.split_once("Examples:").unwrap();
        assert!(examples.contains(&format!("pgcurve {command}")));
        assert!(page.contains(&format!(".SH \"PGCURVE {}", command.to_uppercase())), "{command}");
        assert!(scripts.iter().all(|script| script.contains(command) && script.contains("shard")));
    }
}
