use axum::{extract::State, http::StatusCode};
use model::{
    chat::{
        Chat, ChatAction, ChatFilter, ChatPage, ChatPatch, ContextUsage, NewChat, NewPrompt, Page, QueuedPrompt,
        SubagentChat,
    },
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
        .routes(routes!(get_chat, change_chat, delete_chat))
        .routes(routes!(act_on_chats))
        .routes(routes!(get_context))
        .routes(routes!(retry))
        .routes(routes!(list_waiting_prompts, send_prompt))
        .routes(routes!(withdraw_prompt))
        .routes(routes!(stop_turn))
        .routes(routes!(list_subagents))
        .routes(routes!(list_projects))
}

/// Chats, pinned ones first and then the newest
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

/// Rename, archive, pin or mark a chat, or choose its model, effort, mode or skill
///
/// A model, effort or skill also becomes the default of the agent's next new chat.
#[utoipa::path(patch, path = "/chats/{id}", params(("id" = String, Path)), request_body = ChatPatch, responses((status = OK, body = Chat)))]
async fn change_chat(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Json(patch): Json<ChatPatch>,
) -> Reply<Chat> {
    Ok(Json(app.hub.change_chat(&viewer, id, patch).await?))
}

/// Delete a chat for good
///
/// Its sub-agents' chats go with it, and its usage stays. The agent's own transcript is left on disk, and is not listed again.
#[utoipa::path(delete, path = "/chats/{id}", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn delete_chat(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Done {
    Ok(app.hub.act_on_chats(&viewer, &[id], ChatAction::Delete).await.map(|()| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkAction {
    /// Up to 200.
    ids: Vec<ChatId>,
    action: ChatAction,
}

/// Archive, pin, mark, label or delete several chats
#[utoipa::path(post, path = "/chat-actions", request_body = BulkAction, responses((status = NO_CONTENT)))]
async fn act_on_chats(State(app): State<App>, viewer: SignedIn, Json(bulk): Json<BulkAction>) -> Done {
    Ok(app.hub.act_on_chats(&viewer, &bulk.ids, bulk.action).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// How full the model's context window is
#[utoipa::path(get, path = "/chats/{id}/context", params(("id" = String, Path)), responses((status = OK, body = ContextUsage)))]
async fn get_context(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<ContextUsage> {
    Ok(Json(app.hub.chat_head(&viewer, id).await?.context))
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
    Ok(Json(AcceptedPrompt { id: app.hub.send_prompt(&viewer, id, prompt).await? }))
}

/// Send the prompt of a failed turn again
#[utoipa::path(post, path = "/chats/{id}/retry", params(("id" = String, Path)), responses((status = OK, body = AcceptedPrompt)))]
async fn retry(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<AcceptedPrompt> {
    Ok(Json(AcceptedPrompt { id: app.hub.retry(&viewer, id).await? }))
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
    Ok(app.hub.withdraw(&viewer, id, prompt).await.map(|_| StatusCode::NO_CONTENT)?)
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
