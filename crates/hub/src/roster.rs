//! The hub's copy of what the list needs while a node is off: its agents' names, their labels, and the labels on chats.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use model::{
    agent::AgentName,
    ids::{AgentId, LabelId, NodeId},
    label::Label,
    link::Roster,
};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait, sea_query::OnConflict};

use crate::{
    Result,
    db::{DELETED, Db, KEYS_PER_QUERY, Write, agent, chat, thread},
    locked,
};

/// The `agents` table, in memory because every row of every list needs it.
pub struct Names {
    known: Mutex<HashMap<AgentId, (NodeId, AgentName)>>,
    /// Grows whenever a node says that something about its agents changed.
    version: AtomicU64,
}

pub fn labels_in(column: Option<&str>) -> Result<Vec<Label>> {
    Ok(column.map(serde_json::from_str).transpose()?.unwrap_or_default())
}

fn as_column(labels: &[Label]) -> Result<Option<String>> {
    Ok((!labels.is_empty()).then(|| serde_json::to_string(labels)).transpose()?)
}

impl Names {
    pub async fn load(db: &Db) -> Result<Self> {
        let mut known = HashMap::new();
        for row in agent::Entity::find().all(&db.pool).await? {
            let (id, runtime, labels) = (row.id.parse()?, row.runtime.parse()?, labels_in(row.labels.as_deref())?);
            let name = AgentName { id, name: row.name, slug: row.slug, runtime, labels, removed: row.removed };
            known.insert(id, (row.node.parse()?, name));
        }
        Ok(Self { known: Mutex::new(known), version: AtomicU64::new(0) })
    }

    pub fn get(&self, id: AgentId) -> Option<(NodeId, AgentName)> {
        locked(&self.known).get(&id).cloned()
    }

    /// Removed agents too.
    pub fn on(&self, node: NodeId) -> Vec<AgentName> {
        let known = locked(&self.known);
        let mut names: Vec<_> =
            known.values().filter(|(holder, _)| *holder == node).map(|(_, name)| name.clone()).collect();
        names.sort_by(|a, b| a.slug.cmp(&b.slug));
        names
    }

    pub fn agent_with(&self, label: LabelId) -> Option<(NodeId, AgentId)> {
        let known = locked(&self.known);
        known
            .values()
            .find(|(_, name)| name.labels.iter().any(|it| it.id == label))
            .map(|(node, name)| (*node, name.id))
    }

    /// Tells open tabs that something about agents, machines or access has changed.
    pub fn touch(&self) {
        self.version.fetch_add(1, Ordering::SeqCst);
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// A node cannot rename another node's agent.
    pub async fn store(&self, write: &mut Write<'_>, node: NodeId, mut roster: Roster) -> Result<()> {
        roster.agents.retain(|name| self.get(name.id).is_none_or(|(holder, _)| holder == node));
        for name in &roster.agents {
            let row = agent::Model {
                id: name.id.to_string(),
                node: node.to_string(),
                name: name.name.clone(),
                slug: name.slug.clone(),
                runtime: name.runtime.as_str().into(),
                labels: as_column(&name.labels)?,
                removed: name.removed,
            };
            let changing = [agent::Column::Name, agent::Column::Slug, agent::Column::Labels, agent::Column::Removed];
            let known = OnConflict::column(agent::Column::Id).update_columns(changing).to_owned();
            agent::Entity::insert(row.into_active_model())
                .on_conflict(known)
                .exec_without_returning(&write.transaction)
                .await?;
            locked(&self.known).insert(name.id, (node, name.clone()));
        }
        self.label_chats(write, node, &roster).await?;
        self.touch();
        Ok(())
    }

    /// A chat that went from machine to machine also has labels of other nodes, which stay.
    async fn label_chats(&self, write: &mut Write<'_>, node: NodeId, roster: &Roster) -> Result<()> {
        let known: HashMap<_, _> =
            roster.agents.iter().flat_map(|agent| &agent.labels).map(|label| (label.id, label)).collect();
        let mut wanted: HashMap<String, Vec<Label>> = HashMap::new();
        for (chat, label) in &roster.labelled {
            wanted.entry(chat.to_string()).or_default().extend(known.get(label).copied().cloned());
        }
        let columns = chat::Entity::find().select_only().columns([
            chat::Column::No,
            chat::Column::Id,
            chat::Column::Kind,
            chat::Column::Labels,
        ]);
        let on_node = thread::Entity::find()
            .filter(thread::Column::Node.eq(node.to_string()))
            .select_only()
            .column(thread::Column::Chat);
        let columns = columns.filter(chat::Column::No.in_subquery(on_node.into_query()));
        let labelled = columns.clone().filter(chat::Column::Labels.is_not_null()).into_tuple();
        let mut rows: Vec<(i64, String, String, Option<String>)> = labelled.all(&write.transaction).await?;
        let bare = columns.filter(chat::Column::Labels.is_null()).filter(chat::Column::Kind.ne(DELETED));
        for ids in wanted.keys().collect::<Vec<_>>().chunks(KEYS_PER_QUERY) {
            rows.extend(
                bare.clone()
                    .filter(chat::Column::Id.is_in(ids.iter().copied()))
                    .into_tuple()
                    .all(&write.transaction)
                    .await?,
            );
        }
        for (no, id, kind, column) in rows {
            let mut labels = labels_in(column.as_deref())?;
            // The node forgets a deleted chat, whose spend stays under the labels that it had.
            let on_this_node = match kind == DELETED {
                true => labels.iter().filter_map(|label| known.get(&label.id).copied().cloned()).collect(),
                false => wanted.remove(&id).unwrap_or_default(),
            };
            labels.retain(|label| self.agent_with(label.id).is_some_and(|(holder, _)| holder != node));
            labels.extend(on_this_node);
            labels.sort_by_key(|label| label.id);
            if as_column(&labels)? != column {
                write.chat(no).await?.labels = as_column(&labels)?;
            }
        }
        Ok(())
    }
}
