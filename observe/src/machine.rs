//! A machine file from what the operating system and a latency benchmark say of a computer.

mod costs;
mod cpu_table;
mod facts;
mod latency;
mod lscpu;
mod numactl;
mod processor;
mod reading;
mod shape;
mod this_computer;
#[cfg(target_os = "linux")]
mod waking;

use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::machines::machine_file::{Counts, MachineSheet, NewMachine};

pub use facts::Facts;

const OPENING: &str =
    "Written by `pgcurve machine import`. `processor` gives every cost that is not listed.";

pub struct Imported {
    pub text: String,
    pub sheet: MachineSheet,
    /// What had to be assumed.
    pub remarks: Vec<String>,
}

pub fn import(facts: &Facts) -> Result<Imported, InputError> {
    let mut shape = shape::Shape::of(facts)?;
    let mut costs = costs::Figures::of(facts, &mut shape);
    if let Some(waking) = facts.waking {
        costs.add_waking(waking, written(facts, &shape, &costs)?.1.value("core_speed"));
    }
    let (text, sheet) = written(facts, &shape, &costs)?;
    shape.remarks.extend(costs.remarks(&sheet));
    Ok(Imported { text, sheet, remarks: shape.remarks })
}

fn written(
    facts: &Facts,
    shape: &shape::Shape,
    costs: &costs::Figures,
) -> Result<(String, MachineSheet), InputError> {
    let machine = NewMachine {
        format: 1,
        description: facts.model_name.as_deref().unwrap_or("an imported machine"),
        processor: costs.family.map(|family| family.name.as_str()),
        score: costs.score,
        also_runs_on: Vec::new(),
        topology: &shape.topology,
        reported: Some(shape.counts).filter(|&counts| counts != Counts::of(&shape.topology)),
        costs: costs.own.clone(),
    };
    let mut comments = vec![OPENING];
    comments.extend(shape.remarks.iter().map(String::as_str));
    let text = machine.text(&comments);
    let sheet = MachineSheet::read(&Source::built_in("the imported machine", &text))?;
    Ok((text, sheet))
}
