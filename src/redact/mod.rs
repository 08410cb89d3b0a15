//! Replaces secrets with `[REDACTED:kind]`, in time linear in the text. It is best effort.

mod calls;
mod cards;
mod columns;
pub(crate) mod forgotten;
pub(crate) mod format_scan;
mod named;
pub(crate) mod occurrences;
pub(crate) mod pattern;
mod personal;
pub(crate) mod private;
mod prose;
pub(crate) mod record;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod vendors;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use serde_json::Value;

use self::occurrences::Occurrences;
use self::pattern::{head, tail, without_colour};
use self::value::{has_digit, is_generated, is_placeholder, is_random};

/// What a mask starts with. Its kind and a bracket follow.
pub(crate) const MASK: &str = "[REDACTED:";
const CUT: &str = " …[truncated]… ";

/// How far back into a match the search goes on, since a value can run into the name of the next.
const OVERLAP: usize = 200;

/// Part of a text that must not be stored or shown.
#[derive(Clone, Debug)]
pub(crate) struct Secret {
    pub(crate) range: Range<usize>,
    pub(crate) kind: &'static str,
}

/// The secrets of a text, in order and without overlaps.
pub(crate) fn find(text: &str) -> Vec<Secret> {
    let mut found = Vec::from_iter(private::passages(text).into_iter().map(|range| Secret { range, kind: "private" }));
    // Each finder reads the whole text, so that none hides anything from another.
    for finder in [vendors::find, syntax::find, named::find, prose::find, calls::find, cards::find, columns::find] {
        finder(text, &mut found);
    }
    if let Some(joined) = with_lines_joined(text) {
        syntax::find(&joined, &mut found);
        named::find(&joined, &mut found);
    }
    found.retain(|secret| !is_kind_in_mask(text, &secret.range));
    merged(found)
}

/// The text with each continued line, if it has any, joined to the next by spaces, so that every offset stays.
fn with_lines_joined(text: &str) -> Option<String> {
    let mut joined = String::new();
    for gap in pattern::pattern!(r"(?:\\| [`^])\r?\n[ \t]*| \\\\\\n").find_iter(text) {
        joined.extend([&text[joined.len()..gap.start()], &" ".repeat(gap.len())]);
    }
    let rest = &text[joined.len()..];
    (!joined.is_empty()).then(|| joined + rest)
}

/// In text that is redacted again, a mask looks like a user and a password.
fn is_kind_in_mask(text: &str, range: &Range<usize>) -> bool {
    let kind = text.get(range.clone()).and_then(|value| value.strip_suffix(']'));
    text.as_bytes()[..range.start].ends_with(MASK.as_bytes())
        && kind.is_some_and(|kind| kind.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
}

fn merged(mut found: Vec<Secret>) -> Vec<Secret> {
    found.sort_by_key(|secret| secret.range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        kept.range.end = if overlaps { kept.range.end.max(next.range.end) } else { kept.range.end };
        overlaps
    });
    found
}

/// The text without its secrets.
pub(crate) fn redact(text: &str) -> Cow<'_, str> {
    Redactor::default().redact(text, &"")
}

/// The same, cut to `bytes`.
pub(crate) fn within(text: &str, bytes: usize) -> String {
    Redactor::default().within(text, bytes, &"")
}

/// Redacts every string of a value, keys included, and cuts each to `bytes`.
pub(crate) fn strings(value: &mut Value, bytes: usize) {
    map_strings(value, &|text| within(text, bytes));
}

fn map_strings(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, change)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| map_strings(member, change));
            *members = std::mem::take(members).into_iter().map(|(key, member)| (change(&key), member)).collect();
        }
        _ => {}
    }
}

/// A text of at most `bytes`, with its middle left out if need be. Redact first.
pub(crate) fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let room = bytes.saturating_sub(CUT.len());
    let joined = [head(text, room - room / 3), CUT, tail(text, room / 3)].concat();
    // The new edges must not make a credential's shape out of a longer word.
    Redactor::default().replace(joined.as_str().into(), format_scan::credentials(&joined), &"").into_owned().into()
}

/// Redacts, and keeps count of what it found where.
#[derive(Debug, Default)]
pub(crate) struct Redactor {
    pub(crate) found: BTreeMap<Cow<'static, str>, Occurrences>,
}

impl Redactor {
    pub(crate) fn redact<'t>(&mut self, text: &'t str, place: &dyn Display) -> Cow<'t, str> {
        // Colour codes can stand between a name and its value.
        let text = without_colour(text);
        let secrets = find(&text);
        self.replace(text, secrets, place)
    }

    /// Redacts and then cuts, since half a secret would not be recognised.
    pub(crate) fn within(&mut self, text: &str, bytes: usize, place: &dyn Display) -> String {
        cut(&self.redact(text, place), bytes).into_owned()
    }

    /// Also masks the false alarms of the format's own scan, for the fields that it covers.
    pub(crate) fn mask_lookalikes<'t>(&mut self, redacted: &'t str, place: &dyn Display) -> Cow<'t, str> {
        self.replace(redacted.into(), merged(format_scan::lookalikes(redacted)), place)
    }

    pub(crate) fn append(&mut self, later: &mut Redactor) {
        for (kind, places) in std::mem::take(&mut later.found) {
            self.found.entry(kind).or_default().append(places);
        }
    }

    fn replace<'t>(&mut self, text: Cow<'t, str>, secrets: Vec<Secret>, place: &dyn Display) -> Cow<'t, str> {
        if secrets.is_empty() {
            return text;
        }
        let (mut clean, mut from) = (String::with_capacity(text.len()), 0);
        for Secret { range, kind } in secrets {
            clean.extend([&text[from..text.floor_char_boundary(range.start).max(from)], MASK, kind, "]"]);
            from = text.ceil_char_boundary(range.end);
            self.found.entry(kind.into()).or_default().add(place);
        }
        (clean + &text[from..]).into()
    }
}
