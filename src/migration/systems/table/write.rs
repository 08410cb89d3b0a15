//! Memories as the rows of a CSV file that a spreadsheet opens safely.

use super::guard;
use super::row::TAG_SEPARATORS;
use crate::format::{Field, json};
use crate::migration::export::memory::Memory;
use crate::migration::read::tags;

/// The text comes first, where every spreadsheet honours its quotes.
pub(super) const COLUMNS: [&str; 11] = [
    "text",
    "id",
    "identifier",
    "namespace",
    "summary",
    "tags",
    "created_at",
    "updated_at",
    "expires_at",
    "archived",
    "metadata",
];

fn line(cells: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(cells.into_iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")))).join(",") + "\r\n"
}

/// Without the byte order mark, Excel takes the file for Windows-1252.
pub(crate) fn header() -> String {
    format!("\u{feff}{}", line(COLUMNS.map(str::to_owned)))
}

pub(crate) fn row(memory: &Memory<'_>) -> String {
    let record = &memory.record;
    let text = |field| guard::add(record.text(field), false);
    // A time that cannot be read would keep the table from being imported.
    let time = |field| crate::clock::parse(record.text(field)).map(|time| time.to_string()).unwrap_or_default();
    let metadata = Some(record.text(Field::Metadata)).filter(|&metadata| metadata != "{}").unwrap_or_default();
    line([
        guard::add(memory.text(), true),
        text(Field::Id),
        text(Field::Identifier),
        text(Field::Namespace),
        text(Field::FactSummary),
        guard::add(&tag_list(record.text(Field::Tags)), false),
        time(Field::CreatedAt),
        time(Field::UpdatedAt),
        memory.expires().map(|time| time.to_string()).unwrap_or_default(),
        if memory.is_archived() { "true" } else { "" }.to_owned(),
        guard::add(&json::reformat(metadata, json::Style::CANONICAL), false),
    ])
}

/// `a, b`, or JSON where that would be read as other tags.
fn tag_list(list: &str) -> String {
    let tags = tags::of_json(list);
    let joined = tags.join(", ");
    if tags::split(&joined, &TAG_SEPARATORS) == tags { joined } else { json::reformat(list, json::Style::CANONICAL) }
}
