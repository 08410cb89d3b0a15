//! Typed records: problems, decisions and evidence that say whether they still hold.
//!
//! Every verb is a method of [`Records`]. Where one takes an id, a prefix that fits only one record will do.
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
mod change;
mod check;
mod choice;
mod code;
mod entity;
mod governing;
mod ids;
mod index;
mod model;
mod neighborhood;
mod paths;
mod read;
mod read_only;
mod request;
mod resolve;
mod rows;
mod user_index;
mod view;
mod write;

use std::path::{Path, PathBuf};

pub use self::check::CheckRecordsReport;
pub use self::entity::{AliasChange, EntityReport, NewEntity};
pub(crate) use self::governing::DecisionSummary;
pub use self::model::ModelReport;
pub use self::read::{AddedLink, LinkView, RecordFilter, RecordList, RecordReport, RecordSummary};
pub use self::request::{
    Basis, CandidateBudget, EntityRef, Facet, MemoryAction, MemoryReply, MemoryRequest, MemoryView, ReadBudget,
};
pub(crate) use self::user_index::decision_index;
pub(crate) use self::view::{Need, View};
pub use self::write::NewRecord;
pub use crate::format::typed::entities::{Alias, Entity, Provenance};
pub use crate::format::typed::{Actor, Approach, Author, Details, Link, RecordKind, RecordStatus, Relation, Standing};
use crate::io::publish;
use crate::workspace::{Project, STORE, User};
use crate::{Control, Result};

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
    /// The name on new records and acts. `None` stands for git's `user.name`.
    pub(crate) author: Option<String>,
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
        Ok(Records { project: Some(self.clone()), db: self.local(STORE)?, root: self.root.clone(), author: None })
    }
}

impl Records {
    /// The records in the store at `db`, whose code lies in the repository around `folder`. A
    /// project's own store stands for that project.
    pub fn at(db: impl AsRef<Path>, folder: impl AsRef<Path>, user: User) -> Result<Self> {
        let db = publish::resolve(db.as_ref())?;
        match Project::of_store(&db, user.clone()) {
            Some(project) => project.records(),
            None => Ok(Self { project: None, db, root: Project::around(folder.as_ref(), user)?.root, author: None }),
        }
    }

    /// Puts this name on new records and acts, instead of git's `user.name`. An empty one leaves them without.
    #[must_use]
    pub fn with_author(self, name: impl Into<String>) -> Self {
        Self { author: Some(name.into()), ..self }
    }

    /// The store that holds them, or their index.
    pub fn db(&self) -> &Path {
        &self.db
    }
}
