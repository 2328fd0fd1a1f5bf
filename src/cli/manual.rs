//! `pgcurve man` and `pgcurve completions`, both made from the command line's own description.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::Failure;
use crate::base::terminal;
use crate::scenario::program;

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

pub fn completions(arguments: &Arguments, mut command: Command) -> Result<(), Failure> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, program(), &mut script);
    Ok(terminal::print(&String::from_utf8_lossy(&script))?)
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
