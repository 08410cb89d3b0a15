//! `record show` and `record list`.

use serde::{Deserialize, Serialize};

use super::{Records, View};
use crate::format::typed::entities::Provenance;
use crate::format::typed::{Author, Details, Entry, Link, RecordKind, RecordStatus, Standing};
use crate::memories::cursor;
use crate::{Control, Findings, Result};

/// A record in brief. Its texts are untrusted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecordSummary {
    /// Its id.
    pub id: String,
    /// Its kind and status, and whether it holds now.
    #[serde(flatten)]
    pub standing: Standing,
    /// What it says, in one line.
    pub title: String,
    /// Whether a person or an agent made it.
    pub by: Author,
    /// The name of that person, or of the one who ran the agent, if it is known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub author: String,
    /// When.
    pub created_at: String,
    /// The ids of the entities that it is about.
    pub about: Vec<String>,
    /// What it applies to.
    pub scope: Vec<String>,
    /// Its links, those that were added later included.
    pub links: Vec<Link>,
    /// Until when it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<String>,
    /// When to review it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revisit_on: Option<String>,
    /// Whether that time has come.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub revisit_due: bool,
    /// The records that have taken its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<String>,
}

/// The record at the other end of a link.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LinkView {
    /// The link's relation.
    pub relation: String,
    /// Whether the link leads from the record that is shown to this one.
    pub outgoing: bool,
    /// The other record's id.
    pub id: String,
    /// Its standing.
    #[serde(flatten)]
    pub standing: Standing,
    /// Its title.
    pub title: String,
}

/// A link that was added to a record after it was made.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AddedLink {
    /// The link.
    #[serde(flatten)]
    pub link: Link,
    /// The act that added it.
    #[serde(flatten)]
    pub act: Provenance,
}

/// A whole record.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecordReport {
    /// What every kind has.
    #[serde(flatten)]
    pub summary: RecordSummary,
    /// What its own kind says.
    #[serde(flatten)]
    pub details: Details,
    /// Its body, in Markdown.
    pub text: String,
    /// The records that it links to, and those that link to it.
    pub related: Vec<LinkView>,
    /// The links that were added later, each with its act.
    pub added_links: Vec<AddedLink>,
    /// How a proposed decision became binding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<Provenance>,
    /// How it was retired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired: Option<Provenance>,
    /// The edition of the model that it was made under.
    pub model: u32,
    /// Its file, from the project's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Files that cannot be read, and secrets that were left out.
    pub warnings: Findings,
}

/// Which records to list.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct RecordFilter {
    /// Only these kinds.
    #[serde(deserialize_with = "super::arguments::some_kinds", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "cli", arg(long = "kind", value_name = "KIND"))]
    pub kinds: Vec<RecordKind>,
    /// Only those with this status.
    #[cfg_attr(feature = "cli", arg(long))]
    pub status: Option<RecordStatus>,
    /// Only those about this entity, by its id or an alias.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ENTITY", visible_alias = "entity"))]
    pub about: Option<String>,
    /// Also those that are superseded or deprecated.
    #[cfg_attr(feature = "cli", arg(long))]
    pub all: bool,
    /// At most this many.
    #[cfg_attr(feature = "cli", arg(long, value_name = "COUNT"))]
    pub limit: Option<usize>,
    /// Go on after the page that gave this cursor.
    #[cfg_attr(feature = "cli", arg(long))]
    pub cursor: Option<String>,
}

/// Records, newest first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecordList {
    /// The records.
    pub records: Vec<RecordSummary>,
    /// How many more there are beyond the limit.
    pub omitted: usize,
    /// The cursor of the next page, if there is one.
    pub next_cursor: Option<String>,
    /// Files that cannot be read.
    pub warnings: Findings,
}

impl View {
    pub(super) fn summary(&self, index: usize) -> RecordSummary {
        let node = self.node(index);
        let head = node.head.clone();
        RecordSummary {
            id: head.id,
            standing: self.standing(index),
            title: head.title,
            by: head.by,
            author: head.author,
            created_at: head.created_at,
            about: head.about,
            scope: head.scope,
            links: node.links().cloned().collect(),
            valid_until: head.valid_until,
            revisit_on: head.revisit_on,
            revisit_due: node.is_revisit_due(self.now),
            superseded_by: self.ids(self.graph.successors(index)),
        }
    }

    pub(super) fn related(&self, index: usize) -> impl Iterator<Item = LinkView> {
        self.node(index).edges.iter().map(move |&edge| {
            let other = self.node(edge.other);
            LinkView {
                relation: self.graph.name_of(index, edge).to_owned(),
                outgoing: edge.is_outgoing,
                id: other.head.id.clone(),
                standing: self.standing(edge.other),
                title: other.head.title.clone(),
            }
        })
    }

    pub(super) fn report(&self, index: usize) -> Result<RecordReport> {
        let (Entry { head, details, body }, node) = (self.entry(index)?, self.node(index));
        let provenance = |act: usize| Provenance::from(&self.graph.acts[act]);
        let added = |(link, act): &(Link, usize)| AddedLink { link: link.clone(), act: provenance(*act) };
        Ok(RecordReport {
            summary: self.summary(index),
            details,
            text: body,
            related: self.related(index).collect(),
            added_links: node.added.iter().map(added).collect(),
            confirmed: node.confirmation.map(provenance),
            retired: node.retirement.map(provenance),
            model: head.model,
            file: self.file_of(&head.id)?,
            warnings: self.warnings.clone(),
        })
    }
}

impl Records {
    /// The record with this id.
    pub fn show(&self, id: &str, control: &Control) -> Result<RecordReport> {
        let view = self.view(control)?;
        view.report(view.require(id)?)
    }

    /// The records that pass a filter.
    pub fn list(&self, filter: &RecordFilter, control: &Control) -> Result<RecordList> {
        let view = self.view(control)?;
        let about = view.entity_ids(filter.about.as_slice())?;
        let last = cursor::key(filter.cursor.as_deref())?;
        let last = last.as_deref().map(|last| last.split_once('\n').ok_or_else(cursor::invalid)).transpose()?;
        let is_wanted = |&index: &usize| {
            let node = view.node(index);
            filter.status.map_or(filter.all || !node.status.is_retired(), |status| node.status == status)
                && last.is_none_or(|last| (node.head.created_at.as_str(), node.head.id.as_str()) < last)
                && (filter.kinds.is_empty() || filter.kinds.contains(&node.head.kind))
                && about.iter().all(|entity| node.head.about.contains(entity))
        };
        let mut found = Vec::from_iter((0..view.graph.nodes.len()).filter(is_wanted));
        view.graph.sort(&mut found);
        let records =
            Vec::from_iter(found.iter().take(filter.limit.unwrap_or(usize::MAX)).map(|&index| view.summary(index)));
        let omitted = found.len() - records.len();
        let last = records.last().filter(|_| omitted > 0);
        let next_cursor = last.map(|last| cursor::of_key(&format!("{}\n{}", last.created_at, last.id)));
        Ok(RecordList { omitted, next_cursor, records, warnings: view.warnings })
    }
}
