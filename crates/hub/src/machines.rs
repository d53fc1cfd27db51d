//! A machine's place in the fleet's list: its name, and clearing it away once it is revoked.

use model::{error::AppError, ids::NodeId, text::checked_name};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, sea_query::Expr};

use crate::{
    Hub, Result, Viewer,
    db::{node, setting},
};

impl Hub {
    /// The machine, if the viewer is its owner or an admin.
    pub(crate) async fn managed_node(&self, viewer: &Viewer, id: NodeId) -> Result<model::agent::Node> {
        let node = self.nodes(viewer).await?.into_iter().find(|node| node.id == id).ok_or(AppError::NotFound)?;
        if !node.own {
            viewer.require_admin()?;
        }
        Ok(node)
    }

    pub async fn rename_node(&self, viewer: &Viewer, id: NodeId, name: &str) -> Result<model::agent::Node> {
        let node = self.managed_node(viewer, id).await?;
        let name = checked_name(name)?;
        let write = self.db.write().await?;
        let renamed = node::Entity::update_many().filter(node::Column::Id.eq(id.to_string()));
        renamed.col_expr(node::Column::Name, Expr::value(&name)).exec(&write.transaction).await?;
        write.commit_then(|| self.agents.touch()).await?;
        Ok(model::agent::Node { name, ..node })
    }

    /// It leaves the lists with its agents until it joins again. Its chats and their spend stay.
    pub async fn clear_node(&self, viewer: &Viewer, id: NodeId) -> Result<()> {
        if !self.managed_node(viewer, id).await?.revoked {
            return Err(AppError::NotRevoked.into());
        }
        let write = self.db.write().await?;
        if !is_cleared(&write.transaction, id).await? {
            let mark = setting::Model { name: cleared_mark(id), value: String::new() };
            setting::Entity::insert(mark.into_active_model()).exec_without_returning(&write.transaction).await?;
        }
        write.commit_then(|| self.agents.touch()).await
    }
}

/// The name of the setting that is there while the machine is cleared away.
pub fn cleared_mark(id: NodeId) -> String {
    format!("cleared machine {id}")
}

pub async fn is_cleared(database: &impl ConnectionTrait, id: NodeId) -> Result<bool> {
    Ok(setting::Entity::find_by_id(cleared_mark(id)).one(database).await?.is_some())
}
