use axum::{extract::State, http::StatusCode};
use model::{
    chat::Page,
    handoff::{Chip, Graph, Leg, Version},
    ids::{AgentId, ChatId},
    widget::{Embedding, WidgetPatch},
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_draft, set_draft))
        .routes(routes!(publish))
        .routes(routes!(list_versions))
        .routes(routes!(restore_version))
        .routes(routes!(take_back))
        .routes(routes!(get_timeline))
        .routes(routes!(get_widget, change_widget))
}

/// The draft of an agent's sub-agents
#[utoipa::path(get, path = "/agents/{id}/subagents", params(("id" = String, Path)), responses((status = OK, body = Graph)))]
async fn get_draft(State(app): State<App>, viewer: SignedIn, Path(id): Path<AgentId>) -> Reply<Graph> {
    Ok(Json(app.hub.draft(&viewer, id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewDraft {
    items: Vec<Chip>,
    /// When to use each sub-agent. Left out, they stay as they are.
    instructions: Option<String>,
}

/// Replace the draft
#[utoipa::path(put, path = "/agents/{id}/subagents", params(("id" = String, Path)), request_body = NewDraft, responses((status = OK, body = Graph)))]
async fn set_draft(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<AgentId>,
    Json(new): Json<NewDraft>,
) -> Reply<Graph> {
    let instructions = new.instructions.unwrap_or(app.hub.draft(&viewer, id).await?.instructions);
    Ok(Json(app.hub.set_draft(&viewer, id, Graph { items: new.items, instructions }).await?))
}

/// Publish the draft, for the chats that begin from now on
#[utoipa::path(post, path = "/agents/{id}/publish", params(("id" = String, Path)), responses((status = OK, body = Version)))]
async fn publish(State(app): State<App>, viewer: SignedIn, Path(id): Path<AgentId>) -> Reply<Version> {
    Ok(Json(app.hub.publish(&viewer, id).await?))
}

/// The published versions, newest first
#[utoipa::path(get, path = "/agents/{id}/versions", params(("id" = String, Path), Paging), responses((status = OK, body = Page<Version>)))]
async fn list_versions(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<AgentId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Version>> {
    paging.of(app.hub.versions(&viewer, id).await?)
}

/// Make an earlier version the draft
#[utoipa::path(post, path = "/agents/{id}/versions/{version}/restore", params(("id" = String, Path), ("version" = u32, Path)), responses((status = OK, body = Graph)))]
async fn restore_version(
    State(app): State<App>,
    viewer: SignedIn,
    Path((id, version)): Path<(AgentId, u32)>,
) -> Reply<Graph> {
    Ok(Json(app.hub.restore_version(&viewer, id, version).await?))
}

/// Take the chat back from the sub-agent that has it
///
/// Its turn is stopped, and its parent goes on.
#[utoipa::path(post, path = "/chats/{id}/take-back", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn take_back(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Done {
    Ok(app.hub.take_back(&viewer, id).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// The chat's last 500 turns, each with its agent, time and cost
///
/// The turns of a Call follow the turn that made it.
#[utoipa::path(get, path = "/chats/{id}/timeline", params(("id" = String, Path), Paging), responses((status = OK, body = Page<Leg>)))]
async fn get_timeline(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Leg>> {
    paging.of(app.hub.timeline(&viewer, id).await?)
}

/// The agent's widget, with its script tag and what its guests have spent today
#[utoipa::path(get, path = "/agents/{id}/widget", params(("id" = String, Path)), responses((status = OK, body = Embedding)))]
async fn get_widget(State(app): State<App>, viewer: SignedIn, Path(id): Path<AgentId>) -> Reply<Embedding> {
    Ok(Json(app.hub.embedding(&viewer, id).await?))
}

/// Change the widget
///
/// It can be on only for a published agent, if that and all its sub-agents are your own built-in ones.
#[utoipa::path(patch, path = "/agents/{id}/widget", params(("id" = String, Path)), request_body = WidgetPatch, responses((status = OK, body = Embedding)))]
async fn change_widget(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<AgentId>,
    Json(patch): Json<WidgetPatch>,
) -> Reply<Embedding> {
    Ok(Json(app.hub.change_widget(&viewer, id, patch).await?))
}
