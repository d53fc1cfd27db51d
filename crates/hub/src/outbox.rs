//! Commands for nodes. Each is stored before it is acknowledged, and sent in order until its node has taken it.

use std::time::Duration;

use model::{
    alert::AlertKind,
    chat::TurnState,
    entry::{Body, Entry, Failure, FailureKind, Message, Role},
    error::AppError,
    ids::{EntryId, NodeId},
    link::{Attachment, Command, Layer, Request},
    transcript::{Order, Placed},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, sea_query::Expr};

use crate::{
    Admission, Error, Hub, Result,
    chats::thread_of,
    db::{DELETED, Write, effect::EffectWait, outbox, turn},
    entries::before,
    ingest::entries::Changes,
    links::{Link, Links},
    locked, now,
};

/// A command that its node has refused this often is set aside, so that those behind it go on.
const MAX_TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// While it lives, nobody else sends a command of the same id ahead of the outbox.
struct Hurried<'a> {
    links: &'a Links,
    id: &'a str,
}

impl Drop for Hurried<'_> {
    fn drop(&mut self) {
        locked(&self.links.hurried).remove(self.id);
    }
}

impl Write<'_> {
    pub async fn was_enqueued(&self, id: &str) -> Result<bool> {
        let known = outbox::Entity::find().filter(outbox::Column::Id.eq(id)).select_only().column(outbox::Column::No);
        Ok(known.into_tuple::<i64>().one(&self.transaction).await?.is_some())
    }

    /// Returns false, adding nothing, if a command with this id was ever added.
    pub async fn enqueue(&self, id: String, node: &str, command: &Command) -> Result<bool> {
        if self.was_enqueued(&id).await? {
            return Ok(false);
        }
        let row = outbox::Model { no: 0, id, node: node.to_owned(), command: Some(rmp_serde::to_vec(command)?) };
        self.insert::<outbox::Entity>([row]).await?;
        Ok(true)
    }

    /// Ends a turn whose prompt its node would not take. The prompt stays in the chat, so that it can be tried again.
    async fn fail_undelivered(&mut self, hub: &Hub, id: &str, files: &[Attachment], reason: &AppError) -> Result<()> {
        let found = turn::Entity::find().filter(turn::Column::Id.eq(id)).one(&self.transaction).await?;
        let Some(mut turn) = found.filter(|turn| turn.state == TurnState::Queued.as_str()) else { return Ok(()) };
        let chat = turn.chat;
        let text = String::from_utf8(std::mem::take(&mut turn.prompt))?;
        turn.state = TurnState::Failed.as_str().into();
        self.save::<turn::Entity>(turn).await?;
        self.drop_uploads(id.parse()?).await?;
        if self.chat(chat).await?.kind == DELETED {
            return Ok(());
        }
        let thread = thread_of(&self.transaction, chat).await?;
        let last = before(chat, None).one(&self.transaction).await?.map(|row| row.order());
        let last = last
            .filter(|order| order.leg() == thread.leg)
            .map_or(Order::before_line(0, 0), |it| it.in_leg(-thread.leg));
        let prompt = Message::from(text).with_attachments(files);
        let failure = Failure { kind: FailureKind::Undelivered, detail: reason.to_string() };
        let bodies = [("prompt", Role::User, Body::Prompt(prompt)), ("ending", Role::Agent, Body::Error(failure))];
        let mut puts = Vec::new();
        for ((key, role, body), step) in bodies.into_iter().zip(1..) {
            let entry = Entry::new(EntryId::in_turn(thread.id.parse()?, id.parse()?, key), role, Some(now()), body);
            puts.push(Placed { order: Order { tie: last.tie + step, ..last }, entry });
        }
        self.change_entries(&thread, Layer::Journal, Changes { puts, ..Changes::default() }).await?;
        self.happened.insert(chat, AlertKind::Failed);
        self.refresh_status(chat).await?;
        if self.chat(chat).await?.control.is_some() {
            self.go_on(hub, chat, TurnState::Failed).await?;
        }
        Ok(())
    }
}

impl Hub {
    /// For Stop and answers, which wait neither behind other commands nor for the database. The command is sent first,
    /// and then stored as any other, in case it got lost or came too early. Returns false if its id was used before.
    pub(crate) async fn command_at_once(&self, node: &str, id: String, command: Command) -> Result<bool> {
        if !locked(&self.links.hurried).insert(id.clone()) {
            return Ok(false);
        }
        let _hurried = Hurried { links: &self.links, id: &id };
        if outbox::Entity::find().filter(outbox::Column::Id.eq(&id)).one(&self.db.pool).await?.is_some() {
            return Ok(false);
        }
        if let Some(link) = self.links.get(node.parse()?) {
            let request = Request::Command(command.clone());
            tokio::spawn(async move { link.request(request).await });
        }
        let write = self.db.write().await?;
        let is_new = write.enqueue(id.clone(), node, &command).await?;
        write.commit().await?;
        self.links.deliver_outbox(node.parse()?);
        Ok(is_new)
    }

    /// Waits a little for the node to take a command, if it is online. The command holds either way.
    pub(crate) async fn delivered(&self, node: NodeId, command: &str) -> Result<()> {
        self.links.deliver_outbox(node);
        let mut wait = EffectWait::begin(self.db.changes());
        let waiting =
            outbox::Entity::find().filter(outbox::Column::Id.eq(command)).filter(outbox::Column::Command.is_not_null());
        while self.links.get(node).is_some()
            && waiting.clone().one(&self.db.pool).await?.is_some()
            && wait.next_change().await
        {}
        Ok(())
    }

    /// For as long as the link lasts.
    pub(crate) async fn deliver(&self, admission: &Admission, link: &Link) -> Result<()> {
        let node = &link.node;
        for command in self.recalls(&node.id).await? {
            match link.request(Request::Command(command)).await {
                Err(Error(AppError::NodeOffline)) => return Err(AppError::NodeOffline.into()),
                Err(Error(error)) => tracing::error!(node = node.id, "an open turn was not confirmed: {error}"),
                Ok(_) => {}
            }
        }
        // Shares may have ended while it was away. If a job will not stop, the outbox must go on all the same.
        let _ = self.end_jobs_without_access(link).await;
        let mut tries = 0;
        loop {
            self.confirm_admission(admission).await?;
            self.tell_policy(link).await?;
            let waiting = outbox::Entity::find().filter(outbox::Column::Node.eq(&node.id));
            let waiting = waiting.filter(outbox::Column::Command.is_not_null()).order_by_asc(outbox::Column::No);
            let Some(row) = waiting.one(&self.db.pool).await? else {
                // Neither a caller that hung up during its commit nor `user add` says what it did.
                let pause = Duration::from_secs(if node.local { 3 } else { 10 });
                let _ = tokio::time::timeout(pause, link.outbox_filled.notified()).await;
                continue;
            };
            let answer = match rmp_serde::from_slice(row.command.as_deref().unwrap_or_default()) {
                Ok(command) => link.request(Request::Command(command)).await.map(drop),
                Err(error) => Err(error.into()),
            };
            let refusal = answer.err().map(AppError::from);
            // A full disk is no fault of this command, and would refuse the next one too.
            tries += u32::from(refusal != Some(AppError::DiskFull));
            if refusal.is_some() && tries < MAX_TRIES {
                tokio::time::sleep(FIRST_PAUSE * (1 << tries)).await;
                continue;
            }
            tries = 0;
            self.close_command(&row, refusal).await?;
        }
    }

    /// Its node has taken it, or will not.
    async fn close_command(&self, row: &outbox::Model, refusal: Option<AppError>) -> Result<()> {
        let mut write = self.db.write().await?;
        // Meanwhile the hub may have taken it back for another agent.
        let closed = outbox::Entity::update_many().filter(outbox::Column::No.eq(row.no));
        let closed = closed.filter(outbox::Column::Node.eq(&row.node));
        let closed =
            closed.col_expr(outbox::Column::Command, Expr::value(None::<Vec<u8>>)).exec(&write.transaction).await?;
        let Some(refusal) = refusal.filter(|_| closed.rows_affected > 0) else { return write.commit().await };
        tracing::error!(node = row.node, "the command `{}` is set aside: {refusal}", row.id);
        if let Some(turn) = row.id.strip_prefix("prompt ") {
            let files = match rmp_serde::from_slice(row.command.as_deref().unwrap_or_default()) {
                Ok(Command::Prompt { attachments, .. }) => attachments,
                _ => Vec::new(),
            };
            write.fail_undelivered(self, turn, &files, &refusal).await?;
        }
        write.commit().await?;
        self.links.deliver_all();
        Ok(())
    }
}
