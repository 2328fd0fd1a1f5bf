//! Where shared memory lies on a NUMA machine, and where the backends run.

use pgcurve_sim::{Computer, MemoryPolicy};

use super::Process;
use super::pgproc::PGPROC_BYTES;
use crate::base::mechanism::{Condition, Mechanism, Need};
use crate::base::settings::SettingKind::Choice;
use crate::base::settings::{Setting, Settings, settings};

settings! {
    SHARED_MEMORY_PLACEMENT = Setting::new(
        "shared_memory_placement",
        Choice(&["first-touch", "interleave", "one-node"]),
        "interleave",
        "Which nodes hold shared memory. With `first-touch`, Linux's own way, the postmaster's node has \
         the structures and the pages are scattered. The costs were fitted with `interleave`.",
    );
    LOCAL_PGPROCS = Setting::switch("local_pgprocs", "A PGPROC lies on the node where its backend starts.");
    PINNED_BACKENDS = Setting::switch("pinned_backends", "A backend never leaves the node where it starts.");
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Shared memory", SETTINGS)
    .needs(&[(Need::Nodes, SETTINGS)])
    .reconstructions(&[Condition::Is(&LOCAL_PGPROCS, "on"), Condition::Is(&PINNED_BACKENDS, "on")]);

pub(crate) fn place_memory(computer: &Computer, settings: &Settings) {
    use MemoryPolicy::{FirstTouch, Interleave, OneNode};
    computer
        .place_memory(settings.choose(&SHARED_MEMORY_PLACEMENT, [FirstTouch, Interleave, OneNode]));
}

pub(crate) fn place_backend(me: &Process, settings: &Settings) {
    if settings.on(&PINNED_BACKENDS) {
        me.stay_on_node();
    }
    if settings.on(&LOCAL_PGPROCS) {
        me.make_local(me.proc().place, settings.whole(&PGPROC_BYTES));
    }
}
