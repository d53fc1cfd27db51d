use axum::{extract::State, http::StatusCode};
use model::{
    agent::{Agent, AgentSettings, Node},
    chat::Page,
    ids::{AgentId, NodeId, RuleId},
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_nodes))
        .routes(routes!(list_agents, create_agent))
        .routes(routes!(get_agent))
        .routes(routes!(install_adapter))
        .routes(routes!(revoke_rule))
}

/// The machines that run agents
#[utoipa::path(get, path = "/nodes", params(Paging), responses((status = OK, body = Page<Node>)))]
async fn list_nodes(State(app): State<App>, viewer: SignedIn, Query(paging): Query<Paging>) -> Reply<Page<Node>> {
    paging.of(app.hub.nodes(&viewer).await?)
}

/// Agents, with their readiness and saved rules
#[utoipa::path(get, path = "/agents", params(Paging), responses((status = OK, body = Page<Agent>)))]
async fn list_agents(State(app): State<App>, viewer: SignedIn, Query(paging): Query<Paging>) -> Reply<Page<Agent>> {
    paging.of(app.hub.agents(&viewer).await?)
}

#[derive(Deserialize, ToSchema)]
struct NewAgent {
    /// The hub's own machine by default.
    node_id: Option<NodeId>,
    /// Sharing is not available: `true` is refused.
    shared: Option<bool>,
    #[serde(flatten)]
    settings: AgentSettings,
}

/// Create an agent
#[utoipa::path(post, path = "/agents", request_body = NewAgent, responses((status = OK, body = Agent)))]
async fn create_agent(State(app): State<App>, viewer: SignedIn, Json(new): Json<NewAgent>) -> Reply<Agent> {
    if new.shared == Some(true) {
        return Err(model::error::AppError::Invalid("agents cannot be shared in this version".into()).into());
    }
    Ok(Json(app.hub.create_agent(&viewer, new.node_id, new.settings).await?))
}

/// One agent
#[utoipa::path(get, path = "/agents/{id}", params(("id" = String, Path)), responses((status = OK, body = Agent)))]
async fn get_agent(State(app): State<App>, viewer: SignedIn, Path(id): Path<AgentId>) -> Reply<Agent> {
    Ok(Json(app.hub.agent(&viewer, id).await?))
}

/// Install the pinned ACP adapter with npm
///
/// The agent's `readiness` tells how it goes.
#[utoipa::path(post, path = "/agents/{id}/install", params(("id" = String, Path)), responses((status = ACCEPTED)))]
async fn install_adapter(State(app): State<App>, viewer: SignedIn, Path(id): Path<AgentId>) -> Done {
    Ok(app.hub.install_adapter(&viewer, id).await.map(|()| StatusCode::ACCEPTED)?)
}

/// Revoke a saved "always allow"
#[utoipa::path(delete, path = "/agents/{id}/rules/{rule}", params(("id" = String, Path), ("rule" = String, Path)), responses((status = NO_CONTENT)))]
async fn revoke_rule(State(app): State<App>, viewer: SignedIn, Path((id, rule)): Path<(AgentId, RuleId)>) -> Done {
    Ok(app.hub.revoke_rule(&viewer, id, rule).await.map(|()| StatusCode::NO_CONTENT)?)
}
