//! The one file outside the allowed folders that a client may write: the swap file of HotMem's Hermes adapter.

use std::path::{Path, PathBuf};

use super::Service;
use super::bounds::AllowedPath;
use crate::io::publish;
use crate::platform;

/// The adapter asks for a snapshot under this name in Hermes's home at the end of each session.
const SWAP: &str = "hotmem-swap.jsonl";
/// The adapter's settings, which mark a home that lies anywhere else.
const SETTINGS: &str = "hotmem.json";

impl Service {
    /// `typed`, if it is that file after every link.
    pub(super) fn hermes_swap(&self, typed: &str) -> Option<AllowedPath> {
        let path = Path::new(typed);
        if !path.is_absolute() || !self.confinement.may_look_at(path) {
            return None;
        }
        let real = publish::resolve(path).ok()?;
        let is_swap = real.ends_with(SWAP) && real.parent().is_some_and(is_home);
        is_swap.then(|| AllowedPath { real, shown: typed.to_owned() })
    }
}

/// Whether a real path is the home of this user's Hermes, or of one of its profiles.
fn is_home(folder: &Path) -> bool {
    let named = std::env::var_os("HERMES_HOME").map(PathBuf::from);
    let usual = std::env::home_dir().map(|home| home.join(".hermes"));
    let mut homes = named.into_iter().chain(usual).filter_map(|home| platform::real_path(&home).ok());
    let is_own = homes.any(|home| folder == home || folder.parent() == Some(&home.join("profiles")));
    is_own && folder.is_dir() || folder.join(SETTINGS).is_file()
}
