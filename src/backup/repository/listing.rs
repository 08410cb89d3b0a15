//! What the names in a repository say: which backups there are, what each needs, and whose they are.

use std::collections::HashMap;

use jiff::Timestamp;

use super::ChangeFile;
use super::keys::SETTINGS;
use super::name::Backup;
use crate::finding::excerpt;
use crate::io::storage::Object;
use crate::{Finding, Reason, clock};

pub(super) struct Listing {
    /// By store, and oldest first.
    pub(super) backups: Vec<Backup>,
    /// The other files, each with why it is no backup.
    pub(super) foreign: Vec<(String, &'static str)>,
    by_id: HashMap<(String, String), usize>,
}

/// The backups of a store, after those of the stores that it has taken over from.
#[derive(Clone)]
pub(super) struct History<'a> {
    /// Oldest first, and never empty.
    pub(super) backups: Vec<&'a Backup>,
    /// The first of the stores that it was restored from, or itself.
    pub(super) family: &'a str,
}

impl<'a> History<'a> {
    fn newest(&self) -> &'a Backup {
        self.backups[self.backups.len() - 1]
    }

    pub(super) fn store(&self) -> &'a str {
        &self.newest().label.store
    }

    /// Those that no restore made, newest first.
    pub(super) fn regular(&self) -> impl DoubleEndedIterator<Item = &'a Backup> + use<'a, '_> {
        self.backups.iter().copied().rev().filter(|backup| !backup.label.replaced)
    }

    fn start(&self) -> Timestamp {
        self.regular().next_back().unwrap_or(self.backups[0]).label.time
    }

    pub(super) fn has_store(&self, prefix: &str) -> bool {
        !prefix.is_empty() && self.backups.iter().any(|backup| backup.label.store.starts_with(prefix))
    }
}

impl Listing {
    pub(super) fn of(objects: Vec<Object>) -> Self {
        let (mut named, mut foreign) = (Vec::new(), Vec::new());
        for Object { name, size } in objects.into_iter().filter(|object| object.name != SETTINGS) {
            match Backup::parse(&name, size) {
                Some(backup) => named.push(backup),
                None if ChangeFile::parse(&name, size).is_some() => {}
                None => foreign.push((name, "its name is not that of a backup")),
            }
        }
        named
            .sort_by_cached_key(|Backup { label, id, .. }| (label.store.clone(), label.number, label.time, id.clone()));
        let mut backups = Vec::<Backup>::new();
        for backup in named {
            match backups.last().filter(|last| last.label.store == backup.label.store && last.is_encrypted) {
                // A rewrite that was cut short leaves encrypted twins of the first few.
                Some(last) if !backup.is_encrypted && !is_rewritten(&backups, last) && !last.is_twin_of(&backup) => {
                    foreign.push((backup.name(), "it is not encrypted, and an earlier backup of its store is"));
                }
                _ => backups.push(backup),
            }
        }
        let key = |(at, backup): (usize, &Backup)| ((backup.label.store.clone(), backup.id.clone()), at);
        Self { by_id: backups.iter().enumerate().map(key).collect(), backups, foreign }
    }

    pub(super) fn find(&self, store: &str, id: &str) -> Option<&Backup> {
        self.by_id.get(&(store.to_owned(), id.to_owned())).map(|&at| &self.backups[at])
    }

    pub(super) fn parent_of(&self, backup: &Backup) -> Option<&Backup> {
        let parent = self.find(&backup.label.store, backup.label.parent.as_ref()?)?;
        (parent.label.number < backup.label.number).then_some(parent)
    }

    /// A backup and those before it that it needs, as far as they are there, newest first.
    pub(super) fn ancestry<'a>(&'a self, backup: &'a Backup) -> impl Iterator<Item = &'a Backup> {
        std::iter::successors(Some(backup), |backup| self.parent_of(backup))
    }

    /// A backup and all that it needs, the base first.
    pub(super) fn chain<'a>(&'a self, backup: &'a Backup) -> Result<Vec<&'a Backup>, Box<Finding>> {
        let mut chain = Vec::from_iter(self.ancestry(backup));
        chain.reverse();
        match &chain[0].label.parent {
            None => Ok(chain),
            Some(parent) => {
                let message = format!("the backup {parent}, which {} needs, is missing", chain[0].id);
                Err(Finding::new(Reason::MissingBackup, message).into())
            }
        }
    }

    pub(super) fn newest_of(&self, store: &str) -> Option<&Backup> {
        self.backups.iter().rfind(|backup| backup.label.store == store)
    }

    /// Whether a backup is gone, and no rewritten or later one stands in its place.
    pub(super) fn has_lost(&self, backup: &Backup) -> bool {
        self.newest_of(&backup.label.store).is_none_or(|newest| newest.label.number < backup.label.number)
    }

    /// A store takes over from another of its family that has made no backup since it began.
    pub(super) fn histories(&self) -> Vec<History<'_>> {
        let mut stores = Vec::from_iter(self.backups.chunk_by(|a, b| a.label.store == b.label.store).map(|backups| {
            let origin = backups.iter().rev().find_map(|backup| backup.label.origin.as_deref());
            History { backups: backups.iter().collect(), family: origin.unwrap_or(&backups[0].label.store) }
        }));
        stores.sort_by_key(|store| (store.start(), store.family != store.store()));
        let mut histories = Vec::<History<'_>>::new();
        for store in stores {
            let has_stopped =
                |old: &&mut History<'_>| old.family == store.family && old.newest().label.time <= store.start();
            match histories.iter_mut().filter(has_stopped).max_by_key(|old| old.newest().label.time) {
                Some(old) => old.backups.extend(store.backups),
                None => histories.push(store),
            }
        }
        histories
    }

    /// The histories that have a store whose id starts so, or all.
    pub(super) fn histories_of(&self, store: Option<&str>) -> Result<Vec<History<'_>>, Box<Finding>> {
        let mut histories = self.histories();
        histories.retain(|history| store.is_none_or(|store| history.has_store(store)));
        match store {
            Some(store) if histories.is_empty() => Err(unknown(format!("no store has the id {:?}", excerpt(store)))),
            _ => Ok(histories),
        }
    }

    /// The latest backup, or the one that `at` names: by its id, by its store's id, or by a time.
    pub(super) fn select(&self, store: Option<&str>, at: Option<&str>) -> Result<(History<'_>, &Backup), Box<Finding>> {
        let mut histories = self.histories_of(store)?;
        let at = at.map(str::trim).filter(|&at| at != "latest");
        if let Some(id) = at.filter(|at| at.len() >= 4).map(str::to_ascii_lowercase) {
            let all = histories.iter().flat_map(|history| history.backups.iter().map(move |&backup| (history, backup)));
            match Vec::from_iter(all.filter(|(_, backup)| backup.id.starts_with(&id)))[..] {
                [(history, backup)] => return Ok((history.clone(), backup)),
                [] if histories.iter().any(|history| history.has_store(&id)) => return self.select(Some(&id), None),
                [] => {}
                _ => {
                    return Err(Finding::new(
                        Reason::AmbiguousId,
                        format!("several backups have an id that starts with {id}"),
                    )
                    .into());
                }
            }
        }
        let time = at.map(end_of).transpose()?;
        histories.retain(|history| history.regular().next().is_some());
        if histories.len() > 1 {
            let stores = Vec::from_iter(histories.iter().map(History::store)).join(", ");
            return Err(
                Finding::new(Reason::AmbiguousStore, format!("it has backups of several stores: {stores}")).into()
            );
        }
        let history = histories.pop().ok_or_else(|| unknown("it has no backup".into()))?;
        let found = history.regular().find(|backup| time.is_none_or(|time| backup.label.time <= time));
        let too_early = || unknown(format!("its first backup is of {}, which is later", history.start()));
        Ok((history.clone(), found.ok_or_else(too_early)?))
    }
}

fn is_rewritten(backups: &[Backup], last: &Backup) -> bool {
    backups.iter().rev().nth(1).is_some_and(|before| before.is_twin_of(last))
}

fn unknown(message: String) -> Box<Finding> {
    Finding::new(Reason::UnknownBackup, message).into()
}

/// The last moment of a date or time, or the moment that was so long ago.
fn end_of(text: &str) -> Result<Timestamp, Box<Finding>> {
    // Eight digits are as likely a mistyped id.
    let end = clock::parse(text).filter(|_| text.contains('-')).and_then(|_| clock::bound(text, true).ok());
    let time = end.and_then(|end| Timestamp::from_second(end - 1).ok());
    let ago = || Timestamp::now().checked_sub(clock::duration(text)?).ok();
    let message = || {
        format!(
            "{:?} is no backup's id, no date such as 2027-01-05, and no time such as 2027-01-05T14:30 or 3d",
            excerpt(text)
        )
    };
    time.or_else(ago).ok_or_else(|| unknown(message()))
}
