//! The list of chats, and what is known of one.

use model::{
    chat::{Chat, ChatFilter, ChatKind, ChatPage, ChatPatch, QueuedPrompt, SubagentChat, TurnState},
    error::AppError,
    ids::{AgentId, ChatId, EntryId, ThreadId},
    live::ChatHead,
    text::checked_name,
    transcript::TitleSource,
    usage::Usage,
};
use sea_orm::{ColumnTrait, Condition, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::{
    Hub, Result, Viewer,
    db::{KEYS_PER_QUERY, chat, storable, thread, turn},
    page_size, parse_cursor,
    prices::dollars,
};

const MAX_PROJECTS: u64 = 500;

pub fn matching(viewer: &Viewer, filter: &ChatFilter) -> Select<chat::Entity> {
    viewer.chats().filter(
        Condition::all()
            .add_option(filter.kind.map(|kind| chat::Column::Kind.eq(kind.as_str())))
            .add_option(filter.archived.map(|archived| chat::Column::Archived.eq(archived)))
            .add_option(filter.agent.map(|agent| chat::Column::Agent.eq(agent.to_string())))
            .add_option(filter.project.as_deref().map(|folder| chat::Column::Folder.eq(storable(folder))))
            .add_option(filter.status.map(|status| chat::Column::Status.eq(status.as_str()))),
    )
}

impl Hub {
    /// Newest first. Unless asked for, sub-agent and archived chats are left out.
    pub async fn chats(
        &self,
        viewer: &Viewer,
        filter: &ChatFilter,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<ChatPage> {
        let filter = ChatFilter {
            kind: filter.kind.or(Some(ChatKind::Main)),
            archived: filter.archived.or(Some(false)),
            ..filter.clone()
        };
        let (mut query, limit) = (matching(viewer, &filter), page_size(limit));
        let count = query.clone().select_only().column_as(chat::Column::No.count(), "total").into_tuple::<i64>();
        let total = count.one(&self.db.pool).await?.unwrap_or(0).cast_unsigned();
        if let Some([updated_at, no]) = cursor.map(parse_cursor).transpose()? {
            query = query.filter(chat::Column::UpdatedAt.lte(updated_at));
            query = query.filter(chat::Column::UpdatedAt.lt(updated_at).or(chat::Column::No.lt(no)));
        }
        let newest = query.order_by_desc(chat::Column::UpdatedAt).order_by_desc(chat::Column::No);
        let mut rows = newest.limit(limit + 1).all(&self.db.pool).await?;
        let has_more = rows.len() as u64 > limit;
        rows.truncate(limit as usize);
        let next_cursor = rows.last().filter(|_| has_more).map(|last| format!("{}_{}", last.updated_at, last.no));
        Ok(ChatPage {
            items: rows.into_iter().map(|row| self.present(row)).collect::<Result<_>>()?,
            next_cursor,
            total,
        })
    }

    pub async fn chat(&self, viewer: &Viewer, id: ChatId) -> Result<Chat> {
        self.present(self.visible_chat(viewer, id).await?)
    }

    /// The folders that chats ran in, the most recent first.
    pub async fn projects(&self, viewer: &Viewer) -> Result<Vec<String>> {
        let main = matching(viewer, &ChatFilter { kind: Some(ChatKind::Main), ..ChatFilter::default() });
        let folders = main.filter(chat::Column::Folder.is_not_null()).select_only().column(chat::Column::Folder);
        let recent = folders.group_by(chat::Column::Folder).order_by_desc(ColumnTrait::max(&chat::Column::UpdatedAt));
        Ok(recent.limit(MAX_PROJECTS).into_tuple().all(&self.db.pool).await?)
    }

    pub async fn change_chat(&self, viewer: &Viewer, id: ChatId, patch: ChatPatch) -> Result<Chat> {
        let no = self.visible_chat(viewer, id).await?.no;
        let title = patch.title.as_deref().map(checked_name).transpose()?;
        let mut write = self.db.write().await?;
        let chat = write.chat(no).await?;
        if let Some(title) = title {
            (chat.title, chat.title_source) = (title, TitleSource::NamedHere.as_str().into());
        }
        chat.archived = patch.archived.unwrap_or(chat.archived);
        write.commit().await?;
        self.chat(viewer, id).await
    }

    /// The chat with its waiting prompts and its relatives.
    pub async fn chat_head(&self, viewer: &Viewer, id: ChatId) -> Result<ChatHead> {
        self.head(viewer, self.visible_chat(viewer, id).await?).await
    }

    pub(crate) async fn head(&self, viewer: &Viewer, chat: chat::Model) -> Result<ChatHead> {
        let thread = self.thread_of(&chat).await?;
        let mut queued = Vec::new();
        for (turn, state) in self.open_turns(chat.no).await?.into_iter().filter(|(_, state)| state.is_queued()) {
            queued.push(QueuedPrompt { id: turn.id.parse()?, text: String::from_utf8(turn.prompt)?, state });
        }
        let parent = match &thread.parent {
            Some(id) => thread::Entity::find().filter(thread::Column::Id.eq(id)).one(&self.db.pool).await?,
            None => None,
        };
        let parent = match parent {
            Some(parent) => viewer.chats().filter(chat::Column::No.eq(parent.chat)).one(&self.db.pool).await?,
            None => None,
        };
        let subagents = self.subagents(viewer, thread.id.parse()?).await?;
        Ok(ChatHead {
            chat: self.present(chat)?,
            queued,
            subagents,
            parent: parent.map(|it| it.id.parse()).transpose()?,
        })
    }

    pub(crate) async fn subagents(&self, viewer: &Viewer, parent: ThreadId) -> Result<Vec<SubagentChat>> {
        let children = thread::Entity::find().filter(thread::Column::Parent.eq(parent.to_string())).select_only();
        let children = children.columns([thread::Column::Chat, thread::Column::ParentCall]).into_tuple();
        let children: Vec<(i64, Option<String>)> = children.all(&self.db.pool).await?;
        let mut subagents = Vec::new();
        for children in children.chunks(KEYS_PER_QUERY) {
            let chats = viewer.chats().filter(chat::Column::No.is_in(children.iter().map(|(chat, _)| *chat)));
            let mut chats = chats.all(&self.db.pool).await?;
            chats.sort_by_key(|chat| chat.created_at);
            for chat in chats {
                let call = children.iter().find(|(no, _)| *no == chat.no).and_then(|(_, call)| call.as_deref());
                let started_by = call.map(|call| EntryId::of_tool(parent, call));
                subagents.push(SubagentChat {
                    id: chat.id.parse()?,
                    title: chat.title,
                    provider_session_id: chat.session,
                    started_by,
                });
            }
        }
        Ok(subagents)
    }

    /// What the viewer may not see does not exist.
    pub(crate) async fn visible_chat(&self, viewer: &Viewer, id: ChatId) -> Result<chat::Model> {
        Ok(viewer
            .chats()
            .filter(chat::Column::Id.eq(id.to_string()))
            .one(&self.db.pool)
            .await?
            .ok_or(AppError::NotFound)?)
    }

    /// The thread that takes the chat's prompts.
    pub(crate) async fn thread_of(&self, chat: &chat::Model) -> Result<thread::Model> {
        let threads = thread::Entity::find().filter(thread::Column::Chat.eq(chat.no));
        Ok(threads.order_by_desc(thread::Column::No).one(&self.db.pool).await?.ok_or(AppError::NotFound)?)
    }

    /// Oldest first.
    pub(crate) async fn open_turns(&self, chat: i64) -> Result<Vec<(turn::Model, TurnState)>> {
        let open = TurnState::ALL.iter().filter(|state| !state.is_over()).map(|state| state.as_str());
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat)).filter(turn::Column::State.is_in(open));
        let turns = turns.order_by_asc(turn::Column::No).all(&self.db.pool).await?;
        turns.into_iter().map(|turn| Ok(turn.state.parse().map(|state| (turn, state))?)).collect()
    }

    pub(crate) fn present(&self, row: chat::Model) -> Result<Chat> {
        let agent_id: AgentId = row.agent.parse()?;
        let (_, agent) = self.agents.get(agent_id).ok_or_else(|| anyhow::anyhow!("chat {} has no agent", row.id))?;
        let kind = row.kind.parse()?;
        Ok(Chat {
            id: row.id.parse()?,
            title: row.title,
            agent_id,
            agent_name: agent.name,
            runtime: agent.runtime,
            provider_session_id: row.session,
            kind,
            status: row.status.parse()?,
            in_terminal: row.in_terminal,
            private: kind == ChatKind::Private,
            archived: row.archived,
            skill: None,
            model: row.model,
            folder: row.folder,
            usage: Usage {
                input: row.input,
                output: row.output,
                cache_read: row.cache_read,
                cache_write: row.cache_write,
            },
            cost_usd: (row.priced_calls > 0).then(|| dollars(row.cost)),
            skipped_records: row.skipped_records as u32,
            updated_at: row.updated_at,
        })
    }
}
