//! `pgcurve man` and `pgcurve completions`, both made from the command line's own description.

use std::io::{self, Write};

use clap::{Arg, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::Kind;
use pgcurve_experiment::scenario::program;
use pgcurve_models::{
    Bug, ISOLATION, NEWER_TREES, PROTOCOL, RELEASES, Setting, SettingKind, all_settings,
};
use pgcurve_sim::Costs;

use super::Failure;

const CLOSING_SECTIONS: &str = r#".SH "EXIT STATUS"
0 on success, 1 when a run, a check or a validation fails, and 2 on bad input.
.SH FILES
Results go to the folder given with \fB\-\-out\fR. Start with \fIreport.html\fR.
"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell to complete for
    shell: Shell,
}

pub fn completions(arguments: &Arguments, command: Command) -> Result<(), Failure> {
    let mut command = with_names(command);
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, program(), &mut script);
    Ok(terminal::print(&String::from_utf8_lossy(&script))?)
}

/// Offers the built-in names. It is never used to parse, because files are valid too.
fn with_names(command: Command) -> Command {
    let built_in = |kind: Kind| kind.built_in().iter().map(|file| file.0).collect();
    let choices = |setting: &Setting| match setting.kind {
        SettingKind::Choice(words) => words.to_vec(),
        _ => Vec::new(),
    };
    let offer = |argument: Arg| {
        let names: Vec<&str> = match argument.get_id().as_str() {
            "scenario" | "from" | "study" if !argument.is_hide_set() => built_in(Kind::Scenario),
            "machine" => built_in(Kind::Machine),
            "workload" => built_in(Kind::Workload),
            "postgres" => RELEASES.iter().chain(&NEWER_TREES).map(|release| release.name).collect(),
            "protocol" => choices(&PROTOCOL),
            "isolation" => choices(&ISOLATION),
            "plant" => Bug::ALL.iter().map(|bug| bug.name()).collect(),
            "set" | "patch" | "sweep" => all_settings()
                .iter()
                .map(|it| it.1.key)
                .chain(Costs::ALL.iter().map(|it| it.key))
                .collect(),
            _ => return argument,
        };
        argument.value_parser(names)
    };
    command.mut_args(offer).mut_subcommands(with_names)
}

/// One page for all the commands.
pub fn man(command: Command) -> Result<(), Failure> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (whole, mut page) = (Man::new(command.clone()), Vec::new());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_description_section(&mut page)?;
    command.get_subcommands().try_for_each(|subcommand| describe(subcommand, &mut page))?;
    page.extend(CLOSING_SECTIONS.bytes());
    Ok(terminal::print(&String::from_utf8_lossy(&page))?)
}

fn describe(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|inner| describe(inner, page));
    }
    let (man, mut parts) = (Man::new(command.clone()), Vec::new());
    man.render_synopsis_section(&mut parts)?;
    man.render_description_section(&mut parts)?;
    man.render_options_section(&mut parts)?;
    writeln!(page, ".SH \"{}\"", command.get_bin_name().unwrap_or_default().to_uppercase())?;
    for line in String::from_utf8_lossy(&parts).lines() {
        writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
    }
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    writeln!(page, ".PP\n.nf\n{}\n.fi", examples.replace('-', r"\-"))
}
