//! Where a delta's records wait, as rows, between its verification and its transaction.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use crate::error::At;
use crate::format::pipeline::Sink;
use crate::format::record::Record;
use crate::io::files::folder_of;
use crate::store::rows::{Row, Rows};
use crate::{Result, clock};

/// More than this goes to a nameless file beside the store.
const IN_MEMORY: usize = 16 << 20;

pub(crate) struct Spool<'a> {
    store: &'a Path,
    rebuild_foreign: bool,
    now: String,
    /// With the size of each batch in it.
    file: Mutex<(SpooledTempFile, Vec<usize>)>,
}

impl<'a> Spool<'a> {
    pub(crate) fn new(store: &'a Path, rebuild_foreign: bool) -> Self {
        let file = tempfile::spooled_tempfile_in(IN_MEMORY, folder_of(store));
        Self { store, rebuild_foreign, now: clock::record_time(), file: Mutex::new((file, Vec::new())) }
    }

    /// How many batches there are.
    pub(super) fn len(&self) -> usize {
        self.file.lock().1.len()
    }

    /// Visits the rows in order, without those of the first `skipped` batches.
    pub(super) fn replay(&self, skipped: usize, mut visit: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        let (file, sizes) = &mut *self.file.lock();
        file.seek(SeekFrom::Start(sizes[..skipped].iter().sum::<usize>() as u64)).at(self.store)?;
        let mut rows = Rows::default();
        for &size in &sizes[skipped..] {
            rows.bytes.resize(size, 0);
            file.read_exact(&mut rows.bytes).at(self.store)?;
            rows.iter().try_for_each(|row| visit(&row))?;
        }
        Ok(())
    }
}

impl Sink for Spool<'_> {
    type Batch = Rows;

    fn stage(&self, rows: &mut Rows, line: u64, record: &mut Record<'_>) -> Result<()> {
        rows.push(line, record, self.rebuild_foreign, &self.now);
        Ok(())
    }

    fn commit(&self, rows: &mut Rows) -> Result<()> {
        let (file, sizes) = &mut *self.file.lock();
        file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(&rows.bytes)).at(self.store)?;
        sizes.push(rows.bytes.len());
        rows.bytes.clear();
        Ok(())
    }
}
