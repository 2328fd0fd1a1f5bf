//! All mechanisms together, and what is read off their descriptors.

pub(crate) mod needs;
pub(crate) mod releases;

use pgcurve_sim::{Cost, Costs};

use crate::base::mechanism::{LockInfo, Mechanism, usual_event_of};
use crate::base::settings::Setting;
use crate::server::registry::{Plugin, registered};
use crate::{backend, clients, run, server, workload};

/// Every built-in mechanism.
pub fn mechanisms() -> Vec<&'static Mechanism> {
    [
        run::MECHANISMS,
        clients::MECHANISMS,
        workload::MECHANISMS,
        backend::MECHANISMS,
        &server::mechanisms(),
    ]
    .concat()
}

/// Every setting, under the heading of its part of the model.
pub fn all_settings() -> Vec<(&'static str, &'static Setting)> {
    let under_heading = |mechanism: &'static Mechanism| {
        mechanism.settings.iter().map(|&setting| (mechanism.heading, setting))
    };
    let of_plugins = registered().into_iter().flat_map(Plugin::all_settings);
    let built_in = mechanisms().into_iter().flat_map(under_heading);
    built_in.chain(of_plugins.map(|setting| ("Plug-ins", setting))).collect()
}

/// The one registry of costs: those of the machine, and those of PostgreSQL's steps.
pub fn all_costs() -> impl Iterator<Item = &'static Cost> {
    let of_steps = all_settings().into_iter().filter_map(|(_, setting)| setting.cost.as_ref());
    Costs::ALL.iter().chain(of_steps)
}

/// The built-in LWLocks of this name.
pub fn lock_named(name: &str) -> Option<&'static LockInfo> {
    mechanisms()
        .into_iter()
        .flat_map(|mechanism| mechanism.locks)
        .copied()
        .find(|lock| lock.name == name)
}

/// The wait event for sleeping on the LWLocks of this name, as PostgreSQL has called it since 17.
pub fn wait_event_of(lock: &str) -> String {
    lock_named(lock)
        .map_or_else(|| format!("LWLock:{}", usual_event_of(lock)), LockInfo::wait_event)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::mechanism::{Change, Remedy};
    use crate::base::settings::Settings;

    fn assert_distinct<T: Ord + std::fmt::Debug>(items: impl Iterator<Item = T>) {
        let mut items: Vec<T> = items.collect();
        items.sort();
        assert_eq!(items.windows(2).find(|pair| pair[0] == pair[1]), None);
    }

    #[test]
    fn no_key_name_event_or_place_is_taken_twice() {
        let costs = Costs::ALL.iter().map(|cost| cost.key);
        assert_distinct(all_settings().iter().map(|(_, setting)| setting.key).chain(costs));
        let locks = || mechanisms().into_iter().flat_map(|mechanism| mechanism.locks);
        assert_distinct(locks().map(|lock| lock.name));
        assert_distinct(locks().map(|lock| lock.wait_event()));
        assert_distinct(locks().filter_map(|lock| lock.main_array_place));
    }

    #[test]
    fn every_value_that_a_descriptor_names_is_taken_by_its_setting() {
        let takes = |(setting, value)| Settings::default().set(setting, value).is_ok();
        for mechanism in mechanisms() {
            let freeings = mechanism.suspects.iter().map(|suspect| &suspect.freeing);
            for Remedy { description, changes, given, .. } in freeings.chain(mechanism.remedies) {
                assert!(given.iter().all(|condition| takes(condition.parts())), "{description}");
                let is_valid = |change: &Change| match *change {
                    Change::Set(setting, value) => takes((setting, value)),
                    Change::Cost(key, _) => Costs::default().get_mut(key).is_some(),
                    Change::Times(..) | Change::Waive(_) => true,
                };
                assert!(changes.iter().all(is_valid), "{description}");
            }
            assert!(mechanism.reconstructions.iter().all(|condition| takes(condition.parts())));
        }
    }

    #[test]
    fn every_time_is_a_cost_and_every_cost_lies_within_its_intervals() {
        for (_, setting) in all_settings() {
            let has_unit = ["_ns", "_us", "_cycles"].iter().any(|unit| setting.key.contains(unit));
            assert!(!has_unit || setting.cost.is_some(), "{}", setting.key);
        }
        for Cost { key, prior, plausible: (low, high), range: (min, max), .. } in all_costs() {
            assert!([min, low, prior, high, max].is_sorted(), "{key}");
        }
    }
}
