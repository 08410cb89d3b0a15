//! Walks JSON text, and writes it in the style of each format.
//!
//! Nested JSON is never turned into a tree: that would cost time and round large integers.
//! serde_json checks the syntax, and everything here walks text that has passed it.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use serde::de::IgnoredAny;
use wide::u8x16;

use super::{Fault, fault};
use crate::{Reason, limits};

/// One way to format a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Style {
    spaced: bool,
    sorted: bool,
    ascii: bool,
}

impl Style {
    /// Interchange lines and everything that is hashed.
    pub(crate) const CANONICAL: Self = Self { spaced: false, sorted: true, ascii: false };
    /// Loose JSONL lines and the store's JSON columns.
    pub(crate) const SPACED: Self = Self { spaced: true, sorted: false, ascii: true };
    /// Snapshot v2 lines.
    pub(crate) const SPACED_SORTED: Self = Self { spaced: true, sorted: true, ascii: true };
    /// As most programs write JSON on one line.
    pub(crate) const COMPACT: Self = Self { spaced: false, sorted: false, ascii: false };
    /// What the size of an annotation envelope is measured in.
    pub(super) const COMPACT_ASCII: Self = Self { spaced: false, sorted: true, ascii: true };

    pub(crate) fn comma(self) -> &'static [u8] {
        if self.spaced { b", " } else { b"," }
    }

    pub(crate) fn colon(self) -> &'static [u8] {
        if self.spaced { b": " } else { b":" }
    }
}

/// Why JSON text cannot be part of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Syntax,
    LoneSurrogate,
    Overflow,
    TooDeep,
}

impl Flaw {
    pub(crate) fn in_field(self, name: &str) -> Fault {
        let (reason, what) = match self {
            Flaw::Syntax => (Reason::InvalidRecord, "text that is not JSON (NaN and Infinity are not)".into()),
            Flaw::LoneSurrogate => (Reason::InvalidRecord, "half of a surrogate pair, which is not Unicode".into()),
            Flaw::Overflow => (Reason::InvalidRecord, "a number too large for a 64-bit float".into()),
            Flaw::TooDeep => (Reason::LimitExceeded, format!("more than {} levels of nesting", limits::NESTING)),
        };
        fault(reason, format!("{name} holds {what}"))
    }
}

/// Checks text from outside: its syntax, then everything that [`check`] does.
pub(crate) fn check_text(text: &str) -> Result<(), Flaw> {
    if !matches!(text, "{}" | "[]") {
        serde_json::from_str::<IgnoredAny>(text).map_err(|_| Flaw::Syntax)?;
        check(text)?;
    }
    Ok(())
}

/// Checks that well-formed JSON has a canonical form, and returns its depth.
pub(crate) fn check(text: &str) -> Result<usize, Flaw> {
    let mut cursor = Cursor { text, at: 0 };
    let (mut depth, mut deepest) = (0_usize, 0);
    while let Some(token) = cursor.token() {
        if !matches!(token, "}" | "]") {
            deepest = deepest.max(depth);
        }
        match token.as_bytes()[0] {
            b'{' | b'[' if depth == limits::NESTING => return Err(Flaw::TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' if string(token).is_none() => return Err(Flaw::LoneSurrogate),
            b'-' | b'0'..=b'9' if is_float(token) && !token.parse().is_ok_and(f64::is_finite) => {
                return Err(Flaw::Overflow);
            }
            _ => {}
        }
    }
    Ok(deepest)
}

fn is_float(number: &str) -> bool {
    number.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

/// The integer that a float stands for, if any.
pub(crate) fn whole(number: f64) -> Option<i64> {
    /// Above this a float no longer says which integer it means.
    const EXACT_UP_TO: f64 = (1_u64 << 53) as f64;
    (number.fract() == 0.0 && number.abs() <= EXACT_UP_TO).then_some(number as i64)
}

/// The text of a JSON string. `None` for any other value, and for a lone surrogate.
#[inline]
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if plain_length(inner.as_bytes(), false) == inner.len() {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::from_str(json).ok().map(Cow::Owned)
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// The next bracket or scalar. Commas and colons carry no information in well-formed JSON.
    fn token(&mut self) -> Option<&'a str> {
        let bytes = self.text.as_bytes();
        let is_separator = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b':');
        let start = self.at + bytes.get(self.at..)?.iter().position(|byte| !is_separator(byte))?;
        let mut end = start + 1;
        match bytes[start] {
            b'{' | b'}' | b'[' | b']' => {}
            b'"' => loop {
                end += plain_length(bytes.get(end..)?, false) + 1;
                match bytes.get(end - 1)? {
                    b'"' => break,
                    b'\\' => end += 1,
                    _ => {}
                }
            },
            _ => end += bytes[end..].iter().take_while(|b| !is_separator(b) && !matches!(b, b'}' | b']')).count(),
        }
        self.at = end;
        self.text.get(start..end)
    }

    /// The next token, unless it closes the container that the cursor is in.
    fn next_inside(&mut self) -> Option<&'a str> {
        self.token().filter(|token| !matches!(*token, "}" | "]"))
    }

    /// The whole text of the next value in this container.
    fn value(&mut self) -> Option<&'a str> {
        let first = self.next_inside()?;
        let start = self.at - first.len();
        let mut depth = usize::from(matches!(first, "{" | "["));
        while depth > 0 {
            match self.token()? {
                "{" | "[" => depth += 1,
                "}" | "]" => depth -= 1,
                _ => {}
            }
        }
        self.text.get(start..self.at)
    }

    fn inside(text: &'a str, bracket: &str) -> Option<Self> {
        let mut cursor = Cursor { text, at: 0 };
        (cursor.token()? == bracket).then_some(cursor)
    }
}

/// The brackets, keys and scalars of well-formed JSON, in order.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut cursor = Cursor { text, at: 0 };
    std::iter::from_fn(move || cursor.token())
}

/// The keys of an object, each with the text of its value. Nothing for any other value.
pub(crate) fn members(json: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    quoted_members(json).map_while(|(key, value)| Some((string(key)?, value))).fuse()
}

/// The same, with each key still as JSON.
pub(crate) fn quoted_members(json: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut cursor = Cursor::inside(json, "{");
    std::iter::from_fn(move || cursor.as_mut().and_then(|cursor| Some((cursor.next_inside()?, cursor.value()?)))).fuse()
}

/// The value under a key. With a repeated key the last one wins.
pub(crate) fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    members(json).filter(|(name, _)| name == key).last().map(|(_, value)| value)
}

/// The text of each item of an array. Nothing for any other value.
pub(crate) fn items(json: &str) -> impl Iterator<Item = &str> {
    let mut cursor = Cursor::inside(json, "[");
    std::iter::from_fn(move || cursor.as_mut()?.value()).fuse()
}

/// An object from keys and JSON values. A repeated key takes its last value.
pub(crate) fn object<K: AsRef<str>, V: AsRef<str>>(members: impl IntoIterator<Item = (K, V)>) -> String {
    let members = members.into_iter().map(|(key, value)| format!("{}:{}", quote(key.as_ref()), value.as_ref()));
    reformat(&format!("{{{}}}", members.collect::<Vec<_>>().join(",")), Style::SPACED)
}

pub(crate) fn with_member(json: &str, key: &str, value: &str) -> String {
    object(members(json).chain([(Cow::Borrowed(key), value)]))
}

/// The value itself if it is an object, else `{"value": ...}`.
pub(crate) fn wrap_object(json: &str) -> Cow<'_, str> {
    if json.trim_start().starts_with('{') { Cow::Borrowed(json) } else { Cow::Owned(object([("value", json)])) }
}

/// A float as JSON. JSON has no NaN or infinity, so these become strings.
pub(crate) fn float(number: f64) -> String {
    if number.is_finite() { format!("{number:?}") } else { format!("\"{number}\"") }
}

pub(crate) fn quote(text: &str) -> String {
    written(text.len() + 2, |out| write_string(out, text, Style::CANONICAL))
}

pub(crate) fn reformat(json: &str, style: Style) -> String {
    written(json.len(), |out| write(out, json, style))
}

fn written(size: usize, write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::with_capacity(size + size / 4);
    write(&mut out);
    String::from_utf8(out).expect("the writers cut text only between characters")
}

pub(crate) fn same_value(a: &str, b: &str) -> bool {
    a == b || reformat(a, Style::CANONICAL) == reformat(b, Style::CANONICAL)
}

/// Whether unchecked text is JSON with the value of `json`.
pub(super) fn is_same_json_text(json: &str, text: &str) -> bool {
    // The common case: `text` is exactly what an earlier load stored.
    reformat(json, Style::SPACED) == text || check_text(text).is_ok() && same_value(json, text)
}

/// Writes checked JSON text again in `style`.
pub(crate) fn write(out: &mut Vec<u8>, json: &str, style: Style) {
    let mut cursor = Cursor { text: json, at: 0 };
    if let Some(token) = cursor.token() {
        write_value(out, &mut cursor, token, style);
    }
}

fn write_value(out: &mut Vec<u8>, cursor: &mut Cursor<'_>, token: &str, style: Style) {
    match token.as_bytes()[0] {
        b'{' => write_object(out, cursor, style),
        b'[' => {
            out.push(b'[');
            let mut separator: &[u8] = b"";
            while let Some(item) = cursor.next_inside() {
                out.extend_from_slice(std::mem::replace(&mut separator, style.comma()));
                write_value(out, cursor, item, style);
            }
            out.push(b']');
        }
        b'"' => write_string(out, &string(token).unwrap_or_default(), style),
        b'-' | b'0'..=b'9' if is_float(token) => write_float(out, token.parse().unwrap_or_default()),
        _ if token == "-0" => out.push(b'0'),
        _ => out.extend_from_slice(token.as_bytes()),
    }
}

/// Writes members as they come, and rearranges them only if their keys were not in order.
fn write_object(out: &mut Vec<u8>, cursor: &mut Cursor<'_>, style: Style) {
    out.push(b'{');
    let body = out.len();
    let mut members: Vec<(Cow<'_, str>, Range<usize>)> = Vec::new();
    while let Some((key, value)) = cursor.next_inside().and_then(|key| Some((string(key)?, cursor.token()?))) {
        if !members.is_empty() {
            out.extend_from_slice(style.comma());
        }
        let start = out.len();
        write_string(out, &key, style);
        out.extend_from_slice(style.colon());
        write_value(out, cursor, value, style);
        members.push((key, start..out.len()));
    }
    if !members.is_sorted_by(|a, b| a.0 < b.0) {
        members.sort_by(|a, b| a.0.cmp(&b.0));
        // A repeated key has its last value at the place of its first.
        let repeats = members.chunk_by(|a, b| a.0 == b.0);
        let mut places: Vec<_> = repeats.map(|same| (same[0].1.start, same[same.len() - 1].1.clone())).collect();
        if !style.sorted {
            places.sort_by_key(|(first, _)| *first);
        }
        let end = out.len();
        for (index, (_, member)) in places.into_iter().enumerate() {
            if index > 0 {
                out.extend_from_slice(style.comma());
            }
            out.extend_from_within(member);
        }
        out.drain(body..end);
    }
    out.push(b'}');
}

#[inline]
pub(super) fn write_string(out: &mut Vec<u8>, text: &str, style: Style) {
    out.push(b'"');
    let mut rest = text;
    while !rest.is_empty() {
        let (plain, after) = rest.split_at(plain_length(rest.as_bytes(), style.ascii));
        out.extend_from_slice(plain.as_bytes());
        let mut characters = after.chars();
        if let Some(character) = characters.next() {
            write_escape(out, character);
        }
        rest = characters.as_str();
    }
    out.push(b'"');
}

/// How many bytes at the start stand for themselves in a JSON string, or in one that is all ASCII.
#[inline]
pub(super) fn plain_length(bytes: &[u8], ascii: bool) -> usize {
    let last_plain = if ascii { b'~' } else { u8::MAX };
    let Some(last) = bytes.last_chunk() else {
        return bytes
            .iter()
            .take_while(|&&byte| (b' '..=last_plain).contains(&byte) && !matches!(byte, b'"' | b'\\'))
            .count();
    };
    let in_block = |block: &[u8; 16]| {
        let (block, all) = (u8x16::from_array(*block), u8x16::splat);
        let is_in_range = block.max(all(b' ')).min(all(last_plain)).simd_eq(block);
        let needs_escape = block.simd_eq(all(b'"')) | block.simd_eq(all(b'\\'));
        (is_in_range & !needs_escape).to_bitmask().trailing_ones() as usize
    };
    for (index, block) in bytes.as_chunks().0.iter().enumerate() {
        if let length @ ..16 = in_block(block) {
            return 16 * index + length;
        }
    }
    bytes.len() - 16 + in_block(last)
}

fn write_escape(out: &mut Vec<u8>, character: char) {
    let letter = match character {
        '"' => b'"',
        '\\' => b'\\',
        '\u{8}' => b'b',
        '\u{c}' => b'f',
        '\n' => b'n',
        '\r' => b'r',
        '\t' => b't',
        _ => {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let digit = |shift: u16| b"0123456789abcdef"[usize::from(*unit >> shift & 15)];
                out.extend_from_slice(&[b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]);
            }
            return;
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}

/// The shortest digits that read back the same: plain from 1e-4 to below 1e16, else with a
/// signed exponent of at least two digits.
pub(super) fn write_float(out: &mut Vec<u8>, number: f64) {
    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format(number);
    if (1e-4..1e16).contains(&number.abs()) {
        return out.extend_from_slice(shortest.as_bytes());
    }
    let unsigned = shortest.trim_start_matches('-');
    // ryu stays plain down to 1e-5, and writes a bare exponent.
    let (digits, exponent) = match (unsigned.split_once('e'), unsigned.strip_prefix("0.0000")) {
        (Some((mantissa, exponent)), _) => (mantissa.replace('.', ""), exponent.parse().unwrap_or(0)),
        (None, Some(digits)) => (digits.to_owned(), -5),
        (None, None) => return out.extend_from_slice(shortest.as_bytes()),
    };
    let sign = if number < 0.0 { "-" } else { "" };
    let (first, rest) = digits.split_at(1);
    let point = if rest.is_empty() { "" } else { "." };
    write!(out, "{sign}{first}{point}{rest}e{exponent:+03}").expect("a Vec takes every write");
}
