//! `ask`.

use serde_json::json;

use super::each;
use super::shop::Shop;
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

fn shop_with(turns: &[(&str, &str)]) -> Shop {
    let shop = Shop::new();
    shop.codex("codex-1", turns);
    shop.ok("save");
    shop
}

#[test]
fn the_subject_of_a_question_counts_and_the_words_for_deciding_do_not() {
    let shop = shop_with(&[
        ("Set up the formatter", "We decided to use tabs. We decided to wrap lines at 100. Both are in the formatter."),
        ("Speed up the cart page", "The cart now lives in Redis, since it expires keys by itself."),
        ("Pick a queue for emails", "I chose SQS. It is managed."),
    ]);
    assert_eq!(each(&ask(&shop, "Why did we decide to use Redis?"), "kind"), ["reply"]);
    assert_eq!(each(&ask(&shop, "why SQS"), "text"), ["I chose SQS", "I chose SQS. It is managed."]);
    assert_eq!(each(&ask(&shop, "What have we decided so far?"), "kind"), ["decision"; 3]);
    shop.refuses("ask SQS --name typo", "nothing_saved");
}

#[test]
fn questions_are_answered_in_any_script() {
    let long = format!("{0}我们使用Kafka作为消息队列，因为它可以重放。{0}", "今天的构建没有问题。".repeat(60));
    let shop = shop_with(&[
        ("Explain the first part", &long),
        ("Explain the second part", "Очереди обрабатываются по одной."),
        ("Explain the third part", "決済にはストライプを使います。"),
        ("Explain the fourth part", "인증은 토큰으로 처리합니다."),
        ("Explain the fifth part", "Die Größe ist im Café begrenzt."),
    ]);
    for (question, answer) in [
        ("为什么用这个消息队列？", "可以重放"),
        ("why kafka?", "可以重放"),
        ("как работает очередь?", "по одной"),
        ("決済は何を使う？", "ストライプ"),
        ("인증을 어떻게 하나요", "토큰"),
        ("größe cafe", "begrenzt"),
    ] {
        let found = ask(&shop, question);
        assert!(
            found[0]["text"].as_str().is_some_and(|text| text.contains(answer) && text.len() < 400),
            "{question}: {found}"
        );
    }
}
