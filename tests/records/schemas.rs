//! What is written and answered fits the published schemas.

use serde_json::{Value, json};

use super::desk::Desk;

fn schema(desk: &Desk, part: &str) -> jsonschema::Validator {
    jsonschema::validator_for(&desk.ok(&format!("conformance schema typed-records-v1-{part}"))).unwrap()
}

#[test]
fn rows_requests_and_replies_fit_their_schemas() {
    let desk = Desk::bare();
    super::haft::write_folder(&desk, ".haft", "qnt_1");
    desk.ok("import --from haft --db .haft --target brain.db");
    let proposal = desk.add("decision New --agent --about cache");
    for line in [
        &format!("record link {proposal} selects sol-1"),
        &format!("record confirm {proposal}"),
        &format!("record add code_link --file .haft/workflow.md --implements {proposal}"),
        "record retire note-1",
        "record model --use 1",
        "entity add other --alias slot",
    ] {
        desk.does(line);
    }
    let metadata = schema(&desk, "metadata");
    for row in desk.column("brain.db", "SELECT metadata_json FROM memories") {
        let mut row: Value = serde_json::from_str(&row).unwrap();
        metadata.validate(&row).unwrap();
        row.as_object_mut().unwrap().values_mut().for_each(|typed| typed["by"] = json!("nobody"));
        assert!(!metadata.is_valid(&row));
    }

    let (requests, replies) = (schema(&desk, "request"), schema(&desk, "reply"));
    let stale = json!({"kind": "exact_project", "type_env_digest": "", "graph_revision": 1});
    let cases = [
        ("resolve", json!({"query": "cache"}), "exact_entity"),
        ("resolve", json!({"query": "Cache"}), "entity_candidates"),
        ("resolve", json!({"query": "zebra"}), "known_absent"),
        ("resolve", json!({"query": "slot"}), "resolution_unsettled"),
        ("resolve", json!({"query": "cache", "basis": stale}), "retry_required"),
        ("neighborhood", json!({"entity_ref": "dec-1"}), "exact_neighborhood"),
        ("neighborhood", json!({"entity_ref": {"reference_id": "zebra"}}), "abstained"),
        ("recall", json!({"query": "age"}), "scoped_memory_candidate_set"),
    ];
    for (action, request, kind) in cases {
        requests.validate(&request).unwrap();
        let mut reply = desk.asks(action, request);
        assert_eq!(reply["result_kind"], kind);
        replies.validate(&reply).unwrap();
        reply["result"] = json!({"snapshot_basis": reply["result"]["snapshot_basis"]});
        assert!(!replies.is_valid(&reply));
    }
}
