//! What a browser tab and the hub say on their WebSocket.
//! A tab only ever asks for "all after revision n", so a reload, a lost socket and a second tab end up equal.

use serde::{Deserialize, Serialize};

use crate::{
    agent::IndexStatus,
    alert::AlertKind,
    chat::{Chat, ChatLink, ContextUsage, QueuedPrompt, StoredEntry, SubagentChat},
    handoff::Author,
    ids::{BlobId, ChatId, EntryId, TurnId},
};

/// Stands in rendered Markdown where a code block's copy button goes. The page knows the language for its label.
pub const COPY_BUTTON_SLOT: &str = "<!--copy-->";

/// A point in the database's history. Revisions of different epochs cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub epoch: u32,
    pub number: i64,
}

/// The chat that a tab shows, and how much of it the tab has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub chat: ChatId,
    pub after: Revision,
    /// The tab is in front, so the chat needs no notification.
    #[serde(default)]
    pub in_view: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Push {
    /// Something that the list shows may have changed. `agents` differs when something about the agents has.
    List {
        agents: u64,
        /// Differs when one of the viewer's queues, tasks or bots has changed.
        queues: u64,
        status: IndexStatus,
        /// How many chats and queues wait for the viewer.
        needs_you: u64,
    },
    Chat(Box<ChatUpdate>),
    /// The watched chat was deleted.
    Gone(ChatId),
    /// Every tab of the person gets the same `id`.
    Alert {
        id: String,
        kind: AlertKind,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatUpdate {
    pub revision: Revision,
    pub head: ChatHead,
    pub rows: Vec<Row>,
    pub scope: UpdateScope,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UpdateScope {
    /// The rows are the chat's end, and replace all that the tab has.
    Latest {
        earlier: Option<String>,
    },
    /// The rows are a stretch further up, and replace all that the tab has.
    Around {
        earlier: Option<String>,
        later: String,
    },
    Changes {
        removed: Vec<EntryId>,
    },
    /// In place of a row that the tab has, and that is being streamed.
    Grown(Growth),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub entry: EntryId,
    /// What follows the text.
    pub text: String,
    /// Of the HTML that it was made for. Cut anywhere else, other HTML might not be safe.
    pub base: BlobId,
    /// The bytes of that HTML that stay, and what follows them.
    pub kept: u64,
    pub html: String,
}

impl Growth {
    /// `None` unless the new text goes on from the old.
    pub fn between(old: &Row, new: &Row) -> Option<Self> {
        let text =
            new.stored.entry.body.texts().first()?.shown.strip_prefix(&old.stored.entry.body.texts().first()?.shown)?;
        let same = old.html.bytes().zip(new.html.bytes()).take_while(|(old, new)| old == new).count();
        let (kept, base) = (new.html.floor_char_boundary(same), BlobId::of(old.html.as_bytes()));
        Some(Self {
            entry: new.stored.entry.id,
            text: text.to_owned(),
            base,
            kept: kept as u64,
            html: new.html[kept..].to_owned(),
        })
    }

    pub fn apply(&self, row: &mut Row) {
        if BlobId::of(row.html.as_bytes()) == self.base {
            row.html.replace_range(self.kept as usize.., &self.html);
            row.stored.entry.body.texts_mut().into_iter().for_each(|text| text.shown += &self.text);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatHead {
    pub chat: Chat,
    pub queued: Vec<QueuedPrompt>,
    pub subagents: Vec<SubagentChat>,
    pub parent: Option<ChatId>,
    pub forks: Vec<ChatLink>,
    pub context: ContextUsage,
    /// By leg, in order. The last has the chat. Empty for a chat without sub-agents.
    pub authors: Vec<(i64, Author)>,
    /// The viewer's name.
    pub viewer: String,
    /// The turn that Stop is for.
    #[serde(default)]
    pub open_turn: Option<TurnId>,
    /// While a sub-agent has the chat.
    #[serde(default)]
    pub holder: Option<Holder>,
}

/// The sub-agent that takes a chat's next prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub model: Option<String>,
    /// Whether its machine is connected.
    pub online: bool,
}

/// An entry ready to draw. A tool call comes without its input, diffs and output, which load when it is opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub stored: StoredEntry,
    /// Sanitised Markdown, for a reply or a thought.
    pub html: String,
    /// Lines that an edit added and removed.
    pub changed_lines: (u32, u32),
}
