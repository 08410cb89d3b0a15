//! ChatGPT's custom instructions. Each conversation has a copy of them as they were then.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;

use super::conversation::memory;
use crate::Result;
use crate::migration::read::Object;
use crate::migration::reimport::Edit;
use crate::migration::{Out, System};

/// The name of each part, its key in a message's metadata and its key in the content.
const PARTS: [(&str, &str, &str); 2] =
    [("profile", "about_user_message", "user_profile"), ("instructions", "about_model_message", "user_instructions")];

/// For each part, its texts with the first and the last time that they were seen.
#[derive(Default)]
pub(super) struct Instructions([HashMap<String, (Timestamp, Timestamp)>; 2]);

/// The content has the user's words between fences, after ChatGPT's own.
fn unwrapped(text: &str) -> &str {
    text.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```")).map_or(text, |(inner, _)| inner)
}

impl Instructions {
    /// Notes a message, if it has them.
    pub(super) fn note(&mut self, message: &Object<'_>, content: &Object<'_>, time: Timestamp) {
        let typed = message.object("metadata").object("user_context_message_data");
        let is_typed = PARTS.iter().any(|(_, key, _)| typed.has(key));
        if !is_typed && content.text("content_type").as_deref() != Some("user_editable_context") {
            return;
        }
        for ((_, typed_key, key), texts) in PARTS.into_iter().zip(&mut self.0) {
            let text = typed.text(typed_key).or_else(|| Some(unwrapped(&content.text(key)?).to_owned()));
            let (first, last) = texts.entry(text.unwrap_or_default().trim().to_owned()).or_insert((time, time));
            (*first, *last) = (time.min(*first), time.max(*last));
        }
    }

    /// Each part is one memory with its latest text. One that was emptied is archived.
    pub(super) fn send(self, account: Option<&str>, path: &Path, out: &mut Out<'_>) -> Result<()> {
        for ((name, ..), texts) in PARTS.into_iter().zip(self.0) {
            let mut texts = Vec::from_iter(texts.into_iter().map(|(text, (first, last))| (last, first, text)));
            texts.sort();
            let emptied = texts.pop_if(|(.., text)| text.is_empty()).map(|(last, ..)| last);
            texts.retain(|(.., text)| !text.is_empty());
            let Some((last, _, text)) = texts.last() else { continue };
            let mut draft = memory(System::ChatGpt, name.to_owned(), name, text.clone());
            let key = format!("{}/{name}", account.unwrap_or_default());
            (draft.key, draft.is_global, draft.is_retired) = (Some(key.clone()), account.is_some(), emptied.is_some());
            draft.created_at = texts.iter().map(|(_, first, _)| first).min().map(Timestamp::to_string);
            draft.updated_at = Some(emptied.unwrap_or(*last).to_string());
            out.memory(path, draft)?;
            let edits = texts.array_windows().map(|[(until, _, old_text), (_, since, _)]| Edit {
                old_text: old_text.clone(),
                time: Some(since.max(until).to_string()),
            });
            out.edits(out.key(&key), edits.collect())?;
        }
        Ok(())
    }
}
