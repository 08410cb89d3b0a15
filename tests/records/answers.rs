//! Typed records in `ask`, across projects, and the scope that `init` takes.

use serde_json::json;

use super::desk::{Desk, each};
use crate::support::Run;

#[test]
fn an_answer_says_each_hits_kind_and_whether_it_holds() {
    let desk = Desk::project();
    let old = desk.add("decision 'Queue in SQS'");
    let new = desk.makes(&format!("supersede {old} --title 'Queue in Postgres'"));
    let guess = desk.add("decision 'Queue in Redis' --agent");
    let evidence =
        desk.add(&format!("evidence 'The queue lost none' --supports {new} --use release --valid-until 2020-01-01"));
    let answer = desk.does("ask queue");
    let hit = |id: &str| {
        let hit = answer.as_array().unwrap().iter().find(|hit| hit["id"] == id).unwrap();
        json!([hit["kind"], hit["status"], hit["current"], hit["superseded_by"]])
    };
    assert_eq!(hit(&new), json!(["decision", "active", true, null]));
    assert_eq!(hit(&old), json!(["decision", "superseded", false, [new]]));
    assert_eq!(hit(&guess), json!(["decision", "proposed", false, null]));
    assert_eq!(hit(&evidence), json!(["evidence", "active", false, null]));
    assert_eq!(each(&desk.does("ask 'what did we decide?'"), "id"), [new.as_str(), &guess]);
    assert!(desk.run("ask SQS").stdout.contains(&format!("not current: superseded by {new}")));
}

#[test]
#[ignore = "needs git"]
fn an_answer_brings_in_the_decisions_that_govern_the_files_being_edited() {
    let desk = Desk::project();
    desk.git("init -q");
    desk.write("src/tax.rs", "fn rate() {}\n");
    let old = desk.add("decision 'Round down'");
    let spec = desk.add(&format!("specification Rounding --based-on {old}"));
    desk.add(&format!("code_link --file src/tax.rs --implements {spec}"));
    let rounding = desk.makes(&format!("supersede {old} --title 'Round to even'"));
    let pages = desk.add("decision 'No frameworks' --scope 'web/**/*.js'");
    desk.commit();
    assert_eq!(desk.does("ask zebra"), json!([]));
    assert_eq!(desk.does("ask 'zebra (web/x.js)?'")[0]["governs"], json!(["web/x.js"]));

    desk.write("src/tax.rs", "fn rate() { 1 }\n");
    desk.write("web/new/page.js", "");
    assert_eq!(each(&desk.does("ask zebra"), "id"), [pages, rounding]);
}

#[test]
fn a_path_is_the_same_from_any_folder() {
    let desk = Desk::project();
    desk.write("src/queue/mod.rs", "");
    let root = desk.path("");
    let whole = format!("{}/src/queue", root.display());
    let scopes =
        format!("--scope queue --scope queue/**/*.rs --scope '{whole}' --scope src --scope /api/v1 --scope jobs");
    let made = Run::of(desk.prepare(&format!("record add decision SQS {scopes}")).current_dir(root.join("src")));
    assert_eq!(made.json()["scope"], json!(["src/queue", "src/queue/**/*.rs", "src/queue", "src", "/api/v1", "jobs"]));
    for path in [&format!("{whole}/mod.rs"), "src/queue/mod.rs:12:5", "`./src/queue/mod.rs`."] {
        assert_eq!(desk.does(&format!("ask 'zebra {path}'"))[0]["governs"], json!(["src/queue/mod.rs"]), "{path}");
    }
}

#[test]
fn all_projects_are_asked_through_a_small_index_that_stays_current() {
    let desk = Desk::project();
    let own = desk.add("decision 'Queue in SQS' --text 'A private walrus'");
    desk.add("note 'The queue is slow'");
    desk.write("../other/.hotmem/records/theirs.md", "---\nid: theirs\nkind: decision\ntitle: Queue in Kafka\n---\n");
    let inside = |folder: &str, line: &str| Run::of(desk.prepare(line).current_dir(desk.path(folder))).json();
    inside("../other", "record list");
    let ask = |question: &str| {
        let mut found = each(&inside("../tmp", &format!("ask --all-projects {question}")), "text");
        found.sort();
        found
    };
    assert_eq!(ask("queue"), ["Queue in Kafka", "Queue in SQS"]);
    assert_eq!(ask("walrus"), [""; 0]);
    let theirs = &desk.does("ask --all-projects kafka")[0];
    assert!(theirs["project"].as_str().unwrap().ends_with("other") && theirs["current"] == false);

    desk.write(&desk.file(&own), desk.read(&desk.file(&own)).replace("SQS", "NATS"));
    std::fs::remove_dir_all(desk.path("../other")).unwrap();
    assert_eq!(ask("queue"), ["Queue in NATS"]);
}

#[test]
fn init_asks_only_where_a_repository_holds_several_projects() {
    let desk = Desk::bare();
    for name in [".git/HEAD", "apps/web/package.json", "docs/package.json"] {
        desk.write(name, "");
    }
    assert_eq!(hotmem::projects::Project::scopes(desk.path("apps")).unwrap().len(), 0);
    desk.write("api/go.mod", "");
    let init = |folder: &str| Run::of(desk.command("init --consent yes").current_dir(desk.path(folder)));
    // Consent that is given inside one project is not taken for all.
    let inside = init("api");
    assert!(inside.code == Some(1) && inside.stderr.contains("api, apps/web"), "{inside:?}");
    assert!(desk.ok("init --consent yes --scope api")["project"].as_str().unwrap().ends_with("/api"));
    let (first, again) = (init("."), init("."));
    assert!(first.stdout.contains("/work, ") && first.stderr.contains("api, apps/web"), "{first:?}");
    assert_eq!((first.code, again.code, again.stderr.as_str()), (Some(0), Some(0), ""));
}
