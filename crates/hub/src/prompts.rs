//! Talking to an agent. Each command is stored in the outbox before it is acknowledged.

use std::time::Duration;

use model::{
    chat::{Chat, ChatKind, NewChat, NewPrompt, Status, TurnState},
    choice::{ChoicePatch, Choices},
    entry::Body,
    error::AppError,
    handoff::Card,
    ids::{ChatId, NodeId, ThreadId, TurnId, UploadId},
    link::{Attachment, Command, Preparation, Prepared, Request, ThreadSpec},
    sharing::Access,
    text::{checked_prompt, title_from},
    transcript::TitleSource,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, sea_query::Expr};
use uuid::Uuid;

use crate::{
    Hub, Result, Viewer,
    chats::{all_open_turns, open_turns, thread_of},
    db::{DELETED, Write, chat, node, outbox, thread, turn},
    entries::Backwards,
    handoff::HELD,
    links::content_of,
    now,
};

/// How long a caller waits to see its command take effect. The command holds either way.
pub const EFFECT_WAIT: Duration = Duration::from_secs(5);

impl Hub {
    pub async fn start_chat(&self, viewer: &Viewer, new: NewChat) -> Result<Chat> {
        let private = new.private == Some(true);
        if private {
            self.require_private_chats().await?;
            if new.worktree || new.folder.as_ref().is_some_and(|folder| !folder.trim().is_empty()) {
                return Err(AppError::Invalid("a private chat works in a folder of its own".into()).into());
            }
        }
        let text = checked_prompt(&new.text, !new.attachments.is_empty())?;
        let choices =
            ChoicePatch::checked(Choices { model: new.model, effort: new.effort, mode: new.mode, skill: new.skill })?;
        let (agent, node) = (new.agent_id, self.node_of(viewer, new.agent_id, Access::Prompt)?);
        let id = new
            .request_id
            .map_or(ChatId(Uuid::now_v7()), |request| ChatId::derive(&[&viewer.user.no.to_string(), &request]));
        let earlier = viewer.chats_and_tombstones().filter(chat::Column::Id.eq(id.to_string()));
        if earlier.clone().one(&self.db.pool).await?.is_some() {
            return self.chat(viewer, id).await;
        }
        let files = self.uploaded(viewer, &new.attachments).await?;
        let is_guest = self.is_guest(viewer, agent);
        let asked = Preparation {
            chat: id,
            agent,
            folder: new.folder,
            worktree: new.worktree,
            choices,
            text,
            private,
            is_guest,
        };
        let prepared = self.prepare(node, asked).await?;
        let mut write = self.db.write().await?;
        if earlier.one(&write.transaction).await?.is_none() {
            let named = files.first().map(|file| &file.name).filter(|_| prepared.text.trim().is_empty());
            let mut chat = chat::Model {
                id: id.to_string(),
                owner: viewer.user.no,
                kind: if private { ChatKind::Private } else { ChatKind::Main }.as_str().into(),
                private,
                open_since: write.revision,
                title: title_from(named.unwrap_or(&prepared.text)),
                title_source: TitleSource::Prompt.as_str().into(),
                folder: prepared.folder,
                worktree: prepared.worktree,
                status: Status::Running.as_str().into(),
                created_at: now(),
                leg: -1,
                ..chat::Model::default()
            };
            chat.set_choices(prepared.choices);
            let no = write.add_chat(chat).await?;
            write.begin_leg(no, ThreadId(Uuid::now_v7()), &node.to_string(), &agent.to_string()).await?;
            write
                .add_turn(
                    no,
                    NewTurn { attachments: files, ..NewTurn::from(viewer, TurnId(Uuid::now_v7()), prepared.text) },
                )
                .await?;
            write.spend_uploads(&new.attachments).await?;
        }
        write.commit().await?;
        self.links.deliver_outbox(node);
        self.chat(viewer, id).await
    }

    /// A first prompt waits for a machine that is offline, unless the machine must be asked something first.
    async fn prepare(&self, node: NodeId, asked: Preparation) -> Result<Prepared> {
        let folder = asked.folder.clone().filter(|folder| !folder.trim().is_empty());
        let needs_node = asked.worktree || asked.private || asked.is_guest || asked.text.trim_start().starts_with('/');
        if self.links.get(node).is_none() && !needs_node {
            let choices = asked.choices.applied_to(Choices::default());
            return Ok(Prepared { folder, worktree: None, choices, text: asked.text });
        }
        Ok(*content_of!(self.ask(node, Request::PrepareChat(Box::new(asked))).await?, Prepared))
    }

    /// A prompt sent during a turn waits for it.
    pub async fn send_prompt(&self, viewer: &Viewer, id: ChatId, prompt: NewPrompt) -> Result<TurnId> {
        let chat = self.promptable_chat(viewer, id).await?;
        let text = checked_prompt(&prompt.text, !prompt.attachments.is_empty())?;
        let turn = prompt.request_id.map_or(TurnId(Uuid::now_v7()), |request| TurnId::derive(&[&chat.id, &request]));
        // A repeated request has spent its uploads already.
        if self.turn_state(chat.no, turn).await.is_err() {
            let mut files = self.inherited_files(&chat).await?;
            files.extend(self.uploaded(viewer, &prompt.attachments).await?);
            self.queue_turn(viewer, &chat, turn, text, files, &prompt.attachments).await?;
        }
        Ok(turn)
    }

    /// Sends the prompt of a turn that failed once more, with its attachments. Asked twice, it is sent once.
    pub async fn retry(&self, viewer: &Viewer, id: ChatId) -> Result<TurnId> {
        let chat = self.promptable_chat(viewer, id).await?;
        let sight = self.sight(viewer, &chat).await?;
        let mut entries = Backwards::new(&self.db.pool, chat.no, None).within(&sight);
        let mut failure = None;
        let (failure, mut prompt) = loop {
            let (_, entry) = entries.next().await?.ok_or(AppError::NothingToRetry)?;
            match (entry.is_users_prompt(), entry.body, failure) {
                (_, Body::Error(_), None) => failure = Some(entry.id),
                (true, Body::Prompt(prompt), Some(failure)) => break (failure, prompt),
                (_, Body::Card(card), Some(failure)) => {
                    let turn =
                        NewTurn::from(viewer, TurnId::derive(&[&chat.id, "retry", &failure.to_string()]), card.told());
                    let (id, mut write) = (turn.id, self.db.write().await?);
                    write.add_turn(chat.no, NewTurn { card: Some(*card), ..turn }).await?;
                    write.commit().await?;
                    self.links.deliver_all();
                    return Ok(id);
                }
                (_, Body::Notice(_), _) | (_, _, Some(_)) => {}
                (_, _, None) => return Err(AppError::NothingToRetry.into()),
            }
        };
        self.restore(chat.no, &mut prompt.text).await?;
        let files = self.attached(chat.no, prompt.files).await?;
        let turn = TurnId::derive(&[&chat.id, "retry", &failure.to_string()]);
        self.queue_turn(viewer, &chat, turn, checked_prompt(&prompt.text.shown, !files.is_empty())?, files, &[])
            .await?;
        Ok(turn)
    }

    pub(crate) async fn queue_turn(
        &self,
        viewer: &Viewer,
        chat: &chat::Model,
        id: TurnId,
        text: String,
        files: Vec<Attachment>,
        uploads: &[UploadId],
    ) -> Result<()> {
        let (_, agent) = self.agents.get(chat.agent.parse()?).ok_or(AppError::NotFound)?;
        if agent.removed {
            return Err(AppError::AgentRemoved.into());
        }
        let mut write = self.db.write().await?;
        write.add_turn(chat.no, NewTurn { attachments: files, ..NewTurn::from(viewer, id, text) }).await?;
        write.spend_uploads(uploads).await?;
        let node = thread_of(&write.transaction, chat.no).await?.node;
        write.commit().await?;
        self.links.deliver_outbox(node.parse()?);
        Ok(())
    }

    /// Stops the turn that runs now. Prompts that wait behind it go on.
    pub async fn stop(&self, viewer: &Viewer, id: ChatId) -> Result<()> {
        self.stop_chat(self.workable_chat(viewer, id).await?).await
    }

    pub(crate) async fn stop_chat(&self, chat: chat::Model) -> Result<()> {
        let Some((turn, _)) =
            open_turns(&self.db.pool, chat.no).await?.into_iter().min_by_key(|(_, state)| *state == TurnState::Held)
        else {
            return if chat.in_terminal { Err(AppError::InTerminal.into()) } else { Ok(()) };
        };
        let turn = turn.id.parse()?;
        if self.take_back_unsent(&chat, turn).await? {
            return Ok(());
        }
        self.command(&chat, format!("stop {turn}"), |thread| Command::Stop { thread, turn }).await.map(drop)
    }

    pub async fn withdraw(&self, viewer: &Viewer, id: ChatId, turn: TurnId) -> Result<()> {
        let chat = self.workable_chat(viewer, id).await?;
        if self.turn_state(chat.no, turn).await?.is_queued() && !self.take_back_unsent(&chat, turn).await? {
            self.command(&chat, format!("withdraw {turn}"), |thread| Command::Withdraw { thread, turn }).await?;
        }
        let (mut changes, deadline) = (self.db.changes(), tokio::time::Instant::now() + EFFECT_WAIT);
        loop {
            match self.turn_state(chat.no, turn).await? {
                TurnState::Withdrawn => return Ok(()),
                state if !state.is_queued() => return Err(AppError::AlreadyStarted.into()),
                _ => {
                    tokio::time::timeout_at(deadline, changes.changed()).await.map_err(|_| AppError::NodeOffline)??
                }
            }
        }
    }

    /// Withdraws a prompt that is still in the outbox of a machine that is offline, or is held. Returns whether there was one.
    pub(crate) async fn take_back_unsent(&self, chat: &chat::Model, id: TurnId) -> Result<bool> {
        let (thread, mut write) = (thread_of(&self.db.pool, chat.no).await?, self.db.write().await?);
        let unsent = outbox::Entity::update_many()
            .filter(outbox::Column::Id.eq(format!("prompt {id}")))
            .filter(outbox::Column::Command.is_not_null())
            .col_expr(outbox::Column::Command, Expr::value(None::<Vec<u8>>));
        let unsent = if self.links.get(thread.node.parse()?).is_some() {
            unsent.filter(outbox::Column::Node.eq(HELD))
        } else {
            unsent
        };
        if unsent.exec(&write.transaction).await?.rows_affected == 0 {
            return Ok(false);
        }
        turn::Entity::update_many()
            .filter(turn::Column::Id.eq(id.to_string()))
            .col_expr(turn::Column::State, Expr::value(TurnState::Withdrawn.as_str()))
            .col_expr(turn::Column::Prompt, Expr::value(Vec::<u8>::new()))
            .exec(&write.transaction)
            .await?;
        // The node may have got it just before the link broke.
        let withdraw = Command::Withdraw { thread: thread.id.parse()?, turn: id };
        write.enqueue(format!("withdraw {id}"), &thread.node, &withdraw).await?;
        write.refresh_status(chat.no).await?;
        write.commit().await.map(|()| true)
    }

    /// One for each open turn that the node has taken.
    pub(crate) async fn recalls(&self, node: &str) -> Result<Vec<Command>> {
        let (open, mut recalls) = (all_open_turns(), Vec::new());
        for turn in open.order_by_asc(turn::Column::No).all(&self.db.pool).await? {
            let sent = outbox::Entity::find().filter(outbox::Column::Id.eq(format!("prompt {}", turn.id)));
            let taken = sent.filter(outbox::Column::Node.eq(node)).filter(outbox::Column::Command.is_null());
            if taken.one(&self.db.pool).await?.is_some()
                && let Some(chat) = chat::Entity::find_by_id(turn.chat).one(&self.db.pool).await?
            {
                let thread = Box::new(spec_of(&chat, thread_of(&self.db.pool, chat.no).await?)?);
                recalls.push(Command::Recall { thread, turn: turn.id.parse()?, text: String::from_utf8(turn.prompt)? });
            }
        }
        Ok(recalls)
    }

    pub(crate) async fn turn_state(&self, chat: i64, id: TurnId) -> Result<TurnState> {
        let turn = turn::Entity::find().filter(turn::Column::Id.eq(id.to_string())).one(&self.db.pool).await?;
        Ok(turn.filter(|turn| turn.chat == chat).ok_or(AppError::NotFound)?.state.parse()?)
    }

    /// Returns false if a command with this id was given before.
    pub(crate) async fn command(
        &self,
        chat: &chat::Model,
        id: String,
        command: impl FnOnce(ThreadId) -> Command,
    ) -> Result<bool> {
        let thread = thread_of(&self.db.pool, chat.no).await?;
        let write = self.db.write().await?;
        let is_new = write.enqueue(id, &thread.node, &command(thread.id.parse()?)).await?;
        write.commit().await?;
        self.links.deliver_outbox(thread.node.parse()?);
        Ok(is_new)
    }
}

pub fn spec_of(chat: &chat::Model, thread: thread::Model) -> Result<ThreadSpec> {
    let (folder, choices) =
        thread.part()?.map_or((chat.working_folder(), chat.choices()), |part| (part.folder, part.choices));
    let Choices { model, effort, mode, skill } = choices;
    Ok(ThreadSpec {
        id: thread.id.parse()?,
        agent: thread.agent.parse()?,
        folder,
        session: thread.session,
        state_folder: thread.state_folder,
        past: thread.past.as_deref().map(rmp_serde::from_slice).transpose()?,
        private: chat.private.then(|| chat.workspace.as_ref().unwrap_or(&chat.id).parse()).transpose()?,
        by_guest: false,
        unattended: chat.guest_of.is_some() || chat.control()?.is_some_and(|control| control.unattended),
        is_subagent: thread.part.is_some(),
        in_widget: chat.guest_of.is_some(),
        kit: None,
        model,
        effort,
        mode,
        skill,
    })
}

pub struct NewTurn {
    pub id: TurnId,
    pub sender: i64,
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// For a turn that another agent set off.
    pub card: Option<Card>,
}

impl NewTurn {
    pub fn from(sender: &Viewer, id: TurnId, text: String) -> Self {
        Self { id, sender: sender.user.no, text, attachments: Vec::new(), card: None }
    }
}

impl Write<'_> {
    pub async fn add_turn(
        &mut self,
        chat: i64,
        NewTurn { id, sender, text, attachments, card }: NewTurn,
    ) -> Result<()> {
        if self.was_enqueued(&format!("prompt {id}")).await? {
            return Ok(());
        }
        let (current, row) = (thread_of(&self.transaction, chat).await?, self.chat(chat).await?);
        if row.kind == DELETED {
            return Err(AppError::NotFound.into());
        }
        row.updated_at = now();
        // The turn before it may pass the chat to another agent.
        let is_held = row.control.is_some() && card.is_none() && !open_turns(&self.transaction, chat).await?.is_empty();
        if !is_held && card.is_none() {
            self.count_hops_anew(chat, false).await?;
        }
        let thread = Box::new(self.spec_for(&current, sender).await?);
        let (node, state) = if is_held { (HELD, TurnState::Held) } else { (current.node.as_str(), TurnState::Queued) };
        let (prompt, state, card) =
            (text.clone().into_bytes(), state.as_str().into(), card.as_ref().map(rmp_serde::to_vec).transpose()?);
        self.insert::<turn::Entity>([turn::Model { no: 0, id: id.to_string(), chat, sender, prompt, state, card }])
            .await?;
        self.keep_attachments(chat, &attachments).await?;
        self.enqueue(
            format!("prompt {id}"),
            node,
            &Command::Prompt { thread, turn: id, text, attachments, choices: Default::default() },
        )
        .await?;
        self.refresh_status(chat).await
    }

    pub async fn spec_for(&mut self, thread: &thread::Model, sender: i64) -> Result<ThreadSpec> {
        let by_guest =
            node::Entity::find_by_id(&thread.node).one(&self.transaction).await?.is_none_or(|it| it.owner != sender);
        Ok(ThreadSpec {
            by_guest,
            kit: self.kit_for(thread).await?,
            ..spec_of(self.chat(thread.chat).await?, thread.clone())?
        })
    }
}
