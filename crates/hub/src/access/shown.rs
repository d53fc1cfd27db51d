//! What a viewer is told about a chat, apart from its entries: as much as fits the part that they see, and who else reads it.

use std::collections::HashMap;

use model::{
    analytics::UsageGrouping,
    chat::Status,
    sharing::{Reader, ReaderReason},
};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    sea_query::{Expr, Func},
};

use super::{
    Reach, Sight,
    reach::{has_leg_on, threads_of_chat},
    threads_in,
};
use crate::{
    Hub, Result, Viewer,
    analytics::{Scope, Sum},
    db::{KEYS_PER_QUERY, call, chat, cutoff, thread},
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
        let updated_at = chat::Entity::find_by_id(chat.no).select_only().expr(seen_to_change_at(&viewer.reach));
        chat.updated_at = updated_at.into_tuple().one(&self.db.pool).await?.unwrap_or(chat.updated_at);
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

    /// When a chat last changed for the viewer, to sort by. For most people it is the plain column, which has an index.
    pub(crate) async fn updated_at_sql(&self, viewer: &Viewer) -> Result<Expr> {
        let reach = &viewer.reach;
        if !reach.is_alone {
            let has_only_a_leg = Condition::all().add(has_leg_on(&reach.own_agents)).add(reach.sees_home_sql().not());
            let stands_still = Condition::any().add(reach.is_cut_off_sql()).add(has_only_a_leg);
            if chat::Entity::find().filter(stands_still).one(&self.db.pool).await?.is_some() {
                return Ok(seen_to_change_at(reach));
            }
        }
        Ok(chat::Column::UpdatedAt.into_expr())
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

/// When a chat last changed, as far as the person is told. For its owner that stands still while a lost agent has
/// the chat. For someone who has only a leg in it, it is when their agent last worked there.
fn seen_to_change_at(reach: &Reach) -> Expr {
    let of_lost_agent = cutoff::Entity::find()
        .filter(cutoff::Column::Chat.into_expr().eq(chat::Column::No.into_expr()))
        .filter(cutoff::Column::Agent.into_expr().eq(chat::Column::Agent.into_expr()))
        .filter(chat::Column::Owner.eq(reach.user));
    let when_lost = of_lost_agent.select_only().expr(Func::min(cutoff::Column::ChangedAt.into_expr())).into_query();
    let at_home = Func::coalesce([when_lost.into(), chat::Column::UpdatedAt.into_expr()]);

    let own_legs = threads_of_chat().filter(thread::Column::Agent.is_in(&reach.own_agents));
    let last_call = call::Entity::find()
        .filter(call::Column::Chat.into_expr().eq(chat::Column::No.into_expr()))
        .filter(call::Column::Thread.in_subquery(own_legs.clone().into_query()))
        .select_only()
        .expr(Func::max(call::Column::Time.into_expr()))
        .into_query();
    let last_begun = own_legs.select_only().expr(Func::max(thread::Column::Born.into_expr())).into_query();
    let in_own_legs = Func::coalesce([last_call.into(), last_begun.into(), chat::Column::CreatedAt.into_expr()]);
    Expr::case(reach.sees_home_sql(), at_home).finally(in_own_legs).into()
}
