//! Rescues what is intact in a damaged folder, archive or JSONL file. Nothing here is verified.
//!
//! Each layer is taken off as far as it goes: encryption, gzip, tar, and gzip again. Every line
//! that is then a record, with a text that fits its hash, is rescued.

mod archive;
mod bytes;
mod layers;
mod records;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use self::bytes::Bytes;
use super::container::input::{has_package_manifest, spool};
use super::container::names;
use super::files::reference::{Attachment, FileReference};
use super::jsonl::{gzip, values};
use super::manifest::Manifest;
use super::pipeline::{Intake, Sink, Verified};
use super::record::tombstone::Tombstone;
use super::snapshot_v2::ATTACHMENTS;
use super::{Container, Format, MANIFEST, PAYLOAD, PAYLOAD_GZ, tombstones};
use crate::error::At;
use crate::io::digest::Digest;
use crate::io::files::{self, Span};
use crate::io::pipe::{self, Patient};
use crate::io::relay;
use crate::platform::{self, Access};
use crate::sealing::decrypt;
use crate::sealing::options::{PIPE, Signature, SignatureState, Trust};
use crate::sealing::signing::SIGNATURE;
use crate::{Control, Error, Finding, Reason, Result};

/// What is left of a package or a JSONL file.
pub(crate) struct Remains {
    pub(crate) format: Format,
    /// The file that line numbers refer to.
    pub(crate) file: PathBuf,
    pub(crate) access: Access,
    pub(crate) signature: Signature,
    path: PathBuf,
    text: Bytes,
    /// The members, if it is an archive.
    members: Option<BTreeMap<String, Span>>,
    /// `None` if it is gone or unreadable.
    manifest: Option<(Container, Manifest)>,
}

impl Remains {
    /// `None` for a source that has no lines to rescue: a bundle, a JSON array, or nothing at all.
    pub(crate) fn open(path: &Path, trust: &Trust, control: &Control) -> Result<Option<Self>> {
        let is_stdin = trust.stdin && path == Path::new(PIPE);
        let is_part = [MANIFEST, PAYLOAD, PAYLOAD_GZ, SIGNATURE].iter().any(|part| path.ends_with(part));
        if is_stdin && io::stdin().is_terminal() || !is_stdin && !path.exists() {
            return Ok(None);
        }
        if !is_stdin && path.is_dir() {
            return Self::in_folder(path, control);
        }
        if is_part && has_package_manifest(files::folder_of(path)) {
            return Self::in_folder(files::folder_of(path), control);
        }
        let file = if is_stdin { platform::duplicate(io::stdin()) } else { File::open(path) };
        let file = file.and_then(|file| Patient::new(file, control)).at(path)?;
        let is_pipe = is_stdin || !file.is_regular;
        let file = match is_pipe {
            true => spool(|write| relay::copy(file, path, write, control)).map_err(pipe::explain(control))?,
            false => file.file,
        };
        let bytes = Bytes::unchecked(Span::of(file).at(path)?, path);
        let head = bytes.read(0, 64 << 10)?;
        let is_utf16 = head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff");
        if !is_pipe && (is_utf16 || values::is_laid_out_freely(&head)) {
            return Ok(None);
        }
        let is_encrypted = decrypt::is_encrypted(&head);
        let access = if is_pipe || is_encrypted { Access::OWNER_ONLY } else { Access::to(path).at(path)? };
        let bytes = if is_encrypted { layers::decrypt(&bytes, trust, control)? } else { bytes };
        let is_named_gzip = files::has_extension(path, &["gz", "tgz"]) && !head.starts_with(b"{");
        let is_gzip = is_named_gzip || bytes.read(0, 2)? == gzip::MAGIC;
        let bytes = if is_gzip { layers::unpack(&bytes, control)? } else { bytes };
        Self::in_file(path, bytes, access, control).map(Some)
    }

    fn in_folder(path: &Path, control: &Control) -> Result<Option<Self>> {
        let has = |name: &str| fs::symlink_metadata(path.join(name)).is_ok();
        let Some(name) = [PAYLOAD, PAYLOAD_GZ].into_iter().find(|name| has(name)) else { return Ok(None) };
        let manifest = read_manifest(Container::in_folder(path))?;
        let is_listed = |name: &&str| manifest.as_ref().is_some_and(|(_, its)| its.files.contains_key(*name));
        let name = [PAYLOAD, PAYLOAD_GZ].into_iter().filter(|name| has(name)).find(is_listed).unwrap_or(name);
        let file = path.join(name);
        let payload = Bytes::unchecked(Span::of(names::open_listed(path, name)?).at(&file)?, &file);
        Ok(Some(Self {
            format: manifest.as_ref().map_or(Format::Jsonl, |(_, manifest)| manifest.format),
            access: Access::to(&file).at(&file)?,
            signature: unchecked_signature(has(SIGNATURE)),
            text: layers::text_of(payload, control)?,
            path: path.to_owned(),
            members: None,
            file,
            manifest,
        }))
    }

    fn in_file(path: &Path, bytes: Bytes, access: Access, control: &Control) -> Result<Self> {
        let (payload, members) = match archive::take_apart(&bytes, control)? {
            Some((payload, members)) => (payload, Some(members)),
            None => (bytes, None),
        };
        let container = members.clone().map(|members| Container::in_archive(path, members, access));
        let manifest = container.map(read_manifest).transpose()?.flatten();
        Ok(Self {
            format: manifest.as_ref().map_or(Format::Jsonl, |(_, manifest)| manifest.format),
            signature: unchecked_signature(members.as_ref().is_some_and(|members| members.contains_key(SIGNATURE))),
            text: layers::text_of(payload, control)?,
            file: path.to_owned(),
            path: path.to_owned(),
            access,
            members,
            manifest,
        })
    }

    pub(crate) fn read<S: Sink>(mut self, intake: Intake<'_, S>) -> Result<Verified> {
        let manifest = self.manifest.as_ref().map(|(_, manifest)| manifest);
        let digest = files::copy_hashing(self.text.span(), &self.file, files::discard, intake.control)?;
        let mut listed = manifest.iter().flat_map(|manifest| manifest.files.values());
        let is_whole = listed.any(|entry| digest.is(entry.decompressed_sha256.as_ref().unwrap_or(&entry.sha256)));
        if is_whole {
            self.text.doubted.clear();
        }
        let found = records::read(&self.text, self.format, &intake)?;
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

    fn side_file(&self, name: &str) -> Option<Span> {
        match &self.members {
            Some(members) => members.get(name).cloned(),
            None if self.path.is_dir() => Span::of(names::open_listed(&self.path, name).ok()?).ok(),
            None => None,
        }
    }

    /// A damaged tombstone matches no memory, so each line that reads as one is taken.
    fn offer_tombstones<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<()> {
        let path = self.path.join(tombstones::FILE);
        let (mut found, mut digest) = (Vec::new(), None);
        let listed = self.manifest.as_ref().map(|(_, manifest)| manifest.files.get(tombstones::FILE));
        if let Some(file) = self.side_file(tombstones::FILE).filter(|_| !matches!(listed, Some(None))) {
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
        intake.offer_tombstones(found);
        Ok(())
    }

    /// Those that the manifest lists, or else that are named as a record's checksum, if they are intact.
    fn attachments<S: Sink>(&self, references: &[FileReference], intake: &Intake<'_, S>) -> Vec<Attachment> {
        let listed =
            self.manifest.iter().flat_map(|(container, its)| its.attachments(container, references).attachments);
        let listed: HashMap<_, _> = listed.map(|found| (found.reference.id, found.digest)).collect();
        let mut intact = Vec::new();
        for reference in references {
            let by_checksum = || Digest::from_hex(reference.checksum.trim_start_matches("sha256:"));
            let Some(digest) = listed.get(&reference.id).copied().or_else(by_checksum) else { continue };
            let name = format!("{ATTACHMENTS}/{digest}");
            let member = self.side_file(&name);
            let is_there = member.is_some();
            let attachment = Attachment { reference: reference.clone(), path: self.path.join(name), digest, member };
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
fn read_manifest(container: Result<Container>) -> Result<Option<(Container, Manifest)>> {
    match container.and_then(|container| Ok((Manifest::read_any(&container)?.0, container))) {
        Ok((_, container)) => Manifest::read(&container).map(|manifest| Some((container, manifest))),
        Err(Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

fn unchecked_signature(is_signed: bool) -> Signature {
    let signature = if is_signed { SignatureState::NotChecked } else { SignatureState::Unsigned };
    Signature { signature, ..Signature::default() }
}
