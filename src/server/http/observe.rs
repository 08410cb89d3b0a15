//! What a server notes of each request, for its access log and its metrics. None of it is a memory's text or a query.

use std::fmt;
use std::io::Write;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;

use super::metrics::Metrics;
use crate::platform::{self, FileId};
use crate::{At, Result};

/// How many lines may wait for a log that is slow. Later ones are dropped and counted.
const WAITING_LINES: usize = 8192;

/// One line of the log.
#[derive(Serialize)]
pub(super) struct Request {
    pub(super) time: String,
    pub(super) trace_id: String,
    pub(super) client: IpAddr,
    /// The name of the caller's token.
    pub(super) token: Option<String>,
    pub(super) method: &'static str,
    /// As the OpenAPI document has it, so without an id or a query string.
    pub(super) route: &'static str,
    pub(super) status: u16,
    pub(super) ms: f64,
    #[serde(flatten)]
    pub(super) outcome: Outcome,
}

/// What a route adds to that. It travels in the reply's extensions.
#[derive(Clone, Default, Serialize)]
pub(super) struct Outcome {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool: Option<&'static str>,
    /// Only that of a memory which the call has found, since a path can hold anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) memory_id: Option<String>,
    /// The stable code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
}

/// Where a server writes one line of JSON for each request. No request waits for it.
#[derive(Clone)]
pub struct AccessLog {
    // The thread ends once the last sender is gone, so this is declared first.
    lines: SyncSender<Vec<u8>>,
    _drained: Arc<Drained>,
    dropped: Arc<AtomicU64>,
    pub(super) path: Option<PathBuf>,
}

/// Gives the last lines a moment to be written.
struct Drained(Mutex<Receiver<()>>);

impl Drop for Drained {
    fn drop(&mut self) {
        let _ = self.0.get_mut().recv_timeout(Duration::from_secs(2));
    }
}

impl fmt::Debug for AccessLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessLog").field("path", &self.path).finish_non_exhaustive()
    }
}

impl AccessLog {
    /// Appends to a file. If that is moved away, as by a log rotation, a new one is made.
    pub fn to_file(path: &Path) -> Result<Self> {
        let open = |path: &Path| {
            let is_new = !path.exists();
            let file = std::fs::File::options().append(true).create(true).open(path)?;
            if is_new { platform::Access::OWNER_ONLY.restrict(path).map(|()| file) } else { Ok(file) }
        };
        let (mut file, name) = (open(path).at(path)?, path.to_owned());
        let write = move |lines: &[u8]| {
            if FileId::at(&name).ok() != Some(FileId::of(&file)?) {
                file = open(&name)?;
            }
            file.write_all(lines)
        };
        Ok(Self { path: Some(path.to_owned()), ..Self::start(write).at(path)? })
    }

    /// Writes to a stream, such as stderr.
    pub fn to_stream(mut stream: impl Write + Send + 'static) -> Result<Self> {
        Self::start(move |lines| stream.write_all(lines).and_then(|()| stream.flush())).at(Path::new("the access log"))
    }

    fn start(mut write: impl FnMut(&[u8]) -> std::io::Result<()> + Send + 'static) -> std::io::Result<Self> {
        let ((lines, waiting), (done, ended)) = (mpsc::sync_channel::<Vec<u8>>(WAITING_LINES), mpsc::channel());
        let dropped = Arc::<AtomicU64>::default();
        let failed = dropped.clone();
        thread::Builder::new().name("log".into()).spawn(move || {
            for first in &waiting {
                let batch = Vec::from_iter([first].into_iter().chain(waiting.try_iter().take(WAITING_LINES)));
                if write(&batch.concat()).is_err() {
                    failed.fetch_add(batch.len() as u64, Ordering::Relaxed);
                }
            }
            drop(done);
        })?;
        Ok(Self { lines, _drained: Drained(ended.into()).into(), dropped, path: None })
    }

    fn write(&self, request: &Request) {
        let mut line = serde_json::to_vec(request).unwrap_or_default();
        line.push(b'\n');
        if self.lines.try_send(line).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

pub(super) struct Observers {
    pub(super) metrics: Metrics,
    pub(super) log: Option<AccessLog>,
}

impl Observers {
    pub(super) fn note(&self, request: &Request) {
        self.metrics.note(request);
        self.log.iter().for_each(|log| log.write(request));
    }

    pub(super) fn dropped_lines(&self) -> u64 {
        self.log.as_ref().map_or(0, |log| log.dropped.load(Ordering::Relaxed))
    }
}
