//! Commands as a POSIX shell reads them, and programs on the `PATH`.

use std::path::{Path, PathBuf};

/// One word, whatever it holds.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=+@,".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// The first word of a command, as [`quote`] wrote it, and the rest.
pub(super) fn first_word(command: &str) -> (String, &str) {
    let (mut word, mut quote, mut characters) = (String::new(), None, command.trim_start().chars());
    while let Some(character) = characters.next() {
        match (character, quote) {
            (' ', None) => break,
            ('\\', None) => word.extend(characters.next()),
            ('\'' | '"', None) => quote = Some(character),
            _ if Some(character) == quote => quote = None,
            _ => word.push(character),
        }
    }
    (word, characters.as_str())
}

/// A relative entry of the `PATH` is passed over: it would find a program inside the repository.
pub(super) fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let file = Path::new(name).with_extension(std::env::consts::EXE_EXTENSION);
    folders.map(|folder| folder.join(&file)).find(|program| crate::platform::is_executable(program))
}
