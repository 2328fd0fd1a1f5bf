//! The names of wait events and of locks, as the server's own functions give them.

use pgcurve_models::{Settings, newest_name};
use pgcurve_sim::{Computer, Reason};
use rustc_hash::FxHashMap;

use super::lasting;
use crate::guest::{Channel, Record, Registers};
use crate::subject::Fault;

const NAMING: [&str; 2] = ["pgstat_get_wait_event_type", "pgstat_get_wait_event"];
/// From release 10 on, a lock's wait event is its tranche in this class.
const LWLOCK_CLASS: u32 = 1 << 24;

#[derive(Clone, Copy)]
pub struct Lock {
    pub name: &'static str,
    pub is_waived: bool,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub reason: Reason,
    pub lock: Option<Lock>,
}

pub struct Waits {
    computer: Computer,
    settings: Settings,
    /// By `wait_event_info`. A server that has no names gives none.
    known: FxHashMap<u32, Option<Wait>>,
    /// The events of locks that have been taken, and have yet to be asked for.
    wanted: Vec<u32>,
    pub locks_have_events: bool,
}

impl Waits {
    pub fn new(computer: &Computer, settings: &Settings) -> Waits {
        let (computer, settings) = (computer.clone(), settings.clone());
        Waits {
            computer,
            settings,
            known: FxHashMap::default(),
            wanted: Vec::new(),
            locks_have_events: true,
        }
    }

    /// The lock that a record takes, once its name is known.
    pub(super) fn lock_of(&mut self, record: &Record) -> Option<Lock> {
        let event = LWLOCK_CLASS | record.tranche();
        let known = self.known.get(&event).copied().filter(|_| self.locks_have_events);
        if known.is_none() && self.locks_have_events && !self.wanted.contains(&event) {
            self.wanted.push(event);
        }
        known??.lock
    }

    /// What a thread of the server waits for at its system call. It is asked for all names that are new.
    pub fn at_call(
        &mut self,
        event: u32,
        channel: &mut Channel,
        thread: &Registers,
    ) -> Result<Option<Wait>, Fault> {
        self.wanted.extend((event != 0 && !self.known.contains_key(&event)).then_some(event));
        while let Some(event) = self.wanted.pop() {
            let wait = name_of(event, channel, thread)?.map(|name| self.named(&newest_name(&name)));
            self.known.insert(event, wait);
        }
        Ok(self.known.get(&event).copied().flatten())
    }

    fn named(&self, event: &str) -> Wait {
        let lock =
            |name: &str| Lock { name: lasting(name), is_waived: self.settings.is_waived(name) };
        Wait { reason: self.computer.reason(event), lock: event.strip_prefix("LWLock:").map(lock) }
    }
}

fn name_of(event: u32, channel: &mut Channel, thread: &Registers) -> Result<Option<String>, Fault> {
    let mut parts = Vec::new();
    for function in NAMING {
        let Some(function) = channel.find(function)? else { return Ok(None) };
        let text = channel.evaluate(thread, function, event.into())?;
        parts.push(channel.peek_text(text)?);
    }
    Ok(Some(parts.join(":")))
}
