//! A scratch folder in which the binary runs with a scratch HOME and a cleared environment.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "some tests run on Linux alone"))]

pub mod mcp;
pub mod shim;
#[cfg(unix)]
pub mod user;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const BINARY: &str = env!("CARGO_BIN_EXE_hotmem");

pub struct Sandbox {
    /// A real path, as reports give it. The temporary folder of macOS and Windows often is none.
    root: PathBuf,
    _folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Sandbox {
    pub fn new() -> Self {
        // `fuzz/run` takes its seeds from the files that the tests write.
        let is_kept = std::env::var_os("HOTMEM_KEEP_SANDBOXES").is_some();
        let folder = tempfile::Builder::new().disable_cleanup(is_kept).tempdir().unwrap();
        let root = dunce::canonicalize(&folder).unwrap();
        ["work", "home", "tmp"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        Self { root, _folder: folder }
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("work").join(name.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    /// The working folder, as reports spell it.
    pub fn root(&self) -> String {
        self.root.join("work").display().to_string()
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear();
        let (home, temporary) = if cfg!(windows) { ("USERPROFILE", "TMP") } else { ("HOME", "TMPDIR") };
        command.env(home, self.root.join("home")).env(temporary, self.root.join("tmp"));
        // Windows opens no socket without it.
        command.envs(std::env::var_os("SystemRoot").map(|folder| ("SystemRoot", folder)));
        command
    }

    /// The binary with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// The JSON report of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Value {
        let run = self.run(&format!("--json {arguments}"));
        assert_eq!(run.code, Some(0), "{arguments}: {run:?}");
        run.json()
    }

    /// The JSON error of a command that must exit 1 for this reason and leave every file as it was.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, reason: &str) -> Value {
        let before = self.files();
        let run = self.run(&format!("--json {arguments}"));
        assert_eq!(run.code, Some(1), "{arguments}: {run:?}");
        let error = run.json()["error"].take();
        assert_eq!(error["reason"], reason, "{arguments}: {run:?}");
        assert_eq!(self.files(), before, "{arguments} changed files");
        error
    }

    /// Every file and folder, with digests, apart from the empty sidecars that a reader leaves.
    pub fn files(&self) -> BTreeMap<PathBuf, String> {
        let (mut found, mut folders) = (BTreeMap::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let name = path.to_string_lossy();
                if name.ends_with("-shm") || name.ends_with("-wal") && metadata.len() == 0 {
                    continue;
                }
                let digest = if metadata.is_file() { sha256(fs::read(&path).unwrap()) } else { String::new() };
                found.insert(path.strip_prefix(&self.root).unwrap().to_owned(), digest);
                folders.extend(metadata.is_dir().then_some(path));
            }
        }
        found
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_lines(&self, name: &str, records: &[Value]) {
        self.write(name, records.iter().map(|record| format!("{record}\n")).collect::<String>());
    }

    /// Packs a folder into `FOLDER.zip`, as a desktop does: with the folder itself at the top.
    pub fn zip(&self, folder: &str) {
        let files = walkdir::WalkDir::new(self.path(folder)).into_iter().map(Result::unwrap);
        let member = |path: &Path| {
            let name = path.strip_prefix(self.path("")).unwrap().to_str().unwrap().replace('\\', "/");
            (name, fs::read(path).unwrap())
        };
        let mut members = Vec::from_iter(files.filter(|file| file.path().is_file()).map(|file| member(file.path())));
        members.push((format!("__MACOSX/{folder}/._attributes"), Vec::new()));
        self.write(&format!("{folder}.zip"), zip(&members));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no {from}");
        self.write(name, text.replacen(from, to, 1));
    }

    pub fn edit_manifest(&self, package: &str, change: impl FnOnce(&mut Value)) {
        let name = format!("{package}/manifest.json");
        let mut manifest = self.read_json(&name);
        change(&mut manifest);
        self.write(&name, format!("{manifest:#}"));
    }

    /// Makes the manifest's sizes and digests fit the files again, as a faulty producer would.
    pub fn reseal(&self, package: &str) {
        self.edit_manifest(package, |manifest| {
            let mut digests = String::new();
            for (name, entry) in manifest["files"].as_object_mut().unwrap() {
                let bytes = fs::read(self.path(package).join(name)).unwrap();
                (entry["size"], entry["sha256"]) = (json!(bytes.len()), json!(sha256(&bytes)));
                if let Ok(text) = gunzip(&bytes) {
                    entry["decompressed_sha256"] = json!(sha256(text));
                }
                digests += &sha256(&bytes);
            }
            if let Some(overall) = manifest.get_mut("overall_sha256") {
                *overall = json!(sha256(digests));
            }
        });
    }

    /// Loads records into a store.
    #[track_caller]
    pub fn store(&self, db: &str, records: &[Value]) -> Value {
        let name = format!("{db}.input.jsonl");
        self.write_lines(&name, records);
        let report = self.ok(&format!("hydrate --file {name} --db {db}"));
        fs::remove_file(self.path(&name)).unwrap();
        report
    }

    pub fn sql(&self, db: &str, statements: &str) {
        Connection::open(self.path(db)).unwrap().execute_batch(statements).unwrap();
    }

    /// The first column of a query, as text.
    #[track_caller]
    pub fn column(&self, db: &str, query: &str) -> Vec<String> {
        let connection = read_only(&self.path(db));
        let mut query = connection
            .prepare(&format!("WITH q(v) AS ({query}) SELECT coalesce(CAST(v AS TEXT), 'NULL') FROM q"))
            .unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub fn rows(&self, db: &str) -> Vec<BTreeMap<String, rusqlite::types::Value>> {
        rows(&self.path(db))
    }

    /// Runs SQLite's and FTS5's own integrity checks.
    #[track_caller]
    pub fn assert_sound(&self, db: &str) {
        assert_sound(&self.path(db));
    }
}

#[cfg(unix)]
pub fn terminate(child: &std::process::Child) {
    use rustix::process::{Pid, Signal, kill_process};

    kill_process(Pid::from_child(child), Signal::TERM).unwrap();
}

fn read_only(db: &Path) -> Connection {
    Connection::open_with_flags(db, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
}

/// Every column of every memory, in the order of id.
pub fn rows(db: &Path) -> Vec<BTreeMap<String, rusqlite::types::Value>> {
    let connection = read_only(db);
    let mut query = connection.prepare("SELECT * FROM memories ORDER BY id").unwrap();
    let names: Vec<String> = query.column_names().map(String::from).collect();
    let read = |row: &rusqlite::Row<'_>| names.iter().map(|name| Ok((name.clone(), row.get(name.as_str())?))).collect();
    query.query_map([], read).unwrap().map(Result::unwrap).collect()
}

#[track_caller]
pub fn assert_sound(db: &Path) {
    let connection = Connection::open_with_flags(db, OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap();
    assert_eq!(connection.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    connection.execute_batch("INSERT INTO memories_fts(memories_fts, rank) VALUES ('integrity-check', 1)").unwrap();
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A zip archive as a program that streams writes it, with each member's sizes after its data.
pub fn zip<N: AsRef<str>, B: AsRef<[u8]>>(files: &[(N, B)]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in files {
        let member = archive.new_file(rawzip::path::EntryPath::verbatim(name.as_ref().as_bytes()));
        let (mut entry, config) = member.compression_method(rawzip::CompressionMethod::DEFLATE).start().unwrap();
        let mut writer = config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::fast()));
        writer.write_all(bytes.as_ref()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

pub fn gunzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut text = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut text).map(|_| text)
}

/// An inline record with a fixed time.
pub fn fact(id: &str, identifier: &str, text: &str) -> Value {
    json!({"id": id, "identifier": identifier, "fact_text": text, "created_at": "2026-01-01T00:00:00Z"})
}

/// `count` distinct records.
pub fn facts(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| fact(&format!("id-{n:06}"), &format!("topic/{}", n % 7), &format!("fact number {n} of the brain")))
        .collect()
}

/// A record with more keys.
pub fn with(mut record: Value, more: Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}
