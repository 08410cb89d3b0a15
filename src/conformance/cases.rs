//! The cases in `conformance/`: which there are, and their files on disk.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use serde::{Deserialize, Serialize};

use super::spec;
use crate::{At, Result, platform};

static PACKAGES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/conformance/cases");
static EXPORTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/conformance/exporter");

const ABOUT: &str = "case.json";

/// What a case's package is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expect {
    /// It breaks no rule.
    Valid,
    /// It breaks a SHOULD.
    Warning,
    /// It breaks a MUST.
    Invalid,
}

/// One case of a suite.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// Its path below `conformance/cases` or `conformance/exporter`.
    pub name: String,
    /// The rule that it tests.
    pub rule: String,
    /// Whether it tests an addition to HotMem's contract.
    pub addition: bool,
    /// What its package is. An exporter's is to be valid.
    pub expect: Expect,
    /// The code of its fault or warning.
    pub reason: Option<String>,
    /// What is special about it.
    pub description: String,
    #[serde(skip)]
    setup: Vec<Step>,
    #[serde(skip)]
    folder: &'static Dir<'static>,
}

#[derive(Deserialize)]
struct About {
    rule: String,
    reason: Option<String>,
    description: String,
    #[serde(default)]
    addition: bool,
    #[serde(default)]
    setup: Vec<Step>,
}

/// What a checkout cannot hold: an empty folder, a link, a pipe, or a very large file.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
enum Step {
    Folder { path: PathBuf },
    Link { path: PathBuf, target: PathBuf },
    Pipe { path: PathBuf },
    Append { path: PathBuf, base64: String, times: u64 },
}

/// Every package for a verifier, of every format.
pub fn reader_cases() -> Vec<Case> {
    cases_in(&PACKAGES)
}

/// Every input for an exporter.
pub fn exporter_cases() -> Vec<Case> {
    cases_in(&EXPORTS)
}

fn cases_in(folder: &'static Dir<'static>) -> Vec<Case> {
    let Some(about) = folder.files().find(|file| file.path().ends_with(ABOUT)) else {
        return folder.dirs().flat_map(cases_in).collect();
    };
    let About { rule, reason, description, addition, setup } =
        serde_json::from_slice(about.contents()).expect("the built-in cases are tested");
    let name = folder.path().to_string_lossy().into_owned();
    let expect = match name.split('/').nth(1) {
        Some("invalid") => Expect::Invalid,
        Some("warning") => Expect::Warning,
        _ => Expect::Valid,
    };
    let addition = addition || spec::rule(&rule).is_some_and(|rule| rule.addition);
    vec![Case { name, rule, addition, expect, reason, description, setup, folder }]
}

impl Case {
    /// The format of a reader's case.
    pub fn format(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub(super) fn file(&self, name: &str) -> &'static [u8] {
        self.folder.files().find(|file| file.path().ends_with(name)).expect("the built-in cases are tested").contents()
    }

    /// Writes a reader's case into an empty folder, where its package is then `package`.
    /// False if it needs a symbolic link or a named pipe, and this system makes none.
    pub fn write_to(&self, folder: &Path) -> Result<bool> {
        crate::io::files::check_local_path(folder)?;
        self.copy(self.folder, folder).at(folder)?;
        for step in &self.setup {
            match step {
                Step::Folder { path } => fs::create_dir_all(folder.join(path)).at(folder)?,
                Step::Append { path, base64, times } => append(&folder.join(path), base64, *times).at(folder)?,
                Step::Link { path, target } if !platform::make_link(target, &folder.join(path)).at(folder)? => {
                    return Ok(false);
                }
                Step::Pipe { path } if !platform::make_pipe(&folder.join(path)) => return Ok(false),
                Step::Link { .. } | Step::Pipe { .. } => {}
            }
        }
        Ok(true)
    }

    fn copy(&self, from: &Dir<'_>, to: &Path) -> io::Result<()> {
        fs::create_dir_all(to)?;
        from.entries().iter().try_for_each(|entry| {
            let path = to.join(entry.path().file_name().unwrap_or_default());
            match entry {
                DirEntry::Dir(folder) => self.copy(folder, &path),
                // It holds the answer.
                DirEntry::File(file) if file.path() == self.folder.path().join(ABOUT) => Ok(()),
                DirEntry::File(file) => fs::write(path, file.contents()),
            }
        })
    }
}

fn append(path: &Path, base64: &str, times: u64) -> io::Result<()> {
    let bytes = base64_simd::STANDARD.decode_to_vec(base64).map_err(io::Error::other)?;
    let mut file = BufWriter::with_capacity(1 << 20, File::options().append(true).create(true).open(path)?);
    (0..times).try_for_each(|_| file.write_all(&bytes))?;
    file.flush()
}
