//! The files of `inspect --html` and `log --html`. `tests/browser/` opens them in Chromium.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::projects::shop::{GOAL, Shop};
use crate::support::{Sandbox, fact, with};

const HOSTILE: &str = "</noscript><script>alert(1)</script>\"'";

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777
}

#[test]
fn the_page_of_a_namespace_says_nothing_of_another() {
    let sandbox = Sandbox::new();
    let theirs = json!({"namespace": "rival", "source": "rival-crm", "tags": ["rival-tag"]});
    let records =
        [with(fact("a", "billing", "By card"), json!({"namespace": "acme"})), with(fact("rival-id", "b", "c"), theirs)];
    sandbox.store("rival-and-acme.db", &records);
    sandbox.sql("rival-and-acme.db", "UPDATE memories SET fact_text = 'stale' WHERE id = 'rival-id'");
    assert_eq!(sandbox.ok("inspect rival-and-acme.db --namespace acme --html acme.html")["record_count"], 1);
    let page = sandbox.read("acme.html");
    assert!(page.contains("By card") && !page.contains("rival"));
    sandbox.refuses("inspect rival-and-acme.db --namespace amce --html other.html", "empty_filter");
}

#[test]
fn stored_text_is_no_markup() {
    let sandbox = Sandbox::new();
    let more = json!({"namespace": HOSTILE, "source": HOSTILE, "tags": [HOSTILE], "metadata": {HOSTILE: HOSTILE}});
    sandbox.store("brain.db", &[with(fact(HOSTILE, HOSTILE, HOSTILE), more), fact("b", "other", "text")]);
    sandbox.ok("inspect brain.db --html page.html");
    let page = sandbox.read("page.html");
    assert_eq!(["<script>", "</noscript>"].map(|tag| page.matches(tag).count()), [1, 1]);
    assert!(page.matches("alert(1)").count() > 7);
}

#[test]
fn a_page_is_no_more_readable_than_its_source_and_replaces_only_a_page() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("a", "drink", "tea")]);
    fs::set_permissions(sandbox.path("brain.db"), fs::Permissions::from_mode(0o600)).unwrap();
    (0..2).for_each(|_| drop(sandbox.ok("inspect brain.db --html page.html")));
    assert_eq!(mode(&sandbox, "page.html"), 0o600);

    sandbox.ok("snapshot --db brain.db --file package --package");
    sandbox.write("index.html", "<!doctype html>");
    for occupied in ["brain.db", "index.html", "package"] {
        sandbox.refuses(&format!("inspect brain.db --html {occupied}"), "output_occupied");
    }
    sandbox.edit("package/memories.jsonl", "tea", "tee");
    assert!(
        sandbox.run("inspect package --html damaged.html").code == Some(1) && !sandbox.path("damaged.html").exists()
    );
}

#[test]
fn the_page_of_a_project_has_its_tasks_sessions_and_what_waits() {
    let shop = Shop::new();
    shop.ok("log --html empty.html");
    shop.stops("s1", &shop.half_done());
    let problem = shop.ok("record add problem Lost-jobs")["id"].take();
    shop.ok(&format!(
        "record add decision --agent --chosen SQS --rationale managed --based-on {}",
        problem.as_str().unwrap()
    ));
    shop.ok("log --html page.html");
    let page = shop.read("page.html");
    assert_eq!((page.matches(GOAL).count(), page.matches("<foreignObject").count()), (3, 2));
    assert!(page.contains("decision · waiting") && page.contains("checks: failed"));
    assert_eq!(mode(&shop, "page.html"), 0o600);
}
