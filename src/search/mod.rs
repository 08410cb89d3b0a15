//! Full-text search: from a question to its terms, to the rows that have them, to their ranking.

mod corpus;
pub(crate) mod find;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod hit;
mod index;
pub(crate) mod lexicon;
mod lookup;
pub(crate) mod passage;
pub(crate) mod postings;
pub(crate) mod question;
pub(crate) mod rank;
pub(crate) mod searcher;
mod spelling;
mod texts;
pub(crate) mod words;
