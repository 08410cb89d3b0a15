//! Streams a transcript that is one JSON object: first its header, then each item of its `messages`.

use std::fmt;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::node::Node;
use super::transcript::{self, Sink};
use crate::format::json;
use crate::{At, Result, limits};

pub(super) const MESSAGES: &str = "messages";

/// The object without its messages. The keys after them are read only if no agent knows those before.
/// `None` if the file does not begin as one object.
pub(super) fn header(path: &Path) -> Result<Option<String>> {
    let mut header = Header::default();
    visit(path, limits::LINE_BYTES as u64, &mut header)?;
    Ok(header.is_complete.then(|| json::object(header.members)))
}

pub(super) fn records(path: &Path, sink: Sink<'_>) -> Result<()> {
    let mut messages = Messages { wants_more: sink(header(path)?.unwrap_or_default().as_bytes()), sink };
    let is_whole = visit(path, u64::MAX, &mut messages)?;
    if messages.wants_more? && !is_whole {
        // A record that is not JSON is reported as torn.
        (messages.sink)(b"")?;
    }
    Ok(())
}

/// Returns whether the file is one whole object, and was read to its end.
fn visit(path: &Path, most_bytes: u64, visitor: impl for<'de> Visitor<'de, Value = ()>) -> Result<bool> {
    let mut file = serde_json::Deserializer::from_reader(BufReader::new(transcript::text(path)?.take(most_bytes)));
    match file.deserialize_map(visitor).and_then(|()| file.end()) {
        Err(error) if error.is_io() => Err(std::io::Error::from(error)).at(path),
        read => Ok(read.is_ok()),
    }
}

/// serde has no other way to stop before the end.
fn stop<E: de::Error>() -> E {
    E::custom("no more is needed")
}

#[derive(Default)]
struct Header {
    members: Vec<(String, String)>,
    is_complete: bool,
}

impl<'de> Visitor<'de> for &mut Header {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key != MESSAGES {
                self.members.push((key, map.next_value::<Box<RawValue>>()?.get().to_owned()));
                continue;
            }
            self.members.push((key, "[]".to_owned()));
            self.is_complete = true;
            if transcript::layout_of(&Node::parse(&json::object(self.members.clone()))).is_some() {
                return Err(stop());
            }
            map.next_value::<IgnoredAny>()?;
        }
        self.is_complete = true;
        Ok(())
    }
}

struct Messages<'a> {
    wants_more: Result<bool>,
    sink: Sink<'a>,
}

impl<'de> DeserializeSeed<'de> for &mut Messages<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for &mut Messages<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a list of messages")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == MESSAGES {
                map.next_value_seed(&mut *self)?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while matches!(self.wants_more, Ok(true)) {
            let Some(message) = items.next_element::<Box<RawValue>>()? else { return Ok(()) };
            self.wants_more = (self.sink)(message.get().as_bytes());
        }
        Err(stop())
    }
}
