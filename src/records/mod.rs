//! Typed records: problems, decisions and evidence that say whether they still hold.
//!
//! Every verb is a method of [`Records`].
//!
//! ```
//! use hotmem::records::{Actor, NewRecord, RecordKind, Records};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scratch = tempfile::tempdir()?;
//! # let (brain, repository) = (scratch.path().join("brain.db"), scratch.path());
//! let control = hotmem::Control::default();
//! let records = Records::at(brain, repository, Default::default())?;
//! let note = |title: &str| NewRecord { kind: Some(RecordKind::Note), title: title.into(), ..Default::default() };
//!
//! let old = records.add(&note("Deploy on Fridays"), Actor::Person, &control)?.summary.id;
//! records.supersede(&old, &note("Deploy on Tuesdays"), Actor::Person, &control)?;
//! assert!(!records.show(&old, &control)?.summary.standing.current);
//! # Ok(())
//! # }
//! ```

mod arguments;
mod aside;
mod check;
mod code;
mod entity;
mod everywhere;
mod governing;
mod index;
mod model;
mod neighborhood;
mod read;
mod request;
mod resolve;
mod rows;
pub(crate) mod view;
mod write;

use std::path::{Path, PathBuf};

pub use self::check::CheckRecordsReport;
pub use self::entity::{AliasChange, EntityReport, NewEntity};
pub(crate) use self::everywhere::decision_index;
pub(crate) use self::governing::Ruling;
pub use self::model::ModelReport;
pub use self::read::{AddedLink, LinkView, RecordFilter, RecordList, RecordReport, RecordSummary};
pub use self::request::{
    Basis, CandidateBudget, EntityRef, Facet, MemoryAction, MemoryReply, MemoryRequest, MemoryView, ReadBudget,
};
use self::view::View;
pub use self::write::NewRecord;
use crate::error::At;
use crate::format::typed::act::Item;
pub use crate::format::typed::entities::{Alias, Entity, Provenance};
pub use crate::format::typed::{Actor, Approach, Author, Details, Link, RecordKind, RecordStatus, Relation, Standing};
use crate::format::typed::{file, row};
use crate::io::files::{folder_of, with_suffix};
use crate::io::publish::{self, Staging};
use crate::store::OnConflict;
use crate::store::load::load_records;
use crate::workspace::record_files::{self, RECORDS};
use crate::workspace::{Project, STORE, User, git};
use crate::{Control, Error, Finding, Findings, Reason, Result, limits, platform, redact};

impl Actor {
    /// Who runs this process: an agent if one has marked its environment, else a person.
    pub fn from_env() -> Self {
        if crate::agents::is_inside_agent() { Self::Agent } else { Self::Person }
    }
}

/// The typed records of a project or of a bare store. Every call sees them as they are then.
#[derive(Clone, Debug)]
pub struct Records {
    /// With a project its files are the truth, and the store is their index.
    pub(crate) project: Option<Project>,
    pub(crate) db: PathBuf,
    /// Where the paths of code start.
    pub(crate) root: PathBuf,
}

impl Project {
    /// The project's store, up to date with its record files. Its folder is made if need be, as in a fresh clone.
    pub fn store(&self) -> Result<PathBuf> {
        self.make_local()?;
        let records = self.records()?;
        records.refresh(&Control::default()).map(|_| records.db)
    }

    /// The project's typed records. They need no consent, since nothing is recorded unasked.
    pub fn records(&self) -> Result<Records> {
        Ok(Records { project: Some(self.clone()), db: self.local(STORE)?, root: self.root.clone() })
    }
}

impl Records {
    /// The records in the store at `db`, whose code lies in the repository around `folder`. A
    /// project's own store stands for that project.
    pub fn at(db: impl AsRef<Path>, folder: impl AsRef<Path>, user: User) -> Result<Self> {
        let db = publish::resolve(db.as_ref())?;
        match Project::of_store(&db, user.clone()) {
            Some(project) => project.records(),
            None => Ok(Self { project: None, db, root: Project::around(folder.as_ref(), user)?.root }),
        }
    }

    /// The store that holds them, or their index.
    pub fn db(&self) -> &Path {
        &self.db
    }

    /// A path that starts from `folder` as records spell it: from the project's folder, with slashes.
    pub fn path_of(&self, path: impl AsRef<Path>, folder: impl AsRef<Path>) -> Result<String> {
        let (path, folder) = (path.as_ref(), platform::real_path(&folder).at(folder.as_ref())?);
        let start = if folder.starts_with(&self.root) { &folder } else { &self.root };
        let real = publish::resolve(&start.join(path))?;
        let outside =
            |_| Error::refuse(Reason::FileUnreadable, path, format!("it lies outside {}", self.root.display()));
        let parts =
            Vec::from_iter(real.strip_prefix(&self.root).map_err(outside)?.iter().map(|part| part.to_string_lossy()));
        Ok(if parts.is_empty() { ".".into() } else { parts.join("/") })
    }

    /// A scope that is given in `folder`, as records spell it. A whole path, or one that is only
    /// there when it starts from `folder`, would else take in no file. Anything else stays as it is.
    pub fn scope_of(&self, scope: &str, folder: impl AsRef<Path>) -> String {
        let (path, folder) = (Path::new(scope), folder.as_ref());
        let fixed = PathBuf::from_iter(path.iter().take_while(|name| !name.to_string_lossy().contains(['*', '?'])));
        let is_foreign = path.is_absolute() || !self.root.join(&fixed).exists() && folder.join(&fixed).exists();
        is_foreign.then(|| self.path_of(path, folder).ok()).flatten().unwrap_or_else(|| scope.to_owned())
    }

    /// The right to change the records, or their index.
    pub(crate) fn lock(&self, control: &Control) -> Result<Staging> {
        self.project.iter().filter(|project| !project.is_read_only).try_for_each(Project::make_local)?;
        if !folder_of(&self.db).is_dir() {
            return Err(Error::refuse(
                Reason::NotFound,
                &self.db,
                "the folder does not exist; a store is a file in one that does",
            ));
        }
        Staging::acquire(&with_suffix(&self.db, "-records"), control)
    }

    /// Stores what `decide` makes of the records as they are, with no other writer in between.
    /// Returns the records as they then are.
    fn change<T>(&self, control: &Control, decide: impl FnOnce(&View) -> Result<(Vec<Item>, T)>) -> Result<(View, T)> {
        let lock = self.lock(control)?;
        let before = self.view_under(&lock, control)?;
        let (items, outcome) = decide(&before)?;
        if items.is_empty() {
            return Ok((before, outcome));
        }
        drop(before);
        let mut warnings = self.put(items, false, &lock, control)?;
        // What is stored now stays, so a signal must not make it look undone.
        let mut after = self.view_under(&lock, &Control::default())?;
        self.announce(true);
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
        let spelled = items.iter().map(spell).collect::<Result<Vec<_>>>()?;
        control.check()?;
        let Some(project) = &self.project else {
            let records = spelled.iter().map(|(item, _)| row::to_record(item)).collect();
            return load_records(&self.db, records, OnConflict::Stop, control).map(|_| warnings);
        };
        if !project.record_path("")?.exists() && git::ignores_records(&project.root) {
            warnings.push(
                Finding::new(Reason::RecordsIgnored, "git ignores this folder, so no clone gets the records")
                    .in_file(RECORDS),
            );
        }
        let texts = Vec::from_iter(spelled.into_iter().map(|(item, text)| (file::name_of(&item), text)));
        record_files::write(project, &texts, are_copies, lock).map(|()| warnings)
    }
}

/// An item as its file gives it back, and that file. So nothing is written that could not be read.
fn spell(item: &Item) -> Result<(Item, String)> {
    let text = file::write(item);
    if text.len() > limits::TYPED_RECORD_BYTES {
        let message = format!("the record is larger than {} bytes", limits::TYPED_RECORD_BYTES);
        return Err(Finding::new(Reason::LimitExceeded, message).about(item.id()).into());
    }
    let read = file::read(&file::name_of(item), &text);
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
