//! Chats as people and scripts see them.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    agent::Runtime,
    choice::{Choices, null_clears},
    entry::{Body, Entry, ToolKind},
    ids::{AgentId, ChatId, EntryId, TurnId, UploadId},
    label::Label,
    named_enum,
    sharing::{Access, Reader},
    text::title_from,
    transcript::Order,
    usage::Usage,
};

pub const MAX_PAGE: u64 = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Chat {
    pub id: ChatId,
    pub title: String,
    pub agent_id: AgentId,
    pub agent_name: String,
    pub runtime: Runtime,
    pub provider_session_id: Option<String>,
    pub kind: ChatKind,
    pub status: Status,
    /// A turn is running in the agent's own interface, where it cannot be stopped from here.
    pub in_terminal: bool,
    pub private: bool,
    pub archived: bool,
    pub pinned: bool,
    /// A turn that was started here has ended since the chat was last in view.
    pub unread: bool,
    pub labels: Vec<Label>,
    pub skill: Option<String>,
    /// The one that answered last, or that has been chosen since.
    pub model: Option<String>,
    pub choices: Choices,
    pub folder: Option<String>,
    /// Where it works instead of `folder`, if it has a git worktree of its own.
    pub worktree: Option<String>,
    pub forked_from: Option<ChatId>,
    pub usage: Usage,
    /// Null where no price is known.
    pub cost_usd: Option<f64>,
    pub skipped_records: u32,
    /// Unix milliseconds.
    pub updated_at: Millis,
    /// Whether its agent's machine is connected.
    pub online: bool,
    /// The account that started it, or whose machine it was found on.
    pub owner: String,
    pub own: bool,
    /// What the viewer may do with its agent.
    pub access: Access,
    /// Its owner has opened it to all that its agent is shared with, whenever it began.
    pub shared: bool,
    /// Who sees it besides its owner. Null on a hub with one account.
    #[serde(default)]
    pub readers: Option<Vec<Reader>>,
    /// The viewer sees only a part of it: some agents' legs, or as its owner what was there when a share ended.
    /// Its usage is then that of this part.
    #[serde(default)]
    pub partial: bool,
}

named_enum!(
    #[derive(Default)]
    ChatKind {
        #[default]
        Main = "main",
        Subagent = "subagent",
        Private = "private",
        /// Begun in a widget.
        Guest = "guest",
    }
);

named_enum!(Status {
    Idle = "idle",
    /// Also while a prompt waits for its turn.
    Running = "running",
    /// For a person.
    Waiting = "waiting",
    Failed = "failed",
});

named_enum!(TurnState {
    /// At the hub, until it is known which agent has the chat.
    Held = "held",
    Queued = "queued",
    WaitingForSlot = "waiting_for_slot",
    WaitingForTerminal = "waiting_for_terminal",
    Running = "running",
    WaitingForPerson = "waiting_for_person",
    Done = "done",
    Stopped = "stopped",
    Failed = "failed",
    Withdrawn = "withdrawn",
});

impl TurnState {
    pub fn is_queued(self) -> bool {
        self < Self::Running
    }

    pub fn is_over(self) -> bool {
        self >= Self::Done
    }
}

impl Status {
    /// From a chat's turns, oldest first.
    pub fn of(turns: &[TurnState], in_terminal: bool) -> Self {
        if turns.contains(&TurnState::WaitingForPerson) {
            Self::Waiting
        } else if in_terminal || turns.iter().any(|turn| !turn.is_over()) {
            Self::Running
        } else if turns.iter().rfind(|turn| **turn != TurnState::Withdrawn) == Some(&TurnState::Failed) {
            Self::Failed
        } else {
            Self::Idle
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ChatFilter {
    pub agent: Option<AgentId>,
    /// A folder, as `/projects` lists it.
    pub project: Option<String>,
    pub status: Option<Status>,
    /// `main` by default. A search covers every kind by default.
    pub kind: Option<ChatKind>,
    pub archived: Option<bool>,
    /// A label's name, which joins all agents' labels of that name, or one label's id.
    pub label: Option<String>,
    pub unread: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next_cursor: None }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ChatPage {
    pub items: Vec<Chat>,
    pub next_cursor: Option<String>,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewChat {
    pub agent_id: AgentId,
    pub text: String,
    #[serde(default)]
    pub folder: Option<String>,
    /// Left out, this and `effort` and `skill` are what was last chosen for the agent. An empty string chooses none.
    #[serde(default)]
    pub model: Option<String>,
    #[serde(default)]
    pub effort: Option<String>,
    #[serde(default, deserialize_with = "null_clears", skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    #[serde(default)]
    pub mode: Option<String>,
    /// Runs the chat in a new git worktree of `folder`.
    #[serde(default)]
    pub worktree: bool,
    /// From `POST /attachments`.
    #[serde(default)]
    pub attachments: Vec<UploadId>,
    /// Repeating a request with the same id starts nothing new.
    #[serde(default)]
    pub request_id: Option<String>,
    /// Nobody else sees it, and its agent works in a sandbox, in a folder of this chat's own.
    #[serde(default)]
    pub private: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ChatPatch {
    /// True shows it to all that its agent is shared with, and false hides it from them.
    pub shared: Option<bool>,
    pub title: Option<String>,
    pub archived: Option<bool>,
    pub pinned: Option<bool>,
    pub unread: Option<bool>,
    /// Null or an empty string clears this choice, and those below.
    #[serde(deserialize_with = "null_clears", skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(deserialize_with = "null_clears", skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(deserialize_with = "null_clears", skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(deserialize_with = "null_clears", skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
}

/// What can be done to several chats at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ChatAction {
    Archived(bool),
    Pinned(bool),
    Unread(bool),
    /// A label's name or id. An agent that has no label of that name gets one like it.
    AddLabel(String),
    RemoveLabel(String),
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewPrompt {
    pub text: String,
    /// Changes the chat's choices from this prompt on. One that is left out stays, and an empty string clears it.
    #[serde(default)]
    pub choices: Choices,
    /// From `POST /attachments`.
    #[serde(default)]
    pub attachments: Vec<UploadId>,
    /// Repeating a request with the same id starts nothing new.
    #[serde(default)]
    pub request_id: Option<String>,
}

/// A file that waits to be sent with a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Upload {
    pub id: UploadId,
    pub name: String,
    pub bytes: u64,
}

/// How full the model's context window is, by the latest model call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ContextUsage {
    /// Tokens. Null before the first call, and 0 from a compaction until the next.
    pub used: Option<u64>,
    /// Null where the window's size is unknown, and then so are the next two.
    pub size: Option<u64>,
    pub available: Option<u64>,
    pub percent: Option<u64>,
}

impl ContextUsage {
    pub fn new(used: Option<u64>, size: Option<u64>) -> Self {
        let (known, size) = (used.unwrap_or(0), size.filter(|size| *size > 0));
        let percent = size.map(|size| ((known * 100 + size / 2) / size).min(100));
        Self { used, size, available: size.map(|size| size.saturating_sub(known)), percent }
    }

    pub fn is_near_limit(&self) -> bool {
        self.percent >= Some(80)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ChatLink {
    pub id: ChatId,
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct QueuedPrompt {
    pub id: TurnId,
    pub text: String,
    pub state: TurnState,
}

/// An entry with what the hub knows about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredEntry {
    pub order: Order,
    pub revision: i64,
    pub entry: Entry,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SubagentChat {
    pub id: ChatId,
    pub title: String,
    pub agent_name: String,
    pub provider_session_id: Option<String>,
    /// The tool call that started it, where the sub-agent's own transcript names one.
    pub started_by: Option<EntryId>,
    /// For one that a Call began.
    pub call_status: Option<Status>,
}

impl SubagentChat {
    pub fn was_started_by(&self, entry: &Entry) -> bool {
        let Body::Tool(tool) = &entry.body else { return false };
        if self.call_status.is_some() {
            return tool.result.child_session.as_ref() == Some(&self.id.to_string());
        }
        match (self.started_by, &tool.result.child_session) {
            (Some(call), _) if call == entry.id => true,
            (_, Some(session)) => self.provider_session_id.as_ref() == Some(session),
            (Some(_), None) => false,
            // Gemini names neither side, but the sub-agent's first prompt, and so its title, is the call's task.
            (None, None) => tool.kind == ToolKind::Task && self.title == title_from(&tool.subject),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SearchHit {
    pub chat_id: ChatId,
    /// Null when the title matched.
    pub entry_id: Option<EntryId>,
    pub snippet: String,
    /// Byte ranges of the matched words in `snippet`.
    pub marks: Vec<[u32; 2]>,
    pub chat: Chat,
}

#[cfg(test)]
mod tests {
    use super::{TurnState as Turn, *};

    #[test]
    fn status_follows_the_turns() {
        assert_eq!(Status::of(&[], false), Status::Idle);
        assert_eq!(Status::of(&[], true), Status::Running);
        assert_eq!(Status::of(&[Turn::Failed, Turn::Queued], false), Status::Running);
        assert_eq!(Status::of(&[Turn::WaitingForPerson, Turn::Queued], false), Status::Waiting);
        assert_eq!(Status::of(&[Turn::Failed, Turn::Withdrawn], false), Status::Failed);
        assert_eq!(Status::of(&[Turn::Failed, Turn::Stopped], false), Status::Idle);
    }
}
