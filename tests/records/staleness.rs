//! `record check`.

use super::desk::{Desk, each, file};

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
        assert_eq!((desk.faults().len(), each(&desk.check("--as-of 92d"), "id")), (0, vec![renewed]));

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
    std::fs::remove_file(desk.path(&file(&problem))).unwrap();
    desk.edit(&file(&note), "- about:", "- supersedes:");

    let mut faults = desk.faults();
    faults.sort();
    assert_eq!(
        (faults, desk.status(&decision)),
        (vec!["dangling_link".into(), "illegal_relation".into()], "active".into())
    );
}
