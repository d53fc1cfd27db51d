//! Stopping a turn, and taking back a prompt that has not started.

use model::{
    chat::{TurnState, Upload},
    error::AppError,
    ids::{ChatId, TurnId},
    link::Command,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, sea_query::Expr};

use crate::{
    Hub, Result, Viewer,
    chats::{open_turns, thread_of},
    db::{chat, effect::EffectWait, outbox, turn},
    handoff::HELD,
    prompts::turn_of_request,
};

impl Hub {
    /// Stops the turn that runs now. Prompts that wait behind it go on.
    pub async fn stop(&self, viewer: &Viewer, id: ChatId) -> Result<()> {
        self.stop_chat(self.workable_chat(viewer, id).await?).await
    }

    /// Does nothing if that turn has ended, so a late click cannot stop the next.
    pub async fn stop_turn(&self, viewer: &Viewer, id: ChatId, turn: TurnId) -> Result<()> {
        let chat = self.workable_chat(viewer, id).await?;
        let state = self.turn_state(chat.no, turn).await?;
        if state.is_over() { Ok(()) } else { self.stop_open_turn(&chat, turn, state).await }
    }

    pub(crate) async fn stop_chat(&self, chat: chat::Model) -> Result<()> {
        match self.first_open_turn(chat.no).await? {
            Some((turn, state)) => self.stop_open_turn(&chat, turn, state).await,
            None if chat.in_terminal => Err(AppError::InTerminal.into()),
            None => Ok(()),
        }
    }

    pub(crate) async fn first_open_turn(&self, chat: i64) -> Result<Option<(TurnId, TurnState)>> {
        let open = open_turns(&self.db.pool, chat).await?;
        let first = open.into_iter().min_by_key(|(_, state)| (*state == TurnState::Held, state.is_queued()));
        first.map(|(turn, state)| Ok((turn.id.parse()?, state))).transpose()
    }

    pub(crate) async fn stop_open_turn(&self, chat: &chat::Model, turn: TurnId, state: TurnState) -> Result<()> {
        if state.is_queued() && self.take_back_unsent(chat, turn).await? {
            return Ok(());
        }
        let thread = thread_of(&self.db.pool, chat.no).await?;
        let stop = Command::Stop { thread: thread.id.parse()?, turn };
        self.command_at_once(&thread.node, format!("stop {turn}"), stop).await.map(drop)
    }

    /// Gives the prompt's attachments, which are uploads of its sender again.
    pub async fn withdraw(&self, viewer: &Viewer, id: ChatId, turn: TurnId) -> Result<Vec<Upload>> {
        let chat = self.workable_chat(viewer, id).await?;
        if self.turn_state(chat.no, turn).await?.is_queued() && !self.take_back_unsent(&chat, turn).await? {
            let thread = thread_of(&self.db.pool, chat.no).await?;
            let withdraw = Command::Withdraw { thread: thread.id.parse()?, turn };
            self.command_at_once(&thread.node, format!("withdraw {turn}"), withdraw).await?;
        }
        let mut wait = EffectWait::begin(self.db.changes());
        loop {
            match self.turn_state(chat.no, turn).await? {
                TurnState::Withdrawn => return self.uploads_of(viewer, turn).await,
                state if !state.is_queued() => return Err(AppError::AlreadyStarted.into()),
                _ => {}
            }
            if !wait.next_change().await {
                return Err(AppError::NodeOffline.into());
            }
        }
    }

    /// Withdraws the prompt that was sent with this request id, also if it has not got here yet.
    /// Gives `None` in that case: its uploads are then as they were.
    pub async fn withdraw_request(&self, viewer: &Viewer, id: ChatId, request: &str) -> Result<Option<Vec<Upload>>> {
        let chat = self.workable_chat(viewer, id).await?;
        let turn = turn_of_request(viewer, &chat, request);
        let command = format!("prompt {turn}");
        let write = self.db.write().await?;
        if !write.was_enqueued(&command).await? {
            write.insert::<outbox::Entity>([outbox::Model { no: 0, id: command, ..Default::default() }]).await?;
        }
        write.commit().await?;
        match self.withdraw(viewer, id, turn).await {
            Err(crate::Error(AppError::NotFound)) => Ok(None),
            withdrawn => withdrawn.map(Some),
        }
    }

    /// Withdraws a prompt that is still in the outbox of a machine that is offline, or is held. Returns whether there was one.
    pub(crate) async fn take_back_unsent(&self, chat: &chat::Model, id: TurnId) -> Result<bool> {
        let thread = thread_of(&self.db.pool, chat.no).await?;
        let mut write = self.db.write().await?;
        let unsent = outbox::Entity::update_many()
            .filter(outbox::Column::Id.eq(format!("prompt {id}")))
            .filter(outbox::Column::Command.is_not_null())
            .col_expr(outbox::Column::Command, Expr::value(None::<Vec<u8>>));
        let unsent = if self.links.get(thread.node.parse()?).is_some() {
            unsent.filter(outbox::Column::Node.eq(HELD))
        } else {
            unsent
        };
        if unsent.exec(&write.transaction).await?.rows_affected == 0 {
            return Ok(false);
        }
        turn::Entity::update_many()
            .filter(turn::Column::Id.eq(id.to_string()))
            .col_expr(turn::Column::State, Expr::value(TurnState::Withdrawn.as_str()))
            .col_expr(turn::Column::Prompt, Expr::value(Vec::<u8>::new()))
            .exec(&write.transaction)
            .await?;
        // The node may have got it just before the link broke.
        let withdraw = Command::Withdraw { thread: thread.id.parse()?, turn: id };
        write.enqueue(format!("withdraw {id}"), &thread.node, &withdraw).await?;
        write.refresh_status(chat.no).await?;
        write.commit().await.map(|()| true)
    }
}
