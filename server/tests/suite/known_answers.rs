//! Whole histories whose right answers were worked out apart from our parsers.

use serde_json::{Value, json};
use testkit::{Chat, Machine, python, tool};

fn read_json(path: std::path::PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))).unwrap()
}

#[tokio::test]
async fn public_histories_match_their_answers() {
    let (machine, expected) = (Machine::fresh(), read_json(tool("PUBLIC_HISTORIES").join("expected.json")));
    machine.copy_into_home(&tool("PUBLIC_HISTORIES").join("home"));
    let app = machine.start().await;
    let (chats, expected) = (
        [app.list("/chats").await, app.list("/chats?kind=subagent").await].concat(),
        expected["chats"].as_array().unwrap(),
    );
    assert_eq!((chats.len(), expected.len()), (28, 28));
    assert_eq!(app.get("/status").await["unread"], json!([]));
    for want in expected {
        let by_session = |field: &str| chats.iter().find(|chat| chat["provider_session_id"] == want[field]).unwrap();
        let chat = by_session("session_id");
        let none = json!({"input": 0, "output": 0, "cache_read": 0, "cache_write": 0});
        assert_eq!(&chat["usage"], if want["tokens"].is_null() { &none } else { &want["tokens"] }, "{want}");
        assert_eq!(
            (&chat["runtime"], chat["kind"] == "subagent"),
            (&want["agent"], want["is_subagent"] == true),
            "{want}"
        );
        assert_eq!((&chat["skipped_records"], &chat["status"]), (&json!(0), &json!("idle")), "{want}");
        if want["parent_session_id"].is_string() {
            let children = app.list(&format!("{}/subagents", Chat::of(by_session("parent_session_id")))).await;
            assert!(children.iter().any(|child| child["id"] == chat["id"]), "{want}");
        }
        let lines = app.lines(&Chat::of(chat)).await;
        for kind in ["prompt", "reply"] {
            let Some(word) = want[format!("{kind}_word")].as_str() else { continue };
            assert!(
                lines
                    .iter()
                    .any(|line| line.starts_with(kind)
                        && line[kind.len()..].to_lowercase().contains(&word.to_lowercase())),
                "{want}"
            );
            let hits = app.list(&format!("/search?q={word}")).await;
            assert!(hits.iter().any(|hit| hit["chat_id"] == chat["id"]), "{word}");
        }
    }
}

async fn generated_history_matches_its_truth(options: &[&str]) {
    let (machine, script) = (Machine::fresh(), python("make_history.py"));
    let mut generate = machine.command(&script[0]);
    generate
        .arg(&script[1])
        .arg(machine.path("home"))
        .args(["--chats", "60", "--seed", "7", "--big-chat", "700"])
        .args(options);
    assert!(generate.status().await.unwrap().success());
    let truth = read_json(machine.path("home/truth.json"));
    let app = machine.start().await;

    let counts = |tokens: &Value| json!({"input": tokens["input"], "output": tokens["output"], "cache_read": tokens["cache_read"], "cache_write": tokens["cache_write"]});
    assert_eq!(app.get("/usage").await["total"]["usage"], counts(&truth["tokens"]["total"]));
    let by_model = app.get("/usage?group_by=model").await["groups"].clone();
    assert_eq!(by_model.as_array().unwrap().len(), truth["tokens"]["by_model"].as_object().unwrap().len());
    for group in by_model.as_array().unwrap() {
        assert_eq!(group["usage"], counts(&truth["tokens"]["by_model"][group["key"].as_str().unwrap()]));
        assert!(group["cost_usd"].as_f64().unwrap() > 0.0);
    }
    let (main, subagents) = (app.list("/chats").await, app.list("/chats?kind=subagent").await);
    assert_eq!(
        (&json!(main.len()), &json!(subagents.len())),
        (&truth["main_chats"]["total"], &truth["subagent_chats"])
    );
    let mut entries = Vec::new();
    for chat in main.iter().chain(&subagents) {
        assert_eq!(chat["skipped_records"], 0);
        entries.extend(app.entries(&Chat::of(chat)).await);
    }
    let count = |is_it: fn(&Value) -> bool| json!(entries.iter().filter(|entry| is_it(entry)).count());
    assert_eq!(count(|entry| entry["role"] == "user"), truth["user_prompts"]["total"]);
    assert_eq!(count(|entry| entry["kind"] == "tool" || entry["kind"] == "todos"), truth["tool_calls"]);
    assert_eq!(count(|entry| entry["tool"]["subagent_chat_id"].is_string()), truth["subagent_chats"]);
    assert_eq!(count(|entry| entry["kind"] == "reply" && !entry["call"]["tokens_per_second"].is_f64()), 0);
    for needle in truth["needles"].as_array().unwrap() {
        let hits = app.list(&format!("/search?q={}", needle["word"].as_str().unwrap())).await;
        assert!(hits.len() == 1 && hits[0]["chat"]["provider_session_id"] == needle["chat"], "{needle}");
    }
}

#[tokio::test]
async fn generated_history_matches() {
    generated_history_matches_its_truth(&[]).await;
}

#[tokio::test]
async fn generated_history_in_the_newest_layouts_matches() {
    generated_history_matches_its_truth(&["--newest"]).await;
}
