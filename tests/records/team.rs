//! Short ids, the names of files, authors, and choices among options.

use std::fs;

use serde_json::json;

use super::desk::{Desk, each};
use crate::support::Run;
use crate::support::mcp::Mcp;

fn write_note(desk: &Desk, id: &str) {
    desk.write(&format!(".hotmem/records/{id}.md"), format!("---\nid: {id}\nkind: note\ntitle: Of {id}\n---\n"));
}

#[test]
fn a_prefix_stands_for_an_id_and_is_stored_whole() {
    let short = |id: &str| id[..id.len() - 3].to_owned();
    for desk in Desk::both() {
        let (problem, note) = (desk.add("problem Slow"), desk.add("note Hunch"));
        let decision = desk.add("decision SQS --agent --based-on prob");
        assert_eq!(desk.makes("confirm dec"), decision);
        assert_eq!(desk.show(&decision[13..22])["status"], "active");
        for _ in 0..2 {
            desk.does(&format!("record link {} relates_to {}", short(&decision), short(&note)));
        }
        let shown = desk.show(&decision);
        assert_eq!(each(&shown["links"], "to"), [&*problem, &*note]);
        desk.denies("record link note relates_to not", "illegal_relation");

        desk.does(&format!("record retire {}", short(&each(&shown["added_links"], "act")[0])));
        let successor = desk.makes(&format!("supersede {} --title NATS", short(&decision)));
        assert_eq!(each(&desk.show(&successor)["links"], "to"), [&*problem, &*decision]);
        let other = desk.add("note Other");
        desk.does(&format!("record supersede {} {}", short(&note), short(&other)));
        assert_eq!(desk.makes("retire prob"), problem);
        assert_eq!((desk.titles(), desk.faults().len()), (vec!["Other".to_owned(), "NATS".to_owned()], 0));

        let found = desk.asks("resolve", json!({"query": short(&successor)}));
        assert_eq!(found["result"]["entity"]["id"], successor);
        assert_eq!(desk.asks("resolve", json!({"query": "dec-2"}))["result_kind"], "entity_candidates");
        assert_eq!(desk.asks("resolve", json!({"query": "prob"}))["result_kind"], "known_absent");
        let around = desk.asks("neighborhood", json!({"entity_ref": short(&successor)}));
        assert_eq!(around["result_kind"], "exact_neighborhood");
    }
}

#[test]
fn a_prefix_that_may_mean_another_record_is_refused() {
    let desk = Desk::project();
    write_note(&desk, "n-1");
    desk.denies("record retire ''", "unknown_record");
    (10..22).for_each(|number| write_note(&desk, &format!("n-{number}")));
    assert_eq!(desk.show("n-1")["id"], "n-1");
    desk.does("record retire n-20");
    let message = desk.denies("record retire n-2", "ambiguous_id");
    assert!(message.contains(r#"n-21 (active, "Of n-21"), n-20 (deprecated, "Of n-20")"#), "{message}");
    assert!(desk.denies("record show n", "ambiguous_id").contains("and 3 more"));
    desk.edit(".hotmem/records/n-20.md", "kind: note", "kind note");
    desk.denies("record retire n-2", "broken_record");

    let mut mcp = Mcp::start(desk.command("mcp"));
    assert!(mcp.refuses("record_show", json!({"id": "n-"}), "ambiguous_id").contains("n-21"));
    let id = desk.add("problem Slow");
    assert_eq!(mcp.ok("record_link", json!({"from": "n-21", "relation": "about", "to": "pro"}))["links"][0]["to"], id);
    assert_eq!(mcp.ok("record_supersede", json!({"id": "pro", "successor": {}}))["links"][0]["to"], id);
}

#[test]
fn a_file_is_named_after_its_title_and_forgetting_erases_the_name() {
    let desk = Desk::project();
    let [id, plain] = ["'Qzxwvk: jobs/queue?'", "???"].map(|title| desk.add(&format!("note {title}")));
    assert_eq!(desk.show(&id)["file"], format!(".hotmem/records/{id}-qzxwvk-jobs-queue.md"));
    assert_eq!(desk.show(&plain)["file"], format!(".hotmem/records/{plain}.md"));

    let (file, text) = (desk.file(&id), desk.read(&desk.file(&id)));
    // The second time, a checkout has brought the file back.
    for _ in 0..2 {
        desk.write(&file, &text);
        desk.does("record list");
        assert_eq!(desk.does(&format!("forget {id}"))["files_deleted"].as_array().unwrap().len(), 1);
        for path in desk.files().into_keys() {
            let bytes = fs::read(desk.path("..").join(&path)).unwrap_or_default();
            assert!(memchr::memmem::find(&bytes, b"zxwvk").is_none(), "{path:?}");
        }
        assert_eq!((desk.titles(), desk.faults().len()), (vec!["???".to_owned()], 0));
    }
}

#[test]
#[ignore = "needs git"]
fn records_and_acts_name_their_author() {
    for desk in Desk::both() {
        assert_eq!(desk.does("record add note Nameless")["author"], json!(null));
        desk.write("../home/.gitconfig", "[user]\nname = \"Global: #1\"\n");
        let proposal = desk.add("decision SQS --agent");
        assert_eq!(desk.does("entity add queue")["declared"]["author"], "Global: #1");

        desk.git("init -q");
        desk.git("config user.name Lokál");
        let shown = desk.does(&format!("record confirm {proposal}"));
        assert_eq!([&shown["by"], &shown["author"], &shown["confirmed"]["author"]], ["agent", "Global: #1", "Lokál"]);
        desk.makes(&format!("supersede {proposal}"));
        assert_eq!(each(&desk.does("record list --all"), "author"), ["Lokál", "Global: #1", ""]);
    }
}

#[test]
#[ignore = "needs git"]
fn the_author_comes_from_settings_that_the_environment_names() {
    let desk = Desk::project();
    desk.write("../settings", "[user]\nname = Moved\n");
    let added = Run::of(desk.prepare("record add note One").env("GIT_CONFIG_GLOBAL", desk.path("../settings"))).json();
    let id = added["id"].as_str().unwrap();
    assert!(desk.read(&desk.file(id)).contains("by: person\nauthor: Moved\n"));
    assert!(desk.run(&format!("record show {id}")).stdout.contains("person (Moved), "));
    assert_eq!(desk.does(&format!("record supersede {id}"))["author"], json!(null));
}

#[test]
fn the_choice_is_one_of_the_linked_options() {
    for desk in Desk::both() {
        let options = desk.add("options Queues --option SQS --option 'Redis Streams'");
        for link in [format!("--based-on {options}"), format!("--link selects:{options}")] {
            let message = desk.denies(&format!("record add decision Queue --chosen Kafka {link}"), "unknown_option");
            assert!(message.contains(r#""Redis Streams", "SQS""#), "{message}");
        }
        let decision = desk.add(&format!("decision Queue --chosen 'redis  streams' --based-on {options}"));
        assert_eq!(desk.show(&decision)["chosen"], "Redis Streams");
        desk.add(&format!("decision 'Without a stated choice' --based-on {options}"));

        let unlinked = desk.add("decision Queue --chosen Kafka");
        desk.denies(&format!("record link {unlinked} selects {options}"), "unknown_option");
        desk.denies(&format!("record supersede {decision} --chosen Kafka"), "unknown_option");
        let stores = desk.add("options Stores --option Kafka --option S3");
        let line = format!("record add decision --chosen Kafka --based-on {stores} --link selects:{options}");
        desk.denies(&line, "unknown_option");

        desk.makes(&format!("supersede {options} --option SQS --option Kafka"));
        desk.makes(&format!("supersede {decision} --chosen Kafka"));
        desk.does(&format!("record link {unlinked} selects {options}"));
    }
}
