//! Tells what a person typed from what a client put in the user's role.

use std::borrow::Cow;

use super::node::Node;
use super::profile::Injected;
use super::{Event, Omission, Out, PROFILES};
use crate::redact::pattern::{among, head, pattern};

/// The first and last words of a brief, by which one is known when it comes back in a prompt.
pub(crate) const BRIEF_START: &str = "# Resume brief — ";
pub(crate) const BRIEF_END: &str = "End of the resume brief.";

/// What comes before the id of a brief's task, in its first line.
pub(crate) const TASK_MARK: &str = "(task ";

/// Slash commands that operate the client, and ask nothing of the agent.
const CLIENT_COMMANDS: &str = "add-dir agents approvals btw bug clear color compact config context copy cost diff doctor \
    effort exit export fast feedback fork help hooks ide login logout mcp memory model new output-style permissions \
    plugin plugins quit release-notes reload-plugins remote-control rename resume rewind sandbox skills stats status \
    statusline tasks terminal-setup theme todos upgrade usage vim voice";

fn clients() -> impl Iterator<Item = &'static Injected> {
    PROFILES.iter().map(|profile| &profile.injected)
}

/// The text between `<tag>` and `</tag>`.
pub(super) fn element<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0.trim())
}

/// The text parts of a message or result. Other parts are counted as left out.
pub(super) fn text_of<'n>(content: &'n Node<'_>, out: &mut Out<'_>) -> Cow<'n, str> {
    let mut text = Cow::Borrowed(content.text());
    for part in content.items() {
        match (part["text"].text(), part["type"].text()) {
            ("", kind) if kind.contains("mage") || kind == "document" => out.omit(Omission::Image),
            ("", _) => {}
            (more, _) if text.is_empty() => text = more.into(),
            (more, _) => text.to_mut().extend(["\n", more]),
        }
    }
    text
}

/// The text without the client's elements. One that is left open at the start runs to the end.
pub(super) fn strip(text: &str) -> Cow<'_, str> {
    let (mut kept, mut from) = (String::new(), 0);
    let mut unclosed = Vec::new();
    for opening in pattern!(r"<[A-Za-z][A-Za-z_-]{3,30}[ >]").find_iter(text) {
        let tag = &text[opening.start() + 1..opening.end() - 1];
        if opening.start() < from || !clients().any(|client| among(tag, client.tags)) || unclosed.contains(&tag) {
            continue;
        }
        let (before, closing) = (&text[from..opening.start()], format!("</{tag}>"));
        // People write about such tags too, in the middle of a line.
        if !(tag.starts_with("system") || before.trim_end_matches(' ').ends_with('\n') || before.trim().is_empty()) {
            continue;
        }
        match text[opening.end()..].find(&closing) {
            Some(length) => {
                kept.push_str(before);
                from = opening.end() + length + closing.len();
            }
            None if opening.start() == 0 => return "".into(),
            None => unclosed.push(tag),
        }
    }
    if from == 0 { text.into() } else { (kept + &text[from..]).into() }
}

/// What the person typed, which may be nothing.
pub(super) fn typed(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if clients().flat_map(|client| client.openings).any(|opening| text.starts_with(opening)) {
        return "".into();
    }
    let mut headings = clients().flat_map(|client| client.request_headings);
    let request = headings.find_map(|heading| Some(text.split_once(heading)?.1.trim()));
    let text = request.or_else(|| element(text, "user_query")).unwrap_or(text);
    let text: Cow<'_, str> = match element(text, "command-name").filter(|_| text.starts_with("<command-")) {
        Some(name) => format!("{name} {}", element(text, "command-args").unwrap_or_default()).into(),
        None if text.starts_with("<command-") => "".into(),
        None => strip(text),
    };
    let command = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    if command.is_some_and(|command| among(command, CLIENT_COMMANDS)) { "".into() } else { text }
}

/// Emits what a message in the user's role holds. True if a person typed some of it.
pub(super) fn user_message(text: &str, mid_turn: bool, out: &mut Out<'_>) -> bool {
    let mut text = text.trim();
    if text.starts_with("[Request interrupted by user") || text.starts_with("<turn_aborted>") {
        out.emit(Event::Interrupted);
        text = "";
    } else if clients().filter_map(|client| client.summary_opening).any(|opening| text.starts_with(opening)) {
        out.emit(Event::Summary(text));
        return false;
    }
    let mut prompt = typed(text);
    let is_altered = prompt.trim().len() != text.len();
    if let Some((before, rest)) = prompt.split_once(BRIEF_START)
        && let Some((brief, after)) = rest.split_once(BRIEF_END)
    {
        if let Some(task) = task_of(brief) {
            out.emit(Event::Briefed { task, is_fetched: true });
        }
        out.emit(Event::Summary(&prompt[before.len()..][..BRIEF_START.len() + brief.len()]));
        prompt = format!("{before}{after}").into();
    }
    let text = prompt.trim();
    if is_altered || text.is_empty() {
        out.omit(Omission::Instructions);
    }
    if !text.is_empty() {
        out.emit(Event::Prompt { text, mid_turn });
    }
    !text.is_empty()
}

/// The task that a brief names in its first line.
fn task_of(brief: &str) -> Option<&str> {
    let (id, _) = head(brief, 300).split_once(TASK_MARK)?.1.split_once(')')?;
    id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(id)
}

/// Notes the brief in what a hook has added to a session.
pub(super) fn hook_context(text: &str, out: &mut Out<'_>) {
    if let Some(task) = text.strip_prefix(BRIEF_START).and_then(task_of) {
        out.emit(Event::Briefed { task, is_fetched: false });
    }
}

/// A tool's result without the brief that it fetched, which belongs to earlier sessions.
pub(super) fn without_brief<'t>(result: &'t str, out: &mut Out<'_>) -> Cow<'t, str> {
    let Some(start) = memchr::memmem::find(result.as_bytes(), BRIEF_START.as_bytes()) else { return result.into() };
    let Some((brief, after)) = result[start..].split_once(BRIEF_END) else { return result.into() };
    let Some(task) = task_of(brief) else { return result.into() };
    out.emit(Event::Briefed { task, is_fetched: true });
    format!("{}[the brief of task {task}]{after}", &result[..start]).into()
}
