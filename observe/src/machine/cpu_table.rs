//! `lscpu -e` and `lscpu -p`: a row for each CPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::input::{InputError, Scalar, Source};

use super::facts::{Facts, leading_number, plain};

const COLUMNS: &str = "cpu core socket cluster node book drawer cache l1 l1d l1i l2 l2d l2i l3 l4 \
    polarization address configured online mhz scalmhz% maxmhz minmhz modelname bogomips";
const OFFLINE: [&str; 6] = ["no", "n", "nein", "non", "нет", "否"];

/// Both forms join the cache columns with colons, in the header as in the rows.
fn cells(line: &str, separator: Option<char>) -> Vec<String> {
    let words: Vec<String> = match separator {
        Some(separator) => {
            line.split(separator).map(|cell| plain(cell.trim_matches('"'))).collect()
        }
        None => plain(line).split(' ').map(str::to_owned).collect(),
    };
    words.iter().flat_map(|word| word.split(':')).map(str::to_lowercase).collect()
}

/// How many of lscpu's columns it names, if it is a header and no sentence.
fn columns_named(header: &[String]) -> Option<usize> {
    let known =
        header.iter().filter(|name| COLUMNS.split_whitespace().any(|it| it == *name)).count();
    let is_header = header.iter().all(|name| !name.contains(' '))
        && ["cpu", "core"].iter().all(|name| header.iter().any(|cell| cell == name))
        && 3 * known > 2 * header.iter().filter(|name| !name.is_empty()).count();
    is_header.then_some(known)
}

fn is_number(cell: &str) -> bool {
    let mut parts = cell.split(['.', ',']);
    parts.all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Straight after the header or a row, a spoilt row must not pass for text around the table.
/// Elsewhere only a whole one counts.
fn is_row(row: &[String], header: &[String], follows_table: bool) -> bool {
    let own = || row.iter().take(header.len());
    let numbers = own().filter(|cell| is_number(cell)).count();
    let words =
        own().filter(|cell| !["", "-", "yes", "y"].contains(&cell.as_str())).count() - numbers;
    let has_room = row.len() == header.len()
        || row.len() > header.len() && header.iter().any(|it| it == "modelname");
    let is_whole = has_room && is_number(&row[0]);
    is_whole && numbers >= words || follows_table && numbers > words
}

pub(super) fn read(source: &Source) -> Result<Option<Facts>, InputError> {
    let header_at = |(place, line): (usize, &str)| {
        let separator = [';', ','].into_iter().find(|&mark| line.contains(mark));
        let header = cells(line.trim_start_matches(['#', '"', '>', ' ', '\t']), separator);
        Some((columns_named(&header)?, place, header, separator))
    };
    let headers = source.text.lines().enumerate().filter_map(header_at);
    let Some((_, start, header, separator)) = headers.min_by_key(|it| Reverse(it.0)) else {
        return Ok(None);
    };
    let mut follows_table = true;
    let mut cpus: BTreeMap<usize, Cpu> = BTreeMap::new();
    let mut clock_ghz: Option<f64> = None;
    for (text, line) in source.text.lines().zip(1..).skip(start + 1) {
        let row = cells(text.trim_start_matches(['>', ' ', '\t']), separator);
        let cell =
            |name: &str| Some(row.get(header.iter().position(|known| known == name)?)?.as_str());
        let id = |name: &str| {
            let cell = cell(name).filter(|cell| !["", "-"].contains(cell));
            let id = cell.map(|cell| Scalar::new(cell).whole(name, 0..=u32::MAX.into()));
            id.transpose()
                .map(|id| id.map(|id| id as usize))
                .map_err(|error| source.blame_line(line, error))
        };
        // An offline CPU's row has a single dash for all its caches, which shifts the later cells.
        let is_offline = row.iter().any(|cell| OFFLINE.contains(&cell.as_str()));
        // numactl's lines are numbers too.
        let is_row = !text.contains(": ") && is_row(&row, &header, follows_table);
        follows_table = is_row || follows_table && (is_offline || plain(text).is_empty());
        if !is_row || is_offline {
            continue;
        }
        if row.len() < header.len()
            && row.last().is_some_and(|cell| !["", "-"].contains(&cell.as_str()))
        {
            return Err(
                source.blame_line(line, InputError::new("the row has fewer cells than the header"))
            );
        }
        let no_number = || source.blame_line(line, InputError::new("the row has no CPU number"));
        let (number, Some(core)) = (id("cpu")?.ok_or_else(no_number)?, id("core")?) else {
            continue;
        };
        let cpu = Cpu {
            socket: id("socket")?,
            core,
            own_cache: id("l1d")?,
            node: id("node")?,
            cache: id("l3")?,
        };
        if cpus.insert(number, cpu).is_some_and(|earlier| earlier != cpu) {
            return Err(source.blame_line(
                line,
                InputError::new(format!("CPU {number} is listed twice, in different places")),
            ));
        }
        let rated = cell("maxmhz").and_then(leading_number).map(|mhz| mhz / 1000.0);
        clock_ghz = clock_ghz.into_iter().chain(rated).reduce(f64::max);
    }
    // Two words alone may as well be a title.
    if cpus.is_empty() && header.len() == 2 {
        return Ok(None);
    }
    if cpus.is_empty() {
        return Err(source.blame_line(start + 1, InputError::new("the table lists no online CPU")));
    }
    Ok(Some(Facts { clock_ghz, ..counted(&cpus) }))
}

#[derive(Clone, Copy, PartialEq)]
struct Cpu {
    socket: Option<usize>,
    core: usize,
    own_cache: Option<usize>,
    node: Option<usize>,
    cache: Option<usize>,
}

/// A number, and the socket within which it counts.
type Group = (Option<usize>, usize);

fn counted(cpus: &BTreeMap<usize, Cpu>) -> Facts {
    let groups = |key: fn(&Cpu) -> Option<Group>| {
        let mut groups: BTreeMap<Group, BTreeSet<usize>> = BTreeMap::new();
        for (number, cpu) in cpus {
            groups.entry(key(cpu)?).or_default().insert(*number);
        }
        Some(groups.into_values().collect::<Vec<BTreeSet<usize>>>())
    };
    // Physical core and cache numbers start again in each socket.
    let cores = groups(|cpu| Some((cpu.socket, cpu.core))).unwrap_or_default();
    // On ARM they also start again for each kind of core. Threads would share their first cache.
    let cores = groups(|cpu| Some((cpu.socket, cpu.own_cache?)))
        .filter(|caches| caches.len() == cpus.len())
        .unwrap_or(cores);
    let node_cpus = groups(|cpu| Some((None, cpu.node?)));
    Facts {
        cpus: Some(cpus.len()),
        cores: Some(cores.len()),
        threads_per_core: cores.iter().map(BTreeSet::len).max(),
        sockets: groups(|cpu| Some((None, cpu.socket?))).map(|sockets| sockets.len()),
        caches: groups(|cpu| Some((cpu.socket, cpu.cache?))).map(|caches| caches.len()),
        nodes: node_cpus.as_ref().map(Vec::len),
        node_cpus,
        ..Facts::default()
    }
}
