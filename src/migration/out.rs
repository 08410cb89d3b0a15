//! What an importer finds, and where it sends that.

use std::collections::HashMap;
use std::path::Path;

use super::read::Tree;
use super::reimport::{Absence, Key};
use super::{Draft, System};
use crate::finding::excerpt;
use crate::{Control, Finding, Reason, Result};

/// What a reader finds.
#[expect(clippy::large_enum_variant, reason = "nearly every item is a memory")]
pub(super) enum Item {
    /// A memory, with its key and digest.
    Memory(Draft, Key, u64),
    /// An exact repeat of an earlier memory.
    Repeat,
    Absent(Key, Absence),
    /// Something valid that is no memory.
    LeftOut(Finding),
    Invalid(Finding),
    Warning(Finding),
    /// The source is only a part of what its system holds.
    Incomplete,
    /// The source leaves out the memories that have expired, though its system still holds them.
    HidesExpired,
}

/// Where a reader sends what it finds.
pub(super) struct Out<'a> {
    pub(super) system: System,
    pub(super) control: &'a Control,
    pub(super) send: &'a mut dyn FnMut(Item) -> Result<()>,
    digests: HashMap<Key, u64>,
}

impl<'a> Out<'a> {
    pub(super) fn new(system: System, control: &'a Control, send: &'a mut dyn FnMut(Item) -> Result<()>) -> Self {
        Self { system, control, send, digests: HashMap::new() }
    }

    /// `file` is where the memory was found.
    pub(super) fn memory(&mut self, file: &Path, mut draft: Draft) -> Result<()> {
        self.control.check()?;
        let key = self.key(draft.key.as_ref().unwrap_or(&draft.id));
        let place = |finding: Finding, draft: &Draft| finding.in_file(file).at_line(draft.line).about(&draft.id);
        if draft.text.is_empty() && draft.summary.as_ref().is_none_or(String::is_empty) {
            let finding = Finding::new(Reason::NotImported, format!("{} has no text", excerpt(&draft.identifier)));
            return (self.send)(Item::LeftOut(place(finding, &draft)));
        }
        if let Err(fault) = draft.normalize() {
            return self.invalid(place(*fault, &draft));
        }
        if draft.expires.is_none()
            && let Some(text) = &draft.unread_expiry
        {
            let message = format!("it will not expire, since {:?} is no date such as 2027-03-31", excerpt(text));
            (self.send)(Item::Warning(place(Finding::new(Reason::PossibleSlip, message), &draft)))?;
        }
        let digest = draft.digest();
        match self.digests.insert(key, digest) {
            None => (self.send)(Item::Memory(draft, key, digest)),
            Some(earlier) if earlier == digest => (self.send)(Item::Repeat),
            Some(_) => self.invalid(place(Finding::new(Reason::DuplicateId, "another memory has this id"), &draft)),
        }
    }

    /// A memory, or why the entry at `line` of `file` is none.
    pub(super) fn entry(&mut self, file: &Path, line: u64, draft: Result<Draft, String>) -> Result<()> {
        match draft {
            Ok(draft) => self.memory(file, Draft { line, ..draft }),
            Err(problem) => self.invalid(Finding::new(Reason::InvalidRecord, problem).in_file(file).at_line(line)),
        }
    }

    pub(super) fn key(&self, name: &str) -> Key {
        Key::new(self.system.name(), name)
    }

    pub(super) fn has_sent(&self, key: Key) -> bool {
        self.digests.contains_key(&key)
    }

    pub(super) fn count(&self) -> usize {
        self.digests.len()
    }

    pub(super) fn absent(&mut self, key: Key, absence: Absence) -> Result<()> {
        (self.send)(Item::Absent(key, absence))
    }

    pub(super) fn leave_out(&mut self, file: &Path, why: impl Into<String>) -> Result<()> {
        (self.send)(Item::LeftOut(Finding::new(Reason::NotImported, why).in_file(file)))
    }

    pub(super) fn invalid(&mut self, finding: Finding) -> Result<()> {
        (self.send)(Item::Invalid(finding))
    }

    pub(super) fn warn(&mut self, reason: Reason, file: &Path, message: impl Into<String>) -> Result<()> {
        (self.send)(Item::Warning(Finding::new(reason, message).in_file(file)))
    }

    /// Names the entries of `tree` that were not read. `unwanted` is the reason for a plain file.
    pub(super) fn leave_out_others(&mut self, tree: &Tree, unwanted: &'static str) -> Result<()> {
        tree.others.iter().try_for_each(|(file, other)| self.leave_out(file, other.why(unwanted)))
    }

    /// Warns that the source is only a part of what its system holds.
    pub(super) fn incomplete(&mut self, file: &Path, message: impl Into<String>) -> Result<()> {
        self.warn(Reason::IncompleteSource, file, message)?;
        (self.send)(Item::Incomplete)
    }
}
