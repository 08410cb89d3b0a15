//! One typed record, as it was made.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Author, RecordKind, RecordStatus, Relation};
use crate::clock;
use crate::format::record::identity;
use crate::io::Digest;

/// The key of the name of whoever made a record. It is an extra value, since hotmem 0.3.0 reads it as one, and
/// both must take the same digest of a proposal.
pub(crate) const AUTHOR: &str = "author";

/// A link from a record to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The name of a relation. An import keeps names that hotmem does not know.
    pub relation: String,
    /// The other record's id.
    pub to: String,
}

impl Link {
    /// A link of a known relation.
    pub fn new(relation: Relation, to: impl Into<String>) -> Self {
        Self { relation: relation.name().to_owned(), to: to.into() }
    }

    pub(crate) fn known(&self) -> Option<Relation> {
        Relation::named(&self.relation)
    }
}

/// One of the options.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Approach {
    /// What it is called.
    pub name: String,
    /// What it gains and costs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub trade_offs: String,
    /// What would fail first.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub weakest_link: String,
}

/// What only some kinds say. An empty value is one that was not given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Details {
    /// Of a problem: what any solution must respect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<String>,
    /// Of a problem or specification: how to tell that it is met.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub acceptance: String,
    /// Of options.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approaches: Vec<Approach>,
    /// Of a decision: the option that was chosen. If it links to options, one of those.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub chosen: String,
    /// Of a decision: why.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rationale: String,
    /// Of a decision: the condition under which to think again.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub revisit: String,
    /// Of evidence: what it may be relied on for.
    #[serde(rename = "use", skip_serializing_if = "String::is_empty")]
    pub intended_use: String,
    /// Of a code link: the file, from the project's folder.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Of a code link: a name that the file defines.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub symbol: String,
    /// Of a code link: the SHA-256 that the file or symbol had.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// The `author`, and keys that people or other systems added.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, String>,
}

impl Details {
    /// The plain texts, by their keys.
    pub fn texts(&self) -> [(&'static str, &str); 8] {
        let Self { acceptance, chosen, rationale, revisit, intended_use, path, symbol, digest, .. } = self;
        let texts = [acceptance, chosen, rationale, revisit, intended_use, path, symbol, digest];
        std::array::from_fn(|index| (Self::KEYS[index], texts[index].as_str()))
    }

    pub(crate) const KEYS: [&str; 8] =
        ["acceptance", "chosen", "rationale", "revisit", "use", "path", "symbol", "digest"];

    /// In the order of [`Details::KEYS`].
    pub(crate) fn texts_mut(&mut self) -> [&mut String; 8] {
        let Self { acceptance, chosen, rationale, revisit, intended_use, path, symbol, digest, .. } = self;
        [acceptance, chosen, rationale, revisit, intended_use, path, symbol, digest]
    }

    /// The extra values apart from the author.
    pub(crate) fn others(&self) -> impl Iterator<Item = (&String, &String)> {
        self.extra.iter().filter(|(key, _)| *key != AUTHOR)
    }

    /// Every value but the author as a line for people, with its key.
    pub fn lines(&self) -> Vec<(&str, String)> {
        let texts = self.texts().into_iter().filter(|(_, text)| !text.is_empty());
        let mut lines = Vec::from_iter(self.constraints.iter().map(|text| ("constraint", text.clone())));
        for Approach { name, trade_offs, weakest_link } in &self.approaches {
            let parts = [("approach", name), ("trade-offs", trade_offs), ("weakest link", weakest_link)];
            lines.extend(parts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key, text.clone())));
        }
        lines.extend(texts.map(|(key, text)| (key, text.to_owned())));
        lines.extend(self.others().map(|(key, text)| (key.as_str(), text.clone())));
        lines
    }
}

/// The part of a record that its status follows from. It is small, since every command reads all of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) id: String,
    pub(crate) kind: RecordKind,
    /// The edition of the model that it was made under.
    pub(crate) model: u32,
    /// The status that it was made with.
    pub(crate) stated: RecordStatus,
    /// The status that its row shows to readers who have no graph.
    pub(crate) status: RecordStatus,
    pub(crate) by: Author,
    /// In a head that was read from a row: the [`AUTHOR`] among its details.
    #[serde(rename = "details", default, skip_serializing, deserialize_with = "author_in_details")]
    pub(crate) author: String,
    pub(crate) title: String,
    #[serde(default)]
    pub(crate) created_at: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "short_list")]
    pub(crate) about: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "short_list")]
    pub(crate) scope: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "short_list")]
    pub(crate) links: Vec<Link>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) valid_until: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) revisit_on: Option<String>,
    /// The project of another system that it was imported from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<String>,
    /// Of a proposed decision: [`Entry::proposal_digest`], which a confirmation must repeat.
    #[serde(rename = "seal", skip_serializing_if = "Option::is_none")]
    pub(crate) proposal_digest: Option<String>,
}

fn author_in_details<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    struct Details {
        #[serde(default)]
        extra: Extra,
    }
    #[derive(Default, Deserialize)]
    struct Extra {
        #[serde(default)]
        author: String,
    }
    Details::deserialize(source).map(|details| details.extra.author)
}

/// Most lists of a head have one item, and room for four would double the memory that all heads take.
fn short_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(source: D) -> Result<Vec<T>, D::Error> {
    struct Items<T>(Vec<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Vec<T>, A::Error> {
            while let Some(item) = items.next_element()? {
                self.0.push(item);
            }
            Ok(self.0)
        }
    }
    source.deserialize_seq(Items(Vec::with_capacity(1)))
}

impl Head {
    pub(crate) fn new(id: String, kind: RecordKind, by: Author, model: u32) -> Self {
        let (title, created_at, about, scope, links, valid_until, revisit_on, origin, proposal_digest) =
            Default::default();
        let (stated, status) = (RecordStatus::Active, RecordStatus::Active);
        Self {
            id,
            kind,
            model,
            stated,
            status,
            by,
            author: String::new(),
            title,
            created_at,
            about,
            scope,
            links,
            valid_until,
            revisit_on,
            origin,
            proposal_digest,
        }
    }

    /// Whether it is a decision that counts only once a person confirms it, whatever status it claims.
    pub(crate) fn is_proposal(&self) -> bool {
        self.kind == RecordKind::Decision && (self.by == Author::Agent || self.stated == RecordStatus::Proposed)
    }

    /// Its status before any other record or act is looked at.
    pub(crate) fn own_status(&self) -> RecordStatus {
        if self.is_proposal() && !self.stated.is_retired() { RecordStatus::Proposed } else { self.stated }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) head: Head,
    pub(crate) details: Details,
    /// Markdown.
    pub(crate) body: String,
}

/// What is wrong with a record, and the key of the value that it is about.
pub(crate) type Flaw = (&'static str, String);

impl Entry {
    /// A digest of all that a record says, whatever white space an editor has changed.
    pub(crate) fn proposal_digest(&self) -> String {
        let Head { title, about, scope, links, valid_until, revisit_on, .. } = &self.head;
        let body = Vec::from_iter(self.body.split_whitespace());
        let said = serde_json::to_string(&(title, about, scope, links, valid_until, revisit_on, &self.details, body));
        Digest::of(said.unwrap_or_default()).to_string()
    }

    /// The free text.
    pub(crate) fn prose_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let Details { constraints, acceptance, approaches, chosen, rationale, revisit, intended_use, extra, .. } =
            &mut self.details;
        let approaches =
            approaches.iter_mut().flat_map(|each| [&mut each.name, &mut each.trade_offs, &mut each.weakest_link]);
        let texts = [&mut self.head.title, &mut self.body, acceptance, chosen, rationale, revisit, intended_use];
        texts.into_iter().chain(constraints).chain(approaches).chain(extra.values_mut()).chain(&mut self.head.scope)
    }

    /// The rules of every model that need no other record.
    pub(crate) fn check_shape(&self) -> Result<(), Flaw> {
        use RecordKind::*;
        let (Head { id, kind, title, stated, links, .. }, details) = (&self.head, &self.details);
        check_id(id).map_err(|why| ("id", why))?;
        if title.trim().is_empty() {
            return Err(("title", "it has no title".into()));
        }
        if *stated == RecordStatus::Proposed && *kind != Decision {
            return Err(("status", "only a decision can be proposed".into()));
        }
        let lists = [("constraints", details.constraints.is_empty()), ("approaches", details.approaches.is_empty())];
        for (key, is_empty) in details.texts().map(|(key, text)| (key, text.is_empty())).into_iter().chain(lists) {
            let owners: &[RecordKind] = match key {
                "constraints" | "acceptance" => &[Problem, Specification],
                "approaches" => &[Options],
                "chosen" | "rationale" | "revisit" => &[Decision],
                "use" => &[Evidence],
                _ => &[CodeLink],
            };
            if !is_empty && !owners.contains(kind) {
                return Err((key, format!("\"{key}\" belongs to the kind {}, not to {kind}", owners[0])));
            }
        }
        let Head { created_at, valid_until, revisit_on, .. } = &self.head;
        let created_at = Some(created_at).filter(|time| !time.is_empty());
        for (key, time) in
            [("created_at", created_at), ("valid_until", valid_until.as_ref()), ("revisit_on", revisit_on.as_ref())]
        {
            if let Some(time) = time.filter(|time| clock::parse(time).is_none()) {
                return Err((key, format!("{key} is {time:?}, which is no date such as 2027-03-31")));
            }
        }
        if details.approaches.iter().any(|approach| approach.name.is_empty()) {
            return Err(("approaches", "an approach has no name".into()));
        }
        if *kind == CodeLink && (details.path.is_empty() || Digest::from_hex(&details.digest).is_none()) {
            return Err(("digest", "a code link needs a path, and a SHA-256 as its digest".into()));
        }
        if self.head.by == Author::Import {
            return Ok(());
        }
        if let Some(link) = links.iter().find(|link| link.known().is_none()) {
            return Err(("links", unknown_relation(&link.relation)));
        }
        let claims = links.iter().filter(|link| link.known().is_some_and(Relation::is_verdict)).count();
        match claims {
            0 if *kind == Evidence => {
                Err(("links", "evidence needs a claim: the record that it supports or weakens".into()))
            }
            2.. if *kind == Evidence => Err(("links", ONE_CLAIM.into())),
            _ => Ok(()),
        }
    }
}

pub(crate) const ONE_CLAIM: &str = "evidence supports or weakens exactly one claim; record it once for each";

pub(crate) fn unknown_relation(name: &str) -> String {
    format!("{name:?} is no relation; there are {}", listed(Relation::ALL))
}

pub(crate) fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// An id is also the name of a file.
pub(crate) fn check_id(id: &str) -> Result<(), String> {
    let is_plain = id.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    if is_plain && id.starts_with(char::is_alphanumeric) && id.len() <= 200 {
        return Ok(());
    }
    Err(format!("{:?} is no id: one has up to 200 letters, digits and - _ . @", crate::finding::excerpt(id)))
}

/// Random, so that two branches never make the same.
pub(crate) fn new_id(prefix: &str, now: Timestamp) -> String {
    format!("{prefix}-{}-{}", now.strftime("%Y%m%d"), &identity::random_id()[..12])
}
