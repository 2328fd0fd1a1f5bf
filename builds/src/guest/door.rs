//! The socket that each new guest connects to.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Channel;
use crate::host::hand_over;
use crate::subject::Fault;

/// Valgrind first reads a program's symbols.
const START_MAX: Duration = Duration::from_secs(120);
const NAP: Duration = Duration::from_micros(200);

pub struct Door(UnixListener);

impl Door {
    pub fn within(folder: &Path) -> io::Result<Door> {
        // The path of a socket must be short.
        let open = File::open(folder)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/door", open.as_raw_fd()))?;
        listener.set_nonblocking(true)?;
        hand_over(&folder.join("door"))?;
        Ok(Door(listener))
    }

    /// Waits for the one guest that is starting.
    pub fn admit(&self, mut has_ended: impl FnMut() -> bool) -> Result<Channel, Fault> {
        let start = Instant::now();
        while start.elapsed() < START_MAX && !has_ended() {
            match self.0.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(NAP),
                outcome => return Ok(Channel::new(outcome?.0)?),
            }
        }
        Err(Fault::new("a process did not start under Valgrind"))
    }
}
