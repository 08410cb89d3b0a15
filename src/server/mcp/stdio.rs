//! The transport on stdin and stdout: one message on each line.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::wire::{self, Incoming, Running};
use crate::limits;

pub(super) struct Stdio {
    /// Each is a message, or the reply to a line that is none.
    lines: mpsc::Receiver<Result<Incoming, String>>,
    stdout: Arc<Mutex<Stdout>>,
    error_replies: JoinSet<io::Result<()>>,
    running: Running,
}

impl Stdio {
    /// Nothing can interrupt the thread that reads stdin, so it ends with the process.
    pub(super) fn open() -> io::Result<Self> {
        let (sender, lines) = mpsc::channel(1);
        std::thread::Builder::new().name("stdin".into()).spawn(move || {
            let mut stdin = io::stdin().lock();
            std::iter::from_fn(|| next_message(&mut stdin)).try_for_each(|message| sender.blocking_send(message).ok())
        })?;
        let stdout = Arc::new(Mutex::new(tokio::io::stdout()));
        Ok(Self { lines, stdout, error_replies: JoinSet::new(), running: Running::default() })
    }
}

fn next_message(input: &mut impl BufRead) -> Option<Result<Incoming, String>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        input.take(limits::REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).ok().filter(|&size| size > 0)?;
    }
    if line.len() <= limits::REQUEST_BYTES || line.ends_with(b"\n") {
        return Some(Incoming::read(&line));
    }
    input.skip_until(b'\n').ok()?;
    let message = format!("the message is larger than {} bytes", limits::REQUEST_BYTES);
    Some(Err(wire::error(early_id(&line).as_deref(), ErrorCode::INVALID_REQUEST, &message)))
}

/// The id of a message that was cut, if it comes before the cut.
fn early_id(start: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(&start[..start.len().min(4096)]);
    let (before, _) = start.split_once("\"params\"")?;
    let head: serde_json::Value = serde_json::from_str(&format!("{before}\"params\":0}}")).ok()?;
    head.get("id").map(ToString::to_string)
}

async fn write(stdout: Arc<Mutex<Stdout>>, line: String) -> io::Result<()> {
    let mut stdout = stdout.lock().await;
    stdout.write_all((line + "\n").as_bytes()).await?;
    stdout.flush().await
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let stdout = self.stdout.clone();
        async move { write(stdout, wire::outgoing(serde_json::to_string(&message)?).0).await }
    }

    /// The caller may drop this at any await, so it holds no message across one.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            while self.error_replies.join_next().await.is_some() {}
            match self.lines.recv().await? {
                Err(reply) => drop(self.error_replies.spawn(write(self.stdout.clone(), reply))),
                Ok(incoming) => {
                    let control = self.running.admit("", &incoming);
                    let Some(mut message) = incoming.message else { continue };
                    if let ClientJsonRpcMessage::Request(call) = &mut message {
                        call.request.extensions_mut().insert(control);
                    }
                    return Some(message);
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
