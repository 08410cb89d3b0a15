//! Judgements that depend on wording: what a prompt is for, and what a reply claims.

use super::closing::sentences;
use crate::agents::PROFILES;
use crate::redact::pattern::{among, head, pattern, tail};

const FAREWELL: &str = "thanks thank thx ty cheers bye goodbye exit quit q wq great perfect nice cool awesome \
    excellent danke merci gracias obrigado obrigada grazie bedankt tack спасибо 谢谢 謝謝 ありがとう ありがとうございます 감사합니다 고마워";
const ASSENT: &str = "yes y yep yeah yup ya ok okay k sure approved approve lgtm agreed confirm confirmed \
    correct proceed continue resume go ahead retry ja oui si sí sim да ок давай продолжай weiter continuer \
    continúa continua continuar dale vale tak evet 好 好的 是 是的 可以 继续 繼續 确认 はい 続けて お願いします 네 응 예 계속 진행 진행해 진행해줘 승인 \
    좋아";
/// Words that carry no objective of their own.
const FILLER: &str = "a an the and or then now so but just also please pls plz sorry you i we me us let lets s \
    ll m re d t can could would will do does on with to in for of is are was be all very much lot good fine \
    right sounds looks works worked work keep going carry try again next step where left off from up oh ah hmm \
    well alright done hi hello hey job bitte por favor";
/// In a prompt that says to go on, these and the agents' names only point at the work that there is.
const RESUMING: &str = "pick picking finish task work previous last earlier other session agent brief \
    handoff hotmem memory context what were doing working started stopped remaining unfinished things";
const POINTERS: &str = "it that this them those these both same";
/// Words that only say what to do with work that exists.
const DELIVERY: &str = "commit push pr merge ship open create make new another branch main changes change \
    everything fix apply implement plan run finish rest";

/// How a prompt bears on the objective before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// "Thanks", "exit".
    Farewell,
    /// "Yes", "continue".
    Assent,
    /// It makes sense only with what came before: "commit and push", "that did not work", "the second one".
    Steer,
    Objective,
}

fn names_agent(word: &str) -> bool {
    PROFILES.iter().flat_map(|profile| profile.title.split(' ')).any(|name| name.eq_ignore_ascii_case(word))
}

/// `was_asked` tells whether the agent's last words were a question.
pub(crate) fn intent(prompt: &str, was_asked: bool) -> Intent {
    let opening = head(prompt, 240).to_lowercase();
    let words = Vec::from_iter(opening.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    let has = |list| words.iter().any(|word| among(word, list));
    let resumes = has("continue resume proceed carry pick going left finish");
    let is_empty = |word: &str| {
        [FAREWELL, ASSENT, FILLER, POINTERS].iter().any(|list| among(word, list))
            || resumes && (among(word, RESUMING) || names_agent(word))
    };
    if prompt.len() < 240 && words.iter().all(|word| is_empty(word)) {
        let goes_on =
            has("yes continue proceed go ahead do keep next again resume carry pick finish") || prompt.ends_with('?');
        return if has(FAREWELL) && !goes_on { Intent::Farewell } else { Intent::Assent };
    }
    // Scripts without spaces have about one word to two characters.
    let weight = |word: &&str| word.chars().filter(|c| ('\u{2e80}'..'\u{ac00}').contains(c)).count().div_ceil(2).max(1);
    let content: usize =
        words.iter().copied().filter(|word| !is_empty(word) && !among(word, DELIVERY)).map(|word| weight(&word)).sum();
    let length: usize = words.iter().map(weight).sum();
    let is_command = prompt.starts_with('/') && !has("commit push pr ship");
    let is_short = prompt.len() < 240 && !is_command && (content == 0 || length == 1 || content == 1 && has(POINTERS));
    let is_choice = || {
        pattern!(r"\A(?:yes|yeah|yep|no|nope|sure|option|go with|the (?:first|second|third|last|former|latter)|\d|[a-d][.):,])\b").is_match(&opening)
    };
    let is_answer = was_asked && prompt.len() < 240 && !is_command && (length <= 2 || is_choice());
    let complaint = pattern!(
        r"\bstill (?:not|fail|broken|does|is|get|see|the same|happen)",
        r"\A(?:\w+,? ){0,2}(?:did|does)(?:n't|n’t|nt| not) work",
        r"\bsame (?:error|problem|issue)\b",
        // Asking how the work stands does not replace it.
        r"\A(?:\w+,? )?(?:what(?:'s|’s|s| is) (?:the (?:status|progress)|left|remaining)|where are we(?: at)?|how(?:'s|’s| is) it going)\W*\z",
    );
    if is_short || is_answer || complaint.is_match(head(&opening, 50)) { Intent::Steer } else { Intent::Objective }
}

/// Whether a prompt wants an answer more than a change.
pub(crate) fn seeks_answer(prompt: &str) -> bool {
    let asks = pattern!(
        r"(?i)\A(?:\w+,? )?(?:why|what|how|where|which|who|is|are|does|run|cd|check|verify|test|show|list|tell)\b",
        r"(?i)\b(?:review|explain|summari[sz]e|analy[sz]e|investigate|compare|audit)\b",
    );
    let requests = pattern!(r"(?i)\A(?:\w+,? )?(?:can|could|would|will) (?:you|we)\b");
    let also_changes = pattern!(r"(?i)(?:\band|\bthen|[,.?]) (?:fix|implement|repair|resolve|make (?:it|them) pass)\b");
    let opening = head(prompt, 120);
    (asks.is_match(opening) || prompt.ends_with(['?', '？']) && !requests.is_match(opening))
        && !also_changes.is_match(head(prompt, 400))
}

/// The sentence that says that checks pass, unless the message also admits a failure.
pub(crate) fn unqualified_claim(text: &str) -> Option<&str> {
    let claim = pattern!(
        r"(?i)\b(?:tests?|checks?|build|lint|suite|everything)\b.{0,30}\b(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)\b"
    );
    let admission = pattern!(r"(?i)\b(?:fails?|failed|could not|couldn't|couldn’t|not pass\w*|still failing|except)\b");
    sentences(tail(text, 8000)).find(|sentence| claim.is_match(sentence)).filter(|_| !admission.is_match(text))
}

/// The sentences in which the agent says that it chose something.
pub(crate) fn choices(text: &str) -> impl Iterator<Item = &str> {
    let choice = pattern!(r"\b(?:I|[Ww]e) (?:chose|decided|opted|went with)\b|\A[-* ]*Decision:");
    let text = if choice.is_match(text) || text.contains("Decision:") { text } else { "" };
    sentences(text).filter(|sentence| choice.is_match(sentence))
}

/// The part of a summary or an earlier brief that states the task.
pub(crate) fn task_in_summary(summary: &str) -> &str {
    let heading =
        pattern!(r"(?i)^[#*\d. ]*(?:primary request[\w ]*|goal|objective|current task)[:* ]*\s*").find(summary);
    let rest = heading.map_or_else(
        || summary.split_once('\n').map_or(summary, |(_, rest)| rest),
        |heading| &summary[heading.end()..],
    );
    let end = pattern!(r"\n\n(?:#+ |\d\. )").find(rest).filter(|_| heading.is_some());
    let task = rest[..end.map_or(rest.len(), |end| end.start())].trim();
    task.strip_prefix("> “").and_then(|quoted| quoted.rsplit_once('”')).map_or(task, |(goal, _)| goal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_are_told_apart_in_any_script() {
        let cases = [
            (Intent::Farewell, &["Thanks!", "exit", "ok thank you", "谢谢"][..]),
            (Intent::Assent, &["yes", "sorry, continue", "go ahead please", "继续", "да", "👍"]),
            (
                Intent::Steer,
                &[
                    "commit and push",
                    "fix it",
                    "that didn't work, see the log below",
                    "Implement the plan.",
                    "What's the status?",
                ],
            ),
            (
                Intent::Objective,
                &["fix tests", "Now add tests for it", "修复登录页面的错误", "/review 42", "why is CI slow?"],
            ),
        ];
        for (wanted, prompts) in cases {
            prompts.iter().for_each(|prompt| assert_eq!(intent(prompt, false), wanted, "{prompt}"));
        }
        assert_eq!(intent("the second one, with retries", true), Intent::Steer);
    }
}
