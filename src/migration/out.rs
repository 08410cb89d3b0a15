//! What an importer finds, and where it sends that.

use std::path::Path;

use super::read::Tree;
use super::reimport::{Absence, Edit, Key};
use super::sent::Sent;
use super::{Draft, ImportOptions};
use crate::finding::excerpt;
use crate::{Control, Error, Finding, Reason, Result};

/// What a reader finds.
#[expect(clippy::large_enum_variant, reason = "nearly every item is a memory")]
pub(super) enum Item {
    /// A memory, with its key and digest.
    Memory(Draft, Key, u64),
    /// An exact repeat of an earlier memory.
    Repeat,
    /// The edits of a memory that was sent, oldest first.
    Edits(Key, Vec<Edit>),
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
    /// See [`super::Source::scope`].
    scope: &'a str,
    options: &'a ImportOptions,
    pub(super) control: &'a Control,
    pub(super) send: &'a mut dyn FnMut(Item) -> Result<()>,
    sent: Sent,
    /// The owner that the memories so far have at their source, if `--namespace` replaces it.
    owner: Option<String>,
}

impl<'a> Out<'a> {
    pub(super) fn new(
        scope: &'a str,
        options: &'a ImportOptions,
        control: &'a Control,
        send: &'a mut dyn FnMut(Item) -> Result<()>,
    ) -> Self {
        Self { scope, options, control, send, sent: Sent::default(), owner: None }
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
        self.apply_options(file, &mut draft)?;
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
        match self.sent.digest(key) {
            None => {
                self.sent.add(key, digest);
                (self.send)(Item::Memory(draft, key, digest))
            }
            Some(earlier) if earlier == digest => (self.send)(Item::Repeat),
            Some(_) => self.invalid(place(Finding::new(Reason::DuplicateId, "another memory has this id"), &draft)),
        }
    }

    /// Gives a memory the namespace and the tags that the user chose.
    fn apply_options(&mut self, file: &Path, draft: &mut Draft) -> Result<()> {
        for tag in &self.options.tags {
            if !draft.tags.contains(tag) {
                draft.tags.push(tag.clone());
            }
        }
        let Some(namespace) = &self.options.namespace else { return Ok(()) };
        let own = std::mem::replace(&mut draft.namespace, namespace.clone());
        // The id that a format prescribes would be the same in every namespace.
        draft.record_id = None;
        // Other commands select by --namespace. Whoever expects that here would hand one user the memories of all.
        match &self.owner {
            _ if own.is_empty() => {}
            None => self.owner = Some(own),
            Some(owner) if *owner == own => {}
            Some(owner) => {
                let (first, second) = (excerpt(owner), excerpt(&own));
                let message = format!("--namespace would put the memories of {first:?} and {second:?} together");
                return Err(Error::refuse(Reason::SeveralOwners, file, message));
            }
        }
        Ok(())
    }

    /// A memory, or why the entry at `line` of `file` is none.
    pub(super) fn entry(&mut self, file: &Path, line: u64, draft: Result<Draft, String>) -> Result<()> {
        match draft {
            Ok(draft) => self.memory(file, Draft { line, ..draft }),
            Err(problem) => self.invalid(Finding::new(Reason::InvalidRecord, problem).in_file(file).at_line(line)),
        }
    }

    pub(super) fn key(&self, name: &str) -> Key {
        Key::new(self.scope, name)
    }

    pub(super) fn has_sent(&self, key: Key) -> bool {
        self.has_sent_since(0, key)
    }

    /// The same, after the first `count` memories.
    pub(super) fn has_sent_since(&self, count: usize, key: Key) -> bool {
        self.sent.position(key).is_some_and(|position| position >= count)
    }

    pub(super) fn count(&self) -> usize {
        self.sent.len()
    }

    /// The edits of a memory, oldest first. They count only if the memory was sent.
    pub(super) fn edits(&mut self, key: Key, edits: Vec<Edit>) -> Result<()> {
        if edits.is_empty() || !self.has_sent(key) { Ok(()) } else { (self.send)(Item::Edits(key, edits)) }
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
