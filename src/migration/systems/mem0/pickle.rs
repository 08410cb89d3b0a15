//! Python pickles as inert data. Classes are only names: nothing is imported or called.

use std::collections::HashMap;
use std::fmt::Write as _;

use crate::format::json;
use crate::{Reason, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error("is cut or malformed")]
    Malformed,
    #[error("has the opcode {0:#04x}, which stands for no plain data")]
    Opcode(u8),
    #[error("holds text that is not Unicode")]
    NotUnicode,
    #[error("is no Qdrant point")]
    NoPoint,
    #[error("nests deeper than {} levels, or contains itself", limits::NESTING)]
    TooDeep,
    #[error("expands to a value out of all proportion to its size")]
    TooLarge,
}

impl Problem {
    pub(super) fn reason(self) -> Reason {
        if matches!(self, Self::TooDeep | Self::TooLarge) { Reason::LimitExceeded } else { Reason::InvalidRecord }
    }
}

type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Copy)]
enum Value<'a> {
    None,
    Bool(bool),
    Integer(i32),
    /// Two's complement, little-endian.
    Long(&'a [u8]),
    Float(f64),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// An index into [`Pickle::nodes`], so that what is shared is not copied.
    Node(usize),
}

#[derive(Default)]
struct Node<'a> {
    /// The module and name of a class, or of the class of an instance.
    class: Option<(&'a [u8], &'a [u8])>,
    arguments: Option<Value<'a>>,
    state: Option<Value<'a>>,
    /// Whether `items` are keys and values in turn.
    is_mapping: bool,
    items: Vec<Value<'a>>,
}

#[derive(Default)]
struct Pickle<'a> {
    rest: &'a [u8],
    nodes: Vec<Node<'a>>,
    stack: Vec<Value<'a>>,
    marks: Vec<usize>,
    memo: HashMap<usize, Value<'a>>,
    /// How long the JSON may get.
    budget: usize,
}

/// The id of a pickled Qdrant point, and its payload as JSON.
pub(super) fn point(bytes: &[u8]) -> Result<(String, String)> {
    if bytes.len() > limits::LINE_BYTES {
        return Err(Problem::TooLarge);
    }
    let mut pickle = Pickle { rest: bytes, budget: limits::alias_budget(bytes.len()), ..Pickle::default() };
    let top = pickle.run()?;
    let state = pickle.node(top).and_then(|point| point.state).ok_or(Problem::NoPoint)?;
    let fields = pickle.member(state, "__dict__").unwrap_or(state);
    let id = pickle.to_json(pickle.member(fields, "id").ok_or(Problem::NoPoint)?)?;
    let payload = match pickle.member(fields, "payload") {
        None | Some(Value::None) => "{}".to_owned(),
        Some(payload) => pickle.to_json(payload)?,
    };
    Ok((json::string(&id).map_or_else(|| id.clone(), Into::into), payload))
}

impl<'a> Pickle<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(Problem::Malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| Problem::Malformed)
    }

    /// An unsigned little-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Result<usize> {
        let number = self.bytes(width)?.iter().rfold(0_u64, |number, &byte| number << 8 | u64::from(byte));
        number.try_into().map_err(|_| Problem::Malformed)
    }

    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        self.number(width).and_then(|count| self.bytes(count))
    }

    fn line(&mut self) -> Result<&'a [u8]> {
        let end = memchr::memchr(b'\n', self.rest).ok_or(Problem::Malformed)?;
        Ok(&self.bytes(end + 1)?[..end])
    }

    fn pop(&mut self) -> Result<Value<'a>> {
        self.stack.pop().ok_or(Problem::Malformed)
    }

    /// The last `count` values, or those since the last mark.
    fn pop_many(&mut self, count: Option<usize>) -> Result<Vec<Value<'a>>> {
        let start = count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count));
        Ok(self.stack.split_off(start.filter(|&start| start <= self.stack.len()).ok_or(Problem::Malformed)?))
    }

    fn add(&mut self, node: Node<'a>) -> Value<'a> {
        self.nodes.push(node);
        Value::Node(self.nodes.len() - 1)
    }

    fn sequence(&mut self, count: Option<usize>) -> Result<Value<'a>> {
        self.pop_many(count).map(|items| self.add(Node { items, ..Node::default() }))
    }

    fn top_node(&mut self) -> Result<&mut Node<'a>> {
        match self.stack.last() {
            Some(&Value::Node(index)) => Ok(&mut self.nodes[index]),
            _ => Err(Problem::Malformed),
        }
    }

    fn extend(&mut self, count: Option<usize>, is_mapping: bool) -> Result<()> {
        let items = self.pop_many(count)?;
        let node = self.top_node()?;
        node.is_mapping = is_mapping;
        node.items.extend(items);
        Ok(())
    }

    fn remember(&mut self, index: usize) -> Result<()> {
        self.memo.insert(index, *self.stack.last().ok_or(Problem::Malformed)?);
        Ok(())
    }

    /// Runs the opcodes of the binary protocols, 2 to 5, which are named as in Python's `pickletools`.
    fn run(&mut self) -> Result<Value<'a>> {
        loop {
            match self.array()? {
                [b'.'] => return self.pop(),                                      // STOP
                [0x80] => _ = self.bytes(1)?,                                     // PROTO
                [0x95] => _ = self.bytes(8)?,                                     // FRAME
                [b'('] => self.marks.push(self.stack.len()),                      // MARK
                [b'0'] => _ = self.pop()?,                                        // POP
                [b'1'] => _ = self.pop_many(None)?,                               // POP_MARK
                [0x94] => self.remember(self.memo.len())?,                        // MEMOIZE
                [b'q'] => self.number(1).and_then(|index| self.remember(index))?, // BINPUT
                [b'r'] => self.number(4).and_then(|index| self.remember(index))?, // LONG_BINPUT
                [b'a'] => self.extend(Some(1), false)?,                           // APPEND
                [b'e' | 0x90] => self.extend(None, false)?,                       // APPENDS, ADDITEMS
                [b's'] => self.extend(Some(2), true)?,                            // SETITEM
                [b'u'] => self.extend(None, true)?,                               // SETITEMS
                [b'b'] => self.top_node()?.state = Some(self.pop()?),             // BUILD
                [opcode] => {
                    let value = self.value(opcode)?;
                    self.stack.push(value);
                }
            }
        }
    }

    /// The value that an opcode pushes.
    fn value(&mut self, opcode: u8) -> Result<Value<'a>> {
        Ok(match opcode {
            b'G' => Value::Float(f64::from_be_bytes(self.array()?)), // BINFLOAT
            b'N' => Value::None,
            0x88 | 0x89 => Value::Bool(opcode == 0x88), // NEWTRUE, NEWFALSE
            b'K' => Value::Integer(u8::from_le_bytes(self.array()?).into()), // BININT1
            b'M' => Value::Integer(u16::from_le_bytes(self.array()?).into()), // BININT2
            b'J' => Value::Integer(i32::from_le_bytes(self.array()?)), // BININT
            0x8a => Value::Long(self.counted(1)?),      // LONG1
            0x8b => Value::Long(self.counted(4)?),      // LONG4
            0x8c => Value::Text(self.counted(1)?),      // SHORT_BINUNICODE
            b'X' => Value::Text(self.counted(4)?),      // BINUNICODE
            0x8d => Value::Text(self.counted(8)?),      // BINUNICODE8
            b'C' => Value::Bytes(self.counted(1)?),     // SHORT_BINBYTES
            b'B' => Value::Bytes(self.counted(4)?),     // BINBYTES
            0x8e | 0x96 => Value::Bytes(self.counted(8)?), // BINBYTES8, BYTEARRAY8
            b'}' => self.add(Node { is_mapping: true, ..Node::default() }), // EMPTY_DICT
            b']' | b')' | 0x8f => self.sequence(Some(0))?, // EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET
            0x85..=0x87 => self.sequence(Some(usize::from(opcode - 0x84)))?, // TUPLE1 to TUPLE3
            b't' | 0x91 => self.sequence(None)?,        // TUPLE, FROZENSET
            // BINGET, LONG_BINGET
            b'h' | b'j' => {
                let index = self.number(if opcode == b'h' { 1 } else { 4 })?;
                *self.memo.get(&index).ok_or(Problem::Malformed)?
            }
            // GLOBAL
            b'c' => {
                let class = Some((self.line()?, self.line()?));
                self.add(Node { class, ..Node::default() })
            }
            // STACK_GLOBAL
            0x93 => match (self.pop()?, self.pop()?) {
                (Value::Text(name), Value::Text(module)) => {
                    self.add(Node { class: Some((module, name)), ..Node::default() })
                }
                _ => return Err(Problem::Malformed),
            },
            // REDUCE, NEWOBJ, NEWOBJ_EX
            b'R' | 0x81 | 0x92 => {
                let keywords = if opcode == 0x92 { Some(self.pop()?) } else { None };
                let (arguments, class) = (Some(self.pop()?), self.pop()?);
                let class = Some(self.node(class).and_then(|node| node.class).ok_or(Problem::Malformed)?);
                self.add(Node { class, arguments, state: keywords, ..Node::default() })
            }
            _ => return Err(Problem::Opcode(opcode)),
        })
    }

    fn node(&self, value: Value<'a>) -> Option<&Node<'a>> {
        if let Value::Node(index) = value { self.nodes.get(index) } else { None }
    }

    fn member(&self, mapping: Value<'a>, name: &str) -> Option<Value<'a>> {
        let pairs = self.node(mapping).filter(|node| node.is_mapping)?.items.as_chunks().0;
        let pair = pairs.iter().rfind(|[key, _]| matches!(key, Value::Text(key) if *key == name.as_bytes()));
        pair.map(|[_, value]| *value)
    }

    fn arguments(&self, node: &Node<'a>) -> &[Value<'a>] {
        node.arguments.and_then(|arguments| self.node(arguments)).map_or(&[], |arguments| &arguments.items)
    }

    fn to_json(&self, value: Value<'a>) -> Result<String> {
        let mut json = String::new();
        self.write(&mut json, value, 0).map(|()| json)
    }

    fn write(&self, out: &mut String, value: Value<'a>, depth: usize) -> Result<()> {
        match value {
            _ if out.len() > self.budget => return Err(Problem::TooLarge),
            _ if depth > limits::NESTING => return Err(Problem::TooDeep),
            Value::None => *out += "null",
            Value::Bool(truth) => *out += if truth { "true" } else { "false" },
            Value::Integer(number) => *out += itoa::Buffer::new().format(number),
            Value::Long(bytes) => *out += &decimal(bytes)?,
            Value::Float(number) => *out += &json::float(number),
            Value::Text(bytes) => *out += &json::quote(str::from_utf8(bytes).map_err(|_| Problem::NotUnicode)?),
            Value::Bytes(bytes) => {
                let _ = write!(out, r#"{{"base64":"{}"}}"#, base64_simd::STANDARD.encode_to_string(bytes));
            }
            Value::Node(index) => return self.write_node(out, &self.nodes[index], depth + 1),
        }
        Ok(())
    }

    fn write_node(&self, out: &mut String, node: &Node<'a>, depth: usize) -> Result<()> {
        let Some((module, name)) = node.class else { return self.write_items(out, node, depth) };
        match (module, name, self.arguments(node)) {
            _ if let Some(text) = self.standard_text(node) => *out += &json::quote(&text),
            (b"builtins" | b"__builtin__", b"set" | b"frozenset", &[only]) | (b"decimal", b"Decimal", &[only]) => {
                self.write(out, only, depth)?;
            }
            (b"collections", b"OrderedDict" | b"defaultdict", _) if node.items.is_empty() => *out += "{}",
            (b"collections", b"OrderedDict" | b"defaultdict", _) => self.write_items(out, node, depth)?,
            _ => {
                let class = format!("{}.{}", String::from_utf8_lossy(module), String::from_utf8_lossy(name));
                *out += &format!(r#"{{"python_class":{}"#, json::quote(&class));
                for (key, value) in [(r#","arguments":"#, node.arguments), (r#","state":"#, node.state)] {
                    if let Some(value) = value {
                        *out += key;
                        self.write(out, value, depth)?;
                    }
                }
                if !node.items.is_empty() {
                    *out += r#","items":"#;
                    self.write_items(out, node, depth + 1)?;
                }
                *out += "}";
            }
        }
        Ok(())
    }

    fn write_items(&self, out: &mut String, node: &Node<'a>, depth: usize) -> Result<()> {
        if node.is_mapping && node.items.len() % 2 == 1 {
            return Err(Problem::Malformed);
        }
        out.push(if node.is_mapping { '{' } else { '[' });
        for (index, &item) in node.items.iter().enumerate() {
            let is_key = node.is_mapping && index % 2 == 0;
            if index > 0 {
                out.push(if node.is_mapping && !is_key { ':' } else { ',' });
            }
            let start = out.len();
            self.write(out, item, depth)?;
            if is_key && !out[start..].starts_with('"') {
                let key = out.split_off(start);
                *out += &json::quote(&key);
            }
            if out.len() > self.budget {
                return Err(Problem::TooLarge);
            }
        }
        out.push(if node.is_mapping { '}' } else { ']' });
        Ok(())
    }

    /// The usual text of a UUID, a date or a time.
    fn standard_text(&self, node: &Node<'a>) -> Option<String> {
        let date = |[high, low, month, day]: [u8; 4]| {
            format!("{:04}-{:02}-{day:02}", u16::from_be_bytes([high, low]), month & 127)
        };
        let time = |[hour, minute, second, a, b, c]: [u8; 6], zone: &[Value<'a>]| {
            let micros = u32::from_be_bytes([0, a, b, c]);
            let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
            let zone = zone.first().map_or(Some(String::new()), |&zone| self.offset(zone))?;
            Some(format!("{:02}:{minute:02}:{second:02}{fraction}{zone}", hour & 127))
        };
        match (node.class?, self.arguments(node)) {
            ((b"datetime", b"date"), &[Value::Bytes(bytes)]) => bytes.try_into().ok().map(date),
            ((b"datetime", b"time"), [Value::Bytes(bytes), zone @ ..]) => time((*bytes).try_into().ok()?, zone),
            ((b"datetime", b"datetime"), [Value::Bytes(bytes), zone @ ..]) => {
                let (day, rest) = bytes.split_first_chunk()?;
                Some(format!("{}T{}", date(*day), time(rest.try_into().ok()?, zone)?))
            }
            ((b"uuid", b"UUID"), _) => {
                let number = match self.member(node.state?, "int")? {
                    Value::Long(bytes) if bytes.len() <= 17 => decimal(bytes).ok()?.parse().ok()?,
                    Value::Integer(number) => number.try_into().ok()?,
                    _ => return None,
                };
                Some(uuid::Uuid::from_u128(number).to_string())
            }
            _ => None,
        }
    }

    /// The offset of a `datetime.timezone`.
    fn offset(&self, zone: Value<'a>) -> Option<String> {
        let zone = self.node(zone).filter(|zone| matches!(zone.class, Some((b"datetime", b"timezone"))))?;
        let &[Value::Integer(days), Value::Integer(seconds), _] =
            self.arguments(self.node(*self.arguments(zone).first()?)?)
        else {
            return None;
        };
        let minutes = i64::from(days) * 24 * 60 + i64::from(seconds) / 60;
        Some(format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60))
    }
}

/// The digits of a two's complement, little-endian integer.
fn decimal(bytes: &[u8]) -> Result<String> {
    const BASE: u64 = 10_000_000_000_000_000;
    if bytes.len() > limits::PICKLE_INTEGER_BYTES {
        return Err(Problem::TooLarge);
    }
    let is_negative = bytes.last().is_some_and(|&byte| byte >= 0x80);
    let mut groups = vec![0_u64];
    let mut multiply_and_add = |factor: u64, mut carry: u64| {
        for group in &mut groups {
            (*group, carry) = ((*group * factor + carry) % BASE, (*group * factor + carry) / BASE);
        }
        if carry > 0 {
            groups.push(carry);
        }
    };
    bytes.iter().rev().for_each(|&byte| multiply_and_add(256, u64::from(if is_negative { !byte } else { byte })));
    multiply_and_add(1, is_negative.into());
    let mut digits = format!("{}{}", if is_negative { "-" } else { "" }, groups.pop().unwrap_or_default());
    groups.iter().rev().for_each(|group| _ = write!(digits, "{group:016}"));
    Ok(digits)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn integers_keep_their_digits(number: i128, shift in 0..128_u32) {
            prop_assert_eq!(decimal(&(number >> shift).to_le_bytes()), Ok((number >> shift).to_string()));
        }

        #[test]
        fn any_run_of_opcodes_gives_json_or_a_problem(
            opcodes in prop::collection::vec(prop::sample::select(&b"(}])NNN\x88\x94\x94aesut\x85\x86h\x00\x01R\x81b0K"[..]), 0..12)
        ) {
            let bytes = [b"cm\nP\n)\x81}(\x8c\x02idK\x01\x8c\x07payload](", &opcodes[..], b"eub."].concat();
            if let Ok((_, payload)) = point(&bytes) {
                prop_assert_eq!(json::check_text(&payload), Ok(()));
            }
        }
    }
}
