//! What a statement or a commit may also do.

pub(crate) mod extras;
