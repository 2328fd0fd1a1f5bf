//! Where and how to connect, by libpq's rules: the argument, then the service, then the environment.
//!
//! No message here quotes a value that could be a password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::{Client, Config};

use super::session::cause_of;
use super::{CaptureError, password, tls};
use crate::input::{InputError, Source};

/// Each keyword, with its variable.
const KEYWORDS: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
];
/// The client crate reads these itself.
const PASSED_ON: [&str; 13] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "options",
    "application_name",
    "connect_timeout",
    "channel_binding",
    "target_session_attrs",
    "keepalives",
    "keepalives_idle",
    "sslnegotiation",
];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Conninfo(BTreeMap<String, String>);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn in_home(path: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path)
}

fn malformed(fault: &str) -> InputError {
    InputError::new(format!("the connection string {fault}"))
        .help("write \"host=db1 dbname=shop user=watcher\", or postgresql://watcher@db1/shop")
}

impl Conninfo {
    pub fn new(argument: &str) -> Result<Conninfo, InputError> {
        let uri = argument.strip_prefix("postgresql://").or(argument.strip_prefix("postgres://"));
        let mut pairs = match uri {
            Some(uri) => of_uri(uri)?,
            None if argument.contains('=') => of_keywords(argument)?,
            None => vec![("dbname".to_owned(), argument.to_owned())],
        };
        pairs.retain(|pair| !pair.1.is_empty());
        let mut given = Conninfo(pairs.into_iter().collect());
        if let Some(service) = given.get("service").map(str::to_owned).or(variable("PGSERVICE")) {
            given.fill(of_service(&service)?);
        }
        given.fill(
            KEYWORDS.iter().filter_map(|(key, name)| Some(((*key).to_owned(), variable(name)?))),
        );
        let known = || KEYWORDS.iter().map(|it| it.0).chain(PASSED_ON);
        if let Some(key) = given.0.keys().find(|key| known().all(|known| known != *key)) {
            return Err(InputError::unknown(
                "connection option",
                key,
                known().take(KEYWORDS.len()),
            ));
        }
        let folder = SOCKET_FOLDERS.into_iter().find(|folder| {
            Path::new(folder)
                .join(format!(".s.PGSQL.{}", given.get("port").unwrap_or("5432")))
                .exists()
        });
        let host = given.get("hostaddr").or(folder).unwrap_or(SOCKET_FOLDERS[0]).to_owned();
        given.fill([
            ("host".to_owned(), host),
            ("application_name".to_owned(), "pgcurve".to_owned()),
        ]);
        Ok(given)
    }

    fn fill(&mut self, defaults: impl IntoIterator<Item = (String, String)>) {
        defaults.into_iter().for_each(|(key, value)| _ = self.0.entry(key).or_insert(value));
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub(super) fn connect(&self) -> Result<Client, CaptureError> {
        let quoted = |key: &str| {
            Some(format!("{key}='{}'", self.get(key)?.replace('\\', "\\\\").replace('\'', "\\'")))
        };
        let text: Vec<String> =
            PASSED_ON.into_iter().filter(|&key| key != "host").filter_map(quoted).collect();
        let mut config: Config =
            text.join(" ").parse().map_err(|error| InputError::new(cause_of(&error)))?;
        let hosts = self.get("host").unwrap_or_default();
        hosts.split(',').for_each(|host| _ = config.host(host));
        // A server that has gone silent must not hold the capture for ever.
        let timeout = config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        config.tcp_user_timeout(PATIENCE).connect_timeout(timeout);
        let (host, port) = (
            hosts.split(',').next().unwrap_or_default(),
            config.get_ports().first().copied().unwrap_or(5432),
        );
        let user = self.get("user").map(str::to_owned).or(variable("USER")).unwrap_or_default();
        let file = self.get("passfile").map_or_else(|| in_home(".pgpass"), PathBuf::from);
        let wanted = [host, &port.to_string(), self.get("dbname").unwrap_or(&user), &user];
        if let Some(password) =
            self.get("password").map(str::to_owned).or_else(|| password::look_up(&file, wanted))
        {
            config.password(password);
        }
        let (mode, connector) = tls::connector(self, host.starts_with('/'))?;
        config.ssl_mode(mode).connect(connector).map_err(|error| {
            CaptureError::Server(format!(
                "cannot connect to {hosts}, port {port}: {}",
                cause_of(&error)
            ))
        })
    }
}

type Pairs = Vec<(String, String)>;

fn of_keywords(mut text: &str) -> Result<Pairs, InputError> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let split =
            text.split_once('=').filter(|(key, _)| !key.trim().contains(char::is_whitespace));
        let (key, rest) = split.ok_or_else(|| malformed("has a word without `=`"))?;
        let rest = rest.trim_start();
        let is_quoted = rest.starts_with('\'');
        let (mut value, mut characters) = (String::new(), rest[usize::from(is_quoted)..].chars());
        loop {
            match characters.next() {
                None if is_quoted => return Err(malformed("has a quote that is never closed")),
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                _ => break,
            }
        }
        pairs.push((key.trim().to_owned(), value));
        text = characters.as_str();
    }
    Ok(pairs)
}

/// What follows the scheme. It may have several hosts, which no parser of URLs takes.
fn of_uri(uri: &str) -> Result<Pairs, InputError> {
    let credentials = uri.split('/').next().and_then(|start| start.rfind('@'));
    let (credentials, rest) = credentials.map_or(("", uri), |at| (&uri[..at], &uri[at + 1..]));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (hosts, ports): (Vec<&str>, Vec<&str>) = authority
        .split(',')
        .map(|it| it.rsplit_once(':').filter(|_| !it.ends_with(']')).unwrap_or((it, "")))
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    if ports.contains(|c: char| !c.is_ascii_digit() && c != ',') {
        return Err(malformed("has a port that is no number"));
    }
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", dbname),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=').ok_or_else(|| malformed("has a parameter without `=`"))?);
    }
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(pairs.into_iter().map(|(key, value)| (decoded(key), decoded(value))).collect())
}

fn of_service(name: &str) -> Result<Pairs, InputError> {
    let file = Source::read(
        &variable("PGSERVICEFILE").map_or_else(|| in_home(".pg_service.conf"), PathBuf::from),
    )?;
    let mut lines = file.text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let unknown = || InputError::new(format!("there is no service `{name}`")).within(&file.name);
    lines.find(|line| *line == format!("[{name}]")).ok_or_else(unknown)?;
    let pairs =
        lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    Ok(pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_and_keywords_say_the_same() {
        let sorted = |mut pairs: Pairs| {
            pairs.sort();
            pairs
        };
        assert_eq!(
            sorted(of_uri("me:a%20b'c@[::1]:5433,db2:5434/shop?sslmode=require").unwrap()),
            sorted(of_keywords(r"user=me password = 'a b\'c' host=::1,db2 port=5433,5434 dbname=shop sslmode=require").unwrap())
        );
    }

    #[test]
    fn a_broken_string_is_refused_without_its_password() {
        for text in
            ["password='secret", "password=my secret host=a", "postgres://me:secret/x@db/shop"]
        {
            let error = Conninfo::new(text).err().unwrap().to_string();
            assert!(!error.contains("secret"), "{error}");
        }
    }
}
