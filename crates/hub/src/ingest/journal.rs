//! The rows of a node's journal: what it knows of the turns that it runs.

use model::{
    chat::TurnState,
    ids::TurnId,
    link::{JournalItem, JournalRow},
    transcript::Order,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, sea_query::Expr};

use super::{Ingest, entries::Changes};
use crate::{
    Result,
    db::{entry, storable, thread, turn},
    now,
};

impl Ingest<'_> {
    pub async fn journal_row(&mut self, row: JournalRow) -> Result<()> {
        let Some(thread) = self.own_thread(row.thread).cloned() else { return Ok(()) };
        match row.item {
            JournalItem::Session { id, state_folder } => {
                let session = Some(storable(&id));
                if thread.session.is_some() && thread.session != session {
                    self.move_before_transcript(&thread).await?;
                }
                self.write.chat(thread.chat).await?.session.clone_from(&session);
                let thread = thread::Model { session, state_folder, ..thread };
                self.write.save::<thread::Entity>(thread.clone()).await?;
                self.threads.insert(row.thread, thread);
            }
            JournalItem::Turn { id, state } => self.turn(thread.chat, id, state).await?,
            JournalItem::Entry { id, layer, placed } => {
                let changes = match placed {
                    Some(placed) => Changes { puts: vec![*placed], ..Changes::default() },
                    None => Changes { retracts: vec![id], ..Changes::default() },
                };
                self.write.change_entries(&thread, layer, changes).await?;
            }
            JournalItem::Call(call) => {
                self.write.chat(thread.chat).await?.model =
                    Some(storable(&call.model)).filter(|model| !model.is_empty());
                self.credit_calls(&thread, vec![call]).await?;
            }
            JournalItem::Blob(blob) => self.write.add_blob(thread.chat, blob).await?,
        }
        Ok(())
    }

    /// Turns that failed in a session that was then replaced come before all of the new one.
    async fn move_before_transcript(&self, thread: &thread::Model) -> Result<()> {
        let top = Order::before_line(0, 0).position;
        entry::Entity::update_many()
            .col_expr(entry::Column::Position, Expr::value(top))
            .col_expr(entry::Column::Revision, Expr::value(self.write.revision))
            .filter(entry::Column::Chat.eq(thread.chat))
            .filter(entry::Column::Thread.eq(thread.no))
            .filter(entry::Column::Tie.gt(0))
            .filter(entry::Column::Position.ne(top))
            .exec(&self.write.transaction)
            .await?;
        Ok(())
    }

    async fn turn(&mut self, chat: i64, id: TurnId, state: TurnState) -> Result<()> {
        let found =
            turn::Entity::find().filter(turn::Column::Id.eq(id.to_string())).one(&self.write.transaction).await?;
        let Some(mut turn) = found.filter(|turn| turn.chat == chat && turn.state != state.as_str()) else {
            return Ok(());
        };
        turn.state = state.as_str().into();
        if !state.is_queued() {
            turn.prompt.clear();
        }
        self.write.save::<turn::Entity>(turn).await?;
        self.write.chat(chat).await?.updated_at = now();
        self.write.refresh_status(chat).await
    }
}
