//! The envelope in `metadata.annotations`: its rules, and how two of them merge.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::json::{self, Style};
use super::{Fault, fault};
use crate::Reason;
use crate::finding::excerpt;

pub(crate) const KEY: &str = "annotations";
const MOST_ITEMS: usize = 1000;
const DEEPEST: usize = 8;
const LARGEST: usize = 131_072;

/// The envelope in a metadata object, if there is one.
fn envelope(metadata: &str) -> Option<&str> {
    // Most metadata has none, and is not worth walking. The key may also be written with escapes.
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(KEY));
    let bytes = metadata.as_bytes();
    let escapes_ascii =
        || memchr::memchr_iter(b'\\', bytes).any(|at| matches!(bytes[at + 1..], [b'u', b'0', b'0', b'6' | b'7', ..]));
    let may_have_key = FINDER.find(bytes).is_some() || escapes_ascii();
    may_have_key.then(|| json::member(metadata, KEY))?
}

/// The metadata without its envelope.
pub(super) fn strip(metadata: &str) -> Cow<'_, str> {
    match envelope(metadata) {
        Some(_) => json::object(json::members(metadata).filter(|(key, _)| key != KEY)).into(),
        None => metadata.into(),
    }
}

pub(crate) fn check(metadata: &str) -> Result<(), Fault> {
    envelope(metadata)
        .map_or(Ok(()), check_envelope)
        .map_err(|problem| fault(Reason::InvalidAnnotations, format!("metadata.annotations {problem}")))
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn check_envelope(envelope: &str) -> Result<(), String> {
    require(envelope.starts_with('{'), || "must be an object".into())?;
    let envelope = json::reformat(envelope, Style::COMPACT_ASCII);
    require(envelope.len() <= LARGEST, || format!("is larger than {LARGEST} bytes"))?;
    require(json::check(&envelope).is_ok_and(|depth| depth <= DEEPEST), || {
        format!("is more than {DEEPEST} levels deep")
    })?;
    require(matches!(json::member(&envelope, "schema_version"), Some("1" | "1.0")), || {
        "needs schema_version 1".into()
    })?;
    for key in ["namespaces", "producers"] {
        let is_object = section(&envelope, key).starts_with('{');
        require(is_object, || format!("must have an object under {key}"))?;
    }
    let mut count = 0;
    for (name, items) in json::members(section(&envelope, "namespaces")) {
        let in_namespace = |problem: &str| format!("namespace {}: {problem}", excerpt(&name));
        require(is_namespace(&name), || in_namespace("the name needs two or more dotted labels, as in org.example"))?;
        require(items.starts_with('['), || in_namespace("its items must be an array"))?;
        let mut ids = BTreeSet::new();
        for item in json::items(items) {
            let id = item_id(item).ok_or_else(|| in_namespace("an item has no id"))?;
            check_item(item).map_err(|problem| in_namespace(&format!("item {}: {problem}", excerpt(&id))))?;
            require(ids.insert(id), || in_namespace("two items have the same id"))?;
        }
        count += ids.len();
    }
    require(count <= MOST_ITEMS, || format!("has more than {MOST_ITEMS} items"))
}

fn section<'a>(envelope: &'a str, key: &str) -> &'a str {
    json::member(envelope, key).filter(|&value| value != "null").unwrap_or("{}")
}

fn is_namespace(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        !label.is_empty() && label.bytes().all(is_allowed) && !label.starts_with('-') && !label.ends_with('-')
    };
    name.contains('.') && name.split('.').all(is_label)
}

fn non_blank(json: &str) -> Option<Cow<'_, str>> {
    json::string(json).filter(|text| !text.trim().is_empty())
}

fn item_id(item: &str) -> Option<Cow<'_, str>> {
    non_blank(json::member(item, "id")?)
}

fn check_item(item: &str) -> Result<(), String> {
    let given = |key| json::member(item, key).filter(|&value| value != "null");
    let is_fraction = |value: &str| value.parse::<f64>().is_ok_and(|number| (0.0..=1.0).contains(&number));
    require(given("confidence").is_none_or(is_fraction), || "confidence must lie between 0 and 1".into())?;
    let names = |entry, key| json::member(entry, key).and_then(non_blank).is_some();
    let is_evidence = |entry| non_blank(entry).is_some() || names(entry, "uri") || names(entry, "memory_id");
    let is_list = |list| json::items(list).all(is_evidence) && list.starts_with('[');
    require(given("evidence").is_none_or(is_list), || "evidence must be a list of strings, {uri} or {memory_id}".into())
}

/// The outcome of a merge.
#[derive(Debug, Default)]
pub(crate) struct Merge {
    /// The new metadata, if it changed.
    pub(crate) metadata: Option<String>,
    /// How many items were added.
    pub(crate) added: u64,
    /// A description of each incoming item that was not stored, with its content.
    pub(crate) lost: Vec<String>,
}

/// Merges the envelope of `incoming` metadata into that of `stored` metadata.
pub(crate) fn merge(stored: &str, incoming: &str) -> Merge {
    let Some(theirs) = envelope(incoming) else { return Merge::default() };
    let ours = envelope(stored);
    let base = ours.unwrap_or("{}");
    let mut namespaces: BTreeMap<_, Vec<_>> =
        json::members(section(base, "namespaces")).map(|(name, items)| (name, json::items(items).collect())).collect();
    let (mut added, mut lost) = (Vec::new(), Vec::new());
    for (name, items) in BTreeMap::from_iter(json::members(section(theirs, "namespaces"))) {
        let kept = namespaces.entry(name.clone()).or_default();
        let known: BTreeMap<_, _> = kept.iter().map(|&item| (item_id(item), item)).collect();
        for item in json::items(items) {
            match known.get(&item_id(item)) {
                Some(known) if json::same_value(known, item) => {}
                Some(_) => lost.push(format!("{name} already has another item with the id of {item}")),
                None => {
                    kept.push(item);
                    added.push(format!("{name} has no room for {item}"));
                }
            }
        }
    }
    let namespaces = json::object(namespaces.iter().map(|(name, items)| (name, format!("[{}]", items.join(",")))));
    let producers = json::object([base, theirs].into_iter().flat_map(|side| json::members(section(side, "producers"))));
    let sections = [("namespaces", namespaces.as_str()), ("producers", producers.as_str())];
    let sections = sections.into_iter().filter(|(_, value)| *value != "{}").map(|(key, value)| (key.into(), value));
    let merged = json::object(json::members(theirs).chain(json::members(base)).chain(sections));

    if ours.is_some_and(|ours| json::same_value(ours, &merged)) {
        return Merge { lost, ..Merge::default() };
    }
    if check_envelope(&merged).is_err() {
        lost.append(&mut added);
        return Merge { lost, ..Merge::default() };
    }
    let metadata = json::reformat(&json::with_member(stored, KEY, &merged), Style::SPACED_SORTED);
    Merge { metadata: Some(metadata), added: added.len() as u64, lost }
}
