//! What the operating system's work costs, on real hardware or in a virtual machine.

use super::costs::Costs;
use crate::base::time::Time;

/// KVM's `halt_poll_ns`.
const HYPERVISOR_POLL_US: f64 = 200.0;

/// From about then on, processors and their drivers give a briefly busy core its full clock.
const STEADY_CLOCK_FROM_YEAR: f64 = 2017.0;
/// From Linux 3.10, a call on one System V semaphore locks only that one.
const SEMAPHORE_LOCKS_FROM_YEAR: f64 = 2014.0;
const DEFENCES_FROM_YEAR: f64 = 2023.0;

/// What a socket's messages travel over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// A Unix socket.
    #[default]
    Unix,
    /// TCP within one computer.
    Loopback,
    /// TCP to a process that is [remote](crate::Placement::Remote), or from one.
    Network,
}

/// Work is in nanoseconds on the reference core.
#[derive(Clone, Copy)]
pub(crate) struct SystemPrices {
    pub syscall_ns: f64,
    pub switch_ns: f64,
    pub process_change_ns: f64,
    pub wake_ns: f64,
    /// On top of that, if the sleeper gets an idle CPU.
    pub signal_ns: f64,
    pub resume_ns: f64,
    pub futex_ns: f64,
    pub semop_ns: f64,
    pub locks_semaphore_sets: bool,
    /// The lines of a run queue, a futex or its page.
    pub lock_lines: f64,
    pub poll_ns: f64,
    /// By transport.
    pub send_ns: [f64; 3],
    pub receive_ns: [f64; 3],
    /// The part of a receive from the network that is done at its interrupt.
    pub interrupt_ns: f64,
    pub io_call_ns: f64,
    /// What all this work has been multiplied by.
    pub kernel_factor: f64,
    /// A factor on all this work for remote clients, whose machine is a guest whatever the server is.
    pub remote_factor: f64,
    pub page_walk_ns: f64,
    /// A guest's walk also goes through those of its host.
    pub sets_of_page_tables: f64,
    /// The clock of a CPU with nothing to do, where a busy one has 1.
    pub idle_clock: f64,
    pub tick: Time,
    pub light_idle_exit: Time,
    /// For each deeper idle state, the expected idle time above which a core takes it, and its exit.
    pub idle_states: [(Time, Time); 2],
    pub flush_residency: Time,
    /// How much longer code takes on a core that has gone wholly cold.
    pub chill: f64,
}

impl SystemPrices {
    pub fn new(costs: &Costs) -> SystemPrices {
        let real = SystemPrices::with_kernel_factor(costs, 1.0);
        if costs.guest == 0.0 {
            return real;
        }
        let unassisted =
            if costs.guest_unassisted > 0.0 { costs.guest_unassisted_factor } else { 1.0 };
        let defended =
            if costs.kernel_year < DEFENCES_FROM_YEAR { 1.0 } else { costs.guest_defence_factor };
        let halted = Time::us(costs.light_idle_exit_us + costs.guest_halt_us);
        SystemPrices {
            signal_ns: costs.guest_signal_ns,
            resume_ns: costs.guest_resume_ns,
            page_walk_ns: costs.page_walk_ns * costs.guest_walk_factor,
            sets_of_page_tables: 2.0,
            light_idle_exit: Time::us(costs.light_idle_exit_us + costs.guest_wake_us),
            idle_states: [(Time::us(HYPERVISOR_POLL_US), halted); 2],
            flush_residency: Time::NEVER,
            idle_clock: 1.0,
            chill: costs.guest_chill,
            ..SystemPrices::with_kernel_factor(
                costs,
                costs.guest_kernel_factor * unassisted * defended,
            )
        }
    }

    fn with_kernel_factor(costs: &Costs, factor: f64) -> SystemPrices {
        let Costs { socket_ns, tcp_ns, interface_ns, .. } = *costs;
        let over_network = socket_ns + tcp_ns + interface_ns;
        SystemPrices {
            syscall_ns: costs.syscall_ns * factor,
            switch_ns: costs.switch_ns * factor,
            process_change_ns: costs.process_change_ns * factor,
            wake_ns: costs.wake_call_ns * factor,
            signal_ns: 0.0,
            resume_ns: 0.0,
            futex_ns: costs.futex_ns * factor,
            semop_ns: costs.semop_ns * factor,
            locks_semaphore_sets: costs.kernel_year < SEMAPHORE_LOCKS_FROM_YEAR,
            lock_lines: costs.task_lines.min(1.0),
            poll_ns: costs.poll_ns * factor,
            // On loopback the sender's CPU runs the receiving half of the stack too.
            send_ns: [socket_ns, socket_ns + 2.0 * tcp_ns, over_network].map(|ns| ns * factor),
            receive_ns: [socket_ns, socket_ns, over_network].map(|ns| ns * factor),
            interrupt_ns: (interface_ns + tcp_ns + costs.wake_call_ns) * factor,
            io_call_ns: costs.io_call_us * 1e3 * factor,
            kernel_factor: factor,
            remote_factor: costs.guest_kernel_factor * costs.guest_defence_factor / factor,
            page_walk_ns: costs.page_walk_ns,
            sets_of_page_tables: 1.0,
            idle_clock: if costs.kernel_year < STEADY_CLOCK_FROM_YEAR {
                costs.idle_clock
            } else {
                1.0
            },
            tick: Time::ms(costs.tick_ms),
            light_idle_exit: Time::us(costs.light_idle_exit_us),
            idle_states: [
                (costs.idle_residency_us, costs.idle_exit_us),
                (costs.deep_idle_residency_us, costs.deep_idle_exit_us),
            ]
            .map(|(residency, exit)| (Time::us(residency), Time::us(exit))),
            flush_residency: Time::us(costs.flush_residency_us),
            chill: 0.0,
        }
    }
}
