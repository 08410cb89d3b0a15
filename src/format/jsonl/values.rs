//! Splits text into JSON values: an array, indented objects, or one to a line.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::lines::Lines;
use crate::io::BOM;
use crate::{Finding, Reason, limits};

/// Whether a text that starts so is not laid out as one value to a line.
///
/// A first line that is merely damaged leaves it JSONL, whose other lines can still be read.
pub(crate) fn is_laid_out_freely(start: &[u8]) -> bool {
    let start = start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start();
    if goes_on_as_jsonl(start) {
        return false;
    }
    match start.split_first() {
        Some((b'[', _)) if first_line(start).trim_ascii_end() == b"[" => true,
        Some((b'[', rest)) => matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b'"' | b']')),
        Some((b'{', rest)) if first_line(rest).trim_ascii().is_empty() => !rest.trim_ascii_start().starts_with(b"{"),
        Some((b'{', _)) => {
            let mut values = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>();
            values.next().is_some_and(|first| first.is_ok())
                && (first_line(start).get(values.byte_offset()..))
                    .is_none_or(|rest| matches!(rest.trim_ascii_start().first(), Some(b',' | b'{')))
        }
        _ => false,
    }
}

/// Inside an array or an object, two objects never follow each other without a comma.
fn goes_on_as_jsonl(start: &[u8]) -> bool {
    let lines =
        start.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let is_object = |line: &&[u8]| line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    lines.skip(1).take(2).filter(is_object).count() == 2
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())]
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Quoting {
    #[default]
    Outside,
    Inside,
    Escaped,
    /// In a number or a word such as `null`, which ends only with the byte after it.
    Bare,
}

/// Follows brackets and quotes from block to block. Whoever takes a value checks the rest of its syntax.
#[derive(Default)]
pub(super) struct Values {
    pub(super) ended_lines: u64,
    after_cr: bool,
    /// The line of the `[` around the values, until it is closed.
    array_line: Option<u64>,
    /// The first line of the value that has not ended yet, and what earlier blocks held of it.
    value_line: Option<u64>,
    open_value: Vec<u8>,
    depth: u64,
    quoting: Quoting,
}

impl Values {
    /// A fault here cannot be skipped, since it leaves open where the next value starts.
    pub(crate) fn split(&mut self, text: &[u8], is_last: bool, found: &mut Lines) -> Result<(), Box<Finding>> {
        let mut start = 0;
        for (at, &byte) in text.iter().enumerate() {
            let line = self.ended_lines + 1;
            self.ended_lines += u64::from(byte == b'\r' || byte == b'\n' && !self.after_cr);
            self.after_cr = byte == b'\r';
            if self.quoting == Quoting::Bare {
                if is_bare(byte) {
                    continue;
                }
                self.quoting = Quoting::Outside;
                self.end_value(text, start..at, found)?;
            }
            if self.value_line.is_none() {
                if !self.starts_value(byte, line)? {
                    continue;
                }
                (self.value_line, start) = (Some(line), at);
            }
            if self.ends_value(byte, line)? {
                self.end_value(text, start..at + 1, found)?;
            }
        }
        match (self.value_line, self.array_line) {
            (Some(line), _) if is_last => Err(malformed(line, "what starts here is never closed: the file may be cut")),
            (Some(line), _) => self.keep(&text[start..], line),
            (None, Some(line)) if is_last => Err(malformed(line, "the array is never closed: the file may be cut")),
            (None, _) => Ok(()),
        }
    }

    fn end_value(&mut self, text: &[u8], range: Range<usize>, found: &mut Lines) -> Result<(), Box<Finding>> {
        let first_line = self.value_line.take().unwrap_or_default();
        if self.open_value.is_empty() {
            found.inside.push((first_line, range));
        } else {
            self.keep(&text[range], first_line)?;
            found.joined = std::mem::take(&mut self.open_value);
            found.joined_at = Some((first_line, 0..found.joined.len()));
        }
        Ok(())
    }

    fn starts_value(&mut self, byte: u8, line: u64) -> Result<bool, Box<Finding>> {
        match (byte, self.array_line) {
            (b'{' | b'"', _) | (b'[', Some(_)) => return Ok(true),
            (_, Some(_)) if is_bare(byte) => return Ok(true),
            (b'[', None) => self.array_line = Some(line),
            (b']', Some(_)) => self.array_line = None,
            _ if byte == b',' || byte.is_ascii_whitespace() || BOM.contains(&byte) => {}
            (b'/' | b'#', _) => return Err(malformed(line, "JSON has no comments")),
            _ => return Err(malformed(line, "a JSON object is expected here")),
        }
        Ok(false)
    }

    fn ends_value(&mut self, byte: u8, line: u64) -> Result<bool, Box<Finding>> {
        match (self.quoting, byte) {
            (Quoting::Outside, b'{' | b'[') => self.depth += 1,
            (Quoting::Outside, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (Quoting::Outside, b'"') => self.quoting = Quoting::Inside,
            (Quoting::Outside, _) if self.depth == 0 => self.quoting = Quoting::Bare,
            (Quoting::Outside, _) => {}
            (_, b'\n' | b'\r') => return Err(malformed(line, "a string is not closed on its line")),
            (Quoting::Inside, b'"') => self.quoting = Quoting::Outside,
            (Quoting::Inside, b'\\') => self.quoting = Quoting::Escaped,
            _ => self.quoting = Quoting::Inside,
        }
        Ok(self.depth == 0 && self.quoting == Quoting::Outside)
    }

    fn keep(&mut self, part: &[u8], line: u64) -> Result<(), Box<Finding>> {
        if self.open_value.len() + part.len() > limits::LINE_BYTES {
            let message = format!("what starts here is longer than {} bytes", limits::LINE_BYTES);
            return Err(Finding::new(Reason::LimitExceeded, message).at_line(line).into());
        }
        self.open_value.extend_from_slice(part);
        Ok(())
    }
}

fn is_bare(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)
}

fn malformed(line: u64, message: &str) -> Box<Finding> {
    Finding::new(Reason::MalformedJson, message).at_line(line).into()
}

/// The values of a whole text whose lines end in LF, each with its first line, however it is laid out.
pub(crate) fn of_text(text: &str) -> Result<Vec<(u64, &str)>, Box<Finding>> {
    if !is_laid_out_freely(text.as_bytes()) {
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
        return Ok((1..).zip(lines).filter(|(_, line)| !line.is_empty()).collect());
    }
    let mut found = Lines::default();
    Values::default().split(text.as_bytes(), true, &mut found)?;
    Ok(found.inside.into_iter().map(|(line, range)| (line, &text[range])).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_their_lines_do_not_depend_on_where_blocks_end() {
        let text = "\u{feff}[\r\n {\"a\": \"}\\\\\",\r\n  \"b\": [{}]},{\"c\": \"\\\"]\"},\r\nnull,-1.5]\n\n\"bare\"";
        let wanted = [
            (2, "{\"a\": \"}\\\\\",\r\n  \"b\": [{}]}"),
            (3, "{\"c\": \"\\\"]\"}"),
            (4, "null"),
            (4, "-1.5"),
            (6, "\"bare\""),
        ];
        for size in 1..=text.len() {
            let (mut values, mut all) = (Values::default(), Vec::new());
            for block in text.as_bytes().chunks(size).chain([&b""[..]]) {
                let mut found = Lines::default();
                values.split(block, block.is_empty(), &mut found).unwrap();
                all.extend(found.of(block).map(|(line, value)| (line, value.to_vec())));
            }
            assert_eq!(all, wanted.map(|(line, value)| (line, value.as_bytes().to_vec())), "blocks of {size}");
        }
    }
}
