//! Says why a text is not JSON, and names the common mistakes.

/// What is wrong at the place of `error` in `text`, without that place.
pub(crate) fn cause(text: &str, error: &serde_json::Error) -> String {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let (before, from) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    let described = error.to_string();
    let what = described.rsplit_once(" at line ").map_or(described.as_str(), |(what, _)| what);
    if error.is_eof() {
        return "the JSON is cut off".to_owned();
    }
    let mistakes = [
        (what == "invalid escape", "a backslash is written twice, also in a Windows path"),
        (from.starts_with("NaN") || from.starts_with("Infinity"), "it has no NaN or Infinity"),
        (from.starts_with(['/', '#']), "it has no comments"),
        (from.starts_with("```"), "this is the fence of a Markdown code block"),
        (from.starts_with(['\'', '‘', '“', '„']), "its strings stand in straight double quotes"),
        (from.starts_with(['}', ']']) && before.trim_end().ends_with(','), "trailing comma"),
    ];
    let mistake = mistakes.into_iter().find(|&(applies, _)| applies).map_or(what, |(_, mistake)| mistake);
    format!("not JSON: {mistake}")
}

/// Why `text` is not one JSON value, and where.
pub(crate) fn check(text: &str) -> Result<(), String> {
    let explain = |error| format!("{} (line {}, column {})", cause(text, &error), error.line(), error.column());
    serde_json::from_str::<serde::de::IgnoredAny>(text).map(drop).map_err(explain)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, wanted) in [
            (r#"{"a": "C:\Users"}"#, "a backslash is written twice, also in a Windows path (line 1, column 11)"),
            ("{\r\n  // why\r\n}", "it has no comments (line 2, column 3)"),
            ("```json\n{}\n```", "this is the fence of a Markdown code block (line 1, column 1)"),
            ("{\"é\": “b”}", "its strings stand in straight double quotes (line 1, column 8)"),
            ("{\"a\": 1, }", "trailing comma (line 1, column 10)"),
            ("{\"a\": NaN}", "it has no NaN or Infinity (line 1, column 7)"),
            ("{\"a\" 1}", "expected `:` (line 1, column 6)"),
        ] {
            assert_eq!(super::check(text), Err(format!("not JSON: {wanted}")));
        }
    }
}
