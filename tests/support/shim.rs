//! Runs a command with `shim.c` preloaded.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::Run;

/// The command, with a fault of `kind` at its `step`th change to the file system.
pub fn faulty(mut command: Command, kind: &str, step: usize) -> Command {
    command.env("LD_PRELOAD", &*SHIM).env("FAULT_KIND", kind).env("FAULT_STEP", step.to_string());
    command
}

pub static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fault-shim.so");
    // Built aside, because a test runner may start several processes.
    let aside = library.with_extension(std::process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/shim.c");
    let built = Run::of(Command::new("cc").args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&aside));
    assert_eq!(built.code, Some(0), "{built:?}");
    fs::rename(aside, &library).unwrap();
    library
});
