//! Opens the files of a repository, and checks that each is what its name says.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use serde::{Deserialize, Serialize};

use super::Repository;
use super::chain::Chain;
use super::keys;
use super::listing::History;
use super::name::{self, Backup, Label};
use crate::format::delta::Delta;
use crate::format::{Container, Format, Input, Intake, Package, Rules, Sink, Tombstone, Verified, json};
use crate::io::Digest;
use crate::sealing::signers::Signers;
use crate::sealing::{Prompt, Trust};
use crate::{Control, Error, Finding, Reason, Result};

/// The key of [`About`] in a manifest.
pub(super) const ABOUT: &str = "backup";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct About {
    #[serde(flatten)]
    pub(super) label: Label,
    /// The file name of the store.
    #[serde(default)]
    pub(super) name: String,
    /// How many records the store had.
    pub(super) record_count: u64,
    /// If not, it has only the tombstones that its parent lacks.
    pub(super) all_tombstones: bool,
    /// The digests of the bytes that it adds, by [`super::attachments::key_of`].
    #[serde(default)]
    pub(super) attachments: BTreeMap<String, Digest>,
}

/// An open file of a repository.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) container: Container,
    pub(super) about: About,
    pub(super) digest: Digest,
    /// What a delta takes its parent's digest and count to be.
    expected: Option<(Option<Digest>, u64)>,
}

impl Link {
    fn package(&self) -> Result<Package> {
        let container = self.container.clone();
        if self.expected.is_some() { Ok(Delta::open(container)?.package) } else { Package::open(container) }
    }

    /// Verifies it. `sink` gets the records that it has itself, and the result has the ids that it deletes.
    pub(super) fn read(&self, sink: &impl Sink, control: &Control) -> Result<(Verified, Vec<String>)> {
        let (rules, path) = (Rules::default(), self.container.path());
        let intake = Intake::new(path, sink, &rules, control);
        if self.expected.is_none() {
            return Ok((self.package()?.read(intake)?.0, Vec::new()));
        }
        let (verified, _, operations) = Delta::open(self.container.clone())?.read(intake)?;
        let deletes = operations.into_iter().filter(|operation| operation.resulting.is_none());
        Ok((verified, deletes.map(|operation| operation.record_id).collect()))
    }

    pub(super) fn tombstones(&self, control: &Control) -> Result<Vec<Tombstone>> {
        Ok(self.package()?.tombstones(control)??)
    }

    /// Fails unless it is a delta from the file with this digest and count.
    pub(super) fn check_parent(&self, digest: Digest, record_count: u64) -> Result<()> {
        if self.expected == Some((Some(digest), record_count)) {
            return Ok(());
        }
        Err(Error::refuse(
            Reason::ForeignBackup,
            self.container.path(),
            "it is a delta from another backup than its name says",
        ))
    }
}

pub(super) struct Reader<'a> {
    repository: &'a Repository,
    trust: Trust,
    /// The user's, and those that the repository names.
    signers: Option<Signers>,
    own_signers: Option<Signers>,
    control: &'a Control,
    opened: HashMap<String, Link>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(repository: &'a Repository, trust: &Trust, control: &'a Control) -> Result<Self> {
        let own_signers = repository.settings.as_ref().map(|settings| settings.signers(&repository.storage));
        Ok(Self {
            repository,
            trust: Trust { prompt: trust.prompt.as_ref().map(Prompt::remembering), ..trust.clone() },
            signers: trust.signers.as_deref().map(Signers::read).transpose()?,
            own_signers: own_signers.transpose()?.flatten(),
            control,
            opened: HashMap::new(),
        })
    }

    /// The bytes of a backup, if they are those that were written. That needs no key.
    pub(super) fn fetch(&self, backup: &Backup) -> Result<(File, Digest)> {
        let (storage, name) = (&self.repository.storage, backup.name());
        let path = storage.path(&name);
        let gone = || Error::refuse(Reason::MissingBackup, &path, "the file has just been deleted");
        let mut file = storage.open(&name, self.control)?.ok_or_else(gone)?;
        let digest = keys::digest_of(&mut file, &path, self.control)?;
        if name::id_of(digest) != backup.id {
            return Err(Error::refuse(
                Reason::DamagedBackup,
                &path,
                "its SHA-256 does not start with the id in its name",
            ));
        }
        Ok((file, digest))
    }

    pub(super) fn open(&self, backup: &Backup) -> Result<Link> {
        let ((file, digest), path) = (self.fetch(backup)?, self.repository.storage.path(&backup.name()));
        let mut container = Container::of(Input::of_file(file, &path, &self.trust, self.control)?, &path)?;
        let is_from_before = self.repository.settings.iter().any(|settings| settings.unsigned.contains(&backup.id));
        match (&self.signers, &self.own_signers) {
            (Some(signers), _) => container = container.signed_by(signers)?,
            (None, Some(own)) if !is_from_before => drop(container.clone().signed_by(own)?),
            _ => {}
        }
        let about =
            json::member(&container.manifest_text()?, ABOUT).and_then(|text| serde_json::from_str::<About>(text).ok());
        let foreign = |why| Error::refuse(Reason::ForeignBackup, &path, why);
        let about = about
            .filter(|about| about.label == backup.label)
            .ok_or_else(|| foreign("its manifest does not say what its name does"))?;
        let (expected, count) = if backup.label.parent.is_some() {
            let claims = Delta::open(container.clone())?.claims;
            (Some((claims.base.id, claims.base.record_count)), claims.source_count())
        } else {
            let package = Package::open(container.clone())?;
            if package.format() != Format::Package {
                return Err(foreign("a base is an interchange package"));
            }
            (None, package.record_count())
        };
        if count != about.record_count {
            return Err(foreign("its manifest has two counts of its records"));
        }
        Ok(Link { container, about, digest, expected })
    }

    /// [`Reader::open`], once for each file.
    pub(super) fn link(&mut self, backup: &Backup) -> Result<Link> {
        if let Some(link) = self.opened.get(&backup.name()) {
            return Ok(link.clone());
        }
        let link = self.open(backup)?;
        self.opened.insert(backup.name(), link.clone());
        Ok(link)
    }

    pub(super) fn close_all(&mut self) {
        self.opened.clear();
    }

    /// The files that a backup needs, the base first.
    pub(super) fn links(&mut self, backup: &Backup) -> Result<Vec<Link>> {
        let repository = self.repository;
        let backups = repository.listing.chain(backup).map_err(|finding| finding.in_file(repository.path()))?;
        let links = backups.into_iter().map(|backup| self.link(backup)).collect::<Result<Vec<_>>>()?;
        for [parent, link] in links.array_windows() {
            link.check_parent(parent.digest, parent.about.record_count)?;
        }
        Ok(links)
    }

    /// The tombstones that the store had at a backup.
    pub(super) fn tombstones(&mut self, backup: &Backup) -> Result<Vec<Tombstone>> {
        let (repository, mut all) = (self.repository, Vec::new());
        for earlier in repository.listing.ancestry(backup) {
            let link = self.link(earlier)?;
            all.extend(link.tombstones(self.control)?);
            if link.about.all_tombstones {
                return Ok(all);
            }
        }
        Err(Error::refuse(
            Reason::MissingBackup,
            repository.path(),
            format!("a backup that {} needs is missing", backup.id),
        ))
    }

    /// The latest tombstones of a backup's store, and of each store that took over from it.
    /// A later backup that cannot be read must not keep an earlier one from being restored.
    pub(super) fn latest_tombstones(
        &mut self,
        history: &History<'_>,
        backup: &Backup,
    ) -> Result<(Vec<Tombstone>, Vec<Finding>)> {
        let since = history.backups.iter().position(|other| *other == backup).unwrap_or(0);
        let (mut all, mut warnings) = (Vec::new(), Vec::new());
        for of_store in history.backups[since..].chunk_by(|a, b| a.label.store == b.label.store) {
            for later in of_store.iter().rev() {
                match self.tombstones(later) {
                    Ok(tombstones) => {
                        all.extend(tombstones);
                        break;
                    }
                    Err(Error::Refused { first, .. }) if is_about_the_file(first.reason) => {
                        let message =
                            format!("what was forgotten just before {} may come back: {first}", later.label.time);
                        warnings.push(Finding::new(Reason::DamagedBackup, message));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok((all, warnings))
    }

    /// A backup, less what has been forgotten since.
    pub(super) fn chain(&mut self, history: &History<'_>, backup: &Backup) -> Result<Chain> {
        let links = self.links(backup)?;
        let (tombstones, warnings) = self.latest_tombstones(history, backup)?;
        let path = format!("{}@{}", self.repository.path().display(), backup.id);
        Ok(Chain::new(path.into(), links, tombstones, warnings))
    }
}

/// Whether a refusal tells against a backup, and not against the service or the user's keys.
pub(super) fn is_about_the_file(reason: Reason) -> bool {
    use Reason::{BucketFailed, IdentityRequired, InvalidKey, NoCredentials, PassphraseRequired};
    !matches!(reason, BucketFailed | NoCredentials | IdentityRequired | InvalidKey | PassphraseRequired)
}
