//! The names of record files. A reader goes by the id inside, so a name is only a help to people.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Author, Item};

/// The folder of the acts, inside that of the records.
const ACTS: &str = "acts";

const MOST_WORDS: usize = 6;
const MOST_BYTES: usize = 48;

/// Where an item's file lies in the folder of the records. Redact the item first.
pub(crate) fn name_of(item: &Item) -> String {
    let head = match item {
        Item::Record(entry) => &entry.head,
        Item::Act(act) => return format!("{ACTS}/{}.yaml", act.id),
    };
    // The next import must replace the same file, even if the title has changed.
    let slug = if head.by == Author::Import { String::new() } else { slug(&head.title) };
    if slug.is_empty() { format!("{}.md", head.id) } else { format!("{}-{slug}.md", head.id) }
}

/// A file's name without its folder and extension.
pub(crate) fn stem(name: &str) -> &str {
    Path::new(name).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// Whether a file's name is the id, alone or with words after it.
pub(crate) fn is_named_after(name: &str, id: &str) -> bool {
    stem(name).strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// The first words of a title, in lowercase and joined by hyphens.
fn slug(title: &str) -> String {
    let harmless = Vec::from_iter(title.split_whitespace().filter(|word| !may_be_secret(word))).join(" ");
    let text = harmless.nfkc().collect::<String>().to_lowercase().replace(['\'', '’'], "");
    let words = text.split(|c| !is_portable(c)).map(|word| word.trim_start_matches(is_combining_mark));
    let mut slug = String::new();
    for word in words.filter(|word| !word.is_empty()).take(MOST_WORDS) {
        if slug.is_empty() {
            // In a script without spaces, this is the whole title.
            slug.push_str(&word[..word.floor_char_boundary(MOST_BYTES)]);
        } else if slug.len() + 1 + word.len() <= MOST_BYTES {
            slug.extend(["-", word]);
        } else {
            break;
        }
    }
    slug
}

/// Some file systems refuse the characters beyond Unicode's first plane.
fn is_portable(c: char) -> bool {
    (c.is_alphanumeric() || is_combining_mark(c)) && c <= '\u{ffff}'
}

/// A mask, or what looks like a key that the redactor missed. Cleaning a file by hand would not clean its name.
fn may_be_secret(word: &str) -> bool {
    let is_like_key = |run: &str| run.len() > 12 && run.contains(|c: char| c.is_ascii_digit());
    word.contains("[REDACTED:") || word.split(|c: char| !c.is_ascii()).any(is_like_key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_has_the_first_words_in_any_script() {
        for (title, wanted) in [
            ("Queue jobs in SQS", "queue-jobs-in-sqs"),
            ("Don't retry: one, two, three, four, five", "dont-retry-one-two-three-four"),
            ("../a\\b:c*d?\"<e>|f. ", "a-b-c-d-e-f"),
            ("Cafe\u{301} ﬁx Größe", "café-fix-größe"),
            ("Очередь задач в SQS", "очередь-задач-в-sqs"),
            ("कतार का प्रयोग", "कतार-का-प्रयोग"),
            ("ジョブのキューにはSQS2を使うことにしました", "ジョブのキューにはsqs2を使うこと"),
            ("Internationalisation notwithstanding incomprehensibilities go", "internationalisation-notwithstanding"),
            ("a\u{202e}b \u{1}c 𞤀", "a-b-c"),
            ("❤️ 🚀 ...", ""),
            ("Use [REDACTED:github_token] or Zq81-kfP3-77ab-x0 with OAuth2", "use-or-with-oauth2"),
        ] {
            assert_eq!(slug(title), wanted);
        }
    }
}
