//! Progress reports out of an operation, and cancellation into it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// A stretch of work whose progress is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Waiting for another run on the same target.
    Waiting,
    /// Reading and checking the source.
    Reading,
    /// Writing checked records to an existing store.
    Writing,
    /// Building indexes and syncing to disk.
    Finishing,
    /// Running conformance cases.
    Testing,
    /// Fetching a file of a model.
    Fetching,
    /// Making the vectors of memories.
    Embedding,
}

/// Receives progress, from any thread.
pub trait Observer: Send + Sync {
    /// A phase starts. `total` is the sum of the steps to come, or 0 if that is unknown.
    fn begin(&self, phase: Phase, total: u64);
    /// That much more of the phase is done.
    fn advance(&self, steps: u64);
}

/// A caller's handle on a running operation. The default observes nothing and never cancels.
#[derive(Clone, Default)]
pub struct Control {
    observer: Option<Arc<dyn Observer>>,
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
    avoids_models: bool,
}

impl Control {
    /// A control that reports to `observer`.
    pub fn observed_by(observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..Self::default() }
    }

    /// Set this flag to make the operation clean up and fail with [`Error::Interrupted`].
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.cancelled)
    }

    /// A control that also interrupts once `limit` has passed.
    pub(crate) fn within(&self, limit: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(limit), ..self.clone() }
    }

    /// A control for a step that may hang, which leaves half of the time to what follows.
    pub(crate) fn half(&self) -> Self {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        left.map_or_else(|| self.clone(), |left| self.within(left / 2))
    }

    /// A control for work that cannot wait for a model: writes leave rows without its vectors, and searches go by words.
    pub fn without_models(&self) -> Self {
        Self { avoids_models: true, ..self.clone() }
    }

    pub(crate) fn allows_models(&self) -> bool {
        !self.avoids_models
    }

    pub(crate) fn unobserved(&self) -> Self {
        Self { observer: None, ..self.clone() }
    }

    pub(crate) fn begin(&self, phase: Phase, total: u64) {
        if let Some(observer) = &self.observer {
            observer.begin(phase, total);
        }
    }

    pub(crate) fn advance(&self, steps: u64) -> Result<()> {
        if let Some(observer) = &self.observer {
            observer.advance(steps);
        }
        self.check()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_late || self.cancelled.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
