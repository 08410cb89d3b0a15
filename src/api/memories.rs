//! Look after single memories: search them again and again, read, promote and forget them.
//!
//! ```
//! use hotmem::memories::{self, ForgetSelection, Searcher};
//! use hotmem::{Content, Control, NewMemory, Selection};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let brain = folder.path().join("brain.db");
//! let control = Control::default();
//! hotmem::add(&brain, &NewMemory::new("billing", Content::Fact("Refunds take five days.".into())), &control)?;
//!
//! let searcher = Searcher::new(&brain);
//! let ids = Vec::from_iter(searcher.search("refund", &Selection::default())?.into_iter().map(|hit| hit.memory_id));
//! let selection = ForgetSelection { ids, ..Default::default() };
//! assert_eq!(memories::forget(&brain, &selection, &Default::default(), &control)?.forgotten, 1);
//! assert!(searcher.search("refund", &Selection::default())?.is_empty());
//! # Ok(())
//! # }
//! ```

pub use crate::ops::events::events;
pub use crate::ops::forget::{CopyKind, ForgetOptions, ForgetReport, Forgotten, RemainingCopy, forget};
pub use crate::ops::promotion::{PromoteReport, Promotion, candidates, mark_candidate, promote};
pub use crate::ops::read::{MemoryBytes, read_memory};
pub use crate::store::{Event, EventFilter, ForgetSelection, MemoryRow, PromotionState, Searcher};
