//! A mount: a folder with a store, and the swap file that is loaded into it at the start.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::backup::hydrate::{HydrateOptions, SWAP};
use crate::format::MANIFEST;
use crate::io::{files, publish};
use crate::store::OnConflict;
use crate::{At, Control, Findings, Reason, Result, clock};

pub(super) const MOUNTED_STORE: &str = "hotmem.sqlite";

/// Makes the folder a mount, and loads its swap file. The store is newer than that, so its rows win.
pub(super) fn mount(folder: &Path, control: &Control) -> Result<Findings> {
    fs::create_dir_all(folder).at(folder)?;
    let (swap, manifest) = (folder.join(SWAP), folder.join(MANIFEST));
    let mut warnings = Findings::default();
    if swap.try_exists().at(&swap)? {
        let options = HydrateOptions { on_conflict: OnConflict::Keep, ..HydrateOptions::default() };
        warnings = crate::backup::hydrate::hydrate(&swap, folder.join(MOUNTED_STORE), &options, control)?.warnings;
        // It is normal for a memory to have changed or gone since the last snapshot.
        warnings.retain(|reason| !matches!(reason, Reason::Differs | Reason::Forgotten));
    }
    if fs::symlink_metadata(&manifest).is_err() {
        let facts = json!({
            "hotmem_version": crate::VERSION,
            "created_at": clock::manifest_time(),
            "mount_path": publish::resolve(folder)?.to_string_lossy(),
        });
        files::write_synced(&manifest, format!("{facts:#}\n").as_bytes()).at(&manifest)?;
    }
    Ok(warnings)
}
