//! What every mechanism speaks in: settings, descriptors, ids and draws.

pub(crate) mod bugs;
pub(crate) mod counted;
pub(crate) mod draws;
pub(crate) mod ids;
pub(crate) mod mechanism;
pub(crate) mod settings;
pub(crate) mod step;
