//! Copies the bytes of file references into a Snapshot v2.

use std::collections::HashMap;

use super::SnapshotOptions;
use crate::finding::excerpt;
use crate::format::container::replace::ExistingOutput;
use crate::format::files::reference;
use crate::format::files::reference::Problem;
use crate::format::{Attachment, Confinement, FileReference, Written};
use crate::io::files;
use crate::platform::Access;
use crate::{At, Control, Findings, Reason, Result};

pub(super) struct Attacher<'a> {
    pub(super) written: Written,
    pub(super) confinement: Confinement,
    pub(super) options: &'a SnapshotOptions,
    pub(super) control: &'a Control,
    /// Who may read everything that the snapshot holds so far.
    pub(super) access: Access,
}

impl Attacher<'_> {
    /// `restored` are the store's own attachments, and `replaced` the snapshot that this one replaces.
    /// A range that it holds stays attached, unless the user overwrites it and the file is still there.
    pub(super) fn run(&mut self, restored: &[Attachment], replaced: Option<&ExistingOutput>) -> Result<Findings> {
        let SnapshotOptions { attach: attach_all, overwrite, .. } = *self.options;
        self.written.attaches = attach_all;
        let references = self.written.file_references();
        let previous = &replaced.map(|old| old.attachments(&references)).unwrap_or_default();
        let encrypted = replaced.filter(|old| old.hides_attachments());
        let [restored, previous]: [HashMap<_, _>; 2] =
            [restored, previous].map(|all| all.iter().map(|found| (found.reference.id.as_str(), found)).collect());
        let mut warnings = Findings::default();
        for reference in &references {
            let [own, earlier] = [&restored, &previous].map(|by_id| by_id.get(reference.id.as_str()).copied());
            let read = match self.confinement.open(reference, own) {
                _ if !attach_all && earlier.is_none() && encrypted.is_none() => continue,
                Ok(range) if attach_all || earlier.is_some() && !overwrite => self.attach(reference, range)?,
                Ok(range) => range.copy_to(reference, files::discard, self.control)?.map(drop),
                Err(problem) => Err(problem),
            };
            let Err(problem) = read else { continue };
            if let Some(old) = encrypted.filter(|_| !matches!(problem, Problem::Remote | Problem::Outside)) {
                let lost = excerpt(&reference.uri);
                return Err(
                    old.refuse(format!("it is encrypted, and may hold the last copy of {lost}, which {problem}"))
                );
            }
            let is_carried = match earlier.map(|earlier| self.confinement.open(reference, Some(earlier))) {
                Some(Ok(range)) => self.attach(reference, range)?.is_ok(),
                _ => false,
            };
            let reason = if is_carried { Reason::AttachmentCarriedOver } else { Reason::AttachmentSkipped };
            let mut warning = reference.finding(reason, &problem);
            if is_carried {
                warning.message += "; the previous snapshot's copy was kept";
            }
            warnings.push(warning);
        }
        Ok(warnings)
    }

    fn attach(&mut self, reference: &FileReference, range: reference::Range) -> Result<Result<(), Problem>> {
        // A range without a file lies in the archive that is replaced, and publishing keeps to that one's access.
        if let Some(path) = range.file() {
            self.access = self.access.and(Access::to(path).at(path)?);
        }
        self.written.attach(reference, range, self.control)
    }
}
