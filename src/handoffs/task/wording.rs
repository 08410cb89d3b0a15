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
    /// It makes sense only with what came before: "commit and push", "yes, and test it", "no, use a queue".
    Steer,
    /// It goes on with work that it names: "continue with the cart fix".
    Resumption,
    /// It takes the last prompt back: "ignore that, I meant".
    Retraction,
    /// Pasted output, with few words of the user's.
    Output,
    Objective,
}

fn names_agent(word: &str) -> bool {
    PROFILES.iter().flat_map(|profile| profile.agent.name().split('-')).any(|name| name.eq_ignore_ascii_case(word))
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
    let is_answer = was_asked && prompt.len() < 240 && !is_command && (length <= 2 || is_choice(prompt));
    let complaint = pattern!(
        r"\bstill (?:not|fail|broken|does|is|get|see|the same|happen)",
        r"\A(?:\w+,? ){0,2}(?:did|does)(?:n't|n’t|nt| not) work",
        r"\bsame (?:error|problem|issue)\b",
        // Asking how the work stands does not replace it.
        r"\A(?:\w+,? )?(?:what(?:'s|’s|s| is) (?:the (?:status|progress)|left|remaining)|where are we(?: at)?|how(?:'s|’s| is) it going)\W*\z",
    );
    // A go-ahead or a correction is known by how it opens, whatever it adds.
    let replies = pattern!(
        r"\A(?:\w+\W+)?(?:yes|yeah|yep|yup|sure|agreed|approved|lgtm|nope|instead|go ahead|go for it|do (?:it|that|this|so)|(?:sounds|looks) (?:good|right|great|fine))\b",
        r"\A(?:(?:or|oh|ah|hm+|ok|okay)\W+)?(?:no|wait|stop|actually|wrong|sorry|ja|nein|oui|non|sim)\s*(?:[,.!:;-]|\z)",
        r"\A(?:\w+\W+)?(?:but|not (?:that|like|quite|what)|that(?:'s|’s| is) (?:not|wrong)|i meant?|i said|you (?:forgot|missed|broke|didn))\b",
        r"\A(?:sí|não|да|нет)[,.! ]|\A(?:はい|いいえ|いや|違|好的|是的|不对|不是|네[,. ]|아니)",
    );
    let retracts = pattern!(
        r"\A(?:\w+\W+)?(?:ignore|disregard|scratch|forget) (?:that\s*[,.:;!-]|(?:the|my) (?:last|previous) (?:message|prompt|request))",
    );
    match resumed_subject(&opening) {
        _ if is_command => Intent::Objective,
        _ if retracts.is_match(&opening) => Intent::Retraction,
        Some(subject) if !subject.is_empty() => Intent::Resumption,
        Some(_) => Intent::Steer,
        None if is_short || is_answer || complaint.is_match(head(&opening, 50)) => Intent::Steer,
        None if replies.is_match(&opening) => Intent::Steer,
        None if is_output(prompt) => Intent::Output,
        None => Intent::Objective,
    }
}

/// Whether a prompt says to commit, push or the like.
pub(super) fn asks_to_deliver(prompt: &str) -> bool {
    pattern!(r"(?i)\b(?:commit|push|PR|pull request|merge|ship)\b").is_match(head(prompt, 240))
}

fn is_choice(prompt: &str) -> bool {
    pattern!(r"(?i)\A(?:yes|yeah|yep|no|nope|sure|option|go with|the (?:first|second|third|last|former|latter)|\d|[a-d][.):,])\b")
        .is_match(prompt)
}

/// Whether a prompt that follows a question answers it, and so makes a decision.
pub(super) fn decides(question: &str, prompt: &str, intent: Intent) -> bool {
    let is_chore = pattern!(r"(?i)\b(?:commit|push|PR|pull request|continue|keep going|anything else|next)\b");
    let offers_choice = pattern!(r"(?i)\b(?:which|what|where|how|or)\b").is_match(question) || !question.is_ascii();
    let says_yes = intent == Intent::Assent && !asks_to_resume(prompt);
    let picks = offers_choice && intent == Intent::Steer && prompt.len() < 240 && !seeks_answer(prompt);
    !is_chore.is_match(question) && (says_yes || picks || is_choice(prompt))
}

/// Whether a prompt opens by telling the agent to go on.
pub(crate) fn asks_to_resume(prompt: &str) -> bool {
    resumed_subject(&head(prompt, 240).to_lowercase()).is_some()
}

/// If a prompt in lower case tells the agent to go on, the words that name with what.
pub(crate) fn resumed_subject(opening: &str) -> Option<String> {
    let verb = pattern!(
        r"\A(?:[\w']+\W+){0,3}?(?:continue|resume|proceed|carry on|keep (?:going|working)|go on|pick (?:\w+ )?up|back to|finish)\b"
    );
    let found = verb.find(opening)?;
    let lead = opening[..found.end()].split(|c: char| !c.is_alphanumeric()).rev().skip(2);
    let verb_words = "continue resume proceed carry keep go pick back get finish";
    if lead
        .filter(|word| !word.is_empty())
        .any(|word| ![ASSENT, FAREWELL, FILLER, verb_words].iter().any(|list| among(word, list)))
    {
        return None;
    }
    let rest = &opening[found.end()..];
    let clause = pattern!(r"[,.;:!\n]|\b(?:and|until|till|but|then|from|where|without|as|please)\b").find(rest);
    let words = rest[..clause.map_or(rest.len(), |end| end.start())].split(|c: char| !c.is_alphanumeric());
    let is_empty = |word: &&str| [FILLER, POINTERS, RESUMING, DELIVERY].iter().any(|list| among(word, list));
    Some(Vec::from_iter(words.filter(|word| !word.is_empty() && !is_empty(word) && !names_agent(word))).join(" "))
}

/// Whether a prompt is mostly what some program printed.
fn is_output(prompt: &str) -> bool {
    let printed = pattern!(
        r"^\s*(?:Traceback|File \x22|at \S+|\w*(?:Error|Exception)\b[:\[]|error[:\[]|warning:|panic:|fatal:|FAIL|ERROR|WARN|INFO|npm |E  |[$>] |❯ |\[?\d{4}-\d\d-\d\d|\[?\d\d:\d\d:\d\d)",
        r"\.\w+:\d+|\bexit (?:code|status)\b|[=-]{5}",
    );
    let lines = Vec::from_iter(head(prompt, 4000).lines().filter(|line| !line.trim().is_empty()));
    let count = lines.iter().filter(|line| printed.is_match(line)).count();
    lines.len() >= 3 && 3 * count >= lines.len()
        || lines.first().is_some_and(|first| printed.find(first).is_some_and(|found| found.start() == 0))
}

/// Whether a prompt leans on what came before it, with a word such as "it" or "also".
pub(super) fn refers_back(prompt: &str) -> bool {
    pattern!(
        r"(?i)\b(?:it|that|this|these|those|them|both|same|again|also|too|above|the (?:plan|fix|rest|others?|first|second|last))\b",
        r"(?i)\A(?:and|so|then|ok|okay|go with|option|\d)\b",
        r"それ|これ|その|この|这个|那个|上面|그거|이거|это",
    )
    .is_match(head(prompt, 160))
}

/// Whether a prompt tells the agent to leave the code alone.
pub(super) fn forbids_change(prompt: &str) -> bool {
    pattern!(
        r"(?i)\b(?:only|just) (?:explain|answer|tell me|report|investigate|diagnose|review)\b",
        r"(?i)\b(?:do not|don(?:'|’)?t|without) (?:chang|edit|modif|fix|touch|implement|mak|writ)\w* (?:anything|(?:it|this|that) yet|any (?:code|files?|changes?|edits?)|code|changes)\b",
        r"(?i)\bno (?:code )?(?:changes|edits)(?: yet| please|[.,!]|\z)",
    )
    .is_match(head(prompt, 2000))
}

/// The sentences in which the user sets a rule that outlasts the request, or lifts one.
pub(crate) fn standing_rules(prompt: &str) -> impl Iterator<Item = &str> {
    let rule = pattern!(
        r"(?i)(?:\A\W*|[:;,] |\b(?:please|you (?:should|must)) )(?:never|always|do not ever|don(?:'|’)t ever) (?:[a-z]*(?:[a-ce-rt-z]|ss|[^e]d))\b",
        r"(?i)\b(?:from now on|going forward|(?:as a|one|general|house) rule|you (?:may|can) now|no longer (?:need|have) to)\b",
        r"(?i)\A(?:niemals|ab jetzt|ne jamais|désormais|nunca|a partir de (?:ahora|agora))\b|\A(?:Никогда не|Всегда) ",
        r"今後は|絶対に.*(?:ないで|ないこと)|永远不要|以后(?:都|不要|请)|앞으로는|절대 .*(?:마세요|말아)",
    );
    // A long prompt is a specification, whose rules are for its own task.
    let prompt = if prompt.len() < 1500 { prompt } else { "" };
    sentences(prompt).filter(|sentence| {
        rule.is_match(sentence) && !sentence.ends_with('?') && !sentence.to_lowercase().contains("never mind")
    })
}

/// The sentences in which the user settles on something.
pub(crate) fn user_choices(prompt: &str) -> impl Iterator<Item = &str> {
    let choice = pattern!(
        r"(?i)\b(?:I|we)(?: have|'ve|’ve)? (?:chose|chosen|decided|opted|went with|settled on|agreed (?:on|to))\b|\A[-* ]*Decision:",
        r"(?i)\b(?:let(?:'|’)?s|we(?:'ll|’ll| will)|I(?:'d|’d|'ll|’ll| would| will)|we(?:'re|’re| are))(?: just)? (?:go(?:ing)? (?:with|for)|stick(?:ing)? (?:with|to)|stay(?:ing)? (?:with|on)|switch(?:ing)? to|standardi[sz]e on|us(?:e|ing))\b",
        r"(?i)\A(?:\w+,? )?(?:go|stick) with\b|\A(?:\w+,? )?use .* instead\b",
    );
    sentences(head(prompt, 4000)).filter(|sentence| choice.is_match(sentence) && !sentence.ends_with('?'))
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
        || forbids_change(prompt)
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
                    "yes, build it on a fresh branch and write the tests first",
                    "No, use exponential backoff and add no dependency",
                    "just keep going until every report is ported",
                    "continue, and add a test for the refund path",
                    "はい、テストも追加してください",
                ],
            ),
            (Intent::Resumption, &["continue with the cart fix", "let's get back to the login limiter"]),
            (Intent::Retraction, &["ignore my last message, port the invoices first"]),
            (Intent::Output, &["TypeError: total is not a function\n  at cart.js:12\n  at main.js:3"]),
            (
                Intent::Objective,
                &[
                    "fix tests",
                    "Now add tests for it",
                    "修复登录页面的错误",
                    "/review 42",
                    "why is CI slow?",
                    "Make uploads resume after a crash",
                ],
            ),
        ];
        for (wanted, prompts) in cases {
            prompts.iter().for_each(|prompt| assert_eq!(intent(prompt, false), wanted, "{prompt}"));
        }
        assert_eq!(intent("the second one, with retries", true), Intent::Steer);
    }

    #[test]
    fn a_standing_rule_is_an_order_and_not_a_complaint() {
        for rule in ["Never push to main.", "Good. From now on, squash commits", "One thing: always run the linter"] {
            assert_eq!(standing_rules(rule).count(), 1, "{rule}");
        }
        for other in ["It always fails on CI.", "Hm, never worked for me", "never mind", "Do we always run it?"] {
            assert_eq!(standing_rules(other).count(), 0, "{other}");
        }
    }
}
