//! What stands beside and below the sums: tools, sub-agents, budgets and single calls.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::future::join_all;
use model::{
    agent::AgentName,
    analytics::{Budget, SubagentWithParent, ToolUse, UsageFilter},
    autosend::Limit,
    chat::ChatKind,
    error::AppError,
    ids::EntryId,
    queue::QueueRequest,
    usage::Call,
};
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use crate::{
    Hub, Result, Viewer,
    chats::children_of,
    db::{DELETED, call, chat, entry, thread},
    entries::Backwards,
    prices::dollars,
};

/// A machine that has stopped answering must not hold up the page.
const BUDGET_WAIT: Duration = Duration::from_secs(2);

/// Whether a call failed, its time and its row. The greatest is the one to show.
type Example = (bool, i64, i64);

impl Hub {
    /// The most used first, at most `limit` of them. For one `tool`, by chat, and those where it failed most come first.
    pub async fn tool_use(
        &self,
        viewer: &Viewer,
        filter: &UsageFilter,
        tool: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ToolUse>> {
        let scope = self.scope(viewer, filter).await?;
        let chats = scope.whole_chats().filter(chat::Column::Kind.ne(DELETED)).select_only().column(chat::Column::No);
        let chats: HashSet<i64> = chats.into_tuple().all(&self.db.pool).await?.into_iter().collect();
        let mut threads: Option<HashSet<i64>> = None;
        if let Some(agents) = &scope.agents {
            let theirs = thread::Entity::find()
                .filter(thread::Column::Agent.is_in(agents))
                .select_only()
                .column(thread::Column::No);
            threads = Some(theirs.into_tuple().all(&self.db.pool).await?.into_iter().collect());
        }
        let partial: HashMap<_, _> =
            self.partial_chats(viewer).await?.into_iter().map(|(chat, sight)| (chat.no, sight)).collect();
        let wanted = tool.map(str::to_owned);
        let count = move |index: &crate::search::Index| {
            let mut counts: HashMap<(String, Option<i64>), (ToolUse, Example)> = HashMap::new();
            let mut seen = foldhash::HashSet::default();
            index.tool_calls(|name, calls| {
                for (chat, key, call) in calls.iter().filter(|_| wanted.as_ref().is_none_or(|wanted| wanted == name)) {
                    let is_by_agent = threads.as_ref().is_none_or(|threads| threads.contains(&call.thread));
                    let is_visible = chats.contains(chat)
                        && partial.get(chat).is_none_or(|sight| sight.counts(call.thread, call.time));
                    if scope.covers(call.time) && is_visible && is_by_agent && seen.insert(call.mark) {
                        let (count, example) =
                            counts.entry((name.to_owned(), wanted.as_ref().map(|_| *chat))).or_default();
                        (count.calls, count.failed) = (count.calls + 1, count.failed + u64::from(call.failed));
                        *example = Ord::max(*example, (call.failed, call.time, *key));
                    }
                }
            })?;
            Ok(counts)
        };
        let mut counts: Vec<_> = self.read_index(count).await?.into_iter().collect();
        counts.sort_by_key(|(key, (count, _))| (Reverse((tool.map(|_| count.failed), count.calls)), key.clone()));

        let mut uses = Vec::new();
        for ((name, chat), (mut count, (.., row))) in counts.into_iter().take(limit) {
            count.name = name;
            if let Some(chat) = chat {
                let chat = chat::Entity::find_by_id(chat).one(&self.db.pool).await?.ok_or(AppError::NotFound)?;
                let entry = entry::Entity::find_by_id(row).select_only().column(entry::Column::Id).into_tuple();
                count.entry_id = entry.one(&self.db.pool).await?.map(EntryId);
                count.chat_id = Some(chat.id.parse()?);
                count.name = self.title_for(viewer, chat).await?;
            }
            uses.push(count);
        }
        Ok(uses)
    }

    /// Those that were at work in the period, the latest first, and how many there are in all.
    /// Under a chat's filter, they are the sub-agents that it started.
    pub async fn subagent_chats(
        &self,
        viewer: &Viewer,
        filter: &UsageFilter,
        (skip, limit): (usize, usize),
    ) -> Result<(Vec<SubagentWithParent>, u64)> {
        let mut scope = self.scope(viewer, &UsageFilter { chat: None, ..filter.clone() }).await?;
        if let Some(parent) = filter.chat {
            let parent = viewer.chats().filter(chat::Column::Id.eq(parent.to_string())).one(&self.db.pool).await?;
            let Some(parent) = parent else { return Ok((Vec::new(), 0)) };
            let children = children_of(parent.no).select_only().column(thread::Column::Chat);
            scope.chats = scope.chats.filter(chat::Column::No.in_subquery(children.into_query()));
        }
        let in_period = sea_orm::Condition::all()
            .add_option(scope.from.map(|from| chat::Column::UpdatedAt.gte(from)))
            .add_option(scope.to.map(|to| chat::Column::CreatedAt.lt(to)));
        let chats = scope.whole_chats().filter(chat::Column::Kind.eq(ChatKind::Subagent.as_str())).filter(in_period);
        let latest = chats.clone().order_by_desc(chat::Column::UpdatedAt).order_by_desc(chat::Column::No);
        let mut found = Vec::new();
        for chat in latest.offset(skip as u64).limit(limit as u64).all(&self.db.pool).await? {
            let threads = thread::Entity::find().filter(thread::Column::Chat.eq(chat.no));
            let first = threads.order_by_asc(thread::Column::No).one(&self.db.pool).await?;
            let parent = self.chat_of_thread(viewer, first.and_then(|thread| thread.parent).as_deref()).await?;
            let parent = match parent {
                Some(parent) => Some(self.link_to(viewer, parent).await?),
                None => None,
            };
            found.push(SubagentWithParent { chat: self.present(viewer, chat).await?, parent });
        }
        Ok((found, chats.count(&self.db.pool).await?))
    }

    /// Of the viewer's own agents that are online. They run over their own day and month, whatever the report's period.
    pub async fn budgets(&self, viewer: &Viewer, filter: &UsageFilter) -> Vec<Budget> {
        let nodes = viewer.reach.own_nodes.iter().filter(|node| filter.machine.is_none_or(|wanted| wanted == **node));
        let mut agents: Vec<_> = nodes.flat_map(|node| self.agents.on(*node)).collect();
        agents.retain(|agent| !agent.removed && filter.agent.is_none_or(|wanted| wanted == agent.id));
        let budgets_of = async |AgentName { id, name, .. }| {
            let queue =
                tokio::time::timeout(BUDGET_WAIT, self.use_queue(viewer, id, QueueRequest::View)).await.ok()?.ok()?;
            let budget =
                |is_monthly, limit, spent| Budget { agent: id, agent_name: name.clone(), is_monthly, limit, spent };
            Some([
                budget(false, queue.autosend.daily_budget, queue.state.spent_today),
                budget(true, queue.autosend.monthly_budget, queue.state.spent_this_month),
            ])
        };
        let all = join_all(agents.into_iter().map(budgets_of)).await.into_iter().flatten().flatten();
        all.filter(|budget| budget.limit != Limit::default()).collect()
    }

    /// The model calls of `filter.chat`, the dearest first, each with its cost and the entry that shows it.
    pub async fn calls(&self, viewer: &Viewer, filter: &UsageFilter) -> Result<Vec<(EntryId, Call, Option<f64>)>> {
        let (scope, chat) = (self.scope(viewer, filter).await?, filter.chat.ok_or(AppError::NotFound)?);
        let sight = self.sight_of(viewer, chat).await?;
        let chat = sight.chat;
        let threads = crate::handoff::threads_of(&self.db.pool, chat).await?.into_iter();
        let is_wanted =
            |thread: &thread::Model| scope.agents.as_ref().is_none_or(|agents| agents.contains(&thread.agent));
        let credited = call::Entity::find().filter(call::Column::Chat.eq(chat));
        let credited = credited.filter(call::Column::Thread.is_in(threads.filter(is_wanted).map(|thread| thread.no)));
        let mut costs = HashMap::new();
        for row in credited.all(&self.db.pool).await? {
            if scope.covers(row.time) && scope.model.as_ref().is_none_or(|model| *model == row.model) {
                costs.insert(row.key, row.cost);
            }
        }
        let mut entries = Backwards::new(&self.db.pool, chat, None).within(&sight);
        let mut calls = Vec::new();
        while !costs.is_empty()
            && let Some((_, entry)) = entries.next().await?
        {
            calls.extend(entry.call.and_then(|call| Some((costs.remove(&call.key.0)?, entry.id, call))));
        }
        calls.sort_by_key(|(cost, _, call)| Reverse((*cost, call.usage.total())));
        Ok(calls.into_iter().map(|(cost, entry, call)| (entry, call, cost.map(dollars))).collect())
    }
}
