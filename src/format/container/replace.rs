//! What an output may replace: nothing that it could not have written itself.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use age::secrecy::{ExposeSecret, SecretString};

use super::archive;
use crate::error::At;
use crate::format::files::reference::{Attachment, FileReference};
use crate::format::jsonl::gzip;
use crate::format::jsonl::loose::LooseFile;
use crate::format::manifest::{MANIFEST, Manifest};
use crate::format::pipeline::{Discard, Intake, Rules};
use crate::format::{Container, Format, Outline, PAYLOAD, PAYLOAD_GZ, snapshot_v2};
use crate::io::files::{self, Span, is_desktop_metadata, with_slashes};
use crate::sealing::decrypt::Encrypted;
use crate::sealing::encrypt::{self, Audience};
use crate::sealing::options::{Prompt, SignatureState, Trust};
use crate::sealing::signing::SIGNATURE;
use crate::{Control, Error, Reason, Result, limits};

/// What was at an output's path when it was found fit to replace.
pub(crate) struct ExistingOutput {
    target: PathBuf,
    format: Format,
    output: Output,
    stamp: Option<(u64, SystemTime)>,
    old: Old,
}

/// What takes its place.
enum Output {
    /// A folder, or a JSONL file.
    Bare,
    Archive,
    Encrypted(Option<SecretString>),
}

#[derive(Default)]
struct Old {
    package: Option<Container>,
    backup: Option<Backup>,
}

/// The old snapshot, as far as a new one can be compared with it.
pub(crate) enum Backup {
    Readable {
        payload: Span,
        is_gzip: bool,
        count: u64,
        is_signed: bool,
    },
    /// Encrypted to others. A file that hotmem 0.3.0 wrote has no outline.
    Encrypted {
        outline: Option<Outline>,
        size: u64,
        has_attachments: bool,
    },
}

impl Backup {
    pub(crate) fn is_signed(&self) -> bool {
        match self {
            Self::Readable { is_signed, .. } => *is_signed,
            Self::Encrypted { outline, .. } => outline.as_ref().is_some_and(|outline| outline.is_signed),
        }
    }
}

impl Old {
    fn of_package((package, manifest): (Container, Manifest)) -> Self {
        let is_signed = package.signature().signature != SignatureState::Unsigned;
        let name = [PAYLOAD, PAYLOAD_GZ].into_iter().find(|&name| manifest.files.contains_key(name));
        let backup = name.and_then(|name| package.file(name).ok()).map(|payload| Backup::Readable {
            payload,
            is_gzip: name == Some(PAYLOAD_GZ),
            count: manifest.record_count,
            is_signed,
        });
        Self { package: Some(package), backup }
    }
}

/// Fails unless `target` is absent, an empty folder, or an artifact of `format` and nothing else.
pub(crate) fn check(target: &Path, format: Format, control: &Control) -> Result<ExistingOutput> {
    ExistingOutput::new(target, format, Output::Bare, control)
}

/// The same for an output of one file, which is encrypted if it has an audience.
pub(super) fn check_archive(
    target: &Path,
    format: Format,
    audience: Option<&Audience>,
    control: &Control,
) -> Result<ExistingOutput> {
    let output = match audience {
        None => Output::Archive,
        Some(Audience::Recipients(_)) => Output::Encrypted(None),
        Some(Audience::Passphrase(passphrase)) => Output::Encrypted(Some(passphrase.clone())),
    };
    ExistingOutput::new(target, format, output, control)
}

impl ExistingOutput {
    fn new(target: &Path, format: Format, output: Output, control: &Control) -> Result<Self> {
        let existing = Self { target: target.to_owned(), format, output, stamp: stamp(target), old: Old::default() };
        Ok(Self { old: existing.look(control)?, ..existing })
    }

    /// The attachments that the old snapshot holds for these records.
    pub(crate) fn attachments(&self, records: &[FileReference]) -> Vec<Attachment> {
        let Some(old) = self.old.package.as_ref().filter(|_| !records.is_empty()) else { return Vec::new() };
        let mut found = Manifest::read(old).map(|its| its.attachments(old, records).attachments).unwrap_or_default();
        let is_inside =
            |path: &Path| path.strip_prefix(&self.target).is_ok_and(|name| old.file(&with_slashes(name)).is_ok());
        found.retain(|attachment| is_inside(&attachment.path));
        found
    }

    /// Whether the old snapshot has attachments that cannot be looked at.
    pub(crate) fn hides_attachments(&self) -> bool {
        matches!(self.old.backup, Some(Backup::Encrypted { has_attachments: true, .. }))
    }

    pub(crate) fn backup(&self) -> Option<&Backup> {
        self.old.backup.as_ref()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.target
    }

    /// For just before the swap: someone may have put something there meanwhile.
    pub(crate) fn check_again(&self, control: &Control) -> Result<()> {
        let is_same_file = self.stamp.is_some() && self.stamp == stamp(&self.target);
        if is_same_file { Ok(()) } else { self.look(control).map(drop) }
    }

    pub(crate) fn refuse(&self, why: impl std::fmt::Display) -> Error {
        Error::refuse(Reason::OutputOccupied, &self.target, format!("not replaced, because {why}"))
    }

    fn look(&self, control: &Control) -> Result<Old> {
        let target = self.target.as_path();
        let metadata = match fs::metadata(target) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Old::default()),
            metadata => metadata.at(target)?,
        };
        match &self.output {
            Output::Bare if self.format != Format::Jsonl => self.look_in_folder(&metadata),
            _ if !metadata.is_file() => Err(self.refuse("it is not a plain file")),
            _ if metadata.len() == 0 => Ok(Old::default()),
            Output::Bare => self.look_in_jsonl(control),
            Output::Archive => self.look_in_archive(None, control),
            Output::Encrypted(passphrase) => match Encrypted::open(File::open(target).at(target)?, target) {
                Ok(old) if old.has_mark(&encrypt::format_mark(self.format.name())) => {
                    let outline = Outline::in_header(&files::read_start(target, limits::HEADER_BYTES).at(target)?);
                    let has_attachments = old.has_mark(encrypt::ATTACHMENTS_MARK);
                    let backup = Backup::Encrypted { outline, size: metadata.len(), has_attachments };
                    Ok(Old { package: None, backup: Some(backup) })
                }
                _ => self.look_in_archive(passphrase.clone(), control),
            },
        }
    }

    fn look_in_jsonl(&self, control: &Control) -> Result<Old> {
        let (target, rules) = (self.target.as_path(), Rules::default());
        let file = LooseFile::open(target, control).at(target)?;
        let is_gzip = file.head.starts_with(&gzip::MAGIC);
        let count = match file.read(target, Intake::new(target, &Discard, &rules, control)) {
            Err(Error::Refused { .. }) => return Err(self.refuse("it does not read as memory records")),
            read => read?.log().accepted,
        };
        let payload = File::open(target).and_then(Span::of).at(target)?;
        Ok(Old { package: None, backup: Some(Backup::Readable { payload, is_gzip, count, is_signed: false }) })
    }

    fn look_in_folder(&self, metadata: &fs::Metadata) -> Result<Old> {
        if !metadata.is_dir() {
            return Err(self.refuse("it is a file, and this output is a folder"));
        }
        if std::env::current_dir().is_ok_and(|here| here == self.target) {
            return Err(self.refuse("it is the current folder; name a folder inside it"));
        }
        let old = match Container::in_folder(&self.target) {
            Err(error) if error.reason() == Reason::MissingManifest => None,
            opened => Some(self.of_same_format(opened)?),
        };
        let is_ours = |name: &str| old.as_ref().is_some_and(|(_, manifest)| is_part(manifest, name));
        self.refuse_stranger(first_stranger(&self.target, "", &is_ours)?.as_deref())?;
        Ok(old.map(Old::of_package).unwrap_or_default())
    }

    fn look_in_archive(&self, passphrase: Option<SecretString>, control: &Control) -> Result<Old> {
        let prompt = passphrase.map(|known| Prompt::new(move |_| Ok(known.expose_secret().to_owned())));
        let opened = match Container::open(&self.target, &Trust { prompt, ..Trust::default() }, control) {
            Err(Error::Refused { first, .. }) => {
                return Err(self.refuse(match first.reason {
                    Reason::WrongKey => "this passphrase does not open it",
                    Reason::IdentityRequired | Reason::PassphraseRequired => {
                        "it is encrypted, and nothing shows that it is a package of the same format"
                    }
                    _ => "it is not a whole archive of a package",
                }));
            }
            opened => opened,
        };
        let (package, manifest) = self.of_same_format(opened)?;
        let mut names = package.members().into_iter().flat_map(|members| members.keys());
        self.refuse_stranger(
            names.find(|name| !is_part(&manifest, name) && !archive::is_desktop_member(name)).map(String::as_str),
        )?;
        Ok(Old::of_package((package, manifest)))
    }

    fn of_same_format(&self, opened: Result<Container>) -> Result<(Container, Manifest)> {
        match opened.and_then(|package| Ok((Manifest::read_any(&package)?.0, package))) {
            Ok((manifest, package)) if manifest.format == self.format => Ok((package, manifest)),
            Ok((Manifest { format, .. }, _)) => {
                Err(self.refuse(format!("it holds a snapshot of the format {format}, not {}", self.format)))
            }
            Err(Error::Refused { .. }) => Err(self.refuse("its manifest.json is damaged or another program's")),
            Err(error) => Err(error),
        }
    }

    fn refuse_stranger(&self, name: Option<&str>) -> Result<()> {
        name.map_or(Ok(()), |name| Err(self.refuse(format!("it holds {name}, which is not part of a snapshot"))))
    }
}

/// The signature goes with the manifest that it is of.
fn is_part(manifest: &Manifest, name: &str) -> bool {
    let is_side_file =
        manifest.format == Format::SnapshotV2 && [snapshot_v2::METADATA, snapshot_v2::ATTACHMENTS].contains(&name);
    [MANIFEST, SIGNATURE].contains(&name) || is_side_file || manifest.files.contains_key(name)
}

/// The size and time of a file. They say nothing of what is deep in a folder.
fn stamp(target: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(target).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn first_stranger(folder: &Path, prefix: &str, is_ours: &dyn Fn(&str) -> bool) -> Result<Option<String>> {
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let own_name = entry.file_name().to_string_lossy().into_owned();
        let (name, is_dir) = (format!("{prefix}{own_name}"), entry.file_type().at(folder)?.is_dir());
        let stranger = match (is_ours(&name), is_dir) {
            (true, true) => first_stranger(&entry.path(), &format!("{name}/"), is_ours)?,
            (true, false) => None,
            (false, _) => Some(name).filter(|_| is_dir || !is_desktop_metadata(&own_name)),
        };
        if stranger.is_some() {
            return Ok(stranger);
        }
    }
    Ok(None)
}
