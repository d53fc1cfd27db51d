//! What a node sends unasked: its agents, its journal, its transcripts and the text that is being streamed.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    agent::{AgentName, Runtime, UnreadFile},
    chat::TurnState,
    choice::Choices,
    entry::RecapCause,
    ids::{AgentId, ChatId, EntryId, LabelId, ThreadId, TurnId},
    named_enum,
    queue::QueueLoad,
    transcript::{Batch, Blob, Cursor, Placed},
    usage::Call,
};

/// Committed as a whole, in the order of its fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sync {
    pub roster: Option<Roster>,
    pub journal: Vec<JournalRow>,
    pub transcripts: Vec<TranscriptSync>,
    pub status: Option<NodeStatus>,
}

/// The end of a text that is being streamed. It goes to open tabs and is not stored, since the journal follows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tail {
    pub thread: ThreadId,
    pub entry: EntryId,
    /// The bytes that come before `text`.
    pub start: u64,
    pub text: String,
}

impl Tail {
    /// What it adds to a text of this many bytes, or `None` if there is a gap between the two.
    pub fn beyond(&self, known: usize) -> Option<&str> {
        Some(self.text.get(known.checked_sub(self.start as usize)?..).unwrap_or_default())
    }
}

/// What the list needs of a node's agents while the node is off.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roster {
    pub version: u64,
    pub agents: Vec<AgentName>,
    pub labelled: Vec<(ChatId, LabelId)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeStatus {
    /// All history that the node found at its start has been sent.
    pub caught_up: bool,
    pub read: u64,
    pub total: u64,
    pub unread: Vec<UnreadFile>,
    pub in_terminal: Vec<ThreadId>,
    pub queues: Vec<QueueLoad>,
    /// Differs when a task, a run or a bot has changed.
    pub duties: u64,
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
    /// It was written in a private chat's folder, and must never become a chat of the node's owner.
    pub private: bool,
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
        /// A fork's transcript begins with this many lines of the original, which the chat shows already.
        #[serde(default)]
        inherited_lines: u64,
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
    /// The thread takes no more prompts. Those that wait have moved to `successor`, which waits for `Command::Brief`.
    Retired {
        successor: ThreadId,
        cause: RecapCause,
    },
    /// What the runtime says of its context window, in tokens.
    Context {
        used: i64,
        size: i64,
    },
    /// The mode in force is not the one that was shown: the agent has switched, or began in another.
    Mode(String),
    /// The node began a chat with this thread, and under the thread's id.
    Began(Box<Beginning>),
    /// The node gave the thread a prompt of its own.
    Prompted {
        turn: TurnId,
        text: String,
        #[serde(default)]
        unattended: bool,
        /// The agent began the turn by itself, so there is no prompt.
        #[serde(default)]
        by_agent: bool,
    },
    /// The folder that a chat really works in, where it was begun with `~` or with none.
    Folder(String),
}

impl JournalItem {
    pub fn ends_turn(&self) -> bool {
        matches!(self, Self::Turn { state, .. } if state.is_over())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beginning {
    pub agent: AgentId,
    pub title: String,
    pub folder: String,
    pub choices: Choices,
    pub time: Millis,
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
