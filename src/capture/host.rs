//! The CPU time of clients on the server's own computer. No statistic of the server shows it, but
//! Linux's `/proc` does, if the capture runs there too.

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, UdpSocket};
use std::path::{Path, PathBuf};

const SERVER_NAMES: [&str; 2] = ["postgres", "postmaster"];
/// A client waits for every reply. A thread that runs longer between two waits is at another job.
const MS_PER_WAIT_MAX: f64 = 10.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub cpu_ms: f64,
    pub waits: f64,
}

pub(super) struct Host {
    threads: BTreeMap<PathBuf, Usage>,
    /// From the first look to the latest.
    pub clients: Usage,
}

impl Host {
    /// If this computer is the one that runs the backend.
    pub fn of(backend_pid: &str) -> Option<Host> {
        let status = fs::read_to_string(format!("/proc/{backend_pid}/status")).ok()?;
        let is_here = SERVER_NAMES.contains(&field(&status, "Name")?);
        is_here.then(|| Host { threads: threads(), clients: Usage::default() })
    }

    /// Only an address of its own can be bound to. Nothing is sent.
    pub fn has_address(&self, address: IpAddr) -> bool {
        UdpSocket::bind((address, 0)).is_ok()
    }

    pub fn look(&mut self) {
        let now = threads();
        for (thread, usage) in &now {
            let before = self.threads.get(thread).copied().unwrap_or_default();
            let (cpu_ms, waits) = (usage.cpu_ms - before.cpu_ms, usage.waits - before.waits);
            if (0.0..MS_PER_WAIT_MAX * waits).contains(&cpu_ms) {
                self.clients.cpu_ms += cpu_ms;
                self.clients.waits += waits;
            }
        }
        self.threads = now;
    }
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn threads() -> BTreeMap<PathBuf, Usage> {
    let processes = entries("/proc".into()).filter(|it| may_be_a_client(it) == Some(true));
    let threads = processes.flat_map(|process| entries(process.join("task")));
    threads.filter_map(|thread| usage_of(&thread).map(|usage| (thread, usage))).collect()
}

/// It is not the server's, the capture's or the kernel's, which has no memory of its own.
fn may_be_a_client(process: &Path) -> Option<bool> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    let family = [field(&status, "Pid")?, field(&status, "PPid")?];
    Some(
        !SERVER_NAMES.contains(&field(&status, "Name")?)
            && !family.contains(&std::process::id().to_string().as_str())
            && field(&status, "VmSize").is_some(),
    )
}

fn usage_of(thread: &Path) -> Option<Usage> {
    let [status, times] = ["status", "schedstat"].map(|it| fs::read_to_string(thread.join(it)));
    let cpu_ns: f64 = times.ok()?.split(' ').next()?.parse().ok()?;
    let waits = field(&status.ok()?, "voluntary_ctxt_switches")?.parse().ok()?;
    Some(Usage { cpu_ms: cpu_ns / 1e6, waits })
}
