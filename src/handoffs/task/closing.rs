//! How the agent closed its turn: with the work done, with work left, or with a question.

use crate::redact::pattern::{pattern, tail};

/// What the agent's last words say of the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closing<'a> {
    Finished,
    /// The sentence that says what is left.
    Unfinished(&'a str),
    /// The sentence that asks something of the user.
    Asking(&'a str),
    /// The sentence that says what else is awaited.
    Waiting(&'a str),
}

pub(super) fn sentences(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let lines = text.lines().filter(|line| !line.starts_with("::"));
    let sentences = lines.flat_map(|line| line.rsplit(". ").collect::<Vec<_>>().into_iter().rev());
    sentences
        .map(|sentence| sentence.trim().trim_matches('*'))
        .filter(|sentence| sentence.chars().any(char::is_alphabetic))
}

/// The question that a message ends on, perhaps above a list of choices.
pub(super) fn question(text: &str) -> Option<&str> {
    let is_question = |sentence: &&str| sentence.ends_with(['?', '？']);
    let is_choice = |line: &&str| pattern!(r"\A(?:[-*] |•|\**(?:\d|[A-Da-d])[.)])").is_match(line.trim_start());
    let lines = tail(text, 1200).lines().rev().filter(|line| !is_choice(line) || is_question(line));
    lines.flat_map(|line| sentences(line).rev()).take(2).find(is_question)
}

/// `seeks_answer` tells whether the user wanted an answer more than a change.
pub(crate) fn read(text: &str, has_edits: bool, seeks_answer: bool) -> Closing<'_> {
    if text.contains("<proposed_plan>") {
        return Closing::Asking("Is the proposed plan accepted?");
    }
    let last = || sentences(tail(text, 700)).rev().take(3);
    let has_delivered = has_edits || seeks_answer;
    if let Some(sentence) = last().find(|sentence| waits(sentence)) {
        let is_for_user = pattern!(r"(?i)\b(?:you|your|please|me)\b").is_match(sentence);
        return if is_for_user { Closing::Asking(sentence) } else { Closing::Waiting(sentence) };
    }
    if let Some(question) = question(text).filter(|question| needs_answer(question, has_delivered)) {
        return Closing::Asking(question);
    }
    // In an answer, what is missing or broken is a finding.
    let is_report = seeks_answer && !has_edits;
    let is_irrelevant = |sentence: &str| {
        pattern!(r"(?i)if you|unrelated|pre-?existing|out of scope|optional|\b(?:none|nothing|no more|no work)\b")
            .is_match(sentence)
    };
    let announced = last().filter(|sentence| announces_step(sentence));
    let admitted = sentences(tail(text, 3000)).rev();
    let admitted = admitted.filter(|sentence| gives_up(sentence) || !is_report && reports_gap(sentence));
    announced.chain(admitted).find(|sentence| !is_irrelevant(sentence)).map_or(Closing::Finished, Closing::Unfinished)
}

fn waits(sentence: &str) -> bool {
    pattern!(
        r"(?i)(?:\b(?:I'm|I’m|I am|we're|we are|still)|\A(?:now|currently))(?: now| currently)? (?:waiting|blocked)\b",
        r"(?i)\A(?:waiting (?:for|on)|awaiting|blocked (?:on|by))\b",
        r"(?i)\bI(?:'ll|’ll| will) (?:wait|need you)\b",
        r"(?i)\bI need (?:you to|your)\b",
        r"(?i)\b(?:cannot|can't|can’t) (?:proceed|continue)\b",
        r"(?i)\Aplease (?:provide|confirm|clarify|choose|approve|share|paste|tell me|specify)\b",
        r"(?i)\bbefore I (?:can )?(?:proceed|continue|start)",
        r"(?i)\A(?:once you|when you|tell me|let me know (?:wh|how)|send me|give me).*\bI(?:'ll|’ll| will| can) (?:finish|continue|proceed|complete|implement)",
        r"대기 중|기다리고 있|기다리겠|正在等待|等待您|等待你|待機中|待っています|(?i:ich warte auf|j'attends|estoy esperando|aguardando)|(?:Ж|ж)ду ",
    )
    .is_match(sentence)
}

/// Whether the agent announces a step that it then did not take.
fn announces_step(sentence: &str) -> bool {
    pattern!(
        r"(?i)\A(?:next|now|first),? I(?:'ll|’ll| will)\b",
        r"(?i)\AI(?:'ll|’ll| will) (?:now|next|first|continue|start|begin)\b",
        r"(?i)\AI(?:'m|’m| am) (?:now )?(?:going|about) to\b",
        r"(?i)\A(?:next up|up next)\b",
        r"(?i)\A(?:now,? )?let me (?:now )?(?:run|check|fix|look|read|add|update|try|start|write|verify|see)\b",
    )
    .is_match(sentence)
}

/// Whether the agent says that it did not get through its own work.
fn gives_up(sentence: &str) -> bool {
    pattern!(
        r"(?i)\b(?:I|we)(?: have not| haven't| haven’t|'ve not| did not| didn't| didn’t) (?:yet )?(?:writ|implement|add|finish|fix|start|done|updat|complet|wir|migrat|got|touch|convert|port|handl|chang|remov)\w* .*\byet\b",
        r"(?i)\b(?:I|we)(?: have not| haven't| haven’t) yet (?:writ|implement|add|finish|fix|start|updat|complet)",
        r"(?i)\bI still (?:need|have) to\b",
        r"(?i)\A(?:(?:I|we)(?:'m|’m| am|'re|’re| are) )?not (?:yet |quite |fully )?(?:done|finished|complete)(?: yet)?(?:\W*\z|[,:;]| with\b)",
        r"(?i)\A\W*(?:(?:I|we)(?:'m|’m| am|'re|’re| are) )?(?:about |only |still )?(?:half-?way|part-?way|WIP|work in progress)\b",
        r"(?i)\bI (?:could not|couldn(?:'|’)t|cannot|can(?:'|’)t|was unable to|am unable to|was(?: not|n't|n’t) able to|did(?: not|n't|n’t) manage to) (?:finish|fix|resolve|implement|edit|modify|apply|complete (?:th|it)|get .* (?:to pass|to work|working|passing))",
        r"(?i)\bI(?: have|'ve|’ve)? (?:stopped (?:here|at|before|after|short)|(?:ran|run) out of)\b",
    )
    .is_match(sentence)
}

/// Whether a sentence or a heading says that part of the work is missing or broken.
fn reports_gap(sentence: &str) -> bool {
    pattern!(
        r"(?i)\A[#*\- ]*(?:remaining(?: work| tasks)?|still (?:to ?do|missing|remaining)|left to do|not (?:yet )?(?:done|implemented|finished)(?: yet)?|what(?:'s|’s| is) left|unfinished)\**(?::|\z)",
        r"(?i)\b(?:is|are)(?: not|n't|n’t) (?:yet )?(?:finished|done|complete|started)(?: yet)?\.?\z",
        r"(?i)\b(?:is|are|has|have)(?: not|n't|n’t) (?:yet (?:been )?(?:implemented|written|finished)|(?:been )?(?:implemented|written|finished|wired(?: up| in)?) yet)\b",
        r"(?i)\b(?:is|are) still (?:to (?:do|be (?:done|written|implemented))|failing|broken|a stub|stubs|unfinished|incomplete)\b",
        r"(?i)\b(?:bug|problem|crash) (?:is still there|persists)\b",
        r"(?i)\bwe still (?:need|have) to\b|\bstill needs? (?:to be \w+|\w+ing\b|work\b)|\bremains? to be (?:done|written|\w+ed)\b",
        r"(?i)\b(?:more|work) (?:is |are )?(?:still )?left to do\b",
        r"(?i)\bthis is (?:only )?a partial\b|\b(?:only|is) part(?:ial)?ly (?:done|implemented|complete|fixed)\b",
        r"(?i)\bfehl(?:t|en) noch\b|\bnoch nicht (?:implementiert|umgesetzt|fertig)",
        r"(?i)\bil reste à |\bpas encore (?:implément|termin)",
        r"(?i)\b(?:falta|queda por) (?:implementar|hacer|fazer|terminar)|(?:aún|todavía|ainda) (?:no|não) (?:está|foi|he) (?:implementad|terminad)",
        r"сталось (?:реализовать|сделать|добавить)|ещ(?:е|ё) не (?:реализован|готов|закончен)",
        r"(?:尚未|还没有?|還沒有?)(?:实现|實現|完成)|まだ.{0,30}(?:実装|完了)(?:し|でき|され)てい(?:ません|ない)|아직.{0,30}(?:구현|완료)(?:하|되)지 (?:않|못)",
    )
    .is_match(sentence)
}

/// Whether the work waits for the answer. `has_delivered` tells whether the turn has something to show.
fn needs_answer(question: &str, has_delivered: bool) -> bool {
    let is_about_more =
        pattern!(r"(?i)\bnext\W*\z|anything else|\b(?:commit|push|PR|pull request)\b").is_match(question);
    let is_open = pattern!(
        r"(?i)\A\W*(?:which|what|where|how) .*\b(?:should|shall|prefer|want)\b",
        r"(?i)(?:(?:should|shall|may|can) I|me to) (?:continue|keep going|move on|proceed (?:with|to) (?:the )?(?:rest|remaining|next|step|phase))",
        r"(?i)\bready (?:for|to \w+(?: \w+)?) (?:step|phase|part) \d",
    );
    let asks = pattern!(
        r"(?i)\b(?:which|how (?:should|would|do))\b",
        r"(?i)(?:should|shall|may|can) I (?:proceed|go ahead)",
        r"(?i)(?:could|can) you\b",
    );
    let offers = pattern!(
        r"(?i)want (?:me )?to|would you like|(?:should|shall) I\b",
        r"(?i)anything else|what(?:'s|’s| is)? next|make sense|help\b",
    );
    match (asks.is_match(question), offers.is_match(question)) {
        _ if is_open.is_match(question) && !is_about_more => true,
        (true, false) => true,
        (false, true) => false,
        _ => !has_delivered,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_summaries_and_asides_close_the_work() {
        for text in [
            "Done:\n1. Add a flag\n2. Fix the docs\n\nWant me to commit?",
            "Fixed. I haven't committed yet.",
            "Done. What should I do next?",
            "Remaining work: none.",
            "Nothing still needs to be changed.",
            "A job that fails halfway is now retried.",
            "The job is now waiting on the queue instead of polling.",
            "The tests that were still failing now pass.",
            "One unrelated test is still failing.",
        ] {
            assert_eq!(read(text, true, false), Closing::Finished, "{text}");
        }
    }

    #[test]
    fn a_question_that_the_work_depends_on_holds_it_back() {
        for text in [
            "I see two ways. Which do you prefer?\n1. Percent. It is simple.\n2. Fixed\n3. Both",
            "The model is in. Which currency should I use?",
            "The model is in. Shall I continue with the API?",
            "Once you add the key, I can finish the integration.",
        ] {
            assert!(matches!(read(text, true, false), Closing::Asking(_)), "{text}");
        }
    }

    #[test]
    fn work_that_is_said_to_be_left_is_found_anywhere_in_the_reply() {
        for text in [
            "Parser done. I still need to wire it in.",
            "Added the model.\n\n**Remaining work:**\n- API\n- UI\n- docs\n- migration",
            "Refunds are not implemented yet.\n\nFiles:\n- a\n- b\n- c",
            "I wasn't able to get the migration working.",
            "I'm not done yet.",
            "Did a step. Not finished yet.",
            "The index still needs to be rebuilt.",
            "Halfway there: 2 of 4 handlers are converted.",
            "Changed the parser. Next up is the CLI.",
            "I have not touched the tests yet.",
            "I'll start by reading the cart module.",
            "Das Modell steht. Die API fehlt noch.",
            "模型已完成，接口尚未实现。",
        ] {
            assert!(matches!(read(text, true, false), Closing::Unfinished(_)), "{text}");
        }
        assert_eq!(read("Refunds are not implemented yet.", false, true), Closing::Finished);
    }
}
