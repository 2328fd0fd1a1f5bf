//! The table of processor families.

use std::sync::LazyLock;

use pgcurve_sim::{Coherence, Costs};
use serde::{Deserialize, Serialize};

use crate::input::{Entries, InputError, Scalar, Source};

static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Processors {
        families: Vec<Family>,
    }
    let source = Source::built_in("processors", include_str!("../../scenarios/processors.ron"));
    source.parse::<Processors>().expect("the built-in table is valid").families
});

/// A value, and the source, reasoning or points behind it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Figure<Value = Scalar> {
    Measured(Value, String),
    Derived(Value, String),
    Fitted(Value, String),
    Assumed(Value, String),
}

impl Figure {
    pub fn parts(&self) -> (&Scalar, String) {
        let (value, standing, note) = match self {
            Figure::Measured(value, note) => (value, "measured", note),
            Figure::Derived(value, note) => (value, "derived", note),
            Figure::Fitted(value, note) => (value, "fitted", note),
            Figure::Assumed(value, note) => (value, "assumed", note),
        };
        (value, format!("{standing}: {note}"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub name: String,
    pub description: String,
    #[serde(default)]
    intel: Vec<u32>,
    #[serde(default)]
    amd: Vec<(u32, u32, u32)>,
    #[serde(default)]
    arm: Vec<String>,
    pub score_per_ghz: f64,
    pub boost_ghz: f64,
    pub socket_cores: f64,
    /// Where a socket is made of chiplets, each with a last-level cache of its own.
    pub chiplet_cores: Option<f64>,
    /// The family that gives the costs which this one leaves out.
    like: Option<String>,
    coherence: Option<Coherence>,
    #[serde(default)]
    costs: Entries<Figure>,
}

impl Family {
    pub fn all() -> &'static [Family] {
        &FAMILIES
    }

    pub fn named(name: &str) -> Result<&'static Family, InputError> {
        let names = FAMILIES.iter().map(|family| family.name.as_str());
        let found = FAMILIES.iter().find(|family| family.name == name);
        found.ok_or_else(|| InputError::unknown("processor", name, names))
    }

    /// From the numbers that lscpu prints.
    pub fn of_x86(is_amd: bool, number: u32, model: u32) -> Option<&'static Family> {
        FAMILIES.iter().find(|family| match is_amd {
            true => family
                .amd
                .iter()
                .any(|&(own, first, last)| own == number && (first..=last).contains(&model)),
            false => number == 6 && family.intel.contains(&model),
        })
    }

    pub fn of_arm(core: &str) -> Option<&'static Family> {
        FAMILIES.iter().find(|family| family.arm.iter().any(|name| name.eq_ignore_ascii_case(core)))
    }

    pub fn is_arm(&self) -> bool {
        !self.arm.is_empty()
    }

    /// Itself, and then each family that it takes costs from.
    pub(super) fn lineage(&'static self) -> impl Iterator<Item = &'static Family> {
        std::iter::successors(Some(self), |family| Family::named(family.like.as_ref()?).ok())
    }

    pub fn coherence(&'static self) -> Coherence {
        self.lineage().find_map(|family| family.coherence).unwrap_or_default()
    }

    pub fn clock_drop(&'static self) -> f64 {
        self.figure("clock_drop").unwrap_or(Costs::default().clock_drop)
    }

    pub(super) fn private_cache_kb(&'static self) -> f64 {
        self.figure("private_cache_kb").unwrap_or(Costs::default().private_cache_kb)
    }

    fn figure(&'static self, key: &str) -> Option<f64> {
        self.figures().filter(|it| it.0.text == key).last()?.1.parts().0.text.parse().ok()
    }

    /// A later one of a key overrides an earlier.
    pub(super) fn figures(&'static self) -> impl Iterator<Item = &'static (Scalar, Figure)> {
        self.lineage()
            .collect::<Vec<&Family>>()
            .into_iter()
            .rev()
            .flat_map(|family| &family.costs.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machines::machine_file::MachineSheet;

    #[test]
    fn every_family_makes_a_machine_and_no_model_is_in_two() {
        for family in Family::all() {
            let text = format!(
                r#"(format: 1, processor: "{}", topology: (sockets: 1, cores_per_cache: 2))"#,
                family.name
            );
            MachineSheet::read(&Source::built_in("test", &text)).unwrap();
            assert!(family.like.as_ref().is_none_or(|like| Family::named(like).is_ok()));
            let intel = family.intel.iter().map(|&model| Family::of_x86(false, 6, model));
            let amd =
                family.amd.iter().map(|&(number, _, last)| Family::of_x86(true, number, last));
            let arm = family.arm.iter().map(|name| Family::of_arm(name));
            assert!(intel.chain(amd).chain(arm).all(|found| found.unwrap().name == family.name));
        }
    }
}
