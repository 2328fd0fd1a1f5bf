//! The user's own psql as a child process. It alone knows where and how to connect.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pgcurve_experiment::input::InputError;

use super::CaptureError;
use super::sheet::Sheet;

/// Where the user's environment does not say otherwise.
const DEFAULTS: [(&str, &str); 2] = [("PGAPPNAME", "pgcurve"), ("PGCONNECT_TIMEOUT", "30")];
/// A server that has gone silent must not hold the capture for ever.
const PATIENCE: Duration = Duration::from_secs(60);
const SUCCESS: &str = "00000";

pub(super) enum Fault {
    /// The server's answer to a query. The connection is still good.
    Refused { sqlstate: String, message: String },
    /// Why there is no connection.
    Ended(String),
}

pub(super) struct Psql {
    child: Child,
    input: ChildStdin,
    lines: Receiver<Vec<u8>>,
    complaints: Option<JoinHandle<Vec<u8>>>,
    /// It ends each answer. The server never sees it, so no row can pass for it.
    end: String,
}

impl Psql {
    /// Returns once it is connected.
    pub fn connect(conninfo: &str) -> Result<Psql, CaptureError> {
        let mut psql = Psql::start(conninfo).map_err(|error| match error.kind() {
            ErrorKind::NotFound => InputError::new(
                "`capture` needs psql on the PATH: install the package postgresql-client (postgresql on Red Hat, libpq in Homebrew)",
            ),
            _ => InputError::new(format!("cannot run psql: {error}")),
        })?;
        // The user may take any time over a password.
        match psql.exchange("", Duration::MAX) {
            Ok(_) => Ok(psql),
            Err(cause) => {
                let cause = without_password(&cause, conninfo);
                Err(CaptureError::Server(format!("cannot connect: {cause}")))
            }
        }
    }

    fn start(conninfo: &str) -> io::Result<Psql> {
        let mut command = Command::new("psql");
        command.args(["--no-psqlrc", "--quiet", "--csv", "--set=SHOW_ALL_RESULTS=off"]);
        // Without a terminal, psql would take a query for the password.
        command.args((!io::stdin().is_terminal()).then_some("--no-password"));
        command.args((!conninfo.is_empty()).then(|| format!("--dbname={conninfo}")));
        command.envs(DEFAULTS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        command.env("PGCLIENTENCODING", "UTF8");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let input = child.stdin.take().expect("it is piped");
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut errors = child.stderr.take().expect("it is piped");
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let complaints = thread::spawn(move || {
            let mut bytes = Vec::new();
            _ = errors.read_to_end(&mut bytes);
            bytes
        });
        let end = format!("{:016x}", RandomState::new().hash_one(child.id()));
        Ok(Psql { child, input, lines, complaints: Some(complaints), end })
    }

    /// Sends the statements as one message, which the server runs as one transaction. The rows
    /// are those of the last.
    pub fn query(&mut self, statements: &[&str]) -> Result<Sheet, Fault> {
        let script =
            statements.join(" \\; ") + ";\n\\if :ERROR\n\\echo :LAST_ERROR_MESSAGE\n\\endif";
        let (printed, sqlstate) = self.exchange(&script, PATIENCE).map_err(Fault::Ended)?;
        if sqlstate != SUCCESS {
            let message = String::from_utf8_lossy(&printed).trim().to_owned();
            return Err(Fault::Refused { sqlstate, message });
        }
        Sheet::of_csv(&printed).map_err(|error| Fault::Ended(format!("psql's answer: {error}")))
    }

    /// What the script printed and its SQLSTATE, or else why psql did not get to its end.
    fn exchange(&mut self, script: &str, patience: Duration) -> Result<(Vec<u8>, String), String> {
        // If psql has gone, the end of its output will tell.
        _ = self.input.write_all(format!("{script}\n\\echo {} :SQLSTATE\n", self.end).as_bytes());
        let mut printed = Vec::new();
        loop {
            let line = self.lines.recv_timeout(patience).map_err(|error| match error {
                RecvTimeoutError::Timeout => format!("no answer came in {} s", patience.as_secs()),
                RecvTimeoutError::Disconnected => self.last_words(),
            })?;
            if let Some(sqlstate) = line.strip_prefix(self.end.as_bytes()) {
                return Ok((printed, String::from_utf8_lossy(sqlstate).trim().to_owned()));
            }
            printed.extend(line.into_iter().chain([b'\n']));
        }
    }

    fn last_words(&mut self) -> String {
        let bytes = self.complaints.take().and_then(|it| it.join().ok()).unwrap_or_default();
        match String::from_utf8_lossy(&bytes).trim() {
            "" => "psql has ended".to_owned(),
            words => words.replace("psql: error: ", ""),
        }
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        // A server logs a client that leaves without a word.
        _ = self.input.write_all(b"\\quit\n");
        _ = self.lines.recv_timeout(Duration::from_secs(1));
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// libpq quotes the parts of a connection string that it stumbles over, and after a slip of the
/// pen any of them may be the password. So if there can be one, nothing in quotes is shown.
fn without_password(message: &str, conninfo: &str) -> String {
    const QUOTES: [char; 6] = ['"', '«', '»', '“', '”', '„'];
    if !conninfo.to_lowercase().contains("pass") && !conninfo.contains('@') {
        return message.to_owned();
    }
    // A quote in the string itself, perhaps encoded, would upset the count.
    let parts = if conninfo.contains(QUOTES) || conninfo.contains('%') { 1 } else { usize::MAX };
    let outside: Vec<&str> = message.split(QUOTES).step_by(2).take(parts).collect();
    outside.join("\"...\"")
}
