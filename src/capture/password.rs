//! libpq's password file.

use std::path::Path;

use crate::base::terminal;

/// `wanted` is the host, the port, the database and the user.
pub(super) fn look_up(file: &Path, mut wanted: [&str; 4]) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        terminal::tell(&format!(
            "warning: others may read {}, so it is not used. Give it mode 0600.",
            file.display()
        ));
        return None;
    }
    let host = wanted[0];
    let names = [Some(host), host.starts_with('/').then_some("localhost")];
    text.lines().filter(|line| !line.starts_with('#')).map(fields).find_map(|fields| {
        let is_match = names.into_iter().flatten().any(|name| {
            wanted[0] = name;
            fields.iter().zip(wanted).all(|(field, value)| field == "*" || field == value)
        });
        fields.into_iter().nth(4).filter(|_| is_match)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
