//! Cuts and flipped bits, all over a file.

use hotmem::sealing::Trust;
use hotmem::{Control, HydrateOptions, VerifyOptions};

use super::{bytes, office};
use crate::support::{Sandbox, facts};

/// A small signed package as `file`, and the keys that open it.
fn sealed(file: &str) -> (Sandbox, Vec<u8>, Trust) {
    let sandbox = office();
    sandbox.store("small.db", &facts(2));
    let to = if file.ends_with(".age") { "--encrypt-to bob.pub" } else { "" };
    sandbox.ok(&format!("snapshot --db small.db --file {file} --package --sign-key alice {to}"));
    let trust =
        Trust { signers: Some(sandbox.path("signers")), identities: vec![sandbox.path("bob")], ..Trust::default() };
    let whole = bytes(&sandbox, file);
    (sandbox, whole, trust)
}

fn flipped(whole: &[u8], at: usize) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    bytes[at] ^= 1 << (at % 8);
    bytes
}

#[test]
fn a_cut_anywhere_is_refused_even_without_signers() {
    for file in ["b.tar", "b.tar.gz", "b.tar.age"] {
        let (sandbox, whole, trust) = sealed(file);
        let options = VerifyOptions { trust: Trust { signers: None, ..trust }, ..Default::default() };
        let is_near_an_edge = |length: &usize| length.is_multiple_of(512) || *length < 40 || whole.len() - length < 40;
        for length in (0..whole.len()).filter(|length| is_near_an_edge(length) || length.is_multiple_of(13)) {
            sandbox.write(file, &whole[..length]);
            let reason = hotmem::verify(sandbox.path(file), &options, &Control::default()).unwrap_err().reason();
            assert!(reason.code().starts_with("corrupt_"), "{file} cut to {length}: {reason}");
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_in_a_signed_or_encrypted_file_is_refused() {
    for file in ["b.tar", "b.tar.age"] {
        let (sandbox, whole, trust) = sealed(file);
        let options = VerifyOptions { trust, ..Default::default() };
        // The white space of the armor, and the spelling of a header's checksum, are not part of anything.
        let is_slack = |at: usize| file == "b.tar" && (whole[at] == b'\n' || (148..156).contains(&(at % 512)));
        for at in (0..whole.len()).step_by(7).filter(|&at| !is_slack(at)) {
            sandbox.write(file, flipped(&whole, at));
            assert!(hotmem::verify(sandbox.path(file), &options, &Control::default()).is_err(), "{file} at {at}");
        }
    }
}

#[test]
fn damage_leaves_a_store_as_it_was_and_makes_no_new_one() {
    for file in ["b.tar", "b.tar.gz", "b.tar.age"] {
        let (sandbox, whole, trust) = sealed(file);
        let options = HydrateOptions { skip_invalid: true, trust, ..Default::default() };
        let last = whole.len() - 1;
        for damaged in [flipped(&whole, 0), flipped(&whole, 600), flipped(&whole, last), whole[..last].to_vec()] {
            sandbox.write(file, damaged);
            let before = sandbox.files();
            for db in ["brain.db", "new.db"] {
                assert!(hotmem::hydrate(sandbox.path(file), sandbox.path(db), &options, &Control::default()).is_err());
            }
            assert_eq!(sandbox.files(), before);
        }
    }
}
