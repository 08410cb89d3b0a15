//! JSON from Mem0's `get_all`, from its platform or from a vector store, and the first shape as an export.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::memory::{self, OWN_KEYS};
use super::pages::{Chain, Seen};
use super::{dump, openmemory};
use crate::Result;
use crate::format::{Field, json};
use crate::migration::export::memory::Memory;
use crate::migration::read::{JsonStream, Object, SourceFile, sniff};
use crate::migration::systems::{mif, pam};
use crate::migration::{Draft, Item, Out, System};

/// Where a page has its items. Qdrant has them one level down, in `result`.
const LISTS: [&str; 4] = ["result", "points", "results", "memories"];

fn page_of(value: &str) -> Object<'_> {
    let top = Object::of(value);
    if top.object("result").has_list("points") { top.object("result") } else { top }
}

fn list_key(page: &Object<'_>) -> Option<&'static str> {
    LISTS.into_iter().find(|key| page.has_list(key))
}

fn is_memory(item: &str) -> bool {
    let item = Object::of(item);
    item.has("memory") || dump::fits(&item)
}

/// Whether a value is a page, an array, or a memory on its own.
fn is_page(value: &str) -> bool {
    let page = page_of(value);
    let items = match list_key(&page) {
        _ if pam::fits(&page) || mif::fits(&page) => return false,
        Some(key) => Vec::from_iter(page.items(key)),
        None if value.starts_with('[') => json::items(value).collect(),
        None => return is_memory(value),
    };
    items.is_empty() || items.into_iter().any(is_memory)
}

fn is_list_of_pages(value: &str) -> bool {
    json::items(value).next().is_some_and(|first| !is_memory(first) && is_page(first))
}

pub(super) fn fits(outline: &str) -> bool {
    is_page(outline) || is_list_of_pages(outline)
}

/// The file may hold several pages, one after another or in an array. `named` is the path that the user gave.
pub(super) fn read(file: &SourceFile, named: &Path, out: &mut Out<'_>) -> Result<()> {
    let (path, outline) = (&file.path, file.outline(System::Mem0)?);
    if openmemory::fits(&Object::of(&outline)) {
        return openmemory::read(file, &Object::of(&outline), out);
    } else if !fits(&outline) {
        return Err(sniff::mismatch(named, System::Mem0));
    }
    let (mut json, mut chain) = (file.json()?, None);
    if is_list_of_pages(&outline) {
        json.items(|json| read_page(json, &mut chain, path, out))?;
    }
    while json.peek()?.is_some() {
        read_page(&mut json, &mut chain, path, out)?;
    }
    end_chain(chain, path, out)
}

fn read_page(json: &mut JsonStream, chain: &mut Option<Chain>, path: &Path, out: &mut Out<'_>) -> Result<()> {
    let (is_array, line, mut seen) = (json.peek()? == Some(b'['), json.line(), Seen::default());
    let mut send = |line, item: &str| {
        let draft = Object::checked(item).and_then(|item| {
            seen.has_points |= dump::is_point(&item);
            if dump::is_point(&item) { dump::to_draft(item) } else { to_draft(item) }
        });
        out.entry(path, line, draft.inspect(|draft| seen.add(draft)))
    };
    let rest =
        if is_array { json.values(&mut send).map(|()| String::new())? } else { json.without_lists(&LISTS, &mut send)? };
    let page = page_of(&rest);
    let is_item = !is_array && list_key(&page).is_none();
    if is_item {
        send(line, &rest)?;
    }
    if page.items("relations").next().is_some() {
        out.leave_out(path, "the relations of Mem0's graph memory are not imported")?;
    }
    end_chain(chain.take_if(|chain| !chain.goes_on_with(&page, is_item)), path, out)?;
    chain.get_or_insert_with(|| Chain::starting_at(&page)).add_page(&page, seen);
    Ok(())
}

fn end_chain(chain: Option<Chain>, path: &Path, out: &mut Out<'_>) -> Result<()> {
    let Some(mut chain) = chain else { return Ok(()) };
    if chain.hides_expired() {
        (out.send)(Item::HidesExpired)?;
    }
    chain.gap().map_or(Ok(()), |gap| out.incomplete(path, gap))
}

fn to_draft(item: Object<'_>) -> Result<Draft, String> {
    let mut item = item.in_snake_case();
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
