//! Gives a project's store and its history one model.
//!
//! Capturing never runs the model: it may be a hook that an agent waits for, and it holds the lock that hooks need.

use std::path::PathBuf;
use std::time::Duration;

use crate::memories::embed::adopt;
use crate::memories::{self, EmbedOptions, EmbedReport};
use crate::store::Store;
use crate::workspace::{HISTORY, Project, STORE};
use crate::{Control, Result};

/// After this long `ask` starts to embed no more of what was captured since. The next one goes on.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn embed(project: &Project, options: &EmbedOptions, control: &Control) -> Result<EmbedReport> {
    let (db, history) = (project.store()?, project.captured(HISTORY)?);
    let mut report = memories::embed(&db, options, control)?;
    if let Some(model) = Store::open(&db, control)?.model()?.filter(|_| history.exists()) {
        let EmbedReport { embedded, passages, replaced, reused, .. } = adopt(&history, &model, control)?;
        report.embedded += embedded;
        report.passages += passages;
        report.replaced += replaced;
        report.reused += reused;
    }
    Ok(report)
}

/// Embeds what lacks its vectors. A store without a model takes that of the other, since a history may be newer than
/// the model, and a worktree has a store of its own.
pub(super) fn catch_up(project: &Project, control: &Control) -> Result<()> {
    let mut stores = Vec::<(PathBuf, _)>::new();
    for db in [project.local(STORE)?, project.captured(HISTORY)?] {
        stores
            .extend(Store::open_if_present(&db, control)?.map(|store| store.model()).transpose()?.map(|own| (db, own)));
    }
    let Some(shared) = stores.iter().find_map(|(_, own)| own.as_ref()) else { return Ok(()) };
    stores.iter().try_for_each(|(db, own)| adopt(db, own.as_ref().unwrap_or(shared), control).map(drop))
}

/// [`catch_up`] for a moment. The search that follows says what is left, and why.
pub(super) fn catch_up_briefly(project: &Project, control: &Control) {
    if !project.is_read_only && control.allows_models() {
        let _ = catch_up(project, &control.unobserved().within(PATIENCE));
    }
}
