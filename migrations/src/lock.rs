//! Keeps other hubs off a PostgreSQL database. The data folder's lock does so for SQLite.

use std::time::Duration;

use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DbBackend, DbErr, Statement};

const KEY: &str = "hashtext('multiagent hub')";
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// The lock ends with its connection, as when the server restarts, so its holder must keep confirming it.
pub struct HubLock(DatabaseConnection);

#[derive(Clone, Copy, PartialEq)]
pub enum LockState {
    Held,
    /// The server does not answer.
    Unknown,
    /// Another hub took it while we were cut off.
    Lost,
}

impl HubLock {
    pub async fn take(url: &str) -> Result<Self, DbErr> {
        let mut options = ConnectOptions::new(url);
        options.max_connections(1).idle_timeout(None).max_lifetime(None).sqlx_logging(false);
        options.acquire_timeout(ANSWER_LIMIT);
        let holder = Database::connect(options).await?;
        // The server takes a moment to notice that a hub was killed.
        holder.execute_unprepared("SET lock_timeout = '3s'").await?;
        let locking = holder.execute_unprepared(&format!("SELECT pg_advisory_lock({KEY})")).await;
        locking.map_err(|_| DbErr::Custom("another multiagent is using it".into()))?;
        Ok(Self(holder))
    }

    /// Takes the lock again if its connection has been replaced. A session may take a lock that it holds.
    pub async fn confirm(&self) -> LockState {
        let taking = Statement::from_string(DbBackend::Postgres, format!("SELECT pg_try_advisory_lock({KEY})"));
        let answer = self.0.query_one_raw(taking).await.ok().flatten();
        match answer.and_then(|row| row.try_get_by_index(0).ok()) {
            Some(true) => LockState::Held,
            Some(false) => LockState::Lost,
            None => LockState::Unknown,
        }
    }
}
