//! Writing to the terminal. A reader that has gone away, as `head` does, is no error.

use std::io::{self, ErrorKind, Write};

/// Results go to standard output.
pub fn print(text: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Progress, warnings and errors go to standard error. If that fails there is nobody left to tell.
pub fn tell(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}
