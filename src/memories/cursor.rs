//! The text that stands for a place in a list.
//!
//! A place has a rowid, and rowids would tell a tenant how much the others add. So a cursor is masked with a key that the
//! store keeps, and carries a tag by which one that was altered or cut is refused.

use crate::io::Digest;
use crate::store::lookup::Place;
use crate::{Error, Finding, Reason, Result};

const TAG_BYTES: usize = 8;
const PLACE_BYTES: usize = 16;

fn tag(key: &str, plain: &[u8]) -> [u8; TAG_BYTES] {
    Digest::of_joined(&["tag", key, &const_hex::encode(plain)]).prefix().to_be_bytes()
}

/// Masks and unmasks.
fn mask(key: &str, tag: &[u8], bytes: [u8; PLACE_BYTES]) -> [u8; PLACE_BYTES] {
    let Digest(pad) = Digest::of_joined(&["mask", key, &const_hex::encode(tag)]);
    std::array::from_fn(|at| bytes[at] ^ pad[at])
}

pub(crate) fn encode(Place { time, row }: Place, key: &str) -> String {
    let plain = (u128::from(time.cast_unsigned()) << 64 | u128::from(row.cast_unsigned())).to_be_bytes();
    let tag = tag(key, &plain);
    const_hex::encode([tag.as_slice(), &mask(key, &tag, plain)].concat())
}

/// `None` for no cursor or an empty one, which both stand for the first page.
pub(crate) fn decode(cursor: Option<&str>, key: &str) -> Result<Option<Place>> {
    let read = |text: &str| {
        let bytes: [u8; TAG_BYTES + PLACE_BYTES] = const_hex::decode_to_array(text).ok()?;
        let (given, masked) = bytes.split_last_chunk()?;
        let plain = mask(key, given, *masked);
        let number = i128::from_be_bytes(plain);
        (tag(key, &plain) == given).then_some(Place { time: (number >> 64) as i64, row: number as i64 })
    };
    given(cursor).map(|text| read(text).ok_or_else(invalid)).transpose()
}

/// The cursor of a list that has numbers of its own, such as versions.
pub(crate) fn number(cursor: Option<&str>) -> Result<Option<i64>> {
    given(cursor).map(|text| text.parse().map_err(|_| invalid())).transpose()
}

/// The cursor of a list that is sorted by a text, such as an id.
pub(crate) fn of_key(key: &str) -> String {
    const_hex::encode(key)
}

pub(crate) fn key(cursor: Option<&str>) -> Result<Option<String>> {
    let read = |text| String::from_utf8(const_hex::decode(text).ok()?).ok();
    given(cursor).map(|text| read(text).ok_or_else(invalid)).transpose()
}

fn given(cursor: Option<&str>) -> Option<&str> {
    cursor.map(str::trim).filter(|text| !text.is_empty())
}

pub(crate) fn invalid() -> Error {
    Finding::new(Reason::InvalidCursor, "the cursor is not one that this list has given").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_opens_only_whole_and_with_its_key() {
        for place in [Place { time: i64::MIN, row: -3 }, Place { time: 1_800_000_000_000_000, row: i64::MAX }] {
            let cursor = encode(place, "key");
            assert_eq!(decode(Some(&cursor), "key").unwrap(), Some(place));
            assert!(decode(Some(&cursor), "other").is_err() && decode(Some(&cursor[2..]), "key").is_err());
            for at in 0..cursor.len() {
                let other = if &cursor[at..=at] == "0" { "1" } else { "0" };
                assert!(decode(Some(&[&cursor[..at], other, &cursor[at + 1..]].concat()), "key").is_err());
            }
        }
    }
}
