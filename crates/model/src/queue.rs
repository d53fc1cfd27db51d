//! An agent's queue of prompts. It lives on the agent's node, and the hub only passes it on.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    autosend::{AutoSend, AutoSendPatch, Spent},
    entry::Failure,
    error::AppError,
    ids::{AgentId, ChatId, RowId},
    named_enum,
};

pub const MAX_ROWS: usize = 500;
/// So many deleted rows can be brought back.
pub const UNDOABLE_ROWS: usize = 20;
/// Of all rows' texts together.
pub const MAX_QUEUE_MB: usize = 4;
/// An editor that holds a row says so again this often.
pub const HOLD_RENEWAL: Millis = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    /// Of two answers, the one with the higher version is newer.
    pub version: u64,
    /// In sending order.
    pub rows: Vec<QueueRow>,
    pub autosend: AutoSend,
    pub state: QueueState,
    /// In the answer to `Send`.
    pub started: Option<ChatId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct QueueState {
    /// Where rows run. Null until the agent has a folder.
    pub folder: Option<String>,
    pub paused: Option<Pause>,
    /// What the dispatcher is doing or waiting for.
    pub activity: Option<Waiting>,
    /// The prompts of the latest run, oldest first.
    pub run: Vec<RunItem>,
    pub last_check: Option<CheckResult>,
    pub spent_today: Spent,
    pub spent_this_month: Spent,
    /// The zone of the agent's machine.
    pub machine_timezone: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct QueueRow {
    pub id: RowId,
    pub text: String,
    /// Null is the agent's default.
    pub model: Option<String>,
    pub skill: Option<String>,
    /// Grows when `text` changes.
    pub version: u64,
    /// Texts that were written over an older version. The row waits until each is resolved.
    pub rivals: Vec<Rival>,
    pub waits: Waiting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Rival {
    /// It changes with the text.
    pub id: RowId,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Waiting {
    pub reason: Reason,
    /// Unix milliseconds, if known.
    pub until: Option<Millis>,
}

named_enum!(Reason {
    Empty = "empty",
    Writing = "writing",
    /// Whoever was writing it lost the connection.
    Unconfirmed = "unconfirmed",
    Conflict = "conflict",
    AutoSendOff = "autosend_off",
    Paused = "paused",
    NoFolder = "no_folder",
    EarlierRows = "earlier_rows",
    PeakHours = "peak_hours",
    DailyBudget = "daily_budget",
    MonthlyBudget = "monthly_budget",
    /// The chat before it.
    Running = "running",
    /// That chat waits for a person's permission or answer.
    NeedsAnswer = "needs_answer",
    /// That chat's turn is over, but a command that it left in the background still runs.
    BackgroundJobs = "background_jobs",
    /// That chat goes on after a limit or an outage of the provider.
    Outage = "outage",
    Checking = "checking",
    /// The commit waits for another turn in the working tree.
    TreeBusy = "tree_busy",
    Committing = "committing",
    Starting = "starting",
});

impl From<Reason> for Waiting {
    fn from(reason: Reason) -> Self {
        Self { reason, until: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Pause {
    pub cause: PauseCause,
    /// The chat that did not finish.
    pub chat: Option<ChatId>,
    pub can_put_back: bool,
    pub failure: Option<Failure>,
    /// Why a commit or a start was refused.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub error: Option<AppError>,
}

named_enum!(PauseCause {
    Failed = "failed",
    Stopped = "stopped",
    ChatCap = "chat_cap",
    /// A limit is set in money alone, and the model has no price.
    Unpriced = "unpriced",
    Commit = "commit",
    CannotStart = "cannot_start",
    Restored = "restored",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunItem {
    pub chat_id: ChatId,
    pub title: String,
    pub outcome: RunOutcome,
    pub spent: Spent,
    /// The commit that holds its work.
    pub commit: Option<String>,
    /// Of the last check after it.
    pub check_passed: Option<bool>,
}

named_enum!(RunOutcome {
    Running = "running",
    Done = "done",
    Failed = "failed",
    Stopped = "stopped",
    Skipped = "skipped",
    PutBack = "put_back",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CheckResult {
    pub chat_id: ChatId,
    pub passed: bool,
    pub output: String,
    pub time: Millis,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RowPatch {
    pub text: Option<String>,
    /// The version that `text` was made from. If the row has a newer one, `text` is kept as a rival.
    pub version: Option<u64>,
    /// An empty string clears this, and `skill`.
    pub model: Option<String>,
    pub skill: Option<String>,
    /// Any name for the tab or script that edits.
    pub editor: String,
    /// True keeps AutoSend off the row, until the same editor says false.
    pub hold: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum QueueRequest {
    View,
    /// Puts a new row on top. Repeated, it changes that row.
    Add(RowId, RowPatch),
    Change(RowId, RowPatch),
    /// To go just before the other row, or else last.
    Move(RowId, Option<RowId>),
    Delete(RowId),
    Undo(RowId),
    /// Says that a row which someone left is complete.
    Confirm(RowId),
    Resolve(RowId, Resolution),
    /// Refused if the text is no longer of that version.
    Send(RowId, Option<u64>),
    Configure(Box<AutoSendPatch>),
    Resume(Resume),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub rival: RowId,
    /// Of the row's own text, as it was seen.
    pub version: u64,
    pub keep: Keep,
}

named_enum!(Keep {
    Row = "row",
    Rival = "rival",
    /// The rival becomes the next row.
    Both = "both",
});

named_enum!(Resume {
    /// In the same chat.
    Retry = "retry",
    /// Also stops waiting for background jobs.
    Skip = "skip",
    /// The row returns to the bottom of the queue, and AutoSend goes off.
    PutBack = "put_back",
});

/// What the list and the fleet's page show of a queue. The hub holds it only while the node is online.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueLoad {
    pub agent: AgentId,
    pub version: u64,
    pub rows: u64,
    pub needs_person: bool,
}
