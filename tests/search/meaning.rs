//! What a store with a model finds.

use serde_json::{Value, json};

use super::models::{write_bert, write_cross_encoder};
use super::{brain, found, hits};
use crate::support::mcp::Mcp;
use crate::support::{Run, Sandbox, fact, with};

pub const TEXTS: [(&str, &str); 4] = [
    ("car", "The automobile is parked behind the shed."),
    ("doctor", "The physician sees staff on Fridays."),
    ("holiday", "Everyone gets thirty days of vacation."),
    ("cat", "A kitten lives in the warehouse."),
];

/// A store `brain.db` with [`TEXTS`] and more, which has the model in the folder `topics`.
pub fn embedded(more: &[Value]) -> Sandbox {
    let sandbox = brain(&TEXTS, more);
    write_bert(&sandbox, "topics", 0);
    sandbox.ok("embed --db brain.db --model topics");
    sandbox
}

fn stderr(sandbox: &Sandbox, query: &str) -> String {
    Run::of(sandbox.command("search --db brain.db").arg(query)).stderr
}

#[test]
fn other_words_find_a_memory_once_the_store_has_a_model() {
    let sandbox = brain(&TEXTS, &[]);
    assert_eq!(found(&sandbox, "where is the vehicle?", ""), "");
    assert!(stderr(&sandbox, "where is the vehicle?").contains("hotmem embed"));
    assert_eq!(stderr(&sandbox, "kitten"), "");

    write_bert(&sandbox, "topics", 0);
    sandbox.ok("embed --db brain.db --model topics");
    assert_eq!(found(&sandbox, "where is the vehicle?", ""), "car");
    assert_eq!(stderr(&sandbox, "where is the vehicle?"), "");
}

#[test]
fn nothing_is_found_where_nothing_fits() {
    let sandbox = embedded(&[]);
    for query in ["what is my password?", "giraffe", "?!", ""] {
        assert_eq!(found(&sandbox, query, ""), "", "{query}");
    }
}

#[test]
fn a_weak_word_match_does_not_outvote_the_meaning() {
    let sandbox = embedded(&[fact("decoy", "note", "The staff book is in the hall.")]);
    assert_eq!(found(&sandbox, "how do I book a longer summer holiday abroad?", "--top-k 1"), "holiday");
}

#[test]
fn a_rare_code_wins_against_any_meaning() {
    let twins =
        (0..9).map(|n| fact(&format!("twin-{n}"), "note", &format!("Invoice INV-2026-047{n} was a disputed bill.")));
    let sandbox = embedded(&Vec::from_iter(twins.chain([fact("right", "note", "INV-2026-0457 went back.")])));
    assert_eq!(found(&sandbox, "Why was invoice INV-2026-0457 a disputed bill?", "--top-k 1"), "right");
}

#[test]
fn each_kind_of_code_wins_against_its_twins() {
    let kinds = [
        ["14.3", "3.14"],
        ["--no-cache", "--no-cache-dir"],
        ["ERR_RESET", "ERR_RESET_PEER"],
        ["2024-03-12", "2024-12-03"],
    ];
    let pair = |[right, twin]: [&str; 2]| {
        [
            fact(right, "note", &format!("Ask about {right} upstairs.")),
            fact(twin, "note", &format!("The bill for {twin}.")),
        ]
    };
    let sandbox = embedded(kinds.map(pair).as_flattened());
    for [right, _] in kinds {
        assert_eq!(found(&sandbox, &format!("Which bill is for {right}?"), "--top-k 1"), right);
    }
}

#[test]
fn a_code_that_no_memory_has_finds_none_of_its_series() {
    let sandbox = embedded(&[fact("other", "note", "Invoice INV-2026-0475 is paid.")]);
    assert_eq!(found(&sandbox, "Is invoice INV-2026-0999 paid?", ""), "");
    assert!(stderr(&sandbox, "Is invoice INV-2026-0999 paid?").contains("no memory has INV-2026-0999"));
    assert_eq!(found(&sandbox, "Is invoice INV-0475 paid?", ""), "other");
    assert_eq!(found(&sandbox, "Where is the vehicle AB-1234?", ""), "car");
}

#[test]
fn a_tag_is_found_whatever_the_text_means() {
    let sandbox =
        embedded(&[with(fact("tagged", "note", "Copy them to the bucket."), json!({"tags": ["bookkeeping"]}))]);
    assert_eq!(found(&sandbox, "bookkeeping", ""), "tagged");
}

#[test]
fn filters_and_expiry_hold_for_meaning() {
    let sandbox = embedded(&[
        with(fact("theirs", "fleet", "A car for the team."), json!({"namespace": "other", "tags": ["shared"]})),
        with(fact("expired", "note", "The old car."), json!({"ttl_seconds": 1})),
        with(fact("archived", "note", "The sold car."), json!({"promotion_state": "ARCHIVED"})),
    ]);
    assert_eq!(hits(&sandbox, "vehicle", "").len(), 2);
    for flags in ["--namespace other", "--tag shared", "--identifier fleet"] {
        assert_eq!(found(&sandbox, "vehicle", flags), "theirs", "{flags}");
    }
}

#[test]
fn a_filter_reaches_behind_a_thousand_better_rows() {
    let mut rows = Vec::from_iter((0..1200).map(|number| fact(&format!("m{number}"), &format!("n{number}"), "A car.")));
    rows.push(with(fact("tagged", "note", "A car, a car and lunch."), json!({"tags": ["shared"]})));
    assert_eq!(found(&embedded(&rows), "vehicle", "--tag shared"), "tagged");
}

#[test]
fn another_tenant_changes_no_score() {
    let own = |(id, text): (&str, &str)| with(fact(&format!("own-{id}"), "note", text), json!({"namespace": "own"}));
    let sandbox = embedded(&TEXTS.map(own));
    let before = hits(&sandbox, "a vehicle for the staff", "--namespace own");
    let others = (0..50).map(|n| {
        with(fact(&format!("other-{n}"), "note", &format!("Staff car number {n}")), json!({"namespace": "other"}))
    });
    sandbox.store("brain.db", &Vec::from_iter(others));
    assert_eq!(before[0]["memory_id"], "own-car");
    assert_eq!(hits(&sandbox, "a vehicle for the staff", "--namespace own"), before);
}

#[test]
fn a_long_text_answers_with_its_passage() {
    let filler = |topic: &str| format!("This part is about the {topic}, and goes on for a while. ").repeat(20);
    let text = [filler("canteen"), "Your computer is replaced after three years. ".into(), filler("login")].concat();
    let sandbox = embedded(&[fact("handbook", "note", &text)]);
    let whole = &hits(&sandbox, "when do I get a new laptop?", "")[0];
    assert_eq!(whole["content"], text);
    assert!(whole["passage"].as_str().is_some_and(|passage| passage.contains("three years") && passage.len() < 900));

    let cut = &hits(&sandbox, "when do I get a new laptop?", "--max-chars 100")[0];
    assert!(cut["content"].as_str().unwrap().starts_with("…Your computer is replaced after three years."), "{cut}");
    assert_eq!(cut["content"].as_str().unwrap().chars().count(), 100);
}

#[test]
fn an_answer_is_found_by_the_turn_that_asked() {
    let turns = [
        "Hello!",
        "Hello there.",
        "What colour is your automobile?",
        "Dark green.",
        "Nice.",
        "It is.",
        "Bye.",
        "Bye now.",
    ];
    let turn = |(n, said): (usize, &str)| {
        fact(&format!("turn-{}", n + 7), "chat", &format!("{}: {said}", ["Baker", "Smith"][n % 2]))
    };
    let sandbox = brain(&[], &Vec::from_iter(turns.into_iter().enumerate().map(turn).rev()));
    write_bert(&sandbox, "topics", 0);
    sandbox.ok("embed --db brain.db --model topics");
    let mut best = Vec::from_iter(
        found(&sandbox, "Which shade has the vehicle of Smith?", "--top-k 2").split(' ').map(String::from),
    );
    best.sort();
    assert_eq!(best, ["turn-10", "turn-9"]);
}

#[test]
fn a_doubting_cross_encoder_lowers_the_scores_and_says_so() {
    let sandbox = embedded(&[]);
    let score = |flags| hits(&sandbox, "vehicle", flags)[0]["score"].as_f64().unwrap();
    let plain = score("");
    write_cross_encoder(&sandbox, "doubter", -11.0);
    assert!(sandbox.ok("embed --db brain.db --reranker doubter")["reranker"].is_string());
    assert!(score("") < plain && score("--reranker none") == plain);
    assert!(stderr(&sandbox, "vehicle").contains("only the nearest"));

    assert!(sandbox.ok("embed --db brain.db --reranker none")["reranker"].is_null());
    assert_eq!(score(""), plain);
}

#[test]
fn mmr_prefers_a_hit_that_adds_something() {
    let copies =
        (0..5).map(|n| fact(&format!("copy-{n}"), "note", &format!("The automobile, the automobile, note {n}.")));
    let sandbox = embedded(&Vec::from_iter(copies));
    let query = "vehicle vehicle vehicle or feline";
    assert!(!found(&sandbox, query, "--top-k 2").contains("cat"));
    assert!(found(&sandbox, query, "--top-k 2 --reranker mmr --reranker-lambda 0.3").ends_with(" cat"));
    assert_eq!(sandbox.run("search car --db brain.db --reranker mmr --reranker-lambda 2").code, Some(2));
}

#[test]
fn a_server_embeds_what_it_adds_and_sees_what_others_do() {
    let sandbox = brain(&TEXTS, &[]);
    let mut client = Mcp::start(sandbox.command("mcp --db brain.db"));
    let search = |client: &mut Mcp, query| client.ok("search_memories", json!({"query": query}));
    assert_eq!(search(&mut client, "vehicle")["warnings"][0]["reason"], "no_model");

    write_bert(&sandbox, "topics", 0);
    let model = sandbox.ok("embed --db brain.db --model topics")["model"].take();
    assert_eq!(search(&mut client, "vehicle")["memories"][0]["memory_id"], "car");
    assert_eq!(client.ok("memory_health", json!({}))["embedding"], json!({"model": model, "dim": 32}));
    for (text, query) in [("The canteen opens at noon.", "lunch"), ("Each bill is due in May.", "payment")] {
        client.ok("add_memory", json!({"identifier": "new", "fact": text}));
        let reply = search(&mut client, query);
        assert_eq!((&reply["memories"][0]["content"], &reply["warnings"]), (&json!(text), &Value::Null));
    }
    sandbox.ok("forget --db brain.db --id car");
    assert_eq!(search(&mut client, "vehicle")["count"], 0);
}
