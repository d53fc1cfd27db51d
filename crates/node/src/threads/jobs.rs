//! Lets others see and stop the background jobs of the threads' agents.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use anyhow::{Result, ensure};
use model::{
    error::AppError,
    ids::{ThreadId, TurnId},
    job::Job,
};
use tokio::sync::watch;

use crate::{Node, acp::jobs::Jobs, locked};

const STOP_LIMIT: Duration = Duration::from_secs(10);

/// The jobs of each thread that has a worker.
#[derive(Default)]
pub struct JobsByThread(Mutex<HashMap<ThreadId, watch::Receiver<Jobs>>>);

impl JobsByThread {
    /// The thread has jobs to show for as long as the result lives.
    pub fn open(&self, thread: ThreadId) -> watch::Sender<Jobs> {
        let (jobs, shown) = watch::channel(Jobs::default());
        let mut all = locked(&self.0);
        all.retain(|_, shown| shown.has_changed().is_ok());
        all.insert(thread, shown);
        jobs
    }
}

impl Node {
    async fn jobs_of(&self, thread: ThreadId) -> Option<watch::Receiver<Jobs>> {
        let thread = self.store.latest_thread(thread).await.unwrap_or(thread);
        locked(&self.threads.jobs.0).get(&thread).cloned()
    }

    /// Whether background jobs of the thread, or of the one that took its place, still run or are being followed up.
    pub(crate) async fn runs_jobs(&self, thread: ThreadId) -> bool {
        self.jobs_of(thread).await.is_some_and(|jobs| jobs.borrow().are_active())
    }

    /// Each with its last turn.
    pub(crate) async fn threads_with_running_jobs(&self) -> Result<Vec<(ThreadId, TurnId)>> {
        let has_jobs = |(thread, jobs): (&ThreadId, &watch::Receiver<Jobs>)| {
            (!jobs.borrow().names().is_empty()).then_some(*thread)
        };
        let threads: Vec<_> = locked(&self.threads.jobs.0).iter().filter_map(has_jobs).collect();
        let mut all = Vec::new();
        for thread in threads {
            all.extend(self.store.last_turn(thread).await?.map(|turn| (thread, turn.id)));
        }
        Ok(all)
    }

    pub(crate) async fn list_jobs(&self, thread: ThreadId) -> Vec<Job> {
        self.jobs_of(thread).await.map(|jobs| jobs.borrow().list()).unwrap_or_default()
    }

    pub(crate) async fn stop_job(&self, thread: ThreadId, id: &str) -> Result<()> {
        let mut jobs = self.jobs_of(thread).await.filter(|jobs| jobs.borrow().has(id)).ok_or(AppError::NotFound)?;
        jobs.borrow().ask_to_stop(id);
        let has_stopped = tokio::time::timeout(STOP_LIMIT, jobs.wait_for(|jobs| !jobs.has(id))).await.is_ok();
        ensure!(has_stopped, AppError::JobGoesOn);
        Ok(())
    }
}
