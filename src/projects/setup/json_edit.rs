//! Adds to and removes from a JSON file's text, and leaves every other byte as it was.

use std::ops::Range;

use crate::format::record::json;

/// Well-formed JSON text.
pub(super) struct Document(pub(crate) String);

/// One step down from a container.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Document {
    pub(crate) fn get(&self, path: &[Step<'_>]) -> Option<&str> {
        path.iter().try_fold(self.0.trim(), |container, step| match *step {
            Step::Key(key) => json::member(container, key),
            Step::Index(index) => json::items(container).nth(index),
        })
    }

    fn range(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.0.as_ptr().addr();
        start..start + part.len()
    }

    /// The ranges of a container's values, and of its inside.
    fn children(&self, container: &str) -> (Vec<Range<usize>>, Range<usize>) {
        let values = json::members(container).map(|(_, value)| value).chain(json::items(container));
        let Range { start, end } = self.range(container);
        (values.map(|value| self.range(value)).collect(), start + 1..end - 1)
    }

    pub(crate) fn len(&self, path: &[Step<'_>]) -> usize {
        self.get(path).map_or(0, |container| self.children(container).0.len())
    }

    pub(crate) fn replace(&mut self, path: &[Step<'_>], value: &str) {
        if let Some(range) = self.get(path).map(|old| self.range(old)) {
            self.0.replace_range(range, value);
        }
    }

    /// Adds `value` at the end of a container, on a line of its own. An object's needs its `key`.
    pub(super) fn append(&mut self, path: &[Step<'_>], key: Option<&str>, value: &str) {
        let Some((children, inside)) = self.get(path).map(|container| self.children(container)) else { return };
        let item = key.map_or(value.to_owned(), |key| format!("{}: {value}", json::quote(key)));
        let (line, outer) = (self.line_start(path.len() + 1), self.line_start(path.len()));
        match children.last() {
            Some(last) => self.0.insert_str(last.end, &format!(",{line}{item}")),
            None => self.0.replace_range(inside, &format!("{line}{item}{outer}")),
        }
    }

    /// Removes the value at `path`, with its key and its comma.
    pub(crate) fn remove(&mut self, path: &[Step<'_>]) {
        let Some((_, parent)) = path.split_last() else { return };
        let Some((container, value)) = self.get(parent).zip(self.get(path)) else { return };
        let ((children, inside), value) = (self.children(container), self.range(value));
        let range = match children.iter().position(|child| *child == value) {
            _ if children.len() == 1 => inside,
            Some(index @ 1..) => children[index - 1].end..value.end,
            _ => inside.start..value.end + self.0[value.end..].find(',').map_or(0, |comma| comma + 1),
        };
        self.0.replace_range(range, "");
    }

    /// A line break and the indentation for `depth`, in the file's own style.
    fn line_start(&self, depth: usize) -> String {
        let indent =
            self.0.lines().map(|line| &line[..line.len() - line.trim_start().len()]).find(|indent| !indent.is_empty());
        [if self.0.contains("\r\n") { "\r\n" } else { "\n" }, &indent.unwrap_or("  ").repeat(depth)].concat()
    }
}
