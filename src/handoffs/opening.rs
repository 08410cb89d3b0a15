//! What the start of a transcript tells of its session.

use super::task::Task;
use crate::agents::{self, Event, Listener, Place, Transcript};
use crate::redact::{self, redact};

/// How much of a transcript is read to find its first objective.
const OPENING_BYTES: u64 = 512 << 10;

pub(crate) struct Opening {
    /// The start of the first objective, redacted.
    pub(crate) title: Option<String>,
    /// Whether nothing was asked in the whole session.
    pub(crate) is_empty: bool,
}

impl Opening {
    pub(crate) fn of(transcript: &Transcript) -> Self {
        let mut first = FirstGoal::default();
        let is_read = agents::read_start(transcript, OPENING_BYTES, &mut first).is_ok();
        let title = first.0.goal().map(|goal| {
            let line = Vec::from_iter(redact(&goal.text).split_whitespace().take(100)).join(" ");
            redact::within(&line, 160)
        });
        let is_short = std::fs::metadata(&transcript.path).is_ok_and(|file| file.len() < OPENING_BYTES);
        Self { is_empty: is_read && is_short && title.is_none(), title }
    }
}

/// Follows a task until it has a real objective.
#[derive(Default)]
struct FirstGoal(Task);

impl Listener for FirstGoal {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        if !self.0.has_objective() {
            self.0.on_event(place, event);
        }
    }
}
