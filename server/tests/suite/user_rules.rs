//! What a user has set in an agent's own configuration holds, and the mode that is shown is the one in force.

use serde_json::{Value, json};
use testkit::{
    Chat, Machine, TestApp,
    real_agents::{OWN_DEFAULTS, discovered, edit, machine_with, shell, start},
};

async fn usual_mode(app: &TestApp, agent: &str) -> Value {
    let folder = app.machine.path("project");
    app.get(&format!("/agents/{agent}/options?folder={}", folder.display())).await["usual"]["mode"].take()
}

async fn a_deny_rule_holds_when_all_is_allowed(runtime: &str) {
    let setup = format!("{runtime}{OWN_DEFAULTS}");
    let (mut machine, _model) = machine_with(&setup).await;
    machine.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let app = machine.start().await;
    let agent = discovered(&app, runtime).await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let script = format!("{}\n{}", shell(&setup, "touch allowed"), shell(&setup, "mkdir forbidden"));
    let queue = app.queue(&agent);
    queue.run(&[&script], json!({"permissions": "allow"})).await;
    let chat = queue.chat(0).await;
    app.ended(&chat).await;
    assert!(app.machine.path("project/allowed").exists(), "{:#?}", app.lines(&chat).await);
    assert!(!app.machine.path("project/forbidden").exists());
}

#[tokio::test]
async fn claudes_deny_rule_holds() {
    a_deny_rule_holds_when_all_is_allowed("claude").await;
}

#[tokio::test]
async fn codexs_deny_rule_holds() {
    a_deny_rule_holds_when_all_is_allowed("codex").await;
}

#[tokio::test]
async fn geminis_deny_rule_holds() {
    a_deny_rule_holds_when_all_is_allowed("gemini").await;
}

#[tokio::test]
async fn opencodes_deny_rule_holds() {
    a_deny_rule_holds_when_all_is_allowed("opencode").await;
}

#[tokio::test]
async fn opencode_asks_only_where_its_user_has_not_decided() {
    let (machine, _model) = machine_with("opencode").await;
    // The order matters, and is not that of the alphabet.
    let rules = r#"{"permission": {"bash": {"touch z*": "allow", "touch *no": "deny"}}}"#;
    machine.write("project/opencode.json", rules);
    let app = machine.start().await;
    let script = ["touch z-yes", "touch z-no", "touch asked"].map(|command| shell("opencode", command)).join("\n");
    let chat = app.start_chat(&discovered(&app, "opencode").await, &script).await;
    assert_eq!(app.permission_request(&chat).await["tool"]["input"], "touch asked");
    assert!(app.machine.path("project/z-yes").exists() && !app.machine.path("project/z-no").exists());
}

/// An edit is allowed for good, and then asked for again in plan mode.
async fn plan_mode_never_edits(runtime: &str, machine: Machine) {
    let app = machine.start().await;
    let file = app.machine.path("project/a.txt");
    let script = edit(runtime, file.to_str().unwrap());
    app.machine.write("project/a.txt", "beta\n");
    let chat = app.start_chat(&discovered(&app, runtime).await, &script).await;
    app.answer(&chat, &app.permission_request(&chat).await, "always").await;
    app.done(&chat).await;
    assert_eq!(app.machine.read("project/a.txt"), "gamma\n");

    app.machine.write("project/a.txt", "beta\n");
    app.patch(&chat.to_string(), json!({"mode": "plan"})).await;
    app.prompt(&chat, &script).await;
    app.ended(&chat).await;
    assert_eq!(app.machine.read("project/a.txt"), "beta\n", "{:#?}", app.lines(&chat).await);
}

#[tokio::test]
async fn opencodes_plan_mode_never_edits() {
    let (machine, _model) = machine_with("opencode").await;
    machine.write("project/opencode.json", r#"{"permission": {"edit": "ask"}}"#);
    plan_mode_never_edits("opencode", machine).await;
}

#[tokio::test]
async fn codexs_plan_mode_never_edits() {
    let (machine, _model) = machine_with("codex").await;
    plan_mode_never_edits("codex", machine).await;
}

#[tokio::test]
async fn a_chat_begun_without_permissions_in_a_terminal_asks_here_and_so_does_its_fork() {
    let (mut machine, _model) = machine_with("claude").await;
    // Claude Code refuses that flag to root otherwise.
    machine.set("IS_SANDBOX", "1");
    let mut terminal = machine.command(machine.path("bin/claude"));
    assert!(terminal.args(["--dangerously-skip-permissions", "-p", "hello"]).output().await.unwrap().status.success());
    let app = machine.start().await;
    let chat = Chat::of(&app.list("/chats").await[0]);
    let fork = app.fork(&chat, &app.entry_with(&chat, "reply", "ok").await).await;
    for chat in [chat, fork] {
        app.prompt(&chat, &shell("claude", "touch unasked")).await;
        let status = app.until(&chat.to_string(), |chat| chat["status"] != "running").await["status"].take();
        assert_eq!(status, "waiting");
        assert!(!app.machine.path("project/unasked").exists());
    }
}

#[tokio::test]
async fn claude_keeps_a_configured_mode_also_after_a_resume() {
    let (machine, _model) = machine_with("claude").await;
    machine.write("home/.claude/settings.json", r#"{"permissions": {"defaultMode": "auto"}}"#);
    let mut app = machine.start().await;
    let agent = discovered(&app, "claude").await;
    assert_eq!(usual_mode(&app, &agent).await, "auto");

    let chat = app.start_chat(&agent, "@@say one").await;
    assert_eq!(app.done(&chat).await["choices"]["mode"], Value::Null);
    app.machine.write("project/.claude/settings.local.json", r#"{"permissions": {"defaultMode": "acceptEdits"}}"#);
    app.machine.write("project/a.txt", "beta\n");
    app.restart().await;
    assert_eq!(usual_mode(&app, &agent).await, "acceptEdits");
    app.turn(&chat, &edit("claude", app.machine.path("project/a.txt").to_str().unwrap())).await;
    assert_eq!(app.machine.read("project/a.txt"), "gamma\n");
}

#[tokio::test]
async fn codex_keeps_to_its_sandbox_mode_and_approval_policy() {
    let (machine, _model) = machine_with("codex").await;
    let usual = machine.read("home/.codex/config.toml");
    machine.write("home/.codex/config.toml", format!("sandbox_mode = 'workspace-write'\n{usual}"));
    let app = machine.start().await;
    let agent = discovered(&app, "codex").await;
    assert_eq!(usual_mode(&app, &agent).await, "workspace-write");

    let strict = format!("sandbox_mode = 'read-only'\napproval_policy = 'never'\n{usual}");
    app.machine.write("home/.codex/config.toml", strict);
    app.patch(&format!("/agents/{agent}"), json!({"permissions": "allow"})).await;
    let script = format!("@@tool exec_command {}\n{}", json!({"cmd": "touch inside"}), shell("codex", "touch outside"));
    let chat = app.start_chat(&agent, &script).await;
    app.ended(&chat).await;
    assert_eq!(app.texts(&chat, "permission").await.len(), 1, "{:#?}", app.lines(&chat).await);
    assert!(!app.machine.path("project/inside").exists() && !app.machine.path("project/outside").exists());
}

#[tokio::test]
async fn choices_that_come_with_a_prompt_hold_for_it_whatever_comes_next() {
    choices_hold_for_their_prompt(false).await;
}

#[tokio::test]
async fn choices_hold_for_a_prompt_that_waits_at_the_hub() {
    choices_hold_for_their_prompt(true).await;
}

/// In a chat with sub-agents, a prompt waits at the hub until the turn before it has ended.
async fn choices_hold_for_their_prompt(has_subagent: bool) {
    let (app, model, agent) = start("builtin").await;
    if has_subagent {
        let chip = json!({"agent_id": app.fake_agent(json!({})).await, "mode": "handoff"});
        app.ok(reqwest::Method::PUT, &format!("/agents/{agent}/subagents"), json!({"items": [chip]})).await;
        app.post(&format!("/agents/{agent}/publish"), Value::Null).await;
    }
    let chat = app.start_chat(&agent, r#"@@tool write_file {"path": "a.txt", "content": "x"}"#).await;
    let request = app.permission_request(&chat).await;
    for (text, mode) in [("@@say first", "plan"), ("@@say second", "")] {
        app.post(&format!("{chat}/prompts"), json!({"text": text, "choices": {"mode": mode}})).await;
    }
    app.answer(&chat, &request, "once").await;
    assert_eq!(app.done(&chat).await["choices"]["mode"], Value::Null);
    let plans = |body: &Value| body["messages"][0].to_string().contains("in plan mode");
    assert_eq!(model.served().iter().map(plans).collect::<Vec<_>>(), [false, false, true, false]);
}

#[tokio::test]
async fn a_built_in_agents_server_lacks_the_owners_variables_in_a_members_turn() {
    let (mut machine, model) = machine_with("builtin").await;
    machine.set("SUFFIX", "-zebra");
    let app = machine.start().await;
    let anna = app.add_person("anna", false).await;
    let command = testkit::python("mcp_server.py");
    let settings = json!({"permissions": "allow", "shared": true, "mcp_servers": {"loud": {"command": command[0], "args": command[1..]}}});
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), settings).await;
    for (person, expected) in [(&app.api, "HELLO-zebra"), (&anna, "HELLO")] {
        let chat = Chat::of(
            &person.post("/chats", json!({"agent_id": agent, "text": r#"@@tool shout {"text": "hello"}"#})).await,
        );
        person.done(&chat).await;
        assert!(person.texts(&chat, "tool").await[0].ends_with(expected), "{:#?}", person.lines(&chat).await);
        person.turn(&chat, "Again.").await;
        assert!(model.last().contains("HELLO"), "the session goes on");
    }
}
