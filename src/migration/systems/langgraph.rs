//! LangGraph's `SqliteStore`: JSON objects under a namespace and a key.

use rusqlite::Row;

use crate::Result;
use crate::finding::excerpt;
use crate::format::json;
use crate::migration::read::sqlite::{text, time};
use crate::migration::read::{Database, Guess, Object, Sample, sniff};
use crate::migration::{Draft, Out, Source, System};

/// No key is standard. These are the ones that LangGraph's guides and LangMem use.
const TEXT_KEYS: [&str; 5] = ["text", "content", "memory", "data", "fact"];

fn fits(database: &Database) -> Result<bool> {
    database.has("store", &["prefix", "key", "value", "created_at", "updated_at"])
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    let Sample::Database(database) = sample else { return None };
    if fits(database).ok()? {
        return Some(Guess::Source("a LangGraph store"));
    }
    let checkpoints = "LangGraph's checkpoints, which hold no memories: name the file of the SqliteStore";
    database.has("checkpoints", &["thread_id"]).ok()?.then_some(Guess::Unreadable(checkpoints))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let database = match Database::open(path, out.control)? {
        Some(database) if fits(&database)? => database,
        _ => return Err(sniff::mismatch(path, System::LangGraph)),
    };
    let expiry = if database.has("store", &["expires_at"])? { "expires_at" } else { "NULL" };
    let sql = format!("SELECT prefix, key, value, created_at, updated_at, {expiry} FROM store ORDER BY rowid");
    database.each(&sql, [], |row| out.entry(path, 0, to_draft(row)))
}

fn to_draft(row: &Row<'_>) -> Result<Draft, String> {
    let (prefix, key) = text(row, 0).zip(text(row, 1)).ok_or("an item has no prefix or no key")?;
    let in_item = |problem: String| format!("{}: {problem}", excerpt(&format!("{prefix}/{key}")));
    let value = text(row, 2).unwrap_or_default().trim();
    json::check_text(value).map_err(|flaw| in_item(flaw.in_field("the value").message))?;
    let words = words(value).unwrap_or_else(|| json::reformat(value, json::Style::CANONICAL));
    let mut draft = Draft::new(System::LangGraph, key.to_owned(), words);
    draft.key = Some(json::object([(prefix, json::quote(key))]));
    prefix.clone_into(&mut draft.namespace);
    draft.keep_text("prefix", prefix);
    value.clone_into(&mut draft.metadata);
    [draft.created_at, draft.updated_at] = [3, 4].map(|index| time(row, index));
    if let Some(end) = time(row, 5) {
        draft.keep_text("expires_at", &end);
        draft.expire([end]);
    }
    Ok(draft)
}

/// The text under one of the usual keys, which may itself be an object with such a key.
fn words(value: &str) -> Option<String> {
    let inside = || TEXT_KEYS.iter().find_map(|key| words(Object::of(value).get(key)?));
    json::string(value).map(Into::into).filter(|text: &String| !text.is_empty()).or_else(inside)
}
