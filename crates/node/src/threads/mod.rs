//! Running turns. One task owns each thread and its process; the queue of prompts is in the database.

mod conversation;
mod overlay;
mod rules;
mod settle;
mod worker;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use model::{
    chat::TurnState,
    entry::Answer,
    ids::{EntryId, ThreadId, TurnId},
    link::Command,
};
use tokio::sync::{Semaphore, mpsc, watch};

use crate::{Node, locked};

pub struct Threads {
    inboxes: Mutex<HashMap<ThreadId, mpsc::UnboundedSender<Message>>>,
    /// One for each agent process that may run.
    slots: Arc<Semaphore>,
    /// How many prompts wait for a slot. Idle processes make way for them.
    waiting_for_slot: watch::Sender<usize>,
}

enum Message {
    QueueChanged,
    Stop(TurnId),
    Answer(EntryId, Answer),
}

impl Threads {
    pub fn new(max_processes: usize) -> Self {
        Self {
            inboxes: Mutex::default(),
            slots: Arc::new(Semaphore::new(max_processes)),
            waiting_for_slot: watch::Sender::new(0),
        }
    }
}

impl Node {
    /// Ends the turns that a crash cut off, and starts the prompts that were waiting.
    pub async fn resume_turns(self: &Arc<Self>) -> Result<()> {
        for turn in self.store.open_turns(None).await? {
            self.tell(turn.thread, Message::QueueChanged);
        }
        Ok(())
    }

    pub(crate) async fn obey(self: &Arc<Self>, command: Command) -> Result<()> {
        match command {
            Command::Prompt { thread, turn, text } => {
                self.store.accept_prompt(&thread, turn, text).await?;
                self.tell(thread.id, Message::QueueChanged);
            }
            Command::Stop { thread, turn } => {
                self.store.ask_to_stop(turn).await?;
                self.tell(thread, Message::Stop(turn));
            }
            Command::Withdraw { thread, turn } => {
                if let Some(turn) = self.store.turn(turn).await? {
                    self.store.advance(&turn, TurnState::is_queued, TurnState::Withdrawn, Vec::new()).await?;
                }
                self.news.notify_one();
                self.tell(thread, Message::QueueChanged);
            }
            Command::Answer { thread, request, answer } => self.tell(thread, Message::Answer(request, answer)),
        }
        Ok(())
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
