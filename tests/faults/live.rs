//! Stores that are in use, that belong to another user or version, or that a killed writer left.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::os::unix::process::CommandExt;

use rusqlite::Connection;

use super::scenario::{EXISTING_STORE, NEW_STORE, Scenario, State};
use crate::support::{Run, Sandbox, fact, facts, shim, user};

/// `ro/s.db` has `count` facts and no log.
fn store_in_folder(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("ro")).unwrap();
    sandbox.store("ro/s.db", &facts(count));
    sandbox
}

fn names(sandbox: &Sandbox) -> Vec<std::ffi::OsString> {
    fs::read_dir(sandbox.path("ro")).unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

/// Runs `script` at each step of a snapshot by a user who cannot write in the store's folder.
/// Returns the exit codes that were seen.
fn snapshots_beside(script: &str) -> BTreeSet<Option<i32>> {
    let sandbox = store_in_folder(3000);
    fs::copy(sandbox.path("ro/s.db"), sandbox.path("pristine.db")).unwrap();
    sandbox.ok("snapshot --db pristine.db --file all.jsonl");
    sandbox.write("all.jsonl", sandbox.read("all.jsonl").replace("0.5,", "0.75,"));
    fs::copy(&*shim::SHIM, sandbox.path("shim.so")).unwrap();
    sandbox.hand_over();
    let mut codes = BTreeSet::new();
    for step in 0.. {
        ["ro/s.db-wal", "ro/s.db-shm", "b.jsonl"].iter().for_each(|name| drop(fs::remove_file(sandbox.path(name))));
        fs::write(sandbox.path("ro/s.db"), fs::read(sandbox.path("pristine.db")).unwrap()).unwrap();
        sandbox.set_mode("ro", 0o555);
        let mut command =
            shim::faulty(sandbox.unprivileged("--json snapshot --db ro/s.db --file b.jsonl"), "run", step);
        command.env("LD_PRELOAD", sandbox.path("shim.so")).env("PATH", "/usr/bin:/bin");
        let run = Run::of(command.env("FAULT_COMMAND", format!("chmod 755 ro && ({script}) >/dev/null")));
        sandbox.set_mode("ro", 0o755);
        if run.code == Some(0) {
            let changed = sandbox.read("b.jsonl").matches("0.75,").count();
            assert!(changed == 0 || changed == 3000, "{changed} rows are of the later state");
        } else {
            assert_eq!(run.json()["error"]["reason"], "store_busy");
        }
        codes.insert(run.code);
        if !run.stderr.contains("fault reached") {
            break;
        }
    }
    codes
}

#[test]
fn a_reader_without_locks_gives_one_state_or_fails() {
    // A forget moves the log into the store, whoever reads.
    let script = "../hotmem hydrate --file all.jsonl --db ro/s.db --on-conflict replace && \
                  ../hotmem add --db ro/s.db --identifier x --fact y && ../hotmem forget --db ro/s.db --identifier x";
    assert_eq!(snapshots_beside(&format!("{script} || true")), [Some(0), Some(1)].into());
}

#[test]
fn an_ordinary_add_does_not_fail_a_reader_without_locks() {
    assert_eq!(snapshots_beside("../hotmem add --db ro/s.db --identifier x --fact y"), [Some(0)].into());
}

#[test]
fn a_link_leads_to_the_store_and_its_log() {
    let sandbox = store_in_folder(1);
    symlink("ro/s.db", sandbox.path("link.db")).unwrap();
    sandbox.hand_over();
    let writer = Connection::open(sandbox.path("ro/s.db")).unwrap();
    writer.execute_batch("INSERT INTO memories (id, identifier, fact_text) VALUES ('new', 'a', 'in the log')").unwrap();
    let snapshot = || {
        sandbox.set_mode("ro", 0o555);
        let run = Run::of(&mut sandbox.unprivileged("--json snapshot --db link.db --file b.jsonl"));
        sandbox.set_mode("ro", 0o755);
        run
    };
    assert_eq!(snapshot().json()["exported"], 2);
    // Without the log's index the second row cannot be read, and the first must not pass for all.
    fs::remove_file(sandbox.path("ro/s.db-shm")).unwrap();
    assert_eq!(snapshot().json()["error"]["reason"], "io_error");
}

#[test]
fn a_backup_leaves_no_file_that_locks_the_owner_out() {
    let sandbox = store_in_folder(3000);
    sandbox.hand_over();
    sandbox.set_mode("..", 0o755);
    sandbox.set_mode("ro", 0o777);
    // Only root can be two users. A log would also be of no use to the owner if it had the mode of a read-only store.
    let modes: &[u32] = if user::is_root() { &[0o640, 0o660] } else { &[0o444] };
    for &mode in modes {
        sandbox.set_mode("ro/s.db", mode);
        sandbox.set_mode("", 0o777);
        for arguments in ["snapshot --db ro/s.db --file b.jsonl", "search brain --db ro/s.db", "inspect ro/s.db"] {
            let mut member = sandbox.unprivileged(arguments);
            if user::is_root() {
                member.uid(65533);
            }
            let run = Run::of(&mut member);
            assert_eq!((run.code, names(&sandbox)), (Some(0), vec!["s.db".into()]), "{run:?}");
        }
    }
    sandbox.set_mode("ro/s.db", 0o600);
    assert_eq!(Run::of(&mut sandbox.unprivileged("add --db ro/s.db --identifier a --fact b")).code, Some(0));
}

#[test]
#[ignore = "needs setpriv when it runs as root"]
fn a_log_gets_the_group_of_its_store() {
    let sandbox = store_in_folder(1);
    sandbox.hand_over();
    // SQLite sees to it for root, so root makes a user who is in a second group.
    let mut list = sandbox.unprivileged("list --db ro/s.db");
    let mut groups = Vec::from_iter(rustix::process::getgroups().unwrap().iter().map(|group| group.as_raw()));
    groups.push(rustix::process::getegid().as_raw());
    if user::is_root() {
        list = sandbox.program("/usr/bin/setpriv");
        list.args("--reuid=65534 --regid=65534 --groups=65533 ../hotmem list --db ro/s.db".split(' '));
        groups = vec![65533];
    }
    for group in groups {
        chown(sandbox.path("ro/s.db"), None, Some(group)).unwrap();
        sandbox.set_mode("ro/s.db", 0o640);
        assert_eq!(Run::of(&mut list).code, Some(0));
        for name in ["ro/s.db-wal", "ro/s.db-shm"] {
            assert_eq!(fs::metadata(sandbox.path(name)).unwrap().gid(), group);
        }
    }
}

#[test]
fn no_verb_writes_a_store_of_a_newer_version() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(4));
    sandbox.ok("snapshot --db brain.db --file base --package");
    sandbox.store("more.db", &facts(5));
    sandbox.ok("delta produce --base base --db more.db --out delta");
    sandbox.write("notes/a.md", "A note.");
    sandbox.write("session.jsonl", include_str!("../../examples/handoff/session.jsonl"));
    sandbox.ok("handoff prepare --source session.jsonl --out handoff --consent yes");
    sandbox.sql("brain.db", "PRAGMA user_version = 6");
    for command in [
        "add --identifier a --fact b --db",
        "hydrate --file more.db --db",
        "delta apply --delta delta --db",
        "import --from markdown --db notes --target",
        "promote --memory-id id-000001 --to READY --db",
        "handoff hydrate handoff --db",
        "record add note Note --db",
        "mcp --db",
        "forget id-000001 --db",
    ] {
        sandbox.refuses(&format!("{command} brain.db"), "unsupported_schema");
    }
    assert_eq!(sandbox.ok("snapshot --db brain.db --file b.jsonl")["exported"], 4);
}

#[test]
fn a_store_without_a_log_is_read_after_its_writer_was_killed() {
    let (scenario, mut journals) = (Scenario::new(EXISTING_STORE, 40), 0);
    scenario.sandbox.sql("pristine/store.db", "PRAGMA journal_mode = DELETE");
    scenario.at_every_step(
        |step| scenario.faulty("kill", step),
        |_| {
            journals += usize::from(scenario.sandbox.path("out/store.db-journal").exists());
            scenario.state();
        },
    );
    assert!(journals > 5);
}

#[test]
fn the_next_run_in_a_folder_removes_a_half_built_store_of_any_name() {
    let scenario = Scenario::new(NEW_STORE, 40);
    Run::of(&mut scenario.faulty("kill", 4));
    assert_eq!((scenario.state(), scenario.leftovers()), (State::Old, vec![".store.db.hotmem-tmp".into()]));
    scenario.sandbox.store("out/other.db", &[fact("a", "b", "c")]);
    assert_eq!(scenario.leftovers(), ["other.db"]);
}
