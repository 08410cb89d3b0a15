//! `snapshot --redact`: masks the secrets of each record on its way to the writer.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::format::{Field, Record, Sink, embedding, identity};
use crate::redact::MASK;
use crate::redact::record::Scanner;
use crate::{Reason, Result};

pub(super) struct Redacting<'a, S> {
    sink: &'a S,
    count: AtomicU64,
    /// The identities of the records that have a mask.
    masked: Mutex<HashSet<u128>>,
}

impl<'a, S> Redacting<'a, S> {
    pub(super) fn new(sink: &'a S) -> Self {
        Self { sink, count: AtomicU64::new(0), masked: Mutex::default() }
    }

    /// How many records have changed.
    pub(super) fn count(self) -> u64 {
        self.count.into_inner()
    }

    /// Numbers a memory that differed from another only in its secret, since a restore would take the two for one.
    fn keep_apart(&self, record: &mut Record<'_>) -> bool {
        let (text, mut masked) = (record.text(Field::FactText).to_owned(), self.masked.lock());
        let mut number = 1;
        while identity::key(record).is_some_and(|key| !masked.insert(key)) {
            // Counting up from 2 each time would be quadratic.
            number = masked.len().max(number) + 1;
            record.set(Field::FactText, format!("{text} ({number})"));
            record.rehash();
        }
        number > 1
    }
}

impl<S: Sink> Sink for Redacting<'_, S> {
    type Batch = (S::Batch, Scanner);

    fn stage(&self, (batch, scanner): &mut Self::Batch, line: u64, record: &mut Record<'_>) -> Result<()> {
        let changed = scanner.redact(record);
        if changed.contains(&Field::Id) {
            let message = "its id holds a secret, and ids are not masked: add it again, and forget this one";
            return Err(record.finding(Reason::InvalidRecord, message).into());
        }
        self.count.fetch_add(u64::from(!changed.is_empty()), Ordering::Relaxed);
        // With the old hash or vector, a guess at the secret could be checked.
        let mut has_new_text =
            changed.iter().any(|it| matches!(it, Field::Identifier | Field::FactText | Field::FactSummary));
        if has_new_text || record.is_file_backed() && !changed.is_empty() {
            record.rehash();
        }
        if [Field::Namespace, Field::Identifier, Field::FactText].iter().any(|&it| record.text(it).contains(MASK)) {
            has_new_text |= self.keep_apart(record);
        }
        if has_new_text {
            Field::ALL.into_iter().filter(|it| it.describes_vector()).for_each(|it| record.set(it, it.default()));
            embedding::fill_in(record, false);
        }
        self.sink.stage(batch, line, record)
    }

    fn finish_batch(&self, (batch, _): &mut Self::Batch) -> Result<()> {
        self.sink.finish_batch(batch)
    }

    fn commit(&self, (batch, _): &mut Self::Batch) -> Result<()> {
        self.sink.commit(batch)
    }
}
