//! What an agent has left running, and what it may load in a chat's folder.

use axum::{extract::State, http::StatusCode};
use model::{chat::Page, ids::ChatId, job::Job};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_jobs)).routes(routes!(stop_job)).routes(routes!(trust_folder))
}

/// The background jobs that run now, each with the end of its output
#[utoipa::path(get, path = "/chats/{id}/jobs", params(("id" = String, Path), Paging), responses((status = OK, body = Page<Job>)))]
async fn list_jobs(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Job>> {
    paging.of(app.hub.jobs(&viewer, id).await?)
}

/// Stop a background job
///
/// It returns once the job has ended.
#[utoipa::path(delete, path = "/chats/{id}/jobs/{job}", params(("id" = String, Path), ("job" = String, Path)), responses((status = NO_CONTENT)))]
async fn stop_job(State(app): State<App>, viewer: SignedIn, Path((id, job)): Path<(ChatId, String)>) -> Done {
    Ok(app.hub.stop_job(&viewer, id, &job).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Let the agent trust the chat's folder
///
/// Gemini CLI then loads that folder's settings and starts MCP servers there. It is saved as a rule of the agent.
#[utoipa::path(post, path = "/chats/{id}/trust", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn trust_folder(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Done {
    Ok(app.hub.trust_folder(&viewer, id).await.map(|()| StatusCode::NO_CONTENT)?)
}
