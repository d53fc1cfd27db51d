//! The one link between a hub and a node. The embedded node sends the same serialised frames as a remote one.

mod command;
mod inquiry;
mod request;
mod sync;

use serde::{Deserialize, Serialize};

pub use self::{
    command::{Attachment, Command, ForkPoint, Past, ThreadSpec},
    inquiry::{Finding, Finished, Inquiry, Settlement, ToolUse},
    request::{LabelRequest, Preparation, Prepared, Request, Response},
    sync::{Beginning, JournalItem, JournalRow, Layer, NodeStatus, Roster, Sync, Tail, TranscriptSync},
};
use crate::{
    error::AppResult,
    handoff::Kit,
    ids::{AgentId, NodeId, ThreadId},
    transcript::Cursor,
    usage::Price,
};

/// Frames are positional, so both ends must have the same. Raise it when any type that crosses the link changes.
pub const VERSION: u32 = 2;

/// What the hub tells a node of the team. The node keeps it, since turns go on without the hub.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub workspace: String,
    /// There are several accounts, and there are private chats or may be.
    pub has_secrets: bool,
    /// The node runs beside the hub's data, or someone besides its owner may prompt it.
    pub is_exposed: bool,
    /// Those that people have set, for budgets.
    pub prices: Vec<Price>,
    /// As published, for the chats that the node begins by itself.
    pub kits: Vec<(AgentId, Kit)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToHub {
    Hello {
        node: NodeId,
        name: String,
    },
    Sync(Box<Sync>),
    Tail(Tail),
    /// `roster` is the version of the roster that shows what the request did.
    Response {
        id: u64,
        result: AppResult<Response>,
        roster: u64,
    },
    Inquiry {
        id: u64,
        inquiry: Inquiry,
    },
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
    Finding {
        id: u64,
        result: AppResult<Finding>,
    },
}

/// Whether these are the bytes of a `ToHub::Sync`. Such frames must arrive in order, while any other may overtake.
pub fn is_sync(frame: &[u8]) -> bool {
    // A map of one entry, whose key is the variant's name.
    frame.starts_with(b"\x81\xa4Sync")
}
