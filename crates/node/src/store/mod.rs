//! The node's own database.

mod desks;
mod journal;
mod records;
mod spending;
mod tables;
mod threads;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use desks::OwnTurn;
pub use journal::{Ending, ROWS_PER_FRAME, Turn};
use model::{
    agent::Rule,
    entry::RuleScope,
    ids::{AgentId, NodeId, RuleId, ThreadId},
};
pub use records::Record;
use sea_orm::{
    ActiveValue::{NotSet, Set},
    ColumnTrait, ConnectionTrait, DatabaseConnection, DbBackend, EntityTrait, QueryFilter, QueryOrder, Statement,
    TransactionTrait,
    sea_query::OnConflict,
};
use tables::{agent, claim, identity, rule};
pub use threads::{Thread, ThreadState};

use crate::agents::Profile;

pub struct Store(DatabaseConnection);

impl Store {
    pub async fn open(file: &Path) -> Result<Self> {
        Ok(Self(migrations::open_node(file).await?))
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.0.close().await?)
    }

    pub async fn move_folders(&self, (from, to): (&str, &str)) -> Result<()> {
        let sql =
            "UPDATE threads SET folder = $2 || substr(folder, length($1) + 1) WHERE substr(folder, 1, length($1)) = $1";
        self.0.execute_raw(Statement::from_sql_and_values(DbBackend::Sqlite, sql, [from.into(), to.into()])).await?;
        Ok(())
    }

    /// After a restore, the hub may have seen numbers that are unknown here. New ones, from the clock, follow those.
    pub async fn number_on_from(&self, now: model::Millis) -> Result<()> {
        let numbers = format!("('journal', {}), ('turns', {})", now * 1000, now / 1000);
        let forget = "DELETE FROM sqlite_sequence WHERE name IN ('journal', 'turns')";
        self.0.execute_unprepared(&format!("{forget}; INSERT INTO sqlite_sequence VALUES {numbers}")).await?;
        Ok(())
    }

    pub async fn identity(&self) -> Result<NodeId> {
        if let Some(row) = identity::Entity::find().one(&self.0).await? {
            return Ok(row.id.parse()?);
        }
        let id = NodeId(uuid::Uuid::now_v7());
        identity::Entity::insert(identity::ActiveModel { id: Set(id.to_string()) }).exec(&self.0).await?;
        Ok(id)
    }

    /// For a new database that takes the place of a lost one. Each claim is a source and its thread.
    pub async fn take_identity(&self, id: NodeId, claims: Vec<(ThreadId, ThreadId)>) -> Result<()> {
        let transaction = self.0.begin().await?;
        identity::Entity::insert(identity::ActiveModel { id: Set(id.to_string()) }).exec(&transaction).await?;
        for (source, thread) in claims {
            let row =
                claim::ActiveModel { no: NotSet, source: Set(source.to_string()), thread: Set(thread.to_string()) };
            let known = OnConflict::column(claim::Column::Source).update_column(claim::Column::Thread).to_owned();
            claim::Entity::insert(row).on_conflict(known).exec_without_returning(&transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn agents(&self) -> Result<Vec<Profile>> {
        let rows = agent::Entity::find().order_by_asc(agent::Column::No).all(&self.0).await?;
        let profile = |row: agent::Model| {
            let (settings, discovered_in) =
                (serde_json::from_str(&row.settings)?, row.discovered_in.map(PathBuf::from));
            Ok(Profile {
                id: row.id.parse()?,
                slug: row.slug,
                settings,
                discovered_in,
                state: serde_json::from_str(&row.state)?,
            })
        };
        rows.into_iter().map(profile).collect()
    }

    pub async fn save_agent(&self, profile: &Profile) -> Result<()> {
        let row = agent::ActiveModel {
            no: NotSet,
            id: Set(profile.id.to_string()),
            slug: Set(profile.slug.clone()),
            settings: Set(serde_json::to_string(&profile.settings)?),
            discovered_in: Set(profile.discovered_in.as_ref().map(|folder| folder.display().to_string())),
            state: Set(serde_json::to_string(&profile.state)?),
        };
        let known = OnConflict::column(agent::Column::Id)
            .update_columns([agent::Column::Settings, agent::Column::State])
            .to_owned();
        agent::Entity::insert(row).on_conflict(known).exec_without_returning(&self.0).await?;
        Ok(())
    }

    pub async fn rules(&self, agent: AgentId) -> Result<Vec<Rule>> {
        let rows = rule::Entity::find().filter(rule::Column::Agent.eq(agent.to_string()));
        let rows = rows.order_by_asc(rule::Column::Scope).all(&self.0).await?;
        rows.iter().map(|row| Ok(Rule { id: row.id.parse()?, scope: serde_json::from_str(&row.scope)? })).collect()
    }

    pub async fn add_rule(&self, agent: AgentId, scope: &RuleScope) -> Result<()> {
        let (agent, scope) = (agent.to_string(), serde_json::to_string(scope)?);
        let id = RuleId::derive(&[&agent, &scope]).to_string();
        let row = rule::ActiveModel { id: Set(id), agent: Set(agent), scope: Set(scope) };
        rule::Entity::insert(row).on_conflict_do_nothing().exec_without_returning(&self.0).await?;
        Ok(())
    }

    /// Returns whether the agent had that rule.
    pub async fn revoke_rule(&self, agent: AgentId, rule: RuleId) -> Result<bool> {
        let delete = rule::Entity::delete_many().filter(rule::Column::Id.eq(rule.to_string()));
        Ok(delete.filter(rule::Column::Agent.eq(agent.to_string())).exec(&self.0).await?.rows_affected > 0)
    }

    /// Pairs of a source and the thread that claimed it, oldest first.
    pub async fn claims(&self) -> Result<Vec<(ThreadId, ThreadId)>> {
        let rows = claim::Entity::find().order_by_asc(claim::Column::No).all(&self.0).await?;
        rows.iter().map(|row| Ok((row.source.parse()?, row.thread.parse()?))).collect()
    }
}
