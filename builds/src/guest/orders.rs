//! The file that tells all guests where to stop. shim/reports.c maps it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::host::hand_over;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// While the server starts and its buffers fill: accesses are not reported, and code takes no time.
    Unwatched,
    Watched,
    /// Every access to shared memory waits for its turn.
    StepByStep,
}

pub struct Orders {
    file: File,
    mode: Mode,
}

impl Orders {
    /// Words that lie a multiple of so many apart share a flag.
    pub const WORDS: u64 = 1 << 18;

    pub fn within(folder: &Path, seed: u64) -> io::Result<Orders> {
        let file = File::create_new(folder.join("orders"))?;
        file.write_all_at(&vec![0; Orders::WORDS as usize + 8], 0)?;
        file.write_all_at(&seed.to_le_bytes(), Orders::WORDS + 8)?;
        hand_over(&folder.join("orders"))?;
        Ok(Orders { file, mode: Mode::Unwatched })
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// `instruction_ns` is the least time of an instruction, by which a guest tells the time between two stops.
    pub fn set_mode(&mut self, mode: Mode, instruction_ns: f64) -> io::Result<()> {
        self.mode = mode;
        let words = [mode as u32, (instruction_ns * 1e3) as u32];
        self.file.write_all_at(words.map(u32::to_le_bytes).as_flattened(), Orders::WORDS)
    }

    pub fn set_contended(&self, word: u64, is_contended: bool) -> io::Result<()> {
        self.file.write_all_at(&[is_contended.into()], word % Orders::WORDS)
    }
}
