//! Reads one memory's bytes: its text, or the range of a file that it refers to.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::SpooledTempFile;

use super::promotion::unknown_memory;
use crate::format::files::reference::Problem;
use crate::format::{Attachment, Confinement, Field, FileReference};
use crate::io::{Digest, files};
use crate::store::{MemoryRow, Store, confinement};
use crate::{At, Control, Reason, Result};

/// Longer ranges wait in a nameless file.
const IN_MEMORY: usize = 256 << 10;

/// The bytes of a memory. They are a copy that was checked whole, and cannot change any more.
#[derive(Debug)]
#[non_exhaustive]
pub struct MemoryBytes {
    /// How many there are.
    pub length: u64,
    /// Whether a checksum vouches for them. A reference need not have one.
    pub verified: bool,
    /// The memory's `source_format`.
    pub format: String,
    copy: SpooledTempFile,
}

impl Read for MemoryBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.copy.read(buffer)
    }
}

/// Reads the memory `id` of the store at `db`. A file-backed one comes from its restored
/// attachment, or else from its file, which must lie in the store's folder or in `allow_paths`.
pub fn read_memory(db: impl AsRef<Path>, id: &str, allow_paths: &[PathBuf], control: &Control) -> Result<MemoryBytes> {
    let db = db.as_ref();
    let located =
        Store::reading(db, control, |store| Located::find(&store, id, &[]))?.ok_or_else(|| unknown_memory(id))?;
    located.read(&confinement(db, allow_paths)?, true, control)?.map_err(|Unavailable { problem, .. }| {
        let is_changed = matches!(problem, Problem::Changed | Problem::Short);
        let reason = if is_changed { Reason::FileChanged } else { Reason::FileUnreadable };
        FileReference::of(&located.row.0).unwrap_or_default().finding(reason, &problem).into()
    })
}

/// Why a memory's bytes cannot be had.
pub(crate) struct Unavailable {
    pub(crate) problem: Problem,
    /// The digest of the bytes that are there instead.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(crate) actual: Option<Digest>,
}

/// A memory, and the attachment that holds its bytes if it has one.
pub(crate) struct Located {
    pub(crate) row: MemoryRow,
    pub(crate) attachment: Option<Attachment>,
}

impl Located {
    /// Only in `namespaces`, if there are any.
    pub(crate) fn find(store: &Store, id: &str, namespaces: &[String]) -> Result<Option<Self>> {
        store
            .memory_within(id, namespaces)?
            .map(|row| Ok(Self { row, attachment: store.attachment_of(id)? }))
            .transpose()
    }

    /// The outer error is a failure of the disk, and the inner one of the reference.
    pub(crate) fn read(
        &self,
        within: &Confinement,
        verify: bool,
        control: &Control,
    ) -> Result<Result<MemoryBytes, Unavailable>> {
        let (record, folder) = (&self.row.0, within.base());
        let format = record.text(Field::SourceFormat).to_owned();
        let Some(reference) = FileReference::of(record) else {
            let text = record.content().as_bytes();
            let mut copy = SpooledTempFile::new(usize::MAX);
            copy.write_all(text).and_then(|()| copy.rewind()).at(folder)?;
            return Ok(Ok(MemoryBytes { length: text.len() as u64, verified: false, format, copy }));
        };
        let range = match within.open(&reference, self.attachment.as_ref()) {
            Ok(range) => range,
            Err(problem) => return Ok(Err(Unavailable { problem, actual: None })),
        };
        let mut copy = SpooledTempFile::new(IN_MEMORY);
        let checked = range.copy_to(&reference, |bytes| copy.write_all(bytes).at(&std::env::temp_dir()), control)?;
        let length = copy.stream_position().and_then(|length| copy.rewind().map(|()| length)).at(folder)?;
        match checked {
            Err(problem @ Problem::Changed) if verify => {
                let actual = Some(files::copy_hashing(copy, folder, files::discard, control)?);
                return Ok(Err(Unavailable { problem, actual }));
            }
            Ok(_) | Err(Problem::Changed) => {}
            Err(problem) => return Ok(Err(Unavailable { problem, actual: None })),
        }
        let verified = verify && (!reference.checksum.is_empty() || self.attachment.is_some());
        Ok(Ok(MemoryBytes { length, verified, format, copy }))
    }
}
