//! The files of `hotmem-handoff-v1`. Each listed file is hashed as it is read, and no other is opened.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::jsonl::blocks::Blocks;
use super::jsonl::lines;
use super::manifest::{self, FileEntry, Files, MANIFEST, Manifest};
use super::verify::{check_size, wrong_digest};
use super::{Container, Format};
use crate::io::digest::Digest;
use crate::io::files::{self, Span};
use crate::io::parallel::Ticket;
use crate::{Control, Error, Finding, Findings, Phase, Reason, Result, limits};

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
    let (logical_id, created_at, v2, warnings) = Default::default();
    Ok(Manifest { format: Format::Handoff, files, record_count: 0, logical_id, created_at, v2, warnings })
}

fn open_sized(container: &Container, name: &str, entry: &FileEntry) -> Result<Span> {
    let file = container.file(name)?;
    check_size(&file, &container.path().join(name), entry, Format::Handoff).map_or(Ok(file), |fault| Err(fault.into()))
}

/// A handoff whose listed files are all there at the right size.
pub(crate) struct Folder {
    container: Container,
    unread: BTreeMap<String, FileEntry>,
    damage: Findings,
}

impl Folder {
    /// Also returns the text of the manifest.
    pub(crate) fn open(container: Container, control: &Control) -> Result<(Self, String)> {
        let (manifest, text) = Manifest::read_any(&container)?;
        if manifest.format != Format::Handoff {
            let (message, hint) = match manifest.format {
                Format::Delta => ("this is a delta", "use hotmem verify, inspect or delta apply"),
                _ => ("this is a snapshot", "use hotmem verify, inspect or hydrate, without handoff"),
            };
            return Err(Error::refuse_with_hint(Reason::UnsupportedFormat, container.path(), message, hint));
        }
        for (name, entry) in &manifest.files {
            open_sized(&container, name, entry)?;
        }
        control.begin(Phase::Reading, manifest.files.values().map(|entry| entry.size).sum());
        Ok((Self { container, unread: manifest.files, damage: Findings::default() }, text))
    }

    pub(crate) fn lists(&self, name: &str) -> bool {
        self.unread.contains_key(name)
    }

    /// Hands the file to `read`, which returns the digest of what it has read.
    fn consume(&mut self, name: &str, read: impl FnOnce(&Path, Span, u64) -> Result<Option<Digest>>) -> Result<()> {
        let unlisted = || {
            Error::refuse(Reason::MissingFile, &self.container.path().join(MANIFEST), format!("{name} is not listed"))
        };
        let (entry, path) = (self.unread.remove(name).ok_or_else(unlisted)?, self.container.path().join(name));
        let actual = read(&path, open_sized(&self.container, name, &entry)?, entry.size)?;
        self.damage.extend(
            actual.and_then(|actual| wrong_digest(&path, Reason::DigestMismatch, "SHA-256", &entry.sha256, actual)),
        );
        Ok(())
    }

    /// As [`lines::read`].
    pub(crate) fn read_lines<W: Default>(
        &mut self,
        name: &str,
        control: &Control,
        handle: impl Fn(&mut W, &mut dyn Iterator<Item = (u64, &[u8])>, &Ticket<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        self.consume(name, |path, file, _| {
            let mut blocks = Blocks::new(path, Box::new(file), false, false);
            Ok(lines::read(&mut blocks, lines::Producer::Package, control, handle)?.digest)
        })
    }

    pub(crate) fn read_whole(&mut self, name: &str, control: &Control) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.consume(name, |path, file, size| {
            if size > limits::MANIFEST_BYTES as u64 {
                return Err(files::too_large(path, limits::MANIFEST_BYTES));
            }
            let keep = |block: &[u8]| {
                bytes.extend_from_slice(block);
                control.advance(block.len() as u64)
            };
            files::copy_hashing(file, path, keep, control).map(Some)
        })?;
        Ok(bytes)
    }

    /// Hashes the files that nobody has read, and returns what is wrong with any.
    pub(crate) fn finish(mut self, control: &Control) -> Result<Findings> {
        for name in Vec::from_iter(self.unread.keys().cloned()) {
            let count = |block: &[u8]| control.advance(block.len() as u64);
            self.consume(&name, |path, file, _| files::copy_hashing(file, path, count, control).map(Some))?;
        }
        Ok(self.damage)
    }
}
