//! `sessions`.

use std::path::PathBuf;

use clap::Args;
use hotmem::Control;
use hotmem::handoffs::{AgentHomes, SessionsOptions};
use indicatif::HumanBytes;

use super::output::{Escaped, Failure, Output};

commands! { Sessions }

/// List this project's sessions of all coding agents, best candidate for a handoff first
#[derive(Args)]
#[command(after_help = "Example: hotmem sessions --limit 3")]
pub(super) struct Sessions {
    /// A folder of the project
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// List the sessions of every project
    #[arg(long, conflicts_with = "project")]
    all: bool,
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Sessions {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = SessionsOptions {
            homes: AgentHomes::from_env(),
            project: (!self.all).then_some(self.project),
            current: hotmem::handoffs::current_sessions(),
            limit: Some(self.limit),
        };
        let sessions = hotmem::handoffs::sessions(&options, control)?;
        let lines = sessions.iter().enumerate().map(|(index, session)| {
            format!(
                "{}. {} {}, {}, {}: {}\n   {}\n   {}",
                index + 1,
                session.agent.name(),
                Escaped(&session.id),
                session.updated_at,
                HumanBytes(session.bytes),
                session.reason,
                Escaped(session.title.as_deref().unwrap_or("(no prompt at its start)")),
                Escaped(session.path.display()),
            )
        });
        let none = if self.all {
            "No sessions found."
        } else {
            "No sessions found for this project. --all lists every project's."
        };
        output.list(&sessions, lines, none)
    }
}
