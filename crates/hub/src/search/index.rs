//! The tantivy index: a document for each entry and for each title. All of it can be rebuilt from the database.

use std::{collections::HashMap, path::Path, sync::Mutex};

use anyhow::Result;
use tantivy::{
    DocSet, IndexReader, IndexWriter, ReloadPolicy, TERMINATED, Term,
    directory::MmapDirectory,
    doc,
    query::{BooleanQuery, EnableScoring, PhraseQuery, Query, TermQuery},
    schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use super::{query::Wanted, words::Words};
use crate::locked;

/// Raise it when documents or words change: the index is then rebuilt.
const FORMAT: u32 = 1;
const WRITER_BYTES: usize = 40 << 20;
const MAX_COMPLETIONS: usize = 40;

pub struct Index {
    reader: IndexReader,
    writer: Mutex<IndexWriter>,
    epoch: u32,
    key: Field,
    chat: Field,
    text: Field,
}

pub struct Document {
    /// The entry's row number, or for a title the chat's, negated.
    pub key: i64,
    pub chat: i64,
    /// Empty for an entry that has gone.
    pub text: String,
    pub may_exist: bool,
}

impl Index {
    /// Gives the revision that the index has reached. One that is damaged, or is of another database, starts anew.
    pub fn open(folder: &Path, epoch: u32, latest: i64) -> Result<(Self, i64)> {
        match Self::open_existing(folder, epoch) {
            Ok((index, Some(revision))) if revision <= latest => return Ok((index, revision)),
            Ok(_) => {}
            Err(error) => tracing::warn!("the search index is rebuilt: {error}"),
        }
        std::fs::remove_dir_all(folder)?;
        Ok((Self::open_existing(folder, epoch)?.0, 0))
    }

    fn open_existing(folder: &Path, epoch: u32) -> Result<(Self, Option<i64>)> {
        let mut schema = Schema::builder();
        let (key, chat) = (schema.add_i64_field("key", INDEXED | FAST), schema.add_i64_field("chat", FAST));
        let words = TextFieldIndexing::default()
            .set_tokenizer("words")
            .set_index_option(IndexRecordOption::WithFreqsAndPositions);
        let text = schema.add_text_field("text", TextOptions::default().set_indexing_options(words));
        std::fs::create_dir_all(folder)?;
        let index = tantivy::Index::open_or_create(MmapDirectory::open(folder)?, schema.build())?;
        index.tokenizers().register("words", Words::default());
        let payload = index.load_metas()?.payload.unwrap_or_default();
        let revision = payload.strip_prefix(&format!("{FORMAT} {epoch} ")).and_then(|revision| revision.parse().ok());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let writer = Mutex::new(index.writer_with_num_threads(1, WRITER_BYTES)?);
        Ok((Self { reader, writer, epoch, key, chat, text }, revision))
    }

    pub fn write(&self, documents: Vec<Document>) -> Result<()> {
        let writer = locked(&self.writer);
        for Document { key, chat, text, may_exist } in documents {
            if may_exist {
                writer.delete_term(Term::from_field_i64(self.key, key));
            }
            if !text.is_empty() {
                writer.add_document(doc!(self.key => key, self.chat => chat, self.text => text))?;
            }
        }
        Ok(())
    }

    pub fn commit(&self, revision: i64) -> Result<()> {
        let mut writer = locked(&self.writer);
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&format!("{FORMAT} {} {revision}", self.epoch));
        commit.commit()?;
        Ok(self.reader.reload()?)
    }

    pub fn roll_back(&self) -> Result<()> {
        Ok(locked(&self.writer).rollback().map(drop)?)
    }

    /// Pairs of a chat and the key of its best document, the best chat first.
    pub fn best_per_chat(&self, wanted: &Wanted) -> Result<Vec<(i64, i64)>> {
        let searcher = self.reader.searcher();
        let weight = self.query(wanted)?.weight(EnableScoring::enabled_from_searcher(&searcher))?;
        let mut best: HashMap<i64, (f32, i64)> = HashMap::new();
        for segment in searcher.segment_readers() {
            let (chats, keys) = (segment.fast_fields().i64("chat")?, segment.fast_fields().i64("key")?);
            let mut scorer = weight.scorer(segment, 1.0)?;
            while scorer.doc() != TERMINATED {
                let (document, score) = (scorer.doc(), scorer.score());
                if let Some(chat) = chats.first(document).filter(|_| !segment.is_deleted(document)) {
                    let leader = best.entry(chat).or_insert((f32::MIN, 0));
                    if score > leader.0 {
                        *leader = (score, keys.first(document).unwrap_or(0));
                    }
                }
                scorer.advance();
            }
        }
        let mut ranked: Vec<_> = best.into_iter().collect();
        ranked.sort_by(|(a_chat, a), (b_chat, b)| b.0.total_cmp(&a.0).then(a_chat.cmp(b_chat)));
        Ok(ranked.into_iter().map(|(chat, (_, key))| (chat, key)).collect())
    }

    fn query(&self, wanted: &Wanted) -> Result<BooleanQuery> {
        let term = |word: &String| Term::from_field_text(self.text, word);
        let word = |word: &String| Box::new(TermQuery::new(term(word), IndexRecordOption::WithFreqs)) as Box<dyn Query>;
        let mut clauses: Vec<Box<dyn Query>> = (wanted.phrases.iter())
            .map(|phrase| match phrase.as_slice() {
                [only] => word(only),
                several => Box::new(PhraseQuery::new(several.iter().map(term).collect())),
            })
            .collect();
        if let Some(prefix) = &wanted.prefix
            && let Some(exact) = clauses.pop()
        {
            // A rare completion must not outrank the word itself.
            let completions = BooleanQuery::union(self.completions(prefix)?.iter().map(word).collect());
            let completions = tantivy::query::ConstScoreQuery::new(Box::new(completions), 0.01);
            clauses.push(Box::new(BooleanQuery::union(vec![exact, Box::new(completions)])));
        }
        Ok(BooleanQuery::intersection(clauses))
    }

    fn completions(&self, prefix: &str) -> Result<Vec<String>> {
        let mut found = std::collections::BTreeSet::new();
        for segment in self.reader.searcher().segment_readers() {
            let words = segment.inverted_index(self.text)?;
            let mut stream = words.terms().range().gt(prefix).into_stream()?;
            for _ in 0..MAX_COMPLETIONS {
                let Some((word, _)) = stream.next().filter(|(word, _)| word.starts_with(prefix.as_bytes())) else {
                    break;
                };
                found.insert(String::from_utf8_lossy(word).into_owned());
            }
        }
        Ok(found.into_iter().take(MAX_COMPLETIONS).collect())
    }
}
