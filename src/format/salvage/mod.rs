//! Recovers what is intact in a damaged folder, archive or JSONL file. Nothing here is verified.
//!
//! Each layer is taken off as far as it goes: encryption, gzip, tar, and gzip again. Every line
//! that is then a record, with a text that fits its hash, is recovered.

mod archive;
mod bytes;
mod layers;
mod records;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use self::bytes::Bytes;
use super::container::input::{package_folder_of, spool};
use super::files::reference::{Attachment, FileReference};
use super::jsonl::{gzip, values};
use super::manifest::Manifest;
use super::pipeline::{Intake, Sink, Verified};
use super::record::tombstone::Tombstone;
use super::snapshot_v2::ATTACHMENTS;
use super::{Container, Format, PAYLOAD, PAYLOAD_GZ, tombstones};
use crate::error::unless_refused;
use crate::io::{CancellableFile, Digest, Span, files, pipe, relay, zip};
use crate::platform::Access;
use crate::sealing::{PIPE, Trust, decrypt};
use crate::{At, Control, Error, Finding, Reason, Result, platform};

/// What is left of a package or a JSONL file.
pub(crate) struct DamagedSource {
    /// For a JSONL file, an archive without members.
    pub(crate) container: Container,
    /// The file that line numbers refer to.
    pub(crate) file: PathBuf,
    text: Bytes,
    /// False for a JSONL file.
    is_package: bool,
    /// `None` if it is gone or unreadable.
    manifest: Option<Manifest>,
}

impl DamagedSource {
    /// `None` for a source that has no lines to recover: a bundle, a JSON array, a zip archive, or nothing at all.
    pub(crate) fn open(path: &Path, trust: &Trust, control: &Control) -> Result<Option<Self>> {
        let is_stdin = trust.stdin && path == Path::new(PIPE);
        if is_stdin && io::stdin().is_terminal() || !is_stdin && !path.exists() {
            return Ok(None);
        }
        if !is_stdin && path.is_dir() {
            return Self::in_folder(path, control);
        }
        if let Some(folder) = package_folder_of(path) {
            return Self::in_folder(folder, control);
        }
        let file = if is_stdin { platform::duplicate(io::stdin()) } else { File::open(path) };
        let file = file.and_then(|file| CancellableFile::new(file, control)).at(path)?;
        let is_pipe = is_stdin || !file.is_regular;
        let file = if is_pipe {
            spool(|write| relay::copy(file, path, write, control)).map_err(pipe::explain(control))?
        } else {
            file.file
        };
        let bytes = Bytes::unchecked(Span::of(file).at(path)?, path);
        let head = bytes.read(0, 64 << 10)?;
        let is_utf16 = head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff");
        if !is_pipe && (is_utf16 || zip::is_zip(&head) || values::is_laid_out_freely(&head)) {
            return Ok(None);
        }
        let is_encrypted = decrypt::is_encrypted(&head);
        let access = if is_pipe || is_encrypted { Access::OWNER_ONLY } else { Access::to(path).at(path)? };
        let bytes = if is_encrypted { layers::decrypt(&bytes, trust, control)? } else { bytes };
        let is_named_gzip = files::has_extension(path, &["gz", "tgz"]) && !head.starts_with(b"{");
        let is_gzip = is_named_gzip || bytes.read(0, 2)? == gzip::MAGIC;
        let bytes = if is_gzip { layers::unpack(&bytes, control)? } else { bytes };
        let archive = archive::find_members(&bytes, control)?;
        let is_package = archive.is_some();
        let (payload, members) = archive.unwrap_or((bytes, BTreeMap::new()));
        let container = Container::without_manifest(path, Some((members, access)));
        let manifest = read_manifest(&container)?;
        Ok(Some(Self {
            container,
            file: path.to_owned(),
            text: layers::text_of(payload, control)?,
            is_package,
            manifest,
        }))
    }

    fn in_folder(path: &Path, control: &Control) -> Result<Option<Self>> {
        let mut names = vec![PAYLOAD, PAYLOAD_GZ];
        names.retain(|name| fs::symlink_metadata(path.join(name)).is_ok());
        let Some(&first) = names.first() else { return Ok(None) };
        let container = Container::without_manifest(path, None);
        let manifest = read_manifest(&container)?;
        let is_listed = |name: &&str| manifest.as_ref().is_some_and(|manifest| manifest.files.contains_key(*name));
        let name = names.into_iter().find(is_listed).unwrap_or(first);
        let file = path.join(name);
        let text = layers::text_of(Bytes::unchecked(container.file(name)?, &file), control)?;
        Ok(Some(Self { container, file, text, is_package: true, manifest }))
    }

    pub(crate) fn format(&self) -> Format {
        self.manifest.as_ref().map_or(Format::Jsonl, |manifest| manifest.format)
    }

    pub(crate) fn read<S: Sink>(mut self, intake: Intake<'_, S>) -> Result<Verified> {
        let manifest = self.manifest.as_ref();
        let digest = files::copy_hashing(self.text.span(), &self.file, files::discard, intake.control)?;
        let mut listed = manifest.iter().flat_map(|manifest| manifest.files.values());
        let is_whole = listed.any(|entry| digest.is(entry.decompressed_sha256.as_ref().unwrap_or(&entry.sha256)));
        if is_whole {
            self.text.unverified.clear();
        }
        let found = records::read(&self.text, self.format(), &intake)?;
        if found.lines == 0 && !is_whole {
            return Err(Error::refuse(Reason::NoValidRecords, &self.file, "nothing in it reads as a record"));
        }
        let count = if is_whole { Some(found.lines) } else { manifest.map(|manifest| manifest.record_count) };
        let message = match count {
            None => "no manifest tells how many records there were, so more may be missing".to_owned(),
            Some(count) => format!("it had {count} records, and was salvaged without being verified"),
        };
        intake.note([Finding::new(Reason::Salvaged, message)]);
        self.offer_tombstones(&intake)?;
        let attachments = self.attachments(&found.files, &intake);
        intake.finish_salvage(count, attachments)
    }

    /// Takes every line that parses: a damaged tombstone matches no memory, and does no harm.
    fn offer_tombstones<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<()> {
        let path = self.container.path().join(tombstones::FILE);
        let (mut found, mut digest) = (Vec::new(), None);
        let listed = self.manifest.as_ref().map(|manifest| manifest.files.get(tombstones::FILE));
        let is_unlisted = matches!(listed, Some(None));
        if !is_unlisted && let Ok(file) = self.container.file(tombstones::FILE) {
            digest = Some(files::copy_hashing(file.clone(), &path, files::discard, intake.control)?);
            records::each_line(&Bytes::unchecked(file, &path), intake.control, |line| {
                found.extend(serde_json::from_slice::<Tombstone>(line.bytes));
                Ok(())
            })?;
        }
        if listed.flatten().is_some_and(|entry| !digest.is_some_and(|digest| digest.is(&entry.sha256))) {
            let message = "tombstones are gone or damaged, so an older backup can bring forgotten memories back";
            intake.note([Finding::new(Reason::NotRescued, message).in_file(path)]);
        }
        if self.is_package && self.manifest.is_none() && digest.is_none() {
            let message =
                "any tombstones are lost with the manifest, so an older backup can bring forgotten memories back";
            intake.note([Finding::new(Reason::Salvaged, message)]);
        }
        intake.offer_tombstones(found);
        Ok(())
    }

    /// The intact attachments, found through the manifest or else by the record's checksum.
    fn attachments<S: Sink>(&self, references: &[FileReference], intake: &Intake<'_, S>) -> Vec<Attachment> {
        let listed = self.manifest.iter().flat_map(|its| its.attachments(&self.container, references).attachments);
        let listed: HashMap<_, _> = listed.map(|found| (found.reference.id, found.digest)).collect();
        let mut intact = Vec::new();
        for reference in references {
            let by_checksum = || Digest::from_hex(reference.checksum.trim_start_matches("sha256:"));
            let Some(digest) = listed.get(&reference.id).copied().or_else(by_checksum) else { continue };
            let name = format!("{ATTACHMENTS}/{digest}");
            let member = self.container.file(&name).ok();
            let is_there = member.is_some();
            let attachment =
                Attachment { reference: reference.clone(), path: self.container.path().join(name), digest, member };
            if is_there && attachment.is_intact(intake.control) {
                intact.push(attachment);
            } else if is_there || listed.contains_key(&reference.id) {
                let message = format!("the attached bytes of {} are gone or damaged", reference.uri);
                intake.note([Finding::new(Reason::NotRescued, message).about(&reference.id)]);
            }
        }
        intact
    }
}

/// A delta or a handoff is refused: it is no backup, and its sender can make it again.
fn read_manifest(container: &Container) -> Result<Option<Manifest>> {
    let readable = container.clone().with_manifest().and_then(|whole| Manifest::read_any(&whole).map(|_| whole));
    unless_refused(readable)?.as_ref().map(Manifest::read).transpose()
}
