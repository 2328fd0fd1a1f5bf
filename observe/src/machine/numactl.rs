//! `numactl --hardware`: the nodes, their CPUs and memory, and the distances between them.

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::input::{InputError, Source};

use super::facts::{Facts, cpu_list, leading_number, plain};

/// What the lines say. Any other text may stand around them and between them.
#[derive(Default)]
struct Listing {
    /// The count of nodes, and its line.
    available: Option<(usize, usize)>,
    /// A line, a node and its CPUs.
    lists: Vec<(usize, usize, BTreeSet<usize>)>,
    megabytes: BTreeMap<usize, f64>,
    distances: BTreeMap<usize, Vec<f64>>,
    /// The last line listed CPUs. A mail program may have wrapped it.
    may_go_on: bool,
}

fn is_mostly_numbers(text: &str) -> bool {
    let words = || text.split_whitespace();
    2 * words().filter(|word| word.parse::<usize>().is_ok()).count() > words().count()
}

impl Listing {
    fn add(&mut self, text: &str, line: usize) -> Result<(), InputError> {
        let may_go_on = std::mem::take(&mut self.may_go_on);
        let Some((key, value)) = text.split_once(':') else {
            self.may_go_on = may_go_on && is_mostly_numbers(text);
            if let Some((_, _, cpus)) = self.lists.last_mut().filter(|_| self.may_go_on) {
                cpus.extend(cpu_list(text)?);
            }
            return Ok(());
        };
        let [key_words, value_words] = [key, value].map(|it| Vec::from_iter(it.split_whitespace()));
        let node = key_words.iter().find_map(|word| word.parse::<usize>().ok());
        match (&key_words[..], node, &value_words[..]) {
            (["available"], _, [count, "nodes"] | [count, "nodes", _]) => {
                self.available = count.parse().ok().map(|count| (count, line)).or(self.available);
            }
            (["node", _, "cpus"], Some(node), _)
                if is_mostly_numbers(value) || cpu_list(value).is_ok() =>
            {
                self.lists.push((line, node, cpu_list(value)?));
                self.may_go_on = true;
            }
            (["node", _, "size"], Some(node), [size, "mb"] | [size]) => {
                self.megabytes.extend(leading_number(size).map(|size| (node, size)));
            }
            ([_], Some(node), _) => {
                let row: Result<Vec<f64>, _> =
                    value_words.iter().map(|word| word.parse::<u32>().map(f64::from)).collect();
                self.distances
                    .extend(row.ok().filter(|row| !row.is_empty()).map(|row| (node, row)));
            }
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn read(source: &Source) -> Result<Option<Facts>, InputError> {
    let mut listing = Listing::default();
    for (text, line) in source.text.lines().map(|text| plain(text).to_lowercase()).zip(1..) {
        listing.add(&text, line).map_err(|error| source.blame_line(line, error))?;
    }
    let Listing { available, lists, megabytes, distances, .. } = listing;
    let mut nodes: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for (line, node, cpus) in lists {
        if *nodes.entry(node).or_insert_with(|| cpus.clone()) != cpus {
            let error = InputError::new("the file describes more than one machine");
            return Err(source.blame_line(line, error));
        }
    }
    if nodes.is_empty() {
        return Ok(None);
    }
    if let Some((count, line)) = available.filter(|(count, _)| *count != nodes.len()) {
        return Err(source.blame_line(
            line,
            InputError::new(format!("{count} nodes are available, but {} are listed", nodes.len())),
        ));
    }
    let cpus: BTreeSet<&usize> = nodes.values().flatten().collect();
    if cpus.is_empty() {
        return Err(InputError::new("no node has a CPU").within(&source.name));
    }
    let has_cpus: Vec<bool> = nodes.values().map(|cpus| !cpus.is_empty()).collect();
    let row_of = |node: &usize| {
        let row = distances.get(node).filter(|row| row.len() == nodes.len())?;
        Some(
            row.iter()
                .zip(&has_cpus)
                .filter(|(_, kept)| **kept)
                .map(|(distance, _)| *distance)
                .collect(),
        )
    };
    let with_cpus = || nodes.iter().filter(|(_, cpus)| !cpus.is_empty());
    let ram_gb = with_cpus().filter_map(|(node, _)| megabytes.get(node)).sum::<f64>() / 1024.0;
    Ok(Some(Facts {
        cpus: Some(cpus.len()),
        nodes: Some(nodes.len()),
        node_cpus: Some(with_cpus().map(|(_, cpus)| cpus.clone()).collect()),
        distances: with_cpus().map(|(node, _)| row_of(node)).collect(),
        ram_gb: (ram_gb > 0.0).then_some(ram_gb),
        ..Facts::default()
    }))
}
