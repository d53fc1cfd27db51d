//! A short wait for what a command does, so that its caller sees the result in the next request.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

/// How long a caller waits to see its command take effect. The command holds either way.
pub const EFFECT_WAIT: Duration = Duration::from_secs(5);

/// Begin it before the first look at the database, so that no commit is missed in between.
pub struct EffectWait {
    changes: watch::Receiver<i64>,
    deadline: Instant,
}

impl EffectWait {
    pub fn begin(changes: watch::Receiver<i64>) -> Self {
        Self { changes, deadline: Instant::now() + EFFECT_WAIT }
    }

    /// Waits for the next change. Returns false once the time is up.
    pub async fn next_change(&mut self) -> bool {
        timeout_at(self.deadline, self.changes.changed()).await.is_ok()
    }
}
