//! Which memories a search looks at, and how much of them it returns.

use serde_json::json;

use super::{brain, found, hits};
use crate::support::{fact, facts, with};

#[test]
fn namespace_tag_kind_ttl_and_archive_narrow_a_search() {
    let memory = |id, more| with(fact(id, id, "Refunds take days"), more);
    let file =
        json!({"memory_type": "file", "fact_text": "", "fact_summary": "Refunds", "source_uri": "a", "byte_length": 1});
    let records = [
        memory("a", json!({"namespace": "support", "tags": ["eu", "policy"]})),
        memory("b", json!({"namespace": "eng", "tags": ["eu"], "ttl_seconds": 9_999_999_999_i64})),
        memory("c", file),
        memory("expired", json!({"ttl_seconds": 60, "created_at": "2020-01-01 00:00:00+0200"})),
        memory("archived", json!({"promotion_state": "ARCHIVED"})),
    ];
    let sandbox = brain(&[], &records);
    sandbox.sql("brain.db", "UPDATE memories SET tags = 'not json' WHERE id = 'c'");
    for (flags, ids) in [
        ("", "c a b"),
        ("--namespace support", "a"),
        ("--namespace support --namespace eng", "a b"),
        ("--tag eu", "a b"),
        ("--tag eu --tag policy", "a"),
        ("--tag e", ""),
        ("--kind file", "c"),
        ("--kind fact --top-k 1", "a"),
        ("--identifier b", "b"),
    ] {
        assert_eq!(found(&sandbox, "refund", flags), ids, "{flags}");
    }
}

#[test]
fn a_small_namespace_is_found_behind_thousands_of_better_matches() {
    let own =
        with(fact("own", "x", "a brain, among many more words than the others have"), json!({"namespace": "mine"}));
    let sandbox = brain(&[], &[vec![own], facts(9000)].concat());
    assert_eq!(found(&sandbox, "fact number of the brain", "--namespace mine"), "own");
}

#[test]
fn max_chars_is_one_budget_of_characters_for_all_hits() {
    let sandbox = brain(&[("a", "café één"), ("b", "café deux!"), ("c", "café troisième")], &[]);
    let contents = |most| {
        Vec::from_iter(
            hits(&sandbox, "cafe", &format!("--max-chars {most}")).into_iter().map(|mut hit| hit["content"].take()),
        )
    };
    assert_eq!(contents(12), ["café één", "café"]);
    assert_eq!(contents(8), ["café één"]);
    assert_eq!(contents(99).len(), 3);
}

#[test]
fn a_restored_store_ranks_as_its_source_does() {
    let mut records = facts(300);
    records.reverse();
    let sandbox = brain(&[], &records);
    let before = hits(&sandbox, "fact 17 of the brain", "--top-k 20");
    sandbox.ok("snapshot --db brain.db --file backup --package");
    sandbox.ok("hydrate --file backup --db restored.db");
    std::fs::rename(sandbox.path("restored.db"), sandbox.path("brain.db")).unwrap();
    assert_eq!(hits(&sandbox, "fact 17 of the brain", "--top-k 20"), before);
}

#[test]
fn a_typed_record_that_no_longer_holds_says_so_and_comes_after_its_successor() {
    let sandbox = brain(&[("plain", "Caching is hard")], &[]);
    let old = sandbox.ok("record add decision --db brain.db --chosen Caching --rationale speed")["id"].take();
    let successor = "--db brain.db --chosen Memcached --rationale it-is-a-simpler-way-of-caching-things";
    let new = sandbox.ok(&format!("record supersede {} {successor}", old.as_str().unwrap()))["id"].take();
    let decisions = hits(&sandbox, "caching", "--kind decision");
    assert_eq!(
        Vec::from_iter(decisions.iter().map(|hit| (&hit["memory_id"], hit["current"] == true))),
        [(&new, true), (&old, false)]
    );
    assert!(decisions[1]["content"].as_str().unwrap().starts_with("[superseded decision] Caching"));
    assert_eq!(found(&sandbox, "caching", "--kind fact"), "plain");
    assert_eq!(sandbox.run("search caching --db brain.db --kind decisions").code, Some(2));
}
