//! Splits a command line into its simple commands. Nothing is expanded or run.

/// What follows a simple command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    And,
    Or,
    Pipe,
    Background,
    /// A semicolon, a line break, a bracket or the end.
    Then,
}

#[derive(Debug)]
pub(crate) struct Simple {
    pub(crate) words: Vec<String>,
    /// The files that its output is sent to.
    pub(super) writes: Vec<String>,
    pub(super) operator: Operator,
    /// How many round brackets or backticks are open around it.
    pub(super) depth: usize,
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Simple>,
    words: Vec<String>,
    writes: Vec<String>,
    word: String,
    depth: usize,
    in_backticks: bool,
    /// The operator that the next word belongs to.
    redirect: Option<&'static str>,
    /// The words that end the here-documents of this line.
    terminators: Vec<String>,
}

impl Splitter {
    fn end_word(&mut self) {
        if !self.word.is_empty() {
            let word = std::mem::take(&mut self.word);
            match self.redirect.take() {
                None => self.words.push(word),
                Some("<<" | "<<-") => self.terminators.push(word),
                Some(">" | ">>" | "&>") => self.writes.push(word),
                Some(_) => {}
            }
        }
    }

    fn end_command(&mut self, operator: Operator) {
        self.end_word();
        let (words, writes) = (std::mem::take(&mut self.words), std::mem::take(&mut self.writes));
        let only_closes = matches!(words.as_slice(), [word] if matches!(word.as_str(), "done" | "fi" | "}"));
        match self.commands.last_mut() {
            // What follows a group applies to the group's last command.
            Some(last) if words.is_empty() || only_closes => {
                last.operator = if last.operator == Operator::Then { operator } else { last.operator };
                last.writes.extend(writes);
            }
            _ => self.commands.push(Simple { words, writes, operator, depth: self.depth }),
        }
    }
}

pub(crate) fn split(line: &str) -> Vec<Simple> {
    const REDIRECTS: [&str; 8] = ["<<<", "<<-", "<<", ">>", ">&", "&>", ">", "<"];
    let (mut splitter, mut rest) = (Splitter::default(), line);
    while let Some(first) = rest.chars().next() {
        if matches!(first, '<' | '>' | '&')
            && let Some(operator) = REDIRECTS.into_iter().find(|operator| rest.starts_with(operator))
        {
            if matches!(splitter.word.as_str(), "1" | "2") {
                splitter.word.clear();
            }
            splitter.end_word();
            (splitter.redirect, rest) = (Some(operator), &rest[operator.len()..]);
            continue;
        }
        rest = &rest[first.len_utf8()..];
        match first {
            '\'' | '"' => {
                let mut is_escaped = false;
                let closes = |c: char| {
                    !std::mem::replace(&mut is_escaped, false) && {
                        is_escaped = c == '\\' && first == '"';
                        c == first
                    }
                };
                let end = rest.find(closes).unwrap_or(rest.len());
                splitter.word.push_str(&rest[..end]);
                rest = rest.get(end + 1..).unwrap_or_default();
            }
            '\\' if rest.starts_with(['\n', ' ', '"', '\'', ';', '(', ')', '|', '&']) => {
                splitter.word.push_str(rest[..1].trim_matches('\n'));
                rest = &rest[1..];
            }
            '#' if splitter.word.is_empty() => rest = &rest[rest.find('\n').unwrap_or(rest.len())..],
            '&' | '|' if rest.starts_with(first) => {
                splitter.end_command(if first == '&' { Operator::And } else { Operator::Or });
                rest = &rest[1..];
            }
            '|' => splitter.end_command(Operator::Pipe),
            '&' => splitter.end_command(Operator::Background),
            ';' => splitter.end_command(Operator::Then),
            '(' | ')' | '`' => {
                splitter.in_backticks ^= first == '`';
                let opens = first == '(' || first == '`' && splitter.in_backticks;
                // A backtick is read as `$(`.
                if opens && first == '`' {
                    splitter.word.push('$');
                }
                splitter.end_command(Operator::Then);
                splitter.depth = if opens { splitter.depth + 1 } else { splitter.depth.saturating_sub(1) };
            }
            '\n' => {
                splitter.end_command(Operator::Then);
                for terminator in splitter.terminators.drain(..) {
                    let body = rest.split_inclusive('\n').take_while(|line| line.trim() != terminator);
                    rest = rest[body.map(str::len).sum()..].split_once('\n').map_or("", |(_, rest)| rest);
                }
            }
            _ if first.is_whitespace() => splitter.end_word(),
            _ => splitter.word.push(first),
        }
    }
    splitter.end_command(Operator::Then);
    splitter.commands
}
