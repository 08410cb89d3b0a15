//! Passwords that code passes to a call by position, so that only the call's name tells.

use super::pattern::{among, head, pattern};
use super::value::{Likeness, likeness};
use super::{Secret, has_digit, is_placeholder};

/// How much of a call's arguments is read.
const WINDOW: usize = 400;

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let calls = pattern!(
        r"(?i)(?:log_?[io]n|sign_?in|authenticate|credentials?|set_?password)\w{0,24}\(",
        r"(?i)(?:connect|auth|passw|bind|unlock|crypt|client|session|user|ftp|smtp|imap|ldap|ssh|sql|pdo|redis|database|open)\w{0,24}\(",
        r#"\(\\?["'](?:admin|root|postgres|sa)\\?["'],"#,
        r#"\(\\?["'][a-z][\w.@-]{0,40}\\?["'],"#,
    );
    for call in calls.find_iter(text) {
        let start = call.start() + text[call.range()].find('(').unwrap_or(0);
        let logs_in = call.pattern().as_usize() == 0;
        let parts = pattern!(r#"\\?"[^"\n]*"|'[^'\n]*'"#, r"\)", ",").find_iter(head(&text[start..], WINDOW));
        let (mut position, mut follows_literal) = (0, false);
        for part in parts.take_while(|part| part.pattern().as_usize() != 1) {
            if part.pattern().as_usize() == 2 {
                position += 1;
                continue;
            }
            let quoted = &text[start + part.start()..start + part.end()];
            let opening = if quoted.starts_with('\\') { 2 } else { 1 };
            let value = quoted[opening..quoted.len() - 1].trim_end_matches('\\');
            let from = start + part.start() + opening;
            // In `login("bob", "swordfish")` any word will do, but not in `login("bob", role="admin")`.
            let is_second = position == 1 && follows_literal && text[..start + part.start()].trim_end().ends_with(',');
            let is_word = value.len() >= 4 && !value.contains([' ', '/']) && !among(value, "password pass secret");
            let needed = if logs_in && position > 0 { Likeness::Possible } else { Likeness::Likely };
            let score = likeness(value);
            let is_secret = match position {
                // Of a call with any other name, nothing is known but that it may begin with a user.
                _ if call.pattern().as_usize() == 3 => position == 1 && score == Likeness::Strong,
                0 => score == Likeness::Strong || score >= Likeness::Possible && text[call.range()].contains("assw"),
                _ => {
                    score >= needed
                        || follows_literal && score == Likeness::Possible && has_digit(value)
                        || logs_in && is_second && is_word
                }
            };
            if is_secret && !is_placeholder(value) {
                found.push(Secret { range: from..from + value.len(), kind: "password" });
            }
            follows_literal = true;
        }
    }
}
