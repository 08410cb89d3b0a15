//! Checks the files that a manifest lists against their sizes and digests, for every format.
//!
//! A file is hashed as it is read, so a caller gets the very bytes that were checked. No unlisted file is opened.

use std::path::PathBuf;

use super::jsonl::blocks::Blocks;
use super::jsonl::lines::{self, Producer};
use super::manifest::Manifest;
use super::{Container, Format};
use crate::io::files::checkout;
use crate::io::{Digest, Ticket, files};
use crate::{Control, Error, Finding, Findings, Phase, Reason, Result, limits};

/// A package of any format, with its manifest.
pub(crate) struct ListedFiles {
    pub(super) container: Container,
    pub(super) manifest: Manifest,
    /// The listed files that exist.
    present: Vec<String>,
}

impl ListedFiles {
    /// Also returns a fault for each file that is missing, out of bounds or of the wrong size, in the order of names.
    pub(super) fn open(container: Container, manifest: Manifest) -> Result<(Self, Vec<Finding>)> {
        let (mut listed, mut faults) = (Self { container, manifest, present: Vec::new() }, Vec::new());
        for (name, entry) in &listed.manifest.files {
            match listed.container.file(name) {
                Ok(file) => {
                    listed.present.push(name.clone());
                    let size = file.len();
                    if size != entry.size {
                        let message = checkout::explained("the size does not match the manifest", file);
                        faults.push(listed.mismatch(name, Reason::SizeMismatch, message).values(entry.size, size));
                    }
                }
                Err(Error::Refused { first, .. }) => faults.push(*first),
                Err(error) => return Err(error),
            }
        }
        Ok((listed, faults))
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.present.iter().any(|present| present == name)
    }

    /// What to call a file in a message.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.container.path().join(name)
    }

    pub(super) fn begin_reading(&self, control: &Control) {
        let sizes = self.manifest.files.values().map(|entry| entry.size);
        control.begin(Phase::Reading, sizes.fold(0, u64::saturating_add));
    }

    /// Reads a plain JSONL file as [`lines::read`] does. Returns the fault if its digest is wrong.
    pub(crate) fn read_lines<W: Default>(
        &self,
        name: &str,
        control: &Control,
        handle: impl Fn(&mut W, &mut dyn Iterator<Item = (u64, &[u8])>, &Ticket<'_>) -> Result<()> + Sync,
    ) -> Result<Option<Finding>> {
        let path = self.path(name);
        let mut blocks = Blocks::new(&path, Box::new(self.container.file(name)?), false, false);
        let stats = lines::read(&mut blocks, Producer::Package, control, handle)?;
        Ok(stats.digest.and_then(|actual| self.check_digest(name, actual)))
    }

    /// The bytes of a small file, and the fault if its digest is wrong.
    pub(crate) fn read_whole(&self, name: &str, control: &Control) -> Result<(Vec<u8>, Option<Finding>)> {
        let bytes = self.container.read(name, limits::MANIFEST_BYTES)?;
        control.advance(bytes.len() as u64)?;
        let fault = self.check_digest(name, Digest::of(&bytes));
        Ok((bytes, fault))
    }

    /// Hashes every file but those that the caller has `read`.
    pub(crate) fn check_others(&self, read: &[&str], control: &Control) -> Result<Findings> {
        let mut faults = Findings::default();
        for name in self.present.iter().filter(|name| !read.contains(&name.as_str())) {
            let advance = |block: &[u8]| control.advance(block.len() as u64);
            let actual = files::copy_hashing(self.container.file(name)?, &self.path(name), advance, control)?;
            faults.extend(self.check_digest(name, actual));
        }
        Ok(faults)
    }

    pub(super) fn check_digest(&self, name: &str, actual: Digest) -> Option<Finding> {
        let declared = self.manifest.files.get(name).map_or("", |entry| &entry.sha256);
        let fault = || self.mismatch(name, Reason::DigestMismatch, "the SHA-256 does not match the manifest");
        (!actual.is(declared)).then(|| fault().values(declared, actual))
    }

    /// The same for the text of a gzip file.
    pub(super) fn check_unpacked_digest(&self, name: &str, actual: Digest) -> Option<Finding> {
        let declared = self.manifest.files.get(name)?.decompressed_sha256.as_ref()?;
        let message = "the SHA-256 of the unpacked text does not match the manifest";
        let fault = || self.mismatch(name, Reason::DecompressedDigestMismatch, message);
        (!actual.is(declared)).then(|| fault().values(declared, actual))
    }

    /// Snapshot v2 has one code for every file that does not match.
    fn mismatch(&self, name: &str, reason: Reason, message: impl Into<String>) -> Finding {
        let reason = if self.manifest.format == Format::SnapshotV2 { Reason::Mismatch } else { reason };
        Finding::new(reason, message).in_file(self.path(name))
    }
}
