use std::collections::BTreeMap;

use super::naming::Meaning;
use super::*;

/// The sizes of each type as a user reads its name, found without the rules under test.
fn sizes_by_type() -> BTreeMap<String, Vec<Instance>> {
    let is_size = |letter: char| letter.is_ascii_digit() || letter == '-';
    let mut types: BTreeMap<String, Vec<Instance>> = BTreeMap::new();
    for instance in Instance::all() {
        let name = instance.name;
        let without_size = match instance.series.chip.provider {
            Provider::Aws => name.split('.').next().unwrap().to_owned(),
            Provider::Azure => {
                let (kind, rest) = name.split_at(name.find(is_size).unwrap());
                format!("{kind}*{}", rest.trim_start_matches(is_size))
            }
            Provider::Gcp => name.split('-').filter(|it| it.parse::<u32>().is_err()).collect(),
        };
        types.entry(without_size).or_default().push(instance);
    }
    types
}

#[test]
fn all_sizes_of_a_type_have_one_core_and_a_mix_that_holds_every_boot() {
    for sizes in sizes_by_type().values() {
        for size in sizes {
            assert!(size.series.chip == sizes[0].series.chip, "{}", size.name);
        }
    }
    for sample in SAMPLES.iter() {
        assert!(Series::of(sample).mix.contains(&sample.chip()), "{}", sample.name);
    }
}

#[test]
fn every_type_has_the_cpus_of_its_boot_and_on_the_same_processor_its_caches() {
    for sample in SAMPLES.iter() {
        let instance = Instance::of(sample);
        let counts = [sample.sockets, sample.cores, sample.cpus];
        assert_eq!(instance.topology().online_counts(), counts, "{}", sample.name);
        if sample.chip() == instance.series.chip {
            assert_eq!(instance.caches, sample.caches, "{}", sample.name);
        }
    }
}

#[test]
fn no_memory_disagrees_with_the_other_sizes_of_its_type() {
    let full_cpus: BTreeMap<&str, usize> =
        SAMPLES.iter().map(|it| (it.name.as_str(), Meaning::of(it).full_cpus)).collect();
    // Burstable sizes differ in memory alone, and those for HPC in CPUs alone.
    let grows_evenly =
        |name: &str| !["t2", "t3", "t4", "hpc"].iter().any(|it| name.starts_with(it));
    for (_, sizes) in sizes_by_type().iter().filter(|(name, _)| grows_evenly(name)) {
        let gb_per_cpu = |size: &Instance| size.memory.gigabytes() / full_cpus[size.name] as f64;
        let usual = crate::base::statistics::median(sizes.iter().map(gb_per_cpu));
        for size in sizes {
            let tolerance = if matches!(size.memory, Memory::Like(..)) { 1.05 } else { 2.25 };
            let ratio = gb_per_cpu(size) / usual;
            assert!(ratio.max(1.0 / ratio) <= tolerance, "{}: {ratio}", size.name);
        }
    }
}

#[test]
fn a_relative_gives_the_memory_that_recent_types_are_known_to_have() {
    let classes = ["aws c", "aws m", "aws r", "azure D", "azure Dl", "azure E"];
    let is_recent = |sample: &&Sample| {
        let meaning = Meaning::of(sample);
        // An isolated type has all the memory of its host.
        let is_isolated = meaning.series.starts_with("azure Di");
        !is_isolated && meaning.generation >= 6 && classes.contains(&meaning.class.as_str())
    };
    for sample in SAMPLES.iter().filter(is_recent) {
        let Some(known) = sample.ram_gb else { continue };
        let ratio = memory_by_relative(sample).unwrap().0 / known;
        assert!((0.85..=1.15).contains(&ratio), "{}: {ratio}", sample.name);
    }
}

#[test]
fn the_types_of_the_studies_have_the_processors_that_were_measured() {
    for (name, model) in [
        ("c5d.metal", "8275cl"),
        ("c4-standard-16", "8581c"),
        ("n2-standard-80", "xeon @ 2.80ghz"),
        ("n2d-standard-16", "7b13"),
        ("t2d-standard-60", "7b13"),
        ("m5a.large", "7571"),
    ] {
        let instance = Instance::named(name).unwrap().unwrap();
        assert!(instance.series.chip.model_name.contains(model), "{name}");
    }
}
