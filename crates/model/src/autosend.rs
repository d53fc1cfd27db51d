//! How an agent works through its queue while nobody watches.

use serde::{Deserialize, Serialize};

use crate::{agent::Permissions, settings};

settings! {
    AutoSend, AutoSendPatch;
    /// It turns itself off when the last row is sent or deleted.
    enabled: bool = false,
    send_in_peak_hours: bool = true,
    commit_before_send: bool = false,
    /// AutoFix waits until AutoSend has emptied the queue.
    hold_autofix: bool = false,
    /// `allow` permits all that an unattended turn asks. `ask` goes by the agent's rules, and else waits.
    permissions: Permissions = Permissions::Ask,
    peak_windows: Vec<PeakWindow> = Vec::new(),
    /// For `sh`, after a turn that changed files. Empty turns AutoFix off.
    check_command: String = String::new(),
    autofix_tries: u32 = 3,
    daily_budget: Limit = Limit::default(),
    monthly_budget: Limit = Limit::default(),
    /// For the unattended turns of one chat.
    chat_cap: Limit = Limit { usd: Some(25.0), tokens: Some(50_000_000) },
    /// The budgets' day begins in this IANA zone. Empty is the zone of the agent's machine.
    timezone: String = String::new(),
    /// An unattended turn that shows no sign of life for this long is stopped.
    silence_seconds: u32 = 1800,
    /// In characters, for chats that rows start.
    max_title_length: u32 = 80,
    /// How long a finished prompt waits for its chat's background jobs before the queue goes on. They are not stopped.
    background_seconds: u32 = 600,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PeakWindow {
    /// `*` stands for any characters.
    pub model: String,
    /// The days on which it begins, from 1 for Monday to 7.
    pub weekdays: Vec<u32>,
    /// As `HH:MM`. If `to` is not later, the window ends on the next day.
    pub from: String,
    pub to: String,
    /// An IANA name, such as `Europe/Moscow`.
    pub timezone: String,
}

/// Whichever is reached first. Null is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Limit {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Spent {
    /// Null where no price is known.
    pub cost_usd: Option<f64>,
    /// Of all four kinds.
    pub tokens: u64,
    /// Some of the calls have no price.
    pub has_unpriced: bool,
}

impl Limit {
    pub fn is_reached_by(&self, spent: Spent) -> bool {
        self.usd.is_some_and(|usd| spent.cost_usd.unwrap_or(0.0) >= usd)
            || self.tokens.is_some_and(|tokens| spent.tokens >= tokens)
    }

    pub fn is_only_money(&self) -> bool {
        self.usd.is_some() && self.tokens.is_none()
    }
}

/// How the prompt that AutoFix sends begins.
pub const AUTOFIX_LEAD: &str = "AutoFix: the project's check fails.";
