//! This computer's memory. Runs that would not fit in it together take turns, whatever `--jobs` says.

use std::fs;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::subject::{Build, Fault};

/// Of one under Valgrind: what the benchmark measures, with room for page tables.
const BACKEND_GB: f64 = 0.02;
/// The rest is for the kernel and for other programs.
const USABLE_SHARE: f64 = 0.8;
const CONTAINER_S_LIMIT: &str = "/sys/fs/cgroup/memory.max";

static TAKEN_GB: Mutex<f64> = Mutex::new(0.0);
static FREED: Condvar = Condvar::new();

pub struct Reservation {
    gb: f64,
}

/// What a run needs and what there is, unless that is too little.
fn need_and_room_gb(connections: u32, buffers_gb: f64) -> Result<(f64, f64), Fault> {
    let computer = rustix::system::sysinfo();
    let of_container =
        fs::read_to_string(CONTAINER_S_LIMIT).ok().and_then(|it| it.trim().parse().ok());
    let bytes = computer.totalram as f64 * f64::from(computer.mem_unit);
    let room_gb = USABLE_SHARE * bytes.min(of_container.unwrap_or(bytes)) / 1e9;
    let need_gb = f64::from(connections) * BACKEND_GB + buffers_gb;
    let beside = if buffers_gb > 0.0 { " and their shared buffers" } else { "" };
    match need_gb < room_gb {
        true => Ok((need_gb, room_gb)),
        false => Err(Fault::new(format!(
            "{connections} real backends{beside} would need about {need_gb:.0} GB of this computer's memory, which has {room_gb:.0} GB for them"
        ))),
    }
}

impl Build {
    /// Each connection is a real process.
    pub fn check_connections(&self, count: u32) -> Result<(), Fault> {
        need_and_room_gb(count, 0.0).map(drop)
    }
}

impl Reservation {
    /// Waits until other runs have left enough. `buffers_gb` is what the data fills of them.
    pub fn of(connections: u32, buffers_gb: f64) -> Result<Reservation, Fault> {
        let (gb, room_gb) = need_and_room_gb(connections, buffers_gb)?;
        let taken = TAKEN_GB.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = FREED.wait_while(taken, |taken| *taken + gb > room_gb);
        *taken.unwrap_or_else(PoisonError::into_inner) += gb;
        Ok(Reservation { gb })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *TAKEN_GB.lock().unwrap_or_else(PoisonError::into_inner) -= self.gb;
        FREED.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_waits_for_memory_that_another_holds_and_is_refused_what_there_never_is() {
        let room_gb = need_and_room_gb(0, 0.0).unwrap().1;
        let first = Reservation::of(1, 0.6 * room_gb).unwrap();
        let second = std::thread::spawn(move || {
            let _held = Reservation::of(1, 0.6 * room_gb).unwrap();
            *TAKEN_GB.lock().unwrap()
        });
        std::thread::sleep(std::time::Duration::from_millis(20));
        drop(first);
        assert!(second.join().unwrap() < room_gb);
        assert!(Reservation::of(1, room_gb).is_err());
    }
}
