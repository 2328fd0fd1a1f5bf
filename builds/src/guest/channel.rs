//! The commands that a stopped guest obeys. shim/channel.c reads them.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::stop::{Record, Registers, Stop};
use crate::subject::Fault;

/// A guest stops every few milliseconds, unless the real computer keeps it waiting.
const SILENCE_MAX: Duration = Duration::from_secs(300);
/// No answer of a sound guest is longer.
const ANSWER_BYTES_MAX: u64 = 1 << 30;

#[derive(Clone, Copy)]
enum Verb {
    Go,
    Return,
    Call,
    Peek,
    PeekText,
    Poke,
    Name,
    Find,
    Blocks,
    Translate,
}

pub struct Channel {
    socket: BufReader<UnixStream>,
    /// Commands with no answer wait for the next one that has.
    outbox: Vec<u8>,
    /// Some of its memory, as it was at the last stop.
    glimpse: (u64, Vec<u8>),
    /// The time of day that it is told when it goes on.
    pub clock_ns: u64,
}

fn lost(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => Fault::new("hung in a real system call"),
        _ => Fault::new("crashed"),
    }
}

fn words_of(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Channel {
    pub(super) fn new(socket: UnixStream) -> io::Result<Channel> {
        socket.set_read_timeout(Some(SILENCE_MAX))?;
        Ok(Channel {
            socket: BufReader::new(socket),
            outbox: Vec::new(),
            glimpse: Default::default(),
            clock_ns: 0,
        })
    }

    fn order(&mut self, verb: Verb, address: u64, count: usize, bytes: &[u8]) {
        self.outbox
            .extend([verb as u64, address, count as u64].map(u64::to_le_bytes).as_flattened());
        self.outbox.extend(bytes);
    }

    fn read(&mut self, count: u64) -> Result<Vec<u8>, Fault> {
        self.socket.get_mut().write_all(&self.outbox).map_err(lost)?;
        self.outbox.clear();
        let mut bytes = vec![0; count.min(ANSWER_BYTES_MAX) as usize];
        self.socket.read_exact(&mut bytes).map_err(lost)?;
        Ok(bytes)
    }

    fn ask(
        &mut self,
        verb: Verb,
        address: u64,
        count: usize,
        bytes: &[u8],
    ) -> Result<Vec<u8>, Fault> {
        self.order(verb, address, count, bytes);
        let length = words_of(&self.read(8)?)[0];
        self.read(length)
    }

    fn ask_text(&mut self, verb: Verb, address: u64) -> Result<String, Fault> {
        Ok(String::from_utf8_lossy(&self.ask(verb, address, 0, &[])?).into_owned())
    }

    pub fn next_stop(&mut self) -> Result<Stop, Fault> {
        let header = self.read(48)?;
        let [count, register_bytes, code, thread_pointer, wait_event, accesses @ ..]: [u32; 8] =
            std::array::from_fn(|place| u32::from_le_bytes(header.as_chunks().0[place]));
        let packed = words_of(&self.read(16 * u64::from(count))?);
        let records = packed.as_chunks().0.iter().copied().map(Record::of).collect::<Option<_>>();
        let words = words_of(&self.read(register_bytes.into())?);
        let glimpse = words_of(&header[32..]);
        self.glimpse = (glimpse[0], self.read(glimpse[1])?);
        let (code_place, thread_pointer_place) = (code as usize, thread_pointer as usize);
        let registers =
            (register_bytes > 0).then_some(Registers { words, code_place, thread_pointer_place });
        Ok(Stop {
            records: records.ok_or_else(|| Fault::new("crashed"))?,
            accesses,
            wait_event,
            registers,
        })
    }

    /// From a stop that is no system call.
    pub fn go(&mut self) -> Result<Stop, Fault> {
        self.order(Verb::Go, 0, self.clock_ns as usize, &[]);
        self.next_stop()
    }

    /// From a system call, as this thread.
    pub fn resume(&mut self, registers: &Registers) -> Result<Stop, Fault> {
        self.order(Verb::Return, 0, self.clock_ns as usize, &bytes_of(&registers.words));
        self.next_stop()
    }

    /// Runs on to a system call, with no account taken of what comes before.
    pub fn skip_to_system_call(&mut self, mut stop: Stop) -> Result<Registers, Fault> {
        loop {
            match stop.registers {
                Some(registers) => return Ok(registers),
                None => stop = self.go()?,
            }
        }
    }

    /// Really makes the system call that these registers ask for.
    pub fn call(&mut self, registers: &Registers) -> Result<i64, Fault> {
        self.order(Verb::Call, 0, self.clock_ns as usize, &bytes_of(&registers.words));
        let stop = self.next_stop()?;
        Ok(self.skip_to_system_call(stop)?.accumulator())
    }

    /// What a function of the guest's own returns, which must change nothing. The thread's system
    /// call serves as the address to come back to.
    pub fn evaluate(
        &mut self,
        thread: &Registers,
        function: u64,
        argument: u64,
    ) -> Result<u64, Fault> {
        let (mut registers, stack) = (thread.clone(), thread.stack_for_call(0));
        self.poke_words(stack, &[thread.system_call()]);
        registers.set_stack(stack);
        registers.set_arguments(&[argument]);
        registers.jump_to(function);
        let stop = self.resume(&registers)?;
        match self.skip_to_system_call(stop)? {
            back if back.stack() == stack + 8 => Ok(back.accumulator() as u64),
            _ => Err(Fault::new("failed to name a wait event")),
        }
    }

    pub fn peek(&mut self, address: u64, count: usize) -> Result<Vec<u8>, Fault> {
        if (address, count) == (self.glimpse.0, self.glimpse.1.len()) {
            return Ok(std::mem::take(&mut self.glimpse.1));
        }
        self.ask(Verb::Peek, address, count, &[])
    }

    pub fn peek_words<const N: usize>(&mut self, address: u64) -> Result<[u64; N], Fault> {
        let words = words_of(&self.peek(address, 8 * N)?);
        Ok(std::array::from_fn(|place| words[place]))
    }

    pub fn peek_text(&mut self, address: u64) -> Result<String, Fault> {
        self.ask_text(Verb::PeekText, address)
    }

    /// Nothing is written to the address 0, which asks for no result.
    pub fn poke(&mut self, address: u64, bytes: &[u8]) {
        if address != 0 {
            self.order(Verb::Poke, address, bytes.len(), bytes);
        }
    }

    pub fn poke_words(&mut self, address: u64, words: &[u64]) {
        self.poke(address, &bytes_of(words));
    }

    /// The function with this code, or else the path of its program or library.
    pub fn name_of(&mut self, code: u64) -> Result<String, Fault> {
        self.ask_text(Verb::Name, code)
    }

    pub fn find(&mut self, function: &str) -> Result<Option<u64>, Fault> {
        let address = words_of(&self.ask(Verb::Find, 0, function.len(), function.as_bytes())?)[0];
        Ok((address != 0).then_some(address))
    }

    /// The code that Valgrind has had to translate for it.
    pub fn translated_blocks(&mut self) -> Result<Vec<u64>, Fault> {
        Ok(words_of(&self.ask(Verb::Blocks, 0, 0, &[])?))
    }

    pub fn translate(&mut self, block: u64) {
        self.order(Verb::Translate, block, 0, &[]);
    }

    /// The guest then ends.
    pub fn close(&mut self) {
        _ = self.socket.get_ref().shutdown(Shutdown::Both);
    }
}
