//! `handoff adopt`: a handoff from anywhere becomes a task of this project.

use std::path::Path;

use super::capture::history::{Additions, DECISION, TURN};
use super::capture::pick::Here;
use super::capture::tasks::Tasks;
use super::capture::{CaptureWriter, Thread};
use super::save::SaveReport;
use crate::format::{Container, Discard};
use crate::handoffs::package::verify::{Contents, Handoff};
use crate::handoffs::{Cleaner, Contract, Dated, Evidence, Statement};
use crate::sealing::Trust;
use crate::workspace::Project;
use crate::{Control, Error, Finding, Reason, Result, clock, redact};

pub(super) fn adopt(
    project: &Project,
    package: &Path,
    name: Option<&str>,
    trust: &Trust,
    control: &Control,
) -> Result<SaveReport> {
    let thread = Thread::named(name)?;
    super::consent::require(project)?;
    let (verified, Contents { mut manifest, contract, brief, .. }) =
        Handoff::open(Container::open(package, trust, control)?, control)?.read(&Discard, control)?;
    let mut warnings = verified.into_log().warnings;
    redact::strings(&mut manifest["source"], 200);
    let text = |pointer| manifest.pointer(pointer).and_then(|value| value.as_str()).unwrap_or_default();
    let (agent, session_id) = (text("/source/adapter"), text("/source/session_id"));

    let writer = CaptureWriter::open(project, control)?;
    if writer.forgotten.has_session(session_id) {
        return Err(Error::refuse(Reason::SessionForgotten, package, "the session of this handoff was forgotten"));
    }
    // HotMem 0.2.6 writes a brief and no contract.
    let from_brief =
        |brief| Contract::unstarted(Statement::new(brief, Evidence::AgentClaim, &"hotmem/adopt"), session_id);
    let contract = contract.or(brief.map(from_brief)).filter(|contract| contract.objective().is_some());
    let contract =
        contract.ok_or_else(|| Error::refuse(Reason::NothingSaved, package, "this handoff states no objective"))?;
    let mut contract = Cleaner::forgetting(&writer.forgotten.texts).contract(&contract);
    // The id is shown and typed, so another's must have the form of ours.
    let is_id = |id: &String| id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (contract.requests, contract.task) =
        (contract.prompts(), contract.task_id().filter(is_id).or(contract.id_by_text()));

    let mut tasks = Tasks::read(project, control)?;
    let known = contract.task.as_ref().and_then(|id| tasks.get(id));
    let thread = thread.or(known.map(|task| task.thread()).transpose()?).unwrap_or_default();
    // A package that is no newer than what the project has of its task would undo work.
    let times = ["/source/time_range/ended_at", "/created_at"];
    if let Some(head) = known.map(|task| task.head(project, &mut warnings, control)).transpose()?.flatten()
        && head.thread == thread
        && times.map(|key| clock::parse(head.text(key))) >= times.map(|key| clock::parse(text(key)))
    {
        let message = "the project has this task as it was at that time or later, so nothing was changed";
        warnings.push(Finding::new(Reason::StaleHandoff, message).in_file(package));
        return Ok(SaveReport::new(false, head, warnings));
    }
    let (mut additions, time) = (Additions::new(&thread, agent, session_id), text("/source/time_range/ended_at"));
    let said = contract.conversation.iter().filter(|said| said.evidence != Evidence::Tool);
    said.for_each(|said| additions.add(TURN, &Dated::new(said, time, 4000), None));
    contract.decisions.iter().for_each(|decision| additions.add(DECISION, &Dated::short(decision, time), None));
    additions.add_status(&contract, time);
    writer.remember(additions, false)?;
    // Another person's rules hold for this task, and do not become the project's.
    let rules = std::mem::take(&mut contract.rules);
    let unquoted = Vec::from_iter(
        rules.into_iter().filter(|rule| contract.conversation.iter().all(|said| !said.text.contains(&rule.text))),
    );
    contract.conversation.splice(..0, unquoted);
    let revision =
        writer.commit_contract(contract, &manifest, &thread, Here::of(project, control).into(), &mut tasks)?;
    Ok(SaveReport::new(true, revision, warnings))
}
