//! Who has which number: the backends first, and then the background processes.

use crate::base::mechanism::{Mechanism, Worker};

/// What the time of the measured backends is added up under.
pub const BACKEND: &str = "backend";

/// The processes that have a PGPROC. Idle connections are not among them.
#[derive(Clone)]
pub(crate) struct Roster {
    backends: usize,
    workers: Vec<&'static Worker>,
}

impl Roster {
    pub fn new(backends: usize, mechanisms: &[&'static Mechanism]) -> Roster {
        let workers = mechanisms.iter().flat_map(|mechanism| mechanism.workers).copied().collect();
        Roster { backends, workers }
    }

    pub fn len(&self) -> usize {
        self.backends + self.workers.len()
    }

    /// The processes below this number are in the process array.
    pub fn backends(&self) -> usize {
        self.backends
    }

    pub fn number_of(&self, worker: &Worker) -> usize {
        let place = self.workers.iter().position(|known| known.name == worker.name);
        self.backends + place.expect("a worker is declared by its mechanism")
    }

    pub fn name_of(&self, number: usize) -> String {
        match number.checked_sub(self.backends) {
            None => format!("{BACKEND} {number}"),
            Some(place) => self.workers[place].name.to_owned(),
        }
    }
}
