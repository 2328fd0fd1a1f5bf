//! The options of the server and of pgbench, from an experiment.

use pgcurve_models::{self as model, Experiment, Setting};
use pgcurve_sim::Transport;

use crate::host::{HERE, Template};
use crate::linux::FileCosts;
use crate::subject::{Fault, Load, SERVER_DEFAULTS, Subject};

const OWN: [&str; 4] = [
    "listen_addresses=",
    "huge_pages=off",
    "dynamic_shared_memory_type=mmap",
    "restart_after_crash=off",
];
const MB: u64 = 1 << 20;
/// For the rows that a run adds.
const SPARE_BUFFERS_MB: u64 = 128;
/// Of a machine's memory, what is left for the data.
const CACHE_SHARE: f64 = 0.9;
/// A prepared statement gets its lasting plan at the sixth run.
const PILOT_TRANSACTIONS: usize = 8;
const PREWARMING: &str = "SELECT set_config('pgcurve.relations', coalesce(string_agg(oid::text, ' ' \
    ORDER BY relkind <> 'i', relpages, oid), ''), false) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'i', 'm', 't');
LOAD '../prewarm.so';\n";
const IDLING: &str = "\\sleep 2000 s\n";

pub struct Options<'a> {
    pub subject: &'a Subject,
    pub experiment: &'a Experiment<'a>,
    data_bytes: u64,
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(str::to_owned).collect()
}

impl<'a> Options<'a> {
    pub fn new(
        subject: &'a Subject,
        experiment: &'a Experiment,
        template: &Template,
    ) -> Result<Options<'a>, Fault> {
        Ok(Options { subject, experiment, data_bytes: template.bytes()? })
    }

    fn number(&self, setting: &Setting) -> f64 {
        self.experiment.settings.number(setting)
    }

    fn cache_bytes(&self) -> f64 {
        CACHE_SHARE * self.experiment.machine.costs().ram_gb * f64::from(1 << 30)
    }

    fn default_buffers_mb(&self) -> u64 {
        (self.data_bytes / MB + SPARE_BUFFERS_MB).min(self.cache_bytes() as u64 / MB).max(1)
    }

    fn buffer_bytes(&self) -> f64 {
        match self.subject.settings.contains_key(model::SHARED_BUFFERS.key) {
            true => self.number(&model::SHARED_BUFFERS) / model::PAGES_PER_GB * f64::from(1 << 30),
            false => (self.default_buffers_mb() * MB) as f64,
        }
    }

    /// The part of the buffers that the data fills.
    pub fn buffered_gb(&self) -> f64 {
        self.buffer_bytes().min(self.data_bytes as f64) / 1e9
    }

    /// Of the pages that the buffers lack, those that the kernel lacks too. The two share the memory.
    fn uncached_share(&self) -> f64 {
        let (data, buffers) = (self.data_bytes as f64, self.buffer_bytes());
        ((data - self.cache_bytes()) / (data - buffers).max(1.0)).clamp(0.0, 1.0)
    }

    /// The server takes any name with a dot, so a misspelt one would change nothing in silence.
    fn check_of_extensions(&self) -> String {
        let Load { scripts, init, .. } = &self.subject.load;
        let is_read_by_sql = |key: &str| scripts.iter().chain(init).any(|it| it.text.contains(key));
        let keys = self.subject.settings.keys();
        let check = |key: &String| {
            let key = key.replace(|c: char| !c.is_alphanumeric() && c != '.', "_").to_lowercase();
            format!(
                "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_settings WHERE lower(name) = '{key}') THEN \
                RAISE 'no loaded library has the setting {key}. Check its spelling, or name its \
                library in session_preload_libraries'; END IF; END $$;\n"
            )
        };
        keys.filter(|key| key.contains('.') && !is_read_by_sql(key)).map(check).collect()
    }

    pub fn transport(&self) -> Transport {
        match self.experiment.settings {
            it if it.is(&model::CLIENT_LOCATION, "remote") => Transport::Network,
            it if it.is(&model::CLIENT_TRANSPORT, "tcp") => Transport::Loopback,
            _ => Transport::Unix,
        }
    }

    pub fn file_costs(&self) -> FileCosts {
        FileCosts {
            page_read_ns: self.number(&model::PAGE_READ_US) * 1e3,
            page_write_ns: self.number(&model::PAGE_WRITE_US) * 1e3,
            wal_write_ns: self.number(&model::WAL_WRITE_NS),
            wal_write_ns_per_byte: self.number(&model::WAL_WRITE_NS_PER_BYTE),
            uncached_share: self.uncached_share(),
        }
    }

    /// Names and texts, for the folder above the data.
    pub fn scripts(&self) -> Vec<(String, String)> {
        let own = self.subject.load.scripts.iter().enumerate();
        let own = own.map(|(place, script)| (format!("script{place}.sql"), script.text.clone()));
        let prewarming = ("prewarming.sql".to_owned(), self.check_of_extensions() + PREWARMING);
        let spans = ("spans".to_owned(), self.subject.spans.join("\0"));
        own.chain([prewarming, ("idling.sql".to_owned(), IDLING.to_owned()), spans]).collect()
    }

    pub fn of_server(&self) -> Vec<String> {
        let Experiment { settings, clients, idle_clients, .. } = *self.experiment;
        let derived = [
            format!("shared_buffers={}MB", self.default_buffers_mb()),
            format!("max_connections={}", (clients + idle_clients + 10).max(100)),
            format!(
                "default_transaction_isolation={}",
                settings.text(&model::ISOLATION).replace('-', " ")
            ),
        ];
        let given = self.subject.settings.iter().map(|(key, value)| format!("{key}={value}"));
        let defaults = SERVER_DEFAULTS.into_iter().map(|(key, value)| format!("{key}={value}"));
        let all = defaults.chain(OWN.map(str::to_owned)).chain(derived).chain(given);
        words(&format!("-D {HERE} -k {HERE}"))
            .into_iter()
            .chain(all.flat_map(|it| ["-c".to_owned(), it]))
            .collect()
    }

    pub fn of_prewarming(&self) -> Vec<String> {
        words("-n -t 1 -f ../prewarming.sql")
    }

    pub fn of_idle_clients(&self) -> Vec<String> {
        words(&format!("-n -t 1000 -c {} -f ../idling.sql", self.experiment.idle_clients))
    }

    pub fn of_pilot(&self) -> Vec<String> {
        let transactions = PILOT_TRANSACTIONS * self.subject.load.scripts.len().max(1);
        [words(&format!("-t {transactions}")), self.of_load()].concat()
    }

    pub fn of_clients(&self) -> Vec<String> {
        let Experiment { settings, clients, .. } = *self.experiment;
        let threads =
            Some(self.number(&model::THREADS) as u32).filter(|&it| it > 0).unwrap_or(clients);
        let mut options =
            words(&format!("-l -t {} -c {clients} -j {}", i32::MAX, threads.min(clients)));
        options.extend(settings.is(&model::RECONNECT, "on").then(|| "-C".to_owned()));
        options.extend(
            Some(self.number(&model::RATE)).filter(|&it| it > 0.0).map(|it| format!("--rate={it}")),
        );
        [options, self.of_load()].concat()
    }

    fn of_load(&self) -> Vec<String> {
        let (load, settings) = (&self.subject.load, self.experiment.settings);
        let mut options = words(&format!("-n -M {}", settings.text(&model::PROTOCOL)));
        options.extend(load.option.map(str::to_owned));
        // Its own scripts find the scale out.
        options.extend(
            (!load.scripts.is_empty()).then(|| format!("--scale={}", settings.text(&model::SCALE))),
        );
        options.extend(load.scripts.iter().enumerate().map(
            |(place, script)| match script.weight {
                1 => format!("--file=../script{place}.sql"),
                weight => format!("--file=../script{place}.sql@{weight}"),
            },
        ));
        options
    }
}
