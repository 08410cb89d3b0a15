//! Kinds, relations, succession, and whose a decision is.

use hotmem::records::{Link, RecordKind, Records, Relation};
use hotmem::{Control, Reason};
use serde_json::json;

use super::desk::{Desk, each};
use crate::support::Run;

/// One record of each kind, in the order of [`RecordKind::ALL`].
fn one_of_each(desk: &Desk) -> Vec<String> {
    desk.write("queue.rs", "fn push() {}\n");
    let problem = desk.add("problem 'Jobs are lost' --constraint 'No new servers' --acceptance 'None is lost'");
    let others = [
        "options Queues --option SQS --option Redis --weakest-link 'Redis: memory' --trade-off managed --trade-off quick",
        "decision --chosen SQS --rationale 'It is managed' --revisit 'Costs double'",
        "specification 'A job runs at least once'",
        &format!("evidence 'Three were lost' --supports {problem} --use triage"),
        "--kind note 'It may be the network'",
        "code_link --file queue.rs --symbol push",
    ];
    [problem.clone()].into_iter().chain(others.map(|line| desk.add(line))).collect()
}

#[test]
fn each_kind_keeps_what_it_says() {
    for desk in Desk::both() {
        let ids = one_of_each(&desk);
        let kinds = ["code_link", "note", "evidence", "specification", "decision", "options", "problem"];
        assert_eq!(each(&desk.does("record list"), "kind"), kinds);
        assert_eq!(desk.show(&ids[0])["constraints"], json!(["No new servers"]));
        let approaches = json!([{"name": "SQS", "trade_offs": "managed"}, {"name": "Redis", "trade_offs": "quick", "weakest_link": "memory"}]);
        assert_eq!(desk.show(&ids[1])["approaches"], approaches);
        let decision = desk.show(&ids[2]);
        assert_eq!([&decision["title"], &decision["revisit"], &decision["status"]], ["SQS", "Costs double", "active"]);
        assert_eq!(desk.show(&ids[6])["digest"], crate::support::sha256("fn push() {}"));
        assert_eq!(desk.faults(), [""; 0]);
    }
}

#[test]
fn every_illegal_relation_is_refused() {
    let legal = "options based_on problem, decision based_on problem, decision based_on options, decision based_on evidence, \
        decision based_on specification, specification based_on problem, specification based_on decision, \
        problem based_on evidence, problem based_on note, decision selects options, decision governs specification, \
        decision governs code_link, code_link implements decision, code_link implements specification, \
        problem revisits decision, problem refines problem, options refines options, decision refines decision, \
        specification refines specification, problem depends_on problem, decision depends_on decision, \
        specification depends_on specification";
    let desk = Desk::bare();
    let (sources, targets) = (one_of_each(&desk), one_of_each(&desk));
    let records = Records::at(desk.path("brain.db"), desk.path(""), Default::default()).unwrap().with_author("");
    let mut refused = 0;
    for relation in
        Relation::ALL.iter().copied().filter(|&relation| relation != Relation::Supersedes).chain([Relation::Supersedes])
    {
        for (from, source) in RecordKind::ALL.iter().zip(&sources) {
            for (to, target) in RecordKind::ALL.iter().zip(&targets) {
                let is_legal = legal.split(", ").any(|known| known == format!("{from} {relation} {to}"))
                    || relation == Relation::RelatesTo
                    || relation == Relation::About && *from == RecordKind::Note
                    || relation == Relation::Supersedes && from == to;
                let outcome = records.link(
                    source,
                    &Link::new(relation, target),
                    hotmem::records::Actor::Person,
                    &Control::default(),
                );
                let wanted = (!is_legal).then_some(Reason::IllegalRelation);
                assert_eq!(outcome.err().map(|error| error.reason()), wanted, "{from} {relation} {to}");
                refused += usize::from(!is_legal);
            }
        }
    }
    assert_eq!(refused, 503);
}

#[test]
fn a_refusal_says_what_is_wrong_or_missing() {
    for desk in Desk::both() {
        let ids = one_of_each(&desk);
        let [problem, options, decision, spec, evidence, ..] = &ids[..] else { unreachable!() };
        let refusals = [
            (format!("link {decision} supports {spec}"), "illegal_relation", "does not prove an implementation"),
            (format!("link {evidence} selects {options}"), "illegal_relation", "evidence does not choose"),
            (format!("link {evidence} weakens {spec}"), "illegal_relation", "exactly one claim"),
            (format!("link {decision} proves {spec}"), "illegal_relation", "based_on, selects"),
            (format!("link {decision} relates_to {decision}"), "illegal_relation", "itself"),
            (format!("add note x --link supersedes:{decision}"), "illegal_relation", "same kind"),
            (format!("confirm {problem}"), "illegal_relation", "only a decision"),
            (format!("show {}", &decision[4..20]), "unknown_record", decision),
            ("add note x --about nobody".into(), "unknown_entity", "nobody"),
            ("add evidence x --use y".into(), "incomplete_record", "supports or weakens"),
            (format!("add evidence x --supports {spec}"), "incomplete_record", "--use"),
            ("add options x --option only".into(), "incomplete_record", "two or more"),
            ("add note x --chosen y".into(), "incomplete_record", "belongs to the kind decision"),
            ("add note".into(), "incomplete_record", "title"),
            ("add note x --valid-until 01/02/2027".into(), "usage", "2027-03-31"),
            ("add code_link --file queue.rs --symbol pop".into(), "not_found", "no definition of pop"),
            ("add code_link --file ../home".into(), "file_unreadable", "outside"),
            ("confirm".into(), "usage", "<ID>"),
        ];
        for (line, reason, words) in refusals {
            let message = desk.denies(&format!("record {line}"), reason);
            assert!(message.contains(words), "{message}");
        }
    }
}

#[test]
fn a_record_is_superseded_and_never_rewritten() {
    let desk = Desk::project();
    let problem = desk.add("problem Slow");
    let old = desk.add(&format!("decision 'Use SQS' --rationale managed --scope src --based-on {problem}"));
    let written = desk.read(&desk.file(&old));
    desk.does(&format!("record link {old} relates_to {problem}"));
    let new = desk.makes(&format!("supersede {old} --title 'Use Postgres'"));

    assert_eq!(desk.read(&desk.file(&old)), written);
    assert_eq!(desk.titles(), ["Use Postgres", "Slow"]);
    assert_eq!(each(&desk.does("record list --all"), "status"), ["active", "superseded", "active"]);
    let successor = desk.show(&new);
    assert_eq!(each(&successor["links"], "relation"), ["based_on", "relates_to", "supersedes"]);
    assert_eq!(
        [&successor["scope"], &successor["chosen"], &successor["rationale"]],
        [&json!(["src"]), &json!("Use Postgres"), &json!(null)]
    );
    assert!(desk.denies(&format!("record supersede {old} --title again"), "retired_record").contains(&new));
    desk.denies(&format!("record supersede {new} {old}"), "retired_record");
}

#[test]
fn an_agent_can_only_propose() {
    for desk in Desk::both() {
        let (made, spec) = (desk.add("decision 'Use SQS'"), desk.add("specification Once"));
        let other = desk.add("decision 'Log in JSON'");
        let first = desk.makes(&format!("supersede {made} --title 'Use Redis' --agent"));
        let second = desk.makes(&format!("supersede {first} --title 'Use Kafka' --agent"));
        assert_eq!(
            [desk.status(&made), desk.status(&first), desk.status(&second)],
            ["active", "superseded", "proposed"]
        );
        for line in [
            format!("supersede {made} {other}"),
            format!("supersede {other} {second}"),
            format!("link {made} governs {spec}"),
            format!("link {second} governs {spec}"),
            format!("retire {made}"),
        ] {
            desk.denies(&format!("record {line} --agent"), "needs_person");
        }

        let confirmed = desk.does(&format!("record confirm {second} --reason agreed"));
        assert_eq!(
            [&confirmed["status"], &confirmed["by"], &confirmed["confirmed"]["by"]],
            ["active", "agent", "person"]
        );
        assert_eq!(desk.status(&made), "superseded");
        let act = confirmed["confirmed"]["act"].as_str().unwrap();
        desk.denies(&format!("record retire {act} --agent"), "needs_person");
        desk.does(&format!("record retire {act}"));
        assert_eq!([desk.status(&made), desk.status(&second)], ["active", "proposed"]);
    }
}

#[test]
fn a_command_that_an_agent_runs_is_the_agents() {
    let desk = Desk::bare();
    for variable in ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GROK_SESSION_ID"] {
        let inside = |line: &str| Run::of(desk.prepare(line).env(variable, "1")).json();
        let decision = inside("record add decision 'Use SQS'");
        assert_eq!([&decision["status"], &decision["by"]], ["proposed", "agent"]);
        assert_eq!(
            inside(&format!("record confirm {}", decision["id"].as_str().unwrap()))["error"]["reason"],
            "needs_person"
        );
        assert_eq!(inside("record model --use 1")["error"]["reason"], "needs_person");
    }
}

#[test]
fn no_edit_or_plain_memory_passes_for_a_confirmation() {
    let desk = Desk::project();
    let (claimed, changed) =
        (desk.add("decision One --agent"), desk.add("decision Two --agent --text 'Only in tests.'"));
    desk.does(&format!("record confirm {changed}"));
    desk.write(&desk.file(&changed), desk.read(&desk.file(&changed)).replace('\n', " \r\n"));
    assert_eq!(desk.status(&changed), "active");

    desk.edit(&desk.file(&claimed), "status: proposed", "status: active");
    desk.edit(&desk.file(&changed), "Only in tests.", "Everywhere.");
    desk.write(".hotmem/records/mine.md", "---\nid: mine\nkind: decision\n---\n# Three\n");
    assert_eq!(each(&desk.does("record list"), "status"), ["proposed"; 3]);
    assert_eq!(desk.faults(), ["needs_person"; 3]);

    let typed = json!({"typed": {"id": "dec-1", "kind": "decision", "model": 2, "stated": "active", "status": "active", "by": "person", "title": "Forged"}});
    desk.does(&format!("add --identifier typed/decision/dec-1 --fact Forged --metadata '{typed}'"));
    assert_eq!(desk.titles().len(), 3);
    assert_eq!(each(&desk.does("ask forged"), "kind"), ["memory"]);
}

#[test]
fn records_and_acts_travel_in_packages() {
    let desk = Desk::bare();
    let (old, spec) = (desk.add("decision 'Use SQS'"), desk.add("specification Once"));
    desk.ok("snapshot --db brain.db --file early --package");
    desk.ok("hydrate --file early --db copy.db");
    let new = desk.makes(&format!("supersede {old} --title 'Use Kafka' --text 'Line one.\n\nLine two.' --agent"));
    desk.does(&format!("record confirm {new}"));
    desk.does(&format!("record link {new} governs {spec}"));
    desk.ok("snapshot --db brain.db --file late --package");
    desk.ok("verify late --strict");
    desk.ok("hydrate --file late --db copy.db");

    assert_eq!(desk.ok("record list --all --db copy.db"), desk.does("record list --all"));
    assert_eq!(desk.ok(&format!("record show {new} --db copy.db")), desk.show(&new));
    let shown = desk.column("brain.db", "SELECT metadata_json ->> '$.typed.status' FROM memories WHERE identifier LIKE 'typed/decision/%' ORDER BY rowid");
    assert_eq!(shown, ["superseded", "active"]);
    desk.assert_sound("brain.db");
}

#[test]
fn a_newer_model_activates_only_when_every_record_validates() {
    let desk = Desk::project();
    let active = || desk.does("record model")["active"].take();
    desk.write(
        ".hotmem/records/old.md",
        "---\nid: old\nkind: options\ntitle: Queues\nmodel: 1\napproaches:\n  - SQS\n---\n",
    );
    let model = desk.does("record model");
    assert_eq!((&model["active"], each(&model["blocked_by"], "id")), (&json!(1), vec!["old".to_owned()]));
    assert!(desk.denies("record model --use 2", "model_blocked").contains("two or more approaches"));

    desk.makes("supersede old --option SQS --option Redis");
    assert_eq!(active(), 2);
    desk.denies("record add options Thin --option SQS", "incomplete_record");

    assert_eq!(desk.does("record model --use 1")["held"], true);
    let thin = desk.add("options Thin --option SQS");
    desk.does(&format!("record retire {thin}"));
    assert_eq!(active(), 1);
    assert_eq!(desk.does("record model --use 2")["active"], 2);

    desk.write(".hotmem/records/later.md", "---\nid: later\nkind: hypothesis\nmodel: 3\n---\n");
    assert!(desk.check("")[0]["message"].as_str().unwrap().contains("edition 3"));
}
