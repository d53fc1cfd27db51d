//! The four real agents, set up to talk to `tools/scripted_model.py` and to nothing else.

use std::{fs, process::Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{Machine, python, tool};

pub struct ScriptedModel {
    _process: Child,
    log: std::path::PathBuf,
    pub url: String,
}

impl ScriptedModel {
    /// The bodies of the requests that it answered with success, leaving out those for titles.
    pub fn served(&self) -> Vec<Value> {
        let requests = fs::read_to_string(&self.log).unwrap_or_default();
        let requests = requests.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let is_turn = |request: &Value| {
            let body = &request["body"];
            let wants_title =
                body["text"]["format"]["type"] == "json_schema" || body["output_config"]["format"].is_object();
            let only_counts =
                request["path"].as_str().unwrap().to_lowercase().replace('_', "").ends_with("counttokens");
            request["status"] == 200 && body["tools"][0].is_object() && !wants_title && !only_counts
        };
        requests.filter(is_turn).map(|mut request| request["body"].take()).collect()
    }
}

/// A machine on which `runtime` is installed and signed in.
pub async fn machine_with(runtime: &str) -> (Machine, ScriptedModel) {
    let interfaces = fs::read_to_string("/proc/net/dev").unwrap();
    let is_loopback_only = fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1;
    assert!(is_loopback_only, "real agents run only in the network namespace that scripts/test makes:\n{interfaces}");
    let mut machine = Machine::fresh();
    let (script, log) = (python("scripted_model.py"), machine.path("model.jsonl"));
    let mut process =
        machine.command(&script[0]).args([&script[1], "--log"]).arg(&log).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();

    let setups: Value =
        serde_json::from_str(&include_str!("../../../tools/agents/offline.json").replace("$MODEL", &url)).unwrap();
    for (variable, value) in setups[runtime]["env"].as_object().unwrap() {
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
    (machine, ScriptedModel { _process: process, log, url })
}

/// The script line that runs a shell command which needs permission.
pub fn shell(runtime: &str, command: &str) -> String {
    let (name, input) = match runtime {
        "claude" => ("Bash", json!({"command": command})),
        "codex" => (
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "test"}),
        ),
        "gemini" => ("run_shell_command", json!({"command": command})),
        _ => ("bash", json!({"command": command, "description": "test"})),
    };
    format!("@@tool {name} {input}")
}

/// The script lines that replace `beta` with `gamma` in a file.
pub fn edit(runtime: &str, path: &str) -> String {
    match runtime {
        "claude" => format!(
            "@@tool Read {}\n@@tool Edit {}",
            json!({"file_path": path}),
            json!({"file_path": path, "old_string": "beta", "new_string": "gamma"})
        ),
        "codex" => format!(
            "@@tool apply_patch {}",
            json!(format!("*** Begin Patch\n*** Update File: {path}\n@@\n-beta\n+gamma\n*** End Patch"))
        ),
        "gemini" => format!(
            "@@tool replace {}",
            json!({"file_path": path, "old_string": "beta", "new_string": "gamma", "instruction": "test"})
        ),
        _ => format!("@@tool edit {}", json!({"filePath": path, "oldString": "beta", "newString": "gamma"})),
    }
}

/// The script lines that give a sub-agent a script of its own.
pub fn subagent(runtime: &str, script: &str) -> String {
    match runtime {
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

/// Sends one prompt to a session from the agent's own terminal program.
pub async fn prompt_in_terminal(machine: &Machine, runtime: &str, session: &str, text: &str) {
    let arguments = match runtime {
        "claude" | "gemini" => vec!["--resume", session, "-p", text],
        "codex" => vec!["exec", "resume", session, text],
        _ => vec!["run", "--session", session, "--", text],
    };
    let output = machine.command(machine.path("bin").join(runtime)).args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
