use std::path::Path;

use history::json::Loose;
use model::agent::{Permissions, Runtime};
use serde_json::Value;

use super::{
    Adapter, AnnouncedJob, Launch, Quirks,
    opencode::SideApi,
    user_settings::{self, SettingsPlace, Trust, UserSettings},
};
use crate::{Env, resolved};

const MODE_UPDATE: &str = "[MODE_UPDATE] ";
const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const VENDORS_ADDRESS: &str = "https://generativelanguage.googleapis.com";

pub struct Gemini;

impl Quirks for Gemini {
    fn adapter(&self) -> Option<&'static Adapter> {
        Some(&Adapter {
            command: &["gemini", "--acp"],
            packages: &["@google/gemini-cli@0.72.0"],
            node_js: 20,
            cli: "gemini",
            login: "gemini",
            resume: "--resume",
        })
    }

    fn prepare(&self, launch: &mut Launch, user: &UserSettings) -> std::io::Result<Option<SideApi>> {
        // Spares a wrapper process of 180 MB.
        launch.env.0.entry("GEMINI_CLI_NO_RELAUNCH".into()).or_insert("true".into());
        if user.trust == Trust::Granted {
            launch.env.set(TRUST_VARIABLE, "true");
        }
        // It resumes with a bare key only if it is given an address. `authenticate` would rewrite the user's settings.
        if user.has_only_key {
            launch.env.0.entry("GOOGLE_GEMINI_BASE_URL".into()).or_insert(VENDORS_ADDRESS.into());
        }
        Ok(None)
    }

    fn user_settings(&self, place: &SettingsPlace) -> UserSettings {
        let settings = user_settings::read(&place.state_folder.join("settings.json"));
        let security = &settings["security"];
        let trust = if security["folderTrust"]["enabled"] == false { Trust::Own } else { trust_in(place) };
        // In `default` mode it refuses sub-agents without asking.
        let may_allow_all = matches!(trust, Trust::Own | Trust::Granted) && !security["disableYoloMode"].is_true();
        UserSettings {
            mode: (place.permissions == Permissions::Allow && may_allow_all).then(|| "yolo".to_owned()),
            has_only_key: security["auth"]["selectedType"].is_null() && place.env.get("GEMINI_API_KEY").is_some(),
            trust,
            ..UserSettings::default()
        }
    }

    fn retry_in<'a>(&self, thought: &'a str) -> Option<&'a str> {
        let (_attempt, rest) = thought.strip_prefix("[Retry ")?.split_once("] ")?;
        Some(rest.rsplit_once(". Retrying in ")?.0)
    }

    fn refuses_unasked(&self) -> bool {
        true
    }

    fn key_variables(&self) -> &'static [&'static str] {
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"]
    }

    fn mcp_files(&self) -> &'static [&'static str] {
        &["settings.json", ".gemini/settings.json"]
    }

    fn skill_folders(&self) -> &'static [&'static str] {
        &[".agents", ".gemini"]
    }

    fn announced_mode<'a>(&self, update: &'a Value) -> Option<&'a str> {
        update["currentModeId"]
            .as_str()
            .or(update["content"]["text"].as_str().and_then(|it| it.strip_prefix(MODE_UPDATE)))
    }

    fn forgets_model(&self) -> bool {
        true
    }

    fn tool_name(&self, call: &Value) -> Option<String> {
        call["toolCallId"].as_str()?.rsplit_once("__").map(|(name, _)| name.to_owned())
    }

    fn is_harmless(&self, tool: &str) -> bool {
        tool == "write_todos"
    }

    fn titles_are_commands(&self) -> bool {
        true
    }

    fn announced_job(&self, output: &str, env: &Env) -> Option<AnnouncedJob> {
        // Which of the two it says depends on a race between two of its timers.
        let leads = ["Background process started with PID ", "Command moved to background (PID: "];
        let rest = leads.iter().find_map(|lead| output.strip_prefix(lead))?;
        let process = rest.split(['.', ')']).next()?.parse().ok()?;
        let state_folder = history::state_folders(Runtime::Gemini, &|name| env.get(name)).into_iter().next()?;
        let output_file = state_folder.join(format!("tmp/background-processes/background-{process}.log"));
        Some(AnnouncedJob { process, output_file })
    }

    /// A thought with no subject starts with empty bold marks.
    fn chunk<'a>(&self, text: &'a str) -> &'a str {
        if text.starts_with(MODE_UPDATE) { "" } else { text.strip_prefix("****\n").unwrap_or(text) }
    }
}

/// In a folder that it does not trust, Gemini starts no MCP server and keeps to `default` mode, without a word.
fn trust_in(place: &SettingsPlace) -> Trust {
    let forced = place.env.get(TRUST_VARIABLE);
    if forced.as_deref() == Some("false") || place.env.get("GEMINI_RESTRICTED_MODE").as_deref() == Some("true") {
        return Trust::Refused;
    }
    if forced.as_deref() == Some("true") {
        return Trust::Own;
    }
    let named_file = place.env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(Into::into);
    let rules = user_settings::read(&named_file.unwrap_or_else(|| place.state_folder.join("trustedFolders.json")));
    let project = resolved(place.project);
    let covers = |(path, level): &(&String, &Value)| {
        let path = Path::new(path);
        let covered = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
        project.starts_with(resolved(covered))
    };
    let nearest = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|(path, _)| path.len());
    match nearest.map(|(_, level)| level.text()) {
        Some("DO_NOT_TRUST") => Trust::Refused,
        // It is told so, since it knows neither a worktree's project nor, in a sandbox, the list itself.
        Some(_) => Trust::Granted,
        None if place.is_vouched_for => Trust::Granted,
        None => Trust::Undecided,
    }
}
