//! Work on several threads. Neither a result nor a failure depends on how many there are.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

#[derive(clap::Args)]
pub struct Jobs {
    /// Simulations to run at once; it never changes a result [default: one for each CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn run<T: Send, E: From<io::Error> + Send>(
        &self,
        work: impl FnOnce() -> Result<T, E> + Send,
    ) -> Result<T, E> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, usize::from));
        threads.build().map_err(io::Error::other)?.install(work)
    }
}

/// The failure that it returns is the first in order, and nothing after a failure is started.
pub fn in_parallel<T: Sync, R: Send, E: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let outcomes: Vec<OnceSlot<R, E>> = items.iter().map(|_| Mutex::default()).collect();
    let first_failure = AtomicUsize::new(usize::MAX);
    each_in_parallel(items.len(), &|place| {
        if place > first_failure.load(Ordering::Relaxed) {
            return;
        }
        let outcome = work(&items[place]);
        if outcome.is_err() {
            first_failure.fetch_min(place, Ordering::Relaxed);
        }
        *outcomes[place].lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
    });
    outcomes.into_iter().filter_map(|outcome| outcome.into_inner().ok()?).collect()
}

type OnceSlot<R, E> = Mutex<Option<Result<R, E>>>;

/// Not generic, so that rayon's code is compiled only once.
fn each_in_parallel(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_max_len(1).for_each(work);
}

/// Starts the tasks in order, and none after a failure. The failure that it returns is the
/// earliest in that order.
pub fn in_order_until_failure<T: Send, E: Send>(
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let has_failed = OnceLock::new();
    let started = tasks.enumerate().take_while(|_| has_failed.get().is_none()).par_bridge();
    let failures = started.filter_map(|(order, task)| Some((order, work(task).err()?)));
    let first = failures.inspect(|_| _ = has_failed.set(())).min_by_key(|failure| failure.0);
    first.map_or(Ok(()), |failure| Err(failure.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_ends_the_work() {
        let started = AtomicUsize::new(0);
        let work = |&item: &u32| {
            started.fetch_add(1, Ordering::Relaxed);
            if item >= 2 { Err(item) } else { Ok(()) }
        };
        let thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert_eq!(thread.install(|| in_parallel(&Vec::from_iter(0..50), work)), Err(2));
        assert_eq!(started.into_inner(), 3);
    }
}
