//! Keeps the names that a manifest lists inside the package's folder.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use crate::finding::excerpt;
use crate::io::files;
use crate::{At, Error, Reason, Result, platform};

const ABSENT: [ErrorKind; 3] = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::InvalidFilename];

pub(crate) fn is_confined(name: &str) -> bool {
    let first = name.split('/').next().unwrap_or_default();
    !(first.is_empty()
        || first.contains(':')
        || name.contains(['\\', '\0'])
        || name.split('/').any(|part| part == ".."))
}

pub(super) fn confine(package: &Path, name: &str) -> Result<()> {
    if is_confined(name) { Ok(()) } else { Err(escape(package, name, "is not a relative path inside the package")) }
}

fn escape(package: &Path, name: &str, why: &str) -> Error {
    Error::refuse(Reason::PathEscape, package, format!("the name {:?} {why}", excerpt(name)))
}

/// A name without its empty and `.` parts.
pub(crate) fn plain(name: &str) -> String {
    Vec::from_iter(name.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
}

/// Opens a listed file. No part of its name may be a link, not even one that stays inside.
pub(crate) fn open_listed(folder: &Path, name: &str) -> Result<File> {
    confine(folder, name)?;
    let missing = |what: &str| Error::refuse(Reason::MissingFile, &folder.join(name), what);
    let mut path = folder.to_owned();
    let mut is_file = false;
    for part in name.split('/') {
        if !platform::is_plain_name(part) {
            return Err(missing("no file can have this name on this system"));
        }
        path.push(part);
        let kind = match fs::symlink_metadata(&path) {
            Err(error) if ABSENT.contains(&error.kind()) => return Err(missing("the file is missing")),
            metadata => metadata.at(&path)?.file_type(),
        };
        if kind.is_symlink() {
            return Err(escape(folder, name, "is a symbolic link"));
        }
        is_file = kind.is_file();
    }
    if is_file { files::open_regular(&path).at(&path) } else { Err(missing("this is not a plain file")) }
}
