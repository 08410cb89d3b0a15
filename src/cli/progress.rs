//! A progress bar on stderr, for long work on a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use hotmem::{Observer, Phase};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

/// Quicker work shows nothing.
const DELAY: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Progress {
    bar: Mutex<Option<ProgressBar>>,
}

impl Progress {
    pub(super) fn clear(&self) {
        if let Some(bar) = self.bar.lock().take() {
            bar.finish_and_clear();
        }
    }
}

fn show_after_delay() -> ProgressBar {
    let bar = ProgressBar::hidden();
    let later = bar.clone();
    // Without the thread the bar stays hidden.
    let _ = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(DELAY);
        if !later.is_finished() {
            later.set_draw_target(ProgressDrawTarget::stderr());
            later.enable_steady_tick(Duration::from_millis(100));
        }
    });
    bar
}

impl Observer for Progress {
    fn begin(&self, phase: Phase, total: u64) {
        if !std::io::stderr().is_terminal() {
            return;
        }
        let mut bar = self.bar.lock();
        let bar = bar.get_or_insert_with(show_after_delay);
        let template = if total > 0 { "{msg} [{wide_bar}] {percent:>3}%  {eta} left" } else { "{spinner} {msg}" };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> "));
        }
        bar.set_length(total);
        bar.reset();
        bar.set_message(match phase {
            Phase::Waiting => "Waiting for another run on this target",
            Phase::Reading => "Reading",
            Phase::Writing => "Writing",
            Phase::Testing => "Running cases",
            Phase::Fetching => "Fetching the model",
            Phase::Embedding => "Embedding",
            _ => "Finishing",
        });
    }

    fn advance(&self, steps: u64) {
        if let Some(bar) = &*self.bar.lock() {
            bar.inc(steps);
        }
    }
}
