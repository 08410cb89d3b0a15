//! Text that the full-text index does not hold, folded and searched in memory.

use std::sync::Arc;

use memchr::memmem;
use parking_lot::Mutex;
use rusqlite::{Connection, Params, Result, Row};

use super::words::{self, Script};

const PAGE_BYTES: usize = 256 << 10;
/// How many bytes are kept for the next search.
const CACHE_BYTES: usize = 256 << 20;

/// The folded texts of some rows, each followed by a NUL.
#[derive(Clone, Default)]
pub(super) struct Page {
    text: String,
    /// Where each text ends, and its rowid.
    rows: Vec<(usize, i64)>,
}

/// A place where a needle was found.
pub(super) struct Occurrence<'a> {
    pub(super) row: i64,
    /// The needle and the rest of its last word.
    pub(super) word: &'a str,
    /// Whether `word` is the whole text of the row.
    pub(super) is_alone: bool,
}

impl Page {
    /// `rows` are in rising order.
    fn without(self: Arc<Self>, rows: &[i64]) -> Arc<Self> {
        let stays = |&(_, row): &(usize, i64)| rows.binary_search(&row).is_err();
        if rows.is_empty() || self.rows.iter().all(stays) {
            return self;
        }
        let (mut page, starts) = (Self::default(), [0].into_iter().chain(self.rows.iter().map(|&(end, _)| end)));
        for (start, &(end, row)) in starts.zip(&self.rows).filter(|(_, entry)| stays(entry)) {
            page.text.push_str(&self.text[start..end]);
            page.rows.push((page.text.len(), row));
        }
        page.into()
    }

    /// Every occurrence of a folded needle that does not start in the middle of a word.
    pub(super) fn find<'a>(&'a self, needle: &'a str) -> impl Iterator<Item = Occurrence<'a>> {
        let is_letter = |character| Script::of(character) == Script::Spaced;
        let mut rows = self.rows.as_slice();
        memmem::find_iter(self.text.as_bytes(), needle).filter_map(move |at| {
            let (before, from) = self.text.split_at_checked(at)?;
            if needle.starts_with(is_letter) && before.ends_with(is_letter) {
                return None;
            }
            let mut after = &from[needle.len()..];
            if needle.ends_with(is_letter) {
                after = after.trim_start_matches(is_letter);
                after = &after[words::sign_after(&from[..from.len() - after.len()], after).len()..];
            }
            rows = &rows[rows.partition_point(|&(end, _)| end <= at)..];
            let &(_, row) = rows.first()?;
            let is_alone = (before.is_empty() || before.ends_with('\0')) && after.starts_with('\0');
            Some(Occurrence { row, word: &from[..from.len() - after.len()], is_alone })
        })
    }
}

/// One text of every row. Its pages are cached for the next search while they fit.
pub(super) struct FoldedTexts {
    /// A query for the rowid, as `row`, and then what `fold` reads.
    sql: String,
    /// Appends what is to be kept of a row.
    fold: fn(&mut String, &Row<'_>),
    cached: Mutex<Cached>,
}

#[derive(Clone)]
enum Cached {
    Unread,
    Pages(Vec<Arc<Page>>),
    TooLarge,
}

impl Cached {
    fn push(&mut self, page: Page) {
        let Self::Pages(pages) = self else { return };
        pages.push(page.into());
        if pages.iter().map(|page| page.text.len() + size_of_val(page.rows.as_slice())).sum::<usize>() > CACHE_BYTES {
            *self = Self::TooLarge;
        }
    }
}

impl FoldedTexts {
    pub(super) fn new(sql: String, fold: fn(&mut String, &Row<'_>)) -> Self {
        Self { sql, fold, cached: Mutex::new(Cached::Unread) }
    }

    pub(super) fn visit(&self, connection: &Connection, mut look: impl FnMut(&Page)) -> Result<()> {
        let mut cached = self.cached.lock();
        match cached.clone() {
            Cached::Pages(pages) => {
                drop(cached);
                pages.iter().for_each(|page| look(page));
                Ok(())
            }
            Cached::TooLarge => {
                drop(cached);
                self.read(connection, &self.sql, [], Page::default(), |page| look(&page))
            }
            // Other searches wait for this one, rather than each read the same.
            Cached::Unread => {
                *cached = Cached::Pages(Vec::new());
                let read = self.read(connection, &self.sql, [], Page::default(), |page| {
                    look(&page);
                    cached.push(page);
                });
                read.inspect_err(|_| *cached = Cached::Unread)
            }
        }
    }

    /// Texts of no row, to which [`FoldedTexts::renewed`] adds.
    pub(super) fn emptied(self) -> Self {
        Self { cached: Mutex::new(Cached::Pages(Vec::new())), ..self }
    }

    /// The same without the `stale` rows, which are in rising order, and with the `fresh` ones as they are now.
    pub(super) fn renewed(&self, connection: &Connection, stale: &[i64], fresh: &[i64]) -> Result<Self> {
        let mut cached = self.cached.lock().clone();
        if let Cached::Pages(pages) = &mut cached {
            *pages = pages.drain(..).map(|page| page.without(stale)).collect();
            // A small last page is filled further, so that pages stay few and copies cheap.
            let open = pages.pop_if(|page| page.text.len() < PAGE_BYTES / 16).map(Arc::unwrap_or_clone);
            let sql = format!("SELECT * FROM ({}) WHERE row IN (SELECT value FROM json_each(?))", self.sql);
            let fresh = [serde_json::json!(fresh).to_string()];
            self.read(connection, &sql, fresh, open.unwrap_or_default(), |page| cached.push(page))?;
        }
        Ok(Self { sql: self.sql.clone(), fold: self.fold, cached: Mutex::new(cached) })
    }

    fn read(
        &self,
        connection: &Connection,
        sql: &str,
        params: impl Params,
        mut page: Page,
        mut take: impl FnMut(Page),
    ) -> Result<()> {
        let mut query = connection.prepare_cached(sql)?;
        let mut rows = query.query(params)?;
        while let Some(row) = rows.next()? {
            let start = page.text.len();
            (self.fold)(&mut page.text, row);
            if page.text.len() > start {
                page.text.push('\0');
                page.rows.push((page.text.len(), row.get(0)?));
            }
            if page.text.len() >= PAGE_BYTES {
                take(std::mem::take(&mut page));
            }
        }
        take(page);
        Ok(())
    }
}
