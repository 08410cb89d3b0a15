//! The lists of memories. Each is read a page at a time, within the caller's namespaces.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Service, bad_request};
use crate::format::Record;
use crate::format::record::Field::*;
use crate::memories::cursor;
use crate::server::refusal::Answer;
use crate::server::reply::{Columns, Json, Memories, Page, set};
use crate::server::{ListRequest, MemoriesRequest};
use crate::store::Memory;
use crate::store::lookup::Lookup;

/// How many items a page has at most, and by default.
pub(super) const LARGEST_PAGE: usize = 1000;
pub(super) const DEFAULT_PAGE: usize = 100;
pub(crate) const AGENT_PAGE: usize = 20;
/// A page of large memories ends early.
pub(super) const PAGE_BYTES: usize = 16 << 20;
/// What a listed memory takes besides its texts.
const ROW_BYTES: usize = 350;
/// How many characters of a text an agent's list shows.
const LISTED_CHARS: usize = 2000;

/// An agent reads all of a page into its context.
pub(super) fn agent_page_bytes(limit: usize) -> usize {
    1000 * limit.max(AGENT_PAGE)
}

/// Which page to read.
pub(super) struct Window<'a> {
    pub(super) limit: usize,
    pub(super) cursor: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ListedMemory {
    #[serde(flatten)]
    columns: Columns<{ LISTED | set(&[FactSummary, MemoryType, UpdatedAt, TtlSeconds, PromotionState]) }>,
    tags: Json,
    metadata: Json,
    version: u64,
}

/// The columns that HotMem 0.2.6 lists.
const LISTED: u64 = set(&[Id, Identifier, Namespace, FactText, Importance, Metadata, Source, CreatedAt]);

#[derive(Serialize)]
pub(crate) struct ShortMemory {
    #[serde(flatten)]
    memory: Memory,
    /// Whether a text or the metadata was too long for a list.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

impl ShortMemory {
    fn of(record: &Record<'_>) -> Self {
        let (mut memory, mut truncated) = (Memory::of(record), false);
        for text in [&mut memory.fact_text, &mut memory.fact_summary] {
            if let Some((end, _)) = text.char_indices().nth(LISTED_CHARS) {
                text.replace_range(end.., "…");
                truncated = true;
            }
        }
        for json in [&mut memory.metadata, &mut memory.tags].into_iter().filter(|json| json.get().len() > LISTED_CHARS)
        {
            (*json, truncated) = (Box::default(), true);
        }
        Self { memory, truncated }
    }

    fn size(&self) -> usize {
        let Memory { identifier, fact_text, fact_summary, tags, metadata, .. } = &self.memory;
        [identifier, fact_text, fact_summary, tags.get(), metadata.get()].map(str::len).iter().sum()
    }
}

impl Service {
    /// The `memories` that have not expired, oldest first, as in HotMem 0.2.6.
    pub(crate) fn memories(&self, request: MemoriesRequest) -> Answer<Page<Memories<ListedMemory>>> {
        let lookup = Lookup {
            selection: request.selection()?,
            only_unexpired: !request.include_expired,
            oldest_first: !is_descending(request.order.as_deref())?,
            ..Lookup::default()
        };
        let window = Window { limit: page_size(request.limit, DEFAULT_PAGE)?, cursor: request.cursor.as_deref() };
        self.page(lookup, request.namespace, &window, |record| {
            let [tags, metadata] = [Tags, Metadata].map(|field| Json::of(record, field));
            ListedMemory { columns: Columns::of(record), tags, metadata, version: record.version() }
        })
    }

    /// The newest `memories`, expired and archived ones included, in a size that suits a model.
    pub(crate) fn list(&self, request: ListRequest) -> Answer<Page<Memories<ShortMemory>>> {
        let lookup = Lookup { selection: request.selection()?, ..Lookup::default() };
        let window = Window { limit: page_size(request.limit, AGENT_PAGE)?, cursor: request.cursor.as_deref() };
        self.sized_page(lookup, request.namespace, &window, agent_page_bytes(window.limit), |record| {
            let shown = ShortMemory::of(record);
            (ROW_BYTES + shown.size(), shown)
        })
    }

    /// One page of the rows in the `named` namespaces, or else in all of the caller's.
    pub(super) fn page<T, L: From<Vec<T>>>(
        &self,
        lookup: Lookup,
        named: impl IntoIterator<Item = String>,
        window: &Window<'_>,
        show: impl Fn(&Record<'_>) -> T,
    ) -> Answer<Page<L>> {
        let size = |record: &Record<'_>| [FactText, FactSummary, Metadata, Tags].map(|field| record.text(field).len());
        self.sized_page(lookup, named, window, PAGE_BYTES, |record| (size(record).iter().sum(), show(record)))
    }

    /// `show` also says how many bytes its item has.
    fn sized_page<T, L: From<Vec<T>>>(
        &self,
        mut lookup: Lookup,
        named: impl IntoIterator<Item = String>,
        window: &Window<'_>,
        most_bytes: usize,
        show: impl Fn(&Record<'_>) -> (usize, T),
    ) -> Answer<Page<L>> {
        lookup.selection.namespaces = self.access.narrow(named)?;
        Ok(self.read(|store| {
            // Both are kept from a bound caller. A store that hotmem has never written has no id.
            let secret = || store.id().map(|id| id.unwrap_or_else(|| self.db.display().to_string()));
            let key = &self.access.is_bound().then(secret).transpose()?.unwrap_or_default();
            lookup.after = cursor::decode(window.cursor, key)?;
            let (mut items, mut bytes, mut last) = (Vec::new(), 0, None);
            let has_more = store.read_on(&mut store.queue(&lookup)?, &lookup, |record, place| {
                let (size, item) = show(record);
                bytes += size;
                let has_room = items.is_empty() || items.len() < window.limit && bytes <= most_bytes;
                if has_room {
                    items.push(item);
                    last = Some(place);
                }
                has_room
            })?;
            Ok(Page {
                items: items.into(),
                next_cursor: last.filter(|_| has_more).map(|last| cursor::encode(last, key)),
            })
        })?)
    }
}

pub(crate) fn page_size(limit: Option<i64>, default: usize) -> Answer<usize> {
    let size = limit.map_or(Ok(default), usize::try_from).ok().filter(|size| (1..=LARGEST_PAGE).contains(size));
    size.ok_or_else(|| bad_request(format!("limit must be between 1 and {LARGEST_PAGE}")))
}

pub(super) fn is_descending(order: Option<&str>) -> Answer<bool> {
    match order {
        None | Some("asc") => Ok(false),
        Some("desc") => Ok(true),
        Some(_) => Err(bad_request("order must be 'asc' or 'desc'")),
    }
}
