//! The files of `hotmem-handoff-v1`.

use serde::Deserialize;

use super::manifest::{self, Files, Manifest};
use super::{Container, Format, ListedFiles};
use crate::io::Digest;
use crate::{Control, Error, Finding, Reason, Result};

pub(crate) const FORMAT: &str = "hotmem-handoff-v1";
pub(crate) const ENTRIES: &str = "session.jsonl";
pub(crate) const BRIEF: &str = "resume-brief.json";

/// The part of the manifest that is about files.
pub(crate) fn read(text: &str) -> Result<Manifest, Box<Finding>> {
    #[derive(Deserialize)]
    struct Declared {
        #[serde(default)]
        files: Files,
    }
    let Declared { files } = manifest::parse(text, Reason::InvalidFileEntry)?;
    if files.values().any(|entry| Digest::from_hex(&entry.sha256).is_none()) {
        return Err(Box::new(Finding::new(Reason::InvalidFileEntry, "a sha256 is not 64 lowercase hex digits")));
    }
    Ok(Manifest::new(Format::Handoff, files, 0))
}

/// A handoff whose listed files are all there at the right size, and the text of its manifest.
pub(crate) fn open(container: Container, control: &Control) -> Result<(ListedFiles, String)> {
    let (manifest, text) = Manifest::read_any(&container)?;
    if manifest.format != Format::Handoff {
        let (message, hint) = match manifest.format {
            Format::Delta => ("this is a delta", "use hotmem verify, inspect or delta apply"),
            _ => ("this is a snapshot", "use hotmem verify, inspect or hydrate, without handoff"),
        };
        return Err(Error::refuse_with_hint(Reason::UnsupportedFormat, container.path(), message, hint));
    }
    let (files, faults) = ListedFiles::open(container, manifest)?;
    if let Some(fault) = faults.into_iter().next() {
        return Err(fault.into());
    }
    files.begin_reading(control);
    Ok((files, text))
}
