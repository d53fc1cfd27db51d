use std::path::Path;

use serde_json::{Value, json};

use super::{
    Adapter, Launch, Quirks,
    opencode::SideApi,
    user_settings::{self, SettingsPlace, UserSettings},
};

const ASKING_MODE: &str = "default";
/// The modes that `permissions.defaultMode` may name, in any letter case.
const MODES: [&str; 6] = [ASKING_MODE, "plan", "dontAsk", "acceptEdits", "auto", "bypassPermissions"];
const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

pub struct Claude;

impl Quirks for Claude {
    fn adapter(&self) -> Option<&'static Adapter> {
        Some(&Adapter {
            command: &["claude-agent-acp"],
            packages: &["@agentclientprotocol/claude-agent-acp@0.117.1"],
            node_js: 22,
            cli: "claude",
            login: "claude /login",
            resume: "--resume",
        })
    }

    fn key_variables(&self) -> &'static [&'static str] {
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
    }

    fn mcp_files(&self) -> &'static [&'static str] {
        &[".claude.json", ".mcp.json"]
    }

    fn skill_folders(&self) -> &'static [&'static str] {
        &[".claude"]
    }

    /// For a client with the capabilities below, it would spend an unrecorded model call after every turn.
    fn prepare(&self, launch: &mut Launch, _: &UserSettings) -> std::io::Result<Option<SideApi>> {
        launch.env.set("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false");
        Ok(None)
    }

    /// Without `asyncTasks` it does not tell of background jobs, or of the turns that they set off.
    fn client_capabilities(&self) -> Value {
        let meta = json!({"jetbrains": {"air": {"version": 1, "capabilities": ["asyncTasks"]}}});
        json!({"session": {"notices": {}}, "elicitation": {"form": {}}, "_meta": meta})
    }

    /// The adapter resumes a session in its transcript's last mode, which may have been `--dangerously-skip-permissions`.
    fn user_settings(&self, place: &SettingsPlace) -> UserSettings {
        UserSettings { mode: Some(configured_mode(place).unwrap_or(ASKING_MODE).to_owned()), ..UserSettings::default() }
    }

    /// With no mode configured, the adapter starts in `auto`, where a model decides instead of a person.
    fn is_configured_mode(&self, mode: &str) -> bool {
        mode != "auto"
    }

    fn asking_mode(&self) -> Option<&'static str> {
        Some(ASKING_MODE)
    }
}

/// From the strongest file that names one. As in Claude Code, a project's files cannot turn the questions off.
fn configured_mode(place: &SettingsPlace) -> Option<&'static str> {
    let files = [
        (Path::new(MANAGED_SETTINGS).to_owned(), &MODES[..]),
        (place.folder.join(".claude/settings.local.json"), &MODES[..4]),
        (place.folder.join(".claude/settings.json"), &MODES[..3]),
        (place.state_folder.join("settings.json"), &MODES[..]),
    ];
    for (file, allowed) in files {
        if let Some(named) = user_settings::read(&file)["permissions"]["defaultMode"].as_str() {
            return allowed.iter().copied().find(|mode| mode.eq_ignore_ascii_case(named.trim()));
        }
    }
    None
}
