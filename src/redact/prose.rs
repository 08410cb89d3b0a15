//! Secrets that a sentence gives away, in many languages: a keyword, and near it a value that is no word.

use std::ops::Range;

use super::named::{ORDINARY, is_password_like};
use super::pattern::{among, head, pattern, tail};
use super::value::{Likeness, likeness};
use super::{Secret, has_digit, is_placeholder, is_random};

/// How far from a keyword its value is looked for, in bytes and in words.
const WINDOW: usize = 300;
const WORDS_AFTER: usize = 10;
const WORDS_BEFORE: usize = 4;

/// Words that lead up to a value.
const LINKS: &str = "is was be to as now with using and its it's use try pass ist lautet war als mit und est avec et \
    comme es con y como é com e è zijn met jest je är er adalah là";

/// Words that say something about a password, and so are none.
const DESCRIPTIONS: &str = "correct always already never still only also too very just often again either neither \
    longer shorter weaker stronger better secure insecure strong secret private public visible plaintext cleartext \
    simple unique random default different present absent unknown written hidden chosen forgotten broken stolen \
    something nothing whatever inside within behind before after between called mandatory necessary temporary \
    important sensitive enough itself than that this then when which what where at by as has have are its no one";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    Password,
    Login,
    Key,
}

/// A run of ASCII without the quotes and punctuation around it.
struct Word<'t> {
    text: &'t str,
    range: Range<usize>,
    /// Whether a link word, a sign or text in another script comes right before it.
    is_linked: bool,
    ends_sentence: bool,
}

fn words(text: &str, within: Range<usize>) -> Vec<Word<'_>> {
    let (mut words, mut from, mut is_linked) = (Vec::new(), within.start, false);
    for run in pattern!(r"[!-~]+").find_iter(regex_automata::Input::new(text).range(within)) {
        let (whole, gap) = (&text[run.range()], &text[from..run.start()]);
        from = run.end();
        let opened = whole.trim_start_matches(['"', '\'', '`', '(', '*', ':', '=', '\\', ',']);
        let word = opened.trim_end_matches(['"', '\'', '`', ')', '*', ':', '\\', ',', ';', '.', '?']);
        let start = run.end() - opened.len();
        is_linked |= !gap.is_ascii() || whole.starts_with([':', '=']);
        if word.contains(char::is_alphanumeric) {
            let ends_sentence = whole.ends_with(['.', '?', ';']);
            words.push(Word { text: word, range: start..start + word.len(), is_linked, ends_sentence });
            is_linked = whole.ends_with(':') || among(&word.to_lowercase(), LINKS);
        } else {
            is_linked |= among(whole, "- -> => / |");
        }
    }
    words
}

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let keyword = pattern!(
        concat!(
            r"(?i)\b(?:pass(?:word|phrase|code|wd)s?|pwd?|p/w|(?-i:PIN)|pin (?:is|code|number)|(?:my|card|door|sim) pin|(?:access|recovery|backup) code|mdp|mot de passe|clave|senha|palavra-passe|heslo",
            r"|parol[ae]|kata sandi|lozinka|(?:seed|recovery) phrase)\b|\bpass (?:is|for)\b|passwort|kennwort|wachtwoord",
            r"|contraseña|contrasenya|hasło|jelszó|lösenord|passord|adgangskode|kodeord|salasana|ifre(?:si|m|niz)?\b",
            r"|mật khẩu|(?iu:парол[ьяіеиюа]|κωδικός)|סיסמה|كلمة (?:المرور|السر)|رمز عبور|पासवर्ड|รหัสผ่าน",
            r"|密码|密碼|口令|パスワード|暗証番号|비밀번호|비번|암호",
        ),
        concat!(
            r"(?i)\b(?:log(?:ged|ging)?[ -]?(?:in|on|into)|sign(?:ed)?[ -]?in|credentials?|creds|user(?:name)?|account",
            r"|authenticate|zugang(?:sdaten)?|anmeld\w+|benutzer\w*|identifiants?|connexion|credenciales|usuario|acceso)\b",
            r"|(?iu:логин)|ログイン|账号|帳號|登录|로그인|계정",
        ),
        concat!(
            r"(?i)\b(?:secret|token|(?:api ?)?key|jeton|geheimnis|secreto|chave|chiave|sleutel|klucz)\b|schlüssel|\bclé",
            r"|(?iu:ключ|токен)|密钥|金鑰|令牌|トークン|キー|토큰",
        ),
    );
    for hit in keyword.find_iter(text) {
        let (before, after) = (&text[..hit.start()], &text[hit.end()..]);
        let topic = [Topic::Password, Topic::Login, Topic::Key][hit.pattern().as_usize()];
        let is_public =
            || pattern!(r"(?i)(?:public|cache|primary|foreign|idempotency|host|sort)[ -]\z").is_match(tail(before, 16));
        if before.ends_with("[REDACTED:") || after.starts_with(['/', '(', '[']) || topic == Topic::Key && is_public() {
            continue;
        }
        // A line that ends in a colon goes on in the next.
        let sentence = pattern!(r"\A(?:[^\n]*:[ \t]*\r?\n\s*(?:```\w*\s+)?)?[^\n]*").find(head(after, WINDOW));
        let visible = &after[..sentence.map_or(0, |sentence| sentence.end())];
        // In a brief, the citation after a quotation is no part of it.
        let visible = visible.split("” [").next().unwrap_or(visible);
        let following = words(text, hit.end()..hit.end() + visible.len());
        let kind = if topic == Topic::Key { "api_key" } else { "password" };
        let mut ranges = values_after(topic, &following);
        let line = tail(before, WINDOW).rsplit('\n').next().unwrap_or_default();
        ranges.extend(value_before(topic, &words(text, hit.start() - line.len()..hit.start())));
        if topic == Topic::Password {
            ranges.extend(plain_words(&text[hit.range()], &following));
        } else if topic == Topic::Key {
            ranges.extend(weak_key(before, &following));
        }
        found.extend(ranges.into_iter().map(|range| Secret { range, kind }));
    }
}

fn values_after(topic: Topic, words: &[Word<'_>]) -> Vec<Range<usize>> {
    let length = words.iter().position(|word| word.ends_sentence).map_or(words.len(), |last| last + 1);
    // As in "PIN for the front door: 4821". Elsewhere a number that far away is a count or a date.
    let number_reach =
        if words.first().is_some_and(|word| among(word.text, "for of to on für pour para")) { 7 } else { 2 };
    let value = |(index, word): (usize, &Word<'_>)| {
        let is_announced = word.is_linked || index == 0;
        // In `bob:secret` and `bob/secret` the second half counts.
        let pair = word
            .text
            .split_once([':', '/'])
            .filter(|_| topic != Topic::Key && is_announced && !has_password_symbols(word.text));
        let (text, score) = pair.map_or((word.text, likeness(word.text)), |(_, second)| (second, likeness(second)));
        let is_number = (4..=12).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_secret = match topic {
            _ if is_placeholder(text) => false,
            Topic::Password if is_announced => {
                score >= Likeness::Possible || has_password_symbols(text) || is_number && index < number_reach
            }
            Topic::Password => score >= Likeness::Likely,
            Topic::Login => score >= Likeness::Likely && (word.is_linked && index > 0 || pair.is_some()),
            Topic::Key => is_announced && index < 6 && (is_token(text) || score == Likeness::Strong),
        };
        is_secret.then(|| word.range.end - text.len()..word.range.end)
    };
    words.iter().take(length.min(WORDS_AFTER)).enumerate().filter_map(value).collect()
}

/// As in "the key is sunflower99". "Key" has many meanings, so the value must directly follow the verb,
/// and have letters and digits in one run, unlike a name in code.
fn weak_key(before: &str, words: &[Word<'_>]) -> Option<Range<usize>> {
    let has_purpose = among(words.first()?.text, "for to of");
    let mut clause = words.iter().take(if has_purpose { 5 } else { 1 }).take_while(|word| !word.ends_sentence);
    let verb = clause.position(|word| among(word.text, "is was ist lautet est es"))?;
    let value = words[verb + 1..].iter().find(|word| !among(word.text, "now still just"))?;
    let is_data_key = pattern!(
        r"(?i)\b(?:partition|lookup|map|dict(?:ionary)?|json|yaml|object|row|join|unique|index|translation|shortcut)[ -]\z"
    );
    let is_secret = is_password_like(value.text)
        && !value.text.contains(['_', '-', '.', '+'])
        && likeness(value.text) >= Likeness::Possible
        && !is_data_key.is_match(tail(before, 16));
    is_secret.then(|| value.range.clone())
}

fn is_token(word: &str) -> bool {
    is_random(word) && has_digit(word) && pattern!(r"\A[\w+-]*/?[\w+-]*=*\z").is_match(word)
}

/// Whether a word with the signs of a path or of code has too many others to be either.
fn has_password_symbols(word: &str) -> bool {
    pattern!(r"\w[!@#%^&*]").is_match(word)
        && has_digit(word)
        && !word.contains(['.', '(', '{', '"', '?'])
        && word.len() >= 8
}

/// As in "use X as the password".
fn value_before(topic: Topic, words: &[Word<'_>]) -> Option<Range<usize>> {
    let mut pairs = words.array_windows().rev().take(WORDS_BEFORE).take_while(|[value, _]| !value.ends_sentence);
    let is_named = |[value, link]: &&[Word<'_>; 2]| {
        let is_value = match topic {
            Topic::Password => likeness(value.text) >= Likeness::Likely,
            Topic::Login => false,
            Topic::Key => link.text != "for" && (is_token(value.text) || likeness(value.text) == Likeness::Strong),
        };
        is_value && among(link.text, "is was as for ist als est comme es como")
    };
    pairs.find(is_named).map(|[value, _]| value.range.clone())
}

/// As in "the password is swordfish", or a phrase of such words. Only English is known well enough for this.
fn plain_words(keyword: &str, words: &[Word<'_>]) -> Option<Range<usize>> {
    let has_purpose = words.first().is_some_and(|word| word.text == "for");
    let verb = words.iter().take(if has_purpose { 5 } else { 1 }).position(|word| word.text == "is")?;
    let is_plain = |word: &Word<'_>| {
        pattern!(r"\A[A-Za-z][A-Za-z!-]{2,}\z").is_match(word.text) && !among(&word.text.to_lowercase(), ORDINARY)
    };
    let describes = |word: &Word<'_>| {
        among(word.text, DESCRIPTIONS)
            || pattern!(r"(?:ed|ing|[ai]ble|ive|al|ly|ous|less|[ae]nt)\z").is_match(word.text)
    };
    let rest = &words[verb + 1..];
    let clause = rest.iter().position(|word| word.ends_sentence).map_or(rest.len(), |last| last + 1);
    let phrase = &rest[..rest[..clause].iter().take_while(|word| is_plain(word)).count()];
    let (first, last) =
        (phrase.first().filter(|first| first.range.start <= words[verb].range.end + 2)?, phrase.last()?);
    if phrase.len() >= 4 && phrase.iter().filter(|word| describes(word)).count() * 4 <= phrase.len() {
        return Some(first.range.start..last.range.end);
    }
    let is_password = keyword.to_lowercase().starts_with("pass") || keyword.eq_ignore_ascii_case("pw");
    (is_password && first.text.len() >= 6 && !describes(first)).then(|| first.range.clone())
}
