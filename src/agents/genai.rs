//! What Gemini CLI and its fork Qwen Code share: messages in parts, and the text of a command's result.

use std::borrow::Cow;

use super::injected::{self, element};
use super::node::Node;
use super::tools::Calls;
use super::{Ending, Omission, Out};

/// What comes between a prompt and the files that it mentions with `@`.
const MENTIONED_FILES: &str = "--- Content from referenced files ---";

/// The text of a message, which is a string, one part or a list of parts. Reasoning and attachments are left out.
pub(super) fn text_of<'n>(content: &'n Node<'_>, out: &mut Out<'_>) -> Cow<'n, str> {
    let mut text = Cow::Borrowed("");
    for part in parts(content) {
        let more = if part["text"].exists() { part["text"].text() } else { part.text() };
        if part["thought"].is_true() {
            out.omit(Omission::Reasoning);
        } else if part.any(&["inlineData", "fileData"]).exists() {
            out.omit(Omission::Image);
        } else if text.is_empty() {
            text = more.into();
        } else if !more.is_empty() {
            text.to_mut().extend(["\n", more]);
        }
    }
    text
}

pub(super) fn parts<'n, 'a>(content: &'n Node<'a>) -> &'n [Node<'a>] {
    if let Node::List(parts) = content { parts } else { std::slice::from_ref(content) }
}

/// A prompt without the files that the client has added to it.
pub(super) fn without_mentioned_files(prompt: &str) -> &str {
    prompt.split_once(MENTIONED_FILES).map_or(prompt, |(typed, _)| typed)
}

/// The summary in the message of a compaction. The model's notes around it are reasoning.
pub(super) fn snapshot(message: &str) -> Option<&str> {
    let text = message.trim();
    let is_snapshot = text.starts_with("<state_snapshot>") || text.ends_with("</state_snapshot>");
    let last = text.rfind("<state_snapshot>").filter(|_| is_snapshot || text.starts_with("<scratchpad>"))?;
    element(&text[last..], "state_snapshot")
}

/// Ends the call `id` with a `functionResponse`. The client calls a command that has failed a success.
pub(super) fn result(calls: &mut Calls, id: &str, status: &str, response: &Node<'_>, out: &mut Out<'_>) {
    let response = &response["response"];
    let text = injected::text_of(response.any(&["output", "error", "content"]), out);
    let text = unwrapped(&text);
    let (text, ending) = match calls.is_command(id).then(|| command_result(text)).flatten() {
        _ if status == "cancelled" => (text, Ending::Cancelled),
        Some(ended) => ended,
        None if status == "error" || response["error"].exists() => (text, calls.failure(id)),
        None => (text, Ending::Returned),
    };
    calls.result(id, text, ending, "", out);
}

fn unwrapped(text: &str) -> &str {
    let inside =
        || text.strip_prefix("<untrusted_context")?.split_once('>')?.1.trim_end().strip_suffix("</untrusted_context>");
    inside().map_or(text, |inside| inside.trim_matches('\n'))
}

/// A command's output, and its end as the lines after that tell it. `None` for a text in no known form.
fn command_result(text: &str) -> Option<(&str, Ending)> {
    let starts = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    if starts(&["Command was cancelled", "Command was automatically cancelled", "Command timed out"]) {
        return Some((text, Ending::Cancelled));
    }
    if starts(&["Command moved to background", "Command is running in background", "Background "]) {
        return Some((text, Ending::Running));
    }
    let cut = text.rsplit_once("\nProcess Group PGID: ");
    let mut output = cut.map_or(text, |(before, _)| before);
    let mut take = |label: &str| {
        let (before, last) = output.rsplit_once('\n')?;
        let value = last.strip_prefix(label)?.trim();
        output = before;
        Some(value)
    };
    take("Background PIDs: ");
    let is_killed = take("Signal: ").is_some_and(|signal| !matches!(signal, "0" | "(none)"));
    let code = take("Exit Code: ");
    let ending = match code.map(str::parse) {
        _ if is_killed => Ending::Cancelled,
        Some(code) => code.map_or(Ending::Cancelled, Ending::Exit),
        // Newer versions leave the line out for 0.
        None if cut.is_some() || starts(&["Output: "]) => Ending::Exit(0),
        None => return None,
    };
    let output = output.strip_suffix("\nError: (none)").unwrap_or(output);
    let headings = ["Output: ", "Output (stdout and stderr combined): ", "Stdout: "];
    let start = headings.iter().filter_map(|heading| Some(output.find(heading)? + heading.len())).min();
    let output = &output[start.filter(|_| starts(&["Command: ", "Directory: ", "Output"])).unwrap_or(0)..];
    Some((if output == "(empty)" { "" } else { output }, ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_lines_tell_how_a_command_ended() {
        let old = |code| {
            format!(
                "Command: make\nDirectory: (root)\nOutput: a\nError: (none)\nExit Code: {code}\nSignal: 0\n\
                 Background PIDs: (none)\nProcess Group PGID: 7"
            )
        };
        for (text, wanted) in [
            (&*old("2"), Some(("a", Ending::Exit(2)))),
            (&*old("0"), Some(("a", Ending::Exit(0)))),
            (&*old("(none)"), Some(("a", Ending::Cancelled))),
            ("Output: (empty)\nProcess Group PGID: 7", Some(("", Ending::Exit(0)))),
            ("Output: Exit Code: 3\nb\nProcess Group PGID: 7", Some(("Exit Code: 3\nb", Ending::Exit(0)))),
            ("Output: a\nExit Code: 0\nExit Code: 1", Some(("a\nExit Code: 0", Ending::Exit(1)))),
            ("Output: a\nSignal: 9\nProcess Group PGID: 7", Some(("a", Ending::Cancelled))),
            ("The tests were summarised by a model.", None),
        ] {
            assert_eq!(command_result(text), wanted, "{text}");
        }
    }
}
