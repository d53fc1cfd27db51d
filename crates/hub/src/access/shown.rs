//! What a viewer is told about a chat, apart from its entries: as much as fits the part that they see, and who else reads it.

use std::collections::HashMap;

use model::{
    analytics::UsageGrouping,
    chat::Status,
    sharing::{Reader, ReaderReason},
};
use sea_orm::{
    ColumnTrait, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    sea_query::{Expr, Func},
};

use super::{Reach, Sight, threads_in};
use crate::{
    Hub, Result, Viewer,
    analytics::{Scope, Sum},
    db::{KEYS_PER_QUERY, chat, cutoff, thread},
};

impl Hub {
    /// The chat's title, or in its place the names of the chat's owner and of the viewer's agent in it.
    pub(crate) async fn title_for(&self, viewer: &Viewer, chat: chat::Model) -> Result<String> {
        let sight = self.sight(viewer, &chat).await?;
        Ok(if sight.sees_title { chat.title } else { self.as_seen(viewer, chat, &sight).await?.title })
    }

    /// The row as it would be if the chat had only what the viewer sees.
    pub(crate) async fn as_seen(&self, viewer: &Viewer, mut chat: chat::Model, sight: &Sight) -> Result<chat::Model> {
        if !sight.is_partial() {
            return Ok(chat);
        }
        chat.updated_at = sight.updated_at(&chat);
        let mut threads = threads_in(&self.db.pool, &chat).await?;
        threads.retain(|thread| thread.chat == chat.no && sight.has_thread(thread.no));
        if let Some(last) = threads.iter().max_by_key(|thread| thread.leg).filter(|_| !sight.sees_home) {
            chat.agent.clone_from(&last.agent);
            chat.folder = threads.iter().filter_map(|thread| thread.folder.clone()).max();
            chat.set_choices(Default::default());
            chat.model = None;
            chat.worktree = None;
            chat.labels = None;
            chat.open_since = 0;
            chat.skipped_records = 0;
        }
        if !sight.sees_title {
            chat.title = format!("{} → {}", viewer.name_of(chat.owner), self.name_of(chat.agent.parse()?));
            chat.session = threads.first().and_then(|first| first.session.clone());
        }
        if !sight.sees_status {
            chat.status = Status::Idle.as_str().into();
            chat.in_terminal = false;
            chat.unread = false;
        }
        let everything = Scope::of(viewer);
        let scope = Scope { chats: everything.chats.filter(chat::Column::No.eq(chat.no)), ..everything };
        let mut spent = Sum::default();
        for (_, sum) in self.sums(&scope, UsageGrouping::Person).await? {
            spent.add(sum);
        }
        spent.write_to(&mut chat);
        Ok(chat)
    }

    /// `Sight::updated_at` as SQL, to sort by. For most people it is the plain column, which has an index.
    pub(crate) async fn updated_at_sql(&self, viewer: &Viewer) -> Result<Expr> {
        let column = chat::Column::UpdatedAt.into_expr();
        if viewer.reach.is_alone {
            return Ok(column);
        }
        let of_own_chats = cutoff::Entity::find().filter(Expr::exists(
            chat::Entity::find()
                .filter(chat::Column::No.into_expr().eq(cutoff::Column::Chat.into_expr()))
                .filter(chat::Column::Owner.eq(viewer.user.no))
                .into_query(),
        ));
        if of_own_chats.one(&self.db.pool).await?.is_none() {
            return Ok(column);
        }
        let frozen = cutoff::Entity::find()
            .filter(cutoff::Column::Chat.into_expr().eq(chat::Column::No.into_expr()))
            .filter(cutoff::Column::Agent.into_expr().eq(chat::Column::Agent.into_expr()))
            .filter(chat::Column::Owner.eq(viewer.user.no))
            .select_only()
            .expr(Func::min(cutoff::Column::ChangedAt.into_expr()));
        Ok(Func::coalesce([frozen.into_query().into(), column]).into())
    }

    /// Who sees the chat besides its owner, by name. `None` on a hub with one account.
    pub(crate) async fn readers(&self, viewer: &Viewer, chat: &chat::Model) -> Result<Option<Vec<Reader>>> {
        if viewer.reach.is_alone {
            return Ok(None);
        }
        let threads = if chat.has_several_agents { threads_in(&self.db.pool, chat).await? } else { Vec::new() };
        let reader = |person: &Reach| {
            let has_leg = threads.iter().any(|thread| thread.chat == chat.no && person.owns(&thread.agent));
            let owns_an_agent = has_leg || person.owns(&chat.agent);
            (owns_an_agent || person.sees_home(chat)).then(|| Reader {
                name: person.name.clone(),
                reason: if owns_an_agent { ReaderReason::Agent } else { ReaderReason::Share },
                partial: threads.iter().any(|thread| !person.sees_legs_of(chat, &thread.agent)),
            })
        };
        let others =
            viewer.people.iter().filter(|person| !chat.private && !person.is_disabled && person.user != chat.owner);
        Ok(Some(others.filter_map(|person| reader(person)).collect()))
    }

    /// The chats of which the viewer sees only a part.
    pub(crate) async fn partial_chats(&self, viewer: &Viewer) -> Result<Vec<(chat::Model, Sight)>> {
        let mut partial = Vec::new();
        if viewer.reach.is_alone {
            return Ok(partial);
        }
        let chats = viewer.chats().filter(viewer.reach.may_be_partial_sql()).all(&self.db.pool).await?;
        // There can be thousands, so their threads are read together.
        for chats in chats.chunks(KEYS_PER_QUERY) {
            let threads = thread::Entity::find().filter(thread::Column::Chat.is_in(chats.iter().map(|chat| chat.no)));
            let mut by_chat: HashMap<i64, Vec<thread::Model>> = HashMap::new();
            for thread in threads.order_by_asc(thread::Column::No).all(&self.db.pool).await? {
                by_chat.entry(thread.chat).or_default().push(thread);
            }
            for chat in chats {
                let needs_more = chat.owner == viewer.user.no || chat.workspace.is_some();
                let sight = match by_chat.get(&chat.no).filter(|_| !needs_more) {
                    Some(threads) => Sight::among(&viewer.reach, chat, threads),
                    None => self.sight(viewer, chat).await?,
                };
                partial.extend(sight.is_partial().then(|| (chat.clone(), sight)));
            }
        }
        Ok(partial)
    }
}
