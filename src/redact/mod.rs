//! Replaces secrets with `[REDACTED:kind]`, in time linear in the text. It is best effort.

mod calls;
mod cards;
pub(crate) mod format_scan;
mod named;
pub(crate) mod occurrences;
pub(crate) mod pattern;
pub(crate) mod private;
mod prose;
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

const CUT: &str = " …[truncated]… ";

/// How far back into a match the search goes on, since a value can run into the name of the next.
const OVERLAP: usize = 200;

/// Part of a text that must not travel.
#[derive(Clone, Debug)]
pub(crate) struct Secret {
    pub(crate) range: Range<usize>,
    pub(crate) kind: &'static str,
}

/// The secrets of a text, in order and apart from each other.
pub(crate) fn find(text: &str) -> Vec<Secret> {
    let mut found = Vec::from_iter(private::passages(text).into_iter().map(|range| Secret { range, kind: "private" }));
    // Each finder reads the whole text, so that none hides anything from another.
    for finder in [vendors::find, syntax::find, named::find, prose::find, calls::find, cards::find] {
        finder(text, &mut found);
    }
    found.retain(|secret| !is_kind_in_mask(text, &secret.range));
    merged(found)
}

/// In text that is redacted again, a mask looks like a user and a password.
fn is_kind_in_mask(text: &str, range: &Range<usize>) -> bool {
    let kind = text.get(range.clone()).and_then(|value| value.strip_suffix(']'));
    text.as_bytes()[..range.start].ends_with(b"[REDACTED:")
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
    match value {
        Value::String(text) => *text = within(text, bytes),
        Value::Array(items) => items.iter_mut().for_each(|item| strings(item, bytes)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| strings(member, bytes));
            *members = std::mem::take(members).into_iter().map(|(key, member)| (within(&key, bytes), member)).collect();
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
    pub(crate) fn conform<'t>(&mut self, redacted: &'t str, place: &dyn Display) -> Cow<'t, str> {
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
            clean.extend([&text[from..text.floor_char_boundary(range.start).max(from)], "[REDACTED:", kind, "]"]);
            from = text.ceil_char_boundary(range.end);
            self.found.entry(kind.into()).or_default().add(place);
        }
        (clean + &text[from..]).into()
    }
}

fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether a value looks generated: long, and changing often between digits, capitals and small letters.
fn is_random(value: &str) -> bool {
    let class = |byte: u8| u8::from(byte.is_ascii_digit()) + 2 * u8::from(byte.is_ascii_uppercase());
    let pairs = value.as_bytes().array_windows().filter(|pair: &&[u8; 2]| pair.iter().all(u8::is_ascii_alphanumeric));
    let (mut count, mut changes) = (0, 0);
    for &[a, b] in pairs {
        count += 1;
        // A capital that starts a word is no sign.
        changes += usize::from(class(a) != class(b) && !(a.is_ascii_uppercase() && b.is_ascii_lowercase()));
    }

    let longest = value.split(|c: char| !c.is_ascii_alphanumeric()).map(str::len).max().unwrap_or(0);
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_mixed = digits > 0 && digits < longest;
    count >= 13
        && (changes * 100 >= count * if digits > 0 { 19 } else { 24 } || is_mixed && longest >= 24 && digits >= 2)
}

/// Whether a value can hardly be a hash or a long name in camel case, so that a weak hint will do.
fn is_generated(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let small = run.bytes().filter(u8::is_ascii_lowercase).count();
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        run.len() >= 20 && small > 0 && small * 10 <= run.len() * 7 && capitals * 6 >= run.len() && is_random(run)
    })
}

/// Whether a value only stands for a secret: a variable, a template or a mask.
fn is_placeholder(value: &str) -> bool {
    let variable = value.strip_prefix(['$', '%']).map(|name| name.trim_end_matches('%'));
    let is_name = |name: &str| {
        let all = |letter: fn(&u8) -> bool| name.bytes().all(|byte| letter(&byte) || byte == b'_');
        all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            || all(u8::is_ascii_alphabetic) && name.len() < 16
    };
    ["${", "$(", "{{", "#{", "%(", "[REDACTED", "$env:", "…[truncated]"].iter().any(|start| value.starts_with(start))
        || variable.is_some_and(is_name)
        || value.starts_with('<') && (value.ends_with('>') || !has_digit(value))
        || value.starts_with('{') && value.ends_with('}') && !is_random(value)
        || value.chars().all(|c| matches!(c, '*' | 'x' | 'X' | '.' | '…' | '•'))
}
