//! A Telegram bot, against a mock of the Bot API.

mod messages;

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, RemoteNode, TestApp,
    crew::{call, handoff},
    real_agents::{ScriptedModel, answering},
    telegram::{ANNA, TOKEN, Telegram},
};

const STRANGER: i64 = 666;

async fn start() -> (TestApp, ScriptedModel, String, Telegram, String) {
    let app = Machine::fresh().start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({})).await;
    let (telegram, bot) = Telegram::paired_with(&app.machine, &app, &agent).await;
    (app, model, agent, telegram, bot)
}

#[tokio::test]
async fn only_paired_people_are_answered_and_each_conversation_is_a_chat() {
    let (app, model, _, telegram, bot) = start().await;
    let code = app.post(&format!("{bot}/codes"), Value::Null).await["pairing_code"].take();
    let topic = |text: &str| json!({"text": text, "chat": {"id": -100, "type": "supergroup"}, "message_thread_id": 5, "is_topic_message": true});
    telegram.write(STRANGER, "/start 000000000000").await;
    telegram.post(STRANGER, topic("@@say stranger")).await;
    telegram.post(ANNA, json!({"text": "@@say anonymous", "sender_chat": {"id": -100}})).await;
    telegram.post(ANNA, topic("/new@other_bot")).await;
    telegram.post(ANNA, topic("@@say **group** <b>")).await;
    let sent = telegram.calls("sendMessage", 2).await.remove(1);
    assert_eq!(
        [&sent["chat_id"], &sent["message_thread_id"], &sent["text"]],
        [&json!(-100), &json!(5), &json!("group <b>")]
    );
    assert_eq!(sent["entities"], json!([{"type": "bold", "offset": 0, "length": 5}]));

    let files = json!({"caption": answering("one"), "photo": [{"file_id": "small"}, {"file_id": "photo-bytes"}]});
    telegram.post(ANNA, files).await;
    telegram.post(ANNA, json!({"document": {"file_id": "notes-bytes", "file_name": "../notes.txt"}})).await;
    assert_eq!(telegram.texts(4).await[2..], ["answer-one", "ok"]);
    assert!(["photo-bytes", "notes-bytes", "answer-one"].iter().all(|it| model.last().contains(it)));
    telegram.post(ANNA, json!({"document": {"file_id": "large"}})).await;
    telegram.write(ANNA, "/new@Shop_Bot").await;
    telegram.write(ANNA, "@@slow 3000 100").await;
    let chats = app.until("/chats", |page| page["total"] == 3).await;
    app.entry_with(&Chat::of(&chats["items"][0]), "reply", "chunk0").await;
    telegram.write(ANNA, "/stop").await;
    let texts = telegram.texts(8).await;
    assert!(
        texts[4].contains("too big") && texts[7] == "Stopped." && !model.last().contains("answer-one"),
        "{texts:#?}"
    );

    // A chat that was deleted is begun anew, and a code pairs one person.
    app.delete(&Chat::of(&chats["items"][0]).to_string()).await;
    telegram.write(ANNA, "@@say again").await;
    assert_eq!(telegram.texts(9).await[8], "again");
    app.delete(&format!("{bot}/people/{ANNA}")).await;
    telegram.write(STRANGER, &code.as_str().unwrap().to_lowercase()).await;
    telegram.write(ANNA, code.as_str().unwrap()).await;
    telegram.write(ANNA, "@@say unpaired").await;
    telegram.write(STRANGER, "@@say paired").await;
    assert_eq!(telegram.texts(11).await[10], "paired");
    assert_eq!(app.get("/chats").await["total"], 4);
}

#[tokio::test]
async fn permission_requests_are_buttons_and_a_handoff_names_the_speaker() {
    let (app, model, agent, telegram, _) = start().await;
    let provider = json!({"kind": "openai", "base_url": model.url});
    let returns = app.builtin_agent(provider.clone(), json!({"name": "Returns"})).await;
    let stock = app.builtin_agent(provider, json!({"name": "Stock"})).await;
    app.publish(&agent, json!([{"agent_id": returns, "mode": "handoff"}, {"agent_id": stock, "mode": "call"}])).await;
    let write = |path: &str| format!("@@tool write_file {}", json!({"path": path, "content": "its-content"}));
    let script = [
        write("denied.txt"),
        call("stock", &write("allowed.txt")),
        handoff("returns", "@@say Which item?", Value::Null),
    ];
    telegram.write(ANNA, &format!("{}\n@@say parting words", script.join("\n"))).await;

    let request = telegram.calls("sendMessage", 2).await.remove(1);
    assert!(request["text"].as_str().unwrap().contains("its-content"), "{request:#}");
    telegram.press(STRANGER, &request, 0).await;
    telegram.press(ANNA, &request, 1).await;
    telegram.press(ANNA, &request, 0).await;
    telegram.press(ANNA, &telegram.calls("sendMessage", 3).await[2], 0).await;
    assert_eq!(telegram.texts(5).await[3..], ["→ Returns", "Returns\nWhich item?"]);
    let told = telegram.calls("answerCallbackQuery", 3).await;
    assert!(told.iter().map(|it| &it["text"]).eq(["Denied", "This request is no longer open", "Allowed"]));
    assert!(app.machine.path("project/allowed.txt").exists() && !app.machine.path("project/denied.txt").exists());

    telegram.write(ANNA, &format!("@@tool ask_user {}", json!({"question": "Colour?", "options": ["Red"]}))).await;
    assert!(telegram.texts(6).await[5].ends_with("Colour?\n• Red"));
    telegram.write(ANNA, "/dark/@crimson").await;
    assert_eq!(telegram.texts(7).await[6], "Returns\nok");
    assert_eq!(
        model.served().pop().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"],
        "/dark/@crimson"
    );
}

#[tokio::test]
async fn a_long_answer_is_split_and_waits_as_long_as_telegram_asks() {
    let (app, _model, agent, telegram, bot) = start().await;
    telegram.steer("/fail", json!({"method": "sendMessage", "status": 429, "retry_after": 3})).await;
    let long = "😀".repeat(3000);
    telegram.write(ANNA, &format!("@@say {long}")).await;
    assert_eq!(telegram.texts(3).await[1..].concat(), long);
    let times = [&telegram.calls("failure", 1).await[0], &telegram.calls("sendMessage", 3).await[1]]
        .map(|it| it["time"].as_f64().unwrap());
    assert!(times[1] - times[0] >= 3.0, "{times:?}");

    let bots = format!("/agents/{agent}/bots");
    assert_eq!(app.outcome(Method::POST, &bots, json!({"token": TOKEN})).await.0, 409);
    assert!(
        app.outcome(Method::PATCH, &bot, json!({"api_url": "http://127.0.0.1:9"})).await.1.contains("type it again")
    );
    app.patch(&bot, json!({"token": "42:wrong-token"})).await;
    let failing = app.until(&bots, |page| page["items"][0]["last_error"] == "Unauthorized").await;
    assert!(failing["items"][0]["state"] == "failing" && !failing.to_string().contains("-token"));
}

#[tokio::test]
async fn no_message_is_lost_or_taken_twice_across_restarts() {
    let mut app = Machine::fresh().start().await;
    let mut node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let far = json!({"node_id": node.id, "folder": node.machine.path("project")});
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), far).await;
    let (telegram, bot) = Telegram::paired_with(&app.machine, &app, &agent).await;
    let first = telegram.post(ANNA, json!({"text": "@@say 1"})).await;
    let second = telegram.post(ANNA, json!({"text": "@@say 2"})).await;
    telegram.texts(3).await;
    // It has the last answer off its outbox by the time that it sends another.
    telegram.write(ANNA, "/help").await;
    telegram.texts(4).await;

    node.kill().await;
    // As if the node had died between the hub's taking these and its own noting that.
    for message in [first, second] {
        telegram.steer("/push", json!({"message": message})).await;
    }
    telegram.write(ANNA, "@@say 3").await;
    app.kill().await;
    node.start();
    let polls = telegram.calls("getUpdates", 0).await.len();
    telegram.calls("getUpdates", polls + 2).await;
    app.restart().await;
    node.until_online(&app, true).await;
    let chat = Chat::of(&app.list("/chats").await[0]);
    app.entry_with(&chat, "reply", "3").await;
    assert_eq!(app.texts(&chat, "prompt").await, ["@@say 1", "@@say 2", "@@say 3"]);
    let mut count = 5;
    while telegram.texts(count).await.last().unwrap() != "3" {
        count += 1;
    }
    assert_eq!((app.delete(&bot).await, app.get("/chats").await["total"].as_u64()), (204, Some(1)));
}
