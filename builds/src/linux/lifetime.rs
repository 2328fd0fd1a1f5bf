//! Starting and ending processes and threads.

use pgcurve_sim::Reason;

use super::futex::Sleeper;
use super::system::{Newborn, Role};
use super::thread::Thread;
use super::{Outcome, fail};
use crate::subject::Fault;

pub fn starts_a_program() -> Fault {
    Fault::new("started another program, which cannot be simulated")
}

impl Thread {
    pub fn clone_self(
        &self,
        flags: u64,
        stack: u64,
        parents_copy: u64,
        thread_pointer: u64,
    ) -> Outcome {
        match flags as i32 {
            flags if flags & libc::CLONE_VM == 0 => self.fork(),
            flags if flags & libc::CLONE_THREAD == 0 => Err(starts_a_program()),
            _ if self.process.role.is_client() => {
                self.add_thread(stack, parents_copy, thread_pointer)
            }
            _ => Err(Fault::new("started a thread, which only pgbench may")),
        }
    }

    fn fork(&self) -> Outcome {
        self.system.blocks.take().into_iter().for_each(|block| self.channel().translate(block));
        if let error @ ..0 = self.pass_on()? {
            let error = std::io::Error::from_raw_os_error(-error as i32);
            return Err(Fault::new(format!("could not fork on this computer: {error}")));
        }
        let mut channel = self.system.setup.door.admit(|| false)?;
        channel.next_stop()?;
        let mut registers = self.registers.clone();
        registers.set_accumulator(0);
        let role = self.process.caller().map_or(Role::Worker, |it| it.role_of_backend);
        self.cpu.compute_in_kernel(Reason::KERNEL, self.system.setup.fork_ns.0);
        Ok(self.system.add_process(role, Some(&self.process), channel, registers).into())
    }

    /// Valgrind never learns of it: the guest's one real thread takes each simulated one's registers in turn.
    fn add_thread(&self, stack: u64, parents_copy: u64, thread_pointer: u64) -> Outcome {
        let (id, mut registers) = (self.system.new_id(), self.registers.clone());
        registers.set_accumulator(0);
        registers.set_stack(stack);
        registers.set_thread_pointer(thread_pointer);
        self.channel().poke(parents_copy, &id.to_le_bytes());
        self.process.has_threads.set(true);
        let (process, sleeper) = (self.process.clone(), Sleeper::new(self.cpu.computer()));
        self.system.add_thread(Newborn { process, sleeper, registers });
        Ok(id.into())
    }

    /// `status` is as `wait` gives it.
    pub async fn exit(&mut self, status: i32) -> Outcome {
        let (system, process) = (&self.system, &self.process);
        let may_end = match process.role {
            Role::Postmaster | Role::Client => false,
            Role::OtherClient => status == 0,
            // Any other end makes the postmaster reset the server.
            _ => libc::WIFEXITED(status) && libc::WEXITSTATUS(status) <= 1,
        };
        if !may_end {
            return Err(Fault::new(match libc::WIFEXITED(status) {
                true => format!("ended with status {}", libc::WEXITSTATUS(status)),
                false if status == libc::SIGABRT => "aborted".to_owned(),
                false => format!("was ended by signal {status}"),
            }));
        }
        if !process.role.is_client() {
            system.blocks.borrow_mut().extend(self.channel().translated_blocks()?);
        }
        self.channel().close();
        process.descriptors.take().into_values().for_each(|descriptor| self.release(descriptor));
        system.processes.borrow_mut().remove(&process.id);
        system.ended.borrow_mut().push(process.role);
        let parent = process.parent.and_then(|id| system.processes.borrow().get(&id).cloned());
        if let Some(parent) = parent {
            parent.zombies.borrow_mut().push_back((process.id, status));
            self.signal(&parent, libc::SIGCHLD);
        }
        self.has_ended = true;
        Ok(0)
    }

    /// `wait4`, which the postmaster never blocks in.
    pub fn reap(&self, result: u64) -> Outcome {
        self.really(libc::SYS_wait4, &[u64::MAX, 0, libc::WNOHANG as u64, 0])?;
        let Some((id, status)) = self.process.zombies.borrow_mut().pop_front() else {
            return if self.process.role == Role::Postmaster { Ok(0) } else { fail(libc::ECHILD) };
        };
        self.channel().poke(result, &status.to_le_bytes());
        Ok(id.into())
    }
}
