//! The searcher that servers keep.

use hotmem::memories::Searcher;
use hotmem::{Control, Hit, Reason, Selection};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use serde_json::json;

use super::{brain, hits};
use crate::support::mcp::Mcp;
use crate::support::{Sandbox, fact, facts};

fn ids(hits: hotmem::Result<Vec<Hit>>) -> Vec<String> {
    hits.unwrap().into_iter().map(|hit| hit.memory_id).collect()
}

#[test]
fn each_search_sees_what_any_writer_has_committed() {
    let sandbox = Sandbox::new();
    let searcher = Searcher::new(sandbox.path("brain.db"));
    let search = |query| searcher.search(query, &Selection::default());
    assert_eq!(search("otter").unwrap_err().reason(), Reason::NotFound);
    sandbox.store("brain.db", &[fact("a", "zoo/river", "An otter swims")]);
    assert_eq!((ids(search("otter")), ids(search("beaver")), ids(search("pond"))), (vec!["a".into()], vec![], vec![]));

    sandbox.sql("brain.db", "UPDATE memories SET fact_text = 'A beaver builds', identifier = 'zoo/pond'");
    assert_eq!((ids(search("otter")).len(), ids(search("beaver")).len(), ids(search("pond")).len()), (0, 1, 1));

    // As HotMem 0.2.6 can leave a store.
    sandbox.sql("brain.db", "INSERT INTO memories_fts(memories_fts) VALUES ('delete-all')");
    assert_eq!(ids(search("beavre")), ["a"]);
    sandbox.sql("brain.db", "DROP TRIGGER memories_au; UPDATE memories SET fact_text = 'A heron waits'");
    assert_eq!((ids(search("beaver")).len(), ids(search("heron")).len()), (0, 1));
}

#[test]
fn any_text_finds_itself_and_a_searcher_agrees_with_a_single_search() {
    let text = "([a-zé]{3,8}|[A-Z][a-z]{2,5}[A-Z][a-z]{3}|[а-я]{4}|[一-丏ぁ-おァ-オ]{2,4}|[ -/:-@]|\\PC|\\x00| ){1,8} zq[a-z]{5}";
    let config = Config { cases: 8, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() };
    let check = |texts: Vec<String>| {
        let records =
            Vec::from_iter(texts.iter().enumerate().map(|(n, text)| fact(&n.to_string(), &format!("n{n}"), text)));
        let sandbox = brain(&[], &records);
        let (db, all) = (sandbox.path("brain.db"), Selection::default());
        let searcher = Searcher::new(&db);
        for (n, text) in texts.iter().enumerate() {
            let once = ids(hotmem::search(&db, text, &all, &Control::default()));
            prop_assert_eq!(once.first(), Some(&n.to_string()), "{}", text);
            prop_assert_eq!(ids(searcher.search(text, &all)), once);
        }
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(text, 1..30), check).unwrap();
}

#[cfg_attr(windows, ignore = "Windows removes no store that is open")]
#[test]
fn a_store_that_is_restored_in_place_of_the_old_one_is_searched() {
    let sandbox = brain(&[("old", "An otter")], &[]);
    let searcher = Searcher::new(sandbox.path("brain.db"));
    assert_eq!(ids(searcher.search("otter", &Selection::default())), ["old"]);
    std::fs::remove_file(sandbox.path("brain.db")).unwrap();
    sandbox.store("brain.db", &[fact("new", "zoo", "Another otter")]);
    assert_eq!(ids(searcher.search("otter", &Selection::default())), ["new"]);
}

#[test]
fn a_server_that_adds_between_searches_answers_as_a_new_process_does() {
    let sandbox = brain(&[], &facts(4200));
    sandbox.write("q3.csv", "1");
    let mut mcp = Mcp::start(sandbox.command("mcp --db brain.db"));
    let changes = [
        json!({"identifier": "zoo/otter", "fact": "brain"}),
        json!({"identifier": "a", "file_uri": "q3.csv", "byte_offset": 0, "byte_length": 1, "summary": "Otters by river"}),
        json!({"identifier": "b", "fact": "河里有otter和海狸"}),
        json!("UPDATE memories SET fact_text = 'A heron', identifier = 'zoo/heron' WHERE identifier = 'zoo/otter'"),
        json!({"identifier": "c", "fact": "The otter's brain"}),
        json!("DELETE FROM memories WHERE identifier = 'c'"),
    ];
    for (step, change) in changes.into_iter().enumerate() {
        match change.as_str() {
            Some(sql) => sandbox.sql("brain.db", sql),
            None => drop(mcp.ok("add_memory", change)),
        }
        mcp.ok("add_memory", json!({"identifier": "step", "fact": format!("brain {step}")}));
        for query in ["otter", "brain", "海狸", "heron"] {
            let served = mcp.ok("search_memories", json!({"query": query}))["memories"].take();
            assert_eq!(served, json!(hits(&sandbox, query, "")), "{query} after step {step}");
        }
    }
}

/// Few words and few rows, so that deletes often free the last rowid and another namespace gets it.
fn assert_server_follows_its_own_writes(sandbox: &Sandbox, words: &[&str], steps: u64) {
    let mut mcp = Mcp::start(sandbox.command("mcp --db brain.db"));
    let (mut ids, namespaces) = (Vec::<serde_json::Value>::new(), ["a", "b", "c"]);
    for step in 0..steps {
        let pick =
            |salt: u64, count: usize| xxhash_rust::xxh3::xxh3_64_with_seed(&step.to_le_bytes(), salt) as usize % count;
        let word = |salt| words[pick(salt, words.len())];
        let text = format!("{}: {} {} {step}?", ["Ann", "Ben"][pick(9, 2)], word(1), word(2));
        let recent = ids.len().saturating_sub(1 + pick(3, 3));
        match pick(4, 5) {
            0 if !ids.is_empty() => drop(mcp.ok("delete_memory", json!({"memory_id": ids.remove(recent)}))),
            1 if !ids.is_empty() => {
                mcp.ok(
                    "edit_memory",
                    json!({"memory_id": ids[recent], "fact": text, "tags": [word(5)], "importance": 1}),
                );
            }
            _ => {
                let memory = json!({"identifier": word(5), "fact": text, "namespace": namespaces[pick(6, 3)]});
                ids.push(mcp.ok("add_memory", memory)["memory_id"].take());
            }
        }
        for namespace in [None, Some(namespaces[pick(7, 3)])].into_iter().filter(|_| pick(8, 3) > 0) {
            let query = format!("{} {}", word(10), word(2));
            let served = mcp.ok("search_memories", json!({"query": query, "namespace": namespace, "top_k": 100}));
            let flags =
                format!("--top-k 100{}", namespace.map_or(String::new(), |name| format!(" --namespace {name}")));
            assert_eq!(served["memories"], json!(hits(sandbox, &query, &flags)), "{query} {flags} after step {step}");
        }
    }
}

#[test]
fn a_server_that_edits_and_deletes_between_searches_answers_as_a_new_process_does() {
    let words = ["otter", "otters", "ottre", "heron", "heronry", "海狸", "brain", "river"];
    assert_server_follows_its_own_writes(&brain(&[], &facts(100)), &words, 120);
}

#[test]
fn so_does_one_that_searches_by_meaning_and_an_edit_gets_a_new_vector() {
    let sandbox = super::meaning::embedded(&facts(30));
    assert_server_follows_its_own_writes(&sandbox, &["automobile", "vehicle", "physician", "kitten", "vacation"], 40);
    sandbox.ok("edit cat --db brain.db --fact automobile");
    assert!(super::found(&sandbox, "vehicle", "--top-k 100").contains("cat"));
    assert_eq!(sandbox.ok("embed --db brain.db")["embedded"], 0);
}
