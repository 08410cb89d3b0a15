//! `record check`: what no longer holds, for a person or for CI.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::{ModelReport, Records, View};
use crate::finding::excerpt;
use crate::format::typed::{
    Author, Details, Effect, Entry, Node, RecordKind, RecordStatus, Relation, listed, model, time,
};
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
    /// Looks for expired evidence, due revisits, weakened decisions, code that has changed or implements
    /// a retired record, dangling or illegal links and broken files. With `as_of`, a date or days such as `30d`, as they will be then.
    pub fn check(&self, as_of: Option<&str>, control: &Control) -> Result<CheckRecordsReport> {
        let mut view = self.view(control)?;
        if let Some(text) = as_of {
            let then = time::resolve(text, view.now).and_then(|date| clock::parse(&date));
            view.now = then
                .ok_or_else(|| Error::usage(format!("{text:?} is no date such as 2027-03-31, or days such as 30d")))?;
        }
        let entities = HashSet::from_iter(view.graph.entities().into_iter().map(|entity| entity.id));
        let confirmed = HashSet::from_iter(view.graph.live_acts().filter_map(|act| match &act.effect {
            Effect::Confirm { target, .. } => Some(target.as_str()),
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
                faults.extend(time_faults(&view, index));
                faults.extend(link_faults(&view, index, &entities));
                faults.extend(proposal_fault(view.node(index), &confirmed));
                faults.extend(content_fault(&view, index)?);
                faults.extend(evidence_fault(&view, index));
                faults.extend(implementation_faults(&view, index)?);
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
        let (ok, model) = (findings.is_empty(), view.model()?);
        Ok(CheckRecordsReport { ok, checked: live.len(), findings, proposed, model })
    }
}

fn content_fault(view: &View, index: usize) -> Result<Option<(Reason, String)>> {
    let head = &view.node(index).head;
    if head.kind == RecordKind::CodeLink {
        return view.code_fault(index);
    }
    let entry = model::has_rules(head.model, head.kind).then(|| view.entry(index)).transpose()?;
    let unmet = entry.and_then(|entry| model::unmet(head.model, &entry));
    Ok(unmet.map(|rule| (Reason::IncompleteRecord, rule.demand.to_owned())))
}

/// A decision that holds against evidence that holds too.
fn evidence_fault(view: &View, index: usize) -> Option<(Reason, String)> {
    let node = view.node(index);
    if node.head.kind != RecordKind::Decision || !node.status.holds() {
        return None;
    }
    let current = node.neighbours(Relation::Weakens, false).filter(|&evidence| view.standing(evidence).current);
    let against = listed(current.map(|evidence| titled(view, evidence)));
    (!against.is_empty())
        .then(|| (Reason::WeakenedDecision, format!("the decision {:?} is weakened by {against}", node.head.title)))
}

/// Code that implements a retired decision or specification, and nothing that has taken its place.
fn implementation_faults(view: &View, index: usize) -> Result<Vec<(Reason, String)>> {
    let (node, mut faults) = (view.node(index), Vec::new());
    let implemented = BTreeSet::from_iter(node.neighbours(Relation::Implements, true));
    for &old in implemented.iter().filter(|&&old| view.node(old).status.is_retired()) {
        let heirs = view.graph.heirs(old).iter().copied().filter(|&heir| !view.node(heir).status.is_retired());
        let (heirs, mut is_followed) = (Vec::from_iter(heirs), false);
        for &heir in &heirs {
            is_followed = is_followed || implemented.contains(&heir) || is_renewal(view, old, heir)?;
        }
        if !is_followed {
            let heirs = listed(heirs.into_iter().map(|heir| titled(view, heir)));
            let fate = if heirs.is_empty() { "is retired".to_owned() } else { format!("is superseded by {heirs}") };
            let message = format!("{:?} implements {}, which {fate}", node.head.title, titled(view, old));
            faults.push((Reason::OutdatedCode, message));
        }
    }
    Ok(faults)
}

/// Whether a successor asks the same of the code, as one does that only has new dates.
fn is_renewal(view: &View, old: usize, heir: usize) -> Result<bool> {
    let demands = |index| {
        let Entry { details: Details { chosen, constraints, acceptance, .. }, body, .. } = view.entry(index)?;
        Ok::<_, Error>((chosen, constraints, acceptance, body))
    };
    Ok(view.node(old).head.title == view.node(heir).head.title && demands(old)? == demands(heir)?)
}

fn titled(view: &View, index: usize) -> String {
    let head = &view.node(index).head;
    format!("{} ({:?})", head.id, excerpt(&head.title))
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

fn time_faults(view: &View, index: usize) -> Vec<(Reason, String)> {
    let (node, mut faults) = (view.node(index), Vec::new());
    let (head, day) = (&node.head, |date: &Option<String>| date.clone().unwrap_or("now".into()));
    let claims =
        Vec::from_iter(node.neighbours(Relation::Supports, true).chain(node.neighbours(Relation::Weakens, true)));
    let is_needed = claims.is_empty() || claims.iter().any(|&claim| !view.node(claim).status.is_retired());
    let has_expired = node.status.holds() && time::has_passed(head.valid_until.as_deref(), view.now);
    if has_expired && is_needed && head.kind != RecordKind::Note {
        let reason = if head.kind == RecordKind::Evidence { Reason::ExpiredEvidence } else { Reason::RevisitDue };
        let until = day(&head.valid_until);
        faults.push((reason, format!("the {} {:?} expired: it was valid until {until}", head.kind, head.title)));
    }
    if node.is_revisit_due(view.now) {
        let message = format!("a revisit of {:?} is due since {}", head.title, day(&head.revisit_on));
        faults.push((Reason::RevisitDue, message));
    }
    faults
}

fn link_faults(view: &View, index: usize, entities: &HashSet<String>) -> Vec<(Reason, String)> {
    let (node, mut faults) = (view.node(index), Vec::new());
    for link in node.links() {
        let Some(to) = view.graph.find(&link.to) else {
            let message = format!("its link \"{}\" is dangling: there is no record {}", link.relation, link.to);
            faults.push((Reason::DanglingLink, message));
            continue;
        };
        let objection = link.known().and_then(|known| known.objection(node.head.kind, view.node(to).head.kind));
        // Another system's links are kept as they were, and have no effect.
        if let Some(objection) = objection
            && node.head.by != Author::Import
        {
            faults.push((Reason::IllegalRelation, objection));
        }
    }
    for entity in node.head.about.iter().filter(|entity| !entities.contains(*entity)) {
        faults.push((Reason::DanglingLink, format!("it is about {entity}, and there is no such entity")));
    }
    faults
}

fn proposal_fault(node: &Node, confirmed: &HashSet<&str>) -> Option<(Reason, String)> {
    let why = match node.head.stated {
        _ if node.status != RecordStatus::Proposed => return None,
        RecordStatus::Proposed if !confirmed.contains(&*node.head.id) => return None,
        RecordStatus::Proposed => "it was changed after it was confirmed, and is proposed again",
        _ => "it is not by a person, so it stays proposed until a person confirms it, whatever status it gives",
    };
    Some((Reason::NeedsPerson, why.to_owned()))
}

/// The acts whose subject is gone.
fn stray_acts<'a>(view: &'a View, entities: &'a HashSet<String>) -> impl Iterator<Item = (&'a str, String)> {
    view.graph.live_acts().filter_map(move |act| {
        let missing = match &act.effect {
            Effect::Link { from: id, .. } => view.graph.find(id).is_none().then_some(id),
            Effect::Alias { entity, .. } => (!entities.contains(entity)).then_some(entity),
            _ => None,
        };
        Some((act.id.as_str(), format!("\"{}\" is dangling: there is no {}", act.describe(), missing?)))
    })
}
