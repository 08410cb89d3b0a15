//! LangGraph's `SqliteStore`: JSON objects under a namespace and a key.

use std::path::Path;

use rusqlite::Row;

use crate::Result;
use crate::finding::excerpt;
use crate::format::record::json;
use crate::migration::draft::{Draft, Out};
use crate::migration::read::object::Object;
use crate::migration::read::sniff;
use crate::migration::read::sqlite::{Database, is_database, text, time};
use crate::migration::system::System;

/// No key is standard. These are the ones that LangGraph's guides and LangMem use.
const TEXT_KEYS: [&str; 5] = ["text", "content", "memory", "data", "fact"];

pub(crate) fn fits(database: &Database) -> Result<bool> {
    database.has("store", &["prefix", "key", "value", "created_at", "updated_at"])
}

pub(crate) fn read(path: &Path, out: &mut Out<'_>) -> Result<()> {
    let database = match is_database(path).then(|| Database::open(path, out.control)).transpose()? {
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
