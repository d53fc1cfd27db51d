//! The tantivy index: a document for each entry and for each title. All of it can be rebuilt from the database.

use std::{
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use model::Millis;
use tantivy::{
    IndexReader, IndexWriter, ReloadPolicy, Term,
    directory::MmapDirectory,
    doc,
    indexer::{LogMergePolicy, UserOperation},
    query::TermSetQuery,
    schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use super::words::Words;
use crate::locked;

/// Raise it when documents or words change: the index is then rebuilt.
const FORMAT: u32 = 2;
const WRITER_BYTES: usize = 24 << 20;
const MAX_BACKLOG_BYTES: usize = 1 << 20;
const STUCK_AFTER: Duration = Duration::from_secs(120);
/// Larger segments are left as they are, so that a merge takes the same time and memory however long the history is.
const MAX_MERGED_DOCUMENTS: usize = 10_000;

pub struct Index {
    pub(super) reader: IndexReader,
    /// `None` once it is closed.
    writer: Mutex<Option<IndexWriter>>,
    epoch: u32,
    key: Field,
    chat: Field,
    pub(super) text: Field,
    /// Those of a tool call: its name, time, thread, mark and failure.
    tool: [Field; 5],
    /// The bytes of text that the writer has been given and has not begun on.
    backlog: Arc<AtomicUsize>,
}

pub struct Document {
    /// The entry's row number, or for a title the chat's, negated.
    pub key: i64,
    pub chat: i64,
    /// Empty for an entry that has gone.
    pub text: String,
    /// With the tool's name.
    pub tool: Option<(String, ToolCall)>,
    pub may_exist: bool,
}

pub struct ToolCall {
    pub time: Millis,
    pub thread: i64,
    /// The same in a fork's copy of the call.
    pub mark: i64,
    pub failed: bool,
}

impl Index {
    /// Gives the revision that the index has reached. One that cannot be opened, or is of another database, starts anew.
    pub fn open(folder: &Path, epoch: u32, latest: i64) -> Result<(Self, i64)> {
        match Self::open_existing(folder, epoch) {
            Ok((index, Some(revision))) if revision <= latest => return Ok((index, revision)),
            Ok(_) => {}
            Err(error) => tracing::warn!("the search index is rebuilt: {error}"),
        }
        Ok((Self::create(folder, epoch)?, 0))
    }

    pub fn create(folder: &Path, epoch: u32) -> Result<Self> {
        if folder.exists() {
            std::fs::remove_dir_all(folder)?;
        }
        Ok(Self::open_existing(folder, epoch)?.0)
    }

    fn open_existing(folder: &Path, epoch: u32) -> Result<(Self, Option<i64>)> {
        let mut schema = Schema::builder();
        let (key, chat) = (schema.add_i64_field("key", INDEXED | FAST), schema.add_i64_field("chat", FAST));
        let words = TextFieldIndexing::default()
            .set_tokenizer("words")
            .set_index_option(IndexRecordOption::WithFreqsAndPositions);
        let text = schema.add_text_field("text", TextOptions::default().set_indexing_options(words));
        let [time, thread, mark] = ["time", "thread", "mark"].map(|name| schema.add_i64_field(name, FAST));
        let tool = [schema.add_text_field("tool", FAST), time, thread, mark, schema.add_bool_field("failed", FAST)];
        let backlog = Arc::<AtomicUsize>::default();
        std::fs::create_dir_all(folder)?;
        let index = tantivy::Index::open_or_create(MmapDirectory::open(folder)?, schema.build())?;
        index.tokenizers().register("words", Words::reducing(backlog.clone()));
        let payload = index.load_metas()?.payload.unwrap_or_default();
        let revision = payload.strip_prefix(&format!("{FORMAT} {epoch} ")).and_then(|revision| revision.parse().ok());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let writer = index.writer_with_num_threads(1, WRITER_BYTES)?;
        limit_merges(&writer);
        // A commit that was cut off has left files, whose names the next one would take again.
        writer.garbage_collect_files().wait()?;
        Ok((Self { reader, writer: Mutex::new(Some(writer)), epoch, key, chat, text, tool, backlog }, revision))
    }

    /// Reads every file, through mappings of its own, so that none of it stays in memory.
    pub fn is_intact(folder: &Path) -> bool {
        let check = || tantivy::Index::open_in_dir(folder).and_then(|index| index.validate_checksum());
        // A merge that ends meanwhile takes files away.
        check().or_else(|_| check()).is_ok_and(|damaged| damaged.is_empty())
    }

    pub fn is_open(&self) -> bool {
        locked(&self.writer).is_some()
    }

    /// After this, nothing more is written to the folder.
    pub fn close(&self) {
        locked(&self.writer).take().map(IndexWriter::wait_merging_threads);
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut IndexWriter) -> tantivy::Result<T>) -> Result<T> {
        Ok(work(locked(&self.writer).as_mut().context("the search index is closed")?)?)
    }

    pub fn write(&self, documents: Vec<Document>) -> Result<()> {
        // The writer's own queue is bounded only by a count, whatever the documents' size.
        let since = Instant::now();
        while self.backlog.load(Ordering::Relaxed) > MAX_BACKLOG_BYTES {
            anyhow::ensure!(since.elapsed() < STUCK_AFTER, "the search index takes no more text");
            std::thread::sleep(Duration::from_millis(4));
        }
        let (mut operations, mut stale) = (Vec::new(), Vec::new());
        for Document { key, chat, text, tool, may_exist } in documents {
            stale.extend(may_exist.then(|| Term::from_field_i64(self.key, key)));
            if text.is_empty() && tool.is_none() {
                continue;
            }
            self.backlog.fetch_add(text.len(), Ordering::Relaxed);
            let mut document = doc!(self.key => key, self.chat => chat, self.text => text);
            if let (Some((name, call)), [tool, time, thread, mark, failed]) = (tool, self.tool) {
                document.add_text(tool, name);
                [(time, call.time), (thread, call.thread), (mark, call.mark)]
                    .into_iter()
                    .for_each(|(field, it)| document.add_i64(field, it));
                document.add_bool(failed, call.failed);
            }
            operations.push(UserOperation::Add(document));
        }
        self.with_writer(|writer| {
            // As one query, because each deletion holds a kilobyte until the commit.
            if !stale.is_empty() {
                writer.delete_query(Box::new(TermSetQuery::new(stale)))?;
            }
            writer.run(operations).map(drop)
        })
    }

    /// An index that is left without a revision is rebuilt.
    pub fn commit(&self, revision: Option<i64>) -> Result<()> {
        self.with_writer(|writer| {
            let mut commit = writer.prepare_commit()?;
            revision.inspect(|revision| commit.set_payload(&format!("{FORMAT} {} {revision}", self.epoch)));
            commit.commit()
        })?;
        Ok(self.reader.reload()?)
    }

    /// A removed document's words stay in their segment until that is written anew.
    pub fn erase_removed(&self) -> Result<()> {
        // A merge fails for a segment that another has taken, and that one may keep the words. So it is looked at again.
        for _ in 0..50 {
            let segments = self.with_writer(|writer| writer.index().searchable_segment_metas())?;
            let stale = segments.into_iter().filter(|segment| segment.has_deletes());
            if stale.filter(|it| self.with_writer(|writer| writer.merge(&[it.id()]).wait()).is_err()).count() == 0 {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        self.reader.reload()?;
        self.with_writer(|writer| writer.garbage_collect_files().wait().map(drop))
    }

    pub fn roll_back(&self) -> Result<()> {
        self.with_writer(|writer| {
            writer.rollback()?;
            writer.garbage_collect_files().wait()?;
            // That has made a new writer.
            limit_merges(writer);
            self.backlog.store(0, Ordering::Relaxed);
            Ok(())
        })
    }
}

fn limit_merges(writer: &IndexWriter) {
    let mut merging = LogMergePolicy::default();
    merging.set_max_docs_before_merge(MAX_MERGED_DOCUMENTS);
    merging.set_min_layer_size(200);
    writer.set_merge_policy(Box::new(merging));
}
