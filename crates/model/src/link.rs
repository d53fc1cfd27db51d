//! The one link between a hub and a node. The embedded node sends the same serialised frames as a remote one.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    agent::{Agent, AgentName, AgentPatch, AgentSettings, Runtime, UnreadFile},
    bot::{Bot, BotRequest, News, Relay},
    chat::TurnState,
    choice::{ChoicePatch, Choices, Offer},
    entry::{Answer, RecapCause},
    error::AppResult,
    handoff::Kit,
    ids::{AgentId, ChatId, EntryId, LabelId, NodeId, RuleId, ThreadId, TurnId},
    job::Job,
    label::{Label, LabelLook},
    mcp::{McpForm, McpRequest, McpTest},
    named_enum,
    provider::{ProviderReport, ProviderTest},
    question::Reply,
    queue::{Queue, QueueLoad, QueueRequest},
    skill::{SkillAnswer, SkillRequest},
    task::{TaskAnswer, TaskRequest},
    transcript::{Batch, Blob, Cursor, Placed},
    usage::{Call, Price},
    workspace::{Changes, FilePiece, FolderItem, Preview, Workspace, WorkspaceRequest},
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

/// What a node asks of the hub. It is answered only from that node's own chats.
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Command(Command),
    Policy(Policy),
    Agents,
    CreateAgent(Box<AgentSettings>),
    ChangeAgent(AgentId, Box<AgentPatch>),
    RemoveAgent(AgentId),
    InstallAdapter(AgentId),
    RevokeRule(AgentId, RuleId),
    TestProvider(Box<ProviderTest>),
    /// With `wait`, the answer comes once the runtime has given its lists.
    Offer {
        agent: AgentId,
        folder: Option<String>,
        wait: bool,
    },
    Labels(AgentId, LabelRequest),
    Skills(AgentId, SkillRequest),
    Mcp(AgentId, McpRequest),
    TestMcp(AgentId, String),
    Tasks(AgentId, TaskRequest),
    Bots(AgentId, BotRequest),
    /// Gives the folder in which a new chat of the agent would run. A guest may only go below the agent's own.
    ResolveFolder {
        agent: AgentId,
        folder: Option<String>,
        is_guest: bool,
    },
    FindFiles {
        agent: AgentId,
        folder: Option<String>,
        words: String,
    },
    PrepareChat(Box<Preparation>),
    Workspace(Workspace, WorkspaceRequest),
    /// Gives the shell command that opens the thread in the agent's own interface.
    ResumeCommand(Box<ThreadSpec>),
    Queue(AgentId, QueueRequest),
    /// Gives the paths that a commit of the agent's repository would take.
    Uncommitted(AgentId),
    Jobs(ThreadId),
    ThreadsWithJobs,
    /// Is answered once the job of this id has ended.
    StopJob(ThreadId, String),
    /// Saves a rule by which the thread's agent trusts the thread's folder.
    TrustFolder(ThreadId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LabelRequest {
    /// Adds a label, or changes the one with this id.
    Put(Option<LabelId>, LabelLook),
    Remove(LabelId),
    /// Puts the label of this name on the chats, adding it to the set if need be.
    Assign(LabelLook, Vec<ChatId>),
    Unassign(LabelId, Vec<ChatId>),
}

/// What a person asked of a new chat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preparation {
    pub chat: ChatId,
    pub agent: AgentId,
    pub folder: Option<String>,
    pub worktree: bool,
    pub choices: ChoicePatch,
    pub text: String,
    pub private: bool,
    /// The person does not own the agent.
    pub is_guest: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prepared {
    /// A private chat has none that the hub knows.
    pub folder: Option<String>,
    pub worktree: Option<String>,
    pub choices: Choices,
    /// Without a skill's slug.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Response {
    Done,
    Agents(Vec<Agent>),
    Text(String),
    Paths(Vec<String>),
    FilePiece(FilePiece),
    Offer(Box<Offer>),
    Label(Label),
    Provider(ProviderReport),
    Prepared(Box<Prepared>),
    Changes(Box<Changes>),
    Folder(Vec<FolderItem>),
    Preview(Preview),
    Queue(Box<Queue>),
    Skills(SkillAnswer),
    Mcp(Vec<McpForm>),
    McpTest(McpTest),
    Tasks(TaskAnswer),
    Bots(Vec<Bot>),
    Jobs(Vec<Job>),
    /// Each with its last turn.
    Threads(Vec<(ThreadId, TurnId)>),
}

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

impl JournalItem {
    pub fn ends_turn(&self) -> bool {
        matches!(self, Self::Turn { state, .. } if state.is_over())
    }
}

/// Whether these are the bytes of a `ToHub::Sync`. Such frames must arrive in order, while any other may overtake.
pub fn is_sync(frame: &[u8]) -> bool {
    // A map of one entry, whose key is the variant's name.
    frame.starts_with(b"\x81\xa4Sync")
}
