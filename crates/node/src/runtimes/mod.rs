//! What each runtime does its own way. Nothing outside this folder asks which vendor it talks to.

mod claude;
mod codex;
mod codex_login;
mod codex_settings;
mod gemini;
pub mod opencode;
mod opencode_rules;
pub mod user_settings;

pub use codex_login::run_as_codex;
use model::agent::{Permissions, Runtime};
use serde_json::{Value, json};

use self::user_settings::{SettingsPlace, UserSettings};
use crate::{Env, sandbox::Sandbox};

/// How a runtime is installed and started.
pub struct Adapter {
    /// The program that speaks ACP, and its arguments.
    pub command: &'static [&'static str],
    /// Pinned, because npm silently picks a very old version under an old Node.js.
    pub packages: &'static [&'static str],
    pub node_js: u32,
    /// The agent's own terminal program.
    pub cli: &'static str,
    pub login: &'static str,
    /// What stands between `cli` and a session's id to open that session.
    pub resume: &'static str,
}

/// A process that was started with other values than these is not used for another turn.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub runtime: Runtime,
    pub command: Vec<String>,
    pub env: Env,
    pub folder: String,
    pub permissions: Permissions,
    pub instructions: Option<String>,
    pub mcp_servers: Vec<Value>,
    /// For `initialize`.
    pub meta: Option<Value>,
    pub sandbox: Option<Sandbox>,
    pub is_private: bool,
    /// It runs a private chat, or a prompt that is not from the machine's owner.
    pub is_borrowed: bool,
}

impl Launch {
    /// Where there is no sandbox, the built-in agent may still run, but may start nothing.
    pub fn drop_command_servers(&mut self) {
        self.mcp_servers.retain(|server| server["command"].is_null());
    }
}

/// How a session is copied up to a turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Forking {
    CopyFile,
    /// `session/fork`, with a cursor before the first turn that is left out.
    Acp,
    SideApi,
}

pub trait Quirks: Sync {
    fn adapter(&self) -> Option<&'static Adapter> {
        None
    }

    fn prepare(&self, _launch: &mut Launch, _user: &UserSettings) -> std::io::Result<Option<opencode::SideApi>> {
        Ok(None)
    }

    /// Adds a stdio MCP server, in ACP's form, whose calls last as long as a sub-agent's turn.
    fn add_slow_server(&self, launch: &mut Launch, server: Value) -> anyhow::Result<()> {
        launch.mcp_servers.push(server);
        Ok(())
    }

    /// Each may hold `skills/`, in the project and in the home folder.
    fn skill_folders(&self) -> &'static [&'static str] {
        &[".agents"]
    }

    /// Any of them stands in for a login.
    fn key_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// Where its own MCP servers are named: each in its state folder, its configuration folder, the home or the project.
    fn mcp_files(&self) -> &'static [&'static str] {
        &[]
    }

    fn forking(&self) -> Forking {
        Forking::CopyFile
    }

    /// It says that it has resumed a session whose transcript is gone, and then fails every prompt.
    fn resumes_blindly(&self) -> bool {
        false
    }

    /// Whether it would not resume only because another process has the session open.
    fn is_in_use(&self, _error: &Value) -> bool {
        false
    }

    /// The mode that the agent has switched to, if the update says so.
    fn announced_mode<'a>(&self, update: &'a Value) -> Option<&'a str> {
        update["currentModeId"].as_str()
    }

    fn client_capabilities(&self) -> Value {
        json!({"session": {"notices": {}}, "elicitation": {"form": {}}})
    }

    fn user_settings(&self, _place: &SettingsPlace) -> UserSettings {
        UserSettings::default()
    }

    /// Whether a new session that began in this mode got it from the user's configuration, and so keeps it.
    fn is_configured_mode(&self, _mode: &str) -> bool {
        false
    }

    /// The mode in which it asks first, for when the one that its user has set is not to be had.
    fn asking_mode(&self) -> Option<&'static str> {
        None
    }

    /// A command whose complaint says why the runtime finds no login, where its adapter does not.
    fn login_check(&self, _launch: &Launch) -> Option<Vec<String>> {
        None
    }

    /// Why the model is being asked again, if a thought says only that.
    fn retry_in<'a>(&self, _thought: &'a str) -> Option<&'a str> {
        None
    }

    /// Whether granting every request would still leave some tools refused.
    fn refuses_unasked(&self) -> bool {
        false
    }

    /// Whether a resumed session falls back to the configured model.
    fn forgets_model(&self) -> bool {
        false
    }

    /// Whether the process must end with its turn.
    fn locks_session(&self) -> bool {
        false
    }

    /// The runtime's own name for a tool, from the first update about its call.
    fn tool_name(&self, call: &Value) -> Option<String> {
        call["name"].as_str().map(str::to_owned)
    }

    /// Whether the runtime asks permission for a tool that changes nothing outside the chat.
    fn is_harmless(&self, _tool: &str) -> bool {
        false
    }

    /// Whether a shell call's title is its whole command.
    fn titles_are_commands(&self) -> bool {
        false
    }

    /// The background job that a shell call's output tells of, for a runtime that reports jobs in no other way.
    fn announced_job(&self, _output: &str, _env: &Env) -> Option<AnnouncedJob> {
        None
    }

    /// A chunk of reply or thought, without what the model did not write.
    fn chunk<'a>(&self, text: &'a str) -> &'a str {
        text
    }

    /// A failure that is reported inside a result or an update that looks like success.
    fn hidden_failure(&self, _message: &Value) -> Option<String> {
        None
    }
}

/// A background job, as its agent sees it from within its sandbox.
pub struct AnnouncedJob {
    pub process: i32,
    pub output_file: std::path::PathBuf,
}

struct AnyAcp;

impl Quirks for AnyAcp {}

pub fn quirks(runtime: Runtime) -> &'static dyn Quirks {
    match runtime {
        Runtime::Claude => &claude::Claude,
        Runtime::Codex => &codex::Codex,
        Runtime::Opencode => &opencode::Opencode,
        Runtime::Gemini => &gemini::Gemini,
        Runtime::Acp | Runtime::Builtin => &AnyAcp,
    }
}
