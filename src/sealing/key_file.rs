//! Reads the text files that hold keys, as editors, mail and other systems leave them.

use std::fs::File;
use std::path::Path;

use crate::io::files;
use crate::{At, Result, limits};

/// The bytes of a key file. It may be a link or a pipe, as dotfiles and password managers give it.
pub(super) fn bytes(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(File::open(path).at(path)?, path, limits::KEY_FILE_BYTES)
}

pub(super) fn text(path: &Path) -> Result<String> {
    Ok(decode(&bytes(path)?))
}

/// Keys are ASCII, so only a name or a comment can be in another encoding, and that does no harm.
pub(super) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The numbered lines that are neither blank nor comments, without padding.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// The same lines as one text, for the parsers of PEM.
pub(super) fn normalize(text: &str) -> String {
    lines(text).flat_map(|(_, line)| [line, "\n"]).collect()
}

/// Whether text holds a secret key, and so must never be quoted.
pub(super) fn is_secret(text: &str) -> bool {
    text.contains("PRIVATE KEY-----") || text.to_ascii_uppercase().contains("AGE-SECRET-KEY-")
}
