//! What an output may replace: nothing that it could not have written itself.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use age::secrecy::{ExposeSecret, SecretString};

use super::archive;
use super::output::OutputKind;
use crate::error::unless_refused;
use crate::format::files::reference::{Attachment, FileReference};
use crate::format::jsonl::gzip;
use crate::format::jsonl::loose::LooseFile;
use crate::format::manifest::{MANIFEST, Manifest};
use crate::format::pipeline::{Discard, Intake, Rules};
use crate::format::record::json;
use crate::format::record::tombstone::Tombstone;
use crate::format::summary::SnapshotSummary;
use crate::format::{Container, Format, PAYLOAD, PAYLOAD_GZ, snapshot_v2, tombstones};
use crate::io::files::{is_desktop_metadata, with_slashes};
use crate::io::{Span, Stamp, files};
use crate::sealing::encrypt::Encryption;
use crate::sealing::{Encrypted, Prompt, SIGNATURE, SignatureState, Trust, encrypt};
use crate::{At, Control, Error, Reason, Result, limits};

/// What was at an output's path when it was found fit to replace.
pub(crate) struct ExistingOutput {
    pub(crate) target: PathBuf,
    /// The format, kind and passphrase of the new output.
    format: Format,
    kind: OutputKind,
    passphrase: Option<SecretString>,
    stamp: Option<Stamp>,
    package: Option<Container>,
    pub(crate) backup: Option<Backup>,
    pub(crate) is_signed: bool,
    pub(crate) is_redacted: bool,
}

/// The old snapshot, as far as a new one can be compared with it. hotmem 0.3.0 wrote no summary.
pub(crate) enum Backup {
    Readable { payload: Span, is_gzip: bool, count: u64 },
    Encrypted { summary: Option<SnapshotSummary>, size: u64, has_attachments: bool },
}

/// [`ExistingOutput::new`] for a folder or a JSONL file.
pub(crate) fn check(target: &Path, format: Format, control: &Control) -> Result<ExistingOutput> {
    ExistingOutput::new(target, format, OutputKind::Bare, None, control)
}

impl ExistingOutput {
    /// Fails unless `target` is absent, empty, or an output of this format and kind and nothing else.
    pub(super) fn new(
        target: &Path,
        format: Format,
        kind: OutputKind,
        encryption: Option<&Encryption>,
        control: &Control,
    ) -> Result<Self> {
        let passphrase = if let Some(Encryption::Passphrase(known)) = encryption { Some(known.clone()) } else { None };
        let (target, stamp) = (target.to_owned(), stamp(target));
        let (package, backup, is_signed, is_redacted) = Default::default();
        let mut existing = Self { target, format, kind, passphrase, stamp, package, backup, is_signed, is_redacted };
        existing.read(control).map(|()| existing)
    }

    /// The attachments that the old snapshot holds for these records.
    pub(crate) fn attachments(&self, records: &[FileReference]) -> Vec<Attachment> {
        let Some(old) = self.package.as_ref().filter(|_| !records.is_empty()) else { return Vec::new() };
        let mut found = Manifest::read(old).map(|its| its.attachments(old, records).attachments).unwrap_or_default();
        let is_inside =
            |path: &Path| path.strip_prefix(&self.target).is_ok_and(|name| old.file(&with_slashes(name)).is_ok());
        found.retain(|attachment| is_inside(&attachment.path));
        found
    }

    pub(crate) fn is_of_store(&self, store_id: Option<&str>) -> Result<bool> {
        let manifest = self.package.as_ref().map(Container::manifest_text).transpose()?;
        Ok(manifest.is_some_and(|text| json::member(&text, "store_id").and_then(json::string).as_deref() == store_id))
    }

    /// What the old snapshot has forgotten, if it is of another store than `store_id`. Its own store may revive a memory.
    pub(crate) fn tombstones_of_other_store(
        &self,
        store_id: Option<&str>,
        control: &Control,
    ) -> Result<Vec<Tombstone>> {
        let Some(old) = &self.package else { return Ok(Vec::new()) };
        let is_same_store = self.is_of_store(store_id)?;
        match old.file(tombstones::FILE) {
            Ok(file) if !is_same_store => {
                Ok(tombstones::read(file, &self.target, control)?.map(|read| read.0).unwrap_or_default())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether the old snapshot has attachments that cannot be read.
    pub(crate) fn hides_attachments(&self) -> bool {
        matches!(self.backup, Some(Backup::Encrypted { has_attachments: true, .. }))
    }

    /// For just before the swap: someone may have put something there meanwhile. It also closes the old files,
    /// since Windows replaces none that is open.
    pub(crate) fn check_again(mut self, control: &Control) -> Result<()> {
        let is_same_file = self.stamp.is_some() && self.stamp == stamp(&self.target);
        if is_same_file { Ok(()) } else { self.read(control) }
    }

    pub(crate) fn refuse(&self, why: impl std::fmt::Display) -> Error {
        Error::refuse(Reason::OutputOccupied, &self.target, format!("not replaced, because {why}"))
    }

    fn read(&mut self, control: &Control) -> Result<()> {
        let Some(metadata) = files::if_present(fs::metadata(&self.target)).at(&self.target)? else { return Ok(()) };
        match self.kind {
            OutputKind::Bare if self.format != Format::Jsonl => self.read_folder(&metadata),
            _ if !metadata.is_file() => Err(self.refuse("it is not a plain file")),
            _ if metadata.len() == 0 => Ok(()),
            OutputKind::Bare => self.read_jsonl(control),
            OutputKind::Tar | OutputKind::TarGz => self.read_archive(control),
            OutputKind::TarAge => self.read_encrypted(metadata.len(), control),
        }
    }

    /// A file that is encrypted to others is known only by the marks in its header.
    fn read_encrypted(&mut self, size: u64, control: &Control) -> Result<()> {
        let target = self.target.clone();
        let old = Encrypted::open(File::open(&target).at(&target)?, &target).ok();
        let Some(old) = old.filter(|old| old.has_mark(&encrypt::format_mark(self.format.name()))) else {
            return self.read_archive(control);
        };
        let summary = SnapshotSummary::in_header(&files::read_start(&target, limits::HEADER_BYTES).at(&target)?);
        let has_attachments = old.has_mark(encrypt::ATTACHMENTS_MARK);
        self.is_signed = summary.as_ref().is_some_and(|summary| summary.is_signed);
        self.is_redacted = summary.as_ref().is_some_and(|summary| summary.is_redacted);
        self.backup = Some(Backup::Encrypted { summary, size, has_attachments });
        Ok(())
    }

    fn read_jsonl(&mut self, control: &Control) -> Result<()> {
        let (target, rules) = (self.target.as_path(), Rules::default());
        let file = LooseFile::open(target, control).at(target)?;
        let is_gzip = file.head.starts_with(&gzip::MAGIC);
        let verified = unless_refused(file.read(target, Intake::new(target, &Discard, &rules, control)))?;
        let count = verified.ok_or_else(|| self.refuse("it does not read as memory records"))?.log().accepted;
        let payload = File::open(target).and_then(Span::of).at(target)?;
        self.backup = Some(Backup::Readable { payload, is_gzip, count });
        Ok(())
    }

    fn read_folder(&mut self, metadata: &fs::Metadata) -> Result<()> {
        if !metadata.is_dir() {
            return Err(self.refuse("it is a file, and this output is a folder"));
        }
        if std::env::current_dir().is_ok_and(|here| here == self.target) {
            return Err(self.refuse("it is the current folder; name a folder inside it"));
        }
        let manifest = match Container::in_folder(&self.target) {
            Err(error) if error.reason() == Reason::MissingManifest => None,
            opened => Some(self.read_package(opened)?),
        };
        let is_ours = |name: &str| manifest.as_ref().is_some_and(|manifest| is_part(manifest, name));
        self.refuse_foreign(first_foreign(&self.target, "", &is_ours)?.as_ref())
    }

    fn read_archive(&mut self, control: &Control) -> Result<()> {
        let prompt = self.passphrase.clone().map(|known| Prompt::new(move |_| Ok(known.expose_secret().to_owned())));
        let opened = Container::open(&self.target, &Trust { prompt, ..Trust::default() }, control);
        if let Err(Error::Refused { first, .. }) = &opened {
            return Err(self.refuse(match first.reason {
                Reason::WrongKey => "this passphrase does not open it",
                Reason::IdentityRequired | Reason::PassphraseRequired => {
                    "it is encrypted, and nothing shows that it is a package of the same format"
                }
                _ => "it is not a whole archive of a package",
            }));
        }
        let manifest = self.read_package(opened)?;
        let mut names = self.package.iter().filter_map(Container::members).flat_map(|members| members.keys());
        self.refuse_foreign(names.find(|name| !is_part(&manifest, name) && !archive::is_desktop_member(name)))
    }

    /// Keeps the old package, which must be of the new one's format.
    fn read_package(&mut self, opened: Result<Container>) -> Result<Manifest> {
        let read = unless_refused(opened.and_then(|package| Ok((Manifest::read_any(&package)?.0, package))))?;
        let (manifest, package) =
            read.ok_or_else(|| self.refuse("its manifest.json is damaged or another program's"))?;
        let (format, count) = (manifest.format, manifest.record_count);
        if format != self.format {
            return Err(self.refuse(format!("it holds a snapshot of the format {format}, not {}", self.format)));
        }
        self.is_signed = package.signature().signature != SignatureState::Unsigned;
        self.is_redacted = manifest.is_redacted;
        let name = [PAYLOAD, PAYLOAD_GZ].into_iter().find(|&name| manifest.files.contains_key(name));
        if let Some(payload) = name.and_then(|name| package.file(name).ok()) {
            self.backup = Some(Backup::Readable { payload, is_gzip: name == Some(PAYLOAD_GZ), count });
        }
        self.package = Some(package);
        Ok(manifest)
    }

    fn refuse_foreign(&self, name: Option<&String>) -> Result<()> {
        name.map_or(Ok(()), |name| Err(self.refuse(format!("it holds {name}, which is not part of a snapshot"))))
    }
}

/// Whether a package with this manifest has a file of this name.
fn is_part(manifest: &Manifest, name: &str) -> bool {
    let is_side_file =
        manifest.format == Format::SnapshotV2 && [snapshot_v2::METADATA, snapshot_v2::ATTACHMENTS].contains(&name);
    [MANIFEST, SIGNATURE].contains(&name) || is_side_file || manifest.files.contains_key(name)
}

/// A folder has none: its stamp says nothing of what is deep inside.
fn stamp(target: &Path) -> Option<Stamp> {
    if target.is_file() { Stamp::of(target).ok() } else { None }
}

/// The first entry below `folder` that is not part of the package.
fn first_foreign(folder: &Path, prefix: &str, is_ours: &dyn Fn(&str) -> bool) -> Result<Option<String>> {
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let own_name = entry.file_name().to_string_lossy().into_owned();
        let (name, is_dir) = (format!("{prefix}{own_name}"), entry.file_type().at(folder)?.is_dir());
        if !is_ours(&name) && (is_dir || !is_desktop_metadata(&own_name)) {
            return Ok(Some(name));
        }
        if is_dir && let Some(foreign) = first_foreign(&entry.path(), &format!("{name}/"), is_ours)? {
            return Ok(Some(foreign));
        }
    }
    Ok(None)
}
