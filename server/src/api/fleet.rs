use axum::{extract::State, http::StatusCode};
use model::{
    Millis,
    agent::Node,
    chat::Page,
    fleet::{Machine, OneTimeKey},
    ids::NodeId,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_nodes))
        .routes(routes!(create_join_key))
        .routes(routes!(rename_node, revoke_node))
        .routes(routes!(clear_node))
        .routes(routes!(get_fleet))
}

/// The machines that run agents
#[utoipa::path(get, path = "/nodes", params(Paging), responses((status = OK, body = Page<Node>)))]
async fn list_nodes(State(app): State<App>, viewer: SignedIn, Query(paging): Query<Paging>) -> Reply<Page<Node>> {
    paging.of(app.hub.nodes(&viewer).await?)
}

/// A key for `multiagent node --join`
///
/// It works once, within an hour, and the machine becomes yours.
#[utoipa::path(post, path = "/nodes/join-keys", responses((status = OK, body = OneTimeKey)))]
async fn create_join_key(State(app): State<App>, viewer: SignedIn) -> Reply<OneTimeKey> {
    Ok(Json(app.hub.join_key(&viewer).await?))
}

/// Revoke a machine's credential
///
/// Its chats stay.
#[utoipa::path(delete, path = "/nodes/{id}", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn revoke_node(State(app): State<App>, viewer: SignedIn, Path(id): Path<NodeId>) -> Done {
    Ok(app.hub.revoke_node(&viewer, id).await.map(|()| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NodeName {
    name: String,
}

/// Rename a machine
#[utoipa::path(patch, path = "/nodes/{id}", params(("id" = String, Path)), request_body = NodeName, responses((status = OK, body = Node)))]
async fn rename_node(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<NodeId>,
    Json(new): Json<NodeName>,
) -> Reply<Node> {
    Ok(Json(app.hub.rename_node(&viewer, id, &new.name).await?))
}

/// Take a revoked machine and its agents off the lists
///
/// Its chats stay, and it comes back if it joins again.
#[utoipa::path(post, path = "/nodes/{id}/clear", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn clear_node(State(app): State<App>, viewer: SignedIn, Path(id): Path<NodeId>) -> Done {
    Ok(app.hub.clear_node(&viewer, id).await.map(|()| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Since {
    /// Unix milliseconds from which spend counts. By default, the start of the day in UTC.
    since: Option<Millis>,
}

/// Each machine, and what its agents are doing
#[utoipa::path(get, path = "/fleet", params(Since, Paging), responses((status = OK, body = Page<Machine>)))]
async fn get_fleet(
    State(app): State<App>,
    viewer: SignedIn,
    Query(asked): Query<Since>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Machine>> {
    paging.of(app.hub.fleet(&viewer, asked.since.unwrap_or(hub::now() / 86_400_000 * 86_400_000)).await?)
}
