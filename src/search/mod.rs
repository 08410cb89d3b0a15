//! What a question asks for, and how well a memory answers it. No I/O.

#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod lexicon;
pub(crate) mod passage;
pub(crate) mod postings;
pub(crate) mod question;
pub(crate) mod rank;
pub(crate) mod spelling;
pub(crate) mod words;
