//! An agent's sub-agents, and what crosses between the two.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    agent::Runtime,
    ids::{AgentId, ChatId, EntryId},
    named_enum,
    usage::Spend,
};

pub const HANDBACK_TOOL: &str = "handback_to_parent";

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Graph {
    pub items: Vec<Chip>,
    /// When to use each sub-agent. They follow the agent's own instructions.
    pub instructions: String,
}

/// One sub-agent of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Chip {
    pub agent_id: AgentId,
    pub mode: Mode,
    #[serde(default)]
    pub inputs: Vec<Variable>,
    #[serde(default)]
    pub outputs: Vec<Variable>,
    /// How many of the last messages it is shown. None by default.
    #[serde(default)]
    pub history: Option<u32>,
    /// It works in its own folder even on the parent's machine.
    #[serde(default)]
    pub own_folder: bool,
    /// The hub fills this in, and `slug`, which ends the tool's name.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub slug: String,
}

named_enum!(Mode {
    /// It runs once and returns its result. The caller stays active.
    Call = "call",
    /// It takes the chat over until it hands back.
    Handoff = "handoff",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Variable {
    pub name: String,
    pub description: Option<String>,
    pub required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Version {
    /// From 1.
    pub version: u32,
    pub published_at: Millis,
    #[serde(flatten)]
    pub graph: Graph,
}

/// All that passed from one agent to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Card {
    /// Null for a handoff.
    pub back: Option<BackCause>,
    pub from: String,
    pub to: String,
    pub reason: String,
    /// The person's message, or on the way back the result.
    pub text: String,
    pub variables: Variables,
    pub history: Vec<Said>,
    /// The two are on different machines.
    pub files_stay: bool,
}

named_enum!(BackCause {
    Done = "done",
    Failed = "failed",
    Offline = "offline",
    TakenBack = "taken_back",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Said {
    pub by_user: bool,
    pub text: String,
}

/// Who speaks in one stretch of a chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Author {
    pub agent_id: AgentId,
    pub name: String,
    pub runtime: Runtime,
    pub is_subagent: bool,
}

/// One turn of a chat, on its timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Leg {
    /// The prompt or card that began it.
    pub entry_id: EntryId,
    pub prompt: Option<String>,
    pub card: Option<Card>,
    pub author: Author,
    pub began: Millis,
    pub millis: Millis,
    pub spend: Spend,
    /// For a turn of a called sub-agent: the Call's own chat, which holds `entry_id`.
    #[serde(default)]
    pub call_chat_id: Option<ChatId>,
}

/// What a thread is given for its sub-agents and its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kit {
    pub instructions: String,
    pub tools: Vec<KitTool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KitTool {
    pub name: String,
    pub description: String,
    /// JSON Schema.
    pub schema: String,
}

impl Chip {
    pub fn tool(&self) -> String {
        format!("{}_{}", if self.mode == Mode::Call { "call" } else { "handoff_to" }, self.slug)
    }
}

impl Card {
    /// The receiving agent's prompt. It is told nothing else of the chat.
    pub fn told(&self) -> String {
        let lead = match self.back {
            None => format!("The agent \"{}\" has passed this to you.", self.from),
            Some(BackCause::Done) => format!("\"{}\" has handed the chat back to you. Go on with the user.", self.from),
            Some(BackCause::Failed) => format!("\"{}\" failed, so the chat is yours again. Tell the user.", self.from),
            Some(BackCause::Offline) => {
                format!("\"{}\" went offline, so the chat is yours again. Tell the user.", self.from)
            }
            Some(BackCause::TakenBack) => {
                format!("The user has taken the chat back from \"{}\". It is yours again.", self.from)
            }
        };
        let files = self.files_stay.then(|| "It works on another machine, and its files are not here.".to_owned());
        let said =
            |it: &Said| format!("{}: {}", if it.by_user { "User" } else { "Assistant" }, it.text.replace('\n', "\n  "));
        let variable = |(name, value): (&String, &String)| format!("{name} = {}", value.replace('\n', "\n  "));
        let parts = [
            ("reason", self.reason.clone()),
            ("variables", self.variables.iter().map(variable).collect::<Vec<_>>().join("\n")),
            ("history", self.history.iter().map(said).collect::<Vec<_>>().join("\n")),
            (if self.back.is_some() { "result" } else { "message" }, self.text.clone()),
        ];
        let parts = parts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(tag, text)| format!("<{tag}>\n{text}\n</{tag}>"));
        [lead].into_iter().chain(files).chain(parts).collect::<Vec<_>>().join("\n")
    }
}
