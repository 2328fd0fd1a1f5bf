//! Ways to look into a run, or to upset it on purpose.

pub(crate) mod disturbance;
pub(crate) mod timeline;
pub(crate) mod waivers;
