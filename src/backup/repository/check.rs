//! `backup check`: verifies every file, and says which backups can be restored.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Repository;
use super::keys::SETTINGS;
use super::list::StoreEntry;
use super::listing::History;
use super::name::Backup;
use super::reader::{Reader, is_about_the_file};
use super::state::LocalState;
use crate::format::Discard;
use crate::io::{Digest, Storage};
use crate::sealing::Trust;
use crate::{Control, Error, Finding, Findings, Phase, Reason, Result, clock};

/// A clock may be so far ahead before a backup's time is taken to be wrong.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Options of [`check`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct CheckOptions {
    /// Fail if a store's latest sound backup is older than this, such as 26h or 8d.
    #[cfg_attr(feature = "cli", arg(long, value_name = "AGE"))]
    pub max_age: Option<String>,
    /// Only the store whose id starts so.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub store: Option<String>,
    /// Whose signature to demand, and what to decrypt with.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
    /// As in [`CreateOptions`](super::CreateOptions). After damage, it makes the next backup a base.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub state: Option<PathBuf>,
}

/// The state of a repository.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// Whether there is no problem.
    pub valid: bool,
    /// How many encrypted files were checked only against the checksums in their names, for want of a key.
    pub unopened: u64,
    /// Each store, and which of its backups can be restored.
    pub stores: Vec<StoreEntry>,
    /// What is damaged, missing, foreign or stale.
    pub problems: Findings,
}

/// Reads every file of the repository at `repo`. What is wrong with it is in the report, and is no error.
pub fn check(repo: impl AsRef<Path>, options: &CheckOptions, control: &Control) -> Result<CheckReport> {
    let read_age =
        |text| clock::duration(text).ok_or_else(|| Error::usage("an age is a number and a unit, such as 26h or 8d"));
    let max_age = options.max_age.as_deref().map(read_age).transpose()?;
    let storage = Storage::at(repo.as_ref())?;
    // Before the listing, so that a backup which is made meanwhile does not look lost.
    let state = LocalState::of(options.state.as_deref(), &storage);
    let heads = state.heads();
    let repository = Repository::open(storage, control)?;
    let (listing, path) = (&repository.listing, repository.path());
    let histories = listing.histories_of(options.store.as_deref()).map_err(|finding| finding.in_file(path))?;
    let quiet = control.unobserved();
    let reader = Reader::new(&repository, &options.trust, &quiet)?;
    let has_key = !options.trust.identities.is_empty() || options.trust.signers.is_some();
    let mut checker = Checker {
        repository: &repository,
        reader,
        has_key,
        sound: HashMap::new(),
        problems: Findings::default(),
        control: &quiet,
    };

    control
        .begin(Phase::Reading, histories.iter().flat_map(|history| &history.backups).map(|backup| backup.size).sum());
    let mut stores = Vec::new();
    for history in &histories {
        for backup in &history.backups {
            checker.check(backup)?;
            control.advance(backup.size)?;
        }
        let stale = max_age.and_then(|max_age| staleness(history, max_age, |backup| checker.is_restorable(backup)));
        checker.problems.extend(
            stale.map(|why| Finding::new(Reason::StaleBackup, why).in_file(repository.storage.path(history.store()))),
        );
        let name =
            heads.iter().find(|head| head.backup.label.store == history.store()).map(|head| head.owner.path.clone());
        stores.push(StoreEntry::of(history, name, |backup| checker.is_restorable(backup)));
    }
    for head in heads
        .iter()
        .filter(|head| options.store.as_ref().is_none_or(|store| head.backup.label.store.starts_with(store)))
    {
        let label = &head.backup.label;
        if listing.find(&label.store, &head.backup.id).is_some_and(|own| !checker.is_restorable(own)) {
            state.distrust(head);
        }
        // A history whose whole folder is gone has been dropped on purpose, unless its store is still backed up.
        if histories.iter().any(|history| history.store() == label.store) {
            let is_back = |lost: &&Backup| listing.find(&label.store, &lost.id).is_some();
            let lost = head.lost.iter().find(|lost| !is_back(lost));
            checker.problems.extend(lost.or(listing.has_lost(&head.backup).then_some(&head.backup)).map(|lost| {
                Finding::new(Reason::MissingBackup, "this machine wrote it, and it is gone")
                    .in_file(repository.storage.path(&lost.name()))
            }));
        }
    }
    let Checker { mut problems, sound, .. } = checker;
    let foreign =
        |(name, why): &(String, &str)| Finding::new(Reason::ForeignBackup, *why).in_file(repository.storage.path(name));
    problems.extend(listing.foreign.iter().map(foreign));
    if repository.settings.is_none() {
        problems.push(Finding::new(Reason::NotARepository, format!("{SETTINGS} is missing")).in_file(path));
    } else if listing.backups.is_empty() {
        problems.push(Finding::new(Reason::MissingBackup, "it has no backup").in_file(path));
    }
    let unopened = sound.values().filter(|(_, count)| count.is_none()).count() as u64;
    Ok(CheckReport { valid: problems.is_empty(), unopened, stores, problems })
}

fn staleness(
    history: &History<'_>,
    max_age: SignedDuration,
    is_restorable: impl Fn(&Backup) -> bool,
) -> Option<String> {
    // What a restore has overwritten is not backed up again.
    history.regular().next()?;
    let Some(latest) = history.regular().find(|backup| is_restorable(backup)) else {
        return Some("the store has no backup that can be restored".into());
    };
    match (Timestamp::now().duration_since(latest.label.time), latest.label.time) {
        (age, time) if age > max_age => {
            Some(format!("the store's latest sound backup is of {time}, {} hours ago", age.as_hours()))
        }
        (age, time) if age < -CLOCK_SKEW => {
            Some(format!("the store's latest backup is dated {time}, which is yet to come"))
        }
        _ => None,
    }
}

struct Checker<'a> {
    repository: &'a Repository,
    reader: Reader<'a>,
    has_key: bool,
    /// By name, the digest of each sound file and, if it was opened, how many records it restores.
    sound: HashMap<String, (Digest, Option<u64>)>,
    problems: Findings,
    control: &'a Control,
}

impl Checker<'_> {
    /// Its parent has been checked.
    fn check(&mut self, backup: &Backup) -> Result<()> {
        let path = self.repository.storage.path(&backup.name());
        match self.verify(backup) {
            Ok(found) => _ = self.sound.insert(backup.name(), found),
            Err(Error::Refused { first, .. }) if is_about_the_file(first.reason) => self.problems.push(*first),
            Err(Error::Io { path: file, source }) if file == path => {
                self.problems
                    .push(Finding::new(Reason::DamagedBackup, format!("it cannot be read: {source}")).in_file(&path));
            }
            Err(error) => return Err(error),
        }
        if backup.label.parent.is_some() && self.repository.listing.parent_of(backup).is_none() {
            self.problems.extend(self.repository.listing.chain(backup).err().map(|finding| finding.in_file(&path)));
        }
        Ok(())
    }

    fn verify(&self, backup: &Backup) -> Result<(Digest, Option<u64>)> {
        if backup.is_encrypted && !self.has_key {
            return Ok((self.reader.fetch(backup)?.1, None));
        }
        let link = self.reader.open(backup)?;
        link.read(&Discard, self.control)?;
        let parent = self.repository.listing.parent_of(backup).and_then(|parent| self.sound.get(&parent.name()));
        if let Some(&(digest, Some(count))) = parent {
            link.check_parent(digest, count)?;
        }
        Ok((link.digest, Some(link.about.record_count)))
    }

    fn is_restorable(&self, backup: &Backup) -> bool {
        let chain = self.repository.listing.chain(backup);
        chain.is_ok_and(|chain| chain.iter().all(|link| self.sound.contains_key(&link.name())))
    }
}
