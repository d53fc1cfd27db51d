//! A chat goes on in a new thread, whose agent is told a recap: after a recovery, or with another agent.

use model::{
    chat::{Chat, ChatKind},
    entry::{AttachedFile, Body, Entry, Notice, RecapCause, Role},
    error::{AppError, MAX_ATTACHED_FILES, MAX_ATTACHED_MB},
    ids::{AgentId, ChatId, EntryId, ThreadId},
    link::{Layer, Past},
    mistake::Mistake,
    sharing::Access,
    transcript::{Order, Placed},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, sea_query::Expr};
use uuid::Uuid;

use crate::{
    Hub, Result, Viewer,
    access::Sight,
    chats::{open_turns, thread_of},
    db::{Write, chat, thread, unnumbered},
    handoff::Control,
    ingest::entries::Changes,
    now,
    recap::{RECAP_BYTES, Recap, Source, recap},
};

impl Hub {
    /// What another agent would be told.
    pub async fn recap(&self, viewer: &Viewer, id: ChatId) -> Result<String> {
        let source = Source::all_in(self.sight_of(viewer, id).await?);
        Ok(recap(&self.db.pool, &source, None, None, RECAP_BYTES).await?.text)
    }

    /// Unless a `folder` is named, it stays in its own, or on another machine takes the agent's.
    pub async fn pass_chat(&self, viewer: &Viewer, id: ChatId, agent: AgentId, folder: Option<String>) -> Result<Chat> {
        let (chat, node) =
            (self.visible_chat(viewer, id).await?, self.node_of(viewer, agent, Access::Prompt)?.to_string());
        viewer.require_own(&chat)?;
        if chat.kind == ChatKind::Subagent.as_str() {
            return Err(AppError::SubagentChat.into());
        }
        if chat.guest_of.is_some() {
            return Err(AppError::ReadOnly.into());
        }
        let old_node = thread_of(&self.db.pool, chat.no).await?.node;
        let stays_on_node = old_node == node;
        let folder =
            folder.filter(|folder| !folder.trim().is_empty()).or(chat.folder.clone().filter(|_| stays_on_node));
        let folder = match chat.private {
            true => self
                .agent(viewer, agent)
                .await?
                .no_private_chats
                .map_or(Ok(None), |why| Err(AppError::NoSandbox(why)))?,
            false => Some(self.resolve_folder(viewer, agent, folder).await?),
        };
        let moves = !stays_on_node || folder != chat.folder;
        if moves && chat.worktree.is_some() {
            return Err(Mistake::LeavesWorktree.error().into());
        }
        let choices = self.offer(viewer, agent, folder.clone(), false).await?.defaults;
        let mut write = self.db.write().await?;
        write.leave_folder(&chat, &old_node).await?;
        let thread = self.continue_anew(&mut write, chat.no, &node, &agent.to_string(), RecapCause::NewAgent).await?;
        if thread.agent != chat.agent {
            // Those who share the new agent were never shown this chat.
            write.open_chat_since(chat.no, 0).await?;
            // The new agent's sub-agents could ask for the old one's variables by name.
            if let Some(control) = write.chat(chat.no).await?.control()? {
                write.set_control(chat.no, &Control { variables: Default::default(), ..control }).await?;
            }
        }
        let row = write.chat(thread.chat).await?;
        (row.model, row.chosen_model, row.folder, row.updated_at) = (None, None, folder, now());
        row.set_choices(choices);
        row.keep_title();
        write.commit().await?;
        self.chat(viewer, id).await
    }

    /// The new thread starts with the chat's next prompt.
    pub(crate) async fn continue_anew(
        &self,
        write: &mut Write<'_>,
        chat: i64,
        node: &str,
        agent: &str,
        cause: RecapCause,
    ) -> Result<thread::Model> {
        if write.chat(chat).await?.in_terminal || !open_turns(&write.transaction, chat).await?.is_empty() {
            return Err(AppError::Busy.into());
        }
        if !write.control(chat).await?.stack.is_empty() {
            return Err(AppError::HandedOff.into());
        }
        let mut thread = write.begin_leg(chat, ThreadId(Uuid::now_v7()), node, agent).await?;
        let Recap { text, files } = self.open_with_recap(write, &thread, cause).await?;
        let past = Past { recap: text, fork: None, files: for_one_prompt(files) };
        thread.past = Some(rmp_serde::to_vec(&past)?);
        write.save::<thread::Entity>(thread.clone()).await?;
        Ok(thread)
    }

    /// Gives the recap for a new thread, having shown it in the chat.
    pub(crate) async fn announce_recap(
        &self,
        write: &mut Write<'_>,
        thread: &thread::Model,
        cause: RecapCause,
    ) -> Result<String> {
        Ok(self.open_with_recap(write, thread, cause).await?.text)
    }

    async fn open_with_recap(&self, write: &mut Write<'_>, thread: &thread::Model, cause: RecapCause) -> Result<Recap> {
        let chat = write.chat(thread.chat).await?.clone();
        let source = match cause {
            RecapCause::NewAgent => Source::all_in(Sight::of_owner(&write.transaction, &chat).await?),
            _ => Source::known_to(&write.transaction, thread, &chat, Sight::whole(chat.no)).await?,
        };
        let recap = recap(&write.transaction, &source, None, None, RECAP_BYTES).await?;
        let agent = self.name_of(thread.agent.parse()?);
        write.open_leg_with(thread, vec![Notice::Recapped { cause, agent, text: recap.text.clone() }]).await?;
        Ok(recap)
    }

    pub(crate) async fn promptable_chat(&self, viewer: &Viewer, id: ChatId) -> Result<chat::Model> {
        let chat = self.workable_chat(viewer, id).await?;
        if chat.kind == ChatKind::Subagent.as_str() { Err(AppError::SubagentChat.into()) } else { Ok(chat) }
    }
}

/// As many of the files as a prompt may carry, each once. They come the latest first, and go in their own order.
fn for_one_prompt(files: Vec<AttachedFile>) -> Vec<AttachedFile> {
    let mut room = (MAX_ATTACHED_MB << 20) as u64;
    let mut chosen = Vec::new();
    for file in files {
        if chosen.len() < MAX_ATTACHED_FILES && file.blob.bytes <= room && !chosen.contains(&file) {
            room -= file.blob.bytes;
            chosen.insert(0, file);
        }
    }
    chosen
}

impl Write<'_> {
    /// What the chat's threads on this machine have spent stays with the project that they worked in.
    async fn leave_folder(&self, chat: &chat::Model, node: &str) -> Result<()> {
        thread::Entity::update_many()
            .col_expr(thread::Column::Folder, Expr::value(chat.folder.clone()))
            .filter(thread::Column::Chat.eq(chat.no))
            .filter(thread::Column::Node.eq(node))
            .filter(thread::Column::Folder.is_null())
            .exec(&self.transaction)
            .await?;
        Ok(())
    }

    /// Adds the thread that takes the chat's prompts from now on.
    pub async fn begin_leg(&mut self, chat: i64, id: ThreadId, node: &str, agent: &str) -> Result<thread::Model> {
        let row = self.chat(chat).await?;
        row.has_several_agents |= !row.agent.is_empty() && row.agent != agent;
        (row.leg, row.agent) = (row.leg + 1, agent.to_owned());
        let (id, node, agent) = (id.to_string(), node.to_owned(), agent.to_owned());
        let mut thread = thread::Model { id, chat, node, agent, leg: row.leg, born: now(), ..thread::Model::default() };
        thread.no = thread::Entity::insert(unnumbered(thread.clone())).exec(&self.transaction).await?.last_insert_id;
        Ok(thread)
    }

    pub async fn open_leg_with(&mut self, thread: &thread::Model, notices: Vec<Notice>) -> Result<()> {
        let id: ThreadId = thread.id.parse()?;
        let placed = |(notice, tie)| {
            let entry =
                Entry::new(EntryId::new(id, &format!("opening {tie}")), Role::Agent, Some(now()), Body::Notice(notice));
            Placed { order: Order::before_line(0, tie), entry }
        };
        let changes = Changes { puts: notices.into_iter().zip(1..).map(placed).collect(), ..Changes::default() };
        self.change_entries(thread, Layer::Journal, changes).await
    }
}
