//! Finds the rows for each term and phrase of a question: in the index, on the shelves, or by likeness.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::{Connection, Result};

use super::index::{Index, quoted};
use super::passage::Cue;
use super::postings::Postings;
use super::question::{Question, Role, Term};
use super::rank::Ranking;
use super::shelf::Shelf;
use super::survey::Survey;
use super::{lexicon, spelling, words};

/// A term in more rows than this is common: where it stands in them, and how often, is not read.
const COMMON: usize = 4096;
/// A question with more terms than this is long.
const LONG_QUESTION: usize = 12;
/// A long question may do without words that one row in so many has.
const FILLER_ONE_IN: u64 = 5;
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
pub(super) struct Entry {
    pub(super) postings: Arc<Postings>,
    stem: String,
    /// Whether the index has the word itself, and in few enough rows to look at its neighbours.
    is_rare: bool,
    is_known: bool,
}

pub(super) struct Lookup<'a> {
    pub(super) connection: &'a Connection,
    pub(super) survey: &'a Survey,
    pub(super) question: &'a Question,
}

/// Reads a query. Words that fill a large store are its grammar: they add next to nothing to a long question,
/// and their rows would be most of what it reads.
pub(super) fn question(connection: &Connection, survey: &Survey, query: &str) -> Result<Question> {
    let (question, most_rows) = (Question::new(query, &[]), survey.row_count / FILLER_ONE_IN);
    if question.terms.len() <= LONG_QUESTION || most_rows <= COMMON as u64 {
        return Ok(question);
    }
    let (index, mut fillers, mut telling) = (Index::new(connection, survey.is_index_complete), Vec::new(), 0);
    for term in question.terms.iter().filter(|term| term.role == Role::Subject && !term.is_unspaced) {
        if index.has_more_than(&term.text, most_rows)? {
            fillers.push(term.folded.clone());
        } else {
            telling += usize::from(index.has_more_than(&term.text, 0)?);
        }
    }
    Ok(if telling > LONG_QUESTION / 2 { Question::new(query, &fillers) } else { question })
}

impl Lookup<'_> {
    fn index(&self) -> Index<'_> {
        Index::new(self.connection, self.survey.is_index_complete)
    }

    pub(super) fn weigh(&self) -> Result<(Ranking, Vec<Cue>)> {
        let (terms, mut entries) = (&self.question.terms, self.entries()?);
        let mut ranking = Ranking::new(self.survey.row_count);
        if self.question.is_quotation && !self.question.is_beyond_index {
            let quotation = Vec::from_iter(terms.iter().map(|term| term.text.as_str())).join(" ");
            let whole = self.question.phrases.iter().find(|phrase| phrase.is_whole);
            let rows = self.index().matching(&quoted(whole.map_or(&quotation, |whole| &whole.text)))?;
            // One word alone is an ordinary term.
            entries.iter_mut().filter(|_| terms.len() > 1).for_each(|entry| entry.postings = rows.clone().into());
        }
        for (word, numbers) in &self.question.joined {
            let rows = self.index().with_any(&[word])?.worth(spelling::FORM);
            for &number in numbers.iter().filter(|_| !rows.is_empty()) {
                Arc::make_mut(&mut entries[number].postings).include(&rows);
            }
        }
        let weights =
            terms.iter().zip(&entries).map(|(term, entry)| ranking.add_term(entry.postings.clone(), term.role));
        let weights = Vec::from_iter(weights);
        self.add_bonuses(&mut ranking, &entries)?;

        let sum: f32 = weights.iter().sum();
        let cue = |((term, entry), weight): ((&Term, &Entry), f32)| Cue {
            roots: lexicon::other_forms(&term.folded)
                .map(String::from)
                .chain([words::fold(spelling::root(&entry.stem))])
                .collect(),
            misspelt: (!entry.is_known && !term.is_unspaced && !entry.postings.is_empty()).then(|| term.folded.clone()),
            share: f64::from(weight / sum),
        };
        Ok((ranking, terms.iter().zip(&entries).zip(weights).map(cue).collect()))
    }

    fn add_bonuses(&self, ranking: &mut Ranking, entries: &[Entry]) -> Result<()> {
        let (index, terms) = (self.index(), &self.question.terms);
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
        self.survey.identifiers.visit(self.connection, |page| {
            for (phrase, rows) in &mut named {
                // One word in a longer identifier has counted as a term.
                let whole =
                    page.find(phrase).filter(|found| found.word == phrase && (found.is_alone || terms.len() > 1));
                rows.extend(whole.map(|found| (found.row, if found.is_alone { 8.0 } else { 0.5 })));
            }
        })?;
        named.into_iter().for_each(|(_, rows)| ranking.add_bonus(Postings::tally(rows), IDENTIFIER));
        Ok(())
    }

    /// One for each term of the question.
    fn entries(&self) -> Result<Vec<Entry>> {
        let (terms, scans) = (&self.question.terms, self.must_scan()?);
        let (cache, key) = (&self.survey.entries, |term: &Term, guesses| format!("{scans} {guesses} {}", term.text));
        let recalled = Vec::from_iter(terms.iter().map(|term| cache.get(&key(term, false))));
        let new =
            Vec::from_iter(terms.iter().zip(&recalled).filter(|(_, entry)| entry.is_none()).map(|(term, _)| term));
        let mut found = new.iter().zip(self.look_up(&new, scans)?).map(|(term, entry)| {
            cache.put(&key(term, false), &entry, &entry.postings);
            entry
        });
        let mut entries = Vec::from_iter(recalled.into_iter().filter_map(|entry| entry.or_else(|| found.next())));

        let unknown = terms.iter().zip(&mut entries).filter(|(term, entry)| !entry.is_known && !term.is_unspaced);
        for (term, entry) in unknown.filter(|(term, _)| term.role == Role::Subject).take(MOST_GUESSES) {
            *entry = cache.get(&key(term, true)).map_or_else(|| self.guess(term, entry.clone()), Ok)?;
            cache.put(&key(term, true), entry, &entry.postings);
        }
        Ok(entries)
    }

    /// Whether the texts in unspaced scripts have to be read.
    fn must_scan(&self) -> Result<bool> {
        if self.question.is_beyond_index || self.survey.may_hide_words(self.index())? {
            return Ok(true);
        }
        let runs_on = |term: &Term| self.index().runs_into_unspaced(&term.folded);
        self.question.terms.iter().try_fold(false, |found, term| Ok(found || runs_on(term)?))
    }

    /// The rows that have each term, or a form or extension of it.
    fn look_up(&self, terms: &[&Term], scans: bool) -> Result<Vec<Entry>> {
        let index = self.index();
        let stems = index.stems(&Vec::from_iter(terms.iter().map(|term| term.text.as_str())))?;
        let entry = |(term, stem): (&&Term, String)| match term.is_unspaced {
            true => Ok(Entry { postings: Arc::default(), stem: term.folded.clone(), is_rare: false, is_known: false }),
            false => self.in_index(term, stem),
        };
        let mut entries = terms.iter().zip(stems).map(entry).collect::<Result<Vec<_>>>()?;

        let survey = self.survey;
        let texts = [Some(&survey.summaries), Some(&survey.unspaced).filter(|_| scans)].into_iter().flatten();
        let shelves = texts.map(|shelf| (shelf, f32::max as fn(_, _) -> _));
        for (shelf, join) in shelves.chain([(&survey.identifiers, std::ops::Add::add as _)]) {
            let found = self.on_shelf(shelf, terms, &entries)?;
            for (entry, rows) in entries.iter_mut().zip(found) {
                entry.is_known |= rows.rows().iter().any(|&(_, count)| count >= 1.0);
                Arc::make_mut(&mut entry.postings).merge(&rows, join);
            }
        }
        Ok(entries)
    }

    fn in_index(&self, term: &Term, stem: String) -> Result<Entry> {
        let index = self.index();
        let mut postings = self.rows_with(&term.text)?;
        let is_rare = (1..=COMMON).contains(&postings.rows().len());
        if is_rare {
            postings.include(&index.occurrences(&stem)?);
        }
        postings.include(&index.with_any(&Vec::from_iter(lexicon::other_forms(&term.folded)))?.worth(spelling::FORM));
        let humps = words::humps(&term.text);
        if humps.len() > 1 {
            postings.include(&index.with_any(&[humps.join(" ")])?.worth(spelling::FORM));
        }
        let is_known = !postings.is_empty();
        postings.include(&self.kin(&stem, true)?);
        Ok(Entry { postings: postings.into(), stem, is_rare, is_known })
    }

    /// The index's rows for a word. Of a common word's, only those are read that are new since the last time.
    fn rows_with(&self, word: &str) -> Result<Postings> {
        let Survey { common, last_row, .. } = self.survey;
        let (known, read_to) = common.get(word).unwrap_or((Arc::default(), i64::MIN));
        let postings =
            known.continued(*last_row, &self.index().matching_from(&quoted(word), read_to.saturating_add(1))?);
        if postings.rows().len() > COMMON.max(known.rows().len() + COMMON / 16) && read_to < *last_row {
            common.put(word, &(postings.clone().into(), *last_row), &postings);
        }
        Ok(postings)
    }

    /// Adds the rows with words that an unknown one may be a typo or the beginning of.
    fn guess(&self, term: &Term, mut entry: Entry) -> Result<Entry> {
        let postings = Arc::make_mut(&mut entry.postings);
        let near = spelling::near_words(&term.folded);
        for (words, strength) in &near {
            postings.include(&self.index().with_any(words)?.worth(*strength));
        }
        postings.include(&self.near_on_shelves(&term.folded, &near)?);
        if postings.is_empty() {
            *postings = self.kin(&entry.stem, false)?;
        }
        Ok(entry)
    }

    /// The rows whose identifier or summary has one of the `near` words, or its plural, that begins as `word` does.
    fn near_on_shelves(&self, word: &str, near: &[(Vec<String>, f32)]) -> Result<Postings> {
        let pairs = near.iter().rev().flat_map(|(words, strength)| words.iter().map(|word| (word.as_str(), *strength)));
        let (strengths, mut rows) = (HashMap::<_, _>::from_iter(pairs), Vec::new());
        let Some(start) = word.get(..2).filter(|_| !strengths.is_empty()) else { return Ok(Postings::default()) };
        let strength = |word: &str| strengths.get(word).or_else(|| strengths.get(word.strip_suffix('s')?)).copied();
        for shelf in [&self.survey.identifiers, &self.survey.summaries] {
            shelf.visit(self.connection, |page| {
                rows.extend(page.find(start).filter_map(|found| Some((found.row, strength(found.word)?))));
            })?;
        }
        rows.dedup_by_key(|&mut (row, _)| row);
        Ok(Postings::tally(rows))
    }

    fn kin(&self, stem: &str, is_known: bool) -> Result<Postings> {
        let (index, mut postings) = (self.index(), Postings::default());
        let Some(prefix) = spelling::neighbourhood(stem, is_known) else { return Ok(postings) };
        // The stem's own rows can be many, and reading the terms counts them.
        let low = if prefix == stem { format!("{stem} ") } else { prefix.to_owned() };
        let neighbours = index.terms(prefix, &low, NEIGHBOURS_READ)?;
        let others = neighbours.iter().filter(|term| *term != stem && !words::is_beyond_index(term));
        let kin = others.filter_map(|term| Some((term, spelling::kinship(stem, term, is_known)?)));
        for (term, strength) in kin.take(NEIGHBOURS_TAKEN) {
            postings.include(&index.occurrences(term)?.worth(strength));
        }
        Ok(postings)
    }

    /// The rows of a shelf for each term. Words that begin like it are stemmed to see whether they are it.
    fn on_shelf(&self, shelf: &Shelf, terms: &[&Term], entries: &[Entry]) -> Result<Vec<Postings>> {
        let stems = Vec::from_iter(entries.iter().map(|entry| words::fold(&entry.stem)));
        let mut seen = vec![HashMap::<String, Vec<i64>>::new(); terms.len()];
        if !terms.is_empty() {
            shelf.visit(self.connection, |page| {
                for ((term, stem), seen) in terms.iter().zip(&stems).zip(&mut seen) {
                    let root =
                        Some(spelling::root(stem)).filter(|root| !root.is_empty() && term.folded.starts_with(root));
                    for sighting in page.find(root.unwrap_or(&term.folded)) {
                        match seen.get_mut(sighting.word) {
                            Some(rows) => rows.push(sighting.row),
                            None => drop(seen.insert(sighting.word.to_owned(), vec![sighting.row])),
                        }
                    }
                }
            })?;
        }
        let words = Vec::from_iter(seen.iter().flat_map(HashMap::keys).map(String::as_str));
        let mut their_stems = self.index().stems(&words)?.into_iter();
        let tally = |((term, stem), seen): ((&&Term, &String), &HashMap<String, Vec<i64>>)| {
            let mut all = Vec::new();
            for ((word, rows), its_stem) in seen.iter().zip(&mut their_stems) {
                let is_same = *word == term.folded || its_stem == *stem;
                let Some(count) = is_same.then_some(1.0).or_else(|| spelling::extension(stem, word)) else { continue };
                all.extend(rows.iter().map(|&row| (row, count)));
            }
            Postings::tally(all)
        };
        Ok(terms.iter().zip(&stems).zip(&seen).map(tally).collect())
    }
}
