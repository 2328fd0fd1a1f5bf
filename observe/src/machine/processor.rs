//! Which processor the facts tell of.

use pgcurve_experiment::machines::processors::Family;
use pgcurve_sim::{Architecture, Topology};

use super::facts::Facts;

/// Intel's models came in this order, from Skylake's on.
const NEWER_INTEL_MODELS: u32 = 106;

impl Facts {
    fn is_amd(&self) -> bool {
        let names = self.vendor.iter().chain(&self.model_name);
        names.into_iter().any(|name| name.contains("AMD") || name.contains("Hygon"))
    }

    /// The family number of an AMD processor from Zen on.
    pub(super) fn zen_family(&self) -> Option<u32> {
        self.family.filter(|&family| self.is_amd() && family >= 23)
    }

    pub(super) fn known_processor(&self) -> Option<&'static Family> {
        let by_name = self.model_name.as_deref().and_then(Family::of_arm);
        by_name.or_else(|| Family::of_x86(self.is_amd(), self.family?, self.model?))
    }

    /// For one that is not in the table.
    pub(super) fn likeliest_processor(&self, topology: &Topology) -> Option<&'static Family> {
        let is_intel = self.vendor.as_deref() == Some("GenuineIntel");
        let name = match (self.family, self.model) {
            _ if topology.architecture == Architecture::Arm => "neoverse-n1",
            (Some(27..), _) if self.is_amd() => "zen5",
            (Some(..23), _) if self.is_amd() => "opteron",
            (Some(16..), _) | (Some(6), Some(NEWER_INTEL_MODELS..)) if is_intel => "granite-rapids",
            (Some(_), Some(_)) if is_intel => "westmere",
            // Only the shape is known, and several caches in a node mean chiplets.
            _ if self.is_amd() || !is_intel && topology.caches_per_node > 1 => "zen3",
            _ => return None,
        };
        Family::named(name).ok()
    }
}
