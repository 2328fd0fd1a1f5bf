//! `numactl --hardware`: the nodes, their CPUs and memory, and the distances between them.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::{Facts, cpu_list, leading_number, plain};
use crate::input::{InputError, Source};

pub(super) fn read(source: &Source) -> Result<Option<Facts>, InputError> {
    let mut nodes: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    let mut megabytes: BTreeMap<usize, f64> = BTreeMap::new();
    let mut distances: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    let (mut available, mut listing) = (None, None);
    for (text, line) in source.text.lines().map(|text| plain(text).to_lowercase()).zip(1..) {
        let list = |text: &str| cpu_list(text).map_err(|error| source.blame_line(line, error));
        // A mail program may have wrapped a long list of CPUs.
        let (key, value) = match (text.split_once(':'), listing) {
            (None, Some(node)) if text.starts_with(|c: char| c.is_ascii_digit()) => {
                (format!("node {node} cpus"), text.as_str())
            }
            (Some((key, value)), _) => (key.to_owned(), value),
            _ => continue,
        };
        listing = None;
        let words: Vec<&str> = key.split(' ').collect();
        match (&words[..], words.iter().find_map(|word| word.parse::<usize>().ok())) {
            (["available"], _) => {
                available = leading_number(value).map(|count| (count as usize, line))
            }
            (["node", _, "cpus"], Some(node)) => {
                nodes.entry(node).or_default().extend(list(value)?);
                listing = Some(node);
            }
            (["node", _, "size"], Some(node)) => {
                megabytes.extend(leading_number(value).map(|size| (node, size)))
            }
            ([_], Some(node)) => {
                _ = distances.insert(node, value.split(' ').filter_map(leading_number).collect())
            }
            _ => {}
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
