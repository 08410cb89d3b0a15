//! The flags of a list that has pages, and printing one.

use std::cell::RefCell;
use std::io::{self, IsTerminal};

use clap::Args;
use hotmem::memories::{Listing, Paging};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::output::{Failure, Output};

/// How many lines a person is shown at a time.
const SCREEN: u64 = 100;

#[derive(Args)]
pub(super) struct PageFlags {
    /// At most this many [default: 100 in a terminal, else all]
    #[arg(long, value_name = "COUNT")]
    limit: Option<u64>,
    /// Go on after the page that gave this cursor; with it, even empty, --json has next_cursor
    #[arg(long)]
    cursor: Option<String>,
}

impl PageFlags {
    pub(super) fn paging(self, output: &Output) -> Paging {
        let is_for_person = io::stdout().is_terminal() && !output.is_json();
        Paging { limit: self.limit.or(is_for_person.then_some(SCREEN)), cursor: self.cursor }
    }
}

/// A page as JSON: its items under `key`, and the cursor, which is known only after them.
struct WithCursor<'a, I> {
    key: &'a str,
    items: I,
    next_cursor: &'a dyn Fn() -> Option<String>,
}

impl<I: Serialize> Serialize for WithCursor<'_, I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry(self.key, &self.items)?;
        object.serialize_entry("next_cursor", &(self.next_cursor)())?;
        object.end()
    }
}

/// Rows that are printed as they are read. An error ends them, and is kept.
struct Stream<T>(RefCell<Listing<T>>, RefCell<Option<hotmem::Error>>);

impl<T> Stream<T> {
    fn rows(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.0.borrow_mut().next()?.map_err(|error| self.1.replace(Some(error))).ok())
    }
}

impl<T: Serialize> Serialize for Stream<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}

impl Output {
    /// Prints a page. Its JSON is a bare list, unless the caller has given a cursor. stdout has nothing but the items.
    pub(super) fn page(
        &self,
        (key, items): (&str, &impl Serialize),
        lines: impl Iterator<Item = String>,
        has_cursor: bool,
        next_cursor: &dyn Fn() -> Option<String>,
    ) -> Result<(), Failure> {
        let mut is_empty = true;
        let lines = lines.inspect(|_| is_empty = false);
        if has_cursor {
            self.report(&WithCursor { key, items, next_cursor }, lines)
        } else {
            self.report(items, lines)
        }?;
        match next_cursor() {
            Some(cursor) => self.note(&[format!("There are more. For the next page, add --cursor {cursor}")]),
            None if is_empty => self.note(&[format!("No {key} found.")]),
            None => {}
        }
        Ok(())
    }

    /// The same for a list of any length.
    pub(super) fn listing<T: Serialize>(
        &self,
        (key, listing): (&str, Listing<T>),
        line: impl Fn(&T) -> String,
        paging: &Paging,
    ) -> Result<(), Failure> {
        let stream = Stream(listing.into(), RefCell::default());
        let next_cursor = || stream.0.borrow().next_cursor();
        self.page((key, &stream), stream.rows().map(|row| line(&row)), paging.cursor.is_some(), &next_cursor)?;
        stream.1.take().map_or(Ok(()), |error| Err(error.into()))
    }
}
