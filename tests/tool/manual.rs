//! The help and the reference cover every command, and the guides show commands that work.

use std::process::Command;

use crate::{Desk, in_repository, program};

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

#[test]
fn the_reference_is_that_of_this_program() {
    let made = Command::new(in_repository("scripts/reference.sh")).arg(program()).output().unwrap();
    let committed = std::fs::read(in_repository("docs/reference.md")).unwrap();
    assert!(made.status.success() && made.stdout == committed, "run `make reference`");
}

/// With two clients and short runs. One that needs a server or a build is only parsed.
fn shortened(line: &str) -> String {
    let line = line.split(" #").next().unwrap().replace(['\'', '"'], "");
    let mut words: Vec<&str> = line.split_whitespace().collect();
    if words[0] == "capture" {
        words.retain(|word| !word.contains('='));
    }
    if words[0] == "capture" || words.contains(&"--build") {
        return words.join(" ") + " --help";
    }
    if let Some(place) = words.iter().position(|&word| word == "--clients") {
        words.drain(place..place + 2);
    }
    match words[0] {
        "run" | "explain" | "map" | "capacity" => {
            words.join(" ") + " --clients 2 --set transactions=60"
        }
        _ => words.join(" "),
    }
}

#[test]
fn the_commands_of_the_readme_and_of_the_guides_work() {
    for page in ["README.md", "docs/patches.md", "docs/upgrades.md", "docs/your-server.md"] {
        let desk = Desk::with_copy_of("tests/faults/imports");
        std::fs::rename(desk.path("cached-reads"), desk.path("shop")).unwrap();
        let text = std::fs::read_to_string(in_repository(page)).unwrap().replace("\\\n", "");
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let lines = blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("pgcurve "));
        let outputs = Vec::from_iter(lines.map(|line| desk.succeed(&shortened(line))));
        assert!(outputs.len() > 1, "{page}");
    }
}
