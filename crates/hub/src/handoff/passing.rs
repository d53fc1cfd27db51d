//! Control passes between turns, in the transaction that ends one, so the chat never looks idle in between.

use std::{collections::HashMap, sync::Arc, time::Duration};

use model::{
    chat::TurnState,
    entry::Body,
    error::AppError,
    handoff::{BackCause, Card, HANDBACK_TOOL, Kit},
    ids::{ChatId, ThreadId, TurnId},
    link::{Command, Layer},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Part, Pending, graphs::graph_at, kit::kit, thread_numbered, threads_of};
use crate::{
    Hub, Result, Viewer,
    chats::{all_open_turns, open_turns, thread_of},
    db::{Write, chat, entry, outbox, thread, turn},
    entries::Backwards,
    prompts::NewTurn,
};

/// In the outbox, in place of a node.
pub const HELD: &str = "";
/// A node dials again within 10 seconds.
pub const OFFLINE_GRACE: Duration = Duration::from_secs(15);
/// How far back the tool call that passed a chat on is looked for.
const RECENT_ENTRIES: usize = 200;

impl Hub {
    /// The parent is told, and goes on. A sub-agent's turn is stopped.
    pub async fn take_back(&self, viewer: &Viewer, id: ChatId) -> Result<()> {
        let chat = self.visible_chat(viewer, id).await?;
        if !self.may_prompt_in(viewer, &chat, chat.agent.parse()?) {
            return Err(AppError::ReadOnly.into());
        }
        self.recall(chat.no, BackCause::TakenBack).await
    }

    async fn recall(&self, chat: i64, cause: BackCause) -> Result<()> {
        let mut write = self.db.write().await?;
        if !write.control(chat).await?.stack.is_empty() {
            let card = self.way_back(&thread_of(&write.transaction, chat).await?, cause)?;
            let sender = write.last_sender(chat).await?;
            write.abandon_turns(chat, true).await?;
            write.cross(self, chat, Pending { card, to: None }, sender).await?;
        }
        write.commit().await?;
        self.links.deliver_all();
        Ok(())
    }

    /// Gives a chat back whose sub-agent has gone offline, and frees prompts that a withdrawal has left held.
    pub(crate) async fn watch_subagents(self: Arc<Self>) {
        let mut offline_since = HashMap::new();
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            // A failure is logged, and the next round tries again.
            let _ = self.look_at_subagents(&mut offline_since).await;
        }
    }

    async fn look_at_subagents(&self, offline_since: &mut HashMap<i64, Instant>) -> Result<()> {
        let busy = all_open_turns().select_only().column(turn::Column::Chat).into_query();
        let chats =
            chat::Entity::find().filter(chat::Column::No.in_subquery(busy)).filter(chat::Column::Control.is_not_null());
        let before = std::mem::take(offline_since);
        for chat in chats.all(&self.db.pool).await? {
            let holders_node =
                chat.control()?.and_then(|control| self.agents.get(control.holder?)).map(|(node, _)| node);
            if holders_node.is_some_and(|node| self.links.get(node).is_none()) {
                let since =
                    *offline_since.entry(chat.no).or_insert(before.get(&chat.no).copied().unwrap_or_else(Instant::now));
                if since.elapsed() > OFFLINE_GRACE {
                    self.recall(chat.no, BackCause::Offline).await?;
                }
            } else if open_turns(&self.db.pool, chat.no).await?.iter().all(|(_, state)| *state == TurnState::Held) {
                let mut write = self.db.write().await?;
                write.go_on(self, chat.no, TurnState::Withdrawn).await?;
                write.commit().await?;
                self.links.deliver_all();
            }
        }
        Ok(())
    }
}

impl Write<'_> {
    /// A chat gets its control with the first kit that has a tool.
    pub async fn kit_for(&mut self, thread: &thread::Model) -> Result<Option<Kit>> {
        let control = self.control(thread.chat).await?;
        let kit = kit(&graph_at(&self.transaction, &thread.agent, control.pin).await?, thread.part()?.as_ref());
        if kit.as_ref().is_some_and(|kit| !kit.tools.is_empty()) {
            self.set_control(thread.chat, &control).await?;
        }
        Ok(kit)
    }

    /// After a turn has ended in this way: a handoff, a handback, or the next prompt that was held.
    pub async fn go_on(&mut self, hub: &Hub, chat: i64, ending: TurnState) -> Result<()> {
        let open = open_turns(&self.transaction, chat).await?;
        if self.chat(chat).await?.control.is_none() || open.iter().any(|(_, state)| *state != TurnState::Held) {
            return Ok(());
        }
        for called in self.open_calls(chat).await? {
            self.stop_turns(called).await?;
        }
        let (mut control, thread) = (self.control(chat).await?, thread_of(&self.transaction, chat).await?);
        let mut next = control.pending.take().filter(|_| matches!(ending, TurnState::Done | TurnState::Failed));
        if next.is_some() {
            self.hide_parting_words(&thread).await?;
        } else if ending == TurnState::Failed && !control.stack.is_empty() {
            let card = Card { text: self.last_failure(chat).await?, ..hub.way_back(&thread, BackCause::Failed)? };
            next = Some(Pending { card, to: None });
        }
        self.set_control(chat, &control).await?;
        if let Some(next) = next {
            return self.cross(hub, chat, next, self.last_sender(chat).await?).await;
        }
        // One whose sender may not prompt this agent waits for another to have the chat.
        let row = self.chat(chat).await?.clone();
        for (held, _) in open {
            let agent = thread.agent.parse()?;
            if hub.sender_of(&held).await.is_ok_and(|sender| hub.may_prompt_in(&sender, &row, agent)) {
                return self.release(held).await;
            }
        }
        Ok(())
    }

    async fn last_sender(&self, chat: i64) -> Result<i64> {
        let unsent = [TurnState::Held, TurnState::Withdrawn].map(TurnState::as_str);
        let turns =
            turn::Entity::find().filter(turn::Column::Chat.eq(chat)).filter(turn::Column::State.is_not_in(unsent));
        Ok(turns.order_by_desc(turn::Column::No).one(&self.transaction).await?.ok_or(AppError::NotFound)?.sender)
    }

    async fn cross(&mut self, hub: &Hub, chat: i64, Pending { card, to }: Pending, sender: i64) -> Result<()> {
        self.remember_variables(chat, &card).await?;
        let mut control = self.control(chat).await?;
        let thread = match to {
            Some(part) => {
                control.stack.push(thread_of(&self.transaction, chat).await?.no);
                control.hops += 1;
                self.thread_for(hub, chat, &part, &control.stack).await?
            }
            None => {
                let parent = thread_numbered(&self.transaction, control.stack.pop().ok_or(AppError::NotFound)?).await?;
                self.resume_leg(parent).await?
            }
        };
        (control.holder, control.pending) =
            ((!control.stack.is_empty()).then(|| thread.agent.parse()).transpose()?, None);
        self.set_control(chat, &control).await?;
        let (id, text) = (TurnId(Uuid::now_v7()), card.told());
        self.add_turn(
            chat,
            NewTurn { id, sender, text, attachments: Vec::new(), card: Some(card), choices: Default::default() },
        )
        .await
    }

    /// A sub-agent that has had the chat before goes on in its own session.
    async fn thread_for(&mut self, hub: &Hub, chat: i64, part: &Part, waiting: &[i64]) -> Result<thread::Model> {
        let (node, _) = hub.agents.get(part.chip.agent_id).ok_or(AppError::NotFound)?;
        let (agent, part) = (part.chip.agent_id.to_string(), Some(serde_json::to_string(part)?));
        let wanted = thread::Model { agent, part, ..thread::Model::default() };
        let threads = threads_of(&self.transaction, chat).await?;
        let earlier = threads.into_iter().find(|it| it.has_same_part_as(&wanted).unwrap_or(false));
        if let Some(earlier) = earlier
            .filter(|it| !waiting.contains(&it.no) && it.part().is_ok_and(|part| part.is_some_and(|it| !it.is_retired)))
        {
            return self.resume_leg(earlier).await;
        }
        self.begin_part(chat, ThreadId(Uuid::now_v7()), &node.to_string(), &wanted).await
    }

    /// Like `begin_leg`, for a thread with the agent and the part of `like`. A sub-agent does not become the chat's own.
    pub async fn begin_part(
        &mut self,
        chat: i64,
        id: ThreadId,
        node: &str,
        like: &thread::Model,
    ) -> Result<thread::Model> {
        let own_agent = self.chat(chat).await?.agent.clone();
        if like.part.is_none() {
            return self.begin_leg(chat, id, node, &like.agent).await;
        }
        let earlier = threads_of(&self.transaction, chat).await?;
        let home = earlier.iter().filter(|it| it.part.is_none()).max_by_key(|it| it.no);
        let thread = self.begin_leg(chat, id, node, &like.agent).await?;
        self.chat(chat).await?.agent = own_agent;
        // On another machine it works in a project of its own, and its spend belongs there.
        let is_elsewhere = home.is_some_and(|home| home.node != node);
        let folder = like.part()?.and_then(|part| part.folder).filter(|_| is_elsewhere);
        let thread = thread::Model { part: like.part.clone(), parent: like.parent.clone(), folder, ..thread };
        self.save::<thread::Entity>(thread.clone()).await.map(|()| thread)
    }

    /// What the thread says from now on stands after all that the chat has.
    async fn resume_leg(&mut self, mut thread: thread::Model) -> Result<thread::Model> {
        let own = entry::Entity::find()
            .filter(entry::Column::Chat.eq(thread.chat))
            .filter(entry::Column::Thread.eq(thread.no));
        let own = own.order_by_desc(entry::Column::Position).order_by_desc(entry::Column::Tie);
        let mut stretches = thread.stretches()?;
        let last = own.one(&self.transaction).await?.map(|row| row.order());
        stretches.extend(last.map(|last| (last.in_leg(-last.leg()), thread.leg)));
        let chat = self.chat(thread.chat).await?;
        chat.leg += 1;
        (thread.leg, thread.stretches) = (chat.leg, Some(serde_json::to_string(&stretches)?));
        self.save::<thread::Entity>(thread.clone()).await.map(|()| thread)
    }

    /// The card stands for the tool call. A model has to say something after it, which is no answer to the person.
    async fn hide_parting_words(&self, thread: &thread::Model) -> Result<()> {
        let (mut entries, mut words) = (Backwards::new(&self.transaction, thread.chat, None), Vec::new());
        for _ in 0..RECENT_ENTRIES {
            let Some((row, entry)) = entries.next().await? else { break };
            match entry.body {
                Body::Tool(tool) if tool.name.contains("handoff_to_") || tool.name.contains(HANDBACK_TOOL) => {
                    for row in words.into_iter().chain([row]) {
                        let (layer, revision) = (Layer::Journal.as_str().into(), self.revision);
                        self.save::<entry::Entity>(entry::Model { body: None, layer, revision, ..row }).await?;
                    }
                    break;
                }
                Body::Reply(_) | Body::Thinking(_) => words.push(row),
                Body::Prompt(_) | Body::Card(_) => break,
                _ => {}
            }
        }
        Ok(())
    }

    async fn last_failure(&self, chat: i64) -> Result<String> {
        let mut entries = Backwards::new(&self.transaction, chat, None);
        while let Some((_, entry)) = entries.next().await? {
            match entry.body {
                Body::Error(_) => return Ok(entry.body.plain()),
                Body::Prompt(_) | Body::Card(_) => break,
                _ => {}
            }
        }
        Ok(String::new())
    }

    async fn prompt_row(&self, turn: &turn::Model) -> Result<Option<outbox::Model>> {
        let row = outbox::Entity::find().filter(outbox::Column::Id.eq(format!("prompt {}", turn.id)));
        Ok(row.filter(outbox::Column::Command.is_not_null()).one(&self.transaction).await?)
    }

    /// Sends a held prompt to whoever has the chat now.
    async fn release(&mut self, turn: turn::Model) -> Result<()> {
        let Some(row) = self.prompt_row(&turn).await? else {
            let chat = turn.chat;
            self.save::<turn::Entity>(turn::Model { state: TurnState::Withdrawn.as_str().into(), ..turn }).await?;
            return self.refresh_status(chat).await;
        };
        let mut command = rmp_serde::from_slice(row.command.as_deref().unwrap_or_default())?;
        let (current, chat) = (thread_of(&self.transaction, turn.chat).await?, turn.chat);
        self.count_hops_anew(chat, false).await?;
        if let Command::Prompt { thread, choices, .. } = &mut command {
            // A sub-agent runs with choices of its own.
            if current.part.is_some() {
                *choices = Default::default();
            }
            let row = self.chat(chat).await?;
            row.set_choices(choices.applied_to(row.choices()));
            **thread = self.spec_for(&current, turn.sender).await?;
        }
        self.save::<outbox::Entity>(outbox::Model {
            node: current.node,
            command: Some(rmp_serde::to_vec(&command)?),
            ..row
        })
        .await?;
        self.save::<turn::Entity>(turn::Model { state: TurnState::Queued.as_str().into(), ..turn }).await
    }

    /// A Call's chat stays as attended as its caller was.
    pub async fn count_hops_anew(&mut self, chat: i64, unattended: bool) -> Result<()> {
        let Some(control) = self.chat(chat).await?.control()? else { return Ok(()) };
        let unattended = if control.depth > 0 { control.unattended } else { unattended };
        self.set_control(chat, &super::Control { hops: 0, unattended, ..control }).await
    }

    pub(super) async fn stop_turns(&self, chat: i64) -> Result<()> {
        let thread = thread_of(&self.transaction, chat).await?;
        for (turn, _) in
            open_turns(&self.transaction, chat).await?.into_iter().filter(|(_, state)| *state != TurnState::Held)
        {
            let stop = Command::Stop { thread: thread.id.parse()?, turn: turn.id.parse()? };
            self.enqueue(format!("stop {}", turn.id), &thread.node, &stop).await?;
        }
        Ok(())
    }

    /// Ends a sub-agent's turns here without waiting for its node. With `keeps_prompts`, a person's prompt that it has
    /// not acknowledged is held again. That takes a new id, since the node may have it and is told to stop the old one.
    pub(super) async fn abandon_turns(&mut self, chat: i64, keeps_prompts: bool) -> Result<()> {
        for called in self.open_calls(chat).await? {
            self.stop_turns(called).await?;
        }
        self.stop_turns(chat).await?;
        for (mut turn, _) in
            open_turns(&self.transaction, chat).await?.into_iter().filter(|(_, it)| *it != TurnState::Held)
        {
            turn.state = TurnState::Stopped.as_str().into();
            if let Some(unsent) = self.prompt_row(&turn).await? {
                let mut command = rmp_serde::from_slice(unsent.command.as_deref().unwrap_or_default())?;
                self.save::<outbox::Entity>(outbox::Model { command: None, ..unsent }).await?;
                if let (Command::Prompt { turn: id, .. }, None, true) = (&mut command, &turn.card, keeps_prompts) {
                    *id = TurnId(Uuid::now_v7());
                    (turn.id, turn.state) = (id.to_string(), TurnState::Held.as_str().into());
                    self.enqueue(format!("prompt {}", turn.id), HELD, &command).await?;
                }
            }
            if turn.state != TurnState::Held.as_str() {
                turn.prompt.clear();
            }
            self.save::<turn::Entity>(turn).await?;
        }
        self.refresh_status(chat).await
    }
}
