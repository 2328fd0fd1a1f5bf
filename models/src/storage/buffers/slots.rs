//! What each buffer of the pool holds. A buffer's past is drawn when it is first looked at.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use pgcurve_sim::{mix, unit_interval};
use rustc_hash::FxHashMap;

use super::{Buffer, Descriptor};
use crate::storage::usage::Usage;

pub(super) const NO_SLOT: u32 = u32::MAX;

/// A buffer whose page has no descriptor here, because nobody has used it lately.
#[derive(Clone, Copy)]
pub(super) struct Cold {
    pub usage: u8,
    pub is_dirty: bool,
}

#[derive(Clone)]
pub(super) enum Content {
    Tracked(Weak<Descriptor>),
    Cold(Cold),
    /// A process has chosen it, and has yet to put its page there.
    Taken,
}

pub(super) struct Slots {
    pub count: u64,
    seed: u64,
    aged: Usage,
    known: RefCell<FxHashMap<u32, Content>>,
}

impl Slots {
    pub fn new(count: u64, seed: u64, aged: Usage) -> Slots {
        Slots { count, seed, aged, known: RefCell::default() }
    }

    fn drawn(&self, slot: u32, purpose: u64) -> f64 {
        unit_interval(mix(mix(self.seed, purpose), slot.into()))
    }

    pub fn get(&self, slot: u32) -> Content {
        let aged = || {
            Content::Cold(Cold {
                usage: self.aged.count_at(self.drawn(slot, 0)),
                is_dirty: self.drawn(slot, 1) < self.aged.dirty,
            })
        };
        self.known.borrow().get(&slot).cloned().unwrap_or_else(aged)
    }

    pub fn set(&self, slot: u32, content: Content) {
        self.known.borrow_mut().insert(slot, content);
    }

    pub fn put(&self, slot: u32, buffer: &Buffer) {
        buffer.slot.set(slot);
        self.set(slot, Content::Tracked(Rc::downgrade(buffer)));
    }

    /// A page that was in the pool before the run gets a place, unless the run has used that one.
    pub fn adopt(&self, buffer: &Buffer) {
        let slot = (mix(self.seed, buffer.page().hash_code()) % self.count) as u32;
        if !self.known.borrow().contains_key(&slot) {
            self.put(slot, buffer);
        }
    }

    /// Its page stays in the pool, but loses its descriptor.
    pub fn forget(&self, buffer: &Descriptor) {
        let slot = buffer.slot.replace(NO_SLOT);
        if slot != NO_SLOT {
            self.set(
                slot,
                Content::Cold(Cold { usage: buffer.usage.get(), is_dirty: buffer.is_dirty.get() }),
            );
        }
    }
}
