//! Agents, the runtimes behind them, and the machines they run on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    entry::RuleScope,
    ids::{AgentId, NodeId, RuleId},
    named_enum,
};

named_enum!(Runtime {
    Claude = "claude",
    Codex = "codex",
    Opencode = "opencode",
    Gemini = "gemini",
    /// Any other ACP command.
    Acp = "acp",
});

impl Runtime {
    pub const fn product_name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Opencode => "OpenCode",
            Self::Gemini => "Gemini CLI",
            Self::Acp => "ACP",
        }
    }
}

named_enum!(
    #[derive(Default)]
    Permissions {
        #[default]
        Ask = "ask",
        Allow = "allow",
    }
);

/// All that defines an agent. It stays on the node, because `env` holds secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AgentSettings {
    pub name: String,
    pub runtime: Runtime,
    /// Where its chats start unless they name another folder.
    #[serde(default)]
    pub folder: Option<String>,
    #[serde(default)]
    pub instructions: Option<String>,
    #[serde(default)]
    pub model: Option<String>,
    /// Replaces the runtime's usual command.
    #[serde(default)]
    pub command: Option<Vec<String>>,
    /// Added to the agent's environment. Never returned.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub permissions: Permissions,
}

impl AgentSettings {
    pub fn new(name: String, runtime: Runtime) -> Self {
        let (folder, instructions, model, command, env, permissions) = Default::default();
        Self { name, runtime, folder, instructions, model, command, env, permissions }
    }
}

/// What the hub keeps of an agent, so that the list works while its node is off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentName {
    pub id: AgentId,
    pub name: String,
    pub slug: String,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Agent {
    pub id: AgentId,
    pub node_id: NodeId,
    pub name: String,
    pub slug: String,
    pub runtime: Runtime,
    pub readiness: Readiness,
    pub folder: Option<String>,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub permissions: Permissions,
    /// Where its transcripts are read from.
    pub history_folder: Option<String>,
    pub rules: Vec<Rule>,
}

/// Whether an agent can take a prompt, and if not, what would mend that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum Readiness {
    Ready,
    /// `package` is the pinned version that can be installed. `failure` is npm's output from the last try.
    AdapterMissing {
        package: String,
        failure: Option<String>,
    },
    Installing {
        package: String,
    },
    NodeJsMissing {
        version: u32,
        run: String,
    },
    CommandMissing {
        program: String,
    },
    Offline,
}

/// A saved "always allow".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Rule {
    pub id: RuleId,
    pub scope: RuleScope,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Node {
    pub id: NodeId,
    pub name: String,
    pub online: bool,
    pub local: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct IndexStatus {
    /// True from start-up until all known history is listed and searchable.
    pub indexing: bool,
    pub read: u64,
    pub total: u64,
    pub unread: Vec<UnreadFile>,
}

/// A history file that no parser understands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UnreadFile {
    pub path: String,
    /// What reading it failed with; null if its format is unknown.
    pub error: Option<String>,
}
