//! Turns each difference between a store and the base into an operation.

use std::ops::Range;

use parking_lot::Mutex;

use super::index::BaseRecord;
use super::{Checksum, Counts, Writer};
use crate::format::by_id::{ById, State};
use crate::format::{Claims, Field, Operation, Record, Sink, Verb};
use crate::io::Digest;
use crate::{Finding, Reason, Result, limits};

/// The sink of the store, whose rows come in the order of the base's index.
pub(crate) struct Differ<'a> {
    base: &'a ById<BaseRecord>,
    claims: &'a Claims,
    sends_deletes: bool,
    output: Mutex<Output>,
}

pub(crate) struct Output {
    pub(crate) writer: Writer,
    /// The first record of the base that the store's rows have not reached.
    next: usize,
    /// For each record of the base, whether an operation is about it.
    pub(crate) is_named: Vec<bool>,
    pub(crate) counts: Counts,
    pub(crate) amended: u64,
    /// Those of the store's rows, if the differ is their sink.
    pub(crate) fingerprints: Vec<Digest>,
}

impl Output {
    /// The checksum of the records of `base` that no operation is about.
    pub(crate) fn unchanged(&self, base: &ById<BaseRecord>) -> Checksum {
        (0..base.len()).filter(|&at| !self.is_named[at]).filter_map(|at| base.value(at).hash).collect()
    }
}

/// A row of the store, compared with the base.
struct Compared {
    position: Result<usize, usize>,
    /// Its operation, if it needs one, and where that is in the batch's text.
    line: Option<(Verb, Range<usize>)>,
}

#[derive(Default)]
pub(crate) struct Changes {
    rows: Vec<Compared>,
    fingerprints: Vec<Digest>,
    text: Vec<u8>,
    guess: usize,
}

impl<'a> Differ<'a> {
    pub(crate) fn new(base: &'a ById<BaseRecord>, claims: &'a Claims, sends_deletes: bool, writer: Writer) -> Self {
        let output = Output {
            writer,
            next: 0,
            is_named: vec![false; base.len()],
            counts: Counts::default(),
            amended: 0,
            fingerprints: Vec::new(),
        };
        Self { base, claims, sends_deletes, output: Mutex::new(output) }
    }

    /// The store has lost the records of the base that come after its last row.
    pub(crate) fn finish(self) -> Result<Output> {
        self.skip_to(&mut self.output.lock(), self.base.len())?;
        Ok(self.output.into_inner())
    }

    fn operation(&self, verb: Verb, id: &str, position: Option<usize>, resulting: Option<Digest>) -> Operation {
        Operation {
            verb,
            record_id: id.to_owned(),
            expected: position.map(|position| self.base.value(position).state.fingerprint),
            expected_columns: position.map(|at| self.base.note(at)).filter(|&columns| columns != "{}").map(Box::from),
            resulting,
        }
    }

    /// Moves up to `position`, past records of the base that the store has lost.
    fn skip_to(&self, output: &mut Output, position: usize) -> Result<()> {
        for lost in output.next..position {
            output.counts.removed_since_base += 1;
            if self.sends_deletes {
                let operation = self.operation(Verb::Delete, self.base.id(lost), Some(lost), None);
                output.writer.append(|text| operation.write_line(None, text))?;
                output.counts.total_ops += 1;
                output.is_named[lost] = true;
            }
        }
        output.next = position;
        Ok(())
    }

    /// [`Sink::stage`] for a caller that knows the record's state.
    pub(crate) fn compare(&self, changes: &mut Changes, record: &Record<'_>, state: State) -> Result<()> {
        let position = self.base.position(record.id(), changes.guess);
        changes.guess = position.map_or_else(|next| next, |found| found + 1);
        let verb = match position.map(|found| (self.base.value(found).state, self.base.note(found))) {
            Ok((before, _)) if before == state => None,
            Ok((before, columns)) if before.fingerprint == state.fingerprint || columns != record.extra_columns() => {
                Some(Verb::Amend)
            }
            _ => Some(Verb::Upsert),
        };
        let start = changes.text.len();
        if let Some(verb) = verb {
            let operation = self.operation(verb, record.id(), position.ok(), Some(state.fingerprint));
            operation.write_line(Some(record), &mut changes.text);
        }
        if changes.text.len() - start > limits::LINE_BYTES {
            changes.text.truncate(start);
            let message = format!("its operation would be longer than the limit of {} bytes", limits::LINE_BYTES);
            return Err(record.finding(Reason::LimitExceeded, message).into());
        }
        let line = verb.map(|verb| (verb, start..changes.text.len()));
        changes.rows.push(Compared { position, line });
        Ok(())
    }
}

impl Sink for Differ<'_> {
    type Batch = Changes;

    fn stage(&self, changes: &mut Changes, _: u64, record: &mut Record<'_>) -> Result<()> {
        if self.claims.covers(record.text(Field::Namespace)) {
            let state = State::of(record);
            self.compare(changes, record, state)?;
            changes.fingerprints.push(state.fingerprint);
        }
        Ok(())
    }

    fn commit(&self, changes: &mut Changes) -> Result<()> {
        let output = &mut *self.output.lock();
        output.fingerprints.append(&mut changes.fingerprints);
        for Compared { position, line } in changes.rows.drain(..) {
            let (Ok(reached) | Err(reached)) = position;
            // Going on would delete rows that are only out of place.
            if reached < output.next {
                return Err(Finding::new(Reason::CorruptStore, "the store does not give its ids in order").into());
            }
            self.skip_to(output, reached)?;
            output.next += usize::from(position.is_ok());
            let Some((verb, line)) = line else { continue };
            output.writer.append(|text| text.extend_from_slice(&changes.text[line]))?;
            if let Ok(found) = position {
                output.is_named[found] = true;
                output.counts.changed += 1;
            } else {
                output.counts.added += 1;
            }
            output.counts.total_ops += 1;
            output.amended += u64::from(verb == Verb::Amend);
        }
        changes.text.clear();
        Ok(())
    }
}
