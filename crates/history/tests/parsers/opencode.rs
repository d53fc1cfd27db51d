use futures::executor::block_on;
use model::{agent::Runtime, entry::ToolStatus};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, ConnectOptions, SqliteConnection, sqlite::SqliteConnectOptions};
use testkit::transcripts::{opencode::*, with};

use crate::Home;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id, parent_id, title, directory, version, time_created, time_updated);
    CREATE TABLE session_v2 (id, parent_id, fork_session_id, title, directory, version, time_created, time_updated);
    CREATE TABLE message (id, session_id, time_created, time_updated, data);
    CREATE TABLE part (id, message_id, session_id, time_updated, data);
    CREATE TABLE session_message (id, session_id, type, seq, time_updated, data);";

/// It stays open, as OpenCode's does, so what it writes is only in the write-ahead log.
struct Database(SqliteConnection);

impl Database {
    fn create(home: &Home) -> Self {
        let options = SqliteConnectOptions::new().filename(home.write("home/.local/share/opencode/opencode.db", ""));
        let mut database = Self(block_on(options.connect()).unwrap());
        database.run(SCHEMA.into());
        database
    }

    fn run(&mut self, sql: String) {
        block_on(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.0)).unwrap();
    }

    fn session(&mut self, id: &str, version: &str) {
        self.run(format!("INSERT INTO session VALUES ('{id}', NULL, 'Its title', '/work/shop', '{version}', 0, 0)"));
    }

    fn message(&mut self, session: &str, second: u32, message: &Value, parts: &[Value]) {
        let id = format!("msg_{session}_{second:04}");
        self.run(format!("INSERT INTO message VALUES ('{id}', '{session}', {second}, {second}, '{message}')"));
        for (index, part) in parts.iter().enumerate().rev() {
            self.run(format!("INSERT INTO part VALUES ('prt_{index}', '{id}', '{session}', {second}, '{part}')"));
        }
    }
}

#[test]
fn generations_are_merged_by_message_id() {
    let home = Home::new(Runtime::Opencode);
    for (path, content) in tree("s", "Old title", 0, &[(0, "one", "stale")]) {
        home.write(&path, content);
    }
    let mut database = Database::create(&home);
    database.session("s", "1.4.0");
    let (answer, text) = message(1, "assistant", "1");
    database.message("s", 1, &answer, &[text]);
    assert_eq!(
        (home.read("s").lines(), home.read("s").title()),
        (vec!["prompt: one".into(), "reply: 1".into()], "Its title")
    );

    let tool = json!({"type": "tool", "id": "c", "name": "shell", "state": {"status": "completed", "input": {"command": "false"}, "metadata": {"exit": 1}}});
    let rows = [
        ("assistant", 9, with(message(11, "", "").0, json!({"content": [tool]}))),
        ("user", 4, json!({"text": "two", "time": {"created": millis(10)}})),
    ];
    database.run("INSERT INTO session_v2 VALUES ('s', NULL, NULL, NULL, '/work/shop', '2.0.0-beta', 0, 0)".into());
    for (kind, seq, data) in rows {
        database.run(format!("INSERT INTO session_message VALUES ('v2_{seq}', 's', '{kind}', {seq}, 0, '{data}')"));
    }
    let chat = home.read("s");
    assert_eq!(chat.lines(), ["prompt: one", "reply: 1", "prompt: two", "tool: shell false"]);
    assert_eq!((chat.usage(), chat.tool(3).result.status), ([20, 10, 200, 0], ToolStatus::Failed));
}

#[test]
fn injected_parts_are_left_out_and_steps_are_counted_instead_of_their_message() {
    let home = Home::new(Runtime::Opencode);
    let mut database = Database::create(&home);
    database.session("s", "1.4.0");
    let ((prompt, typed), (answer, text)) = (message(0, "user", "look"), message(1, "assistant", "seen"));
    let image = json!({"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAEC"});
    database.message("s", 0, &prompt, &[typed, json!({"type": "text", "text": "injected", "synthetic": true}), image]);
    let step = json!({"type": "step-finish", "tokens": answer["tokens"]});
    database.message(
        "s",
        1,
        &with(answer, json!({"error": {"name": "MessageAbortedError"}})),
        &[step.clone(), text, step],
    );
    let chat = home.read("s");
    assert_eq!(chat.lines(), ["prompt: look", "reply: seen", "notice: Stopped."]);
    assert_eq!((chat.images(0), chat.usage()), (1, [20, 10, 200, 0]));
}

#[test]
fn each_release_counted_tokens_its_own_way() {
    let home = Home::new(Runtime::Opencode);
    let mut database = Database::create(&home);
    let cases = [
        ("1.4.0", "openai", Value::Null, [100, 30, 40, 0]),
        ("1.2.0", "openai", Value::Null, [100, 20, 40, 0]),
        ("1.2.0", "google", json!(170), [100, 30, 40, 0]),
        ("1.0.61", "openai", Value::Null, [60, 20, 40, 0]),
        ("1.0.61", "anthropic", Value::Null, [100, 20, 40, 0]),
        ("1.3.5", "anthropic", Value::Null, [60, 20, 40, 0]),
    ];
    for (index, (version, provider, total, expected)) in cases.into_iter().enumerate() {
        let (session, (answer, text)) = (index.to_string(), message(1, "assistant", "x"));
        let tokens = json!({"total": total, "input": 100, "output": 20, "reasoning": 10, "cache": {"read": 40}});
        database.session(&session, version);
        database.message(&session, 1, &with(answer, json!({"providerID": provider, "tokens": tokens})), &[text]);
        assert_eq!(home.read(&session).usage(), expected, "{version} {provider}");
    }
}

#[test]
fn calls_that_share_an_id_are_all_shown() {
    let home = Home::new(Runtime::Opencode);
    let mut database = Database::create(&home);
    database.session("s", "1.4.0");
    for (second, command) in [(1, "ls"), (2, "pwd")] {
        let call = json!({"type": "tool", "tool": "bash", "callID": "call_0", "state": {"status": "completed", "input": {"command": command}}});
        database.message("s", second, &message(second, "assistant", "").0, &[call]);
    }
    assert_eq!(home.read("s").lines(), ["tool: bash ls", "tool: bash pwd"]);
}

/// Setting up the log's shared memory takes a lock that makes a starting OpenCode fail.
#[test]
fn a_log_left_by_a_killed_writer_is_read_without_touching_its_shared_memory() {
    let (running, killed) = (Home::new(Runtime::Opencode), Home::new(Runtime::Opencode));
    let mut database = Database::create(&running);
    database.session("s", "1.4.0");
    let (prompt, text) = message(0, "user", "only in the log");
    database.message("s", 0, &prompt, &[text]);
    let path = |suffix: &str| format!("home/.local/share/opencode/opencode.db{suffix}");
    for suffix in ["", "-wal"] {
        killed.write(&path(suffix), std::fs::read(running.folder.path().join(path(suffix))).unwrap());
    }
    let shared_memory = killed.write(&path("-shm"), [7; 32768]);
    assert_eq!(killed.read("s").lines(), ["prompt: only in the log"]);
    assert!(std::fs::read(shared_memory).unwrap() == [7; 32768]);
}

#[test]
fn an_undone_turn_is_left_out_but_still_counted() {
    let home = Home::new(Runtime::Opencode);
    let mut database = Database::create(&home);
    database.session("s", "1.4.0");
    for (second, role, text) in [(0, "user", "one"), (1, "assistant", "1"), (2, "user", "two"), (3, "assistant", "2")] {
        let (message, part) = message(second, role, text);
        database.message("s", second, &message, &[part]);
    }
    let before = home.read("s");
    database.run(r#"ALTER TABLE session ADD revert; UPDATE session SET revert = '{"messageID": "msg_s_0002"}'"#.into());
    let after = home.read("s");
    assert_eq!(after.lines(), ["prompt: one", "reply: 1"]);
    assert_eq!(after.calls, before.calls);
}
