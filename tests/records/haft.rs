//! `import --from haft`, on made-up folders in each of its layouts.

use serde_json::json;

use super::desk::{Desk, each};
use crate::support::Run;

fn artifact(id: &str, kind: &str, more: &str, body: &str) -> String {
    format!("---\nid: {id}\nkind: {kind}\nversion: 1\n{more}\ncreated_at: 2026-01-02T10:00:00Z\n---\n\n{body}\n")
}

pub fn write_folder(desk: &Desk, folder: &str, project: &str) {
    let put = |name: &str, text: String| desk.write(&format!("{folder}/{name}"), text);
    let data = |value: serde_json::Value| format!("<!-- haft:structured_data\n{value:#}\nhaft:end -->");
    put("project.yaml", format!("id: {project}\nname: Shop\n"));
    put("workflow.md", "# Workflow\n".into());
    put("plans/one.md", artifact("plan-1", "Plan", "", "x"));
    let problem = "# Slow\n\n## Constraints\n\n- No servers\n\n## Acceptance\n\nUnder 1 s\n";
    put(
        "problems/prob-1.md",
        artifact(
            "prob-1",
            "ProblemCard",
            "status: addressed\ntitle: Cache: slow #1\nand more\ncontext: cache",
            problem,
        ),
    );
    let variants = "## Variants (2)\n\n### V1. By age\n\n**Strengths:**\n- Simple\n\n**Weakest link:** Hot keys\n\n### V2. By use\n";
    let based = "status: active\nlinks:\n  - ref: prob-1\n    type: based_on";
    put("solutions/sol-1.md", artifact("sol-1", "SolutionPortfolio", based, variants).replace('\n', "\r\n"));
    let decided = data(
        json!({"selected_title": "By age", "why_selected": "Simple", "implementation_footprint": {"files": ["src/cache.rs"]}}),
    );
    let links = "status: active\ntitle: Evict by age\nvalid_until: 2020-01-01\nlinks:\n  - ref: TS.cache.001\n    type: governs\n  - ref: sol-1\n    type: inspired_by\n  - ref: gone\n    type: based_on";
    put(
        "decisions/dec-1.md",
        artifact("dec-1", "DecisionRecord", links, &format!("**Selected:** By a...\n\n{decided}")),
    );
    put(
        "decisions/dec-2.md",
        artifact(
            "dec-2",
            "DecisionRecord",
            "status: pondering",
            "**Selected:** By use\n\n**Affected files:** a/**, b.rs",
        ),
    );
    let evidence = data(
        json!({"artifact_ref": "dec-1", "evidence": {"verdict": "refutes", "claim_scope": ["latency"], "valid_until": "2020-01-01"}}),
    );
    put(
        "evidence/evid-1.md",
        artifact(
            "evid-1",
            "EvidencePack",
            "links:\n  - ref: dec-1\n    type: evidence_for",
            &format!("# Too slow\n{evidence}"),
        ),
    );
    put(
        "notes/note-1.md",
        artifact("note-1", "Note", "status: active", "# \n\n## Rationale\n\nA hunch.\n\n## Anchors\n\n- about `dec-1`"),
    );
    let section = "# Spec\n\n## TS.cache.001 Fresh\n\n```yaml spec-section\nid: TS.cache.001\ntitle: Fresh\nstatus: draft\nterms: [entry]\n```\n\nEntries are fresh.\n";
    put("specs/target-system.md", section.into());
    put(
        "specs/term-map.md",
        "```yaml term-map\nentries:\n  - term: entry\n    definition: One value.\n    aliases: [slot]\n```\n".into(),
    );
}

#[test]
fn a_folder_keeps_its_kinds_bodies_links_and_statuses() {
    let desk = Desk::project();
    write_folder(&desk, ".haft", "qnt_1");
    let report = desk.does("import --from haft --db .haft");
    assert_eq!((&report["imported"], &report["not_imported"]), (&json!(10), &json!(2)));
    assert_eq!(each(&report["warnings"], "reason"), ["irregular_source", "dangling_link"]);

    let problem = desk.show("prob-1");
    assert_eq!(
        [&problem["title"], &problem["status"], &problem["acceptance"], &problem["about"][0]],
        ["Cache: slow #1", "addressed", "Under 1 s", "cache"]
    );
    assert!(problem["extra"]["haft_header"].as_str().unwrap().contains("and more"));
    assert!(desk.read(".haft/problems/prob-1.md").contains(problem["text"].as_str().unwrap()));
    assert_eq!(
        desk.show("sol-1")["approaches"],
        json!([{"name": "By age", "trade_offs": "Strengths: Simple.", "weakest_link": "Hot keys"}, {"name": "By use"}])
    );
    let decision = desk.show("dec-1");
    assert_eq!([&decision["chosen"], &decision["status"], &decision["scope"][0]], ["By age", "active", "src/cache.rs"]);
    assert_eq!(each(&decision["links"], "relation"), ["governs", "inspired_by", "based_on"]);
    assert_eq!(
        (desk.status("dec-2"), desk.show("dec-2")["scope"].take()),
        (json!("proposed"), json!(["a/**", "b.rs"]))
    );
    assert_eq!(each(&desk.show("evid-1")["links"], "relation"), ["evidence_for", "weakens"]);
    assert_eq!(
        [&desk.show("note-1")["title"], &desk.show("note-1")["links"][0]["to"], &desk.status("TS.cache.001")],
        ["A hunch.", "dec-1", "draft"]
    );
    assert_eq!(desk.asks("resolve", json!({"query": "slot"}))["result"]["entity"]["id"], "entry");
    let mut faults = desk.faults();
    faults.sort();
    assert_eq!(faults, ["dangling_link", "expired_evidence", "revisit_due"]);
}

#[test]
fn importing_again_follows_the_source_and_keeps_edits() {
    let desk = Desk::project();
    write_folder(&desk, ".haft", "qnt_1");
    assert_eq!(desk.does("import --from haft --db . --dry-run")["imported"], 10);
    assert_eq!(desk.titles(), [""; 0]);
    desk.does("import --from haft --db .");
    desk.edit(&desk.file("note-1"), "title: A hunch.", "title: Mine");
    desk.edit(".haft/decisions/dec-1.md", "status: active", "status: deprecated");
    let report = desk.does("import --from haft --db .haft");
    assert_eq!([&report["imported"], &report["updated"], &report["skipped_dupes"]], [1, 1, 9]);
    assert_eq!([desk.status("dec-1"), desk.show("note-1")["title"].take()], ["deprecated", "Mine"]);

    desk.edit(&desk.file("note-1"), "kind: note", "kind: half-edited");
    desk.denies("import --from haft --db .haft", "broken_record");
    assert!(desk.read(&desk.file("note-1")).contains("half-edited"));
}

#[test]
fn two_projects_keep_their_own_records_in_one_store() {
    let desk = Desk::bare();
    for (folder, project) in [("a", "qnt_1"), ("b", "qnt_2"), ("clone", "qnt_2"), ("a", "qnt_1")] {
        write_folder(&desk, folder, project);
        desk.edit(&format!("{folder}/notes/note-1.md"), "A hunch.", &format!("A hunch of {folder}."));
        desk.ok(&format!("import --from haft --db {folder} --target brain.db"));
    }
    assert_eq!(desk.does("record list --all").as_array().unwrap().len(), 14);
    assert_eq!(desk.show("note-1@qnt_2")["links"][0]["to"], "dec-1@qnt_2");
    assert_eq!(desk.show("note-1")["warnings"], json!([]));
}

#[test]
fn the_first_quint_layout_gives_drafts_and_a_broken_file_stops_the_import() {
    let desk = Desk::bare();
    desk.write(
        ".quint/knowledge/L1/redis.md",
        "---\ntype: hypothesis\nscope:\n  applies_to: reads\n---\n# Hypothesis: Redis\n",
    );
    desk.write(".quint/knowledge/invalid/cdn.md", "# Hypothesis: CDN\n");
    desk.write(".quint/decisions/DRR-1.md", "---\ntype: DRR\n---\n# Use Redis\n");
    desk.write(".quint/notes/cut.md", "---\nid: cut\n");
    assert_eq!(desk.refuses("import --from haft --db .quint --target brain.db", "invalid_record")["line"], 1);
    desk.ok("import --from haft --db .quint --target brain.db --skip-invalid");
    assert_eq!(
        [desk.status("redis"), desk.status("cdn"), desk.show("DRR-1")["kind"].take()],
        ["draft", "deprecated", "decision"]
    );

    desk.write("notes/one.md", "Hello\n");
    let wrong = Run::of(&mut desk.command("import --from haft --db notes --target other.db"));
    assert!(wrong.stderr.contains("use --from markdown"), "{wrong:?}");
}
