//! A salvage of signed, encrypted and piped packages.

use super::{bytes, office, pipe};
use crate::support::facts;

#[test]
fn a_salvage_is_never_signed_and_passes_no_signers() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file signed --sign-key alice");
    let before = sandbox.files();
    for command in
        ["hydrate --file signed --db new.db --signers signers", "snapshot --db brain.db --file new --sign-key alice"]
    {
        assert_eq!(sandbox.run(&format!("{command} --salvage")).code, Some(2));
    }
    assert_eq!(sandbox.files(), before);
    let report = sandbox.ok("hydrate --file signed --db new.db --salvage");
    assert_eq!((&report["signature"], &report["verified"]), (&"not_checked".into(), &false.into()));
}

#[test]
fn a_hit_in_an_encrypted_archive_costs_one_chunk() {
    let sandbox = office();
    sandbox.store("large.db", &facts(1000));
    sandbox.ok("snapshot --db large.db --file a.tar.age --encrypt-to bob.pub");
    let sound = bytes(&sandbox, "a.tar.age");
    for at in [2000, sound.len() / 2, sound.len() - 1] {
        let mut damaged = sound.clone();
        damaged[at] ^= 1;
        let output =
            pipe(&sandbox, &format!("--json hydrate --file - --db {at}.db --identity bob --salvage"), &damaged);
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let loaded = report["loaded"].as_u64().unwrap_or_else(|| panic!("{report}"));
        assert!((920..1000).contains(&loaded), "{at}: {report}");
        assert!(
            report["missing"].as_u64().map_or(at == sound.len() - 1, |missing| loaded + missing == 1000),
            "{report}"
        );
    }
}

#[test]
fn a_handoff_is_not_salvaged() {
    let sandbox = office();
    sandbox.ok(&format!("{} handoff", super::PREPARE));
    sandbox.refuses("hydrate --file handoff --db new.db --salvage", "unsupported_format");
}
