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
pub(crate) mod cursor;
pub(crate) mod edit;
pub(crate) mod embed;
pub(crate) mod events;
pub(crate) mod forget;
pub(crate) mod list;
pub(crate) mod promotion;
pub(crate) mod read;
mod readable;
pub(crate) mod versions;
pub(crate) mod writer;

pub use self::add::read_text;
pub use self::edit::{Clearable, Edit, EditReport, Expiry, edit};
pub use self::embed::{EmbedOptions, EmbedReport, embed, embed_with_installed, install_model};
pub use self::events::events;
pub use self::forget::delete::{DeleteReport, delete};
pub use self::forget::erase::ForgetSelection;
pub use self::forget::sweep::erase_deleted;
pub use self::forget::{CopyKind, ForgetOptions, ForgetReport, Forgotten, RemainingCopy, forget};
pub use self::list::{Listing, Paging};
pub use self::promotion::{PromoteReport, Promotion, candidates, mark_candidate, promote};
pub use self::read::{MemoryBytes, read_memory};
pub use self::readable::Readable;
pub use self::versions::{Version, Versions, versions};
pub use crate::search::find::find;
pub use crate::search::hit::SearchReport;
pub use crate::search::searcher::Searcher;
pub use crate::store::{Event, EventFilter, MemoryRow, PromotionState, Reranker};
