use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    ids::ChatId,
    workspace::{Changes, FolderItem, Preview},
};

use crate::remote::Problem;
#[cfg(feature = "ssr")]
use crate::remote::respond;

#[server(prefix = "/ui", endpoint = "fetch_changes", input = Json)]
pub async fn fetch_changes(chat: ChatId) -> Result<Changes, Problem> {
    respond(|hub, viewer| async move { hub.workspace_changes(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "fetch_diff", input = Json)]
pub async fn fetch_diff(chat: ChatId, path: String) -> Result<String, Problem> {
    respond(|hub, viewer| async move { hub.diff(&viewer, chat, path).await }).await
}

#[server(prefix = "/ui", endpoint = "commit_changes", input = Json)]
pub async fn commit_changes(chat: ChatId, message: String, shown: Option<String>) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.commit(&viewer, chat, message, shown).await }).await
}

#[server(prefix = "/ui", endpoint = "merge_worktree", input = Json)]
pub async fn merge_worktree(chat: ChatId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.merge_worktree(&viewer, chat).await }).await
}

#[server(prefix = "/ui", endpoint = "remove_worktree", input = Json)]
pub async fn remove_worktree(chat: ChatId, discard_unmerged: bool) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.remove_worktree(&viewer, chat, discard_unmerged).await }).await
}

#[server(prefix = "/ui", endpoint = "list_folder", input = Json)]
pub async fn list_folder(chat: ChatId, path: String) -> Result<Vec<FolderItem>, Problem> {
    respond(|hub, viewer| async move { hub.list_folder(&viewer, chat, path).await }).await
}

#[server(prefix = "/ui", endpoint = "preview_file", input = Json)]
pub async fn preview_file(chat: ChatId, path: String) -> Result<Preview, Problem> {
    respond(|hub, viewer| async move { hub.preview_file(&viewer, chat, path).await }).await
}
