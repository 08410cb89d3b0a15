//! The tags of one part of a workbook, and the text of its values.

use std::io::{BufReader, Read};
use std::path::PathBuf;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesEnd, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::Result;
use crate::migration::read::{SourceFile, damaged};

pub(super) struct Xml {
    reader: Reader<BufReader<Box<dyn Read>>>,
    path: PathBuf,
    buffer: Vec<u8>,
    /// What the elements `v` and `t` have held since it was last taken.
    text: String,
    is_in_value: bool,
    /// Japanese text comes with its pronunciation, which no cell shows.
    is_in_pronunciation: bool,
    depth: usize,
}

pub(super) enum Tag<'a> {
    Open(BytesStart<'a>),
    Close(BytesEnd<'a>),
    Other,
}

impl Tag<'_> {
    pub(super) fn opens(&self, name: &str) -> bool {
        matches!(self, Self::Open(tag) if tag.local_name().as_ref() == name)
    }

    pub(super) fn closes(&self, name: &str) -> bool {
        matches!(self, Self::Close(tag) if tag.local_name().as_ref() == name)
    }

    /// Empty if there is none.
    pub(super) fn attribute(&self, name: &str) -> String {
        let Self::Open(tag) = self else { return String::new() };
        let found = tag.attributes().with_checks(false).flatten().find(|own| own.key.local_name().as_ref() == name);
        found.and_then(|found| found.normalized_value(XmlVersion::Implicit1_0).ok()).unwrap_or_default().into_owned()
    }
}

impl Xml {
    pub(super) fn of(file: &SourceFile) -> Result<Self> {
        let mut reader = Reader::from_reader(BufReader::with_capacity(1 << 16, file.open_as_utf8()?));
        reader.config_mut().expand_empty_elements = true;
        let (path, buffer, text) = (file.path.clone(), Vec::new(), String::new());
        Ok(Self { reader, path, buffer, text, is_in_value: false, is_in_pronunciation: false, depth: 0 })
    }

    /// `None` at the end.
    pub(super) fn next_tag(&mut self) -> Result<Option<Tag<'_>>> {
        let broken = |why: &dyn std::fmt::Display| damaged(&self.path, format!("the workbook is damaged: {why}"));
        self.buffer.clear();
        match self.reader.read_event_into(&mut self.buffer).map_err(|error| broken(&error))? {
            Event::Start(tag) => {
                self.depth += 1;
                self.is_in_pronunciation |= tag.local_name().as_ref() == "rPh";
                self.is_in_value = matches!(tag.local_name().as_ref(), "v" | "t") && !self.is_in_pronunciation;
                return Ok(Some(Tag::Open(tag)));
            }
            Event::End(tag) => {
                self.depth = self.depth.saturating_sub(1);
                self.is_in_pronunciation &= tag.local_name().as_ref() != "rPh";
                self.is_in_value = false;
                return Ok(Some(Tag::Close(tag)));
            }
            Event::Text(text) if self.is_in_value => self.text += &text.xml10_content(),
            Event::CData(text) if self.is_in_value => self.text += &text.xml10_content(),
            Event::GeneralRef(name) if self.is_in_value => match name.resolve_char_ref() {
                Ok(Some(character)) => self.text.push(character),
                _ => self.text += resolve_xml_entity(&name).ok_or_else(|| broken(&"it has an unknown entity"))?,
            },
            Event::Eof if self.depth > 0 => return Err(broken(&"this part is cut off")),
            Event::Eof => return Ok(None),
            _ => {}
        }
        Ok(Some(Tag::Other))
    }

    /// Excel writes what XML cannot hold as `_x000D_`, and the start of such a text as `_x005F_`.
    pub(super) fn take_text(&mut self) -> String {
        let (mut text, mut rest) = (String::new(), self.text.as_str());
        while let Some((before, after)) = rest.split_once("_x") {
            let digits = after.get(..5).and_then(|code| code.strip_suffix('_')).filter(|code| !code.starts_with('+'));
            let escaped = digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
            text += before;
            match escaped {
                Some(character) => text.push(character),
                None => text += "_x",
            }
            rest = if escaped.is_some() { &after[5..] } else { after };
        }
        text += rest;
        self.text.clear();
        text
    }
}
