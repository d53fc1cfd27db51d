//! A chat's background jobs, and trust in its folder. Both live on the agent's machine.

use model::{error::AppError, ids::ChatId, job::Job, link::Request, sharing::Access};

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

use crate::{
    Error, Hub, Result, Viewer,
    chats::thread_of,
    db::{thread, turn},
    handoff::threads_of,
    links::{Link, content_of},
};

impl Hub {
    /// Those that run now. A machine that is offline shows none.
    pub async fn jobs(&self, viewer: &Viewer, id: ChatId) -> Result<Vec<Job>> {
        Ok(self.jobs_with_threads(viewer, id).await?.into_iter().map(|(job, _)| job).collect())
    }

    pub async fn stop_job(&self, viewer: &Viewer, id: ChatId, job: &str) -> Result<()> {
        let all = self.jobs_with_threads(viewer, id).await?;
        let (job, thread) = all.into_iter().find(|(it, _)| it.id == job).ok_or(AppError::NotFound)?;
        self.links.request(thread.node.parse()?, Request::StopJob(thread.id.parse()?, job.id)).await.map(drop)
    }

    /// An agent that has passed the chat on may still run jobs, which only the chat's owner is shown.
    async fn jobs_with_threads(&self, viewer: &Viewer, id: ChatId) -> Result<Vec<(Job, thread::Model)>> {
        let chat = self.workable_chat(viewer, id).await?;
        let threads = match viewer.require_own(&chat) {
            Ok(()) => threads_of(&self.db.pool, chat.no).await?,
            Err(_) => vec![thread_of(&self.db.pool, chat.no).await?],
        };
        let mut all = Vec::new();
        for thread in threads {
            let node = thread.node.parse()?;
            if self.links.get(node).is_some() && self.access_to(viewer, thread.agent.parse()?) >= Some(Access::Prompt) {
                let jobs = content_of!(self.links.request(node, Request::Jobs(thread.id.parse()?)).await?, Jobs);
                // A thread answers for the one that took its place.
                all.retain(|(known, _): &(Job, _)| jobs.iter().all(|job| job.id != known.id));
                all.extend(jobs.into_iter().map(|job| (job, thread.clone())));
            }
        }
        Ok(all)
    }

    /// A job must not outlive the right to prompt of whoever prompted its agent last.
    pub(crate) async fn end_jobs_without_access(&self, link: &Link) -> Result<()> {
        for (id, turn) in content_of!(link.request(Request::ThreadsWithJobs).await?, Threads) {
            let named = thread::Entity::find().filter(thread::Column::Id.eq(id.to_string()));
            let Some(thread) = named.one(&self.db.pool).await? else { continue };
            let turns = turn::Entity::find().filter(turn::Column::Id.eq(turn.to_string()));
            let Some(last) = turns.one(&self.db.pool).await? else { continue };
            let access = match self.sender_of(&last).await {
                Err(Error(AppError::SignedOut)) => None,
                sender => self.access_to(&sender?, thread.agent.parse()?),
            };
            if access < Some(Access::Prompt) {
                for job in content_of!(link.request(Request::Jobs(id)).await?, Jobs) {
                    // One that has just ended, or that will not, is no reason to spare the others.
                    let _ = link.request(Request::StopJob(id, job.id)).await;
                }
            }
        }
        Ok(())
    }

    /// Lets the chat's agent load the settings of the chat's folder, in all its chats. That is its owner's to decide.
    pub async fn trust_folder(&self, viewer: &Viewer, id: ChatId) -> Result<()> {
        let thread = thread_of(&self.db.pool, self.workable_chat(viewer, id).await?.no).await?;
        let node = self.node_of(viewer, thread.agent.parse()?, Access::Own)?;
        self.ask(node, Request::TrustFolder(thread.id.parse()?)).await.map(drop)
    }
}
