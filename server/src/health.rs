//! Whether the hub can do its work: its database answers, and no other hub has taken it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use hub::Hub;
use migrations::{HubLock, LockState};
use tokio::time::{sleep, timeout};

const LOCK_CHECK: Duration = Duration::from_millis(500);
const ANSWER_LIMIT: Duration = Duration::from_secs(3);

/// It holds nothing for SQLite, where the data folder's lock is enough.
#[derive(Clone)]
pub struct DatabaseLock(Option<Arc<HubLock>>);

impl DatabaseLock {
    pub async fn take(url: Option<&str>) -> Result<Self> {
        let Some(url) = url.filter(|url| url.starts_with("postgres")) else { return Ok(Self(None)) };
        let lock = HubLock::take(url).await.context("the database cannot be opened")?;
        Ok(Self(Some(Arc::new(lock))))
    }

    /// Takes the lock again after each break in its connection. It ends only if another hub was quicker.
    pub async fn watch(&self) -> anyhow::Error {
        let Some(lock) = &self.0 else { return std::future::pending().await };
        let mut last = LockState::Held;
        loop {
            sleep(LOCK_CHECK).await;
            let state = lock.confirm().await;
            match state {
                LockState::Lost => return anyhow!("another multiagent has taken the database, so this one stops"),
                LockState::Unknown if last != state => tracing::error!("the database does not answer"),
                LockState::Held if last != state => tracing::warn!("the database answers again"),
                _ => {}
            }
            last = state;
        }
    }

    async fn is_held(&self) -> bool {
        let Some(lock) = &self.0 else { return true };
        lock.confirm().await == LockState::Held
    }
}

pub async fn is_healthy(hub: &Hub, lock: &DatabaseLock) -> bool {
    let checking = async { lock.is_held().await && hub.database_answers().await };
    timeout(ANSWER_LIMIT, checking).await.unwrap_or(false)
}
