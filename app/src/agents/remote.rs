use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    agent::{Agent, AgentPatch, Node, Project, Runtime, UnreadFile},
    ids::{AgentId, NodeId, RuleId},
    provider::{ProviderReport, ProviderTest},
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

/// Creates an agent, or changes the one with this id. `command` is split into words as a shell would. No shell runs it.
#[server(prefix = "/ui", endpoint = "save_agent", input = Json)]
pub async fn save_agent(
    id: Option<AgentId>,
    node: Option<NodeId>,
    runtime: Runtime,
    patch: AgentPatch,
    command: String,
    variables: String,
) -> Result<(), Problem> {
    use model::{agent::AgentSettings, error::AppError, text::variables_in};
    respond(|hub, viewer| async move {
        let (mut patch, command) = (patch, shlex::split(&command).ok_or(AppError::BadCommand)?);
        patch.env.extend(variables_in(&variables)?.into_iter().map(|(name, value)| (name, Some(value))));
        if let Some(id) = id {
            return hub.change_agent(&viewer, id, AgentPatch { command: Some(command), ..patch }).await.map(drop);
        }
        let settings = AgentSettings {
            folder: patch.folder,
            instructions: patch.instructions,
            model: patch.model,
            command: Some(command).filter(|words| !words.is_empty()),
            env: patch.env.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            permissions: patch.permissions.unwrap_or_default(),
            provider: patch.provider,
            grants: patch.grants.unwrap_or_default(),
            ..AgentSettings::new(patch.name.unwrap_or_default(), runtime)
        };
        hub.create_agent(&viewer, node, settings).await.map(drop)
    })
    .await
}

#[server(prefix = "/ui", endpoint = "remove_agent", input = Json)]
pub async fn remove_agent(agent: AgentId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.remove_agent(&viewer, agent).await }).await
}

#[server(prefix = "/ui", endpoint = "unclaimed_projects", input = Json)]
pub async fn unclaimed_projects() -> Result<Vec<Project>, Problem> {
    respond(|hub, viewer| async move { hub.unclaimed_projects(&viewer).await }).await
}

#[server(prefix = "/ui", endpoint = "adopt_project", input = Json)]
pub async fn adopt_project(project: Project) -> Result<(), Problem> {
    respond(|hub, viewer| async move {
        let name = model::text::folder_name(&project.folder).to_owned();
        let settings = model::agent::AgentSettings {
            folder: Some(project.folder),
            ..model::agent::AgentSettings::new(name, project.runtime)
        };
        hub.create_agent(&viewer, Some(project.node_id), settings).await.map(drop)
    })
    .await
}

#[server(prefix = "/ui", endpoint = "test_provider", input = Json)]
pub async fn test_provider(test: ProviderTest) -> Result<ProviderReport, Problem> {
    respond(|hub, viewer| async move { hub.test_provider(&viewer, test).await }).await
}

#[server(prefix = "/ui", endpoint = "install_adapter", input = Json)]
pub async fn install_adapter(agent: AgentId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.install_adapter(&viewer, agent).await }).await
}

#[server(prefix = "/ui", endpoint = "revoke_rule", input = Json)]
pub async fn revoke_rule(agent: AgentId, rule: RuleId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.revoke_rule(&viewer, agent, rule).await }).await
}

/// Those that are online, the hub's own first.
#[server(prefix = "/ui", endpoint = "own_machines", input = Json)]
pub async fn own_machines() -> Result<Vec<Node>, Problem> {
    respond(|hub, viewer| async move {
        let mut nodes = hub.nodes(&viewer).await?;
        nodes.retain(|node| node.own && node.online);
        nodes.sort_by_key(|node| !node.local);
        Ok(nodes)
    })
    .await
}
