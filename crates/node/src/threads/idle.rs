//! Between turns: the agent's process waits for the next prompt, runs its background jobs, and may go on by itself.

use std::time::Duration;

use anyhow::Result;
use model::{
    entry::{Body, Entry, Notice, Role},
    ids::{EntryId, ThreadId},
    job::JobState,
    link::{JournalItem, Layer},
    transcript::Placed,
};
use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use super::{overlay::Overlay, requests, spending::Counted, worker::Worker};
use crate::{
    Node,
    acp::{Incoming, jobs::Jobs},
    now,
};

/// An idle process holds 260 to 600 MB.
const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const IDLE_CHECK: Duration = Duration::from_secs(2);

impl Worker {
    /// Keeps the process for the next prompt, until that comes or the process is better closed.
    pub(super) async fn idle(&mut self) -> Result<()> {
        let node = self.node.clone();
        let mut since = Instant::now();
        let mut waiting = node.threads.waiting_for_slot.subscribe();
        let mut checks = tokio::time::interval_at(since + IDLE_CHECK, IDLE_CHECK);
        let mut jobs = self.jobs.subscribe();
        let had_jobs = self.jobs.borrow().are_active();
        // A job may wake the agent, and no prompt would come first to set the mode that has been picked.
        if let Some(session) = self.session.as_mut().filter(|_| had_jobs) {
            session.follow_mode(node.store.thread(self.thread).await?.state.choices.mode);
        }
        while let Some(session) = &mut self.session {
            let has_jobs = self.jobs.borrow().are_active();
            if has_jobs != had_jobs || self.jobs.borrow().has_news() {
                node.queues.stir();
                return Ok(());
            }
            // Sub-agents can outlive the prompt that started them.
            let has_subagent = node.library.has_busy_subagent(self.thread);
            let can_make_way = !has_subagent && (self.slot.is_some() || !has_jobs);
            tokio::select! {
                _ = self.inbox.recv() => return Ok(()),
                () = async { drop(jobs.wait_for(Jobs::has_news).await) } => {}
                () = async { drop(waiting.wait_for(|count| *count > 0).await) }, if can_make_way => {
                    // A process that only holds jobs stays, but no longer counts against the others.
                    self.slot = None;
                    if !has_jobs {
                        break;
                    }
                }
                _ = checks.tick() => {
                    let counting = node.count_calls(self.thread, &self.meter, Counted::SubagentsOnly, self.was_unattended);
                    let is_spending = counting.await.unwrap_or(false);
                    let is_unused = session.quirks.locks_session() || since.elapsed() > IDLE_LIMIT;
                    let is_at_limit = is_spending && self.was_unattended && node.is_at_limit(self.thread).await?;
                    if (is_unused && !has_subagent && !has_jobs) || is_at_limit {
                        break;
                    }
                }
                message = session.next() => match &message {
                    Incoming::Closed => break,
                    Incoming::Request { id, method, params } => {
                        if !requests::answer_between_turns(&node, self.thread, session, id, method, params).await? {
                            return self.follow_agents_turn(Some(message)).await;
                        }
                    }
                    Incoming::Notification { params, .. } => {
                        if params["sessionId"] == session.id {
                            session.options.observe(&params["update"], session.quirks);
                        }
                        since = Instant::now();
                    }
                    Incoming::Response { result, .. } => session.options.observe(result.as_ref().unwrap_or(&Value::Null), session.quirks),
                },
            }
        }
        self.close().await;
        node.queues.stir();
        Ok(())
    }

    /// Puts at the chat's end what has become of its jobs since the last turn.
    pub(super) async fn tell_of_jobs(&mut self) -> Result<()> {
        let node = self.node.clone();
        let Some(thread) = node.store.known_thread(self.thread).await?.filter(|it| !it.state.forgotten) else {
            return Ok(());
        };
        let mut notices = node.take_job_notices(self.thread, &self.jobs).await?;
        if notices.is_empty() && self.session.is_none() {
            // They ran when the node went down.
            let ended = |name| Notice::Job { name, state: JobState::Ended, output: String::new() };
            notices.extend(thread.state.jobs.into_iter().map(ended));
        }
        if notices.is_empty() {
            return Ok(());
        }
        let turn_no = node.store.last_turn(self.thread).await?.map_or(0, |turn| turn.no);
        let line = match self.lines {
            Some(lines) => lines,
            None => self.inspect(None).await?.lines,
        };
        let count = notices.len() as u32;
        let item = |(notice, number)| {
            let id = EntryId::new(self.thread, &format!("between turns {number}"));
            let entry = Entry::new(id, Role::Agent, Some(now()), Body::Notice(notice));
            let placed = Placed { order: Overlay::order_after(turn_no, line, number), entry };
            JournalItem::Entry { id, layer: Layer::Journal, placed: Some(Box::new(placed)) }
        };
        node.store.note(self.thread, notices.into_iter().zip(thread.state.notices..).map(item).collect()).await?;
        let names = self.jobs.borrow().names();
        node.store
            .change_thread(self.thread, |thread| {
                thread.state.notices += count;
                thread.state.jobs = names;
            })
            .await?;
        node.news.notify_one();
        Ok(())
    }
}

impl Node {
    /// What has become of a thread's jobs since this was last asked. Those that run are noted, in case of a crash.
    pub(super) async fn take_job_notices(&self, thread: ThreadId, jobs: &watch::Sender<Jobs>) -> Result<Vec<Notice>> {
        let mut notices = Vec::new();
        jobs.send_if_modified(|jobs| {
            notices = jobs.take_untold();
            false
        });
        if !notices.is_empty() {
            let names = jobs.borrow().names();
            self.store.change_thread(thread, |thread| thread.state.jobs = names).await?;
        }
        Ok(notices)
    }
}
