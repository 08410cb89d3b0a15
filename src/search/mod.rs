//! What a question asks for, and how well a memory answers it. No I/O.

pub(crate) mod find;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod index;
pub(crate) mod lexicon;
mod lookup;
pub(crate) mod passage;
pub(crate) mod postings;
pub(crate) mod question;
pub(crate) mod rank;
pub(crate) mod searcher;
mod shelf;
mod spelling;
mod survey;
pub(crate) mod words;
