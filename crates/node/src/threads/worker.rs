//! The task that owns a thread: it takes the queued prompts one at a time, and brings each to a final state.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use model::{
    Millis,
    agent::Readiness,
    chat::TurnState,
    entry::{Body, Failure, FailureKind, Notice},
    ids::ThreadId,
    link::ThreadSpec,
};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc::UnboundedReceiver},
    time::{Instant, sleep},
};

use super::{
    Message,
    conversation::Conversation,
    overlay::Overlay,
    settle::{Outcome, settle},
};
use crate::{
    Node,
    acp::{Incoming, Session, Start},
    agents::{Profile, usual_state_folder},
    library::{Inspection, Root},
    locked,
    runtimes::Launch,
    store::Turn,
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
}

pub async fn run(node: Arc<Node>, thread: ThreadId, inbox: UnboundedReceiver<Message>) {
    let mut worker = Worker { node, thread, inbox, session: None, slot: None, last_own_prompt: None };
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
        match self.node.store.open_turns(Some(self.thread)).await?.into_iter().next() {
            Some(turn) if !turn.state.is_queued() => {
                let overlay = Overlay::recover(&turn, self.node.store.journal_of(turn.id).await?);
                let failure = Failure { kind: FailureKind::Interrupted, detail: String::new() };
                self.finish(&turn, overlay, Outcome::Failed(failure)).await?;
            }
            Some(turn) if turn.stop_asked => self.stop_unstarted(turn).await?,
            Some(turn) => {
                if self.may_start(&turn).await? {
                    self.run_turn(turn).await?;
                }
            }
            None if self.session.is_some() => self.idle().await,
            None => {
                self.slot = None;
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
        let items = settle(Overlay::begin(&turn), &before, Outcome::Stopped);
        self.node.store.advance(&turn, TurnState::is_queued, TurnState::Stopped, items).await?;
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
        if before.facts.prompted != self.last_own_prompt {
            self.end_process().await;
        }
        turn.first_line = before.lines;
        let mut overlay = Overlay::begin(&turn);
        if !node.store.advance(&turn, TurnState::is_queued, TurnState::Running, overlay.changes()).await? {
            return Ok(());
        }
        node.library.hold(self.thread, turn.first_line);
        node.news.notify_one();
        let (spec, answered) = node.store.thread(self.thread).await?;
        let outcome = match self.connect(&mut turn, &spec, answered, &before, &mut overlay).await? {
            Err(outcome) => outcome,
            Ok((session, profile, folder)) => {
                let session = self.session.insert(session);
                let conversation = Conversation::new(&node, &turn, &profile, folder, session, &mut overlay);
                conversation.run(&mut self.inbox).await?
            }
        };
        self.finish(&turn, overlay, outcome).await
    }

    /// The open session, or a new process for it. Stop does not wait for a slow start.
    async fn connect(
        &mut self,
        turn: &mut Turn,
        spec: &ThreadSpec,
        answered: bool,
        before: &Inspection,
        overlay: &mut Overlay,
    ) -> Result<Result<(Session, Profile, String), Outcome>> {
        let node = self.node.clone();
        let failed = |kind, detail| Ok(Err(Outcome::Failed(Failure { kind, detail })));
        let Ok(profile) = node.agents.get(spec.agent) else {
            return failed(FailureKind::Launch, "the agent is gone".into());
        };
        // An imported chat may not name its folder, and an agent finds a session only from there.
        let Some(folder) = spec.folder.clone().and_then(|folder| node.folder_for(&profile, Some(folder)).ok()) else {
            return failed(FailureKind::FolderMissing, spec.folder.clone().unwrap_or_default());
        };
        if let Some(session) = self.session.take() {
            return Ok(Ok((session, profile, folder)));
        }
        let (settings, mut env) = (&profile.settings, node.env_of(&profile));
        let state_folder = spec.state_folder.as_ref().map(PathBuf::from).or_else(|| node.state_folder_of(&profile));
        if state_folder != usual_state_folder(settings.runtime, &env)
            && let Some((name, value)) =
                state_folder.as_deref().and_then(|it| history::relocation(settings.runtime, it))
        {
            env.set(name, value.display().to_string());
        }
        let command = match node.adapters.command(settings, &env).await {
            Ok(command) => command,
            Err(Readiness::NodeJsMissing { run, .. }) => return failed(FailureKind::NodeJsMissing, run),
            Err(Readiness::AdapterMissing { package, .. } | Readiness::Installing { package }) => {
                return failed(FailureKind::AdapterMissing, package);
            }
            Err(_) => {
                return failed(
                    FailureKind::Launch,
                    format!("{}: not found", settings.command.iter().flatten().next().map_or("", String::as_str)),
                );
            }
        };
        let starting = Session::start(Start {
            runtime: settings.runtime,
            launch: Launch { command, env, permissions: settings.permissions, side_api: None },
            folder: &folder,
            resume: spec.session.as_deref(),
            may_start_over: !answered,
            instructions: settings.instructions.as_deref().filter(|text| !text.trim().is_empty()),
            chosen_model: spec.model.as_deref().or(settings.model.as_deref()),
            last_model: before.facts.model.as_deref(),
        });
        let stopped = async { while !matches!(self.inbox.recv().await, Some(Message::Stop(id)) if id == turn.id) {} };
        let session = tokio::select! {
            started = starting => started.map_err(Outcome::Failed),
            () = stopped => Err(Outcome::Stopped),
        };
        let session = match session {
            Ok(session) => session,
            Err(outcome) => return Ok(Err(outcome)),
        };
        if spec.session.as_ref() != Some(&session.id) {
            if answered {
                overlay.keep("new session", Body::Notice(Notice::NewSession));
            }
            // A new session has a new transcript.
            turn.first_line = 0;
            overlay.restart_at_top();
            node.library.hold(self.thread, 0);
            self.bind(turn, spec, &session, &profile, state_folder.as_deref()).await?;
        }
        Ok(Ok((session, profile, folder)))
    }

    async fn bind(
        &self,
        turn: &Turn,
        spec: &ThreadSpec,
        session: &Session,
        profile: &Profile,
        state_folder: Option<&Path>,
    ) -> Result<()> {
        let key = state_folder.map(|folder| self.node.library.key(profile.settings.runtime, folder, &session.id));
        let state_folder = state_folder.map(|folder| folder.display().to_string());
        let spec = ThreadSpec { session: Some(session.id.clone()), state_folder, ..spec.clone() };
        self.node.store.bind_session(turn, &spec, key).await?;
        if let Some(key) = key {
            self.node.library.claim(key, self.thread);
        }
        Ok(())
    }

    /// Lets the transcript take over from the live stream, and ends the turn in the same frame.
    async fn finish(&mut self, turn: &Turn, overlay: Overlay, outcome: Outcome) -> Result<()> {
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
        // Gemini drops a turn that was stopped, and then cannot resume a session that has no other.
        if written.has_answer() || (had_session && !written.is_expected) {
            node.store.mark_answered(self.thread).await?;
        }
        let state = outcome.state();
        let items = settle(overlay, &written, outcome);
        let _frame = node.turn_end.lock().await;
        node.store.advance(turn, |state| !state.is_over(), state, items).await?;
        node.library.release(self.thread);
        node.news.notify_one();
        Ok(())
    }

    async fn inspect(&self, first_line: Option<u64>) -> Result<Inspection> {
        let (node, thread) = (self.node.clone(), self.thread);
        let (spec, _) = node.store.thread(thread).await?;
        let runtime = node.agents.get(spec.agent).map(|profile| profile.settings.runtime).ok();
        let is_its_root =
            |root: &Root| Some(root.runtime) == runtime && spec.state_folder.as_deref() == root.folder.to_str();
        let Some(root) = node.roots().into_iter().find(is_its_root) else { return Ok(Inspection::default()) };
        Ok(tokio::task::spawn_blocking(move || node.library.inspect(thread, &root, first_line))
            .await
            .unwrap_or_default())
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
                _ = checks.tick() => if !is_busy && (session.quirks.locks_session() || since.elapsed() > IDLE_LIMIT) {
                    break;
                },
                message = session.rpc.next() => match message {
                    Incoming::Closed => break,
                    Incoming::Request { id, method, params } => {
                        super::conversation::answer_unattended(&node, self.thread, session, &id, &method, &params).await;
                    }
                    Incoming::Notification { .. } => since = Instant::now(),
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
