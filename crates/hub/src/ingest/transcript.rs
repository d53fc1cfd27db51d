//! A batch from a transcript: the hub's copy of the chat, raw records included.

use std::collections::HashMap;

use model::{
    chat::{ChatKind, Status},
    entry::{Body, Notice},
    link::{Layer, TranscriptSync},
    transcript::{Batch, Blob, Facts, RawBlock, Restart, TitleSource},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, sea_query::OnConflict};

use super::{Ingest, entries::Changes};
use crate::{
    Result,
    db::{DELETED, Write, blob, body, chat, raw_block, storable, thread, unnumbered},
};

impl Ingest<'_> {
    pub async fn transcript(&mut self, mut sync: TranscriptSync) -> Result<()> {
        // A node speaks neither for another node's threads nor for people.
        sync.parent.take_if(|parent| self.threads.get(parent).is_some_and(|thread| thread.node != self.node.id));
        for placed in &mut sync.batch.puts {
            if let Body::Prompt(prompt) = &mut placed.entry.body {
                prompt.sender = None;
            }
        }
        let is_new = !self.threads.contains_key(&sync.thread);
        let thread = if is_new { self.import(&sync).await? } else { self.advance(&sync).await? };
        let Some(thread) = thread else { return Ok(()) };
        let mut batch = sync.batch;
        // A deleted chat may go on in a terminal. What it spends still counts.
        if self.write.chat(thread.chat).await?.kind == DELETED {
            batch = Batch { restart: batch.restart, calls: batch.calls, ..Batch::default() };
        }
        let replaces_all = batch.restart == Some(Restart::NewSource);
        if replaces_all && !is_new {
            let stale = raw_block::Entity::delete_many().filter(raw_block::Column::Thread.eq(thread.no));
            stale.exec(&self.write.transaction).await?;
        }
        if batch.restart == Some(Restart::ParserChanged) {
            self.forget_calls(&thread).await?;
        }
        self.write.rewrite_records(thread.no, &batch.rewritten).await?;
        let blocks = batch.raw.into_iter().map(|block| raw_block::Model {
            no: 0,
            thread: thread.no,
            first_line: block.first_line.cast_signed(),
            zstd: block.zstd,
        });
        self.write.insert::<raw_block::Entity>(blocks.collect::<Vec<_>>()).await?;
        for blob in batch.blobs {
            self.write.add_blob(thread.chat, blob).await?;
        }
        let changes = Changes {
            is_new,
            replaces_all,
            reread: batch.reread.into_iter().collect(),
            retracts: batch.retracts,
            puts: batch.puts,
            amendments: batch.amendments,
        };
        self.write.change_entries(&thread, Layer::Transcript, changes).await?;
        self.credit_calls(&thread, batch.calls).await?;
        self.threads.insert(sync.thread, thread);
        Ok(())
    }

    async fn advance(&mut self, sync: &TranscriptSync) -> Result<Option<thread::Model>> {
        let Some(mut thread) = self.own_thread(sync.thread).cloned() else { return Ok(None) };
        let (chat, batch) = (self.write.chat(thread.chat).await?, &sync.batch);
        if !batch.calls.is_empty() || batch.puts.iter().any(|it| it.entry.body == Body::Notice(Notice::Compacted)) {
            // With no word from the runtime, this was a turn in a terminal, where the model may be another.
            let was_in_terminal = thread.context_used.take().is_none();
            thread.context_size.take_if(|_| was_in_terminal && batch.facts.model != chat.model);
        }
        if chat.leg == thread.leg && chat.kind != DELETED && chat.agent == thread.agent {
            describe_chat(chat, &batch.facts);
        }
        describe_thread(&mut thread, sync, chat.kind == DELETED);
        self.write.save::<thread::Entity>(thread.clone()).await?;
        Ok(Some(thread))
    }

    /// A transcript that nobody claimed becomes a chat of the node's owner. A sub-agent follows its parent.
    async fn import(&mut self, sync: &TranscriptSync) -> Result<Option<thread::Model>> {
        if self.hub.agents.get(sync.agent).is_none_or(|(node, _)| node.to_string() != self.node.id) {
            return Ok(None);
        }
        let facts = &sync.batch.facts;
        let (mut owner, mut agent, mut private, mut open_since) = (self.node.owner, sync.agent.to_string(), false, 0);
        let mut kind = if facts.subagent { ChatKind::Subagent } else { ChatKind::Main }.as_str();
        if let Some(parent) = sync.parent.and_then(|parent| self.own_thread(parent)).cloned() {
            // This also raises the parent's revision, so an open tab gets the link to its new sub-agent.
            let chat = self.write.chat(parent.chat).await?.clone();
            if !self.write.hides_subagents_of(&chat, parent.no).await? {
                owner = chat.owner;
            }
            agent = parent.agent;
            kind = if chat.kind == DELETED { DELETED } else { kind };
            private = chat.private;
            // Another agent of the chat is shared with other people.
            open_since = if agent == chat.agent { chat.open_since } else { 0 };
        }
        // As after a restore from before its chat began, when nothing says whose it is.
        if sync.private && !private {
            return Ok(None);
        }
        let created_at = facts.started.unwrap_or(sync.born);
        let mut chat = chat::Model {
            id: sync.thread.to_string(),
            owner,
            private,
            open_since,
            agent: agent.clone(),
            kind: kind.into(),
            title_source: TitleSource::Command.as_str().into(),
            session: Some(storable(&sync.session)),
            status: Status::Idle.as_str().into(),
            created_at,
            updated_at: created_at,
            ..chat::Model::default()
        };
        if kind != DELETED {
            describe_chat(&mut chat, facts);
        }
        let mut thread = thread::Model {
            id: sync.thread.to_string(),
            node: self.node.id.clone(),
            session: chat.session.clone(),
            state_folder: Some(sync.state_folder.clone()),
            born: sync.born,
            agent,
            chat: self.write.add_chat(chat).await?,
            ..thread::Model::default()
        };
        describe_thread(&mut thread, sync, kind == DELETED);
        thread.no =
            thread::Entity::insert(unnumbered(thread.clone())).exec(&self.write.transaction).await?.last_insert_id;
        Ok(Some(thread))
    }
}

/// Each with its line end.
fn lines_of(records: &[u8]) -> impl Iterator<Item = &[u8]> {
    records.split_inclusive(|byte| *byte == b'\n')
}

fn describe_thread(thread: &mut thread::Model, sync: &TranscriptSync, is_deleted: bool) {
    // A called sub-agent's parent is known only here, and a file that was made anew may no longer name one.
    if thread.part.is_none() {
        thread.parent = sync.parent.map(|parent| parent.to_string()).or(thread.parent.take());
    }
    thread.parent_call = sync.batch.facts.parent_call.as_deref().map(storable).or(thread.parent_call.take());
    thread.cursor = if is_deleted { crate::delete::textless(&sync.cursor.0) } else { Some(sync.cursor.0.clone()) };
    thread.context_size = sync.batch.facts.context_window.or(thread.context_size);
}

fn describe_chat(chat: &mut chat::Model, facts: &Facts) {
    if let Some((source, title)) = &facts.title
        && (chat.title.is_empty() || chat.title_source.parse().is_ok_and(|current| source.replaces(current)))
    {
        (chat.title, chat.title_source) = (storable(title), source.as_str().into());
    }
    chat.folder = chat.folder.take().or_else(|| facts.folder.as_deref().filter(|_| !chat.private).map(storable));
    chat.model = facts.model.as_deref().map(storable).or(chat.model.take());
    chat.updated_at = chat.updated_at.max(facts.updated.unwrap_or(0));
    chat.skipped_records = facts.skipped_records.into();
}

impl Write<'_> {
    /// Replaces these lines of a thread's raw records, and leaves all others as they are.
    async fn rewrite_records(&self, thread: i64, blocks: &[RawBlock]) -> Result<()> {
        if blocks.is_empty() {
            return Ok(());
        }
        let mut rewritten = HashMap::new();
        for block in blocks {
            let records = body::decompress(&block.zstd)?;
            rewritten.extend((block.first_line..).zip(lines_of(&records).map(<[u8]>::to_vec)));
        }
        let stored = raw_block::Entity::find().filter(raw_block::Column::Thread.eq(thread));
        for block in stored.all(&self.transaction).await? {
            // A damaged block must not hold up all that follows.
            let Ok(before) = body::decompress(&block.zstd) else { continue };
            let mut after = Vec::with_capacity(before.len());
            for (line, record) in (block.first_line.cast_unsigned()..).zip(lines_of(&before)) {
                after.extend_from_slice(rewritten.get(&line).map_or(record, Vec::as_slice));
            }
            if after != before {
                let zstd = history::content::compress(&after);
                self.save::<raw_block::Entity>(raw_block::Model { zstd, ..block }).await?;
            }
        }
        Ok(())
    }

    pub async fn add_blob(&self, chat: i64, blob: Blob) -> Result<()> {
        let row = blob::Model { no: 0, chat, id: blob.id.0, media_type: blob.media_type, zstd: blob.zstd };
        let known = OnConflict::columns([blob::Column::Chat, blob::Column::Id]).do_nothing().to_owned();
        blob::Entity::insert(unnumbered(row)).on_conflict(known).exec_without_returning(&self.transaction).await?;
        Ok(())
    }
}
