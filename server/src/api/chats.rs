use axum::{extract::State, http::StatusCode};
use model::{
    chat::{Chat, ChatFilter, ChatPage, ChatPatch, NewChat, Page, QueuedPrompt, SubagentChat},
    ids::{ChatId, TurnId},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_chats, start_chat))
        .routes(routes!(get_chat, change_chat))
        .routes(routes!(list_waiting_prompts, send_prompt))
        .routes(routes!(withdraw_prompt))
        .routes(routes!(stop_turn))
        .routes(routes!(list_subagents))
        .routes(routes!(list_projects))
}

/// Chats, newest first
#[utoipa::path(get, path = "/chats", params(ChatFilter, Paging), responses((status = OK, body = ChatPage)))]
async fn list_chats(
    State(app): State<App>,
    viewer: SignedIn,
    Query(filter): Query<ChatFilter>,
    Query(paging): Query<Paging>,
) -> Reply<ChatPage> {
    Ok(Json(app.hub.chats(&viewer, &filter, paging.cursor(), paging.limit.unwrap_or(50)).await?))
}

/// Start a chat with its first prompt
#[utoipa::path(post, path = "/chats", request_body = NewChat, responses((status = OK, body = Chat)))]
async fn start_chat(State(app): State<App>, viewer: SignedIn, Json(new): Json<NewChat>) -> Reply<Chat> {
    Ok(Json(app.hub.start_chat(&viewer, new).await?))
}

/// One chat
#[utoipa::path(get, path = "/chats/{id}", params(("id" = String, Path)), responses((status = OK, body = Chat)))]
async fn get_chat(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<Chat> {
    Ok(Json(app.hub.chat(&viewer, id).await?))
}

/// Rename or archive a chat
#[utoipa::path(patch, path = "/chats/{id}", params(("id" = String, Path)), request_body = ChatPatch, responses((status = OK, body = Chat)))]
async fn change_chat(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Json(patch): Json<ChatPatch>,
) -> Reply<Chat> {
    Ok(Json(app.hub.change_chat(&viewer, id, patch).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPrompt {
    text: String,
    /// Repeating a request with the same id starts nothing new.
    request_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct AcceptedPrompt {
    id: TurnId,
}

/// Send a prompt
///
/// It is stored before this returns. From then on the chat's `status` is `running` or `waiting` until it has been answered.
#[utoipa::path(post, path = "/chats/{id}/prompts", params(("id" = String, Path)), request_body = NewPrompt, responses((status = OK, body = AcceptedPrompt)))]
async fn send_prompt(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Json(prompt): Json<NewPrompt>,
) -> Reply<AcceptedPrompt> {
    Ok(Json(AcceptedPrompt { id: app.hub.send_prompt(&viewer, id, &prompt.text, prompt.request_id.as_deref()).await? }))
}

/// Prompts that wait for their turn
#[utoipa::path(get, path = "/chats/{id}/prompts", params(("id" = String, Path), Paging), responses((status = OK, body = Page<QueuedPrompt>)))]
async fn list_waiting_prompts(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<QueuedPrompt>> {
    paging.of(app.hub.chat_head(&viewer, id).await?.queued)
}

/// Withdraw a prompt that still waits
#[utoipa::path(delete, path = "/chats/{id}/prompts/{prompt}", params(("id" = String, Path), ("prompt" = String, Path)), responses((status = NO_CONTENT)))]
async fn withdraw_prompt(State(app): State<App>, viewer: SignedIn, Path((id, prompt)): Path<(ChatId, TurnId)>) -> Done {
    Ok(app.hub.withdraw(&viewer, id, prompt).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Stop the running turn
///
/// It ends within 10 seconds. Prompts that wait behind it go on.
#[utoipa::path(post, path = "/chats/{id}/stop", params(("id" = String, Path)), responses((status = OK, body = Chat)))]
async fn stop_turn(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<Chat> {
    app.hub.stop(&viewer, id).await?;
    Ok(Json(app.hub.chat(&viewer, id).await?))
}

/// The chats of this chat's sub-agents
#[utoipa::path(get, path = "/chats/{id}/subagents", params(("id" = String, Path), Paging), responses((status = OK, body = Page<SubagentChat>)))]
async fn list_subagents(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<SubagentChat>> {
    paging.of(app.hub.chat_head(&viewer, id).await?.subagents)
}

/// The folders that chats ran in, the most recent first
#[utoipa::path(get, path = "/projects", params(Paging), responses((status = OK, body = Page<String>)))]
async fn list_projects(State(app): State<App>, viewer: SignedIn, Query(paging): Query<Paging>) -> Reply<Page<String>> {
    paging.of(app.hub.projects(&viewer).await?)
}
