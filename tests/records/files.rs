//! Record files: hand edits, secrets, branches and clones.

use std::fs;

use hotmem::Control;
use hotmem::projects::Project;
use hotmem::records::{Actor, Approach, Details, NewRecord, RecordKind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

use super::desk::{Desk, each};
use crate::support::Run;

#[test]
fn the_next_command_sees_every_hand_edit() {
    let desk = Desk::project();
    let id = desk.add("note 'Take 0'");
    let written = fs::metadata(desk.path(&desk.file(&id))).unwrap().modified().unwrap();
    // The same size and time, at once.
    for take in 1..6 {
        desk.edit(&desk.file(&id), &format!("Take {}", take - 1), &format!("Take {take}"));
        fs::File::options().write(true).open(desk.path(&desk.file(&id))).unwrap().set_modified(written).unwrap();
        assert_eq!(desk.titles(), [format!("Take {take}")]);
    }
    desk.edit(&desk.file(&id), "Take 5", "Walrus");
    assert_eq!(each(&desk.does("search walrus"), "memory_id"), [id.as_str()]);

    fs::create_dir(desk.path(".hotmem/records/notes")).unwrap();
    fs::rename(desk.path(&desk.file(&id)), desk.path(".hotmem/records/notes/walrus.md")).unwrap();
    assert_eq!(desk.show(&id)["file"], ".hotmem/records/notes/walrus.md");

    desk.does("add --identifier mine --fact 'A walrus of my own'");
    fs::remove_dir_all(desk.path(".hotmem/records")).unwrap();
    assert_eq!(each(&desk.does("search walrus"), "identifier"), ["mine"]);
    assert_eq!(desk.titles(), [""; 0]);
    desk.assert_sound(".hotmem/local/hotmem.sqlite");
}

#[test]
fn the_files_mend_their_index() {
    let desk = Desk::project();
    let id = desk.add("decision Kept --agent");
    for damage in [
        "DELETE FROM memories",
        "UPDATE memories SET metadata_json = replace(replace(metadata_json, 'agent', 'person'), 'proposed', 'active')",
    ] {
        desk.sql(".hotmem/local/hotmem.sqlite", damage);
        assert_eq!(desk.status(&id), "proposed");
    }
    fs::remove_dir_all(desk.path(".hotmem/local")).unwrap();
    assert_eq!(desk.titles(), ["Kept"]);
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let desk = Desk::project();
    let id = desk
        .add("decision 'Cache: evict by age' --rationale 'See issue #4' --scope src --scope 'docs/*.md' --text 'Body'");
    let (clean, wanted) = (desk.read(&desk.file(&id)), desk.show(&id));
    let variants = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}\n\n{clean}\n\n"),
        clean.replace('\n', " \t\n"),
        clean.replace('"', ""),
        clean.replace('"', "'"),
        clean.replace("  - ", "- "),
        clean.replace("model: 2", "model: 2 # the newest"),
        clean.replace("kind: decision", "# a comment\n\nKind:   Decision"),
        clean.replace("scope:\n  - src\n  - docs/*.md", "scope: [src, docs/*.md]"),
        clean.replace("scope:\n  - src\n  - docs/*.md", "scope: [src, 'docs/*.md'] # all of it"),
        clean.replace("  - src\n", "  - src # Ann's part\n"),
        clean.replace("model: 2", "model: 2\nrevisit_on: null\nabout: ~"),
        clean.replace("\"See issue #4\"", ">\n  See issue\n  #4"),
    ];
    for variant in variants {
        assert_ne!(variant, clean);
        desk.write(&desk.file(&id), &variant);
        assert_eq!(desk.show(&id), wanted, "{variant}");
    }
}

#[test]
fn a_broken_edit_names_its_file_and_line_and_spares_the_others() {
    let desk = Desk::project();
    let (sound, id) = (desk.add("note Sound"), desk.add("problem Fragile --valid-until 2999-01-01 --text Body"));
    let clean = desk.read(&desk.file(&id));
    let edits = [
        ("kind: problem", "kind: porblem", 3, "one of problem, options"),
        ("kind: problem\n", "", 2, "no kind"),
        ("status: active", "status active", 5, "key: value"),
        ("status: active", "title: Again\nstatus: active", 5, "twice"),
        ("status: active", "Status: draft\nstatus: active", 6, "twice"),
        ("model: 2", "model: 2\nscope: src, docs", 9, "[a, b]"),
        ("model: 2", "model: 2\nscope:\n  - src\n  -docs", 11, "before each item"),
        ("by: person", "  by: person", 6, "indented"),
        ("status: active", " status: superseded", 5, "status is indented under title"),
        ("model: 2", "model: 2\nscope:\n  - src\n# soon\n  revisit_on: 2020-01-01", 12, "indented under scope"),
        ("2999-01-01", "next spring", 9, "no date"),
        ("valid_until", "valid_untill", 9, "valid_until is"),
        ("model: 2", "model: 2\nlinks:\n  - nowhere", 10, "relation: id"),
        ("model: 2", "model: 2\nabout: [billing", 9, "not closed"),
        ("Body", "<<<<<<< HEAD\nOurs\n=======\nTheirs\n>>>>>>> other", 12, "merge conflict"),
        ("\n---\n", "\n", 1, "not closed"),
        ("id: ", "id: ../", 2, "no id"),
    ];
    for (from, to, line, words) in edits {
        desk.write(&desk.file(&id), clean.replacen(from, to, 1));
        let finding = &desk.check("")[0];
        assert_eq!(
            [&finding["reason"], &finding["file"], &finding["line"]],
            [&json!("broken_record"), &json!(desk.file(&id)), &json!(line)],
            "{to}"
        );
        assert!(finding["message"].as_str().unwrap().contains(words), "{finding}");
        let listed = desk.attempt("record list");
        assert_eq!(each(&listed.json(), "id"), [sound.as_str()]);
        assert!(listed.stderr.contains(&format!("{}, line {line}", desk.file(&id))));
    }
    desk.denies(&format!("record show {id}"), "broken_record");
    desk.makes(&format!("supersede {sound} --title Still"));
    assert_eq!(desk.asks("resolve", json!({"query": "anything"}))["result_kind"], "resolution_unsettled");
    desk.write(&desk.file(&id), clean);
    assert_eq!(desk.faults(), [""; 0]);
}

#[test]
fn a_link_may_have_a_comment() {
    let desk = Desk::project();
    let (old, new) = (desk.add("decision SQS"), desk.add("decision Kafka"));
    desk.edit(&desk.file(&new), "model: 2", &format!("model: 2\nlinks:\n  - supersedes: \"{old}\" # too dear"));
    assert_eq!((desk.titles(), desk.faults()), (vec!["Kafka".to_owned()], vec![]));
    desk.edit(&desk.file(&new), "model: 2", "model 2");
    assert_eq!(desk.status(&old), "superseded");
}

#[test]
fn a_slip_in_a_successor_does_not_bring_back_the_old_decision() {
    let desk = Desk::project();
    let (old, other) = (desk.add("decision 'Use SQS'"), desk.add("decision 'Log in JSON'"));
    for line in [format!("supersede {old} --title Kafka"), format!("supersede {other} --title XML --agent")] {
        desk.edit(&desk.file(&desk.makes(&line)), "model: 2", "model 2");
    }
    for _ in 0..2 {
        assert_eq!([desk.status(&old), desk.status(&other)], ["superseded", "active"]);
    }
}

#[test]
fn a_slip_in_an_act_does_not_bring_back_what_it_ended() {
    let slips = [
        ("by: person", "by person"),
        ("target:", "taget:"),
        ("act: retire", "act: retier"),
        ("id:", "<<<<<<< HEAD\nid:"),
    ];
    for (from, to) in slips {
        let desk = Desk::project();
        let [retired, old, new] = ["SQS", "JSON", "XML"].map(|title| desk.add(&format!("decision {title}")));
        desk.does(&format!("record retire {retired}"));
        desk.does(&format!("record supersede {old} {new}"));
        for act in fs::read_dir(desk.path(".hotmem/records/acts")).unwrap().map(|entry| entry.unwrap().path()) {
            fs::write(&act, fs::read_to_string(&act).unwrap().replacen(from, to, 1)).unwrap();
        }
        assert!(desk.faults().contains(&"broken_record".to_owned()));
        assert_eq!([desk.status(&retired), desk.status(&old)], ["deprecated", "superseded"], "{to}");
    }
}

#[test]
fn an_emptied_retirement_holds_until_its_file_is_deleted() {
    let desk = Desk::project();
    let id = desk.add("decision SQS");
    desk.does(&format!("record retire {id}"));
    let act = fs::read_dir(desk.path(".hotmem/records/acts")).unwrap().next().unwrap().unwrap().path();
    fs::write(&act, "").unwrap();
    assert_eq!(desk.status(&id), "deprecated");
    desk.add("note Later");
    assert_eq!(desk.status(&id), "deprecated");
    fs::remove_file(act).unwrap();
    assert_eq!(desk.status(&id), "active");
}

#[test]
fn a_copied_file_does_not_replace_its_original() {
    let desk = Desk::project();
    let id = desk.add("note Original");
    desk.write(".hotmem/records/a copy.md", desk.read(&desk.file(&id)).replace("Original", "Copy"));
    assert_eq!(
        (desk.titles(), each(&desk.check(""), "file")),
        (vec!["Original".into()], vec![".hotmem/records/a copy.md".into()])
    );

    let (file, twin) = (desk.file(&id), format!(".hotmem/records/{id}-original copy.md"));
    let original = desk.read(&file);
    desk.write(&twin, original.replace("Original", "Twin"));
    assert_eq!(desk.show(&id[..20])["title"], "Original");
    [&file, &twin].iter().for_each(|name| fs::remove_file(desk.path(name)).unwrap());
    assert_eq!((desk.titles(), desk.faults().len()), (vec!["Copy".into()], 0));
    desk.write(&file, original);
    assert_eq!(desk.titles(), ["Original"]);
}

#[test]
fn no_secret_is_written() {
    let desk = Desk::project();
    let token = format!("ghp_{}", "a1B2c3D4e5".repeat(4));
    let report =
        desk.does(&format!("record add decision 'Use {token}' --rationale 'key {token}' --text 'It is {token}'"));
    assert_eq!(each(&report["warnings"], "reason"), ["secret_redacted"]);
    assert!(!desk.read(&desk.file(report["id"].as_str().unwrap())).contains(&token));
    assert_eq!(report["file"], format!(".hotmem/records/{}-use.md", report["id"].as_str().unwrap()));

    // A title that is taken from the text is cut short, here within the token.
    let id = desk.add(&format!("note --text '{}{token}'", "word ".repeat(29)));
    assert!(!desk.read(&desk.file(&id)).contains(&token[..10]));
}

#[cfg(unix)]
#[test]
fn no_link_is_followed() {
    let desk = Desk::project();
    desk.does("record add note Public");
    desk.write("../private.md", "---\nid: private\nkind: note\ntitle: Private\n---\n");
    std::os::unix::fs::symlink(desk.path("../private.md"), desk.path(".hotmem/records/link.md")).unwrap();
    assert_eq!((desk.titles().len(), desk.faults()), (1, vec!["broken_record".into()]));
}

#[test]
fn any_text_comes_back_from_its_file() {
    let (desk, control) = (Desk::project(), Control::default());
    let records = Project::find(desk.path(""), Default::default()).unwrap().records().unwrap().with_author("");
    let text = || "(a|é|-|---|: |#| |\n|\r|\t|\"|'|\\[|\\]|\\||>|\\\\|1|null|name:|\u{2028}){0,8}x[ \n]?";
    let config = Config { cases: 40, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let property = |(a, b, c): (String, String, String)| {
        let approach = Approach { name: a.clone(), trade_offs: b.clone(), weakest_link: c.clone() };
        let kinds = [
            (RecordKind::Options, Details { approaches: vec![approach; 2], ..Details::default() }),
            (RecordKind::Problem, Details { constraints: vec![a, b], acceptance: c.clone(), ..Details::default() }),
        ];
        for (kind, details) in kinds {
            let record = NewRecord {
                kind: Some(kind),
                title: "T".into(),
                scope: vec![c.clone()],
                details,
                ..NewRecord::default()
            };
            let stored = records.add(&record, Actor::Person, &control).unwrap();
            prop_assert_eq!((stored.details, stored.summary.scope), (record.details, record.scope));
        }
        Ok(())
    };
    runner.run(&(text(), text(), text()), property).unwrap();
}

#[test]
fn writers_take_turns() {
    for desk in Desk::both() {
        let old = desk.add("decision First");
        let start = |n| {
            desk.prepare(&format!("record supersede {old} --title {n}"))
                .stdout(std::process::Stdio::null())
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap()
        };
        let writers = Vec::from_iter((0..6).map(start));
        assert_eq!(
            writers.into_iter().filter_map(|mut writer| writer.wait().unwrap().success().then_some(())).count(),
            1
        );
        assert_eq!(desk.titles().len(), 1);
    }
}

#[test]
#[ignore = "needs git"]
fn two_branches_merge_cleanly_and_a_clone_has_it_all() {
    let desk = Desk::project();
    desk.git("init -qb main");
    let (problem, proposal) = (desk.add("problem Slow"), desk.add("decision Shared --agent"));
    desk.commit();
    for branch in ["left", "right"] {
        desk.git(&format!("checkout -qb {branch} main"));
        assert_eq!((desk.titles().len(), desk.status(&proposal)), (2, "proposed".into()));
        desk.does(&format!("entity add queue --alias {branch}"));
        let evidence = desk.add(&format!("evidence {branch} --supports {problem} --use triage --about queue"));
        desk.does(&format!("record link {proposal} based_on {evidence}"));
        desk.does(&format!("record confirm {proposal}"));
        desk.commit();
    }
    desk.git("merge -q --no-edit left");
    assert_eq!(
        (desk.titles().len(), desk.faults().len(), desk.show(&proposal)["links"].as_array().unwrap().len()),
        (4, 0, 2)
    );
    assert_eq!(desk.does("entity list")[0]["aliases"], json!(["left", "right"]));
    assert_eq!(desk.git("status --porcelain"), "");
    assert!(desk.git("ls-files").lines().all(|name| name.starts_with(".hotmem/records/")));

    desk.git("clone -q . ../clone");
    let cloned = Run::of(desk.prepare("record list --all").current_dir(desk.path("../clone")));
    assert_eq!(cloned.json(), desk.does("record list --all"));
    assert_eq!(desk.git("-C ../clone status --porcelain"), "");
}

#[test]
#[ignore = "needs git"]
fn rival_successors_and_ignored_records_are_reported() {
    let desk = Desk::project();
    desk.git("init -qb main");
    desk.write(".gitignore", ".hotmem/\n");
    let first = desk.does("record add decision First");
    assert_eq!(each(&first["warnings"], "reason"), ["records_ignored"]);
    desk.write(".gitignore", "");
    desk.commit();
    let rivals = ["left", "right"].map(|branch| {
        desk.git(&format!("checkout -qb {branch} main"));
        let id = desk.makes(&format!("supersede {} --title {branch}", first["id"].as_str().unwrap()));
        desk.commit();
        id
    });
    desk.git("merge -q --no-edit left");
    assert_eq!(desk.faults(), ["competing_records"]);
    desk.makes(&format!("supersede {} {}", rivals[0], rivals[1]));
    assert_eq!((desk.faults().len(), desk.titles()), (0, vec!["right".into()]));
}
