//! What a user has set in a runtime's own configuration, where its adapter would not keep to that by itself.
//! These files are only ever read.

use std::path::Path;

use model::agent::Permissions;
use serde_json::Value;

use crate::Env;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Where a runtime looks for its configuration.
pub struct SettingsPlace<'a> {
    /// The owner's own, also for a private chat, which is lent the settings in it.
    pub state_folder: &'a Path,
    /// The folder that the chat works in.
    pub folder: &'a Path,
    /// The folder whose trust counts: a worktree's project, or else `folder`.
    pub project: &'a Path,
    /// MultiAgent made the folder, or the agent's owner has trusted it here.
    pub is_vouched_for: bool,
    pub env: &'a Env,
    pub permissions: Permissions,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserSettings {
    /// The mode of a chat in which none is chosen. `None` leaves it to the runtime.
    pub mode: Option<String>,
    /// The user has said that the agent may never ask for more than its sandbox gives.
    pub refuses_escalation: bool,
    /// The only login is a key in the environment.
    pub has_only_key: bool,
    pub trust: Trust,
}

/// Whether a runtime that holds back tools in unknown folders will work fully in this one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trust {
    /// By its own configuration, or because it has no such notion.
    #[default]
    Own,
    /// Only if it is told to.
    Granted,
    Undecided,
    /// Its user has ruled the folder out.
    Refused,
}

/// A file of TOML or JSON. It is null if it cannot be read: the runtime itself then says what is wrong with it.
pub fn read(file: &Path) -> Value {
    // Opening a pipe would block.
    let is_plain = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
    let text = is_plain.then(|| std::fs::read_to_string(file).ok()).flatten();
    parse(file, &text.unwrap_or_default())
}

/// `text` is the content of `file`, whose name tells the format.
pub fn parse(file: &Path, text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    if file.extension().is_some_and(|it| it == "toml") {
        return toml::from_str(text).unwrap_or_default();
    }
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}
