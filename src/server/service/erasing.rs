//! When a server erases what deletes have left in its file, so that no caller has to wait for it.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::writing::StoreWriter;
use crate::memories::forget::sweep::{self, Pending, Sweep};
use crate::{At, Control, Error, Reason, Result};

/// After a sweep or a rewrite, the next waits this many times as long as that took.
const REST: u32 = 5;
/// A store up to this size is rewritten in about the time of a checkpoint, so a busy server does it too.
const SMALL_STORE: u64 = 8 << 20;
/// A larger one must first have had no write for a second for each so many bytes.
const BYTES_PER_QUIET_SECOND: f64 = 10e6;
/// The pauses after another program was in the way, and after any other failure.
const AFTER_BUSY: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(60);
/// How long a server that stops still works. The next one does the rest.
const AT_THE_END: Duration = Duration::from_millis(1500);

/// What the callers tell the eraser without waiting for it.
#[derive(Default)]
pub(super) struct Signals {
    /// Cancelled by each write. That ends a rewrite, and starts the quiet time again.
    writes: Control,
    has_deleted: AtomicBool,
}

impl Signals {
    pub(super) fn note_write(&self) {
        self.writes.cancel_flag().store(true, Ordering::Relaxed);
    }

    pub(super) fn note_delete(&self) {
        self.has_deleted.store(true, Ordering::Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The store has to be asked.
    Unknown,
    Done,
    /// For the deletes up to this number.
    Sweep(i64, Sweep),
    Rewrite,
}

pub(super) struct Eraser {
    stage: Stage,
    not_before: Instant,
    quiet_since: Instant,
    /// How long the steps since the last rest have taken.
    worked: Duration,
}

impl Eraser {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { stage: Stage::Unknown, not_before: now, quiet_since: now, worked: Duration::ZERO }
    }

    /// How soon the next step is due, if there is work.
    pub(super) fn due_in(&mut self, signals: &Signals) -> Option<Duration> {
        if signals.writes.cancel_flag().swap(false, Ordering::Relaxed) {
            self.quiet_since = Instant::now();
        }
        if matches!(self.stage, Stage::Done | Stage::Rewrite) && signals.has_deleted.load(Ordering::Relaxed) {
            self.stage = Stage::Unknown;
        }
        (self.stage != Stage::Done).then(|| self.not_before.saturating_duration_since(Instant::now()))
    }

    /// Takes one step, and leaves the writer to others for at least as long.
    pub(super) fn step(&mut self, writer: &mut StoreWriter, signals: &Signals) {
        let (started, before) = (Instant::now(), self.stage);
        let next = self.next_stage(writer, signals);
        self.worked += started.elapsed();
        self.not_before = Instant::now()
            + match &next {
                Ok(Stage::Sweep(..)) => started.elapsed(),
                Ok(Stage::Rewrite) if before == Stage::Rewrite => AFTER_BUSY / 4,
                Ok(_) => std::mem::take(&mut self.worked) * REST,
                Err(error) if matches!(error.reason(), Reason::StoreBusy | Reason::Interrupted) => AFTER_BUSY,
                Err(_) => AFTER_FAILURE,
            };
        self.stage = next.unwrap_or(before);
    }

    /// Does what it can in a short time.
    pub(super) fn finish(mut self, writer: &mut StoreWriter, signals: &Signals) {
        let (end, mut last) = (Instant::now() + AT_THE_END, None);
        while self.due_in(signals).is_some() && Instant::now() < end && last != Some(Stage::Rewrite) {
            last = Some(self.stage);
            let Ok(next) = self.next_stage(writer, signals) else { return };
            self.stage = next;
        }
    }

    fn next_stage(&self, writer: &mut StoreWriter, signals: &Signals) -> Result<Stage> {
        let db = &writer.db.clone();
        match self.stage {
            Stage::Unknown | Stage::Done => {
                signals.has_deleted.store(false, Ordering::Relaxed);
                // Reading takes no lock, so a store that another program writes keeps nobody waiting.
                Ok(match writer.read(Pending::read)? {
                    Pending::Nothing => Stage::Done,
                    Pending::Sweep(last) => Stage::Sweep(last, Sweep::START),
                    Pending::Rewrite => Stage::Rewrite,
                })
            }
            Stage::Sweep(last, Sweep::Done) => {
                sweep::erase_attachments(db, &Control::default().within(Duration::from_millis(50)))?;
                if !writer.empty_log()? {
                    return Err(Error::refuse(Reason::StoreBusy, db, "another program is still reading the old state"));
                }
                writer.change(|change| sweep::note_swept(change.transaction().connection(), last).at(db))?;
                Ok(Stage::Unknown)
            }
            Stage::Sweep(last, sweep) => {
                Ok(Stage::Sweep(last, writer.change(|change| sweep.step(change.transaction()))?))
            }
            Stage::Rewrite => {
                let size = fs::metadata(db).at(db)?.len();
                if size <= SMALL_STORE {
                    sweep::rewrite(db, &Control::default().within(Duration::from_millis(500)))?;
                } else if self.quiet_since.elapsed().as_secs_f64() * BYTES_PER_QUIET_SECOND >= size as f64 {
                    sweep::rewrite(db, &signals.writes)?;
                } else {
                    return Ok(Stage::Rewrite);
                }
                writer.empty_log().map(|_| Stage::Unknown)
            }
        }
    }
}
