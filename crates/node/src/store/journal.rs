//! Threads, turns, and the journal through which the hub learns of them.
//! A turn's state and the rows that tell of it are written in one transaction.

use anyhow::{Context, Result};
use model::{
    chat::TurnState,
    ids::{ThreadId, TurnId},
    link::{JournalItem, JournalRow, ThreadSpec},
};
use sea_orm::{
    ActiveValue::{NotSet, Set},
    ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect, TransactionTrait,
    sea_query::{Expr, OnConflict},
};

use super::{
    Store,
    tables::{claim, journal, thread, turn},
};

const ROWS_PER_FRAME: u64 = 1000;

#[derive(Clone, Debug)]
pub struct Turn {
    /// Grows in the order that prompts arrive.
    pub no: i64,
    pub id: TurnId,
    pub thread: ThreadId,
    pub text: String,
    pub state: TurnState,
    pub stop_asked: bool,
    pub first_line: u64,
}

impl TryFrom<turn::Model> for Turn {
    type Error = anyhow::Error;

    fn try_from(row: turn::Model) -> Result<Self> {
        Ok(Self {
            no: row.no,
            id: row.id.parse()?,
            thread: row.thread.parse()?,
            text: row.text,
            state: row.state.parse()?,
            stop_asked: row.stop_asked,
            first_line: row.first_line.cast_unsigned(),
        })
    }
}

impl Store {
    /// A prompt that is known already changes nothing.
    pub async fn accept_prompt(&self, spec: &ThreadSpec, id: TurnId, text: String) -> Result<()> {
        let transaction = self.0.begin().await?;
        let thread = thread::ActiveModel {
            id: Set(spec.id.to_string()),
            agent: Set(spec.agent.to_string()),
            folder: Set(spec.folder.clone()),
            model: Set(spec.model.clone()),
            session: Set(spec.session.clone()),
            state_folder: Set(spec.state_folder.clone()),
            answered: Set(spec.session.is_some()),
        };
        let known_thread = OnConflict::column(thread::Column::Id).update_column(thread::Column::Model).to_owned();
        thread::Entity::insert(thread).on_conflict(known_thread).exec_without_returning(&transaction).await?;
        let turn = turn::ActiveModel {
            no: NotSet,
            id: Set(id.to_string()),
            thread: Set(spec.id.to_string()),
            text: Set(text),
            state: Set(TurnState::Queued.as_str().to_owned()),
            stop_asked: Set(false),
            first_line: Set(0),
        };
        let known_turn = OnConflict::column(turn::Column::Id).do_nothing().to_owned();
        turn::Entity::insert(turn).on_conflict(known_turn).exec_without_returning(&transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// The thread, and whether its agent has ever answered in it.
    pub async fn thread(&self, id: ThreadId) -> Result<(ThreadSpec, bool)> {
        let row = thread::Entity::find_by_id(id.to_string()).one(&self.0).await?.context("a turn without a thread")?;
        let thread::Model { agent, folder, model, session, state_folder, answered, .. } = row;
        Ok((ThreadSpec { id, agent: agent.parse()?, folder, model, session, state_folder }, answered))
    }

    pub async fn mark_answered(&self, id: ThreadId) -> Result<()> {
        let update = thread::Entity::update_many().col_expr(thread::Column::Answered, Expr::value(true));
        update.filter(thread::Column::Id.eq(id.to_string())).exec(&self.0).await?;
        Ok(())
    }

    /// Saves the provider's session, and claims its transcript so that it is not listed as another chat.
    pub async fn bind_session(&self, turn: &Turn, spec: &ThreadSpec, source: Option<ThreadId>) -> Result<()> {
        let transaction = self.0.begin().await?;
        thread::Entity::update_many()
            .col_expr(thread::Column::Session, Expr::value(spec.session.clone()))
            .col_expr(thread::Column::StateFolder, Expr::value(spec.state_folder.clone()))
            .filter(thread::Column::Id.eq(spec.id.to_string()))
            .exec(&transaction)
            .await?;
        if let Some(source) = source {
            let row =
                claim::ActiveModel { no: NotSet, source: Set(source.to_string()), thread: Set(spec.id.to_string()) };
            let known = OnConflict::column(claim::Column::Source).update_column(claim::Column::Thread).to_owned();
            claim::Entity::insert(row).on_conflict(known).exec_without_returning(&transaction).await?;
        }
        let id = spec.session.clone().unwrap_or_default();
        append(&transaction, turn, vec![JournalItem::Session { id, state_folder: spec.state_folder.clone() }]).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn turn(&self, id: TurnId) -> Result<Option<Turn>> {
        let row = turn::Entity::find().filter(turn::Column::Id.eq(id.to_string())).one(&self.0).await?;
        row.map(Turn::try_from).transpose()
    }

    /// The turns that are not over, of one thread or of all, oldest first.
    pub async fn open_turns(&self, thread: Option<ThreadId>) -> Result<Vec<Turn>> {
        let mut query = turn::Entity::find().filter(turn::Column::State.is_in(states(|state| !state.is_over())));
        if let Some(thread) = thread {
            query = query.filter(turn::Column::Thread.eq(thread.to_string()));
        }
        query.order_by_asc(turn::Column::No).all(&self.0).await?.into_iter().map(Turn::try_from).collect()
    }

    pub async fn ask_to_stop(&self, id: TurnId) -> Result<()> {
        let update = turn::Entity::update_many().col_expr(turn::Column::StopAsked, Expr::value(true));
        update.filter(turn::Column::Id.eq(id.to_string())).exec(&self.0).await?;
        Ok(())
    }

    /// Moves a turn on from a state that `from` accepts, and journals `items` with it.
    /// Returns false, having written nothing, if the turn was in another state.
    pub async fn advance(
        &self,
        turn: &Turn,
        from: fn(TurnState) -> bool,
        to: TurnState,
        mut items: Vec<JournalItem>,
    ) -> Result<bool> {
        let transaction = self.0.begin().await?;
        let updated = turn::Entity::update_many()
            .col_expr(turn::Column::State, Expr::value(to.as_str()))
            .col_expr(turn::Column::FirstLine, Expr::value(turn.first_line.cast_signed()))
            .filter(turn::Column::No.eq(turn.no))
            .filter(turn::Column::State.is_in(states(from)))
            .exec(&transaction)
            .await?;
        if updated.rows_affected == 0 {
            return Ok(false);
        }
        items.push(JournalItem::Turn { id: turn.id, state: to });
        append(&transaction, turn, items).await?;
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn journal_of(&self, turn: TurnId) -> Result<Vec<JournalItem>> {
        let rows = journal::Entity::find().filter(journal::Column::Turn.eq(turn.to_string())).all(&self.0).await?;
        rows.iter().map(|row| Ok(rmp_serde::from_slice(&row.item)?)).collect()
    }

    pub async fn journal_after(&self, seq: i64) -> Result<Vec<JournalRow>> {
        let query = journal::Entity::find().filter(journal::Column::Seq.gt(seq)).order_by_asc(journal::Column::Seq);
        let rows = query.limit(ROWS_PER_FRAME).all(&self.0).await?;
        let decode = |row: &journal::Model| {
            Ok(JournalRow { seq: row.seq, thread: row.thread.parse()?, item: rmp_serde::from_slice(&row.item)? })
        };
        rows.iter().map(decode).collect()
    }
}

fn states(wanted: fn(TurnState) -> bool) -> impl Iterator<Item = &'static str> {
    TurnState::ALL.iter().filter(move |state| wanted(**state)).map(|state| state.as_str())
}

async fn append(transaction: &DatabaseTransaction, turn: &Turn, items: Vec<JournalItem>) -> Result<()> {
    for item in items {
        let subject = match &item {
            JournalItem::Session { .. } => "session".to_owned(),
            JournalItem::Turn { .. } => "turn".to_owned(),
            JournalItem::Entry { id, .. } => format!("entry {id}"),
            JournalItem::Call(call) => format!("call {}", call.key),
            JournalItem::Blob(blob) => format!("blob {}", blob.id),
        };
        let replaced = journal::Entity::delete_many().filter(journal::Column::Turn.eq(turn.id.to_string()));
        replaced.filter(journal::Column::Subject.eq(&subject)).exec(transaction).await?;
        let row = journal::ActiveModel {
            seq: NotSet,
            thread: Set(turn.thread.to_string()),
            turn: Set(turn.id.to_string()),
            subject: Set(subject),
            item: Set(rmp_serde::to_vec(&item)?),
        };
        journal::Entity::insert(row).exec_without_returning(transaction).await?;
    }
    Ok(())
}
