//! Writing an imported scenario and its workload, so that the earlier pair still runs.

use std::path::Path;
use std::{fs, io};

use pgcurve_experiment::base::files::{Keeping, ron_text, stage};
use pgcurve_experiment::input::Source;

pub struct Text<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

/// If either differs from the file that is there, both earlier files are kept.
pub fn write(scenario: Text, workload: Text) -> io::Result<()> {
    let pair = [&workload, &scenario];
    let staged = pair.iter().map(|it| stage(it.path, it.text.as_bytes()));
    let staged: Vec<_> = staged.collect::<Result<_, _>>()?;
    let differs = |it: &&Text| {
        it.path.exists() && !fs::read(it.path).is_ok_and(|old| old == it.text.as_bytes())
    };
    if pair.iter().any(differs) {
        keep(scenario.path, workload.path)?;
    }
    staged.into_iter().try_for_each(|file| file.commit())
}

fn keep(scenario: &Path, workload: &Path) -> io::Result<()> {
    let keeping = Keeping::of(vec![scenario.to_owned(), workload.to_owned()]);
    let redirected = Source::read(scenario).ok().and_then(|old| {
        let text = redirect(&old.text, workload, &keeping.new_name_of(workload))?;
        (text != old.text).then_some(text)
    });
    keeping.carry_out()?;
    match redirected {
        Some(text) => stage(&keeping.new_name_of(scenario), text.as_bytes())?.commit(),
        None => Ok(()),
    }
}

/// The scenario's text, with `to` in each string that names `from`. All three share a folder.
fn redirect(scenario: &str, from: &Path, to: &Path) -> Option<String> {
    let (folder, real) = (from.parent()?, from.canonicalize().ok()?);
    let end_of_string = |path: &Path| Some(ron_text(path.file_name()?.to_str()?).split_off(1));
    let (old_end, new_end) = (end_of_string(from)?, end_of_string(to)?);
    let redirect_last_string = |piece: &str| {
        let before = piece.strip_suffix(&old_end)?;
        let named: String = ron::from_str(&piece[before.rfind('"')?..]).ok()?;
        (folder.join(named).canonicalize().ok()? == real).then(|| format!("{before}{new_end}"))
    };
    let pieces = scenario.split_inclusive(&old_end);
    Some(pieces.map(|it| redirect_last_string(it).unwrap_or_else(|| it.to_owned())).collect())
}
