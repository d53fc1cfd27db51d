//! Agents, the runtimes behind them, and the machines they run on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    entry::RuleScope,
    ids::{AgentId, NodeId, RuleId},
    label::Label,
    named_enum,
    provider::{Provider, ProviderShown},
    sharing::{Access, Share},
};

named_enum!(Runtime {
    Claude = "claude",
    Codex = "codex",
    Opencode = "opencode",
    Gemini = "gemini",
    /// Any other ACP command.
    Acp = "acp",
    /// Talks to a model API itself.
    Builtin = "builtin",
});

impl Runtime {
    pub const fn product_name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Opencode => "OpenCode",
            Self::Gemini => "Gemini CLI",
            Self::Acp => "ACP",
            Self::Builtin => "MultiAgent",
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
    /// Only for `builtin`.
    #[serde(default)]
    pub provider: Option<Provider>,
    /// By name. Their variables and headers are never returned.
    #[serde(default)]
    pub mcp_servers: BTreeMap<String, McpServer>,
    #[serde(default)]
    pub grants: Grants,
}

/// What private chats and other people's turns get of the owner's, beyond what the agent needs to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Names of the machine's variables.
    pub variables: Vec<String>,
    /// Files and folders to read. Each begins with `/` or `~/`.
    pub paths: Vec<String>,
    /// Model providers of OpenCode or Codex, beside that of the agent's default model.
    pub providers: Vec<String>,
    /// Other people's turns run as the owner's do, and read all that the owner can. Private chats do not.
    pub full_access: bool,
}

/// How much goes with an agent when it is removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Belongings {
    pub queued_prompts: u64,
    pub tasks: u64,
    pub bots: u64,
    /// In its own store.
    pub skills: u64,
}

impl AgentSettings {
    pub fn new(name: String, runtime: Runtime) -> Self {
        Self {
            name,
            runtime,
            folder: None,
            instructions: None,
            model: None,
            command: None,
            env: BTreeMap::new(),
            permissions: Permissions::default(),
            provider: None,
            mcp_servers: BTreeMap::new(),
            grants: Grants::default(),
        }
    }
}

/// What is left out stays as it is. An empty string or list clears a setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AgentPatch {
    pub name: Option<String>,
    pub folder: Option<String>,
    pub instructions: Option<String>,
    pub model: Option<String>,
    pub command: Option<Vec<String>>,
    /// Null removes a variable.
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub env: BTreeMap<String, Option<String>>,
    pub permissions: Option<Permissions>,
    pub provider: Option<Provider>,
    /// Null removes a server.
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, McpServer>))]
    pub mcp_servers: BTreeMap<String, Option<McpServer>>,
    /// Replaces all its grants.
    pub grants: Option<Grants>,
}

/// Either a `command` that speaks MCP on its standard input and output, or the `url` of an HTTP server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub disabled: bool,
    /// The names of its tools that a widget's guests may have called, with nobody asked.
    pub guest_tools: Vec<String>,
}

/// A folder that chats ran in, and that no agent has as its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Project {
    pub folder: String,
    pub node_id: NodeId,
    /// The one that most of its chats used.
    pub runtime: Runtime,
    pub chats: u64,
}

/// What the hub keeps of an agent, so that the list works while its node is off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentName {
    pub id: AgentId,
    pub name: String,
    pub slug: String,
    pub runtime: Runtime,
    pub labels: Vec<Label>,
    /// Its chats stay, and still show its name.
    pub removed: bool,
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
    pub command: Option<Vec<String>>,
    /// The names of the variables that it adds.
    pub env_names: Vec<String>,
    pub provider: Option<ProviderShown>,
    pub mcp_server_names: Vec<String>,
    pub labels: Vec<Label>,
    pub node_name: String,
    /// Without `own`, its settings are left out.
    pub access: Access,
    /// Everyone may prompt it.
    pub shared: bool,
    pub shares: Vec<Share>,
    /// Why it cannot hold a private chat on its machine.
    pub no_private_chats: Option<String>,
    #[serde(default)]
    pub grants: Grants,
    #[serde(default)]
    pub belongings: Belongings,
    /// Why it would not work in a sandbox, and what mends that.
    #[serde(default)]
    pub sandbox_obstacle: Option<String>,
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
    /// It must run in a sandbox, and its machine has none.
    NoSandbox {
        reason: String,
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
    /// An account's name.
    pub owner: String,
    pub own: bool,
    /// Its credential was revoked. Its chats stay.
    pub revoked: bool,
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
