//! Running turns. One task owns each thread and its process; the queue of prompts is in the database.

mod connect;
mod conversation;
mod ending;
mod idle;
mod jobs;
mod overlay;
mod prompt;
mod rejection;
mod requests;
mod rules;
mod settings;
mod settle;
mod spending;
mod worker;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use model::{
    agent::Runtime,
    chat::TurnState,
    entry::Answer,
    error::{AppError, AppResult},
    ids::{EntryId, ThreadId, TurnId},
    link::{Command, Past, ThreadSpec},
    question::Reply,
};
pub use rejection::http_status;
use tokio::sync::{Semaphore, mpsc, watch};

use crate::{Node, locked, runtimes::quirks};

const SHUTDOWN_LIMIT: Duration = Duration::from_secs(10);

pub struct Threads {
    inboxes: Mutex<HashMap<ThreadId, mpsc::UnboundedSender<Message>>>,
    /// One for each agent process that may run.
    slots: Arc<Semaphore>,
    /// How many prompts wait for a slot. Idle processes make way for them.
    waiting_for_slot: watch::Sender<usize>,
    /// Once true, running turns end as interrupted, and no other starts.
    closing: watch::Sender<bool>,
    jobs: jobs::JobsByThread,
}

enum Message {
    QueueChanged,
    Stop(TurnId),
    Answer(EntryId, Answer),
    Reply(EntryId, Reply),
    Mode(String),
}

impl Threads {
    pub fn new(max_processes: usize) -> Self {
        Self {
            inboxes: Mutex::default(),
            slots: Arc::new(Semaphore::new(max_processes)),
            waiting_for_slot: watch::Sender::new(0),
            closing: watch::Sender::new(false),
            jobs: Default::default(),
        }
    }

    /// An agent that waits for its sub-agent must not keep that one from starting.
    pub fn lend_slot(&self) -> LentSlot {
        self.slots.add_permits(1);
        LentSlot(self.slots.clone(), self.waiting_for_slot.clone())
    }
}

pub struct LentSlot(Arc<Semaphore>, watch::Sender<usize>);

impl Drop for LentSlot {
    fn drop(&mut self) {
        let (slots, waiting) = (self.0.clone(), self.1.clone());
        if slots.forget_permits(1) == 0 {
            tokio::spawn(async move {
                waiting.send_modify(|count| *count += 1);
                let _ = slots.acquire().await.map(tokio::sync::SemaphorePermit::forget);
                waiting.send_modify(|count| *count -= 1);
            });
        }
    }
}

impl Node {
    /// Ends the turns that a crash cut off, and starts the prompts that were waiting.
    pub async fn resume_turns(self: &Arc<Self>) -> Result<()> {
        for turn in self.store.open_turns(None).await? {
            self.wake(turn.thread);
        }
        for thread in self.store.threads_with_jobs().await? {
            self.wake(thread);
        }
        self.start_dispatchers();
        self.start_tasks().await?;
        self.start_bots().await
    }

    /// Ends the running turns as interrupted, and waits a little for the hub to have that. Waiting prompts stay.
    pub async fn shut_down(&self) {
        self.threads.closing.send_replace(true);
        let settled = async {
            let mut stirred = self.queues.stirred.subscribe();
            while self.store.open_turns(None).await?.iter().any(|turn| !turn.state.is_queued()) {
                stirred.changed().await?;
            }
            let mut delivered = self.delivered.subscribe();
            while let Some(seq) = { *delivered.borrow_and_update() }
                && !self.store.journal_after(seq).await?.is_empty()
            {
                delivered.changed().await?;
            }
            anyhow::Ok(())
        };
        let _ = tokio::time::timeout(SHUTDOWN_LIMIT, settled).await;
    }

    /// A prompt has been stored for the thread.
    pub(crate) fn wake(self: &Arc<Self>, thread: ThreadId) {
        self.tell(thread, Message::QueueChanged);
    }

    /// A private chat has none that others may know of.
    pub(crate) fn working_folder(&self, thread: &crate::store::Thread) -> Option<String> {
        let agents = || self.folder_for(&*self.agents.get(thread.agent).ok()?, None).ok();
        (thread.state.private.is_none() && !thread.state.in_widget).then(|| thread.folder.clone().or_else(agents))?
    }

    pub(crate) async fn obey(self: &Arc<Self>, command: Command) -> Result<()> {
        let (thread, message) = match command {
            Command::Prompt { thread, turn, text, attachments, choices } => {
                if !choices.is_empty() && self.store.turn(turn).await?.is_none() {
                    self.store.choose(self.store.latest_thread(thread.id).await?, &choices, true).await?;
                }
                (
                    self.store.accept_prompt(*thread, turn, text, attachments, choices, false).await?,
                    Message::QueueChanged,
                )
            }
            Command::Recall { thread, turn, text } => (
                self.store.accept_prompt(*thread, turn, text, Vec::new(), Default::default(), true).await?,
                Message::QueueChanged,
            ),
            Command::Stop { thread, turn } => {
                self.store.ask_to_stop(turn).await?;
                (thread, Message::Stop(turn))
            }
            Command::Withdraw { thread, turn } => {
                self.withdraw(turn).await?;
                (thread, Message::QueueChanged)
            }
            Command::Answer { thread, request, answer } => (thread, Message::Answer(request, answer)),
            Command::Reply { thread, question, reply } => (thread, Message::Reply(question, reply)),
            Command::Choose { thread, agent, patch, is_default, spares_earlier } => {
                let thread = self.store.latest_thread(thread).await?;
                self.store.choose(thread, &patch, spares_earlier).await?;
                if is_default && self.agents.get(agent).is_ok() {
                    self.remember_choices(agent, &patch).await?;
                }
                (
                    thread,
                    patch
                        .0
                        .mode
                        .filter(|mode| !mode.is_empty() && !spares_earlier)
                        .map_or(Message::QueueChanged, Message::Mode),
                )
            }
            Command::Brief { thread, recap } => {
                self.store
                    .change_thread(thread, |thread| {
                        if std::mem::take(&mut thread.state.awaits_recap) {
                            thread.state.past = Some(Past { recap, fork: None, files: Vec::new() });
                        }
                    })
                    .await?;
                (thread, Message::QueueChanged)
            }
            Command::Forget { thread, workspace } => {
                workspace.inspect(|origin| self.drop_baseline(*origin));
                return self.forget(thread, workspace.is_none()).await;
            }
        };
        self.tell(self.store.latest_thread(thread).await?, message);
        Ok(())
    }

    pub(crate) async fn end_unsandboxed(self: &Arc<Self>) -> Result<()> {
        for turn in self.store.open_turns(None).await?.into_iter().filter(|turn| !turn.state.is_queued()) {
            if self.store.thread(turn.thread).await?.state.private.is_none() {
                self.store.ask_to_stop(turn.id).await?;
                self.tell(turn.thread, Message::Stop(turn.id));
            }
        }
        let awake: Vec<_> = crate::locked(&self.threads.inboxes).keys().copied().collect();
        awake.into_iter().for_each(|thread| self.tell(thread, Message::QueueChanged));
        Ok(())
    }

    async fn withdraw(&self, turn: TurnId) -> Result<()> {
        if let Some(turn) = self.store.turn(turn).await? {
            self.store.advance(&turn, TurnState::is_queued, TurnState::Withdrawn, Vec::new()).await?;
        }
        self.queues.stir();
        self.news.notify_one();
        Ok(())
    }

    /// Each thread's worker erases it, once its turns are over.
    async fn forget(self: &Arc<Self>, first: ThreadId, has_forks: bool) -> Result<()> {
        let mut next = Some(first);
        while let Some(id) = next.take() {
            let mark = |thread: &mut crate::store::Thread| {
                (thread.state.forgotten, thread.state.lends_attachments, next) =
                    (true, has_forks, thread.state.successor);
            };
            self.store.change_thread(id, mark).await?;
            for turn in self.store.open_turns(Some(id)).await?.into_iter().rev() {
                self.withdraw(turn.id).await?;
                self.store.ask_to_stop(turn.id).await?;
                self.tell(id, Message::Stop(turn.id));
            }
            self.erase(id).await?;
            self.tell(id, Message::QueueChanged);
        }
        Ok(())
    }

    /// Other programs' transcripts are theirs, and stay.
    async fn erase(self: &Arc<Self>, id: ThreadId) -> Result<()> {
        let Some(thread) = self.store.known_thread(id).await? else { return Ok(()) };
        self.change_desk(thread.agent, |desk| {
            desk.forget(thread.first());
            Ok(())
        })
        .await?;
        self.store.erase(id).await?;
        if let Ok(agent) = self.agents.even_removed(thread.agent)
            && agent.settings.runtime == Runtime::Builtin
            && let Some((folder, session)) = self.state_folder_for(&agent, &thread).zip(thread.session.as_ref())
        {
            let _ = std::fs::remove_file(history::builtin::path(&folder, session));
        }
        if thread.state.in_widget {
            let _ = std::fs::remove_dir_all(self.guests_folder(&thread));
        }
        if !thread.state.lends_attachments {
            prompt::remove_attachments(self, &thread);
            self.remove_borrowed_place(&thread);
            if let Some(origin) = thread.state.private {
                self.private_place(origin).remove();
                self.find_private_roots();
            }
        }
        Ok(())
    }

    pub(crate) fn resume_command(&self, thread: &ThreadSpec) -> AppResult<String> {
        let profile = self.agents.even_removed(thread.agent)?;
        let adapter = quirks(profile.settings.runtime).adapter();
        let (adapter, session) = adapter.zip(thread.session.as_ref()).ok_or(AppError::NotFound)?;
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).map_err(|_| AppError::NotFound);
        let mut command = String::new();
        if let Some(folder) = &thread.folder {
            command += &format!("cd {} && ", quoted(folder)?);
        }
        // A terminal lacks the agent's own variables, so it is told of any state folder but the machine's usual one.
        let mut bare = (*profile).clone();
        bare.settings.env.clear();
        if let Some((name, value)) = self.relocation(&bare, thread.state_folder.as_deref().map(std::path::Path::new)) {
            command += &format!("{name}={} ", quoted(&value)?);
        }
        Ok(format!("{command}{} {} {}", adapter.cli, adapter.resume, quoted(session)?))
    }

    fn tell(self: &Arc<Self>, thread: ThreadId, message: Message) {
        let mut inboxes = locked(&self.threads.inboxes);
        if inboxes.get(&thread).is_none_or(mpsc::UnboundedSender::is_closed) {
            let (sender, inbox) = mpsc::unbounded_channel();
            tokio::spawn(worker::run(self.clone(), thread, inbox));
            inboxes.insert(thread, sender);
        }
        // A worker takes itself out of the map, under this lock, before it stops listening.
        let _ = inboxes[&thread].send(message);
    }
}
