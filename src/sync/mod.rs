//! Keep a second store in step with deltas, and compare any two stores or packages.
//!
//! ```
//! use hotmem::{Content, Control, NewMemory, SnapshotOptions, sync};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [brain, base, replica, delta] = ["brain.db", "base", "replica.db", "delta"].map(|name| folder.path().join(name));
//! let control = Control::default();
//! let learn = |fact: &str| hotmem::add(&brain, &NewMemory::new("billing", Content::Fact(fact.into())), &control);
//! learn("Refunds take five days.")?;
//! hotmem::snapshot(&brain, &base, &SnapshotOptions { package: true, ..Default::default() }, &control)?;
//! hotmem::hydrate(&base, &replica, &Default::default(), &control)?;
//!
//! learn("Invoices go out on Mondays.")?;
//! sync::produce_delta(&base, &brain, &delta, &Default::default(), &control)?;
//! assert_eq!(sync::apply_delta(&delta, &replica, &Default::default(), &control)?.applied, 1);
//! assert!(sync::diff(&brain, &replica, &Default::default(), &control)?.equal);
//! # Ok(())
//! # }
//! ```

mod apply;
mod diff;
mod produce;
pub(crate) mod receiver;

pub use self::apply::{ApplyOptions, ApplyReport, apply_delta};
pub use self::diff::{DiffCounts, DiffEntry, DiffOptions, DiffReport, FieldChange, diff};
pub use self::produce::{ProduceOptions, ProduceReport, produce_delta};
pub use self::receiver::Settle;
pub use crate::format::delta::facts::DeltaFacts;
