//! Records that reach a store which has some already.

use super::desk::{Desk, each};

/// The status that a search of `db` gives the one record with this word.
fn found(desk: &Desk, db: &str, word: &str) -> String {
    each(&desk.ok(&format!("search {word} --db {db}")), "status").remove(0)
}

#[test]
fn search_is_current_after_a_hydrate_in_either_order() {
    let desk = Desk::bare();
    let (old, retired, proposal) =
        (desk.add("decision SQS"), desk.add("decision XML"), desk.add("decision NATS --agent"));
    desk.does("snapshot --file older --package");
    desk.makes(&format!("supersede {old} --title Postgres"));
    desk.makes(&format!("retire {retired}"));
    desk.makes(&format!("confirm {proposal}"));
    desk.does("snapshot --file newer --package");
    for (db, first, second) in
        [("a.db", "older", "newer"), ("b.db", "newer", "older"), ("c.db", "newer", "older --on-conflict replace")]
    {
        desk.ok(&format!("hydrate --db {db} --file {first}"));
        assert_eq!(desk.ok(&format!("hydrate --db {db} --file {second}"))["differs"], 0);
        assert_eq!(
            ["SQS", "XML", "NATS"].map(|word| found(&desk, db, word)),
            ["superseded", "deprecated", "active"],
            "{db}"
        );
    }
}

#[test]
fn a_delta_does_not_bring_back_what_the_receiver_has_superseded() {
    let desk = Desk::bare();
    let proposal = desk.add("decision NATS --agent");
    desk.does("snapshot --file base --package");
    desk.ok("hydrate --file base --db other.db");
    desk.ok(&format!("record supersede {proposal} --title Kafka --db other.db"));
    desk.makes(&format!("confirm {proposal}"));
    desk.does("delta produce --base base --out changes");
    desk.ok("delta apply --delta changes --db other.db --on-conflict replace");
    assert_eq!(found(&desk, "other.db", "NATS"), "superseded");
}

#[test]
fn a_forgotten_confirmation_leaves_a_proposal() {
    let desk = Desk::bare();
    let proposal = desk.add("decision NATS --agent");
    let confirmed = desk.does(&format!("record confirm {proposal}"));
    desk.does(&format!("forget --id {}", confirmed["confirmed"]["act"].as_str().unwrap()));
    assert_eq!(found(&desk, "brain.db", "NATS"), "proposed");
}
