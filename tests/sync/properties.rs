//! Any sequence of edits, deletes and syncs leaves the receiver equal to the source.

use hotmem::sync::{ApplyOptions, ProduceOptions};
use hotmem::{Control, Reason, SnapshotOptions};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::{Syncing, id};
use crate::support::{Sandbox, fact, sha256};

/// Few ids and few values, so that undos, reuses and swaps are common.
const IDS: usize = 6;
const TEXTS: usize = 7;
const SETTINGS: [[&str; 2]; 8] = [
    ["importance = 0.5", "importance = 0.9"],
    ["namespace = ''", "namespace = 'hr'"],
    ["metadata_json = '{}'", r#"metadata_json = '{"k": ["\u00e9", 1e-07]}'"#],
    ["tags = '[]'", "tags = 'not json'"],
    ["parent_memory = ''", "parent_memory = 'p'"],
    ["updated_at = NULL", "updated_at = '2026-02-02T00:00:00Z'"],
    ["memory_type = 'fact'", "memory_type = 'episode'"],
    ["embedding = x'0000803f'", "embedding = x'00000040'"],
];

#[derive(Clone, Debug)]
enum Event {
    /// Adds the row, or gives it this text.
    Say(usize, usize),
    Set(usize, usize, bool),
    Delete(usize),
    Swap(usize, usize),
    /// Puts the row back as it was at the start.
    Restore(usize),
    DeleteAll,
    RestoreAll,
    /// A delta that the receiver never gets.
    Lose,
    Sync,
    Replay,
    /// Syncs, and takes a new base.
    Rebase,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => (0..IDS, 0..TEXTS).prop_map(|(row, text)| Event::Say(row, text)),
        4 => (0..IDS, 0..SETTINGS.len(), any::<bool>()).prop_map(|(row, column, on)| Event::Set(row, column, on)),
        2 => (0..IDS).prop_map(Event::Delete),
        2 => (0..IDS, 0..IDS).prop_map(|(a, b)| Event::Swap(a, b)),
        3 => (0..IDS).prop_map(Event::Restore),
        1 => Just(Event::DeleteAll),
        1 => Just(Event::RestoreAll),
        1 => Just(Event::Lose),
        5 => Just(Event::Sync),
        1 => Just(Event::Replay),
        1 => Just(Event::Rebase),
    ]
}

fn statement(event: &Event) -> String {
    match *event {
        Event::Say(row, text) => format!(
            "INSERT OR IGNORE INTO memories (id, identifier, fact_text, content_hash, embedding, embedding_dim, embedding_model)
             VALUES ('{0}', 't', '', '', x'0000803f', 1, 'm');
             UPDATE OR IGNORE memories SET fact_text = 'text {text}', content_hash = '{1}' WHERE id = '{0}'",
            id(row),
            sha256(format!("t:text {text}"))
        ),
        Event::Set(row, column, on) => {
            format!("UPDATE OR IGNORE memories SET {} WHERE id = '{}'", SETTINGS[column][usize::from(on)], id(row))
        }
        Event::Delete(row) => format!("DELETE FROM memories WHERE id = '{}'", id(row)),
        Event::Swap(a, b) => [("x", &*id(a)), (&id(a), &id(b)), (&id(b), "x")]
            .map(|(to, from)| format!("UPDATE memories SET id = '{to}' WHERE id = '{from}';"))
            .concat(),
        Event::Restore(row) => format!(
            "DELETE FROM memories WHERE id = '{0}'; INSERT OR IGNORE INTO memories SELECT * FROM start WHERE id = '{0}'",
            id(row)
        ),
        Event::DeleteAll => "DELETE FROM memories".into(),
        Event::RestoreAll => "DELETE FROM memories; INSERT INTO memories SELECT * FROM start".into(),
        _ => String::new(),
    }
}

fn play(events: Vec<Event>) {
    let (sandbox, control) = (Sandbox::new(), Control::default());
    let [source, replica, base] = ["source.db", "replica.db", "base"].map(|name| sandbox.path(name));
    let rebase = || {
        hotmem::snapshot(
            &source,
            &base,
            &SnapshotOptions { overwrite: true, package: true, ..Default::default() },
            &control,
        )
    };
    sandbox.write_lines("start.jsonl", &Vec::from_iter((0..4).map(|row| fact(&id(row), "t", &format!("text {row}")))));
    hotmem::hydrate(sandbox.path("start.jsonl"), &source, &Default::default(), &control).unwrap();
    sandbox.sql("source.db", "UPDATE memories SET embedding = x'0000803f', embedding_dim = 1, embedding_model = 'm'");
    sandbox.sql("source.db", "CREATE TABLE start AS SELECT * FROM memories");
    rebase().unwrap();
    hotmem::hydrate(&base, &replica, &Default::default(), &control).unwrap();

    let delta = |step: usize| sandbox.path(&format!("delta-{step}"));
    let produce = |step: usize| {
        let options = ProduceOptions { allow_mass_delete: true, gzip: step.is_multiple_of(2), ..Default::default() };
        hotmem::sync::produce_delta(&base, &source, delta(step), &options, &control).unwrap();
    };
    let apply = |step| hotmem::sync::apply_delta(delta(step), &replica, &ApplyOptions::default(), &control);
    let (mut last, mut lost) = (None, None);
    for (step, event) in events.into_iter().chain([Event::Sync]).enumerate() {
        match event {
            Event::Lose => {
                produce(step);
                lost = Some(step);
            }
            Event::Replay => assert!(last.is_none_or(|last| apply(last).unwrap().applied == 0)),
            Event::Sync | Event::Rebase => {
                produce(step);
                assert!(apply(step).unwrap().in_step);
                for older in lost.into_iter().chain(last.replace(step)) {
                    assert_eq!(apply(older).unwrap_err().reason(), Reason::StaleDelta);
                }
                sandbox.assert_in_step();
                if matches!(event, Event::Rebase) {
                    rebase().unwrap();
                }
            }
            edit => sandbox.sql("source.db", &format!("PRAGMA synchronous = OFF; {}", statement(&edit))),
        }
    }
}

#[test]
fn any_sequence_of_edits_deletes_and_syncs_leaves_the_receiver_equal_to_the_source() {
    let cases = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&prop::collection::vec(event(), 0..40), |events| {
        play(events);
        Ok(())
    });
    outcome.unwrap();
}
