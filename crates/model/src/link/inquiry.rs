//! What a node asks of the hub, and what the hub answers.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    bot::{News, Relay},
    ids::{ChatId, ThreadId, TurnId},
};

/// It is answered only from that node's own chats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Inquiry {
    /// The chat that last finished in this folder or below it, private ones left out.
    LastFinished(String),
    /// An agent has called a tool of its kit. The answer to a Call comes when the sub-agent is done.
    Tool(ToolUse),
    /// Whether a turn in a chat that the node began with this thread is over, with the handoffs that followed it.
    Settled(ThreadId, TurnId),
    /// Stops the sub-agent that has such a chat.
    StopSubagent(ThreadId),
    Relay(Relay),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Finding {
    Finished(Option<Finished>),
    /// What the model is told.
    Tool(Result<String, String>),
    Settled(Option<Settlement>),
    News(News),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settlement {
    pub was_stopped: bool,
    pub last_reply: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolUse {
    pub thread: ThreadId,
    pub turn: TurnId,
    pub name: String,
    /// JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub chat: ChatId,
    pub title: String,
    pub time: Millis,
}
