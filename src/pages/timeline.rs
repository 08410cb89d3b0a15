//! Sessions on a line of time for each agent.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::frame::minute;
use crate::clock;
use crate::projects::Session;

/// A shorter session would not be seen.
const LEAST_PERCENT: f64 = 0.8;

pub(super) struct Timeline {
    pub(super) start: String,
    pub(super) end: String,
    /// Newest first.
    pub(super) sessions: Vec<Span>,
}

pub(super) struct Span {
    pub(super) agent: String,
    pub(super) goal: String,
    pub(super) start: String,
    pub(super) minutes: i64,
    /// In percent of the line.
    pub(super) left: f64,
    pub(super) width: f64,
}

impl Timeline {
    pub(super) fn of(sessions: Vec<Session>) -> Option<Self> {
        let dated = |session: Session| Some((clock::parse(&session.start)?, clock::parse(&session.end)?, session));
        let sessions = Vec::from_iter(sessions.into_iter().filter_map(dated));
        let (first, last) = (sessions.iter().map(|it| it.0).min()?, sessions.iter().map(|it| it.1).max()?);
        let whole = last.duration_since(first).as_secs_f64().max(1.0);
        let percent = |time: Timestamp| (100.0 - LEAST_PERCENT) * time.duration_since(first).as_secs_f64() / whole;
        let span = |(start, end, session): (Timestamp, Timestamp, Session)| Span {
            agent: session.agent,
            goal: crate::finding::excerpt(&session.goal),
            start: minute(start),
            minutes: end.duration_since(start).as_mins(),
            left: percent(start),
            width: percent(end) - percent(start) + LEAST_PERCENT,
        };
        Some(Self { start: minute(first), end: minute(last), sessions: sessions.into_iter().map(span).collect() })
    }

    pub(super) fn lanes(&self) -> BTreeMap<&str, Vec<&Span>> {
        let mut lanes = BTreeMap::<&str, Vec<_>>::new();
        self.sessions.iter().for_each(|span| lanes.entry(&span.agent).or_default().push(span));
        lanes
    }
}
