//! Finds the rows for each term and phrase of a question: in the index, in the texts outside it, or by spelling.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::{Connection, Result};

use super::corpus::Corpus;
use super::index::{Index, quoted};
use super::passage::TermMatcher;
use super::postings::Postings;
use super::question::{Question, Role, Term};
use super::rank::Ranking;
use super::scope::Scope;
use super::texts::FoldedTexts;
use super::{lexicon, spelling, words};

/// A term in more rows than this is common. Its positions and counts are not read.
const COMMON: usize = 4096;
/// A question with more terms than this is long.
const LONG_QUESTION: usize = 12;
/// A long question drops the terms that more than one row in this many has.
const FREQUENT_ONE_IN: u64 = 5;
/// For how many unknown words of a question a typo is considered.
const MOST_GUESSES: usize = 6;
/// How many terms of the index are looked at for one word, and how many of them are taken.
const NEIGHBOURS_READ: usize = 20_000;
const NEIGHBOURS_TAKEN: usize = 50;
/// The bonuses for two terms near each other, for a phrase, and for an identifier that is named.
const NEAR: f32 = 0.15;
const PHRASE: f32 = 0.5;
const IDENTIFIER: f32 = 0.5;

/// What a store has for one term.
#[derive(Clone)]
pub(super) struct TermRows {
    pub(super) postings: Arc<Postings>,
    stem: String,
    /// Whether the index has the word itself, in few enough rows to read its positions.
    is_rare: bool,
    is_known: bool,
}

pub(super) struct Lookup<'a> {
    pub(super) connection: &'a Connection,
    pub(super) index: Index<'a>,
    pub(super) corpus: &'a Corpus,
    pub(super) scope: &'a Scope,
    pub(super) question: &'a Question,
}

/// Parses a query. A long one drops terms of high document frequency, which add little and cost most of the reading.
pub(super) fn question(index: Index<'_>, scope: &Scope, query: &str) -> Result<Question> {
    let (question, most_rows) = (Question::new(query, &[]), scope.row_count / FREQUENT_ONE_IN);
    if question.terms.len() <= LONG_QUESTION || most_rows <= COMMON as u64 {
        return Ok(question);
    }
    let (mut frequent, mut selective) = (Vec::new(), 0);
    for term in question.terms.iter().filter(|term| term.role == Role::Subject && !term.is_beyond_index) {
        if index.has_more_than(&term.text, most_rows)? {
            frequent.push(term.folded.clone());
        } else {
            selective += usize::from(index.has_more_than(&term.text, 0)?);
        }
    }
    Ok(if selective > LONG_QUESTION / 2 { Question::new(query, &frequent) } else { question })
}

impl Lookup<'_> {
    pub(super) fn weigh(&self) -> Result<(Ranking, Vec<TermMatcher>)> {
        let (terms, mut entries) = (&self.question.terms, self.entries()?);
        let mut ranking = Ranking::new(self.scope.row_count);
        // One word alone is an ordinary term.
        if self.question.is_quotation && !self.question.is_beyond_index && terms.len() > 1 {
            let quotation = Vec::from_iter(terms.iter().map(|term| term.text.as_str())).join(" ");
            let whole = self.question.phrases.iter().find(|phrase| phrase.is_whole);
            let rows = self.index.matching(&quoted(whole.map_or(&quotation, |whole| &whole.text)))?;
            for entry in &mut entries {
                entry.postings = rows.clone().into();
            }
        }
        for (word, numbers) in &self.question.joined {
            let rows = self.index.with_any(&[word])?.with_count(spelling::FORM);
            if rows.is_empty() {
                continue;
            }
            for &number in numbers {
                Arc::make_mut(&mut entries[number].postings).include(&rows);
            }
        }
        let weights =
            terms.iter().zip(&entries).map(|(term, entry)| ranking.add_term(entry.postings.clone(), term.role));
        let weights = Vec::from_iter(weights);
        self.add_bonuses(&mut ranking, &entries)?;

        let sum: f32 = weights.iter().sum();
        let matcher = |((term, entry), weight): ((&Term, &TermRows), f32)| TermMatcher {
            roots: lexicon::other_forms(&term.folded)
                .map(String::from)
                .chain([words::fold(spelling::root(&entry.stem))])
                .collect(),
            typo: (!entry.is_known && !term.is_beyond_index && !entry.postings.is_empty()).then(|| term.folded.clone()),
            share: f64::from(weight / sum),
        };
        Ok((ranking, terms.iter().zip(&entries).zip(weights).map(matcher).collect()))
    }

    fn add_bonuses(&self, ranking: &mut Ranking, entries: &[TermRows]) -> Result<()> {
        let (index, terms) = (self.index, &self.question.terms);
        let subjects = Vec::from_iter(terms.iter().zip(entries).filter(|(term, _)| term.role > Role::Minor));
        for pair in subjects.windows(2).filter(|pair| pair.iter().all(|(_, entry)| entry.is_rare)) {
            let near = format!("NEAR({} {}, 3)", quoted(&pair[0].0.text), quoted(&pair[1].0.text));
            ranking.add_bonus(index.matching(&near)?, NEAR);
        }
        let phrases = &self.question.phrases;
        for phrase in phrases.iter().filter(|phrase| words::runs(&phrase.text).nth(1).is_some()) {
            ranking.add_bonus(index.matching(&quoted(&phrase.text))?, PHRASE);
        }
        let mut named = Vec::from_iter(phrases.iter().map(|phrase| (words::fold(&phrase.text), Vec::new())));
        self.corpus.identifiers.visit(self.connection, |page| {
            for (phrase, rows) in &mut named {
                // One word in a longer identifier has counted as a term.
                let whole =
                    page.find(phrase).filter(|found| found.word == phrase && (found.is_alone || terms.len() > 1));
                rows.extend(whole.map(|found| (found.row, if found.is_alone { 8.0 } else { 0.5 })));
            }
        })?;
        named.into_iter().for_each(|(_, rows)| ranking.add_bonus(self.scope.tally(rows), IDENTIFIER));
        Ok(())
    }

    /// One for each term of the question.
    fn entries(&self) -> Result<Vec<TermRows>> {
        let (terms, cache) = (&self.question.terms, &self.corpus.entries);
        let key = |term: &Term, guesses| format!("{} {guesses} {}", self.scope.key, term.text);
        let cached = Vec::from_iter(terms.iter().map(|term| cache.get(&key(term, false))));
        let new = Vec::from_iter(terms.iter().zip(&cached).filter(|(_, entry)| entry.is_none()).map(|(term, _)| term));
        let mut found = new.iter().zip(self.look_up(&new)?).map(|(term, entry)| {
            cache.put(&key(term, false), &entry, &entry.postings);
            entry
        });
        let mut entries = Vec::from_iter(cached.into_iter().filter_map(|entry| entry.or_else(|| found.next())));

        let unknown = terms.iter().zip(&mut entries).filter(|(term, entry)| !entry.is_known && !term.is_beyond_index);
        for (term, entry) in unknown.filter(|(term, _)| term.role == Role::Subject).take(MOST_GUESSES) {
            *entry = cache.get(&key(term, true)).map_or_else(|| self.guess(term, entry.clone()), Ok)?;
            cache.put(&key(term, true), entry, &entry.postings);
        }
        Ok(entries)
    }

    /// The rows that have just this folded text in their identifier or a label.
    pub(super) fn in_identifiers_and_labels(&self, folded: &str) -> Result<Postings> {
        let mut rows = Vec::new();
        for texts in [&self.corpus.identifiers, &self.corpus.labels] {
            texts.visit(self.connection, |page| {
                rows.extend(page.find(folded).filter(|found| found.word == folded).map(|found| (found.row, 1.0)));
            })?;
        }
        Ok(self.scope.tally(rows))
    }

    /// The rows that have each term, or a form or extension of it.
    fn look_up(&self, terms: &[&Term]) -> Result<Vec<TermRows>> {
        let index = self.index;
        let stems = index.stems(&Vec::from_iter(terms.iter().map(|term| term.text.as_str())))?;
        let entry = |(term, stem): (&&Term, String)| {
            if term.is_beyond_index {
                let stem =
                    if words::is_indic(&term.folded) { words::without_last_vowels(&term.folded) } else { &term.folded };
                Ok(TermRows { postings: Arc::default(), stem: stem.to_owned(), is_rare: false, is_known: false })
            } else {
                self.in_index(term, stem)
            }
        };
        let mut entries = terms.iter().zip(stems).map(entry).collect::<Result<Vec<_>>>()?;

        // The identifiers come first, while another core may be reading the labels.
        let in_identifiers = self.in_texts(&self.corpus.identifiers, terms, &entries)?;
        let in_labels = self.in_texts(&self.corpus.labels, terms, &entries)?;
        for ((entry, in_identifiers), in_labels) in entries.iter_mut().zip(in_identifiers).zip(in_labels) {
            entry.is_known |= in_identifiers.rows().iter().chain(in_labels.rows()).any(|&(_, count)| count >= 1.0);
            // A label repeats what the index may have found, and an identifier adds to it.
            let postings = Arc::make_mut(&mut entry.postings);
            postings.include(&in_labels);
            postings.merge(&in_identifiers, |a, b| a + b);
        }
        Ok(entries)
    }

    fn in_index(&self, term: &Term, stem: String) -> Result<TermRows> {
        let index = self.index;
        let mut postings = self.rows_with(&term.text)?;
        let is_rare = (1..=COMMON).contains(&postings.rows().len());
        if is_rare {
            postings.include(&index.occurrences(&stem)?);
        }
        if is_rare && term.folded.len() == 1 {
            // The index has C++ and C# as c.
            for sign in ["++", "#"] {
                postings.subtract(&self.in_identifiers_and_labels(&[&term.folded, sign].concat())?);
            }
        }
        if !term.text.is_ascii() && term.folded.is_ascii() {
            postings.include(&index.with_any(&[&term.folded])?);
        }
        postings
            .include(&index.with_any(&Vec::from_iter(lexicon::other_forms(&term.folded)))?.with_count(spelling::FORM));
        let camel_case_parts = words::camel_case_parts(&term.text);
        if camel_case_parts.len() > 1 {
            postings.include(&index.with_any(&[camel_case_parts.join(" ")])?.with_count(spelling::FORM));
        }
        let is_known = !postings.is_empty();
        postings.include(&self.related(&stem, true)?);
        Ok(TermRows { postings: postings.into(), stem, is_rare, is_known })
    }

    /// The postings of a word. Those of a common word are cached, so that only new rows are read.
    fn rows_with(&self, word: &str) -> Result<Postings> {
        let Corpus { common, last_row, .. } = self.corpus;
        let key = &format!("{} {word}", self.scope.key);
        let (known, read_to) = common.get(key).unwrap_or((Arc::default(), i64::MIN));
        let postings = known.continued(*last_row, &self.index.matching_from(&quoted(word), read_to.saturating_add(1))?);
        if postings.rows().len() > COMMON.max(known.rows().len() + COMMON / 16) && read_to < *last_row {
            common.put(key, &(postings.clone().into(), *last_row), &postings);
        }
        Ok(postings)
    }

    /// Adds the rows with words that an unknown one may be a typo or the beginning of.
    fn guess(&self, term: &Term, mut entry: TermRows) -> Result<TermRows> {
        let postings = Arc::make_mut(&mut entry.postings);
        let near = spelling::near_words(&term.folded);
        for (words, strength) in &near {
            postings.include(&self.index.with_any(words)?.with_count(*strength));
        }
        postings.include(&self.near_in_texts(&term.folded, &near)?);
        if postings.is_empty() {
            *postings = self.related(&entry.stem, false)?;
        }
        Ok(entry)
    }

    /// The rows whose identifier or label has one of the `near` words, or its plural, that begins as `word` does.
    fn near_in_texts(&self, word: &str, near: &[(Vec<String>, f32)]) -> Result<Postings> {
        let pairs = near.iter().rev().flat_map(|(words, strength)| words.iter().map(|word| (word.as_str(), *strength)));
        let (strengths, mut rows) = (HashMap::<_, _>::from_iter(pairs), Vec::new());
        let Some(start) = word.get(..2).filter(|_| !strengths.is_empty()) else { return Ok(Postings::default()) };
        let strength = |word: &str| strengths.get(word).or_else(|| strengths.get(word.strip_suffix('s')?)).copied();
        for texts in [&self.corpus.identifiers, &self.corpus.labels] {
            texts.visit(self.connection, |page| {
                rows.extend(page.find(start).filter_map(|found| Some((found.row, strength(found.word)?))));
            })?;
        }
        rows.dedup_by_key(|&mut (row, _)| row);
        Ok(self.scope.tally(rows))
    }

    /// The rows with other terms of the index that `stem` may stand for.
    fn related(&self, stem: &str, is_known: bool) -> Result<Postings> {
        let (index, mut postings) = (self.index, Postings::default());
        let Some(prefix) = spelling::related_prefix(stem, is_known) else { return Ok(postings) };
        // The stem's own rows can be many, and reading the terms counts them.
        let low = if prefix == stem { format!("{stem} ") } else { prefix.to_owned() };
        let neighbours = index.terms(prefix, &low, NEIGHBOURS_READ)?;
        let others = neighbours.iter().filter(|term| *term != stem && !words::is_beyond_index(term));
        let related = others.filter_map(|term| Some((term, spelling::similarity(stem, term, is_known)?)));
        // A term that only other namespaces have must not use up the places.
        let in_scope = related.map(|(term, strength)| Ok(index.occurrences(term)?.with_count(strength)));
        for rows in in_scope
            .filter(|rows: &Result<Postings>| !rows.as_ref().is_ok_and(Postings::is_empty))
            .take(NEIGHBOURS_TAKEN)
        {
            postings.include(&rows?);
        }
        Ok(postings)
    }

    /// The rows of `texts` for each term. Words with the same beginning are stemmed, to see whether they are forms of it.
    fn in_texts(&self, texts: &FoldedTexts, terms: &[&Term], entries: &[TermRows]) -> Result<Vec<Postings>> {
        let stems = Vec::from_iter(entries.iter().map(|entry| words::fold(&entry.stem)));
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let mut seen = vec![HashMap::<String, Vec<i64>>::new(); terms.len()];
        texts.visit(self.connection, |page| {
            for ((term, stem), seen) in terms.iter().zip(&stems).zip(&mut seen) {
                let root = Some(spelling::root(stem)).filter(|root| !root.is_empty() && term.folded.starts_with(root));
                for found in page.find(root.unwrap_or(&term.folded)) {
                    match seen.get_mut(found.word) {
                        Some(rows) => rows.push(found.row),
                        None => drop(seen.insert(found.word.to_owned(), vec![found.row])),
                    }
                }
            }
        })?;
        let words = Vec::from_iter(seen.iter().flat_map(HashMap::keys).map(String::as_str));
        let mut their_stems = self.index.stems(&words)?.into_iter();
        let tally = |((term, stem), seen): ((&&Term, &String), &HashMap<String, Vec<i64>>)| {
            let mut all = Vec::new();
            for ((word, rows), its_stem) in seen.iter().zip(&mut their_stems) {
                let Some(count) = spelling::form((&term.folded, stem), (word, &its_stem)) else { continue };
                all.extend(rows.iter().map(|&row| (row, count)));
            }
            self.scope.tally(all)
        };
        Ok(terms.iter().zip(&stems).zip(&seen).map(tally).collect())
    }
}
