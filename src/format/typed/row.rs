//! Records and acts as ordinary interchange records, with their structure in `metadata`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Act, Details, Entry, Head, Item, RecordKind, RecordStatus, model, time};
use crate::clock;
use crate::format::record::{Field, Record, Value, json};

/// What the identifier of every record and act starts with.
pub(crate) const PREFIX: &str = "typed/";
pub(crate) const ACT_PREFIX: &str = "typed/act/";

/// What kind of statement a stored memory is, and whether it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Standing {
    /// Its kind.
    pub kind: RecordKind,
    /// Its status.
    pub status: RecordStatus,
    /// Whether it holds now: it is active and has not expired, and a code link's code has not changed.
    pub current: bool,
}

impl Standing {
    pub(crate) fn new(head: &Head, status: RecordStatus, now: Timestamp) -> Self {
        let current = status.holds() && !time::has_passed(head.valid_until.as_deref(), now);
        Self { kind: head.kind, status, current }
    }

    /// The standing of the memory with this `id` and `metadata`, if it is a typed record. Anyone
    /// who may add a memory can choose its metadata, but not its id, so the two must agree.
    pub(crate) fn of(id: &str, metadata: &str) -> Option<Self> {
        match read_head(id, metadata).ok()?? {
            Stored::Record(head) => Some(Self::new(&head, head.status, Timestamp::now())),
            Stored::Act(_) => None,
        }
    }

    /// One word for people: `current`, `expired`, `stale` for a code link, or its status.
    pub fn word(self) -> &'static str {
        match (self.current, self.status.holds()) {
            (true, _) => "current",
            (false, true) if self.kind == RecordKind::CodeLink => "stale",
            (false, true) => "expired",
            (false, false) => self.status.name(),
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly all are records, and each is moved on at once")]
pub(crate) enum Stored {
    Record(Head),
    Act(Box<Act>),
}

/// `None` for a memory that does not claim to be typed.
pub(crate) fn read_head(id: &str, metadata: &str) -> Result<Option<Stored>, String> {
    #[derive(Deserialize)]
    struct Metadata {
        typed: Option<Head>,
        typed_act: Option<Box<Act>>,
    }
    let Metadata { typed, typed_act } = serde_json::from_str(metadata).map_err(|error| {
        let edition = json::member(metadata, "typed").and_then(|typed| json::member(typed, "model")?.parse().ok());
        edition.filter(|&edition| edition > model::NEWEST).map_or(format!("its metadata: {error}"), model::too_new)
    })?;
    let other = |own: &str| Err(format!("its metadata is that of {own}, so it is not read as a typed record"));
    match (typed, typed_act) {
        (Some(head), _) if head.id != id => other(&head.id),
        (Some(head), _) if head.model > model::NEWEST => Err(model::too_new(head.model)),
        (Some(head), _) => Ok(Some(Stored::Record(head))),
        (_, Some(act)) if act.id != id => other(&act.id),
        (_, act) => Ok(act.map(Stored::Act)),
    }
}

/// Whether two typed rows differ at most in the status, which each store derives for itself.
pub(crate) fn is_restated(one: &Record<'_>, other: &Record<'_>) -> bool {
    let without_status = |record: &Record<'_>| {
        let mut metadata: serde_json::Value = serde_json::from_str(record.text(Field::Metadata)).ok()?;
        metadata.get_mut("typed")?.as_object_mut()?.remove("status").map(|_| metadata)
    };
    one.text(Field::Identifier).starts_with(PREFIX)
        && without_status(one).is_some_and(|own| Some(own) == without_status(other))
}

/// The whole record of a head, from its row.
pub(crate) fn read_entry(head: Head, metadata: &str, text: &str) -> Result<Entry, String> {
    #[derive(Deserialize)]
    struct Metadata {
        typed: Rest,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Rest {
        details: Details,
        body_at: usize,
    }
    let Metadata { typed } = serde_json::from_str(metadata).map_err(|error| format!("its metadata: {error}"))?;
    Ok(Entry { head, details: typed.details, body: text.get(typed.body_at..).unwrap_or(text).to_owned() })
}

/// What an item puts into an interchange record.
pub(crate) struct Parts {
    pub(crate) identifier: String,
    pub(crate) text: String,
    pub(crate) summary: Option<String>,
    pub(crate) metadata: String,
    pub(crate) created_at: Option<String>,
    /// Acts are bookkeeping, which no search should find.
    pub(crate) is_archived: bool,
}

pub(crate) fn parts(item: &Item) -> Parts {
    let time = |text: &str| clock::parse(text).map(|time| time.to_string());
    match item {
        Item::Record(entry) => {
            let text = searchable(entry);
            let proposal_digest = entry.head.is_proposal().then(|| entry.proposal_digest());
            let mut typed = json!(Head { status: entry.head.own_status(), proposal_digest, ..entry.head.clone() });
            typed["details"] = json!(entry.details);
            typed["body_at"] = json!(text.len() - entry.body.len());
            Parts {
                identifier: format!("{PREFIX}{}/{}", entry.head.kind, entry.head.id),
                text,
                summary: Some(entry.head.title.clone()),
                metadata: json!({"typed": typed}).to_string(),
                created_at: time(&entry.head.created_at),
                is_archived: false,
            }
        }
        Item::Act(act) => Parts {
            identifier: format!("{ACT_PREFIX}{}", act.id),
            text: act.describe(),
            summary: None,
            metadata: json!({"typed_act": act}).to_string(),
            created_at: time(&act.created_at),
            is_archived: true,
        },
    }
}

/// The title and the details, where the body does not already say them, and then the body.
fn searchable(Entry { head, details, body }: &Entry) -> String {
    let own = details.lines().into_iter().filter(|(key, _)| *key != "digest" && !details.extra.contains_key(*key));
    let details = own.filter(|(_, text)| !head.title.contains(text) && !body.contains(text));
    let title = Some(head.title.clone()).filter(|title| !body.lines().next().is_some_and(|line| line.contains(title)));
    let lines = Vec::from_iter(title.into_iter().chain(details.map(|(key, text)| format!("{key}: {text}"))));
    let gap = if lines.is_empty() || body.is_empty() { "" } else { "\n\n" };
    lines.join("\n") + gap + body
}

pub(crate) fn to_record(item: &Item) -> Record<'static> {
    let Parts { identifier, text, summary, metadata, created_at, is_archived } = parts(item);
    let mut record = Record::default();
    record.set(Field::Id, item.id().to_owned());
    record.set(Field::Identifier, identifier);
    record.set(Field::FactText, text);
    record.set(Field::FactSummary, summary.map_or(Value::Null, Value::from));
    record.set(Field::Metadata, metadata);
    record.set(Field::CreatedAt, created_at.map_or(Value::Null, Value::from));
    record.set(Field::Source, "record");
    if is_archived {
        record.set(Field::PromotionState, "ARCHIVED");
    }
    record.rehash();
    record
}
