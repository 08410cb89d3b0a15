//! `events`: what happened to a store.

use std::path::Path;

use crate::store::{Event, EventFilter, Store};
use crate::{Control, Result};

/// Reads the log of the store at `db`: adds, promotions, handoffs, and restores through a server.
pub fn events(db: impl AsRef<Path>, filter: &EventFilter, control: &Control) -> Result<Vec<Event>> {
    Store::reading(db.as_ref(), control, |store| store.events(filter))
}
