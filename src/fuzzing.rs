//! The targets of `fuzz/run`. Each takes any bytes, and panics if a parser breaks a promise.
//!
//! A target lies in the module whose private parsers it calls.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::backup::hydrate::hydrate;
use crate::format::Record;
use crate::format::record::{Layout, fuzzing};
use crate::{Control, Error, Result};

/// Runs the target of that name on one input.
pub fn run(target: &str, input: &[u8]) {
    let text = &String::from_utf8_lossy(input);
    match target {
        "record" => fuzzing::record(text),
        "container" => crate::format::fuzzing::container(input),
        "package" => crate::format::fuzzing::package(input),
        "document" => {
            crate::migration::fuzzing::front_matter(text);
            crate::migration::fuzzing::pickle(input);
            crate::projects::setup::fuzzing::settings(text);
        }
        "importer" => crate::migration::fuzzing::importer(input),
        "typed" => crate::format::typed::fuzzing::typed(text),
        "transcript" => crate::agents::fuzzing::transcript(input),
        "text" => {
            crate::handoffs::fuzzing::text(text);
            crate::agents::fuzzing::text(text);
            crate::search::fuzzing::question(text);
        }
        _ => panic!("there is no target {target}"),
    }
}

/// The files of an input that is spelled as `head` prints several files, each under `==> NAME <==`.
pub(crate) fn files_of(input: &[u8]) -> Vec<(String, Vec<u8>)> {
    let input = [b"\n", input].concat();
    let starts = Vec::from_iter(memchr::memmem::find_iter(&input, b"\n==> ").chain([input.len()]));
    let file = |&[start, end]: &[usize; 2]| {
        let rest = &input[start + b"\n==> ".len()..end];
        let (name, content) = rest.split_at(memchr::memmem::find(rest, b" <==\n")?);
        let name = str::from_utf8(name).ok().filter(|name| name.split('/').all(stays_inside))?;
        Some((name.to_owned(), content[b" <==\n".len()..].to_vec()))
    };
    starts.array_windows().filter_map(file).collect()
}

fn stays_inside(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-%".contains(&byte))
}

/// A folder for one input.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// Writes the files into a folder, and returns that. A name that the system refuses is left out.
    pub(crate) fn folder(&self, files: &[(String, Vec<u8>)]) -> PathBuf {
        // Some readers also look beside and above what they are given.
        let folder = self.path("one/two/three/input");
        fs::create_dir_all(&folder).unwrap();
        for (name, content) in files {
            let path = folder.join(name);
            let _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content));
        }
        folder
    }

    /// Makes a store of these records.
    pub(crate) fn store(&self, records: impl IntoIterator<Item = Record<'static>>) -> PathBuf {
        let lines = String::from_iter(records.into_iter().map(|record| readable_line(&record, Layout::Loose)));
        let (source, db) = (self.write("records.jsonl", lines), self.path("store.db"));
        hydrate(source, &db, &Default::default(), &Control::default()).unwrap();
        db
    }

    /// The file or folder at the top of the first file's name.
    pub(crate) fn source(&self, files: &[(String, Vec<u8>)]) -> Option<PathBuf> {
        let top = files.first()?.0.split('/').next()?;
        Some(self.folder(files).join(top)).filter(|source| source.exists())
    }
}

/// Bad input is refused with a reason. It never looks like a failure of the system.
#[track_caller]
pub(crate) fn unless_refused<T>(result: Result<T>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(Error::Refused { .. }) => None,
        // The error names the folder that lies where a file belongs.
        Err(Error::Io { path, .. }) if path.is_dir() => None,
        Err(error) => panic!("this is no refusal: {error:?}"),
    }
}

/// True of one input in `count`, for checks that are too slow for all.
pub(crate) fn is_one_in(count: u64, input: &[u8]) -> bool {
    xxhash_rust::xxh3::xxh3_64(input).is_multiple_of(count)
}

/// What serde_json makes of a text. `None` also if the text has a key that is special to serde_json.
pub(crate) fn value_of(json: &str) -> Option<Value> {
    serde_json::from_str(json).ok().filter(|_| !json.contains("serde_json::"))
}

/// The record's line, which must be read back.
#[track_caller]
pub(crate) fn readable_line(record: &Record<'_>, layout: Layout) -> String {
    let mut line = Vec::new();
    record.write_line(&mut line, layout);
    let line = String::from_utf8(line).unwrap();
    if let Err(fault) = Record::parse(line.trim_end(), layout, "") {
        panic!("{fault}: {line}");
    }
    line
}

#[cfg(test)]
mod tests {
    /// Each file under `fuzz/findings/TARGET/` once made its target fail.
    #[test]
    fn no_finding_comes_back() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/findings");
        let files = Vec::from_iter(walkdir::WalkDir::new(folder).min_depth(2).into_iter().map(Result::unwrap));
        assert!(!files.is_empty());
        for file in files.iter().map(walkdir::DirEntry::path) {
            let target = file.parent().and_then(|folder| folder.file_name()?.to_str()).unwrap();
            println!("{}", file.display());
            super::run(target, &std::fs::read(file).unwrap());
        }
    }
}
