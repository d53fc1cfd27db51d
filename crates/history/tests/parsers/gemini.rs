use model::agent::Runtime;
use serde_json::{Value, json};
use testkit::transcripts::{gemini::*, jsonl, with};

use crate::{Copy, Home};

fn read(records: &[Value]) -> Copy {
    let home = Home::new(Runtime::Gemini);
    home.write(&path("s"), jsonl(&[header("s")]) + &jsonl(records));
    home.read("s")
}

pub fn sample() -> Vec<Value> {
    let result = json!([{"functionResponse": {"response": {"output": "a.rs"}}}]);
    let call = json!([{"id": "t", "name": "glob", "args": {"pattern": "*"}, "status": "success", "result": result}]);
    vec![
        json!({"$set": {"messages": [user(0, "<session_context>setup</session_context>")]}}),
        user(1, "look @a\n--- Content from referenced files ---\nsecret"),
        reply(2, "looking"),
        with(reply(2, "looking"), json!({"toolCalls": call})),
        with(user(3, ""), json!({"content": result})),
        user(4, "rewound"),
        reply(5, "paid for"),
        json!({"$rewindTo": "m4"}),
        json!({"$set": {"messages": [user(1, "look"), reply(2, "looking")], "summary": "A look"}}),
        user(6, "cancelled"),
        json!({"$patch": {"updates": [], "removeIds": ["m6"]}}),
    ]
}

#[test]
fn rewritten_and_rewound_messages_show_once_and_are_paid_for() {
    let chat = read(&sample());
    assert_eq!(chat.lines(), ["prompt: look @a", "reply: looking", "tool: glob *\na.rs"]);
    assert_eq!((chat.usage(), chat.title()), ([20, 10, 200, 0], "A look"));
}

#[test]
fn compression_keeps_what_was_said_and_repeats_nothing() {
    let unpaid = |second, text| with(reply(second, text), json!({"tokens": null}));
    let again =
        [user(10, "<state_snapshot>so far</state_snapshot>"), unpaid(11, "Got it."), user(12, "one"), unpaid(13, "1")];
    let as_list = vec![json!({"$set": {"messages": again}})];
    let as_patch = [&again[..], &[json!({"$patch": {"removeIds": ["m0", "m1"]}})]].concat();
    for compression in [as_list, as_patch] {
        let chat =
            read(&[vec![user(0, "one"), reply(1, "1")], compression, vec![user(20, "two"), reply(21, "2")]].concat());
        assert_eq!(
            chat.lines(),
            ["prompt: one", "reply: 1", "notice: The context was compacted.", "prompt: two", "reply: 2"]
        );
    }
}

#[test]
fn a_document_and_the_log_that_resumed_it_are_one_chat() {
    let home = Home::new(Runtime::Gemini);
    // The SHA-256 of /work/shop.
    let hash = "dbea7844263c6ce66006e75f3148ea36ea4d8a72e5da9660fcf609b9195c3e92";
    let document = with(header("s"), json!({"projectHash": hash, "messages": [user(0, "one"), reply(1, "1")]}));
    home.write(&path("s").replace("shop", hash).replace(".jsonl", ".json"), format!("{document:#}"));
    home.write(
        "home/.gemini/projects.json",
        json!({"projects": {"/other": "other", "/work/shop": "renamed"}}).to_string(),
    );
    assert_eq!(home.read("s").facts.folder.as_deref(), Some("/work/shop"));
    home.write(&path("s"), jsonl(&[header("s")]) + &turn(0, "one", "1") + &turn(10, "two", "2"));
    home.write(&path("header-only"), jsonl(&[header("s")]));
    let chat = home.read("s");
    assert_eq!(chat.lines(), ["prompt: one", "reply: 1", "prompt: two", "reply: 2"]);
    assert_eq!(chat.usage(), [20, 10, 200, 0]);
}

#[test]
fn a_prompt_about_snapshots_is_still_a_prompt() {
    assert_eq!(read(&[user(0, "What is <state_snapshot> for?")]).lines(), ["prompt: What is <state_snapshot> for?"]);
}
