//! `record check`.

use super::desk::{Desk, each};

#[test]
fn evidence_goes_stale_and_is_renewed() {
    for desk in Desk::both() {
        let decision = desk.add("decision 'Use SQS'");
        let evidence =
            desk.add(&format!("evidence 'None lost' --supports {decision} --use release --valid-until 2999-03-31"));
        assert_eq!(each(&desk.check("--as-of 2999-03-31T23:59:59Z"), "id"), [""; 0]);
        assert_eq!(each(&desk.check("--as-of 2999-04-01"), "id"), [evidence.as_str()]);

        let expired = desk.makes(&format!("supersede {evidence} --valid-until 2020-01-01"));
        assert_eq!(
            (desk.faults(), desk.show(&expired)["current"].take()),
            (vec!["expired_evidence".into()], false.into())
        );
        desk.denies(&format!("record supersede {expired} --title 'Two lost'"), "incomplete_record");
        let renewed = desk.makes(&format!("supersede {expired} --title 'Two lost' --weakens {decision}"));
        assert_eq!(each(&desk.show(&renewed)["links"], "relation"), ["weakens", "supersedes"]);
        assert_eq!(desk.faults(), ["weakened_decision"]);
        assert_eq!(each(&desk.check("--as-of 92d"), "id"), [renewed]);

        desk.does(&format!("record retire {decision}"));
        assert_eq!(each(&desk.check("--as-of 92d"), "id"), [""; 0]);
    }
}

#[test]
fn a_due_revisit_is_reported_and_the_decision_still_holds() {
    let desk = Desk::bare();
    desk.add("decision Later --revisit 'when costs double' --revisit-on 30d");
    let due = desk.add("decision Now --revisit 2020-01-01");
    assert_eq!((desk.faults(), desk.show(&due)["current"].take()), (vec!["revisit_due".into()], true.into()));
    assert_eq!(each(&desk.check("--as-of 31d"), "reason"), ["revisit_due"; 2]);
}

#[test]
fn code_drift_is_found() {
    for desk in Desk::both() {
        desk.write("src/queue.py", "def push(job):\n    send(job)\n\ndef pop():\n    pass\n");
        let whole = desk.add("code_link --file src/queue.py");
        let part = desk.add("code_link --file ./src/queue.py --symbol push");
        desk.write("src/queue.py", desk.read("src/queue.py").replace('\n', "\r\n"));
        assert_eq!(desk.faults(), [""; 0]);

        desk.edit("src/queue.py", "pass", "return 1");
        assert_eq!(each(&desk.check(""), "id"), [whole.as_str()]);
        assert_eq!([desk.show(&whole)["current"].take(), desk.show(&part)["current"].take()], [false, true]);
        let listed = desk.does("record list");
        assert!(listed.as_array().unwrap().iter().all(|record| record["current"] == (record["id"] == part)));
        desk.does(&format!("record retire {whole}"));
        desk.edit("src/queue.py", "send(job)", "drop(job)");
        assert_eq!(desk.faults(), ["code_changed"]);
        let renewed = desk.makes(&format!("supersede {part}"));
        assert_eq!(desk.faults(), [""; 0]);

        std::fs::rename(desk.path("src/queue.py"), desk.path("jobs.py")).unwrap();
        assert_eq!(desk.faults(), ["code_missing"]);
        assert_eq!(desk.show(&desk.makes(&format!("supersede {renewed} --file jobs.py")))["title"], "push in jobs.py");
        desk.edit("jobs.py", "def push", "def shove");
        assert_eq!(desk.faults(), ["code_missing"]);
    }
}

#[test]
fn dangling_and_illegal_links_are_found_and_have_no_effect() {
    let desk = Desk::project();
    let (problem, decision) = (desk.add("problem Slow"), desk.add("decision 'Use SQS'"));
    let note = desk.add(&format!("note Hunch --link about:{decision}"));
    desk.does(&format!("record link {decision} based_on {problem}"));
    std::fs::remove_file(desk.path(&desk.file(&problem))).unwrap();
    desk.edit(&desk.file(&note), "- about:", "- supersedes:");

    let mut faults = desk.faults();
    faults.sort();
    assert_eq!(
        (faults, desk.status(&decision)),
        (vec!["dangling_link".into(), "illegal_relation".into()], "active".into())
    );
}

#[test]
fn a_decision_is_reported_while_current_evidence_weakens_it() {
    for desk in Desk::both() {
        let against = |id: &str| desk.add(&format!("evidence 'Two lost' --weakens {id} --use release"));
        against(&desk.add("decision Proposal --agent"));
        against(&desk.add("note Hunch"));
        let decision = desk.add("decision 'Use SQS'");
        desk.add(&format!("evidence 'None lost' --supports {decision} --use release"));
        assert_eq!(desk.faults(), [""; 0]);

        let evidence = against(&decision);
        let findings = desk.check("");
        assert_eq!([each(&findings, "reason"), each(&findings, "id")], [["weakened_decision"], [&*decision]]);
        assert!(findings[0]["message"].as_str().unwrap().contains(&evidence));
        desk.does(&format!("record retire {evidence}"));
        assert_eq!(desk.faults(), [""; 0]);

        against(&decision);
        desk.makes(&format!("supersede {decision} --agent"));
        assert_eq!(desk.faults(), ["weakened_decision"]);
        desk.makes(&format!("supersede {decision} --rationale 'Both were retried'"));
        assert_eq!(desk.faults(), [""; 0]);
    }
}

#[test]
fn code_that_implements_a_retired_record_is_reported() {
    for (desk, kind) in Desk::both().into_iter().zip(["decision", "specification"]) {
        desk.write("queue.py", "pass\n");
        let first = desk.add(&format!("{kind} 'Use SQS'"));
        let code = desk.add(&format!("code_link --file queue.py --implements {first}"));
        let renewed = desk.makes(&format!("supersede {first} --revisit-on 300d"));
        assert_eq!(desk.faults(), [""; 0]);

        let changed = desk.makes(&format!("supersede {renewed} --title 'Use Postgres'"));
        let findings = desk.check("");
        assert_eq!([each(&findings, "reason"), each(&findings, "id")], [["outdated_code"], [&*code]]);
        assert!(findings[0]["message"].as_str().unwrap().contains(&changed));
        desk.does(&format!("record link {code} implements {changed}"));
        assert_eq!(desk.faults(), [""; 0]);

        let last = desk.makes(&format!("supersede {changed} --title 'Use NATS'"));
        let code = desk.makes(&format!("supersede {code} --implements {last}"));
        assert_eq!(desk.faults(), [""; 0]);
        desk.does(&format!("record retire {last}"));
        assert_eq!(each(&desk.check(""), "id"), [code]);
    }
}
