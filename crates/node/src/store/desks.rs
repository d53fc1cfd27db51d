//! Each agent's queue with its dispatcher's state. A row leaves it in the transaction that begins the row's turn.

use anyhow::{Context, Result};
use model::{
    chat::TurnState,
    handoff::Kit,
    ids::{AgentId, ThreadId, TurnId},
    link::{Beginning, JournalItem},
};
use sea_orm::{
    ActiveModelTrait,
    ActiveValue::{NotSet, Set},
    DatabaseTransaction, EntityTrait, IntoActiveModel, TransactionTrait,
    sea_query::OnConflict,
};

use super::{
    Store, Thread, ThreadState,
    journal::{Terms, append, append_as},
    tables::{desk, turn},
    threads::{latest, save},
};
use crate::queue::Desk;

/// A prompt that the node gives by itself.
pub struct OwnTurn {
    pub thread: ThreadId,
    pub id: TurnId,
    pub text: String,
    pub unattended: bool,
    /// For a new chat.
    pub beginning: Option<Beginning>,
    pub kit: Option<Kit>,
}

impl Store {
    pub async fn desks(&self) -> Result<Vec<(AgentId, Desk)>> {
        let rows = desk::Entity::find().all(&self.0).await?;
        rows.iter().map(|row| Ok((row.agent.parse()?, serde_json::from_str(&row.state)?))).collect()
    }

    pub async fn add_own_turn(&self, turn: OwnTurn) -> Result<()> {
        let transaction = self.0.begin().await?;
        add_turn(&transaction, turn).await?;
        Ok(transaction.commit().await?)
    }

    /// For what a chat shows outside any turn. `occasion` stands for one in the journal.
    pub async fn post(&self, thread: &Thread, occasion: TurnId, items: Vec<JournalItem>) -> Result<()> {
        let transaction = self.0.begin().await?;
        save(&transaction, thread).await?;
        append_as(&transaction, thread.id, occasion, items).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn save_desk(&self, agent: AgentId, desk: &Desk, turn: Option<OwnTurn>) -> Result<()> {
        let row = desk::Model { agent: agent.to_string(), state: serde_json::to_string(desk)? };
        let known = OnConflict::column(desk::Column::Agent).update_column(desk::Column::State).to_owned();
        let transaction = self.0.begin().await?;
        desk::Entity::insert(row.into_active_model()).on_conflict(known).exec_without_returning(&transaction).await?;
        if let Some(turn) = turn {
            add_turn(&transaction, turn).await?;
        }
        Ok(transaction.commit().await?)
    }
}

pub async fn add_turn(transaction: &DatabaseTransaction, own: OwnTurn) -> Result<()> {
    let OwnTurn { thread: id, id: turn, text, unattended, beginning, kit } = own;
    if let Some(beginning) = &beginning {
        let state = ThreadState { is_autosent: unattended, kit, ..ThreadState::default() };
        save(transaction, &Thread::begun(id, beginning, state)).await?;
    }
    let row = turn::ActiveModel {
        no: NotSet,
        id: Set(turn.to_string()),
        thread: Set(latest(transaction, id).await?.context("a turn without a thread")?.id.to_string()),
        text: Set(text.clone()),
        state: Set(TurnState::Queued.as_str().to_owned()),
        stop_asked: Set(false),
        first_line: Set(0),
        unattended: Set(unattended),
        ending: Set(None),
        terms: Set(serde_json::to_string(&Terms::default())?),
    };
    let began = beginning.map(|beginning| JournalItem::Began(Box::new(beginning)));
    let items = began.into_iter().chain([JournalItem::Prompted { turn, text, unattended, by_agent: false }]).collect();
    append(transaction, &row.insert(transaction).await?.try_into()?, items).await
}

impl Thread {
    pub fn begun(id: ThreadId, Beginning { agent, folder, choices, .. }: &Beginning, state: ThreadState) -> Self {
        let state = ThreadState { choices: choices.clone(), began_here: true, ..state };
        Self {
            id,
            agent: *agent,
            folder: Some(folder.clone()),
            session: None,
            state_folder: None,
            answered: false,
            state,
        }
    }
}
