//! A record as the exporters see it.

use jiff::Timestamp;

use crate::clock;
use crate::format::{Field, Record, embedding};
use crate::migration::read::Object;
use crate::migration::{ExportFormat, System};

pub(crate) struct Memory<'a> {
    pub(crate) record: Record<'a>,
}

impl Memory<'_> {
    pub(crate) fn text(&self) -> &str {
        self.record.content()
    }

    pub(crate) fn origin(&self) -> Object<'_> {
        Object::of(self.record.text(Field::Provenance)).object("origin")
    }

    pub(crate) fn is_from(&self, system: System) -> bool {
        self.origin().text("system").as_deref() == Some(system.name())
    }

    pub(crate) fn expires(&self) -> Option<Timestamp> {
        clock::expiry(self.record.text(Field::CreatedAt), self.record.integer(Field::TtlSeconds))
    }

    pub(crate) fn is_archived(&self) -> bool {
        self.record.text(Field::PromotionState) == "ARCHIVED"
    }

    pub(super) fn is_retired(&self) -> bool {
        self.is_archived() || self.expires().is_some_and(|time| time <= Timestamp::now())
    }

    /// The fields that say something here, and that `format` has no place for.
    pub(super) fn lost_in(&self, format: ExportFormat) -> impl Iterator<Item = Field> {
        let is_page = matches!(format, ExportFormat::Markdown | ExportFormat::Okf);
        // What only says where a record came from is no loss when it goes back there.
        let goes_home = System::named(format.name()).is_some_and(|system| self.is_from(system));
        Field::ALL.into_iter().filter(move |&field| match field {
            _ if *self.record.get(field) == field.default() => false,
            Field::Id | Field::FactText | Field::ContentHash | Field::EmbeddingDim | Field::EmbeddingModel => false,
            Field::Embedding => embedding::space(&self.record).is_some_and(|(model, _)| model != embedding::HASH_MODEL),
            Field::Identifier => format == ExportFormat::Mem0 && !goes_home,
            Field::Namespace => false,
            Field::FactSummary => !is_page && format != ExportFormat::Csv && self.text() != self.record.text(field),
            Field::PromotionState => !self.is_archived(),
            Field::Metadata | Field::Tags | Field::TtlSeconds | Field::CreatedAt | Field::UpdatedAt => {
                format == ExportFormat::McpMemory
            }
            Field::Source | Field::Provenance | Field::SourceUri | Field::SourceFormat | Field::SourceChecksum => {
                !goes_home
            }
            _ => true,
        })
    }
}
