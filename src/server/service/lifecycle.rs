//! Promotion and the event log.

use schemars::JsonSchema;
use serde::Serialize;

use super::Service;
use super::listing::{DEFAULT_PAGE, LARGEST_PAGE, Window, is_descending, page_size};
use crate::format::record::Field::{CreatedAt, Identifier, MemoryType, Namespace, UpdatedAt};
use crate::format::{Field, Record};
use crate::memories::cursor;
use crate::memories::promotion::{PromoteReport, Promotion, in_state};
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::{Candidates, Columns, Events, Memories, Page, set};
use crate::server::{ByStateRequest, CandidateRequest, CandidatesRequest, EventsRequest, PromoteRequest};
use crate::store::lookup::Lookup;
use crate::store::{Event, EventFilter, PromotionState};
use crate::{Error, Reason};

/// A memory, and its promotion state.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Candidate {
    memory_id: String,
    #[serde(flatten)]
    columns: Columns<{ set(&[Identifier, Namespace, Field::PromotionState, MemoryType, CreatedAt]) }>,
}

impl Candidate {
    fn of(record: &Record<'_>) -> Self {
        Self { memory_id: record.id().to_owned(), columns: Columns::of(record) }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct MemoryInState {
    #[serde(flatten)]
    memory: Candidate,
    promotion_candidate: bool,
    #[serde(flatten)]
    updated_at: Columns<{ set(&[UpdatedAt]) }>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CandidateFlag {
    memory_id: String,
    /// 1 or 0.
    promotion_candidate: u8,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PromotionStates {
    states: Vec<PromotionState>,
    valid_transitions: Vec<(PromotionState, PromotionState)>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct EventPage {
    #[serde(flatten)]
    events: Page<Events<Event>>,
    /// The seq of the last event.
    next_seq: Option<i64>,
}

impl Service {
    /// Moves a memory to its next state.
    pub(crate) fn promote(&self, id: &str, request: PromoteRequest) -> Answer<PromoteReport> {
        let unknown = |error: Error| Refusal::invalid("value_error", &["body", "to_state"], &error.to_string());
        let to = request.to_state.parse().map_err(unknown)?;
        let (promotion, mut from) = (Promotion { to, reason: request.reason, actor: request.actor }, String::new());
        let moved = self.change(id, |change| {
            from = change.state_of(id)?;
            promotion.apply(change, id)
        });
        match moved {
            Err(refusal) if refusal.code() == Reason::InvalidTransition.code() => Err(refusal
                .with("memory_id", id)
                .with("valid", from.parse().ok().and_then(PromotionState::next).as_slice())
                .with("from_state", from)
                .with("to_state", to)),
            moved => moved,
        }
    }

    /// Sets or clears a memory's flag as a candidate for promotion.
    pub(crate) fn mark_candidate(&self, id: &str, request: CandidateRequest) -> Answer<CandidateFlag> {
        let candidate = request.candidate.unwrap_or(true);
        self.change(id, |change| change.mark_candidate(id, candidate, request.reason.as_deref()))?;
        Ok(CandidateFlag { memory_id: id.to_owned(), promotion_candidate: candidate.into() })
    }

    /// The `candidates` for promotion, oldest first.
    pub(crate) fn candidates(&self, request: CandidatesRequest) -> Answer<Page<Candidates<Candidate>>> {
        let lookup = Lookup { only_candidates: true, ..in_state(request.state.as_deref()) };
        let window = Window { limit: page_size(request.limit, LARGEST_PAGE)?, cursor: request.cursor.as_deref() };
        self.page(lookup, request.namespace, &window, Candidate::of)
    }

    /// The `memories` in one state, oldest first.
    pub(crate) fn by_state(&self, request: ByStateRequest) -> Answer<Page<Memories<MemoryInState>>> {
        let window = Window { limit: page_size(request.limit, LARGEST_PAGE)?, cursor: request.cursor.as_deref() };
        self.page(in_state(Some(&request.state)), request.namespace, &window, |record| {
            let promotion_candidate = record.integer(Field::PromotionCandidate).is_some_and(|flag| flag != 0);
            MemoryInState { memory: Candidate::of(record), promotion_candidate, updated_at: Columns::of(record) }
        })
    }

    pub(crate) fn promotion_states(&self) -> PromotionStates {
        let mut steps =
            Vec::from_iter(PromotionState::ALL.into_iter().filter_map(|state| Some((state, state.next()?))));
        steps.sort_by_key(|(from, _)| from.name());
        PromotionStates { states: PromotionState::ALL.into(), valid_transitions: steps }
    }

    pub(crate) fn events(&self, request: EventsRequest) -> Answer<EventPage> {
        let EventsRequest {
            memory_id,
            namespace,
            event_type,
            since,
            until,
            after_seq,
            before_seq,
            limit,
            cursor,
            order,
        } = request;
        self.access.narrow(namespace.clone())?;
        let (size, newest_first) = (page_size(limit, DEFAULT_PAGE)?, is_descending(order.as_deref())?);
        let last = cursor::number(cursor.as_deref())?;
        let after_seq = last.filter(|_| !newest_first).or(after_seq);
        let before_seq = last.filter(|_| newest_first).or(before_seq);
        // One more tells whether there is another page.
        let limit = Some(size as u32 + 1);
        let filter =
            EventFilter { memory_id, namespace, event_type, since, until, after_seq, before_seq, limit, newest_first };
        let mut events = self.read(|store| store.events_within(&filter, &self.access.namespaces))?;
        let has_more = events.len() > size;
        events.truncate(size);
        let next_seq = events.last().map(|event| event.seq);
        let next_cursor = next_seq.filter(|_| has_more).map(|seq| seq.to_string());
        Ok(EventPage { next_seq, events: Page { items: events.into(), next_cursor } })
    }
}
