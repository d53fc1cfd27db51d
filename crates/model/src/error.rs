//! Errors that cross the link and reach the browser. `Display` is for logs and the API; the UI has its own words.

use serde::{Deserialize, Serialize};

use crate::{
    mistake::Mistake,
    queue::{MAX_QUEUE_MB, MAX_ROWS},
    widget::MAX_GUEST_CHARS,
};

pub const MAX_PROMPT_BYTES: usize = 1 << 20;
pub const MIN_PASSWORD_CHARS: usize = 8;
pub const MAX_NAME_CHARS: usize = 200;
pub const MAX_LABEL_CHARS: usize = 24;
/// Of all the files that go with one prompt.
pub const MAX_ATTACHED_MB: usize = 20;
pub const MAX_ATTACHED_FILES: usize = 20;
pub const MAX_DOWNLOAD_MB: u64 = 100;

pub type AppResult<T> = Result<T, AppError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum AppError {
    #[error("sign in, or send a valid API token")]
    SignedOut,
    #[error("the name or the password is wrong")]
    WrongPassword,
    #[error("too many failed sign-ins; try again in a minute")]
    TooManyAttempts,
    #[error("a password needs at least {MIN_PASSWORD_CHARS} characters")]
    ShortPassword,
    #[error("only an admin may do this")]
    AdminOnly,
    #[error("not found")]
    NotFound,
    #[error("the prompt is empty")]
    EmptyPrompt,
    #[error("a prompt may take at most {MAX_PROMPT_BYTES} bytes")]
    LongPrompt,
    #[error("a name needs from 1 to {MAX_NAME_CHARS} characters")]
    BadName,
    #[error("a price must be a number from 0 to 1000000")]
    BadPrice,
    #[error("`command` must name the program that speaks ACP")]
    BadCommand,
    #[error("{0} is not a folder on the agent's machine; give an absolute path")]
    NoSuchFolder(String),
    #[error("a sub-agent's chat takes no prompts; write in its parent")]
    SubagentChat,
    #[error("this request has already been answered")]
    AlreadyAnswered,
    #[error("this prompt has already started")]
    AlreadyStarted,
    #[error("this turn runs in a terminal, and can be stopped only there")]
    InTerminal,
    #[error("`cursor` is not one that this list gave")]
    BadCursor,
    #[error("a label needs a name of 1 to {MAX_LABEL_CHARS} characters")]
    BadLabel,
    #[error("the agent already has a label of that name")]
    LabelExists,
    #[error("the agent has no skill `{0}`")]
    NoSuchSkill(String),
    #[error("`{0}` is not an http:// or https:// address")]
    BadAddress(String),
    #[error("line {0} of the variables is not NAME=value")]
    BadVariable(u32),
    #[error("an API key has only visible ASCII characters, with no space among them")]
    BadKey,
    #[error("a built-in agent needs a `provider` and a `model`")]
    NoModel,
    #[error("the answer to \"{0}\" is missing, or is not one that it takes")]
    BadAnswer(String),
    #[error("a prompt may have {MAX_ATTACHED_FILES} attachments, of {MAX_ATTACHED_MB} MB together")]
    LargeAttachments,
    #[error("an attachment is unknown or has expired; upload it again")]
    UploadGone,
    #[error("files over {MAX_DOWNLOAD_MB} MB cannot be downloaded")]
    LargeFile,
    #[error("the path leads outside the folder")]
    OutsideFolder,
    #[error("a turn is running; stop it, or wait for its end")]
    Busy,
    #[error("the chat does not end in a failed turn")]
    NothingToRetry,
    #[error("the chat's agent was removed; continue with another agent")]
    AgentRemoved,
    #[error("the folder is not in a git repository")]
    NotARepository,
    #[error("git: {0}")]
    Git(String),
    #[error("the worktree holds uncommitted changes; commit them first")]
    Uncommitted,
    #[error("the worktree holds work that is not merged; merge or discard it first")]
    Unmerged,
    #[error("the files changed after they were shown; look at them again")]
    ChangesMoved,
    #[error("the worktree holds ignored files, which go only if it is discarded: {0}")]
    IgnoredFiles(String),
    #[error("nothing was merged, because these files conflict: {0}")]
    Conflict(String),
    #[error("this agent is not shared with you for prompting")]
    ReadOnly,
    #[error("only its owner may do this")]
    OwnerOnly,
    #[error("there is already an account of that name")]
    NameTaken,
    #[error("private chats are turned off on this hub")]
    PrivateChatsOff,
    #[error("a private chat cannot have that, because others would learn of it")]
    NotInPrivate,
    #[error("the agent's machine has no sandbox: {0}")]
    NoSandbox(String),
    #[error("{0} is outside the agent's folder, or holds MultiAgent's own data")]
    ForbiddenFolder(String),
    #[error("that row has been sent or deleted")]
    RowGone,
    #[error("that row has changed meanwhile; look at it again")]
    RowChanged,
    #[error("a queue may hold {MAX_ROWS} rows, of {MAX_QUEUE_MB} MB together")]
    QueueFull,
    #[error("the agent has no folder for its queue to run in; give it one")]
    NoFolder,
    #[error("`{0}` is not a time zone; give a name such as Europe/Moscow")]
    BadTimezone(String),
    #[error("a sub-agent has this chat; take control back first")]
    HandedOff,
    #[error("`{0}` cannot name a variable: use up to 64 Latin letters, digits and `_`, and each name once")]
    BadVariableName(String),
    #[error("the file has changed on disk since it was read")]
    FileChanged,
    #[error("`{0}` is there already")]
    AlreadyThere(String),
    #[error("a skill may hold {MAX_ATTACHED_MB} MB, for a copy or in one file")]
    LargeSkill,
    #[error("line {0} is not JSON")]
    BadJson(u32),
    #[error("no server was found; each needs a name, and a `command` or a `url`")]
    NoServers,
    #[error("the MCP server `{0}` needs `{1}`, which is not supported")]
    UnsupportedServer(String, String),
    #[error(
        "an MCP server's name may have up to 40 Latin letters, digits, `-` and `_`, because it becomes part of tool names"
    )]
    BadServerName,
    #[error("line {0} of the headers is not `Name: value`")]
    BadHeader(u32),
    #[error("a saved secret cannot be used here; type it again")]
    SecretAgain,
    #[error("`{0}` is not a cron schedule that ever comes due; write five fields, such as `0 9 * * 1-5`")]
    BadCron(String),
    #[error("the pattern is not a regular expression: {0}")]
    BadPattern(String),
    #[error("a task needs a script or a prompt, and a condition needs a script")]
    EmptyTask,
    #[error("the task is running already")]
    TaskRunning,
    #[error("a bot's token looks like `123456:ABC-DEF`")]
    BadToken,
    #[error("publish the agent first")]
    NotPublished,
    #[error("only your own built-in agents can talk to guests, and \"{0}\" is not one")]
    NotForGuests(String),
    #[error("a guest's message may have {MAX_GUEST_CHARS} characters")]
    LongGuestPrompt,
    #[error("too many messages; try again in a minute")]
    SlowDown,
    #[error("this chat is not available now")]
    Unavailable,
    #[error("the disk is full, and nothing was saved; make room and try again")]
    DiskFull,
    #[error("a recording may take {MAX_ATTACHED_MB} MB")]
    LongRecording,
    #[error("the transcription service failed: {0}")]
    Transcription(String),
    #[error("revoke the machine first")]
    NotRevoked,
    #[error("the agent has not stopped the job")]
    JobGoesOn,
    #[error("the agent's machine is offline")]
    NodeOffline,
    #[error("{}", .0.words(.1))]
    Mistake(Mistake, String),
    /// For what only a script can get wrong, and for another program's words. A person's slip is a `Mistake`.
    #[error("{0}")]
    Invalid(String),
    #[error("the hub cannot be reached")]
    Unreachable,
    #[error("internal failure; see the hub's log")]
    Internal,
}

impl AppError {
    /// For a failure that is no `AppError`, by its text with all its causes: SQLite's, the system's or PostgreSQL's.
    pub fn unexpected(text: &str) -> Self {
        let is_full = ["database or disk is full", "No space left on device", "Disk quota exceeded"]
            .iter()
            .any(|it| text.contains(it));
        if is_full { Self::DiskFull } else { Self::Internal }
    }

    pub fn http_status(&self) -> u16 {
        match self {
            Self::SignedOut | Self::WrongPassword => 401,
            Self::AdminOnly | Self::ReadOnly | Self::OwnerOnly | Self::ForbiddenFolder(_) => 403,
            Self::NotFound => 404,
            Self::SubagentChat
            | Self::AlreadyAnswered
            | Self::AlreadyStarted
            | Self::InTerminal
            | Self::LabelExists
            | Self::Busy
            | Self::NothingToRetry
            | Self::AgentRemoved
            | Self::NotARepository
            | Self::Git(_)
            | Self::Uncommitted
            | Self::Unmerged
            | Self::ChangesMoved
            | Self::IgnoredFiles(_)
            | Self::Conflict(_)
            | Self::NameTaken
            | Self::PrivateChatsOff
            | Self::NotInPrivate
            | Self::NoSandbox(_)
            | Self::RowGone
            | Self::HandedOff
            | Self::FileChanged
            | Self::AlreadyThere(_)
            | Self::TaskRunning
            | Self::NotPublished
            | Self::NotForGuests(_)
            | Self::Unavailable
            | Self::RowChanged
            | Self::NoFolder
            | Self::JobGoesOn
            | Self::NotRevoked
            | Self::NodeOffline => 409,
            Self::LongPrompt
            | Self::LongRecording
            | Self::LongGuestPrompt
            | Self::LargeSkill
            | Self::LargeAttachments
            | Self::LargeFile
            | Self::QueueFull => 413,
            Self::ShortPassword
            | Self::EmptyPrompt
            | Self::BadName
            | Self::BadPrice
            | Self::BadCommand
            | Self::NoSuchFolder(_)
            | Self::BadCursor
            | Self::BadLabel
            | Self::NoSuchSkill(_)
            | Self::BadAddress(_)
            | Self::BadKey
            | Self::BadJson(_)
            | Self::NoServers
            | Self::UnsupportedServer(..)
            | Self::BadServerName
            | Self::BadHeader(_)
            | Self::SecretAgain
            | Self::BadCron(_)
            | Self::BadPattern(_)
            | Self::EmptyTask
            | Self::BadToken
            | Self::BadVariableName(_)
            | Self::BadTimezone(_)
            | Self::BadVariable(_)
            | Self::NoModel
            | Self::BadAnswer(_)
            | Self::UploadGone
            | Self::OutsideFolder
            | Self::Mistake(..)
            | Self::Invalid(_) => 400,
            Self::TooManyAttempts | Self::SlowDown => 429,
            Self::Unreachable | Self::Internal => 500,
            Self::Transcription(_) => 502,
            Self::DiskFull => 507,
        }
    }
}

/// A string that is no value of the named type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a valid {0}")]
pub struct BadValue(pub &'static str);
