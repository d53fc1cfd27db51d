//! A chat's folder: its files, what changed in it, and its own git worktree.

mod changes;
mod checkpoint;
mod commit;
pub mod files;
mod git;
mod worktree;

use std::path::Path;

use anyhow::Result;
use files::Folder;
pub use git::top_of;
use model::{
    link::Response,
    workspace::{Workspace, WorkspaceRequest},
};

use crate::Node;

impl Node {
    /// It is the opened folder that is checked, since an agent can swap the path for a link at any time.
    pub(crate) fn open_folder(&self, path: &Path) -> Result<Folder> {
        let folder = Folder::open(path)?;
        let opened = crate::process::os::path_of(&folder.0).unwrap_or(path.to_owned());
        if opened != path && self.guard.distrusts_links() {
            return Err(model::error::AppError::ForbiddenFolder(path.display().to_string()).into());
        }
        self.guard.check_folder(&opened)?;
        Ok(folder)
    }

    pub(crate) async fn use_workspace(&self, place: &Workspace, request: WorkspaceRequest) -> Result<Response> {
        let folder = || match place.private {
            true => Folder::open(&self.private_place(place.origin).files()),
            false => self.open_folder(Path::new(place.folder())),
        };
        if place.private
            && !matches!(
                request,
                WorkspaceRequest::List(_) | WorkspaceRequest::Preview(_) | WorkspaceRequest::Read { .. }
            )
        {
            return Err(model::error::AppError::NotARepository.into());
        }
        match request {
            WorkspaceRequest::Changes => return Ok(Response::Changes(self.changes(place).await?.into())),
            WorkspaceRequest::Diff(path) => return Ok(Response::Text(self.diff(place, &path).await?)),
            WorkspaceRequest::List(path) => return Ok(Response::Folder(folder()?.list(&path)?)),
            WorkspaceRequest::Preview(path) => return Ok(Response::Preview(folder()?.preview(&path)?)),
            WorkspaceRequest::Read { path, offset } => {
                let folder = folder()?;
                return Ok(Response::FilePiece(
                    tokio::task::spawn_blocking(move || folder.piece(&path, offset)).await??,
                ));
            }
            WorkspaceRequest::Commit { message, version } => self.commit(place, &message, version).await?,
            WorkspaceRequest::Merge => self.merge_worktree(place).await?,
            WorkspaceRequest::RemoveWorktree { force } => self.remove_worktree(place, force).await?,
        }
        Ok(Response::Done)
    }
}
