//! Names what git or an editor did to a package's file, which is then not the file that was hashed.

use std::io::{BufRead, BufReader, Read};

use super::BOM;

/// `message`, and its likely cause if the first line of `file` shows one.
pub(crate) fn explained(message: &str, file: impl Read) -> String {
    let mut line = Vec::new();
    // A file that cannot be read shows no cause.
    let _ = BufReader::new(file.take(1 << 20)).read_until(b'\n', &mut line);
    let cause = if line.starts_with(b"version https://git-lfs.") {
        "it is a Git LFS pointer, and git lfs pull fetches the file"
    } else if line.starts_with(BOM) {
        "it starts with a byte order mark, as if an editor had saved it"
    } else if line.ends_with(b"\r\n") {
        "its lines end in CRLF. If git did that, add a .gitattributes with \"* -text\" and check it out again"
    } else {
        return message.to_owned();
    };
    format!("{message}: {cause}")
}
