//! The code that a record links to: its digest, and whether it is still the same.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use super::View;
use crate::format::Confinement;
use crate::format::files::reference;
use crate::format::typed::{Details, RecordKind, Standing, symbol};
use crate::io::{Digest, files};
use crate::{At, Reason, Result, limits};

/// The digests of code by path and symbol, or why there is none.
type Digests = HashMap<(String, String), Result<String, String>>;

/// The code as it is now. Each place is read once, when it is first asked for.
#[derive(Default)]
pub(super) struct Code {
    root: PathBuf,
    digests: Mutex<Digests>,
}

impl Code {
    pub(super) fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), ..Self::default() }
    }
}

impl View {
    /// How the code of a code link differs from what was linked.
    pub(super) fn code_fault(&self, index: usize) -> Result<Option<(Reason, String)>> {
        let Details { path, symbol, digest: linked, .. } = self.entry(index)?.details;
        let (place, mut digests) = ((path.clone(), symbol.clone()), self.code.digests.lock());
        if !digests.contains_key(&place) {
            digests.insert(place.clone(), digest(&self.code.root, &path, &symbol)?);
        }
        Ok(match &digests[&place] {
            Ok(now) if *now == linked => None,
            Ok(_) if symbol.is_empty() => {
                Some((Reason::CodeChanged, format!("{path} has changed since it was linked")))
            }
            Ok(_) => Some((Reason::CodeChanged, format!("{symbol} in {path} has changed since it was linked"))),
            Err(why) => Some((Reason::CodeMissing, format!("the code is missing: {why}"))),
        })
    }

    /// A code link is current only while its code is known to be the same.
    pub(super) fn standing(&self, index: usize) -> Standing {
        let mut standing = self.node(index).standing(self.now);
        if standing.current && standing.kind == RecordKind::CodeLink {
            standing.current = matches!(self.code_fault(index), Ok(None));
        }
        standing
    }
}

/// The digest, or why there is none. CRLF counts as LF, since git may check out either.
pub(super) fn digest(root: &Path, path: &str, symbol: &str) -> Result<Result<String, String>> {
    let opened = Confinement::new(root, &[])?.resolve(path).and_then(|real| Ok(files::open_regular(&real)?));
    let file = match opened {
        Ok(file) => file,
        Err(reference::Problem::Unreadable(error)) if error.kind() == std::io::ErrorKind::NotFound => {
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
