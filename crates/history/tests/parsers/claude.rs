use model::{
    agent::Runtime,
    entry::{Body, Role, TodoStatus, ToolStatus},
};
use serde_json::{Value, json};
use testkit::transcripts::{claude::*, jsonl, with};

use crate::{Copy, Home};

fn read(records: &[Value]) -> Copy {
    let home = Home::new(Runtime::Claude);
    home.write(&path("s"), jsonl(records));
    home.read("s")
}

pub fn sample() -> Vec<Value> {
    let mut thinking = assistant(3, json!({"type": "thinking", "thinking": "hmm"}));
    thinking["message"]["usage"]["output_tokens"] = 1.into();
    let mut text = reply(5, "editing");
    text["message"]["id"] = "msg_3".into();
    vec![
        user(1, "fix it"),
        json!({"type": "ai-title", "aiTitle": "A fix"}),
        thinking,
        text,
        tool(6, "Edit", json!({"file_path": "/a.rs", "old_string": "a\nb", "new_string": "a\nc"})),
        with(result(7, "ok"), json!({"timestamp": testkit::transcripts::time(60)})),
        json!({"type": "hologram"}),
        tool(62, "Bash", json!({"command": "sleep 9"})),
        user(63, "[Request interrupted by user for tool use]"),
    ]
}

#[test]
fn a_reply_of_several_lines_is_one_call_timed_without_tools() {
    let chat = read(&sample());
    assert_eq!(chat.lines()[..4], ["prompt: fix it", "thinking: hmm", "reply: editing", "tool: Edit /a.rs\nok"]);
    assert_eq!((chat.usage(), chat.title()), ([30, 15, 300, 0], "A fix"));
    let duration = |index| chat.entry(index).call.as_ref().and_then(|call| call.duration);
    assert_eq!([1, 2, 5].map(duration), [None, Some(4000), Some(2000)]);
    assert_eq!(chat.tool(3).diffs[0].patch.shown, "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
    assert_eq!((chat.tool(5).result.status, chat.lines()[6].as_str()), (ToolStatus::Cancelled, "notice: Stopped."));
}

#[test]
fn injected_text_is_never_the_persons() {
    let chat = read(&[
        with(user(0, "expanded command"), json!({"isMeta": true})),
        user(
            1,
            "<command-message>model</command-message>\n<command-name>/model</command-name><command-args></command-args>",
        ),
        user(2, "<local-command-stdout>\u{1b}[1mSet model\u{1b}[0m</local-command-stdout>"),
        user(3, "<task-notification>done</task-notification>"),
        with(user(4, "summary"), json!({"isCompactSummary": true})),
        with(user(5, "from a hook"), json!({"origin": {"kind": "task-notification"}})),
        user(6, "Stop hook feedback:\nno"),
        user(
            7,
            "<ide_opened_file>a.rs</ide_opened_file> what is <b>this</b>?\n<system-reminder>psst</system-reminder>",
        ),
        user(8, "<bash-input>ls -a</bash-input>"),
        json!({"type": "attachment", "uuid": "q", "attachment": {"type": "queued_command", "prompt": "also this"}}),
    ]);
    let expected =
        ["prompt: /model", "notice: Set model", "prompt: what is <b>this</b>?", "prompt: !ls -a", "prompt: also this"];
    assert_eq!((chat.lines(), chat.title()), (expected.map(String::from).to_vec(), "what is <b>this</b>?"));
}

#[test]
fn a_title_set_by_hand_wins_and_a_summary_goes_to_the_chat_that_it_names() {
    let titles =
        [json!({"type": "custom-title", "customTitle": "Mine"}), json!({"type": "ai-title", "aiTitle": "Its"})];
    assert_eq!(read(&[&[user(0, "x")], &titles[..]].concat()).title(), "Mine");
    let home = Home::new(Runtime::Claude);
    home.write(&path("old"), turn(0, "first", "1"));
    home.write(
        &path("new"),
        jsonl(&[json!({"type": "summary", "summary": "Summed up", "leafUuid": "a1"})]) + &turn(10, "second", "2"),
    );
    assert_eq!((home.read("old").title(), home.read("new").title()), ("Summed up", "second"));
}

#[test]
fn task_changes_make_one_list() {
    let created = |second, id: &str| with(result(second, ""), json!({"toolUseResult": {"task": {"id": id}}}));
    let chat = read(&[
        tool(0, "TaskCreate", json!({"subject": "read"})),
        created(1, "7"),
        tool(2, "TaskCreate", json!({"subject": "write"})),
        created(3, "8"),
        tool(4, "TaskUpdate", json!({"taskId": "7", "status": "completed"})),
    ]);
    assert_eq!(chat.lines(), ["todos: read\nwrite"]);
    assert!(matches!(&chat.entry(0).body, Body::Todos(list) if list[0].status == TodoStatus::Completed));
}

#[test]
fn errors_images_inline_subagents_and_advisors() {
    let image = json!({"type": "image", "source": {"media_type": "image/png", "data": "AAEC"}});
    let mut advised = reply(5, "advised");
    advised["message"]["usage"]["iterations"] =
        json!([{"type": "message", "input_tokens": 10}, {"type": "advisor_message", "model": "x", "input_tokens": 7}]);
    let chat = read(&[
        user(0, json!([{"type": "text", "text": "see"}, image])),
        tool(1, "Read", json!({"file_path": "a.png"})),
        result(2, json!([image])),
        with(user(3, "a task"), json!({"isSidechain": true})),
        advised,
        with(reply(6, "API Error: 529"), json!({"isApiErrorMessage": true})),
    ]);
    assert_eq!((chat.images(0), chat.images(1), chat.entry(2).role), (1, 1, Role::Subagent));
    assert_eq!(
        (chat.usage(), chat.lines()[4].as_str()),
        ([27, 10, 200, 0], "error: The model call failed. API Error: 529")
    );
}

#[test]
fn a_file_as_an_editor_saves_it_reads_the_same() {
    let home = Home::new(Runtime::Claude);
    home.write(&path("s"), format!("\u{feff}{}", jsonl(&sample()).trim_end().replace('\n', "\r\n\r\n")));
    assert_eq!(home.read("s").entries, read(&sample()).entries);
}

#[test]
fn half_of_a_surrogate_pair_does_not_lose_its_record() {
    let home = Home::new(Runtime::Claude);
    home.write(&path("s"), jsonl(&[user(0, "TEXT")]).replace("TEXT", r"cut \ud83d whole \ud83d\ude00 not \\ud83d"));
    assert_eq!(home.read("s").lines(), ["prompt: cut \u{fffd} whole 😀 not \\ud83d"]);
}
