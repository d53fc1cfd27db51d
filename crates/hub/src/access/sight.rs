//! The part of one chat that one person sees. Whatever reads entries for a person reads them through this.

use model::{Millis, error::AppError, ids::EntryId, transcript::Order};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};

use super::{
    Reach,
    cutoffs::{Gap, gaps_in},
};
use crate::{
    Result,
    db::{chat, entry, thread},
    entries::present_in,
};

#[derive(Clone)]
pub struct Sight {
    pub chat: i64,
    /// The title comes from the first leg, and is shown to those who see that.
    pub sees_title: bool,
    /// The chat's own agent, and with it the folder, the choices and the labels.
    pub sees_home: bool,
    /// What the thread that has the chat is doing now.
    pub sees_current: bool,
    /// Whether the chat is running, waiting or failed.
    pub sees_status: bool,
    hidden_threads: Vec<i64>,
    gaps: Vec<Gap>,
    /// A leg that begins after this sight was taken may be another agent's.
    last_leg: Option<i64>,
}

impl Sight {
    pub fn whole(chat: i64) -> Self {
        Self {
            chat,
            sees_title: true,
            sees_home: true,
            sees_current: true,
            sees_status: true,
            hidden_threads: Vec::new(),
            gaps: Vec::new(),
            last_leg: None,
        }
    }

    /// Of a chat that the person may see.
    pub async fn of(database: &impl ConnectionTrait, reach: &Reach, chat: &chat::Model) -> Result<Self> {
        if chat.owner == reach.user {
            let has_every_agent = reach.is_alone || (!chat.has_several_agents && reach.has_agent(&chat.agent));
            return if has_every_agent { Ok(Self::whole(chat.no)) } else { Self::of_owner(database, chat).await };
        }
        if !chat.has_several_agents {
            return Ok(Self { last_leg: Some(chat.leg), ..Self::whole(chat.no) });
        }
        Ok(Self::among(reach, chat, &threads_in(database, chat).await?))
    }

    /// Of another person's chat, whose threads are these, the oldest first.
    pub(super) fn among(reach: &Reach, chat: &chat::Model, threads: &[thread::Model]) -> Self {
        let mut sight = Self::whole(chat.no).narrowed(threads, |thread| reach.sees_legs_of(chat, &thread.agent));
        sight.last_leg = Some(chat.leg);
        sight.sees_title = threads.first().is_some_and(|first| sight.has_thread(first.no));
        sight.sees_home = reach.sees_home(chat);
        sight.sees_current = current_of(threads, chat).is_some_and(|current| sight.has_thread(current));
        sight.sees_status = sight.sees_home || sight.sees_current;
        sight
    }

    /// A chat's owner sees all of it, except what was written after they lost a share.
    pub async fn of_owner(database: &impl ConnectionTrait, chat: &chat::Model) -> Result<Self> {
        let mut sight = Self { gaps: gaps_in(database, chat).await?, ..Self::whole(chat.no) };
        if !sight.gaps.is_empty() {
            let current = crate::chats::thread_of(database, chat.no).await?;
            sight.last_leg = Some(chat.leg);
            sight.sees_current = sight.gaps.iter().all(|gap| !gap.threads.contains(&current.no));
            sight.sees_status = sight.gaps.iter().all(|gap| gap.agent != chat.agent);
        }
        Ok(sight)
    }

    /// Without those of the threads that are not to be kept.
    pub fn narrowed(mut self, threads: &[thread::Model], keeps: impl Fn(&thread::Model) -> bool) -> Self {
        self.hidden_threads.extend(threads.iter().filter(|thread| !keeps(thread)).map(|thread| thread.no));
        self
    }

    pub fn is_partial(&self) -> bool {
        !self.hidden_threads.is_empty() || !self.gaps.is_empty()
    }

    /// Whether it shows something that an earlier sight of the chat hid.
    pub fn is_wider_than(&self, earlier: &Self) -> bool {
        let has_closed = |old: &Gap| self.gaps.iter().all(|gap| gap.agent != old.agent);
        earlier.hidden_threads.iter().any(|thread| self.has_thread(*thread)) || earlier.gaps.iter().any(has_closed)
    }

    /// Whether any of the thread can be seen.
    pub fn has_thread(&self, thread: i64) -> bool {
        !self.hidden_threads.contains(&thread)
    }

    /// Whether a model call or a tool call that the thread made at that time counts for the person.
    pub fn counts(&self, thread: i64, time: Millis) -> bool {
        self.has_thread(thread) && self.gaps.iter().all(|gap| !gap.threads.contains(&thread) || time <= gap.time)
    }

    /// Keeps the entries that are seen.
    pub fn filter(&self, entries: Select<entry::Entity>) -> Select<entry::Entity> {
        let mut seen = Condition::all();
        if !self.hidden_threads.is_empty() {
            seen = seen.add(entry::Column::Thread.is_not_in(self.hidden_threads.iter().copied()));
        }
        if let Some(leg) = self.last_leg {
            seen = seen.add(entry::Column::Position.lt(Order::before_line(0, 0).in_leg(leg + 1).position));
        }
        entries.filter(self.gaps.iter().map(Gap::spares).fold(seen, Condition::add))
    }

    /// Those that are seen, and have not been removed.
    pub fn entries(&self) -> Select<entry::Entity> {
        self.filter(present_in(self.chat))
    }

    pub async fn entry(&self, database: &impl ConnectionTrait, id: EntryId) -> Result<entry::Model> {
        Ok(self.entries().filter(entry::Column::Id.eq(id.0)).one(database).await?.ok_or(AppError::NotFound)?)
    }
}

/// The chat's threads, and for a fork those whose entries it inherited. The oldest is first.
pub async fn threads_in(database: &impl ConnectionTrait, chat: &chat::Model) -> Result<Vec<thread::Model>> {
    let mut wanted = Condition::any().add(thread::Column::Chat.eq(chat.no));
    if chat.workspace.is_some() {
        let speakers = present_in(chat.no).select_only().column(entry::Column::Thread);
        wanted = wanted.add(thread::Column::No.in_subquery(speakers.into_query()));
    }
    Ok(thread::Entity::find().filter(wanted).order_by_asc(thread::Column::No).all(database).await?)
}

fn current_of(threads: &[thread::Model], chat: &chat::Model) -> Option<i64> {
    let own = threads.iter().filter(|thread| thread.chat == chat.no);
    own.max_by_key(|thread| thread.leg).map(|thread| thread.no)
}
