//! JSON from Mem0's `get_all` or from its platform, and the same shape as an export.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::value::RawValue;

use super::memory::{self, OWN_KEYS};
use super::pages::Chain;
use crate::Result;
use crate::format::{Field, LineNumbers, json};
use crate::migration::export::memory::Memory;
use crate::migration::read::{Object, object, sniff};
use crate::migration::systems::{mif, pam};
use crate::migration::{Draft, Item, Out, System};

/// The memories of one JSON value: a page, an array, or a memory on its own.
fn memories(value: &str) -> Option<Vec<&str>> {
    let top = Object::of(value);
    match ["results", "memories"].into_iter().find(|key| top.has_list(key)) {
        _ if pam::fits(&top) || mif::fits(&top) => None,
        Some(key) => Some(top.items(key).collect()),
        None if value.starts_with('[') => Some(json::items(value).collect()),
        None => top.has("memory").then(|| vec![value]),
    }
}

pub(super) fn fits(value: &str) -> bool {
    memories(value).is_some_and(|items| items.is_empty() || items.iter().any(|item| Object::of(item).has("memory")))
}

/// The file may hold several pages, one after another or in an array.
pub(super) fn read(path: &Path, out: &mut Out<'_>) -> Result<()> {
    let text = object::read_file(path, System::Mem0)?;
    let values: Result<Vec<&RawValue>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let values = values.map_err(|error| object::not_json(path, System::Mem0, &text, &error))?;
    let mut pages = Vec::from_iter(values.into_iter().map(RawValue::get));
    if let [only] = pages[..]
        && json::items(only).next().is_some_and(|first| !Object::of(first).has("memory") && fits(first))
    {
        pages = json::items(only).collect();
    }
    if !pages.first().is_some_and(|first| fits(first)) {
        return Err(sniff::mismatch(path, System::Mem0));
    }
    let (mut lines, mut chains) = (LineNumbers::new(&text), Vec::<Chain>::new());
    for &page in &pages {
        let (items, top) = (memories(page).unwrap_or_else(|| vec![page]), Object::of(page));
        let mut chain = chains.pop_if(|chain| chain.goes_on_with(&top)).unwrap_or_else(|| Chain::starting_at(&top));
        for item in items {
            out.entry(path, lines.of(item), to_draft(item).inspect(|draft| chain.add_memory(draft)))?;
        }
        chain.add_page(&top);
        chains.push(chain);
        if top.items("relations").next().is_some() {
            out.leave_out(path, "the relations of Mem0's graph memory are not imported")?;
        }
    }
    if !chains.iter().all(|chain| chain.shows_expired) {
        (out.send)(Item::HidesExpired)?;
    }
    chains.iter().filter_map(Chain::gap).try_for_each(|gap| out.incomplete(path, gap))
}

fn to_draft(item: &str) -> Result<Draft, String> {
    let mut item = Object::checked(item)?.in_snake_case();
    let mut draft = memory::draft(item.require("id")?, item.require("memory")?);
    // The platform also gives instants.
    let instant = item.text("expiration_date");
    memory::take_own_keys(&mut draft, &mut item, true);
    if draft.expires.is_none() {
        draft.expire(instant);
    }
    draft.tags = item.take_texts("categories");
    item.take("metadata").unwrap_or_default().clone_into(&mut draft.metadata);
    item.take("score");
    draft.is_retired = item.get("replaced_by").is_some_and(|ids| !matches!(ids, "\"\"" | "[]" | "false"));
    draft.keep_rest(item);
    Ok(draft)
}

/// A memory as an item of `get_all`, under `id`.
pub(crate) fn to_item(memory: &Memory<'_>, id: &str) -> String {
    let record = &memory.record;
    let mut members = vec![("id", json::quote(id)), ("memory", json::quote(memory.text()))];
    let origin = memory.origin();
    let own_keys =
        OWN_KEYS.map(|(key, _)| key).into_iter().filter(|key| !matches!(*key, "user_id" | "expiration_date"));
    members.extend(own_keys.filter_map(|key| Some((key, origin.get(key)?.to_owned()))));
    let fields = [("user_id", Field::Namespace), ("created_at", Field::CreatedAt), ("updated_at", Field::UpdatedAt)];
    for (key, field) in fields.into_iter().filter(|&(_, field)| !record.text(field).is_empty()) {
        members.push((key, json::quote(record.text(field))));
    }
    members.push(("metadata", record.text(Field::Metadata).to_owned()));
    if record.text(Field::Tags) != "[]" {
        members.push(("categories", record.text(Field::Tags).to_owned()));
    }
    // Mem0 knows no archive, and only whole days. Neither may bring a memory back.
    let day = SignedDuration::from_hours(24);
    let last_moment = match memory.expires() {
        _ if memory.is_archived() => Some(Timestamp::UNIX_EPOCH),
        Some(end) if end <= Timestamp::now() => end.checked_sub(day).ok(),
        end => end.and_then(|end| end.checked_sub(SignedDuration::from_secs(1)).ok()),
    };
    members.extend(last_moment.map(|time| ("expiration_date", format!("\"{}\"", time.strftime("%Y-%m-%d")))));
    json::reformat(&json::object(members), json::Style::CANONICAL)
}
