//! Commits the files that the Changes panel lists, as they were when it listed them.

use anyhow::{Result, bail};
use model::{error::AppError, mistake::Mistake, workspace::Workspace};

use super::git::zero_ended;
use crate::Node;

impl Node {
    /// `shown` is the version of the changes that a person has reviewed. Other files stay as they are, staged or not.
    pub(super) async fn commit(&self, place: &Workspace, message: &str, shown: Option<String>) -> Result<()> {
        if message.trim().is_empty() {
            bail!(Mistake::NoCommitMessage.error());
        }
        let comparison = self.compare(place).await?;
        let repository = &comparison.repository;
        repository.refuse_during_other_work().await?;
        let listing = comparison.listing().await?;
        if shown.as_ref().is_some_and(|shown| *shown != listing.version) {
            bail!(AppError::ChangesMoved);
        }
        let paths = listing.uncommitted_paths();
        if paths.is_empty() {
            bail!(AppError::Git("nothing to commit".into()));
        }

        // The files are staged in an index of our own, where nothing that is written later can reach them.
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let staging = repository.with_own_index(scratch.path())?;
        match staging.head().await {
            Some(head) => staging.run(&["read-tree", "--reset", &head]).await?,
            None => staging.run(&["read-tree", "--empty"]).await?,
        };
        let (removed, written): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| listing.removed.contains(path));
        let remove = ["update-index", "--no-split-index", "--force-remove", "-z", "--stdin"];
        staging.feed(&remove, &zero_ended(&removed, b"")).await?;
        let add = ["update-index", "--no-split-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        staging.feed(&add, &zero_ended(&written, b"")).await?;
        // An agent may have written between the look above and the staging.
        if shown.is_some() && self.compare(place).await?.listing().await?.version != listing.version {
            bail!(AppError::ChangesMoved);
        }
        staging.run(&["commit", "--quiet", &format!("--message={}", message.replace("\r\n", "\n"))]).await?;

        let catch_up = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"];
        repository.git.feed(&catch_up, &zero_ended(&paths, b":(literal)")).await?;
        Ok(())
    }
}
