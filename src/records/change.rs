//! How every verb changes the records: under one lock, without secrets, and only in a form that reads back.

use super::{Records, View};
use crate::format::typed::{Item, file, file_name, row};
use crate::io::{Staging, folder_of, with_suffix};
use crate::store::{OnConflict, load_records};
use crate::workspace::record_files::RECORDS;
use crate::workspace::{git, record_files};
use crate::{Control, Error, Finding, Findings, Reason, Result, limits, redact};

impl Records {
    /// The right to change the records, or their index.
    pub(crate) fn lock(&self, control: &Control) -> Result<Staging> {
        if let Some(project) = &self.project
            && !project.is_read_only
        {
            project.make_local()?;
        }
        if !folder_of(&self.db).is_dir() {
            let message = "the folder does not exist; a store is a file in one that does";
            return Err(Error::refuse(Reason::NotFound, &self.db, message));
        }
        Staging::acquire(&with_suffix(&self.db, "-records"), control)
    }

    /// Stores what `decide` makes of the records as they are, with no other writer in between.
    /// Returns the records as they then are.
    pub(super) fn change<T>(
        &self,
        control: &Control,
        decide: impl FnOnce(&View) -> Result<(Vec<Item>, T)>,
    ) -> Result<(View, T)> {
        let lock = self.lock(control)?;
        let before = self.view_under(&lock, control)?;
        let (mut items, outcome) = decide(&before)?;
        if items.is_empty() {
            return Ok((before, outcome));
        }
        drop(before);
        let name = self.author.clone().or_else(|| git::user_name(&self.root)).unwrap_or_default();
        let author = Vec::from_iter(name.split_whitespace()).join(" ");
        if !author.is_empty() {
            items.iter_mut().for_each(|item| item.credit(&author));
        }
        let mut warnings = self.put(items, false, &lock, control)?;
        // What is stored now stays, so a signal must not make it look undone.
        let mut after = self.view_under(&lock, &Control::default())?;
        self.register(true);
        after.warnings.append(&mut warnings);
        Ok((after, outcome))
    }

    pub(crate) fn put(
        &self,
        mut items: Vec<Item>,
        are_copies: bool,
        lock: &Staging,
        control: &Control,
    ) -> Result<Findings> {
        let mut warnings = Findings::default();
        if self.project.is_some() {
            warnings.extend(items.iter_mut().filter_map(without_secrets));
        }
        let written = items.iter().map(round_trip).collect::<Result<Vec<_>>>()?;
        control.check()?;
        let Some(project) = &self.project else {
            let records = written.iter().map(|(item, _)| row::to_record(item)).collect();
            return load_records(&self.db, records, OnConflict::Stop, control).map(|_| warnings);
        };
        if !project.record_path("")?.exists() && git::ignores_records(&project.root) {
            let message = "git ignores this folder, so no clone gets the records";
            warnings.push(Finding::new(Reason::RecordsIgnored, message).in_file(RECORDS));
        }
        let texts = Vec::from_iter(written.into_iter().map(|(item, text)| (file_name::name_of(&item), text)));
        record_files::write(project, &texts, are_copies, lock).map(|()| warnings)
    }
}

/// The item as it reads back from its file, and the file's text. So nothing is written that cannot be read.
fn round_trip(item: &Item) -> Result<(Item, String)> {
    let text = file::write(item);
    if text.len() > limits::TYPED_RECORD_BYTES {
        let message = format!("the record is larger than {} bytes", limits::TYPED_RECORD_BYTES);
        return Err(Finding::new(Reason::LimitExceeded, message).about(item.id()).into());
    }
    let read = file::read(&file_name::name_of(item), &text);
    Ok((read.map_err(|(_, why)| Finding::new(Reason::IncompleteRecord, why).about(item.id()))?.0, text))
}

fn without_secrets(item: &mut Item) -> Option<Finding> {
    let texts = match item {
        Item::Record(entry) => Vec::from_iter(entry.prose_mut()),
        Item::Act(act) => Vec::from_iter(act.prose_mut()),
    };
    let mut redactor = redact::Redactor::default();
    for text in texts.into_iter().filter(|text| !text.is_empty()) {
        *text = redactor.redact(text, &"").into_owned();
    }
    let kinds = crate::format::typed::entry::listed(redactor.found.keys());
    (!kinds.is_empty())
        .then(|| Finding::new(Reason::SecretRedacted, format!("a secret was left out: {kinds}")).about(item.id()))
}
