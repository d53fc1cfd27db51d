//! Background jobs: commands that an agent has left running, such as a development server.

use serde::{Deserialize, Serialize};

use crate::named_enum;

/// A job that still runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Job {
    /// The agent's own id for it.
    pub id: String,
    /// Its command, or the agent's description of it.
    pub name: String,
    pub can_stop: bool,
    /// The end of what it has printed.
    pub output: String,
}

named_enum!(JobState {
    Running = "running",
    Completed = "completed",
    Failed = "failed",
    /// By a person, or by the agent.
    Stopped = "stopped",
    /// MultiAgent ended it, together with its agent's process.
    Ended = "ended",
});
