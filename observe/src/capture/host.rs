//! The CPU time of the backends, and of clients on the server's own computer. No statistic of the
//! server shows either, but Linux does, if the capture runs there too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{IpAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;

const SERVER_NAMES: [&str; 2] = ["postgres", "postmaster"];

pub(super) struct Host {
    port: String,
    /// The CPU time of every thread, by its process and its folder in `/proc`.
    threads_ms: BTreeMap<(String, PathBuf), f64>,
    /// The processes that have been seen with a connection to the server.
    clients: BTreeSet<String>,
    /// Those that have been seen to serve the application.
    pub backends: BTreeSet<String>,
    /// From the first look to the latest, unless some client could not be seen.
    pub clients_ms: Option<f64>,
    pub backends_ms: f64,
}

impl Host {
    /// If this computer is the one that runs the backend.
    pub fn of(backend_pid: &str, port: &str) -> Option<Host> {
        let status = fs::read_to_string(format!("/proc/{backend_pid}/status")).ok()?;
        SERVER_NAMES.contains(&field(&status, "Name")?).then(|| Host {
            port: port.to_owned(),
            threads_ms: threads_ms(),
            clients: BTreeSet::new(),
            backends: BTreeSet::new(),
            clients_ms: Some(0.0),
            backends_ms: 0.0,
        })
    }

    /// Only an address of its own can be bound to. Nothing is sent.
    pub fn has_address(&self, address: IpAddr) -> bool {
        UdpSocket::bind((address, 0)).is_ok()
    }

    pub fn look(&mut self) {
        let sockets = Command::new("ss").args(["-Hnp", "--tcp", "--unix"]).output().ok();
        let listing = sockets.filter(|it| it.status.success()).map(|it| it.stdout);
        match listing.and_then(|it| clients_in(&String::from_utf8_lossy(&it), &self.port)) {
            Some(clients) => self.clients.extend(clients),
            None => self.clients_ms = None,
        }
        let now = threads_ms();
        let gained_ms = |processes: &BTreeSet<String>| {
            let own = now.iter().filter(|(thread, _)| processes.contains(&thread.0));
            own.map(|(it, ms)| ms - self.threads_ms.get(it).unwrap_or(&0.0)).sum::<f64>().max(0.0)
        };
        self.clients_ms =
            self.clients_ms.map(|ms| ms + gained_ms(&(&self.clients - &self.backends)));
        self.backends_ms += gained_ms(&self.backends);
        self.threads_ms = now;
    }
}

/// The processes at the other ends of the server's sockets, in what `ss` printed. It names
/// another user's processes only to root.
fn clients_in(listing: &str, port: &str) -> Option<BTreeSet<String>> {
    let sockets = listing.lines().filter_map(|line| {
        Some(match line.split_whitespace().collect::<Vec<&str>>()[..] {
            ["u_str", "ESTAB", _, _, path, end, _, peer, ..] => {
                (path.ends_with(&format!(".s.PGSQL.{port}")), end, peer, line)
            }
            ["tcp", "ESTAB", _, _, end, peer, ..] => {
                (end.ends_with(&format!(":{port}")), end, peer, line)
            }
            _ => return None,
        })
    });
    let peers: BTreeSet<&str> = sockets.clone().filter(|it| it.0).map(|it| it.2).collect();
    let process = |line: &str| Some(line.split_once("pid=")?.1.split_once(',')?.0.to_owned());
    sockets.filter(|it| peers.contains(it.1)).map(|it| process(it.3)).collect()
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn threads_ms() -> BTreeMap<(String, PathBuf), f64> {
    let mut threads_ms = BTreeMap::new();
    for process in entries(Path::new("/proc")) {
        let Some(pid) = foreign_pid(&process) else { continue };
        let with_time = |thread: PathBuf| {
            let times = fs::read_to_string(thread.join("schedstat")).ok()?;
            Some(((pid.clone(), thread), times.split(' ').next()?.parse::<f64>().ok()? / 1e6))
        };
        threads_ms.extend(entries(&process.join("task")).filter_map(with_time));
    }
    threads_ms
}

/// Of a process that is not the capture's.
fn foreign_pid(process: &Path) -> Option<String> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    let family = [field(&status, "Pid")?, field(&status, "PPid")?];
    let is_ours = family.contains(&std::process::id().to_string().as_str());
    (!is_ours).then(|| family[0].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOCKETS: &str = r#"u_str ESTAB 0 0 /run/postgresql/.s.PGSQL.5432 11 * 10
u_str ESTAB 0 0 * 10 * 11 users:(("pgbench",pid=100,fd=3))
u_str ESTAB 0 0 * 20 * 21 users:(("agent",pid=200,fd=3))
u_str ESTAB 0 0 /run/systemd/journal/stdout 21 * 20
tcp ESTAB 0 0 127.0.0.1:5432 127.0.0.1:40000
tcp ESTAB 0 0 127.0.0.1:40000 127.0.0.1:5432 users:(("my app",pid=300,fd=9))
tcp ESTAB 0 0 192.0.2.1:40001 192.0.2.7:5432 users:(("elsewhere",pid=400,fd=9))
tcp ESTAB 0 0 192.0.2.1:5432 192.0.2.9:40002"#;

    #[test]
    fn only_processes_that_are_connected_to_this_server_are_its_clients() {
        assert_eq!(Vec::from_iter(clients_in(SOCKETS, "5432").unwrap()), ["100", "300"]);
        let of_another_user = SOCKETS.replace(r#" users:(("pgbench",pid=100,fd=3))"#, "");
        assert_eq!(clients_in(&of_another_user, "5432"), None);
    }
}
