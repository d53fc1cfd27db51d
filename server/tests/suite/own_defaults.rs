//! The real agents as they come: with a bare key, in folders that they do not know, and at a subscription's limit.

use serde_json::{Value, json};
use testkit::{
    Chat, TestApp, python,
    real_agents::{answering, discovered, machine_with, start},
};

const GEMINI: &str = "gemini_on_own_defaults";

#[tokio::test]
async fn gemini_trusts_our_own_folders_and_offers_to_trust_a_project() {
    let (app, model, agent) = start(GEMINI).await;
    let command = python("mcp_server.py");
    let server = json!({"command": command[0], "args": command[1..]});
    app.patch(&format!("/agents/{agent}"), json!({"mcp_servers": {"loud": server}})).await;
    let has_server = async |app: &TestApp, chat: &Chat| {
        app.done(chat).await;
        model.last().contains("shout")
    };
    assert!(has_server(&app, &app.start_private_chat(&agent, "hello").await).await);

    let chat = app.start_chat(&agent, "hello").await;
    assert!(!has_server(&app, &chat).await);
    assert!(app.texts(&chat, "notice").await[0].contains("does not trust"));
    app.post(&format!("{chat}/trust"), Value::Null).await;
    app.prompt(&chat, "hello again").await;
    assert!(has_server(&app, &chat).await);
    assert!(!app.machine.path("home/.gemini/trustedFolders.json").exists(), "the user's own list was written");

    let commit = ["-c", "user.name=T", "-c", "user.email=t@example.invalid", "commit", "--allow-empty", "-m", "Begin"];
    assert!(app.machine.command("git").args(commit).output().await.unwrap().status.success());
    assert!(has_server(&app, &app.start_chat_with(&agent, "hello", json!({"worktree": true})).await).await);

    let refused = json!({app.machine.path("project").to_str().unwrap(): "DO_NOT_TRUST"});
    app.machine.write("home/.gemini/trustedFolders.json", refused.to_string());
    assert!(!has_server(&app, &app.start_chat_with(&agent, "hello", json!({"worktree": true})).await).await);
}

#[tokio::test]
async fn codex_works_with_a_bare_key_and_does_not_write_it_down() {
    let (mut machine, _model) = machine_with("codex_on_own_defaults").await;
    machine.env.remove("OPENAI_API_KEY");
    machine.set("CODEX_API_KEY", "dummy-zebra-key");
    let app = machine.start().await;
    let agent = discovered(&app, "codex").await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    app.turn(&chat, &answering("two")).await;
    app.done(&app.start_private_chat(&agent, "hello").await).await;
    let mut search = app.machine.command("grep");
    let holders = search.args(["-rl", "dummy-zebra-key"]).args([app.machine.path("home"), app.machine.path("data")]);
    assert_eq!(String::from_utf8(holders.output().await.unwrap().stdout).unwrap(), "");
}

#[tokio::test]
async fn gemini_resumes_with_a_bare_key() {
    let (mut app, _model, agent) = start(GEMINI).await;
    let chat = app.start_chat(&agent, "hello").await;
    app.done(&chat).await;
    // With no address of ours it gets as far as its vendor's, which cannot be reached from here.
    app.machine.env.remove("GOOGLE_GEMINI_BASE_URL");
    app.machine
        .write("home/.gemini/settings.json", r#"{"model": {"name": "gemini-2.5-pro"}, "general": {"maxAttempts": 1}}"#);
    app.restart().await;
    app.prompt(&chat, "hello again").await;
    app.ended(&chat).await;
    let errors = app.texts(&chat, "error").await;
    assert!(errors[0].starts_with("The model call failed."), "{errors:?}");
}

#[tokio::test]
async fn a_typo_in_codexs_configuration_is_told_in_its_own_words() {
    let (app, _model, agent) = start("codex").await;
    app.machine.write("home/.codex/config.toml", "model = gpt-5.5\"");
    let chat = app.start_chat(&agent, "hello").await;
    app.ended(&chat).await;
    let errors = app.texts(&chat, "error").await;
    assert!(errors[0].contains("config.toml") && !errors[0].contains("not signed in"), "{errors:?}");
}

async fn the_queue_waits_until_a_limit_resets(app: TestApp, agent: &str) {
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let queue = app.queue(agent);
    let (now, days) = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs(), 3 * 86_400);
    queue.run(&[&format!("@@fail 429 99 {days}")], json!({})).await;
    let until = queue.waiting_for("outage").await["activity"]["until"].as_u64().unwrap() / 1000;
    assert!((now + days..now + days + 600).contains(&until), "it waits {} s", until - now);
    assert_eq!(until % 60, 30, "the time is from the words of the error, which leave out its seconds");
}

#[tokio::test]
async fn the_queue_waits_until_codexs_limit_resets() {
    let (app, _model, agent) = start("codex").await;
    the_queue_waits_until_a_limit_resets(app, &agent).await;
}

#[tokio::test]
async fn the_queue_waits_until_claudes_limit_resets() {
    let (mut machine, _model) = machine_with("claude").await;
    // With a key it pays no heed to a subscription's limits.
    machine.env.remove("ANTHROPIC_API_KEY");
    let login = json!({"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 4_000_000_000_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"});
    machine.write("home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
    let app = machine.start().await;
    let agent = discovered(&app, "claude").await;
    the_queue_waits_until_a_limit_resets(app, &agent).await;
}
