//! Search: from a question to its terms and its vector, to the rows that have them, to their ranking.

mod by_meaning;
mod by_words;
pub(crate) mod corpus;
mod directory;
mod exact;
pub(crate) mod find;
mod fusion;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod hit;
mod index;
mod kept;
mod labels;
pub(crate) mod lexicon;
mod lookup;
mod part;
pub(crate) mod passage;
mod period;
pub(crate) mod postings;
pub(crate) mod question;
pub(crate) mod rank;
mod scope;
pub(crate) mod searcher;
mod section;
mod sieve;
mod spelling;
mod texts;
mod turns;
mod variety;
mod vectors;
pub(crate) mod words;
