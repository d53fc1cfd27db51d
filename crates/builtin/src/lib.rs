//! The built-in agent: a tool loop over a model API.
//!
//! It is an ACP agent like the others, in a process of its own and with a transcript of its own. So permissions,
//! Stop, usage and forks need nothing special for it.

mod call;
mod check;
mod compaction;
mod endpoint;
mod needs;
mod ollama;
mod peer;
mod session;
mod tools;
mod transcript;
mod turn;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

pub use check::check;
pub use endpoint::{checked_provider, http_client, same_server};
use history::json::Loose;
use model::provider::Provider;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use tools::list_tools;

use crate::{peer::Peer, session::Session};

/// The first argument that makes the binary this agent.
pub const ARGUMENT: &str = "__agent";

pub type GuestTools = BTreeMap<String, Vec<String>>;

/// Sent as `_meta` of `initialize`. In the environment, the key would reach every MCP server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub provider: Provider,
    pub model: String,
    pub state_folder: PathBuf,
    pub skills: Vec<Skill>,
    /// For a widget's guest: by MCP server, the only tools that there are. They need no permission.
    pub guest_tools: Option<GuestTools>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub slug: String,
    pub description: String,
    /// Holds its `SKILL.md`.
    pub folder: PathBuf,
    /// Only a person may choose it, so the model is not told of it.
    #[serde(default)]
    pub is_manual: bool,
}

pub fn run() -> ExitCode {
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            runtime.block_on(serve());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve() {
    let (peer, mut requests) = Peer::on_stdio();
    let (mut setup, mut session) = (None, None);
    while let Some(request) = requests.recv().await {
        let result = handle(&peer, &request, &mut setup, &mut session).await;
        peer.respond(&request["id"], result);
    }
}

async fn handle(
    peer: &Peer,
    request: &Value,
    setup: &mut Option<Setup>,
    session: &mut Option<Session>,
) -> anyhow::Result<Value> {
    let params = &request["params"];
    match (request["method"].text(), setup.as_ref(), session.as_mut()) {
        ("initialize", ..) => {
            *setup = Some(serde_json::from_value(params["_meta"].clone())?);
            let can = json!({
                "promptCapabilities": {"image": true},
                "mcpCapabilities": {"http": true},
                "sessionCapabilities": {"resume": {}, "systemPrompt": {}},
            });
            Ok(json!({"protocolVersion": 1, "agentCapabilities": can}))
        }
        ("session/new" | "session/resume", Some(setup), _) => {
            Ok(session.insert(Session::open(peer.clone(), setup.clone(), params).await?).describe())
        }
        ("session/set_config_option", _, Some(session)) => {
            session.configure(params["configId"].text(), params["value"].text())
        }
        ("session/prompt", _, Some(session)) => session.prompt(params["prompt"].items().to_vec()).await,
        (method, ..) => anyhow::bail!("{method} is not expected now"),
    }
}
