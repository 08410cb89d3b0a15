//! Import from other memory systems, and export to them.
//!
//! ```
//! use hotmem::migration::{self, ImportOptions, System};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [notes, brain] = ["notes", "brain.db"].map(|name| folder.path().join(name));
//! # std::fs::create_dir(&notes)?;
//! std::fs::write(notes.join("refunds.md"), "Refunds take five days.")?;
//!
//! let options = ImportOptions { target: Some(brain), ..Default::default() };
//! assert_eq!(migration::import(System::Markdown, &notes, &options, &Default::default())?.imported, 1);
//! # Ok(())
//! # }
//! ```

mod draft;
mod export;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod import;
mod out;
mod read;
mod reimport;
mod sent;
mod source;
mod systems;

use self::draft::Draft;
pub use self::export::{ExportFormat, ExportOptions, ExportReport, export};
pub use self::import::{ImportOptions, ImportReport, Prune, import};
use self::out::{Item, Out};
pub use self::read::sniff::point_to_importer;
use self::source::Source;
pub use self::systems::System;
pub use self::systems::table::TableOptions;
