//! What the hub tells a node to do in a thread, even while the node is off.

use serde::{Deserialize, Serialize};

use crate::{
    choice::ChoicePatch,
    entry::Answer,
    handoff::Kit,
    ids::{AgentId, ChatId, EntryId, ThreadId, TurnId},
    question::Reply,
};

/// Waits in the hub's outbox until the node has taken it. Each is safe to repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Prompt {
        thread: Box<ThreadSpec>,
        turn: TurnId,
        text: String,
        #[serde(default)]
        attachments: Vec<Attachment>,
        /// Those that were picked with this prompt. They hold from its turn on.
        #[serde(default)]
        choices: ChoicePatch,
    },
    Stop {
        thread: ThreadId,
        turn: TurnId,
    },
    Withdraw {
        thread: ThreadId,
        turn: TurnId,
    },
    Answer {
        thread: ThreadId,
        request: EntryId,
        answer: Answer,
    },
    Reply {
        thread: ThreadId,
        question: EntryId,
        reply: Reply,
    },
    Choose {
        thread: ThreadId,
        agent: AgentId,
        patch: ChoicePatch,
        /// Only the owner's choice in a chat that is not private becomes the agent's default.
        is_default: bool,
        /// It came with a prompt, so the turns before that one keep the choices that they were sent with.
        #[serde(default)]
        spares_earlier: bool,
    },
    /// The recap for the successor of a retired thread.
    Brief {
        thread: ThreadId,
        recap: String,
    },
    /// The chat was deleted: its turns end, and what the node holds of its text goes.
    /// `workspace` is the chat that began its workspace, if no chat is left there.
    Forget {
        thread: ThreadId,
        workspace: Option<ChatId>,
    },
    /// The node took this prompt once. If it has lost it to a restore, the turn ends as stopped, and is not run again.
    Recall {
        thread: Box<ThreadSpec>,
        turn: TurnId,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// What a node needs to start or resume a thread. A node that knows the thread keeps its own account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadSpec {
    pub id: ThreadId,
    pub agent: AgentId,
    pub folder: Option<String>,
    pub model: Option<String>,
    pub session: Option<String>,
    pub state_folder: Option<String>,
    #[serde(default)]
    pub effort: Option<String>,
    #[serde(default)]
    pub mode: Option<String>,
    #[serde(default)]
    pub skill: Option<String>,
    #[serde(default)]
    pub past: Option<Past>,
    /// For a private chat, the chat that began its folder.
    #[serde(default)]
    pub private: Option<ChatId>,
    /// This prompt is not from the node's owner.
    #[serde(default)]
    pub by_guest: bool,
    #[serde(default)]
    pub kit: Option<Kit>,
    /// This prompt follows from one that no person gave, so spending limits apply.
    #[serde(default)]
    pub unattended: bool,
    #[serde(default)]
    pub is_subagent: bool,
    #[serde(default)]
    pub in_widget: bool,
}

/// What was said in a chat before this thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Past {
    pub recap: String,
    /// Tried first: with a copy of the original session, the agent needs no recap.
    pub fork: Option<ForkPoint>,
    /// Attached in the turn that a fork is told in words. They go with its first prompt.
    pub files: Vec<crate::entry::AttachedFile>,
}

/// Runtimes fork between turns, so a fork in the middle of one is told the rest in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForkPoint {
    pub thread: ThreadId,
    /// An entry of the last turn to copy.
    pub after: EntryId,
    pub rest: Option<String>,
    /// The original's.
    pub skill: Option<String>,
}
