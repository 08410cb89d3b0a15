//! Reads Gemini CLI's log of changes to its history.
//!
//! A message comes again under its id as its calls advance. A compaction writes those that it keeps again under new
//! ids, and removes the rest, whose lines still tell what was done.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Finding;
use crate::agents::injected::{self, element};
use crate::agents::node::{Keep, Node};
use crate::agents::tools::{Calls, Recent};
use crate::agents::{Adapter, Event, Omission, Out, Place, genai};

/// What the client has the model say after a summary.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Gemini {
    calls: Calls,
    /// The calls that were emitted, with or without a result.
    known_calls: Recent<()>,
    /// Hashes of the ids of all messages.
    known_messages: HashSet<u64>,
    /// The position of each prompt, under the hashes of its id and of its copies' ids.
    prompts: HashMap<u64, u64>,
    /// The position of the latest prompt with each text, under that text's hash.
    prompt_texts: HashMap<u64, u64>,
    /// A prompt that repeats an earlier one, until the next line shows whether it is a copy.
    repeated: Option<Prompt>,
    /// A reply, until it is clear whether calls follow.
    reply: Option<(Place, String)>,
    has_model_replied: bool,
    rewound: Vec<Range<u64>>,
}

#[derive(Serialize, Deserialize)]
struct Prompt {
    place: Place,
    id: u64,
    text_hash: u64,
    text: String,
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

impl Adapter for Gemini {
    fn keep(key: &str) -> Keep {
        match key {
            "args" => Keep::Everything,
            "inlineData" | "fileData" | "$patch" => Keep::Source,
            "$set" | "$rewindTo" | "messages" | "lastUpdated" | "id" | "timestamp" | "type" | "content"
            | "displayContent" | "text" | "thought" | "thoughts" | "model" | "toolCalls" | "name" | "status"
            | "result" | "functionCall" | "functionResponse" | "response" | "output" | "error" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        if record["id"].exists() {
            self.message(record, out);
            return Ok(());
        }
        let (update, history) = (&record["$set"], &record["$set"]["messages"]);
        // The client notes the time after each new message, but not between copies.
        self.settle_repeated(update["lastUpdated"].exists() && !history.exists(), out);
        history.items().iter().for_each(|message| self.message(message, out));
        self.settle_repeated(false, out);
        // The client also goes back by itself, to drop a request that failed. Only a user goes back to a prompt.
        if let Some(&start) = record["$rewindTo"].owned().and_then(|id| self.prompts.get(&hash(&id))) {
            self.rewound.push(start..out.place.position() + 1);
        }
        out.omit(Omission::Bookkeeping);
        Ok(())
    }

    fn finish(mut self, out: &mut Out<'_>) -> Vec<Range<u64>> {
        self.settle_repeated(true, out);
        self.release_reply(true, out);
        self.rewound
    }
}

impl Gemini {
    fn message(&mut self, message: &Node<'_>, out: &mut Out<'_>) {
        let (id, kind) = (hash(message["id"].text()), message["type"].text());
        let is_new = self.known_messages.insert(id);
        let is_copy = kind == "gemini" && !message["model"].exists() && matches!(message["content"], Node::List(_));
        self.settle_repeated(is_new && kind != "user" && !is_copy, out);
        if is_new {
            out.set_time(message["timestamp"].text());
        }
        match kind {
            "gemini" if is_copy && (self.has_model_replied || !is_new) => out.omit(Omission::Bookkeeping),
            "gemini" => self.model_message(message, is_new, out),
            "user" if is_new => self.user_message(id, message, out),
            "error" | "info" if is_new && (kind == "error" || message["content"].text() == "Request cancelled.") => {
                self.release_reply(false, out);
                out.emit(Event::Interrupted);
                out.omit(Omission::Bookkeeping);
            }
            _ => out.omit(Omission::Bookkeeping),
        }
    }

    fn user_message(&mut self, id: u64, message: &Node<'_>, out: &mut Out<'_>) {
        let responses = genai::parts(&message["content"]).iter().map(|part| &part["functionResponse"]);
        let responses = Vec::from_iter(responses.filter(|response| response.exists()));
        for response in &responses {
            self.end_call(response["id"].text(), "", response, out);
        }
        // Text beside a result is the tool's.
        if !responses.is_empty() {
            return out.omit(Omission::Bookkeeping);
        }
        let sent = genai::text_of(&message["content"], out);
        if let Some(summary) = genai::snapshot(&sent) {
            self.release_reply(true, out);
            return out.emit(Event::Summary(summary));
        }
        injected::hook_context(element(&sent, "hook_context").unwrap_or_default(), out);
        let sent = genai::without_mentioned_files(&sent);
        let shown = genai::text_of(&message["displayContent"], out);
        let (text_hash, text) = (hash(sent.trim()), if shown.is_empty() { sent } else { &shown });
        let prompt = Prompt { place: out.reserve(), id, text_hash, text: text.to_owned() };
        let is_repeated = self.prompt_texts.contains_key(&text_hash);
        self.repeated = Some(prompt);
        if !is_repeated {
            self.settle_repeated(true, out);
        }
    }

    fn settle_repeated(&mut self, was_typed: bool, out: &mut Out<'_>) {
        let Some(Prompt { place, id, text_hash, text }) = self.repeated.take() else { return };
        let here = std::mem::replace(&mut out.place, place);
        if !was_typed {
            self.prompts.extend(self.prompt_texts.get(&text_hash).map(|&original| (id, original)));
            out.omit(Omission::Bookkeeping);
        } else {
            self.release_reply(true, out);
            if injected::user_message(&text, false, out) {
                self.prompts.insert(id, out.place.position());
                self.prompt_texts.insert(text_hash, out.place.position());
            }
        }
        out.place = here;
    }

    fn model_message(&mut self, message: &Node<'_>, is_new: bool, out: &mut Out<'_>) {
        self.has_model_replied |= message["model"].exists();
        if is_new {
            if !message["thoughts"].items().is_empty() {
                out.omit(Omission::Reasoning);
            }
            let text = genai::text_of(&message["content"], out);
            if !matches!(text.trim(), "" | ACKNOWLEDGEMENT) {
                self.release_reply(false, out);
                self.reply = Some((out.reserve(), text.trim().to_owned()));
            }
        }
        // A history that was loaded has its calls only as parts.
        let in_parts = genai::parts(&message["content"]).iter().map(|part| &part["functionCall"]);
        for call in message["toolCalls"].items().iter().chain(in_parts.filter(|call| call.exists())) {
            let id = call["id"].text();
            if self.known_calls.get(id).is_none() && (is_new || matches!(message["content"], Node::Text(_))) {
                self.known_calls.put(id, ());
                self.release_reply(false, out);
                self.calls.call(id, call["name"].text(), &call["args"], out);
            }
            if matches!(call["status"].text(), "success" | "error" | "cancelled") {
                let mut responses = genai::parts(&call["result"]).iter().map(|part| &part["functionResponse"]);
                // The results of calls that ran together can stand under each of them.
                let own = responses.find(|response| response.exists() && [id, ""].contains(&response["id"].text()));
                self.end_call(id, call["status"].text(), own.unwrap_or(&Node::Null), out);
            }
        }
    }

    fn end_call(&mut self, id: &str, status: &str, response: &Node<'_>, out: &mut Out<'_>) {
        if self.calls.action(id).is_some() {
            genai::result(&mut self.calls, id, status, response, out);
        }
    }

    fn release_reply(&mut self, closes: bool, out: &mut Out<'_>) {
        if let Some((place, text)) = self.reply.take() {
            out.emit_at(&place, Event::Reply { text: &text, closes });
        }
    }
}
