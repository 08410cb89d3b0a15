//! `sessions`: a project's sessions across agents, best candidate first.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::task::Task;
use crate::agents::{Agent, AgentHomes, Event, Listener, Place, Transcript, stamp};
use crate::redact::redact;
use crate::workspace::{Project, User};
use crate::{Control, Result, agents, redact};

/// Options of [`sessions`].
#[derive(Clone, Debug, Default)]
pub struct SessionsOptions {
    /// Where to look.
    pub homes: AgentHomes,
    /// A folder of the project, or none for the sessions of every project.
    pub project: Option<PathBuf>,
    /// The ids of sessions that the caller is known to run in.
    pub current: Vec<String>,
    /// The most to list.
    pub limit: Option<usize>,
}

/// One session. Its texts are redacted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The program that wrote it.
    pub agent: Agent,
    /// Its id in that program.
    pub id: String,
    /// The transcript, for `handoff prepare --source`. That of a session in a database is `DATABASE/ID`.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// The folder that it was started in.
    pub project: Option<String>,
    /// When the transcript was last written.
    pub updated_at: String,
    /// The size of the transcript.
    pub bytes: u64,
    /// The start of its first objective.
    pub title: Option<String>,
    /// Why it has its place in the list.
    pub reason: String,
}

/// Lists sessions: the caller's own first, then the latest. Those in which nothing was asked come last.
pub fn sessions(options: &SessionsOptions, control: &Control) -> Result<Vec<SessionInfo>> {
    let project = options.project.as_deref().map(|folder| Project::around(folder, User::default())).transpose()?;
    let is_wanted = |found: &Transcript| {
        let folder = found.session.project.as_deref().map(Path::new);
        project.as_ref().is_none_or(|project| folder.is_some_and(|folder| project.holds(folder)))
    };
    let checkouts = project.as_ref().map(Project::checkouts);
    let mut found = Vec::from_iter(
        options.homes.sessions(checkouts.as_deref()).into_iter().filter(is_wanted).filter_map(|found| {
            let ((bytes, written), is_current) = (stamp(&found.path)?, options.current.contains(&found.session.id));
            Some((is_current, jiff::Timestamp::try_from(written).ok()?, bytes, found))
        }),
    );
    found.sort_by_key(|(is_current, time, ..)| Reverse((*is_current, *time)));

    let (limit, mut listed, mut empty) = (options.limit.unwrap_or(usize::MAX), Vec::new(), Vec::new());
    let (scope, mut is_latest) = (if project.is_some() { " in this project" } else { "" }, true);
    for (is_current, time, bytes, transcript) in found {
        control.check()?;
        if listed.len() >= limit {
            break;
        }
        let Opening { title, is_empty } = Opening::of(&transcript);
        let is_empty = is_empty && !is_current;
        let reason = if is_current {
            "this command runs inside it".to_owned()
        } else if is_empty {
            "nothing was asked in it".to_owned()
        } else {
            format!("{} session{scope}", if std::mem::take(&mut is_latest) { "the latest" } else { "an earlier" })
        };
        let info = SessionInfo {
            agent: transcript.agent,
            id: redact(&transcript.session.id).into_owned(),
            project: transcript.session.project.as_deref().map(|folder| redact(folder).into_owned()),
            path: transcript.path,
            updated_at: format!("{time:.0}"),
            bytes,
            title,
            reason,
        };
        if is_empty { empty.push(info) } else { listed.push(info) }
    }
    listed.append(&mut empty);
    listed.truncate(limit);
    Ok(listed)
}

/// How much of a transcript is read to find its first objective.
const OPENING_BYTES: u64 = 512 << 10;

/// What the start of a transcript tells of its session.
pub(crate) struct Opening {
    /// The start of the first objective, redacted.
    pub(crate) title: Option<String>,
    /// Whether nothing was asked in the whole session.
    pub(crate) is_empty: bool,
}

impl Opening {
    pub(crate) fn of(transcript: &Transcript) -> Self {
        let mut first = FirstGoal::default();
        let is_read = agents::read_start(transcript, OPENING_BYTES, &mut first).is_ok();
        let title = first.0.request.first().map(|goal| {
            let line = Vec::from_iter(redact(&goal.text).split_whitespace().take(100)).join(" ");
            redact::within(&line, 160)
        });
        let is_short = stamp(&transcript.path).is_some_and(|(bytes, _)| bytes < OPENING_BYTES);
        Self { is_empty: is_read && is_short && title.is_none(), title }
    }
}

/// Follows a task until it has a real objective.
#[derive(Default)]
struct FirstGoal(Task);

impl Listener for FirstGoal {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        if !self.0.has_objective() {
            self.0.on_event(place, event);
        }
    }
}
