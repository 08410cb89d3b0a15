//! `inspect --html`: the verdict on a source, its counts, and its memories.

use std::collections::HashMap;
use std::path::Path;

use askama::Template;
use jiff::Timestamp;
use jiff::tz::Offset;
use parking_lot::Mutex;

use super::chart::{self, Bar};
use super::frame::{Frame, PageFile, grouped, minute};
use crate::backup::inspect::{InspectOptions, InspectReport, inspect_each};
use crate::format::typed::Standing;
use crate::format::{Field, Format, Record, json};
use crate::redact::record::Sensitive;
use crate::sealing::SignatureState;
use crate::store::PromotionState;
use crate::{Control, Error, Reason, Result, clock, limits};

/// The markup around one memory's texts, in bytes.
const ROW_BYTES: usize = 300;

/// [`inspect`](crate::inspect), which also writes every memory that it has looked at to the HTML file `page`.
///
/// With `namespaces` the page says nothing of any other. It is no more readable than the source, and replaces only an earlier page.
pub fn inspect(
    path: impl AsRef<Path>,
    page: impl AsRef<Path>,
    options: &InspectOptions,
    control: &Control,
) -> Result<InspectReport> {
    let (path, file) = (path.as_ref(), PageFile::open(page.as_ref(), control)?);
    let collected = Mutex::new((Vec::new(), 0));
    let collect = |record: &Record<'_>, sensitive: &Sensitive| {
        let row = Row::of(record, sensitive);
        let (rows, bytes) = &mut *collected.lock();
        *bytes += row.bytes();
        if *bytes > limits::PAGE_BYTES {
            let message = format!("its memories would make a page of over {} MiB", limits::PAGE_BYTES >> 20);
            return Err(Error::refuse(Reason::PageTooLarge, path, message));
        }
        rows.push(row);
        Ok(())
    };
    let (report, access) = inspect_each(path, options, &collect, control)?;
    let (mut rows, _) = collected.into_inner();
    rows.sort_unstable_by(|a, b| (b.time, &b.id).cmp(&(a.time, &a.id)));

    let is_whole = options.namespaces.is_empty();
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let title = if is_whole { name.into_owned() } else { options.namespaces.join(", ") };
    let (period, periods) =
        chart::over_time(rows.iter().filter_map(|row| Some(Offset::UTC.to_datetime(row.time?).date())));
    let facets = [
        Facet::new("Namespace", "n", rows.iter().map(|row| row.namespace.as_str())),
        Facet::new("Source", "s", rows.iter().map(|row| row.source.as_str())),
        Facet::new("Mark", "m", rows.iter().flat_map(|row| row.marks.iter().copied())),
    ];
    let frame = Frame::new(title, include_str!("templates/table.js"));
    file.publish(&Page { frame, report: &report, is_whole, period, periods, facets, rows: &rows }, access)?;
    Ok(report)
}

#[derive(Template)]
#[template(path = "memories.html")]
struct Page<'a> {
    frame: Frame,
    report: &'a InspectReport,
    is_whole: bool,
    period: &'static str,
    periods: Vec<Bar>,
    facets: [Facet<'a>; 3],
    rows: &'a [Row],
}

impl Page<'_> {
    fn verdict(&self) -> &'static str {
        match self.report.format {
            Format::Store => "Every record of this store is valid.",
            Format::Jsonl | Format::Bundle => {
                "Every record is valid. Without a manifest, nothing shows that none is missing."
            }
            _ => "Every file matches its manifest, and every record is valid.",
        }
    }

    fn busiest(&self) -> u64 {
        self.periods.iter().map(|bar| bar.count).max().unwrap_or(0)
    }

    fn written(&self) -> Option<String> {
        self.report.created_at.as_deref().and_then(clock::parse).map(minute)
    }
}

/// A column to count and filter by.
struct Facet<'a> {
    name: &'static str,
    /// A row has the class `KEY` + the number of its bar.
    key: &'static str,
    bars: Vec<Bar>,
    numbers: HashMap<&'a str, usize>,
}

impl<'a> Facet<'a> {
    fn new(name: &'static str, key: &'static str, values: impl Iterator<Item = &'a str> + Clone) -> Self {
        let bars = chart::by_name(values.clone());
        let by_label = HashMap::<&str, usize>::from_iter(bars.iter().map(|bar| bar.label.as_str()).zip(0..));
        let numbers = values.map(|value| (value, by_label[value])).collect();
        Self { name, key, bars, numbers }
    }

    fn can_narrow(&self, rows: usize) -> bool {
        self.bars.iter().any(|bar| bar.count < rows as u64)
    }

    fn class(&self, value: &str) -> String {
        format!("{}{}", self.key, self.numbers[value])
    }
}

struct Row {
    id: String,
    identifier: String,
    namespace: String,
    source: String,
    text: String,
    time: Option<Timestamp>,
    tags: Vec<String>,
    marks: Vec<&'static str>,
    /// The other fields that say something, by their keys.
    more: Vec<(&'static str, String)>,
}

impl Row {
    fn of(record: &Record<'_>, sensitive: &Sensitive) -> Self {
        let text = |field| record.text(field).to_owned();
        let (created, ttl) = (record.text(Field::CreatedAt), record.integer(Field::TtlSeconds));
        let standing = Standing::of(record.id(), record.text(Field::Metadata));
        let marks = [
            (!sensitive.secrets.is_empty()).then_some("secret"),
            (!sensitive.personal_data.is_empty()).then_some("personal data"),
            clock::has_expired(created, ttl).then_some("expired"),
            (record.text(Field::PromotionState) == PromotionState::Archived.name()).then_some("archived"),
            record.is_file_backed().then_some("file"),
            standing.filter(|standing| !standing.current).map(|standing| standing.word()),
        ];
        let others = [Field::FactSummary, Field::SourceUri, Field::UpdatedAt, Field::Metadata, Field::Provenance];
        let others = others.into_iter().filter(|&field| !["", "{}", record.content()].contains(&record.text(field)));
        let shown = |field: Field| {
            if field.holds_json() {
                json::reformat(&record.own_text(field), json::Style::CANONICAL)
            } else {
                text(field)
            }
        };
        let expiry = clock::expiry(created, ttl).map(|end| ("expires", minute(end)));
        let tags =
            json::items(record.text(Field::Tags)).map(|tag| json::string(tag).unwrap_or(tag.into()).into_owned());
        Self {
            id: text(Field::Id),
            identifier: text(Field::Identifier),
            namespace: text(Field::Namespace),
            source: text(Field::Source),
            text: record.content().to_owned(),
            time: clock::parse(created),
            tags: tags.collect(),
            marks: marks.into_iter().flatten().collect(),
            more: others.map(|field| (field.key(), shown(field))).chain(expiry).collect(),
        }
    }

    fn bytes(&self) -> usize {
        let texts = [&self.id, &self.identifier, &self.namespace, &self.source, &self.text].into_iter();
        ROW_BYTES
            + texts.chain(&self.tags).chain(self.more.iter().map(|(_, text)| text)).map(String::len).sum::<usize>()
    }

    fn created(&self) -> String {
        self.time.map(minute).unwrap_or_default()
    }
}
