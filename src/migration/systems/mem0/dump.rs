//! The points of a vector store on a server, as `{"id", "payload"}`: the rows of a pgvector table, or Qdrant's.

use md5::{Digest, Md5};

use super::memory;
use crate::format::json;
use crate::migration::Draft;
use crate::migration::read::Object;

pub(super) fn is_point(item: &Object<'_>) -> bool {
    item.has("id") && item.has("payload") && !item.has("memory")
}

/// Some clients write a JSON column as a string.
fn payload<'a>(point: &Object<'a>) -> std::borrow::Cow<'a, str> {
    let written = point.get("payload").unwrap_or("{}");
    json::string(written).unwrap_or(written.into())
}

/// Whether it is a point, and Mem0's.
pub(super) fn fits(item: &Object<'_>) -> bool {
    is_point(item) && Object::of(&payload(item)).has("data")
}

pub(super) fn to_draft(mut point: Object<'_>) -> Result<Draft, String> {
    let (id, payload) = (point.require("id")?, payload(&point));
    json::check_text(&payload).map_err(|flaw| flaw.in_field("the payload").message)?;
    let payload = Object::of(&payload);
    if has_doubled_backslashes(&payload) {
        return Err("its backslashes are doubled, as PostgreSQL's COPY writes them: make the dump with SELECT".into());
    }
    let is_of_node = payload.has("createdAt") && !payload.has("created_at");
    memory::from_payload(id, payload, is_of_node)
}

/// The result is still JSON, in which a line break has become `\n` as text. Only Mem0's hash of the text shows that.
fn has_doubled_backslashes(payload: &Object<'_>) -> bool {
    let Some(written) = payload.get("data").filter(|written| written.contains(r"\\")) else { return false };
    let hash = json::string(&written.replace(r"\\", r"\")).map(|text| const_hex::encode(Md5::digest(&*text)));
    hash.is_some() && hash == payload.text("hash")
}
