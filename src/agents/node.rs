//! A JSON tree of only the keys that an adapter reads. No shape is an error: what is not there is null.

use std::borrow::Cow;
use std::fmt::{self, Write as _};
use std::ops::Index;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::redact::pattern::pattern;

#[derive(Clone, Copy)]
pub(super) enum Keep {
    Nothing,
    /// The value, with the same choice made for each key inside it.
    Chosen,
    Everything,
    /// The value's JSON text, for what is large and seldom needed.
    Source,
}

type Choice = fn(&str) -> Keep;

pub(super) fn everything(_: &str) -> Keep {
    Keep::Everything
}

#[derive(Debug, Default)]
pub(super) enum Node<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'a> Index<&str> for Node<'a> {
    type Output = Node<'a>;

    fn index(&self, key: &str) -> &Node<'a> {
        self.members().iter().rfind(|(name, _)| name == key).map_or(&Node::Null, |(_, value)| value)
    }
}

impl<'a> Node<'a> {
    /// The whole tree of a JSON text, or null.
    pub(super) fn parse(text: &'a str) -> Self {
        let repaired = || Some(parse(&replace_lone_surrogates(text), everything)?.into_owned());
        parse(text, everything).or_else(repaired).unwrap_or_default()
    }

    /// The text of a string, and `""` for any other value.
    pub(super) fn text(&self) -> &str {
        if let Node::Text(text) = self { text } else { "" }
    }

    pub(super) fn owned(&self) -> Option<String> {
        Some(self.text()).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// A string or a number, as text.
    pub(super) fn id(&self) -> String {
        self.integer().map_or_else(|| self.text().to_owned(), |number| number.to_string())
    }

    pub(super) fn integer(&self) -> Option<i64> {
        if let Node::Number(number) = self { Some(*number as i64).filter(|_| number.fract() == 0.0) } else { None }
    }

    pub(super) fn is_true(&self) -> bool {
        matches!(self, Node::Bool(true))
    }

    pub(super) fn exists(&self) -> bool {
        !matches!(self, Node::Null)
    }

    pub(super) fn items(&self) -> &[Node<'a>] {
        if let Node::List(items) = self { items } else { &[] }
    }

    pub(super) fn members(&self) -> &[(Cow<'a, str>, Node<'a>)] {
        if let Node::Map(members) = self { members } else { &[] }
    }

    /// The value under the first of these keys that has one.
    pub(super) fn any(&self, keys: &[&str]) -> &Node<'a> {
        keys.iter().map(|&key| &self[key]).find(|value| value.exists()).unwrap_or(&Node::Null)
    }

    /// Writes `key: value` lines. Strings stay unescaped, so that redaction sees them as they are.
    pub(super) fn describe(&self, out: &mut String) {
        match self {
            Node::Null => {}
            Node::Bool(value) => _ = write!(out, "{value}"),
            Node::Number(value) => _ = write!(out, "{value}"),
            Node::Text(text) => out.push_str(text),
            Node::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(if item.members().is_empty() { ' ' } else { '\n' });
                    }
                    item.describe(out);
                }
            }
            Node::Map(members) => {
                for (index, (key, value)) in members.iter().enumerate() {
                    out.extend([if index == 0 { "" } else { "\n" }, key, ": "]);
                    value.describe(out);
                }
            }
        }
    }

    fn into_owned(self) -> Node<'static> {
        match self {
            Node::Null => Node::Null,
            Node::Bool(value) => Node::Bool(value),
            Node::Number(value) => Node::Number(value),
            Node::Text(text) => Node::Text(text.into_owned().into()),
            Node::List(items) => Node::List(items.into_iter().map(Node::into_owned).collect()),
            Node::Map(members) => Node::Map(
                members.into_iter().map(|(key, value)| (key.into_owned().into(), value.into_owned())).collect(),
            ),
        }
    }
}

/// The records of one physical line.
pub(super) struct Line<'a> {
    pub(super) records: Vec<Node<'a>>,
    /// Whether some of the line could not be read.
    pub(super) is_torn: bool,
    pub(super) is_utf8: bool,
}

pub(super) fn parse_line(bytes: &[u8], choice: Choice) -> Line<'_> {
    let exact = simdutf8::basic::from_utf8(bytes).ok();
    if let Some(record) = exact.and_then(|text| parse(text, choice)) {
        return Line { records: vec![record], is_torn: false, is_utf8: true };
    }
    // Two writers can leave whole and torn objects on one line, and a crash leaves NULs.
    let text = replace_lone_surrogates(&String::from_utf8_lossy(bytes));
    let (mut records, mut rest) = (Vec::new(), text.trim_matches('\0'));
    while let Some(length) = leading_object(rest) {
        records.extend(parse(&rest[..length], choice).map(Node::into_owned));
        rest = rest[length..].trim_start();
    }
    let starts = memchr::memmem::find_iter(rest.as_bytes(), b"{\"").take(1000);
    let last = starts.map(|start| &rest[start..]).find(|tail| leading_object(tail) == Some(tail.len()));
    records.extend(last.and_then(|last| parse(last, choice)).map(Node::into_owned));
    Line { is_torn: !rest.is_empty() || records.is_empty(), is_utf8: exact.is_some(), records }
}

fn leading_object(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    (text.starts_with('{') && values.next()?.is_ok()).then(|| values.byte_offset())
}

fn parse(text: &str, choice: Choice) -> Option<Node<'_>> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let node = Chooser(choice).deserialize(&mut deserializer).ok()?;
    deserializer.end().ok().map(|()| node)
}

/// An unpaired surrogate escape becomes U+FFFD, since serde_json refuses it.
fn replace_lone_surrogates(text: &str) -> String {
    let escapes = pattern!(r"\\\\|(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", r"(?i)\\ud[89a-f][0-9a-f]{2}");
    let mut replaced = text.to_owned();
    for lone in escapes.find_iter(text).filter(|found| found.pattern().as_usize() == 1) {
        replaced.replace_range(lone.range(), r"\ufffd");
    }
    replaced
}

#[derive(Clone, Copy)]
struct Chooser(Choice);

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Chooser {
    type Value = Node<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Chooser {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'de>, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'de>, E> {
        Ok(Node::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node<'de>, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some(Key(key)) = map.next_key()? {
            match self.0(&key) {
                Keep::Nothing => _ = map.next_value::<IgnoredAny>()?,
                Keep::Chosen => members.push((key, map.next_value_seed(self)?)),
                Keep::Source => members.push((key, Node::Text(map.next_value::<&RawValue>()?.get().into()))),
                Keep::Everything => members.push((key, map.next_value_seed(Chooser(everything))?)),
            }
        }
        Ok(Node::Map(members))
    }
}
