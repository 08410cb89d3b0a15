//! `handoff export`: a task, with all that its sessions have done, as a handoff to send.

use std::path::Path;

use super::capture::reredact;
use super::capture::tasks::Tasks;
use super::consent;
use super::save::SaveReport;
use crate::format::{Destination, Format};
use crate::handoffs::{Contract, Draft, Request};
use crate::platform::Access;
use crate::sealing::Seal;
use crate::workspace::Project;
use crate::{Control, Findings, Result};

pub(super) fn export(
    project: &Project,
    name: Option<&str>,
    out: &Path,
    seal: &Seal,
    control: &Control,
) -> Result<SaveReport> {
    let consent = consent::require(project)?;
    reredact::run(project, control)?;
    let (tasks, mut warnings) = (Tasks::read(project, control)?, Findings::default());
    let head = tasks.named(project, name, control)?.require_head(project, &mut warnings, control)?;
    let destination = Destination::open(out, Format::Handoff, seal, &[&project.home()], control)?;
    // These tell of the project's other tasks.
    let contract = Contract { decisions: Vec::new(), earlier_objectives: Vec::new(), ..head.contract.clone() };
    let label = Some(head.text("/source/label"));
    let request = Request { consent: &consent.statement, label, requested_session: None, project: None };
    Draft::without_entries(&destination.container(), &head.manifest, contract)?.finish(&request, control)?;
    let path = destination.publish(Access::OWNER_ONLY, control)?;
    Ok(SaveReport { path, ..SaveReport::new(true, head, warnings) })
}
