//! What a guest reports when it stops. shim/reports.c writes it.

const WINDOW_BITS: u32 = 40;
const IS_POINTER: u8 = 0x80;
/// Where shared memory begins, in every guest.
pub const WINDOW: u64 = 2 << WINDOW_BITS;

pub fn is_shared(address: u64) -> bool {
    address >> WINDOW_BITS == WINDOW >> WINDOW_BITS
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Atomic,
    Fence,
    Pause,
    /// About every thousandth instruction.
    Sample,
    /// Calls of `LWLockAcquire`, of its conditional forms, and of `LWLockRelease`.
    Acquire,
    Try,
    Release,
    /// A call of `LWLockDequeueSelf`.
    Dequeue,
    /// A call of `ShmemInitStruct`.
    Allocate,
    /// The instructions up to a system call.
    Rest,
    /// A call of one of the subject's spans, and its end.
    Enter,
    Leave,
    /// With spans, the first use of a private line since the last system call.
    FirstUse,
}

/// One thing that a guest has done. The last before a stop is still to be done.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub kind: Kind,
    /// It is a load that finds an address in shared memory.
    pub is_pointer: bool,
    /// Since the record before.
    pub instructions: u16,
    /// The lines of code that those did not find in the first-level cache.
    pub code_misses: u16,
    /// From the start of the window.
    pub offset: u64,
    /// The code of an access or a sample, a lock's tranche and mode, a span's place, or where an allocation's name is.
    pub detail: u64,
}

impl Record {
    /// Of a lock that is taken.
    pub fn is_exclusive(&self) -> bool {
        self.detail & 0xff == 0
    }

    /// The two halves of an instruction that changes a variable in place.
    pub fn is_one_instruction_with(&self, next: &Record) -> bool {
        (self.kind, next.kind, next.instructions) == (Kind::Load, Kind::Store, 0)
            && (self.offset, self.detail) == (next.offset, next.detail)
    }

    pub fn tranche(&self) -> u32 {
        (self.detail >> 8) as u32
    }

    pub(super) fn of([packed, detail]: [u64; 2]) -> Option<Record> {
        use Kind::*;
        let kinds = [
            Load, Store, Atomic, Fence, Pause, Sample, Acquire, Try, Release, Dequeue, Allocate,
            Rest, Enter, Leave, FirstUse,
        ];
        let marked = (packed >> WINDOW_BITS) as u8;
        let (kind, is_pointer) =
            (*kinds.get(usize::from(marked & !IS_POINTER))?, marked & IS_POINTER != 0);
        let (instructions, offset) = ((packed >> 48) as u16, packed % (1 << WINDOW_BITS));
        let (code_misses, detail) = ((detail >> 48) as u16, detail % (1 << 48));
        Some(Record { kind, is_pointer, instructions, code_misses, offset, detail })
    }
}

pub struct Stop {
    /// Accesses that follow each other to one line have one record.
    pub records: Vec<Record>,
    /// All loads, stores and atomic operations.
    pub accesses: [u32; 3],
    /// The process's `wait_event_info`.
    pub wait_event: u32,
    /// At a system call.
    pub registers: Option<Registers>,
}

/// A thread's whole state, of which a few places are known.
#[derive(Clone)]
pub struct Registers {
    pub(super) words: Vec<u64>,
    pub(super) code_place: usize,
    pub(super) thread_pointer_place: usize,
}

const RAX: usize = 0;
const RSP: usize = 4;
/// RDI, RSI, RDX, R10, R8 and R9.
const ARGUMENTS: [usize; 6] = [7, 6, 2, 10, 8, 9];
const SYSCALL_BYTES: u64 = 2;
/// What a function may use below its stack pointer.
const RED_ZONE: u64 = 128;

impl Registers {
    /// The number of a system call, and then its result.
    pub fn accumulator(&self) -> i64 {
        self.words[RAX] as i64
    }

    pub fn set_accumulator(&mut self, value: i64) {
        self.words[RAX] = value as u64;
    }

    pub fn arguments(&self) -> [u64; 6] {
        ARGUMENTS.map(|place| self.words[place])
    }

    /// The first three are also those of a function.
    pub fn set_arguments(&mut self, arguments: &[u64]) {
        ARGUMENTS.iter().zip(arguments).for_each(|(&place, &value)| self.words[place] = value);
    }

    pub fn stack(&self) -> u64 {
        self.words[RSP]
    }

    pub fn set_stack(&mut self, address: u64) {
        self.words[RSP] = address;
    }

    /// The stack pointer that a function would start with if it interrupted this code, and `room`
    /// lay above its return address.
    pub fn stack_for_call(&self, room: u64) -> u64 {
        (self.stack() - RED_ZONE - room) / 16 * 16 - 8
    }

    /// The instruction of the system call that it has stopped at.
    pub fn system_call(&self) -> u64 {
        self.words[self.code_place] - SYSCALL_BYTES
    }

    pub fn jump_to(&mut self, code: u64) {
        self.words[self.code_place] = code;
    }

    pub fn set_thread_pointer(&mut self, address: u64) {
        self.words[self.thread_pointer_place] = address;
    }
}
