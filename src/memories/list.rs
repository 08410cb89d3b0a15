//! `list`: the memories of a store, newest first, all at once or a page at a time.

use std::path::{Path, PathBuf};

use super::cursor;
use crate::format::Record;
use crate::store::lookup::{Lookup, Place, Queue};
use crate::store::{Memory, Selection, Store};
use crate::{Control, Reason, Result};

/// How many rows a [`Listing`] holds at a time, and how many bytes of text.
const BATCH_ROWS: usize = 5000;
const BATCH_BYTES: usize = 4 << 20;

/// The selected memories of the store at `db`, newest first, expired and archived ones included.
pub fn list(db: impl AsRef<Path>, selection: &Selection, control: &Control) -> Result<Vec<Memory>> {
    Listing::of(db, selection, &Paging { limit: selection.limit, cursor: None }, control)?.collect()
}

/// Which part of a list to read. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Paging {
    /// At most this many.
    pub limit: Option<u64>,
    /// Go on after the page that gave this cursor.
    pub cursor: Option<String>,
}

impl Paging {
    /// Cuts a list that is sorted by `key` down to this page, and returns the cursor of the next.
    pub fn cut<T>(&self, items: &mut Vec<T>, key: impl Fn(&T) -> &String) -> Result<Option<String>> {
        if let Some(last) = cursor::key(self.cursor.as_deref())? {
            items.retain(|item| *key(item) > last);
        }
        let count = items.len();
        items.truncate(self.limit.map_or(count, |limit| limit.try_into().unwrap_or(count)));
        Ok(items.last().filter(|_| items.len() < count).map(|last| cursor::of_key(key(last))))
    }
}

/// A list that is read as it is iterated, in little memory and with no lock between two batches.
///
/// The pages of a list have each memory once, also while others write. One that is added meanwhile may be missing.
pub struct Listing<T = Memory> {
    db: PathBuf,
    control: Control,
    lookup: Lookup,
    show: fn(&Record<'_>) -> T,
    queue: Queue,
    batch: std::vec::IntoIter<T>,
    /// How many more rows the page has room for.
    room: u64,
    has_more: bool,
}

impl Listing {
    /// The same memories as [`list`](crate::list()). `paging` has the limit.
    pub fn of(db: impl AsRef<Path>, selection: &Selection, paging: &Paging, control: &Control) -> Result<Self> {
        let lookup = Lookup { selection: selection.clone(), ..Lookup::default() };
        Self::open(db.as_ref(), lookup, paging, Memory::of, control)
    }
}

impl<T> Listing<T> {
    pub(super) fn open(
        db: &Path,
        mut lookup: Lookup,
        paging: &Paging,
        show: fn(&Record<'_>) -> T,
        control: &Control,
    ) -> Result<Self> {
        // Whoever can open the store has no need of a secret.
        lookup.after = cursor::decode(paging.cursor.as_deref(), "")?;
        let queue = match Store::reading(db, control, |store| store.queue(&lookup)) {
            Err(error) if error.reason() == Reason::CorruptStore => {
                Store::reading(db, control, |store| store.queue_without_indexes(&lookup))
            }
            queue => queue,
        }?;
        let (db, control, room) = (db.to_owned(), control.clone(), paging.limit.unwrap_or(u64::MAX));
        Ok(Self { db, control, lookup, show, queue, batch: Vec::new().into_iter(), room, has_more: true })
    }

    /// Once the page has been read to its end: the cursor of the next one, if there is one.
    pub fn next_cursor(&self) -> Option<String> {
        self.lookup.after.filter(|_| self.has_more).map(|last| cursor::encode(last, ""))
    }

    fn read_batch(&mut self) -> Result<()> {
        let (mut rows, mut bytes) = (Vec::<(T, Place)>::new(), 0);
        let most = self.room.min(BATCH_ROWS as u64) as usize;
        self.has_more = Store::open(&self.db, &self.control)?.confirmed(|store| {
            store.read_on(&mut self.queue, &self.lookup, |record, place| {
                let has_room = rows.len() < most && bytes < BATCH_BYTES;
                rows.extend(has_room.then(|| ((self.show)(record), place)));
                bytes += record.content().len();
                has_room
            })
        })?;
        self.room -= rows.len() as u64;
        self.lookup.after = rows.last().map(|&(_, place)| place).or(self.lookup.after);
        self.batch = Vec::from_iter(rows.into_iter().map(|(row, _)| row)).into_iter();
        self.control.check()
    }
}

impl<T> Iterator for Listing<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        if self.batch.len() == 0
            && self.has_more
            && self.room > 0
            && let Err(error) = self.read_batch()
        {
            self.has_more = false;
            return Some(Err(error));
        }
        self.batch.next().map(Ok)
    }
}
