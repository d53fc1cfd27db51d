//! "Commit before sending": the commit that keeps one prompt's work apart from the next one's.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use model::{
    error::AppError,
    ids::AgentId,
    link::{Finding, Inquiry},
};

use crate::{Node, workspace::top_of};

const TITLE_WAIT: Duration = Duration::from_secs(10);
const PLAIN_MESSAGE: &str = "Save work between queued prompts";

impl Node {
    /// Commits if the settings ask for it, and notes the commit in the run's summary. Gives git's refusal, if any.
    /// The caller holds the lock of the working tree.
    pub(super) async fn commit_between_rows(
        self: &Arc<Self>,
        agent: AgentId,
        folder: Option<&str>,
    ) -> Result<Option<AppError>> {
        let result = match folder {
            _ if !self.queues.desk(agent).settings.commit_before_send => Ok(None),
            Some(folder) => self.commit_all(folder, self.commit_message(agent, folder)).await,
            None => Err(AppError::NoFolder),
        };
        let commit = match result {
            Ok(commit) => commit,
            Err(refusal) => return Ok(Some(refusal)),
        };
        self.change_desk(agent, |desk| {
            // A chat that waits out a limit has more to do, and is owed another commit then.
            if desk.job.is_none()
                && std::mem::take(&mut desk.owes_commit)
                && let Some(item) = desk.run.last_mut()
            {
                item.commit = commit;
            }
            Ok(())
        })
        .await?;
        Ok(None)
    }

    /// The hub knows every chat and its newest title, but may be away, or behind on the one that has just ended.
    async fn commit_message(&self, agent: AgentId, folder: &str) -> String {
        let top = top_of(Path::new(folder)).display().to_string();
        let own = self.queues.desk(agent).last_finished.clone();
        let hubs = match tokio::time::timeout(TITLE_WAIT, self.inquire(Inquiry::LastFinished(top))).await {
            Ok(Ok(Finding::Finished(found))) => found,
            _ => None,
        };
        let hubs = hubs.filter(|hubs| own.as_ref().is_none_or(|own| own.chat == hubs.chat || own.time < hubs.time));
        hubs.or(own).map(|it| it.title).filter(|title| !title.is_empty()).unwrap_or(PLAIN_MESSAGE.to_owned())
    }
}
