//! Talking to an agent. Each command is stored in the outbox before it is acknowledged.

use model::{
    chat::{Chat, ChatKind, NewChat, NewPrompt, Status, TurnState},
    choice::{ChoicePatch, Choices},
    entry::Body,
    error::AppError,
    handoff::Card,
    ids::{ChatId, NodeId, ThreadId, TurnId, UploadId},
    link::{Attachment, Command, Preparation, Prepared, Request, ThreadSpec},
    live::Holder,
    mistake::Mistake,
    sharing::Access,
    text::{checked_prompt, title_from},
    transcript::TitleSource,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use uuid::Uuid;

use crate::{
    Hub, Result, Viewer,
    chats::{all_open_turns, open_turns, thread_of},
    db::{DELETED, Write, chat, node, outbox, thread, turn},
    entries::Backwards,
    handoff::{HELD, home_thread},
    links::content_of,
    now,
};

impl Hub {
    pub async fn start_chat(&self, viewer: &Viewer, new: NewChat) -> Result<Chat> {
        let private = new.private == Some(true);
        if private {
            self.require_private_chats().await?;
            if new.worktree || new.folder.as_ref().is_some_and(|folder| !folder.trim().is_empty()) {
                return Err(Mistake::PrivateFolder.error().into());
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
            let turn = TurnId(Uuid::now_v7());
            write.begin_leg(no, ThreadId(Uuid::now_v7()), &node.to_string(), &agent.to_string()).await?;
            write.add_turn(no, NewTurn { attachments: files, ..NewTurn::from(viewer, turn, prepared.text) }).await?;
            write.spend_uploads(turn, &new.attachments).await?;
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
        let choices = ChoicePatch::checked(prompt.choices)?;
        let turn = prompt.request_id.map_or(TurnId(Uuid::now_v7()), |request| turn_of_request(viewer, &chat, &request));
        // A repeated request has spent its uploads already.
        if self.turn_state(chat.no, turn).await.is_err() {
            let mut attachments = self.inherited_files(&chat).await?;
            attachments.extend(self.uploaded(viewer, &prompt.attachments).await?);
            let new = NewTurn { attachments, choices, ..NewTurn::from(viewer, turn, text) };
            self.queue_turn(viewer, &chat, new, &prompt.attachments).await?;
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
        let text = checked_prompt(&prompt.text.shown, !files.is_empty())?;
        let new = NewTurn { attachments: files, ..NewTurn::from(viewer, turn, text) };
        self.queue_turn(viewer, &chat, new, &[]).await?;
        Ok(turn)
    }

    /// `uploads` are what the turn's attachments were made of.
    pub(crate) async fn queue_turn(
        &self,
        viewer: &Viewer,
        chat: &chat::Model,
        turn: NewTurn,
        uploads: &[UploadId],
    ) -> Result<()> {
        let (_, agent) = self.agents.get(chat.agent.parse()?).ok_or(AppError::NotFound)?;
        if agent.removed {
            return Err(AppError::AgentRemoved.into());
        }
        let mut write = self.db.write().await?;
        // It has come before, or was withdrawn on its way.
        if write.was_enqueued(&format!("prompt {}", turn.id)).await? {
            return Ok(());
        }
        // A held prompt's choices wait with it. Any other's are sent apart too, since they stay if it is withdrawn.
        if !turn.choices.is_empty() && !write.holds_prompts(chat.no).await? {
            let choices = turn.choices.clone();
            let home = home_thread(&write.transaction, chat).await?;
            let row = write.chat(chat.no).await?;
            row.set_choices(choices.applied_to(row.choices()));
            let agent = home.agent.parse()?;
            let is_default = !chat.private && !self.is_guest(viewer, agent);
            let choose =
                Command::Choose { thread: home.id.parse()?, agent, patch: choices, is_default, spares_earlier: true };
            write.enqueue(format!("choose {}", turn.id), &home.node, &choose).await?;
        }
        write.spend_uploads(turn.id, uploads).await?;
        write.add_turn(chat.no, turn).await?;
        let node = thread_of(&write.transaction, chat.no).await?.node;
        write.commit().await?;
        self.links.deliver_outbox(node.parse()?);
        Ok(())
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

    /// What the composer says of the thread that has a chat, if that is a sub-agent's.
    pub(crate) fn holder_of(&self, thread: &thread::Model) -> Result<Option<Holder>> {
        let online = self.links.get(thread.node.parse()?).is_some();
        Ok(thread.part()?.map(|part| Holder { model: part.choices.model, online }))
    }

    pub(crate) async fn turn_state(&self, chat: i64, id: TurnId) -> Result<TurnState> {
        let turn = turn::Entity::find().filter(turn::Column::Id.eq(id.to_string())).one(&self.db.pool).await?;
        Ok(turn.filter(|turn| turn.chat == chat).ok_or(AppError::NotFound)?.state.parse()?)
    }
}

/// Two people may pick the same request id.
pub fn turn_of_request(sender: &Viewer, chat: &chat::Model, request: &str) -> TurnId {
    if sender.user.no == chat.owner {
        TurnId::derive(&[&chat.id, request])
    } else {
        TurnId::derive(&[&sender.user.no.to_string(), &chat.id, request])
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
    /// Those that were picked with its prompt.
    pub choices: ChoicePatch,
}

impl NewTurn {
    pub fn from(sender: &Viewer, id: TurnId, text: String) -> Self {
        Self { id, sender: sender.user.no, text, attachments: Vec::new(), card: None, choices: ChoicePatch::default() }
    }
}

impl Write<'_> {
    /// Whether a person's prompt must wait here, because the turn before it may pass the chat to another agent.
    async fn holds_prompts(&mut self, chat: i64) -> Result<bool> {
        Ok(self.chat(chat).await?.control.is_some() && !open_turns(&self.transaction, chat).await?.is_empty())
    }

    pub async fn add_turn(
        &mut self,
        chat: i64,
        NewTurn { id, sender, text, attachments, card, mut choices }: NewTurn,
    ) -> Result<()> {
        if self.was_enqueued(&format!("prompt {id}")).await? {
            return Ok(());
        }
        let (current, row) = (thread_of(&self.transaction, chat).await?, self.chat(chat).await?);
        if row.kind == DELETED {
            return Err(AppError::NotFound.into());
        }
        row.updated_at = now();
        let is_held = card.is_none() && self.holds_prompts(chat).await?;
        // A sub-agent runs with choices of its own.
        if !is_held && current.part.is_some() {
            choices = ChoicePatch::default();
        }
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
        self.enqueue(format!("prompt {id}"), node, &Command::Prompt { thread, turn: id, text, attachments, choices })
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
