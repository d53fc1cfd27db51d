//! Turns, and the journal through which the hub learns of them.
//! A turn's state and the rows that tell of it are written in one transaction.

use anyhow::Result;
use model::{
    Millis,
    chat::TurnState,
    choice::ChoicePatch,
    entry::{Body, Entry, Failure, Notice, Role},
    ids::{EntryId, ThreadId, TurnId},
    link::{Attachment, JournalItem, JournalRow, Layer},
    transcript::{Order, Placed},
};
use sea_orm::{
    ActiveModelTrait,
    ActiveValue::{NotSet, Set},
    ColumnTrait, DatabaseTransaction, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, TransactionTrait,
    sea_query::Expr,
};
use serde::{Deserialize, Serialize};

use super::{
    Store,
    tables::{attachment, journal, turn},
};

pub const ROWS_PER_FRAME: u64 = 1000;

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
    /// The dispatcher gave the prompt, and spending limits apply.
    pub unattended: bool,
    pub ending: Option<Ending>,
    pub terms: Terms,
}

/// What came with a prompt, and holds for its turn whatever is sent after it. Stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// The prompt is not from the machine's owner.
    pub for_non_owner: bool,
    /// The choices that it was sent with, which go before its thread's.
    pub choices: ChoicePatch,
}

/// How a turn failed. Stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub failure: Failure,
    /// A limit or an outage of the provider, which passes by itself.
    pub is_outage: bool,
    /// The agent had begun to answer.
    pub answered: bool,
    pub time: Millis,
    /// When the limit that was met ends, by the agent's own word.
    #[serde(default)]
    pub resets_at: Option<Millis>,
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
            unattended: row.unattended,
            ending: row.ending.as_deref().map(serde_json::from_str).transpose()?,
            terms: serde_json::from_str(&row.terms)?,
        })
    }
}

impl Store {
    pub async fn attachments(&self, turn: TurnId) -> Result<Vec<Attachment>> {
        let rows = attachment::Entity::find().filter(attachment::Column::Turn.eq(turn.to_string()));
        let rows = rows.order_by_asc(attachment::Column::No).all(&self.0).await?;
        Ok(rows.into_iter().map(|row| Attachment { name: row.name, bytes: row.bytes }).collect())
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

    /// A person's prompt counts only once it has started.
    pub async fn last_turn(&self, thread: ThreadId) -> Result<Option<Turn>> {
        let started = turn::Column::State.is_in(states(|state| !state.is_queued() && state != TurnState::Withdrawn));
        let turns = turn::Entity::find().filter(turn::Column::Thread.eq(self.latest_thread(thread).await?.to_string()));
        let turns = turns.filter(started.or(turn::Column::Unattended.eq(true)));
        turns.order_by_desc(turn::Column::No).one(&self.0).await?.map(Turn::try_from).transpose()
    }

    pub async fn last_unattended_turn(&self, thread: ThreadId) -> Result<Option<Turn>> {
        let turns = turn::Entity::find().filter(turn::Column::Thread.eq(self.latest_thread(thread).await?.to_string()));
        let turns = turns.filter(turn::Column::Unattended.eq(true)).order_by_desc(turn::Column::No);
        turns.one(&self.0).await?.map(Turn::try_from).transpose()
    }

    /// Adds a running turn that the agent began by itself. It is held to the terms of `before`, whose work it goes on with.
    pub async fn begin_agents_turn(&self, before: &Turn, first_line: u64) -> Result<Turn> {
        let terms = Terms { for_non_owner: before.terms.for_non_owner, ..Terms::default() };
        let row = turn::ActiveModel {
            no: NotSet,
            id: Set(uuid::Uuid::now_v7().to_string()),
            thread: Set(before.thread.to_string()),
            text: Set(String::new()),
            state: Set(TurnState::Running.as_str().to_owned()),
            stop_asked: Set(false),
            first_line: Set(first_line.cast_signed()),
            unattended: Set(before.unattended),
            ending: Set(None),
            terms: Set(serde_json::to_string(&terms)?),
        };
        let transaction = self.0.begin().await?;
        let turn: Turn = row.insert(&transaction).await?.try_into()?;
        let begun =
            JournalItem::Prompted { turn: turn.id, text: String::new(), unattended: turn.unattended, by_agent: true };
        append(&transaction, &turn, vec![begun, JournalItem::Turn { id: turn.id, state: turn.state }]).await?;
        transaction.commit().await?;
        Ok(turn)
    }

    /// Journals what belongs to no turn.
    pub async fn note(&self, thread: ThreadId, items: Vec<JournalItem>) -> Result<()> {
        let transaction = self.0.begin().await?;
        append_as(&transaction, thread, TurnId::derive(&[&thread.to_string()]), items).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn drop_turn(&self, id: TurnId) -> Result<()> {
        attachment::Entity::delete_many().filter(attachment::Column::Turn.eq(id.to_string())).exec(&self.0).await?;
        turn::Entity::delete_many().filter(turn::Column::Id.eq(id.to_string())).exec(&self.0).await?;
        Ok(())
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
            .col_expr(turn::Column::Ending, Expr::value(turn.ending.as_ref().map(serde_json::to_string).transpose()?))
            .filter(turn::Column::No.eq(turn.no))
            .filter(turn::Column::State.is_in(states(from)))
            .exec(&transaction)
            .await?;
        if updated.rows_affected == 0 {
            return Ok(false);
        }
        if to.is_over() {
            attachment::Entity::delete_many()
                .filter(attachment::Column::Turn.eq(turn.id.to_string()))
                .exec(&transaction)
                .await?;
        }
        items.push(JournalItem::Turn { id: turn.id, state: to });
        append(&transaction, turn, items).await?;
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn journal_of(&self, turn: TurnId) -> Result<Vec<JournalItem>> {
        let rows = journal::Entity::find().filter(journal::Column::Turn.eq(turn.to_string())).all(&self.0).await?;
        rows.iter().map(|row| Ok(item_of(row, row.thread.parse()?))).collect()
    }

    pub async fn journal_after(&self, seq: i64) -> Result<Vec<JournalRow>> {
        let query = journal::Entity::find().filter(journal::Column::Seq.gt(seq)).order_by_asc(journal::Column::Seq);
        let rows = query.limit(ROWS_PER_FRAME).all(&self.0).await?;
        let decode = |row: &journal::Model| {
            let thread = row.thread.parse()?;
            Ok(JournalRow { seq: row.seq, thread, item: item_of(row, thread) })
        };
        rows.iter().map(decode).collect()
    }
}

/// A damaged row must not hold up all that follow it. A notice takes its place at the top of its thread.
fn item_of(row: &journal::Model, thread: ThreadId) -> JournalItem {
    rmp_serde::from_slice(&row.item).unwrap_or_else(|error| {
        tracing::error!(%thread, "row {} of the journal cannot be read, and is passed over: {error}", row.seq);
        let id = EntryId::new(thread, &format!("damaged {}", row.seq));
        let entry = Entry::new(id, Role::Agent, None, Body::Notice(Notice::Skipped(1)));
        let placed = Placed { order: Order::before_line(0, row.seq), entry };
        JournalItem::Entry { id, layer: Layer::Journal, placed: Some(Box::new(placed)) }
    })
}

pub fn states(wanted: fn(TurnState) -> bool) -> impl Iterator<Item = &'static str> {
    TurnState::ALL.iter().filter(move |state| wanted(**state)).map(|state| state.as_str())
}

pub async fn append(transaction: &DatabaseTransaction, turn: &Turn, items: Vec<JournalItem>) -> Result<()> {
    append_as(transaction, turn.thread, turn.id, items).await
}

pub async fn append_as(
    transaction: &DatabaseTransaction,
    thread: ThreadId,
    turn: TurnId,
    items: Vec<JournalItem>,
) -> Result<()> {
    for item in items {
        let subject = match &item {
            JournalItem::Session { .. } => "session".to_owned(),
            JournalItem::Turn { .. } => "turn".to_owned(),
            JournalItem::Entry { id, .. } => format!("entry {id}"),
            JournalItem::Call(call) => format!("call {}", call.key),
            JournalItem::Blob(blob) => format!("blob {}", blob.id),
            JournalItem::Retired { successor, .. } => format!("retired {successor}"),
            JournalItem::Context { .. } => "context".to_owned(),
            JournalItem::Folder(_) => "folder".to_owned(),
            JournalItem::Mode(_) => "mode".to_owned(),
            // Like entries, these hold text, and are erased with them.
            JournalItem::Began(_) => "entry began".to_owned(),
            JournalItem::Prompted { .. } => "entry prompted".to_owned(),
        };
        let replaced = journal::Entity::delete_many().filter(journal::Column::Turn.eq(turn.to_string()));
        replaced.filter(journal::Column::Subject.eq(&subject)).exec(transaction).await?;
        let row = journal::ActiveModel {
            seq: NotSet,
            thread: Set(thread.to_string()),
            turn: Set(turn.to_string()),
            subject: Set(subject),
            item: Set(rmp_serde::to_vec(&item)?),
        };
        journal::Entity::insert(row).exec_without_returning(transaction).await?;
    }
    Ok(())
}
