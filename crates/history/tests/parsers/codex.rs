use model::{agent::Runtime, entry::ToolStatus};
use serde_json::{Value, json};
use testkit::transcripts::{codex::*, jsonl, with};

use crate::{Copy, Home};

fn read(content: String) -> Copy {
    let home = Home::new(Runtime::Codex);
    home.write(&path(&id(0)), content);
    home.read(&id(0))
}

fn item(second: u32, item: Value) -> Value {
    record(second, "event_msg", json!({"type": "item_completed", "item": item}))
}

pub fn sample() -> String {
    let patch = "*** Begin Patch\n*** Update File: a.rs\n@@\n-a\n+b\n*** Add File: b.rs\n+c\n*** End Patch";
    let spent =
        json!({"input_tokens": 110, "cached_input_tokens": 100, "cache_write_input_tokens": 4, "output_tokens": 5});
    let newest = jsonl(&[
        record(10, "event_msg", json!({"type": "task_started", "turn_id": id(10)})),
        record(
            10,
            "response_item",
            json!({"type": "message", "role": "user", "content": [{"text": "<new_tag>x</new_tag>"}, {"image_url": "data:image/png;base64,AAEC"}]}),
        ),
        item(
            10,
            json!({"type": "UserMessage", "id": "u", "content": [{"text": "# Context\n## My request for Codex:\npatch it"}]}),
        ),
        record(
            11,
            "response_item",
            json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": "c1", "input": patch}),
        ),
        record(11, "token_usage_record", json!({"response_id": "r1", "usage": spent})),
        item(12, json!({"type": "FileChange", "id": "c1", "status": "completed", "stdout": "Success"})),
        record(
            12,
            "response_item",
            json!({"type": "custom_tool_call_output", "call_id": "c1", "output": "Exit code: 0\nSuccess"}),
        ),
        token_count(12, 2),
        item(
            13,
            json!({"type": "CommandExecution", "id": "exec-1", "command": ["/bin/zsh", "-lc", "false"], "status": "failed", "exit_code": 1}),
        ),
        record(
            14,
            "event_msg",
            json!({"type": "task_complete", "error": {"message": "{\"error\": {\"message\": \"overloaded\"}}"}}),
        ),
    ]);
    header(0, json!({})) + &turn(1, 1, "hello", "hi") + &newest
}

#[test]
fn messages_and_calls_that_are_told_twice_count_once() {
    let chat = read(sample());
    let tools = [
        "tool: apply_patch a.rs, b.rs\nSuccess",
        "tool: exec_command false",
        "error: The model call failed. overloaded",
    ];
    assert_eq!(chat.lines(), [["prompt: hello", "reply: hi", "prompt: patch it"], tools].concat());
    assert_eq!((chat.usage(), chat.images(2), chat.tool(4).result.status), ([16, 10, 200, 4], 1, ToolStatus::Failed));
    assert_eq!(chat.tool(3).diffs[0].patch.shown, "@@\n-a\n+b\n");
}

#[test]
fn equal_calls_all_count_and_an_estimate_does_not() {
    let compaction = jsonl(&[record(9, "compacted", json!({"replacement_history": []})), token_count(9, 2)]);
    let chat = read(header(0, json!({})) + &turn(1, 1, "a", "same") + &turn(5, 2, "a", "same") + &compaction);
    assert_eq!((chat.usage(), chat.lines().len()), ([20, 10, 200, 0], 5));
}

#[test]
fn the_format_before_envelopes_has_no_usage() {
    let user = |text| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    let chat = read(jsonl(&[
        json!({"id": id(0), "timestamp": "2025-08-01T00:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        user("<environment_context><cwd>/old</cwd></environment_context>"),
        user("list"),
        json!({"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls", "a b"]}}),
        json!({"type": "function_call_output", "call_id": "c", "output": "{\"output\":\"no\",\"metadata\":{\"exit_code\":2}}"}),
    ]));
    assert_eq!(chat.lines(), ["prompt: list", "tool: local_shell ls 'a b'\nno"]);
    assert_eq!(
        (chat.facts.folder.as_deref(), chat.tool(1).result.status, chat.calls.len()),
        (Some("/old"), ToolStatus::Failed, 0)
    );
}

#[test]
fn a_thread_spans_files_and_the_plain_form_of_a_file_counts() {
    let (home, first) = (Home::new(Runtime::Codex), header(0, json!({})) + &turn(1, 1, "one", "1"));
    home.write(&(path(&id(0)) + ".zst"), zstd::encode_all(first.as_bytes(), 3).unwrap());
    home.write(&path(&format!("{}_{}", id(0), id(9))), header(0, json!({})) + &turn(10, 2, "two", "2"));
    assert_eq!(home.read(&id(0)).lines(), ["prompt: one", "reply: 1", "prompt: two", "reply: 2"]);
    home.write(&path(&id(0)), first.replace("one", "uno"));
    assert_eq!((home.read(&id(0)).lines()[0].as_str(), home.read(&id(0)).usage()), ("prompt: uno", [20, 10, 200, 0]));
}

#[test]
fn a_subagent_leaves_out_what_it_inherited() {
    let meta = json!({"session_id": "root", "subagent_history_start_ordinal": 10, "source": {"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}});
    let content = header(0, meta) + &turn(1, 1, "parent's", "1") + &turn(5, 2, "task", "2");
    let numbered = content
        .lines()
        .enumerate()
        .map(|(ordinal, line)| with(serde_json::from_str(line).unwrap(), json!({"ordinal": ordinal})));
    let chat = read(jsonl(&numbered.collect::<Vec<_>>()));
    assert_eq!(chat.lines(), ["prompt: task", "reply: 2"]);
    assert_eq!((chat.facts.parent_session.as_deref(), chat.usage()), (Some("p"), [10, 5, 100, 0]));
}

#[test]
fn an_older_version_that_continues_a_thread_is_still_counted() {
    let restated =
        jsonl(&[record(20, "event_msg", json!({"type": "task_started", "turn_id": id(20)})), token_count(20, 7)]);
    assert_eq!(read(sample() + &restated + &turn(20, 8, "more", "yes")).usage(), [26, 15, 300, 4]);
}
