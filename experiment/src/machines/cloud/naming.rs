//! What a provider's name for an instance type says about it.

use super::Provider;
use super::samples::Sample;

/// What a managed database puts before a type's name, and what stands for that here.
const MANAGED: [(&str, &str); 7] = [
    ("db.x2g.", "x2gd."),
    ("db.", ""),
    ("db-perf-optimized-n-", "n2-highmem-"),
    ("db-", ""),
    ("b_", ""),
    ("gp_", ""),
    ("mo_", ""),
];

/// The name of the plain instance type, in small letters.
pub(super) fn unmanaged(name: &str) -> String {
    let name = name.to_lowercase();
    let plain = |(prefix, own): &(&str, &str)| Some(format!("{own}{}", name.strip_prefix(prefix)?));
    MANAGED.iter().find_map(plain).unwrap_or(name)
}

pub fn is_managed(name: &str) -> bool {
    unmanaged(name) != name.to_lowercase()
}

/// Whether the type runs at its full speed only on credit.
pub fn is_burstable(name: &str) -> bool {
    let name = unmanaged(name);
    let is_aws = name.contains('.') && matches!(around_number(&name), ("t", 1.., _));
    let shares_a_core = ["e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"];
    is_aws || name.starts_with("standard_b") || shares_a_core.contains(&name.as_str())
}

pub(super) struct Meaning {
    /// The types of one series run on the same hosts, whatever their size, memory or local disks.
    pub series: String,
    /// The types of one class have about the same memory for each CPU.
    pub class: String,
    pub generation: usize,
    /// The CPUs that its memory is sized for. Azure also sells types with some of them turned off.
    pub full_cpus: usize,
}

impl Meaning {
    pub fn of(sample: &Sample) -> Meaning {
        match sample.chip().provider {
            Provider::Aws => at_aws(sample),
            Provider::Azure => at_azure(sample),
            Provider::Gcp => at_google(sample),
        }
    }
}

/// Splits `c8id` into `c`, 8 and `id`.
fn around_number(text: &str) -> (&str, usize, &str) {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let (before, rest) = text.split_at(text.find(is_digit).unwrap_or(text.len()));
    let after = rest.trim_start_matches(is_digit);
    (before, rest[..rest.len() - after.len()].parse().unwrap_or(0), after)
}

/// As `c8id.large`, where `d` adds a local disk.
fn at_aws(sample: &Sample) -> Meaning {
    let (kind, _size) = sample.name.split_once('.').expect("AWS puts a dot before the size");
    let (class, generation, features) = around_number(kind);
    Meaning {
        series: format!("aws {class}{generation}{}", features.replace('d', "")),
        class: format!("aws {class}"),
        generation,
        full_cpus: sample.cpus,
    }
}

/// As `Standard_E16-4ads_v5`. Of the small letters, `a` (AMD), `p` (ARM) and `i` (isolated) tell
/// the hosts, and `t` (tiny), `l` (low) and `m` (much) the memory.
fn at_azure(sample: &Sample) -> Meaning {
    let (kind, size, rest) = around_number(sample.name.trim_start_matches("Standard_"));
    let (features, version) = rest.split_once('_').unwrap_or((rest, "v1"));
    let those_of = |letters: &str| features.matches(|it| letters.contains(it)).collect::<String>();
    // `S` adds premium disks, and E is D with twice the memory.
    let kind = kind.trim_end_matches('S');
    let hosts = if kind == "E" { "D" } else { kind };
    let (_, generation, _) = around_number(version.rsplit('_').next().unwrap_or(version));
    Meaning {
        series: format!("azure {hosts}{} v{generation}", those_of("api")),
        class: format!("azure {kind}{}", those_of("tlm")),
        generation,
        full_cpus: if features.starts_with('-') {
            cpus_of_azure_size(kind, size)
        } else {
            sample.cpus
        },
    }
}

/// The old sizes D11 to D14 and G1 to G5 are serial numbers, and each doubles the one before.
fn cpus_of_azure_size(kind: &str, size: usize) -> usize {
    match (kind, size) {
        ("D", 11..=14) => 1 << (size - 10),
        ("G", _) => 1 << size,
        _ => size,
    }
}

/// As `c4-standard-8-lssd`. Local disks and bare metal come with hosts of their own.
fn at_google(sample: &Sample) -> Meaning {
    let words: Vec<&str> = sample.name.split('-').collect();
    let (letter, generation, _) = around_number(words[0]);
    let hosts: String = words.iter().skip(3).map(|word| format!(" {word}")).collect();
    Meaning {
        series: google_series(words[0]) + &hosts,
        class: format!("google {letter} {}", words[1]),
        generation,
        full_cpus: sample.cpus,
    }
}

pub(super) fn google_series(name: &str) -> String {
    format!("google {name}")
}
