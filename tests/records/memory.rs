//! Entities, and `memory resolve`, `neighborhood` and `recall`.

use serde_json::{Value, json};

use super::desk::{Desk, each};

fn resolve(desk: &Desk, query: &str) -> (String, Value) {
    let mut reply = desk.asks("resolve", json!({"query": query}));
    (reply["result_kind"].as_str().unwrap().to_owned(), reply["result"].take())
}

fn facet<'a>(reply: &'a Value, name: &str) -> &'a Value {
    reply["result"]["facets"].as_array().unwrap().iter().find(|facet| facet["facet"] == name).unwrap()
}

#[test]
fn only_an_exact_id_or_alias_resolves() {
    for desk in Desk::both() {
        desk.does("entity add billing --label 'Billing service' --alias invoicing --reason 'the wiki'");
        assert_eq!(resolve(&desk, "billing").0, "exact_entity");
        let (kind, result) = resolve(&desk, "invoicing");
        assert_eq!(
            (kind.as_str(), &result["resolution_witnesses"][0]["provenance"]["reason"]),
            ("exact_entity", &json!("the wiki"))
        );
        for like in ["Billing", "Billing service", "biling", "invoicing team"] {
            let (kind, result) = resolve(&desk, like);
            assert_eq!(
                (kind.as_str(), &result["candidates"][0]["entity"]["id"]),
                ("entity_candidates", &json!("billing")),
                "{like}"
            );
        }
        desk.does("entity alias billing cafe\u{301}");
        assert_eq!([resolve(&desk, "caf\u{e9}").0, resolve(&desk, "cafe\u{301}").0], ["exact_entity"; 2]);
        assert_eq!(resolve(&desk, "shipping").0, "known_absent");
        assert_eq!(each(&desk.does("entity list"), "id"), ["billing"]);
    }
}

#[test]
fn an_ambiguous_alias_stays_unsettled_until_one_is_superseded() {
    for desk in Desk::both() {
        desk.does("entity add billing --alias pay");
        assert_eq!(each(&desk.does("entity add payroll --alias pay")["warnings"], "reason"), ["ambiguous_alias"]);
        let (kind, result) = resolve(&desk, "pay");
        assert_eq!(
            (kind.as_str(), &result["issues"][0]["entities"]),
            ("resolution_unsettled", &json!(["billing", "payroll"]))
        );
        assert_eq!(desk.asks("neighborhood", json!({"query": "pay"}))["result_kind"], "abstained");
        desk.denies("record add note x --about pay", "ambiguous_alias");

        let payroll = desk.does("entity alias payroll wages --supersedes pay --reason clash");
        assert_eq!([&payroll["aliases"][0], &payroll["alias_history"][0]["superseded"]["reason"]], ["wages", "clash"]);
        assert_eq!(resolve(&desk, "pay").1["entity"]["id"], "billing");
    }
}

#[test]
fn a_context_narrows_resolution() {
    let desk = Desk::bare();
    for line in [
        "account --context sales",
        "account --context auth",
        "order --context sales --alias it",
        "token --context auth --alias it",
    ] {
        desk.does(&format!("entity add {line}"));
    }
    assert_eq!([resolve(&desk, "account").0, resolve(&desk, "it").0], ["entity_candidates", "resolution_unsettled"]);
    assert_eq!(
        desk.asks("resolve", json!({"query": "it", "bounded_context_ref": "auth"}))["result"]["entity"]["id"],
        "token"
    );
}

#[test]
fn a_neighborhood_keeps_kinds_apart_and_says_what_it_left_out() {
    let desk = Desk::bare();
    desk.does("entity add queue");
    desk.does("entity add billing");
    let old = desk.add("decision Old --about queue");
    let made = desk.makes(&format!("supersede {old} --title Made --rationale 'A long and careful reason'"));
    desk.add("decision Guess --about queue --agent");
    desk.add(&format!("evidence Stale --supports {made} --use release --valid-until 2020-01-01"));
    let foreign = desk.add(&format!("note Elsewhere --about billing --link about:{made}"));
    (1..=3).for_each(|n| drop(desk.add(&format!("note {n} --about queue"))));

    let budget =
        json!({"max_items_per_facet": 2, "max_carrier_excerpt_characters": 12, "max_relation_paths_per_item": 1});
    let reply = desk.asks("neighborhood", json!({"query": "queue", "read_budget": budget}));
    let titles = |reply: &Value, name| each(&facet(reply, name)["items"], "title");
    assert_eq!(
        [titles(&reply, "decisions"), titles(&reply, "unresolved"), titles(&reply, "epistemes")],
        [&["Made"][..], &["Guess", "Stale"], &["3", "2"]]
    );
    let decision = &facet(&reply, "decisions")["items"][0];
    assert_eq!(
        [&decision["excerpt"], &decision["excerpt_omitted_characters"], &decision["relation_paths_omitted"]],
        [&json!("rationale: A"), &json!(24), &json!(2)]
    );
    assert_eq!(
        reply["result"]["left_out"],
        json!({"items": 1, "facets": [], "boundaries": 0, "beyond_depth": 0, "history": 1})
    );
    assert_eq!(each(&reply["result"]["boundaries"], "id"), [foreign]);

    let next = json!({"query": "queue", "cursor": facet(&reply, "epistemes")["coverage"]["cursor"]});
    assert_eq!(titles(&desk.asks("neighborhood", next.clone()), "epistemes"), ["1"]);
    let narrow = desk.asks(
        "neighborhood",
        json!({"entity_ref": "queue", "read_budget": {"max_facets": 1}, "view": {"include_history": true}}),
    );
    assert_eq!(
        (titles(&narrow, "decisions"), &narrow["result"]["left_out"]["items"]),
        (vec!["Made".into(), "Old".into()], &json!(6))
    );
    desk.add("note More");
    assert_eq!(desk.asks("neighborhood", next)["result_kind"], "retry_required");
}

#[test]
fn recall_stays_inside_its_entity() {
    for desk in Desk::both() {
        desk.does("entity add billing");
        for title in ["Refunds take five days", "Refund window is short", "Invoices are monthly", "退款需要五天"]
        {
            desk.add(&format!("note '{title}' --about billing"));
        }
        desk.add("note 'Refund window elsewhere'");
        let recall = |request| desk.asks("recall", request)["result"].take();
        let found = recall(json!({"entity_ref": "billing", "query": "refund \"window\" OR", "max_candidates": 1}));
        assert_eq!(each(&found["candidates"], "title"), ["Refund window is short"]);
        assert_eq!(found["candidate_set_coverage"], json!({"kind": "partial", "included": 1, "omitted_at_least": 1}));
        assert_eq!(recall(json!({"query": "refund"}))["candidate_set_coverage"]["included"], 3);
        assert_eq!(each(&recall(json!({"query": "五天"}))["candidates"], "title"), ["退款需要五天"]);
    }
}

#[test]
fn hafts_fuller_requests_are_accepted() {
    let desk = Desk::project();
    desk.does("entity add billing");
    desk.add("decision 'Refund in five days' --about billing");
    let mut request = json!({
        "contract_version": "haft.memory.v1", "action": "resolve", "basis": {"kind": "project_current"},
        "query": "billing", "max_candidates": 5, "bounded_context_ref": "shop",
    });
    let resolved = desk.asks("resolve", request.clone())["result"].take();
    request = json!({
        "contract_version": "haft.memory.v1", "action": "recall", "basis": resolved["snapshot_basis"],
        "entity_ref": resolved["entity"]["entity_ref"], "bounded_context_ref": "shop",
        "view": {"projection_profile_ref": "agent_orientation.v2", "detail": "standard", "include_history": false, "requested_facets": ["decisions", "work"]},
        "read_budget": {"max_facets": 2, "max_items_per_facet": 5, "max_relation_paths_per_item": 2, "max_carrier_excerpt_characters": 80, "max_provenance_depth": 1},
        "query": "refund", "candidate_budget": {"max_candidates": 3},
    });
    assert_eq!(each(&desk.asks("recall", request.clone())["result"]["candidates"], "kind"), ["decision"]);
    request["action"] = json!("neighborhood");
    assert_eq!(facet(&desk.asks("neighborhood", request.clone()), "work")["coverage"]["kind"], "not_applicable");
    desk.add("note Later");
    assert_eq!(desk.asks("neighborhood", request)["result_kind"], "retry_required");
}

#[test]
fn a_bad_request_names_its_path() {
    let desk = Desk::project();
    let requests = [
        (r#"{"qeury": "x"}"#, "$.qeury"),
        (r#"{"query": "x", "query": "y"}"#, "duplicate field `query`"),
        (r#"{"query": " x"}"#, "$.query"),
        (r#"{"query": "x", "read_budget": {"max_facets": 0}}"#, "$.read_budget.max_facets"),
        (r#"{"query": "x", "action": "recall"}"#, "$.action"),
        (r#"{"query": "x"} {}"#, "trailing"),
        (r#"["x"]"#, "one JSON object"),
        ("{}", "$.query"),
    ];
    for (request, words) in requests {
        desk.write("request.json", request);
        let message = desk.denies("memory resolve --input-file request.json", "invalid_request");
        assert!(message.contains(words), "{message}");
    }
}
