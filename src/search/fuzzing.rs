//! Fuzzes the reading of questions, and the search that follows from one.

use super::passage::{self, TermMatcher};
use super::question::Question;
use super::{spelling, words};
use crate::Control;
use crate::format::Record;
use crate::format::record::Layout;
use crate::fuzzing::{Scratch, is_one_in};
use crate::store::Selection;

const MEMORIES: [&str; 2] = [
    r#"{"identifier": "billing/refunds", "fact_text": "Refunds take five days, says getUserById (ERR-4021)."}"#,
    r#"{"identifier": "notes", "fact_text": "東京のデータベースは café で動く 🎉"}"#,
];

pub(crate) fn question(text: &str) {
    let folded = words::fold(text);
    assert_eq!(words::fold(&folded), folded);
    assert_eq!(words::camel_case_parts(text).concat(), text);
    words::fold_beyond_index(&mut String::new(), text);

    let (query, rest) = text.split_once('\n').unwrap_or((text, text));
    let question = Question::new(query, &[]);
    assert!(question.joined.iter().flat_map(|(_, terms)| terms).all(|&term| term < question.terms.len()));
    let matcher = |folded: &str| TermMatcher { roots: vec![spelling::root(folded).into()], typo: None, share: 1.0 };
    let matchers = Vec::from_iter(question.terms.iter().map(|term| matcher(&term.folded)));
    assert!(rest.contains(passage::best_snippet(rest, &matchers).0.trim_matches('…')));

    thread_local! {
        static STORE: (std::path::PathBuf, Scratch) = {
            let scratch = Scratch::new();
            (scratch.store(MEMORIES.map(|line| Record::parse(line, Layout::Loose, "fuzz").unwrap())), scratch)
        };
    }
    // No question is an error, and so none is taken for the syntax of the full-text index.
    if is_one_in(8, text.as_bytes()) {
        STORE.with(|(db, _)| super::find::search(db, query, &Selection::default(), &Control::default())).unwrap();
    }
}
