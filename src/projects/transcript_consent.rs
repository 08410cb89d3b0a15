//! Whether a program, as against the user at the keyboard, may have a session read.

use std::path::Path;

use crate::agents::Agent;
use crate::handoffs::prepare::choose_transcript;
use crate::workspace::{Project, User};
use crate::{Error, Reason, Result};

/// An export was made to be read. An agent's own transcript needs the consent that its user
/// recorded for the project, since a statement in a request may be the agent's own.
pub(crate) fn check(source: &Path, session: Option<&str>, user: &User) -> Result<()> {
    let transcript = choose_transcript(source, session)?;
    if transcript.agent == Agent::CodexExport {
        return Ok(());
    }
    let folder = transcript.session.project.as_deref().map(Path::new).filter(|folder| folder.is_absolute());
    let project = folder.and_then(|folder| Project::find(folder, user.clone()).ok());
    let message = "this is an agent's own transcript, and its project has no recorded consent to capture sessions";
    project.ok_or_else(|| Error::refuse(Reason::NoConsent, source, message))?.require_consent().map(drop)
}
