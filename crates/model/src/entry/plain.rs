//! The English wording of entries.

use super::{Body, Failure, FailureKind, Notice, RecapCause};
use crate::job::JobState;

impl Body {
    /// The entry as plain English text, for scripts.
    pub fn plain(&self) -> String {
        match self {
            Self::Prompt(message) | Self::Reply(message) | Self::Thinking(message) => message.text.shown.clone(),
            Self::Tool(tool) => format!("{} {}\n{}", tool.name, tool.subject, tool.result.output.shown),
            Self::Todos(todos) => todos.iter().map(|todo| todo.text.as_str()).collect::<Vec<_>>().join("\n"),
            Self::Permission(permission) => format!("{} {}", permission.tool.name, permission.tool.subject),
            Self::Notice(Notice::Compacted) => "The context was compacted.".into(),
            Self::Notice(Notice::Stopped) => "Stopped.".into(),
            Self::Notice(Notice::RolledBack) => "The agent rolled back earlier turns.".into(),
            Self::Notice(Notice::NewSession) => "The agent began a new session without the earlier turns.".into(),
            Self::Notice(Notice::Retrying(reason)) => format!("Retrying: {reason}"),
            Self::Notice(Notice::Skipped(count)) => format!("Unreadable records skipped: {count}."),
            Self::Notice(Notice::Info(text)) => text.clone(),
            Self::Notice(Notice::Task { output, .. }) => output.clone(),
            Self::Notice(Notice::Job { name, state, output }) => {
                let lead = match state {
                    JobState::Running => "A background job runs:",
                    JobState::Completed => "A background job has finished:",
                    JobState::Failed => "A background job has failed:",
                    JobState::Stopped => "A background job was stopped:",
                    JobState::Ended => "A background job was ended with its agent's process:",
                };
                format!("{lead} {name}\n{output}").trim_end().to_owned()
            }
            Self::Notice(Notice::OwnTurn(reason)) => {
                format!("The agent went on by itself. {reason}").trim_end().to_owned()
            }
            Self::Notice(Notice::Untrusted { folder, .. }) => {
                format!(
                    "The agent does not trust {folder}, so it has no MCP servers or sub-agents there, and always asks."
                )
            }
            Self::Notice(Notice::Forked) => "This chat was continued from another, which it holds up to here.".into(),
            Self::Notice(Notice::Recapped { cause, agent, text }) => {
                let lead = match cause {
                    RecapCause::CannotResume => "The earlier session could not be resumed.",
                    RecapCause::Rejected => "The provider kept rejecting the earlier session.",
                    RecapCause::CannotFork => "The original session could not be copied.",
                    RecapCause::NewAgent => "The chat was passed to another agent.",
                    RecapCause::WorktreeRemoved => "The worktree was removed.",
                    RecapCause::Member => "Someone other than the machine's owner joined in.",
                };
                format!("{lead} {agent} goes on in a new session, with this recap:\n{text}")
            }
            Self::Card(card) => format!("{} → {}\n{}", card.from, card.to, card.told()),
            Self::Question(question) => {
                let answers = question.answers().into_iter().map(|(title, answer)| format!("\n{title}: {answer}"));
                question.message.clone() + &answers.collect::<String>()
            }
            Self::Error(Failure { kind, detail }) => {
                let lead = match kind {
                    FailureKind::Model => "The model call failed.",
                    FailureKind::Launch => "The agent could not be started.",
                    FailureKind::Exited => "The agent's process ended during the turn.",
                    FailureKind::Resume => "The agent could not resume this chat.",
                    FailureKind::SignedOut => "The agent is not signed in. Run:",
                    FailureKind::AdapterMissing => "The agent's ACP adapter is not installed:",
                    FailureKind::NodeJsMissing => "The agent needs a newer Node.js. Run:",
                    FailureKind::FolderMissing => "The chat's folder is gone or unknown.",
                    FailureKind::SkillMissing => "The chat's skill is gone:",
                    FailureKind::Choice => "The agent does not take the chosen model or mode.",
                    FailureKind::Interrupted => "MultiAgent went down during this turn. It was not run again.",
                    FailureKind::Undelivered => "The agent's machine did not take the prompt.",
                    FailureKind::Limit => "The turn was stopped at a spending limit.",
                    FailureKind::Silent => "The turn was stopped, because the agent had been silent for too long.",
                };
                format!("{lead} {detail}").trim_end().to_owned()
            }
        }
    }
}
