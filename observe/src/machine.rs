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

use pgcurve_experiment::base::files::ron_text;
use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::machines::machine_file::{Counts, MachineSheet};
use pgcurve_sim::Topology;

pub use facts::Facts;

pub struct Imported {
    pub text: String,
    pub sheet: MachineSheet,
    /// What had to be assumed.
    pub remarks: Vec<String>,
}

pub fn import(facts: &Facts) -> Result<Imported, InputError> {
    let mut shape = shape::Shape::of(facts)?;
    let costs = costs::Figures::of(facts, &mut shape);
    let description = facts.model_name.as_deref().unwrap_or("an imported machine");
    let mut lines = vec!["// Written by `pgcurve machine import`.".to_owned()];
    lines.extend(shape.remarks.iter().map(|remark| format!("// {remark}")));
    lines.push(format!("Machine(\n    format: 1,\n    description: {},", ron_text(description)));
    lines.extend(costs.family.map(|family| {
        format!(
            "    // It gives every cost that is not listed below.\n    processor: {:?},",
            family.name
        )
    }));
    lines.extend(costs.score.map(|score| {
        format!("    // Of one core alone, as clouds run this model.\n    score: {score},")
    }));
    lines.push(topology_text(&shape.topology));
    let Counts { sockets, nodes, cores, cpus } = shape.counts;
    if shape.counts != Counts::of(&shape.topology) {
        lines.push(format!(
            "    reported: (sockets: {sockets}, nodes: {nodes}, cores: {cores}, cpus: {cpus}),"
        ));
    }
    lines.push(format!("    costs: {{\n{}    }},\n)\n", costs.lines()));
    let text = lines.join("\n");
    let sheet = MachineSheet::read(&Source::built_in("the imported machine", &text))?;
    shape.remarks.extend(costs.remarks(&sheet));
    Ok(Imported { text, sheet, remarks: shape.remarks })
}

fn topology_text(topology: &Topology) -> String {
    let mut keys = vec![
        format!("sockets: {}", topology.sockets),
        format!("nodes_per_socket: {}", topology.nodes_per_socket),
        format!("caches_per_node: {}", topology.caches_per_node),
        format!("cores_per_cache: {}", topology.cores_per_cache),
        format!("threads_per_core: {}", topology.threads_per_core),
        format!("coherence: {:?}", topology.coherence),
        format!("architecture: {:?}", topology.architecture),
    ];
    keys.extend((!topology.links.is_empty()).then(|| format!("links: {:?}", topology.links)));
    keys.extend((!topology.offline.is_empty()).then(|| format!("offline: {:?}", topology.offline)));
    format!("    topology: (\n        {},\n    ),", keys.join(",\n        "))
}
