//! A git worktree for one chat, on a branch of its own. Work that is not merged, and files that git ignores,
//! go only when a person says so.

use std::{collections::HashSet, ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use anyhow::{Result, bail};
use model::{
    error::AppError,
    ids::ChatId,
    workspace::{ATTACHMENTS_FOLDER, Workspace, WorktreeState},
};

use super::git::{Git, items};
use crate::Node;

fn branch_of(origin: ChatId) -> String {
    format!("multiagent/{}", short(origin))
}

/// The start of an id is its time.
fn short(origin: ChatId) -> String {
    origin.0.simple().to_string().split_off(22)
}

impl Node {
    /// Gives the place in the new worktree that `folder` has in its own. The worktree starts at the last commit.
    pub(crate) async fn add_worktree(&self, origin: ChatId, folder: &str) -> Result<String> {
        let project = self.repository(folder).await?;
        let name = project.git.folder.file_name().unwrap_or("project".as_ref());
        let holder = self.worktree_holder(origin);
        let top = holder.join(name);
        if !top.exists() {
            project.git.head().await.ok_or(AppError::Git("a worktree needs a first commit to start from".into()))?;
            std::fs::create_dir_all(&holder)?;
            project
                .git
                .also_writing(&holder)
                .run(&["worktree", "add", "--quiet", "-b", &branch_of(origin), &top.to_string_lossy(), "HEAD"])
                .await?;
        }
        let place: PathBuf = top.join(project.prefix).components().collect();
        // Git does not know a folder that has no committed file.
        std::fs::create_dir_all(&place)?;
        Ok(place.display().to_string())
    }

    pub(super) async fn worktree_state(&self, place: &Workspace) -> Result<Option<WorktreeState>> {
        let Some(worktree) = &place.worktree else { return Ok(None) };
        let mut state = WorktreeState {
            merges_into: self.git(&place.project).branch().await,
            unmerged: self.has_unmerged_commits(place, worktree).await,
            ignored: Vec::new(),
        };
        // From its top, since the chat's own folder in it may be gone while the rest is not.
        for top in self.worktree_tops(place.origin) {
            let git = self.git(top);
            state.unmerged |= has_uncommitted(&git).await?;
            state.ignored.extend(ignored_files(&git).await?);
        }
        Ok(Some(state))
    }

    /// Only a folder that we made is ever removed, wherever the chat's path leads by now.
    fn worktree_holder(&self, origin: ChatId) -> PathBuf {
        self.folder.join("worktrees").join(short(origin))
    }

    /// One, unless it has been removed.
    fn worktree_tops(&self, origin: ChatId) -> Vec<PathBuf> {
        let found = std::fs::read_dir(self.worktree_holder(origin)).into_iter().flatten().flatten();
        found.map(|top| top.path()).filter(|top| top.is_dir()).collect()
    }

    /// On the chat's branch, or on another that its agent switched to. What cannot be told counts as unmerged.
    async fn has_unmerged_commits(&self, place: &Workspace, worktree: &str) -> bool {
        let (project, branch) = (self.git(&place.project), format!("refs/heads/{}", branch_of(place.origin)));
        let tips =
            [self.git(worktree).head().await, project.run(&["rev-parse", "--verify", "--quiet", &branch]).await.ok()];
        // What only a detached HEAD holds is lost at the next checkout.
        let is_detached = project.branch().await.is_none();
        for tip in tips.iter().flatten() {
            if is_detached || project.run(&["merge-base", "--is-ancestor", tip, "HEAD"]).await.is_err() {
                return true;
            }
        }
        false
    }

    /// Into the branch that the project has checked out. A merge that conflicts is undone.
    pub(super) async fn merge_worktree(&self, place: &Workspace) -> Result<()> {
        let worktree = self.git(place.worktree.as_ref().ok_or(AppError::NotFound)?);
        let project = self.repository(&place.project).await?.git;
        if has_uncommitted(&worktree).await? {
            bail!(AppError::Uncommitted);
        }
        project.refuse_during_merge().await?;
        project.branch().await.ok_or(AppError::Git("the project has no branch checked out".into()))?;
        let tip = worktree.branch().await.or(worktree.head().await).ok_or(AppError::NotARepository)?;
        refuse_to_overwrite(&project, &tip).await?;
        let Err(failure) =
            project.run(&["merge", "--quiet", "--no-edit", "--no-autostash", "--end-of-options", &tip]).await
        else {
            return Ok(());
        };
        if project.is_merging().await {
            let conflicts = project.run(&["diff", "--name-only", "--diff-filter=U"]).await.unwrap_or_default();
            project.run(&["merge", "--abort"]).await?;
            if !conflicts.is_empty() {
                bail!(AppError::Conflict(conflicts.replace('\n', ", ")));
            }
        }
        bail!(failure)
    }

    pub(super) async fn remove_worktree(&self, place: &Workspace, force: bool) -> Result<()> {
        place.worktree.as_ref().ok_or(AppError::NotFound)?;
        if !force {
            // What cannot be told counts as unmerged.
            self.worktree_state(place).await.ok().flatten().ok_or(AppError::Unmerged)?.check_removable()?;
        }
        let holder = self.worktree_holder(place.origin);
        let project = self.git(&place.project).also_writing(&holder);
        for top in self.worktree_tops(place.origin) {
            // It fails if the project has gone, and then there is only the folder left to remove.
            let _ = project.run(&["worktree", "remove", "--force", "--force", &top.to_string_lossy()]).await;
        }
        if holder.exists() {
            std::fs::remove_dir_all(holder)?;
        }
        let _ = project.run(&["branch", "-D", &branch_of(place.origin)]).await;
        // The chat goes on in the project, whose earlier uncommitted work is not its own.
        self.drop_baseline(place.origin);
        self.record_baseline(place.origin, &place.project).await;
        Ok(())
    }
}

/// A merge would replace a file that git ignores, such as `.env`, of which there is no other copy.
async fn refuse_to_overwrite(project: &Git, tip: &str) -> Result<()> {
    let added = async |range: String| {
        project.feed(&["diff", "--name-only", "-z", "--no-renames", "--diff-filter=A", &range, "--"], &[]).await
    };
    let (by_branch, untracked) = (added(format!("HEAD...{tip}")).await?, added(format!("HEAD..{tip}")).await?);
    let untracked: HashSet<_> = items(&untracked).collect();
    let exists = |path: &[u8]| project.folder.join(OsStr::from_bytes(path)).symlink_metadata().is_ok();
    let in_the_way: Vec<_> = items(&by_branch)
        .filter(|path| untracked.contains(path) && exists(path))
        .map(String::from_utf8_lossy)
        .collect();
    if !in_the_way.is_empty() {
        bail!(AppError::Git(format!(
            "the merge would overwrite files that git does not track: {}",
            in_the_way.join(", ")
        )));
    }
    Ok(())
}

async fn has_uncommitted(worktree: &Git) -> Result<bool> {
    Ok(!worktree
        .run(&["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"])
        .await?
        .is_empty())
}

/// The attachments are left out, since they are our copies of what the chat holds.
async fn ignored_files(worktree: &Git) -> Result<Vec<String>> {
    let asked = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal"];
    let listed = worktree.feed(&asked, &[]).await?;
    let ignored = items(&listed).filter_map(|line| line.strip_prefix(b"!! ")).map(String::from_utf8_lossy);
    Ok(ignored.filter(|path| !path.contains(&format!("{ATTACHMENTS_FOLDER}/"))).map(String::from).collect())
}
