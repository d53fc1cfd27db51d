use anyhow::Context;
use history::json::Loose;
use serde_json::{Map, Value, json};

use super::{
    Adapter, Forking, Launch, Quirks, codex_login, codex_settings,
    opencode::SideApi,
    user_settings::{SettingsPlace, UserSettings},
};

pub(super) const CONFIG_VARIABLE: &str = "CODEX_CONFIG";
const DAY_SECONDS: u32 = 24 * 60 * 60;

pub struct Codex;

impl Quirks for Codex {
    fn adapter(&self) -> Option<&'static Adapter> {
        Some(&Adapter {
            command: &["codex-acp"],
            packages: &["@agentclientprotocol/codex-acp@2.14.1", "@openai/codex@0.177.4"],
            node_js: 22,
            cli: "codex",
            login: "codex login",
            resume: "resume",
        })
    }

    /// For a client with the capabilities below, it would spend an unrecorded model call after every turn.
    fn prepare(&self, launch: &mut Launch, user: &UserSettings) -> std::io::Result<Option<SideApi>> {
        launch.env.set("CODEX_ACP_PROMPT_SUGGESTIONS", "false");
        if user.has_only_key {
            codex_login::sign_in_by_key(launch)?;
        }
        Ok(None)
    }

    /// It ends a call after five minutes, progress or not, and ACP has no field for that limit.
    fn add_slow_server(&self, launch: &mut Launch, server: Value) -> anyhow::Result<()> {
        let given = launch.env.get(CONFIG_VARIABLE).map(|text| serde_json::from_str(&text)).transpose();
        let mut config: Map<String, Value> = given.context("CODEX_CONFIG is not a JSON object")?.unwrap_or_default();
        let variables = server["env"].as_array().into_iter().flatten();
        let env: Map<_, _> = variables.map(|it| (it["name"].text().to_owned(), it["value"].clone())).collect();
        let servers = config.entry("mcp_servers").or_insert_with(|| json!({}));
        servers.as_object_mut().context("mcp_servers in CODEX_CONFIG is not an object")?.insert(
            server["name"].text().to_owned(),
            json!({"command": server["command"], "args": server["args"], "env": env, "tool_timeout_sec": DAY_SECONDS}),
        );
        launch.env.set(CONFIG_VARIABLE, Value::Object(config).to_string());
        Ok(())
    }

    /// Without `sessionFailure`, a model error ends the turn as a success. With it, shell output must be asked for.
    fn client_capabilities(&self) -> Value {
        let failures = json!({"air": {"version": 1, "capabilities": ["sessionFailure", "asyncTasks"]}});
        let meta = json!({"jetbrains": failures, "terminal_output_delta": true});
        json!({"session": {"notices": {}}, "elicitation": {"form": {}}, "_meta": meta})
    }

    fn user_settings(&self, place: &SettingsPlace) -> UserSettings {
        codex_settings::read(place)
    }

    fn asking_mode(&self) -> Option<&'static str> {
        Some(codex_settings::READ_ONLY)
    }

    /// A `config.toml` that it cannot load reaches us only as a missing login.
    fn login_check(&self, launch: &Launch) -> Option<Vec<String>> {
        Some(vec![codex_login::program(launch)?, "login".to_owned(), "status".to_owned()])
    }

    fn key_variables(&self) -> &'static [&'static str] {
        &["OPENAI_API_KEY", "CODEX_API_KEY"]
    }

    fn mcp_files(&self) -> &'static [&'static str] {
        &["config.toml", ".codex/config.toml"]
    }

    fn skill_folders(&self) -> &'static [&'static str] {
        &[".agents", ".codex"]
    }

    fn forking(&self) -> Forking {
        Forking::Acp
    }

    fn is_in_use(&self, error: &Value) -> bool {
        error.to_string().replace('_', " ").contains("active writer")
    }

    fn resumes_blindly(&self) -> bool {
        true
    }

    fn forgets_model(&self) -> bool {
        true
    }

    /// While a process has the thread open, `codex resume` in a terminal is refused.
    fn locks_session(&self) -> bool {
        true
    }

    /// It reports a call of an MCP tool as one of the shell.
    fn tool_name(&self, call: &Value) -> Option<String> {
        let input = &call["rawInput"];
        // Its newer models' sub-agents are started by a call without a name.
        if input["agentThreadId"].is_string() && input["activityKind"] == "started" {
            return Some("spawn_agent".to_owned());
        }
        let mcp = input["server"].as_str().zip(input["tool"].as_str()).filter(|_| input["command"].is_null());
        mcp.map(|(server, tool)| format!("mcp__{server}__{tool}")).or(call["name"].as_str().map(str::to_owned))
    }

    fn hidden_failure(&self, message: &Value) -> Option<String> {
        let failure = &message["_meta"]["jetbrains"]["air"]["sessionFailure"];
        (failure["severity"] == "error").then(|| failure["title"].text().to_owned())
    }
}
