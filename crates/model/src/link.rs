//! The one link between a hub and a node. The embedded node sends the same serialised frames as a remote one.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    agent::{Agent, AgentName, AgentSettings, Runtime, UnreadFile},
    chat::TurnState,
    entry::Answer,
    error::AppResult,
    ids::{AgentId, EntryId, NodeId, RuleId, ThreadId, TurnId},
    named_enum,
    transcript::{Batch, Blob, Cursor, Placed},
    usage::Call,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToHub {
    Hello { node: NodeId, name: String },
    Sync(Box<Sync>),
    Response { id: u64, result: AppResult<Response> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToNode {
    /// What the hub has. The node sends what follows.
    Welcome {
        journal: i64,
        cursors: Vec<(ThreadId, Cursor)>,
    },
    /// One `Sync` was committed.
    Committed,
    Request {
        id: u64,
        request: Request,
    },
}

/// Committed as a whole, in the order of its fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sync {
    pub agents: Option<Vec<AgentName>>,
    pub journal: Vec<JournalRow>,
    pub transcripts: Vec<TranscriptSync>,
    pub status: Option<NodeStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeStatus {
    /// All history that the node found at its start has been sent.
    pub caught_up: bool,
    pub read: u64,
    pub total: u64,
    pub unread: Vec<UnreadFile>,
    pub in_terminal: Vec<ThreadId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TranscriptSync {
    pub thread: ThreadId,
    /// Who gets the thread if the hub has not seen it before.
    pub agent: AgentId,
    pub runtime: Runtime,
    pub session: String,
    pub state_folder: String,
    pub parent: Option<ThreadId>,
    /// Of two threads that hold the same call, the one born first is its original.
    pub born: Millis,
    pub batch: Batch,
    pub cursor: Cursor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalRow {
    pub seq: i64,
    pub thread: ThreadId,
    pub item: JournalItem,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JournalItem {
    Session {
        id: String,
        state_folder: Option<String>,
    },
    Turn {
        id: TurnId,
        state: TurnState,
    },
    /// `None` removes the entry, and in the `Journal` layer keeps the transcript from putting it.
    Entry {
        id: EntryId,
        layer: Layer,
        placed: Option<Box<Placed>>,
    },
    Call(Call),
    Blob(Blob),
}

named_enum!(
    /// Who wrote an entry. A writer never overrides one that comes later here.
    Layer {
        /// The live stream of a turn, until the transcript covers it.
        Overlay = "o",
        Transcript = "t",
        /// What transcripts lose.
        Journal = "j",
    }
);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Command(Command),
    Agents,
    CreateAgent(Box<AgentSettings>),
    InstallAdapter(AgentId),
    RevokeRule(AgentId, RuleId),
    /// Gives the folder in which a new chat of the agent would run.
    ResolveFolder(AgentId, Option<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Response {
    Done,
    Agents(Vec<Agent>),
    Folder(String),
}

/// Waits in the hub's outbox until the node has taken it. Each is safe to repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Prompt { thread: Box<ThreadSpec>, turn: TurnId, text: String },
    Stop { thread: ThreadId, turn: TurnId },
    Withdraw { thread: ThreadId, turn: TurnId },
    Answer { thread: ThreadId, request: EntryId, answer: Answer },
}

/// What a node needs to start or resume a thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadSpec {
    pub id: ThreadId,
    pub agent: AgentId,
    pub folder: Option<String>,
    pub model: Option<String>,
    pub session: Option<String>,
    pub state_folder: Option<String>,
}

impl JournalItem {
    pub fn ends_turn(&self) -> bool {
        matches!(self, Self::Turn { state, .. } if state.is_over())
    }
}
