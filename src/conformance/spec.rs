//! The rules and schemas, as they stand in `spec/` and `schemas/`.

use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};
use serde::Serialize;

use crate::Reason;

static PAGES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/spec");
static SCHEMAS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/schemas");

/// How binding a rule is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// MUST or MUST NOT.
    Must,
    /// SHOULD or SHOULD NOT.
    Should,
}

/// One numbered rule of the specification.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// Its number, such as `MAN-1`.
    pub id: String,
    /// How binding it is.
    pub level: Level,
    /// Whether HotMem's own contract lacks it.
    pub addition: bool,
    /// Its first sentence.
    pub summary: String,
    /// All that it says, without its reason and fix.
    pub text: String,
    /// The code of a package that breaks it. A rule about programs has none.
    pub reason: Option<Reason>,
    /// How to fix such a package.
    pub fix: Option<String>,
    /// The formats that its page applies to.
    pub formats: Vec<&'static str>,
    /// The page of the specification.
    pub page: String,
}

/// Every rule, page by page.
pub fn rules() -> &'static [Rule] {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| PAGES.files().flat_map(rules_on).collect());
    &RULES
}

pub(super) fn rule(id: &str) -> Option<&'static Rule> {
    rules().iter().find(|rule| rule.id == id)
}

/// A rule is a list item that starts with its number in bold, and runs on over indented lines.
fn rules_on(page: &'static File<'_>) -> impl Iterator<Item = Rule> {
    let text = page.contents_utf8().unwrap_or_default();
    let applies_to = text.lines().find_map(|line| line.strip_prefix("Applies to:")).unwrap_or_default();
    let formats: Vec<_> = applies_to.split('`').skip(1).step_by(2).collect();
    text.split("\n- **").skip(1).filter_map(move |item| {
        let (id, rest) = item.split_once("** ")?;
        id.rsplit_once('-')?.1.parse::<u32>().ok()?;
        let lines = rest.lines().enumerate().take_while(|(index, line)| *index == 0 || line.starts_with("  "));
        let whole = Vec::from_iter(lines.map(|(_, line)| line.trim())).join(" ");
        let statement = whole.trim_start_matches("*(addition)* ");
        let code = whole.split_once("Reason: `").and_then(|(_, rest)| rest.split_once('`')).map(|(code, _)| code);
        Some(Rule {
            id: id.to_owned(),
            level: if whole.contains("MUST") { Level::Must } else { Level::Should },
            addition: statement.len() < whole.len(),
            summary: without_markup(statement.split_inclusive(". ").next()?.trim_end()),
            text: without_markup(statement.split(" Reason: ").next()?),
            reason: Reason::ALL.iter().copied().find(|reason| Some(reason.code()) == code),
            fix: whole.split_once("Fix: ").map(|(_, fix)| without_markup(fix)),
            formats: formats.clone(),
            page: format!("spec/{}", page.path().display()),
        })
    })
}

/// Drops code marks, and keeps only the text of links.
fn without_markup(markdown: &str) -> String {
    let mut pieces = markdown.split("](");
    let first = pieces.next().unwrap_or_default();
    let after_links = pieces.map(|piece| piece.split_once(')').map_or(piece, |(_, after)| after));
    String::from_iter([first].into_iter().chain(after_links)).replace(['`', '['], "")
}

/// The names of the JSON Schemas.
pub fn schema_names() -> impl Iterator<Item = &'static str> {
    SCHEMAS.files().filter_map(|file| file.path().to_str()?.strip_suffix(".json"))
}

/// The text of a JSON Schema.
pub fn schema(name: &str) -> Option<&'static str> {
    SCHEMAS.get_file(format!("{name}.json"))?.contents_utf8()
}
