//! The database, and the one way to write to it.
//! Writes run one after another, each under a new revision, which is committed before anyone hears of it.

pub mod body;
pub mod effect;
mod operating;
mod tables;
pub mod totals;

use std::{
    collections::{HashMap, hash_map::Entry},
    path::Path,
    sync::atomic::{AtomicI64, AtomicU64, Ordering},
};

use anyhow::Context;
use model::{alert::AlertKind, error::AppError};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, DatabaseConnection, DatabaseTransaction, EntityTrait, IdenStatic, IntoActiveModel,
    Iterable, QueryFilter, TransactionTrait,
    sea_query::{Expr, ExprTrait},
};
pub use tables::*;
use tokio::sync::{Mutex, MutexGuard, broadcast, watch};

use crate::{
    Result,
    alerts::{Cause, kind_for},
    locked,
};

/// Rows in one statement. Few sizes keep the cache of prepared statements useful.
const ROWS_PER_INSERT: usize = 32;
/// Values in one `IN (…)`, well below either database's limit.
pub const KEYS_PER_QUERY: usize = 500;

pub struct Db {
    pub pool: DatabaseConnection,
    pub epoch: u32,
    revision: watch::Sender<i64>,
    /// The revision of each chat that has changed since the start, so that a tab need not ask after every write.
    chat_revisions: std::sync::Mutex<HashMap<i64, i64>>,
    /// That of the last write which changed more than the entries of some chat.
    list_revision: AtomicI64,
    announcements: AtomicU64,
    /// Each is sent once what caused it has been committed.
    pub causes: broadcast::Sender<Cause>,
    /// A connection of its own, so that a write does not queue behind readers.
    writer: Mutex<DatabaseConnection>,
}

pub struct Write<'a> {
    pub transaction: DatabaseTransaction,
    pub revision: i64,
    /// Chats that this write changes, as they were and as they will be.
    chats: HashMap<i64, (chat::Model, chat::Model)>,
    spending: totals::Additions,
    /// By chat: what has happened in it that may be worth an alert.
    pub happened: HashMap<i64, AlertKind>,
    db: &'a Db,
    _alone: MutexGuard<'a, DatabaseConnection>,
}

impl Db {
    pub async fn open(url: Option<&str>, file: &Path) -> Result<Self> {
        let pool = migrations::open_hub(url, file).await;
        let pool = pool.map_err(|error| AppError::Invalid(format!("the database cannot be opened: {error}")))?;
        let mut values = Vec::new();
        for (name, initial) in [("epoch", getrandom::u32().map_err(anyhow::Error::msg)?.into()), ("revision", 0)] {
            let row = meta::Model { name: name.into(), value: initial }.into_active_model();
            meta::Entity::insert(row).on_conflict_do_nothing().exec_without_returning(&pool).await?;
            values.push(meta::Entity::find_by_id(name).one(&pool).await?.context("no such value")?.value);
        }
        Ok(Self {
            pool,
            epoch: values[0] as u32,
            revision: watch::Sender::new(values[1]),
            chat_revisions: Default::default(),
            announcements: AtomicU64::new(0),
            causes: broadcast::Sender::new(1024),
            writer: Mutex::new(migrations::connect(url, file, 1).await?),
            list_revision: AtomicI64::new(0),
        })
    }

    pub fn revision(&self) -> i64 {
        *self.revision.borrow()
    }

    pub fn changes(&self) -> watch::Receiver<i64> {
        self.revision.subscribe()
    }

    /// Wakes readers for a change that is not in the database.
    pub fn announce(&self) {
        self.announcements.fetch_add(1, Ordering::SeqCst);
        self.revision.send_modify(|_| {});
    }

    pub fn announcements(&self) -> u64 {
        self.announcements.load(Ordering::SeqCst)
    }

    pub fn list_revision(&self) -> i64 {
        self.list_revision.load(Ordering::SeqCst)
    }

    pub fn has_chat_changed(&self, chat: i64, after: i64) -> bool {
        locked(&self.chat_revisions).get(&chat).is_some_and(|revision| *revision > after)
    }

    pub async fn write(&self) -> Result<Write<'_>> {
        let alone = self.writer.lock().await;
        let transaction = alone.begin().await?;
        // Writing first takes SQLite's lock at once, so another process cannot make a later write fail.
        let raise = meta::Entity::update_many().col_expr(meta::Column::Value, Expr::col(meta::Column::Value).add(1));
        raise.filter(meta::Column::Name.eq("revision")).exec(&transaction).await?;
        let revision = meta::Entity::find_by_id("revision").one(&transaction).await?.context("no revision")?.value;
        Ok(Write {
            transaction,
            revision,
            chats: HashMap::new(),
            spending: Default::default(),
            happened: HashMap::new(),
            db: self,
            _alone: alone,
        })
    }
}

impl Write<'_> {
    /// A chat to change. It is saved at the commit, with this write's revision.
    pub async fn chat(&mut self, no: i64) -> Result<&mut chat::Model> {
        let (_, chat) = match self.chats.entry(no) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let chat = chat::Entity::find_by_id(no).one(&self.transaction).await?.context("no such chat")?;
                place.insert((chat.clone(), chat))
            }
        };
        chat.revision = self.revision;
        Ok(chat)
    }

    pub async fn add_chat(&mut self, chat: chat::Model) -> Result<i64> {
        let mut chat = chat::Model { first_revision: self.revision, revision: self.revision, ..chat };
        chat.no = chat::Entity::insert(unnumbered(chat.clone())).exec(&self.transaction).await?.last_insert_id;
        let no = chat.no;
        self.chats.insert(no, (chat.clone(), chat));
        Ok(no)
    }

    /// Inserts rows whose `no` the database gives.
    pub async fn insert<E: EntityTrait>(&self, rows: impl IntoIterator<Item = E::Model>) -> Result<()>
    where
        E::Model: IntoActiveModel<E::ActiveModel>,
        E::ActiveModel: Send,
    {
        let mut rows = rows.into_iter().map(unnumbered::<E::ActiveModel>).collect::<Vec<_>>().into_iter();
        while rows.len() > 0 {
            let size = 1 << rows.len().min(ROWS_PER_INSERT).ilog2();
            E::insert_many(rows.by_ref().take(size)).exec_without_returning(&self.transaction).await?;
        }
        Ok(())
    }

    /// Writes all of a row that exists.
    pub async fn save<E: EntityTrait>(&self, row: E::Model) -> Result<()>
    where
        E::Model: IntoActiveModel<E::ActiveModel>,
        E::ActiveModel: Send,
    {
        E::update(row.into_active_model().reset_all()).exec_without_returning(&self.transaction).await?;
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        self.commit_then(|| {}).await
    }

    /// `then` runs once the commit has succeeded, before any other write begins.
    pub async fn commit_then(mut self, then: impl FnOnce()) -> Result<()> {
        let changed: Vec<_> = self.chats.keys().map(|no| (*no, self.revision)).collect();
        let differs = |(before, chat): &(chat::Model, chat::Model)| {
            chat.first_revision == self.revision || *before != chat::Model { revision: before.revision, ..chat.clone() }
        };
        let changes_list = self.chats.values().any(differs);
        let cause = |(before, chat): &(chat::Model, chat::Model)| {
            Some(Cause::Chat(chat.no, kind_for(before, chat, self.happened.get(&chat.no).copied())?))
        };
        let causes: Vec<_> = self.chats.values().filter_map(cause).collect();
        for (before, chat) in std::mem::take(&mut self.chats).into_values() {
            if before != chat {
                self.save::<chat::Entity>(chat).await?;
            }
        }
        self.save_spending().await?;
        self.transaction.commit().await?;
        then();
        locked(&self.db.chat_revisions).extend(changed);
        if changes_list {
            self.db.list_revision.store(self.revision, Ordering::SeqCst);
        }
        self.db.revision.send_replace(self.revision);
        causes.into_iter().for_each(|cause| _ = self.db.causes.send(cause));
        Ok(())
    }
}

pub fn unnumbered<A: ActiveModelTrait>(row: impl IntoActiveModel<A>) -> A {
    let mut row = row.into_active_model();
    if let Some(no) = <A::Entity as EntityTrait>::Column::iter().find(|column| column.as_str() == "no") {
        row.not_set(no);
    }
    row
}

/// Text from a transcript, for a column. PostgreSQL refuses NUL.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
