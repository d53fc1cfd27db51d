//! An agent's sub-agents: the draft, and the versions that were published.

use model::{
    error::{AppError, MAX_NAME_CHARS},
    handoff::{Chip, Graph, Kit, Variable, Version},
    ids::{AgentId, NodeId},
    mistake::Mistake,
    sharing::Access,
    text::{checked_prompt, one_line},
};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::{Hub, Result, Viewer, db::graph, now};

const DRAFT: i64 = 0;
const MAX_CHIPS: usize = 30;
const MAX_VARIABLES: usize = 30;
const MAX_HISTORY: u32 = 100;

fn published(agent: &str) -> Select<graph::Entity> {
    let all = graph::Entity::find().filter(graph::Column::Agent.eq(agent));
    all.filter(graph::Column::Version.gt(DRAFT)).order_by_desc(graph::Column::Version)
}

fn version_of(row: graph::Model) -> Result<Version> {
    Ok(Version { version: row.version as u32, published_at: row.time, graph: serde_json::from_str(&row.body)? })
}

/// As it was at that revision.
pub async fn graph_at(database: &impl ConnectionTrait, agent: &str, pin: i64) -> Result<Graph> {
    let row = published(agent).filter(graph::Column::Revision.lte(pin)).one(database).await?;
    Ok(row.map(version_of).transpose()?.map(|it| it.graph).unwrap_or_default())
}

pub async fn is_published(database: &impl ConnectionTrait, agent: AgentId) -> Result<bool> {
    Ok(published(&agent.to_string()).one(database).await?.is_some())
}

impl Hub {
    pub(crate) async fn kits_on(&self, node: NodeId) -> Result<Vec<(AgentId, Kit)>> {
        let own = graph::Column::Agent.is_in(self.agents.on(node).iter().map(|agent| agent.id.to_string()));
        let agents = graph::Entity::find().filter(own).select_only().column(graph::Column::Agent).distinct();
        let mut kits = Vec::new();
        for agent in agents.order_by_asc(graph::Column::Agent).into_tuple::<String>().all(&self.db.pool).await? {
            let (id, graph) = (agent.parse()?, graph_at(&self.db.pool, &agent, i64::MAX).await?);
            kits.extend(super::kit::kit(&graph, None).map(|kit| (id, kit)));
        }
        Ok(kits)
    }

    pub async fn draft(&self, viewer: &Viewer, agent: AgentId) -> Result<Graph> {
        self.node_of(viewer, agent, Access::Own)?;
        let own = graph::Entity::find().filter(graph::Column::Agent.eq(agent.to_string()));
        let row = own.filter(graph::Column::Version.eq(DRAFT)).one(&self.db.pool).await?;
        Ok(row.map(version_of).transpose()?.map(|it| it.graph).unwrap_or_default())
    }

    /// The newest first.
    pub async fn versions(&self, viewer: &Viewer, agent: AgentId) -> Result<Vec<Version>> {
        self.node_of(viewer, agent, Access::Own)?;
        published(&agent.to_string()).all(&self.db.pool).await?.into_iter().map(version_of).collect()
    }

    pub async fn set_draft(&self, viewer: &Viewer, agent: AgentId, graph: Graph) -> Result<Graph> {
        self.node_of(viewer, agent, Access::Own)?;
        // One that has been removed since it was added may stay in the draft, so that the rest can be edited.
        let before = self.draft(viewer, agent).await?.items;
        for added in graph.items.iter().filter(|chip| before.iter().all(|old| old.agent_id != chip.agent_id)) {
            self.node_of(viewer, added.agent_id, Access::Prompt)?;
        }
        let graph = self.checked_graph(agent, graph)?;
        let write = self.db.write().await?;
        let old = graph::Entity::delete_many().filter(graph::Column::Agent.eq(agent.to_string()));
        old.filter(graph::Column::Version.eq(DRAFT)).exec(&write.transaction).await?;
        write.insert::<graph::Entity>([row_for(agent, DRAFT, write.revision, &graph)?]).await?;
        write.commit_then(|| self.agents.touch()).await?;
        Ok(graph)
    }

    /// New chats take it. Publishing an unchanged draft makes no new version.
    pub async fn publish(&self, viewer: &Viewer, agent: AgentId) -> Result<Version> {
        let graph = self.checked_graph(agent, self.draft(viewer, agent).await?)?;
        if let Some(gone) = graph.items.iter().find(|chip| self.node_of(viewer, chip.agent_id, Access::Prompt).is_err())
        {
            return Err(Mistake::SubagentGone.error_with(&gone.name).into());
        }
        let write = self.db.write().await?;
        let last = published(&agent.to_string()).one(&write.transaction).await?.map(version_of).transpose()?;
        if let Some(last) = last.as_ref().filter(|last| last.graph == graph) {
            return Ok(last.clone());
        }
        let row = row_for(agent, last.map_or(1, |last| i64::from(last.version) + 1), write.revision, &graph)?;
        write.insert::<graph::Entity>([row.clone()]).await?;
        write.commit_then(|| self.agents.touch()).await?;
        self.links.deliver_all();
        version_of(row)
    }

    /// Makes an earlier version the draft.
    pub async fn restore_version(&self, viewer: &Viewer, agent: AgentId, version: u32) -> Result<Graph> {
        let found = self.versions(viewer, agent).await?.into_iter().find(|it| it.version == version);
        let mut graph = found.ok_or(AppError::NotFound)?.graph;
        graph.items.retain(|chip| self.node_of(viewer, chip.agent_id, Access::Prompt).is_ok());
        self.set_draft(viewer, agent, graph).await
    }

    fn checked_graph(&self, parent: AgentId, graph: Graph) -> Result<Graph> {
        if graph.items.len() > MAX_CHIPS {
            return Err(Mistake::TooManySubagents.error().into());
        }
        let mut items: Vec<Chip> = Vec::new();
        for chip in graph.items {
            if chip.agent_id == parent || items.iter().any(|other| other.agent_id == chip.agent_id) {
                return Err(Mistake::SubagentTwice.error().into());
            }
            if chip.history > Some(MAX_HISTORY) || chip.inputs.len().max(chip.outputs.len()) > MAX_VARIABLES {
                return Err(Mistake::LargeSubagent.error().into());
            }
            let (_, agent) = self.agents.get(chip.agent_id).ok_or(AppError::NotFound)?;
            // A slug is unique only on its own machine.
            let mut slugs =
                [agent.slug.clone()].into_iter().chain((2..).map(|number| format!("{}-{number}", agent.slug)));
            let slug = slugs.find(|slug| items.iter().all(|other| other.slug != *slug)).unwrap_or_default();
            let (inputs, outputs) = (checked_variables(chip.inputs)?, checked_variables(chip.outputs)?);
            items.push(Chip {
                name: agent.name,
                slug,
                inputs,
                outputs,
                history: chip.history.filter(|count| *count > 0),
                ..chip
            });
        }
        Ok(Graph { items, instructions: checked_prompt(&graph.instructions, true)? })
    }
}

fn row_for(agent: AgentId, version: i64, revision: i64, graph: &Graph) -> Result<graph::Model> {
    Ok(graph::Model {
        no: 0,
        agent: agent.to_string(),
        version,
        revision,
        time: now(),
        body: serde_json::to_string(graph)?,
    })
}

/// A name becomes a property of a tool's schema, which models limit to ASCII.
fn checked_variables(given: Vec<Variable>) -> Result<Vec<Variable>> {
    let mut all: Vec<Variable> = Vec::new();
    for Variable { name, description, required } in given {
        let name = name.trim().to_owned();
        let is_plain =
            (1..=64).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        if !is_plain || all.iter().any(|other| other.name == name) {
            return Err(AppError::BadVariableName(one_line(&name, MAX_NAME_CHARS)).into());
        }
        let description = description.map(|text| one_line(&text, 1000)).filter(|text| !text.is_empty());
        all.push(Variable { name, description, required });
    }
    Ok(all)
}
