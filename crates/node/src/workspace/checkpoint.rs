//! Commits of a whole repository, between the prompts of a queue. Nothing is pushed.

use model::error::{AppError, AppResult};

use super::git::items;
use crate::Node;

impl Node {
    /// From the top of the repository.
    pub(crate) async fn uncommitted(&self, folder: &str) -> AppResult<Vec<String>> {
        let asked =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
        let listed = self.repository(folder).await?.git.feed(&asked, &[]).await?;
        Ok(items(&listed).filter_map(|line| line.get(3..)).map(|path| String::from_utf8_lossy(path).into()).collect())
    }

    /// Gives the commit's id, or `None` for a clean tree. After a refusal, the index is as it was.
    pub(crate) async fn commit_all(
        &self,
        folder: &str,
        message: impl Future<Output = String>,
    ) -> AppResult<Option<String>> {
        let repository = self.repository(folder).await?;
        repository.refuse_during_other_work().await?;
        let unwritable = |error: std::io::Error| AppError::Git(error.to_string());
        let scratch = tempfile::tempdir_in(&self.folder).map_err(unwritable)?;
        let git = repository.with_own_index(scratch.path()).map_err(unwritable)?;
        git.run(&["add", "--all"]).await?;
        if git.run(&["diff", "--cached", "--name-only", "--no-ext-diff"]).await?.is_empty() {
            return Ok(None);
        }
        let commit = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
        git.feed(&commit, message.await.as_bytes()).await?;
        // Brings the real index up to the commit. A plain `reset` would also move ORIG_HEAD.
        repository.git.run(&["reset", "--quiet", "--", "."]).await?;
        Ok(git.head().await)
    }
}
