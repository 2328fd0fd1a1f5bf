//! Terminals: who wants which transaction run, and when. They queue for the connections.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use pgcurve_sim::{Computer, Cpu, Socket, Stream, Time, Transport};

use super::arrivals::Arrivals;
use crate::base::draws::Draws;
use crate::base::mechanism::{Mechanism, Need};
use crate::base::settings::SettingKind::Switch;
use crate::base::settings::{Setting, Settings, settings};
use crate::workload::connection::{Connection, Job};
use crate::workload::groups::Group;
use crate::workload::past::Backlog;
use crate::workload::scale::SCALE;
use crate::workload::{Transaction, Workload, WorkloadError};

settings! {
    THINK_TIME = Setting::new(
        "think_time",
        Switch,
        "on",
        "Terminals pause as the workload says. Off, each client is one terminal that never pauses.",
    );
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Clients and statements", SETTINGS).needs(&[(Need::Pauses, &[&THINK_TIME])]);

struct Terminal {
    random: Stream,
    next: Job,
}

pub(crate) struct Terminals {
    computer: Computer,
    /// Those of its group, each with its place in the workload.
    transactions: Vec<(usize, Transaction)>,
    total_weight: f64,
    pauses: bool,
    terminals: RefCell<Vec<Terminal>>,
    arrivals: Option<RefCell<Arrivals>>,
    /// Terminals whose pause is over arrive here.
    alarm: Socket,
    ready: RefCell<VecDeque<Job>>,
    free_connections: RefCell<VecDeque<Rc<Connection>>>,
    /// A checked run hands out only so many, and then comes to rest.
    jobs_left: Cell<u64>,
    jobs_running: Cell<u64>,
}

impl Terminals {
    pub fn new(
        computer: &Computer,
        settings: &Settings,
        workload: &Workload,
        group: &Group,
        backlog: Backlog,
        jobs: u64,
    ) -> Result<Terminals, WorkloadError> {
        let pauses = settings.on(&THINK_TIME) && group.rate.is_none();
        let own_count = if pauses && group.is_measured() {
            workload.terminals_at(settings.whole(&SCALE))?
        } else {
            None
        };
        let count = own_count.unwrap_or(group.clients.into());
        let own = |&place: &usize| (place, workload.transactions[place].clone());
        let transactions: Vec<(usize, Transaction)> = group.transactions.iter().map(own).collect();
        let arrivals = |rate: f64| Arrivals::new(computer, group.number, rate, backlog);
        let terminal = |index: u64| Terminal {
            random: computer.stream("terminal", group.number << 32 | index),
            next: Job::default(),
        };
        let terminals = Terminals {
            computer: computer.clone(),
            total_weight: transactions.iter().map(|(_, transaction)| transaction.weight).sum(),
            transactions,
            pauses,
            terminals: RefCell::new((0..count).map(terminal).collect()),
            arrivals: group.rate.map(arrivals).map(RefCell::new),
            alarm: computer.socket(Transport::Unix),
            ready: RefCell::default(),
            free_connections: RefCell::default(),
            jobs_left: Cell::new(jobs),
            jobs_running: Cell::new(0),
        };
        (0..count as u32).for_each(|terminal| terminals.prepare_next(terminal, None));
        Ok(terminals)
    }

    /// Hands out no more jobs, and returns how many are still running.
    pub fn close(&self) -> u64 {
        self.jobs_left.set(0);
        self.jobs_running.get()
    }

    /// Draws a terminal's next transaction, and lets it think and key first.
    pub fn prepare_next(&self, number: u32, finished: Option<usize>) {
        let Terminal { random, next } = &mut self.terminals.borrow_mut()[number as usize];
        self.jobs_running.update(|count| count - u64::from(finished.is_some()));
        let mut left = random.uniform() * self.total_weight;
        let chosen = self.transactions.iter().find(|(_, transaction)| {
            left -= transaction.weight;
            left < 0.0
        });
        let (place, transaction) = chosen.unwrap_or(&self.transactions[0]);
        *next = Job {
            transaction: *place,
            overdue: Time::ZERO,
            terminal: number,
            draws: Draws::new(random.bits()),
            requested_at: self.computer.now(),
        };
        // As under pgbench's --rate, a late transaction's wait counts toward its response time.
        if let Some(arrivals) = &self.arrivals {
            (next.requested_at, next.overdue) = arrivals.borrow_mut().next();
            let early = next.requested_at.since(self.computer.now());
            if early > Time::ZERO {
                return self.computer.deliver_after(early, self.alarm, number);
            }
        }
        let last = self.transactions.iter().find(|own| Some(own.0) == finished);
        let (keying_s, think_s) =
            (transaction.keying_s, last.map_or(transaction, |own| &own.1).think_s);
        if !self.pauses || keying_s + think_s == 0.0 {
            return self.ready.borrow_mut().push_back(*next);
        }
        // At the start, terminals are spread over their cycle.
        let elapsed = if finished.is_some() { 1.0 } else { random.uniform() };
        let pause = Time::seconds(keying_s * elapsed + think_s * random.exponential());
        next.requested_at += pause;
        self.computer.deliver_after(pause, self.alarm, number);
    }

    /// Gives the connection the job that has waited longest, or else keeps it for the next.
    pub fn assign_to(&self, connection: &Rc<Connection>) -> bool {
        let job = self.ready.borrow_mut().pop_front().filter(|_| self.jobs_left.get() > 0);
        match job {
            Some(job) => {
                self.jobs_left.update(|count| count - 1);
                self.jobs_running.update(|count| count + 1);
                connection.job.set(job);
                connection.is_fresh.set(true);
            }
            None => self.free_connections.borrow_mut().push_back(connection.clone()),
        }
        job.is_some()
    }

    /// Passes on the terminals whose pause is over, forever.
    pub async fn dispatch(self: Rc<Self>, cpu: Cpu) {
        let pausing = cpu.computer().reason("Terminals");
        loop {
            let terminal = cpu.receive(self.alarm, pausing).await;
            self.ready.borrow_mut().push_back(self.terminals.borrow()[terminal as usize].next);
            let free = self.free_connections.borrow_mut().pop_front();
            if let Some(connection) = free.filter(|connection| self.assign_to(connection)) {
                self.computer.deliver_after(
                    Time::ZERO,
                    connection.replies.inbox,
                    connection.number,
                );
            }
        }
    }
}
