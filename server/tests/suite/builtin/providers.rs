//! The built-in agent, against what each provider's real API refuses or cuts.

use serde_json::{Value, json};
use testkit::{
    Machine, TestApp,
    real_agents::{ScriptedModel, answering, usage},
};

use super::tool;

async fn start(like: &str, kind: &str, model_name: &str) -> (TestApp, ScriptedModel, String) {
    let app = Machine::fresh().start().await;
    let model = ScriptedModel::start(&app.machine, &["--like", like]).await;
    let agent = app.builtin_agent(json!({"kind": kind, "base_url": model.url}), json!({"model": model_name})).await;
    app.machine.write("project/a.txt", "alpha");
    (app, model, agent)
}

fn thinking_then_reading() -> String {
    format!("@@think pondering\n{}{}", tool("read_file", json!({"path": "a.txt"})), answering("one"))
}

fn refusals(model: &ScriptedModel) -> usize {
    model.requests().iter().filter(|request| request["status"] == 400).count()
}

#[tokio::test]
async fn openais_newer_models_use_tools_through_the_responses_api() {
    for (name, effort) in [("gpt-5.6", Value::Null), ("gpt-5.4", json!("high"))] {
        let (app, model, agent) = start("any", "openai", name).await;
        let chat = app.start_chat_with(&agent, &thinking_then_reading(), json!({"effort": effort})).await;
        assert_eq!(app.done(&chat).await["usage"], usage(2));
        assert_eq!(
            app.lines(&chat).await[1..],
            ["thinking: pondering", "tool: read_file a.txt\nalpha", "reply: answer-one"]
        );
        let last = model.served().pop().unwrap();
        assert!(last["input"].to_string().contains("alpha") && last["store"] == false, "{last}");
        assert_eq!(refusals(&model), 1, "a gateway is asked the old way once");
    }
}

#[tokio::test]
async fn the_connection_test_sends_a_tool() {
    let (app, model, _) = start("any", "openai", "gpt-5.6").await;
    let test = json!({"provider": {"kind": "openai", "base_url": model.url}, "model": "gpt-5.6"});
    assert_eq!(app.post("/provider-tests", test).await["fault"], Value::Null);
    assert_eq!(model.served().len(), 1);
}

#[tokio::test]
async fn ollama_is_asked_for_a_window_that_holds_the_conversation() {
    let (app, model, agent) = start("ollama", "openai", "model-a").await;
    let chat = app.start_chat(&agent, &format!("{}\n{}", thinking_then_reading(), "filler ".repeat(5000))).await;
    assert_eq!(app.done(&chat).await["usage"], usage(2));
    assert_eq!(
        app.lines(&chat).await[1..],
        ["thinking: pondering", "tool: read_file a.txt\nalpha", "reply: answer-one"]
    );
    assert_eq!(app.get(&format!("{chat}/context")).await["size"], 32_768);
    assert!(model.last().contains("alpha"));

    let too_long = app.start_chat(&agent, &"filler ".repeat(30_000)).await;
    assert_eq!(app.ended(&too_long).await["status"], "failed");
    assert!(app.texts(&too_long, "error").await[0].contains("context length"));
}

#[tokio::test]
async fn thoughts_go_back_only_to_a_server_that_takes_them() {
    for (like, takes_them) in [("groq", false), ("any", true)] {
        let (app, model, agent) = start(like, "openai", "model-a").await;
        let chat = app.start_chat(&agent, &thinking_then_reading()).await;
        app.done(&chat).await;
        app.turn(&chat, &thinking_then_reading()).await;
        assert_eq!(app.texts(&chat, "reply").await, ["answer-one", "answer-one"]);
        assert_eq!(model.last().contains("reasoning_content"), takes_them);
        assert_eq!(refusals(&model), usize::from(!takes_them));
    }
}

#[tokio::test]
async fn a_signed_thought_is_not_sent_back_after_a_compaction() {
    let (app, model, agent) = start("any", "anthropic", "model-small").await;
    // A turn without a reply leaves something to compact, but no count that would start it before the next call.
    let chat = app.start_chat(&agent, "@@fail 403").await;
    app.ended(&chat).await;
    app.turn(&chat, &thinking_then_reading()).await;
    let lines = app.lines(&chat).await;
    assert_eq!(lines[lines.len() - 2..], ["notice: The context was compacted.", "reply: answer-one"]);
    assert_eq!(refusals(&model), 0);
}

#[tokio::test]
async fn a_turn_goes_on_when_the_agent_rewrites_its_own_instructions() {
    let (app, _model, agent) = start("any", "anthropic", "model-a").await;
    let write = tool("write_file", json!({"path": "AGENTS.md", "content": "new rules"}));
    let chat = app.start_chat(&agent, &format!("@@think pondering\n{write}{}", answering("one"))).await;
    app.answer(&chat, &app.permission_request(&chat).await, "once").await;
    app.done(&chat).await;
    assert_eq!(app.texts(&chat, "reply").await, ["answer-one"]);
}
