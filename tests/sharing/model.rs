//! Stores go through random adds, edits, forgets, syncs, kills and restores, with wrong clocks and late files.
//! They end equal, no edit is lost, and nothing forgotten returns. `HOTMEM_SEQUENCES=FROM..TO` runs other seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use hotmem::memories::{self, Edit, ForgetSelection};
use hotmem::sharing::{self, ResolveOptions, SyncOptions};
use hotmem::{Content, Control, NewMemory, Reason};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{files_in, store_holds};
use crate::repository::holds;
use crate::support::Sandbox;

const STEPS: usize = 40;
const COLUMNS: [&str; 2] = ["fact_text", "fact_summary"];

/// Each store has its own copy of the repository, as under Dropbox.
struct Model {
    sandbox: Sandbox,
    random: TestRng,
    stores: usize,
    /// The store in whose copy each file was written.
    owners: BTreeMap<String, usize>,
    /// Each text that was written, with its memory's identifier.
    written: BTreeMap<String, String>,
    /// Those that someone has seen and replaced.
    replaced: BTreeSet<String>,
    /// The identifier, id and last text of each forgotten memory.
    forgotten: Vec<[String; 3]>,
    /// The identifiers that a twin, a delete or a restore can give back a replaced text.
    unsettled: BTreeSet<String>,
    /// Whether a store has left its files to nobody.
    has_orphans: bool,
    history: Vec<String>,
}

impl Model {
    fn db(&self, store: usize) -> std::path::PathBuf {
        self.sandbox.path(&format!("{store}.db"))
    }

    fn column(&self, store: usize, query: &str) -> Vec<String> {
        self.sandbox.column(&format!("{store}.db"), query)
    }

    fn cell(&self, store: usize, id: &str, column: &str) -> String {
        self.column(store, &format!("SELECT coalesce({column}, '') FROM memories WHERE id = '{id}'")).remove(0)
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> Option<T> {
        all.get(self.random.random_range(0..all.len().max(1))).cloned()
    }

    fn new_text(&mut self, identifier: &str) -> String {
        let text = format!("text{}x", self.written.len());
        self.written.insert(text.clone(), identifier.to_owned());
        text
    }

    fn add(&mut self, store: usize, identifier: &str, text: &str) {
        hotmem::add(self.db(store), &NewMemory::new(identifier, Content::Fact(text.into())), &Control::default())
            .unwrap();
    }

    /// Adds what another store has, unawares.
    fn add_twin(&mut self, store: usize) {
        let other = self.random.random_range(0..self.stores);
        let Some(id) = self.some_id(other) else { return };
        let [identifier, text] = ["identifier", "fact_text"].map(|column| self.cell(other, &id, column));
        if self.forgotten.iter().all(|gone| gone[0] != identifier) {
            self.add(store, &identifier, &text);
            self.unsettled.insert(identifier);
        }
    }

    /// Edits a memory, and adds another with the text that it had.
    fn reuse_text(&mut self, store: usize, id: &str) {
        let [identifier, old] = ["identifier", "fact_text"].map(|column| self.cell(store, id, column));
        let mut edit = Edit::default();
        edit.fact = Some(self.new_text(&identifier));
        memories::edit(self.db(store), id, &edit, &Control::default()).unwrap();
        self.sync(store);
        self.add(store, &identifier, &old);
        self.unsettled.insert(identifier);
    }

    fn some_id(&mut self, store: usize) -> Option<String> {
        self.pick(&self.column(store, "SELECT id FROM memories ORDER BY identifier, fact_text"))
    }

    fn edit(&mut self, store: usize, id: &str) {
        let column = self.pick(&COLUMNS).unwrap();
        let text = self.new_text(&self.cell(store, id, "identifier"));
        self.replaced.insert(self.cell(store, id, column));
        if self.random.random() {
            let time = format!("{}-01-01T00:00:00Z", self.random.random_range(1980..2100));
            let sql = format!("UPDATE memories SET {column} = '{text}', updated_at = '{time}' WHERE id = '{id}'");
            return self.sandbox.sql(&format!("{store}.db"), &sql);
        }
        let mut edit = Edit::default();
        *(if column == "fact_text" { &mut edit.fact } else { &mut edit.summary }) = Some(text);
        memories::edit(self.db(store), id, &edit, &Control::default()).unwrap();
    }

    /// The texts in a store's conflicts, by memory and field.
    fn conflicts(&self, store: usize) -> Vec<(String, &'static str, Vec<String>)> {
        let all = sharing::conflicts(self.db(store), &Control::default()).unwrap().into_iter();
        let text = |side: &sharing::ConflictValue| side.value.get().trim_matches('"').to_owned();
        all.map(|it| (it.memory_id, it.field, it.values.iter().map(text).collect())).collect()
    }

    fn resolve(&mut self, store: usize) {
        let Some((id, field, texts)) = self.pick(&self.conflicts(store)) else { return };
        let keep = self.random.random_range(0..texts.len());
        let options = ResolveOptions { keep: keep + 1, field: Some(field.into()) };
        sharing::resolve(self.db(store), &id, &options, &Control::default()).unwrap();
        assert_eq!(self.cell(store, &id, field), texts[keep]);
        // Another store may keep another side meanwhile.
        self.unsettled.insert(self.cell(store, &id, "identifier"));
        self.replaced.extend(texts.iter().filter(|&text| *text != texts[keep]).cloned());
    }

    fn delete(&mut self, store: usize, id: &str) {
        self.replaced.extend(COLUMNS.map(|column| self.cell(store, id, column)));
        self.replaced.extend(self.conflicts(store).into_iter().filter(|it| it.0 == id).flat_map(|it| it.2));
        self.unsettled.insert(self.cell(store, id, "identifier"));
        self.sandbox.sql(&format!("{store}.db"), &format!("DELETE FROM memories WHERE id = '{id}'"));
    }

    fn forget(&mut self, store: usize, id: String) {
        self.forgotten.push([self.cell(store, &id, "identifier"), id.clone(), self.cell(store, &id, "fact_text")]);
        let selection = ForgetSelection { ids: vec![id], ..Default::default() };
        memories::forget(self.db(store), &selection, &Default::default(), &Control::default()).unwrap();
    }

    /// Returns whether it has written or deleted a file.
    fn sync(&mut self, store: usize) -> bool {
        let (repo, before) = (format!("repo{store}"), files_in(&self.sandbox, &format!("repo{store}")));
        let options =
            SyncOptions { repo: Some(self.sandbox.path(&repo)), allow_mass_delete: true, ..Default::default() };
        let report = sharing::sync(self.db(store), &options, &Control::default()).unwrap();
        assert!(report.refused.is_empty(), "{:?}", report.refused);
        assert!(report.warnings.named().iter().all(|it| it.reason != Reason::NewId), "{:?}", report.warnings);
        let after = files_in(&self.sandbox, &repo);
        for name in after.iter().filter(|name| !before.contains(name)) {
            assert!(name.starts_with(&report.store));
            self.owners.insert(name.clone(), store);
        }
        after != before
    }

    /// The store has committed, and has got no further than some of its uploads.
    fn sync_and_die(&mut self, store: usize) {
        let repo = format!("repo{store}");
        let read = |name: String| (fs::read(self.sandbox.path(&format!("{repo}/{name}"))).unwrap(), name);
        let before = Vec::from_iter(files_in(&self.sandbox, &repo).into_iter().map(read));
        self.sync(store);
        for name in files_in(&self.sandbox, &repo) {
            if before.iter().all(|(_, old)| *old != name) && self.random.random_ratio(2, 3) {
                fs::remove_file(self.sandbox.path(&format!("{repo}/{name}"))).unwrap();
            }
        }
        before.iter().for_each(|(bytes, name)| self.sandbox.write(&format!("{repo}/{name}"), bytes));
    }

    /// Copies files and deletes to a store's copy of the repository. Unless it is `whole`, some are late or cut.
    fn deliver(&mut self, store: usize, whole: bool) {
        for (name, owner) in self.owners.clone().into_iter().filter(|&(_, owner)| owner != store) {
            let target = format!("repo{store}/{name}");
            match (
                fs::read(self.sandbox.path(&format!("repo{owner}/{name}"))),
                if whole { 9 } else { self.random.random_range(0..6) },
            ) {
                (_, 0) => {}
                (Ok(bytes), 1) => self.sandbox.write(&target, &bytes[..bytes.len() / 2]),
                (Ok(bytes), _) => self.sandbox.write(&target, bytes),
                (Err(_), _) => drop(fs::remove_file(self.sandbox.path(&target))),
            }
        }
    }

    fn back_up(&mut self, store: usize) {
        let copy = self.sandbox.path(&format!("{store}.backup"));
        drop(fs::remove_file(&copy));
        self.sandbox.sql(&format!("{store}.db"), &format!("VACUUM INTO '{}'", copy.display()));
    }

    /// Sets a store back: in its own file, as a copy of any store, or through a package.
    fn restore(&mut self, store: usize) {
        let (kind, control) = (self.random.random_range(0..3), &Control::default());
        let source = if kind == 0 { store } else { self.random.random_range(0..self.stores) };
        let backup = self.sandbox.path(&format!("{source}.backup"));
        if !backup.exists() {
            return;
        }
        self.sync(store);
        self.has_orphans = true;
        self.unsettled.extend(self.written.values().cloned());
        ["-wal", "-shm"].iter().for_each(|end| drop(fs::remove_file(self.sandbox.path(&format!("{store}.db{end}")))));
        if kind > 0 {
            // Keeps its number from being used again.
            fs::rename(self.db(store), self.sandbox.path(&format!("old{}", self.history.len()))).unwrap();
        }
        if kind == 2 {
            let package = self.sandbox.path(&format!("package{}", self.history.len()));
            let options = hotmem::SnapshotOptions { package: true, ..Default::default() };
            hotmem::snapshot(&backup, &package, &options, control).unwrap();
            hotmem::hydrate(&package, self.db(store), &Default::default(), control).unwrap();
        } else {
            fs::write(self.db(store), fs::read(backup).unwrap()).unwrap();
        }
        self.sync(store);
    }

    fn step(&mut self) {
        let (store, kind) = (self.random.random_range(0..self.stores), self.random.random_range(0..40));
        let id = self.some_id(store);
        self.history.push(format!(
            "store {store}: step {kind} on {:?}",
            id.as_ref().map(|id| self.cell(store, id, "fact_text"))
        ));
        match (kind, id) {
            (0..10, Some(id)) => self.edit(store, &id),
            (10, Some(id)) => self.forget(store, id),
            (11, Some(id)) => self.delete(store, &id),
            (12..14, _) => self.add_twin(store),
            (22, Some(id)) => self.reuse_text(store, &id),
            (14..16, _) => self.resolve(store),
            (16..18, _) => self.back_up(store),
            (18, _) => self.restore(store),
            (19..22, _) => self.sync_and_die(store),
            (22..38, _) => {
                self.deliver(store, false);
                self.sync(store);
            }
            _ => {
                let identifier = format!("topic{}", self.written.len());
                let text = self.new_text(&identifier);
                self.add(store, &identifier, &text);
            }
        }
    }

    fn check(&mut self) {
        let round = |model: &mut Self| {
            let synced = (0..model.stores).map(|store| (model.deliver(store, true), model.sync(store)).1);
            Vec::from_iter(synced).contains(&true)
        };
        assert!((0..8).any(|_| !round(self)), "the stores never come to rest");
        // A newcomer reads the files in another order, and must change nothing.
        let before = (self.sandbox.rows("0.db"), self.conflicts(0));
        self.stores += 1;
        self.deliver(self.stores - 1, true);
        assert!(!self.sync(self.stores - 1) || (0..8).any(|_| !round(self)));
        assert_eq!((self.sandbox.rows("0.db"), self.conflicts(0)), before);
        let rows = |store: usize| {
            let mut rows = self.sandbox.rows(&format!("{store}.db"));
            // JSON has several spellings.
            rows.iter_mut().for_each(|row| row.retain(|column, _| column != "provenance_json"));
            rows
        };
        for store in 1..self.stores {
            assert_eq!((rows(store), self.conflicts(store)), (rows(0), self.conflicts(0)), "store {store}");
        }
        let mut shown = BTreeSet::from_iter(self.conflicts(0).into_iter().flat_map(|it| it.2));
        shown.extend(
            COLUMNS.iter().flat_map(|column| self.column(0, &format!("SELECT coalesce({column}, '') FROM memories"))),
        );
        let ids = self.column(0, "SELECT id FROM memories");
        for [identifier, id, text] in &self.forgotten {
            assert!(!ids.contains(id), "{id} is back");
            if !self.unsettled.contains(identifier) {
                assert!(!shown.contains(text), "{text} is back");
                assert!(
                    (0..self.stores).all(|store| !store_holds(&self.sandbox, &store.to_string(), text)),
                    "{text} is in a store"
                );
                assert!(self.has_orphans || !holds(&self.sandbox, "repo0", text), "{text} is in a file");
            }
        }
        for (text, identifier) in
            self.written.iter().filter(|(_, its)| self.forgotten.iter().all(|gone| gone[0] != **its))
        {
            if !self.replaced.contains(text) {
                assert!(shown.contains(text), "{text} is lost");
            } else if !self.unsettled.contains(identifier) {
                assert!(!shown.contains(text), "{text} was replaced, and is back");
            }
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}", self.sandbox.root(), self.history.join("\n"));
        }
    }
}

#[test]
fn stores_converge_and_lose_no_edit_and_bring_nothing_back() {
    let seeds = std::env::var("HOTMEM_SEQUENCES").unwrap_or("0..6".into());
    let (from, to) = seeds.split_once("..").unwrap();
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&seed.to_le_bytes());
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &bytes);
        let (owners, written, replaced, forgotten, unsettled) = Default::default();
        let (sandbox, stores, history) = (Sandbox::new(), random.random_range(3..=5), vec![format!("seed {seed}")]);
        let mut model = Model {
            sandbox,
            random,
            stores,
            owners,
            written,
            replaced,
            forgotten,
            unsettled,
            has_orphans: false,
            history,
        };
        for store in 0..stores {
            if store < 2 {
                let identifier = format!("topic{store}");
                let text = model.new_text(&identifier);
                model.add(store, &identifier, &text);
            }
            model.deliver(store, true);
            model.sync(store);
        }
        (0..STEPS).for_each(|_| model.step());
        model.check();
    }
}
