//! A chat's folder, as its node shows it. The hub stores none of it.

use model::{
    entry::RecapCause,
    error::AppError,
    ids::ChatId,
    link::{Request, Response},
    workspace::{Changes, FilePiece, FolderItem, Preview, Workspace, WorkspaceRequest},
};
use sea_orm::{ColumnTrait, EntityTrait, ExprTrait, QueryFilter, Select};

use crate::{
    Hub, Result, Viewer,
    chats::open_turns,
    db::{DELETED, chat},
    handoff::home_thread,
    links::content_of,
    prompts::spec_of,
};

/// The chat itself, and its forks and their originals.
pub fn sharing_workspace(chat: &chat::Model) -> Select<chat::Entity> {
    let origin = chat.workspace.as_ref().unwrap_or(&chat.id);
    chat::Entity::find()
        .filter(chat::Column::Id.eq(origin).or(chat::Column::Workspace.eq(origin)))
        .filter(chat::Column::Kind.ne(DELETED))
}

impl Hub {
    pub async fn workspace_changes(&self, viewer: &Viewer, id: ChatId) -> Result<Changes> {
        self.changes_in(&self.workable_chat(viewer, id).await?).await
    }

    pub(crate) async fn changes_in(&self, chat: &chat::Model) -> Result<Changes> {
        Ok(*content_of!(self.ask_workspace(chat, WorkspaceRequest::Changes).await?, Changes))
    }

    pub async fn diff(&self, viewer: &Viewer, id: ChatId, path: String) -> Result<String> {
        Ok(content_of!(self.in_workspace(viewer, id, WorkspaceRequest::Diff(path)).await?, Text))
    }

    pub async fn commit(&self, viewer: &Viewer, id: ChatId, message: String, version: Option<String>) -> Result<()> {
        self.in_workspace(viewer, id, WorkspaceRequest::Commit { message, version }).await.map(drop)
    }

    pub async fn list_folder(&self, viewer: &Viewer, id: ChatId, path: String) -> Result<Vec<FolderItem>> {
        Ok(content_of!(self.in_workspace(viewer, id, WorkspaceRequest::List(path)).await?, Folder))
    }

    pub async fn preview_file(&self, viewer: &Viewer, id: ChatId, path: String) -> Result<Preview> {
        Ok(content_of!(self.in_workspace(viewer, id, WorkspaceRequest::Preview(path)).await?, Preview))
    }

    pub async fn read_file(&self, viewer: &Viewer, id: ChatId, path: String, offset: u64) -> Result<FilePiece> {
        Ok(content_of!(self.in_workspace(viewer, id, WorkspaceRequest::Read { path, offset }).await?, FilePiece))
    }

    pub async fn merge_worktree(&self, viewer: &Viewer, id: ChatId) -> Result<()> {
        self.in_workspace(viewer, id, WorkspaceRequest::Merge).await.map(drop)
    }

    /// The chats that worked there go on in the project's own folder, in new sessions: an agent's session is tied to its folder.
    pub async fn remove_worktree(&self, viewer: &Viewer, id: ChatId, discard_unmerged: bool) -> Result<()> {
        let chat = self.workable_chat(viewer, id).await?;
        let residents =
            sharing_workspace(&chat).filter(chat::Column::Worktree.is_not_null()).all(&self.db.pool).await?;
        for resident in &residents {
            if resident.in_terminal || !open_turns(&self.db.pool, resident.no).await?.is_empty() {
                return Err(AppError::Busy.into());
            }
        }
        self.ask_workspace(&chat, WorkspaceRequest::RemoveWorktree { force: discard_unmerged }).await?;
        let mut write = self.db.write().await?;
        for resident in residents {
            let thread = home_thread(&write.transaction, &resident).await?;
            self.continue_anew(&mut write, resident.no, &thread.node, &thread.agent, RecapCause::WorktreeRemoved)
                .await?;
            write.chat(resident.no).await?.worktree = None;
        }
        write.commit().await
    }

    /// The shell command that opens the chat in its agent's own interface, on the agent's machine.
    pub async fn resume_command(&self, viewer: &Viewer, id: ChatId) -> Result<String> {
        let chat =
            Some(self.promptable_chat(viewer, id).await?).filter(|chat| !chat.private).ok_or(AppError::NotFound)?;
        let thread = home_thread(&self.db.pool, &chat).await?;
        let (node, request) = (thread.node.parse()?, Request::ResumeCommand(Box::new(spec_of(&chat, thread)?)));
        Ok(content_of!(self.links.request(node, request).await?, Text))
    }

    async fn in_workspace(&self, viewer: &Viewer, id: ChatId, request: WorkspaceRequest) -> Result<Response> {
        self.ask_workspace(&self.workable_chat(viewer, id).await?, request).await
    }

    pub(crate) async fn ask_workspace(&self, chat: &chat::Model, request: WorkspaceRequest) -> Result<Response> {
        let place = Workspace {
            origin: chat.workspace.as_ref().unwrap_or(&chat.id).parse()?,
            project: chat.folder.clone().or(chat.private.then(String::new)).ok_or(AppError::NotFound)?,
            private: chat.private,
            worktree: chat.worktree.clone(),
            began: chat.created_at,
        };
        self.ask(home_thread(&self.db.pool, chat).await?.node.parse()?, Request::Workspace(place, request)).await
    }
}
