//! ChatGPT's saved memories. An export has no list of them, only traces in its conversations: the notes that the
//! assistant sent to its `bio` tool, and the whole list as some conversations were shown it.

use std::path::Path;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::conversation::memory;
use crate::finding::excerpt;
use crate::io::Digest;
use crate::migration::read::{DiskMap, time};
use crate::migration::{Out, System};
use crate::{Reason, Result};

#[derive(Default)]
pub(super) struct Saved {
    /// By text, when it was saved and when it was seen.
    sightings: DiskMap,
    /// When the latest list was shown.
    listed_at: Option<Timestamp>,
    /// The hash and time of the list that was noted last. Many conversations in a row have the same.
    previous_list: Option<(u64, Timestamp)>,
    /// The assistant's requests to forget something, in lower case.
    forgets: Vec<(Timestamp, String)>,
}

/// The date and the text of a line such as `3. [2026-01-02]. Likes tea.`
fn numbered(line: &str) -> Option<(&str, &str)> {
    let (number, rest) = line.trim_start().split_once(". [")?;
    let (date, text) = rest.split_once(']').filter(|_| number.parse::<u32>().is_ok())?;
    Some((date, text.trim_start_matches(['.', ':'])))
}

impl Saved {
    fn sight(&mut self, text: &str, saved_at: Timestamp, seen_at: Timestamp) -> Result<()> {
        if text.trim().is_empty() { Ok(()) } else { self.sightings.add(text.trim(), &format!("{saved_at} {seen_at}")) }
    }

    /// A note to the `bio` tool.
    pub(super) fn note(&mut self, text: &str, time: Timestamp) -> Result<()> {
        let lower = text.trim().to_lowercase();
        if lower.starts_with("forget ") {
            self.forgets.push((time, lower));
            return Ok(());
        }
        self.sight(text, time, time)
    }

    /// The list as a conversation was shown it. An empty one says nothing: most conversations have one.
    pub(super) fn note_list(&mut self, list: &str, time: Timestamp) -> Result<()> {
        let hash = xxh3_64(list.as_bytes());
        if list.trim().is_empty() || self.previous_list.is_some_and(|(known, at)| known == hash && at >= time) {
            return Ok(());
        }
        (self.previous_list, self.listed_at) = (Some((hash, time)), self.listed_at.max(Some(time)));
        let (mut saved_at, mut text) = (time, String::new());
        for line in list.split_inclusive('\n') {
            match numbered(line) {
                Some((date, start)) => {
                    self.sight(&text, saved_at, time)?;
                    (saved_at, text) = (time::parse(date).unwrap_or(time), start.to_owned());
                }
                None => text += line,
            }
        }
        self.sight(&text, saved_at, time)
    }

    /// When ChatGPT no longer had a memory that was last seen at `seen_at`.
    fn dropped_at(&self, text: &str, seen_at: Timestamp) -> Option<Timestamp> {
        let words = text.trim_end_matches('.').to_lowercase();
        let requests = self.forgets.iter().filter(|(_, request)| request.contains(&words)).map(|(time, _)| *time);
        requests.chain(self.listed_at).filter(|time| *time > seen_at).max()
    }

    /// A memory that ChatGPT has dropped is archived.
    pub(super) fn send(self, path: &Path, out: &mut Out<'_>) -> Result<()> {
        let mut dropped = 0;
        for text in self.sightings.keys() {
            let text = text?;
            let sightings = self.sightings.all(&text)?;
            let times = sightings.iter().flat_map(|times| times.split(' ').map(time::parse)).flatten();
            let (Some(saved_at), Some(seen_at)) = (times.clone().min(), times.max()) else { continue };
            let dropped_at = self.dropped_at(&text, seen_at);
            dropped += u64::from(dropped_at.is_some());
            let mut draft = memory(System::ChatGpt, format!("memory/{}", Digest::of(&text).short(16)), "memory", text);
            // Its id is its text, so it is the same memory in every export. The later time wins between two.
            (draft.is_global, draft.is_retired) = (true, dropped_at.is_some());
            draft.created_at = Some(saved_at.to_string());
            draft.updated_at = Some(dropped_at.unwrap_or(seen_at).to_string());
            out.memory(path, draft)?;
        }
        for (_, request) in &self.forgets {
            out.leave_out(path, format!("{:?} is a request to forget, and no memory", excerpt(request)))?;
        }
        let archived =
            if dropped > 0 { format!(". {dropped} that ChatGPT has dropped are archived") } else { "".into() };
        let message = format!("the export has only the saved memories that its conversations show{archived}");
        out.warn(Reason::IncompleteSource, path, message)
    }
}
