//! Tells whether a source is one that was imported before.
//!
//! Taking two sources for one would overwrite memories, and taking one for two only repeats some.
//! So overlap alone never joins them.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::ledger::Entry;
use super::{Coverage, Imported, Key, Ownership, Reimport};
use crate::io::Digest;
use crate::migration::{Item, Prune, Source};
use crate::{Control, Error, Reason, Result, platform};

pub(super) fn name_hash(identifier: &str) -> u64 {
    xxh3_64(identifier.as_bytes())
}

/// What a first reading of a source found.
#[derive(Default)]
struct Preview {
    /// The key and digest of each record.
    records: Vec<(Key, u64)>,
    /// The [`name_hash`] of each identifier.
    names: HashSet<u64>,
    /// The memories that it mentions without delivering them.
    absent: Vec<Key>,
}

impl Preview {
    /// Stops after the first record whose key `is_decisive`.
    fn of(source: &Source, is_decisive: impl Fn(Key) -> bool, control: &Control) -> Result<Self> {
        let (mut preview, mut is_decided) = (Self::default(), false);
        let read = source.read(control, &mut |item| {
            match item {
                Item::Memory(draft, key, digest) => {
                    preview.records.push((key, digest));
                    preview.names.insert(name_hash(&draft.identifier));
                    is_decided = is_decisive(key);
                }
                Item::Absent(key, _) => preview.absent.push(key),
                _ => {}
            }
            if is_decided { Err(Error::Interrupted) } else { Ok(()) }
        });
        if is_decided { Ok(preview) } else { read.map(|()| preview) }
    }
}

/// A source that is about to be imported.
pub(crate) struct Incoming<'a> {
    pub(crate) source: &'a Source,
    /// The real path of the store's folder.
    pub(crate) base: &'a Path,
}

impl Incoming<'_> {
    /// The ids that sources at this path get, in turn. They give nothing of the path away.
    fn ids(&self) -> impl Iterator<Item = String> {
        let path = const_hex::encode(self.source.place.as_os_str().as_encoded_bytes());
        let id = move |turn: u64| Digest::of_joined(&["hotmem-source", &self.source.scope, &path, &turn.to_string()]);
        (0..).map(move |turn| id(turn).short(16))
    }

    fn entry(&self) -> Entry {
        Entry { place: self.place(), anchor: self.ids().next().unwrap_or_default(), fingerprint: 0 }
    }

    /// The path from the store's folder to the source, which stays valid when both move together.
    fn place(&self) -> String {
        let shared = self.base.components().zip(self.source.place.components()).take_while(|(a, b)| a == b).count();
        let up = self.base.components().skip(shared).map(|_| Component::ParentDir);
        crate::io::files::with_slashes(&PathBuf::from_iter(up.chain(self.source.place.components().skip(shared))))
    }
}

/// How an earlier source compares with the incoming one.
#[derive(Clone, Copy, Default)]
struct Overlap {
    rows: usize,
    fingerprint: u64,
    /// Rows whose key or identifier the source has.
    mentioned: usize,
    /// Rows that the source has unchanged.
    equal: usize,
    /// Rows whose UUID the source has.
    global: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    Here,
    /// At the same place relative to a store that has moved. The source may have moved with it, or be another one.
    SameRelativePath,
    Elsewhere,
    Gone,
}

impl Imported {
    /// Decides which source this is. It is only read if the store has rows to compare it with.
    pub(crate) fn recognise(mut self, incoming: &Incoming<'_>, control: &Control) -> Result<Reimport> {
        let (given_id, prune) = (incoming.source.options.source_id.as_deref(), incoming.source.options.prune);
        let locations = self.locations(incoming);
        let is_candidate =
            |index: &usize| given_id.map_or(locations[*index] == Location::Here, |id| self.sources[*index].id == id);
        let candidates = Vec::from_iter((0..self.sources.len()).filter(is_candidate));
        let is_decisive = |key| self.with_key(key).any(|row| candidates == [row.source]);
        let preview =
            if self.rows.is_empty() { Preview::default() } else { Preview::of(incoming.source, is_decisive, control)? };
        let overlaps = self.compare(&preview);
        let best = |fits: &dyn Fn(usize, &Overlap) -> bool| {
            let fitting = overlaps.iter().enumerate().filter(|(index, overlap)| fits(*index, overlap));
            fitting.max_by_key(|(_, overlap)| (overlap.equal, overlap.mentioned, overlap.rows)).map(|(index, _)| index)
        };
        let is = |index: usize, wanted| locations[index] == wanted;
        let fingerprint = preview.records.iter().fold(0_u64, |sum, (key, digest)| sum.wrapping_add(key.with(*digest)));
        let is_copy = |index: usize, overlap: &Overlap| {
            let last = self.sources[index].entry.as_ref().map(|entry| entry.fingerprint);
            overlap.equal > 0 && (overlap.fingerprint == fingerprint || last == Some(fingerprint))
        };
        let has_moved = |index: usize, overlap: &Overlap| {
            let has_only_grown = overlap.equal == overlap.rows && 2 * overlap.equal > preview.records.len();
            let is_same_store = overlap.global > 0 && incoming.source.coverage() == Coverage::Store;
            let fits = is_copy(index, overlap) || has_only_grown || is_same_store;
            let is_much_alike = overlap.global > 0 || overlap.equal > 0 && 2 * overlap.equal >= overlap.rows;
            is(index, Location::Gone) && fits || is(index, Location::SameRelativePath) && (fits || is_much_alike)
        };
        let here = best(&|index, _| is(index, Location::Here));
        let stayed = best(&|index, overlap| is(index, Location::Here) && overlap.mentioned > 0);
        // With `Prune::All` the user vouches that this is what lay here before, however much it has changed.
        let may_have_emptied =
            here.filter(|&index| overlaps[index].rows == 0 || preview.records.is_empty() || prune == Prune::All);
        let doubtful = best(&|index, overlap| {
            let is_mostly_equal = overlap.global == 0 && 2 * overlap.equal > overlap.rows.max(preview.records.len());
            is(index, Location::Gone) && is_mostly_equal
                || is(index, Location::SameRelativePath) && overlap.mentioned > 0
        });

        let (mut entry, mut displaced) = (Some(incoming.entry()), None);
        let source = if let Some(id) = given_id {
            self.index_of(id)
        } else if let Some(source) = stayed.or_else(|| best(&has_moved)) {
            source
        } else if let Some(original) = best(&is_copy) {
            // The two may yet grow apart, and the copy then becomes a source of its own.
            entry = None;
            original
        } else if let Some(source) = may_have_emptied {
            source
        } else if let Some(index) = doubtful {
            let (id, Overlap { equal, rows, .. }) = (&self.sources[index].id, overlaps[index]);
            let message = format!(
                "it has {equal} of the {rows} memories of the source {id}, which lay elsewhere. If that was moved here, \
                 pass --source-id {id}; if this is another source, pass --source-id with a new name"
            );
            return Err(Error::refuse(Reason::AmbiguousSource, &incoming.source.place, message));
        } else {
            displaced = here;
            let unused = incoming.ids().find(|id| self.sources.iter().all(|source| source.id != *id));
            self.index_of(&unused.unwrap_or_default())
        };
        self.set_ownership(source, incoming, &locations, &preview);
        Ok(Reimport {
            shares_a_name: self
                .rows
                .iter()
                .any(|row| row.ownership == Ownership::Own && preview.names.contains(&row.name)),
            imported: self,
            scope: incoming.source.scope.clone(),
            source,
            entry,
            coverage: incoming.source.coverage(),
            prunes: prune != Prune::No,
            fingerprint: 0.into(),
            is_incomplete: false.into(),
            displaced,
            edits: Default::default(),
        })
    }

    /// Sets the ownership of each row, given that the incoming source is `source`.
    fn set_ownership(&mut self, source: usize, incoming: &Incoming<'_>, locations: &[Location], preview: &Preview) {
        let is_log = incoming.source.coverage() == Coverage::Log;
        let (place, is_named) = (incoming.place(), incoming.source.options.source_id.is_some());
        let lies_in = |file: &str, folder: &str| {
            let is_member = incoming.source.stands_alone(file) && !incoming.base.join(file).is_dir();
            is_member && !is_named && Path::new(file).parent() == Some(Path::new(folder))
        };
        let nesting = Vec::from_iter(self.sources.iter().map(|earlier| match &earlier.entry {
            Some(entry) => (lies_in(&entry.place, &place), lies_in(&place, &entry.place)),
            None => (false, false),
        }));
        for row in &mut self.rows {
            let (is_our_file, is_our_folder) = nesting[row.source];
            if row.source == source || is_our_file || is_our_folder && preview.names.contains(&row.name) {
                row.ownership = Ownership::Own;
            } else if locations.get(row.source) == Some(&Location::Elsewhere) && row.is_partial == is_log {
                row.ownership = Ownership::Protected;
            }
        }
    }

    fn compare(&self, preview: &Preview) -> Vec<Overlap> {
        let mut overlaps = vec![Overlap::default(); self.sources.len()];
        for row in &self.rows {
            let (overlap, is_named) = (&mut overlaps[row.source], preview.names.contains(&row.name));
            overlap.rows += 1;
            overlap.fingerprint = overlap.fingerprint.wrapping_add(row.key.with(row.digest));
            overlap.mentioned += usize::from(is_named);
        }
        for &(key, digest) in &preview.records {
            for row in self.with_key(key) {
                let overlap = &mut overlaps[row.source];
                overlap.mentioned += 1;
                overlap.equal += usize::from(row.digest == digest);
                overlap.global += usize::from(row.is_global);
            }
        }
        preview.absent.iter().flat_map(|&key| self.with_key(key)).for_each(|row| overlaps[row.source].mentioned += 1);
        overlaps
    }

    fn locations(&self, incoming: &Incoming<'_>) -> Vec<Location> {
        let (own, ids_of_this_path) = (incoming.entry(), Vec::from_iter(incoming.ids().take(self.sources.len())));
        let locate = |source: &super::EarlierSource| match &source.entry {
            Some(entry) if entry.anchor == own.anchor => Location::Here,
            Some(entry) if entry.place == own.place => Location::SameRelativePath,
            Some(entry) => match platform::real_path(incoming.base.join(&entry.place)) {
                Ok(path) if path == incoming.source.place => Location::Here,
                Ok(_) => Location::Elsewhere,
                Err(_) => Location::Gone,
            },
            None if ids_of_this_path.contains(&source.id) => Location::Here,
            None => Location::Gone,
        };
        self.sources.iter().map(locate).collect()
    }
}
