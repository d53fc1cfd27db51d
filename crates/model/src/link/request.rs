//! What the hub asks of a node that is online, and what the node answers.

use serde::{Deserialize, Serialize};

use super::{Command, Policy, ThreadSpec};
use crate::{
    agent::{Agent, AgentPatch, AgentSettings},
    bot::{Bot, BotRequest},
    choice::{ChoicePatch, Choices, Offer},
    ids::{AgentId, ChatId, LabelId, RuleId, ThreadId, TurnId},
    job::Job,
    label::{Label, LabelLook},
    mcp::{McpForm, McpRequest, McpTest},
    provider::{ProviderReport, ProviderTest},
    queue::{Queue, QueueRequest},
    skill::{SkillAnswer, SkillRequest},
    task::{TaskAnswer, TaskRequest},
    workspace::{Changes, FilePiece, FolderItem, Preview, Workspace, WorkspaceRequest},
};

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
