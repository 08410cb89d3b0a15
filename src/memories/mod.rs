//! Look after single memories: embed them, search them again and again, read, promote and forget them.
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

pub(crate) mod add;
pub(crate) mod embed;
pub(crate) mod events;
mod forget;
pub(crate) mod list;
pub(crate) mod promotion;
pub(crate) mod read;
pub(crate) mod writer;

pub use self::embed::{EmbedOptions, EmbedReport, embed, embed_with_installed, install_model};
pub use self::events::events;
pub use self::forget::erase::ForgetSelection;
pub use self::forget::{CopyKind, ForgetOptions, ForgetReport, Forgotten, RemainingCopy, forget};
pub use self::promotion::{PromoteReport, Promotion, candidates, mark_candidate, promote};
pub use self::read::{MemoryBytes, read_memory};
pub use crate::search::find::find;
pub use crate::search::hit::SearchReport;
pub use crate::search::searcher::Searcher;
pub use crate::store::{Event, EventFilter, MemoryRow, PromotionState, Reranker};
