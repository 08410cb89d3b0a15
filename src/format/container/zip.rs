//! Finds the files of a package in a zip archive. They are unpacked end to end into one nameless file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use super::archive::{self, Files};
use super::names;
use crate::finding::excerpt;
use crate::format::{MANIFEST, bundle};
use crate::io::zip::{self, Kind, Zip};
use crate::io::{Span, files};
use crate::{At, Control, Error, Reason, Result, limits};

/// Holds a zip archive to the rules of a tar archive.
pub(super) fn index(file: File, path: &Path, control: &Control) -> Result<Files> {
    let whole = Span::of(file).at(path)?;
    let (mut contents, mut name_bytes) = (BTreeMap::new(), 0);
    let mut budget = limits::expansion_budget(whole.len());
    Zip::open(whole.clone(), path, Reason::CorruptArchive, &mut budget)?.each_member(control, |member| {
        let refuse = |reason, why: &str| {
            Err(Error::refuse(reason, path, format!("the member {:?} {why}", excerpt(&member.name))))
        };
        name_bytes += member.name.len();
        if contents.len() >= limits::ARCHIVE_MEMBERS || name_bytes > limits::MANIFEST_BYTES {
            return Err(Error::refuse(Reason::LimitExceeded, path, "the archive has too many members"));
        }
        if member.kind == Kind::Irregular || !archive::is_relative(&member.name) {
            return refuse(Reason::PathEscape, "is a link, or has no relative path inside the package");
        }
        let content = (member.kind == Kind::File).then_some(member.content);
        match contents.insert(names::plain(&member.name), content) {
            Some(_) => refuse(Reason::RepeatedMember, "is there twice"),
            None => Ok(()),
        }
    })?;
    // An archive of anything else may hold gigabytes.
    let mut own_names = contents.keys().filter_map(|name| name.rsplit('/').next());
    if !own_names.any(|name| name == MANIFEST || bundle::is_body(name)) {
        return Ok(Files::default());
    }

    let (mut unpacked, folder) = files::nameless()?;
    let mut ranges = Vec::new();
    for (name, content) in contents {
        let start = unpacked.stream_position().at(&folder)?;
        if let Some(content) = content {
            let mut bytes = content.open(&whole, &path.join(&name))?;
            io::copy(&mut bytes, &mut unpacked)
                .map_err(|error| zip::unreadable(path, Reason::CorruptArchive, error))?;
        }
        ranges.push((name, content.map(|content| (start, content.size))));
        control.check()?;
    }
    let unpacked = Span::of(unpacked).at(&folder)?;
    let with_span = |(name, range): (_, Option<_>)| (name, range.map(|(start, size)| unpacked.part(start, size)));
    Files::below_top(&ranges.into_iter().map(with_span).collect(), path)
}
