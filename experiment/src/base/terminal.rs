//! Writing to the terminal. A reader that has gone away, as `head` does, is no error.

use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use indicatif::ProgressBar;

/// The command's one bar. It shows only once it has been reset.
pub(super) static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let bar = ProgressBar::new(0);
    bar.finish_and_clear();
    bar
});

/// Results go to standard output.
pub fn print(text: &str) -> io::Result<()> {
    BAR.finish_and_clear();
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Progress, warnings and errors go to standard error. If that fails there is nobody left to tell.
pub fn tell(text: &str) {
    BAR.suspend(|| _ = writeln!(io::stderr(), "{text}"));
}
