//! Errors that cross the link and reach the browser. `Display` is for logs and the API; the UI has its own words.

use serde::{Deserialize, Serialize};

pub const MAX_PROMPT_BYTES: usize = 1 << 20;
pub const MIN_PASSWORD_CHARS: usize = 8;
pub const MAX_NAME_CHARS: usize = 200;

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
    #[error("the agent's machine is offline")]
    NodeOffline,
    #[error("{0}")]
    Invalid(String),
    #[error("the hub cannot be reached")]
    Unreachable,
    #[error("internal failure; see the hub's log")]
    Internal,
}

impl AppError {
    pub fn http_status(&self) -> u16 {
        match self {
            Self::SignedOut | Self::WrongPassword => 401,
            Self::AdminOnly => 403,
            Self::NotFound => 404,
            Self::SubagentChat
            | Self::AlreadyAnswered
            | Self::AlreadyStarted
            | Self::InTerminal
            | Self::NodeOffline => 409,
            Self::LongPrompt => 413,
            Self::ShortPassword
            | Self::EmptyPrompt
            | Self::BadName
            | Self::BadPrice
            | Self::BadCommand
            | Self::NoSuchFolder(_)
            | Self::Invalid(_) => 400,
            Self::TooManyAttempts => 429,
            Self::Unreachable | Self::Internal => 500,
        }
    }
}

/// A string that is no value of the named type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a valid {0}")]
pub struct BadValue(pub &'static str);
