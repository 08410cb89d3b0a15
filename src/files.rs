//! The byte ranges that file-backed memories refer to, and where they may be read from.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use crate::error::At;
use crate::platform::{self, FileId};
use crate::record::identity::Digest;
use crate::record::{Field, Record};
use crate::{Control, Error, Finding, Reason, Result};

/// What a file-backed record says about its bytes, and what identifies the record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FileReference {
    pub(crate) id: String,
    pub(crate) namespace: String,
    pub(crate) identifier: String,
    pub(crate) content_hash: String,
    pub(crate) uri: String,
    pub(crate) offset: i64,
    pub(crate) length: i64,
    pub(crate) format: String,
    pub(crate) checksum: String,
}

impl FileReference {
    pub(crate) fn of(record: &Record<'_>) -> Option<Self> {
        let text = |field| record.text(field).to_owned();
        record.is_file_backed().then(|| Self {
            id: text(Field::Id),
            namespace: text(Field::Namespace),
            identifier: text(Field::Identifier),
            content_hash: text(Field::ContentHash),
            uri: text(Field::SourceUri),
            offset: record.integer(Field::ByteOffset).unwrap_or(0),
            length: record.integer(Field::ByteLength).unwrap_or(0),
            format: text(Field::SourceFormat),
            checksum: text(Field::SourceChecksum),
        })
    }

    /// Whether bytes with this digest fit the checksum, if there is one.
    pub(crate) fn accepts(&self, digest: Digest) -> bool {
        self.checksum.is_empty() || digest.is(self.checksum.to_ascii_lowercase().trim_start_matches("sha256:"))
    }

    pub(crate) fn finding(&self, reason: Reason, problem: &Problem) -> Finding {
        Finding::new(reason, format!("{} {problem}", self.uri)).about(&self.id)
    }
}

/// A file that holds exactly the bytes of one reference.
#[derive(Clone, Debug)]
pub(crate) struct Attachment {
    pub(crate) reference: FileReference,
    pub(crate) path: PathBuf,
    pub(crate) digest: Digest,
    /// Its bytes, if they lie in an archive. `path` then only names them.
    pub(crate) member: Option<Span>,
}

impl Attachment {
    pub(crate) fn open(&self) -> io::Result<Span> {
        self.member.clone().map_or_else(|| Span::of(open_regular(&self.path)?), Ok)
    }

    /// Whether the file is there and has its digest.
    pub(crate) fn is_intact(&self, control: &Control) -> bool {
        let digest = self.open().map(|file| copy_hashing(file, &self.path, nowhere, control));
        digest.is_ok_and(|digest| digest.is_ok_and(|digest| digest == self.digest))
    }
}

/// Why the bytes of a reference cannot be had.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("is not a local file")]
    Remote,
    #[error("lies outside the allowed folders, or is one of the store's own files")]
    Outside,
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("does not have the range that the record names")]
    Short,
    #[error("no longer matches its checksum")]
    Changed,
}

/// The folders in which a path may be followed.
pub(crate) struct Confinement {
    /// Where relative references start.
    base: PathBuf,
    /// The last is `base`.
    allowed: Vec<PathBuf>,
    /// Files in those folders that are out of bounds all the same, under any name.
    barred: Vec<PathBuf>,
}

impl Confinement {
    pub(crate) fn new(base: &Path, allowed: &[PathBuf]) -> Result<Self> {
        let resolve = |path: &Path| platform::real_path(path).at(path);
        let base = resolve(base)?;
        let allowed = allowed.iter().map(|path| resolve(path)).chain([Ok(base.clone())]);
        Ok(Self { allowed: allowed.collect::<Result<_>>()?, base, barred: Vec::new() })
    }

    /// Allows only the folders that the user named.
    pub(crate) fn without_base(mut self) -> Self {
        self.allowed.pop();
        self
    }

    /// Puts these real paths out of bounds.
    pub(crate) fn without(self, barred: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { barred: barred.into_iter().collect(), ..self }
    }

    pub(crate) fn base(&self) -> &Path {
        &self.base
    }

    /// Whether a path that has no link and no `..` in it is within bounds.
    pub(crate) fn admits(&self, real: &Path) -> bool {
        self.allowed.iter().any(|folder| real.starts_with(folder)) && !self.bars(real)
    }

    /// Windows signs in to a share to look at a path on it, so a foreign share is not even looked at.
    pub(crate) fn may_look_at(&self, path: &Path) -> bool {
        let share = platform::share_of(path);
        share.is_none() || self.allowed.iter().any(|folder| platform::share_of(folder) == share)
    }

    fn bars(&self, path: &Path) -> bool {
        self.barred
            .iter()
            .any(|barred| in_lower_case(path).starts_with(in_lower_case(barred)) || are_same(barred, path))
    }

    /// The real path of a reference, after every link.
    pub(crate) fn resolve(&self, uri: &str) -> Result<PathBuf, Problem> {
        self.follow(&self.base.join(local_path(uri)?))
    }

    /// The real path of something that exists. Of a path out of bounds, not even that is told.
    pub(crate) fn follow(&self, path: &Path) -> Result<PathBuf, Problem> {
        if !self.may_look_at(path) {
            return Err(Problem::Outside);
        }
        let nearest = || platform::real_path(path.ancestors().find(|part| fs::symlink_metadata(part).is_ok())?).ok();
        match platform::real_path(path) {
            Ok(real) if self.admits(&real) => Ok(real),
            Err(error) if nearest().is_some_and(|real| self.admits(&real)) && !self.bars(path) => Err(error.into()),
            _ => Err(Problem::Outside),
        }
    }

    /// Opens the bytes of a reference: its attachment if it has one, else the file that it names.
    pub(crate) fn open(&self, reference: &FileReference, attachment: Option<&Attachment>) -> Result<Range, Problem> {
        let is_member = attachment.is_some_and(|attachment| attachment.member.is_some());
        let (whole, path, offset) = match attachment {
            Some(found) if is_member || found.path.exists() => (found.open()?, found.path.clone(), 0),
            _ => {
                let path = self.resolve(&reference.uri)?;
                (Span::of(open_regular(&path)?)?, path, reference.offset)
            }
        };
        let (offset, length) =
            u64::try_from(offset).ok().zip(u64::try_from(reference.length).ok()).ok_or(Problem::Short)?;
        if offset + length > whole.len() {
            return Err(Problem::Short);
        }
        let digest = attachment.map(|attachment| attachment.digest);
        Ok(Range { bytes: whole.part(offset, length), path, is_member, digest })
    }
}

/// A stretch of an open file. Reading one moves no other, also of the same file.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    file: Arc<File>,
    start: u64,
    end: u64,
    /// Counted from the start of the file.
    position: u64,
}

impl Span {
    /// All that the file holds now.
    pub(crate) fn of(file: File) -> io::Result<Self> {
        Ok(Self { end: file.metadata()?.len(), file: Arc::new(file), start: 0, position: 0 })
    }

    pub(crate) fn part(&self, offset: u64, length: u64) -> Self {
        let start = self.position + offset;
        Self { file: self.file.clone(), start, end: start + length, position: start }
    }

    /// How many bytes have yet to be read.
    pub(crate) fn len(&self) -> u64 {
        self.end.saturating_sub(self.position)
    }
}

impl Read for Span {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.len().min(buffer.len() as u64) as usize {
            0 => 0,
            most => platform::read_at(&self.file, &mut buffer[..most], self.position)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Span {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => self.start.checked_add(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.end.checked_add_signed(offset),
        };
        self.position = position.filter(|&position| position >= self.start).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position - self.start)
    }
}

/// The path that a `file://` URI or a plain path names.
pub(crate) fn local_path(uri: &str) -> Result<&Path, Problem> {
    let local = uri.strip_prefix("file://").map_or(uri, platform::path_in_uri);
    if local.contains("://") { Err(Problem::Remote) } else { Ok(Path::new(local)) }
}

/// The open bytes of a reference.
pub(crate) struct Range {
    bytes: Span,
    path: PathBuf,
    is_member: bool,
    digest: Option<Digest>,
}

impl Range {
    /// The file that holds the bytes, unless that is an archive.
    pub(crate) fn file(&self) -> Option<&Path> {
        Some(self.path.as_path()).filter(|_| !self.is_member)
    }

    /// Copies the bytes and checks them. The outer error is a failure to read or write.
    pub(crate) fn copy_to(
        mut self,
        reference: &FileReference,
        write: impl FnMut(&[u8]) -> Result<()>,
        control: &Control,
    ) -> Result<Result<Digest, Problem>> {
        let digest = copy_hashing(&mut self.bytes, &self.path, write, control)?;
        Ok(match self.bytes.len() {
            0 if reference.accepts(digest) && self.digest.is_none_or(|known| known == digest) => Ok(digest),
            0 => Err(Problem::Changed),
            _ => Err(Problem::Short),
        })
    }
}

/// Opens a plain file: no link, folder, pipe or device.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = platform::open_no_follow(path)?;
    if platform::is_regular(&file)? { Ok(file) } else { Err(io::Error::other("not a plain file")) }
}

/// A private file without a name, which no kill can leave behind, and the folder whose disk it is on.
pub(crate) fn nameless() -> Result<(File, PathBuf)> {
    let folder = std::env::temp_dir();
    Ok((tempfile::tempfile_in(&folder).at(&folder)?, folder))
}

/// Hands all of `from` to `write`.
pub(crate) fn copy_blocks(
    mut from: impl Read,
    path: &Path,
    mut write: impl FnMut(&[u8]) -> Result<()>,
    control: &Control,
) -> Result<()> {
    let mut buffer = Vec::new();
    while from.by_ref().take(1 << 18).read_to_end(&mut buffer).at(path)? > 0 {
        write(&buffer)?;
        buffer.clear();
        control.check()?;
    }
    Ok(())
}

/// The same, and returns the digest.
pub(crate) fn copy_hashing(
    from: impl Read,
    path: &Path,
    mut write: impl FnMut(&[u8]) -> Result<()>,
    control: &Control,
) -> Result<Digest> {
    let mut hasher = Sha256::new();
    let hash_and_write = |block: &[u8]| {
        hasher.update(block);
        write(block)
    };
    copy_blocks(from, path, hash_and_write, control)?;
    Ok(hasher.into())
}

/// A `write` for [`copy_hashing`] that keeps nothing.
pub(crate) fn nowhere(_: &[u8]) -> Result<()> {
    Ok(())
}

/// Writes a whole small file and syncs it.
pub(crate) fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    platform::sync(&file)
}

/// Reads a whole plain file of at most `limit` bytes.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let file = open_regular(path).at(path)?;
    let size = file.metadata().at(path)?.len();
    if size > limit as u64 {
        return Err(too_large(path, limit));
    }
    read_into(Vec::with_capacity(size as usize), file, path, limit)
}

/// The same as text.
pub(crate) fn read_text(path: &Path, limit: usize, undecodable: Reason) -> Result<String> {
    decode_text(&read_bytes(path, limit)?, path, undecodable)
}

/// The same for a file that the user named, which may be a link.
pub(crate) fn read_named_text(path: &Path, limit: usize, undecodable: Reason) -> Result<String> {
    read_text(&platform::real_path(path).at(path)?, limit, undecodable)
}

/// At most the first `count` bytes of a file.
pub(crate) fn read_start(path: &Path, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// All of `from`, which may hold at most `limit` bytes.
pub(crate) fn read_limited(from: impl Read, path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_into(Vec::new(), from, path, limit)
}

fn read_into(mut bytes: Vec<u8>, from: impl Read, path: &Path, limit: usize) -> Result<Vec<u8>> {
    from.take(limit as u64 + 1).read_to_end(&mut bytes).at(path)?;
    if bytes.len() > limit { Err(too_large(path, limit)) } else { Ok(bytes) }
}

pub(crate) fn too_large(path: &Path, limit: usize) -> Error {
    Error::refuse(Reason::LimitExceeded, path, format!("the file is larger than {limit} bytes"))
}

pub(crate) const NOT_TEXT: &str = "the file is not UTF-8 text";

/// The text of a file, in UTF-8 or in what its byte order mark says.
pub(crate) fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

pub(crate) fn decode_text(bytes: &[u8], path: &Path, undecodable: Reason) -> Result<String> {
    decode(bytes).map(Cow::into_owned).ok_or_else(|| Error::refuse(undecodable, path, NOT_TEXT))
}

/// `None` if the file or folder is not there.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Whether both paths lead to one file or folder.
pub(crate) fn are_same(a: &Path, b: &Path) -> bool {
    FileId::at(a).is_ok_and(|a| FileId::at(b).is_ok_and(|b| a == b))
}

/// Whether the name ends in a dot and one of `extensions`, in any case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Files that desktops drop into any folder.
pub(crate) fn is_desktop_litter(name: &str) -> bool {
    [".DS_Store", "Thumbs.db", "desktop.ini"].iter().any(|litter| name.eq_ignore_ascii_case(litter))
}

/// `path` with `suffix` added to its last part.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// For barring a name that does not exist yet: macOS and Windows would take it in any case.
pub(crate) fn in_lower_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// A relative path as every system spells it.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
