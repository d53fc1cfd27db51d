//! The rows of a node's journal: what it knows of the turns that it runs.

use model::{
    alert::AlertKind,
    chat::TurnState,
    entry::{Body, Entry, Notice, Role},
    ids::{EntryId, TurnId},
    link::{Command, JournalItem, JournalRow},
    transcript::Order,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, sea_query::Expr};

use super::{Ingest, entries::Changes};
use crate::{
    Result,
    db::{DELETED, entry, storable, thread, turn, user},
    entries::Backwards,
    handoff::Part,
    now,
};

impl Ingest<'_> {
    pub async fn journal_row(&mut self, row: JournalRow) -> Result<()> {
        if let JournalItem::Began(beginning) = row.item {
            return self.begin_chat(row.thread, *beginning).await;
        }
        let Some(thread) = self.own_thread(row.thread).cloned() else { return Ok(()) };
        let chat = self.write.chat(thread.chat).await?;
        let (is_deleted, is_current) = (chat.kind == DELETED, chat.leg == thread.leg);
        match row.item {
            JournalItem::Entry { .. } | JournalItem::Blob(_) | JournalItem::Prompted { .. } if is_deleted => {}
            // Another agent has the chat, so nobody would see this one work, or could stop it.
            JournalItem::Prompted { turn, by_agent: true, .. } if !is_current => {
                let stop = Command::Stop { thread: row.thread, turn };
                self.has_commands |= self.write.enqueue(format!("stop {turn}"), &thread.node, &stop).await?;
            }
            JournalItem::Prompted { turn, by_agent: true, .. } => self.add_agents_turn(thread.chat, turn).await?,
            JournalItem::Folder(folder) if is_current && thread.part.is_none() && !is_deleted && !chat.private => {
                if chat.worktree.is_none() {
                    chat.folder = Some(storable(&folder));
                }
            }
            JournalItem::Prompted { turn, text, unattended, .. } => {
                self.add_own_turn(thread.chat, turn, text, unattended).await?
            }
            JournalItem::Session { id, state_folder, inherited_lines } => {
                let session = Some(storable(&id));
                // The chat shows its first thread's.
                if chat.session == thread.session && (thread.part.is_none() || chat.leg == 0) {
                    chat.session.clone_from(&session);
                }
                if thread.session.is_some() && thread.session != session {
                    self.move_before_transcript(&thread).await?;
                }
                let inherited_lines = inherited_lines.cast_signed();
                self.save_thread(thread::Model { session, state_folder, inherited_lines, past: None, ..thread })
                    .await?;
            }
            JournalItem::Context { used, size } => {
                self.save_thread(thread::Model { context_used: Some(used), context_size: Some(size), ..thread })
                    .await?;
            }
            JournalItem::Mode(mode) if is_current && thread.part.is_none() => chat.mode = Some(storable(&mode)),
            JournalItem::Retired { successor, cause } if is_current => {
                let next = self.write.begin_part(thread.chat, successor, &thread.node, &thread).await?;
                self.successors.extend((!is_deleted).then(|| (next.clone(), cause)));
                self.threads.insert(successor, next);
            }
            JournalItem::Retired { .. } => {
                let part =
                    thread.part()?.map(|part| serde_json::to_string(&Part { is_retired: true, ..part })).transpose()?;
                self.save_thread(thread::Model { part, ..thread }).await?;
            }
            JournalItem::Mode(_) | JournalItem::Folder(_) | JournalItem::Began(_) => {}
            JournalItem::Turn { id, state } => {
                if state == TurnState::Failed {
                    self.take_back_tail(&thread).await?;
                }
                self.turn(thread.chat, id, state).await?;
            }
            JournalItem::Entry { id, layer, placed } => {
                if placed.as_ref().is_some_and(|it| matches!(it.entry.body, Body::Notice(Notice::Task { .. }))) {
                    (chat.unread, chat.archived, chat.updated_at) = (true, false, now());
                    self.write.happened.insert(thread.chat, AlertKind::Message);
                }
                let changes = match placed {
                    Some(mut placed) => {
                        self.attribute(&thread, &mut placed.entry).await?;
                        Changes { puts: vec![*placed], ..Changes::default() }
                    }
                    None => Changes { retracts: vec![id], ..Changes::default() },
                };
                self.write.change_entries(&thread, layer, changes).await?;
            }
            JournalItem::Call(call) => {
                if chat.agent == thread.agent {
                    chat.model = Some(storable(&call.model)).filter(|model| !model.is_empty());
                }
                self.credit_calls(&thread, vec![call]).await?;
            }
            JournalItem::Blob(blob) => self.write.add_blob(thread.chat, blob).await?,
        }
        Ok(())
    }

    /// By the hub's own record, so that a node cannot put words in anyone's mouth.
    async fn attribute(&mut self, thread: &thread::Model, entry: &mut Entry) -> Result<()> {
        let Body::Prompt(prompt) = &mut entry.body else { return Ok(()) };
        prompt.sender = None;
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(thread.chat)).select_only();
        let turns = turns.columns([turn::Column::Id, turn::Column::No]).order_by_desc(turn::Column::No);
        for (id, no) in turns.into_tuple::<(String, i64)>().all(&self.write.transaction).await? {
            if EntryId::in_turn(thread.id.parse()?, id.parse()?, "prompt") == entry.id
                && let Some(turn) = turn::Entity::find_by_id(no).one(&self.write.transaction).await?
            {
                let sender = user::Entity::find_by_id(turn.sender).one(&self.write.transaction).await?;
                let is_guests = self.write.chat(thread.chat).await?.guest_of.is_some();
                prompt.sender = sender.filter(|_| !is_guests).map(|user| user.name);
                if let Some(card) = turn.card {
                    (entry.role, entry.body) = (Role::Agent, Body::Card(rmp_serde::from_slice(&card)?));
                }
                break;
            }
        }
        Ok(())
    }

    /// Turns that failed in a session that was then replaced come before all of the new one.
    async fn move_before_transcript(&self, thread: &thread::Model) -> Result<()> {
        let top = Order::before_line(0, 0).in_leg(thread.leg).position;
        entry::Entity::update_many()
            .col_expr(entry::Column::Position, Expr::value(top))
            .col_expr(entry::Column::Revision, Expr::value(self.write.revision))
            .filter(entry::Column::Chat.eq(thread.chat))
            .filter(entry::Column::Thread.eq(thread.no))
            .filter(entry::Column::Tie.gt(0))
            .filter(entry::Column::Position.ne(top))
            .exec(&self.write.transaction)
            .await?;
        Ok(())
    }

    /// A crash ends a turn with less text than tabs were shown, so they get its last text again.
    async fn take_back_tail(&self, thread: &thread::Model) -> Result<()> {
        self.hub.tails.end(&thread.node, thread.id.parse()?);
        let mut entries = Backwards::new(&self.write.transaction, thread.chat, None);
        while let Some((row, entry)) = entries.next().await? {
            match entry.body {
                Body::Prompt(_) if row.thread == thread.no => break,
                Body::Reply(_) | Body::Thinking(_) if row.thread == thread.no => {
                    let again = entry::Entity::update_many().filter(entry::Column::No.eq(row.no));
                    again
                        .col_expr(entry::Column::Revision, Expr::value(self.write.revision))
                        .exec(&self.write.transaction)
                        .await?;
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn turn(&mut self, chat: i64, id: TurnId, state: TurnState) -> Result<()> {
        let found =
            turn::Entity::find().filter(turn::Column::Id.eq(id.to_string())).one(&self.write.transaction).await?;
        let Some(mut turn) = found.filter(|turn| turn.chat == chat && turn.state != state.as_str()) else {
            return Ok(());
        };
        // The hub may have ended a sub-agent's turn, or taken its prompt back, without waiting for the node.
        let has_subagents = self.write.chat(chat).await?.control.is_some();
        if has_subagents && turn.state.parse().is_ok_and(|known: TurnState| known.is_over() || known == TurnState::Held)
        {
            return Ok(());
        }
        self.ended.extend((has_subagents && state.is_over()).then_some((chat, state)));
        let was_queued = turn.state.parse().is_ok_and(TurnState::is_queued);
        // A withdrawn prompt's attachments go back to its sender.
        if was_queued && !state.is_queued() && state != TurnState::Withdrawn {
            self.write.drop_uploads(id).await?;
        }
        turn.state = state.as_str().into();
        if state.is_over() {
            turn.prompt.clear();
        }
        self.write.save::<turn::Entity>(turn).await?;
        let row = self.write.chat(chat).await?;
        row.updated_at = now();
        row.unread |= matches!(state, TurnState::Done | TurnState::Failed);
        match state {
            TurnState::Done => _ = self.write.happened.entry(chat).or_insert(AlertKind::Finished),
            TurnState::Failed => _ = self.write.happened.insert(chat, AlertKind::Failed),
            _ => {}
        }
        tracing::info!(turn = %id, state = state.as_str(), "a turn's state changed");
        self.write.refresh_status(chat).await
    }
}
