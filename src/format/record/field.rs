//! The table of a record's fields, which drives parsing, encoding and the store's schema.

use super::Value;

/// How a field is held and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Integer,
    Real,
    /// A JSON object, stored as text.
    Object,
    /// A JSON array, stored as text.
    List,
    /// Little-endian `f32` values: a blob in the store, base64 in JSON.
    Vector,
}

macro_rules! fields {
    ($($variant:ident $key:literal $column:literal $kind:ident $default:expr;)*) => {
        /// A field of a record, which is also a column of the store, in column order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Field { $($variant,)* }

        impl Field {
            pub(crate) const ALL: [Field; Field::COUNT] = [$(Field::$variant,)*];
            pub(crate) const COUNT: usize = [$($key,)*].len();

            pub(super) const DEFAULTS: [Value<'static>; Field::COUNT] = [$($default,)*];

            /// The key in a package line.
            pub(crate) const fn key(self) -> &'static str {
                [$($key,)*][self as usize]
            }

            pub(crate) const fn column(self) -> &'static str {
                [$($column,)*][self as usize]
            }

            pub(crate) const fn kind(self) -> Kind {
                [$(Kind::$kind,)*][self as usize]
            }

            /// The value of an absent field.
            pub(crate) const fn default(self) -> Value<'static> {
                match self { $(Field::$variant => $default,)* }
            }

            /// An unrolled loop over [`Field::ALL`], so that what depends on the field alone costs nothing.
            #[inline(always)]
            pub(super) fn try_each<E>(mut visit: impl FnMut(Field) -> Result<(), E>) -> Result<(), E> {
                $(visit(Field::$variant)?;)*
                Ok(())
            }

            pub(crate) fn with_key(key: &str) -> Option<Field> {
                match key { $($key => Some(Field::$variant),)* _ => None }
            }
        }
    };
}

const fn text(text: &'static str) -> Value<'static> {
    Value::Text(std::borrow::Cow::Borrowed(text))
}

fields! {
    Id "id" "id" Text Value::Null;
    Identifier "identifier" "identifier" Text text("");
    FactText "fact_text" "fact_text" Text Value::Null;
    Embedding "embedding" "embedding" Vector Value::Null;
    EmbeddingDim "embedding_dim" "embedding_dim" Integer Value::Null;
    EmbeddingModel "embedding_model" "embedding_model" Text Value::Null;
    Source "source" "source" Text text("");
    Importance "importance" "importance" Real Value::Real(0.5);
    Metadata "metadata" "metadata_json" Object text("{}");
    ContentHash "content_hash" "content_hash" Text text("");
    TtlSeconds "ttl_seconds" "ttl_seconds" Integer Value::Null;
    CreatedAt "created_at" "created_at" Text Value::Null;
    Namespace "namespace" "namespace" Text text("");
    Tier "tier" "tier" Text text("hot");
    MemoryType "memory_type" "memory_type" Text text("fact");
    SourceUri "source_uri" "source_uri" Text text("");
    SourceFormat "source_format" "source_format" Text text("");
    SourceChecksum "source_checksum" "source_checksum" Text text("");
    ByteOffset "byte_offset" "byte_offset" Integer Value::Null;
    ByteLength "byte_length" "byte_length" Integer Value::Null;
    UpdatedAt "updated_at" "updated_at" Text Value::Null;
    SnapshotId "snapshot_id" "snapshot_id" Text text("");
    PromotionState "promotion_state" "promotion_state" Text text("HOT");
    PromotionCandidate "promotion_candidate" "promotion_candidate" Integer Value::Integer(0);
    ParentMemory "parent_memory" "parent_memory" Text text("");
    RelatedMemories "related_memories" "related_memories" List text("[]");
    Tags "tags" "tags" List text("[]");
    SchemaVersion "schema_version" "schema_version" Integer Value::Integer(1);
    FactSummary "fact_summary" "fact_summary" Text Value::Null;
    Provenance "provenance" "provenance_json" Object Value::Null;
}

impl Field {
    /// The key that loose JSONL uses, where it is not [`Field::key`].
    pub(super) const fn loose_key(self) -> &'static str {
        match self {
            Field::Embedding => "embedding_b64",
            _ => self.column(),
        }
    }

    pub(crate) fn with_column(column: &str) -> Option<Field> {
        Field::ALL.into_iter().find(|field| field.column() == column)
    }

    /// Package lines carry these only when they differ from their defaults, because
    /// HotMem 0.2.6 does not write them at all.
    pub(super) const fn is_sparse(self) -> bool {
        matches!(self, Field::UpdatedAt | Field::SnapshotId | Field::ParentMemory | Field::RelatedMemories)
    }

    pub(crate) const fn describes_vector(self) -> bool {
        matches!(self, Field::Embedding | Field::EmbeddingDim | Field::EmbeddingModel)
    }

    pub(crate) const fn holds_json(self) -> bool {
        matches!(self.kind(), Kind::Object | Kind::List)
    }
}
