//! What the operating system's work costs, on real hardware or in a virtual machine.

use super::costs::Costs;
use crate::base::time::Time;

/// KVM's `halt_poll_ns`.
const HYPERVISOR_POLL_US: f64 = 200.0;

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
    pub wake_ns: f64,
    /// On top of that, if the sleeper gets an idle CPU.
    pub signal_ns: f64,
    pub poll_ns: f64,
    /// By transport.
    pub send_ns: [f64; 3],
    pub receive_ns: [f64; 3],
    pub io_call_ns: f64,
    pub page_walk_ns: f64,
    pub tick: Time,
    pub light_idle_exit: Time,
    /// For each deeper idle state, the expected idle time above which a core takes it, and its exit.
    pub idle_states: [(Time, Time); 2],
    pub flush_residency: Time,
}

impl SystemPrices {
    pub fn new(costs: &Costs) -> SystemPrices {
        let real = SystemPrices::with_kernel_factor(costs, 1.0);
        if costs.guest == 0.0 {
            return real;
        }
        let halted = Time::us(costs.light_idle_exit_us + costs.guest_halt_us);
        SystemPrices {
            signal_ns: costs.guest_signal_ns,
            page_walk_ns: costs.page_walk_ns * costs.guest_walk_factor,
            light_idle_exit: Time::us(costs.light_idle_exit_us + costs.guest_wake_us),
            idle_states: [(Time::us(HYPERVISOR_POLL_US), halted); 2],
            flush_residency: Time::NEVER,
            ..SystemPrices::with_kernel_factor(costs, costs.guest_kernel_factor)
        }
    }

    fn with_kernel_factor(costs: &Costs, factor: f64) -> SystemPrices {
        let Costs { socket_ns, tcp_ns, interface_ns, .. } = *costs;
        let over_network = socket_ns + tcp_ns + interface_ns;
        SystemPrices {
            syscall_ns: costs.syscall_ns * factor,
            switch_ns: costs.switch_ns * factor,
            wake_ns: costs.wake_call_ns * factor,
            signal_ns: 0.0,
            poll_ns: costs.poll_ns * factor,
            // On loopback the sender's CPU runs the receiving half of the stack too.
            send_ns: [socket_ns, socket_ns + 2.0 * tcp_ns, over_network].map(|ns| ns * factor),
            receive_ns: [socket_ns, socket_ns, over_network].map(|ns| ns * factor),
            io_call_ns: costs.io_call_us * 1e3 * factor,
            page_walk_ns: costs.page_walk_ns,
            tick: Time::ms(costs.tick_ms),
            light_idle_exit: Time::us(costs.light_idle_exit_us),
            idle_states: [
                (costs.idle_residency_us, costs.idle_exit_us),
                (costs.deep_idle_residency_us, costs.deep_idle_exit_us),
            ]
            .map(|(residency, exit)| (Time::us(residency), Time::us(exit))),
            flush_residency: Time::us(costs.flush_residency_us),
        }
    }
}
