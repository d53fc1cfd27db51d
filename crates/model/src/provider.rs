//! The model API that a built-in agent talks to.

use serde::{Deserialize, Serialize};

use crate::{choice::Choice, ids::AgentId, named_enum};

named_enum!(
    #[derive(Default)]
    ProviderKind {
        /// Any server with OpenAI's Chat Completions, such as Ollama and llama.cpp.
        #[default]
        Openai = "openai",
        Anthropic = "anthropic",
        Gemini = "gemini",
    }
);

impl ProviderKind {
    pub const fn vendors_url(self) -> &'static str {
        match self {
            Self::Openai => "https://api.openai.com/v1/",
            Self::Anthropic => "https://api.anthropic.com/v1/",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta/",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Provider {
    pub kind: ProviderKind,
    /// The vendor's own address by default.
    #[serde(default)]
    pub base_url: String,
    /// Never returned. Left out of a change, the saved key stays, as long as the server does.
    #[serde(default)]
    pub api_key: Option<String>,
    /// In tokens, for a server that does not tell it.
    #[serde(default)]
    pub context_window: Option<u32>,
}

/// A provider without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProviderShown {
    pub kind: ProviderKind,
    pub base_url: String,
    pub has_key: bool,
    pub context_window: Option<u32>,
}

impl ProviderShown {
    /// Whether its saved key would go along to this address.
    pub fn is_on_server_of(&self, address: &str) -> bool {
        let server = |address: &str| address.trim().split('/').take(3).collect::<Vec<_>>().join("/").to_lowercase();
        server(&self.base_url) == server(address)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProviderTest {
    pub provider: Provider,
    /// Asks this model for a few tokens. Without one, only the list of models is fetched.
    #[serde(default)]
    pub model: Option<String>,
    /// The agent whose machine runs the test, and whose saved key is used if none is given.
    #[serde(default)]
    pub agent_id: Option<AgentId>,
    /// The machine to test from, without an agent.
    #[serde(default)]
    pub node_id: Option<crate::ids::NodeId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProviderReport {
    pub models: Vec<Choice>,
    /// Null if all went well.
    pub fault: Option<ProviderFault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProviderFault {
    pub cause: FaultCause,
    /// The server's own words.
    pub detail: String,
}

named_enum!(FaultCause {
    UnknownHost = "unknown_host",
    Unreachable = "unreachable",
    Tls = "tls",
    Timeout = "timeout",
    Key = "key",
    NotAnApi = "not_an_api",
    NoSuchModel = "no_such_model",
    RateLimit = "rate_limit",
    Server = "server",
    Refused = "refused",
});
