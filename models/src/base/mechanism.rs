//! The descriptor at the top of each mechanism's file: all that the rest of pgcurve knows of it.

use super::settings::{Setting, Settings};

/// One mechanism, as plain data.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mechanism {
    /// The part of the model that it belongs to.
    pub heading: &'static str,
    /// Its switches, sizes and costs.
    pub settings: &'static [&'static Setting],
    /// The day of each commit, what it changed, and the new value. The defaults are those of 8.2.
    pub history: &'static [(&'static str, &'static Setting, &'static str)],
    /// The same for changes that minor releases got, with the oldest such release for the day.
    pub back_patches: &'static [(&'static str, &'static Setting, &'static str)],
    /// Its LWLocks.
    pub locks: &'static [&'static LockInfo],
    /// Its background processes.
    pub workers: &'static [&'static Worker],
    /// What `explain` may make free, apart from its locks and lines.
    pub suspects: &'static [Suspect],
    /// What a user can do about it.
    pub remedies: &'static [Remedy],
    /// Each holds while a setting models a patch from its description alone.
    pub reconstructions: &'static [Condition],
    /// Settings that do nothing while a switch is on, each with that switch.
    pub overridden: &'static [(&'static Setting, &'static Setting)],
    /// Settings that do nothing without something, by what that is.
    pub needs: &'static [(Need, &'static [&'static Setting])],
}

macro_rules! builders {
    ($($field:ident: $item:ty,)*) => {
        impl Mechanism {
            pub(crate) const fn new(heading: &'static str, settings: &'static [&'static Setting]) -> Mechanism {
                Mechanism { heading, settings, $($field: &[],)* }
            }

            $(pub(crate) const fn $field(self, $field: &'static [$item]) -> Mechanism {
                Mechanism { $field, ..self }
            })*
        }
    };
}

builders! {
    history: (&'static str, &'static Setting, &'static str),
    back_patches: (&'static str, &'static Setting, &'static str),
    locks: &'static LockInfo,
    workers: &'static Worker,
    suspects: Suspect,
    remedies: Remedy,
    reconstructions: Condition,
    overridden: (&'static Setting, &'static Setting),
    needs: (Need, &'static [&'static Setting]),
}

/// The LWLocks of one name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LockInfo {
    /// As in 9.1, whatever the release.
    pub name: &'static str,
    event_type: &'static str,
    event: &'static str,
    /// What an explanation calls it.
    pub guards: Option<&'static str>,
    /// The wait event of a group that queues for it.
    pub group_event: Option<&'static str>,
    pub(crate) main_array_place: Option<u64>,
}

impl LockInfo {
    /// `event` is its wait event's name since 17.
    pub(crate) const fn new(name: &'static str, event: &'static str) -> LockInfo {
        LockInfo {
            name,
            event_type: "LWLock",
            event,
            guards: None,
            group_event: None,
            main_array_place: None,
        }
    }

    /// For a lock of an extension or a plug-in.
    pub(crate) fn undeclared(name: &'static str) -> LockInfo {
        LockInfo::new(name, usual_event_of(name))
    }

    pub(crate) const fn guarding(self, guards: &'static str) -> LockInfo {
        LockInfo { guards: Some(guards), ..self }
    }

    pub(crate) const fn grouped(self, event: &'static str) -> LockInfo {
        LockInfo { group_event: Some(event), ..self }
    }

    /// For a lock that has since become a condition variable.
    pub(crate) const fn now_a_signal(self) -> LockInfo {
        LockInfo { event_type: "IPC", ..self }
    }

    /// Its place among the fixed locks, as in 9.1. Neighbours may share a line.
    pub(crate) const fn in_main_array(self, place: u64) -> LockInfo {
        LockInfo { main_array_place: Some(place), ..self }
    }

    pub(crate) fn wait_event(&self) -> String {
        format!("{}:{}", self.event_type, self.event)
    }
}

pub(crate) fn usual_event_of(lock: &str) -> &str {
    lock.strip_suffix("Lock").unwrap_or(lock)
}

/// A background process. It has a PGPROC, which snapshots do not scan.
#[derive(Debug)]
pub struct Worker {
    pub(crate) name: &'static str,
}

/// A test of a run's settings.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// The setting has this value.
    Is(&'static Setting, &'static str),
    /// It has another.
    IsNot(&'static Setting, &'static str),
}

impl Condition {
    /// Whether these settings pass it.
    pub fn holds(self, settings: &Settings) -> bool {
        match self {
            Condition::Is(setting, value) => settings.is(setting, value),
            Condition::IsNot(setting, value) => !settings.is(setting, value),
        }
    }

    /// The setting that it tests, and the value that it names.
    pub fn parts(self) -> (&'static Setting, &'static str) {
        let (Condition::Is(setting, value) | Condition::IsNot(setting, value)) = self;
        (setting, value)
    }
}

/// What a setting can act on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Need {
    /// Another setting must have this value.
    Value(&'static Setting, &'static str),
    /// Something in the application for it to change, in words that follow "without".
    Redesign(&'static str),
    /// Another setting must not have this value.
    OtherValue(&'static Setting, &'static str),
    /// Several NUMA nodes.
    Nodes,
    /// A step that writes.
    Writes,
    /// Tables that do not fit in shared buffers, or that grow.
    Evictions,
    /// A table that the scale makes larger.
    Scaling,
    /// Terminals that pause.
    Pauses,
    /// A partitioned table.
    Partitions,
    /// A standby.
    Standby,
    /// A synchronous one, for the values of `synchronous_commit` that differ from `on` only by it.
    SyncStandby,
    /// A long transaction with an xid.
    LongXid,
    /// A transaction with clients of its own.
    SideClients,
    /// A table with `references`.
    References,
    /// That, or a `Lock` step.
    RowLocks,
    /// A table with an ascending key.
    Sequence,
    /// A `Delete` step, or a queue.
    Deletes,
    /// A `Notify` step.
    Notify,
}

/// One difference that an experiment makes to a run.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// A setting gets this value.
    Set(&'static Setting, &'static str),
    /// A size is multiplied.
    Times(&'static Setting, f64),
    /// The machine's cost of this key gets a value that may depend on its own.
    Cost(&'static str, fn(f64) -> f64),
    /// See [`Settings::waive`].
    Waive(&'static str),
}

/// Changes that are worth trying when backends wait for certain things.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Remedy {
    /// What it does, in the words of an explanation.
    pub description: &'static str,
    /// They are made together.
    pub changes: &'static [Change],
    /// It can act only if all of these hold.
    pub given: &'static [Condition],
    events: &'static [&'static str],
    locks: &'static [&'static LockInfo],
}

impl Remedy {
    pub(crate) const fn new(description: &'static str, changes: &'static [Change]) -> Remedy {
        Remedy { description, changes, given: &[], events: &[], locks: &[] }
    }

    pub(crate) const fn given(self, given: &'static [Condition]) -> Remedy {
        Remedy { given, ..self }
    }

    pub(crate) const fn on_events(self, events: &'static [&'static str]) -> Remedy {
        Remedy { events, ..self }
    }

    pub(crate) const fn on_locks(self, locks: &'static [&'static LockInfo]) -> Remedy {
        Remedy { locks, ..self }
    }

    /// Whether it can act under these settings.
    pub fn applies_to(&self, settings: &Settings) -> bool {
        self.given.iter().all(|condition| condition.holds(settings))
    }

    /// The waits that it shortens. With none, it is always worth trying.
    pub fn wait_events(&self) -> Vec<String> {
        let of_locks = self.locks.iter().map(|lock| lock.wait_event());
        self.events.iter().map(|&event| event.to_owned()).chain(of_locks).collect()
    }
}

/// A possible bottleneck, with the changes that make it free.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Suspect {
    /// Its name in results.
    pub key: &'static str,
    /// Its description names the bottleneck.
    pub freeing: Remedy,
    /// It is a price on each transaction, and nothing that backends queue for.
    pub is_overhead: bool,
}

impl Suspect {
    pub(crate) const fn contention(key: &'static str, freeing: Remedy) -> Suspect {
        Suspect { key, freeing, is_overhead: false }
    }

    pub(crate) const fn overhead(key: &'static str, freeing: Remedy) -> Suspect {
        Suspect { key, freeing, is_overhead: true }
    }
}
