//! Words outside the full-text index, and results that depend on nothing but the selected memories.

use serde_json::json;

use super::{brain, found, hits};
use crate::support::{fact, with};

#[test]
fn a_summary_tag_title_or_alias_finds_its_memory() {
    let labelled = |id, labels| with(fact(id, "note", &format!("Install WireGuard, step {id}")), labels);
    let sandbox = brain(
        &[],
        &[
            labelled("a", json!({"fact_summary": "VPN setup"})),
            labelled("b", json!({"tags": ["networking", "Zürich"]})),
            labelled("c", json!({"metadata": {"Title": "Tunnels", "aliases": ["remote access"], "owner": "ops"}})),
            labelled("d", json!({"metadata": {"okf": {"title": "Gateways"}}})),
        ],
    );
    let expected = [
        ("VPN setup", "a"),
        ("networks", "b"),
        ("zurich", "b"),
        ("tunnel", "c"),
        ("remote access", "c"),
        ("gateway", "d"),
        ("ops", ""),
    ];
    for (query, id) in expected {
        assert_eq!(found(&sandbox, query, ""), id, "{query}");
    }
}

#[test]
fn c_and_its_namesakes_are_different_words() {
    let sandbox =
        brain(&[("cpp", "Written in C++17."), ("sharp", "Written in (c#)."), ("c", "Take vitamin C, issue #3.")], &[]);
    for (query, id) in [("C++", "cpp"), ("who knows c++?", "cpp"), ("C#", "sharp"), ("C", "c"), ("F#", "")] {
        assert_eq!(found(&sandbox, query, ""), id, "{query}");
    }
}

#[test]
fn strokes_and_stacked_accents_are_ignored_both_ways() {
    let pairs = [("Łódź", "Lodz"), ("Nẵng", "Nang"), ("Tromsø", "Tromso"), ("Straße", "strasse"), ("Ærø", "Aero")];
    for [written, typed] in
        pairs.into_iter().flat_map(|(marked, plain)| [[marked, plain], [plain, marked], [marked, marked]])
    {
        let sandbox = brain(&[("place", &format!("We met in {written}."))], &[]);
        assert_eq!(found(&sandbox, typed, ""), "place", "{typed} for {written}");
    }
}

#[test]
fn vowel_signs_count_and_endings_may_differ() {
    let sandbox = brain(
        &[("lentils", "दाल में नमक कम है"), ("heart", "दिल की जाँच"), ("work", "काम पूरा हुआ"), ("boys", "लड़के खेल रहे")],
        &[],
    );
    for (query, id) in [("दिल", "heart"), ("दाल", "lentils"), ("काम", "work"), ("कम", "lentils"), ("लड़का", "boys")]
    {
        assert_eq!(found(&sandbox, query, ""), id, "{query}");
    }
}

#[test]
fn a_long_text_is_cut_where_the_words_are() {
    let text =
        ["Welcome to the firm. ".repeat(80), "Parental leave lasts a year. ".into(), "Be kind. ".repeat(80)].concat();
    let sandbox = brain(&[("handbook", &text)], &[]);
    let content = |query| hits(&sandbox, query, "--max-chars 40")[0]["content"].clone();
    assert_eq!(content("parental leave"), "…Parental leave lasts a year. Be kind. B");
    assert_eq!(content("welcome"), text[..40]);
    assert!(sandbox.run("search parental --db brain.db").stdout.len() < 900);
}

#[test]
fn another_tenant_changes_no_hit_and_no_score() {
    let of = |namespace: &str, id: &str, text: &str| with(fact(id, "note", text), json!({"namespace": namespace}));
    let sandbox = brain(
        &[],
        &[of("own", "sso", "Uses authentication by SSO"), of("own", "deploy", "The deployment is on Friday")],
    );
    let ask = || ["auth", "deploymnet", "friday SSO"].map(|query| hits(&sandbox, query, "--namespace own"));
    let before = ask();
    let others = (0..60).map(|n| {
        of("other", &n.to_string(), &format!("auth authaa{} deploymnet friday, and a long text", "b".repeat(n)))
    });
    sandbox.store("brain.db", &Vec::from_iter(others));
    assert!(before.iter().all(|hits| !hits.is_empty()));
    assert_eq!(ask(), before);
}

#[test]
fn among_thousands_of_ties_the_newest_win_in_any_order_of_rows() {
    let build = |n: usize| {
        let created_at = format!("2026-01-01T00:{:02}:00Z", n * 7 % 60);
        with(fact(&format!("{n:04}"), "status", &format!("Deploy of build {n:04}")), json!({"created_at": created_at}))
    };
    for records in [Vec::from_iter((0..2500).map(build)), Vec::from_iter((0..2500).rev().map(build))] {
        assert_eq!(found(&brain(&[], &records), "deploy", "--top-k 3"), "0017 0077 0137");
    }
}
