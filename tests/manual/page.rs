//! The commands and links of a Markdown page.

use std::path::Path;

pub struct Page {
    text: String,
    /// The commands of each `sh` block.
    pub blocks: Vec<Vec<Step>>,
}

/// One command, which may span lines.
pub struct Step {
    pub place: String,
    pub text: String,
}

impl Step {
    /// What a comment `# exits N` promises, or else success.
    pub fn status(&self) -> i32 {
        self.text.split_once("# exits ").map_or(0, |(_, rest)| rest[..1].parse().unwrap())
    }

    /// Whether a comment `# warns` promises a warning.
    pub fn warns(&self) -> bool {
        self.text.contains("# warns")
    }

    fn is_incomplete(&self) -> bool {
        self.text.ends_with(['|', '\\']) || shlex::split(&self.text).is_none()
    }
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).unwrap();
        let (mut blocks, mut lines) = (Vec::new(), (1..).zip(text.lines()));
        while lines.any(|(_, line)| line == "```sh") {
            let mut steps: Vec<Step> = Vec::new();
            for (number, line) in lines.by_ref().take_while(|(_, line)| *line != "```") {
                match steps.last_mut() {
                    Some(step) if step.is_incomplete() => step.text.extend(["\n", line]),
                    _ if line.is_empty() || line.starts_with('#') => {}
                    _ => steps.push(Step { place: format!("{}:{number}", path.display()), text: line.to_owned() }),
                }
            }
            blocks.push(steps);
        }
        Self { text, blocks }
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.iter().flatten()
    }

    /// The targets of the relative links.
    pub fn links(&self) -> impl Iterator<Item = &str> {
        let targets = self.text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        targets.filter(|target| !target.contains("://"))
    }

    pub fn has_anchor(&self, anchor: &str) -> bool {
        let headings = self.text.lines().filter(|line| line.starts_with('#'));
        headings.map(|line| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-")).any(|heading| {
            heading
                .chars()
                .filter(|character| character.is_alphanumeric() || "-_".contains(*character))
                .eq(anchor.chars())
        })
    }
}
