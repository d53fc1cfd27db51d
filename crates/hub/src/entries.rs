//! Reading a chat's entries, their raw records and their blobs.

use model::{
    chat::{Page, StoredEntry, SubagentChat},
    error::AppError,
    ids::{AgentId, BlobId, ChatId, EntryId},
    transcript::Order,
};
use sea_orm::{ColumnTrait, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::{
    Hub, Result, Viewer,
    db::{blob, body, entry, raw_block},
    page_size, parse_cursor,
    prices::dollars,
};

pub struct Download {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

pub struct Entries {
    pub agent: AgentId,
    pub subagents: Vec<SubagentChat>,
    pub page: Page<StoredEntry>,
}

pub fn present_in(chat: i64) -> Select<entry::Entity> {
    entry::Entity::find().filter(entry::Column::Chat.eq(chat)).filter(entry::Column::Body.is_not_null())
}

impl Hub {
    /// The latest entries before the cursor, oldest first.
    pub async fn entries(&self, viewer: &Viewer, chat: ChatId, cursor: Option<&str>, limit: u64) -> Result<Entries> {
        let chat = self.visible_chat(viewer, chat).await?;
        let page = self.page_of(chat.no, cursor, page_size(limit)).await?;
        let is_task = |it: &StoredEntry| matches!(&it.entry.body, model::entry::Body::Tool(tool) if tool.kind == model::entry::ToolKind::Task);
        let subagents = match page.items.iter().any(is_task) {
            true => self.subagents(viewer, self.thread_of(&chat).await?.id.parse()?).await?,
            false => Vec::new(),
        };
        Ok(Entries { agent: chat.agent.parse()?, subagents, page })
    }

    pub(crate) async fn page_of(&self, chat: i64, cursor: Option<&str>, limit: u64) -> Result<Page<StoredEntry>> {
        let mut query = present_in(chat);
        if let Some([position, tie]) = cursor.map(parse_cursor).transpose()? {
            query = query.filter(entry::Column::Position.lte(position));
            query = query.filter(entry::Column::Position.lt(position).or(entry::Column::Tie.lt(tie)));
        }
        let latest = query.order_by_desc(entry::Column::Position).order_by_desc(entry::Column::Tie);
        let mut rows = latest.limit(limit + 1).all(&self.db.pool).await?;
        let has_more = rows.len() as u64 > limit;
        rows.truncate(limit as usize);
        let next_cursor = rows.last().filter(|_| has_more).map(|first| format!("{}_{}", first.position, first.tie));
        Ok(Page { items: rows.iter().rev().map(|row| self.stored(row)).collect::<Result<_>>()?, next_cursor })
    }

    pub async fn entry(&self, viewer: &Viewer, chat: ChatId, id: EntryId) -> Result<StoredEntry> {
        self.stored(&self.entry_row(self.visible_chat(viewer, chat).await?.no, id).await?)
    }

    /// The transcript's own lines for an entry. One that no transcript has is given as we hold it.
    pub async fn raw_entry(&self, viewer: &Viewer, chat: ChatId, id: EntryId) -> Result<Vec<String>> {
        let row = self.entry_row(self.visible_chat(viewer, chat).await?.no, id).await?;
        let entry = self.stored(&row)?.entry;
        let mut records = Vec::new();
        for line in entry.records.iter().map(|line| line.cast_signed()) {
            let blocks = raw_block::Entity::find().filter(raw_block::Column::Thread.eq(row.thread));
            let holder =
                blocks.filter(raw_block::Column::FirstLine.lte(line)).order_by_desc(raw_block::Column::FirstLine);
            let Some(block) = holder.one(&self.db.pool).await? else { continue };
            let lines = body::decompress(&block.zstd)?;
            let record = lines.split(|byte| *byte == b'\n').nth((line - block.first_line) as usize);
            records.extend(
                record.map(|record| String::from_utf8_lossy(record).trim_matches(['\u{feff}', '\r']).to_owned()),
            );
        }
        if records.is_empty() {
            records.push(serde_json::to_string(&entry)?);
        }
        Ok(records)
    }

    pub async fn blob(&self, viewer: &Viewer, chat: ChatId, id: BlobId) -> Result<Download> {
        Ok(self.blob_of(self.visible_chat(viewer, chat).await?.no, id).await?.ok_or(AppError::NotFound)?)
    }

    pub(crate) async fn blob_of(&self, chat: i64, id: BlobId) -> Result<Option<Download>> {
        let blobs = blob::Entity::find().filter(blob::Column::Chat.eq(chat));
        let Some(row) = blobs.filter(blob::Column::Id.eq(id.0)).one(&self.db.pool).await? else { return Ok(None) };
        Ok(Some(Download { media_type: row.media_type, bytes: body::decompress(&row.zstd)? }))
    }

    pub(crate) async fn entry_row(&self, chat: i64, id: EntryId) -> Result<entry::Model> {
        Ok(present_in(chat).filter(entry::Column::Id.eq(id.0)).one(&self.db.pool).await?.ok_or(AppError::NotFound)?)
    }

    pub(crate) fn stored(&self, row: &entry::Model) -> Result<StoredEntry> {
        let entry = body::decode(row.body.as_deref().unwrap_or_default())?;
        let cost_usd = entry.call.as_ref().and_then(|call| self.prices.cost(call)).map(dollars);
        Ok(StoredEntry {
            order: Order { position: row.position, tie: row.tie },
            revision: row.revision,
            entry,
            cost_usd,
        })
    }
}
