//! A variant's choices, as a scenario file spells them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Variant;
use crate::base::files::ron_text;
use crate::base::numbers::significant;
use crate::machines::machine_file::SET_FOR_THIS_RUN;

impl Variant {
    /// Its machine, release, workload and extras. `folder` is where the file will lie.
    pub fn choices(&self, folder: &Path) -> BTreeMap<String, String> {
        let named = |name: &str, path: &Option<PathBuf>| {
            ron_text(&path.as_ref().map_or_else(|| name.to_owned(), |path| seen_from(folder, path)))
        };
        let mut choices = vec![
            ("machine", named(&self.sheet.name, &self.machine_path)),
            ("postgres", ron_text(&self.postgres)),
            ("workload", named(&self.workload_name, &self.workload_path)),
        ];
        choices.extend(
            (!self.added_extras.is_empty()).then(|| ("extras", ron_text(&self.added_extras))),
        );
        choices.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// What differs from its release and its machine.
    pub fn changes(&self) -> BTreeMap<String, String> {
        let settings = self.changed_settings().into_iter().map(|(setting, text)| {
            let key = if setting.key.contains('.') {
                ron_text(setting.key)
            } else {
                setting.key.to_owned()
            };
            (key, if text.parse::<f64>().is_ok() { text } else { ron_text(&text) })
        });
        let costs = self.sheet.costs.iter().filter(|(_, cost)| cost.origin == SET_FOR_THIS_RUN);
        settings.chain(costs.map(|(key, cost)| (key.clone(), significant(cost.value, 4)))).collect()
    }
}

/// A relative path, so that the folder can be moved. It never reads as a built-in name.
fn seen_from(folder: &Path, file: &Path) -> String {
    let [folder, file] = [&folder.join("."), file]
        .map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let path = pathdiff::diff_paths(&file, folder).unwrap_or(file).display().to_string();
    if path.ends_with(".ron") || path.contains(std::path::is_separator) {
        path
    } else {
        format!("./{path}")
    }
}
