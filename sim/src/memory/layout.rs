//! Where variables lie. False sharing and padding follow from these addresses.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The size of a cache line.
pub const LINE_BYTES: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LineId(pub u32);

/// A shared variable. It holds 64 bits, whatever its width in the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    pub(crate) line: LineId,
    pub(crate) slot: u32,
}

impl Word {
    /// As one argument, which the compiler would not make of two fields.
    #[inline(always)]
    pub(crate) fn packed(self) -> u64 {
        u64::from(self.slot) << 32 | u64::from(self.line.0)
    }

    #[inline(always)]
    pub(crate) fn unpacked(bits: u64) -> Word {
        Word { line: LineId(bits as u32), slot: (bits >> 32) as u32 }
    }

    /// Tells it from the other variables of its line, with few collisions.
    #[inline]
    pub(crate) fn bit(self) -> u32 {
        1 << (self.slot % u32::BITS)
    }
}

/// A stretch of shared memory, such as a struct or an array.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) address: u64,
    pub(crate) bytes: u64,
}

impl Region {
    /// The part that starts `offset` bytes in.
    pub fn at(self, offset: u64) -> Region {
        assert!(offset < self.bytes, "offset {offset} is outside a region of {}", self.bytes);
        Region { address: self.address + offset, bytes: self.bytes - offset }
    }
}

/// Only lines that hold a variable exist, so a large region costs nothing by itself.
#[derive(Default)]
pub(crate) struct Layout {
    next_address: u64,
    lines: FxHashMap<u64, LineId>,
    /// The line of each variable and the number of its name, by slot. Millions share a few names.
    variables: Vec<(LineId, u32)>,
    names: IndexSet<&'static str, FxBuildHasher>,
}

impl Layout {
    pub fn allocate(&mut self, bytes: u64, alignment: u64) -> Region {
        let address = self.next_address.next_multiple_of(alignment);
        self.next_address = address + bytes;
        Region { address, bytes }
    }

    pub fn field_of(&self, word: Word) -> &'static str {
        self.names[self.variables[word.slot as usize].1 as usize]
    }

    /// The name and the line of every variable.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, LineId)> {
        self.variables.iter().map(|&(line, name)| (self.names[name as usize], line))
    }

    /// Declares a variable, calling `new_line` if it is the first in its line.
    pub fn declare(
        &mut self,
        place: Region,
        field: &'static str,
        new_line: impl FnOnce() -> LineId,
    ) -> Word {
        let line = *self.lines.entry(place.address / LINE_BYTES).or_insert_with(new_line);
        self.declare_on(line, field)
    }

    pub fn line_numbered(&self, number: u64) -> Option<LineId> {
        self.lines.get(&number).copied()
    }

    pub fn declare_on(&mut self, line: LineId, field: &'static str) -> Word {
        self.variables.push((line, self.names.insert_full(field).0 as u32));
        Word { line, slot: self.variables.len() as u32 - 1 }
    }
}
