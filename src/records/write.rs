//! `record add`, `supersede`, `link`, `confirm` and `retire`.

use jiff::Timestamp;
use serde::Deserialize;

use super::{RecordReport, Records, View, code};
use crate::format::typed::entry::{AUTHOR, ONE_CLAIM, new_id};
use crate::format::typed::graph::{extends_decision, may_undo};
use crate::format::typed::{
    Act, Actor, Details, Effect, Entry, Head, Item, Link, Node, RecordKind, RecordStatus, Relation, entry, file,
    header, model, time,
};
use crate::{Control, Error, Finding, Reason, Result};

/// How long evidence holds, unless it says.
const EVIDENCE_LIFE: &str = "90d";

/// A record to make. An empty value is one that is not given.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewRecord {
    /// Its kind. A successor has that of the record that it supersedes.
    pub kind: Option<RecordKind>,
    /// One line that says it. Else the chosen option, the code or the first line of the text.
    pub title: String,
    /// More, in Markdown.
    pub text: String,
    /// The entities that it is about, each by its id or an alias.
    pub about: Vec<String>,
    /// What it applies to: files, folders, patterns such as `src/**/*.rs`, or words.
    pub scope: Vec<String>,
    /// Its links. Evidence needs exactly one of `supports` and `weakens`.
    pub links: Vec<Link>,
    /// Until when it holds: a date, a time, or days such as `30d`. For evidence the default is 90 days.
    pub valid_until: String,
    /// When to review it, in the same forms.
    pub revisit_on: String,
    /// What its kind says. A code link's `digest` is taken here, and is not to be given.
    #[serde(deserialize_with = "super::arguments::known_details")]
    pub details: Details,
}

fn incomplete(message: impl Into<String>) -> Error {
    Finding::new(Reason::IncompleteRecord, message).into()
}

fn needs_person(id: &str, what: &str) -> Error {
    Finding::new(Reason::NeedsPerson, format!("an agent cannot {what}")).about(id).into()
}

impl NewRecord {
    /// Fills in what a successor leaves out from its predecessor: the entities, scope and links, and the
    /// content too if it has none of its own. Dates are never inherited, since they are why most are superseded.
    fn inherit(&mut self, old: Entry, links: Vec<Link>) {
        fn fill<T: Default + PartialEq>(own: &mut T, old: T) {
            if *own == T::default() {
                *own = old;
            }
        }
        let Entry { head, mut details, body } = old;
        details.extra.remove(AUTHOR);
        let is_same = self.title.is_empty() && self.text.is_empty() && self.details.chosen.is_empty();
        fill(&mut self.kind, Some(head.kind));
        fill(&mut self.about, head.about);
        fill(&mut self.scope, head.scope);
        let group = |link: &Link| link.known().map(|known| if known.is_verdict() { Relation::Supports } else { known });
        let given = Vec::from_iter(self.links.iter().map(group));
        // New evidence must say for itself which way it points.
        let is_kept =
            |link: &Link| !given.contains(&group(link)) && (is_same || group(link) != Some(Relation::Supports));
        self.links.extend(links.into_iter().filter(is_kept));
        if is_same {
            let is_moved = !self.details.path.is_empty() || !self.details.symbol.is_empty();
            self.title = if is_moved && head.title == place(&details) { String::new() } else { head.title };
            self.text = body;
            fill(&mut self.details.constraints, std::mem::take(&mut details.constraints));
            fill(&mut self.details.approaches, std::mem::take(&mut details.approaches));
            fill(&mut self.details.extra, std::mem::take(&mut details.extra));
        }
        for ((key, own), old) in Details::KEYS.into_iter().zip(self.details.texts_mut()).zip(details.texts_mut()) {
            if key != "digest" && (is_same || ["use", "path", "symbol"].contains(&key)) {
                fill(own, std::mem::take(old));
            }
        }
    }
}

/// `None` for a blank text. `name` is that of the value.
fn resolved_date(name: &str, text: &str, now: Timestamp) -> Result<Option<String>> {
    let unreadable =
        || Error::usage(format!("{name} is {text:?}; write a date such as 2027-03-31, or days such as 30d"));
    match text.trim() {
        "" => Ok(None),
        date => time::resolve(date, now).map(Some).ok_or_else(unreadable),
    }
}

fn place(Details { path, symbol, .. }: &Details) -> String {
    if symbol.is_empty() { path.clone() } else { format!("{symbol} in {path}") }
}

impl View {
    /// Checks a link from a record of the kind `from`. Returns it with the whole id of the record that it leads to.
    fn checked_link(&self, from: RecordKind, link: &Link) -> Result<(Relation, Link)> {
        let illegal = |why| Finding::new(Reason::IllegalRelation, why);
        let relation = link.known().ok_or_else(|| illegal(entry::unknown_relation(&link.relation)))?;
        let to = &self.node(self.require(&link.to)?).head;
        if let Some(why) = relation.objection(from, to.kind) {
            return Err(illegal(why).into());
        }
        if relation == Relation::Supersedes {
            self.require_live(&to.id)?;
        }
        Ok((relation, Link::new(relation, &to.id)))
    }
}

impl Records {
    /// Makes a record. An agent's decision is only proposed. In a project, secrets are left out.
    pub fn add(&self, record: &NewRecord, actor: Actor, control: &Control) -> Result<RecordReport> {
        self.make(control, |view| self.compose(view.with_checked_choice(record.clone())?, Vec::new(), actor, view))
    }

    /// Makes a record that takes the place of `id`. What it does not say of its place (its
    /// entities, scope and links) is that of the old one, and so is the rest if it has no title,
    /// text or choice of its own. A proposed decision leaves a confirmed one in force.
    pub fn supersede(&self, id: &str, successor: &NewRecord, actor: Actor, control: &Control) -> Result<RecordReport> {
        self.make(control, |view| {
            let (old, mut record) = (view.require_live(id)?, successor.clone());
            let (mut entry, node) = (view.entry(old)?, view.node(old));
            view.checked_link(record.kind.unwrap_or(entry.head.kind), &Link::new(Relation::Supersedes, id))?;
            let about = if record.about.is_empty() { std::mem::take(&mut entry.head.about) } else { Vec::new() };
            // What a proposal would have superseded still holds, so its successor inherits the link.
            let is_open = |relation, other| relation != Relation::Supersedes || !view.node(other).status.is_retired();
            let links =
                node.edges.iter().filter(|edge| edge.is_outgoing).filter_map(|edge| Some((edge.relation?, edge.other)));
            let links = links.filter(|&(relation, other)| is_open(relation, other));
            let links = links.map(|(relation, other)| Link::new(relation, &view.node(other).head.id));
            record.inherit(entry, links.collect());
            record.links.push(Link::new(Relation::Supersedes, id));
            if !successor.details.chosen.is_empty() {
                record = view.with_checked_choice(record)?;
            }
            self.compose(record, about, actor, view)
        })
    }

    fn make(&self, control: &Control, compose: impl FnOnce(&View) -> Result<Entry>) -> Result<RecordReport> {
        self.report(control, |view| compose(view).map(|entry| (entry.head.id.clone(), Some(entry.into()))))
    }

    /// Stores what `decide` gives, and reports the record that it names.
    fn report(
        &self,
        control: &Control,
        decide: impl FnOnce(&View) -> Result<(String, Option<Item>)>,
    ) -> Result<RecordReport> {
        let (view, id) = self.change(control, |view| decide(view).map(|(id, item)| (Vec::from_iter(item), id)))?;
        view.report(view.require(&id)?)
    }

    /// `about` holds the ids of entities that need no looking up.
    fn compose(&self, record: NewRecord, mut about: Vec<String>, actor: Actor, view: &View) -> Result<Entry> {
        let NewRecord { kind, title, text, about: names, scope, links, valid_until, revisit_on, mut details } = record;
        let kind = kind
            .ok_or_else(|| Error::usage(format!("the kind is missing: one of {}", entry::listed(RecordKind::ALL))))?;
        let mut head = Head::new(new_id(kind.prefix(), view.now), kind, actor.into(), view.edition()?.0);
        about.extend(view.entity_ids(&names)?);
        let scope = scope.iter().map(|scope| self.scope_of(scope, &self.root)).collect();
        (head.about, head.scope, head.created_at) = (about, scope, time::format(view.now));
        head.stated = head.own_status();
        for link in links {
            let (_, link) = view.checked_link(kind, &link)?;
            if !head.links.contains(&link) {
                head.links.push(link);
            }
        }
        let date = |name, text| resolved_date(name, text, view.now);
        let life = if kind == RecordKind::Evidence && valid_until.is_empty() { EVIDENCE_LIFE } else { &valid_until };
        head.valid_until = date("valid_until", life)?;
        // A revisit condition that is only a date can be checked.
        head.revisit_on = date("revisit_on", &revisit_on)?.or_else(|| date("", &details.revisit).ok()?);
        let is_reserved = |key: &&String| !header::is_key(key) || file::resembled_key(key).is_some();
        if let Some(key) = details.extra.keys().find(is_reserved) {
            return Err(Error::usage(format!("{key:?} cannot be the key of an extra value")));
        }
        if kind == RecordKind::CodeLink {
            self.pin_code(&mut details)?;
        }

        let mut body = file::as_body(&text);
        // A secret must be found before the line is cut, since a part of one would not be.
        let clean = if self.project.is_some() { crate::redact::redact(&body) } else { body.as_str().into() };
        let first_line = clean.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']).to_owned();
        let titles = [title, details.chosen.clone(), place(&details), crate::finding::excerpt(&first_line)];
        let title =
            titles.iter().find(|title| !title.trim().is_empty()).ok_or_else(|| incomplete("a record needs a title"))?;
        head.title = Vec::from_iter(title.split_whitespace()).join(" ");
        if body == head.title {
            body.clear();
        }
        if kind == RecordKind::Decision && details.chosen.trim().is_empty() {
            details.chosen.clone_from(&head.title);
        }
        let mut entry = Entry { head, details, body };
        entry.prose_mut().filter(|text| text.trim().is_empty()).for_each(String::clear);
        entry.check_shape().map_err(|(_, why)| incomplete(why))?;
        match model::unmet(entry.head.model, &entry) {
            Some(rule) => Err(Finding::new(Reason::IncompleteRecord, rule.demand).with_hint(rule.hint).into()),
            None => Ok(entry),
        }
    }

    /// Normalises a code link's path, and takes the digest that the code has now.
    fn pin_code(&self, details: &mut Details) -> Result<()> {
        if details.path.is_empty() {
            return Err(Finding::new(Reason::IncompleteRecord, "a code link needs a file")
                .with_hint("pass --file")
                .into());
        }
        details.path = self.path_of(&details.path, &self.root)?;
        let digest = code::digest(&self.root, &details.path, &details.symbol)?;
        details.digest = digest.map_err(|why| Finding::new(Reason::NotFound, why))?;
        Ok(())
    }

    /// Links a record to another, if their kinds allow it. Neither is rewritten.
    pub fn link(&self, from: &str, link: &Link, actor: Actor, control: &Control) -> Result<RecordReport> {
        self.report(control, |view| {
            let index = view.require_live(from)?;
            let node = view.node(index);
            let from = &*node.head.id;
            let whole = Link { to: view.node(view.require(&link.to)?).head.id.clone(), ..link.clone() };
            if node.links().any(|known| *known == whole) {
                return Ok((from.to_owned(), None));
            }
            let (relation, link) = view.checked_link(node.head.kind, link)?;
            let has_claim = node.links().any(|known| known.known().is_some_and(Relation::is_verdict));
            let illegal = |why: &str| Err(Finding::new(Reason::IllegalRelation, why).about(from).into());
            if from == link.to {
                return illegal("a record cannot be linked to itself");
            } else if relation.is_verdict() && has_claim {
                return illegal(ONE_CLAIM);
            } else if actor == Actor::Agent && node.binds() && relation != Relation::RelatesTo {
                return Err(needs_person(from, "add to a person's decision"));
            } else if actor == Actor::Agent && extends_decision(node.head.kind, relation) {
                let what = format!("add \"{relation}\" to a decision afterwards; propose one that has this link");
                return Err(needs_person(from, &what));
            }
            view.check_choice_with(index, &link)?;
            let effect = Effect::Link { from: from.to_owned(), relation, to: link.to.clone() };
            Ok((from.to_owned(), Some(Act::new(effect, actor.into(), "").into())))
        })
    }

    /// Makes a proposed decision binding, as it reads now. Only a person can.
    pub fn confirm(&self, id: &str, reason: &str, actor: Actor, control: &Control) -> Result<RecordReport> {
        if actor == Actor::Agent {
            return Err(needs_person(id, "confirm a decision"));
        }
        self.report(control, |view| {
            let Node { head, status, .. } = view.node(view.require_live(id)?);
            let id = &*head.id;
            if head.kind != RecordKind::Decision {
                let message = format!("only a decision is confirmed, and this is of the kind {}", head.kind);
                return Err(Finding::new(Reason::IllegalRelation, message).about(id).into());
            }
            let digest = head.proposal_digest.clone().filter(|_| *status == RecordStatus::Proposed);
            let effect = digest.map(|proposal_digest| Effect::Confirm { target: id.to_owned(), proposal_digest });
            let act = effect.map(|effect| Act::new(effect, actor.into(), reason));
            Ok((id.to_owned(), act.map(Item::from)))
        })
    }

    /// Ends a record without a successor, or rejects a proposal. Given the id of an act that
    /// linked or confirmed a record, takes that back.
    pub fn retire(&self, id: &str, reason: &str, actor: Actor, control: &Control) -> Result<RecordReport> {
        self.report(control, |view| {
            let id = view.id_of_record_or_act(id)?;
            let act = view.graph.live_acts().find(|act| act.id == id);
            let (record, is_allowed) = match act.map(|act| (&act.effect, may_undo(actor.into(), act))) {
                Some((Effect::Link { from: record, .. } | Effect::Confirm { target: record, .. }, is_allowed)) => {
                    (view.node(view.require(record)?), is_allowed)
                }
                _ => {
                    let node = view.node(view.require_live(id)?);
                    (node, actor == Actor::Person || !node.binds())
                }
            };
            if !is_allowed {
                return Err(needs_person(id, "retire what a person decided"));
            }
            let act = Act::new(Effect::Retire { target: id.to_owned() }, actor.into(), reason);
            Ok((record.head.id.clone(), Some(act.into())))
        })
    }
}
