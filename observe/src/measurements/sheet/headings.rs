//! What the columns of a table of measurements hold, by their headings.

use pgcurve_experiment::input::table::Row;

use super::units;

/// Each column, and the other names that people give it.
const COLUMNS: [(&str, &[&str]); 12] = [
    ("clients", &["client", "numberofclients", "clientcount", "connections", "c"]),
    (
        "tps",
        &[
            "throughput",
            "transactionspersecond",
            "tpsexcludingconnections",
            "tpsexcludingconnectionsestablishing",
            "tpswithoutinitialconnectiontime",
        ],
    ),
    ("tps_low", &["tpslow", "tpsmin", "mintps"]),
    ("tps_high", &["tpshigh", "tpsmax", "maxtps"]),
    ("idle_clients", &["idleclients", "idle", "idleconnections"]),
    ("threads", &["numberofthreads", "jobs", "j"]),
    ("variant", &[]),
    ("workload", &["testtype", "transactiontype"]),
    ("postgres", &["release", "pgversion", "postgresversion", "serverversion"]),
    ("partitions", &[]),
    ("protocol", &["querymode"]),
    ("scale", &["scalingfactor", "scalefactor"]),
];

const NAME_WORDS_MAX: usize = 5;
const FILLERS: [&str; 9] =
    ["avg", "average", "mean", "median", "measured", "pgbench", "num", "no", "concurrent"];

#[derive(Clone, Copy)]
pub(super) struct Heading {
    pub name: &'static str,
    /// Turns a cell into a plain count, or a rate a second. Nothing if the unit is not understood.
    pub factor: Option<f64>,
    wording: Wording,
}

/// The plainest comes first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Wording {
    Name,
    NameWithFillers,
    NameAndUnit,
    UnitAlone,
    NameAndUnknownUnit,
}

/// By its place. A heading such as `Avg TPS` counts only where none says the same more plainly.
pub(super) fn headings(header: &Row) -> Vec<Option<Heading>> {
    let all: Vec<Option<Heading>> = header.cells.iter().map(|cell| Heading::read(cell)).collect();
    let is_plainest = |own: &Heading| {
        all.iter().flatten().all(|other| other.name != own.name || own.wording <= other.wording)
    };
    all.iter().map(|heading| heading.filter(is_plainest)).collect()
}

impl Heading {
    fn read(cell: &str) -> Option<Heading> {
        let mut words = units::words(cell);
        let plain = |name, wording| Heading { name, factor: Some(1.0), wording };
        if let Some(name) = column_named(&words) {
            return Some(plain(name, Wording::Name));
        }
        words.retain(|word| !FILLERS.contains(&word.as_str()));
        if let Some(name) = column_named(&words) {
            return Some(plain(name, Wording::NameWithFillers));
        }
        Heading::with_unit(&words).or_else(|| {
            let factor = Some(units::of_rate_alone(&words)?);
            Some(Heading { name: "tps", factor, wording: Wording::UnitAlone })
        })
    }

    fn with_unit(words: &[String]) -> Option<Heading> {
        let mut splits =
            (1..words.len().min(NAME_WORDS_MAX + 1)).rev().map(|at| words.split_at(at));
        let (name, unit) = splits.find_map(|(name, unit)| Some((column_named(name)?, unit)))?;
        let factor =
            if name.starts_with("tps") { units::of_rate(unit) } else { units::of_count(unit) };
        let wording = factor.map_or(Wording::NameAndUnknownUnit, |_| Wording::NameAndUnit);
        Some(Heading { name, factor, wording })
    }
}

fn column_named(words: &[String]) -> Option<&'static str> {
    let plain = words.concat();
    let known =
        COLUMNS.iter().find(|(name, others)| *name == plain || others.contains(&plain.as_str()));
    known.map(|(name, _)| *name)
}
