//! Agents and nodes. An agent's data lives on its node; the hub relays it, and keeps only the names.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use model::{
    agent::{Agent, AgentName, AgentSettings, IndexStatus, Node, Readiness},
    error::AppError,
    ids::{AgentId, NodeId, RuleId},
    link::{Request, Response},
};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, sea_query::OnConflict};

use crate::{
    Hub, Result, Viewer,
    db::{Db, Write, agent, node},
    locked,
};

/// The `agents` table, in memory because every row of every list needs it.
pub struct Names {
    known: Mutex<HashMap<AgentId, (NodeId, AgentName)>>,
    /// Grows whenever a node says that something about its agents changed.
    version: AtomicU64,
}

impl Names {
    pub async fn load(db: &Db) -> Result<Self> {
        let mut known = HashMap::new();
        for row in agent::Entity::find().all(&db.pool).await? {
            let name = AgentName { id: row.id.parse()?, name: row.name, slug: row.slug, runtime: row.runtime.parse()? };
            known.insert(name.id, (row.node.parse()?, name));
        }
        Ok(Self { known: Mutex::new(known), version: AtomicU64::new(0) })
    }

    pub fn get(&self, id: AgentId) -> Option<(NodeId, AgentName)> {
        locked(&self.known).get(&id).cloned()
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// A node cannot rename another node's agent.
    pub async fn store(&self, write: &Write<'_>, node: NodeId, names: Vec<AgentName>) -> Result<()> {
        for name in names.into_iter().filter(|name| self.get(name.id).is_none_or(|(holder, _)| holder == node)) {
            let row = agent::Model {
                id: name.id.to_string(),
                node: node.to_string(),
                name: name.name.clone(),
                slug: name.slug.clone(),
                runtime: name.runtime.as_str().into(),
            };
            let known = OnConflict::column(agent::Column::Id)
                .update_columns([agent::Column::Name, agent::Column::Slug])
                .to_owned();
            agent::Entity::insert(row.into_active_model())
                .on_conflict(known)
                .exec_without_returning(&write.transaction)
                .await?;
            locked(&self.known).insert(name.id, (node, name));
        }
        self.version.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}

impl Hub {
    pub async fn nodes(&self, viewer: &Viewer) -> Result<Vec<Node>> {
        let rows = viewer.nodes().order_by_asc(node::Column::Id).all(&self.db.pool).await?;
        let node = |row: node::Model| {
            let id = row.id.parse()?;
            Ok(Node { id, name: row.name, online: self.links.get(id).is_some(), local: row.local })
        };
        rows.into_iter().map(node).collect()
    }

    /// What the list needs of the viewer's agents, without asking their nodes.
    pub async fn agent_names(&self, viewer: &Viewer) -> Result<Vec<AgentName>> {
        Ok(self.nodes(viewer).await?.iter().flat_map(|node| self.names_on(node.id)).collect())
    }

    fn names_on(&self, node: NodeId) -> Vec<AgentName> {
        let known = locked(&self.agents.known);
        let mut names: Vec<_> =
            known.values().filter(|(holder, _)| *holder == node).map(|(_, name)| name.clone()).collect();
        names.sort_by(|a, b| a.slug.cmp(&b.slug));
        names
    }

    pub async fn agents(&self, viewer: &Viewer) -> Result<Vec<Agent>> {
        let mut agents = Vec::new();
        for node in self.nodes(viewer).await? {
            match self.ask_for_agents(node.id, Request::Agents).await {
                Ok(found) => agents.extend(found),
                Err(_) => agents.extend(self.names_on(node.id).into_iter().map(|name| offline(node.id, name))),
            }
        }
        Ok(agents)
    }

    pub async fn agent(&self, viewer: &Viewer, id: AgentId) -> Result<Agent> {
        Ok(self.agents(viewer).await?.into_iter().find(|agent| agent.id == id).ok_or(AppError::NotFound)?)
    }

    /// On the embedded node, unless another is named.
    pub async fn create_agent(&self, viewer: &Viewer, node: Option<NodeId>, settings: AgentSettings) -> Result<Agent> {
        let mut nodes = self.nodes(viewer).await?;
        nodes.sort_by_key(|node| !node.online);
        let node = nodes.iter().find(|it| node.map_or(it.local, |id| it.id == id)).ok_or(AppError::NotFound)?;
        let created = self.ask_for_agents(node.id, Request::CreateAgent(Box::new(settings))).await?;
        Ok(created.into_iter().next().ok_or(AppError::Internal)?)
    }

    /// The answer can be ahead of the node's next frame, and a caller may use these agents at once.
    async fn ask_for_agents(&self, node: NodeId, request: Request) -> Result<Vec<Agent>> {
        let Response::Agents(agents) = self.links.request(node, request).await? else {
            return Err(AppError::Internal.into());
        };
        let unknown = agents.iter().filter(|agent| self.agents.get(agent.id).is_none());
        let name =
            |it: &Agent| AgentName { id: it.id, name: it.name.clone(), slug: it.slug.clone(), runtime: it.runtime };
        let names: Vec<_> = unknown.map(name).collect();
        if !names.is_empty() {
            let write = self.db.write().await?;
            self.agents.store(&write, node, names).await?;
            write.commit().await?;
        }
        Ok(agents)
    }

    /// The folder in which a new chat of the agent would run, if it exists on the agent's machine.
    pub async fn resolve_folder(&self, viewer: &Viewer, agent: AgentId, asked: Option<String>) -> Result<String> {
        match self.links.request(self.node_of(viewer, agent).await?, Request::ResolveFolder(agent, asked)).await? {
            Response::Folder(folder) => Ok(folder),
            _ => Err(AppError::Internal.into()),
        }
    }

    pub async fn install_adapter(&self, viewer: &Viewer, agent: AgentId) -> Result<()> {
        self.links.request(self.node_of(viewer, agent).await?, Request::InstallAdapter(agent)).await.map(drop)
    }

    pub async fn revoke_rule(&self, viewer: &Viewer, agent: AgentId, rule: RuleId) -> Result<()> {
        self.links.request(self.node_of(viewer, agent).await?, Request::RevokeRule(agent, rule)).await.map(drop)
    }

    pub(crate) async fn node_of(&self, viewer: &Viewer, agent: AgentId) -> Result<NodeId> {
        let (node, _) = self.agents.get(agent).ok_or(AppError::NotFound)?;
        viewer
            .nodes()
            .filter(node::Column::Id.eq(node.to_string()))
            .one(&self.db.pool)
            .await?
            .ok_or(AppError::NotFound)?;
        Ok(node)
    }

    pub async fn status(&self, viewer: &Viewer) -> Result<IndexStatus> {
        let links: Vec<_> = self.nodes(viewer).await?.iter().filter_map(|node| self.links.get(node.id)).collect();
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

fn offline(node_id: NodeId, AgentName { id, name, slug, runtime }: AgentName) -> Agent {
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
    }
}
