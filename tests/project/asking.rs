//! `ask`.

use serde_json::json;

use crate::each;
use crate::shop::Shop;
use crate::support::Run;

fn ask(shop: &Shop, question: &str) -> serde_json::Value {
    Run::of(shop.command("ask --json --").arg(question)).json()
}

#[test]
fn answers_come_from_decisions_memories_and_history_with_their_origin() {
    let shop = Shop::new();
    assert_eq!(shop.run("ask anything").stdout, "Nothing found.\n");
    let filler = "The build is green and there is little more to say about it. ".repeat(25);
    let essay = format!("{filler}The importer retries three times with backoff. {filler}");
    shop.codex(
        "codex-1",
        &[
            ("Which queue should the emails use?", "We decided to use SQS as the queue, because it is managed."),
            ("Explain the importer", &essay),
        ],
    );
    shop.ok("save");
    Run::of(shop.command("add --identifier billing/refunds --fact").arg("Refunds take five days."));

    let answer = ask(&shop, "Why did we choose that queue?");
    assert_eq!([&answer[0]["kind"], &answer[0]["agent"], &answer[0]["source"]], ["decision", "codex", "codex-1/L5"]);
    assert!(answer[0]["date"].as_str().unwrap().starts_with("20"));
    assert_eq!(answer.as_array().unwrap().len(), 2, "a turn is shown once: {answer}");
    assert_eq!(each(&ask(&shop, "how long does a refund take"), "source"), ["billing/refunds"]);
    let passage = ask(&shop, "does the importer retry?")[0]["text"].take();
    assert!(passage.as_str().is_some_and(|text| text.contains("three times") && text.len() < 400), "{passage}");
    for question in ["what is the weather on Mars?", "\"", "NEAR(* OR"] {
        assert_eq!(ask(&shop, question), json!([]), "{question}");
    }
}
