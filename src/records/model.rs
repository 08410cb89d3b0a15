//! `record model`: which edition of the model is active, and going back to an earlier one.

use serde::Serialize;

use super::{Records, View};
use crate::format::typed::model::{FOLLOW, NEWEST};
use crate::format::typed::{Act, Actor, Effect, model};
use crate::{Control, Error, Finding, Findings, Reason, Result};

/// The state of the record model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelReport {
    /// The edition that new records are held to.
    pub active: u32,
    /// The newest edition that this hotmem has.
    pub newest: u32,
    /// Whether a person went back to the active edition, so that it does not advance by itself.
    pub held: bool,
    /// The records that keep the next edition from activating.
    pub blocked_by: Findings,
}

impl View {
    /// The records that do not validate under an edition. A retired one can no longer be corrected, and does not count.
    fn objections(&self, edition: u32) -> Result<Findings> {
        let mut objections = Findings::default();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            if !node.status.is_retired()
                && model::has_rules(edition, node.head.kind)
                && let Some(rule) = model::unmet(edition, &self.entry(index)?)
            {
                let message = format!("under edition {edition}, {}", rule.demand);
                objections.push(self.finding(Reason::ModelBlocked, &node.head.id, message)?);
            }
        }
        Ok(objections)
    }

    /// The active edition, and what keeps it from being the next. It follows from the records
    /// alone, so that every clone agrees and a reader writes nothing.
    pub(super) fn edition(&self) -> Result<(u32, Findings)> {
        if let Some(held) = self.graph.held_edition() {
            return Ok((held, Findings::default()));
        }
        for edition in self.graph.reached_edition()..NEWEST {
            // What cannot be read is not known to validate.
            let mut objections = self.objections(edition + 1)?;
            objections.extend(self.warnings.named().iter().cloned());
            if !objections.is_empty() {
                return Ok((edition, objections));
            }
        }
        Ok((NEWEST, Findings::default()))
    }

    pub(super) fn model(&self) -> Result<ModelReport> {
        let (active, blocked_by) = self.edition()?;
        Ok(ModelReport { active, newest: NEWEST, held: self.graph.held_edition().is_some(), blocked_by })
    }
}

impl Records {
    /// Which edition of the model is active, and why it is not a newer one.
    pub fn model(&self, control: &Control) -> Result<ModelReport> {
        self.view(control)?.model()
    }

    /// Goes back to an edition and stays there, or forward if every record validates. The newest
    /// lets the model advance by itself again. Only a person can.
    pub fn use_model(&self, edition: u32, actor: Actor, control: &Control) -> Result<ModelReport> {
        if !(1..=NEWEST).contains(&edition) {
            return Err(Error::usage(format!("the editions of the record model are 1 to {NEWEST}")));
        } else if actor == Actor::Agent {
            return Err(Finding::new(Reason::NeedsPerson, "an agent cannot change the record model").into());
        }
        let decide = |view: &View| {
            if edition > view.edition()?.0 {
                view.objections(edition)?.refuse_any()?;
            }
            let held = Some(edition).filter(|&edition| edition < NEWEST);
            let effect = Effect::Model { edition: held.map_or(FOLLOW.to_owned(), |held| held.to_string()) };
            let is_new = held != view.graph.held_edition();
            Ok((if is_new { vec![Act::new(effect, actor.into(), "").into()] } else { Vec::new() }, ()))
        };
        self.change(control, decide)?.0.model()
    }
}
