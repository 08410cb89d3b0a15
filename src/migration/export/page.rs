//! Writes a Markdown file with YAML front matter.

use std::fmt::Write as _;

use super::memory::Memory;
use crate::format::{Field, json};
use crate::migration::read::page::OUR_KEY;

/// Values in front matter are JSON text.
pub(crate) struct Page {
    /// The preferred path, without `.md`. It is not safe yet.
    pub(crate) name: String,
    /// A later value of a key wins.
    pub(crate) front: Vec<(String, String)>,
    /// What goes under [`OUR_KEY`].
    pub(crate) ours: Vec<(&'static str, String)>,
    /// What the index says of it.
    pub(crate) hint: String,
    pub(super) is_retired: bool,
    body: String,
}

impl Page {
    /// `as_body` is what the format's reader makes of a text.
    pub(crate) fn new(memory: &Memory<'_>, as_body: fn(&str) -> String) -> Self {
        const HINT_CHARACTERS: usize = 100;
        let (record, text) = (&memory.record, memory.text());
        let fields = [Field::Identifier, Field::Namespace, Field::CreatedAt, Field::UpdatedAt];
        let given = fields.into_iter().filter(|&field| !record.text(field).is_empty());
        let mut ours = Vec::from_iter(given.map(|field| (field.key(), json::quote(record.text(field)))));
        if as_body(text) != text {
            ours.push(("text", json::quote(text)));
        }
        ours.extend(memory.expires().map(|time| ("expires_at", json::quote(&time.to_string()))));
        if memory.is_archived() {
            ours.push(("archived", "true".into()));
        }
        let summary = Some(record.text(Field::FactSummary)).filter(|summary| !summary.is_empty());
        Self {
            name: format!("{}/{}", record.text(Field::Namespace), record.text(Field::Identifier)),
            front: Vec::new(),
            ours,
            hint: summary.unwrap_or(text).trim_start().chars().take(HINT_CHARACTERS).collect(),
            is_retired: memory.is_retired(),
            body: text.to_owned(),
        }
    }

    /// Adds the summary and the tags, unless the front matter has its own.
    pub(crate) fn describe(&mut self, memory: &Memory<'_>) {
        let (summary, tags) = (json::quote(memory.record.text(Field::FactSummary)), memory.record.text(Field::Tags));
        for (key, value) in [("description", summary.as_str()), ("tags", tags)] {
            if !matches!(value, "\"\"" | "[]") && self.front.iter().all(|(own, _)| own != key) {
                self.front.push((key.to_owned(), value.to_owned()));
            }
        }
    }

    pub(crate) fn note_metadata(&mut self, memory: &Memory<'_>) {
        let metadata = Some(memory.record.text(Field::Metadata)).filter(|&metadata| metadata != "{}");
        self.ours.extend(metadata.map(|metadata| ("metadata", metadata.to_owned())));
    }

    pub(super) fn render(&self) -> String {
        let front = json::object(self.front.iter().filter(|(key, _)| key != OUR_KEY).map(|(key, value)| (key, value)));
        let mut text = String::from("---\n");
        for (key, value) in json::members(&front) {
            let is_word = key.len() > 2 && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            let is_plain = is_word && !["yes", "off", "true", "false", "null"].contains(&&*key);
            let key = if is_plain { key.into_owned() } else { yaml(&json::quote(&key)) };
            let _ = writeln!(text, "{key}: {}", yaml(value));
        }
        let _ = writeln!(text, "{OUR_KEY}:");
        self.ours.iter().for_each(|(key, value)| _ = writeln!(text, "  {key}: {}", yaml(value)));
        format!("{text}---\n\n{}\n", self.body)
    }
}

/// JSON is YAML, once the characters that YAML forbids or takes for line breaks are escaped.
fn yaml(value: &str) -> String {
    let mut text = String::new();
    for character in json::reformat(value, json::Style::CANONICAL).chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                let _ = write!(text, "\\u{:04x}", u32::from(character));
            }
            _ => text.push(character),
        }
    }
    text
}
