//! Whole questions about a conversation, beside plain BM25.

use hotmem::Selection;
use hotmem::memories::Searcher;
use rusqlite::Connection;

use crate::support::{Sandbox, fact};

const STOP_WORDS: &str = "a about an and any are as at be by did do does for from has have how in into is it of on or s \
    that the their them to was were what when where which who why will with";

/// SQLite's BM25 over any of the question's content words.
fn baseline(store: &Connection, question: &str) -> Vec<String> {
    let question = question.to_lowercase();
    let words = question.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !STOP_WORDS.split(' ').any(|stop| stop == *word));
    let expression = Vec::from_iter(words.map(|word| format!("\"{word}\""))).join(" OR ");
    let sql = "SELECT id FROM memories_fts JOIN memories ON memories.rowid = memories_fts.rowid
               WHERE memories_fts MATCH ? ORDER BY rank LIMIT 5";
    store.prepare(sql).unwrap().query_map([expression], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn evidence_is_found_at_least_as_often_as_by_plain_bm25() {
    let (mut records, mut questions) = (Vec::new(), Vec::new());
    for line in include_str!("conversation.txt").lines().filter(|line| !line.starts_with('#')) {
        match line.strip_prefix("? ") {
            Some(question) => questions.push((question, format!("turn-{}", records.len()))),
            None => records.push(fact(&format!("turn-{}", records.len() + 1), "conversation", line)),
        }
    }
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &records);
    let (store, searcher) =
        (Connection::open(sandbox.path("brain.db")).unwrap(), Searcher::new(sandbox.path("brain.db")));
    let ours = |question: &str| {
        let hits = searcher.search(question, &Selection { limit: Some(5), ..Selection::default() }).unwrap();
        Vec::from_iter(hits.into_iter().map(|hit| hit.memory_id))
    };
    let recall = |search: &dyn Fn(&str) -> Vec<String>, depth| {
        questions.iter().filter(|(question, id)| search(question).iter().take(depth).any(|hit| hit == id)).count()
    };
    for depth in [1, 5] {
        let (ours, plain) = (recall(&ours, depth), recall(&|question| baseline(&store, question), depth));
        println!("top {depth} of {} questions: {ours}, plain BM25 {plain}", questions.len());
        assert!(ours >= plain && plain * 3 > questions.len(), "top {depth}: {ours} against {plain}");
    }
}
