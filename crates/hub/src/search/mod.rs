//! Search over titles and entries. The index follows the database's revisions, like any other reader.

mod catch_up;
mod index;
mod matches;
mod query;
mod ranking;
mod words;

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use index::Index;
use model::{
    chat::{ChatFilter, Page, SearchHit},
    error::AppError,
    ids::{ChatId, EntryId},
};
use query::Wanted;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
};

use crate::{
    Hub, Result, Viewer,
    db::{KEYS_PER_QUERY, chat, entry},
    locked, page_size, parse_cursor,
};

/// How long a search waits for the latest changes to be indexed.
const FRESHNESS_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Search {
    index: Mutex<Option<Arc<Index>>>,
    /// Its files are to be checked.
    is_suspect: AtomicBool,
    /// `None` until the index has caught up once.
    revision: watch::Sender<Option<i64>>,
    hurry: Notify,
}

impl Search {
    pub fn revision(&self) -> i64 {
        self.revision.borrow().unwrap_or(0)
    }

    pub fn has_caught_up(&self) -> bool {
        self.revision.borrow().is_some()
    }

    pub fn hurry(&self) {
        self.hurry.notify_one();
    }
}

impl Hub {
    /// The best hit of each chat, best first.
    pub async fn search(
        &self,
        viewer: &Viewer,
        query: &str,
        filter: &ChatFilter,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<Page<SearchHit>> {
        let (wanted, (skip, limit)) = (Wanted::parse(query), window(cursor, limit)?);
        if wanted.phrases.is_empty() {
            return Ok(Page::whole(Vec::new()));
        }
        // Access is applied before paging, so a cursor tells nothing of other people's chats.
        let found = self.best_hits(viewer, &wanted, filter, skip + limit + 1).await?;
        self.page_of_hits(viewer, found, wanted, (skip, limit)).await
    }

    /// Every entry of one chat that matches, the latest first.
    pub async fn search_in(
        &self,
        viewer: &Viewer,
        chat: ChatId,
        query: &str,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<Page<SearchHit>> {
        let (chat, wanted) = (self.visible_chat(viewer, chat).await?, Wanted::parse(query));
        let (no, asked, (skip, limit)) = (chat.no, wanted.clone(), window(cursor, limit)?);
        let find = move |index: &Index| {
            let mut keys = Vec::new();
            index.matches(&asked, |chat, _, key| keys.extend((chat == no).then(key))).map(|()| keys)
        };
        let sight = self.sight(viewer, &chat).await?;
        let mut places: Vec<(i64, i64, i64)> = Vec::new();
        for keys in self.read_index(find).await?.chunks(KEYS_PER_QUERY) {
            let rows =
                sight.filter(entry::Entity::find()).filter(entry::Column::No.is_in(keys.iter().copied())).select_only();
            let rows = rows.columns([entry::Column::Position, entry::Column::Tie, entry::Column::No]);
            places.extend(rows.into_tuple::<(i64, i64, i64)>().all(&self.db.pool).await?);
        }
        places.sort_by_key(|place| Reverse(*place));
        let found = places.into_iter().take(skip + limit + 1).map(|(.., key)| (chat.clone(), key)).collect();
        self.page_of_hits(viewer, found, wanted, (skip, limit)).await
    }

    /// Once the index has the latest changes, or has been waited for long enough. A failure has its files checked.
    pub(crate) async fn read_index<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Index) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let latest = self.db.revision();
        if self.search.revision() < latest && !self.operator_status().indexing {
            self.search.hurry();
            let mut indexed = self.search.revision.subscribe();
            let _ = tokio::time::timeout(FRESHNESS_WAIT, indexed.wait_for(|revision| *revision >= Some(latest))).await;
        }
        let index = locked(&self.search.index).clone().ok_or(AppError::Internal)?;
        let result = spawn_blocking(move || read(&index)).await.map_err(anyhow::Error::from).flatten();
        if result.is_err() {
            self.search.is_suspect.store(true, Ordering::SeqCst);
            self.search.hurry();
            self.db.announce();
        }
        Ok(result?)
    }

    async fn page_of_hits(
        &self,
        viewer: &Viewer,
        found: Vec<(chat::Model, i64)>,
        wanted: Wanted,
        (skip, limit): (usize, usize),
    ) -> Result<Page<SearchHit>> {
        let next_cursor = (found.len() > skip + limit).then(|| (skip + limit).to_string());
        let found: Vec<_> = found.into_iter().skip(skip).take(limit).collect();
        let rows = entry::Entity::find().filter(entry::Column::No.is_in(found.iter().map(|(_, key)| *key)));
        let rows: HashMap<_, _> = rows.all(&self.db.pool).await?.into_iter().map(|row| (row.no, row)).collect();
        let mut texts = Vec::new();
        for (chat, key) in found {
            let (entry_id, text) = match rows.get(&key) {
                // It has gone since it was indexed.
                Some(row) if row.body.is_none() => continue,
                Some(row) => (Some(EntryId(row.id)), self.searchable_text(row.chat, row.entry()?.body).await?),
                None => (None, chat.title.clone()),
            };
            texts.push((self.present(viewer, chat).await?, entry_id, text));
        }
        let hits = spawn_blocking(move || {
            let mut words = words::Words::default();
            let hit = |(chat, entry_id, text): (model::chat::Chat, _, String)| {
                let (snippet, marks) = wanted.snippet(&text, &mut words);
                SearchHit { chat_id: chat.id, entry_id, snippet, marks, chat }
            };
            texts.into_iter().map(hit).collect()
        });
        Ok(Page { items: hits.await?, next_cursor })
    }
}

/// How many hits to skip, and how many to give.
fn window(cursor: Option<&str>, limit: u64) -> Result<(usize, usize)> {
    let [skip] = cursor.map(parse_cursor).transpose()?.unwrap_or([0]);
    Ok((skip.clamp(0, 1 << 31) as usize, page_size(limit) as usize))
}
