//! Invariant 30: pins, and the choice of victims.

use std::any::Any;
use std::collections::BTreeSet;

use super::{Judge, Subject};
use crate::storage::buffers::strategy::BufferEvent;

/// The buffers that have been chosen and not yet filled.
pub(super) type Taken = BTreeSet<u32>;

impl Judge<'_> {
    /// Returns whether the event is one of its own.
    pub(super) fn see_buffers(&mut self, event: &dyn Any) -> bool {
        let (Some(event), subjects) = (event.downcast_ref(), [Subject::Process(self.me)]) else {
            return false;
        };
        match *event {
            BufferEvent::Chosen { slot, pins } => {
                self.note(&subjects, format!("chooses buffer {slot} for a new page"));
                let is_own = self.shadow.taken_buffers.insert(slot);
                self.require(is_own, 30, &[], || format!("two processes had chosen buffer {slot}"));
                self.require(pins == 0, 30, &subjects, || {
                    format!("buffer {slot} was evicted while it was pinned")
                });
            }
            BufferEvent::Filled(slot) => _ = self.shadow.taken_buffers.remove(&slot),
            BufferEvent::Counted { pins, users } => {
                self.require((1..=users).contains(&pins), 30, &subjects, || {
                    format!(
                        "a pinned buffer counted {} pins, with at most {users} at work on it",
                        pins as i64
                    )
                })
            }
        }
        true
    }
}
