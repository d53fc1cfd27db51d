//! Input that is refused for breaking a rule, by a name that the interface can put in its own language.

use serde::{Deserialize, Serialize};

use crate::error::AppError;

/// Declares each mistake with its words for the API. `{}` stands for the value that comes with it.
macro_rules! mistakes {
    ($($name:ident = $words:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Mistake { $($name,)+ }

        impl Mistake {
            pub fn words(self, value: &str) -> String {
                match self { $(Self::$name => $words,)+ }.replacen("{}", value, 1)
            }
        }
    };
}

mistakes! {
    NoSuchAccount = "there is no account named {}",
    TooManyDevices = "a sign-in or a token may have {} subscriptions",
    BadDate = "`{}` is neither a date like 2026-01-31 nor an RFC 3339 time",
    LocalMachine = "the hub's own machine has no credential; use --no-local-node",
    SubagentGone = "the sub-agent \"{}\" was removed, or you may no longer prompt it; take it out first",
    TooManySubagents = "an agent may have 30 sub-agents",
    SubagentTwice = "name each sub-agent once, and not the agent itself",
    LargeSubagent = "a sub-agent may be shown 100 messages, and have 30 variables each way",
    LeavesWorktree = "a chat cannot leave its worktree; merge or discard that first",
    TooManyChats = "at most {} chats can be changed at once",
    FixedAccount = "neither `owner` nor your own account can be changed",
    PrivateFolder = "a private chat works in a folder of its own",
    BadShare = "name each person once, with `read` or `prompt`",
    BuiltinCommand = "a built-in agent takes no `command`",
    NeedlessProvider = "only a built-in agent takes a `provider`",
    TooManyServers = "an agent may have {} MCP servers",
    BadGrantName = "a variable or a provider is granted by its name alone",
    BadGrantPath = "`{}` must begin with / or ~/, and have no `..`",
    UnsettableVariable = "`{}` cannot be set as a variable",
    BadServer = "the MCP server `{}` needs either a `command`, or a `url` that starts with http:// or https://",
    NoCommitMessage = "a commit needs a message",
    MovedIntoItself = "a folder cannot be moved into itself",
    BadWidget = "a widget may list 50 sites, and its budget cannot be negative",
    OpenQuote = "a quote in the command is not closed",
    LargeConfiguration = "a configuration may take 1 MB",
    BadTime = "`{}` is not a time; write it as HH:MM",
    BadPeakWindow = "a peak window needs a model pattern, and weekdays from 1 to 7",
    NegativeLimit = "a limit cannot be negative",
    TooManyTries = "AutoFix takes at most 20 tries",
    BadSilence = "the silence must be from a second to a day",
    LongJobWait = "background jobs can be waited for a day at most",
    RenamingPartialChat = "only its owner can rename this chat, since you or they see just a part of it",
    BadTitleLength = "a title may be from 1 to 200 characters long",
    TooManyWindows = "an agent may have 50 peak windows",
    LongCheckCommand = "the check command may take 16 KB",
    TreeBusy = "another chat is working in this repository, so the commit before sending cannot be made yet",
    TooManyTasks = "an agent may have {} tasks",
    LargeTask = "a script may take 64 KB, and a run from a second to a day",
}

impl Mistake {
    pub fn error(self) -> AppError {
        self.error_with("")
    }

    pub fn error_with(self, value: impl ToString) -> AppError {
        AppError::Mistake(self, value.to_string())
    }
}
