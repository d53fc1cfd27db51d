//! The hub's copy follows a transcript through all that can happen to the file.

mod kept;

use serde_json::{Value, json};
use testkit::{
    Chat, Machine, TestApp,
    transcripts::{claude, codex, jsonl, usage, with},
};

async fn start_with(content: impl AsRef<[u8]>) -> (TestApp, Chat, String) {
    let (machine, path) = (Machine::fresh(), claude::path("s"));
    machine.write(&path, content);
    let app = machine.start().await;
    let chat = Chat::of(&app.chat_of_session("main", "s").await);
    (app, chat, path)
}

#[tokio::test]
async fn a_turn_in_a_terminal_shows_live_and_cannot_be_stopped_from_here() {
    let (app, chat, path) = start_with(claude::turn(0, "hi", "hello")).await;
    assert_eq!(app.get(&chat.to_string()).await["in_terminal"], false);
    app.machine
        .append(&path, jsonl(&[claude::user(10, "build it"), claude::tool(11, "Bash", json!({"command": "make"}))]));
    let running = app.until(&chat.to_string(), |chat| chat["in_terminal"] == true).await;
    assert_eq!(running["status"], "running");
    assert_eq!(app.entry_with(&chat, "tool", "make").await["tool"]["status"], "running");
    let (status, problem) = app.call(reqwest::Method::POST, &format!("{chat}/stop"), Value::Null).await;
    assert!(status == 409 && problem["detail"].as_str().unwrap().contains("terminal"));

    let prompt = app.prompt(&chat, "and then?").await;
    app.until(&format!("{chat}/prompts"), |page| page["items"][0]["state"] == "waiting_for_terminal").await;
    app.ok(reqwest::Method::DELETE, &format!("{chat}/prompts/{}", prompt["id"].as_str().unwrap()), Value::Null).await;

    app.machine.append(&path, jsonl(&[claude::result(12, "built"), claude::reply(13, "done")]));
    let ended = app.ended(&chat).await;
    assert_eq!((&ended["in_terminal"], &ended["usage"]), (&json!(false), &usage(3)));
    assert_eq!(app.lines(&chat).await[2..], ["prompt: build it", "tool: Bash make\nbuilt", "reply: done"]);
}

#[tokio::test]
async fn a_half_written_line_waits_for_its_end() {
    let reply = claude::reply(1, "привет").to_string().into_bytes();
    let middle = reply.iter().position(|byte| !byte.is_ascii()).unwrap() + 1;
    let (app, chat, path) = start_with([jsonl(&[claude::user(0, "hi")]).as_bytes(), &reply[..middle]].concat()).await;
    assert_eq!(app.lines(&chat).await, ["prompt: hi"]);
    app.machine.append(&path, [&reply[middle..], b"\n"].concat());
    app.entry_with(&chat, "reply", "привет").await;
    assert_eq!(app.lines(&chat).await, ["prompt: hi", "reply: привет"]);
}

#[tokio::test]
async fn corrupt_and_unknown_records_are_kept_counted_and_noted() {
    let records = [
        &jsonl(&[claude::user(0, "hi")]),
        "{\"type\":\"assis\n",
        "{\"type\":\"hologram\"}\n",
        &jsonl(&[claude::reply(1, "hello")]),
    ];
    let (app, chat, _) = start_with(records.concat()).await;
    assert_eq!(app.lines(&chat).await, ["prompt: hi", "notice: Unreadable records skipped: 2.", "reply: hello"]);
    assert_eq!(app.get(&chat.to_string()).await["skipped_records"], 2);
    let note = app.entries(&chat).await.remove(1);
    let raw = app.get(&format!("{chat}/entries/{}/raw", note["id"].as_str().unwrap())).await;
    assert_eq!(raw, json!(["{\"type\":\"assis", {"type": "hologram"}]));
}

#[tokio::test]
async fn a_rewritten_shortened_or_deleted_file_causes_no_duplicates_and_no_loss() {
    let (one, two, other) = (claude::turn(0, "one", "1"), claude::turn(10, "two", "2"), claude::turn(20, "owt", "3"));
    let (mut app, chat, path) = start_with([one.as_str(), &two].concat()).await;
    let first_id = app.entries(&chat).await[0]["id"].clone();

    app.machine.write(&path, [one.as_str(), &other].concat());
    app.entry_with(&chat, "reply", "3").await;
    let whole = ["prompt: one", "reply: 1", "prompt: two", "reply: 2", "prompt: owt", "reply: 3"];
    assert_eq!(app.lines(&chat).await, whole);
    for content in [one.clone(), [other.as_str(), &one, &two].concat()] {
        app.machine.write(&path, content);
        app.restart().await;
        assert_eq!(app.lines(&chat).await, whole);
    }

    std::fs::remove_file(app.machine.path(&path)).unwrap();
    app.restart().await;
    assert_eq!(app.lines(&chat).await, whole);
    assert_eq!(app.entries(&chat).await[0]["id"], first_id);
    assert_eq!(
        app.get(&format!("{chat}/entries/{}/raw", first_id.as_str().unwrap())).await,
        json!([claude::user(0, "one")])
    );
    assert_eq!(app.list("/chats").await.iter().map(|chat| &chat["usage"]).collect::<Vec<_>>(), [&usage(3)]);
}

#[tokio::test]
async fn a_codex_file_that_is_archived_and_compressed_stays_one_chat() {
    let (machine, session) = (Machine::fresh(), codex::id(0));
    let content = codex::header(0, json!({})) + &codex::turn(1, 1, "one", "1");
    machine.write(&codex::path(&session), &content);
    let app = machine.start().await;
    let chat = Chat::of(&app.chat_of_session("main", &session).await);

    let grown = zstd::encode_all((content + &codex::turn(10, 2, "two", "2")).as_bytes(), 3).unwrap();
    std::fs::remove_file(app.machine.path(&codex::path(&session))).unwrap();
    app.machine.write(&(codex::path(&session).replace("sessions/2026/03/01", "archived_sessions") + ".zst"), grown);
    app.entry_with(&chat, "reply", "2").await;
    app.machine.write(
        "home/.codex/session_index.jsonl",
        jsonl(&["Old", "Its own title"].map(|name| json!({"id": session, "thread_name": name}))),
    );
    assert_eq!(app.until(&chat.to_string(), |chat| chat["title"] == "Its own title").await["usage"], usage(2));
    assert_eq!(app.lines(&chat).await, ["prompt: one", "reply: 1", "prompt: two", "reply: 2"]);
    assert_eq!(app.get("/chats").await["total"], 1);
}

#[tokio::test]
async fn a_20_mb_result_is_cut_and_can_be_downloaded_whole() {
    let output = format!("{}\nzebrafish", "ж".repeat(10 << 20));
    let records = [
        claude::user(0, "go"),
        claude::tool(1, "Bash", json!({"command": "cat big"})),
        claude::result(2, output.as_str()),
        claude::reply(3, "read"),
    ];
    let (app, chat, _) = start_with(jsonl(&records)).await;
    let entries = app.entries(&chat).await;
    assert!(entries.len() == 3 && entries[1].to_string().len() < 40_000);
    assert_eq!(entries[1]["downloads"][0]["bytes"], output.len());
    let blob = format!("{chat}/blobs/{}", entries[1]["downloads"][0]["id"].as_str().unwrap());
    let download = app.request(reqwest::Method::GET, &blob).send().await.unwrap();
    assert!(download.headers()["content-disposition"].to_str().unwrap().starts_with("attachment"));
    assert!(download.text().await.unwrap() == output);
    assert_eq!(app.list("/search?q=zebrafish").await[0]["entry_id"], entries[1]["id"]);
}

#[tokio::test]
async fn a_subagent_stays_out_of_the_list_and_opens_from_its_call() {
    let (app, chat, _) =
        start_with(jsonl(&[claude::user(0, "go"), claude::tool(1, "Agent", json!({"description": "Look"}))])).await;
    app.machine.write(
        &claude::path("s/subagents/agent-x").replace(".jsonl", ".meta.json"),
        json!({"toolUseId": "toolu_1"}).to_string(),
    );
    let records = [claude::user(2, "the task"), claude::reply(3, "found")]
        .map(|it| with(it, json!({"sessionId": "s", "isSidechain": true})));
    app.machine.write(&claude::path("s/subagents/agent-x"), jsonl(&records));

    let child = app.chat_of_session("subagent", "agent-x").await;
    assert_eq!(app.entries(&chat).await[1]["tool"]["subagent_chat_id"], child["id"]);
    assert_eq!(app.entries(&Chat::of(&child)).await[0]["role"], "agent");
    assert_eq!(app.list("/chats").await.iter().map(|chat| &chat["usage"]).collect::<Vec<_>>(), [&usage(1)]);
    assert_eq!(app.get("/usage").await["total"]["usage"], usage(2));
    assert_eq!(
        app.call(reqwest::Method::POST, &format!("{}/prompts", Chat::of(&child)), json!({"text": "x"})).await.0,
        409
    );
}

#[tokio::test]
async fn a_prompt_waits_for_the_terminal_through_a_stop_and_a_restart() {
    // A record from the future counts as written when its file was.
    let (mut app, chat, path) =
        start_with(jsonl(&[with(claude::user(0, "long job"), json!({"timestamp": "2999-01-01T00:00:00Z"}))])).await;
    let waits = async |app: &TestApp| {
        let is_waiting =
            |page: &Value| page["items"][0]["state"] == "waiting_for_terminal" && page["items"][0]["text"] == "second";
        app.until(&format!("{chat}/prompts"), is_waiting).await;
        app.until(&chat.to_string(), |chat| chat["in_terminal"] == true).await;
    };
    app.prompt(&chat, "first").await;
    app.prompt(&chat, "second").await;
    app.post(&format!("{chat}/stop"), Value::Null).await;
    waits(&app).await;
    app.restart().await;
    waits(&app).await;

    app.machine.append(&path, jsonl(&[claude::reply(1, "finished")]));
    app.ended(&chat).await;
    let expected = ["prompt: long job", "prompt: first", "notice: Stopped.", "reply: finished", "prompt: second"];
    assert_eq!(app.lines(&chat).await[..5], expected);
}

#[tokio::test]
async fn a_turn_cut_by_a_crash_leaves_later_terminal_turns_alone() {
    let app = Machine::fresh().start().await;
    let never_starts = json!({"name": "Slow", "runtime": "claude", "folder": app.machine.path("project"), "command": ["/bin/sleep", "300"]});
    app.post("/agents", never_starts).await;
    let first = with(claude::user(0, "one"), json!({"cwd": app.machine.path("project")}));
    app.machine.write(&claude::path("s"), jsonl(&[first, claude::reply(1, "1")]));
    let (chat, mut app) = (Chat::of(&app.chat_of_session("main", "s").await), app);
    app.prompt(&chat, "from the web").await;
    app.entry_with(&chat, "prompt", "from the web").await;
    app.kill().await;
    app.machine.append(&claude::path("s"), claude::turn(10, "typed later", "2"));
    app.restart().await;
    assert_eq!(app.ended(&chat).await["status"], "failed");
    let lines = app.lines(&chat).await;
    assert!(lines[2] == "prompt: from the web" && lines[3].starts_with("error: MultiAgent went down"), "{lines:#?}");
    assert_eq!(lines[4..], ["prompt: typed later", "reply: 2"]);
}

#[tokio::test]
async fn markup_out_of_all_proportion_is_shown_as_it_was_written() {
    for reply in [">".repeat(250_000), ">>>>>>>>>>>>>>>>\n\n".repeat(14_000)] {
        let (app, chat, _) = start_with(claude::turn(0, "quote", &reply)).await;
        let page = app.http.get(format!("{}{chat}", app.origin)).bearer_auth(&app.token).send().await.unwrap();
        let page = page.text().await.unwrap();
        assert!(page.len() < 2 << 20 && page.contains(">>>>>>>>>>>>>>>>"), "{} bytes", page.len());
    }
}
