//! Bodies: those of requests are read whole within limits, and a memory's bytes are streamed out.

use std::future::poll_fn;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use hyper::body::{Frame, Incoming, SizeHint};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use crate::memories::read::MemoryBytes;
use crate::server::refusal::{Answer, Refusal};
use crate::{Reason, limits};

/// A request with a body up to this size needs no permit.
pub(super) const SMALL: usize = 64 << 10;
/// How long a client may take to send a body.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long a refused body is still read, so that its sender gets to see the refusal.
const LINGER: Duration = Duration::from_secs(5);

/// Bounds the memory that all large bodies take together.
static LARGE_BODIES: Semaphore = Semaphore::const_new(32);

/// The body, and the permit of a large one, which is held until the request is answered.
pub(super) async fn read(body: &mut Incoming) -> Answer<(Vec<u8>, Option<SemaphorePermit<'static>>)> {
    let too_large = || {
        Refusal::new(
            413,
            Reason::LimitExceeded.code(),
            format!("the body is larger than {} bytes", limits::REQUEST_BYTES),
        )
    };
    if body.size_hint().lower() > limits::REQUEST_BYTES as u64 {
        return Err(too_large());
    }
    let late = |_| Refusal::new(408, Reason::TimedOut.code(), "the body did not arrive in time");
    let (mut bytes, mut permit, mut deadline) = (Vec::new(), None, Instant::now() + TIMEOUT);
    while let Some(frame) = timeout_at(deadline, next(body)).await.map_err(late)? {
        let frame = frame.map_err(|error| Refusal::new(400, "broken_body", error.to_string()))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limits::REQUEST_BYTES {
            return Err(too_large());
        }
        if bytes.len() + data.len() > SMALL && permit.is_none() {
            permit = LARGE_BODIES.acquire().await.ok();
            deadline = Instant::now() + TIMEOUT;
        }
        bytes.extend_from_slice(&data);
    }
    Ok((bytes, permit))
}

/// Closing a connection with unread data resets it, which can destroy the reply on its way.
pub(super) fn discard(mut body: Incoming) {
    tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = next(&mut body).await {} }));
}

async fn next(body: &mut Incoming) -> Option<hyper::Result<Frame<Bytes>>> {
    poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await
}

/// A memory's bytes as the body of a reply. They were just written, so reading them does not wait.
pub(super) struct Streamed(pub(super) MemoryBytes);

impl HttpBody for Streamed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut chunk = Vec::with_capacity(SMALL.min(self.0.length as usize));
        Poll::Ready(match self.0.by_ref().take(SMALL as u64).read_to_end(&mut chunk) {
            Ok(0) => None,
            read => Some(read.map(|size| {
                self.0.length -= size as u64;
                Frame::data(chunk.into())
            })),
        })
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.length)
    }
}
