//! Agents' queues. They are on the nodes, and only an agent's owner is passed on to one.

use model::{
    ids::AgentId,
    link::Request,
    queue::{Queue, QueueLoad, QueueRequest},
};

use crate::{Hub, Result, Viewer, db::effect::EffectWait, links::content_of, locked};

impl Hub {
    pub async fn use_queue(&self, viewer: &Viewer, agent: AgentId, request: QueueRequest) -> Result<Queue> {
        let queue = content_of!(self.ask_node_of(viewer, agent, Request::Queue(agent, request)).await?, Queue);
        // The node's journal brings the chat, and a caller may open it at once.
        let mut wait = EffectWait::begin(self.db.changes());
        while let Some(chat) = queue.started
            && self.visible_chat(viewer, chat).await.is_err()
            && wait.next_change().await
        {}
        Ok(*queue)
    }

    /// The paths that a commit before sending would take now.
    pub async fn uncommitted(&self, viewer: &Viewer, agent: AgentId) -> Result<Vec<String>> {
        Ok(content_of!(self.ask_node_of(viewer, agent, Request::Uncommitted(agent)).await?, Paths))
    }

    /// Of the viewer's own agents that are online.
    pub fn queue_loads(&self, viewer: &Viewer) -> Vec<QueueLoad> {
        let mut loads = Vec::new();
        for (node, link) in viewer.reach.own_nodes.iter().filter_map(|node| Some((*node, self.links.get(*node)?))) {
            let is_its_own = |load: &&QueueLoad| self.agents.get(load.agent).is_some_and(|(holder, _)| holder == node);
            loads.extend(locked(&link.status).queues.iter().filter(is_its_own).cloned());
        }
        loads
    }

    /// With the agents' names.
    pub fn queues_in_need(&self, viewer: &Viewer) -> Vec<(AgentId, String)> {
        let in_need = self.queue_loads(viewer).into_iter().filter(|load| load.needs_person);
        in_need.filter_map(|load| Some((load.agent, self.agents.get(load.agent)?.1.name))).collect()
    }
}
