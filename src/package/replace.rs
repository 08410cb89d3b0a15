//! What an output may replace: nothing that it could not have written itself.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use super::loose::LooseFile;
use super::manifest::{MANIFEST, Manifest};
use super::{Format, names, snapshot_v2};
use crate::error::At;
use crate::files::{Attachment, FileReference, is_desktop_litter};
use crate::stream::{Discard, Intake, Rules};
use crate::{Control, Error, Reason, Result};

/// What was at an output's path when it was found fit to replace.
pub(crate) struct Occupant<'a> {
    target: &'a Path,
    format: Format,
    stamp: Option<(u64, SystemTime)>,
}

/// Fails unless `target` is absent, an empty folder, or an artifact of `format` and nothing else.
pub(crate) fn check<'a>(target: &'a Path, format: Format, control: &Control) -> Result<Occupant<'a>> {
    let stamp = stamp(target);
    check_content(target, format, control).map(|()| Occupant { target, format, stamp })
}

impl Occupant<'_> {
    /// The attachments that the old snapshot holds for these records.
    pub(crate) fn attachments(&self, records: &[FileReference]) -> Vec<Attachment> {
        let old = Some(self.target).filter(|_| !records.is_empty()).and_then(|folder| Manifest::read(folder).ok());
        let mut found = old.map(|old| old.attachments(self.target, records).attachments).unwrap_or_default();
        let is_inside = |path: &Path| {
            path.strip_prefix(self.target)
                .is_ok_and(|name| names::open_listed(self.target, &name.to_string_lossy()).is_ok())
        };
        found.retain(|attachment| is_inside(&attachment.path));
        found
    }

    /// For just before the swap: someone may have put something there meanwhile.
    pub(crate) fn check_again(&self, control: &Control) -> Result<()> {
        let is_same_file = self.stamp.is_some() && self.stamp == stamp(self.target);
        if is_same_file { Ok(()) } else { check_content(self.target, self.format, control) }
    }
}

/// The size and time of a file. They say nothing of what is deep in a folder.
fn stamp(target: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(target).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn check_content(target: &Path, format: Format, control: &Control) -> Result<()> {
    let occupied =
        |why: String| Err(Error::refuse(Reason::OutputOccupied, target, format!("not replaced, because {why}")));
    let metadata = match fs::metadata(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        metadata => metadata.at(target)?,
    };
    if format == Format::Jsonl {
        if !metadata.is_file() {
            return occupied("it is not a plain file".into());
        }
        if metadata.len() == 0 {
            return Ok(());
        }
        let rules = Rules::default();
        return match LooseFile::open(target).at(target)?.read(target, Intake::new(target, &Discard, &rules, control)) {
            Err(Error::Refused { .. }) => occupied("it does not read as memory records".into()),
            read => read.map(drop),
        };
    }
    if !metadata.is_dir() {
        return occupied("it is a file, and this output is a folder".into());
    }
    if std::env::current_dir().is_ok_and(|here| here == target) {
        return occupied("it is the current folder; name a folder inside it".into());
    }
    let manifest = match Manifest::read_any(target).map(|(manifest, _)| manifest) {
        Ok(manifest) if manifest.format != format => {
            return occupied(format!("it holds a snapshot of the format {}, not {format}", manifest.format));
        }
        Err(error @ Error::Refused { .. }) if error.reason() != Reason::MissingManifest => {
            return occupied("its manifest.json is damaged or another program's".into());
        }
        Err(Error::Refused { .. }) => None,
        manifest => Some(manifest?),
    };
    let is_ours = |name: &str| {
        manifest.as_ref().is_some_and(|manifest| {
            let is_side_file =
                format == Format::SnapshotV2 && [snapshot_v2::METADATA, snapshot_v2::ATTACHMENTS].contains(&name);
            name == MANIFEST || is_side_file || manifest.files.contains_key(name)
        })
    };
    match first_stranger(target, "", &is_ours)? {
        Some(name) => occupied(format!("it holds {name}, which is not part of a snapshot")),
        None => Ok(()),
    }
}

fn first_stranger(folder: &Path, prefix: &str, is_ours: &dyn Fn(&str) -> bool) -> Result<Option<String>> {
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let own_name = entry.file_name().to_string_lossy().into_owned();
        let (name, is_dir) = (format!("{prefix}{own_name}"), entry.file_type().at(folder)?.is_dir());
        let stranger = match (is_ours(&name), is_dir) {
            (true, true) => first_stranger(&entry.path(), &format!("{name}/"), is_ours)?,
            (true, false) => None,
            (false, _) => Some(name).filter(|_| is_dir || !is_desktop_litter(&own_name)),
        };
        if stranger.is_some() {
            return Ok(stranger);
        }
    }
    Ok(None)
}
