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

pub use crate::ops::records::{
    AddedLink, AliasChange, Basis, CandidateBudget, CheckRecordsReport, EntityRef, EntityReport, Facet, LinkView,
    MemoryAction, MemoryReply, MemoryRequest, MemoryView, ModelReport, NewEntity, NewRecord, ReadBudget, RecordFilter,
    RecordList, RecordReport, RecordSummary, Records,
};
pub use crate::typed::entities::{Alias, Entity, Provenance};
pub use crate::typed::{Actor, Approach, Author, Details, Link, RecordKind, RecordStatus, Relation, Standing};
