//! Copilot's plan, which the agent keeps with SQL in a database beside the transcript.

use std::path::Path;

use crate::agents::{PlanChange, Step, StepState, database};

const MOST_STEPS: u32 = 1000;

/// Whether a query may change the plan. It is never run.
pub(super) fn may_change(query: &str) -> bool {
    let query = query.to_lowercase();
    query.contains("todos") && ["insert", "update", "delete", "replace"].iter().any(|verb| query.contains(verb))
}

/// The plan as it is now. `None` if the database is not there, or cannot be read.
pub(super) fn read(transcript: &Path) -> Option<PlanChange> {
    let path = Some(transcript.with_file_name("session.db")).filter(|path| path.is_file())?;
    let connection = database::open(&path, &["todos"]).ok()?;
    let mut query = connection.prepare("SELECT id, title, status FROM todos ORDER BY rowid LIMIT ?").ok()?;
    let steps = query.query_map([MOST_STEPS], |row| {
        let text = |column| row.get::<_, Option<String>>(column).map(Option::unwrap_or_default);
        Ok(Step { id: text(0)?, text: text(1)?, state: StepState::named(&text(2)?) })
    });
    Some(PlanChange { replaces: true, steps: steps.ok()?.collect::<Result<_, _>>().ok()? })
}
