//! Words a remedy for one interface.
//!
//! A remedy names an option as `<--dry-run>` and a command as `<hotmem list>`. An interface puts its own words in their
//! place, and a sentence that names something which the interface lacks is left out.

/// What a user can pass and run where a remedy is shown: in one command, route or tool.
pub trait Interface {
    /// What this interface calls an option such as `dry-run`, if it has it.
    fn option(&self, name: &str) -> Option<String>;
    /// What it calls a command such as `record list --all`, if its user can run that.
    fn command(&self, words: &str) -> Option<String>;
}

/// The command line as a whole, which has every option and command.
pub(crate) struct CommandLine;

impl Interface for CommandLine {
    fn option(&self, name: &str) -> Option<String> {
        Some(format!("--{name}"))
    }

    fn command(&self, words: &str) -> Option<String> {
        Some(format!("hotmem {words}"))
    }
}

/// The sentences of `remedy` that apply to `interface`.
pub(crate) fn word(remedy: &str, interface: &dyn Interface) -> String {
    let sentences = remedy.split_inclusive(". ").filter_map(|sentence| word_sentence(sentence, interface));
    String::from_iter(sentences).trim_end().to_owned()
}

fn word_sentence(sentence: &str, interface: &dyn Interface) -> Option<String> {
    let Some((before, rest)) = sentence.split_once('<') else { return Some(sentence.to_owned()) };
    let (name, after) = rest.split_once('>')?;
    let words = match name.strip_prefix("--") {
        Some(option) => interface.option(option)?,
        None => interface.command(name.strip_prefix("hotmem ")?)?,
    };
    Some(format!("{before}{words}{}", word_sentence(after, interface)?))
}
