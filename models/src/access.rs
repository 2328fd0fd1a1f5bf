//! Reading and writing rows. It works on a process's private state, and needs no connection.
//!
//! Each file adds to [`state::Accessor`], and calls only those before it in this order: `state`,
//! `current`, `picking`, `visibility`, `lockers`, `logging`, `pages`, `dead_rows`, `btree`, `reading`, `row_waits`,
//! `row_locks`, `extending`, `index_inserts`, `writing`, `inserting`, `queue`, `vacuum`, `redo`.

pub(crate) mod btree;
pub(crate) mod current;
pub(crate) mod database;
pub(crate) mod dead_rows;
pub(crate) mod extending;
pub(crate) mod growth_options;
pub(crate) mod index_inserts;
pub(crate) mod inserting;
pub(crate) mod lock_options;
mod lockers;
mod logging;
pub(crate) mod options;
pub(crate) mod pages;
pub(crate) mod picking;
pub(crate) mod queue;
pub(crate) mod reading;
mod redo;
pub(crate) mod row_locks;
mod row_waits;
pub(crate) mod state;
pub(crate) mod vacuum;
pub(crate) mod vacuum_options;
pub(crate) mod visibility;
pub(crate) mod writing;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[
    &options::MECHANISM,
    &lock_options::MECHANISM,
    &growth_options::MECHANISM,
    &vacuum_options::MECHANISM,
];
