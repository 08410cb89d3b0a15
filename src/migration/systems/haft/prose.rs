//! Finds values in the Markdown that Haft renders its records as.

/// Each heading of one level, with the text under it.
pub(super) fn sections<'a>(text: &'a str, marks: &str) -> Vec<(&'a str, &'a str)> {
    let (mut found, mut open, mut at, mut is_code) = (Vec::new(), None, 0, false);
    for line in text.split_inclusive('\n') {
        is_code ^= line.starts_with("```");
        let level = line.len() - line.trim_start_matches('#').len();
        let is_heading = !is_code && (1..=marks.len()).contains(&level) && line[level..].starts_with(' ');
        if is_heading || line.starts_with("<!-- haft:") {
            found.extend(open.take().map(|(title, start)| (title, text[start..at].trim())));
            open = (level == marks.len()).then(|| (line[level..].trim(), at + line.len()));
        }
        at += line.len();
    }
    found.extend(open.map(|(title, start)| (title, text[start..].trim())));
    found
}

/// The text under `## NAME`.
pub(super) fn section<'a>(text: &'a str, name: &str) -> &'a str {
    sections(text, "##").into_iter().find(|(title, _)| title.eq_ignore_ascii_case(name)).map_or("", |(_, text)| text)
}

/// The text after `**NAME:**`, up to the next such label or heading.
pub(super) fn labelled(text: &str, name: &str) -> String {
    let label = format!("**{name}:**");
    let mut lines = text.lines().skip_while(|line| !line.starts_with(&label));
    let first = lines.next().map(|line| &line[label.len()..]);
    let is_next = |line: &str| {
        line.starts_with("**") && line.contains(":**") || line.starts_with('#') || line.starts_with("<!--")
    };
    Vec::from_iter(first.into_iter().chain(lines.take_while(|line| !is_next(line)))).join("\n").trim().to_owned()
}

pub(super) fn bullets(text: &str) -> Vec<String> {
    text.lines().filter_map(|line| line.strip_prefix("- ")).map(|item| item.trim().to_owned()).collect()
}

/// Paths, as bullets or with commas between them.
pub(super) fn paths(text: &str) -> Vec<String> {
    let items = text.split(['\n', ',']).map(|item| item.trim().trim_start_matches("- ").trim_matches('`'));
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// The JSON that newer files end in.
pub(super) fn structured_data(body: &str) -> Option<&str> {
    let start = format!("\n{body}").rfind("\n<!-- haft:structured_data")?;
    Some(body[start..].split_once('\n')?.1.rsplit_once("haft:end -->")?.0.trim())
}
