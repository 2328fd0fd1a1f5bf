//! The one connection. Each query is a transaction that can only read and leaves nothing behind,
//! so a pooler may give every one to another backend.

use std::net::IpAddr;
use std::time::Duration;

use pgcurve_experiment::base::interruption;
use pgcurve_experiment::input::InputError;

use super::psql::{Fault, Psql};
use super::sheet::Sheet;
use super::{CaptureError, queries};

const OLDEST_RELEASE: u32 = 12;
const NOT_IN_PREREQUISITE_STATE: &str = "55000";
/// Ctrl-C may be seen to end psql a moment before it is seen here.
const SIGNAL_DELAY: Duration = Duration::from_millis(200);

pub(super) struct Session<'a> {
    conninfo: &'a str,
    psql: Psql,
    has_reconnected: bool,
    pub release: u32,
    /// That of some backend.
    pub backend_pid: String,
    pub port: String,
    pub server_address: Option<IpAddr>,
}

impl From<Fault> for CaptureError {
    fn from(fault: Fault) -> CaptureError {
        match fault {
            Fault::Refused { sqlstate, .. } if sqlstate == NOT_IN_PREREQUISITE_STATE => {
                without_extension("is not loaded").into()
            }
            Fault::Refused { message, .. } => {
                CaptureError::Server(format!("the server refused a query: {message}"))
            }
            Fault::Ended(cause) => CaptureError::Server(format!(
                "the connection was lost, so nothing was written: {cause}"
            )),
        }
    }
}

fn without_extension(fault: &str) -> InputError {
    InputError::new(format!("pg_stat_statements {fault}"))
        .help("add pg_stat_statements to shared_preload_libraries, and restart the server")
        .help("then run CREATE EXTENSION pg_stat_statements in the database that you capture")
}

impl<'a> Session<'a> {
    pub fn open(conninfo: &'a str) -> Result<Session<'a>, CaptureError> {
        let mut psql = Psql::connect(conninfo)?;
        let greeting = psql.query(&guarded(&[queries::GREETING]))?;
        let release = greeting.sum("release") as u32;
        let fault = if release < OLDEST_RELEASE {
            InputError::new(format!(
                "the server is release {release}, and `capture` needs {OLDEST_RELEASE} or later"
            ))
            .help("save its statistics with psql, and give those files to `pgcurve import`")
        } else if greeting.text("has_extension") != "t" {
            without_extension("is not installed in this database")
        } else if greeting.text("sees_all") != "t" {
            InputError::new("this user cannot see what the other sessions do")
                .help("GRANT pg_monitor to it")
        } else {
            return Ok(Session {
                conninfo,
                psql,
                has_reconnected: false,
                release,
                backend_pid: greeting.text("pid").to_owned(),
                port: greeting.text("port").to_owned(),
                server_address: greeting.text("address").parse().ok(),
            });
        };
        Err(fault.into())
    }

    pub fn read(&mut self, statements: &[&str]) -> Result<Sheet, CaptureError> {
        Ok(self.send(statements)??)
    }

    /// For what the user may lack the right to. A refusal gives the server's message.
    pub fn try_read(&mut self, statements: &[&str]) -> Result<Result<Sheet, String>, CaptureError> {
        match self.send(statements)? {
            Err(Fault::Refused { message, .. }) => Ok(Err(message)),
            answer => Ok(Ok(answer?)),
        }
    }

    /// psql shares the terminal so that it can ask for a password, and so Ctrl-C ends it. Another
    /// then finishes the capture.
    fn send(&mut self, statements: &[&str]) -> Result<Result<Sheet, Fault>, CaptureError> {
        let answer = self.psql.query(&guarded(statements));
        if matches!(answer, Err(Fault::Ended(_))) && !self.has_reconnected {
            std::thread::sleep(SIGNAL_DELAY);
            if interruption::has_come() {
                (self.psql, self.has_reconnected) = (Psql::connect(self.conninfo)?, true);
                return self.send(statements);
            }
        }
        Ok(answer)
    }
}

fn guarded<'a>(statements: &[&'a str]) -> Vec<&'a str> {
    [&queries::GUARDS[..], statements].concat()
}
