//! pgbench scripts in place of a workload.

use std::sync::OnceLock;

use pgcurve_builds::Script;
use pgcurve_models::SCALE;

use super::file::Layer;
use super::resolve::Resolver;
use super::{Variant, read_workload};
use crate::input::{InputError, Scalar, Source};

/// pgbench's own limit.
const SCRIPTS_MAX: usize = 128;

pub struct Scripts<'a> {
    pub scripts: &'a [Script],
    pub init: Option<&'a Script>,
    pub scale: u64,
}

/// Gives the text of a workload that does what the scripts do, and sentences on what it lacks of them.
pub type Translator = fn(&Scripts) -> Result<(String, Vec<String>), InputError>;

/// The reader of SQL lies above this crate, so the program puts it here at its start.
pub static TRANSLATOR: OnceLock<Translator> = OnceLock::new();

pub(super) fn name_of(scripts: &[Script]) -> String {
    Vec::from_iter(scripts.iter().map(|it| it.name.as_str())).join(" and ")
}

impl Resolver<'_> {
    /// There are no scripts if a workload is given after them.
    pub(super) fn scripts_and_init(
        &self,
        layers: &[Layer],
    ) -> Result<(Vec<Script>, Option<Script>), InputError> {
        let init = layers.iter().rev().find_map(|layer| layer.init.as_ref());
        let init = init.map(|file| self.script(file, &file.text, 1)).transpose()?;
        let last =
            layers.iter().rfind(|layer| layer.workload.is_some() || !layer.scripts.is_empty());
        match last.map(|layer| (&layer.workload, &layer.scripts[..])) {
            Some((Some(workload), [_, ..])) => Err(self
                .source
                .blame(workload, InputError::new("scripts take the place of a workload"))),
            Some((None, files)) => Ok((self.scripts(files)?, init)),
            _ => Ok((Vec::new(), init)),
        }
    }

    /// Gives a variant of the written model the workload that its scripts describe, if it has any.
    pub(super) fn translate_scripts(
        &self,
        variant: &mut Variant,
        layers: &[Layer],
    ) -> Result<(), InputError> {
        let (scripts, init) = (variant.scripts.clone(), variant.init.clone());
        if let (Some(file), []) =
            (layers.iter().rev().find_map(|it| it.init.as_ref()), &scripts[..])
        {
            let error = InputError::new("the tables of a workload are in its own file");
            return Err(self.source.blame(
                file,
                error.help("give scripts with --script, or a real build with --build"),
            ));
        }
        let Some(translate) = TRANSLATOR.get().filter(|_| !scripts.is_empty()) else {
            return if scripts.is_empty() {
                Ok(())
            } else {
                Err(InputError::new("scripts need a real build here"))
            };
        };
        if let Some((_, scale)) =
            layers.iter().flat_map(|it| &it.set).rfind(|it| it.0.text == SCALE.key)
        {
            self.source.check(scale, variant.set(SCALE.key, scale))?;
        }
        let scale = variant.settings.number(&SCALE) as u64;
        let (text, remarks) =
            translate(&Scripts { scripts: &scripts, init: init.as_ref(), scale })?;
        variant.workload_name = name_of(&scripts);
        variant.workload = read_workload(&Source::built_in(&variant.workload_name, &text))?;
        variant.remarks_on_scripts = remarks;
        Ok(())
    }

    fn scripts(&self, files: &[Scalar]) -> Result<Vec<Script>, InputError> {
        if let Some(surplus) = files.get(SCRIPTS_MAX) {
            return Err(self.source.blame(
                surplus,
                InputError::new(format!("pgbench takes at most {SCRIPTS_MAX} scripts")),
            ));
        }
        let weighted = |given: &Scalar| match given.text.rsplit_once('@') {
            Some((file, weight)) if !self.path_of(given, &given.text).is_file() => {
                let weight =
                    self.source.check(given, Scalar::new(weight).whole("weight", 1..=1_000_000))?;
                self.script(given, file, weight as u32)
            }
            _ => self.script(given, &given.text, 1),
        };
        files.iter().map(weighted).collect()
    }

    fn script(&self, given: &Scalar, file: &str, weight: u32) -> Result<Script, InputError> {
        let source = self.source.check(given, Source::read(&self.path_of(given, file)))?;
        Ok(Script { name: source.short_name(), text: source.text.replace("\r\n", "\n"), weight })
    }
}
