//! Talking to an agent. Each command is stored in the outbox before it is acknowledged.

use std::time::Duration;

use model::{
    chat::{Chat, ChatKind, NewChat, Status, TurnState},
    entry::{Answer, Body},
    error::AppError,
    ids::{ChatId, EntryId, ThreadId, TurnId},
    link::{Command, ThreadSpec},
    text::{checked_name, checked_prompt, title_from},
    transcript::TitleSource,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use uuid::Uuid;

use crate::{
    Hub, Result, Viewer,
    db::{Write, chat, thread, turn},
    now,
};

/// How long a caller waits to see its command take effect. The command holds either way.
const EFFECT_WAIT: Duration = Duration::from_secs(5);

impl Hub {
    pub async fn start_chat(&self, viewer: &Viewer, new: NewChat) -> Result<Chat> {
        if new.private == Some(true) {
            return Err(AppError::Invalid("private chats are not available in this version".into()).into());
        }
        let text = checked_prompt(&new.text)?;
        let chosen_model = new.model.as_deref().map(checked_name).transpose()?;
        let node = self.node_of(viewer, new.agent_id).await?;
        let folder = self.resolve_folder(viewer, new.agent_id, new.folder).await?;
        let id = new
            .request_id
            .map_or(ChatId(Uuid::now_v7()), |request| ChatId::derive(&[&viewer.user.no.to_string(), &request]));
        let mut write = self.db.write().await?;
        if viewer.chats().filter(chat::Column::Id.eq(id.to_string())).one(&write.transaction).await?.is_none() {
            let chat = chat::Model {
                id: id.to_string(),
                owner: viewer.user.no,
                agent: new.agent_id.to_string(),
                kind: ChatKind::Main.as_str().into(),
                title: title_from(&text),
                title_source: TitleSource::Prompt.as_str().into(),
                folder: Some(folder),
                model: chosen_model.clone(),
                status: Status::Running.as_str().into(),
                created_at: now(),
                ..chat::Model::default()
            };
            let thread = thread::Model {
                id: ThreadId(Uuid::now_v7()).to_string(),
                chat: write.add_chat(chat).await?,
                node: node.to_string(),
                chosen_model,
                born: now(),
                ..thread::Model::default()
            };
            write.insert::<thread::Entity>([thread.clone()]).await?;
            write.add_turn(viewer, thread, TurnId(Uuid::now_v7()), text).await?;
        }
        write.commit().await?;
        self.links.deliver_outbox(node);
        self.chat(viewer, id).await
    }

    /// A prompt sent during a turn waits for it.
    pub async fn send_prompt(&self, viewer: &Viewer, id: ChatId, text: &str, request: Option<&str>) -> Result<TurnId> {
        let chat = self.visible_chat(viewer, id).await?;
        let text = checked_prompt(text)?;
        if chat.kind == ChatKind::Subagent.as_str() {
            return Err(AppError::SubagentChat.into());
        }
        let thread = self.thread_of(&chat).await?;
        let node = thread.node.parse()?;
        let turn = request.map_or(TurnId(Uuid::now_v7()), |request| TurnId::derive(&[&chat.id, request]));
        let mut write = self.db.write().await?;
        write.add_turn(viewer, thread, turn, text).await?;
        write.commit().await?;
        self.links.deliver_outbox(node);
        Ok(turn)
    }

    /// Stops the turn that runs now. Prompts that wait behind it go on.
    pub async fn stop(&self, viewer: &Viewer, id: ChatId) -> Result<()> {
        let chat = self.visible_chat(viewer, id).await?;
        let Some((turn, _)) = self.open_turns(chat.no).await?.into_iter().next() else {
            return if chat.in_terminal { Err(AppError::InTerminal.into()) } else { Ok(()) };
        };
        let turn = turn.id.parse()?;
        self.command(&chat, format!("stop {turn}"), |thread| Command::Stop { thread, turn }).await.map(drop)
    }

    pub async fn withdraw(&self, viewer: &Viewer, id: ChatId, turn: TurnId) -> Result<()> {
        let chat = self.visible_chat(viewer, id).await?;
        if self.turn_state(chat.no, turn).await?.is_queued() {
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

    /// Of two answers to one request, the first to get here wins.
    pub async fn answer(&self, viewer: &Viewer, id: ChatId, request: EntryId, answer: Answer) -> Result<()> {
        let chat = self.visible_chat(viewer, id).await?;
        let command = |thread| Command::Answer { thread, request, answer };
        if !self.is_unanswered(chat.no, request).await?
            || !self.command(&chat, format!("answer {id} {request}"), command).await?
        {
            return Err(AppError::AlreadyAnswered.into());
        }
        // Otherwise a script would still see the chat waiting for the answer that it just gave.
        let (mut changes, deadline) = (self.db.changes(), tokio::time::Instant::now() + EFFECT_WAIT);
        while self.is_unanswered(chat.no, request).await?
            && tokio::time::timeout_at(deadline, changes.changed()).await.is_ok()
        {}
        Ok(())
    }

    async fn is_unanswered(&self, chat: i64, request: EntryId) -> Result<bool> {
        match self.stored(&self.entry_row(chat, request).await?)?.entry.body {
            Body::Permission(permission) => Ok(permission.decision.is_none()),
            _ => Err(AppError::NotFound.into()),
        }
    }

    async fn turn_state(&self, chat: i64, id: TurnId) -> Result<TurnState> {
        let turn = turn::Entity::find().filter(turn::Column::Id.eq(id.to_string())).one(&self.db.pool).await?;
        Ok(turn.filter(|turn| turn.chat == chat).ok_or(AppError::NotFound)?.state.parse()?)
    }

    /// Returns false if a command with this id was given before.
    async fn command(&self, chat: &chat::Model, id: String, command: impl FnOnce(ThreadId) -> Command) -> Result<bool> {
        let thread = self.thread_of(chat).await?;
        let write = self.db.write().await?;
        let is_new = write.enqueue(id, &thread.node, &command(thread.id.parse()?)).await?;
        write.commit().await?;
        self.links.deliver_outbox(thread.node.parse()?);
        Ok(is_new)
    }
}

impl Write<'_> {
    async fn add_turn(&mut self, sender: &Viewer, thread: thread::Model, id: TurnId, text: String) -> Result<()> {
        let chat = self.chat(thread.chat).await?;
        let spec = ThreadSpec {
            id: thread.id.parse()?,
            agent: chat.agent.parse()?,
            folder: chat.folder.clone(),
            model: thread.chosen_model,
            session: thread.session,
            state_folder: thread.state_folder,
        };
        let (prompt, state) = (text.clone().into_bytes(), TurnState::Queued.as_str().into());
        let command = Command::Prompt { thread: Box::new(spec), turn: id, text };
        if self.enqueue(format!("prompt {id}"), &thread.node, &command).await? {
            let turn =
                turn::Model { no: 0, id: id.to_string(), chat: thread.chat, sender: sender.user.no, prompt, state };
            self.insert::<turn::Entity>([turn]).await?;
            self.chat(thread.chat).await?.updated_at = now();
            self.refresh_status(thread.chat).await?;
        }
        Ok(())
    }
}
