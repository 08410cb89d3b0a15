//! Hydrating a handoff happens once, and all or nothing.

use serde_json::json;

use super::transcripts::{export, turn};
use super::{each, prepare};
use crate::support::{Sandbox, fact, facts};

const LIVE: &str =
    "SELECT identifier FROM memories WHERE promotion_state != 'ARCHIVED' AND source = 'handoff' ORDER BY 1";

fn prepare_goal(sandbox: &Sandbox, label: &str, goal: &str) {
    let memory = json!({"type": "memory_item", "identifier": "refunds", "fact": "Refunds take five days."});
    export(sandbox, label, &[turn("user", goal), memory]);
    prepare(sandbox, "export", "");
}

#[test]
fn a_handoff_is_stored_once_with_its_ledger_row_and_event() {
    for is_new_store in [true, false] {
        let sandbox = Sandbox::new();
        if !is_new_store {
            sandbox.store("db", &facts(3));
            sandbox.sql("db", "DROP TABLE handoff_ledger; PRAGMA user_version = 4");
        }
        prepare_goal(&sandbox, "shop", "Migrate the zeppelin tables");
        let report = sandbox.ok("handoff hydrate out --db db");
        assert_eq!((&report["loaded"], &report["already_applied"]), (&json!(2), &json!(false)));
        assert_eq!(sandbox.ok("search zeppelin --db db")[0]["identifier"], "handoff/shop/resume-brief");
        assert_eq!(
            sandbox.column("db", "SELECT package_id FROM handoff_ledger"),
            [report["package_id"].as_str().unwrap()]
        );
        assert_eq!(
            sandbox.column("db", "SELECT event_type || (payload_json ->> 'loaded') FROM events"),
            ["handoff.applied2"]
        );

        sandbox.sql("db", "DELETE FROM memories WHERE identifier = 'refunds'");
        let before = sandbox.files();
        assert_eq!(sandbox.ok("handoff hydrate out --db db")["already_applied"], true);
        assert_eq!(sandbox.files(), before);
        sandbox.assert_sound("db");
    }
}

#[test]
fn a_brief_archives_the_earlier_ones_of_its_label_only() {
    let sandbox = Sandbox::new();
    for (label, goal) in [("shop", "Paint the zeppelin"), ("blog", "Write a post"), ("shop", "Sell the submarine")] {
        prepare_goal(&sandbox, label, goal);
        sandbox.ok("handoff hydrate out --db db");
    }
    assert_eq!(sandbox.column("db", LIVE), ["handoff/blog/resume-brief", "handoff/shop/resume-brief"]);
    let finds = |word: &str| each(&sandbox.ok(&format!("search {word} --db db")), "content").concat().contains(word);
    assert!(finds("submarine") && !finds("zeppelin"));
    sandbox.assert_sound("db");
}

#[test]
fn a_failure_at_any_step_leaves_the_store_as_it_was() {
    let sandbox = Sandbox::new();
    prepare_goal(&sandbox, "shop", "Paint the zeppelin");
    sandbox.ok("handoff hydrate out --db db");
    prepare_goal(&sandbox, "shop", "Sell the submarine");
    for table in ["memories", "handoff_ledger", "events"] {
        sandbox
            .sql("db", &format!("CREATE TRIGGER fault BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'no'); END"));
        sandbox.refuses("handoff hydrate out --db db", "invalid_record");
        sandbox.sql("db", "DROP TRIGGER fault");
    }
    let taken = sandbox.read_json("out/memories.jsonl")["id"].take();
    sandbox.store("other", &[fact(taken.as_str().unwrap(), "mine", "Something else")]);
    sandbox.refuses("handoff hydrate out --db other", "id_conflict");
}

#[test]
fn v7_a_brief_that_is_not_listed_is_not_hydrated() {
    let sandbox = Sandbox::new();
    let cases = hotmem::conformance::reader_cases();
    let case = cases.iter().find(|case| case.name == "handoff-v1/valid/unlisted-brief").unwrap();
    case.write_to(&sandbox.path("")).unwrap();
    assert!(sandbox.path("package/resume-brief.json").exists());
    assert_eq!(sandbox.ok("handoff hydrate package --db db")["brief"], json!(null));
    assert_eq!(sandbox.column("db", LIVE), [""; 0]);
}
