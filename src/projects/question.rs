//! What a question put to a project is about.

use crate::redact::pattern::among;
use crate::search::{lexicon, words};

/// Words that every decision has, whatever it is about.
const DECIDING: &str = "agree agreed choice choices choose chose chosen decide decided decision decisions go made make \
    opt opted pick picked settle settled use used using went";

/// The question without its words for deciding, or `None` if it only asks what was decided.
pub(crate) fn subject(question: &str) -> Option<String> {
    let (mut kept, mut from, mut has_subject) = (String::new(), 0, false);
    for (at, word, _) in words::runs(question) {
        let folded = words::fold(word);
        // The "use" of `use_cache` is part of a name.
        let is_alone =
            !question[..at].ends_with(['_', '-', '/']) && !question[at + word.len()..].starts_with(['_', '-', '/']);
        if is_alone && among(&folded, DECIDING) {
            kept.push_str(&question[std::mem::replace(&mut from, at + word.len())..at]);
        } else {
            has_subject |= !lexicon::is_grammar(&folded) && !lexicon::is_framing(&folded);
        }
    }
    (has_subject || from == 0).then(|| kept + &question[from..])
}
