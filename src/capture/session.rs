//! The one connection, which can only read, and the tables of text that it fetches.

use std::error::Error;

use postgres::error::SqlState;
use postgres::{Client, SimpleQueryMessage};

use super::{CaptureError, Conninfo, queries};
use crate::import::sql::scrubbed;
use crate::input::InputError;
use crate::output::tables::{as_text, csv_of};

const OLDEST_RELEASE: u32 = 12;

pub(super) struct Session {
    pub client: Client,
    pub release: u32,
}

#[derive(Default)]
pub(super) struct Sheet {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Sheet {
    pub fn cells(&self, column: &str) -> impl Iterator<Item = &str> {
        let place = self.columns.iter().position(|it| it == column);
        self.rows.iter().filter_map(move |row| Some(row[place?].as_str()))
    }

    pub fn sum(&self, column: &str) -> f64 {
        self.cells(column).filter_map(|cell| cell.parse::<f64>().ok()).sum()
    }

    pub fn csv(&self) -> Vec<u8> {
        let guarded =
            |cell: &String| if cell.parse::<f64>().is_ok() { cell.clone() } else { as_text(cell) };
        let rows = self.rows.iter().map(|row| row.iter().map(guarded).collect());
        csv_of(&self.columns.join(","), rows).expect("the rows are as long as the header")
    }
}

/// The client's own message is often only "db error".
pub(super) fn cause_of(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(reported), _) => reported.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<postgres::Error> for CaptureError {
    fn from(error: postgres::Error) -> CaptureError {
        let is_fatal = error.as_db_error().is_none_or(|it| it.severity() == "FATAL");
        match error.code() {
            Some(&SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE) => {
                without_extension("is not loaded").into()
            }
            _ if is_fatal => CaptureError::Server(format!(
                "the connection was lost, so nothing was written: {}",
                cause_of(&error)
            )),
            _ => CaptureError::Server(format!("the server refused a query: {}", cause_of(&error))),
        }
    }
}

fn without_extension(fault: &str) -> InputError {
    InputError::new(format!("pg_stat_statements {fault}"))
        .help("add pg_stat_statements to shared_preload_libraries, and restart the server")
        .help("then run CREATE EXTENSION pg_stat_statements in the database that you capture")
}

impl Session {
    pub fn open(conninfo: &Conninfo) -> Result<Session, CaptureError> {
        let mut session = Session { client: conninfo.connect()?, release: 0 };
        session.client.batch_execute(queries::GUARDS)?;
        let greeting = session.read(queries::GREETING)?;
        session.release = greeting.sum("release") as u32;
        let fault = if session.release < OLDEST_RELEASE {
            InputError::new(format!(
                "the server is release {}, and `capture` needs {OLDEST_RELEASE} or later",
                session.release
            ))
            .help("save its statistics with psql, and give those files to `pgcurve import`")
        } else if greeting.cells("search_path").all(str::is_empty) {
            without_extension("is not installed in this database")
        } else if greeting.cells("sees_all").any(|cell| cell != "t") {
            InputError::new("this user cannot see what the other sessions do")
                .help("GRANT pg_monitor to it")
        } else {
            return Ok(session);
        };
        Err(fault.into())
    }

    pub fn is_alive(&self) -> bool {
        !self.client.is_closed()
    }

    /// Statements lose their literals here, before anything else sees them.
    pub fn read(&mut self, sql: &'static str) -> Result<Sheet, CaptureError> {
        let mut sheet = Sheet::default();
        for message in self.client.simple_query(sql)? {
            match message {
                SimpleQueryMessage::RowDescription(columns) => {
                    sheet.columns = columns.iter().map(|it| it.name().to_owned()).collect();
                }
                SimpleQueryMessage::Row(row) => {
                    let text = |place: usize| row.try_get(place).ok().flatten().unwrap_or_default();
                    let query = sheet.columns.iter().position(|it| it == "query");
                    let cell = |place: usize| {
                        if query == Some(place) {
                            scrubbed(text(place))
                        } else {
                            text(place).to_owned()
                        }
                    };
                    if !query.is_some_and(|place| text(place).contains(queries::MARK)) {
                        sheet.rows.push((0..row.len()).map(cell).collect());
                    }
                }
                _ => {}
            }
        }
        Ok(sheet)
    }
}
