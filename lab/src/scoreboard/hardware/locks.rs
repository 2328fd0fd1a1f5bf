//! Four classic spinlocks.

use pgcurve_sim::{Computer, Cpu, Spin, Word};

const ALL_BITS: u64 = u64::MAX;

pub enum Lock {
    TestAndSet(Word),
    TestAndTestAndSet(Word),
    Ticket {
        next: Word,
        serving: Word,
    },
    /// `tail` and `next` hold a thread's number plus one.
    Mcs {
        tail: Word,
        nodes: Vec<McsNode>,
    },
}

pub struct McsNode {
    waiting: Word,
    next: Word,
}

impl Lock {
    pub fn new(name: &str, computer: &Computer, threads: usize) -> Lock {
        let pair = || {
            let line = computer.allocate(64, 64);
            (computer.word(line, "first"), computer.word(line.at(8), "second"))
        };
        let (first, second) = pair();
        match name {
            "tas" => Lock::TestAndSet(first),
            "ttas" => Lock::TestAndTestAndSet(first),
            "ticket" => Lock::Ticket { next: first, serving: second },
            "mcs" => {
                let nodes =
                    (0..threads).map(|_| pair()).map(|(waiting, next)| McsNode { waiting, next });
                Lock::Mcs { tail: first, nodes: nodes.collect() }
            }
            _ => panic!("no lock called {name}"),
        }
    }

    pub async fn acquire(&self, cpu: &Cpu, thread: usize) {
        match *self {
            Lock::TestAndSet(word) => _ = cpu.spin(Spin::swapping(word, 1)).await,
            Lock::TestAndTestAndSet(word) => loop {
                cpu.spin(Spin::reading(word, ALL_BITS, 1)).await;
                if cpu.swap(word, 1).await == 0 {
                    break;
                }
            },
            Lock::Ticket { next, serving } => {
                let ticket = cpu.fetch_add(next, 1).await;
                let mut seen = cpu.load(serving).await;
                while seen != ticket {
                    seen = cpu.spin(Spin::reading(serving, ALL_BITS, seen)).await.0.unwrap();
                }
            }
            Lock::Mcs { tail, ref nodes } => {
                cpu.store(nodes[thread].next, 0).await;
                let predecessor = cpu.swap(tail, thread as u64 + 1).await;
                if predecessor != 0 {
                    cpu.store(nodes[thread].waiting, 1).await;
                    cpu.store(nodes[predecessor as usize - 1].next, thread as u64 + 1).await;
                    cpu.spin(Spin::reading(nodes[thread].waiting, ALL_BITS, 1)).await;
                }
            }
        }
    }

    pub async fn release(&self, cpu: &Cpu, thread: usize) {
        match *self {
            Lock::TestAndSet(word) | Lock::TestAndTestAndSet(word) => _ = cpu.store(word, 0).await,
            Lock::Ticket { serving, .. } => {
                let own = cpu.load(serving).await;
                cpu.store(serving, own + 1).await;
            }
            Lock::Mcs { tail, ref nodes } => {
                let own = thread as u64 + 1;
                if cpu.load(nodes[thread].next).await == 0
                    && cpu.compare_exchange(tail, own, 0).await == own
                {
                    return;
                }
                let successor =
                    cpu.spin(Spin::reading(nodes[thread].next, ALL_BITS, 0)).await.0.unwrap();
                cpu.store(nodes[successor as usize - 1].waiting, 0).await;
            }
        }
    }
}
