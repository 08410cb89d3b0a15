//! Finds the members of a tar archive whose headers may be damaged, or moved by bytes that were lost.

use std::collections::BTreeMap;
use std::ops::Range;

use tar::Header;

use super::bytes::Bytes;
use crate::format::container::archive::{BLOCK, is_archive};
use crate::format::snapshot_v2::{ATTACHMENTS, METADATA};
use crate::format::{MANIFEST, PAYLOAD, PAYLOAD_GZ, tombstones};
use crate::io::Span;
use crate::io::files::is_zero;
use crate::sealing::SIGNATURE;
use crate::{Control, Result, limits};

/// Where a header says `ustar`.
const MAGIC_AT: u64 = 257;

/// The payload and every member. `None` if there is no header at all.
pub(super) fn find_members(bytes: &Bytes, control: &Control) -> Result<Option<(Bytes, BTreeMap<String, Span>)>> {
    let mut headers = Vec::new();
    for start in bytes.find_all(b"ustar", control)?.into_iter().filter_map(|at| at.checked_sub(MAGIC_AT)) {
        if header_at(bytes, start)?.is_some() {
            headers.push(start);
        }
    }
    if headers.is_empty() && header_at(bytes, 0)?.is_none() {
        return Ok(None);
    }
    let next_header = |from| headers.get(headers.partition_point(|&start| start < from)).map_or(bytes.len(), |&at| at);

    let (mut members, mut position) = (Vec::<(String, Range<u64>)>::new(), 0);
    while position < bytes.len() && members.len() < limits::ARCHIVE_MEMBERS {
        let header = header_at(bytes, position)?;
        let start = position + if header.is_some() { BLOCK } else { 0 };
        let size = header.as_ref().and_then(|header| header.entry_size().ok()).filter(|&size| size <= bytes.len());
        let end;
        (end, position) = match size {
            Some(size) if is_end(bytes, start, size)? => (start + size, start + size.next_multiple_of(BLOCK)),
            _ => (next_header(start), next_header(start)),
        };
        members.push((header.as_ref().map(name_in_package).unwrap_or_default(), start..end));
        control.check()?;
    }

    // A payload that has lost its name is the largest member that has none of the other names.
    let may_be_payload =
        |name: &str| ![MANIFEST, SIGNATURE, METADATA, tombstones::FILE].contains(&name) && !name.contains('/');
    let candidates = members.iter().filter(|(name, _)| may_be_payload(name));
    let payload =
        candidates.max_by_key(|(name, at)| (name == PAYLOAD || name == PAYLOAD_GZ, at.end.saturating_sub(at.start)));
    let payload = bytes.part(payload.map_or(0..0, |(_, range)| range.clone()));
    Ok(Some((payload, members.into_iter().map(|(name, range)| (name, bytes.slice(range))).collect())))
}

fn header_at(bytes: &Bytes, start: u64) -> Result<Option<Header>> {
    let block = bytes.read(start, BLOCK as usize)?;
    Ok((block.len() == BLOCK as usize && is_archive(&block)).then(|| Header::from_byte_slice(&block).clone()))
}

/// Whether a member's stated size is right: padding follows, and then a header or the end mark.
fn is_end(bytes: &Bytes, start: u64, size: u64) -> Result<bool> {
    let padding = (size.next_multiple_of(BLOCK) - size) as usize;
    let after = bytes.read(start + size, padding + BLOCK as usize)?;
    let Some((padding, next)) = after.split_at_checked(padding) else { return Ok(false) };
    Ok(is_zero(padding) && (is_zero(next) || is_archive(next)))
}

/// Without the folders that hold the package.
fn name_in_package(header: &Header) -> String {
    let path = String::from_utf8_lossy(&header.path_bytes()).into_owned();
    let mut parts = path.rsplit('/');
    match (parts.next().unwrap_or_default(), parts.next()) {
        (name, Some(ATTACHMENTS)) => format!("{ATTACHMENTS}/{name}"),
        (name, _) => name.to_owned(),
    }
}
