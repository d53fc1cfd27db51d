//! Call and Handoff between built-in agents.

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, RemoteNode, TestApp,
    crew::{call, handback, handoff},
    real_agents::{ScriptedModel, answering},
};

struct Team {
    app: TestApp,
    model: ScriptedModel,
    main: String,
    child: String,
}

async fn team_on(machine: Machine, chip: Value) -> Team {
    let app = machine.start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let provider = json!({"kind": "openai", "base_url": model.url});
    let main = app.builtin_agent(provider.clone(), json!({"name": "Main"})).await;
    let child = app.builtin_agent(provider, json!({"name": "Returns"})).await;
    app.publish(&main, json!([testkit::transcripts::with(json!({"agent_id": child}), chip)])).await;
    Team { app, model, main, child }
}

async fn cards(app: &TestApp, chat: &Chat) -> Vec<Value> {
    app.entries(chat).await.into_iter().map(|mut entry| entry["card"].take()).filter(Value::is_object).collect()
}

const NOTHING: Value = Value::Null;

pub async fn the_whole_cycle_passes_only_what_the_cards_show_on(machine: Machine) {
    let (inputs, outputs) =
        (json!([{"name": "order", "required": true}]), json!([{"name": "return_id", "required": true}]));
    let Team { mut app, model, main, child } =
        team_on(machine, json!({"mode": "handoff", "inputs": inputs, "outputs": outputs})).await;
    let chat = app.start_chat(&main, &answering("parents-secret")).await;
    app.done(&chat).await;
    let passed = handoff("returns", "@@say Which item?", json!({"order": "A-7", "unnamed": "x"}));
    app.turn(&chat, &format!("{passed}\n@@say parting words")).await;
    let card = app.entry_where(&chat, |entry| entry["kind"] == "handoff").await;
    let told = model.served().pop().unwrap()["messages"].take();
    assert_eq!(told.as_array().unwrap().len(), 2, "{told:#}");
    assert_eq!(told[1]["content"].as_str(), card["text"].as_str().unwrap().strip_prefix("Main → Returns\n"));
    assert!(card["card"]["variables"] == json!({"order": "A-7"}) && !told.to_string().contains("parents-secret"));

    app.restart().await;
    app.turn(&chat, &answering("childs-secret")).await;
    let (forgetful, whole) =
        (handback("@@say never", NOTHING), handback("@@say Anything else?", json!({"return_id": 42, "x": "y"})));
    let ended = app.turn(&chat, &format!("{forgetful}\n{whole}")).await;
    assert!(app.texts(&chat, "tool").await[0].contains("`return_id` is required") && ended["agent_id"] == main);
    let told = model.last();
    assert!(
        told.contains("return_id = 42") && told.contains("answer-parents-secret") && !told.contains("childs-secret")
    );

    // The order is known by now, and the child remembers.
    app.turn(&chat, &handoff("returns", "@@say Again?", NOTHING)).await;
    assert!(
        model.last().contains("childs-secret") && cards(&app, &chat).await[2]["variables"] == json!({"order": "A-7"})
    );
    let outline = "prompt|agent: answer-parents-secret|prompt|handoff|subagent: Which item?|prompt|subagent: answer-childs-secret|\
        prompt|tool|handback|agent: Anything else?|prompt|handoff|subagent: Again?";
    assert_eq!(app.outline(&chat).await.join("|"), outline);
    let legs = app.list(&format!("{chat}/timeline")).await;
    assert!(legs.iter().map(|leg| leg["author"]["agent_id"] == child).eq([0, 0, 1, 1, 1, 0, 0, 1].map(|it| it == 1)));
    assert!(
        legs.iter().map(|leg| &leg["spend"]["usage"]["output"]).eq([50, 100, 50, 50, 150, 50, 100, 50]),
        "{legs:#?}"
    );
    assert_eq!(app.get("/chats").await["total"], 1);
}

#[tokio::test]
async fn the_whole_cycle_passes_only_what_the_cards_show() {
    the_whole_cycle_passes_only_what_the_cards_show_on(Machine::fresh()).await;
}

#[tokio::test]
async fn a_chat_keeps_its_version_and_a_draft_changes_nothing() {
    let Team { app, model, main, child } = team_on(Machine::fresh(), json!({"mode": "handoff", "history": 2})).await;
    let (path, old) = (format!("/agents/{main}/subagents"), app.start_chat(&main, &answering("one")).await);
    app.done(&old).await;
    app.ok(
        Method::PUT,
        &path,
        json!({"items": [{"agent_id": child, "mode": "call"}], "instructions": "Ask about returns."}),
    )
    .await;
    app.done(&app.start_chat(&main, "hello").await).await;
    assert!(model.last().contains("handoff_to_returns") && !model.last().contains("Ask about returns."));
    assert_eq!(app.post(&format!("/agents/{main}/publish"), NOTHING).await["version"], 2);
    app.done(&app.start_chat(&main, "hello").await).await;
    assert!(model.last().contains("call_returns") && model.last().contains("Ask about returns."));

    app.turn(&old, "@@say two").await;
    app.turn(&old, &handoff("returns", "@@say here", NOTHING)).await;
    assert_eq!(
        cards(&app, &old).await[0]["history"],
        json!([{"by_user": true, "text": "@@say two"}, {"by_user": false, "text": "two"}])
    );
    assert!(!model.last().contains("answer-one"));
    assert_eq!(app.post(&format!("/agents/{main}/versions/1/restore"), NOTHING).await["items"][0]["mode"], "handoff");
    for chip in [
        json!({"agent_id": main, "mode": "call"}),
        json!({"agent_id": child, "mode": "call", "inputs": [{"name": "a b"}]}),
    ] {
        assert_eq!(app.outcome(Method::PUT, &path, json!({"items": [chip]})).await.0, 400);
    }
}

#[tokio::test]
async fn a_call_runs_past_the_process_cap_asks_the_person_and_stops_with_its_caller() {
    let mut machine = Machine::fresh();
    machine.set("MULTIAGENT_MAX_PROCESSES", 1);
    let Team { app, model, main, .. } = team_on(machine, json!({"mode": "call"})).await;
    let write = format!("@@tool write_file {}", json!({"path": "a.txt", "content": "a"}));
    let chat = app
        .start_chat(&main, &format!("{}\n@@say over", call("returns", &format!("{write}\n{}", answering("called")))))
        .await;
    app.until(&chat.to_string(), |chat| chat["status"] == "waiting").await;
    let called = Chat::of(&app.list(&format!("{chat}/subagents")).await[0]);
    app.answer(&called, &app.permission_request(&called).await, "once").await;
    app.done(&chat).await;
    assert!(model.last().contains("answer-called") && app.machine.read("project/a.txt") == "a");
    assert_eq!(app.outline(&chat).await, ["prompt", "tool", "agent: over"]);
    assert!(
        app.entries(&chat).await[1]["tool"]["subagent_chat_id"] == called.0 && app.get("/chats").await["total"] == 1
    );

    app.turn(&chat, &call("returns", "@@fail 401")).await;
    assert!(model.last().contains("scripted failure 401"));
    app.prompt(&chat, &call("returns", "@@slow 3000 100")).await;
    let all = app.until(&format!("{chat}/subagents"), |page| page["items"][2].is_object()).await;
    let slow = Chat::of(&all["items"][2]);
    app.entry_with(&slow, "reply", "chunk0").await;
    app.post(&format!("{chat}/stop"), NOTHING).await;
    app.entry_with(&slow, "notice", "Stopped").await;
    assert_eq!(
        (app.delete(&chat.to_string()).await, app.get("/chats?kind=subagent").await["total"].as_u64()),
        (204, Some(0))
    );
}

#[tokio::test]
async fn a_waiting_message_follows_the_chat_and_control_comes_back() {
    let Team { app, model: _model, main, .. } = team_on(Machine::fresh(), json!({"mode": "handoff"})).await;
    let ask = format!("@@tool write_file {}", json!({"path": "a.txt", "content": "a"}));
    let chat = app.start_chat(&main, &format!("{ask}\n{}", handoff("returns", "@@say first", NOTHING))).await;
    let request = app.permission_request(&chat).await;
    let unwanted = app.prompt(&chat, "@@say withdrawn").await["id"].take();
    app.prompt(&chat, "@@say second").await;
    assert_eq!(app.delete(&format!("{chat}/prompts/{}", unwanted.as_str().unwrap())).await, 204);
    app.answer(&chat, &request, "once").await;
    app.done(&chat).await;
    assert_eq!(app.outline(&chat).await[3..], ["handoff", "subagent: first", "prompt", "subagent: second"]);

    app.turn(&chat, "@@fail 401").await;
    app.prompt(&chat, &handoff("returns", "@@slow 3000 100", NOTHING)).await;
    app.entry_with(&chat, "reply", "chunk0").await;
    app.post(&format!("{chat}/take-back"), NOTHING).await;
    app.entry_with(&chat, "notice", "Stopped").await;
    app.turn(&chat, "@@say mine").await;
    let cards = cards(&app, &chat).await;
    assert!(
        cards[1]["back"] == "failed"
            && cards[1]["text"].as_str().unwrap().contains("401")
            && cards[3]["back"] == "taken_back"
    );
    assert!(app.outline(&chat).await.join("|").ends_with("notice|handback|agent: ok|prompt|agent: mine"));
}

#[tokio::test]
async fn nesting_and_ping_pong_end_at_their_limits() {
    let Team { app, model: _model, main, child } = team_on(Machine::fresh(), json!({"mode": "handoff"})).await;
    app.publish(&child, json!([{"agent_id": main, "mode": "handoff"}])).await;
    let nested =
        (0..5).rev().fold(String::new(), |script, level| handoff(["returns", "main"][level % 2], &script, NOTHING));
    let chat = app.start_chat(&main, &nested).await;
    app.done(&chat).await;
    assert!(cards(&app, &chat).await.len() == 4 && app.texts(&chat, "tool").await[0].contains("at most 4 deep"));

    let rally = (0..6)
        .fold(handoff("returns", "", NOTHING), |script, _| handoff("returns", &handback(&script, NOTHING), NOTHING));
    let chat = app.start_chat(&main, &rally).await;
    app.done(&chat).await;
    assert!(cards(&app, &chat).await.len() == 12 && app.texts(&chat, "tool").await[0].contains("handed off 6 times"));
}

#[tokio::test]
async fn an_offline_child_gives_the_parent_control_and_the_message() {
    let Team { app, model, main, .. } = team_on(Machine::fresh(), json!({"mode": "handoff"})).await;
    let mut node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let far = json!({"name": "Far", "node_id": node.id, "folder": node.machine.path("project")});
    let far = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), far).await;
    app.publish(&main, json!([{"agent_id": far, "mode": "handoff"}])).await;
    let chat = app.start_chat(&main, &handoff("far", "@@say there", NOTHING)).await;
    app.done(&chat).await;
    assert!(cards(&app, &chat).await[0]["files_stay"] == true && model.last().contains("its files are not here"));
    node.kill().await;
    node.until_online(&app, false).await;
    app.turn(&chat, &format!("{}\n@@say alone", handoff("far", "", NOTHING))).await;
    assert_eq!(app.outline(&chat).await[3..], ["handback", "agent: ok", "prompt", "tool", "agent: alone"]);
    assert!(cards(&app, &chat).await[1]["back"] == "offline" && app.texts(&chat, "tool").await[0].contains("offline"));
}

#[tokio::test]
async fn a_handoff_widens_nobodys_access() {
    let Team { app, model: _model, main, child } =
        team_on(Machine::fresh().with_system(), json!({"mode": "handoff"})).await;
    let (anna, boris) = (app.add_person("anna", false).await, app.add_person("boris", false).await);
    let share = async |agent: &str, items| {
        app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": items})).await
    };
    share(&main, json!([{"user": "anna", "level": "prompt"}])).await;
    let write = format!("@@tool write_file {}", json!({"path": "note.txt", "content": "x"}));
    let passed = handoff("returns", &write, NOTHING);
    let open = Chat::of(&anna.post("/chats", json!({"agent_id": main, "text": passed})).await);
    anna.done(&open).await;
    assert!(anna.texts(&open, "tool").await[0].contains("may not prompt it"));

    share(&child, json!([{"level": "prompt"}])).await;
    anna.turn(&open, &handoff("returns", "@@say here", NOTHING)).await;
    let private = anna.start_private_chat(&main, &passed).await;
    anna.answer(&private, &anna.permission_request(&private).await, "once").await;
    anna.done(&private).await;
    assert!(
        anna.list(&format!("{private}/files")).await[0]["name"] == "note.txt"
            && !app.machine.path("project/note.txt").exists()
    );
    assert_eq!([&boris.get("/chats").await["total"], &app.get("/chats").await["total"]], [0, 1]);
}

#[tokio::test]
async fn retry_after_a_handback_repeats_the_card_and_not_the_message() {
    let Team { app, model, main, .. } = team_on(Machine::fresh(), json!({"mode": "handoff"})).await;
    let chat = app.start_chat(&main, &handoff("returns", "@@say here", NOTHING)).await;
    app.done(&chat).await;
    app.prompt(&chat, &format!("for-the-child\n{}", handback("@@fail 401 1\n@@say back", NOTHING))).await;
    assert_eq!(app.ended(&chat).await["status"], "failed");
    app.post(&format!("{chat}/retry"), NOTHING).await;
    app.done(&chat).await;
    assert!(
        app.outline(&chat).await.join("|").ends_with("error|handback|agent: back")
            && !model.last().contains("for-the-child")
    );
}

#[tokio::test]
async fn a_queued_prompt_hands_off_and_the_next_row_waits_for_the_sub_agent() {
    let Team { app, model: _model, main, .. } =
        team_on(Machine::fresh().with_system(), json!({"mode": "handoff"})).await;
    let ask = format!("@@tool write_file {}", json!({"path": "a.txt", "content": "a"}));
    let (queue, first) = (app.queue(&main), handoff("returns", &format!("{ask}\n@@say written"), NOTHING));
    queue.run(&[&first, "@@say second"], json!({"permissions": "allow", "check_command": "false"})).await;
    // The parent's leave to do anything does not reach its sub-agent.
    let chat = queue.chat(0).await;
    let request = app.permission_request(&chat).await;
    assert_eq!(queue.texts().await, ["@@say second"]);
    app.answer(&chat, &request, "once").await;
    assert!(queue.finished().await.iter().map(|item| &item["outcome"]).eq(["done", "done"]));
    assert_eq!(app.outline(&chat).await, ["prompt", "handoff", "tool", "permission", "subagent: written"]);
}

#[tokio::test]
async fn a_sub_agents_budget_holds_for_what_the_queue_set_off_and_not_for_a_person() {
    let Team { app, model: _model, main, child } = team_on(Machine::fresh(), json!({"mode": "call"})).await;
    app.queue(&child).set(json!({"daily_budget": {"tokens": 1}})).await;
    let (queue, script) = (app.queue(&main), call("returns", "@@tool list_dir {}\n@@slow 20 100\n@@say whole"));
    queue.run(&[&script], json!({})).await;
    let chat = queue.chat(0).await;
    queue.finished().await;
    app.entry_with(&chat, "tool", "spending limit").await;
    app.turn(&chat, &script).await;
    assert!(app.texts(&chat, "tool").await[1].contains("whole"));
}

#[tokio::test]
async fn a_held_message_is_not_given_to_an_agent_that_its_sender_may_not_prompt() {
    let Team { app, model, main, .. } = team_on(Machine::fresh().with_system(), json!({"mode": "handoff"})).await;
    let anna = app.add_person("anna", false).await;
    app.ok(Method::PUT, &format!("/agents/{main}/shares"), json!({"items": [{"user": "anna", "level": "prompt"}]}))
        .await;
    let ask = format!("@@tool write_file {}", json!({"path": "a.txt", "content": "a"}));
    let chat = app.start_chat(&main, &format!("{ask}\n{}", handoff("returns", "@@say here", NOTHING))).await;
    let request = app.permission_request(&chat).await;
    anna.prompt(&chat, &answering("anna")).await;
    app.answer(&chat, &request, "once").await;
    app.entry_with(&chat, "reply", "here").await;
    assert_eq!(anna.outcome(Method::POST, &format!("{chat}/prompts"), json!({"text": "x"})).await.0, 403);
    app.post(&format!("{chat}/take-back"), NOTHING).await;
    assert_eq!(app.entry_with(&chat, "reply", "answer-anna").await["role"], "agent");
    assert!(model.last().contains("handoff_to_returns"));
}

#[tokio::test]
async fn stopping_the_sub_agent_pauses_the_queue() {
    let Team { app, model: _model, main, .. } = team_on(Machine::fresh(), json!({"mode": "handoff"})).await;
    let queue = app.queue(&main);
    queue.run(&[&handoff("returns", "@@slow 3000 100", NOTHING), "@@say second"], json!({})).await;
    let chat = queue.chat(0).await;
    app.entry_with(&chat, "reply", "chunk0").await;
    app.post(&format!("{chat}/stop"), NOTHING).await;
    assert!(queue.paused().await["cause"] == "stopped" && queue.texts().await == ["@@say second"]);
}

#[tokio::test]
async fn a_removed_sub_agent_leaves_the_draft_editable_and_is_named_on_publishing() {
    let Team { app, model: _model, main, child } = team_on(Machine::fresh(), json!({"mode": "call"})).await;
    assert_eq!(app.delete(&format!("/agents/{child}")).await, 204);
    let path = format!("/agents/{main}/subagents");
    let draft = json!({"items": [{"agent_id": child, "mode": "call"}], "instructions": "Be brief."});
    assert_eq!(app.ok(Method::PUT, &path, draft.clone()).await["instructions"], "Be brief.");
    let (status, reason) = app.outcome(Method::POST, &format!("/agents/{main}/publish"), NOTHING).await;
    assert!(status == 400 && reason.contains("Returns"), "{status} {reason}");
    app.publish(&main, json!([])).await;
    assert_eq!(app.outcome(Method::PUT, &path, draft).await.0, 404);
}
