//! Heavyweight locks, the invalidation check that follows each, and predicate locks.

pub(crate) mod lock_manager;
pub(crate) mod sinval;
pub(crate) mod ssi;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &lock_manager::MECHANISM,
    &lock_manager::fast_path::MECHANISM,
    &lock_manager::main_table::MECHANISM,
    &sinval::MECHANISM,
    &ssi::MECHANISM,
];
