//! A snapshot into a bucket. It is made beside a download of the one that it replaces, so the same guard holds.

use std::fs::File;
use std::path::Path;

use super::{SnapshotOptions, SnapshotReport};
use crate::io::{Storage, files};
use crate::platform::Access;
use crate::{At, Control, Error, Finding, Findings, Result};

const ONE_FILE: [&str; 6] = [".tar", ".tar.gz", ".tgz", ".tar.age", ".jsonl", ".jsonl.gz"];

pub(super) fn snapshot(db: &Path, url: &Path, options: &SnapshotOptions, control: &Control) -> Result<SnapshotReport> {
    let lowered = url.to_string_lossy().to_lowercase();
    let is_file = |ending: &&str| lowered.ends_with(ending) && (ending.contains(".t") || !options.package);
    let Some(ending) = ONE_FILE.into_iter().find(is_file) else {
        let message = "only one file can be replaced at once in a bucket, so end the URL in .tar, .tar.gz or .tar.age";
        return Err(Error::usage(message));
    };
    let (storage, name) = Storage::holding(url)?;
    let folder = files::private_folder()?;
    let local = folder.path().join(format!("snapshot{ending}"));
    if let Some(mut old) = storage.open(&name, control)? {
        File::create(&local).and_then(|mut copy| std::io::copy(&mut old, &mut copy)).at(&local)?;
    }
    let report = super::snapshot(db, &local, options, control).map_err(|error| as_about(url, &local, error))?;
    let file = File::open(&local).at(&local)?;
    storage.put(
        "",
        Access::OWNER_ONLY,
        |write| files::copy_blocks(file, &local, write, control).map(|()| name),
        control,
    )?;
    Ok(SnapshotReport { path: url.to_owned(), ..report })
}

/// The user knows nothing of the local file.
fn as_about(url: &Path, local: &Path, error: Error) -> Error {
    let Error::Refused { all, .. } = &error else { return error };
    let rename = |finding: &Finding| match &finding.file {
        Some(file) if files::are_same(Path::new(file), local) => finding.clone().in_file(url),
        _ => finding.clone(),
    };
    Findings::from_iter(all.named().iter().map(rename)).refuse_any().err().unwrap_or(error)
}
