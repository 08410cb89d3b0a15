//! Typed project records: their kinds and relations, their files and rows, and which of them hold. No I/O.
//!
//! Nothing here is ever rewritten. A record says what it said when it was made, an act adds
//! something later, and a [`Graph`] derives each status from both.

mod act;
pub(crate) mod entities;
pub(crate) mod entry;
pub(crate) mod file;
pub(crate) mod file_name;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod graph;
pub(crate) mod header;
pub(crate) mod model;
pub(crate) mod row;
pub(crate) mod salvage;
pub(crate) mod scope;
pub(crate) mod symbol;
pub(crate) mod time;
mod vocabulary;

pub(crate) use self::act::{Act, Effect, Item};
pub(crate) use self::entities::{composed, words};
pub(crate) use self::entry::listed;
pub use self::entry::{Approach, Details, Link};
pub(crate) use self::entry::{Entry, Head};
pub(crate) use self::graph::{Graph, Node};
pub(crate) use self::header::LineError;
pub use self::row::Standing;
pub use self::vocabulary::{Actor, Author, RecordKind, RecordStatus, Relation};
