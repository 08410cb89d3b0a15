//! The byte ranges that file-backed memories refer to.

use std::io;
use std::path::{Path, PathBuf};

use crate::format::record::{Field, Record};
use crate::io::files::{copy_hashing, discard, open_regular};
use crate::io::{Digest, Span};
use crate::{Control, Finding, Reason, Result};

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
        let digest = self.open().map(|file| copy_hashing(file, &self.path, discard, control));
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

/// The open bytes of a reference.
pub(crate) struct Range {
    pub(crate) bytes: Span,
    pub(crate) path: PathBuf,
    pub(super) is_member: bool,
    pub(crate) digest: Option<Digest>,
}

impl Range {
    /// The file that holds the bytes, unless that is an archive.
    pub(crate) fn file(&self) -> Option<&Path> {
        if self.is_member { None } else { Some(&self.path) }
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
