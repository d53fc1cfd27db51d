//! Labels. Their agent's node keeps them; here they are joined by name across agents.

use std::collections::HashMap;

use model::{
    error::AppError,
    ids::{AgentId, ChatId, LabelId},
    label::{Label, LabelLook, joined},
    link::{LabelRequest, Request},
};

use crate::{Hub, Result, Viewer, db::chat, links::content_of, roster::labels_in};

impl Hub {
    /// One for each name.
    pub async fn labels(&self, viewer: &Viewer) -> Result<Vec<Label>> {
        Ok(joined(self.agent_names(viewer).await?.into_iter().flat_map(|agent| agent.labels)))
    }

    /// Of the labels in a chat's `labels` column, those whose agent the viewer owns or shares.
    pub(crate) fn labels_seen_by(&self, viewer: &Viewer, column: Option<&str>) -> Result<Vec<Label>> {
        let mut labels = labels_in(column)?;
        if !viewer.reach.is_alone {
            let is_had = |(_, agent): (_, AgentId)| viewer.reach.has_agent(&agent.to_string());
            labels.retain(|label| self.agents.agent_with(label.id).is_some_and(is_had));
        }
        Ok(labels)
    }

    pub(crate) async fn labels_called(&self, viewer: &Viewer, name_or_id: &str) -> Result<Vec<Label>> {
        let all = self.agent_names(viewer).await?.into_iter().flat_map(|agent| agent.labels);
        Ok(all.filter(|label| is_called(label, name_or_id)).collect())
    }

    /// Adds a label to the agent's set, or changes the one with this id.
    pub async fn put_label(
        &self,
        viewer: &Viewer,
        agent: AgentId,
        id: Option<LabelId>,
        look: LabelLook,
    ) -> Result<Label> {
        Ok(content_of!(
            self.ask_node_of(viewer, agent, Request::Labels(agent, LabelRequest::Put(id, look))).await?,
            Label
        ))
    }

    pub async fn remove_label(&self, viewer: &Viewer, agent: AgentId, id: LabelId) -> Result<()> {
        self.ask_node_of(viewer, agent, Request::Labels(agent, LabelRequest::Remove(id))).await.map(drop)
    }

    pub(crate) async fn assign_label(&self, viewer: &Viewer, chats: &[chat::Model], name_or_id: &str) -> Result<()> {
        let known = self.labels_called(viewer, name_or_id).await?.into_iter().next();
        if known.is_none() && name_or_id.parse::<LabelId>().is_ok() {
            return Err(AppError::NotFound.into());
        }
        let look = known.map_or(LabelLook { name: name_or_id.to_owned(), ..LabelLook::default() }, |label| label.look);
        let mut by_agent: HashMap<AgentId, Vec<ChatId>> = HashMap::new();
        for chat in chats {
            if !self.labels_seen_by(viewer, chat.labels.as_deref())?.iter().any(|label| label.look.is_named(&look.name))
            {
                by_agent.entry(chat.agent.parse()?).or_default().push(chat.id.parse()?);
            }
        }
        for (agent, chats) in by_agent {
            let (node, name) = self.agents.get(agent).ok_or(AppError::NotFound)?;
            if self.is_guest(viewer, agent) && !name.labels.iter().any(|label| label.look.is_named(&look.name)) {
                return Err(AppError::OwnerOnly.into());
            }
            self.links.request(node, Request::Labels(agent, LabelRequest::Assign(look.clone(), chats))).await?;
        }
        Ok(())
    }

    pub(crate) async fn unassign_label(&self, viewer: &Viewer, chats: &[chat::Model], name_or_id: &str) -> Result<()> {
        let mut by_label: HashMap<LabelId, Vec<ChatId>> = HashMap::new();
        for chat in chats {
            let labels = self.labels_seen_by(viewer, chat.labels.as_deref())?;
            for label in labels.iter().filter(|label| is_called(label, name_or_id)) {
                by_label.entry(label.id).or_default().push(chat.id.parse()?);
            }
        }
        for (label, chats) in by_label {
            let Some((node, agent)) = self.agents.agent_with(label) else { continue };
            self.links.request(node, Request::Labels(agent, LabelRequest::Unassign(label, chats))).await?;
        }
        Ok(())
    }
}

fn is_called(label: &Label, name_or_id: &str) -> bool {
    label.look.is_named(name_or_id) || name_or_id.parse() == Ok(label.id)
}
