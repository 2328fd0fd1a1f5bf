//! The lock model in NeXosim. `engine.py` describes the model and the arguments.

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

use nexosim::model::{Context, Model, schedulable};
use nexosim::ports::{Output, QuerySource};
use nexosim::simulation::{Mailbox, SimInit};
use nexosim::time::MonotonicTime;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, Exp1};
use serde::{Deserialize, Serialize};

const HOLD_S: f64 = 1e-3;

#[derive(Serialize, Deserialize)]
struct Process {
    number: usize,
    think_s: f64,
    random: ChaCha8Rng,
    request: Output<usize>,
    release: Output<()>,
}

#[Model]
impl Process {
    #[nexosim(init)]
    async fn think(&mut self, cx: &Context<Self>) {
        let span = self.exponential(self.think_s);
        cx.schedule_event(span, schedulable!(Self::ask), ()).expect("it lies ahead");
    }

    #[nexosim(schedulable)]
    async fn ask(&mut self) {
        self.request.send(self.number).await;
    }

    fn granted(&mut self, _: (), cx: &Context<Self>) {
        let span = self.exponential(HOLD_S);
        cx.schedule_event(span, schedulable!(Self::let_go), ()).expect("it lies ahead");
    }

    #[nexosim(schedulable)]
    async fn let_go(&mut self, _: (), cx: &Context<Self>) {
        self.release.send(()).await;
        self.think(cx).await;
    }

    fn exponential(&mut self, mean_s: f64) -> Duration {
        let draw: f64 = Exp1.sample(&mut self.random);
        Duration::from_nanos((mean_s * 1e9 * draw) as u64 + 1)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Lock {
    grants: Vec<Output<()>>,
    /// The holder comes first.
    queue: VecDeque<(usize, MonotonicTime)>,
    cycles: u64,
    response: Duration,
}

#[Model]
impl Lock {
    async fn request(&mut self, process: usize, cx: &Context<Self>) {
        self.queue.push_back((process, cx.time()));
        if self.queue.len() == 1 {
            self.grants[process].send(()).await;
        }
    }

    async fn release(&mut self, _: (), cx: &Context<Self>) {
        let (_, asked_at) = self.queue.pop_front().expect("somebody holds the lock");
        self.cycles += 1;
        self.response += cx.time().duration_since(asked_at);
        if let Some(&(next, _)) = self.queue.front() {
            self.grants[next].send(()).await;
        }
    }

    async fn totals(&mut self) -> (u64, Duration) {
        (self.cycles, self.response)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let (processes, seconds): (usize, f64) = (arguments[1].parse()?, arguments[2].parse()?);

    let (mut lock, lock_mailbox) = (Lock::default(), Mailbox::new());
    let mut bench = SimInit::with_num_threads(1);
    for number in 0..processes {
        let mut process = Process {
            number,
            think_s: HOLD_S * processes as f64,
            random: ChaCha8Rng::seed_from_u64(number as u64),
            request: Output::default(),
            release: Output::default(),
        };
        let (mailbox, mut grant) = (Mailbox::new(), Output::default());
        process.request.connect(Lock::request, &lock_mailbox);
        process.release.connect(Lock::release, &lock_mailbox);
        grant.connect(Process::granted, &mailbox);
        lock.grants.push(grant);
        bench = bench.add_model(process, mailbox, &format!("process {number}"));
    }
    let totals = QuerySource::new().connect(Lock::totals, &lock_mailbox).register(&mut bench);
    let mut simulation = bench.add_model(lock, lock_mailbox, "lock").init(MonotonicTime::EPOCH)?;
    simulation.step_until(Duration::from_secs_f64(seconds))?;
    let (cycles, response) = simulation.process_query(&totals, ())?;
    println!("{cycles} {}", response.as_secs_f64());
    Ok(())
}
