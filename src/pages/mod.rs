//! Self-contained HTML pages: what a package or a store holds, and where a project stands.
//!
//! ```
//! use hotmem::{Content, Control, NewMemory};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [brain, page] = ["brain.db", "brain.html"].map(|name| folder.path().join(name));
//! let control = Control::default();
//! hotmem::add(&brain, &NewMemory::new("billing", Content::Fact("Refunds take five days.".into())), &control)?;
//! hotmem::pages::inspect(&brain, &page, &Default::default(), &control)?;
//! assert!(std::fs::read_to_string(&page)?.contains("Refunds take five days."));
//! # Ok(())
//! # }
//! ```

mod chart;
mod frame;
mod graph;
mod memories;
mod project;
mod timeline;

pub use self::memories::inspect;
pub use self::project::log;
