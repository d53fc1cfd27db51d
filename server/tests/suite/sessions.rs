//! An agent's session is given up only when it is gone, and what the agent did in it stays in the chat.

use serde_json::{Value, json};
use testkit::real_agents::{answering, shell, start};

#[tokio::test]
async fn a_fault_in_the_settings_fails_the_turn_and_keeps_the_session() {
    let (mut app, model, agent) = start("claude").await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    let session = app.done(&chat).await["provider_session_id"].take();
    app.restart().await;
    app.machine.write("home/.claude/settings.json", r#"{"model": "opus",}"#);
    app.prompt(&chat, &answering("two")).await;
    assert_eq!(app.ended(&chat).await["status"], "failed");
    assert!(app.texts(&chat, "error").await[0].contains("invalid settings file"));

    app.machine.write("home/.claude/settings.json", "{}");
    app.post(&format!("{chat}/retry"), Value::Null).await;
    assert_eq!(app.done(&chat).await["provider_session_id"], session);
    assert_eq!(app.texts(&chat, "notice").await, [""; 0]);
    assert!(model.last().contains("answer-one") && !model.last().contains("<recap>"));
}

#[tokio::test]
async fn a_session_that_comes_back_after_a_recap_can_be_gone_on_in() {
    let (mut app, model, agent) = start("claude").await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    let last = app.entry_with(&chat, "reply", "answer-one").await;
    app.kill().await;
    let (transcripts, away) = (app.machine.path("home/.claude/projects"), app.machine.path("away"));
    std::fs::rename(&transcripts, &away).unwrap();
    app.restart().await;
    app.turn(&chat, &answering("two")).await;
    assert!(model.last().contains("<recap>"));

    assert!(app.machine.command("cp").arg("-rT").args([away, transcripts]).status().await.unwrap().success());
    app.turn(&app.fork(&chat, &last).await, &answering("three")).await;
    assert!(model.last().contains("answer-one") && !model.last().contains("<recap>"));
}

#[tokio::test]
async fn what_gemini_ran_in_a_stopped_turn_stays_and_it_is_told() {
    let (app, model, agent) = start("gemini").await;
    app.patch(&format!("/agents/{agent}"), json!({"permissions": "allow"})).await;
    app.machine.write("project/old.txt", "x");
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    let write = json!({"file_path": app.machine.path("project/new.txt"), "content": "x"});
    app.prompt(&chat, &format!("{}\n@@tool write_file {write}\n@@slow 2000 100", shell("gemini", "rm old.txt"))).await;
    app.entry_with(&chat, "reply", "chunk2").await;
    app.post(&format!("{chat}/stop"), Value::Null).await;
    app.done(&chat).await;

    app.turn(&chat, &answering("two")).await;
    let tools = app.texts(&chat, "tool").await;
    assert!(tools.len() == 2 && tools[0].contains("rm old.txt") && tools[1].contains("new.txt"), "{tools:?}");
    let told = model.last();
    assert!(told.contains("rm old.txt (done)") && told.contains("new.txt (done)"));
    assert_eq!(app.texts(&chat, "prompt").await.len(), 3);
}
