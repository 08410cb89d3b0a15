//! After any edits, backups and prunes, each kept backup restores to the rows that it saw, less the forgotten ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use hotmem::Control;
use hotmem::memories::{ForgetSelection, forget};
use hotmem::repository::{self, CreateOptions, Keep, PruneOptions, RestoreOptions};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::types::Value;
use serde_json::json;

use super::holds;
use crate::support::{Sandbox, fact, with};

type Rows = Vec<BTreeMap<String, Value>>;

struct Model {
    sandbox: Sandbox,
    random: TestRng,
    /// Counts the steps, which are five hours apart.
    clock: i64,
    /// The rows of each backup, by its time.
    seen: BTreeMap<String, Rows>,
    forgotten: BTreeSet<String>,
}

impl Model {
    fn some_id(&mut self) -> Option<String> {
        let ids = self.sandbox.column("brain.db", "SELECT id FROM memories");
        ids.get(self.random.random_range(0..ids.len().max(1))).cloned()
    }

    /// Some are long, so that a base is read in several batches.
    fn add(&mut self, count: usize) {
        let records = Vec::from_iter((0..count).map(|_| {
            let (id, filling) = (
                format!("m{:08x}", self.random.random::<u32>()),
                "word ".repeat(self.random.random_range(0..2) * 6000),
            );
            with(fact(&id, "topic", &format!("{id} {filling}")), json!({"metadata": {"step": self.clock}}))
        }));
        self.sandbox.write_lines("new.jsonl", &records);
        hotmem::hydrate(
            self.sandbox.path("new.jsonl"),
            self.sandbox.path("brain.db"),
            &Default::default(),
            &Control::default(),
        )
        .unwrap();
    }

    fn back_up(&mut self) {
        let time = jiff::Timestamp::from_second(1_600_000_000 + self.clock * 5 * 3600).unwrap().to_string();
        let (state, new_base) = (Some(self.sandbox.path("state")), self.random.random_ratio(1, 5));
        let options = CreateOptions { time: Some(time.clone()), state, new_base, ..Default::default() };
        repository::create(self.sandbox.path("brain.db"), self.sandbox.path("repo"), &options, &Control::default())
            .unwrap();
        self.seen.insert(time, self.sandbox.rows("brain.db"));
    }

    fn expected(&self, time: &str) -> Rows {
        let is_left =
            |row: &&BTreeMap<String, Value>| !matches!(&row["id"], Value::Text(id) if self.forgotten.contains(id));
        self.seen[time].iter().filter(is_left).cloned().collect()
    }

    fn backups(&self) -> Vec<repository::BackupEntry> {
        let mut stores =
            repository::list(self.sandbox.path("repo"), &Default::default(), &Control::default()).unwrap().stores;
        stores.remove(0).backups.into_iter().filter(|backup| !backup.replaced).collect()
    }

    fn restore(&self, backup: &repository::BackupEntry, db: &str) {
        let options = RestoreOptions {
            at: Some(backup.id.clone()),
            overwrite: true,
            state: Some(self.sandbox.path("state")),
            ..Default::default()
        };
        repository::restore(self.sandbox.path("repo"), self.sandbox.path(db), &options, &Control::default()).unwrap();
        assert!(self.sandbox.rows(db) == self.expected(&backup.time), "{backup:?} at step {}", self.clock);
    }

    fn prune(&mut self) {
        let forgotten = self.random.random_ratio(1, 3);
        if forgotten {
            self.back_up();
        }
        let mut count = || self.random.random_range(0..4);
        let keep = Keep { last: count() + 1, daily: count(), weekly: count(), ..Keep::default() };
        let before = self.backups();
        let options = PruneOptions { keep, forgotten, state: Some(self.sandbox.path("state")), ..Default::default() };
        repository::prune(self.sandbox.path("repo"), &options, &Control::default()).unwrap();
        let left = Vec::from_iter(self.backups().into_iter().map(|backup| backup.time));
        assert!(before.iter().rev().take(keep.last as usize).all(|backup| left.contains(&backup.time)));
        assert!(!forgotten || self.forgotten.iter().all(|id| !holds(&self.sandbox, "repo", id)));
    }

    fn step(&mut self) {
        self.clock += 1;
        let (id, step) = (self.some_id().unwrap_or_default(), self.clock);
        let sql = |change: &str| self.sandbox.sql("brain.db", &format!("{change} WHERE id = '{id}'"));
        match self.random.random_range(0..16) {
            0 | 1 => self.add(3),
            2 => sql("DELETE FROM memories"),
            3 => sql(&format!("UPDATE memories SET tags = '[\"t{step}\"]', updated_at = 'step {step}'")),
            4 => sql("UPDATE memories SET importance = NULL, metadata_json = '{broken', parent_memory = 'p'"),
            5 if !id.is_empty() => drop(self.sandbox.ok(&format!("edit --db brain.db {id} --fact {id}-at-{step}"))),
            6 if !id.is_empty() => {
                let selection = ForgetSelection { ids: vec![id.clone()], ..Default::default() };
                forget(self.sandbox.path("brain.db"), &selection, &Default::default(), &Control::default()).unwrap();
                self.forgotten.insert(id);
            }
            7 | 8 => self.prune(),
            9 => {
                let backups = self.backups();
                let chosen = self.random.random_range(0..backups.len());
                self.restore(&backups[chosen], "brain.db");
            }
            10 => drop(fs::remove_dir_all(self.sandbox.path("state"))),
            _ => self.back_up(),
        }
    }
}

#[test]
fn each_kept_backup_restores_to_the_rows_that_it_saw_less_the_forgotten() {
    let runs = std::env::var("HOTMEM_MODEL_RUNS").map_or(3, |runs| runs.parse().unwrap());
    for seed in 0..runs {
        let bytes = const_hex::decode(crate::support::sha256(format!("{seed}"))).unwrap();
        let (sandbox, random) = (Sandbox::new(), TestRng::from_seed(RngAlgorithm::ChaCha, &bytes));
        let mut model = Model { sandbox, random, clock: 0, seen: BTreeMap::new(), forgotten: BTreeSet::new() };
        model.add(if seed % 3 == 0 { 90 } else { 6 });
        model.back_up();
        (0..40).for_each(|_| model.step());
        model.clock += 1;
        model.back_up();
        for backup in model.backups() {
            model.restore(&backup, &format!("{}.db", backup.id));
        }
        assert!(
            repository::check(model.sandbox.path("repo"), &Default::default(), &Control::default()).unwrap().valid,
            "seed {seed}"
        );
    }
}
