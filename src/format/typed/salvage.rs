//! What an unreadable file clearly supersedes or retires. A typo in it must not bring that back.

use super::entry::AUTHOR;
use super::{Act, Author, Effect, RecordKind, file};

/// The lines of a record's header or of an act, each as its words.
fn lines<'t>(name: &str, text: &'t str) -> Vec<Vec<&'t str>> {
    let is_word = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    let words = |line: &'t str| Vec::from_iter(line.split(|c| !is_word(c)).filter(|word| !["", "-"].contains(word)));
    let lines = text.split(['\n', '\r']).map(|line| line.split(" #").next().unwrap_or(line)).map(words);
    let header = lines.filter(|words| !words.is_empty()).skip_while(|words| *words == ["---"]);
    header.take_while(|words| file::is_act(name) || *words != ["---"]).collect()
}

fn values<'t>(lines: &[Vec<&'t str>], key: &str) -> Vec<&'t str> {
    let given = lines.iter().filter(|words| words[0].eq_ignore_ascii_case(key));
    given.flat_map(|words| words[1..].iter().copied()).collect()
}

/// The ids that the file supersedes. A decision that may be no person's supersedes nothing.
pub(crate) fn superseded(name: &str, text: &str) -> Vec<String> {
    let lines = lines(name, text);
    let says = |key: &str, value: &str| values(&lines, key).contains(&value);
    let is_binding =
        (says("by", "person") || says("by", "import")) && !says("status", "proposed") && !says("status", "draft");
    let is_other_kind = RecordKind::ALL.iter().any(|&kind| kind != RecordKind::Decision && says("kind", kind.name()));
    let is_link = file::is_act(name) && says("relation", "supersedes");
    let ids = values(&lines, if is_link { "to" } else { "supersedes" }).into_iter();
    ids.filter(|id| is_binding || (is_other_kind || is_link) && !id.starts_with(RecordKind::Decision.prefix()))
        .map(str::to_owned)
        .collect()
}

/// The retirements that the file was meant to be. Any key may be the typo, so every id outside its reason is a target.
pub(crate) fn retirements(name: &str, text: &str) -> Vec<Act> {
    let lines = lines(name, text);
    let is_named_so = name.rsplit('/').next().is_some_and(|own| own.starts_with("retire-"));
    if !file::is_act(name) || !is_named_so && !values(&lines, "act").contains(&"retire") {
        return Vec::new();
    }
    let is_agents = lines.iter().any(|words| matches!(words[..], [key, "agent"] if key != "reason" && key != AUTHOR));
    let by = if is_agents { Author::Agent } else { Author::Person };
    let mut targets = values(&lines, "target");
    if targets.is_empty() {
        let others = lines.iter().filter(|words| !["id", AUTHOR, "reason", "created_at"].contains(&words[0]));
        targets.extend(others.flatten().filter(|word| word.contains('-') && !word.starts_with("retire-")));
    }
    let retirement = |target: &str| Act {
        id: name.to_owned(),
        effect: Effect::Retire { target: target.to_owned() },
        by,
        author: String::new(),
        created_at: String::new(),
        reason: "Its file cannot be read.".into(),
    };
    targets.into_iter().map(retirement).collect()
}
