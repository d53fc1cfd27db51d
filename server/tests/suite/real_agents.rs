//! One suite for the four real agents, run against the scripted model.

use serde_json::{Value, json};
use testkit::{
    Chat, TestApp,
    real_agents::{
        OWN_DEFAULTS, ScriptedModel, answering, discovered, edit, machine_with, prompt_in_terminal, runtime_of, shell,
        start, subagent, usage,
    },
};

macro_rules! suite {
    ($($runtime:ident),+) => {$(
        mod $runtime {
            #[tokio::test]
            async fn streams_and_uses_tools_with_permission() {
                super::streams_and_uses_tools_with_permission(stringify!($runtime)).await;
            }

            #[tokio::test]
            async fn stops_fails_and_goes_on() {
                super::stops_fails_and_goes_on(stringify!($runtime)).await;
            }

            #[tokio::test]
            async fn resumes_after_a_restart_and_after_the_terminal() {
                super::resumes_after_a_restart_and_after_the_terminal(stringify!($runtime)).await;
            }

            #[tokio::test]
            async fn a_subagent_opens_from_its_call() {
                super::a_subagent_opens_from_its_call(stringify!($runtime)).await;
            }
        }
    )+};
}

suite!(claude, codex, opencode, gemini);
suite!(claude_on_own_defaults, codex_on_own_defaults, opencode_on_own_defaults, gemini_on_own_defaults);

async fn assert_is_whole(app: &TestApp, chat: &Chat, model: &ScriptedModel) {
    let ended = app.ended(chat).await;
    assert_eq!(
        (&ended["status"], &ended["skipped_records"]),
        (&json!("idle"), &json!(0)),
        "{:#?}",
        app.lines(chat).await
    );
    assert_eq!(ended["usage"], usage(model.served().len()));
    assert_eq!(app.get("/chats").await["total"], 1);
}

/// On its own defaults, the agent is also run as most people run it: by an ordinary user, in a project that they trust.
async fn start_as_usual(setup: &str) -> (TestApp, ScriptedModel, String) {
    let (mut machine, model) = machine_with(setup).await;
    if setup.ends_with(OWN_DEFAULTS) {
        let trusted = json!({machine.path("project").to_str().unwrap(): "TRUST_FOLDER"});
        machine.write("home/.gemini/trustedFolders.json", trusted.to_string());
        machine = machine.with_ordinary_user();
    }
    let app = machine.start().await;
    let agent = discovered(&app, runtime_of(setup)).await;
    (app, model, agent)
}

/// Claude reads a file before it edits it, and Codex's default model calls its tools from a script.
fn is_incidental(entry: &Value) -> bool {
    entry["tool"]["kind"] == "read" || entry["tool"]["kind"] == "script"
}

async fn streams_and_uses_tools_with_permission(setup: &str) {
    let (app, model, agent) = start_as_usual(setup).await;
    let (file, command) = (app.machine.path("project/a.txt"), "touch made.txt; echo hello-from-shell");
    app.machine.write("project/a.txt", "alpha\nbeta\n");
    let script = format!(
        "@@think pondering\n@@say first words\n{}\n{}\n@@say all done",
        shell(setup, command),
        edit(setup, file.to_str().unwrap())
    );
    let chat = app.start_chat(&agent, &script).await;

    let request = app.permission_request(&chat).await;
    assert_eq!(request["tool"]["input"], command);
    assert_eq!(app.texts(&chat, "reply").await, ["first words"], "the reply is there while the turn runs");
    assert!(!app.machine.path("project/made.txt").exists());
    assert_eq!(app.answer(&chat, &request, "always").await, 204);
    let request = app.permission_request(&chat).await;
    assert!(request["tool"]["diffs"][0]["patch"].as_str().unwrap().contains("-beta\n+gamma"), "{request}");
    assert_eq!(app.answer(&chat, &request, "once").await, 204);

    assert_is_whole(&app, &chat, &model).await;
    assert!(app.machine.path("project/made.txt").exists());
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "alpha\ngamma\n");
    let entries = app.entries(&chat).await;
    let shown: Vec<_> = entries.iter().filter(|entry| !is_incidental(entry)).collect();
    let kinds: Vec<_> = shown.iter().map(|entry| entry["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["prompt", "thinking", "reply", "tool", "permission", "tool", "permission", "reply"]);
    assert!(
        shown[3]["text"].as_str().unwrap().lines().skip(1).any(|line| line.ends_with("hello-from-shell")),
        "{}",
        shown[3]
    );
    assert_eq!((&shown[5]["tool"]["status"], &shown[5]["tool"]["kind"]), (&json!("done"), &json!("edit")));
    for reply in [shown[2], shown[7]] {
        assert_eq!(reply["call"]["usage"]["output"], 50);
        assert!(reply["call"]["tokens_per_second"].as_f64().unwrap() > 0.0);
    }

    // The rule answers the same command, and no other.
    app.prompt(&chat, &format!("{}\n{}", shell(setup, command), shell(setup, "touch denied.txt"))).await;
    let request = app.permission_request(&chat).await;
    assert_eq!(request["tool"]["input"], "touch denied.txt");
    assert_eq!(app.answer(&chat, &request, "deny").await, 204);
    assert_is_whole(&app, &chat, &model).await;
    assert!(!app.machine.path("project/denied.txt").exists());
    let calls = |entries: &[Value]| entries.iter().filter(|it| it["kind"] == "tool" && !is_incidental(it)).count();
    assert_eq!(calls(&app.entries(&chat).await), calls(&entries) + 2, "{:#?}", app.lines(&chat).await);
}

async fn stops_fails_and_goes_on(setup: &str) {
    let (app, model, agent) = start_as_usual(setup).await;
    let stop = async |chat: &Chat| {
        app.post(&format!("{chat}/stop"), Value::Null).await;
        assert_eq!(app.ended(chat).await["status"], "idle");
    };
    let chat = app.start_chat(&agent, "@@slow 2000 100").await;
    app.entry_with(&chat, "reply", "chunk2").await;
    stop(&chat).await;
    let lines = app.lines(&chat).await;
    assert!(
        lines.len() == 3 && lines[1].starts_with("reply: chunk0 chunk1 chunk2") && lines[2] == "notice: Stopped.",
        "{lines:#?}"
    );

    // The command holds a lock for as long as it lives.
    let command = "flock lock sh -c 'echo locked; echo > fifo; sleep 300'";
    assert!(app.machine.command("mkfifo").arg("fifo").status().await.unwrap().success());
    app.prompt(&chat, &shell(setup, command)).await;
    assert_eq!(app.answer(&chat, &app.permission_request(&chat).await, "once").await, 204);
    tokio::fs::read(app.machine.path("project/fifo")).await.unwrap();
    stop(&chat).await;
    assert!(
        std::fs::File::open(app.machine.path("project/lock")).unwrap().try_lock().is_ok(),
        "the command outlived Stop"
    );
    assert_ne!(app.entry_with(&chat, "tool", "flock").await["tool"]["status"], "running");

    app.prompt(&chat, &shell(setup, "touch never.txt")).await;
    app.permission_request(&chat).await;
    stop(&chat).await;

    app.prompt(&chat, "@@fail 400").await;
    assert_eq!(app.ended(&chat).await["status"], "failed");
    let errors = app.texts(&chat, "error").await;
    assert!(errors.len() == 1 && errors[0].contains("scripted failure 400"), "{errors:?}");

    app.prompt(&chat, "@@say still here").await;
    assert_eq!(app.ended(&chat).await["status"], "idle", "{:#?}", app.lines(&chat).await);
    let lines = app.lines(&chat).await;
    assert_eq!((app.texts(&chat, "prompt").await.len(), app.texts(&chat, "reply").await.len()), (5, 2), "{lines:#?}");
    let mut notices = app.texts(&chat, "notice").await;
    // Gemini drops a stopped turn, and cannot resume a session that has no other.
    let recaps = notices.extract_if(.., |notice| notice.contains("<recap>")).count();
    assert_eq!(
        (notices, recaps),
        (vec!["Stopped.".to_owned(); 3], usize::from(runtime_of(setup) == "gemini")),
        "{lines:#?}"
    );
    assert_eq!(lines[lines.len() - 2..], ["prompt: @@say still here", "reply: still here"]);
    assert!(!model.served().is_empty() && !app.machine.path("project/never.txt").exists());
    assert_eq!(app.get("/chats").await["total"], 1);
}

async fn resumes_after_a_restart_and_after_the_terminal(setup: &str) {
    let (mut app, model, agent) = start_as_usual(setup).await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    assert_is_whole(&app, &chat, &model).await;
    let first_ids: Vec<_> = app.entries(&chat).await.iter().map(|entry| entry["id"].clone()).collect();

    app.restart().await;
    app.prompt(&chat, &answering("two")).await;
    assert_is_whole(&app, &chat, &model).await;
    assert!(model.served().last().unwrap().to_string().contains("answer-one"));

    let session = app.get(&chat.to_string()).await["provider_session_id"].as_str().unwrap().to_owned();
    let command = app.get(&format!("{chat}/resume-command")).await["command"].as_str().unwrap().to_owned();
    let (folder, rest) = command.split_once(" && ").unwrap();
    assert_eq!(folder, format!("cd {}", app.machine.path("project").display()));
    assert!(rest.starts_with(runtime_of(setup)) && rest.ends_with(&session), "{command}");
    if setup == format!("gemini{OWN_DEFAULTS}") {
        // Its own terminal program takes another address only once a way to sign in is chosen.
        app.machine
            .write("home/.gemini/settings.json", r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#);
    }
    prompt_in_terminal(&app.machine, rest, "in the terminal\n@@say answer-\n@@say three\n").await;
    app.entry_with(&chat, "reply", "answer-three").await;
    app.prompt(&chat, &answering("four")).await;
    assert_is_whole(&app, &chat, &model).await;

    let (request, answers) =
        (model.served().last().unwrap().to_string(), ["answer-one", "answer-two", "answer-three", "answer-four"]);
    assert!(answers[..3].iter().all(|answer| request.contains(answer)), "a turn was lost");
    assert_eq!(app.texts(&chat, "reply").await, answers);
    let entries = app.entries(&chat).await;
    assert!(entries.iter().map(|entry| &entry["kind"]).eq(["prompt", "reply"].repeat(4)), "{entries:#?}");
    assert!(entries.iter().map(|entry| &entry["id"]).take(2).eq(&first_ids));
}

async fn a_subagent_opens_from_its_call(setup: &str) {
    let runtime = runtime_of(setup);
    let (app, model, _) = start_as_usual(setup).await;
    let settings = json!({"name": "Boss", "runtime": runtime, "permissions": "allow", "instructions": "Answer as a lighthouse keeper."});
    let agent = app.post("/agents", settings).await;
    let chat = app
        .start_chat(agent["id"].as_str().unwrap(), &format!("{}\n@@say over", subagent(setup, "@@say from the helper")))
        .await;
    assert_eq!(app.ended(&chat).await["status"], "idle");
    assert!(model.served()[0].to_string().contains("Answer as a lighthouse keeper."));

    let call = app.entry_where(&chat, |entry| entry["tool"]["subagent_chat_id"].is_string()).await;
    let child = Chat(call["tool"]["subagent_chat_id"].as_str().unwrap().to_owned());
    app.entry_with(&child, "reply", "from the helper").await;
    assert!(app.entries(&child).await.iter().all(|entry| entry["role"] != "user"));
    assert_eq!(app.texts(&chat, "reply").await, ["over"]);
    assert_eq!(app.get("/chats").await["total"], 1);
    app.until("/usage", |report| report["total"]["usage"] == usage(model.served().len())).await;
}

#[tokio::test]
async fn a_first_prompt_that_failed_keeps_its_place() {
    for runtime in ["claude", "codex", "gemini", "opencode"] {
        let (app, model, agent) = start(runtime).await;
        let chat = app.start_chat(&agent, "@@fail 400").await;
        assert_eq!(app.ended(&chat).await["status"], "failed");
        app.prompt(&chat, "@@say second").await;
        assert_is_whole(&app, &chat, &model).await;
        let entries = app.entries(&chat).await;
        assert!(entries.iter().map(|entry| &entry["kind"]).eq(["prompt", "error", "prompt", "reply"]), "{entries:#?}");
    }
}

#[tokio::test]
async fn an_opencode_subagents_request_reaches_the_person() {
    let (app, _model, agent) = start("opencode").await;
    let chat = app.start_chat(&agent, &subagent("opencode", &shell("opencode", "touch by-helper.txt"))).await;
    let request = app.permission_request(&chat).await;
    assert_eq!(request["tool"]["input"], "touch by-helper.txt");
    assert_eq!(app.answer(&chat, &request, "once").await, 204);
    assert_eq!(app.ended(&chat).await["status"], "idle");
    assert!(app.machine.path("project/by-helper.txt").exists());
}

#[tokio::test]
async fn geminis_to_do_list_needs_no_permission() {
    let (app, _model, agent) = start("gemini").await;
    let chat =
        app.start_chat(&agent, r#"@@tool write_todos {"todos": [{"description": "one", "status": "pending"}]}"#).await;
    app.ended(&chat).await;
    assert_eq!(app.lines(&chat).await[1..], ["todos: one", "reply: ok"]);
}

#[tokio::test]
async fn opencodes_silent_retries_are_shown() {
    let (app, _model, agent) = start("opencode").await;
    let chat = app.start_chat(&agent, "@@fail 500").await;
    app.entry_with(&chat, "notice", "Retrying: scripted failure 500").await;
}

#[tokio::test]
async fn an_agent_without_a_login_says_what_to_run() {
    for (runtime, key, command) in [
        ("claude", "ANTHROPIC_API_KEY", "claude /login"),
        ("codex", "", "codex login"),
        ("gemini", "GEMINI_API_KEY", "gemini"),
    ] {
        let (mut machine, _model) = machine_with(runtime).await;
        machine.env.retain(|name, _| name != key && name != "GOOGLE_GEMINI_BASE_URL");
        machine.write("home/.codex/config.toml", "");
        machine.write("home/.gemini/settings.json", "{}");
        let app = machine.start().await;
        let chat = app.start_chat(&discovered(&app, runtime).await, "hello").await;
        assert_eq!(app.ended(&chat).await["status"], "failed");
        assert_eq!(
            app.lines(&chat).await,
            ["prompt: hello".to_owned(), format!("error: The agent is not signed in. Run: {command}")]
        );
    }
}

#[tokio::test]
async fn geminis_retries_are_shown_as_such() {
    let (app, _model, agent) = start("gemini").await;
    let chat = app.start_chat(&agent, "@@fail 500").await;
    app.entry_with(&chat, "notice", "Retrying: scripted failure 500").await;
}

#[tokio::test]
async fn claudes_own_commands_show_once_and_a_write_keeps_what_it_replaced() {
    let (app, _model, agent) = start("claude").await;
    app.patch(&format!("/agents/{agent}"), json!({"permissions": "allow"})).await;
    app.machine.write("project/a.txt", "one\ntwo\nthree\n");
    let file = app.machine.path("project/a.txt");
    let script = format!(
        "@@tool Read {}\n@@tool Write {}",
        json!({"file_path": file}),
        json!({"file_path": file, "content": "new\n"})
    );
    let chat = app.start_chat(&agent, &script).await;
    app.done(&chat).await;
    let write = app.entry_with(&chat, "tool", "Write").await;
    assert!(write["tool"]["diffs"][0]["patch"].as_str().unwrap().contains("-one\n-two\n-three\n+new"), "{write}");

    app.turn(&chat, "/context").await;
    assert_eq!(app.lines(&chat).await.concat().matches("Context Usage").count(), 1);
    let before = app.lines(&chat).await.len();
    app.turn(&chat, "/usage").await;
    assert_eq!(app.lines(&chat).await.len(), before + 2);
    app.turn(&chat, "/compact").await;
    let lines = app.lines(&chat).await;
    assert_eq!(lines[before + 2..][..2], ["prompt: /compact", "notice: The context was compacted."], "{lines:#?}");
    assert!(lines[before + 2..].iter().all(|line| !line.starts_with("tool")), "{lines:#?}");
}

#[tokio::test]
async fn codexs_summary_is_no_reply() {
    let (app, _model, agent) = start("codex").await;
    let chat = app.start_chat(&agent, "@@say one").await;
    app.done(&chat).await;
    app.turn(&chat, "/compact").await;
    let lines = app.lines(&chat).await;
    assert_eq!(lines[1..], ["reply: one", "prompt: /compact", "notice: The context was compacted."]);
}

#[tokio::test]
async fn a_turn_has_one_ending() {
    let (mut app, _model, agent) = start("claude").await;
    let chat = app.start_chat_with(&agent, "@@tool ExitPlanMode {}", json!({"mode": "plan"})).await;
    app.answer(&chat, &app.permission_request(&chat).await, "deny").await;
    app.ended(&chat).await;
    let endings = async |app: &TestApp| [app.texts(&chat, "notice").await, app.texts(&chat, "error").await].concat();
    let after_plan = endings(&app).await;
    assert!(after_plan.len() <= 1, "{:#?}", app.lines(&chat).await);

    app.prompt(&chat, "@@slow 2000 100").await;
    app.entry_with(&chat, "reply", "chunk2").await;
    app.shut_down().await;
    app.restart().await;
    app.ended(&chat).await;
    assert_eq!(endings(&app).await.len(), after_plan.len() + 1, "{:#?}", app.lines(&chat).await);
}
