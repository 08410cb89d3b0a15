//! `show`: the entry that a brief or an answer cites, in its context.

use std::collections::BTreeSet;

use super::capture::forgotten::Forgotten;
use super::capture::history::{self, HistoryEntry, TURN};
use super::capture::tasks::Tasks;
use super::capture::{Thread, choose, reredact, revision, tracked};
use super::consent;
use crate::format::Container;
use crate::handoffs::show::{self, Citation, Window};
use crate::handoffs::{Evidence, ShowReport};
use crate::store::Selection;
use crate::workspace::Project;
use crate::{Control, Error, Findings, Reason, Result};

/// The whole id of the session that `name` is, starts or ends.
pub(super) fn session_named(project: &Project, name: &str, control: &Control) -> Result<String> {
    let name = name.trim();
    let fits = |id: &String| id == name || name.len() >= 4 && (id.starts_with(name) || id.ends_with(name));
    let mut known = BTreeSet::from_iter(tracked::all(project)?.map(|session| session.id).filter(fits));
    if !known.contains(name) {
        let in_history = history::open(project, control)?.map(|history| history::values_of(&history, "session_id"));
        known.extend(in_history.transpose()?.into_iter().flatten().filter(fits));
    }
    if known.is_empty() && !name.is_empty() {
        known.extend(choose::sessions_named(project, name)?.into_iter().map(|found| found.session.id));
    }
    match known.len() {
        _ if known.contains(name) => Ok(name.to_owned()),
        0 => Err(Error::refuse(Reason::SessionNotFound, &project.root, "no session of this project has that id")),
        1 => Ok(known.pop_first().unwrap_or_default()),
        count => {
            let ids = Vec::from_iter(known.into_iter().take(10)).join(", ");
            Err(Error::refuse(
                Reason::AmbiguousSession,
                &project.root,
                format!("{count} sessions have such an id: {ids}"),
            ))
        }
    }
}

pub(super) fn show(
    project: &Project,
    source: &str,
    name: Option<&str>,
    context: usize,
    control: &Control,
) -> Result<ShowReport> {
    reredact::try_run(project, control);
    let tasks = Tasks::read(project, control)?;
    let request = || tasks.named(project, name, control)?.require_head(project, &mut Findings::default(), control);
    let source = if source.is_empty() { &request()?.contract.goal_source.unwrap_or_default() } else { source };
    let (Citation { session, place }, forgotten) = (Citation::parse(source), Forgotten::read(project)?);
    // Earlier releases cited a revision of the task's thread.
    let revision = session.as_ref().and_then(|session| session.strip_prefix('r')?.parse().ok());
    let session = match (session, revision) {
        (_, Some(number)) => {
            let thread = tasks.named(project, name, control).map_or(Ok(Thread::default()), |task| task.thread())?;
            revision::read(project, &thread, number, control)?.map_err(|damage| *damage)?.session_id().to_owned()
        }
        (Some(session), _) => session_named(project, &session, control)?,
        (None, _) => tasks.named(project, name, control)?.session_id.clone(),
    };
    if forgotten.has_session(&session) {
        return Err(Error::refuse(Reason::SessionForgotten, &project.root, "that session was forgotten"));
    }
    if consent::read(project)?.is_some()
        && let Some(transcript) = choose::session_with_id(project, &session)?
        && let Some(report) = show::in_transcript(&transcript, &place, context, &forgotten.texts, control)?
    {
        return Ok(report);
    }
    // Agents delete old transcripts, and a handoff's lies on another machine.
    let missing = || {
        Error::refuse(
            Reason::SourceNotFound,
            &project.root,
            format!("the session has no entry {place} that is still kept"),
        )
    };
    if !reredact::is_done(project)? {
        return Err(missing());
    }
    let kept = in_revisions(project, &session, &place, context, control)?;
    kept.map_or_else(|| in_history(project, &session, &place, context, control)?.ok_or_else(missing), Ok)
}

fn in_revisions(
    project: &Project,
    session: &str,
    place: &str,
    context: usize,
    control: &Control,
) -> Result<Option<ShowReport>> {
    for thread in revision::threads(project)? {
        for number in revision::numbers(project, &thread)? {
            if let Ok(revision) = revision::read(project, &thread, number, control)?
                && revision.session_id() == session
                && let Some(report) = show::in_package(Container::in_folder(&revision.path)?, place, context, control)?
            {
                return Ok(Some(report));
            }
        }
    }
    Ok(None)
}

fn in_history(
    project: &Project,
    session: &str,
    place: &str,
    context: usize,
    control: &Control,
) -> Result<Option<ShowReport>> {
    let Some(history) = history::open(project, control)? else { return Ok(None) };
    let metadata = vec![("session_id".to_owned(), vec![session.to_owned()])];
    let turns = history.list(&Selection { identifier: Some(TURN.into()), metadata, ..Selection::default() })?;
    let mut turns = Vec::from_iter(turns.into_iter().rev().filter_map(HistoryEntry::of));
    turns.sort_by_key(|turn| {
        turn.origin.source.strip_prefix('L').and_then(|line| line.split('.').next()?.parse::<u64>().ok())
    });
    let (mut window, mut agent) = (Window::new(place, context), String::new());
    for HistoryEntry { text, date, origin } in turns {
        let kind = if origin.evidence == Evidence::UserConfirmation { "user" } else { "assistant" };
        window.offer(origin.source, kind, &date, text);
        agent = origin.agent;
    }
    Ok(window.report(&agent, session))
}
