//! The list of chats, and what is known of one.

use model::{
    chat::{Chat, ChatFilter, ChatKind, ChatLink, ChatPage, QueuedPrompt, Status, SubagentChat, TurnState},
    choice::Choices,
    entry::{Body, Entry},
    error::AppError,
    ids::{AgentId, ChatId, EntryId},
    live::ChatHead,
    sharing::Access,
    transcript::TitleSource,
    usage::Usage,
};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
    sea_query::{Expr, ExprTrait},
};

use crate::{
    Hub, Result, Viewer,
    access::{Sight, has_leg_on},
    db::{KEYS_PER_QUERY, OPEN_TO_ALL, chat, storable, thread, turn},
    page_size, parse_cursor,
    prices::dollars,
};

impl chat::Model {
    pub fn choices(&self) -> Choices {
        Choices {
            model: self.chosen_model.clone(),
            effort: self.effort.clone(),
            mode: self.mode.clone(),
            skill: self.skill.clone(),
        }
    }

    pub fn set_choices(&mut self, choices: Choices) {
        if choices.model != self.chosen_model {
            self.model = choices.model.clone().or(self.model.take());
        }
        Choices { model: self.chosen_model, effort: self.effort, mode: self.mode, skill: self.skill } = choices;
    }

    /// No agent renames the chat from now on.
    pub fn keep_title(&mut self) {
        if !self.title.is_empty() {
            self.title_source = TitleSource::NamedHere.as_str().into();
        }
    }

    pub fn working_folder(&self) -> Option<String> {
        self.worktree.clone().or(self.folder.clone())
    }
}

/// The thread that takes the chat's prompts.
pub async fn thread_of(database: &impl ConnectionTrait, chat: i64) -> Result<thread::Model> {
    let threads = thread::Entity::find().filter(thread::Column::Chat.eq(chat));
    Ok(threads.order_by_desc(thread::Column::Leg).one(database).await?.ok_or(AppError::NotFound)?)
}

pub fn all_open_turns() -> Select<turn::Entity> {
    let open = TurnState::ALL.iter().filter(|state| !state.is_over()).map(|state| state.as_str());
    turn::Entity::find().filter(turn::Column::State.is_in(open))
}

/// Oldest first.
pub async fn open_turns(database: &impl ConnectionTrait, chat: i64) -> Result<Vec<(turn::Model, TurnState)>> {
    let turns = all_open_turns().filter(turn::Column::Chat.eq(chat));
    let turns = turns.order_by_asc(turn::Column::No).all(database).await?;
    turns.into_iter().map(|turn| Ok(turn.state.parse().map(|state| (turn, state))?)).collect()
}

/// The threads of the sub-agents that a chat started.
pub fn children_of(chat: i64) -> Select<thread::Entity> {
    let own = thread::Entity::find().filter(thread::Column::Chat.eq(chat)).select_only().column(thread::Column::Id);
    thread::Entity::find().filter(thread::Column::Parent.in_subquery(own.into_query()))
}

impl Hub {
    pub(crate) async fn matching(&self, viewer: &Viewer, filter: &ChatFilter) -> Result<Select<chat::Entity>> {
        let mut labelled = None;
        if let Some(wanted) = &filter.label {
            let labels = self.labels_called(viewer, wanted).await?;
            let has = |label: &model::label::Label| chat::Column::Labels.contains(label.id.to_string());
            let has_any = labels.iter().map(has).fold(Condition::any(), Condition::add);
            labelled = Some(Condition::all().add(has_any).add(viewer.reach.sees_home_sql()));
        }
        let reach = &viewer.reach;
        let is_followed = || Condition::all().add(reach.sees_home_sql()).add(reach.has_agent_sql());
        let unread = |wanted: bool| {
            let is_unread =
                is_followed().add(chat::Column::Unread.eq(true)).add(chat::Column::Owner.eq(viewer.user.no));
            if wanted { is_unread } else { is_unread.not() }
        };
        let with_status = |status: Status| {
            let has_it = is_followed().add(chat::Column::Status.eq(status.as_str()));
            Condition::any().add(has_it).add_option((status == Status::Idle).then(|| is_followed().not()))
        };
        // Someone who does not see a chat's own agent is shown their own agent in its place.
        let with_agent = |agent: AgentId| {
            let agent = agent.to_string();
            let as_own = Condition::all().add(reach.sees_home_sql()).add(chat::Column::Agent.eq(&agent));
            let in_its_place =
                Condition::all().add(reach.sees_home_sql().not()).add(has_leg_on(std::slice::from_ref(&agent)));
            Condition::any().add(as_own).add_option((!reach.is_alone && reach.owns(&agent)).then_some(in_its_place))
        };
        Ok(viewer.chats().filter(
            Condition::all()
                .add_option(filter.kind.map(|kind| chat::Column::Kind.eq(kind.as_str())))
                .add_option(filter.archived.map(|archived| chat::Column::Archived.eq(archived)))
                .add_option(filter.unread.map(unread))
                .add_option(filter.agent.map(with_agent))
                .add_option(filter.project.as_deref().map(|folder| reach.folder_sql().eq(storable(folder))))
                .add_option(filter.status.map(with_status))
                .add_option(labelled),
        ))
    }

    /// Pinned chats first, then the newest. Unless asked for, sub-agent and archived chats are left out.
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
        let (mut query, limit) = (self.matching(viewer, &filter).await?, page_size(limit));
        let count = query.clone().select_only().column_as(chat::Column::No.count(), "total").into_tuple::<i64>();
        let total = count.one(&self.db.pool).await?.unwrap_or(0).cast_unsigned();
        let order =
            [chat::Column::Pinned.into_expr(), self.updated_at_sql(viewer).await?, chat::Column::No.into_expr()];
        if let Some([pinned, updated_at, no]) = cursor.map(parse_cursor).transpose()? {
            let last = Expr::tuple([Expr::value(pinned != 0), Expr::value(updated_at), Expr::value(no)]);
            query = query.filter(Expr::tuple(order.clone()).lt(last));
        }
        let newest = order.into_iter().fold(query, QueryOrder::order_by_desc);
        let mut rows = newest.limit(limit + 1).all(&self.db.pool).await?;
        let has_more = rows.len() as u64 > limit;
        rows.truncate(limit as usize);
        let last_number = rows.last().filter(|_| has_more).map(|row| row.no);
        let mut items = Vec::new();
        for row in rows {
            items.push(self.present(viewer, row).await?);
        }
        let cursor_after =
            |(chat, number): (&Chat, i64)| format!("{}_{}_{number}", u8::from(chat.pinned), chat.updated_at);
        let next_cursor = items.last().zip(last_number).map(cursor_after);
        Ok(ChatPage { items, next_cursor, total })
    }

    pub async fn chat(&self, viewer: &Viewer, id: ChatId) -> Result<Chat> {
        self.present(viewer, self.visible_chat(viewer, id).await?).await
    }

    /// The folders that chats ran in, the most recent first.
    pub async fn projects(&self, viewer: &Viewer) -> Result<Vec<String>> {
        let main = self.matching(viewer, &ChatFilter { kind: Some(ChatKind::Main), ..ChatFilter::default() }).await?;
        let folders = main.select_only().expr(viewer.reach.folder_sql()).group_by(Expr::cust("1"));
        let recent = folders.order_by_desc(self.updated_at_sql(viewer).await?.max()).into_tuple::<Option<String>>();
        Ok(recent.all(&self.db.pool).await?.into_iter().flatten().collect())
    }

    /// The chat with its waiting prompts and its relatives.
    pub async fn chat_head(&self, viewer: &Viewer, id: ChatId) -> Result<ChatHead> {
        let chat = self.visible_chat(viewer, id).await?;
        let sight = self.sight(viewer, &chat).await?;
        self.head(viewer, chat, &sight).await
    }

    pub(crate) async fn head(&self, viewer: &Viewer, chat: chat::Model, sight: &Sight) -> Result<ChatHead> {
        let thread = thread_of(&self.db.pool, chat.no).await?;
        let mut queued = Vec::new();
        for (turn, state) in open_turns(&self.db.pool, chat.no)
            .await?
            .into_iter()
            .filter(|(turn, state)| state.is_queued() && turn.card.is_none() && sight.sees_home && sight.sees_current)
        {
            queued.push(QueuedPrompt { id: turn.id.parse()?, text: String::from_utf8(turn.prompt)?, state });
        }
        let home = if chat.control.is_some() {
            crate::handoff::home_thread(&self.db.pool, &chat).await?
        } else {
            thread.clone()
        };
        let parent = self.chat_of_thread(viewer, home.parent.as_deref()).await?;
        let forks = viewer.chats().filter(chat::Column::ForkedFrom.eq(&chat.id)).order_by_asc(chat::Column::No);
        let mut links = Vec::new();
        for fork in forks.all(&self.db.pool).await? {
            links.push(self.link_to(viewer, fork).await?);
        }
        Ok(ChatHead {
            queued,
            subagents: self.subagents(viewer, chat.no).await?,
            parent: parent.map(|it| it.id.parse()).transpose()?,
            forks: links,
            context: if sight.sees_current { self.context_of(&thread, sight).await? } else { Default::default() },
            authors: self.authors(&chat, sight).await?,
            viewer: viewer.user.name.clone(),
            open_turn: self.first_open_turn(chat.no).await?.map(|(turn, _)| turn).filter(|_| sight.sees_current),
            holder: self.holder_of(&thread)?.filter(|_| sight.sees_current),
            chat: self.present_within(viewer, chat, sight).await?,
        })
    }

    pub(crate) async fn link_to(&self, viewer: &Viewer, chat: chat::Model) -> Result<ChatLink> {
        Ok(ChatLink { id: chat.id.parse()?, title: self.title_for(viewer, chat).await? })
    }

    pub(crate) async fn chat_of_thread(&self, viewer: &Viewer, thread: Option<&str>) -> Result<Option<chat::Model>> {
        let Some(id) = thread else { return Ok(None) };
        let holder =
            thread::Entity::find().filter(thread::Column::Id.eq(id)).select_only().column(thread::Column::Chat);
        Ok(viewer.chats().filter(chat::Column::No.in_subquery(holder.into_query())).one(&self.db.pool).await?)
    }

    pub(crate) async fn subagents(&self, viewer: &Viewer, parent: i64) -> Result<Vec<SubagentChat>> {
        self.subagents_among(viewer, children_of(parent)).await
    }

    /// At least those that these entries started. A long chat may have thousands of others.
    pub(crate) async fn subagents_of(
        &self,
        viewer: &Viewer,
        parent: i64,
        tasks: &[&Entry],
    ) -> Result<Vec<SubagentChat>> {
        let sessions = tasks.iter().filter_map(|task| match &task.body {
            Body::Tool(tool) => tool.result.child_session.as_deref(),
            _ => None,
        });
        let named =
            self.subagents_among(viewer, children_of(parent).filter(thread::Column::Session.is_in(sessions))).await?;
        let has_all = tasks.iter().all(|task| named.iter().any(|child| child.was_started_by(task)));
        if has_all { Ok(named) } else { self.subagents(viewer, parent).await }
    }

    async fn subagents_among(&self, viewer: &Viewer, children: Select<thread::Entity>) -> Result<Vec<SubagentChat>> {
        let children =
            children.select_only().columns([thread::Column::Chat, thread::Column::Parent, thread::Column::ParentCall]);
        let children: Vec<(i64, String, Option<String>)> = children.into_tuple().all(&self.db.pool).await?;
        let mut subagents = Vec::new();
        for children in children.chunks(KEYS_PER_QUERY) {
            let chats = viewer.chats().filter(chat::Column::No.is_in(children.iter().map(|(chat, ..)| *chat)));
            let mut chats = chats.all(&self.db.pool).await?;
            chats.sort_by_key(|chat| chat.created_at);
            for chat in chats {
                let sight = self.sight(viewer, &chat).await?;
                let chat = self.as_seen(viewer, chat, &sight).await?;
                let child = children.iter().find(|(no, ..)| *no == chat.no);
                let started_by =
                    child.and_then(|(_, parent, call)| Some(EntryId::of_tool(parent.parse().ok()?, call.as_ref()?)));
                subagents.push(SubagentChat {
                    id: chat.id.parse()?,
                    title: chat.title,
                    agent_name: self.agents.get(chat.agent.parse()?).map(|(_, agent)| agent.name).unwrap_or_default(),
                    provider_session_id: chat.session,
                    started_by,
                    call_status: chat.control.is_some().then(|| chat.status.parse()).transpose()?,
                });
            }
        }
        Ok(subagents)
    }

    pub(crate) async fn present(&self, viewer: &Viewer, row: chat::Model) -> Result<Chat> {
        let sight = self.sight(viewer, &row).await?;
        self.present_within(viewer, row, &sight).await
    }

    async fn present_within(&self, viewer: &Viewer, row: chat::Model, sight: &Sight) -> Result<Chat> {
        let readers = self.readers(viewer, &row).await?;
        let row = self.as_seen(viewer, row, sight).await?;
        let agent_id: AgentId = row.agent.parse()?;
        let (node, agent) = self.agents.get(agent_id).ok_or_else(|| anyhow::anyhow!("chat {} has no agent", row.id))?;
        let kind = row.kind.parse()?;
        let own = row.owner == viewer.user.no;
        Ok(Chat {
            id: row.id.parse()?,
            choices: row.choices(),
            title: row.title,
            agent_id,
            agent_name: agent.name,
            runtime: agent.runtime,
            provider_session_id: row.session,
            kind,
            status: row.status.parse()?,
            in_terminal: row.in_terminal,
            private: row.private,
            online: self.links.get(node).is_some(),
            owner: viewer.name_of(row.owner),
            own,
            access: self
                .access_to(viewer, agent_id)
                .filter(|_| row.guest_of.is_none() && sight.sees_home)
                .unwrap_or(Access::Read),
            shared: row.open_since == OPEN_TO_ALL,
            readers,
            partial: sight.is_partial(),
            archived: row.archived,
            pinned: row.pinned,
            unread: row.unread && own,
            labels: self.labels_seen_by(viewer, row.labels.as_deref())?,
            skill: row.skill,
            worktree: row.worktree,
            forked_from: row.forked_from.filter(|_| own).map(|id| id.parse()).transpose()?,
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
