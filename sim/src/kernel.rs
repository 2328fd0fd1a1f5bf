//! The state of a simulated computer, its clock, and what each event does.
//!
//! It is one state under one `RefCell`, so the files of this folder may call each other.
//!
//! For memory accesses, the function that a process enters is kept out of line and all that it calls
//! is inlined. Only behind a `&mut self` argument can the compiler drop repeated bounds checks.

pub(crate) mod computer;
pub(crate) mod cpu;
pub(crate) mod lines;
pub(crate) mod os;
pub(crate) mod probes;
pub(crate) mod step;

use std::ops::ControlFlow;

use crate::base::events::EventQueue;
use crate::base::ledger::{Ledger, Reason};
use crate::base::random::Stream;
use crate::base::time::Time;
use crate::devices::storage::Storage;
use crate::machine::{Machine, Prices};
use crate::memory::directory::Directory;
use crate::memory::layout::{Layout, LineId};
use crate::memory::traffic::Counters;
use lines::access::Stage;
use lines::arbitration::LineQueue;
use lines::lead::Lead;
use lines::links::Links;
use os::load::{CacheLoad, SocketLoad};
use os::network::Queues;
use os::numa::MemoryPolicy;
use os::paths::KernelLine;
use os::placement::Waker;
use os::pressure::Losses;
use os::scheduler::{RunQueue, Slices};
use os::semaphore::SemaphoreState;
use os::socket::{FarEnd, Socket, SocketState};
use os::task::{Task, TaskId, TaskState};
use os::tenancy::Tenants;
use probes::disturbance::Disturbance;
use probes::timeline::Recorder;

/// An event for a process carries the ticket that the process had when it was scheduled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    Resume(TaskId, u32),
    Alarm(TaskId, u32),
    EndSpin(TaskId, u32),
    Arbitrate(LineId),
    Tick(u32),
    Preempt(u32),
    Deliver(Socket, u32),
    /// Lets the other computers catch up.
    Pause,
    Halt,
}

/// A hash of every step of a run.
pub(crate) struct Fingerprint(pub u64);

impl Fingerprint {
    #[inline(always)]
    pub fn record(&mut self, time: Time, id: TaskId, value: u64) {
        let step = time.0 ^ u64::from(id.0).rotate_left(48) ^ value.rotate_left(24);
        self.0 = (self.0.rotate_left(23) ^ step).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

pub(crate) struct Kernel {
    pub now: Time,
    pub events: EventQueue<Event>,
    pub machine: Machine,
    pub prices: Prices,
    pub seed: u64,
    pub tasks: Vec<Task>,
    pub cpus: Vec<RunQueue>,
    pub slices: Slices,
    pub losses: Losses,
    pub has_huge_pages: bool,
    pub has_system_v_semaphores: bool,
    pub memory_policy: MemoryPolicy,
    /// Those that have a CPU in use.
    pub nodes: Vec<usize>,
    /// By socket.
    pub links: Vec<Links>,
    pub semaphore_groups: Vec<KernelLine>,
    pub remote_cpus: Queues,
    pub remote_count: u32,
    pub card_queues: Queues,
    pub cache_loads: Vec<CacheLoad>,
    pub core_tenants: Vec<Tenants>,
    pub cache_tenants: Vec<Tenants>,
    /// One more than there are sockets, for the remote processes.
    pub socket_loads: Vec<SocketLoad>,
    pub spread_count: usize,
    pub semaphores: Vec<SemaphoreState>,
    pub sockets: Vec<SocketState>,
    pub layout: Layout,
    pub values: Vec<u64>,
    pub directory: Directory,
    pub line_queues: Vec<LineQueue>,
    /// For each core, when its last atomic operation ends.
    pub atomics_done_at: Vec<Time>,
    pub arbiter: Stream,
    pub storage: Storage,
    pub ledger: Ledger,
    pub disturbance: Option<Box<Disturbance>>,
    /// The names of the fields that cost nothing.
    pub waived: Vec<String>,
    pub lead: Lead,

    pub traffic: Counters,
    pub recorder: Option<Box<Recorder>>,
    pub fingerprint: Fingerprint,
    /// Counts down with each step. At zero the run is stuck.
    pub patience: u64,
    pub patience_max: u64,
    /// Since the other computers were last told.
    pub has_progressed: bool,
    /// Messages for other computers, each with when it was sent.
    pub outbox: Vec<(FarEnd, Time, u32)>,
    /// A pause at any other time was left over by a halt.
    pauses_at: Time,
    pub halted: bool,
}

impl Kernel {
    pub fn new(machine: &Machine, seed: u64) -> Kernel {
        let topology = &machine.topology;
        let (online, prices) = (topology.online(), Prices::new(machine));
        Kernel {
            now: Time::ZERO,
            events: EventQueue::new(),
            machine: machine.clone(),

            seed,
            tasks: Vec::new(),
            cpus: online
                .iter()
                .enumerate()
                .map(|(cpu, &on)| RunQueue::new(cpu, on, machine))
                .collect(),
            slices: Slices::new(&machine.costs),
            losses: Losses::default(),
            has_huge_pages: false,
            has_system_v_semaphores: false,
            memory_policy: MemoryPolicy::default(),
            nodes: topology.online_groups(topology.cpus_per_cache() * topology.caches_per_node),
            links: vec![Links::default(); topology.sockets],
            semaphore_groups: Vec::new(),
            remote_cpus: Queues::default(),
            remote_count: 0,
            card_queues: Queues::new(machine.costs.network_queues as usize),
            cache_loads: online
                .chunks(topology.cpus_per_cache())
                .map(|cpus| CacheLoad::all_idle(cpus, topology.cores_per_cache))
                .collect(),
            core_tenants: vec![Tenants::default(); topology.cores()],
            cache_tenants: vec![Tenants::default(); topology.caches()],
            socket_loads: std::iter::repeat_n(SocketLoad::new(&prices, 0), topology.sockets)
                .chain([SocketLoad::remote(&machine.costs)])
                .collect(),
            prices,
            spread_count: 0,
            semaphores: Vec::new(),
            sockets: Vec::new(),
            layout: Layout::default(),
            values: Vec::new(),
            directory: Directory::new(machine),
            line_queues: Vec::new(),
            atomics_done_at: vec![Time::ZERO; topology.cores()],
            arbiter: Stream::new(seed, "line arbitration", 0),
            storage: Storage::new(&machine.costs, seed),
            ledger: Ledger::new(),
            disturbance: None,
            waived: Vec::new(),
            lead: Lead::NONE,

            traffic: Counters::new(topology),
            recorder: None,
            fingerprint: Fingerprint(0),
            patience: u64::MAX,
            patience_max: u64::MAX,
            has_progressed: false,
            outbox: Vec::new(),
            pauses_at: Time::NEVER,
            halted: false,
        }
    }

    #[inline(always)]
    pub fn task(&self, id: TaskId) -> &Task {
        &self.tasks[id.index()]
    }

    #[inline(always)]
    pub fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.tasks[id.index()]
    }

    /// A process keeps the count of the built-in reasons itself, where it is at hand.
    #[inline(always)]
    pub fn advance_to(&mut self, id: TaskId, reason: Reason, time: Time) {
        let task = &mut self.tasks[id.index()];
        if reason.is_built_in() {
            task.advance_to(reason, time);
        } else {
            self.ledger.book(task.group, reason, std::mem::replace(&mut task.clock, time), time);
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, id: TaskId, reason: Reason, span: Time) {
        self.advance_to(id, reason, self.task(id).clock + span);
    }

    /// Runs code that takes `reference_ns` on the reference core.
    #[inline(always)]
    pub fn work(&mut self, id: TaskId, reason: Reason, reference_ns: f64) {
        self.tasks[id.index()].work(reason, reference_ns, &self.socket_loads);
    }

    #[inline(always)]
    pub fn run_cycles(&mut self, id: TaskId, cycles: f64) {
        let task = &mut self.tasks[id.index()];
        task.spend(Reason::CPU, Time::ns(cycles * self.prices.cycle_ns * task.slowdown.plain));
    }

    /// Moves the present up to the process's clock, unless an event comes first.
    #[inline(always)]
    pub fn take_turn(&mut self, id: TaskId) -> bool {
        let clock = self.task(id).clock;
        let first = clock < self.events.next_time() && self.patience > 0;
        if first {
            self.now = clock;
            self.patience -= 1;
        }
        first
    }

    pub fn await_turn(&mut self, id: TaskId) -> Option<u64> {
        if self.take_turn(id) {
            return Some(0);
        }
        self.schedule(id);
        None
    }

    /// Has the process go on when the present reaches its clock.
    #[inline(always)]
    pub fn schedule(&mut self, id: TaskId) {
        self.tasks[id.index()].schedule(id, &mut self.events);
    }

    pub fn pause_at(&mut self, time: Time) {
        self.pauses_at = time;
        self.events.push(time, Event::Pause);
    }

    /// Handles events until some process has code to run. Returns it, and the result of its step.
    #[inline(always)]
    pub fn next_to_execute(&mut self) -> Option<(TaskId, u64)> {
        while self.patience > 0 {
            let (time, event) = self.events.pop()?;
            (self.now, self.patience) = (time, self.patience - 1);
            let (id, seen) = if let Event::Resume(id, ticket) = event {
                let task = &mut self.tasks[id.index()];
                if ticket != task.ticket {
                    continue;
                }
                task.state = TaskState::Executing;
                if !task.is_accessing {
                    self.fingerprint.record(time, id, 0);
                    let Some(call) = task.call.take() else { return Some((id, 0)) };
                    let Some(result) = self.make_call(id, call) else { continue };
                    return Some((id, result));
                }
                (id, self.pursue_pending(id, Stage::Due))
            } else if let Event::Arbitrate(line) = event {
                let Some(granted) = self.arbitrate(line) else { continue };
                granted
            } else if self.handle(event).is_break() {
                break;
            } else {
                continue;
            };
            if let Some(result) = seen.and_then(|seen| self.continue_sequence(id, seen)) {
                return Some((id, result));
            }
        }
        None
    }

    /// The rarer events. One whose ticket is out of date does nothing.
    #[inline(never)]
    fn handle(&mut self, event: Event) -> ControlFlow<()> {
        // Processes that do nothing but sleep could outlast the clock before the patience ends.
        if self.now > Time::LATEST {
            self.patience = 0;
        }
        match event {
            Event::Alarm(id, ticket) if ticket == self.task(id).ticket => {
                self.wake(id, Waker::Interrupt)
            }
            Event::EndSpin(id, ticket) if ticket == self.task(id).ticket => self.unpark_spinner(id),
            Event::Tick(cpu) => self.tick(cpu as usize),
            Event::Preempt(cpu) => self.preempt(cpu as usize),
            Event::Deliver(socket, message) => self.deliver(socket, message, Waker::Interrupt),
            Event::Pause if self.now == self.pauses_at => return ControlFlow::Break(()),
            Event::Halt => {
                self.halted = true;
                return ControlFlow::Break(());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
