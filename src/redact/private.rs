//! Text that its author has put between `<private>` and `</private>`.

use std::ops::Range;

use super::pattern::pattern;

/// The passages, with their tags. One that has lost a tag runs to that end of the text.
pub(crate) fn passages(text: &str) -> Vec<Range<usize>> {
    let tags = pattern!(r"(?i)<private(?: +\w+=[^<>\n]{0,80})? *>", r"(?i)<\\?/private *>");
    let (mut passages, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for tag in tags.find_iter(text) {
        // A tag alone in backticks is being talked about.
        if text[..tag.start()].ends_with('`') && text[tag.end()..].starts_with('`') && depth == 0 {
            continue;
        }
        if tag.pattern().as_usize() == 0 {
            start = if depth == 0 { tag.start() } else { start };
            depth += 1;
        } else if depth > 1 {
            depth -= 1;
        } else {
            passages.push(start..tag.end());
            (start, depth) = (tag.end(), 0);
        }
    }
    if depth > 0 {
        passages.push(start..text.len());
    }
    passages
}
