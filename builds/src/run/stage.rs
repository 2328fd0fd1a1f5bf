//! The folder, the processes and the simulation of one run.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::rc::Rc;

use pgcurve_models::{BACKEND_FAULTS_US, CLIENT_CPUS, Experiment, FORK_US};
use pgcurve_sim::{Simulation, Time};

use super::options::Options;
use crate::guest::{Door, Orders};
use crate::host::{HERE, Scratch, Template, Tools, hand_over, renumber};
use crate::linux::{Report, Role, Setup, System};
use crate::replay::Replay;
use crate::subject::{Fault, Subject};

/// With no transaction finished for so long, the run hangs.
const SECONDS_WITHOUT_PROGRESS_MAX: f64 = 600.0;
/// It looks at its condition after so long, or after this share of the time that it has waited.
const LOOK_AFTER_MS: f64 = 1.0;
const LOOK_AFTER_SHARE: f64 = 0.01;
const LOG_LINES_MAX: usize = 30;
const BACKENDS_LISTED_MAX: usize = 8;

pub struct Stage {
    pub simulation: Simulation,
    pub system: Rc<System>,
    pub subject: Subject,
    tools: Tools,
    data: PathBuf,
    log: File,
    /// It goes last, and waits until the processes have.
    scratch: Scratch,
}

impl Stage {
    pub fn new(options: &Options, template: &Template) -> Result<Stage, Fault> {
        let Experiment { machine, settings, seed, .. } = *options.experiment;
        let (subject, tools, scratch) = (options.subject.clone(), Tools::get()?, Scratch::new()?);
        let folder = &scratch.path;
        let (door, orders) = (Door::within(folder)?, Orders::within(folder, seed)?);
        let log =
            File::options().read(true).append(true).create_new(true).open(folder.join("log"))?;
        tools.copy_module("prewarm.so", folder)?;
        for (name, text) in options.scripts() {
            fs::write(folder.join(&name), text)?;
            hand_over(&folder.join(name))?;
        }
        hand_over(folder)?;
        let data = template.copy_to(&scratch)?;
        renumber(&subject.build, &scratch, &data, seed)?;

        let simulation = Simulation::new(machine, seed);
        let computer = simulation.computer().clone();
        pgcurve_models::prepare(&computer, settings);
        computer.limit_remote_cpus(settings.number(&CLIENT_CPUS) as usize);
        let replay = Replay::new(&computer, settings, machine.costs(), orders, &subject.spans);
        replay.waits.borrow_mut().locks_have_events = subject.build.release() >= (10, 0);
        let system = System::new(Setup {
            computer,
            door,
            replay,
            report: Report::new(subject.load.scripts.len().max(1)),
            files: options.file_costs(),
            transport: options.transport(),
            fork_ns: (settings.number(&FORK_US) * 1e3, settings.number(&BACKEND_FAULTS_US) * 1e3),
        });
        Ok(Stage { simulation, system, subject, tools, data, log, scratch })
    }

    pub fn launch(
        &mut self,
        role: Role,
        program: &str,
        arguments: Vec<String>,
    ) -> Result<(), Fault> {
        let mut command = self.scratch.command(self.tools.shim(), &self.data)?;
        self.tools.run_under_shim(&mut command, &self.subject.build.program(program));
        // The same in every variant, which pairs their runs.
        let seed = pgcurve_sim::mix(self.system.setup.computer.seed(), role as u64) as u32;
        command.envs([
            ("PGHOST", HERE),
            ("PGUSER", "postgres"),
            ("PGBENCH_RANDOM_SEED", &seed.to_string()),
        ]);
        command.args(arguments).stdout(std::process::Stdio::null()).stderr(self.log.try_clone()?);
        self.system.note_progress();
        self.system.adopt(role, self.scratch.spawn(command)?)
    }

    pub fn run_for(&mut self, span: Time) -> Result<(), Fault> {
        let end = self.system.setup.computer.now() + span;
        self.system.setup.computer.halt_at(end);
        self.run_until(|system| system.setup.computer.now() >= end)
    }

    pub fn run_until(&mut self, is_done: impl Fn(&System) -> bool) -> Result<(), Fault> {
        let computer = self.system.setup.computer.clone();
        let (start, mut next_look) = (computer.now(), Time::ZERO);
        while !is_done(&self.system) {
            if next_look <= computer.now() {
                let waited = computer.now() - start;
                next_look =
                    computer.now() + waited.scaled(LOOK_AFTER_SHARE).max(Time::ms(LOOK_AFTER_MS));
                computer.halt_at(next_look);
            }
            self.system.start_newborn(&mut self.simulation);
            self.simulation.run().map_err(|stuck| Fault::new(stuck.to_string()))?;
            self.system.fault.take().map_or(Ok(()), Err)?;
            if computer.now().since(self.system.progress.get().0).as_seconds()
                > SECONDS_WITHOUT_PROGRESS_MAX
            {
                return Err(self.hang());
            }
        }
        Ok(())
    }

    fn hang(&self) -> Fault {
        let backends = self.system.backends().into_iter().take(BACKENDS_LISTED_MAX);
        let each = backends
            .map(|(id, task)| format!("\n  backend {id} {}", self.simulation.activity_of(task)));
        Fault::new(format!(
            "the server hung: no transaction has ended for {SECONDS_WITHOUT_PROGRESS_MAX} simulated seconds{}",
            each.collect::<String>()
        ))
    }

    pub fn with_log(&mut self, fault: &Fault) -> Fault {
        let mut bytes = Vec::new();
        _ = self.log.rewind().and_then(|()| self.log.read_to_end(&mut bytes));
        let (mut text, load) = (String::from_utf8_lossy(&bytes).into_owned(), &self.subject.load);
        for (place, script) in load.scripts.iter().enumerate() {
            text = text.replace(&format!("../script{place}.sql"), &script.name);
            text = text.replace(&format!(" script {place} "), &format!(" script {} ", script.name));
        }
        let lines: Vec<&str> = text.lines().collect();
        let mut said = fault.to_string();
        if let Some(cause) = lines.iter().find_map(|line| line.strip_prefix("pgbench: error: ")) {
            // pgbench's own words have the place, beside a cause that the fault may have already.
            let known = said.rsplit_once(": ").filter(|parts| cause.ends_with(parts.1));
            said = format!("{}: {cause}", known.map_or(&*said, |parts| parts.0));
            let lacks_table = cause.contains("relation") && cause.ends_with("does not exist");
            said += match (lacks_table, &load.init, &load.scripts[..]) {
                (true, None, _) => ". Give the SQL that makes your tables with --init",
                (true, Some(_), []) => {
                    ". --init takes the place of the workload's tables, so give your statements with --script"
                }
                _ => "",
            };
        }
        let end = lines[lines.len().saturating_sub(LOG_LINES_MAX)..].join("\n  ");
        Fault::new(format!("{said}\nThe log of the server and of pgbench ends:\n  {end}"))
    }
}
