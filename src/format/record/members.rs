//! Cuts a line into the members of its object.
//!
//! Nearly every key and value is a string without an escape, and those are found here, three times
//! as fast as through serde. serde_json reads every other value, and says what is wrong with a line.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Fault, Field, json};
use crate::finding::excerpt;

/// A well-formed JSON value, still as text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Raw<'a> {
    pub(super) json: &'a str,
    /// Whether it is known to be a string without an escape.
    is_plain: bool,
}

impl<'a> From<&'a str> for Raw<'a> {
    fn from(json: &'a str) -> Self {
        Self { json, is_plain: false }
    }
}

impl<'a> Raw<'a> {
    /// The value at the start of `text`.
    #[inline]
    fn first_in(text: &'a str) -> Option<Self> {
        if let [b'"', inside @ ..] = text.as_bytes() {
            let length = json::plain_length(inside, false);
            if inside.get(length) == Some(&b'"') {
                return Some(Self { json: text.get(..length + 2)?, is_plain: true });
            }
        }
        <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok().map(|value| value.get().into())
    }

    /// See [`json::string`].
    #[inline]
    pub(super) fn string(self) -> Option<Cow<'a, str>> {
        if self.is_plain { self.json.get(1..self.json.len() - 1).map(Cow::Borrowed) } else { json::string(self.json) }
    }
}

/// What is left of a line. It never starts with white space.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    #[inline]
    fn skip(&mut self, length: usize) -> Option<()> {
        let bytes = self.0.as_bytes().get(length..)?;
        let blank = bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
        self.0 = self.0.get(length + blank..)?;
        Some(())
    }

    #[inline]
    fn mark(&mut self, mark: u8) -> Option<()> {
        if self.0.as_bytes().first() == Some(&mark) { self.skip(1) } else { None }
    }

    #[inline]
    fn value(&mut self) -> Option<Raw<'a>> {
        let value = Raw::first_in(self.0)?;
        self.skip(value.json.len()).map(|()| value)
    }
}

/// Visits each key and value. `None` if the line is not one JSON object.
#[inline]
fn split<'a>(line: &'a str, mut visit: impl FnMut(Cow<'a, str>, Raw<'a>)) -> Option<()> {
    let mut rest = Rest(line);
    rest.skip(0)?;
    rest.mark(b'{')?;
    let mut has_more = !rest.0.starts_with('}');
    while has_more {
        let key = rest.value()?.string()?;
        rest.mark(b':')?;
        visit(key, rest.value()?);
        has_more = rest.mark(b',').is_some();
    }
    rest.mark(b'}').filter(|()| rest.0.is_empty())
}

/// The members of a line. A null counts as absent unless noted.
#[derive(Default)]
pub(super) struct Members<'a> {
    pub(super) fields: [Option<Raw<'a>>; Field::COUNT],
    pub(super) others: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a> Members<'a> {
    pub(super) fn read(&mut self, line: &'a str) -> Result<(), serde_json::Error> {
        let keep = |key: Cow<'a, str>, value: Raw<'a>| match Field::with_key(&key) {
            Some(field) => self.fields[field as usize] = Some(value),
            None => self.others.push((key, value.json)),
        };
        split(line, keep).ok_or_else(|| {
            let explained = serde_json::from_str::<HashMap<String, &RawValue>>(line);
            explained.err().unwrap_or_else(|| serde::de::Error::custom("not an object"))
        })
    }

    pub(super) fn take_other(&mut self, key: &str) -> Option<&'a str> {
        let value = self.others.iter().rfind(|(name, _)| name == key)?.1;
        self.others.retain(|(name, _)| name != key);
        Some(value).filter(|&json| json != "null")
    }

    /// Of a repeated key only the last value counts, so a flaw in an earlier one is dropped with it.
    pub(super) fn check_others(&mut self) -> Result<(), Fault> {
        if self.others.iter().all(|(_, json)| json::check(json).is_ok()) {
            return Ok(());
        }
        let last: HashMap<_, _> =
            self.others.iter().enumerate().map(|(index, (key, _))| (key.clone(), index)).collect();
        for (index, (key, json)) in self.others.iter_mut().enumerate() {
            if last[key] != index {
                *json = "null";
            }
            json::check(json).map_err(|flaw| flaw.in_field(&excerpt(key)))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_agrees_with_serde(line: &str) {
        let mut found = HashMap::new();
        let is_object = split(line, |key, value| {
            assert_eq!(value.string(), serde_json::from_str::<String>(value.json).ok().map(Cow::from), "{line}");
            found.insert(key.into_owned(), value.json);
        });
        let wanted = serde_json::from_str::<HashMap<String, &RawValue>>(line).ok();
        let wanted = wanted.map(|members| members.into_iter().map(|(key, value)| (key, value.get())).collect());
        assert_eq!(is_object.map(|()| found), wanted, "{line}");
    }

    #[test]
    fn every_line_one_edit_from_a_sample_splits_as_serde_reads_it() {
        let samples = [
            "{}",
            r#"{"a":"","é\n":"more than sixteen bytes, é \"and\" an escape","n":-1.5e3,"o":{"k":[1,null]},"t":true}"#,
            " { \"a\" : \"exactly 16 bytes\" ,\t\"\\ud83d\\ude00\":\r\n0 } ",
        ];
        let marks = ["", "\"", "\\", ",", ":", "{", "}", "[", "]", " ", "\t", "\x0c", "\0", "\x7f", "0", "x", "é"];
        for sample in samples {
            let places = sample.char_indices().flat_map(|(at, old)| [(at, at), (at, at + old.len_utf8())]);
            for (start, end) in places.chain([(sample.len(), sample.len())]) {
                assert_agrees_with_serde(&sample[..start]);
                for mark in marks {
                    assert_agrees_with_serde(&[&sample[..start], mark, &sample[end..]].concat());
                }
            }
        }
    }
}
