//! One user's consent to capture the sessions of one project.
//!
//! The record lies in the user's state folder, under the hash of a random key in the project. It
//! also holds the key file's time, which is set to a moment in the past. Moving a project keeps
//! that time and a checkout does not, so even a key that was committed is no consent in a clone.
//! A copy can keep it, and is known by the key still lying where the record says.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::captured::read_json;
use crate::error::At;
use crate::format::record::identity;
use crate::io::digest::Digest;
use crate::io::files::{self, folder_of};
use crate::io::publish::{self, Staging};
use crate::platform::{Access, FileId};
use crate::workspace::{KEY, Project};
use crate::{Control, Error, Reason, Result, clock, redact};

/// What a user agreed to, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Consent {
    /// The user's words, redacted.
    pub statement: String,
    /// When they were given.
    pub at: String,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    #[serde(flatten)]
    consent: Consent,
    /// The key file's time, in seconds since 1970.
    key_time: u64,
    /// Where the project lay when it was last captured.
    project: String,
}

impl Project {
    /// Where the record for the project's key lies, and the key file's time.
    fn grant_path(&self) -> Result<Option<(PathBuf, u64)>> {
        let path = self.local(KEY)?;
        let found = || {
            let key = files::read_text(&path, 1 << 10, Reason::Io).ok()?;
            let time = fs::metadata(&path).ok()?.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
            Some((self.grants()?.join(format!("{}.json", Digest::of(key.trim()))), time.as_secs()))
        };
        Ok(found())
    }

    fn grants(&self) -> Option<PathBuf> {
        Some(self.user.state.as_ref()?.join("consent"))
    }

    /// This user's consent for this project, if it stands.
    pub fn consent(&self) -> Result<Option<Consent>> {
        Ok(self.grant()?.map(|(_, grant)| grant.consent))
    }

    /// The record that stands for this checkout, and where it lies.
    fn grant(&self) -> Result<Option<(PathBuf, Grant)>> {
        let Some((path, time)) = self.grant_path()? else { return Ok(None) };
        let is_copy_of = |root: &str| {
            let original = Self::at(root.into(), self.user.clone());
            let folders = FileId::at(root.as_ref()).ok().zip(FileId::at(&self.root).ok());
            original.root != self.root
                && folders.is_some_and(|(theirs, own)| theirs != own)
                && original.grant_path().is_ok_and(|theirs| theirs == Some((path.clone(), time)))
        };
        let grant = read_json::<Grant>(&path).filter(|grant| grant.key_time == time && !is_copy_of(&grant.project));
        Ok(grant.map(|grant| (path, grant)))
    }

    /// Notes where a moved project now lies.
    pub(super) fn follow_move(&self, control: &Control) -> Result<()> {
        let project = self.root.display().to_string();
        let Some((path, grant)) = self.grant()?.filter(|(_, grant)| grant.project != project) else { return Ok(()) };
        replace_file(&path, &format!("{:#}\n", serde_json::json!(Grant { project, ..grant })), None, control)
    }

    pub(crate) fn require_consent(&self) -> Result<Consent> {
        let message = "you have not consented to capturing this project's sessions, so nothing was read";
        self.consent()?.ok_or_else(|| Error::refuse(Reason::NoConsent, &self.root, message))
    }

    pub(crate) fn record_consent(&self, statement: &str, control: &Control) -> Result<Consent> {
        let grants = self.grants().ok_or_else(|| Error::usage("there is no home folder to record consent in"))?;
        let (key, path) = (identity::random_id(), self.local(KEY)?);
        // An even second before 2001, which every file system can hold.
        let key_time = 500_000_000 + xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % 200_000_000 * 2;
        let statement = redact::within(statement.trim(), 512);
        let consent = Consent { statement, at: clock::record_time() };
        let grant = Grant { consent: consent.clone(), key_time, project: self.root.display().to_string() };
        let earlier = self.grant()?;

        let record = grants.join(format!("{}.json", Digest::of(&key)));
        replace_file(&record, &format!("{:#}\n", serde_json::json!(grant)), None, control)?;
        replace_file(
            &path,
            &format!("{key}\n"),
            Some(SystemTime::UNIX_EPOCH + Duration::from_secs(key_time)),
            control,
        )?;
        earlier.map_or(Ok(()), |(path, _)| fs::remove_file(&path).at(&path))?;
        Ok(consent)
    }

    /// Returns whether there was consent.
    pub(crate) fn remove_consent(&self) -> Result<bool> {
        let Some((record, _)) = self.grant()? else { return Ok(false) };
        [record, self.local(KEY)?].iter().try_for_each(|path| fs::remove_file(path).at(path)).map(|()| true)
    }
}

fn replace_file(path: &Path, text: &str, time: Option<SystemTime>, control: &Control) -> Result<()> {
    fs::create_dir_all(folder_of(path)).at(folder_of(path))?;
    let staging = Staging::acquire(&publish::resolve(path)?, control)?;
    files::write_synced(&staging.output(), text.as_bytes()).at(path)?;
    if let Some(time) = time {
        File::options().write(true).open(staging.output()).and_then(|file| file.set_modified(time)).at(path)?;
    }
    staging.replace(Access::OWNER_ONLY)
}
