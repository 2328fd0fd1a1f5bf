//! `--out`, which every command tries before its work starts.

use std::io;
use std::path::Path;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::input::InputError;

/// `names` are files that the command is sure to write.
pub fn prepare_folder(folder: &Path, names: &[&str]) -> Result<Folder, InputError> {
    Folder::prepare(folder, names).map_err(|error| refusal(folder, error))
}

/// Also refuses a file that is one of the inputs. Hold on to its folder until it is written.
pub fn prepare_file<'a>(
    out: &Path,
    mut inputs: impl Iterator<Item = &'a Path>,
) -> Result<Folder, InputError> {
    let real = out.canonicalize().ok();
    let fault = if out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator) {
        "is a folder"
    } else if real.is_some() && inputs.any(|input| input.canonicalize().ok() == real) {
        "is one of the inputs"
    } else if out.is_symlink() {
        "is a link"
    } else {
        let name = out.file_name().unwrap_or_default().to_string_lossy();
        return Folder::prepare(out.parent().unwrap_or(out), &[&name])
            .map_err(|error| refusal(out, error));
    };
    Err(InputError::new(format!("{} {fault}", out.display()))
        .within("--out")
        .help("give the name of a new .ron file"))
}

pub fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::other(format!("cannot write to {}: {error}", path.display()))
}

fn refusal(path: &Path, error: io::Error) -> InputError {
    InputError::new(cannot_write(path)(error).to_string()).within("--out")
}
