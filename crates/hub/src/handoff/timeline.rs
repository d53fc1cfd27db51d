//! Who spoke when in a chat, for how long, and at what cost.

use std::collections::{HashMap, HashSet};

use model::{
    entry::Body,
    error::AppError,
    handoff::{Author, Leg},
    ids::ChatId,
    text::title_from,
    usage::{Spend, Usage},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};

use super::threads_of;
use crate::{
    Hub, Result, Viewer,
    access::Sight,
    chats::children_of,
    db::{call, chat, thread},
    entries::Backwards,
    prices::dollars,
};

const MAX_LEGS: usize = 500;

impl Hub {
    fn author_of(&self, thread: &thread::Model) -> Result<Author> {
        let (_, agent) = self.agents.get(thread.agent.parse()?).ok_or(AppError::NotFound)?;
        Ok(Author { agent_id: agent.id, name: agent.name, runtime: agent.runtime, is_subagent: thread.part.is_some() })
    }

    pub(crate) async fn authors(&self, chat: &chat::Model, sight: &Sight) -> Result<Vec<(i64, Author)>> {
        let mut authors = Vec::new();
        if chat.control.is_some() {
            // Someone who sees the chat's own agent must know who has the chat, even if they do not see that leg.
            let threads = threads_of(&self.db.pool, chat.no).await?;
            for thread in threads.into_iter().filter(|thread| sight.sees_home || sight.has_thread(thread.no)) {
                for leg in thread.stretches()?.into_iter().map(|(_, leg)| leg).chain([thread.leg]) {
                    authors.push((leg, self.author_of(&thread)?));
                }
            }
        }
        authors.sort_by_key(|(leg, _)| *leg);
        Ok(authors)
    }

    /// The last 500 turns, oldest first. Those of a Call follow the turn that made it.
    pub async fn timeline(&self, viewer: &Viewer, id: ChatId) -> Result<Vec<Leg>> {
        let mut legs = self.turns_and_calls(viewer, &self.visible_chat(viewer, id).await?).await?;
        Ok(legs.split_off(legs.len().saturating_sub(MAX_LEGS)))
    }

    async fn turns_and_calls(&self, viewer: &Viewer, chat: &chat::Model) -> Result<Vec<Leg>> {
        let turns = self.turns_in(chat, &self.sight(viewer, chat).await?).await?;
        let mut with_calls: Vec<_> = turns.iter().map(|(_, turn)| vec![turn.clone()]).collect();
        let mut known = HashSet::new();
        let called = children_of(chat.no).filter(thread::Column::Part.is_not_null()).order_by_asc(thread::Column::No);
        for thread in called.all(&self.db.pool).await?.into_iter().filter(|thread| known.insert(thread.chat)) {
            let is_callers = |(caller, _): &(String, Leg)| thread.parent.as_ref() == Some(caller);
            let earlier = turns.iter().rposition(|turn| is_callers(turn) && turn.1.began <= thread.born);
            // The caller's machine may have a clock that is ahead of the hub's.
            let place = earlier.or_else(|| turns.iter().position(is_callers).filter(|_| turns.len() < MAX_LEGS));
            let called = viewer.chats().filter(chat::Column::No.eq(thread.chat)).one(&self.db.pool).await?;
            let Some((place, called)) = place.zip(called) else { continue };
            for mut leg in Box::pin(self.turns_and_calls(viewer, &called)).await? {
                leg.call_chat_id.get_or_insert(called.id.parse()?);
                with_calls[place].push(leg);
            }
        }
        Ok(with_calls.concat())
    }

    /// Each with the id of its thread. A leg's times all come from one machine's clock.
    async fn turns_in(&self, chat: &chat::Model, sight: &Sight) -> Result<Vec<(String, Leg)>> {
        let threads: HashMap<_, _> =
            threads_of(&self.db.pool, chat.no).await?.into_iter().map(|it| (it.no, it)).collect();
        let mut calls = call::Entity::find().filter(call::Column::Chat.eq(chat.no)).all(&self.db.pool).await?;
        calls.retain(|call| sight.counts(call.thread, call.time));
        calls.sort_by_key(|call| call.time);
        let mut entries = Backwards::new(&self.db.pool, chat.no, None).within(sight);
        let mut legs = Vec::new();
        let mut ended = None;
        while legs.len() < MAX_LEGS
            && let Some((row, entry)) = entries.next().await?
        {
            // What a fork inherited is on its original's timeline.
            let Some(thread) = threads.get(&row.thread) else { break };
            ended = ended.max(entry.time);
            let (prompt, card) = match entry.body {
                Body::Prompt(prompt) if entry.role == model::entry::Role::User => {
                    (Some(title_from(&prompt.text.shown)), None)
                }
                Body::Card(card) => (None, Some(*card)),
                _ => continue,
            };
            let (began, mut spend) = (entry.time.unwrap_or(0), Spend::default());
            for call in
                calls.extract_if(calls.partition_point(|call| call.time < began).., |call| call.thread == thread.no)
            {
                let call::Model { input, output, cache_read, cache_write, .. } = call;
                spend.usage += Usage { input, output, cache_read, cache_write };
                spend.cost_usd = call.cost.map(|cost| dollars(cost) + spend.cost_usd.unwrap_or(0.0)).or(spend.cost_usd);
                ended = ended.max(Some(call.time));
            }
            let (millis, author) = (ended.take().map_or(0, |ended| ended - began), self.author_of(thread)?);
            let leg = Leg { entry_id: entry.id, prompt, card, author, began, millis, spend, call_chat_id: None };
            legs.push((thread.id.clone(), leg));
        }
        legs.reverse();
        Ok(legs)
    }
}
