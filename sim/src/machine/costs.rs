//! Every figure that describes a machine.

use super::cost::Origin::{Assumed, Derived, Fitted, Measured};
use super::cost::{Cost, Scope};

/// Each cost has its value, its plausible interval, and the range that it takes.
macro_rules! costs {
    ($([$scope:ident] $($key:ident = $prior:literal in $low:literal..=$high:literal
        of $min:literal..=$max:literal, $doc:literal, $origin:expr;)+)*) => {
        /// What things cost on a machine. The defaults describe a two-socket Xeon of about 2019.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct Costs {
            $($(#[doc = $doc] pub $key: f64,)+)*
        }

        impl Default for Costs {
            fn default() -> Costs {
                Costs { $($($key: $prior,)+)* }
            }
        }

        impl Costs {
            /// Every cost.
            pub const ALL: &[Cost] = &[$($(Cost {
                key: stringify!($key),
                doc: $doc,
                scope: Scope::$scope,
                prior: $prior,
                origin: $origin,
                plausible: ($low, $high),
                range: ($min, $max),
            },)+)*];

            /// The cost of this name, if there is one.
            pub fn get_mut(&mut self, key: &str) -> Option<&mut f64> {
                match key {
                    $($(stringify!($key) => Some(&mut self.$key),)+)*
                    _ => None,
                }
            }
        }
    };
}

costs! {
    [Family]
    clock_ghz = 3.0 in 2.0..=5.0 of 0.1..=20.0,
        "Clock rate under load. It times short loops and cache hits.",
        Assumed("");
    core_speed = 0.6 in 0.19..=1.9 of 0.01..=100.0,
        "Speed of one core alone at long stretches of code, where the reference core is 1.",
        Assumed("");
    loop_speed = 1.0 in 0.6..=1.3 of 0.01..=100.0,
        "Its speed in loops, over that. They stay in the first-level caches, so a core's score foretells them better.",
        Assumed("");
    small_cores = 0.0 in 0.0..=16.0 of 0.0..=8192.0,
        "How many of each socket's cores, counted from the last, are of a slower kind.",
        Assumed("");
    small_core_speed = 0.6 in 0.4..=0.8 of 0.01..=1.0,
        "The speed of such a core, where the others are 1.",
        Derived("Geekbench 6 on both kinds of a Core i9-14900K, from memory");
    socket_cores = 0.0 in 0.0..=192.0 of 0.0..=8192.0,
        "The cores of the whole socket, for a virtual machine that has only some. 0 is those in \
         the topology.",
        Assumed("");
    cache_cores = 0.0 in 0.0..=192.0 of 0.0..=8192.0,
        "The cores that share one last-level cache, for a virtual machine that has only some. \
         Other guests fill their share of it. 0 is those in the topology.",
        Assumed("");
    clock_drop = 0.15 in 0.0..=0.4 of 0.0..=10.0,
        "How much longer code takes when every core of its socket is busy, through the lower \
         clock.",
        Assumed("about the gap between one core's turbo clock and all cores'");
    crowding_start = 0.0 in 0.0..=0.5 of 0.0..=0.99,
        "The share of a socket's cores that can be busy before that begins.",
        Assumed("");
    hit_cycles = 3.0 in 2.0..=5.0 of 1.0..=1000.0,
        "A load or store that hits the first-level cache.",
        Measured("MCTOP");
    atomic_cycles = 19.0 in 8.0..=35.0 of 1.0..=1000.0,
        "An atomic operation on a line that the core already owns.",
        Measured("uops.info, Intel since Haswell");
    pause_cycles = 40.0 in 9.0..=140.0 of 1.0..=10000.0,
        "The delay instruction in a spin loop.",
        Measured("uops.info, Cascade Lake");
    spin_exit_cycles = 80.0 in 25.0..=200.0 of 0.0..=10000.0,
        "The pipeline flush when a line changes under a loop that is reading it.",
        Assumed("chosen with the MCTOP spinlock curves in view");
    same_cache_ns = 47.0 in 20.0..=70.0 of 1.0..=1e5,
        "An atomic operation on a line just changed by a core on the same last-level cache.",
        Measured("core-to-core-latency, Xeon 8275CL");
    same_socket_ns = 110.0 in 50.0..=140.0 of 1.0..=1e5,
        "The same, from another last-level cache in the socket.",
        Measured("core-to-core-latency, EPYC 7R13 and 7773X");
    one_hop_ns = 134.0 in 100.0..=250.0 of 1.0..=1e5,
        "The same, from a directly linked socket.",
        Measured("core-to-core-latency, Xeon 8275CL");
    extra_hop_ns = 55.0 in 30.0..=190.0 of 0.0..=1e5,
        "What each further link adds.",
        Measured("MCTOP, Xeon E7-8867L");
    clean_read_ns = 21.0 in 10.0..=40.0 of 1.0..=1e5,
        "A load served by the core's own last-level cache.",
        Measured("David, Guerraoui and Trigonakis 2013, Xeon E7-8867L");
    reads_go_home = 0.0 in 0.0..=1.0 of 0.0..=1.0,
        "1 if that cache keeps no copy of a line that cores hold, so that each of them asks the line's home.",
        Assumed("");
    memory_ns = 80.0 in 60.0..=180.0 of 1.0..=1e5,
        "A load from the node's own memory. Another node's adds the cost of the distance.",
        Measured("Intel MLC on a Xeon 8269CY, plantegg");
    far_occupancy = 1.0 in 0.5..=2.0 of 0.01..=10.0,
        "How long a queued write from another cache keeps a line busy, over its latency.",
        Derived("a test-and-set spinner costs about one transfer, MCTOP");
    stream_overlap = 5.0 in 3.0..=20.0 of 1.0..=64.0,
        "Misses in flight at once when a core reads along lines that nobody is changing.",
        Derived("4 to 20 for sequential reads from memory, MCTOP");
    store_overlap = 4.0 in 1.0..=10.0 of 1.0..=64.0,
        "Misses in flight at once among the stores that a core has buffered.",
        Assumed("");
    store_buffer_lines = 16.0 in 6.0..=56.0 of 1.0..=1e4,
        "The lines that those stores can be waiting for before the core stalls.",
        Derived("a buffer of 32 to 64 stores, of which two to four fill a line");
    run_ahead_ns = 100.0 in 40.0..=250.0 of 0.0..=1e4,
        "How far a core runs on past a miss whose value it does not need yet. With 0, changing a \
         field first reads its line and then upgrades it.",
        Assumed("some 200 instructions in flight, one a cycle");
    private_cache_kb = 1024.0 in 256.0..=2048.0 of 1.0..=1e6,
        "A core's own largest cache.",
        Assumed("");
    shared_cache_mb = 32.0 in 4.0..=400.0 of 0.1..=1e5,
        "One last-level cache.",
        Assumed("");
    tlb_entries = 1536.0 in 512.0..=4096.0 of 1.0..=1e6,
        "Pages whose translations a core keeps.",
        Measured("Intel's optimisation manual, Skylake");
    page_walk_ns = 10.0 in 1.6..=60.0 of 0.0..=1e5,
        "Finding one of those pages again after the TLB has lost it.",
        Assumed("the page tables are in the caches");
    guest_kernel_factor = 1.15 in 1.0..=2.5 of 0.1..=100.0,
        "How many times as long the kernel's work takes in a virtual machine.",
        Assumed("");
    guest_unassisted = 0.0 in 0.0..=1.0 of 0.0..=1.0,
        "1 for a processor whose guests usually get their interrupts through the hypervisor.",
        Assumed("");
    light_idle_exit_us = 0.5 in 0.03..=9.0 of 0.0..=1e4,
        "Waking a CPU from its lightest idle state.",
        Assumed("it is often still polling. Linux intel_idle gives 2 us as the worst case");
    idle_exit_us = 2.0 in 1.0..=30.0 of 0.0..=1e4,
        "Waking a core from its middle idle state.",
        Assumed("the middle state is off, as on most database servers");
    idle_residency_us = 20.0 in 2.0..=100.0 of 0.0..=1e9,
        "The expected idle time above which a core takes that state.",
        Measured("Linux intel_idle, Skylake C1E");
    deep_idle_exit_us = 40.0 in 15.0..=133.0 of 0.0..=1e4,
        "Waking a core from its deepest idle state.",
        Assumed("20 to 45 us on Haswell, Skylake and Zen 2, Schöne et al., from memory. \
                 Linux intel_idle gives 133 us as the worst case");
    deep_idle_residency_us = 600.0 in 200.0..=1500.0 of 0.0..=1e9,
        "The expected idle time above which a core takes that one.",
        Measured("Linux intel_idle, Skylake C6");
    flush_residency_us = 600.0 in 80.0..=1500.0 of 0.0..=1e9,
        "The expected idle time above which a real core's state empties its own caches.",
        Measured("Linux intel_idle, Skylake C6");

    [AllMachines]
    instruction_ns = 0.085 in 0.05..=0.17 of 0.001..=100.0,
        "An instruction of a real build, on the reference core.",
        Measured("`make pace`");
    code_miss_ns = 4.97 in 2.5..=10.0 of 0.0..=1000.0,
        "What a line of its code adds that the first-level cache lacks, with the branches there \
         that the core has forgotten.",
        Measured("`make pace`");
    idle_clock = 0.5 in 0.25..=0.9 of 0.05..=1.0,
        "The clock of a real CPU that is nearly idle, over that of a busy one, under the governors of \
         kernels before 2017.",
        Assumed("ondemand, between the lowest and the highest clock");
    crowding = 0.15 in 0.04..=0.5 of 0.0..=100.0,
        "How much longer code takes in a full socket, through the shared cache and memory.",
        Assumed("");
    smt_yield = 1.35 in 1.15..=1.55 of 0.5..=8.0,
        "Work done by a core with all its hardware threads busy, where one thread alone does 1.",
        Measured("1.30 to 1.47 for MySQL point selects, plantegg's CPU comparison");
    smt_loop_share = 0.45 in 0.1..=0.8 of 0.0..=1.0,
        "The part of that gain that is left for code that goes round in loops, which seldom stalls \
         and so leaves another thread less room.",
        Assumed("15% to 25% for programs that only compute, from memory");
    near_occupancy = 0.6 in 0.3..=1.2 of 0.01..=10.0,
        "How long a queued write from the same cache keeps a line busy, over its latency.",
        Assumed("chosen with the MCTOP spinlock curves in view");
    read_share = 0.8 in 0.3..=1.0 of 0.01..=10.0,
        "How long a queued read keeps a line busy, where a write of the same latency is 1.",
        Assumed("chosen with the MCTOP spinlock curves in view");
    tenure_share = 0.14 in 0.05..=0.3 of 0.01..=0.9,
        "The part of that busy time in which the new owner can use the line again.",
        Fitted("the contended atomic increment on a Xeon 8176, perfbook");
    in_flight_cycles = 50.0 in 15.0..=150.0 of 0.0..=1000.0,
        "For how long on average, after an atomic operation has got its line, the core's plain accesses \
         to that line cannot be overtaken, because they were waiting for it too.",
        Assumed("a few dozen instructions");
    near_preference = 0.6 in 0.15..=1.0 of 0.0..=1.0,
        "How often a line with a queue stays in its shared cache, while cores there wait for it.",
        Assumed("a hot line is served as quickly on 8 sockets as on one, perfbook");
    age_preference = 0.5 in 0.2..=1.0 of 0.0..=1.0,
        "How often it otherwise goes to its oldest waiter, and not to a random one.",
        Assumed("");
    link_ns = 16.0 in 4.0..=60.0 of 0.0..=1e4,
        "How long a line that enters a socket keeps that socket's links busy, with its request, \
         its snoops and the update of its directory. Below 1, they are no limit.",
        Assumed("some 4 GB/s of lines that keep changing");
    scan_overlap = 2.0 in 0.8..=5.0 of 0.05..=64.0,
        "Misses in flight at once when a scan reads lines that other cores keep changing.",
        Assumed("each change also makes the core discard the loads that ran ahead");
    branch_miss_cycles = 20.0 in 10.0..=70.0 of 0.0..=10000.0,
        "A branch in a scan that the core has foreseen wrongly, with the wait for the load that decides it.",
        Assumed("a pipeline's depth");
    heap_overlap = 2.5 in 1.2..=5.0 of 1.0..=64.0,
        "Misses in flight at once in a process's heap and its code, where one pointer leads to the next.",
        Assumed("");
    working_set_kb = 60.0 in 15.0..=250.0 of 0.0..=1e6,
        "The private data that a process uses in one turn on a CPU.",
        Assumed("");
    code_kb = 300.0 in 100.0..=800.0 of 0.0..=1e6,
        "The code that it runs in that turn, which all processes share.",
        Assumed("");
    working_set_us = 10.0 in 4.0..=25.0 of 0.01..=1e4,
        "The length of that turn, on the reference core. A shorter one uses less.",
        Derived("a backend's part of a prepared pgbench -S");
    working_set_pages = 200.0 in 60.0..=500.0 of 0.0..=1e6,
        "The pages of code and data that it uses in that turn.",
        Assumed("");
    syscall_ns = 100.0 in 40.0..=400.0 of 0.0..=1e6,
        "A system call that neither sleeps nor wakes, on the reference core.",
        Measured("Sigoure, 52 to 105 ns");
    switch_ns = 400.0 in 150.0..=1200.0 of 0.0..=1e6,
        "A context switch, on the reference core.",
        Derived("Sigoure's 1.3 to 1.9 us on cores a quarter as fast");
    process_change_ns = 1000.0 in 300.0..=4000.0 of 0.0..=1e6,
        "What it adds if the CPU last ran another process: a new address space, and cold first-level \
         caches and branch predictors. On the reference core.",
        Assumed("");
    wake_call_ns = 400.0 in 150.0..=1000.0 of 0.0..=1e6,
        "What waking a sleeper costs the waker, on the reference core.",
        Derived("Falsafi et al. 2016, 2700 cycles on a core of 0.4");
    futex_ns = 600.0 in 200.0..=2500.0 of 0.0..=1e6,
        "What a semaphore or a signal adds to that: finding its futex or its process. On the reference core.",
        Assumed("");
    semop_ns = 600.0 in 200.0..=1800.0 of 0.0..=1e6,
        "What a System V semaphore adds instead, to the wait as well: finding its set, checking the \
         caller's rights and going through the set's sleepers. On the reference core.",
        Assumed("one to two times a futex");
    socket_ns = 500.0 in 200.0..=1500.0 of 0.0..=1e6,
        "One send or one receive on a Unix socket, on the reference core.",
        Assumed("");
    poll_ns = 400.0 in 150.0..=1200.0 of 0.0..=1e6,
        "The calls with which a process waits for a message, on the reference core.",
        Assumed("a receive that finds nothing, and epoll_wait or ppoll");
    tcp_ns = 1200.0 in 500.0..=3000.0 of 0.0..=1e6,
        "What TCP and IP add at each end of a message, on the reference core.",
        Derived("PgBouncer's 9 to 10 us for two sends and two receives on loopback");
    interface_ns = 1500.0 in 500.0..=5000.0 of 0.0..=1e6,
        "The network driver's work and the interrupt for one packet, on the reference core.",
        Assumed("");
    task_lines = 4.0 in 1.5..=12.0 of 0.0..=1000.0,
        "The kernel's lines about a process, which its waker and then its CPU fetch one after the \
         other. With 0, the run queues and the futexes have none either.",
        Assumed("its lock, its state and its place in the scheduler");
    message_lines = 4.0 in 1.5..=12.0 of 0.0..=1000.0,
        "The same for a socket and its buffer, between the sender and the reader.",
        Assumed("");
    guest_unassisted_factor = 1.35 in 1.0..=2.2 of 0.1..=100.0,
        "How many times as long again a guest's kernel takes with `guest_unassisted`.",
        Assumed("");
    guest_defence_factor = 1.4 in 1.0..=2.2 of 0.1..=100.0,
        "The same for a kernel from 2023 on, with its defences against Retbleed, SRSO and BHI.",
        Assumed("");
    guest_walk_factor = 3.0 in 1.5..=6.0 of 0.1..=1000.0,
        "How many times as long finding a page takes in a guest, through two sets of page tables.",
        Assumed("up to 24 steps in place of 4, most of them cached");
    guest_signal_ns = 1000.0 in 300.0..=3000.0 of 0.0..=1e6,
        "What it costs a waker to signal an idle virtual CPU, on the reference core.",
        Assumed("one exit to the hypervisor");
    guest_resume_ns = 0.0 in 0.0..=20_000.0 of 0.0..=1e6,
        "What the process that gets such a CPU spends in the kernel beyond a switch, on the reference core.",
        Assumed("little, unless the hypervisor is itself a guest");
    guest_wake_us = 4.0 in 1.0..=30.0 of 0.0..=1e4,
        "What waking such a CPU takes beyond a real one's lightest idle state.",
        Assumed("the hypervisor is still polling for it");
    guest_halt_us = 30.0 in 10.0..=100.0 of 0.0..=1e4,
        "The same once the hypervisor has stopped polling, after 200 us.",
        Assumed("");
    guest_chill = 1.5 in 0.4..=6.0 of 0.0..=100.0,
        "How much longer a guest's first code takes after a long idle time, in which the host has used \
         its core for others. Loops are spared.",
        Assumed("about 5 on a host that shares its cores, and far less on one that does not");
    migration_ns = 0.0 in 0.0..=5000.0 of 0.0..=1e7,
        "What a move to another core costs beyond refilling the working set, on the reference core.",
        Assumed("");
    tick_ms = 4.0 in 1.0..=10.0 of 0.01..=1000.0,
        "The scheduler's tick, at which it ends time slices and balances run queues.",
        Assumed("Linux at 250 Hz");
    time_slice_ms = 3.0 in 0.7..=6.0 of 0.001..=1000.0,
        "How long a process may run while another waits for its CPU.",
        Assumed("the least slice of Linux's fair scheduler on 8 CPUs or more");
    io_call_us = 8.0 in 1.8..=36.0 of 0.0..=1e6,
        "The kernel's work for a flush or a read that reaches a device, on the reference core.",
        Assumed("the file system, the driver and an interrupt");

    [Installation]
    hash_search_ns = 0.0 in 0.0..=120.0 of 0.0..=1e6,
        "Takes the place of the setting `shared_hash_ns` on this machine. 0 leaves it to the release.",
        Assumed("");
    kernel_year = 2024.0 in 2010.0..=2026.0 of 2000.0..=2100.0,
        "The year of its Linux kernel, which decides where a woken process goes and when it runs, how \
         the clock follows the load, and what a guest defends itself against.",
        Assumed("");
    guest = 0.0 in 0.0..=1.0 of 0.0..=1.0,
        "1 for a virtual machine, which pays the costs that begin with `guest`.",
        Assumed("");
    network_us = 50.0 in 8.0..=300.0 of 0.0..=1e6,
        "One way between the server and a client on another machine.",
        Assumed("one switch in a data centre");
    network_queues = 16.0 in 2.0..=64.0 of 1.0..=4096.0,
        "The queues of the server's network card. Each hands its packets to one CPU at a time.",
        Assumed("");
    remote_speed = 0.4 in 0.2..=0.9 of 0.01..=100.0,
        "The speed of one busy CPU of a remote client's machine, where the reference core is 1.",
        Assumed("a hardware thread of a virtual machine");
    ram_gb = 512.0 in 4.0..=2048.0 of 0.01..=1e6,
        "Memory for the database's buffers and the kernel's page cache together.",
        Assumed("");
    log_flush_us = 100.0 in 3.0..=3000.0 of 0.0..=1e7,
        "Making a small write to the log device durable.",
        Assumed("a server SSD with a protected cache");
    log_mb_per_s = 1000.0 in 100.0..=5000.0 of 0.01..=1e6,
        "The log device's rate of writing.",
        Assumed("a server SSD");
    log_iops = 0.0 in 0.0..=100000.0 of 0.0..=1e9,
        "The most flushes a second that the log device is allowed, as under a cgroup's limit. 0 is any.",
        Assumed("");
    log_behind_data = 0.0 in 0.0..=1.0 of 0.0..=1.0,
        "1 if a flush of the log first waits for all pages that are on their way to the data disks, \
         as on an ext3 file system that holds both.",
        Assumed("");
    disk_read_us = 100.0 in 15.0..=600.0 of 0.0..=1e7,
        "Reading one page from the data disks.",
        Assumed("a server SSD");
    disk_write_share = 0.5 in 0.1..=2.0 of 0.0..=100.0,
        "Writing one page, where reading is 1. Writes are sorted and merged on their way.",
        Assumed("");
    disk_depth = 32.0 in 4.0..=128.0 of 1.0..=4096.0,
        "Requests that the data disks serve at once.",
        Assumed("a server SSD");
}
