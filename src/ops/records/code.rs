//! The digest of a file or symbol that a record links to.

use std::io::Read;
use std::path::Path;

use sha2::{Digest as _, Sha256};

use crate::error::At;
use crate::files::{self, Confinement};
use crate::record::identity::Digest;
use crate::typed::symbol;
use crate::{Result, limits};

/// The digest, or why there is none. CRLF counts as LF, since git may check out either.
pub(super) fn digest(root: &Path, path: &str, symbol: &str) -> Result<Result<String, String>> {
    let opened = Confinement::new(root, &[])?.resolve(path).and_then(|real| Ok(files::open_regular(&real)?));
    let file = match opened {
        Ok(file) => file,
        Err(files::Problem::Unreadable(error)) if error.kind() == std::io::ErrorKind::NotFound => {
            return Ok(Err(format!("there is no file {path}")));
        }
        Err(problem) => return Ok(Err(format!("{path} {problem}"))),
    };
    if file.metadata().at(Path::new(path))?.len() > limits::LINE_BYTES as u64 {
        return Ok(Err(format!("{path} is larger than {} bytes", limits::LINE_BYTES)));
    }
    let mut bytes = Vec::new();
    (&file).read_to_end(&mut bytes).at(Path::new(path))?;
    let mut hasher = Sha256::new();
    if symbol.is_empty() {
        let rest = memchr::memmem::find_iter(&bytes, b"\r\n").fold(0, |from, at| {
            hasher.update(&bytes[from..at]);
            at + 1
        });
        hasher.update(&bytes[rest..]);
    } else {
        match symbol::definition(&encoding_rs::UTF_8.decode(&bytes).0, symbol) {
            Some(text) => hasher.update(text),
            None => return Ok(Err(format!("{path} has no definition of {symbol}"))),
        }
    }
    Ok(Ok(Digest::from(hasher).to_string()))
}
