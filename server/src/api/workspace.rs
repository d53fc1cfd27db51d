//! A chat's folder.

use std::sync::Arc;

use anyhow::ensure;
use axum::{
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, future::ready, stream};
use hub::Hub;
use model::{
    chat::Page,
    error::AppError,
    ids::ChatId,
    text::folder_name,
    workspace::{Changes, FilePiece, FolderItem},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Problem, Query, Reply, files::download_headers};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_changes))
        .routes(routes!(get_diff))
        .routes(routes!(commit))
        .routes(routes!(merge_worktree))
        .routes(routes!(remove_worktree))
        .routes(routes!(list_folder))
        .routes(routes!(get_file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Place {
    /// From the chat's folder.
    #[serde(default)]
    path: String,
}

/// What changed in the chat's folder since it began
#[utoipa::path(get, path = "/chats/{id}/changes", params(("id" = String, Path)), responses((status = OK, body = Changes)))]
async fn get_changes(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Reply<Changes> {
    Ok(Json(app.hub.workspace_changes(&viewer, id).await?))
}

#[derive(Serialize, ToSchema)]
struct Patch {
    /// The hunks of a unified diff. Empty for a binary file.
    patch: String,
}

/// How one file changed since the chat began
///
/// If it had uncommitted edits by then, this is all that a commit takes of it.
#[utoipa::path(get, path = "/chats/{id}/diff", params(("id" = String, Path), Place), responses((status = OK, body = Patch)))]
async fn get_diff(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(place): Query<Place>,
) -> Reply<Patch> {
    Ok(Json(Patch { patch: app.hub.diff(&viewer, id, place.path).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCommit {
    message: String,
    /// That of the changes which were reviewed. If they have changed since, nothing is committed and the answer is 409.
    version: Option<String>,
}

/// Commit the files that changed since the chat began
#[utoipa::path(post, path = "/chats/{id}/commit", params(("id" = String, Path)), request_body = NewCommit, responses((status = NO_CONTENT)))]
async fn commit(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>, Json(new): Json<NewCommit>) -> Done {
    Ok(app.hub.commit(&viewer, id, new.message, new.version).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Merge the chat's worktree into the branch that its project has checked out
#[utoipa::path(post, path = "/chats/{id}/worktree/merge", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn merge_worktree(State(app): State<App>, viewer: SignedIn, Path(id): Path<ChatId>) -> Done {
    Ok(app.hub.merge_worktree(&viewer, id).await.map(|()| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Removal {
    /// Without it, a worktree with work that is not merged, or with files that git ignores, gets 409.
    #[serde(default)]
    discard_unmerged: bool,
}

/// Remove the chat's worktree and its branch
#[utoipa::path(delete, path = "/chats/{id}/worktree", params(("id" = String, Path), Removal), responses((status = NO_CONTENT)))]
async fn remove_worktree(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(removal): Query<Removal>,
) -> Done {
    Ok(app.hub.remove_worktree(&viewer, id, removal.discard_unmerged).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// What is in the chat's folder, or in one below it
#[utoipa::path(get, path = "/chats/{id}/files", params(("id" = String, Path), Place, Paging), responses((status = OK, body = Page<FolderItem>)))]
async fn list_folder(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(place): Query<Place>,
    Query(paging): Query<Paging>,
) -> Reply<Page<FolderItem>> {
    paging.of(app.hub.list_folder(&viewer, id, place.path).await?)
}

/// A file in the chat's folder
#[utoipa::path(get, path = "/chats/{id}/file", params(("id" = String, Path), Place), responses((status = OK, content_type = "application/octet-stream")))]
async fn get_file(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    Query(place): Query<Place>,
) -> Result<Response, Problem> {
    let mut first = app.hub.read_file(&viewer, id, place.path.clone(), 0).await?;
    let length = first.length;
    let mut start = std::mem::take(&mut first.bytes);
    start.truncate(length as usize);
    let headers = download_headers(Some(folder_name(&place.path)), &start);
    let rest = Download { hub: app.hub, viewer, chat: id, path: place.path, sent: start.len() as u64, first };
    let pieces = stream::once(ready(Ok(start))).chain(stream::try_unfold(rest, Download::next_piece));
    Ok((headers, [(header::CONTENT_LENGTH, length)], Body::from_stream(pieces)).into_response())
}

/// A file on its way from a node. A piece is asked for only when the one before has been taken.
struct Download {
    hub: Arc<Hub>,
    viewer: SignedIn,
    chat: ChatId,
    path: String,
    sent: u64,
    /// Without its bytes. It tells how the file was when the download began.
    first: FilePiece,
}

impl Download {
    /// An error breaks the download off, which is better than a file made of two versions.
    async fn next_piece(mut self) -> anyhow::Result<Option<(Vec<u8>, Self)>> {
        if self.sent == self.first.length {
            return Ok(None);
        }
        let reading = self.hub.read_file(&self.viewer, self.chat, self.path.clone(), self.sent);
        let mut piece = reading.await.map_err(AppError::from)?;
        ensure!(piece.goes_with(&self.first) && !piece.bytes.is_empty(), "the file changed while it was downloaded");
        piece.bytes.truncate((self.first.length - self.sent) as usize);
        self.sent += piece.bytes.len() as u64;
        Ok(Some((piece.bytes, self)))
    }
}
