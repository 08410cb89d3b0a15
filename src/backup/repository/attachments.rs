//! The bytes of file-backed memories. A chain has each once, in the first backup that needs it.

use std::collections::{BTreeMap, HashMap};

use crate::format::files::reference::Problem;
use crate::format::manifest::Files;
use crate::format::{Attachment, Confinement, ContainerWriter, FileReference, attach};
use crate::io::{Digest, files};
use crate::{Control, Findings, Reason, Result};

/// Names a reference in a manifest. It changes with the range that the record names.
pub(super) fn key_of(FileReference { id, uri, offset, length, checksum, .. }: &FileReference) -> String {
    let [id, uri] = [id, uri].map(|text| Digest::of(text).to_string());
    Digest::of_joined(&[&id, &uri, &offset.to_string(), &length.to_string(), checksum]).short(32)
}

/// The digests of the references' bytes, by [`key_of`].
#[derive(Default)]
pub(super) struct Attached {
    /// All that the chain has, with this backup.
    pub(super) all: BTreeMap<String, Digest>,
    /// Those that this backup adds.
    pub(super) new: BTreeMap<String, Digest>,
    pub(super) warnings: Findings,
}

pub(super) struct Attacher<'a> {
    pub(super) references: &'a [FileReference],
    /// The source's own attachments.
    pub(super) own: &'a [Attachment],
    /// What the chain has so far.
    pub(super) known: Option<&'a BTreeMap<String, Digest>>,
    pub(super) confinement: &'a Confinement,
    pub(super) control: &'a Control,
}

impl Attacher<'_> {
    pub(super) fn run(&self, container: &ContainerWriter, listed: &mut Files) -> Result<Attached> {
        let own = HashMap::<_, _>::from_iter(self.own.iter().map(|found| (found.reference.id.as_str(), found)));
        let mut attached = Attached::default();
        for reference in self.references {
            let key = key_of(reference);
            let known = self.known.and_then(|known| known.get(&key)).copied();
            let open = || self.confinement.open(reference, own.get(reference.id.as_str()).copied());
            let is_unchanged = match (known, open()) {
                (Some(known), Ok(range)) if reference.checksum.is_empty() && range.digest != Some(known) => {
                    range.copy_to(reference, files::discard, self.control)?.is_ok_and(|digest| digest == known)
                }
                (known, opened) => known.is_some() && opened.is_ok(),
            };
            attached.all.extend(known.map(|digest| (key.clone(), digest)));
            if is_unchanged {
                continue;
            }
            let copied = match open() {
                Ok(range) => attach(container, listed, reference, range, self.control)?,
                Err(problem) => Err(problem),
            };
            match copied {
                Ok(digest) => {
                    attached.all.insert(key.clone(), digest);
                    attached.new.insert(key, digest);
                }
                Err(Problem::Remote) => {}
                Err(problem) => {
                    let reason =
                        if known.is_some() { Reason::AttachmentCarriedOver } else { Reason::AttachmentSkipped };
                    attached.warnings.push(reference.finding(reason, &problem));
                }
            }
        }
        Ok(attached)
    }
}
