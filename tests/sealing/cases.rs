//! The conformance cases of archives, signatures and encryption.

use hotmem::conformance::{Expect, reader_cases};

use crate::support::{BINARY, Run, Sandbox};

const FORMATS: [(&str, &str, &str); 3] = [
    ("archive-v1", "", ""),
    ("signed-v1", "--signers {signers}", "--signers allowed_signers"),
    ("encrypted-v1", "--identity {identity}", "--identity identity"),
];

fn suite(options: &str, keys: &str) -> Run {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("conformance reader --json --reasons {options} --"));
    Run::of(command.args([BINARY, "verify", "--json", "{package}"]).args(keys.split_whitespace()))
}

#[test]
fn verify_gives_each_case_its_verdict_and_reason() {
    for (format, keys, _) in FORMATS {
        let run = suite(&format!("--format {format}"), keys);
        let count = reader_cases().iter().filter(|case| case.format() == format).count();
        assert_eq!((run.code, run.json()["passed"].as_u64()), (Some(0), Some(count as u64)), "{}", run.stdout);
    }
}

#[test]
fn a_format_with_keys_needs_its_placeholder_and_runs_alone() {
    assert_eq!(suite("--format signed-v1", "").code, Some(2));
    assert_eq!(suite("--format signed-v1 --format archive-v1", "--signers {signers}").code, Some(2));
}

#[test]
fn check_names_the_rule_and_hydrate_changes_nothing() {
    for (format, _, keys) in FORMATS {
        for case in reader_cases().iter().filter(|case| case.format() == format) {
            let sandbox = Sandbox::new();
            case.write_to(&sandbox.path("")).unwrap();
            let report = sandbox.run(&format!("conformance check package --json {keys}")).json();
            let failed = report["results"].as_array().unwrap().iter().filter(|result| result["status"] == "failed");
            let failed = Vec::from_iter(failed.map(|result| result["rule"].as_str().unwrap()));
            let hydrate = format!("hydrate --file package --db new.db {keys}");
            if case.expect == Expect::Valid {
                assert_eq!((failed, sandbox.ok(&hydrate)["loaded"].as_u64()), (vec![], Some(2)), "{}", case.name);
                continue;
            }
            // These three hand the package on to the rules of what is inside.
            let is_inner = ["TAR-5", "SIG-5", "ENC-4"].contains(&&*case.rule);
            assert!(if is_inner { !failed.is_empty() } else { failed == [&case.rule] }, "{}: {failed:?}", case.name);
            sandbox.refuses(&format!("{hydrate} --skip-invalid"), case.reason.as_ref().unwrap());
        }
    }
}
