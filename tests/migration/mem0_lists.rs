//! JSON from Mem0's `get_all`: chains of pages, what it hides, and the Node client's spelling.

use std::ops::Range;

use serde_json::{Value, json};

use super::{EXPIRY, cell, command, import, texts};
use crate::support::{Sandbox, with};

fn item(user: &str, number: usize) -> Value {
    json!({"id": format!("{user}{number}"), "memory": format!("{user}{number}"), "user_id": user})
}

/// A page of a list of `count`, as the platform links it.
fn page(user: &str, numbers: Range<usize>, count: usize) -> Value {
    let (previous, next) = ((numbers.start > 0).then_some("url"), (numbers.end < count).then_some("url"));
    let results = Vec::from_iter(numbers.map(|number| item(user, number)));
    json!({"count": count, "previous": previous, "next": next, "results": results})
}

fn without(pages: &[Value], keys: &[&str]) -> Vec<Value> {
    let mut pages = pages.to_vec();
    pages.iter_mut().for_each(|page| page.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str())));
    pages
}

#[test]
fn no_list_with_a_gap_is_pruned_by() {
    let sandbox = Sandbox::new();
    let (ann, bo) = (|numbers| page("ann", numbers, 6), |numbers| page("bo", numbers, 6));
    sandbox.write_lines("all.json", &[ann(0..6), bo(0..6)]);
    import(&sandbox, "mem0 all.json");
    let overlapping = with(ann(2..5), json!({"next": null}));
    for pages in [
        vec![ann(0..3), bo(0..6)],
        vec![bo(0..6), ann(0..3)],
        vec![ann(0..3), bo(0..3), bo(3..6)],
        vec![ann(0..3), page("bo", 0..4, 4)],
        vec![ann(0..3), overlapping, bo(0..6)],
        vec![ann(0..2), ann(4..6), bo(0..6)],
        vec![ann(3..6), bo(0..6)],
    ] {
        for left_out in [&[][..], &["previous"], &["previous", "next"]] {
            let pages = without(&pages, left_out);
            for file in [pages.clone(), vec![json!(pages)]] {
                sandbox.write_lines("all.json", &file);
                sandbox.refuses(&command("mem0 all.json --prune"), "prune_refused");
            }
        }
    }
    for pages in [[ann(0..3), bo(0..6)], [ann(3..6), bo(0..6)]] {
        sandbox.write_lines("all.json", &without(&pages, &["count"]));
        sandbox.refuses(&command("mem0 all.json --prune"), "prune_refused");
    }
    assert_eq!(texts(&sandbox, "t.db").len(), 12);

    let whole = [ann(0..4), ann(3..6), page("bo", 0..3, 5), page("bo", 3..5, 5), page("cy", 0..0, 0)];
    for left_out in [&[][..], &["previous"], &["previous", "next"], &["count"]] {
        sandbox.write_lines("all.json", &without(&whole, left_out));
        assert_eq!(import(&sandbox, "mem0 all.json --prune --dry-run"), "skipped_dupes=12 pruned=1");
    }
}

#[test]
fn a_users_list_that_ends_at_the_default_limit_is_noticed_among_others() {
    let sandbox = Sandbox::new();
    let list = |user: &str, count| Vec::from_iter((0..count).map(|number| item(user, number)));
    sandbox.write_lines("all.json", &[json!([list("ann", 25), list("bo", 3)].concat())]);
    import(&sandbox, "mem0 all.json");
    let (ann, bo) = (list("ann", 20), list("bo", 3));
    let joined = [ann.clone(), bo.clone()].concat();
    for file in [vec![json!(ann), json!(bo)], vec![json!([ann, bo])], vec![json!({"results": joined})], joined] {
        sandbox.write_lines("all.json", &file);
        sandbox.refuses(&command("mem0 all.json --prune"), "prune_refused");
    }
    sandbox.write_lines("all.json", &[list("ann", 21), bo].concat());
    assert_eq!(import(&sandbox, "mem0 all.json --prune"), "skipped_dupes=24 pruned=4");
}

#[test]
fn an_expired_memory_that_get_all_hides_is_not_gone() {
    let sandbox = Sandbox::new();
    let until = |number, day: &str| with(item("ann", number), json!({"expiration_date": day}));
    let items = [
        item("ann", 0),
        until(1, "2020-01-01"),
        until(2, "2020-01-01"),
        until(3, "2020-01-01"),
        until(4, "2999-01-01"),
    ];
    let import_first = |count: usize, flag: &str| {
        sandbox.write_lines("all.json", &[json!({"results": items[..count]})]);
        import(&sandbox, &format!("mem0 all.json {flag}"))
    };
    import_first(5, "");
    assert_eq!(import_first(1, "--prune"), "skipped_dupes=1 pruned=1");
    // A list that has one expired memory hides none.
    assert_eq!(import_first(3, "--prune"), "skipped_dupes=3 pruned=1");
    assert_eq!(import_first(1, "--prune-all"), "skipped_dupes=1 pruned=2");
}

#[test]
fn the_node_clients_list_gives_the_same_records_as_pythons() {
    let sandbox = Sandbox::new();
    let both = json!({"id": "1", "memory": "old", "metadata": {"ownKey": 1}});
    let python = json!({"user_id": "ann", "agent_id": "a", "app_id": "b", "session_id": "c", "replaced_by": "2",
        "created_at": "2024-01-01T00:00:00Z", "expiration_date": "2030-01-01T12:00:00Z"});
    let node = json!({"userId": "ann", "agentId": "a", "appId": "b", "sessionId": "c", "replacedBy": "2",
        "createdAt": "2024-01-01T00:00:00Z", "expirationDate": "2030-01-01T12:00:00Z", "replaced_by": null});
    let current = json!({"id": "2", "memory": "new", "replacedBy": null});
    sandbox.write_lines("all.json", &[json!([with(both.clone(), node), current])]);
    import(&sandbox, "mem0 all.json");
    let fields = format!("concat_ws('|', namespace, promotion_state, {EXPIRY}, metadata_json)");
    assert_eq!(cell(&sandbox, "old", &fields), r#"ann|ARCHIVED|2030-01-01 12:00:00|{"ownKey": 1}"#);
    assert_eq!(cell(&sandbox, "new", "promotion_state"), "HOT");
    sandbox.write_lines("all.json", &[json!([with(both, python), current])]);
    assert_eq!(import(&sandbox, "mem0 all.json"), "skipped_dupes=2");
}
