//! `.hotmem/records/`: listing its files quickly, and writing new ones.

use std::fs::{self, DirEntry};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Project;
use crate::format::typed::file::is_item;
use crate::io::files::{FINE_TICK, unsettled_for};
use crate::io::{Staging, files, folder_of, if_present};
use crate::{At, Result, platform};

pub(crate) const RECORDS: &str = ".hotmem/records";

/// A file that is meant to hold a record or an act.
pub(crate) struct Listed {
    /// Relative to the folder of the records.
    pub(crate) name: String,
    /// Differs after any change, unless that falls into the same tick as the one before.
    pub(crate) stamp: i64,
    changed: Duration,
}

/// Changes with any file's stamp, and when one comes or goes.
pub(crate) fn digest(listing: &[Listed]) -> i64 {
    listing.iter().fold(0, |sum, file| sum.wrapping_add(file.stamp))
}

/// A file can change again within the clock tick of its last change, and keep its stamp. So before files
/// are read, this waits for a short tick to pass, and sets the stamp to 0 where the tick is long.
pub(crate) fn settle(listing: &mut [Listed]) {
    let (now, mut pause) = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), Duration::ZERO);
    for file in listing {
        match unsettled_for(file.changed, now) {
            short if short <= 2 * FINE_TICK => pause = pause.max(short),
            _ => file.stamp = 0,
        }
    }
    std::thread::sleep(pause);
}

pub(crate) fn list(project: &Project) -> Result<Vec<Listed>> {
    let (root, mut listing, mut folders) = (project.record_path("")?, Vec::new(), vec![String::new()]);
    while let Some(prefix) = folders.pop() {
        let folder = root.join(&prefix);
        let visit = |entry: std::io::Result<DirEntry>| {
            let entry = entry?;
            let own = entry.file_name().into_string().unwrap_or_else(|name| name.to_string_lossy().into_owned());
            if own.starts_with('.') {
                return Ok(());
            }
            if entry.file_type()?.is_dir() {
                folders.push(format!("{prefix}{own}/"));
            } else if is_item(&own) {
                listing.extend(if_present(entry.metadata())?.map(|file| listed(&prefix, own, &file)));
            }
            Ok(())
        };
        // Git can remove a file or folder while it is being listed.
        if_present(fs::read_dir(&folder).and_then(|mut entries| entries.try_for_each(visit))).at(&folder)?;
    }
    Ok(listing)
}

/// Writes files, each in one step. Copies of what lies elsewhere replace earlier ones, and are not synced one by one.
pub(crate) fn write(project: &Project, texts: &[(String, String)], are_copies: bool, staging: &Staging) -> Result<()> {
    let (scratch, mut folders) = (staging.scratch("record"), std::collections::BTreeSet::new());
    for (name, text) in texts {
        let path = project.record_path(name)?;
        if folders.insert(folder_of(&path).to_owned()) {
            fs::create_dir_all(folder_of(&path)).at(&path)?;
        }
        if are_copies {
            fs::write(&scratch, text).and_then(|()| platform::rename(&scratch, &path)).at(&path)?;
        } else {
            files::write_synced(&scratch, text.as_bytes()).at(&path)?;
            platform::rename_new(&scratch, &path).at(&path)?;
        }
        // Where a new name is made by linking, the old one may still be there.
        if_present(fs::remove_file(&scratch)).at(&scratch)?;
    }
    folders.iter().try_for_each(|folder| platform::sync_dir(folder).at(folder))
}

fn listed(prefix: &str, own: String, file: &fs::Metadata) -> Listed {
    let name = if prefix.is_empty() { own } else { prefix.to_owned() + &own };
    let (changed, number) = platform::last_change(file);
    let facts = [changed.as_secs(), changed.subsec_nanos().into(), number, file.len()].map(u64::to_le_bytes);
    let stamp = xxh3_64_with_seed(name.as_bytes(), xxh3_64_with_seed(facts.as_flattened(), 0));
    Listed { name, stamp: stamp.cast_signed() | 1, changed }
}
