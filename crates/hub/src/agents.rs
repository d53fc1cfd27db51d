//! Agents and nodes. An agent's data lives on its node; the hub relays it, and keeps only the names.

use std::{collections::HashSet, time::Duration};

use model::{
    agent::{Agent, AgentName, AgentPatch, AgentSettings, IndexStatus, Node, Project, Readiness, Runtime},
    chat::{ChatFilter, ChatKind},
    choice::Offer,
    error::AppError,
    ids::{AgentId, NodeId, RuleId},
    link::{Request, Response},
    provider::{ProviderReport, ProviderTest},
    sharing::{Access, Share},
};
use sea_orm::{ColumnTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::{Hub, Result, Viewer, db::chat, links::content_of, locked};

const LISTING_LIMIT: Duration = Duration::from_secs(5);

impl Hub {
    /// What the list needs of the viewer's agents, removed ones too, without asking their nodes.
    pub async fn agent_names(&self, viewer: &Viewer) -> Result<Vec<AgentName>> {
        let all = self.nodes(viewer).await?.into_iter().flat_map(|node| self.agents.on(node.id));
        Ok(all.filter(|agent| self.access_to(viewer, agent.id).is_some()).collect())
    }

    pub async fn agents(&self, viewer: &Viewer) -> Result<Vec<Agent>> {
        let nodes = self.nodes(viewer).await?;
        let found = futures::future::try_join_all(nodes.iter().map(|node| self.agents_on(viewer, node))).await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn agents_on(&self, viewer: &Viewer, node: &Node) -> Result<Vec<Agent>> {
        let mut names = self.agents.on(node.id);
        names.retain(|name| !name.removed && self.access_to(viewer, name.id).is_some());
        if names.is_empty() && !node.own {
            return Ok(Vec::new());
        }
        // One machine that has stopped answering must not hold up the list of all.
        let limit = if node.local { Duration::MAX } else { LISTING_LIMIT };
        let found = match tokio::time::timeout(limit, self.ask(node.id, Request::Agents)).await {
            Ok(Ok(Response::Agents(found))) => found,
            _ => names.into_iter().map(|name| offline(node.id, name)).collect(),
        };
        let mut agents = Vec::new();
        for mut agent in found {
            let is_its_own = self.agents.get(agent.id).is_some_and(|(holder, name)| holder == node.id && !name.removed);
            let Some(access) = self.access_to(viewer, agent.id).filter(|_| is_its_own) else { continue };
            if access == Access::Own {
                agent.shares = self.shares(viewer, agent.id).await?;
                agent.shared = agent.shares.contains(&Share { user: None, level: Access::Prompt });
            } else {
                (agent.instructions, agent.history_folder, agent.command, agent.provider) = Default::default();
                (agent.rules, agent.env_names, agent.mcp_server_names, agent.shares) = Default::default();
                agent.grants = Default::default();
                agent.belongings = Default::default();
            }
            agents.push(Agent { node_id: node.id, node_name: node.name.clone(), access, ..agent });
        }
        Ok(agents)
    }

    pub async fn agent(&self, viewer: &Viewer, id: AgentId) -> Result<Agent> {
        let holder = self.node_of(viewer, id, Access::Read)?;
        let node = self.nodes(viewer).await?.into_iter().find(|node| node.id == holder).ok_or(AppError::NotFound)?;
        Ok(self.agents_on(viewer, &node).await?.into_iter().find(|agent| agent.id == id).ok_or(AppError::NotFound)?)
    }

    /// On the embedded node, unless another is named.
    pub async fn create_agent(&self, viewer: &Viewer, node: Option<NodeId>, settings: AgentSettings) -> Result<Agent> {
        let created = self.ask(self.own_node(viewer, node).await?, Request::CreateAgent(Box::new(settings))).await?;
        self.agent(viewer, content_of!(created, Agents).pop().ok_or(AppError::Internal)?.id).await
    }

    pub async fn change_agent(&self, viewer: &Viewer, id: AgentId, patch: AgentPatch) -> Result<Agent> {
        self.ask_node_of(viewer, id, Request::ChangeAgent(id, Box::new(patch))).await?;
        self.agent(viewer, id).await
    }

    /// Its chats stay.
    pub async fn remove_agent(&self, viewer: &Viewer, id: AgentId) -> Result<()> {
        self.ask_node_of(viewer, id, Request::RemoveAgent(id)).await.map(drop)
    }

    /// The folders of the history that are no agent's own, the most recent first.
    pub async fn unclaimed_projects(&self, viewer: &Viewer) -> Result<Vec<Project>> {
        let main = self.matching(viewer, &ChatFilter { kind: Some(ChatKind::Main), ..ChatFilter::default() }).await?;
        let groups = main
            .filter(chat::Column::Folder.is_not_null())
            .select_only()
            .columns([chat::Column::Folder, chat::Column::Agent]);
        let groups = groups
            .column_as(chat::Column::No.count(), "chats")
            .group_by(chat::Column::Folder)
            .group_by(chat::Column::Agent);
        let groups: Vec<(String, String, i64)> =
            groups.order_by_desc(chat::Column::UpdatedAt.max()).into_tuple().all(&self.db.pool).await?;
        let claimed: HashSet<_> =
            self.agents(viewer).await?.into_iter().filter_map(|it| Some((it.node_id, it.folder?))).collect();
        let mut projects: Vec<(Project, u64)> = Vec::new();
        for (folder, agent, chats) in groups {
            let Some((node_id, AgentName { runtime, .. })) = self.agents.get(agent.parse()?) else { continue };
            // These two runtimes need more than a folder to run.
            if !viewer.reach.own_nodes.contains(&node_id)
                || matches!(runtime, Runtime::Acp | Runtime::Builtin)
                || claimed.contains(&(node_id, folder.clone()))
            {
                continue;
            }
            let chats = chats.cast_unsigned();
            match projects.iter_mut().find(|(known, _)| known.node_id == node_id && known.folder == folder) {
                Some((known, most)) => {
                    known.chats += chats;
                    if chats > *most {
                        (known.runtime, *most) = (runtime, chats);
                    }
                }
                None => projects.push((Project { folder, node_id, runtime, chats }, chats)),
            }
        }
        Ok(projects.into_iter().map(|(project, _)| project).collect())
    }

    pub async fn test_provider(&self, viewer: &Viewer, test: ProviderTest) -> Result<ProviderReport> {
        let node = match test.agent_id {
            Some(agent) => self.node_of(viewer, agent, Access::Own)?,
            None => self.own_node(viewer, test.node_id).await?,
        };
        Ok(content_of!(self.links.request(node, Request::TestProvider(Box::new(test))).await?, Provider))
    }

    /// What can be chosen for a chat of the agent in that folder. Unless told to `wait`, it gives what is known by now.
    pub async fn offer(&self, viewer: &Viewer, agent: AgentId, folder: Option<String>, wait: bool) -> Result<Offer> {
        let node = self.node_of(viewer, agent, Access::Prompt)?;
        let folder =
            if self.is_guest(viewer, agent) { self.resolve_folder(viewer, agent, folder).await.ok() } else { folder };
        Ok(*content_of!(self.ask(node, Request::Offer { agent, folder, wait }).await?, Offer))
    }

    /// The folder in which a new chat of the agent would run, if it exists on the agent's machine.
    pub async fn resolve_folder(&self, viewer: &Viewer, agent: AgentId, folder: Option<String>) -> Result<String> {
        let request = Request::ResolveFolder { agent, folder, is_guest: self.is_guest(viewer, agent) };
        Ok(content_of!(self.ask(self.node_of(viewer, agent, Access::Prompt)?, request).await?, Text))
    }

    pub(crate) fn is_guest(&self, viewer: &Viewer, agent: AgentId) -> bool {
        self.access_to(viewer, agent) != Some(Access::Own)
    }

    pub async fn find_files(
        &self,
        viewer: &Viewer,
        agent: AgentId,
        folder: Option<String>,
        words: String,
    ) -> Result<Vec<String>> {
        let request =
            Request::FindFiles { agent, folder: Some(self.resolve_folder(viewer, agent, folder).await?), words };
        Ok(content_of!(self.ask(self.node_of(viewer, agent, Access::Prompt)?, request).await?, Paths))
    }

    pub async fn install_adapter(&self, viewer: &Viewer, agent: AgentId) -> Result<()> {
        self.ask_node_of(viewer, agent, Request::InstallAdapter(agent)).await.map(drop)
    }

    pub async fn revoke_rule(&self, viewer: &Viewer, agent: AgentId, rule: RuleId) -> Result<()> {
        self.ask_node_of(viewer, agent, Request::RevokeRule(agent, rule)).await.map(drop)
    }

    /// For what only the agent's owner may do.
    pub(crate) async fn ask_node_of(&self, viewer: &Viewer, agent: AgentId, request: Request) -> Result<Response> {
        self.ask(self.node_of(viewer, agent, Access::Own)?, request).await
    }

    /// Unless one is named, the embedded one, or else the viewer's only one.
    async fn own_node(&self, viewer: &Viewer, id: Option<NodeId>) -> Result<NodeId> {
        let mut nodes = self.nodes(viewer).await?;
        nodes.retain(|node| node.own && !node.revoked && id.is_none_or(|id| node.id == id));
        let only = nodes.first().filter(|_| nodes.len() == 1);
        match nodes.iter().find(|node| node.local && node.online).or(only) {
            Some(node) => Ok(node.id),
            None if nodes.is_empty() => Err(AppError::NotFound.into()),
            None => Err(AppError::Invalid("you have several machines; name one with `node_id`".into()).into()),
        }
    }

    pub async fn status(&self, viewer: &Viewer) -> Result<IndexStatus> {
        let links: Vec<_> = viewer.reach.own_nodes.iter().filter_map(|node| self.links.get(*node)).collect();
        Ok(self.status_of(&links))
    }

    /// For the command line, which is no viewer.
    pub fn operator_status(&self) -> IndexStatus {
        self.status_of(&self.links.all())
    }

    fn status_of(&self, links: &[std::sync::Arc<crate::links::Link>]) -> IndexStatus {
        let indexing = self.links.is_awaiting_local() || !self.search.has_caught_up();
        let mut status = IndexStatus { indexing, ..IndexStatus::default() };
        for link in links {
            status.indexing |= locked(&link.caught_up_at).is_none_or(|revision| revision > self.search.revision());
            let node = locked(&link.status);
            status.read += node.read;
            status.total += node.total;
            status.unread.extend(node.unread.iter().cloned());
        }
        status
    }
}

fn offline(node_id: NodeId, AgentName { id, name, slug, runtime, labels, .. }: AgentName) -> Agent {
    Agent {
        id,
        node_id,
        name,
        slug,
        runtime,
        readiness: Readiness::Offline,
        folder: None,
        model: None,
        instructions: None,
        permissions: Default::default(),
        history_folder: None,
        rules: Vec::new(),
        command: None,
        env_names: Vec::new(),
        provider: None,
        mcp_server_names: Vec::new(),
        node_name: String::new(),
        access: Access::Read,
        shared: false,
        shares: Vec::new(),
        no_private_chats: None,
        grants: Default::default(),
        belongings: Default::default(),
        sandbox_obstacle: None,
        labels,
    }
}
