//! The folder that a chat works in: its files, and what changed in it.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    error::{AppError, AppResult},
    ids::ChatId,
    named_enum,
};

/// In a chat's folder, where every agent can read them.
pub const ATTACHMENTS_FOLDER: &str = ".multiagent/attachments";

/// What a node needs to find a chat's folder, and the state that it began in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// The chat that first worked here. Its forks share the place.
    pub origin: ChatId,
    pub project: String,
    pub worktree: Option<String>,
    pub began: Millis,
    /// Its folder is the node's to name, and `project` is empty.
    pub private: bool,
}

impl Workspace {
    pub fn folder(&self) -> &str {
        self.worktree.as_ref().unwrap_or(&self.project)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Changes {
    /// Null on a detached HEAD.
    pub branch: Option<String>,
    /// Since the chat began, newest first.
    pub commits: Vec<Commit>,
    pub files: Vec<ChangedFile>,
    /// False if the folder's state at the chat's start was not recorded, and the last commit before it stands in.
    pub exact: bool,
    pub worktree: Option<WorktreeState>,
    /// Differs whenever a commit would take something else. Send it with the commit.
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ChangedFile {
    /// From the chat's folder.
    pub path: String,
    pub change: FileChange,
    /// Lines. Both are 0 for a binary file.
    pub added: u32,
    pub removed: u32,
    /// A commit takes it.
    pub uncommitted: bool,
    /// Its change is in a commit. Both are false where git has nothing to record, as for an untracked file that is gone.
    pub committed: bool,
    /// It had uncommitted edits before the chat. A commit takes those too, so its counts and its diff include them.
    pub has_earlier_edits: bool,
}

named_enum!(FileChange {
    Added = "added",
    Modified = "modified",
    Deleted = "deleted",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct WorktreeState {
    /// The branch that the project has checked out.
    pub merges_into: Option<String>,
    /// It holds commits or files that the project lacks.
    pub unmerged: bool,
    /// The files in it that git ignores, and of which no merge keeps a copy. A whole folder ends in `/`.
    pub ignored: Vec<String>,
}

impl WorktreeState {
    const MAX_NAMED: usize = 20;

    /// Fails if removing the worktree would lose anything.
    pub fn check_removable(&self) -> AppResult<()> {
        if self.unmerged {
            return Err(AppError::Unmerged);
        }
        self.ignored_names().map_or(Ok(()), |names| Err(AppError::IgnoredFiles(names)))
    }

    /// The ignored files on one line, if there are any.
    pub fn ignored_names(&self) -> Option<String> {
        let (named, others) = self.ignored.split_at(self.ignored.len().min(Self::MAX_NAMED));
        let more = if others.is_empty() { String::new() } else { format!(", … (+{})", others.len()) };
        (!named.is_empty()).then(|| named.join(", ") + &more)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FolderItem {
    pub name: String,
    pub is_folder: bool,
    pub bytes: u64,
}

/// What can be shown of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Preview {
    Text { text: String, is_cut: bool },
    Image,
    Binary,
}

/// A file is downloaded in pieces, so that neither end holds all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilePiece {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Of the whole file.
    pub length: u64,
    pub inode: u64,
    /// In seconds and nanoseconds.
    pub modified: (i64, i64),
}

impl FilePiece {
    /// Whether this is of the same content as an earlier piece. A log may have grown in between.
    pub fn goes_with(&self, earlier: &Self) -> bool {
        self.inode == earlier.inode && (self.modified == earlier.modified || self.length > earlier.length)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkspaceRequest {
    Changes,
    Diff(String),
    /// Commits the files that the chat changed. Refused if `version` is given and is no longer that of the changes.
    Commit {
        message: String,
        version: Option<String>,
    },
    Merge,
    /// Refused if it holds unmerged work or ignored files, unless `force` says that a person gave those up.
    RemoveWorktree {
        force: bool,
    },
    List(String),
    Preview(String),
    Read {
        path: String,
        offset: u64,
    },
}
