//! Small transcripts in the agents' formats. Every model call spends `CALL`.

use serde_json::{Value, json};

/// Input, output, cache read and cache write.
pub const CALL: [i64; 4] = [10, 5, 100, 0];

/// The API's usage for this many calls.
pub fn usage(calls: i64) -> Value {
    let [input, output, cache_read, cache_write] = CALL.map(|count| count * calls);
    json!({"input": input, "output": output, "cache_read": cache_read, "cache_write": cache_write})
}

pub fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub fn time(second: u32) -> String {
    format!("2026-03-01T{:02}:{:02}:{:02}.000Z", second / 3600, second / 60 % 60, second % 60)
}

/// `record` with more fields, or other values for some.
pub fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

pub mod claude {
    use super::*;

    pub fn path(session: &str) -> String {
        format!("home/.claude/projects/-work-shop/{session}.jsonl")
    }

    pub fn user(second: u32, content: impl Into<Value>) -> Value {
        let message = json!({"role": "user", "content": content.into()});
        json!({"type": "user", "uuid": format!("u{second}"), "timestamp": time(second), "cwd": "/work/shop", "message": message})
    }

    pub fn assistant(second: u32, block: Value) -> Value {
        let usage = json!({"input_tokens": CALL[0], "output_tokens": CALL[1], "cache_read_input_tokens": CALL[2]});
        let message =
            json!({"id": format!("msg_{second}"), "model": "claude-sonnet-4-5", "content": [block], "usage": usage});
        json!({"type": "assistant", "uuid": format!("a{second}"), "timestamp": time(second), "message": message})
    }

    pub fn reply(second: u32, text: &str) -> Value {
        assistant(second, json!({"type": "text", "text": text}))
    }

    pub fn tool(second: u32, name: &str, input: Value) -> Value {
        assistant(second, json!({"type": "tool_use", "id": format!("toolu_{second}"), "name": name, "input": input}))
    }

    /// The result of the call that was made a second earlier.
    pub fn result(second: u32, content: impl Into<Value>) -> Value {
        user(
            second,
            json!([{"type": "tool_result", "tool_use_id": format!("toolu_{}", second - 1), "content": content.into()}]),
        )
    }

    pub fn turn(second: u32, prompt: &str, answer: &str) -> String {
        jsonl(&[user(second, prompt), reply(second + 1, answer)])
    }
}

pub mod codex {
    use super::*;

    /// A version 7 UUID, which begins with its time.
    pub fn id(second: u32) -> String {
        format!("019c0000-{second:04x}-7000-8000-000000000000")
    }

    pub fn path(session: &str) -> String {
        format!("home/.codex/sessions/2026/03/01/rollout-2026-03-01T00-00-00-{session}.jsonl")
    }

    pub fn record(second: u32, kind: &str, payload: Value) -> Value {
        json!({"timestamp": time(second), "type": kind, "payload": payload})
    }

    pub fn header(second: u32, fields: Value) -> String {
        jsonl(&[record(
            second,
            "session_meta",
            with(json!({"id": id(second), "cwd": "/work/shop", "source": "cli"}), fields),
        )])
    }

    /// `calls` is how many the thread has made with this one.
    pub fn token_count(second: u32, calls: i64) -> Value {
        let counts = |calls: i64| json!({"input_tokens": (CALL[0] + CALL[2]) * calls, "cached_input_tokens": CALL[2] * calls, "output_tokens": CALL[1] * calls});
        record(
            second,
            "event_msg",
            json!({"type": "token_count", "info": {"total_token_usage": counts(calls), "last_token_usage": counts(1)}}),
        )
    }

    pub fn turn(second: u32, calls: i64, prompt: &str, answer: &str) -> String {
        let message =
            |role, text| json!({"type": "message", "role": role, "content": [{"type": "text", "text": text}]});
        jsonl(&[
            record(second, "event_msg", json!({"type": "task_started", "turn_id": id(second)})),
            record(second, "turn_context", json!({"turn_id": id(second), "model": "gpt-5.2-codex"})),
            record(second, "response_item", message("user", prompt)),
            record(second, "event_msg", json!({"type": "user_message", "message": prompt})),
            record(second + 1, "event_msg", json!({"type": "agent_message", "message": answer})),
            record(second + 1, "response_item", message("assistant", answer)),
            token_count(second + 1, calls),
            token_count(second + 1, calls),
            record(second + 1, "event_msg", json!({"type": "task_complete", "turn_id": id(second)})),
        ])
    }
}

pub mod gemini {
    use super::*;

    pub fn path(session: &str) -> String {
        format!("home/.gemini/tmp/shop/chats/session-2026-03-01T00-00-{session}.jsonl")
    }

    pub fn header(session: &str) -> Value {
        json!({"sessionId": session, "projectHash": "0", "startTime": time(0), "kind": "main"})
    }

    pub fn user(second: u32, text: &str) -> Value {
        json!({"id": format!("m{second}"), "timestamp": time(second), "type": "user", "content": [{"text": text}]})
    }

    pub fn reply(second: u32, text: &str) -> Value {
        let tokens =
            json!({"input": CALL[0] + CALL[2], "cached": CALL[2], "output": CALL[1] - 2, "thoughts": 2, "tool": 0});
        with(user(second, ""), json!({"type": "gemini", "content": text, "model": "gemini-2.5-pro", "tokens": tokens}))
    }

    pub fn turn(second: u32, prompt: &str, answer: &str) -> String {
        jsonl(&[user(second, prompt), reply(second + 1, answer)])
    }
}

pub mod opencode {
    use super::*;

    pub fn millis(second: u32) -> i64 {
        1_772_323_200_000 + i64::from(second) * 1000
    }

    /// A message and its one part.
    pub fn message(second: u32, role: &str, text: &str) -> (Value, Value) {
        let tokens =
            json!({"input": CALL[0], "output": CALL[1] - 2, "reasoning": 2, "cache": {"read": CALL[2], "write": 0}});
        let time = json!({"created": millis(second), "completed": millis(second + 1)});
        (
            json!({"role": role, "time": time, "modelID": "local-7b", "tokens": tokens}),
            json!({"type": "text", "text": text}),
        )
    }

    /// Paths and contents in the tree of JSON files. The session file comes last, as it makes the session known.
    pub fn tree(session: &str, title: &str, created: u32, turns: &[(u32, &str, &str)]) -> Vec<(String, String)> {
        let file = |path: String, content: Value| {
            (format!("home/.local/share/opencode/storage/{path}.json"), content.to_string())
        };
        let mut files = Vec::new();
        for (second, role, text) in turns
            .iter()
            .flat_map(|(second, prompt, answer)| [(*second, "user", prompt), (second + 1, "assistant", answer)])
        {
            let (id, (message, part)) = (format!("msg_{session}_{second:04}"), message(second, role, text));
            files.extend([file(format!("part/{id}/prt_1"), part), file(format!("message/{session}/{id}"), message)]);
        }
        let record = json!({"id": session, "title": title, "directory": "/work/shop", "version": "1.4.0", "time": {"created": millis(created)}});
        files.push(file(format!("session/shop/{session}"), record));
        files
    }
}
