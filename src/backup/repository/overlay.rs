//! What a chain's deltas do to its base: the last version of each record that they name.

use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::reader::Link;
use crate::format::by_id::ById;
use crate::format::record::Layout;
use crate::format::{Record, Sink};
use crate::io::{Span, files};
use crate::{At, Control, Error, Result};

/// Where the line of each id is. It is empty for a deleted one.
type Places = ById<Range<u64>>;

/// The lines wait in a nameless file.
pub(super) struct Overlay {
    pub(super) places: Places,
    lines: Span,
    folder: PathBuf,
}

impl Overlay {
    /// Verifies the deltas, which are in the order of their chain.
    pub(super) fn of(deltas: &[Link], control: &Control) -> Result<Self> {
        let (file, folder) = files::nameless()?;
        let saver = Saver { folder, saved: Mutex::new((file, 0, Places::default())) };
        for delta in deltas {
            let (_, deleted) = delta.read(&saver, &control.unobserved())?;
            deleted.iter().for_each(|id| saver.saved.lock().2.push(id, "", 0..0));
        }
        let (file, _, mut places) = saver.saved.into_inner();
        places.sort_keeping_last();
        Ok(Self { places, lines: Span::of(file).at(&saver.folder)?, folder: saver.folder })
    }

    /// Visits the records at these positions. `line` is a buffer.
    pub(super) fn visit(
        &self,
        positions: Range<usize>,
        line: &mut String,
        mut visit: impl FnMut(&mut Record<'_>) -> Result<()>,
    ) -> Result<()> {
        for place in positions.map(|position| self.places.value(position)).filter(|place| !place.is_empty()) {
            line.clear();
            line.reserve((place.end - place.start) as usize);
            self.lines.part(place.start, place.end - place.start).read_to_string(line).at(&self.folder)?;
            let record = Record::parse(line.trim_end(), Layout::Interchange, "");
            visit(&mut record.map_err(|fault| Error::from(*fault))?)?;
        }
        Ok(())
    }
}

struct Saver {
    folder: PathBuf,
    /// The file, its length, and the places in it.
    saved: Mutex<(File, u64, Places)>,
}

impl Sink for Saver {
    type Batch = (Vec<u8>, Places);

    fn stage(&self, (text, places): &mut Self::Batch, _: u64, record: &mut Record<'_>) -> Result<()> {
        let start = text.len() as u64;
        record.write_line(text, Layout::Interchange);
        places.push(record.id(), "", start..text.len() as u64);
        Ok(())
    }

    fn commit(&self, (text, places): &mut Self::Batch) -> Result<()> {
        let (file, length, all) = &mut *self.saved.lock();
        file.write_all(text).at(&self.folder)?;
        all.absorb(places, |place| *length + place.start..*length + place.end);
        *length += text.len() as u64;
        text.clear();
        Ok(())
    }
}
