//! The task that owns a thread: it takes the queued prompts one at a time, and brings each to a final state.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use model::{
    Millis,
    chat::TurnState,
    entry::{Failure, FailureKind, RecapCause},
    ids::ThreadId,
    link::{Attachment, JournalItem},
};
use serde_json::json;
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc::UnboundedReceiver, watch},
    time::sleep,
};

use super::{
    Message,
    connect::{Connecting, Obstacle},
    conversation::{Conversation, Opening},
    overlay::Overlay,
    prompt,
    settle::{Outcome, settle},
    spending::SharedMeter,
};
use crate::{
    Node,
    acp::{Incoming, Session, jobs::Jobs},
    library::Inspection,
    locked,
    store::{Thread, Turn},
};

pub struct Worker {
    pub(super) node: Arc<Node>,
    pub(super) thread: ThreadId,
    pub(super) inbox: UnboundedReceiver<Message>,
    pub(super) session: Option<Session>,
    pub(super) slot: Option<OwnedSemaphorePermit>,
    /// Those of its session, whichever that is.
    pub(super) jobs: watch::Sender<Jobs>,
    /// The time of the transcript's last prompt when our last turn ended.
    pub(super) last_own_prompt: Option<Millis>,
    /// How long the transcript was then.
    pub(super) lines: Option<u64>,
    pub(super) meter: SharedMeter,
    /// Of our last turn, whose sub-agents may outlive it.
    pub(super) was_unattended: bool,
}

pub async fn run(node: Arc<Node>, thread: ThreadId, inbox: UnboundedReceiver<Message>) {
    let mut worker = Worker {
        jobs: node.threads.jobs.open(thread),
        lines: None,
        node,
        thread,
        inbox,
        session: None,
        slot: None,
        last_own_prompt: None,
        meter: SharedMeter::default(),
        was_unattended: false,
    };
    loop {
        match worker.step().await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => {
                // The next step finds the turn unfinished, and ends it as interrupted.
                tracing::error!("thread {thread}: {error:#}");
                worker.close().await;
                sleep(Duration::from_secs(2)).await;
            }
        }
    }
}

/// How a turn went, and the thread as it was when the agent was told all that it lacked, if it was.
type Conversed = Result<(Outcome, Option<Thread>), Obstacle>;

async fn unless_closing(node: &Node, work: impl Future<Output = Conversed>) -> Option<Conversed> {
    let mut closing = node.threads.closing.subscribe();
    tokio::select! {
        ending = work => Some(ending),
        () = async { drop(closing.wait_for(|is_closing| *is_closing).await) } => None,
    }
}

impl Worker {
    /// Returns false when there is nothing left to own.
    async fn step(&mut self) -> Result<bool> {
        // The database has all that these tell.
        while self.inbox.try_recv().is_ok() {}
        if self.session.as_ref().is_some_and(|session| session.launch.sandbox.is_none()) && self.node.guard.is_on() {
            self.close().await;
        }
        let state = self.node.store.known_thread(self.thread).await?.map(|thread| thread.state).unwrap_or_default();
        // A turn that the agent began may have overtaken a prompt that waits.
        let open = self.node.store.open_turns(Some(self.thread)).await?;
        let next_turn = open.into_iter().min_by_key(|turn| turn.state.is_queued());
        if next_turn.as_ref().is_none_or(|turn| turn.state.is_queued()) {
            self.tell_of_jobs().await?;
        }
        match next_turn {
            Some(turn) if !turn.state.is_queued() => {
                let overlay = Overlay::recover(&turn, self.node.store.journal_of(turn.id).await?);
                let failure = Failure { kind: FailureKind::Interrupted, detail: String::new() };
                self.finish(&turn, overlay, Outcome::Failed(failure), None).await?;
            }
            Some(_) if *self.node.threads.closing.borrow() => std::future::pending().await,
            _ if self.jobs.borrow().own_turn().is_some() => self.follow_agents_turn(None).await?,
            Some(turn) if turn.stop_asked => self.stop_unstarted(turn).await?,
            Some(_) if state.awaits_recap => _ = self.inbox.recv().await,
            Some(turn) => {
                if self.may_start(&turn).await? {
                    self.run_turn(turn).await?;
                }
            }
            None if self.session.is_some() && !state.forgotten => self.idle().await?,
            None => {
                self.close().await;
                self.tell_of_jobs().await?;
                if state.forgotten {
                    self.node.erase(self.thread).await?;
                }
                let mut inboxes = locked(&self.node.threads.inboxes);
                return Ok(!self.inbox.is_empty() || inboxes.remove(&self.thread).is_none());
            }
        }
        Ok(true)
    }

    /// Waits for the terminal and for a slot. Returns false if the queue should be looked at again first.
    async fn may_start(&mut self, turn: &Turn) -> Result<bool> {
        let node = self.node.clone();
        // A second writer would branch the session, and a turn would be lost.
        if node.library.is_in_terminal(self.thread) {
            self.close().await;
            self.report_wait(turn, TurnState::WaitingForTerminal).await?;
            let _ = tokio::time::timeout(Duration::from_millis(250), self.inbox.recv()).await;
            return Ok(false);
        }
        self.slot = self.slot.take().or_else(|| node.threads.slots.clone().try_acquire_owned().ok());
        // A process that stayed for its jobs runs anyway, and must not go unheard while it waits.
        if self.slot.is_some() || self.session.is_some() {
            return Ok(true);
        }
        self.report_wait(turn, TurnState::WaitingForSlot).await?;
        node.threads.waiting_for_slot.send_modify(|count| *count += 1);
        self.slot = tokio::select! {
            slot = node.threads.slots.clone().acquire_owned() => slot.ok(),
            _ = self.inbox.recv() => None,
        };
        node.threads.waiting_for_slot.send_modify(|count| *count -= 1);
        Ok(false)
    }

    async fn report_wait(&self, turn: &Turn, state: TurnState) -> Result<()> {
        if turn.state != state {
            self.node.store.advance(turn, TurnState::is_queued, state, Vec::new()).await?;
            self.node.news.notify_one();
        }
        Ok(())
    }

    /// The prompt stays in the chat, although no agent got it.
    async fn stop_unstarted(&self, mut turn: Turn) -> Result<()> {
        let before = self.inspect(None).await?;
        turn.first_line = before.lines;
        let files = self.node.store.attachments(turn.id).await?;
        let items = settle(Overlay::begin(&turn, &files), &before, Outcome::Stopped);
        self.node.store.advance(&turn, TurnState::is_queued, TurnState::Stopped, items).await?;
        self.node.queues.stir();
        self.node.news.notify_one();
        Ok(())
    }

    async fn run_turn(&mut self, mut turn: Turn) -> Result<()> {
        let node = self.node.clone();
        let before = self.inspect(None).await?;
        if node.library.is_in_terminal(self.thread) {
            return Ok(());
        }
        // Our process does not know what a terminal added, so it must load the session again.
        if before.facts.prompted != self.last_own_prompt || before.is_missing {
            self.end_process().await;
        }
        turn.first_line = before.lines;
        let files = node.store.attachments(turn.id).await?;
        let mut overlay = Overlay::begin(&turn, &files);
        if !node.store.advance(&turn, TurnState::is_queued, TurnState::Running, overlay.changes()).await? {
            return Ok(());
        }
        self.begin(&turn, &overlay);
        let ending = unless_closing(&node, self.converse(&mut turn, &files, &before, &mut overlay)).await;
        self.conclude(turn, overlay, ending).await
    }

    /// Shows what the agent does with no prompt open as a turn, in which a person can answer it and stop it.
    /// `request` is what it has asked already.
    pub(super) async fn follow_agents_turn(&mut self, request: Option<Incoming>) -> Result<()> {
        let node = self.node.clone();
        let before = node.store.last_turn(self.thread).await?.context("a session without a turn")?;
        let agent = node.agents.even_removed(node.store.thread(self.thread).await?.agent)?;
        let turn = node.store.begin_agents_turn(&before, self.lines.unwrap_or(before.first_line)).await?;
        let reason = self.jobs.borrow().own_turn().map(|turn| turn.reason).unwrap_or_default();
        let mut overlay = Overlay::begin_unprompted(&turn, reason);
        self.begin(&turn, &overlay);
        let session = self.session.as_mut().context("a turn of an agent that has gone")?;
        let conversation = Conversation::new(&node, &turn, &agent, session, &mut overlay);
        let following = conversation.run(Opening::Unprompted(request), &mut self.inbox, &self.meter);
        let ending = unless_closing(&node, async { Ok((following.await?, None)) }).await;
        self.conclude(turn, overlay, ending).await
    }

    fn begin(&self, turn: &Turn, overlay: &Overlay) {
        self.node.library.hold(self.thread, turn.first_line);
        locked(&self.meter).restart(overlay.began());
        self.node.queues.stir();
        self.node.news.notify_one();
    }

    /// There is no `ending` if the node is closing.
    async fn conclude(&mut self, turn: Turn, overlay: Overlay, ending: Option<Conversed>) -> Result<()> {
        if ending.is_none() {
            if let Some(session) = &mut self.session {
                session.end().await;
            }
            self.end_process().await;
        }
        match ending.unwrap_or(Err(Obstacle::Failed(Failure { kind: FailureKind::Interrupted, detail: String::new() })))
        {
            Ok((outcome, briefed)) => self.finish(&turn, overlay, outcome, briefed).await,
            Err(Obstacle::Failed(failure)) => self.finish(&turn, overlay, Outcome::Failed(failure), None).await,
            Err(Obstacle::Retire(cause)) => self.retire(&turn, &overlay, cause).await,
            Err(Obstacle::Internal(error)) => Err(error),
        }
    }

    async fn converse(
        &mut self,
        turn: &mut Turn,
        files: &[Attachment],
        before: &Inspection,
        overlay: &mut Overlay,
    ) -> Conversed {
        let (node, id) = (self.node.clone(), turn.id);
        let thread = node.store.thread(self.thread).await?;
        let agent = node
            .agents
            .get(thread.agent)
            .map_err(|error| Failure { kind: FailureKind::Launch, detail: error.to_string() })?;
        let placed = node.placed_for(&agent, thread, turn.terms.for_non_owner).await?;
        let thread = placed.ok_or(Obstacle::Retire(RecapCause::Member))?;
        let connecting = Connecting { node: &node, agent: &agent, thread: &thread, turn, overlay, jobs: &self.jobs };
        // Stop does not wait for a slow start.
        let stopped =
            async { while !matches!(self.inbox.recv().await, Some(Message::Stop(stopped)) if stopped == id) {} };
        let session = tokio::select! {
            session = connecting.connect(self.session.take(), before) => self.session.insert(session?),
            () = stopped => return Ok((Outcome::Stopped, None)),
        };
        let thread = node.store.thread_for(turn).await?;
        session.catch_up_with_mode(thread.state.choices.mode.clone()).await?;
        if prompt::needs_commands(&agent, &thread, turn) {
            session.wait_for_commands().await;
        }
        let mut prompt = prompt::compose(&node, &agent, &thread, session, turn, files)?;
        if prompt.briefs && !thread.state.unrecorded.is_empty() {
            let lead =
                "An earlier turn was cut off and is missing from your history. These tool calls were made in it:";
            let told = format!("<interrupted_turn>\n{lead}\n{}</interrupted_turn>\n\n", thread.state.unrecorded);
            prompt.blocks.insert(0, json!({"type": "text", "text": told}));
        }
        let outcome = Conversation::new(&node, turn, &agent, session, overlay)
            .run(Opening::Prompt(&prompt.blocks), &mut self.inbox, &self.meter)
            .await?;
        Ok((outcome, prompt.briefs.then_some(thread)))
    }

    async fn retire(&mut self, turn: &Turn, overlay: &Overlay, cause: RecapCause) -> Result<()> {
        self.close().await;
        let undo = overlay.entries.iter().map(|(layer, it)| JournalItem::Entry {
            id: it.entry.id,
            layer: *layer,
            placed: None,
        });
        let successor = self.node.store.retire(turn, cause, undo.collect()).await?;
        self.node.library.release(self.thread);
        self.node.news.notify_one();
        self.node.tell(successor, Message::QueueChanged);
        Ok(())
    }

    pub(super) async fn inspect(&self, first_line: Option<u64>) -> Result<Inspection> {
        let (id, thread) = (self.thread, self.node.store.thread(self.thread).await?);
        let agent = self.node.agents.even_removed(thread.agent).ok().filter(|_| thread.session.is_some());
        let Some(root) = agent.and_then(|agent| self.node.root_of(&agent, &thread)) else {
            return Ok(Inspection::default());
        };
        let inspecting = self.node.in_library(&root, move |node, root| node.library.inspect(id, root, first_line));
        Ok(inspecting.await.unwrap_or_default())
    }

    async fn end_process(&mut self) {
        if let Some(mut session) = self.session.take() {
            // On its way out, it would write its view of the session over what a terminal added.
            let is_current = self.inspect(None).await.is_ok_and(|it| it.facts.prompted == self.last_own_prompt);
            if !is_current || self.node.library.is_in_terminal(self.thread) {
                session.kill().await;
            }
            session.end().await;
            self.node.library.subagents_ended(self.thread);
        }
    }

    pub(super) async fn close(&mut self) {
        self.end_process().await;
        self.slot = None;
    }
}
