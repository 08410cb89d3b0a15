//! `init` and `withdraw`: one user's consent to capture the sessions of one project.
//!
//! The record lies in the user's state folder, under the hash of a random key in the project's home. It
//! also holds the key file's time, which is set to a moment in the past. Moving a project keeps
//! that time and a checkout does not, so even a key that was committed is no consent in a clone.
//! A copy can keep it, and is known by the key still lying where the record says.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::capture::folder::{self, read_json};
use super::capture::reredact;
use crate::format::identity;
use crate::io::{Digest, Staging, files, folder_of, publish};
use crate::platform::{Access, FileId};
use crate::store::{OnConflict, load_records};
use crate::workspace::{CAPTURED, FOLDER, KEY, LOCAL, Project, User, git, scopes};
use crate::{At, Control, Error, Finding, Reason, Result, clock, platform, redact};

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
    /// Where the project's home, or else the project, lay when it was last captured.
    project: String,
}

/// Where the record for the key at `path` lies, and the key file's time.
fn grant_path(project: &Project, path: &Path) -> Option<(PathBuf, u64)> {
    let key = files::read_text(path, 1 << 10, Reason::Io).ok()?;
    let time = fs::metadata(path).ok()?.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    Some((grants_folder(project)?.join(format!("{}.json", Digest::of(key.trim()))), time.as_secs()))
}

fn grants_folder(project: &Project) -> Option<PathBuf> {
    Some(project.user.state.as_ref()?.join("consent"))
}

pub(super) fn read(project: &Project) -> Result<Option<Consent>> {
    Ok(grant(project)?.map(|(_, grant)| grant.consent))
}

/// The record that is valid for this checkout, and where it lies.
fn grant(project: &Project) -> Result<Option<(PathBuf, Grant)>> {
    let key = project.in_home(KEY)?;
    let Some((path, time)) = grant_path(project, &key) else { return Ok(None) };
    let is_original = |home: PathBuf| {
        let theirs = home.join(KEY);
        FileId::at(&theirs).ok() != FileId::at(&key).ok() && grant_path(project, &theirs) == Some((path.clone(), time))
    };
    let is_copy_of = |folder: &str| {
        Path::new(folder) != project.home()
            && (is_original(folder.into()) || is_original(Project::at(folder.into(), project.user.clone()).home()))
    };
    let grant = read_json::<Grant>(&path).filter(|grant| grant.key_time == time && !is_copy_of(&grant.project));
    Ok(grant.map(|grant| (path, grant)))
}

/// Notes where a moved project now lies.
pub(super) fn follow_move(project: &Project, control: &Control) -> Result<()> {
    let root = project.home().display().to_string();
    let Some((path, grant)) = grant(project)?.filter(|(_, grant)| grant.project != root) else { return Ok(()) };
    replace_file(&path, &format!("{:#}\n", serde_json::json!(Grant { project: root, ..grant })), None, control)
}

pub(crate) fn require(project: &Project) -> Result<Consent> {
    let message = "you have not consented to capturing this project's sessions, so nothing was read";
    read(project)?.ok_or_else(|| Error::refuse(Reason::NoConsent, &project.root, message))
}

fn record(project: &Project, statement: &str, control: &Control) -> Result<Consent> {
    let grants = grants_folder(project).ok_or_else(|| Error::usage("there is no home folder to record consent in"))?;
    let (key, path) = (identity::random_id(), project.in_home(KEY)?);
    // An even second before 2001, which every file system can hold.
    let key_time = 500_000_000 + xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % 200_000_000 * 2;
    let statement = redact::within(statement.trim(), 512);
    let consent = Consent { statement, at: clock::record_time() };
    let new = Grant { consent: consent.clone(), key_time, project: project.home().display().to_string() };
    let earlier = grant(project)?;

    let record = grants.join(format!("{}.json", Digest::of(&key)));
    replace_file(&record, &format!("{:#}\n", serde_json::json!(new)), None, control)?;
    let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(key_time);
    replace_file(&path, &format!("{key}\n"), Some(modified), control)?;
    if let Some((path, _)) = earlier {
        fs::remove_file(&path).at(&path)?;
    }
    Ok(consent)
}

/// Returns whether there was consent.
pub(super) fn remove(project: &Project) -> Result<bool> {
    let Some((record, _)) = grant(project)? else { return Ok(false) };
    [record, project.in_home(KEY)?].iter().try_for_each(|path| fs::remove_file(path).at(path)).map(|()| true)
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

/// Whether a server may read a session for its caller. An export was made to be read. An agent's own
/// transcript needs the project's recorded consent, since a statement in a request may be the agent's own.
#[cfg(feature = "server")]
pub(crate) fn check_source(source: &Path, session: Option<&str>, user: &User) -> Result<()> {
    let transcript = crate::handoffs::choose_transcript(source, session)?;
    if transcript.agent == crate::agents::Agent::CodexExport {
        return Ok(());
    }
    let folder = transcript.session.project.as_deref().map(Path::new).filter(|folder| folder.is_absolute());
    let project = folder.and_then(|folder| Project::find(folder, user.clone()).ok());
    let message = "this is an agent's own transcript, and its project has no recorded consent to capture sessions";
    require(&project.ok_or_else(|| Error::refuse(Reason::NoConsent, source, message))?).map(drop)
}

/// A project that may now be captured.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InitReport {
    /// The project's folder.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub project: PathBuf,
    /// Its store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub db: PathBuf,
    /// What was recorded.
    pub consent: Consent,
    /// How many sessions the agents have had in the project. [`Project::save_all`] takes them in.
    pub past_sessions: usize,
}

/// What withdrawing did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WithdrawReport {
    /// Whether there was consent to withdraw.
    pub withdrawn: bool,
    /// Whether captures were deleted.
    pub deleted: bool,
    /// Whether captures are still on disk.
    pub kept: bool,
}

fn home() -> Option<PathBuf> {
    platform::real_path(std::env::home_dir()?).ok()
}

pub(super) fn scopes(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let project = Project::around(folder.as_ref(), User::default())?;
    let (is_known, root) = (project.home().exists(), project.root);
    let is_home = home().is_some_and(|home| home == root);
    let is_open = !is_home && !is_known && !root.join(FOLDER).exists() && root.join(".git").exists();
    let held = if is_open { scopes::projects_in(&root, 2) } else { Vec::new() };
    Ok(if held.len() < 2 { Vec::new() } else { [vec![root], held].concat() })
}

pub(super) fn init(mut project: Project, folder: &Path, statement: &str, control: &Control) -> Result<InitReport> {
    if statement.trim().is_empty() {
        return Err(Finding::new(Reason::ConsentRequired, "the statement of consent is blank").into());
    }
    let home = home();
    // A repository of dotfiles is not what a folder below it belongs to.
    if home.as_ref() == Some(&project.root) {
        project = Project::at(platform::real_path(folder).at(folder)?, project.user);
    }
    if home.as_ref() == Some(&project.root) {
        let message = "this is your home folder, and would cover every session outside a repository";
        return Err(Error::refuse(Reason::NoProject, &project.root, message));
    }
    refuse_tracked_files(&project)?;
    super::home::gather(&project, true, control)?;
    let project = Project::at(project.root, project.user);
    reredact::try_run(&project, control);
    let db = project.store()?;
    let _lock = folder::lock(&project, control)?;
    if !db.exists() {
        load_records(&db, Vec::new(), OnConflict::Stop, control)?;
    }
    let consent = record(&project, statement, control)?;
    Ok(InitReport { consent, past_sessions: super::backfill::past_sessions(&project).len(), project: project.root, db })
}

/// Revisions that came with a repository would be handed to an agent as the user's own.
pub(super) fn refuse_tracked_files(project: &Project) -> Result<()> {
    let local = project.local("")?;
    if local.exists() && git::tracks_local(&project.root) {
        Err(Error::refuse(Reason::TrackedPrivateFiles, &local, format!("git tracks files in {LOCAL}")))
    } else {
        Ok(())
    }
}

pub(super) fn withdraw(project: &Project, delete: bool, control: &Control) -> Result<WithdrawReport> {
    let staging = folder::lock(project, control)?;
    let (withdrawn, captured) = (remove(project)?, project.in_home(CAPTURED)?);
    let deleted = delete && captured.exists();
    if deleted {
        let aside = staging.scratch(CAPTURED);
        platform::rename(&captured, &aside).and_then(|()| fs::remove_dir_all(&aside)).at(&captured)?;
    }
    Ok(WithdrawReport { withdrawn, deleted, kept: captured.exists() })
}
