//! The computer that pgcurve runs on. Without `lscpu`, only its count of CPUs is known.

use std::process::Command;

use pgcurve_experiment::input::Source;

use super::facts::{Facts, leading_number};

impl Facts {
    pub fn of_this_computer() -> Facts {
        let commands: [(&str, &[&str]); 3] =
            [("lscpu", &[]), ("lscpu", &["--parse"]), ("numactl", &["--hardware"])];
        let mut sources: Vec<Source> = Vec::new();
        for (program, arguments) in commands {
            let Ok(output) = Command::new(program).args(arguments).env("LC_ALL", "C").output()
            else {
                continue;
            };
            sources.push(Source::built_in(program, &String::from_utf8_lossy(&output.stdout)));
            if Facts::read(&sources).is_err() {
                sources.pop();
            }
        }
        let facts = Facts::read(&sources).unwrap_or_default();
        Facts {
            cpus: facts.cpus.or(std::thread::available_parallelism().ok().map(usize::from)),
            ram_gb: facts.ram_gb.or_else(ram_gb),
            linux: linux_release(),
            #[cfg(target_os = "linux")]
            waking: (facts.is_virtual == Some(true)).then(super::waking::measure).flatten(),
            ..facts
        }
    }
}

fn linux_release() -> Option<(u32, u32)> {
    let text = std::fs::read_to_string("/proc/sys/kernel/osrelease").ok()?;
    let mut numbers = text.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

fn ram_gb() -> Option<f64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    Some(leading_number(text.split_once("MemTotal:")?.1)? / 1_048_576.0)
}
