//! Tables and their pages, in shared buffers and on disk.

pub(crate) mod aging;
pub(crate) mod buffers;
pub(crate) mod checkpoints;
pub(crate) mod growth;
pub(crate) mod heap;
pub(crate) mod queue;
pub(crate) mod tables;
pub(crate) mod usage;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &buffers::MECHANISM,
    &buffers::pins::MECHANISM,
    &buffers::misses::MECHANISM,
    &buffers::strategy::MECHANISM,
    &buffers::hands::MECHANISM,
    &buffers::writer::MECHANISM,
    &checkpoints::MECHANISM,
];
