//! Background jobs: commands that an agent has left running.

use std::{collections::HashSet, sync::Mutex};

use model::ids::ThreadId;

use crate::{Node, locked};

#[derive(Default)]
pub struct Jobs(Mutex<HashSet<ThreadId>>);

impl Node {
    /// Whether background jobs of the thread, or of the one that took its place, still run.
    #[allow(dead_code)]
    pub(crate) async fn runs_jobs(&self, thread: ThreadId) -> bool {
        let thread = self.store.latest_thread(thread).await.unwrap_or(thread);
        locked(&self.threads.jobs.0).contains(&thread)
    }
}
