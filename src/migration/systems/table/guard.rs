//! Keeps a spreadsheet from taking a text for a formula, a number or a date, with an apostrophe before it.

/// Where lists are separated by semicolons or tabs, a spreadsheet honours only the quotes that start a line.
/// In any other column, it starts a new cell after each of these.
const CELL_STARTS: [char; 4] = [';', '\t', '\n', '\r'];

/// What a number or a date may have besides digits and signs.
const WORDS_OF_VALUES: &str = "e t z a p am pm jan january feb february mar march apr april may jun june jul july aug \
    august sep sept september oct october nov november dec december";

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(|character: char| character.is_whitespace() || character == '"')
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

fn is_value(text: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
    let is_of_value = |word: &str| WORDS_OF_VALUES.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let is_constant = ["true", "false"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
        || text.starts_with('#') && text.ends_with(['!', '?', 'A']) && !text.contains(' ');
    is_constant || text.contains(char::is_numeric) && words.all(is_of_value)
}

fn pieces(text: &str, is_first_column: bool) -> impl Iterator<Item = &str> {
    text.split_inclusive(move |character| !is_first_column && CELL_STARTS.contains(&character))
}

pub(super) fn add(text: &str, is_first_column: bool) -> String {
    let mut guarded = String::with_capacity(text.len() + 1);
    for piece in pieces(text, is_first_column) {
        let is_misread = guarded.is_empty() && (is_value(text) || text.starts_with(['\t', '\r', '\n']));
        // One that is there already gets another, so that taking one away is always right.
        if is_misread || is_formula(piece) || piece.starts_with('\'') {
            guarded.push('\'');
        }
        guarded += piece;
    }
    guarded
}

pub(super) fn remove(cell: &str, is_first_column: bool) -> String {
    pieces(cell, is_first_column).map(|piece| piece.strip_prefix('\'').unwrap_or(piece)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_what_would_be_misread_is_guarded() {
        for text in
            ["=1+1", " @SUM(A1)", "-2", "\t=x", "00123", "1/2", "12e45", "MAR-1", "5 pm", "true", "#N/A", "'tis"]
        {
            assert_eq!(add(text, true), format!("'{text}"));
        }
        for text in ["", "Room 12", "3 apples", "a=b", "May", "list:\n- one", "#ops"] {
            assert_eq!(add(text, true), text);
        }
        assert_eq!(add("a;=1\n+2; b", false), "a;'=1\n'+2; b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(21), ..ProptestConfig::default() })]

        #[test]
        fn removing_the_guards_gives_the_text(text in "[a1'=;\t\n\r \"-]{0,8}", is_first_column: bool) {
            prop_assert_eq!(remove(&add(&text, is_first_column), is_first_column), text);
        }
    }
}
