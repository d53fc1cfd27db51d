//! Prompts, withdrawals and Stop on their way to a node: none is lost, and none waits behind another's trouble.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Machine, RemoteNode, TestApp, transcripts::claude};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

async fn run_sql(app: &TestApp, database: &str, statement: &str) {
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.argv[2])";
    let mut python = app.machine.command(testkit::tool("TEST_PYTHON"));
    assert!(
        python.args(["-c", script]).arg(app.machine.path(database)).arg(statement).status().await.unwrap().success()
    );
}

#[tokio::test]
async fn two_people_may_pick_the_same_request_id() {
    let app = Machine::fresh().with_system().start().await;
    let anna = app.add_person("anna", false).await;
    let model = testkit::real_agents::ScriptedModel::start(&app.machine, &[]).await;
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({})).await;
    app.ok(reqwest::Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": [{"level": "prompt"}]})).await;
    let chat = app.start_chat(&agent, "@@say zero").await;
    for (person, text) in [(&app.api, "@@say one"), (&anna, "@@say two"), (&anna, "@@say two")] {
        person.post(&format!("{chat}/prompts"), json!({"text": text, "request_id": "1"})).await;
    }
    app.done(&chat).await;
    assert_eq!(app.texts(&chat, "reply").await, ["zero", "one", "two"]);
}

#[tokio::test]
async fn a_withdrawn_prompt_gives_its_attachment_back_and_one_withdrawn_on_its_way_never_runs() {
    let app = Machine::fresh().start().await;
    let chat = app.start_chat(&app.fake_agent(json!({})).await, "gate open").await;
    let upload = app.upload("note.txt", "zebra").await;
    let waiting = app.post(&format!("{chat}/prompts"), json!({"text": "say never", "attachments": [upload]})).await;
    let files = app.function("withdraw_prompt", json!({"chat": chat.0, "turn": waiting["id"]})).await.unwrap();
    assert_eq!(files[0]["name"], "note.txt");

    app.function("withdraw_request", json!({"chat": chat.0, "request_id": "late"})).await.unwrap();
    for (text, id) in [("say late", "late"), ("say again", "again")] {
        let prompt = json!({"text": text, "request_id": id, "attachments": [files[0]["id"]]});
        app.post(&format!("{chat}/prompts"), prompt).await;
    }
    app.machine.write("project/open", "");
    app.done(&chat).await;
    assert_eq!(app.texts(&chat, "prompt").await, ["gate open", "say again"]);
    assert!(app.machine.read("project/prompts.log").contains("zebra"));
    let too_late = app.function("withdraw_request", json!({"chat": chat.0, "request_id": "again"})).await;
    assert_eq!(too_late, Err(json!("AlreadyStarted")));
}

#[tokio::test]
async fn a_command_that_the_node_refuses_is_set_aside_and_said_so() {
    let app = Machine::fresh().start().await;
    let agent = app.fake_agent(json!({})).await;
    let chat = app.start_chat(&agent, "say one").await;
    app.done(&chat).await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON turns WHEN NEW.text = 'say refused' BEGIN SELECT RAISE(ABORT, 'no'); END";
    run_sql(&app, "data/node/node.db", refuse).await;
    app.prompt(&chat, "say refused").await;
    app.done(&app.start_chat(&agent, "say behind it").await).await;
    assert_eq!(app.ended(&chat).await["status"], "failed");
    assert!(app.lines(&chat).await[3].starts_with("error: The agent's machine did not take the prompt."));

    run_sql(&app, "data/node/node.db", "DROP TRIGGER refuse").await;
    app.post(&format!("{chat}/retry"), Value::Null).await;
    app.done(&chat).await;
    assert_eq!(app.lines(&chat).await.last().unwrap(), "reply: refused");
}

#[tokio::test]
async fn a_transcript_that_cannot_be_stored_is_reported_and_the_others_go_on() {
    let mut app = Machine::fresh().start().await;
    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON chats WHEN NEW.title = 'bad' BEGIN SELECT RAISE(ABORT, 'no'); END";
    run_sql(&app, "data/hub.db", refuse).await;
    app.kill().await;
    for session in ["bad", "good"] {
        app.machine.write(&claude::path(session), claude::turn(0, session, "ok"));
    }
    app.restart().await;
    assert_eq!(app.list("/chats").await.iter().map(|chat| &chat["title"]).collect::<Vec<_>>(), ["good"]);
    assert!(app.get("/status").await["unread"][0]["path"].as_str().unwrap().contains("bad"));
}

#[tokio::test]
async fn a_damaged_entry_stops_neither_its_chat_nor_the_search() {
    let mut app = Machine::fresh().start().await;
    let chat = app.start_chat(&app.fake_agent(json!({})).await, "say zebra").await;
    app.done(&chat).await;
    app.kill().await;
    run_sql(&app, "data/hub.db", "UPDATE entries SET body = x'c1' WHERE no = (SELECT min(no) FROM entries)").await;
    std::fs::remove_dir_all(app.machine.path("data/search")).unwrap();
    app.restart().await;
    assert_eq!(app.lines(&chat).await, ["notice: Unreadable records skipped: 1.", "reply: zebra"]);
    assert!(!app.list("/search?q=zebra").await.is_empty());
}

/// The address of a line to the hub that carries 1 MB a second towards the node. Also tells the bytes that it has carried.
async fn slow_line(origin: &str) -> (String, tokio::sync::watch::Receiver<usize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, hub) = (format!("http://{}", listener.local_addr().unwrap()), origin.replace("http://", ""));
    let (count, carried) = tokio::sync::watch::channel(0);
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let (mut from_node, mut to_node) = near.into_split();
            let (mut from_hub, mut to_hub) = TcpStream::connect(&hub).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_node, &mut to_hub).await });
            let count = count.clone();
            tokio::spawn(async move {
                let mut bytes = vec![0; 16 << 10];
                while let Ok(length @ 1..) = from_hub.read(&mut bytes).await
                    && to_node.write_all(&bytes[..length]).await.is_ok()
                {
                    count.send_modify(|count| *count += length);
                    tokio::time::sleep(Duration::from_micros(length as u64)).await;
                }
            });
        }
    });
    (url, carried)
}

#[tokio::test]
async fn stop_and_answers_overtake_a_large_attachment_on_a_slow_line() {
    let app = Machine::fresh().start().await;
    let (url, mut carried) = slow_line(&app.origin).await;
    let node = RemoteNode::join(Machine::fresh(), &app, &url).await;
    let agent = node.fake_agent(&app).await;
    let start =
        async |text: &str| testkit::Chat::of(&app.post("/chats", json!({"agent_id": agent, "text": text})).await);
    let (running, asking, other) =
        (start("say begun\ngate never").await, start("run ls").await, start("say one").await);
    app.entry_with(&running, "reply", "begun").await;
    let request = app.permission_request(&asking).await;

    let upload = app.upload("large.bin", vec![7; 19 << 20]).await;
    app.post(&format!("{other}/prompts"), json!({"text": "say two", "attachments": [upload]})).await;
    carried.wait_for(|bytes| *bytes > 1 << 20).await.unwrap();
    app.post(&format!("{running}/stop"), Value::Null).await;
    app.answer(&asking, &request, "once").await;
    app.done(&running).await;
    app.done(&asking).await;
    assert!(*carried.borrow() < 15 << 20, "they waited for the attachment");
}

#[tokio::test]
async fn a_chat_begun_while_its_machine_is_off_learns_its_real_folder() {
    let app = Machine::fresh().start().await;
    let mut node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let agent = node.fake_agent(&app).await;
    node.machine.write("home/work/file", "");
    node.kill().await;
    node.until_online(&app, false).await;
    let chat = app.start_chat_with(&agent, "say one", json!({"folder": "~/work"})).await;
    node.start();
    assert_eq!(app.done(&chat).await["folder"], json!(node.machine.path("home/work")));
}

#[tokio::test]
async fn the_attachment_of_a_prompt_that_never_started_goes_with_its_chat() {
    let app = Machine::fresh().start().await;
    let chat = app.start_chat(&app.fake_agent(json!({})).await, "gate never").await;
    let prompt = json!({"text": "say never", "attachments": [app.upload("note.txt", "zebra").await]});
    let waiting = app.post(&format!("{chat}/prompts"), prompt).await;
    let files = app.function("withdraw_prompt", json!({"chat": chat.0, "turn": waiting["id"]})).await.unwrap();
    assert_eq!(app.delete(&chat.to_string()).await, 204);
    let again = json!({"agent_id": app.list("/agents").await[0]["id"], "text": "x", "attachments": [files[0]["id"]]});
    assert!(app.outcome(reqwest::Method::POST, "/chats", again).await.1.contains("upload it again"));
}
