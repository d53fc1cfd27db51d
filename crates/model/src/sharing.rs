//! Who may do what with an agent and its chats.

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum!(
    /// Each includes those before it.
    #[derive(Default)]
    Access {
        Read = "read",
        /// Also a shell on the agent's machine, as its owner.
        Prompt = "prompt",
        #[default]
        Own = "own",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Share {
    /// An account's name. Null is everyone.
    #[serde(default)]
    pub user: Option<String>,
    /// `read` or `prompt`.
    pub level: Access,
}

/// Someone who sees a chat that is not theirs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reader {
    /// The account's name.
    pub name: String,
    pub reason: ReaderReason,
    /// They see the legs of only some of its agents.
    pub partial: bool,
}

named_enum!(ReaderReason {
    /// They own an agent that has worked in it.
    Agent = "agent",
    /// Its agent is shared with them. The chat's owner can hide it.
    Share = "share",
});
