//! Finds the files of a package in a tar archive. Nothing is unpacked: a file is a span of the archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tar::{EntryType, Header};

use super::names;
use crate::finding::excerpt;
use crate::io::limited::LimitedReader;
use crate::io::{Span, files};
use crate::{At, Control, Error, Reason, Result, limits};

/// Headers and padding come in blocks of this size, and two empty ones end an archive.
pub(crate) const BLOCK: u64 = 512;

/// The endings and first bytes of common archives that are neither read nor written.
pub(super) const FOREIGN: [(&str, &[u8]); 3] =
    [(".tar.bz2", b"BZh9"), (".tar.xz", b"\xfd7zXZ\0"), (".tar.zst", b"\x28\xb5\x2f\xfd")];

/// Whether these first bytes are a tar header. One that is damaged has its magic or its checksum left.
pub(crate) fn is_archive(head: &[u8]) -> bool {
    let has_magic = head.get(257..).is_some_and(|rest| rest.starts_with(b"ustar\0") || rest.starts_with(b"ustar  \0"));
    let has_checksum = head.get(..BLOCK as usize).map(Header::from_byte_slice).is_some_and(|header| {
        let mut summed = header.clone();
        summed.set_cksum();
        header.as_bytes().contains(&0)
            && header.cksum().is_ok_and(|stated| summed.cksum().is_ok_and(|sum| sum == stated))
    });
    has_magic || has_checksum
}

/// The files of an archive.
#[derive(Default)]
pub(crate) struct Files {
    /// The folders that hold them all, each with a `/` after it.
    pub(crate) top: String,
    /// By their names below the top.
    pub(crate) members: BTreeMap<String, Span>,
}

/// Reads the headers of a whole archive.
pub(crate) fn index(file: File, path: &Path, control: &Control) -> Result<Files> {
    let mut index = Index { path, whole: Span::of(file).at(path)?, members: BTreeMap::new() };
    // Not through the file's own position, which on Windows every read of a span moves.
    let (headers, set_limit) = LimitedReader::new(index.whole.clone(), limits::HEADER_BYTES);
    let mut archive = tar::Archive::new(headers);
    let (mut end, mut name_bytes) = (0, 0);
    for (count, member) in archive.entries_with_seek().at(path)?.enumerate() {
        let mut member = member.map_err(|error| unreadable(error, end, path))?;
        name_bytes += member.path_bytes().len();
        if count >= limits::ARCHIVE_MEMBERS || name_bytes > limits::MANIFEST_BYTES {
            return Err(Error::refuse(Reason::LimitExceeded, path, "the archive has too many members"));
        }
        end = index.add(&mut member)?;
        set_limit(limits::HEADER_BYTES);
        control.check()?;
    }
    let rest = index.whole.len() - end;
    if rest < 2 * BLOCK || !rest.is_multiple_of(BLOCK) {
        return Err(damaged(path, "it ends before its end mark"));
    }
    index.require_zeros(end, rest, "something follows its end mark", control)?;
    Files::below_top(&index.members, path)
}

/// Whether a desktop added this member, as macOS does a `._` file for the attributes of each other.
pub(crate) fn is_desktop_member(name: &str) -> bool {
    name.rsplit('/').next().is_some_and(|name| files::is_desktop_metadata(name) || name.starts_with("._"))
}

/// The name of the folder that the archive at `path` was made of, given its top.
pub(crate) fn folder_name(top: &str, path: &Path) -> String {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = [".tar.gz", ".tgz", ".tar", ".zip"].iter().find_map(|suffix| own.strip_suffix(suffix));
    top.rsplit_terminator('/').next().or(stem).unwrap_or(&own).to_owned()
}

/// Like [`names::is_confined`], but allows a colon that is no drive: the top folder may be named after a time.
pub(super) fn is_relative(path: &str) -> bool {
    let has_drive = matches!(names::plain(path).as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    !path.starts_with('/') && !has_drive && names::is_confined(&format!("./{path}"))
}

fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::refuse(Reason::CorruptArchive, path, format!("the archive is cut or damaged: {why}"))
}

/// Errors of the parser, unlike those of the system, have no error number.
fn unreadable(error: io::Error, offset: u64, path: &Path) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::Io { path: path.to_owned(), source: error },
        None => damaged(path, format!("there is no sound tar header at byte {offset}")),
    }
}

struct Index<'a> {
    path: &'a Path,
    whole: Span,
    /// A folder has no span.
    members: BTreeMap<String, Option<Span>>,
}

impl Index<'_> {
    /// Returns where the next header starts.
    fn add(&mut self, member: &mut tar::Entry<'_, impl Read>) -> Result<u64> {
        let (kind, start, size) = (member.header().entry_type(), member.raw_file_position(), member.size());
        let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let refuse =
            |reason, why: &str| Err(Error::refuse(reason, self.path, format!("the member {:?} {why}", excerpt(&path))));
        let is_folder = kind.is_dir() || kind.is_file() && path.ends_with('/');
        match kind {
            EntryType::Regular | EntryType::Continuous | EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Link | EntryType::Symlink => return refuse(Reason::PathEscape, "is a link"),
            _ => return refuse(Reason::PathEscape, "is neither a plain file nor a folder"),
        }
        if is_ambiguous(member).map_err(|error| unreadable(error, start, self.path))? || is_folder && size > 0 {
            return refuse(Reason::CorruptArchive, "is sparse, or has a header that readers disagree on");
        }
        let end = size.checked_next_multiple_of(BLOCK).and_then(|padded| padded.checked_add(start));
        let Some(end) = end.filter(|&end| end <= self.whole.len()) else {
            return Err(damaged(self.path, format!("it ends inside {:?}", excerpt(&path))));
        };
        self.require_zeros(start + size, end - start - size, "a member's padding is not empty", &Control::default())?;
        if kind == EntryType::XGlobalHeader {
            return Ok(end);
        }
        let name = names::plain(&path);
        if !is_relative(&path) || name.is_empty() && !is_folder {
            return refuse(Reason::PathEscape, "is not a relative path inside the package");
        }
        let span = if is_folder { None } else { Some(self.whole.part(start, size)) };
        if self.members.insert(name, span).is_some() {
            return refuse(Reason::RepeatedMember, "is there twice");
        }
        Ok(end)
    }

    fn require_zeros(&self, start: u64, length: u64, fault: &str, control: &Control) -> Result<()> {
        let check = |block: &[u8]| if files::is_zero(block) { Ok(()) } else { Err(damaged(self.path, fault)) };
        files::copy_blocks(self.whole.part(start, length), self.path, check, control)
    }
}

impl Files {
    /// Leaves out what desktops add, and the folders that hold all the rest. A folder has no span.
    pub(super) fn below_top(members: &BTreeMap<String, Option<Span>>, path: &Path) -> Result<Self> {
        let files = BTreeMap::from_iter(members.iter().filter_map(|(name, span)| Some((name, span.clone()?))));
        for name in files.keys() {
            let inside = format!("{name}/");
            if members.range(inside.clone()..).next().is_some_and(|(next, _)| next.starts_with(&inside)) {
                let message = format!("the member {:?} is both a file and a folder", excerpt(name));
                return Err(Error::refuse(Reason::RepeatedMember, path, message));
            }
        }
        let mut kept = files.keys().map(|name| name.as_str()).filter(|name| !is_desktop_member(name));
        let first = kept.next().unwrap_or_default();
        // The names are sorted, so what the first and the last share, all do.
        let last = kept.next_back().unwrap_or(first);
        let top = first.match_indices('/').map(|(at, _)| &first[..=at]).take_while(|top| last.starts_with(top)).last();
        let top = top.unwrap_or_default().to_owned();
        let below_top = |(name, span): (&String, _)| Some((name.strip_prefix(&top)?.to_owned(), span));
        Ok(Self { members: files.into_iter().filter_map(below_top).collect(), top })
    }
}

/// Whether pax records would make `tar` unpack something else than the member's bytes under its name.
fn is_ambiguous(member: &mut tar::Entry<'_, impl Read>) -> io::Result<bool> {
    let is_global = member.header().entry_type().is_pax_global_extensions();
    let Some(records) = member.pax_extensions()? else { return Ok(false) };
    // The binary values of macOS's extended attributes can hold line ends, which the parser trips over.
    let mut keys = records.flatten().map(|record| record.key_bytes());
    Ok(keys.any(|key| key.starts_with(b"GNU.sparse.") || is_global && matches!(key, b"path" | b"size" | b"linkpath")))
}
