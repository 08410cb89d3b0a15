//! Runs the target that `FUZZ_TARGET` names, and goes on past a panic.
//!
//! The shortest input that panics at each place is kept in the folder `FUZZ_FINDINGS`, with its message.

#![no_main]

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

use libfuzzer_sys::{Corpus, fuzz_target};

static TARGET: LazyLock<String> = LazyLock::new(|| env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set"));
static FINDINGS: LazyLock<PathBuf> = LazyLock::new(|| env::var("FUZZ_FINDINGS").expect("FUZZ_FINDINGS is set").into());

/// The place and message of the current input's first panic, on any thread.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

fn note(panic: &panic::PanicHookInfo<'_>) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let name = place.rsplit("src/").next().unwrap_or_default().replace(['/', ':'], "-");
    PANIC.lock().unwrap().get_or_insert((name, panic.to_string()));
}

fn run(input: &[u8]) -> Corpus {
    let _ = panic::catch_unwind(|| hotmem::fuzzing::run(&TARGET, input));
    let Some((name, message)) = PANIC.lock().unwrap().take() else { return Corpus::Keep };
    let path = FINDINGS.join(&name);
    if !fs::metadata(&path).is_ok_and(|kept| kept.len() <= input.len() as u64) {
        fs::write(path, input).unwrap();
        fs::write(FINDINGS.join(name + ".txt"), message).unwrap();
    }
    Corpus::Reject
}

fuzz_target!(
    init: {
        LazyLock::force(&TARGET);
        LazyLock::force(&FINDINGS);
        panic::set_hook(Box::new(note));
    },
    |input: &[u8]| -> Corpus { run(input) }
);
