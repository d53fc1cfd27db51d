//! One row of a chat, the same for every runtime.

mod plain;

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    handoff::Card,
    ids::{BlobId, EntryId},
    job::JobState,
    link::Attachment,
    named_enum,
    question::Question,
    usage::Call,
};

/// SVG is left out: it can hold scripts.
pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// By a file's first bytes, since its name and the type that a browser gives may be wrong.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    let is_webp = bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP");
    let is_gif = bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a");
    let matches = [bytes.starts_with(b"\x89PNG\r\n"), bytes.starts_with(b"\xff\xd8\xff"), is_gif, is_webp];
    matches.iter().position(|is_it| *is_it).map(|index| IMAGE_TYPES[index])
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    pub role: Role,
    pub time: Option<Millis>,
    pub body: Body,
    /// The model call whose figures this entry shows.
    pub call: Option<Call>,
    /// The transcript lines it was read from, counted from 0.
    pub records: Vec<u64>,
}

named_enum!(Role {
    User = "user",
    Agent = "agent",
    Subagent = "subagent",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Prompt(Message),
    Reply(Message),
    Thinking(Message),
    Tool(Box<Tool>),
    Todos(Vec<Todo>),
    Permission(Box<Permission>),
    Notice(Notice),
    Error(Failure),
    Question(Box<Question>),
    /// It stands for the prompt of the turn that it began.
    Card(Box<Card>),
}

named_enum!(EntryKind {
    Prompt = "prompt",
    Reply = "reply",
    Thinking = "thinking",
    Tool = "tool",
    Todos = "todos",
    Permission = "permission",
    Question = "question",
    Notice = "notice",
    Error = "error",
    Handoff = "handoff",
    Handback = "handback",
});

/// Text for display. When it was cut, `whole` holds all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub shown: String,
    pub whole: Option<BlobRef>,
}

impl From<String> for Text {
    fn from(shown: String) -> Self {
        Self { shown, whole: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BlobRef {
    pub id: BlobId,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub text: Text,
    pub images: Vec<BlobRef>,
    /// All that a person attached here, images too.
    #[serde(default)]
    pub files: Vec<AttachedFile>,
    /// The account that sent a prompt from here.
    #[serde(default)]
    pub sender: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AttachedFile {
    pub name: String,
    pub blob: BlobRef,
}

impl Message {
    pub fn new(text: Text, images: Vec<BlobRef>) -> Self {
        Self { text, images, files: Vec::new(), sender: None }
    }

    /// Names the files, whose bytes are kept as blobs of the chat.
    pub fn with_attachments(mut self, files: &[Attachment]) -> Self {
        for Attachment { name, bytes } in files {
            let blob = BlobRef { id: BlobId::of(bytes), bytes: bytes.len() as u64 };
            self.images.extend(image_type(bytes).map(|_| blob));
            self.files.push(AttachedFile { name: name.clone(), blob });
        }
        self
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::new(text.into(), Vec::new())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// The runtime's own name for the tool.
    pub name: String,
    pub kind: ToolKind,
    /// One line on what it works on: a command, a path, a pattern.
    pub subject: String,
    pub input: Text,
    pub diffs: Vec<Diff>,
    pub result: ToolResult,
}

impl Tool {
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        self.diffs.iter_mut().map(|diff| &mut diff.patch).chain([&mut self.input, &mut self.result.output])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub status: ToolStatus,
    pub output: Text,
    pub images: Vec<BlobRef>,
    /// The provider session of the sub-agent that this call started.
    pub child_session: Option<String>,
}

named_enum!(
    #[derive(Default)]
    ToolKind {
        Read = "read",
        Edit = "edit",
        Write = "write",
        Shell = "shell",
        Grep = "grep",
        Glob = "glob",
        Fetch = "fetch",
        WebSearch = "web_search",
        Task = "task",
        Skill = "skill",
        Plan = "plan",
        Question = "question",
        ToolSearch = "tool_search",
        Script = "script",
        Mcp = "mcp",
        #[default]
        Other = "other",
    }
);

named_enum!(
    #[derive(Default)]
    ToolStatus {
        #[default]
        Running = "running",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
);

/// A change to one file, as the lines of a unified diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub path: String,
    pub patch: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Todo {
    pub text: String,
    pub status: TodoStatus,
}

named_enum!(TodoStatus {
    Pending = "pending",
    InProgress = "in_progress",
    Completed = "completed",
    Cancelled = "cancelled",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Permission {
    /// Never cut: a person must see all that they allow.
    pub tool: Tool,
    /// What "always" would allow from now on. `None` if the agent says too little of the call to know it again.
    pub rule: Option<RuleScope>,
    pub decision: Option<Decision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum RuleScope {
    /// Exactly this shell command.
    Command(String),
    /// Edits of files below this folder.
    EditsIn(String),
    /// Any call of this MCP tool.
    Tool(String),
    /// Exactly this call.
    Call(String),
    /// The agent may load this folder's own settings, hooks and MCP servers.
    TrustIn(String),
}

impl RuleScope {
    pub fn subject(&self) -> &str {
        let (Self::Command(text) | Self::EditsIn(text) | Self::Tool(text) | Self::Call(text) | Self::TrustIn(text)) =
            self;
        text
    }
}

named_enum!(Answer {
    Once = "once",
    Always = "always",
    Deny = "deny",
});

named_enum!(Decision {
    AllowedOnce = "allowed_once",
    AllowedAlways = "allowed_always",
    AllowedByRule = "allowed_by_rule",
    Denied = "denied",
    /// The turn ended before anyone answered.
    Expired = "expired",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    Compacted,
    Stopped,
    RolledBack,
    /// The agent cannot resume a session, so it does not know the earlier turns.
    NewSession,
    /// The model is being asked again, for this reason.
    Retrying(String),
    /// This many records in a row were corrupt or of an unknown type.
    Skipped(u32),
    /// The runtime's own words.
    Info(String),
    /// The chat goes on in a new thread, whose agent is told `text` of all before.
    Recapped {
        cause: RecapCause,
        agent: String,
        text: String,
    },
    /// What stands above was copied from another chat.
    Forked,
    /// What a scheduled task's script printed.
    Task {
        output: String,
        exit_code: Option<i32>,
    },
    /// A background job has begun or ended. One that has ended has the last of its `output`.
    Job {
        name: String,
        state: JobState,
        output: String,
    },
    /// It stands for the prompt of a turn that the agent began by itself, and holds the agent's reason, if any.
    OwnTurn(String),
    /// The agent holds back some of its tools in this folder. It cannot be trusted here if its user has ruled that out.
    Untrusted {
        folder: String,
        can_trust: bool,
    },
}

named_enum!(RecapCause {
    CannotResume = "cannot_resume",
    /// The provider keeps rejecting the thread's history.
    Rejected = "rejected",
    CannotFork = "cannot_fork",
    NewAgent = "new_agent",
    WorktreeRemoved = "worktree_removed",
    /// Someone other than the machine's owner wrote in a session that is among the owner's transcripts.
    Member = "member",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Failure {
    pub kind: FailureKind,
    /// The runtime's own words, or the command that mends the fault.
    pub detail: String,
}

named_enum!(FailureKind {
    Model = "model",
    Launch = "launch",
    Exited = "exited",
    Resume = "resume",
    SignedOut = "signed_out",
    AdapterMissing = "adapter_missing",
    NodeJsMissing = "node_js_missing",
    FolderMissing = "folder_missing",
    SkillMissing = "skill_missing",
    /// The runtime does not take the chosen model or mode.
    Choice = "choice",
    /// MultiAgent went down during the turn.
    Interrupted = "interrupted",
    /// An unattended turn was stopped at a budget or at its chat's cap.
    Limit = "limit",
    /// An unattended turn showed no sign of life for too long.
    Silent = "silent",
    /// The agent's machine would not take the prompt.
    Undelivered = "undelivered",
});

/// A later record's addition to an entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Amendment {
    Result {
        result: ToolResult,
        record: Option<u64>,
    },
    Call(Option<Call>),
    /// What an edit really changed, where its input alone did not tell.
    Diffs(Vec<Diff>),
}

impl Entry {
    pub fn new(id: EntryId, role: Role, time: Option<Millis>, body: Body) -> Self {
        Self { id, role, time, body, call: None, records: Vec::new() }
    }

    /// A person's prompt, which begins a turn.
    pub fn is_users_prompt(&self) -> bool {
        self.role == Role::User && matches!(self.body, Body::Prompt(_))
    }

    pub fn amend(&mut self, amendment: Amendment) {
        match (amendment, &mut self.body) {
            (Amendment::Call(call), _) => self.call = call,
            (Amendment::Result { mut result, record }, Body::Tool(tool)) => {
                result.child_session = result.child_session.or(tool.result.child_session.take());
                tool.result = result;
                self.records.extend(record.filter(|line| !self.records.contains(line)));
            }
            (Amendment::Diffs(diffs), Body::Tool(tool)) => tool.diffs = diffs,
            (Amendment::Result { .. } | Amendment::Diffs(_), _) => {}
        }
    }
}

impl Body {
    pub fn kind(&self) -> EntryKind {
        match self {
            Self::Prompt(_) => EntryKind::Prompt,
            Self::Reply(_) => EntryKind::Reply,
            Self::Thinking(_) => EntryKind::Thinking,
            Self::Tool(_) => EntryKind::Tool,
            Self::Todos(_) => EntryKind::Todos,
            Self::Permission(_) => EntryKind::Permission,
            Self::Question(_) => EntryKind::Question,
            Self::Card(card) if card.back.is_some() => EntryKind::Handback,
            Self::Card(_) => EntryKind::Handoff,
            Self::Notice(_) => EntryKind::Notice,
            Self::Error(_) => EntryKind::Error,
        }
    }

    /// The parts that may have been cut for display.
    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Prompt(message) | Self::Reply(message) | Self::Thinking(message) => vec![&message.text],
            Self::Tool(tool) => {
                let patches = tool.diffs.iter().map(|diff| &diff.patch);
                [&tool.input].into_iter().chain(patches).chain([&tool.result.output]).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn texts_mut(&mut self) -> Vec<&mut Text> {
        match self {
            Self::Prompt(message) | Self::Reply(message) | Self::Thinking(message) => vec![&mut message.text],
            Self::Tool(tool) => tool.texts_mut().collect(),
            _ => Vec::new(),
        }
    }

    /// Every blob that the entry needs.
    pub fn blobs(&self) -> Vec<BlobId> {
        let (images, files) = match self {
            Self::Prompt(it) | Self::Reply(it) | Self::Thinking(it) => (&it.images[..], &it.files[..]),
            Self::Tool(tool) => (&tool.result.images[..], &[][..]),
            _ => Default::default(),
        };
        let whole = self.texts().into_iter().filter_map(|text| text.whole.as_ref());
        whole.chain(images).chain(files.iter().map(|file| &file.blob)).map(|blob| blob.id).collect()
    }
}
