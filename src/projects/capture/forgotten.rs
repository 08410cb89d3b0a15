//! What the user has had erased, so that no later save brings it back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::io::{Digest, files};
use crate::redact::forgotten::ForgottenTexts;
use crate::workspace::Project;
use crate::{Error, Reason, Result, limits};

pub(crate) const FILE: &str = "forgotten.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Forgotten {
    /// The digests of their ids.
    pub(crate) sessions: BTreeSet<String>,
    pub(crate) texts: ForgottenTexts,
}

impl Forgotten {
    /// Unlike the other notes this one cannot be made again, so damage to it stops all capturing.
    pub(crate) fn read(project: &Project) -> Result<Self> {
        let path = project.captured(FILE)?;
        if !path.exists() {
            return Ok(Self::default());
        }
        let message =
            "this list of what was forgotten is damaged; delete it, and forget those texts and sessions again";
        serde_json::from_str(&files::read_text(&path, limits::MANIFEST_BYTES, Reason::Io)?)
            .map_err(|_| Error::refuse(Reason::Io, &path, message))
    }

    pub(crate) fn add_session(&mut self, id: &str) {
        self.sessions.insert(Digest::of(id).to_string());
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.sessions.extend(other.sessions);
        self.texts.extend(other.texts);
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.sessions.is_subset(&self.sessions) && self.texts.includes(&other.texts)
    }

    pub(crate) fn has_session(&self, id: &str) -> bool {
        !self.sessions.is_empty() && self.sessions.contains(&Digest::of(id).to_string())
    }
}
