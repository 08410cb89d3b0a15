//! What a row says of itself beside its text: its summary, tags, title and aliases.

use rusqlite::Row;

use super::directory::text;
use super::words;
use crate::format::{Field, json};
use crate::store::shape::Shape;

/// The keys of metadata that name a memory, in any case. They may be one level down, where importers put them.
const NAMES: [&str; 3] = ["title", "alias", "aliases"];

/// The query whose rows [`fold`] reads.
pub(super) fn sql(shape: &Shape) -> String {
    let [summary, tags, metadata] = [Field::FactSummary, Field::Tags, Field::Metadata].map(|field| shape.sql(field));
    format!("SELECT rowid AS row, fact_text, {summary}, {tags}, {metadata} FROM memories")
}

/// Appends all that a search may find of a row, and the full-text index may not.
pub(super) fn fold(folded: &mut String, row: &Row<'_>) {
    words::fold_beyond_index(folded, text(row, 1));
    add(folded, text(row, 2));
    add_strings(folded, text(row, 3));
    let metadata = text(row, 4);
    // Most metadata has no such key, and need not be parsed.
    if ["itle\"", "lias", "ITLE\"", "LIAS"].iter().any(|part| metadata.contains(part))
        && json::check_text(metadata).is_ok()
    {
        let nested = json::members(metadata).flat_map(|(_, value)| json::members(value));
        for (key, value) in json::members(metadata).chain(nested) {
            if NAMES.iter().any(|name| key.eq_ignore_ascii_case(name)) {
                add_strings(folded, value);
            }
        }
    }
}

/// `value` is a JSON string, or a list of them.
fn add_strings(folded: &mut String, value: &str) {
    if value.contains('"') {
        json::items(value).chain([value]).filter_map(json::string).for_each(|label| add(folded, &label));
    }
}

fn add(folded: &mut String, label: &str) {
    if !label.is_empty() {
        folded.push('\n');
        words::fold_into(folded, label);
    }
}
