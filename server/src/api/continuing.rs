//! Going on elsewhere: in a fork, with another agent, or in a terminal.

use axum::extract::State;
use model::{
    chat::{Chat, ChatLink, Page},
    ids::{AgentId, ChatId, EntryId},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Json, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(fork))
        .routes(routes!(list_forks))
        .routes(routes!(get_recap))
        .routes(routes!(pass_chat))
        .routes(routes!(get_resume_command))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ForkAt {
    entry_id: EntryId,
}

/// Continue from an entry, in a new chat
///
/// Its agent knows all up to that entry and nothing after it. Files are not rolled back.
#[utoipa::path(post, path = "/chats/{id}/fork", params(("id" = String, Path)), request_body = ForkAt, responses((status = OK, body = Chat)))]
async fn fork(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>, Json(at): Json<ForkAt>) -> Reply<Chat> {
    Ok(Json(app.hub.fork(&viewer, id, at.entry_id).await?))
}

/// The chats that were continued from this one
#[utoipa::path(get, path = "/chats/{id}/forks", params(("id" = String, Path), Paging), responses((status = OK, body = Page<ChatLink>)))]
async fn list_forks(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<ChatLink>> {
    paging.of(app.hub.chat_head(&viewer, id).await?.forks)
}

#[derive(Serialize, ToSchema)]
struct Recap {
    text: String,
}

/// What another agent would be told of the chat
#[utoipa::path(get, path = "/chats/{id}/recap", params(("id" = String, Path)), responses((status = OK, body = Recap)))]
async fn get_recap(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<Recap> {
    Ok(Json(Recap { text: app.hub.recap(&viewer, id).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NextAgent {
    agent_id: AgentId,
    /// The chat's own by default.
    folder: Option<String>,
}

/// Continue the chat with another agent
///
/// It is given the recap with the next prompt, and the attachments that the recap names.
#[utoipa::path(post, path = "/chats/{id}/pass", params(("id" = String, Path)), request_body = NextAgent, responses((status = OK, body = Chat)))]
async fn pass_chat(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Json(next): Json<NextAgent>,
) -> Reply<Chat> {
    Ok(Json(app.hub.pass_chat(&viewer, id, next.agent_id, next.folder).await?))
}

#[derive(Serialize, ToSchema)]
struct ResumeCommand {
    command: String,
}

/// The shell command that opens the chat in its agent's own interface
///
/// 404 where there is none.
#[utoipa::path(get, path = "/chats/{id}/resume-command", params(("id" = String, Path)), responses((status = OK, body = ResumeCommand)))]
async fn get_resume_command(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<ResumeCommand> {
    Ok(Json(ResumeCommand { command: app.hub.resume_command(&viewer, id).await? }))
}
