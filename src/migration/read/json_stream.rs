//! Walks through JSON of any size. A reader steps into its objects and lists, and takes whole what is small.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use super::file::unreadable;
use crate::format::{json, syntax};
use crate::io::files;
use crate::{Error, Finding, Reason, Result, limits};

const BLOCK_BYTES: usize = if cfg!(test) { 3 } else { 256 << 10 };
/// Deeper values are taken whole. No format has its long lists there.
const DEPTH: usize = 5;

pub(crate) struct JsonStream {
    input: Box<dyn Read>,
    path: PathBuf,
    /// What has been read. The part before `at` is done with.
    text: String,
    at: usize,
    /// The end of what has been read, if it may be half a character or half a number.
    held_back: Vec<u8>,
    is_all_read: bool,
    line: u64,
    /// How many bytes of this line are done with.
    column: usize,
}

/// What lies ahead.
enum Ahead {
    /// A value of this length.
    Value(usize),
    Fault(serde_json::Error),
    TooLong,
}

impl JsonStream {
    pub(super) fn new(input: Box<dyn Read>, path: &Path) -> Self {
        let (text, held_back) = Default::default();
        Self { input, path: path.to_owned(), text, at: 0, held_back, is_all_read: false, line: 1, column: 0 }
    }

    fn rest(&self) -> &str {
        &self.text[self.at..]
    }

    /// Reads at least as much again as is pending, so that a long value is parsed only a few times.
    fn read_more(&mut self) -> Result<()> {
        self.text.drain(..std::mem::take(&mut self.at));
        let wanted = BLOCK_BYTES.max(self.text.len() + self.held_back.len());
        let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.held_back);
        self.is_all_read = read.map_err(|error| unreadable(&self.path, error))? < wanted;
        let may_go_on = |byte: &&u8| !self.is_all_read && (!byte.is_ascii() || b"0123456789+-.eE".contains(byte));
        let whole = self.held_back.len() - self.held_back.iter().rev().take_while(may_go_on).count();
        if self.held_back.len() - whole > limits::DOCUMENT_BYTES {
            return Err(self.too_long());
        }
        let text = simdutf8::basic::from_utf8(&self.held_back[..whole]);
        self.text += text.map_err(|_| super::damaged(&self.path, files::NOT_TEXT))?;
        self.held_back.drain(..whole);
        Ok(())
    }

    fn advance(&mut self, count: usize) {
        let passed = &self.text.as_bytes()[self.at..self.at + count];
        match memchr::memrchr(b'\n', passed) {
            Some(last) => {
                self.line += memchr::memchr_iter(b'\n', passed).count() as u64;
                self.column = count - last - 1;
            }
            None => self.column += count,
        }
        self.at += count;
    }

    /// The first byte of what comes next. `None` at the end.
    pub(crate) fn peek(&mut self) -> Result<Option<u8>> {
        // Files that were joined can have a byte order mark anywhere between values.
        let is_space = |character: char| character.is_whitespace() || character == '\u{feff}';
        loop {
            self.advance(self.rest().len() - self.rest().trim_start_matches(is_space).len());
            if !self.rest().is_empty() || self.is_all_read {
                return Ok(self.rest().bytes().next());
            }
            self.read_more()?;
        }
    }

    /// The line of what [`JsonStream::peek`] has seen.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    fn look_ahead(&mut self, longest: usize) -> Result<Ahead> {
        self.peek()?;
        loop {
            let mut parser = serde_json::Deserializer::from_str(self.rest());
            match <&RawValue as serde::Deserialize>::deserialize(&mut parser) {
                Ok(value) => return Ok(Ahead::Value(value.get().len())),
                Err(error) if !error.is_eof() || self.is_all_read => return Ok(Ahead::Fault(error)),
                Err(_) if self.rest().len() > longest => return Ok(Ahead::TooLong),
                Err(_) => self.read_more()?,
            }
        }
    }

    fn take(&mut self, length: usize) -> (u64, &str) {
        let line = self.line;
        self.advance(length);
        (line, &self.text[self.at - length..self.at])
    }

    /// The next value, whole, with its first line.
    pub(crate) fn value(&mut self) -> Result<(u64, &str)> {
        match self.look_ahead(limits::DOCUMENT_BYTES)? {
            Ahead::Value(length) => Ok(self.take(length)),
            Ahead::TooLong => Err(self.too_long()),
            Ahead::Fault(error) => {
                let later_lines = error.line().saturating_sub(1) as u64;
                let column = error.column() + if later_lines == 0 { self.column } else { 0 };
                Err(self.fault(&syntax::cause(self.rest(), &error), self.line + later_lines, column))
            }
        }
    }

    fn too_long(&self) -> Error {
        let message = format!("what starts here is longer than {} bytes", limits::DOCUMENT_BYTES);
        Finding::new(Reason::LimitExceeded, message).in_file(&self.path).at_line(self.line).into()
    }

    /// A whole export is often one line, so the column is named too.
    fn fault(&self, cause: &str, line: u64, column: usize) -> Error {
        Finding::new(Reason::DamagedSource, format!("{cause} (column {column})"))
            .in_file(&self.path)
            .at_line(line)
            .into()
    }

    /// The error for what comes next, where `wanted` should. A parser that has read `before` names the mistake.
    fn unexpected(&self, before: &str, wanted: &str) -> Error {
        let text = [before, &self.rest()[..self.rest().floor_char_boundary(20)]].concat();
        let cause = match serde_json::from_str::<serde_json::Value>(&text) {
            Err(error) => syntax::cause(&text, &error),
            Ok(_) => format!("not JSON: expected {wanted}"),
        };
        self.fault(&cause, self.line, self.column + 1)
    }

    /// Fails if anything is left.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.peek()?.map_or(Ok(()), |_| Err(self.unexpected("null ", "the end of the file")))
    }

    /// Steps over a bracket and all that it holds, with `visit` for each part. `sample` is such a bracket and one part.
    fn enter(&mut self, sample: &str, close: u8, mut visit: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        self.advance(1);
        let mut has_more = self.peek()? != Some(close);
        while has_more {
            if !visit(self)? {
                return Ok(());
            }
            has_more = self.peek()? == Some(b',');
            self.advance(has_more.into());
            if (self.peek()? == Some(close)) == has_more {
                return Err(self.unexpected(&format!("{sample}{}", if has_more { "," } else { " " }), "a comma"));
            }
        }
        self.advance(1);
        Ok(())
    }

    /// `visit` must step over each item of the next value. Any value but a list has none.
    pub(crate) fn items(&mut self, mut visit: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.peek()? != Some(b'[') {
            return self.skip();
        }
        self.enter("[0", b']', |stream| visit(stream).map(|()| true))
    }

    /// `visit` must step over the value of each key of the next value. Any value but an object has none.
    pub(crate) fn members(&mut self, mut visit: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        if self.peek()? != Some(b'{') {
            return self.skip();
        }
        self.enter("{\"\":0", b'}', |stream| {
            if stream.peek()? != Some(b'"') {
                return Err(stream.unexpected("{", "a key"));
            }
            let key = stream.value()?.1;
            let key = json::string(key).map_or_else(|| key.to_owned(), Into::into);
            if stream.peek()? != Some(b':') {
                return Err(stream.unexpected("{\"\"", "a colon"));
            }
            stream.advance(1);
            visit(stream, &key).map(|()| true)
        })
    }

    /// Steps over the next value.
    pub(crate) fn skip(&mut self) -> Result<()> {
        self.skip_within(DEPTH)
    }

    fn skip_within(&mut self, depth: usize) -> Result<()> {
        match (self.look_ahead(BLOCK_BYTES)?, self.peek()?) {
            (Ahead::Value(length), _) => self.advance(length),
            (_, Some(b'[')) if depth > 0 => self.items(|stream| stream.skip_within(depth - 1))?,
            (_, Some(b'{')) if depth > 0 => self.members(|stream, _| stream.skip_within(depth - 1))?,
            _ => drop(self.value()?),
        }
        Ok(())
    }

    /// The first value with only the start of each list and object: enough to tell its format and to read its header.
    /// If it is a list, the rest is not read.
    pub(crate) fn outline(mut self) -> Result<String> {
        match self.peek()? {
            None => Err(super::damaged(&self.path, "the file is empty")),
            Some(_) => self.outline_within(DEPTH),
        }
    }

    fn outline_within(&mut self, depth: usize) -> Result<String> {
        const ITEMS: usize = 10;
        const MEMBERS: usize = 100;
        let mut parts = Vec::new();
        match self.peek()? {
            Some(b'[') if depth > 0 => {
                self.enter("[0", b']', |stream| {
                    if parts.len() < ITEMS {
                        parts.push(stream.outline_within(depth - 1)?);
                        return Ok(true);
                    }
                    if depth < DEPTH { stream.skip().map(|()| true) } else { Ok(false) }
                })?;
                Ok(format!("[{}]", parts.join(",")))
            }
            Some(b'{') if depth > 0 => {
                self.members(|stream, key| {
                    if parts.len() == MEMBERS {
                        return stream.skip();
                    }
                    parts.push(format!("{}:{}", json::quote(key), stream.outline_within(depth - 1)?));
                    Ok(())
                })?;
                Ok(format!("{{{}}}", parts.join(",")))
            }
            _ => Ok(self.value()?.1.to_owned()),
        }
    }

    /// Visits the items of the lists under `keys`, in the next value and in the objects under those keys.
    /// Returns the value with these lists empty.
    pub(crate) fn without_lists(
        &mut self,
        keys: &[&str],
        visit: &mut dyn FnMut(u64, &str) -> Result<()>,
    ) -> Result<String> {
        if self.peek()? != Some(b'{') {
            return Ok(self.value()?.1.to_owned());
        }
        let mut rest = Vec::new();
        self.members(|stream, key| {
            let value = match (keys.iter().position(|own| *own == key), stream.peek()?) {
                (Some(_), Some(b'[')) => stream.values(&mut *visit).map(|()| "[]".to_owned())?,
                (Some(index), Some(b'{')) => stream.without_lists(&keys[index + 1..], visit)?,
                _ => stream.value()?.1.to_owned(),
            };
            rest.push(format!("{}:{value}", json::quote(key)));
            Ok(())
        })?;
        Ok(format!("{{{}}}", rest.join(",")))
    }

    /// Visits each item of the next value, whole and with its line.
    pub(crate) fn values(&mut self, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        self.items(|stream| stream.value().and_then(|(line, item)| visit(line, item)))
    }

    /// Steps over the next value, and counts its items.
    pub(crate) fn count(&mut self) -> Result<u64> {
        let mut count = 0;
        self.items(|stream| stream.skip().map(|()| count += 1))?;
        Ok(count)
    }

    /// Visits the items of the list under `key` in a file that is one object.
    pub(crate) fn list(mut self, key: &str, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        self.members(|stream, own| if own == key { stream.values(&mut visit) } else { stream.skip() })?;
        self.finish()
    }

    /// Visits all values, however they share or span lines, with the items of a list in its place. So are the items
    /// under `lists` in an object that is too long to take whole.
    ///
    /// After a fault in a short value, reading goes on at the next line, or just before the fault if that lies far ahead.
    pub(crate) fn entries(
        mut self,
        lists: &[&str],
        mut visit: impl FnMut(u64, Result<&str, Finding>) -> Result<()>,
    ) -> Result<()> {
        const SHORT_BYTES: usize = 4 << 20;
        /// A cut line can swallow the next. Reading more than a few lines again would take quadratic time.
        const REREAD: usize = 8;
        while let Some(first) = self.peek()? {
            let line = self.line;
            match self.look_ahead(SHORT_BYTES)? {
                Ahead::Fault(error) => {
                    let fault = Finding::new(Reason::MalformedRecord, syntax::cause(self.rest(), &error));
                    visit(line, Err(fault.in_file(&self.path).at_line(line)))?;
                    self.skip_lines(error.line().saturating_sub(REREAD) + 1)?;
                }
                _ if first == b'[' => self.values(|line, item| visit(line, Ok(item)))?,
                Ahead::Value(length) => visit(line, Ok(self.take(length).1))?,
                Ahead::TooLong => {
                    let rest = self.without_lists(lists, &mut |line, item| visit(line, Ok(item)))?;
                    visit(line, Ok(&rest))?;
                }
            }
        }
        Ok(())
    }

    fn skip_lines(&mut self, count: usize) -> Result<()> {
        let wanted = self.line + count as u64;
        while self.line < wanted && !(self.rest().is_empty() && self.is_all_read) {
            self.advance(self.rest().find('\n').map_or(self.rest().len(), |end| end + 1));
            if self.rest().is_empty() && !self.is_all_read {
                self.read_more()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(text: &str) -> JsonStream {
        JsonStream::new(Box::new(std::io::Cursor::new(text.to_owned())), Path::new("f"))
    }

    #[test]
    fn values_and_lines_do_not_depend_on_where_blocks_end() {
        for padding in 0..12 {
            let text =
                " ".repeat(padding) + "{\"a\": [{}, [1]], \"list\": [-12.5e+3,\n\"é東\\\"\", true,\n{\"b\":\n10}]}\n";
            let mut found = Vec::new();
            let note = |line, item: &str| {
                found.push(format!("{line} {item}"));
                Ok(())
            };
            stream(&text).list("list", note).unwrap();
            assert_eq!(found, ["1 -12.5e+3", "2 \"é東\\\"\"", "2 true", "3 {\"b\":\n10}"]);
        }
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        for (text, wanted) in [
            ("{\"list\": [1,\n 2", "line 2: the JSON is cut off (column 3)"),
            ("{\"list\": [1, ]}", "line 1: not JSON: trailing comma (column 14)"),
            ("{\"a\": 1,\n}", "line 2: not JSON: trailing comma (column 1)"),
            ("{\"list\": [1 2]}", "line 1: not JSON: expected `,` or `]` (column 13)"),
            ("{\"list\" []}", "line 1: not JSON: expected `:` (column 9)"),
            ("{\"other\": [{\"a\": NaN}]}", "line 1: not JSON: it has no NaN or Infinity (column 18)"),
            ("{} {}", "line 1: not JSON: trailing characters (column 4)"),
        ] {
            assert_eq!(stream(text).list("list", |_, _| Ok(())).unwrap_err().to_string(), format!("f, {wanted}"));
        }
    }

    #[test]
    fn an_outline_has_the_keys_after_a_long_list() {
        let list = Vec::from_iter((0..50).map(|number| number.to_string())).join(", ");
        let outline = stream(&format!(r#"{{"list": [{list}], "version": "2"}}"#)).outline().unwrap();
        assert_eq!(outline, r#"{"list":[0,1,2,3,4,5,6,7,8,9],"version":"2"}"#);
    }
}
