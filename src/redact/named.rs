//! Values beside a keyword, in environment, config, flag, code and prose syntax.
//!
//! The name says how much proof is needed, and the value's form tells a literal from code.

use regex_automata::{Anchored, Input};

use super::pattern::{among, head, pattern, tail};
use super::{OVERLAP, Secret, has_digit, is_generated, is_placeholder, is_random};

/// How far a name or a value is read in order to judge it. This keeps the scan linear.
const WINDOW: usize = 200;

/// How far after a name a generated value may begin, whatever stands between.
const NEARBY: usize = 40;

/// Values that are types, keywords or the next word of a sentence.
pub(super) const ORDINARY: &str = "null nil none undefined true false yes no on off str string bytes int number bool boolean any \
    text varchar optional required secretstr self this await new async function lambda typeof not is the a an and or \
    to in if for of be was must should can will with from your my it that empty missing invalid incorrect wrong \
    expired unset set hidden redacted env write read inherit include omit same-origin";

const KEY_OWNERS: &str = "api access secret private auth signing encryption master license licence client account \
    app application admin service subscription consumer shared storage session deploy";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    /// Anything may be a password.
    Password,
    Credential,
    /// Only a random value is taken for a secret.
    Suggestive,
}

impl Name {
    pub(super) fn kind(self) -> &'static str {
        if self == Self::Password { "password" } else { "api_key" }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Assigned,
    Flag,
    /// A space, a comma or "is", which also join ordinary words.
    Loose,
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// `dbPassword`, `DB_PASSWORD` and `--db-password` all give `db`, `password`.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), '_');
    for letter in name.chars() {
        if letter.is_ascii_alphabetic() {
            if !previous.is_ascii_alphabetic() || previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
                words.push(String::new());
            }
            if let Some(word) = words.last_mut() {
                word.push(letter.to_ascii_lowercase());
            }
        }
        previous = letter;
    }
    words
}

pub(super) fn classify(name: &str) -> Option<Name> {
    let mut words = words(name);
    while words.len() > 1
        && words.pop_if(|word| among(word, "prod production dev test staging live value base b")).is_some()
    {}
    let (last, before) = words.split_last()?;
    let ends_with = |endings: &str| endings.split(' ').any(|ending| last.ends_with(ending));
    let owner = if last == "key" { before.last().map(String::as_str) } else { last.strip_suffix("key") };
    let is_suggestive = |word: &String| {
        among(
            word,
            "key keys auth authorization sig signature salt session sessionid cookie pat dsn pass pw jwt cred creds",
        ) || ["secret", "token", "passw", "credential", "apikey"].iter().any(|part| word.contains(part))
    };
    let is_ordinal = |word: &String| among(word, "first second last next one two single multi render compiler all");
    if ends_with("password passwd passphrase passcode pwd storepass keypass requirepass")
        || among(last, "pw psk mnemonic") && (last != "mnemonic" || is_upper_case(name))
        || last == "pass" && before.last().is_some_and(|word| !is_ordinal(word))
    {
        Some(Name::Password)
    } else if ends_with("secret token credential credentials") || owner.is_some_and(|owner| among(owner, KEY_OWNERS)) {
        Some(Name::Credential)
    } else {
        let is_public =
            |word: &String| among(word, "public pub cache idempotency primary foreign path file dir url name");
        let is_reference = last == "id" && before.last().is_some_and(|word| word == "session");
        (words.iter().any(is_suggestive) && !words.iter().any(is_public) && !is_reference).then_some(Name::Suggestive)
    }
}

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let keyword = pattern!(r"(?i)pass|pw|secret|token|key|cred|auth|sig|salt|session|cookie|_pat|dsn|jwt|psk|mnemonic");
    let links = pattern!(
        // A Kubernetes variable, a typed declaration, an assignment, an element.
        r#"["']?(?:,\s*|\s+)["']?[Vv]alue["']?[ \t]*[:=][ \t]*| <<< |: ?&?[A-Za-z]+ = |(?:\\*["'`]|&quot;)?\]?\*{0,2}[ \t]*(?::=|=>|\?=|=|:|：)(?:\*\* )?[ \t]*|>"#,
        r#"["']?,[ \t]*|[ \t]+(?:(?:is|to)(?: now)?:?[ \t]+)?"#,
    );
    let (bytes, mut from) = (text.as_bytes(), 0);
    while let Some(hit) = keyword.find(Input::new(text).range(from..)) {
        let start = hit.start() - bytes[from..hit.start()].iter().rev().take_while(|byte| is_name_byte(byte)).count();
        from = hit.end() + bytes[hit.end()..].iter().take_while(|byte| is_name_byte(byte)).count();
        let window = Input::new(text).range(from..text.len().min(from + WINDOW)).anchored(Anchored::Yes);
        let (name, before) = (tail(&text[start..from], WINDOW), &text[..start]);
        if before.ends_with("[REDACTED:") {
            continue;
        }
        found.extend(generated_after(name, text, from));
        found.extend(value_before(name, before));
        let Some(separator) = links.find(window) else { continue };
        let rest = &text[separator.end()..];
        let separator_text = &text[separator.range()];
        let link = match separator.pattern().as_usize() {
            0 if separator_text == ">" && !before.ends_with('<') => continue,
            0 if rest.starts_with(['=', ':']) => continue,
            0 => Link::Assigned,
            _ if name.starts_with('-') && !rest.starts_with('-') && !name.starts_with("--no-") => Link::Flag,
            // As in `getenv("DB_PASSWORD", "fallback")`, and unlike a list of names.
            _ if is_upper_case(name)
                && separator_text.contains(',')
                && before.ends_with("(\"") | before.ends_with("('") =>
            {
                Link::Assigned
            }
            _ => Link::Loose,
        };
        let Some(class) = classify(name) else { continue };
        // In `tests pass:` and `PASS:` the word is a test result.
        let is_key = || !tail(before, 40).trim_end_matches(' ').ends_with(char::is_alphanumeric);
        let is_setting = name == "PASS" && separator_text == "=" || name == "pass" && is_key();
        let class = if is_setting && link == Link::Assigned { Name::Credential } else { class };
        let setting = Setting { name, class, link, before, separator: separator_text };
        if let Some(range) = setting.secret_in(rest) {
            let range = separator.end() + range.start..separator.end() + range.end;
            from = from.max(text.floor_char_boundary(range.end.saturating_sub(OVERLAP)));
            found.push(Secret { range, kind: class.kind() });
        }
    }
}

/// A generated value soon after the name that ends at `from`: in a sentence, a table, a list or on the next line.
fn generated_after(name: &str, text: &str, from: usize) -> Option<Secret> {
    let is_value_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_+=-".contains(byte);
    let visible = &text.as_bytes()[from..text.len().min(from + WINDOW)];
    let mut start = from;
    for run in visible.split(|byte| !is_value_byte(byte)) {
        if start > from + NEARBY {
            break;
        }
        // After a slash it is part of a path.
        if run.len() >= 20 && is_generated(&text[start..start + run.len()]) && !text[..start].ends_with('/') {
            let names_secret = classify(name).is_some_and(|class| class != Name::Suggestive)
                || words(name).last().is_some_and(|last| among(last, "key keys tokens secrets authorization"));
            let rest = text[start..].bytes().take(20 * WINDOW);
            let end = start + rest.take_while(|byte| is_value_byte(byte) || *byte == b'/').count();
            return names_secret.then_some(Secret { range: start..end, kind: "api_key" });
        }
        start += run.len() + 1;
    }
    None
}

/// The value of a JSON or YAML pair that gives its name second.
fn value_before(name: &str, before: &str) -> Option<Secret> {
    let key = tail(before, 12).trim_end_matches(['"', '\'', '\\', ':', ' ']);
    if !["name", "Name", "key", "Key"].iter().any(|word| key.ends_with(word)) {
        return None;
    }
    let pair = pattern!(
        r#"(?i)value\\?": ?\\?"((?:[^"\\\n]|\\[^"])+)\\?",(?:\s|\\n)*\\?"\w*(?:name|key)\\?": ?\\?"\z"#,
        r#"- value: ["']?([^\r\n"']+)["']?\s+(?:name|key): ["']?\z"#,
    );
    let (class, mut groups) = (classify(name)?, pair.create_captures());
    pair.captures(Input::new(before).range(before.len().saturating_sub(2 * WINDOW)..), &mut groups);
    let range = groups.get_group(1)?.range();
    let setting = Setting { name, class, link: Link::Assigned, before, separator: ":" };
    setting.is_secret_literal(before.get(range.clone())?).then_some(Secret { range, kind: class.kind() })
}

/// Whether a name is written like an environment variable.
fn is_upper_case(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase())
}

struct Setting<'a> {
    name: &'a str,
    class: Name,
    link: Link,
    before: &'a str,
    separator: &'a str,
}

impl Setting<'_> {
    /// Where the secret lies in the text after the separator, if there is one.
    fn secret_in(&self, rest: &str) -> Option<std::ops::Range<usize>> {
        let prefix = usize::from(rest.starts_with(['b', 'r']) && rest[1..].starts_with(['"', '\'']));
        let quotes = [r#"\\\""#, r#"\\""#, "&quot;", "\\\"", "\"\"\"", "\"", "'", "`", "“"];
        if let Some(quote) = quotes.into_iter().find(|quote| rest[prefix..].starts_with(quote)) {
            let (start, closing) = (prefix + quote.len(), if quote == "“" { "”" } else { quote });
            let visible = head(&rest[start..], WINDOW);
            // In `input("Password: ")` the quote ends a string.
            let ends_string = visible.starts_with([')', ',', ';', ' ', '\n']);
            let is_secret = !ends_string && self.is_secret_literal(&visible[..quoted_length(visible, closing)]);
            return is_secret.then(|| start..start + quoted_length(&rest[start..], closing));
        }
        // A YAML block puts the value on the next line.
        let block = pattern!(r"\A[|>][+-]?\r?\n[ \t]+").find(head(rest, WINDOW)).map_or(0, |block| block.end());
        let rest = &rest[block..];
        let visible = head(rest, WINDOW);
        if !self.is_secret_word(&visible[..self.word_length(visible)], visible) {
            return None;
        }
        let starts_line =
            tail(self.before, 40).trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n');
        let is_phrase = self.class == Name::Password && self.link == Link::Assigned && starts_line
            // Mail providers show an app's password in groups of four letters.
            && (self.separator != "=" || pattern!(r"\A(?:[a-z]{4} ){3}[a-z]{4}$").is_match(visible));
        let length = if is_phrase { rest.find(['\n', '\r']).unwrap_or(rest.len()) } else { self.word_length(rest) };
        Some(block..block + length)
    }

    fn word_length(&self, rest: &str) -> usize {
        let enclosing = self.before.chars().next_back();
        let ends = |c: char| match c {
            '&' => matches!(enclosing, Some('?' | '&')),
            ';' => enclosing == Some(';'),
            _ => c.is_whitespace() || matches!(c, '"' | '\'' | '`'),
        };
        let word = &rest[..rest.find(ends).unwrap_or(rest.len())];
        word.split("</").next().unwrap_or(word).trim_end_matches([',', ';', ':', ')', '}', '.', '\\']).len()
    }

    fn is_secret_literal(&self, value: &str) -> bool {
        let names_variable =
            value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') && classify(value).is_some();
        let is_message = value.contains(' ') && words(value).iter().any(|word| word == "password");
        let is_label = (is_message || words(value) == words(self.name)) && !has_digit(value);
        match self.class {
            _ if is_placeholder(value) || names_variable || is_label || is_location(value) => false,
            Name::Password if self.link != Link::Loose || self.separator.contains("is") => true,
            Name::Credential if self.link != Link::Loose => {
                let is_lexical = self.name == "token" && !has_digit(value);
                value.len() >= if is_lexical { 16 } else { 6 }
            }
            _ => !value.contains(' ') && self.is_secret_word(value, value),
        }
    }

    /// `visible` is the word and what follows it.
    fn is_secret_word(&self, word: &str, visible: &str) -> bool {
        let path =
            &word[..word.find(|c: char| !c.is_ascii_alphanumeric() && !"_.:?!&*$->".contains(c)).unwrap_or(word.len())];
        let closing = match visible[path.len()..].chars().next() {
            Some('(') => Some(')'),
            Some('[') => Some(']'),
            Some('<') if !visible[path.len()..].starts_with("</") => Some('>'),
            _ => None,
        };
        let is_closed = |closing| is_balanced(&visible[path.len()..], closing) || word.len() == path.len() + 1;

        let is_call =
            closing.is_some_and(is_closed) && !(has_digit(word) && is_upper_case(self.name)) && !is_random(path);
        let is_structure = word.starts_with(['[', '{', '(']) && !has_digit(word);
        if is_call || is_structure || is_placeholder(word) || is_location(word) {
            return false;
        }
        if is_random(word) && !word.contains("://") {
            // A session's id is how people name it, and opens nothing.
            return !(self.class == Name::Suggestive && self.name.eq_ignore_ascii_case("session") && word.len() == 36);
        }
        // Letters picked at random make short words.
        let has_long_words = word.len() < 8 || word.len() * 2 >= words(word).len() * 7;
        let is_identifier = path == word && has_long_words && !has_digit(word) && !word.ends_with(['!', '$']);
        let is_code = self.separator.starts_with(' ') && !is_upper_case(self.name)
            || visible[word.len()..].starts_with([',', ')']);
        let is_variable = is_upper_case(self.name) && self.separator == "=" && !is_code;
        let is_reference = is_identifier
            && !(is_variable && self.class == Name::Password && classify(word).is_none())
            && (word.contains(['.', ':', '&', '*', '>'])
                || !is_upper_case(self.name) && words(word).last() == words(self.name).last()
                || self.link == Link::Assigned
                    && is_code
                    && (word.contains('_') || word.len() < 6 || is_camel_case(word)));
        match (self.class, self.link) {
            _ if is_reference || word.len() < 3 || among(&word.to_lowercase(), ORDINARY) => false,
            // As in `DB_PASSWORD_READONLY=`. Settings such as `PASSWORD_MIN_LENGTH=` have plainer values.
            (Name::Suggestive, _) => {
                self.separator == "="
                    && self.name.contains("PASSW")
                    && !self.name.contains("HASH")
                    && is_password_like(word)
            }
            (_, Link::Loose) => is_password_like(word),
            (Name::Password, _) => true,
            (Name::Credential, _) if is_identifier => {
                word.len() >= 16 || word.len() >= 6 && (is_upper_case(self.name) || self.name.contains('-'))
            }
            (Name::Credential, _) => {
                word.len() >= 6 && word.is_ascii() && (word.len() >= 10 || word.parse::<f64>().is_err())
            }
        }
    }
}

/// Whether the bracket that starts a text is closed in it. Later pairs of brackets do not close it.
fn is_balanced(text: &str, closing: char) -> bool {
    let (opening, mut depth) = (text.chars().next(), 0);
    text.chars().any(|c| {
        depth += i32::from(Some(c) == opening) - i32::from(c == closing);
        depth == 0
    })
}

/// Whether a word would be out of place in a sentence.
pub(super) fn is_password_like(word: &str) -> bool {
    word.len() >= 7 && has_digit(word) && word.contains(char::is_alphabetic) && !word.contains(['/', '=', ':'])
}

/// Whether a value reads like `userInput`: words of some length, with vowels in them.
fn is_camel_case(value: &str) -> bool {
    let words = words(value);
    let is_word = |word: &String| word.len() > 1 && word.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    words.len() > 1
        && words.iter().all(is_word)
        && !value.as_bytes().array_windows().any(|pair: &[u8; 2]| pair.iter().all(u8::is_ascii_uppercase))
}

/// Whether a value is the path of a file, as in `PWD=/home/me`.
fn is_location(value: &str) -> bool {
    let is_base64 = value.contains('+')
        || value.split('/').any(|part| is_random(part) && part.contains(|c: char| c.is_ascii_uppercase()))
        || is_random(value) && value.matches('/').count() < 4;
    !is_base64 && ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start))
}

/// The length of a string up to its closing quote, or to the end of the line.
fn quoted_length(text: &str, quote: &str) -> usize {
    let mut is_escaped = false;
    for (at, letter) in text.char_indices() {
        if letter == '\n' && quote != "\"\"\"" || !is_escaped && text[at..].starts_with(quote) {
            return at;
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    text.len()
}
