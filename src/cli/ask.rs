//! `ask`.

use clap::Args;
use hotmem::Control;
use hotmem::projects::{AskFilter, Passage, User};
use hotmem::records::RecordStatus;

use super::output::{Escaped, Failure, Output};
use super::project::{current_project, one_line};

commands! { Ask }

/// Search the project's decisions, memories and history
#[derive(Args)]
#[command(after_help = "Example: hotmem ask \"why did we choose SQLite?\"")]
pub(super) struct Ask {
    /// Words or a question. With a filter and no words, the latest passages
    #[arg(required_unless_present_any = ["since", "until", "agent", "file", "kind"])]
    question: Vec<String>,
    #[command(flatten)]
    filter: AskFilter,
    /// At most this many passages
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    top_k: usize,
    /// Search instead the recorded decisions of all your projects
    #[arg(long, conflicts_with_all = ["name", "since", "until", "agent", "file", "kind"])]
    all_projects: bool,
}

/// Whether a passage holds, where that is known.
fn validity(passage: &Passage) -> Option<String> {
    if passage.status.is_none() && passage.current == Some(false) {
        return Some("not current".into());
    }
    Some(match (passage.current?, passage.status?) {
        (true, _) => "current".to_owned(),
        (_, RecordStatus::Active | RecordStatus::RefreshDue) => "not current: expired".to_owned(),
        (_, status) if passage.superseded_by.is_empty() => format!("not current: {status}"),
        _ => format!("not current: superseded by {}", passage.superseded_by.join(" and ")),
    })
}

impl Ask {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let question = self.question.join(" ");
        // A fresh clone is not yet known to the index of all projects.
        if let Ok(project) = current_project() {
            output.warn_always(&project.records()?.refresh(control)?);
        }
        let (passages, warnings) = if self.all_projects {
            (hotmem::projects::ask_all_projects(&question, &User::from_env(), self.top_k, control)?, Default::default())
        } else {
            // A path that exists is relative to where the user is, and any other to the project.
            let real = |path: &String| Some(crate::platform::real_path(path).ok()?.to_str()?.to_owned());
            let file = self.filter.file.as_ref().and_then(real).or(self.filter.file.clone());
            let report =
                current_project()?.ask_with(&question, &AskFilter { file, ..self.filter }, self.top_k, control)?;
            (report.passages, report.warnings)
        };
        let lines = (1..).zip(&passages).map(|(rank, passage)| {
            let day: String = passage.date.chars().take(10).collect();
            let mut parts = vec![passage.kind.to_owned(), passage.agent.clone(), day, passage.source.clone()];
            parts.extend(passage.namespace.iter().filter(|name| !name.is_empty()).map(|name| format!("in {name}")));
            parts.extend(passage.project.clone().into_iter().chain(validity(passage)));
            if !passage.governs.is_empty() {
                parts.push(format!("governs {}", one_line(&passage.governs.join(", "), 120)));
            }
            let origin = Escaped(parts.join(", "));
            let prompt = passage.prompt.as_ref().map(|prompt| format!("\n   In reply to: {}", one_line(prompt, 120)));
            format!("{rank}. {}{}\n   ({origin})", Escaped(&passage.text), prompt.unwrap_or_default())
        });
        output.list(&passages, lines, "Nothing found.").map(|()| output.warn_of_search(&warnings))
    }
}
