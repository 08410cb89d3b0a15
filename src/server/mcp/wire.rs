//! What both transports do to a message on its way in and out.
//!
//! The protocol library holds numbers in 64 bits, and says nothing to a message that it cannot parse. So a call's
//! arguments and its result pass through it as text, and faults are answered here.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode};
use serde_json::value::{RawValue, to_raw_value};

use crate::Control;
use crate::format::json;

/// The one key of a call's arguments once they are text.
pub(super) const ARGUMENTS: &str = "json";

type Object = BTreeMap<String, Box<RawValue>>;

/// A client's message.
pub(crate) struct Incoming {
    /// `None` for a notification that the protocol library does not know, which needs no reply.
    pub(crate) message: Option<ClientJsonRpcMessage>,
    /// The same as JSON.
    pub(crate) text: String,
    pub(crate) method: String,
    /// The name of the tool that it calls.
    pub(crate) tool: Option<String>,
    /// As JSON: its own id, and that of the request which it cancels.
    id: Option<String>,
    cancels: Option<String>,
}

/// An error reply. `id` is JSON.
pub(crate) fn error(id: Option<&str>, ErrorCode(code): ErrorCode, message: &str) -> String {
    let (id, message) = (id.unwrap_or("null"), json::quote(message));
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{message}}}}}"#)
}

impl Incoming {
    /// The error is the reply.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let whole: &RawValue = serde_json::from_slice(bytes)
            .map_err(|fault| error(None, ErrorCode::PARSE_ERROR, &format!("not JSON: {fault}")))?;
        let mut message: Object = serde_json::from_str(whole.get())
            .map_err(|_| error(None, ErrorCode::INVALID_REQUEST, "a message is one JSON object"))?;
        let raw = |object: &Object, key: &str| object.get(key).map(|value| value.get().to_owned());
        let text = |object: &Object, key: &str| serde_json::from_str::<String>(object.get(key)?.get()).ok();
        let (id, method) = (raw(&message, "id"), text(&message, "method").unwrap_or_default());
        let invalid = |fault: serde_json::Error| {
            let id = id.as_deref().filter(|id| !id.starts_with(['{', '[', 't', 'f']));
            error(id, ErrorCode::INVALID_REQUEST, &format!("not a valid MCP request: {fault}"))
        };
        let mut params: Object =
            raw(&message, "params").and_then(|params| serde_json::from_str(&params).ok()).unwrap_or_default();
        let tool = text(&params, "name").filter(|_| method == "tools/call");
        if let Some(arguments) = raw(&params, "arguments").filter(|_| tool.is_some()) {
            params
                .insert("arguments".into(), to_raw_value(&BTreeMap::from([(ARGUMENTS, arguments)])).map_err(invalid)?);
            message.insert("params".into(), to_raw_value(&params).map_err(invalid)?);
        }
        let text = serde_json::to_string(&message).map_err(invalid)?;
        let message = match serde_json::from_str(&text) {
            Err(_) if id.is_none() && !method.is_empty() => None,
            // With an id that it cannot hold, the library takes a request for a notification.
            Ok(ClientJsonRpcMessage::Notification(_)) if id.is_some() => {
                return Err(invalid(serde::de::Error::custom("an id is a string, or an integer of 64 bits")));
            }
            parsed => Some(parsed.map_err(invalid)?),
        };
        let cancels = raw(&params, "requestId").filter(|_| method == "notifications/cancelled");
        Ok(Self { message, text, method, tool, id, cancels })
    }
}

/// Gives a tool's result its text as structured content too. Also says whether the message tells of a failure.
pub(crate) fn outgoing(message: String) -> (String, bool) {
    let Some(result) = json::member(&message, "result") else { return (message, true) };
    let has_failed = json::member(result, "isError") == Some("true");
    let content = json::member(result, "content").and_then(|content| json::items(content).next());
    let text = content.and_then(|item| json::string(json::member(item, "text")?));
    let Some(object) = text.filter(|text| !has_failed && text.starts_with('{')) else { return (message, has_failed) };
    let with = |object: &str, key: &str, value: &str| {
        let others = json::quoted_members(object).filter(|(name, _)| name.trim_matches('"') != key);
        format!("{{{}\"{key}\":{value}}}", String::from_iter(others.map(|(name, value)| format!("{name}:{value},"))))
    };
    (with(&message, "result", &with(result, "structuredContent", &object)), false)
}

/// The calls that are running, by their session and id.
#[derive(Default)]
pub(crate) struct Running(Mutex<HashMap<(String, String), Weak<AtomicBool>>>);

impl Running {
    /// Cancels what the message cancels, and returns the control for the call that it makes.
    pub(crate) fn admit(&self, session: &str, incoming: &Incoming) -> Control {
        let (mut calls, control) = (self.0.lock(), Control::default());
        calls.retain(|_, flag| flag.strong_count() > 0);
        if let Some(flag) = incoming.cancels.clone().and_then(|id| calls.get(&(session.to_owned(), id))?.upgrade()) {
            flag.store(true, Ordering::Relaxed);
        }
        if let Some(id) = incoming.id.clone().filter(|_| incoming.tool.is_some()) {
            calls.insert((session.to_owned(), id), Arc::downgrade(&control.cancel_flag()));
        }
        control
    }
}
