//! `sync` through a folder. `tests/interop/test_sharing.py` has the bucket, the real clients and HotMem 0.2.6.

mod deleting;
mod files;
mod merging;
mod model;
mod team;

use serde_json::Value;

use crate::support::{Sandbox, facts};

/// The stores `a` and `b`, which share the facts `m0` and so on through `repo`.
fn pair(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let named = |(number, mut fact): (usize, Value)| {
        fact["id"] = format!("m{number}").into();
        fact
    };
    sandbox.store("a.db", &Vec::from_iter(facts(count).into_iter().enumerate().map(named)));
    for name in ["a", "b"] {
        sandbox.ok(&format!("sync --db {name}.db --repo repo --name {name}"));
    }
    sandbox
}

#[track_caller]
fn sync(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.ok(&format!("sync --db {name}.db"))
}

/// Syncs each store and then all but the last again, after which they must be equal and have nothing to send.
#[track_caller]
fn settle(sandbox: &Sandbox, names: &[&str]) {
    names.iter().chain(&names[..names.len() - 1]).for_each(|name| drop(sync(sandbox, name)));
    for name in names {
        let difference = sandbox.ok(&format!("diff {}.db {name}.db", names[0]));
        assert_eq!(difference["equal"], true, "{difference}");
        assert_eq!(sandbox.ok(&format!("sync status --db {name}.db"))["unsent"], 0);
        sandbox.assert_sound(&format!("{name}.db"));
    }
}

fn texts(sandbox: &Sandbox, name: &str) -> Vec<String> {
    sandbox.column(&format!("{name}.db"), "SELECT fact_text FROM memories ORDER BY 1")
}

fn conflicts(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.ok(&format!("sync conflicts --db {name}.db"))).unwrap()
}

/// The names of the files in a folder of stores' folders, sorted.
fn files_in(sandbox: &Sandbox, repo: &str) -> Vec<String> {
    let root = sandbox.path(repo);
    let entries = walkdir::WalkDir::new(&root).min_depth(2).max_depth(2).sort_by_file_name().into_iter().flatten();
    let name =
        |entry: walkdir::DirEntry| entry.path().strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
    entries.filter(|entry| entry.file_type().is_file()).map(name).collect()
}

/// Whether any byte of a store or its sidecars has the text.
fn store_holds(sandbox: &Sandbox, name: &str, text: &str) -> bool {
    let has = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    ["", "-wal"].iter().any(|suffix| std::fs::read(sandbox.path(&format!("{name}.db{suffix}"))).is_ok_and(has))
}
