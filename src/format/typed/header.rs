//! The `key: value` lines at the top of a record file, ours or Haft's.
//!
//! What we write is YAML. What people and Haft write often is not, because a value has a colon or
//! a `#` in it. So a header is read by line, and a value is all that follows the first colon.

use std::fmt::Write as _;

use crate::finding::excerpt;
use crate::format::record::json;
use crate::format::yaml;
use crate::format::yaml::{RepeatedKey, Schema};

/// What is wrong, and on which line.
pub(crate) type LineError = (u64, String);

/// A key and its value.
#[derive(Debug)]
pub(crate) struct Pair<'a> {
    pub(crate) key: &'a str,
    pub(crate) line: u64,
    value: &'a str,
    /// The lines under the key.
    below: Vec<&'a str>,
}

/// The header and the body of a text whose lines end in LF, and the number of the header's first line.
pub(crate) fn split(text: &str) -> Result<(&str, u64, &str), LineError> {
    let rest = text.trim_start();
    let opening = 1 + text[..text.len() - rest.len()].matches('\n').count() as u64;
    let mut lines = rest.split_inclusive('\n');
    let start = lines.next().filter(|line| line.trim() == "---");
    let start = start.ok_or((opening, "the file does not start with a line of ---".to_owned()))?.len();
    let mut end = start;
    for line in lines {
        if line.trim_end() == "---" {
            return Ok((&rest[start..end], opening + 1, &rest[end + line.len()..]));
        }
        end += line.len();
    }
    Err((opening, "the header that starts here is not closed by a line of ---".into()))
}

/// Fails at the first marker of a merge that was left unfinished.
pub(crate) fn refuse_conflicts(text: &str) -> Result<(), LineError> {
    let mut is_code = false;
    for (number, line) in (1..).zip(text.lines()) {
        is_code ^= line.starts_with("```");
        if !is_code && ["<<<<<<<", ">>>>>>>"].contains(&line.split(' ').next().unwrap_or_default()) {
            return Err((number, "a merge conflict was left in the file".into()));
        }
    }
    Ok(())
}

/// The pairs, and an error for each line that is none.
pub(crate) fn pairs(header: &str, first_line: u64) -> (Vec<Pair<'_>>, Vec<LineError>) {
    let mut mistakes = Vec::new();
    let (mut pairs, mut seen) = (Vec::<Pair<'_>>::new(), std::collections::HashSet::new());
    for (line, text) in (first_line..).zip(header.lines().map(str::trim_end)) {
        let is_below = text.is_empty() || text.starts_with(char::is_whitespace) || text.starts_with("- ");
        match (pairs.last_mut(), key_and_value(text.trim_start())) {
            // A comment counts as a blank line, so that the lines after it keep their numbers.
            (Some(pair), _) if text.starts_with('#') => pair.below.push(""),
            (Some(pair), _) if is_below => pair.below.push(text),
            (None, _) if text.is_empty() || text.starts_with('#') => {}
            (_, Some((key, _))) if !seen.insert(key) => mistakes.push((line, format!("{key} is given twice"))),
            (_, Some((key, value))) => pairs.push(Pair { key, line, value, below: Vec::new() }),
            _ => mistakes.push((line, format!("expected \"key: value\", found {:?}", excerpt(text)))),
        }
    }
    (pairs, mistakes)
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    Some((key.trim_end(), value.trim())).filter(|(key, _)| is_key(key))
}

pub(crate) fn is_key(key: &str) -> bool {
    key.starts_with(char::is_alphanumeric) && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

/// A value without the one pair of quotes that encloses it.
fn unquoted(value: &str) -> String {
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    match (serde_json::from_str(value), inside('"'), inside('\'')) {
        (Ok(text), ..) => text,
        (_, Some(text), _) if !text.contains('"') => text.to_owned(),
        (.., Some(text)) if !text.replace("''", "").contains('\'') => text.replace("''", "'"),
        _ => value.to_owned(),
    }
}

/// An id or a fixed word, without its quotes and the comment after it.
pub(crate) fn word(value: &str) -> String {
    unquoted(value.split_once(" #").map_or(value, |(word, _)| word).trim())
}

/// `text` up to a ` #` that stands outside quotes.
fn uncommented(text: &str) -> &str {
    let (mut quote, mut before, mut characters) = (None, ' ', text.char_indices());
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (None, '#') if before == ' ' && at > 0 => return text[..at].trim_end(),
            (None, '"' | '\'') if matches!(before, ' ' | '[' | ',' | '\'') => quote = Some(character),
            (Some('"'), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        before = character;
    }
    text
}

/// The items of `[a, b]`, if that is a YAML list of texts.
fn flow_list(value: &str) -> Option<Vec<String>> {
    serde_json::from_str(&yaml::to_json(value, Schema::Text, RepeatedKey::Refused).ok()?).ok()
}

fn joined<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(lines.into_iter().map(str::trim).filter(|line| !line.is_empty())).join(" ")
}

impl Pair<'_> {
    /// For a value that is never prose.
    pub(crate) fn without_comment(&self) -> Self {
        Self { value: uncommented(self.value), below: self.below.clone(), ..*self }
    }

    /// Whether YAML would read no value.
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.without_comment().value, "null" | "~") && self.below.iter().all(|line| line.is_empty())
    }

    /// The value as one text, which may go on over indented lines.
    pub(crate) fn text(&self) -> String {
        let below = self.below.iter().copied();
        match self.value {
            "|" | "|-" | "|+" => {
                let filled = below.clone().filter(|line| !line.is_empty());
                let indent = filled.map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min();
                let lines = below.map(|line| line.get(indent.unwrap_or(0)..).unwrap_or_default());
                Vec::from_iter(lines).join("\n").trim().to_owned()
            }
            ">" | ">-" | ">+" => joined(below),
            value => unquoted(&joined([value].into_iter().chain(below))),
        }
    }

    /// The value as one line. A line under it can only be a key that was indented by mistake.
    pub(crate) fn word(&self) -> Result<String, LineError> {
        match self.below.iter().position(|line| !line.is_empty()).filter(|_| !self.value.is_empty()) {
            Some(index) => Err((self.line + 1 + index as u64, format!("this line is indented under {}", self.key))),
            None => Ok(self.text()),
        }
    }

    /// Fails at an indented line that is another key, which would otherwise be read as more text.
    pub(crate) fn refuse_indented_keys(&self, is_known: impl Fn(&str) -> bool) -> Result<(), LineError> {
        let is_block = self.value.starts_with(['|', '>']) && self.value.len() <= 2;
        let indented = |(line, text): (u64, &&str)| {
            let (key, _) = key_and_value(text.trim_start()).filter(|(key, _)| !is_block && is_known(key))?;
            Some((line, format!("{key} is indented under {}", self.key)))
        };
        (self.line + 1..).zip(&self.below).find_map(indented).map_or(Ok(()), Err)
    }

    /// The lines of each `- item`, and the number of its first.
    fn entries(&self) -> Result<Vec<(u64, Vec<&str>)>, LineError> {
        let mut entries: Vec<(u64, Vec<&str>)> = Vec::new();
        for (line, text) in (self.line + 1..).zip(self.below.iter().map(|text| text.trim_start())) {
            match (text.strip_prefix("- "), entries.last_mut()) {
                _ if text.is_empty() || text.starts_with('#') => {}
                (Some(first), _) if self.value.is_empty() => entries.push((line, vec![first.trim_start()])),
                (None, Some((_, lines))) => lines.push(text),
                _ => return Err(self.not_a_list(line)),
            }
        }
        Ok(entries)
    }

    /// A list of texts: `- item` lines, `[a, b]`, or one plain value.
    pub(crate) fn list(&self) -> Result<Vec<String>, LineError> {
        let entries = self.entries()?;
        let items = match self.value.strip_prefix('[').map(|rest| rest.strip_suffix(']')) {
            Some(Some(inner)) => {
                flow_list(self.value).unwrap_or_else(|| inner.split(',').map(|item| unquoted(item.trim())).collect())
            }
            Some(None) if !self.value.contains(']') => return Err((self.line, "the [ is not closed".into())),
            _ if self.value.is_empty() => entries.into_iter().map(|(_, lines)| unquoted(&joined(lines))).collect(),
            _ => vec![unquoted(self.value)],
        };
        Ok(items.into_iter().filter(|item: &String| !item.is_empty()).collect())
    }

    /// A list of ids or paths. Unlike prose, they can have a comment after them, and have no comma.
    pub(crate) fn names(&self) -> Result<Vec<String>, LineError> {
        let is_bullet = |text: &str| text.starts_with(['-', '*', '+', '•']) && !text.starts_with("- ");
        if let Some(index) = self.below.iter().position(|text| is_bullet(text.trim_start())) {
            return Err(self.not_a_list(self.line + 1 + index as u64));
        }
        let below = self.below.iter().map(|text| uncommented(text));
        let bare = Self { below: below.collect(), ..self.without_comment() };
        if bare.value.contains(',') && !bare.value.starts_with(['[', '"', '\'']) {
            let message = format!("{} has a comma: write a list as [a, b], or one item in quotes", self.key);
            return Err((self.line, message));
        }
        bare.list()
    }

    fn not_a_list(&self, line: u64) -> LineError {
        (line, format!("{} is a list, with \"- \" before each item", self.key))
    }

    /// A list whose items are `key: value` lines, each with the number of its first line. A line
    /// without one of `keys` has the key "".
    pub(crate) fn maps(&self, is_known: impl Fn(&str) -> bool) -> Result<Vec<Map<'_>>, LineError> {
        if !matches!(self.value, "" | "[]") {
            let message = format!("{} is a list, with each item on a line of its own after \"- \"", self.key);
            return Err((self.line, message));
        }
        let member = |line| key_and_value(line).filter(|(key, _)| is_known(key)).unwrap_or(("", line));
        let map = |lines: Vec<_>| lines.into_iter().map(member).map(|(key, value)| (key, unquoted(value))).collect();
        Ok(self.entries()?.into_iter().map(|(line, lines)| (line, map(lines))).collect())
    }
}

pub(crate) type Map<'a> = (u64, Vec<(&'a str, String)>);

/// A value that YAML and [`Pair::text`] both read back as it is.
pub(crate) fn scalar(text: &str) -> String {
    let is_odd = |c: char| c.is_control() || c.is_whitespace() && c != ' ' || c == '\u{feff}';
    let is_other_type = text.parse::<f64>().is_ok()
        || ["true", "false", "null", "yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_plain = text.starts_with(char::is_alphanumeric)
        && !text.ends_with([' ', ':'])
        && !text.contains(is_odd)
        && !text.contains(": ")
        && !text.contains(" #");
    if is_plain && !is_other_type { text.to_owned() } else { json::quote(text) }
}

/// Adds a `key: value` line, unless the value is empty. Several lines become a block where that is exact.
pub(crate) fn write(out: &mut String, key: &str, text: &str) {
    let is_clean = |line: &str| line.trim_end() == line && !line.contains(char::is_control);
    if text.contains('\n') && text.trim() == text && text.split('\n').all(is_clean) {
        let _ = writeln!(out, "{key}: |-");
        text.lines().for_each(|line| out.extend([if line.is_empty() { "" } else { "  " }, line, "\n"]));
    } else if !text.is_empty() {
        let _ = writeln!(out, "{key}: {}", scalar(text));
    }
}
