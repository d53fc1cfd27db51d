//! Reading a chat's entries, their raw records and their blobs.

use std::collections::HashMap;

use model::{
    chat::{Page, StoredEntry, SubagentChat},
    entry::{Body, Entry, Role, Text, ToolKind},
    error::AppError,
    ids::{AgentId, BlobId, ChatId, EntryId},
    transcript::Order,
};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::{
    Hub, Result, Viewer,
    access::Sight,
    db::{blob, body, chat, entry, raw_block, thread},
    page_size, parse_cursor,
    prices::dollars,
};

pub struct Download {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

pub struct Entries {
    pub subagents: Vec<SubagentChat>,
    /// Each with the agent whose thread it is of.
    pub page: Page<(StoredEntry, AgentId)>,
}

impl entry::Model {
    pub fn order(&self) -> Order {
        Order { position: self.position, tie: self.tie }
    }

    pub fn cursor(&self) -> String {
        format!("{}_{}", self.position, self.tie)
    }

    pub fn entry(&self) -> Result<Entry> {
        let stored = self.body.as_deref().ok_or_else(|| anyhow::anyhow!("a removed entry was read"))?;
        Ok(body::decode_or_notice(EntryId(self.id), stored))
    }
}

/// Those that stand before a place, or all, the latest first.
pub fn before(chat: i64, place: Option<Order>) -> Select<entry::Entity> {
    let mut query = present_in(chat);
    if let Some(Order { position, tie }) = place {
        query = query.filter(entry::Column::Position.lte(position));
        query = query.filter(entry::Column::Position.lt(position).or(entry::Column::Tie.lt(tie)));
    }
    query.order_by_desc(entry::Column::Position).order_by_desc(entry::Column::Tie)
}

/// Those that stand after a place, in order.
pub fn after(chat: i64, Order { position, tie }: Order) -> Select<entry::Entity> {
    let later = present_in(chat).filter(entry::Column::Position.gte(position));
    let later = later.filter(entry::Column::Position.gt(position).or(entry::Column::Tie.gt(tie)));
    later.order_by_asc(entry::Column::Position).order_by_asc(entry::Column::Tie)
}

/// A chat read backwards, a page at a time.
pub struct Backwards<'a, Database> {
    database: &'a Database,
    sight: Sight,
    place: Option<Order>,
    page: std::vec::IntoIter<entry::Model>,
    page_size: u64,
}

impl<'a, Database: ConnectionTrait> Backwards<'a, Database> {
    /// From the entry at `last`, or else from the chat's end.
    pub fn new(database: &'a Database, chat: i64, last: Option<Order>) -> Self {
        let place = last.map(|last| Order { tie: last.tie + 1, ..last });
        Self { database, sight: Sight::whole(chat), place, page: Vec::new().into_iter(), page_size: 4 }
    }

    /// Leaves out what a person does not see.
    pub fn within(self, sight: &Sight) -> Self {
        Self { sight: sight.clone(), ..self }
    }

    pub async fn next(&mut self) -> Result<Option<(entry::Model, Entry)>> {
        if self.page.len() == 0 {
            // Most readers stop within a few entries.
            self.page_size = Ord::min(self.page_size * 2, 256);
            let earlier = self.sight.filter(before(self.sight.chat, self.place));
            self.page = earlier.limit(self.page_size).all(self.database).await?.into_iter();
        }
        let Some(row) = self.page.next() else { return Ok(None) };
        self.place = Some(row.order());
        Ok(Some(row.entry().map(|entry| (row, entry))?))
    }
}

pub fn present_in(chat: i64) -> Select<entry::Entity> {
    entry::Entity::find().filter(entry::Column::Chat.eq(chat)).filter(entry::Column::Body.is_not_null())
}

impl Hub {
    /// The latest entries before the cursor, oldest first.
    pub async fn entries(&self, viewer: &Viewer, chat: ChatId, cursor: Option<&str>, limit: u64) -> Result<Entries> {
        let chat = self.visible_chat(viewer, chat).await?;
        let sight = self.sight(viewer, &chat).await?;
        let Page { items, next_cursor } = self.rows_of(&sight, cursor, page_size(limit)).await?;
        let items = self.with_agents(&chat, &items).await?;
        let is_task = |entry: &&Entry| matches!(&entry.body, Body::Tool(tool) if tool.kind == ToolKind::Task);
        let tasks: Vec<_> = items.iter().map(|(it, _)| &it.entry).filter(is_task).collect();
        let subagents = match chat.control {
            Some(_) => self.subagents(viewer, chat.no).await?,
            None if tasks.is_empty() => Vec::new(),
            None => self.subagents_of(viewer, chat.no, &tasks).await?,
        };
        Ok(Entries { subagents, page: Page { items, next_cursor } })
    }

    /// Each entry with the agent whose thread it is of.
    pub(crate) async fn with_agents(
        &self,
        chat: &chat::Model,
        items: &[entry::Model],
    ) -> Result<Vec<(StoredEntry, AgentId)>> {
        let mut agents = HashMap::new();
        if chat.leg > 0 || chat.control.is_some() {
            let threads = thread::Entity::find().filter(thread::Column::No.is_in(items.iter().map(|row| row.thread)));
            let threads = threads
                .select_only()
                .columns([thread::Column::No, thread::Column::Agent, thread::Column::Part])
                .into_tuple::<(i64, String, Option<String>)>();
            agents.extend(
                threads.all(&self.db.pool).await?.into_iter().map(|(no, agent, part)| (no, (agent, part.is_some()))),
            );
        }
        let authored = |row: &entry::Model| {
            let (mut stored, (agent, is_subagent)) =
                (self.stored(row)?, agents.get(&row.thread).map_or((&chat.agent, false), |it| (&it.0, it.1)));
            if is_subagent && stored.entry.role == Role::Agent && !matches!(stored.entry.body, Body::Card(_)) {
                stored.entry.role = Role::Subagent;
            }
            Ok((stored, agent.parse()?))
        };
        items.iter().map(authored).collect()
    }

    pub(crate) async fn page_of(&self, sight: &Sight, cursor: Option<&str>, limit: u64) -> Result<Page<StoredEntry>> {
        let Page { items, next_cursor } = self.rows_of(sight, cursor, limit).await?;
        Ok(Page { items: items.iter().map(|row| self.stored(row)).collect::<Result<_>>()?, next_cursor })
    }

    async fn rows_of(&self, sight: &Sight, cursor: Option<&str>, limit: u64) -> Result<Page<entry::Model>> {
        let place = cursor.map(parse_cursor).transpose()?.map(|[position, tie]| Order { position, tie });
        let mut rows = sight.filter(before(sight.chat, place)).limit(limit + 1).all(&self.db.pool).await?;
        let has_more = rows.len() as u64 > limit;
        rows.truncate(limit as usize);
        let next_cursor = rows.last().filter(|_| has_more).map(entry::Model::cursor);
        rows.reverse();
        Ok(Page { items: rows, next_cursor })
    }

    /// Puts back what was cut from a text for display.
    pub(crate) async fn restore(&self, chat: i64, text: &mut Text) -> Result<()> {
        if let Some(whole) = text.whole
            && let Some(blob) = self.blob_of(chat, whole.id).await?
        {
            *text = String::from_utf8_lossy(&blob.bytes).into_owned().into();
        }
        Ok(())
    }

    pub async fn entry(&self, viewer: &Viewer, chat: ChatId, id: EntryId) -> Result<StoredEntry> {
        self.stored(&self.sight_of(viewer, chat).await?.entry(&self.db.pool, id).await?)
    }

    /// The transcript's own lines for an entry. One that no transcript has is given as we hold it.
    pub async fn raw_entry(&self, viewer: &Viewer, chat: ChatId, id: EntryId) -> Result<Vec<String>> {
        let row = self.sight_of(viewer, chat).await?.entry(&self.db.pool, id).await?;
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
        let sight = self.sight_of(viewer, chat).await?;
        if sight.is_partial() && !self.shows_blob(&sight, id).await? {
            return Err(AppError::NotFound.into());
        }
        Ok(self.blob_of(sight.chat, id).await?.ok_or(AppError::NotFound)?)
    }

    /// Blobs are kept by chat, so it takes a look at the entries to tell whose one is.
    async fn shows_blob(&self, sight: &Sight, id: BlobId) -> Result<bool> {
        let mut entries = Backwards::new(&self.db.pool, sight.chat, None).within(sight);
        while let Some((_, entry)) = entries.next().await? {
            if entry.body.blobs().contains(&id) {
                return Ok(true);
            }
        }
        Ok(false)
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
        let mut entry = row.entry()?;
        crate::handoff::link_call(&mut entry.body);
        let cost_usd = entry.call.as_ref().and_then(|call| self.prices.cost(call)).map(dollars);
        Ok(StoredEntry { order: row.order(), revision: row.revision, entry, cost_usd })
    }
}
