//! Reading and writing rows. It works on a process's private state, and needs no connection.
//!
//! Each file adds to [`state::Accessor`], and calls only those before it in this order: `state`,
//! `current`, `picking`, `visibility`, `pages`, `btree`, `reading`, `writing`.

pub(crate) mod btree;
pub(crate) mod current;
pub(crate) mod database;
pub(crate) mod options;
pub(crate) mod pages;
pub(crate) mod picking;
pub(crate) mod reading;
mod row_waits;
pub(crate) mod state;
pub(crate) mod visibility;
pub(crate) mod writing;

use crate::base::mechanism::Mechanism;

pub(crate) static MECHANISMS: &[&Mechanism] = &[&options::MECHANISM];
