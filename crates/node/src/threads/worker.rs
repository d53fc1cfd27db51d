//! The task that owns a thread: it takes the queued prompts one at a time, and brings each to a final state.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use model::{
    Millis,
    chat::TurnState,
    entry::{Body, Failure, FailureKind, Notice, RecapCause},
    ids::ThreadId,
    link::{Attachment, JournalItem},
};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc::UnboundedReceiver},
    time::{Instant, sleep},
};

use super::{
    Message,
    connect::{Connecting, Obstacle},
    conversation::Conversation,
    overlay::Overlay,
    prompt, requests,
    settle::{Outcome, settle},
    spending::{Counted, SharedMeter},
};
use crate::{
    Node,
    acp::{Incoming, Session},
    library::Inspection,
    locked, now,
    queue::Check,
    store::{Ending, Thread, Turn},
};

/// An idle process holds 260 to 600 MB.
const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const IDLE_CHECK: Duration = Duration::from_secs(2);
/// How long an agent may take to write down a turn that it has ended.
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

struct Worker {
    node: Arc<Node>,
    thread: ThreadId,
    inbox: UnboundedReceiver<Message>,
    session: Option<Session>,
    slot: Option<OwnedSemaphorePermit>,
    /// The time of the transcript's last prompt when our last turn ended.
    last_own_prompt: Option<Millis>,
    meter: SharedMeter,
    /// Of our last turn, whose sub-agents may outlive it.
    was_unattended: bool,
}

pub async fn run(node: Arc<Node>, thread: ThreadId, inbox: UnboundedReceiver<Message>) {
    let mut worker = Worker {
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

impl Worker {
    /// Returns false when there is nothing left to own.
    async fn step(&mut self) -> Result<bool> {
        // The database has all that these tell.
        while self.inbox.try_recv().is_ok() {}
        if self.session.as_ref().is_some_and(|session| session.launch.sandbox.is_none()) && self.node.guard.is_on() {
            self.close().await;
        }
        let state = self.node.store.known_thread(self.thread).await?.map(|thread| thread.state).unwrap_or_default();
        match self.node.store.open_turns(Some(self.thread)).await?.into_iter().next() {
            Some(turn) if !turn.state.is_queued() => {
                let overlay = Overlay::recover(&turn, self.node.store.journal_of(turn.id).await?);
                let failure = Failure { kind: FailureKind::Interrupted, detail: String::new() };
                self.finish(&turn, overlay, Outcome::Failed(failure), None).await?;
            }
            Some(_) if *self.node.threads.closing.borrow() => std::future::pending().await,
            Some(turn) if turn.stop_asked => self.stop_unstarted(turn).await?,
            Some(_) if state.awaits_recap => _ = self.inbox.recv().await,
            Some(turn) => {
                if self.may_start(&turn).await? {
                    self.run_turn(turn).await?;
                }
            }
            None if self.session.is_some() && !state.forgotten => self.idle().await,
            None => {
                self.close().await;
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
        if self.slot.is_some() {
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
        node.library.hold(self.thread, turn.first_line);
        locked(&self.meter).restart(overlay.began());
        node.news.notify_one();
        let mut closing = node.threads.closing.subscribe();
        let ending = tokio::select! {
            ending = self.converse(&mut turn, &files, &before, &mut overlay) => Some(ending),
            () = async { drop(closing.wait_for(|is_closing| *is_closing).await) } => None,
        };
        if ending.is_none() {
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

    /// Also gives the thread as it was when the agent was told all that it lacked, if it was.
    async fn converse(
        &mut self,
        turn: &mut Turn,
        files: &[Attachment],
        before: &Inspection,
        overlay: &mut Overlay,
    ) -> Result<(Outcome, Option<Thread>), Obstacle> {
        let (node, id) = (self.node.clone(), turn.id);
        let thread = node.store.thread(self.thread).await?;
        let agent = node
            .agents
            .get(thread.agent)
            .map_err(|error| Failure { kind: FailureKind::Launch, detail: error.to_string() })?;
        let connecting = Connecting { node: &node, agent: &agent, thread: &thread, turn, overlay };
        // Stop does not wait for a slow start.
        let stopped =
            async { while !matches!(self.inbox.recv().await, Some(Message::Stop(stopped)) if stopped == id) {} };
        let session = tokio::select! {
            session = connecting.connect(self.session.take(), before) => self.session.insert(session?),
            () = stopped => return Ok((Outcome::Stopped, None)),
        };
        let thread = node.store.thread(self.thread).await?;
        if turn.text.starts_with('/')
            && (thread.state.needs_briefing || thread.state.choices.skill != thread.state.skill_told)
        {
            session.wait_for_commands().await;
        }
        let prompt = prompt::compose(&node, &agent, &thread, session, turn, files)?;
        let outcome = Conversation::new(&node, turn, &agent, session, overlay)
            .run(&prompt.blocks, &mut self.inbox, &self.meter)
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

    /// Lets the transcript take over from the live stream, and ends the turn in the same frame.
    async fn finish(&mut self, turn: &Turn, overlay: Overlay, outcome: Outcome, briefed: Option<Thread>) -> Result<()> {
        let node = self.node.clone();
        let deadline = Instant::now() + if self.session.is_some() { FLUSH_LIMIT } else { Duration::ZERO };
        let mut written = self.inspect(Some(turn.first_line)).await?;
        while written.is_expected
            && (written.entries.is_empty() || written.facts.turn_open)
            && Instant::now() < deadline
        {
            sleep(Duration::from_millis(40)).await;
            written = self.inspect(Some(turn.first_line)).await?;
        }
        self.last_own_prompt = written.facts.prompted;
        let had_session = self.session.is_some();
        let is_last = node.store.open_turns(Some(self.thread)).await?.len() == 1;
        let locks = self.session.as_ref().is_some_and(|session| session.quirks.locks_session());
        // Cancelling does not end a running command in every agent, and a failed one may be in any state.
        if outcome != Outcome::Done || (locks && is_last && !overlay.started_subagent()) {
            self.close().await;
        }
        // Gemini drops a turn that was stopped, and then cannot resume a session that has no other. That needs a
        // recap only if the person saw an answer.
        let is_unwritten = had_session && !written.is_expected;
        let answered = written.has_answer() || overlay.has_answer() || is_unwritten;
        let heard = written.has_prompt() || is_unwritten;
        let compacted = written.entries.iter().any(|it| it.entry.body == Body::Notice(Notice::Compacted));
        let note = |thread: &mut Thread| {
            thread.answered |= answered;
            if let Some(briefed) = briefed.filter(|_| heard) {
                (thread.state.needs_briefing, thread.state.skill_told) = (false, briefed.state.choices.skill);
            }
            // A summary does not hold the skill's whole text.
            thread.state.skill_told.take_if(|_| compacted);
            match outcome {
                Outcome::Rejected(_) => thread.state.rejections += 1,
                Outcome::Done => thread.state.rejections = 0,
                Outcome::Stopped | Outcome::Failed(_) | Outcome::Outage(_) => {}
            }
        };
        node.store.change_thread(self.thread, note).await?;
        let (state, is_outage, began) = (outcome.state(), matches!(outcome, Outcome::Outage(_)), overlay.began());
        let answered = written.has_answer() || (overlay.has_answer() && !written.is_expected);
        let ending = outcome.failure().map(|it| Ending {
            failure: it.clone(),
            is_outage,
            answered,
            time: now(),
            resets_at: None,
        });
        let mut items = settle(overlay, &written, outcome);
        self.account_for(turn, began, state, &items).await?;
        // Erased while the turn is open, so that a crash now would not leave its text for good.
        if node.store.thread(self.thread).await?.state.forgotten {
            items.retain(|item| matches!(item, JournalItem::Call(_)));
            node.erase(self.thread).await?;
        }
        let _frame = node.turn_end.lock().await;
        node.store.advance(&Turn { ending, ..turn.clone() }, |state| !state.is_over(), state, items).await?;
        node.library.release(self.thread);
        node.queues.stir();
        node.news.notify_one();
        Ok(())
    }

    /// Before the turn is over, so that the dispatcher's next step knows what it spent and that a check is due.
    async fn account_for(&mut self, turn: &Turn, began: Millis, state: TurnState, items: &[JournalItem]) -> Result<()> {
        let (node, unattended) = (&self.node, turn.unattended);
        self.was_unattended = unattended;
        locked(&self.meter).restart(began);
        node.count_calls(self.thread, &self.meter, Counted::Turn, unattended).await?;
        let told =
            items.iter().filter_map(|item| if let JournalItem::Call(call) = item { Some(call.clone()) } else { None });
        node.record_calls(self.thread, told.collect(), unattended).await?;
        let thread = node.store.thread(self.thread).await?;
        let has_check = state == TurnState::Done && !node.queues.desk(thread.agent).settings.check_command.is_empty();
        // AutoFix would speak in a chat that another agent has.
        let is_leaving = thread.state.passed_in == Some(turn.id);
        let Some(folder) =
            node.working_folder(&thread).filter(|_| has_check && !thread.state.has_guest && !thread.state.is_subagent)
        else {
            return Ok(());
        };
        node.change_desk(thread.agent, |desk| {
            desk.want_check(Check { thread: thread.first(), folder, since: began, fixes: 0 }, unattended);
            desk.checks.retain(|check| !is_leaving || check.thread != thread.first());
            Ok(())
        })
        .await
    }

    async fn inspect(&self, first_line: Option<u64>) -> Result<Inspection> {
        let (id, thread) = (self.thread, self.node.store.thread(self.thread).await?);
        let agent = self.node.agents.even_removed(thread.agent).ok().filter(|_| thread.session.is_some());
        let Some(root) = agent.and_then(|agent| self.node.root_of(&agent, &thread)) else {
            return Ok(Inspection::default());
        };
        let inspecting = self.node.in_library(&root, move |node, root| node.library.inspect(id, root, first_line));
        Ok(inspecting.await.unwrap_or_default())
    }

    /// Keeps the process for the next prompt, until that comes or the process is better closed.
    async fn idle(&mut self) {
        let (node, mut since) = (self.node.clone(), Instant::now());
        let Some(session) = &mut self.session else { return };
        let mut waiting = node.threads.waiting_for_slot.subscribe();
        let mut checks = tokio::time::interval_at(since + IDLE_CHECK, IDLE_CHECK);
        loop {
            // Sub-agents can outlive the prompt that started them.
            let is_busy = node.library.has_busy_subagent(self.thread);
            tokio::select! {
                _ = self.inbox.recv() => return,
                () = async { drop(waiting.wait_for(|count| *count > 0).await) }, if !is_busy => break,
                _ = checks.tick() => {
                    let counting = node.count_calls(self.thread, &self.meter, Counted::SubagentsOnly, self.was_unattended);
                    let is_spending = counting.await.unwrap_or(false);
                    let may_end = !is_busy && (session.quirks.locks_session() || since.elapsed() > IDLE_LIMIT);
                    if may_end || (is_spending && self.was_unattended && node.is_at_limit(self.thread).await.unwrap_or(false)) {
                        break;
                    }
                }
                message = session.rpc.next() => match message {
                    Incoming::Closed => break,
                    Incoming::Request { id, method, params } => {
                        requests::answer_unattended(&node, self.thread, session, &id, &method, &params).await;
                    }
                    Incoming::Notification { params, .. } => {
                        if params["sessionId"] == session.id {
                            session.options.observe(&params["update"], session.quirks);
                        }
                        since = Instant::now();
                    }
                    Incoming::Response { .. } => {}
                },
            }
        }
        self.close().await;
    }

    async fn end_process(&mut self) {
        if let Some(mut session) = self.session.take() {
            session.end().await;
            self.node.library.subagents_ended(self.thread);
        }
    }

    async fn close(&mut self) {
        self.end_process().await;
        self.slot = None;
    }
}
