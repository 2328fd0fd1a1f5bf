//! Files. The real kernel holds their contents, and the simulated disks say how long they take.

use std::rc::Rc;

use pgcurve_sim::{Io, Reason, Time};

use super::descriptors::{Descriptor, Object};
use super::system::Role;
use super::thread::Thread;
use super::{Outcome, fail};
use crate::subject::Fault;

const PAGE_BYTES: u64 = 8192;
const STANDARD_ERROR: u64 = 2;
/// How the server's own words begin there, which may be anything.
const NOTICES: [&str; 5] = ["DEBUG:", "LOG:", "INFO:", "NOTICE:", "WARNING:"];

/// The kernel's work, on the reference core.
pub struct FileCosts {
    pub page_read_ns: f64,
    pub page_write_ns: f64,
    pub wal_write_ns: f64,
    pub wal_write_ns_per_byte: f64,
    /// Of the pages that are read, those that the simulated machine's memory has no room for.
    pub uncached_share: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Data,
    Wal,
    /// pgbench's log of transactions.
    Report,
    Random,
    Other,
}

pub struct File {
    pub path: String,
    of_use: Use,
    syncs_each_write: bool,
}

impl Use {
    fn of(path: &str) -> Use {
        match path.split_once('/') {
            Some(("pg_wal" | "pg_xlog", _)) => Use::Wal,
            Some(("", "dev/urandom" | "dev/random")) => Use::Random,
            Some(("" | "." | ".." | "pg_dynshmem", _)) => Use::Other,
            Some(_) => Use::Data,
            None if path.starts_with("pgbench_log.") => Use::Report,
            None => Use::Other,
        }
    }
}

impl Thread {
    pub fn open(&self, [folder, name, flags, mode]: [u64; 4]) -> Outcome {
        let path = self.channel().peek_text(name)?;
        let file = File {
            of_use: Use::of(&path),
            path,
            syncs_each_write: flags as i32 & libc::O_DSYNC != 0,
        };
        if file.of_use == Use::Report {
            return self.install(Object::File(Rc::new(file)), 0);
        }
        let flags = flags & !((libc::O_SYNC | libc::O_DIRECT) as u64);
        let number = self.really(libc::SYS_openat, &[folder, name, flags, mode])?;
        if let Ok(number) = u64::try_from(number) {
            self.put(number, Object::File(Rc::new(file)), false);
        }
        Ok(number)
    }

    fn use_of(&self, number: u64) -> Use {
        if let Some(Object::File(file)) = self.object(number) { file.of_use } else { Use::Other }
    }

    /// The report passes for a terminal, so that the C library hands each line over at once.
    pub fn describe(&self, number: u64, result: u64) -> Outcome {
        const TERMINAL_DEVICE: u64 = 136 << 8;
        if self.use_of(number) != Use::Report {
            return self.pass_on();
        }
        let mut status = [0; size_of::<libc::stat>() / 8];
        (status[3], status[5], status[7]) = (libc::S_IFCHR.into(), TERMINAL_DEVICE, 1024);
        self.channel().poke_words(result, &status);
        Ok(0)
    }

    pub async fn read(&self, number: u64, buffer: u64, room: u64, flags: u64) -> Outcome {
        let bytes = match self.descriptor(number) {
            Some(Descriptor { object: Object::End(end), is_nonblocking }) => {
                let may_wait = !is_nonblocking && flags as i32 & libc::MSG_DONTWAIT == 0;
                self.receive(number, &end.incoming, may_wait, room).await
            }
            Some(Descriptor { object: Object::Signals(mask), .. }) => self.read_signal(mask),
            _ if self.use_of(number) == Use::Random => return self.draw(buffer, room),
            _ => return self.read_file(number).await,
        };
        bytes.map_or_else(fail, |bytes| {
            self.channel().poke(buffer, &bytes);
            Ok(bytes.len() as i64)
        })
    }

    pub async fn write(&self, number: u64, buffer: u64, count: u64) -> Outcome {
        let written = || self.channel().peek(buffer, count as usize);
        if let Some(Object::End(end)) = self.object(number) {
            return self.send(&end.outgoing, written()?).await;
        } else if self.use_of(number) == Use::Report {
            return self.take_report(&written()?).await.map(|()| count as i64);
        }
        self.cpu.enter_kernel().await;
        let result = self.write_file(number).await?;
        // pgbench goes on without a client that has met an error.
        let is_complaint = number == STANDARD_ERROR && self.process.role.is_client();
        let text = if is_complaint { written()? } else { Vec::new() };
        let text = String::from_utf8_lossy(&text);
        if text.contains("abort") && !NOTICES.iter().any(|level| text.starts_with(level)) {
            let first = text.lines().next().unwrap_or_default();
            let cause = first.split_once("ERROR:").map_or(first, |it| it.1).trim();
            return Err(Fault::new(format!("gave up on a transaction: {cause}")));
        }
        Ok(result)
    }

    pub async fn read_file(&self, number: u64) -> Outcome {
        let (count, costs) = (self.pass_on()?, &self.system.setup.files);
        let pages = if self.use_of(number) == Use::Data {
            (count.max(0) as u64).div_ceil(PAGE_BYTES)
        } else {
            0
        };
        if !self.system.setup.replay.is_watched() {
            // Filling the buffers may take any time.
            if self.process.role == Role::OtherBackend {
                self.system.note_progress();
            }
            return Ok(count);
        }
        self.cpu.compute_in_kernel(self.reason_for_work(), pages as f64 * costs.page_read_ns);
        for _ in 0..pages {
            if self.system.random.borrow_mut().chance(costs.uncached_share) {
                self.cpu.perform(Io::Read, self.reason_or("IO:DataFileRead")).await;
            }
        }
        Ok(count)
    }

    pub async fn write_file(&self, number: u64) -> Outcome {
        let (count, costs, computer) =
            (self.pass_on()?, &self.system.setup.files, self.cpu.computer());
        let Some(Object::File(file)) =
            self.object(number).filter(|_| self.system.setup.replay.is_watched())
        else {
            return Ok(count);
        };
        let bytes = count.max(0) as u64;
        if file.of_use == Use::Wal {
            self.system.unflushed_bytes.update(|all| all + bytes);
            let work_ns = costs.wal_write_ns + bytes as f64 * costs.wal_write_ns_per_byte;
            self.cpu.compute_in_kernel(self.reason_for_work(), work_ns);
        } else if file.of_use == Use::Data {
            let pages = bytes.div_ceil(PAGE_BYTES);
            (0..pages).for_each(|_| computer.dirty_page());
            self.cpu.compute_in_kernel(self.reason_for_work(), pages as f64 * costs.page_write_ns);
            if computer.write_pause() > Time::ZERO {
                self.cpu.sleep(computer.write_pause(), self.reason_or("IO:DataFileWrite")).await;
            }
        }
        if file.syncs_each_write {
            self.sync(number).await?;
        }
        Ok(count)
    }

    /// Nothing is really flushed: the run's data is thrown away.
    pub async fn sync(&self, number: u64) -> Outcome {
        match self.use_of(number) {
            _ if !self.system.setup.replay.is_watched() => {}
            Use::Wal => {
                self.cpu
                    .perform(
                        Io::Flush(self.system.unflushed_bytes.take()),
                        self.reason_or("IO:WalSync"),
                    )
                    .await
            }
            _ => self.cpu.perform(Io::Write, self.reason_or("IO:DataFileSync")).await,
        }
        Ok(0)
    }

    fn reason_for_work(&self) -> Reason {
        self.wait.map_or(Reason::KERNEL, |wait| wait.reason)
    }
}
