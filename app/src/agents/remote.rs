use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    agent::{Agent, UnreadFile},
    ids::{AgentId, RuleId},
};

use crate::remote::Problem;
#[cfg(feature = "ssr")]
use crate::remote::respond;

#[server(prefix = "/ui", endpoint = "agents", input = Json)]
pub async fn fetch_agents() -> Result<Vec<Agent>, Problem> {
    respond(|hub, viewer| async move { hub.agents(&viewer).await }).await
}

#[server(prefix = "/ui", endpoint = "unread_files", input = Json)]
pub async fn unread_files() -> Result<Vec<UnreadFile>, Problem> {
    respond(|hub, viewer| async move { Ok(hub.status(&viewer).await?.unread) }).await
}

/// `command` is split into words as a shell would. No shell runs it.
#[server(prefix = "/ui", endpoint = "add_acp_agent", input = Json)]
pub async fn add_acp_agent(name: String, command: String) -> Result<(), Problem> {
    use model::agent::{AgentSettings, Runtime};

    let settings = AgentSettings { command: shlex::split(&command), ..AgentSettings::new(name, Runtime::Acp) };
    respond(|hub, viewer| async move { hub.create_agent(&viewer, None, settings).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "install_adapter", input = Json)]
pub async fn install_adapter(agent: AgentId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.install_adapter(&viewer, agent).await }).await
}

#[server(prefix = "/ui", endpoint = "revoke_rule", input = Json)]
pub async fn revoke_rule(agent: AgentId, rule: RuleId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.revoke_rule(&viewer, agent, rule).await }).await
}
