//! JSON that is edited as text, so that every other byte and every comment stays as it was.

use std::ops::Range;

use crate::format::json;

pub(super) struct Document {
    text: String,
    /// Well-formed JSON: the text with spaces in the place of comments and trailing commas.
    plain: String,
}

/// One step down from a container.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Document {
    pub(super) fn new(text: String, plain: String) -> Self {
        Self { text, plain }
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    fn replace_range(&mut self, range: Range<usize>, with: &str) {
        self.text.replace_range(range.clone(), with);
        self.plain.replace_range(range, with);
    }

    fn has_comments(&self, range: Range<usize>) -> bool {
        self.text[range.clone()] != self.plain[range]
    }

    pub(super) fn get(&self, path: &[Step<'_>]) -> Option<&str> {
        path.iter().try_fold(self.plain.trim(), |container, step| match *step {
            Step::Key(key) => json::member(container, key),
            Step::Index(index) => json::items(container).nth(index),
        })
    }

    fn range(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.plain.as_ptr().addr();
        start..start + part.len()
    }

    /// The ranges of a container's values, and of its inside.
    fn children(&self, container: &str) -> (Vec<Range<usize>>, Range<usize>) {
        let values = json::members(container).map(|(_, value)| value).chain(json::items(container));
        let Range { start, end } = self.range(container);
        (values.map(|value| self.range(value)).collect(), start + 1..end - 1)
    }

    /// Whether a container has one value, and no comment beside it.
    pub(super) fn holds_only_one(&self, path: &[Step<'_>]) -> bool {
        let Some((children, inside)) = self.get(path).map(|container| self.children(container)) else { return false };
        matches!(&children[..], [only] if !self.has_comments(inside.start..only.start) && !self.has_comments(only.end..inside.end))
    }

    pub(super) fn replace(&mut self, path: &[Step<'_>], value: &str) {
        if let Some(range) = self.get(path).map(|old| self.range(old)) {
            self.replace_range(range, value);
        }
    }

    /// Adds `value` at the end of a container, on a line of its own. An object's needs its `key`.
    pub(super) fn append(&mut self, path: &[Step<'_>], key: Option<&str>, value: &str) {
        let Some((children, inside)) = self.get(path).map(|container| self.children(container)) else { return };
        let item = key.map_or(value.to_owned(), |key| format!("{}: {value}", json::quote(key)));
        let (line, outer) = (self.line_start(path.len() + 1), self.line_start(path.len()));
        match children.last() {
            Some(last) => self.replace_range(last.end..last.end, &format!(",{line}{item}")),
            None if self.has_comments(inside.clone()) => {
                self.replace_range(inside.start..inside.start, &format!("{line}{item}"))
            }
            None => self.replace_range(inside, &format!("{line}{item}{outer}")),
        }
    }

    /// Removes the value at `path`, with its key and its comma.
    pub(super) fn remove(&mut self, path: &[Step<'_>]) {
        let Some((_, parent)) = path.split_last() else { return };
        let Some((container, value)) = self.get(parent).zip(self.get(path)) else { return };
        let ((children, inside), value) = (self.children(container), self.range(value));
        let previous = children.iter().rfind(|child| child.end <= value.start);
        let (start, is_last) = (previous.map_or(inside.start, |child| child.end), children.last() == Some(&value));
        let comma_after = |from: usize| self.plain[from..].find(',').map(|length| from + length);
        let comma = match previous {
            Some(_) => comma_after(start),
            None if is_last => self.trailing_comma(value.end..inside.end),
            None => comma_after(value.end),
        };
        let key = self.plain[start..]
            .find(|c: char| c != ',' && !c.is_whitespace())
            .map_or(value.start, |length| start + length);
        let range = match (previous, comma) {
            (Some(_), _) => start..value.end,
            (None, Some(comma)) => start..comma + 1,
            (None, None) => inside,
        };
        if !self.has_comments(range.start..key) && !self.has_comments(value.end..range.end) {
            return self.replace_range(range, "");
        }
        // The line break before the key may be what ends a comment.
        let from = if self.has_comments(start..key) { key } else { self.plain[..key].trim_end().len() };
        // What comes later goes first, so that the other keeps its place.
        if let Some(comma) = comma.filter(|&comma| comma >= value.end) {
            self.replace_range(comma..comma + 1, "");
        }
        self.replace_range(from..value.end, "");
        if let Some(comma) = comma.filter(|&comma| comma < from) {
            self.replace_range(comma..comma + 1, "");
        }
    }

    /// The comma that follows a last value at once.
    fn trailing_comma(&self, after: Range<usize>) -> Option<usize> {
        let rest = self.text[after.clone()].trim_start();
        rest.starts_with(',').then(|| after.end - rest.len())
    }

    /// A line break and the indentation for `depth`, in the file's own style.
    fn line_start(&self, depth: usize) -> String {
        let indent = self
            .text
            .lines()
            .map(|line| &line[..line.len() - line.trim_start().len()])
            .find(|indent| !indent.is_empty());
        [if self.text.contains("\r\n") { "\r\n" } else { "\n" }, &indent.unwrap_or("  ").repeat(depth)].concat()
    }
}
