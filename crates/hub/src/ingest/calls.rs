//! One row per model call. A call is credited once, to the oldest thread that holds it, in whatever order they come.

use std::collections::HashMap;

use model::usage::Call;
use sea_orm::{ColumnTrait, EntityTrait, ExprTrait, QueryFilter, QuerySelect, QueryTrait, sea_query::Expr};

use super::Ingest;
use crate::{
    Result,
    db::{KEYS_PER_QUERY, call, storable, thread, user},
};

impl Ingest<'_> {
    pub async fn credit_calls(&mut self, thread: &thread::Model, calls: Vec<Call>) -> Result<()> {
        let (owner, undated) = self.write.chat(thread.chat).await.map(|chat| (chat.owner, chat.created_at))?;
        for calls in calls.chunks(KEYS_PER_QUERY) {
            let known = call::Entity::find().filter(self.may_be_copied_by(thread).await?);
            let known = known.filter(call::Column::Key.is_in(calls.iter().map(|call| call.key.0)));
            let mut known: HashMap<_, _> =
                known.all(&self.write.transaction).await?.into_iter().map(|row| (row.key, row)).collect();
            let mut added = Vec::new();
            for call in calls {
                let mut row = call::Model {
                    no: 0,
                    owner,
                    key: call.key.0,
                    chat: thread.chat,
                    thread: thread.no,
                    born: thread.born,
                    model: storable(&call.model),
                    time: call.time.unwrap_or(undated),
                    input: call.usage.input,
                    output: call.usage.output,
                    cache_read: call.usage.cache_read,
                    cache_write: call.usage.cache_write,
                    cache_write_1h: call.cache_write_1h,
                    duration: call.duration,
                    cost: self.hub.prices.cost(call),
                };
                let Some(earlier) = known.remove(&row.key) else {
                    self.write.count_call(&row, 1).await?;
                    added.push(row);
                    continue;
                };
                // A copy may hold only a placeholder for the output, so the figures and the credit are chosen apart.
                let original = if row.born < earlier.born { &row } else { &earlier };
                let (no, chat, thread, born) = (earlier.no, original.chat, original.thread, original.born);
                row = call::Model {
                    no,
                    owner: earlier.owner,
                    chat,
                    thread,
                    born,
                    ..if row.output < earlier.output { earlier.clone() } else { row }
                };
                if row != earlier {
                    self.write.count_call(&earlier, -1).await?;
                    self.write.count_call(&row, 1).await?;
                    self.write.save::<call::Entity>(row).await?;
                }
            }
            self.write.insert::<call::Entity>(added).await?;
        }
        Ok(())
    }

    /// The calls of which the thread may hold copies: those of its chat's owner. A fork's original can be another
    /// person's, so for a fork they are also all that its machine has made.
    async fn may_be_copied_by(&mut self, thread: &thread::Model) -> Result<Expr> {
        let chat = self.write.chat(thread.chat).await?;
        let own = call::Column::Owner.eq(chat.owner);
        if chat.workspace.is_none() {
            return Ok(own);
        }
        // Naming every owner lets the index of owner and key be used.
        let anyone = user::Entity::find().select_only().column(user::Column::No).into_query();
        let maker = thread::Entity::find().filter(thread::Column::No.into_expr().eq(call::Column::Thread.into_expr()));
        let made_here = Expr::exists(maker.filter(thread::Column::Node.eq(&thread.node)).into_query());
        Ok(call::Column::Owner.in_subquery(anyone).and(own.or(made_here)))
    }

    pub async fn forget_calls(&mut self, thread: &thread::Model) -> Result<()> {
        let of_thread = call::Column::Chat.eq(thread.chat).and(call::Column::Thread.eq(thread.no));
        for row in call::Entity::find().filter(of_thread.clone()).all(&self.write.transaction).await? {
            self.write.count_call(&row, -1).await?;
        }
        call::Entity::delete_many().filter(of_thread).exec(&self.write.transaction).await?;
        Ok(())
    }
}
