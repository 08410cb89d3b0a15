//! What a query finds, and in which order.

use serde_json::json;

use super::{brain, found, hits};
use crate::support::{fact, facts, with};

#[test]
fn a_word_is_found_by_its_forms_its_beginning_and_its_typos() {
    let texts = [
        ("deploy", "The deployment waits for a review"),
        ("bought", "We bought two licences for the children"),
        ("auth", "Authentication goes through PostgreSQL"),
        ("queue", "Kafka is our queue"),
        ("ticket", "Ticket 48213 is closed"),
        ("cafe", "Die Größe ist im Café begrenzt"),
        ("russian", "Очереди обрабатываются по одной"),
        ("hindi", "भुगतान पाँच दिन में होता है"),
    ];
    let sandbox = brain(&texts, &facts(20));
    for (id, queries) in [
        ("deploy", "deploying,deploymnet,deploment,depployment,deploynent,eeployment,edployment,REVIEWS"),
        ("bought", "buy,buying,child,license"),
        ("auth", "auth,postgres,authentification,athentication"),
        ("queue", "kafca,kafak,qeueu queue,ｋａｆｋａ"),
        ("cafe", "cafe,CAFÉ,cafe\u{301},größe"),
        ("russian", "очередь,ОЧЕРЕДИ,очреди"),
        ("hindi", "भुगतान"),
        ("", "48214,zebra,xyzzyplugh,mars,what is the weather?,what is the,*,,😀"),
    ] {
        queries.split(',').for_each(|query| assert_eq!(found(&sandbox, query, ""), id, "{query}"));
    }
}

#[test]
fn a_word_that_the_store_has_is_not_taken_for_a_typo() {
    let sandbox = brain(&[("house", "The house is red"), ("horse", "The horse is brown")], &[]);
    assert_eq!(found(&sandbox, "horse", ""), "horse");
}

#[test]
fn scripts_without_spaces_are_found_and_so_are_words_inside_them() {
    let texts = [
        ("kafka", "我们使用Kafka作为消息队列，因为它可以重放。"),
        ("cat", "我的猫叫咪咪。"),
        ("stripe", "決済にはストライプを使います。"),
        ("apple", "りんごが好きです。"),
        ("token", "인증은 토큰으로 처리합니다."),
        ("thai", "การคืนเงินใช้เวลาห้าวัน"),
        ("english", "Kafka keeps messages for a week"),
        ("smile", "That went splendidly🙂"),
    ];
    let sandbox = brain(&texts, &[]);
    for (ids, queries) in [
        ("kafka", "消息队列,为什么用这个消息队列？,重放"),
        ("cat", "猫,猫在哪里？,我的猫叫什么名字"),
        ("stripe", "決済はどうする？,ストライプ,決済について教えてください"),
        ("apple", "りんご"),
        ("token", "인증을 어떻게 하나요,토큰"),
        ("thai", "คืนเงิน"),
        ("smile", "splendidly,🙂"),
        ("english kafka", "kafka"),
        ("", "天气怎么样？,天気はどうですか,我的飞机"),
    ] {
        queries.split(',').for_each(|query| assert_eq!(found(&sandbox, query, ""), ids, "{query}"));
    }
    let alone = brain(&[("glued", "Redis负责缓存")], &[]);
    assert_eq!(found(&alone, "redis", ""), "glued");
}

#[test]
fn identifiers_file_summaries_and_names_in_code_are_found() {
    let file = json!({"id": "file", "identifier": "docs/q3", "memory_type": "file", "source_uri": "q3.csv",
        "byte_offset": 0, "byte_length": 9, "fact_summary": "Quarterly revenue by region 売上"});
    let more =
        [fact("named", "billing/refunds", "Five working days"), fact("other", "billing/invoices", "Monthly"), file];
    let texts = [
        ("mention", "Ask billing about refunds"),
        ("camel", "Call getUserById for that"),
        ("snake", "It is read in parse_config at the start"),
        ("loose", "We parse it, config"),
        ("code", "The gateway then answers with ERR-4021 to all"),
        ("codes", "ERR-77 hit 4021"),
    ];
    let sandbox = brain(&texts, &more);
    for (query, first) in [
        ("billing/refunds", "named"),
        ("what does billing/refunds say?", "named"),
        ("invoice", "other"),
        ("invocie", "other"),
        ("quartelry", "file"),
        ("revenues of each region", "file"),
        ("売上", "file"),
        ("getUserById", "camel"),
        ("get_user_by_id", "camel"),
        ("parseConfig", "snake"),
        ("where is parse_config?", "snake"),
        ("what is err-4021", "code"),
    ] {
        assert_eq!(found(&sandbox, query, "--top-k 1"), first, "{query}");
    }
    assert_eq!(hits(&sandbox, "revenue", "")[0]["content"], "Quarterly revenue by region 売上");
}

#[test]
fn importance_settles_near_ties_and_nothing_else() {
    let memory = |id, text, importance: f64| with(fact(id, "note", text), json!({"importance": importance}));
    let mut records = vec![
        memory("answer", "The staging database is rotated on Fridays", 0.0),
        memory("loud", "The database is large", 1.0),
        memory("short", "Invoices go out on Mondays", 0.1),
        memory("weighty", "Invoices go out on Wednesdays", 0.9),
    ];
    records.extend(facts(900));
    records[4]["importance"] = json!(1.0);
    let sandbox = brain(&[], &records);
    assert_eq!(found(&sandbox, "when is the staging database rotated?", ""), "answer loud");
    assert_eq!(found(&sandbox, "invoices", ""), "weighty short");
    assert_eq!(found(&sandbox, "brain", "--top-k 1"), "id-000000");
}

#[test]
fn a_word_that_most_memories_have_does_not_answer_a_question_about_something_else() {
    let sandbox = brain(&[("quote", "To be or not to be"), ("loose", "Be kind, or do not come to us")], &facts(200));
    assert_eq!(found(&sandbox, "which volcano does the brain like?", ""), "");
    assert_eq!(hits(&sandbox, "brain", "").len(), 5);
    assert_eq!(found(&sandbox, "to be or not to be", ""), "quote");
}

#[test]
fn a_commonplace_word_ranks_but_does_not_answer_a_question_about_something_else() {
    let texts =
        [("dogs", "Dogs are the best"), ("cello", "I took up the cello last year"), ("lesson", "A cello lesson")];
    let sandbox = brain(&texts, &facts(20));
    for (query, ids) in [
        ("what is the best mortgage rate?", ""),
        ("in which year did Rome burn?", ""),
        ("who is the best?", "dogs"),
        ("what happened last year?", "cello"),
        ("in which year was the cello bought?", "cello lesson"),
    ] {
        assert_eq!(found(&sandbox, query, ""), ids, "{query}");
    }
}

#[test]
fn a_long_question_does_without_the_words_that_fill_a_large_store_unless_it_has_no_others() {
    let [telling, unknown] = ["amber birch cedar dahlia elder fennel ginger", "q1 q2 q3 q4 q5 q6 q7"];
    let filler = "der die das und ist nicht";
    let mut records = Vec::from_iter((0..21_000).map(|n| fact(&format!("n{n}"), "note", &format!("{filler} {n}"))));
    records.push(fact("plants", "note", &format!("{telling} {filler}")));
    let sandbox = brain(&[], &records);
    let score = |query: &str| hits(&sandbox, query, "")[0]["score"].clone();
    assert_eq!(found(&sandbox, &format!("{filler} {telling}"), ""), "plants");
    assert_eq!(score(&format!("{filler} {telling} q1")), score(&format!("{telling} q1")));
    assert_ne!(score(&format!("{filler} {unknown} 17")), score(&format!("{unknown} 17")));
}

#[test]
fn a_query_is_only_text() {
    let sandbox = brain(&[("refund", "Refunds take five days"), ("other", "Deploys are quick")], &[]);
    let long = format!("refunds {}", "word ".repeat(20_000));
    let queries = "\"refunds|NOT refunds|refunds AND NEAR(x|fact_text:refunds*|^refunds|refunds 😀|{refunds}+%_\\";
    for query in queries.split('|').chain(["-refunds'; DROP TABLE memories; --", &long]) {
        assert_eq!(found(&sandbox, query, ""), "refund", "{query}");
    }
}

#[test]
fn a_long_page_is_found_by_its_section_and_answers_with_it() {
    let filler = |topic: &str| format!("## {topic}\n\n{}\n\n", "The office follows the usual rules here. ".repeat(25));
    let answer = "### Abroad\n\nKeep the receipts.\n\n```sh\n# claim\n```\n\nThe limit is 80 euros.";
    let page = format!("{}## Meals\n\n{answer}\n\n{}", filler("Desks").repeat(20), filler("Parking").repeat(20));
    let scattered = ["Meals", "Abroad", "Limit"].map(|topic| filler(topic).repeat(2)).concat();
    let others = [("partial", "The card has a limit abroad"), ("weak", "Meals are at noon")];
    let sandbox = brain(&[&[("page", page.as_str()), ("scattered", &scattered)], &others[..]].concat(), &facts(500));
    let hits = hits(&sandbox, "limit for meals abroad", "");
    assert_eq!((&hits[0]["memory_id"], &hits[0]["passage"]), (&json!("page"), &json!(answer)));
    assert_eq!(found(&sandbox, "limit for meals abroad", "--top-k 1"), "page");
    assert_eq!(found(&sandbox, "limit abroad", "--top-k 2"), "partial page");
}
