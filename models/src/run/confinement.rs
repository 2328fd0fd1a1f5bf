//! The part of the machine that the server and its local clients may use.

use pgcurve_sim::{Confinement, Machine, TopologyError};

use crate::base::mechanism::Mechanism;
use crate::base::settings::SettingKind::Whole;
use crate::base::settings::{Setting, Settings, settings};

settings! {
    SOCKETS = Setting::new("sockets", Whole(0, 1024), "0", "Use only so many of the machine's sockets. 0 is all.");
    CORES = Setting::new(
        "cores",
        Whole(0, 8192),
        "0",
        "Use only so many cores: spread over `sockets` if that is set, and else side by side. 0 is all.",
    );
    THREADS_PER_CORE = Setting::new(
        "threads_per_core",
        Whole(0, 64),
        "0",
        "Use only so many hardware threads of each core. 0 is all.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Run", SETTINGS);

impl Settings {
    /// The machine with the CPUs that these settings leave out taken offline.
    pub fn confine(&self, machine: &Machine) -> Result<Machine, TopologyError> {
        let [sockets, cores, threads_per_core] = [&SOCKETS, &CORES, &THREADS_PER_CORE]
            .map(|setting| self.unless_zero(setting).map(|count| count as usize));
        machine.confined(Confinement { sockets, cores, threads_per_core })
    }
}
