//! Keeps a project's store in step with its record files.
//!
//! Each command compares a digest of the files' stamps with the one in the store, and reads only
//! files that have changed. Rows that came from no file of this checkout are left alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::thread;

use super::Records;
use super::rows::{BrokenFile, FileState, IndexUpdate, Indexed};
use super::view::{Need, View};
use crate::format::Tombstones;
use crate::format::typed::{Act, Effect, Item, RecordStatus, file, file_name, row, salvage};
use crate::io::{Staging, files, parallel};
use crate::store::{OnConflict, Store, load_records};
use crate::workspace::record_files::{Listed, RECORDS};
use crate::workspace::{Project, record_files};
use crate::{Control, Error, Finding, Findings, Reason, Result, limits};

impl Records {
    /// Brings a project's store up to date with its record files, for those who read the store
    /// itself. Returns the files that cannot be read.
    pub fn refresh(&self, control: &Control) -> Result<Findings> {
        self.problems_if_current(control)?.map_or_else(|| Ok(self.view(control)?.warnings), Ok)
    }

    /// The files that cannot be read. `None` if the store is behind the files.
    pub(super) fn problems_if_current(&self, control: &Control) -> Result<Option<Findings>> {
        let Some(project) = &self.project else { return Ok(Some(Findings::default())) };
        let listing = record_files::list(project)?;
        let store = Store::open_if_present(&self.db, control)?;
        match store.as_ref().map_or(Ok(None), Store::indexed)? {
            Some(indexed) if indexed.files == record_files::digest(&listing) => {
                self.register(!listing.is_empty());
                Ok(Some(findings(&indexed.problems)))
            }
            None if listing.is_empty() && store.as_ref().map_or(Ok(HashMap::new()), Store::file_states)?.is_empty() => {
                Ok(Some(Findings::default()))
            }
            _ => Ok(None),
        }
    }

    /// The records as they are now. A bare store is only read.
    pub(crate) fn view(&self, control: &Control) -> Result<View> {
        self.view_for(Need::All, control)
    }

    pub(super) fn view_for(&self, need: Need<'_>, control: &Control) -> Result<View> {
        let Some(project) = &self.project else {
            if !self.db.exists() {
                return Err(Error::refuse(Reason::NotFound, &self.db, "there is no store at this path"));
            }
            return View::open(need, self, control);
        };
        let view = match self.compare(project, need, control)? {
            (view, None) => view,
            _ if project.is_read_only => self.view_of_copy(control)?,
            stale => {
                drop(stale);
                self.view_under(&self.lock(control)?, control)?
            }
        };
        self.register(view.has_rows()?);
        Ok(view)
    }

    /// The same for the holder of the lock, with every row showing its status.
    pub(crate) fn view_under(&self, _lock: &Staging, control: &Control) -> Result<View> {
        let Some(project) = &self.project else { return self.with_current_statuses(&[], control) };
        let (view, mut listing) = match self.compare(project, Need::All, control)? {
            (view, None) => return Ok(view),
            (view, Some(listing)) => (view, listing),
        };
        let known = view.store.as_ref().map_or(Ok(HashMap::new()), Store::file_states)?;
        // If something else has changed the rows, every file is read again.
        let is_sound = view.indexed()?.is_some_and(|indexed| indexed.revision == view.index_revision());
        let forgotten = view.tombstones()?;
        let mut retirements = view.retirements_by_file(&known)?;
        drop(view);
        record_files::settle(&mut listing);
        let mut changes = Changes::find(project, &listing, &known, is_sound, &forgotten, control)?;
        let mut problems = changes.problems();
        // A file too damaged to show what it retires still retires what it did when it was last read.
        for file in problems.iter_mut().filter(|file| file.retirements.is_empty()) {
            file.retirements = retirements.remove(&file.name).unwrap_or_default();
        }
        self.apply(changes, control)?;

        let view = self.with_current_statuses(&problems, control)?;
        let indexed = Indexed { files: record_files::digest(&listing), revision: view.index_revision(), problems };
        let update = IndexUpdate::begin(&self.db, control)?;
        update.mark_current(&indexed).and_then(|()| update.commit())?;
        Ok(view)
    }

    /// Reads the store and lists the files in parallel. Returns the listing if the two disagree.
    fn compare(&self, project: &Project, need: Need<'_>, control: &Control) -> Result<(View, Option<Vec<Listed>>)> {
        let (listing, view) = thread::scope(|scope| {
            let lister = thread::Builder::new().spawn_scoped(scope, || record_files::list(project));
            let view = View::open(need, self, control);
            (lister.map_or_else(|_| record_files::list(project), parallel::join), view)
        });
        let (listing, view) = (listing?, view?);
        match view.indexed()? {
            Some(indexed)
                if (indexed.files, indexed.revision) == (record_files::digest(&listing), view.index_revision()) =>
            {
                Ok((view.with_broken(&indexed.problems), None))
            }
            None if listing.is_empty() && !view.has_rows()? => Ok((view, None)),
            _ => Ok((view, Some(listing))),
        }
    }

    /// The ledger names a row before it is loaded, so that a killed run leaves no row without a file.
    fn apply(&self, changes: Changes, control: &Control) -> Result<()> {
        if !self.db.exists() {
            load_records(&self.db, Vec::new(), OnConflict::Stop, control)?;
        }
        let mut update = IndexUpdate::begin(&self.db, control)?;
        update.mark_stale()?;
        changes.touched.iter().try_for_each(|name| update.set_file(name, changes.ledger.get(name)))?;
        changes.gone.iter().try_for_each(|id| update.remove_row(id))?;
        update.commit()?;
        if !changes.items.is_empty() {
            load_records(&self.db, changes.items.iter().map(row::to_record).collect(), OnConflict::Replace, control)?;
        }
        Ok(())
    }

    /// Reads the store, after making each row show its status.
    fn with_current_statuses(&self, problems: &[BrokenFile], control: &Control) -> Result<View> {
        let view = View::open(Need::All, self, control)?.with_broken(problems);
        let mut behind = view.graph.nodes.iter().filter(|node| node.status != node.head.status).peekable();
        let is_indexed = view.graph.nodes.is_empty() || view.store.as_ref().is_none_or(Store::has_typed_index);
        if behind.peek().is_none() && is_indexed {
            return Ok(view);
        }
        let statuses = Vec::from_iter(behind.map(|node| (node.head.id.clone(), node.status)));
        drop(view);
        let mut update = IndexUpdate::begin(&self.db, control)?;
        update.create_typed_index()?;
        statuses.iter().try_for_each(|(id, status)| update.set_status(id, *status))?;
        update.commit()?;
        Ok(View::open(Need::All, self, control)?.with_broken(problems))
    }
}

impl View {
    /// What the ledger notes of the rows. It differs from the note of a release that read less from the same files.
    fn index_revision(&self) -> i64 {
        const READER_VERSION: i64 = 1;
        self.revision + READER_VERSION
    }

    fn retirements_by_file(&self, known: &HashMap<String, FileState>) -> Result<HashMap<String, Vec<Act>>> {
        let retirements = self.graph.acts.iter().filter(|act| matches!(act.effect, Effect::Retire { .. }));
        let by_id: HashMap<_, _> = retirements.map(|act| (&act.id, act)).collect();
        let retirement = |state: &FileState| Some(vec![(*by_id.get(state.id.as_ref()?)?).clone()]);
        let whole = known.iter().filter_map(|(name, state)| Some((name.clone(), retirement(state)?)));
        let broken = self.indexed()?.into_iter().flat_map(|indexed| indexed.problems);
        Ok(whole.chain(broken.map(|file| (file.name, file.retirements))).collect())
    }

    /// Applies what broken files supersede or retire, since a typo must not bring a record back.
    fn with_broken(mut self, problems: &[BrokenFile]) -> Self {
        let retirements = Vec::from_iter(problems.iter().flat_map(|file| &file.retirements).cloned());
        if !retirements.is_empty() {
            self.graph = self.graph.with_acts(retirements);
        }
        for id in problems.iter().flat_map(|file| &file.supersedes) {
            if let Some(index) = self.graph.find(id) {
                self.graph.nodes[index].status = RecordStatus::Superseded;
            }
        }
        self.warnings.append(&mut findings(problems));
        self
    }
}

fn findings(problems: &[BrokenFile]) -> Findings {
    let finding = |BrokenFile { name, line, why, .. }: &BrokenFile| {
        Finding::new(Reason::BrokenRecord, why).in_file(format!("{RECORDS}/{name}")).at_line(*line)
    };
    problems.iter().map(finding).collect()
}

/// What can be made out of a file that may be too large, or no valid text.
fn start_of(path: &Path) -> String {
    let bytes = if path.is_file() { files::read_start(path, 64 << 10).ok() } else { None };
    encoding_rs::UTF_8.decode(&bytes.unwrap_or_default()).0.into_owned()
}

#[derive(Default)]
struct Changes {
    /// Every file as it is now.
    ledger: BTreeMap<String, FileState>,
    /// The files whose entry in the ledger is new, changed or gone.
    touched: Vec<String>,
    /// The ids that no file gives any longer.
    gone: Vec<String>,
    items: Vec<Item>,
    /// The start of each file that cannot be read.
    remains: HashMap<String, String>,
}

impl Changes {
    fn find(
        project: &Project,
        listing: &[Listed],
        known: &HashMap<String, FileState>,
        is_sound: bool,
        forgotten: &Tombstones,
        control: &Control,
    ) -> Result<Self> {
        let (folder, mut changes, mut read) = (project.record_path("")?, Self::default(), Vec::new());
        for Listed { name, stamp, .. } in listing {
            control.check()?;
            // A file that gave no row may do so now that another has gone, or can be opened.
            let is_unchanged = |state: &&FileState| state.stamp == *stamp && *stamp != 0 && state.problem.is_none();
            let kept = known.get(name).filter(|state| is_sound && is_unchanged(state));
            let state = kept.cloned().unwrap_or_else(|| {
                changes.touched.push(name.clone());
                let text = files::read_text(&folder.join(name), limits::TYPED_RECORD_BYTES, Reason::BrokenRecord);
                let unreadable =
                    |error: Error| (1, error.findings().named().iter().map(|finding| &*finding.message).collect());
                let (id, line, problem) = match text.map_err(unreadable).and_then(|text| file::read(name, &text)) {
                    Ok((item, line)) if !forgotten.is_empty() && forgotten.covers(&row::to_record(&item)) => {
                        let problem = "it was forgotten; delete the file, or give it a new id to bring it back";
                        (Some(item.id().to_owned()), line, Some(problem.to_owned()))
                    }
                    Ok((item, line)) => {
                        let id = item.id().to_owned();
                        read.push((name, item));
                        (Some(id), line, None)
                    }
                    Err((line, why)) => {
                        changes.remains.insert(name.clone(), start_of(&folder.join(name)));
                        (None, line, Some(why))
                    }
                };
                FileState { stamp: *stamp, id, line: line.cast_signed(), problem }
            });
            changes.ledger.insert(name.clone(), state);
        }
        let holders = changes.assign_ids();
        for (name, state) in known {
            if !changes.ledger.contains_key(name) {
                changes.touched.push(name.clone());
            }
            changes.gone.extend(state.id.iter().filter(|id| !holders.contains(*id)).cloned());
        }
        read.retain(|(name, _)| changes.ledger[*name].problem.is_none());
        changes.items = read.into_iter().map(|(_, item)| item).collect();
        Ok(changes)
    }

    /// Of the files that claim one id, the one named after it keeps it, or else the first. Returns all ids.
    /// A copy's name is longer than its original's.
    fn assign_ids(&mut self) -> HashSet<String> {
        let mut claims =
            Vec::from_iter(self.ledger.iter_mut().filter_map(|(name, state)| Some((state.id.clone()?, name, state))));
        claims.sort_by_cached_key(|(id, name, _)| {
            if file_name::is_named_after(name, id) { file_name::stem(name).len() } else { usize::MAX }
        });
        let mut holders = HashMap::<String, &String>::new();
        for (id, name, state) in claims {
            match holders.get(&id) {
                Some(holder) => {
                    state.problem =
                        Some(format!("{holder} has the id {id} too; give this file an id of its own, or remove it"));
                    self.touched.push(name.clone());
                }
                None => drop(holders.insert(id, name)),
            }
        }
        holders.into_keys().collect()
    }

    fn problems(&mut self) -> Vec<BrokenFile> {
        let problem = |(name, state): (&String, &FileState)| {
            let text = self.remains.remove(name).unwrap_or_default();
            Some(BrokenFile {
                name: name.clone(),
                line: state.line.cast_unsigned(),
                why: state.problem.clone()?,
                supersedes: salvage::superseded(name, &text),
                retirements: salvage::retirements(name, &text),
            })
        };
        self.ledger.iter().filter_map(problem).collect()
    }
}
