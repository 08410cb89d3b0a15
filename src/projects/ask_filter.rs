//! Which passages `ask` looks at.

use super::capture::history::{self, DECISION, OBJECTIVE, RULE, TURN};
use crate::agents::{Agent, PROFILES};
use crate::format::typed::RecordKind;
use crate::format::typed::scope::covers;
use crate::handoffs::Evidence;
use crate::store::{Selection, Store};
use crate::{Error, Result, clock};

/// Options of [`Project::ask_with`](crate::projects::Project::ask_with). A passage must meet every one that is given.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct AskFilter {
    /// Only what was said for this task, by its name or id.
    #[cfg_attr(feature = "cli", arg(long = "task", visible_alias = "name", value_name = "TASK"))]
    pub name: Option<String>,
    /// Only from this date or time on, or of the last days, as in 7d.
    #[cfg_attr(feature = "cli", arg(long, value_name = "DATE"))]
    pub since: Option<String>,
    /// Only up to this time, or to the end of this date.
    #[cfg_attr(feature = "cli", arg(long, value_name = "DATE"))]
    pub until: Option<String>,
    /// Only from this agent's sessions: claude, codex, gemini and so on.
    #[cfg_attr(feature = "cli", arg(long, value_name = "AGENT"))]
    pub agent: Option<String>,
    /// Only the turns that edited this file or something in this folder, and the decisions that govern it.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub file: Option<String>,
    /// Only this kind: decision, rule, objective, prompt, reply, memory, or the kind of a typed record.
    #[cfg_attr(feature = "cli", arg(long, value_name = "KIND"))]
    pub kind: Option<String>,
}

const PROMPT: &str = "prompt";
const REPLY: &str = "reply";
const MEMORY: &str = "memory";

impl AskFilter {
    /// Whether it narrows by more than the task.
    pub fn narrows(&self) -> bool {
        [&self.since, &self.until, &self.agent, &self.file, &self.kind].iter().any(|given| given.is_some())
    }

    /// The kind in lower case, which must be a known one.
    pub(super) fn kind(&self) -> Result<Option<&'static str>> {
        let Some(given) = &self.kind else { return Ok(None) };
        let mut kinds = vec![DECISION, RULE, OBJECTIVE, PROMPT, REPLY, MEMORY];
        kinds.extend(RecordKind::ALL.iter().map(|kind| kind.name()).filter(|name| *name != DECISION));
        let known = kinds.iter().copied().find(|kind| kind.eq_ignore_ascii_case(given.trim()));
        known.map(Some).ok_or_else(|| Error::usage(format!("{given:?} is no kind; they are {}", kinds.join(", "))))
    }

    fn agent(&self) -> Result<Option<Agent>> {
        let Some(given) = self.agent.as_deref().map(|name| name.trim().to_lowercase()) else { return Ok(None) };
        let known = Agent::ALL.iter().copied().find(|agent| agent.name() == given || agent.program() == Some(&given));
        let names =
            Vec::from_iter(PROFILES.iter().map(|profile| profile.agent.program().unwrap_or(profile.agent.name())))
                .join(", ");
        known.map(Some).ok_or_else(|| Error::usage(format!("{given:?} is no agent; they are {names}")))
    }

    /// The dates. It fails if any option cannot be read.
    pub(super) fn dates(&self) -> Result<Selection> {
        self.kind().and(self.agent())?;
        Ok(Selection {
            since: self.since.as_deref().map(|text| clock::bound(text, false)).transpose()?,
            before: self.until.as_deref().map(|text| clock::bound(text, true)).transpose()?,
            ..Selection::default()
        })
    }

    /// The entries of a history that it lets through, or `None` if there can be none. `file` is relative to the project.
    pub(super) fn of_history(&self, history: &Store, file: Option<&str>) -> Result<Option<Selection>> {
        let mut selection = self.dates()?;
        let mut wanted = |key: &str, values: Vec<String>| selection.metadata.push((key.to_owned(), values));
        if let Some(agent) = self.agent()? {
            wanted("agent", vec![agent.name().to_owned()]);
        }
        if let Some(file) = file {
            let mut edited = history::values_of(history, "files")?;
            edited.retain(|path| covers(file, path) || path.strip_suffix(file).is_some_and(|rest| rest.ends_with('/')));
            wanted("files", edited);
        }
        let identifier = match self.kind()? {
            // A reply is also found by its prompt.
            Some(REPLY) => Some(TURN),
            Some(PROMPT) => {
                wanted("evidence", vec![Evidence::UserConfirmation.to_string()]);
                Some(TURN)
            }
            kind @ (None | Some(DECISION | RULE | OBJECTIVE)) => kind,
            Some(_) => return Ok(None),
        };
        Ok(Some(Selection { identifier: identifier.map(str::to_owned), ..selection }))
    }

    /// The same for the memories and records of a store, which come from no session and edit no file.
    pub(super) fn of_store(&self) -> Result<Option<Selection>> {
        let kinds = match self.kind()? {
            _ if self.agent.is_some() || self.file.is_some() => return Ok(None),
            Some(RULE | OBJECTIVE | PROMPT | REPLY) => return Ok(None),
            Some(MEMORY) => vec!["fact".to_owned(), "file".to_owned()],
            kind => Vec::from_iter(kind.map(str::to_owned)),
        };
        Ok(Some(Selection { kinds, ..self.dates()? }))
    }
}
