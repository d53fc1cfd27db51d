//! Each chat's best hit, among the documents that a viewer sees. A hidden one neither shows nor moves a chat.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
};

use model::chat::ChatFilter;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use super::{Index, query::Wanted};
use crate::{
    Hub, Result, Viewer,
    access::Sight,
    db::{KEYS_PER_QUERY, chat, entry},
};

#[derive(Clone, Copy)]
struct Hit {
    chat: i64,
    score: f32,
    /// The entry's row number, or for a title the chat's, negated.
    key: i64,
}

fn best_first(a: &Hit, b: &Hit) -> Ordering {
    b.score.total_cmp(&a.score).then(a.chat.cmp(&b.chat))
}

impl Hub {
    /// Up to `count` chats, the best first, each with the key of its best document.
    pub(super) async fn best_hits(
        &self,
        viewer: &Viewer,
        wanted: &Wanted,
        filter: &ChatFilter,
        count: usize,
    ) -> Result<Vec<(chat::Model, i64)>> {
        let asked = wanted.clone();
        let ranked = self.read_index(move |index| best_per_chat(index, &asked)).await?;
        let matching = self.matching(viewer, filter).await?;
        let mut found: Vec<(Hit, chat::Model)> = Vec::new();
        let mut rest = &ranked[..];
        // A chat that is seen in part may fall behind others, so those are looked at too.
        while let Some(next) = rest.first()
            && found.get(count - 1).is_none_or(|(last, _)| best_first(next, last).is_lt())
        {
            let size = if rest.len() == ranked.len() { count.min(KEYS_PER_QUERY) } else { KEYS_PER_QUERY };
            let some = rest.split_off(..size.min(rest.len())).unwrap_or_default();
            let hits: HashMap<_, _> = some.iter().map(|hit| (hit.chat, *hit)).collect();
            let chats = matching.clone().filter(chat::Column::No.is_in(hits.keys().copied()));
            let mut partial = Vec::new();
            for chat in chats.all(&self.db.pool).await? {
                let sight = self.sight(viewer, &chat).await?;
                if sight.is_partial() {
                    partial.push((chat, sight));
                } else {
                    found.push((hits[&chat.no], chat));
                }
            }
            found.extend(self.best_in_partial(wanted, partial).await?);
            found.sort_by(|(a, _), (b, _)| best_first(a, b));
        }
        Ok(found.into_iter().take(count).map(|(hit, chat)| (chat, hit.key)).collect())
    }

    async fn best_in_partial(
        &self,
        wanted: &Wanted,
        chats: Vec<(chat::Model, Sight)>,
    ) -> Result<Vec<(Hit, chat::Model)>> {
        let mut found = Vec::new();
        if chats.is_empty() {
            return Ok(found);
        }
        let asked = wanted.clone();
        let numbers = chats.iter().map(|(chat, _)| chat.no).collect();
        let mut by_chat = self.read_index(move |index| all_in_chats(index, &asked, &numbers)).await?;
        for (chat, sight) in chats {
            let hits = by_chat.remove(&chat.no).unwrap_or_default();
            found.extend(self.best_seen(hits, &sight).await?.map(|hit| (hit, chat)));
        }
        Ok(found)
    }

    async fn best_seen(&self, mut hits: Vec<Hit>, sight: &Sight) -> Result<Option<Hit>> {
        hits.sort_by(best_first);
        for some in hits.chunks(KEYS_PER_QUERY) {
            let rows = entry::Entity::find().filter(entry::Column::No.is_in(some.iter().map(|hit| hit.key)));
            let seen: Vec<i64> =
                sight.filter(rows).select_only().column(entry::Column::No).into_tuple().all(&self.db.pool).await?;
            let is_seen = |hit: &&Hit| if hit.key < 0 { sight.sees_title } else { seen.contains(&hit.key) };
            if let Some(hit) = some.iter().find(is_seen) {
                return Ok(Some(*hit));
            }
        }
        Ok(None)
    }
}

/// Whoever may see them, the best first.
fn best_per_chat(index: &Index, wanted: &Wanted) -> anyhow::Result<Vec<Hit>> {
    let mut best: foldhash::HashMap<i64, Hit> = Default::default();
    index.matches(wanted, |chat, score, key| {
        let leader = best.entry(chat).or_insert(Hit { chat, score: f32::MIN, key: 0 });
        if score > leader.score {
            *leader = Hit { chat, score, key: key() };
        }
    })?;
    let mut ranked: Vec<_> = best.into_values().collect();
    ranked.sort_unstable_by(best_first);
    Ok(ranked)
}

fn all_in_chats(index: &Index, wanted: &Wanted, chats: &HashSet<i64>) -> anyhow::Result<HashMap<i64, Vec<Hit>>> {
    let mut by_chat: HashMap<i64, Vec<Hit>> = HashMap::new();
    index.matches(wanted, |chat, score, key| {
        if chats.contains(&chat) {
            by_chat.entry(chat).or_default().push(Hit { chat, score, key: key() });
        }
    })?;
    Ok(by_chat)
}
