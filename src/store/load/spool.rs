//! Where records wait, as rows, between their verification and their transaction.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use crate::format::{Record, Sink};
use crate::io::folder_of;
use crate::store::rows::{RowBuilder, Rows};
use crate::{At, Result};

/// More than this goes to a nameless file beside the store.
const IN_MEMORY: usize = 16 << 20;

pub(crate) struct Spool<'a> {
    store: &'a Path,
    builder: RowBuilder,
    /// With the size of each batch in it.
    file: Mutex<(SpooledTempFile, Vec<usize>)>,
}

impl<'a> Spool<'a> {
    pub(crate) fn new(store: &'a Path, builder: RowBuilder) -> Self {
        let file = tempfile::spooled_tempfile_in(IN_MEMORY, folder_of(store));
        Self { store, builder, file: Mutex::new((file, Vec::new())) }
    }

    pub(crate) fn batch_count(&self) -> usize {
        self.file.lock().1.len()
    }

    /// Visits the batches in order, without the first `skipped`.
    pub(crate) fn replay(&self, skipped: usize, mut visit: impl FnMut(&Rows) -> Result<()>) -> Result<()> {
        let (file, sizes) = &mut *self.file.lock();
        file.seek(SeekFrom::Start(sizes[..skipped].iter().sum::<usize>() as u64)).at(self.store)?;
        let mut rows = Rows::default();
        for &size in &sizes[skipped..] {
            rows.bytes.resize(size, 0);
            file.read_exact(&mut rows.bytes).at(self.store)?;
            visit(&rows)?;
        }
        Ok(())
    }
}

impl Sink for Spool<'_> {
    type Batch = Rows;

    fn stage(&self, rows: &mut Rows, line: u64, record: &mut Record<'_>) -> Result<()> {
        self.builder.push(rows, line, record);
        Ok(())
    }

    fn finish_batch(&self, rows: &mut Rows) -> Result<()> {
        self.builder.embed(rows)
    }

    fn commit(&self, rows: &mut Rows) -> Result<()> {
        if rows.bytes.is_empty() {
            return Ok(());
        }
        let (file, sizes) = &mut *self.file.lock();
        file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(&rows.bytes)).at(self.store)?;
        sizes.push(rows.bytes.len());
        rows.bytes.clear();
        Ok(())
    }
}
