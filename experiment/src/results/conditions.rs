//! What kind of point a result is, as far as that tells how far to trust it.

use pgcurve_models::{CLIENT_READ, FLUSH_WAITS};

use super::PointResult;
use crate::machines::fitted::Conditions;

/// Of the time that backends have work, the share that goes to waiting for each other.
const CONTENDED_FROM: f64 = 0.25;
const BUSY_FROM: f64 = 0.3;
const CONTENTION: [&str; 7] =
    ["DeadRows", "LWLock:", "Lock:", "IPC:", "Spin", "Timeout:SpinDelay", "CacheStall"];

impl PointResult {
    /// The share of the backends' time that went to some activities.
    pub fn share_of(&self, is_wanted: impl Fn(&str) -> bool) -> f64 {
        self.time_shares()
            .filter(|(activity, ..)| is_wanted(activity))
            .map(|(.., share)| share)
            .sum()
    }

    pub fn conditions(&self, has_remote_clients: bool) -> Conditions {
        let is_contention = |activity: &str| {
            CONTENTION.iter().any(|start| activity.starts_with(start))
                && !FLUSH_WAITS.contains(&activity)
        };
        let at_work =
            self.share_of(|activity| activity != CLIENT_READ && activity != super::RUN_QUEUE);
        if self.share_of(is_contention) > CONTENDED_FROM * at_work && self.clients > 1 {
            Conditions::Contended
        } else if self.utilisation["cpus"] > BUSY_FROM {
            Conditions::Busy
        } else if has_remote_clients {
            Conditions::Network
        } else {
            Conditions::Light
        }
    }
}
