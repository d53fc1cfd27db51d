//! Deleting a chat erases its text here and on its node. Its usage stays with its project and labels, on a tombstone.

use model::{
    chat::{ChatKind, Status, TurnState},
    error::AppError,
    ids::ChatId,
    link::Command,
    transcript::CursorHeader,
    workspace::WorkspaceRequest,
};
use sea_orm::{ColumnTrait, EntityTrait, ExprTrait, QueryFilter, QuerySelect, QueryTrait, sea_query::Expr};
use serde::de::IgnoredAny;

use crate::{
    Hub, Result,
    chats::{children_of, open_turns},
    db::{DELETED, Write, blob, chat, entry, outbox, raw_block, thread, turn},
    workspace::sharing_workspace,
};

impl Hub {
    /// With their sub-agents' chats. A turn that runs is stopped.
    pub(crate) async fn delete(&self, chats: &[chat::Model]) -> Result<()> {
        let mut abandoned = Vec::new();
        for chat in chats {
            let others = sharing_workspace(chat).all(&self.db.pool).await?;
            if others.iter().all(|other| chats.iter().any(|chat| chat.no == other.no)) {
                abandoned.push(chat);
            }
        }
        let with_worktree = || abandoned.iter().filter(|chat| chat.worktree.is_some());
        // All are looked at first, so that a refusal leaves every chat as it was.
        for chat in with_worktree() {
            if chat.in_terminal || !open_turns(&self.db.pool, chat.no).await?.is_empty() {
                return Err(AppError::Busy.into());
            }
            match self.changes_in(chat).await {
                Ok(changes) => changes.worktree.map_or(Ok(()), |it| it.check_removable())?,
                Err(crate::Error(AppError::NoSuchFolder(_))) => {}
                Err(error) => return Err(error),
            }
        }
        for chat in with_worktree() {
            self.ask_workspace(chat, WorkspaceRequest::RemoveWorktree { force: false }).await?;
        }
        let mut write = self.db.write().await?;
        let mut doomed: Vec<i64> = chats.iter().map(|chat| chat.no).collect();
        while let Some(no) = doomed.pop() {
            if write.chat(no).await?.kind != DELETED {
                let children = children_of(no).select_only().column(thread::Column::Chat).into_tuple::<i64>();
                doomed.extend(children.all(&write.transaction).await?);
                write.tell_nodes_to_forget(no, abandoned.iter().any(|chat| chat.no == no)).await?;
                write.erase(no).await?;
            }
        }
        write.commit().await?;
        self.links.deliver_all();
        self.search.hurry();
        Ok(migrations::drop_old_pages(&self.db.pool).await?)
    }
}

impl Write<'_> {
    async fn tell_nodes_to_forget(&mut self, chat: i64, ends_workspace: bool) -> Result<()> {
        // A prompt that is still on its way must not start a turn.
        for (turn, _) in open_turns(&self.transaction, chat).await? {
            let waiting = outbox::Entity::update_many().filter(outbox::Column::Id.eq(format!("prompt {}", turn.id)));
            waiting.col_expr(outbox::Column::Command, Expr::value(None::<Vec<u8>>)).exec(&self.transaction).await?;
        }
        let unstarted =
            TurnState::ALL.iter().filter(|it| it.is_queued() || **it == TurnState::Withdrawn).map(|it| it.as_str());
        let unstarted =
            turn::Entity::find().filter(turn::Column::Chat.eq(chat)).filter(turn::Column::State.is_in(unstarted));
        for turn in unstarted.all(&self.transaction).await? {
            self.drop_uploads(turn.id.parse()?).await?;
        }
        let row = self.chat(chat).await?;
        // A Call's chat has a workspace of its own.
        let ends_workspace = ends_workspace || (row.kind == ChatKind::Subagent.as_str() && row.control.is_some());
        let workspace = ends_workspace.then(|| row.workspace.as_ref().unwrap_or(&row.id).parse()).transpose()?;
        // Relatives that were deleted before have left their attachments to this chat.
        let origin = workspace.map(|origin: ChatId| origin.to_string()).unwrap_or_default();
        let family = chat::Column::No.eq(chat).or(chat::Column::Id.eq(&origin)).or(chat::Column::Workspace.eq(&origin));
        let family = chat::Entity::find().filter(family).select_only().column(chat::Column::No).into_query();
        let threads = thread::Entity::find().filter(thread::Column::Chat.in_subquery(family));
        for thread in threads.all(&self.transaction).await? {
            self.enqueue(
                format!("forget {} {origin}", thread.id),
                &thread.node,
                &Command::Forget { thread: thread.id.parse()?, workspace },
            )
            .await?;
        }
        Ok(())
    }

    async fn erase(&mut self, no: i64) -> Result<()> {
        let (database, nothing) = (&self.transaction, || Expr::value(None::<Vec<u8>>));
        // The rows stay, under this revision, to tell the search index what has gone.
        let entries =
            entry::Entity::update_many().filter(entry::Column::Chat.eq(no)).col_expr(entry::Column::Body, nothing());
        entries.col_expr(entry::Column::Revision, Expr::value(self.revision)).exec(database).await?;
        let threads =
            thread::Entity::find().filter(thread::Column::Chat.eq(no)).select_only().column(thread::Column::No);
        raw_block::Entity::delete_many()
            .filter(raw_block::Column::Thread.in_subquery(threads.into_query()))
            .exec(database)
            .await?;
        for mut thread in thread::Entity::find().filter(thread::Column::Chat.eq(no)).all(database).await? {
            (thread.past, thread.cursor) = (None, thread.cursor.as_deref().and_then(textless));
            self.save::<thread::Entity>(thread).await?;
        }
        blob::Entity::delete_many().filter(blob::Column::Chat.eq(no)).exec(database).await?;
        turn::Entity::delete_many().filter(turn::Column::Chat.eq(no)).exec(database).await?;
        let row = self.chat(no).await?;
        (row.kind, row.status, row.title) = (DELETED.into(), Status::Idle.as_str().into(), String::new());
        (row.worktree, row.skill, row.control) = Default::default();
        let (id, original) = (row.id.clone(), row.forked_from.take());
        // The chats that link to it.
        let relatives = chat::Column::ForkedFrom.eq(&id).or(chat::Column::Id.eq(original.unwrap_or_default()));
        for relative in chat::Entity::find().filter(relatives).all(&self.transaction).await? {
            self.chat(relative.no).await?.forked_from.take_if(|original| *original == id);
        }
        Ok(())
    }
}

/// A parser's state can hold text, such as a to-do list. The header is enough to tell that nothing is new.
pub(crate) fn textless(cursor: &[u8]) -> Option<Vec<u8>> {
    let (header, IgnoredAny): (CursorHeader, _) = rmp_serde::from_slice(cursor).ok()?;
    rmp_serde::to_vec(&(header, ())).ok()
}
