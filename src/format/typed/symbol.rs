//! Finds the lines that define a name, by layout and keywords rather than by any one language's grammar.

const DEFINING: &str = "fn def defp defmodule class func function fun sub proc struct enum union trait interface type \
    typedef impl mod module namespace object record protocol extension const static let var val macro_rules define \
    message service table view procedure";

/// What stands before a call, or before a mere mention.
const USING: &str =
    "return await new throw raise yield else case if while for in not and or import from use assert go defer";

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// How sure it is that a line defines `name`: 2 after a keyword, 1 by its shape, else 0.
fn certainty(line: &str, name: &str) -> u8 {
    let line = line.trim();
    if ["//", "/*", "* ", "# ", "--"].iter().any(|comment| line.starts_with(comment)) {
        return 0;
    }
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|known| known.eq_ignore_ascii_case(word));
    let judge = |(at, _)| {
        let (before, after): (&str, &str) = (&line[..at], &line[at + name.len()..]);
        if before.ends_with(is_word) || after.starts_with(is_word) {
            return 0;
        }
        let (words, after) =
            (Vec::from_iter(before.split(|c| !is_word(c)).filter(|word| !word.is_empty())), after.trim_start());
        let follows_keyword =
            words.last().is_some_and(|last| is_among(DEFINING, last)) && !before.ends_with(['(', '.']);
        // Go's methods, and Rust's `impl Trait for Name`.
        let has_receiver = before.starts_with("func (") && before.ends_with(") ") && after.starts_with(['(', '[']);
        let is_implemented = before.starts_with("impl") && before.ends_with([' ', '>']) && !before.ends_with(": ");
        let is_bare = !before.contains(['=', '(', '.', '"', '\'']) && !words.iter().any(|word| is_among(USING, word));
        let is_signature = after.starts_with('(') && !line.ends_with(';') && (!words.is_empty() || line.ends_with('{'));
        let is_assigned = after.starts_with(['=', ':']) && !after.starts_with("==") && !after.starts_with("::");
        if (follows_keyword || has_receiver || is_implemented) && !before.contains(['=', '"']) {
            2
        } else {
            u8::from(is_bare && (is_signature || is_assigned))
        }
    };
    line.match_indices(name).map(judge).max().unwrap_or(0)
}

/// A definition: its decorators, its line, what is indented under it, and what closes it.
fn block<'a, 'b>(lines: &'b [&'a str], at: usize) -> &'b [&'a str] {
    let depth = indent(lines[at]);
    let is_decorator =
        |line: &&&str| indent(line) == depth && ["@", "#["].iter().any(|mark| line.trim_start().starts_with(mark));
    let start = at - lines[..at].iter().rev().take_while(is_decorator).count();
    // Brackets and long strings can hold lines that are not indented.
    let opened = |line: &str| {
        line.matches(['{', '(', '[']).count().cast_signed() - line.matches(['}', ')', ']']).count().cast_signed()
    };
    let quotes = |line: &str| (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
    let (mut end, mut open, mut in_string) = (at + 1, opened(lines[at]), quotes(lines[at]));
    for (index, line) in lines.iter().enumerate().skip(at + 1).filter(|(_, line)| !line.trim().is_empty()) {
        let text = line.trim();
        let goes_on = text.starts_with(['{', '}', ')', ']']) || ["end", "where", "end;"].contains(&text);
        let is_inside = indent(line) > depth || indent(line) == depth && goes_on || in_string || open > 0;
        if is_inside {
            (end, open, in_string) = (index + 1, open + opened(line), in_string ^ quotes(line));
            if indent(line) == depth && text.starts_with('}') && opened(line) < 0 {
                open = 0;
            }
        } else if !text.starts_with(['#', '/']) {
            break;
        }
    }
    &lines[start..end]
}

/// The text of every definition of `symbol`, which may be qualified as in `Queue::push` or `Queue.push`.
pub(crate) fn definition(source: &str, symbol: &str) -> Option<String> {
    let lines = Vec::from_iter(source.lines().map(str::trim_end));
    let names = Vec::from_iter(symbol.trim_end_matches("()").split([':', '.', '#']).filter(|name| !name.is_empty()));
    let (last, owners) = names.split_last()?;
    let mut found = names.iter().fold(vec![&lines[..]], |places, name| blocks(&places, name, |_| true));
    // Go and C++ define a method outside its type, and name both on one line.
    if found.is_empty() && !owners.is_empty() {
        found = blocks(&[&lines], last, |line| owners.iter().all(|owner| line.contains(owner)));
    }
    (!found.is_empty()).then(|| found.concat().join("\n"))
}

fn blocks<'a, 'b>(places: &[&'b [&'a str]], name: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<&'b [&'a str]> {
    let lines = places.iter().flat_map(|&lines| (0..lines.len()).map(move |at| (lines, at)));
    let lines = lines.filter(|&(lines, at)| lines[at].contains(name) && is_wanted(lines[at]));
    let rated = Vec::from_iter(lines.map(|(lines, at)| (certainty(lines[at], name), lines, at)));
    let best = rated.iter().map(|&(certainty, ..)| certainty).max().unwrap_or(0).max(1);
    let (mut found, mut covered) = (Vec::new(), &[][..]);
    for &(_, lines, at) in rated.iter().filter(|&&(certainty, ..)| certainty == best) {
        if !covered.as_ptr_range().contains(&std::ptr::from_ref(&lines[at])) {
            covered = block(lines, at);
            found.push(covered);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::definition;

    #[test]
    fn a_definition_is_found_whole_and_alone() {
        let cases = [
            (
                "push",
                "fn other() {\n    push();\n}\n\n",
                "#[inline]\npub fn push<T>(\n    x: T,\n) -> T\nwhere\n    T: Copy,\n{\n    x\n}",
                "\n\nfn last() {}",
            ),
            (
                "Queue::len",
                "impl Other {\n    fn len() {}\n}\nimpl<T> Queue<T> {\n",
                "    fn len() {\n        1\n    }",
                "\n}",
            ),
            (
                "Queue.push",
                "class Queue:\n",
                "    def push(self):\n        sql = \"\"\"\nSELECT 1\n\"\"\"\n\n# why\n        return sql",
                "\n\n    def pop(self): pass",
            ),
            (
                "Queue.Push",
                "type Queue struct{}\n",
                "func (q *Queue) Push(x int) {\nagain:\n\tgoto again\n}",
                "\nfunc main() {}",
            ),
            (
                "push",
                "int push(int x);\n",
                "int push(int x)\n{\n#if A\n    return push(x);\n#endif\n}",
                "\nint pop() {}",
            ),
            ("push", "class Q {\n", "  async push(x) {\n    await this.push(x)\n  }", "\n  pop() {}\n}"),
            ("push", "import { a } from 'b'\n", "export const push = (x) => {\n  return x\n}", "\npush(1)"),
            ("LIMIT", "# LIMIT = 1\n", "LIMIT = 5", "\nprint(LIMIT)"),
            ("push", "", "def push(x)\n  x\nend", "\ndef pop\nend"),
        ];
        for (symbol, before, wanted, after) in cases {
            assert_eq!(definition(&[before, wanted, after].concat(), symbol).as_deref(), Some(wanted), "{wanted}");
        }
    }

    #[test]
    fn a_mention_is_no_definition() {
        assert_eq!(
            definition("// fn push()\nfn pushed() {\n    let x = push(1);\n    return push(2)\n}", "push"),
            None
        );
    }
}
