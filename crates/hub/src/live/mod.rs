//! What a browser tab is sent: a chat's end, then every change after the revision that it has.

mod look;
mod subscription;
mod tails;

use model::{
    chat::{Page, StoredEntry},
    ids::{ChatId, EntryId},
    live::{ChatUpdate, Revision, Row, UpdateScope},
    transcript::Order,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
pub use subscription::Subscription;
pub use tails::Tails;

use crate::{
    Hub, Result, Viewer,
    access::Sight,
    db::{chat, entry},
    entries::after,
    parse_cursor, render,
};

const PAGE_ROWS: u64 = 60;
/// With more changes than this, a tab starts over from the chat's end.
const MAX_CHANGED_ROWS: u64 = 1000;

impl Hub {
    /// The chat's end, or the stretch around `include`.
    pub async fn open_chat(&self, viewer: &Viewer, id: ChatId, include: Option<EntryId>) -> Result<ChatUpdate> {
        let chat = self.visible_chat(viewer, id).await?;
        let sight = self.sight(viewer, &chat).await?;
        let mut later = Page::whole(Vec::new());
        let mut until = None;
        if let Some(entry) = include
            && let Ok(wanted) = sight.entry(&self.db.pool, entry).await
        {
            later = self.page_after(&sight, wanted.order()).await?;
            until = Some(entry::Model { tie: wanted.tie + 1, ..wanted }.cursor());
        }
        let Page { mut items, next_cursor: earlier } = self.page_of(&sight, until.as_deref(), PAGE_ROWS).await?;
        items.append(&mut later.items);
        let scope = match later.next_cursor {
            Some(later) => UpdateScope::Around { earlier, later },
            None => UpdateScope::Latest { earlier },
        };
        let revision = self.revision_of(&chat);
        Ok(ChatUpdate {
            revision,
            head: self.head(viewer, chat, &sight).await?,
            rows: render::rows(items).await?,
            scope,
        })
    }

    pub async fn later_rows(&self, viewer: &Viewer, id: ChatId, cursor: &str) -> Result<Page<Row>> {
        let sight = self.sight_of(viewer, id).await?;
        let [position, tie] = parse_cursor(cursor)?;
        let Page { items, next_cursor } = self.page_after(&sight, Order { position, tie }).await?;
        Ok(Page { items: render::rows(items).await?, next_cursor })
    }

    async fn page_after(&self, sight: &Sight, place: Order) -> Result<Page<StoredEntry>> {
        let mut rows = sight.filter(after(sight.chat, place)).limit(PAGE_ROWS + 1).all(&self.db.pool).await?;
        let has_more = rows.len() as u64 > PAGE_ROWS;
        rows.truncate(PAGE_ROWS as usize);
        let next_cursor = rows.last().filter(|_| has_more).map(entry::Model::cursor);
        Ok(Page { items: rows.iter().map(|row| self.stored(row)).collect::<Result<_>>()?, next_cursor })
    }

    pub async fn earlier_rows(&self, viewer: &Viewer, id: ChatId, cursor: &str) -> Result<Page<Row>> {
        let Page { items, next_cursor } =
            self.page_of(&self.sight_of(viewer, id).await?, Some(cursor), PAGE_ROWS).await?;
        Ok(Page { items: render::rows(items).await?, next_cursor })
    }

    /// The chat is read before its entries, so an entry may be sent twice but is never missed.
    async fn changes(
        &self,
        chat: &chat::Model,
        sight: &Sight,
        after: Revision,
    ) -> Result<(Vec<StoredEntry>, UpdateScope)> {
        let is_comparable = after.epoch == self.db.epoch && after.number <= chat.revision;
        let changed = entry::Entity::find()
            .filter(entry::Column::Chat.eq(chat.no))
            .filter(entry::Column::Revision.gt(after.number));
        let changed = sight.filter(changed).limit(MAX_CHANGED_ROWS).all(&self.db.pool).await?;
        if !is_comparable || changed.len() as u64 == MAX_CHANGED_ROWS {
            return self.latest(sight).await;
        }
        let (present, removed): (Vec<_>, Vec<_>) = changed.into_iter().partition(|row| row.body.is_some());
        let entries = present.iter().map(|row| self.stored(row)).collect::<Result<_>>()?;
        Ok((entries, UpdateScope::Changes { removed: removed.iter().map(|row| EntryId(row.id)).collect() }))
    }

    async fn latest(&self, sight: &Sight) -> Result<(Vec<StoredEntry>, UpdateScope)> {
        let Page { items, next_cursor } = self.page_of(sight, None, PAGE_ROWS).await?;
        Ok((items, UpdateScope::Latest { earlier: next_cursor }))
    }

    fn revision_of(&self, chat: &chat::Model) -> Revision {
        Revision { epoch: self.db.epoch, number: chat.revision }
    }
}
