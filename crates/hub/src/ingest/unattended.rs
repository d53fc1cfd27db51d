//! Chats and turns that a node began by itself. They belong to the node's owner.

use model::{
    chat::{ChatKind, Status, TurnState},
    ids::{ThreadId, TurnId},
    link::Beginning,
    transcript::TitleSource,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};

use super::Ingest;
use crate::{
    Result,
    db::{chat, outbox, storable, turn},
};

impl Ingest<'_> {
    pub async fn begin_chat(&mut self, thread: ThreadId, beginning: Beginning) -> Result<()> {
        let Beginning { agent, title, folder, choices, time } = beginning;
        let namesake = chat::Entity::find().filter(chat::Column::Id.eq(thread.to_string()));
        if self.hub.agents.get(agent).is_none_or(|(node, _)| node.to_string() != self.node.id)
            || self.threads.contains_key(&thread)
            || namesake.one(&self.write.transaction).await?.is_some()
        {
            return Ok(());
        }
        let mut chat = chat::Model {
            id: thread.to_string(),
            owner: self.node.owner,
            kind: ChatKind::Main.as_str().into(),
            open_since: self.write.revision,
            title: storable(&title),
            // The runtime's own title would not keep to the agent's length.
            title_source: TitleSource::NamedHere.as_str().into(),
            folder: Some(storable(&folder)),
            status: Status::Idle.as_str().into(),
            created_at: time,
            updated_at: time,
            leg: -1,
            ..chat::Model::default()
        };
        chat.set_choices(choices);
        let no = self.write.add_chat(chat).await?;
        let row = self.write.begin_leg(no, thread, &self.node.id, &agent.to_string()).await?;
        self.write.kit_for(&row).await?;
        self.threads.insert(thread, row);
        Ok(())
    }

    /// A turn that an agent began by itself goes on with the work of the last prompt, and counts as its sender's.
    pub async fn add_agents_turn(&mut self, chat: i64, id: TurnId) -> Result<()> {
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat));
        let last = turns.order_by_desc(turn::Column::No).one(&self.write.transaction).await?;
        let Some(last) = last else { return Ok(()) };
        self.add_delivered_turn(chat, id, last.sender, String::new()).await.map(drop)
    }

    pub async fn add_own_turn(&mut self, chat: i64, id: TurnId, text: String, unattended: bool) -> Result<()> {
        if self.add_delivered_turn(chat, id, self.node.owner, text).await? {
            self.write.count_hops_anew(chat, unattended).await?;
        }
        Ok(())
    }

    /// As if its prompt had been delivered, so that it is recalled like any other if the node loses it.
    /// Gives false for a turn that is known.
    async fn add_delivered_turn(&mut self, chat: i64, id: TurnId, sender: i64, text: String) -> Result<bool> {
        let delivered = outbox::Model { no: 0, id: format!("prompt {id}"), node: self.node.id.clone(), command: None };
        if self.write.was_enqueued(&delivered.id).await? {
            return Ok(false);
        }
        self.write.insert::<outbox::Entity>([delivered]).await?;
        let state = TurnState::Queued.as_str().into();
        let turn =
            turn::Model { no: 0, id: id.to_string(), chat, sender, prompt: text.into_bytes(), state, card: None };
        self.write.insert::<turn::Entity>([turn]).await?;
        self.write.refresh_status(chat).await.map(|()| true)
    }
}
