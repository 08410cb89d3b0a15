//! The fields of a Mem0 memory, as vector stores and listings name them.

use jiff::Timestamp;
use jiff::civil::Date;

use crate::format::json;
use crate::migration::read::{Object, object};
use crate::migration::{Draft, System};

/// The keys that Mem0 gives a meaning, each with its name in the Node SDK.
pub(super) const OWN_KEYS: [(&str, &str); 7] = [
    ("user_id", "userId"),
    ("agent_id", "agentId"),
    ("run_id", "runId"),
    ("actor_id", "actorId"),
    ("role", "role"),
    ("attributed_to", "attributedTo"),
    ("expiration_date", "expirationDate"),
];

pub(super) fn draft(id: String, text: String) -> Draft {
    Draft { is_global: id.len() == 36 && uuid::Uuid::try_parse(&id).is_ok(), ..Draft::new(System::Mem0, id, text) }
}

/// Takes the owners, the times and the expiry, and drops what follows from the text.
/// Without `camel_case`, a key such as `userId` is the caller's own.
pub(super) fn take_own_keys(draft: &mut Draft, fields: &mut Object<'_>, camel_case: bool) {
    let mut take =
        |snake: &str, camel: &str| fields.take(snake).or_else(|| fields.take(if camel_case { camel } else { snake }));
    take("hash", "hash");
    take("text_lemmatized", "textLemmatized");
    let mut time = |snake, camel| take(snake, camel).map(|json| object::text(json).unwrap_or_else(|| json.to_owned()));
    (draft.created_at, draft.updated_at) = (time("created_at", "createdAt"), time("updated_at", "updatedAt"));
    for (snake, camel) in OWN_KEYS {
        let Some(value) = take(snake, camel) else { continue };
        draft.keep(snake, value);
        match snake {
            "user_id" => draft.namespace = object::text(value).unwrap_or_else(|| value.to_owned()),
            "expiration_date" => draft.expires = object::text(value).and_then(|date| end_of_day(&date)),
            _ => {}
        }
    }
}

/// Mem0 hides a memory once its date is before today in UTC, and ignores anything but a date.
fn end_of_day(date: &str) -> Option<Timestamp> {
    let date: Date = date.parse().ok().filter(|_| date.len() <= "YYYY-MM-DD".len())?;
    jiff::tz::Offset::UTC.to_timestamp(date.tomorrow().ok()?.into()).ok()
}

/// A point of a vector store. Its caller's metadata lies flat beside Mem0's own keys.
pub(super) fn from_payload(id: String, mut payload: Object<'_>, camel_case: bool) -> Result<Draft, String> {
    let mut draft = draft(id, payload.require("data")?);
    take_own_keys(&mut draft, &mut payload, camel_case);
    draft.metadata = json::object(payload.rest());
    Ok(draft)
}
