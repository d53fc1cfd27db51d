//! What a node may ask of the hub.

use futures::{StreamExt, TryStreamExt, stream};
use model::{
    bot::Told,
    chat::{ChatKind, Status, TurnState},
    error::AppError,
    ids::{ThreadId, TurnId},
    link::{Finding, Finished, Inquiry, Settlement, ToNode},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use tokio::sync::mpsc;

use crate::{
    Hub, Result,
    access::Sight,
    db::{DELETED, chat, node, thread, turn},
    links::Link,
};

impl Hub {
    async fn find_out(&self, node: &node::Model, inquiry: Inquiry) -> Result<Finding> {
        match inquiry {
            Inquiry::LastFinished(top) => self.last_finished(node, &top).await,
            Inquiry::Settled(thread, turn) => self.settled(node, thread, turn).await.map(Finding::Settled),
            Inquiry::Relay(relay) => self.relay(node, relay).await.map(Finding::News),
            Inquiry::StopSubagent(thread) => {
                let chat = self.begun_by(node, thread).await?.ok_or(AppError::NotFound)?;
                if chat.control()?.is_some_and(|control| control.unattended && control.holder.is_some()) {
                    self.stop_chat(chat).await?;
                }
                Ok(Finding::Settled(None))
            }
            Inquiry::Tool(used) => {
                Ok(Finding::Tool(self.use_tool(node, used).await.map_err(|error| error.0.to_string())))
            }
        }
    }

    /// Side by side, since a Call waits for its sub-agent, which may be on the same node.
    pub(crate) async fn answer_inquiries(
        &self,
        link: &Link,
        mut inquiries: mpsc::Receiver<(u64, Inquiry)>,
    ) -> Result<()> {
        let answer = |(id, inquiry)| async move {
            let result = Box::pin(self.find_out(&link.node, inquiry)).await.map_err(AppError::from);
            link.send(&ToNode::Finding { id, result }).await
        };
        stream::poll_fn(|context| inquiries.poll_recv(context)).map(Ok).try_for_each_concurrent(None, answer).await
    }

    /// Such a chat has the id of its first thread.
    async fn begun_by(&self, node: &node::Model, first: ThreadId) -> Result<Option<chat::Model>> {
        let own = thread::Entity::find()
            .filter(thread::Column::Node.eq(&node.id))
            .filter(thread::Column::Id.eq(first.to_string()));
        let chats = chat::Entity::find()
            .filter(chat::Column::No.in_subquery(own.select_only().column(thread::Column::Chat).into_query()));
        Ok(chats.filter(chat::Column::Id.eq(first.to_string())).one(&self.db.pool).await?)
    }

    async fn settled(&self, node: &node::Model, first: ThreadId, id: TurnId) -> Result<Option<Settlement>> {
        let Some(chat) = self.begun_by(node, first).await? else { return Ok(None) };
        if chat.kind == DELETED {
            return Ok(Some(Settlement::default()));
        }
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat.no)).order_by_asc(turn::Column::No);
        let (mut ids, mut states) = (Vec::new(), Vec::<TurnState>::new());
        for turn in turns.all(&self.db.pool).await? {
            if turn.id == id.to_string() || (!ids.is_empty() && turn.card.is_some()) {
                ids.push(turn.id.parse()?);
                states.push(turn.state.parse()?);
            }
        }
        if ids.is_empty() || !states.iter().all(|state| state.is_over()) {
            return Ok(None);
        }
        let reply = |told| if let Told::Reply { text, .. } = told { Some(text) } else { None };
        let told = self.told_in(&chat, &Sight::of_owner(&self.db.pool, &chat).await?, &ids).await?;
        let last_reply = told.into_iter().filter_map(reply).next_back().unwrap_or_default();
        Ok(Some(Settlement { was_stopped: states.last() == Some(&TurnState::Stopped), last_reply }))
    }

    async fn last_finished(&self, node: &node::Model, top: &str) -> Result<Finding> {
        let owner = self.as_user(node.owner).await?;
        let on_node = self.agents.on(node.id.parse()?).into_iter().map(|agent| agent.id.to_string());
        let finished = chat::Entity::find()
            .filter(chat::Column::Agent.is_in(on_node))
            .filter(chat::Column::Kind.eq(ChatKind::Main.as_str()))
            .filter(chat::Column::Status.is_in([Status::Idle, Status::Failed].map(Status::as_str)))
            .filter(chat::Column::Worktree.is_null())
            .filter(chat::Column::Folder.is_not_null());
        let folders = finished.clone().select_only().column(chat::Column::Folder).distinct().into_tuple::<String>();
        let mut folders = folders.all(&self.db.pool).await?;
        folders.retain(|folder| std::path::Path::new(folder).starts_with(top));
        let latest = finished.filter(chat::Column::Folder.is_in(folders)).order_by_desc(chat::Column::UpdatedAt);
        let Some(chat) = latest.one(&self.db.pool).await? else { return Ok(Finding::Finished(None)) };
        let time = chat.updated_at;
        let link = self.link_to(&owner, chat).await?;
        Ok(Finding::Finished(Some(Finished { chat: link.id, title: link.title, time })))
    }
}
