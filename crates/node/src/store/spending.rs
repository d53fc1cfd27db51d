//! The model calls of the turns that this node ran, for budgets.

use anyhow::Result;
use history::dollars;
use model::{
    Millis,
    autosend::Spent,
    ids::{AgentId, ThreadId},
    usage::Call,
};
use sea_orm::{
    ColumnTrait, EntityTrait, ExprTrait, IntoActiveModel, QueryFilter, QuerySelect, Select, TransactionTrait,
    sea_query::{Expr, OnConflict},
};

use super::{Store, Thread, tables::spending};
use crate::now;

const DAY: Millis = 86_400_000;
/// Longer than any month.
const KEPT_FOR: Millis = 62 * DAY;

impl Store {
    /// A call that is known gets its newer figures. Each comes with its cost.
    pub async fn record_calls(&self, thread: &Thread, unattended: bool, calls: Vec<(Call, Option<i64>)>) -> Result<()> {
        let (transaction, agent) = (self.0.begin().await?, thread.agent.to_string());
        for (call, cost) in calls {
            let row = spending::Model {
                key: call.key.to_string(),
                agent: agent.clone(),
                chat: thread.first().to_string(),
                unattended,
                time: call.time.unwrap_or_else(now),
                tokens: call.usage.total(),
                cost,
                call: rmp_serde::to_vec(&call)?,
            };
            let figures = [spending::Column::Tokens, spending::Column::Cost, spending::Column::Call];
            let known = OnConflict::column(spending::Column::Key).update_columns(figures).to_owned();
            spending::Entity::insert(row.into_active_model())
                .on_conflict(known)
                .exec_without_returning(&transaction)
                .await?;
        }
        let old = spending::Column::Agent.eq(agent).and(spending::Column::Time.lt(now() - KEPT_FOR));
        spending::Entity::delete_many().filter(old).exec(&transaction).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn reprice(&self, cost_of: impl Fn(&Call) -> Option<i64>) -> Result<()> {
        let transaction = self.0.begin().await?;
        for row in spending::Entity::find().all(&transaction).await? {
            let cost = cost_of(&rmp_serde::from_slice(&row.call)?);
            if cost != row.cost {
                let update = spending::Entity::update_many().col_expr(spending::Column::Cost, Expr::value(cost));
                update.filter(spending::Column::Key.eq(row.key)).exec(&transaction).await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    pub async fn spent_by(&self, agent: AgentId, since: Millis) -> Result<Spent> {
        self.sum(calls_so_far(agent), since).await
    }

    pub async fn has_unpriced(&self, agent: AgentId, since: Millis) -> Result<bool> {
        Ok(self.sum(calls_so_far(agent).filter(spending::Column::Unattended.eq(true)), since).await?.has_unpriced)
    }

    pub async fn spent_unattended(&self, chat: ThreadId, since: Millis) -> Result<Spent> {
        let calls = spending::Entity::find().filter(spending::Column::Chat.eq(chat.to_string()));
        self.sum(calls.filter(spending::Column::Unattended.eq(true)), since).await
    }

    async fn sum(&self, calls: Select<spending::Entity>, since: Millis) -> Result<Spent> {
        let sums = (calls.filter(spending::Column::Time.gte(since)).select_only())
            .column_as(spending::Column::Cost.sum(), "cost")
            .column_as(spending::Column::Tokens.sum(), "tokens")
            .column_as(Expr::cust("sum(cost IS NULL AND tokens > 0)"), "unpriced");
        let sums = sums.into_tuple::<(Option<i64>, Option<i64>, Option<i64>)>().one(&self.0).await?;
        let (cost, tokens, unpriced) = sums.unwrap_or_default();
        Ok(Spent {
            cost_usd: cost.map(dollars),
            tokens: tokens.unwrap_or(0).cast_unsigned(),
            has_unpriced: unpriced > Some(0),
        })
    }
}

/// Calls that a wrong clock dated days ahead would else fill every budget until then.
fn calls_so_far(agent: AgentId) -> Select<spending::Entity> {
    let own = spending::Entity::find().filter(spending::Column::Agent.eq(agent.to_string()));
    own.filter(spending::Column::Time.lt(now() + DAY))
}
