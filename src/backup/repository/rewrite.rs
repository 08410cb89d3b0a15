//! `backup prune --forgotten`: writes each chain that holds a forgotten memory anew, and then deletes the old one.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::Repository;
use super::chain::Chain;
use super::keys::Keys;
use super::name::Backup;
use super::prune::{PruneOptions, PruneReport};
use super::reader::Reader;
use super::state::{LockedState, Owner};
use super::writer::{Draft, Parent};
use crate::backup::source::Source;
use crate::format::{Confinement, Record, Rules, ShortHash, Sink, Tombstone, Tombstones};
use crate::{Control, Error, Reason, Result};

/// Without `writing` it only counts. The files in `ignored` are taken to be gone.
pub(super) fn erase(
    repository: &Repository,
    writing: Option<(&LockedState, &Keys)>,
    ignored: &HashSet<String>,
    options: &PruneOptions,
    report: &mut PruneReport,
    control: &Control,
) -> Result<()> {
    let (listing, path) = (&repository.listing, repository.path());
    let mut reader = Reader::new(repository, &options.trust, control)?;
    let mut erased = HashSet::new();
    for history in listing.histories_of(options.store.as_deref()).map_err(|finding| finding.in_file(path))? {
        let mut trees = Vec::<Vec<&Backup>>::new();
        for &backup in history.backups.iter().filter(|backup| !ignored.contains(&backup.name())) {
            match trees.iter_mut().find(|tree| listing.parent_of(backup).is_some_and(|parent| tree.contains(&parent))) {
                Some(tree) => tree.push(backup),
                None => trees.push(vec![backup]),
            }
        }
        // The newest, whose tombstones count for all, is rewritten last.
        let with_tombstones = |tree: Vec<_>| match reader.latest_tombstones(&history, tree[0])? {
            (_, warnings) if !warnings.is_empty() => Err(Error::from(warnings[0].clone())),
            (tombstones, _) => Ok((tree, tombstones)),
        };
        for (tree, tombstones) in trees.into_iter().map(with_tombstones).collect::<Result<Vec<_>>>()? {
            reader.close_all();
            let finder = Finder { forgotten: tombstones.iter().copied().collect(), found: Mutex::default() };
            for backup in tree.iter().filter(|_| !finder.forgotten.is_empty()) {
                let (_, deleted) = reader.link(backup)?.read(&finder, control)?;
                let forgotten = deleted.iter().filter(|id| finder.forgotten.covers_id(id));
                finder.found.lock().extend(forgotten.map(|id| ShortHash::of_id(id)));
            }
            let found = finder.found.into_inner();
            if found.is_empty() {
                continue;
            }
            erased.extend(found);
            report.rewritten += tree.len() as u64;
            if let Some((state, keys)) = writing {
                Rewrite { repository, state, keys, tombstones: &tombstones, control }.run(&tree, &mut reader)?;
            }
        }
    }
    report.erased = erased.len() as u64;
    Ok(())
}

struct Rewrite<'a> {
    repository: &'a Repository,
    state: &'a LockedState,
    keys: &'a Keys,
    tombstones: &'a [Tombstone],
    control: &'a Control,
}

impl Rewrite<'_> {
    /// `tree` is a base and the deltas that need it, each after its parent.
    fn run(&self, tree: &[&Backup], reader: &mut Reader<'_>) -> Result<()> {
        let Self { repository, keys, control, .. } = *self;
        // Only the bytes that the old backups have are copied.
        let confinement = &Confinement::new(&std::env::temp_dir(), &[])?.without_base();
        let mut parents = HashMap::<&str, Parent>::new();
        for (at, &old) in tree.iter().enumerate() {
            let links = reader.links(old)?;
            let name = links.last().map(|link| link.about.name.clone()).unwrap_or_default();
            let mut chain =
                Chain::new(repository.storage.path(&old.name()), links, self.tombstones.to_vec(), Vec::new());
            chain.tombstones = reader.tombstones(old)?;
            let draft = Draft {
                storage: &repository.storage,
                label: old.label.clone(),
                owner: Owner { origin: old.label.origin.clone(), ..Owner::default() },
                forgotten: Tombstones::default(),
                rules: Rules::default(),
                keys,
                name,
                confinement,
                control,
            };
            let parent = old.label.parent.as_deref().and_then(|id| parents.get(id));
            let made = draft
                .write(Source::of_backup(chain), parent, u64::MAX, self.state.start_index()?)?
                .ok_or(Error::Interrupted)?;
            let is_parent = |id: &str| tree[at + 1..].iter().any(|later| later.label.parent.as_deref() == Some(id));
            parents.retain(|id, _| is_parent(id));
            if is_parent(&old.id) {
                parents.insert(&old.id, Parent { index: made.index.read_back(&made.head)?, head: made.head });
            }
        }
        reader.close_all();
        if repository.delete(tree.iter().map(|&old| old.clone()).collect(), control)?.len() < tree.len() {
            return Err(Error::refuse(
                Reason::NotScrubbed,
                repository.path(),
                "a backup was added meanwhile that needs the old files",
            ));
        }
        Ok(())
    }
}

/// Collects the ids of the forgotten memories that a file has.
struct Finder {
    forgotten: Tombstones,
    found: Mutex<HashSet<ShortHash>>,
}

impl Sink for Finder {
    type Batch = Vec<ShortHash>;

    fn stage(&self, found: &mut Vec<ShortHash>, _: u64, record: &mut Record<'_>) -> Result<()> {
        found.extend(self.forgotten.covers(record).then(|| ShortHash::of_id(record.id())));
        Ok(())
    }

    fn commit(&self, found: &mut Vec<ShortHash>) -> Result<()> {
        self.found.lock().extend(found.drain(..));
        Ok(())
    }
}
