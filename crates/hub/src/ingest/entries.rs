//! Puts, amends and retracts entries. A row's revision rises only if it really changed.

use std::collections::{HashMap, HashSet};

use model::{
    entry::{Amendment, Body, Entry, ToolStatus},
    ids::EntryId,
    link::Layer,
    transcript::{Order, Placed},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, sea_query::Expr};

use crate::{
    Result,
    db::{KEYS_PER_QUERY, Write, body, entry, thread},
};

#[derive(Default)]
pub struct Changes {
    /// The chat has no entries yet, so there is nothing to look up.
    pub is_new: bool,
    /// The thread has begun another transcript, in place of one that never got an answer.
    pub replaces_all: bool,
    /// Lines that were parsed again. An entry that came from them alone, and that `puts` lacks, is gone.
    pub reread: HashSet<u64>,
    pub retracts: Vec<EntryId>,
    pub puts: Vec<Placed>,
    pub amendments: Vec<(EntryId, Amendment)>,
}

impl Changes {
    /// Whether all that a stored entry was made from has been read again. If not, it knows more than `puts` does:
    /// its other records come in a later batch, or have gone from the source.
    fn covers(&self, stored: &[u8]) -> bool {
        // One that cannot be decoded knows nothing.
        body::decode(stored).map_or(true, |entry| entry.records.iter().all(|line| self.reread.contains(line)))
    }

    fn has_reread(&self, position: i64) -> bool {
        let place = Order { position, tie: 0 };
        self.reread.contains(&place.in_leg(-place.leg()).line())
    }
}

impl Write<'_> {
    pub async fn change_entries(&mut self, thread: &thread::Model, layer: Layer, changes: Changes) -> Result<()> {
        self.chat(thread.chat).await?;
        let stored = if changes.is_new { HashMap::new() } else { self.stored_entries(thread, &changes).await? };
        if !changes.is_new && (changes.replaces_all || !changes.reread.is_empty()) {
            self.remove_others(thread, &changes).await?;
        }
        let mut rows = Rows { thread, layer, revision: self.revision, rows: stored.clone() };
        // Only the journal's retraction of an unknown entry matters: it keeps the transcript's out.
        for id in changes.retracts.iter().filter(|id| layer == Layer::Journal || stored.contains_key(&id.0)) {
            if let Some(row) = rows.writable(*id) {
                row.body = None;
            }
        }
        let stretches = thread.stretches()?;
        for Placed { order, entry } in &changes.puts {
            let is_inherited = layer == Layer::Transcript && order.line().cast_signed() < thread.inherited_lines;
            let order =
                order.in_leg(stretches.iter().find(|(end, _)| order <= end).map_or(thread.leg, |(_, leg)| *leg));
            if let Some(row) = rows.writable(entry.id) {
                // The chat has the original's entry. This one must not come back when its record is written again.
                if is_inherited {
                    (row.layer, row.body) = (Layer::Journal.as_str().into(), None);
                    continue;
                }
                let encoded = body::encode(entry)?;
                let earlier = row.body.as_ref().filter(|_| row.tie == 0 && layer == Layer::Transcript);
                let is_reread = entry.records.iter().all(|line| changes.reread.contains(line));
                if let Some(earlier) = earlier.filter(|earlier| is_reread && **earlier != encoded)
                    && !changes.covers(earlier)
                {
                    continue;
                }
                // A transcript may write an entry again further down, and it then stays where it was.
                let stays = earlier.is_some() && !changes.replaces_all && !changes.has_reread(row.position);
                if !stays {
                    (row.position, row.tie) = (order.position, order.tie);
                }
                row.body = Some(encoded);
            }
        }
        for (id, amendment) in changes.amendments {
            // A late result may replace what the journal noted for a call that was cut off.
            if let Some(stored) = rows.rows.get_mut(&id.0).and_then(|row| row.body.as_mut()) {
                let mut entry = body::decode_or_notice(id, stored);
                if !would_drop_result(&amendment, &entry) {
                    entry.amend(amendment);
                    *stored = body::encode(&entry)?;
                }
            }
        }
        let (changed, mut added): (Vec<_>, Vec<_>) = rows.rows.into_values().partition(|row| row.no != 0);
        for row in changed.into_iter().filter(|row| stored.get(&row.id) != Some(row)) {
            self.save::<entry::Entity>(entry::Model { revision: self.revision, ..row }).await?;
        }
        added.sort_by_key(|row| (row.position, row.tie));
        self.insert::<entry::Entity>(added).await
    }

    async fn stored_entries(&self, thread: &thread::Model, changes: &Changes) -> Result<HashMap<i64, entry::Model>> {
        let put = changes.puts.iter().map(|placed| &placed.entry.id);
        let amended = changes.amendments.iter().map(|(id, _)| id);
        let ids: Vec<i64> = put.chain(amended).chain(&changes.retracts).map(|id| id.0).collect();
        let mut stored = HashMap::new();
        for ids in ids.chunks(KEYS_PER_QUERY) {
            let rows = entry::Entity::find().filter(entry::Column::Chat.eq(thread.chat));
            let rows = rows.filter(entry::Column::Id.is_in(ids.iter().copied())).all(&self.transaction).await?;
            stored.extend(rows.into_iter().map(|row| (row.id, row)));
        }
        Ok(stored)
    }

    async fn remove_others(&self, thread: &thread::Model, changes: &Changes) -> Result<()> {
        let kept: HashSet<i64> = changes.puts.iter().map(|placed| placed.entry.id.0).collect();
        let present: Vec<(i64, i64, i64)> = entry::Entity::find()
            .filter(entry::Column::Chat.eq(thread.chat))
            .filter(entry::Column::Thread.eq(thread.no))
            .filter(entry::Column::Layer.eq(Layer::Transcript.as_str()))
            .filter(entry::Column::Body.is_not_null())
            .select_only()
            .columns([entry::Column::No, entry::Column::Id, entry::Column::Position])
            .into_tuple()
            .all(&self.transaction)
            .await?;
        let mut gone = Vec::new();
        for (no, _, position) in present.into_iter().filter(|(_, id, _)| !kept.contains(id)) {
            if changes.replaces_all {
                gone.push(no);
            } else if changes.has_reread(position) {
                let stored = entry::Entity::find_by_id(no).one(&self.transaction).await?.and_then(|row| row.body);
                if changes.covers(&stored.unwrap_or_default()) {
                    gone.push(no);
                }
            }
        }
        for numbers in gone.chunks(KEYS_PER_QUERY) {
            entry::Entity::update_many()
                .col_expr(entry::Column::Body, Expr::value(None::<Vec<u8>>))
                .col_expr(entry::Column::Revision, Expr::value(self.revision))
                .filter(entry::Column::No.is_in(numbers.iter().copied()))
                .exec(&self.transaction)
                .await?;
        }
        Ok(())
    }
}

/// A parser cancels a call whose result it never met. The result may have been cut from the file since it was stored.
fn would_drop_result(amendment: &Amendment, entry: &Entry) -> bool {
    matches!(amendment, Amendment::Result { record: None, .. })
        && matches!(&entry.body, Body::Tool(tool) if tool.result.status != ToolStatus::Running)
}

struct Rows<'a> {
    thread: &'a thread::Model,
    layer: Layer,
    revision: i64,
    rows: HashMap<i64, entry::Model>,
}

impl Rows<'_> {
    /// The entry's row, now of this layer, unless a stronger layer has written it.
    fn writable(&mut self, id: EntryId) -> Option<&mut entry::Model> {
        let (chat, thread, revision) = (self.thread.chat, self.thread.no, self.revision);
        let row = self.rows.entry(id.0).or_insert_with(|| entry::Model {
            chat,
            thread,
            id: id.0,
            revision,
            ..Default::default()
        });
        if row.layer.parse().is_ok_and(|holder: Layer| holder > self.layer) {
            return None;
        }
        self.layer.as_str().clone_into(&mut row.layer);
        Some(row)
    }
}
