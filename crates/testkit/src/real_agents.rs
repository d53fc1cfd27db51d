//! The real agents, set up to talk to `tools/scripted_model.py` and to nothing else.

use std::fs;

use serde_json::{Value, json};
use tokio::process::Child;

use crate::{Machine, TestApp, tool};

pub struct ScriptedModel {
    _process: Child,
    log: std::path::PathBuf,
    pub url: String,
}

impl ScriptedModel {
    pub async fn start(machine: &Machine, arguments: &[&str]) -> Self {
        let log = machine.path("model.jsonl");
        let (process, url) =
            machine.serve_tool("scripted_model.py", &[&["--log", log.to_str().unwrap()], arguments].concat()).await;
        Self { _process: process, log, url }
    }

    /// Each with its `time`, `path`, `status` and `body`.
    pub fn requests(&self) -> Vec<Value> {
        fs::read_to_string(&self.log)
            .unwrap_or_default()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The latest request of a turn as text, its path included, which is where Gemini names the model.
    pub fn last(&self) -> String {
        self.turns().last().unwrap().to_string()
    }

    /// The bodies of the requests that it answered with success, leaving out those for titles.
    pub fn served(&self) -> Vec<Value> {
        self.turns().into_iter().map(|mut request| request["body"].take()).collect()
    }

    fn turns(&self) -> Vec<Value> {
        let is_turn = |request: &Value| {
            let body = &request["body"];
            let wants_title =
                body["text"]["format"]["type"] == "json_schema" || body["output_config"]["format"].is_object();
            let only_counts =
                request["path"].as_str().unwrap().to_lowercase().replace('_', "").ends_with("counttokens");
            let has_tools = body["tools"][0].is_object() || body["input"][0]["tools"][0].is_object();
            request["status"] == 200 && has_tools && !wants_title && !only_counts
        };
        self.requests().into_iter().filter(is_turn).collect()
    }
}

/// After a runtime's name, this makes a setup in which the agent keeps all its own defaults. It has only the model's
/// address, a key, and a rule of its user's that forbids `mkdir`.
pub const OWN_DEFAULTS: &str = "_on_own_defaults";

/// A setup is a runtime's name, with or without `OWN_DEFAULTS`.
pub fn runtime_of(setup: &str) -> &str {
    setup.trim_end_matches(OWN_DEFAULTS)
}

/// A machine on which the runtime of this setup is installed and signed in.
pub async fn machine_with(setup: &str) -> (Machine, ScriptedModel) {
    let runtime = runtime_of(setup);
    let interfaces = fs::read_to_string("/proc/net/dev").unwrap();
    let is_loopback_only = fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1;
    assert!(is_loopback_only, "real agents run only in the network namespace that scripts/test makes:\n{interfaces}");
    let mut machine = Machine::fresh();
    let model = ScriptedModel::start(&machine, &[]).await;
    let setups = match setup.ends_with(OWN_DEFAULTS) {
        true => include_str!("../../../tools/agents/defaults.json"),
        false => include_str!("../../../tools/agents/offline.json"),
    };
    let setups: Value = serde_json::from_str(&setups.replace("$MODEL", &model.url)).unwrap();
    for (variable, value) in setups[runtime]["env"].as_object().into_iter().flatten() {
        machine.set(variable, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    for (path, lines) in setups[runtime]["files"].as_object().into_iter().flatten() {
        let lines: Vec<_> = lines.as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
        machine.write(&format!("home/{path}"), lines.join("\n"));
    }
    let link = |target: std::path::PathBuf, name: &str| {
        std::os::unix::fs::symlink(target, machine.path("bin").join(name)).unwrap()
    };
    link(tool("TEST_NODE_JS"), "node");
    for program in ["claude-agent-acp", "codex-acp", "codex", "gemini", "opencode"] {
        link(tool("TEST_AGENTS").join(".bin").join(program), program);
    }
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    link(tool("TEST_AGENTS").join(format!("@anthropic-ai/claude-agent-sdk-linux-{architecture}/claude")), "claude");
    machine.set("PATH", format!("{}:/usr/bin:/bin", machine.path("bin").display()));
    machine.set("SHELL", "/bin/bash");
    assert!(machine.command("git").args(["init", "--quiet"]).status().await.unwrap().success());
    (machine, model)
}

/// A running hub, and the id of its agent of this runtime: the one that it found, or a new built-in one.
pub async fn start(setup: &str) -> (TestApp, ScriptedModel, String) {
    let runtime = runtime_of(setup);
    let (machine, model) = machine_with(setup).await;
    let app = machine.start().await;
    let agent = match runtime {
        "builtin" => app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({})).await,
        _ => discovered(&app, runtime).await,
    };
    (app, model, agent)
}

pub async fn discovered(app: &TestApp, runtime: &str) -> String {
    let agent = app.list("/agents").await.into_iter().find(|agent| agent["runtime"] == runtime).unwrap();
    assert_eq!(agent["readiness"]["state"], "ready");
    agent["id"].as_str().unwrap().to_owned()
}

/// What this many of the scripted model's replies report.
pub fn usage(calls: usize) -> Value {
    json!({"input": 1000 * calls, "output": 50 * calls, "cache_read": 200 * calls, "cache_write": 0})
}

/// A script whose answer, `answer-WORD`, is told apart from its prompt by being joined from two directives.
pub fn answering(word: &str) -> String {
    format!("@@say answer-\n@@say {word}")
}

/// The script line that runs a shell command which needs permission.
pub fn shell(setup: &str, command: &str) -> String {
    let (name, input) = match runtime_of(setup) {
        "claude" => ("Bash", json!({"command": command})),
        "codex" => (
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "test"}),
        ),
        "gemini" => ("run_shell_command", json!({"command": command})),
        _ => ("bash", json!({"command": command, "description": "test"})),
    };
    call(setup, name, input)
}

/// The script line that calls a tool. Codex's default model does that from JavaScript.
pub fn call(setup: &str, name: &str, input: Value) -> String {
    if setup == format!("codex{OWN_DEFAULTS}") {
        return format!("@@tool exec {}", json!(format!("text(await tools.{name}({input}));")));
    }
    format!("@@tool {name} {input}")
}

/// The script lines that replace `beta` with `gamma` in a file.
pub fn edit(setup: &str, path: &str) -> String {
    match runtime_of(setup) {
        "claude" => format!(
            "@@tool Read {}\n@@tool Edit {}",
            json!({"file_path": path}),
            json!({"file_path": path, "old_string": "beta", "new_string": "gamma"})
        ),
        "codex" => call(
            setup,
            "apply_patch",
            json!(format!("*** Begin Patch\n*** Update File: {path}\n@@\n-beta\n+gamma\n*** End Patch")),
        ),
        "gemini" => format!(
            "@@tool replace {}",
            json!({"file_path": path, "old_string": "beta", "new_string": "gamma", "instruction": "test"})
        ),
        _ => format!("@@tool edit {}", json!({"filePath": path, "oldString": "beta", "newString": "gamma"})),
    }
}

/// The script lines that give a sub-agent a script of its own.
pub fn subagent(setup: &str, script: &str) -> String {
    match runtime_of(setup) {
        "codex" if setup.ends_with(OWN_DEFAULTS) => {
            format!("@@tool spawn_agent {}", json!({"task_name": "helper", "message": script, "fork_turns": "none"}))
        }
        "claude" => format!(
            "@@tool Agent {}",
            json!({"description": "helper", "subagent_type": "general-purpose", "run_in_background": false, "prompt": script})
        ),
        "codex" => format!(
            "@@tool tool_search {}\n@@tool spawn_agent {}",
            json!({"query": "spawn_agent sub-agent"}),
            json!({"message": script})
        ),
        "gemini" => {
            let script = format!("{script}\n@@tool complete_task {}", json!({"result": {"response": "done"}}));
            format!("@@tool invoke_agent {}", json!({"agent_name": "generalist", "prompt": script}))
        }
        _ => format!("@@tool task {}", json!({"description": "helper", "subagent_type": "general", "prompt": script})),
    }
}

/// Sends one prompt with the command that would open a session in the agent's own terminal program.
pub async fn prompt_in_terminal(machine: &Machine, command: &str, text: &str) {
    let (runtime, resume) = command.split_once(' ').unwrap();
    let (before, after) = match runtime {
        "claude" | "gemini" => (None, "-p"),
        "codex" => (Some("exec"), "--"),
        _ => (Some("run"), "--"),
    };
    let arguments = before.into_iter().chain(resume.split(' ')).chain([after, text]);
    let output = machine.command(machine.path("bin").join(runtime)).args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
