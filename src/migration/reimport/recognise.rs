//! Tells whether a source is one that was imported before.
//!
//! Taking two sources for one would overwrite memories, and taking one for two only repeats some.
//! So likeness alone never joins them.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::ledger::Entry;
use super::{Coverage, Key, Reimport, Survey, Tie};
use crate::io::digest::Digest;
use crate::migration::{ImportOptions, Item, Prune, Source};
use crate::{Control, Error, Reason, Result, platform};

pub(super) fn name_hash(identifier: &str) -> u64 {
    xxh3_64(identifier.as_bytes())
}

/// What a first reading of a source found.
#[derive(Default)]
struct Glimpse {
    /// The key and digest of each record.
    records: Vec<(Key, u64)>,
    /// The [`name_hash`] of each identifier.
    names: HashSet<u64>,
    /// The memories that it mentions without delivering them.
    absent: Vec<Key>,
}

impl Glimpse {
    /// Stops after the first record whose key `is_decisive`.
    fn of(source: &Source, is_decisive: impl Fn(Key) -> bool, control: &Control) -> Result<Self> {
        let (mut glimpse, mut is_decided) = (Self::default(), false);
        let read = source.read(control, &mut |item| {
            match item {
                Item::Memory(draft, key, digest) => {
                    glimpse.records.push((key, digest));
                    glimpse.names.insert(name_hash(&draft.identifier));
                    is_decided = is_decisive(key);
                }
                Item::Absent(key, _) => glimpse.absent.push(key),
                _ => {}
            }
            if is_decided { Err(Error::Interrupted) } else { Ok(()) }
        });
        if is_decided { Ok(glimpse) } else { read.map(|()| glimpse) }
    }
}

/// A source that is about to be imported.
pub(crate) struct Arrival<'a> {
    pub(crate) source: &'a Source,
    pub(crate) options: &'a ImportOptions,
    /// The real path of the store's folder.
    pub(crate) base: &'a Path,
}

impl Arrival<'_> {
    /// The ids that sources at this path get, in turn. They give nothing of the path away.
    fn ids(&self) -> impl Iterator<Item = String> {
        let path = const_hex::encode(self.source.place.as_os_str().as_encoded_bytes());
        let id =
            move |turn: u64| Digest::of_joined(&["hotmem-source", self.source.system.name(), &path, &turn.to_string()]);
        (0..).map(move |turn| id(turn).short(16))
    }

    fn entry(&self) -> Entry {
        Entry { place: self.place(), anchor: self.ids().next().unwrap_or_default(), fingerprint: 0 }
    }

    /// The way from the store's folder to the source, which stays true when both move together.
    fn place(&self) -> String {
        let shared = self.base.components().zip(self.source.place.components()).take_while(|(a, b)| a == b).count();
        let up = self.base.components().skip(shared).map(|_| Component::ParentDir);
        crate::io::files::with_slashes(&PathBuf::from_iter(up.chain(self.source.place.components().skip(shared))))
    }
}

/// How an earlier source compares with the one that arrives.
#[derive(Clone, Copy, Default)]
struct Likeness {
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
enum Whereabouts {
    Here,
    /// Here, as seen from a store that has moved. The source may have moved with it, or this may be a namesake.
    Alongside,
    Elsewhere,
    Gone,
}

impl Survey {
    /// Decides which source this is. It is only read if the store has rows to compare it with.
    pub(crate) fn recognise(mut self, arrival: &Arrival<'_>, control: &Control) -> Result<Reimport> {
        let (given_id, prune) = (arrival.options.source_id.as_deref(), arrival.options.prune);
        let whereabouts = self.whereabouts(arrival);
        let is_candidate = |index: &usize| {
            given_id.map_or(whereabouts[*index] == Whereabouts::Here, |id| self.sources[*index].id == id)
        };
        let candidates = Vec::from_iter((0..self.sources.len()).filter(is_candidate));
        let is_decisive = |key| self.with_key(key).any(|row| candidates == [row.source]);
        let glimpse =
            if self.rows.is_empty() { Glimpse::default() } else { Glimpse::of(arrival.source, is_decisive, control)? };
        let likeness = self.compare(&glimpse);
        let best = |fits: &dyn Fn(usize, &Likeness) -> bool| {
            let fitting = likeness.iter().enumerate().filter(|(index, like)| fits(*index, like));
            fitting.max_by_key(|(_, like)| (like.equal, like.mentioned, like.rows)).map(|(index, _)| index)
        };
        let is = |index: usize, wanted| whereabouts[index] == wanted;
        let fingerprint = glimpse.records.iter().fold(0_u64, |sum, (key, digest)| sum.wrapping_add(key.with(*digest)));
        let is_copy = |index: usize, like: &Likeness| {
            let last = self.sources[index].entry.as_ref().map(|entry| entry.fingerprint);
            like.equal > 0 && (like.fingerprint == fingerprint || last == Some(fingerprint))
        };
        let has_moved = |index: usize, like: &Likeness| {
            let has_only_grown = like.equal == like.rows && 2 * like.equal > glimpse.records.len();
            let is_same_store = like.global > 0 && arrival.source.coverage() == Coverage::Store;
            let fits = is_copy(index, like) || has_only_grown || is_same_store;
            let is_much_alike = like.global > 0 || like.equal > 0 && 2 * like.equal >= like.rows;
            is(index, Whereabouts::Gone) && fits || is(index, Whereabouts::Alongside) && (fits || is_much_alike)
        };
        let here = best(&|index, _| is(index, Whereabouts::Here));
        let stayed = best(&|index, like| is(index, Whereabouts::Here) && like.mentioned > 0);
        // With `Prune::All` the user vouches that this is what lay here before, however much it has changed.
        let may_have_emptied =
            here.filter(|&index| likeness[index].rows == 0 || glimpse.records.is_empty() || prune == Prune::All);
        let doubtful = best(&|index, like| {
            let is_mostly_equal = like.global == 0 && 2 * like.equal > like.rows.max(glimpse.records.len());
            is(index, Whereabouts::Gone) && is_mostly_equal || is(index, Whereabouts::Alongside) && like.mentioned > 0
        });

        let (mut entry, mut displaced) = (Some(arrival.entry()), None);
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
            let (id, Likeness { equal, rows, .. }) = (&self.sources[index].id, likeness[index]);
            let message = format!(
                "it has {equal} of the {rows} memories of the source {id}, which lay elsewhere. If that was moved here, \
                 pass --source-id {id}; if this is another source, pass --source-id with a new name"
            );
            return Err(Error::refuse(Reason::AmbiguousSource, &arrival.source.place, message));
        } else {
            displaced = here;
            let unused = arrival.ids().find(|id| self.sources.iter().all(|source| source.id != *id));
            self.index_of(&unused.unwrap_or_default())
        };
        self.tie_rows(source, arrival, &whereabouts, &glimpse);
        Ok(Reimport {
            shares_a_name: self.rows.iter().any(|row| row.tie == Tie::Own && glimpse.names.contains(&row.name)),
            survey: self,
            system: arrival.source.system.name(),
            source,
            entry,
            coverage: arrival.source.coverage(),
            prunes: prune != Prune::No,
            fingerprint: 0.into(),
            is_incomplete: false.into(),
            displaced,
        })
    }

    /// Says of each row how it stands to the arrival, which is `source`.
    fn tie_rows(&mut self, source: usize, arrival: &Arrival<'_>, whereabouts: &[Whereabouts], glimpse: &Glimpse) {
        let (place, is_named) = (arrival.place(), arrival.options.source_id.is_some());
        let lies_in = |file: &str, folder: &str| {
            let is_member = arrival.source.stands_alone(file) && !arrival.base.join(file).is_dir();
            is_member && !is_named && Path::new(file).parent() == Some(Path::new(folder))
        };
        let kinship = Vec::from_iter(self.sources.iter().map(|earlier| match &earlier.entry {
            Some(entry) => (lies_in(&entry.place, &place), lies_in(&place, &entry.place)),
            None => (false, false),
        }));
        for row in &mut self.rows {
            let (is_our_file, is_our_folder) = kinship[row.source];
            if row.source == source || is_our_file || is_our_folder && glimpse.names.contains(&row.name) {
                row.tie = Tie::Own;
            } else if whereabouts.get(row.source) == Some(&Whereabouts::Elsewhere)
                && row.is_partial == (arrival.source.coverage() == Coverage::Log)
            {
                row.tie = Tie::Rival;
            }
        }
    }

    fn compare(&self, glimpse: &Glimpse) -> Vec<Likeness> {
        let mut likeness = vec![Likeness::default(); self.sources.len()];
        for row in &self.rows {
            let (like, is_named) = (&mut likeness[row.source], glimpse.names.contains(&row.name));
            like.rows += 1;
            like.fingerprint = like.fingerprint.wrapping_add(row.key.with(row.digest));
            like.mentioned += usize::from(is_named);
        }
        for &(key, digest) in &glimpse.records {
            for row in self.with_key(key) {
                let like = &mut likeness[row.source];
                like.mentioned += 1;
                like.equal += usize::from(row.digest == digest);
                like.global += usize::from(row.is_global);
            }
        }
        glimpse.absent.iter().flat_map(|&key| self.with_key(key)).for_each(|row| likeness[row.source].mentioned += 1);
        likeness
    }

    fn whereabouts(&self, arrival: &Arrival<'_>) -> Vec<Whereabouts> {
        let (own, born_here) = (arrival.entry(), Vec::from_iter(arrival.ids().take(self.sources.len())));
        let locate = |source: &super::Earlier| match &source.entry {
            Some(entry) if entry.anchor == own.anchor => Whereabouts::Here,
            Some(entry) if entry.place == own.place => Whereabouts::Alongside,
            Some(entry) => match platform::real_path(arrival.base.join(&entry.place)) {
                Ok(path) if path == arrival.source.place => Whereabouts::Here,
                Ok(_) => Whereabouts::Elsewhere,
                Err(_) => Whereabouts::Gone,
            },
            None if born_here.contains(&source.id) => Whereabouts::Here,
            None => Whereabouts::Gone,
        };
        self.sources.iter().map(locate).collect()
    }
}
