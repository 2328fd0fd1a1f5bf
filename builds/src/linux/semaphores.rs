//! System V semaphores, which releases up to 9.6 sleep on.

use super::futex::Key;
use super::thread::Thread;
use super::{Outcome, fail};
use crate::subject::Fault;

const SET_VALUE: u64 = 16;
const OPERATION_BYTES: usize = 6;

impl Thread {
    pub fn get_semaphores(&self, count: u64) -> Outcome {
        self.cpu.computer().use_system_v_semaphores();
        let mut sets = self.system.semaphores.borrow_mut();
        sets.push(vec![0; count as u16 as usize]);
        Ok(sets.len() as i64 - 1)
    }

    fn change_semaphore(
        &self,
        set: usize,
        number: usize,
        change: impl Fn(i64) -> i64,
    ) -> Option<i64> {
        let mut sets = self.system.semaphores.borrow_mut();
        let value = sets.get_mut(set)?.get_mut(number)?;
        let new = change(*value);
        *value = if new < 0 { *value } else { new };
        Some(new)
    }

    pub fn control_semaphore(&self, set: u64, number: u64, command: u64, value: u64) -> Outcome {
        if command & 0xff == SET_VALUE {
            self.change_semaphore(set as u32 as usize, number as u32 as usize, |_| {
                (value as i32).into()
            });
        }
        Ok(0)
    }

    pub async fn operate_on_semaphore(&self, set: u64, operations: u64, count: u64) -> Outcome {
        if count != 1 {
            return Err(Fault::new(
                "changed several semaphores at once, which cannot be simulated",
            ));
        }
        let bytes = self.channel().peek(operations, OPERATION_BYTES)?;
        let [number, change, flags] =
            std::array::from_fn(|at| i16::from_le_bytes(bytes.as_chunks().0[at]));
        let (set, number) = (set as u32 as usize, number as usize);
        let key = Key::Semaphore(set, number);
        self.cpu.turn().await;
        // Unlike a futex, it takes a system call even where it does not sleep.
        if change < 0 && self.change_semaphore(set, number, |value| value) > Some(0) {
            self.cpu.enter_kernel().await;
        }
        loop {
            match self.change_semaphore(set, number, |value| value + i64::from(change)) {
                None => return fail(libc::EINVAL),
                Some(0..) => break,
                Some(_) if i32::from(flags) & libc::IPC_NOWAIT != 0 => return fail(libc::EAGAIN),
                Some(_) if self.sleep_on(key, None).await? < 0 => return fail(libc::EINTR),
                Some(_) => {}
            }
        }
        if change > 0 {
            self.wake(key, change as u32).await;
        }
        Ok(0)
    }
}
