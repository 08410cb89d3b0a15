//! `record check`: what no longer holds, for a person or for CI.

use std::collections::HashSet;

use serde::Serialize;

use super::view::View;
use super::{ModelReport, Records};
use crate::format::typed::act::Deed;
use crate::format::typed::entry::listed;
use crate::format::typed::{Author, RecordKind, RecordStatus, model, time};
use crate::{Control, Error, Findings, Reason, Result, clock};

/// What a check of the records found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckRecordsReport {
    /// Whether there is no finding.
    pub ok: bool,
    /// How many records were checked. Retired ones are not.
    pub checked: usize,
    /// What needs attention.
    pub findings: Findings,
    /// The ids of the decisions that wait for a person. They are no finding.
    pub proposed: Vec<String>,
    /// The state of the model. An edition that cannot activate is no finding either.
    pub model: ModelReport,
}

impl Records {
    /// Looks for expired evidence, due revisits, changed or missing code, dangling or illegal
    /// links and broken files. With `as_of`, a date or days such as `30d`, as they will be then.
    pub fn check(&self, as_of: Option<&str>, control: &Control) -> Result<CheckRecordsReport> {
        let mut view = self.view(control)?;
        if let Some(text) = as_of {
            let then = time::settle(text, view.now).and_then(|date| clock::parse(&date));
            view.now = then
                .ok_or_else(|| Error::usage(format!("{text:?} is no date such as 2027-03-31, or days such as 30d")))?;
        }
        let entities = HashSet::from_iter(view.graph.entities().into_iter().map(|entity| entity.id));
        let confirmed = HashSet::from_iter(view.graph.live_acts().filter_map(|act| match &act.deed {
            Deed::Confirm { target, .. } => Some(target.as_str()),
            _ => None,
        }));
        let (mut findings, mut live) = (view.warnings.clone(), Vec::new());
        let mut order = Vec::from_iter(0..view.graph.nodes.len());
        view.graph.sort(&mut order);
        for (index, node) in order.into_iter().map(|index| (index, view.node(index))) {
            control.check()?;
            let mut faults = Vec::from_iter(succession_fault(&view, index));
            if !node.status.is_retired() {
                live.push(index);
                faults.extend(time_faults(&view, index).chain(link_faults(&view, index, &entities, &confirmed)));
                faults.extend(content_fault(&view, index)?);
            }
            for (reason, message) in faults {
                findings.push(view.finding(reason, &node.head.id, message)?);
            }
        }
        for (id, why) in stray_acts(&view, &entities) {
            findings.push(view.finding(Reason::DanglingLink, id, why)?);
        }
        let proposed =
            view.ids(live.iter().copied().filter(|&index| view.node(index).status == RecordStatus::Proposed));
        Ok(CheckRecordsReport {
            ok: findings.is_empty(),
            checked: live.len(),
            findings,
            proposed,
            model: view.model()?,
        })
    }
}

fn content_fault(view: &View, index: usize) -> Result<Option<(Reason, String)>> {
    let head = &view.node(index).head;
    if head.kind == RecordKind::CodeLink {
        return view.code_fault(index);
    }
    let entry = model::has_rules(head.model, head.kind).then(|| view.entry(index)).transpose()?;
    let demand = entry.and_then(|entry| model::unmet(head.model, &entry));
    Ok(demand.map(|demand| (Reason::IncompleteRecord, demand.to_owned())))
}

/// Two branches can each supersede one record, or each supersede the other's.
fn succession_fault(view: &View, index: usize) -> Option<(Reason, String)> {
    let successors = view.graph.successors(index).count();
    let heirs = (successors > 0).then(|| view.graph.heirs(index))?;
    let holding = Vec::from_iter(heirs.iter().copied().filter(|&heir| view.node(heir).status.holds()));
    let message = if heirs.is_empty() {
        "its successors supersede each other, so that none holds".to_owned()
    } else if successors > 1 && holding.len() > 1 {
        format!("more than one record has taken its place: {}", listed(view.ids(holding)))
    } else {
        return None;
    };
    Some((Reason::CompetingRecords, message))
}

fn time_faults(view: &View, index: usize) -> impl Iterator<Item = (Reason, String)> {
    let node = view.node(index);
    let (head, day) = (&node.head, |date: &Option<String>| date.clone().unwrap_or("now".into()));
    let claims = Vec::from_iter(
        node.edges.iter().filter(|edge| edge.is_outgoing && edge.relation.is_some_and(|known| known.is_verdict())),
    );
    let is_needed = claims.is_empty() || claims.iter().any(|claim| !view.node(claim.other).status.is_retired());
    let expired =
        (node.status.holds() && is_needed && time::has_passed(head.valid_until.as_deref(), view.now)).then(|| {
            let message =
                format!("the {} {:?} expired: it was valid until {}", head.kind, head.title, day(&head.valid_until));
            match head.kind {
                RecordKind::Evidence => Some((Reason::ExpiredEvidence, message)),
                RecordKind::Note => None,
                _ => Some((Reason::RevisitDue, message)),
            }
        });
    let due = node
        .is_revisit_due(view.now)
        .then(|| format!("a revisit of {:?} is due since {}", head.title, day(&head.revisit_on)));
    expired.flatten().into_iter().chain(due.map(|message| (Reason::RevisitDue, message)))
}

fn link_faults(
    view: &View,
    index: usize,
    entities: &HashSet<String>,
    confirmed: &HashSet<&str>,
) -> Vec<(Reason, String)> {
    let node = view.node(index);
    let links = node.links().filter_map(|link| match view.graph.find(&link.to) {
        None => Some((
            Reason::DanglingLink,
            format!("its link \"{}\" is dangling: there is no record {}", link.relation, link.to),
        )),
        // Another system's links are kept as they were, and have no effect.
        Some(_) if node.head.by == Author::Import => None,
        Some(to) => Some((Reason::IllegalRelation, link.known()?.objection(node.head.kind, view.node(to).head.kind)?)),
    });
    let unknown = node.head.about.iter().filter(|entity| !entities.contains(*entity));
    let mut faults = Vec::from_iter(links.chain(
        unknown.map(|entity| (Reason::DanglingLink, format!("it is about {entity}, and there is no such entity"))),
    ));
    if node.status == RecordStatus::Proposed {
        let why = match node.head.stated {
            RecordStatus::Proposed if confirmed.contains(&*node.head.id) => {
                Some("it was changed after it was confirmed, and is proposed again")
            }
            RecordStatus::Proposed => None,
            _ => {
                Some("it is not by a person, so it stays proposed until a person confirms it, whatever status it gives")
            }
        };
        faults.extend(why.map(|why| (Reason::NeedsPerson, why.to_owned())));
    }
    faults
}

/// The acts whose subject is gone.
fn stray_acts<'a>(view: &'a View, entities: &'a HashSet<String>) -> impl Iterator<Item = (&'a str, String)> {
    view.graph.live_acts().filter_map(move |act| {
        let missing = match &act.deed {
            Deed::Link { from: id, .. } => view.graph.find(id).is_none().then_some(id),
            Deed::Alias { entity, .. } => (!entities.contains(entity)).then_some(entity),
            _ => None,
        };
        Some((act.id.as_str(), format!("\"{}\" is dangling: there is no {}", act.describe(), missing?)))
    })
}
