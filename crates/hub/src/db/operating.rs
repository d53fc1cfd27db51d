//! What the operator's commands and checks ask of the database.

use std::collections::HashMap;

use model::transcript::{KnownNode, KnownSession};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use super::{agent, meta, node, thread};
use crate::{Hub, Result};

impl Hub {
    pub async fn database_answers(&self) -> bool {
        meta::Entity::find_by_id("revision").one(&self.db.pool).await.is_ok()
    }

    /// What the hub knows of the node in its own data folder.
    pub async fn local_node(&self) -> Result<Option<KnownNode>> {
        // An id begins with its time, so this is the latest.
        let local = node::Entity::find().filter(node::Column::Local.eq(true)).order_by_desc(node::Column::Id);
        let Some(local) = local.one(&self.db.pool).await? else { return Ok(None) };
        let agents = agent::Entity::find().all(&self.db.pool).await?;
        let runtimes: HashMap<_, _> = agents.into_iter().map(|agent| (agent.id, agent.runtime)).collect();
        let threads: Vec<(String, String, String, String)> = thread::Entity::find()
            .filter(thread::Column::Node.eq(&local.id))
            .filter(thread::Column::Session.is_not_null())
            .filter(thread::Column::StateFolder.is_not_null())
            .order_by_asc(thread::Column::No)
            .select_only()
            .columns([thread::Column::Id, thread::Column::Agent, thread::Column::StateFolder, thread::Column::Session])
            .into_tuple()
            .all(&self.db.pool)
            .await?;
        let mut sessions = Vec::new();
        for (thread, agent, state_folder, session) in threads {
            if let Some(runtime) = runtimes.get(&agent) {
                sessions.push(KnownSession {
                    thread: thread.parse()?,
                    runtime: runtime.parse()?,
                    state_folder,
                    session,
                });
            }
        }
        Ok(Some(KnownNode { id: local.id.parse()?, sessions }))
    }
}
