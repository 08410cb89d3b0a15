//! `ask` in a project that has a model.

use serde_json::{Value, json};

use super::shop::Shop;
use crate::search::models::write_bert;
use crate::support::Run;

const HISTORY: &str = ".hotmem/local/captured/history.sqlite";

fn with_model() -> Shop {
    let shop = Shop::new();
    write_bert(&shop, "../topics", 0);
    shop.ok("embed --model ../topics");
    shop
}

fn ask(shop: &Shop, question: &str) -> Run {
    Run::of(shop.command("ask --json --").arg(question))
}

fn best(shop: &Shop, question: &str) -> Value {
    ask(shop, question).json()[0]["text"].take()
}

fn embedded_rows(shop: &Shop) -> usize {
    shop.column(HISTORY, "SELECT id FROM memories WHERE embedding_model LIKE 'folder:%'").len()
}

#[test]
fn embed_covers_the_store_and_the_history() {
    let shop = Shop::new();
    shop.codex("codex-1", &[("Look around", "The automobile is behind the shed.")]);
    shop.ok("save");
    shop.ok("add --identifier food --fact canteen");
    assert_eq!(ask(&shop, "vehicle").json(), json!([]));
    assert!(shop.run("ask vehicle").stderr.contains("hotmem embed"));
    assert_eq!(shop.run("ask automobile").stderr, "");

    write_bert(&shop, "../topics", 0);
    assert_eq!(shop.ok("embed --model ../topics")["embedded"], embedded_rows(&shop) + 1);
    assert_eq!([best(&shop, "vehicle"), best(&shop, "lunch")], ["The automobile is behind the shed.", "canteen"]);
    assert_eq!(ask(&shop, "password").json(), json!([]));
}

#[test]
fn no_hook_runs_the_model_and_ask_catches_up() {
    let shop = with_model();
    for (id, said, question) in [("s1", "The kitten sleeps.", "feline"), ("s2", "The bill is due.", "payment")] {
        let before = if id == "s1" { 0 } else { embedded_rows(&shop) };
        shop.stops(id, &shop.asked(&format!("Look at part {id}")).says(said));
        shop.hook("SessionStart", "next");
        assert_eq!(embedded_rows(&shop), before);
        let run = ask(&shop, question);
        assert_eq!((&run.json()[0]["text"], run.stderr.as_str()), (&json!(said), ""));
    }
}

#[test]
fn past_sessions_are_embedded_as_they_are_saved() {
    let shop = with_model();
    shop.codex("codex-1", &[("Look around", "The automobile is behind the shed.")]);
    shop.ok("save --all");
    assert_eq!(embedded_rows(&shop), shop.rows(HISTORY).len());
}

#[test]
fn a_long_reply_is_cut_to_the_sentence_that_answers() {
    let (shop, filler) = (with_model(), "There is little more to\n say about it.  ".repeat(20));
    shop.codex("codex-1", &[("Explain it", &format!("{filler}The computer is replaced in May. {filler}"))]);
    shop.ok("save");
    let text = best(&shop, "new laptop");
    assert!(text.as_str().is_some_and(|text| text.starts_with("…The computer is") && text.ends_with('…')), "{text}");
}

#[test]
fn without_the_model_ask_goes_by_words_and_says_so() {
    let shop = with_model();
    shop.ok("add --identifier food --fact canteen");
    let run = Run::of(shop.command("ask --json canteen").env("HOTMEM_MODELS", shop.path("../no-models")));
    assert!(run.json()[0]["text"] == "canteen" && run.stderr.contains("is not on this machine"), "{run:?}");
}

#[test]
fn init_and_setup_say_that_embed_exists() {
    let shop = Shop::without_consent();
    shop.codex("codex-1", &[("Hello", "Hello.")]);
    for command in ["init --consent yes", "setup --yes"] {
        assert!(shop.run(command).stdout.contains("hotmem embed"), "{command}");
    }
}
