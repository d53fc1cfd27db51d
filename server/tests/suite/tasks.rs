//! Scheduled tasks.

mod scripts;

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, TestApp,
    real_agents::{ScriptedModel, answering},
    telegram::Telegram,
    transcripts::with,
};

async fn start() -> (TestApp, ScriptedModel, String) {
    let app = Machine::fresh().with_system().start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({})).await;
    (app, model, agent)
}

/// Gives its path. Unless it has a schedule of its own, it runs only by hand.
async fn task(app: &TestApp, agent: &str, settings: Value) -> String {
    let (path, usual) =
        (format!("/agents/{agent}/tasks"), json!({"name": "Watch", "cron": "0 0 29 2 *", "timezone": "UTC"}));
    format!("{path}/{}", app.post(&path, with(usual, settings)).await["id"].as_str().unwrap())
}

async fn last_run(app: &TestApp, task: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    app.until(&format!("{task}/runs"), |page| page["items"].get(0).is_some_and(&is_wanted)).await["items"][0].take()
}

async fn run(app: &TestApp, task: &str) -> Value {
    app.post(&format!("{task}/run"), Value::Null).await;
    last_run(app, task, |run| run["status"] != "running").await
}

async fn chat_of(app: &TestApp, run: &Value) -> Chat {
    app.until("/chats", |page| page["items"].as_array().unwrap().iter().any(|chat| chat["id"] == run["chat_id"])).await;
    Chat(run["chat_id"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn a_condition_decides_whether_a_script_notifies() {
    let (app, _model, agent) = start().await;
    let long = format!("{0}needle{0}", "x".repeat(100_000));
    for (condition, cases) in [
        (json!({"output_contains": "needle"}), [("hay", 0, false), (&long, 0, true)]),
        (json!({"output_lacks": "OK"}), [("all OK", 0, false), ("down", 1, true)]),
        (json!({"output_matches": "^9\\d%$"}), [("disk\r\n89%\r\n", 0, false), ("disk\r\n95%\r\n", 0, true)]),
        (json!({"output_changed": true}), [("a", 0, false), ("b", 0, true)]),
        (json!({"exit_code": 3}), [("", 1, false), ("", 3, true)]),
        (json!({"exit_code_not": 0, "output_contains": "a"}), [("a", 0, false), ("a", 2, true)]),
        (json!({}), [("", 0, false), ("a", 0, true)]),
    ] {
        let task =
            task(&app, &agent, json!({"script": "cat out >&2\r\nexit $(cat code)", "notify_if": condition})).await;
        for (output, code, notifies) in cases {
            app.machine.write("project/out", output);
            app.machine.write("project/code", code.to_string());
            let run = run(&app, &task).await;
            assert_eq!((&run["notified"], &run["exit_code"]), (&json!(notifies), &json!(code)), "{condition} {run}");
            assert!(
                run["status"] == if code == 0 { "succeeded" } else { "failed" }
                    && run["output"].as_str().unwrap().len() < 17_000
            );
        }
    }
    for wrong in [
        json!({"script": "x", "cron": "0 0 31 2 *"}),
        json!({"script": "x", "cron": "daily"}),
        json!({"script": "x", "timezone": "Mars/Base"}),
        json!({"script": "x", "notify_if": {"output_matches": "("}}),
        json!({"prompt": "x", "skill": "none"}),
        json!({}),
    ] {
        let body = with(json!({"name": "x", "cron": "@daily"}), wrong.clone());
        assert_eq!(app.outcome(Method::POST, &format!("/agents/{agent}/tasks"), body).await.0, 400, "{wrong}");
    }
}

#[tokio::test]
async fn notifications_gather_in_one_chat_until_a_person_answers_there_and_reach_a_bot() {
    let (app, model, agent) = start().await;
    let (telegram, bot) = Telegram::paired_with(&app.machine, &app, &agent).await;
    let script = "#!/usr/bin/env bash\necho x >> count; lines=($(cat count)); echo \"disk-${#lines[@]}\"";
    let task = task(&app, &agent, json!({"script": script, "bot_id": bot.rsplit('/').next()})).await;
    let chat = chat_of(&app, &run(&app, &task).await).await;
    app.entry_with(&chat, "notice", "disk-1").await;
    app.patch(&chat.to_string(), json!({"unread": false, "archived": true})).await;
    run(&app, &task).await;
    app.until(&chat.to_string(), |chat| {
        chat["unread"] == true && chat["archived"] == false && chat["title"] == "Watch"
    })
    .await;
    app.turn(&chat, "why?").await;
    assert_eq!(app.lines(&chat).await, ["notice: disk-1", "notice: disk-2", "prompt: why?", "reply: ok"]);
    assert!(model.last().contains("disk-2"));
    assert_ne!(chat_of(&app, &run(&app, &task).await).await, chat);
    assert_eq!(telegram.texts(4).await[1..], ["Watch\ndisk-1", "Watch\ndisk-2", "Watch\ndisk-3"]);
}

#[tokio::test]
async fn a_prompt_gets_the_output_and_keeps_to_the_rules_of_unattended_work() {
    let (app, model, agent) = start().await;
    app.save_skill(&agent, "triage", "triage-steps").await;
    let settings =
        json!({"script": "echo build-$((1 + 1))", "prompt": answering("fed"), "skill": "triage", "model": "model-b"});
    let fed = task(&app, &agent, settings).await;
    app.entry_with(&chat_of(&app, &run(&app, &fed).await).await, "reply", "answer-fed").await;
    assert!(["build-2", "triage-steps", "model-b"].iter().all(|it| model.last().contains(it)));

    let write = format!("@@tool write_file {}\n@@say written", json!({"path": "a.txt", "content": "a"}));
    let asking = task(&app, &agent, json!({"prompt": write, "time_limit_seconds": 3})).await;
    let late = run(&app, &asking).await;
    app.entry_with(&chat_of(&app, &late).await, "notice", "Stopped").await;
    assert!(late["fault"] == "time_limit" && !app.machine.path("project/a.txt").exists());
    app.queue(&agent).set(json!({"permissions": "allow"})).await;
    app.patch(&asking, json!({"time_limit_seconds": 100})).await;
    assert!(run(&app, &asking).await["output"] == "written" && app.machine.path("project/a.txt").exists());

    app.queue(&agent).set(json!({"daily_budget": {"tokens": 1}})).await;
    let refused = run(&app, &fed).await;
    assert!(
        refused["fault"] == "budget" && refused["chat_id"].is_null() && refused["output"] == "build-2\n",
        "{refused}"
    );
}

#[tokio::test]
async fn a_run_shows_its_output_live_and_ends_with_all_that_it_started() {
    let (app, _model, agent) = start().await;
    let slow = task(&app, &agent, json!({"script": "sleep 1000 & echo $!; wait"})).await;
    app.post(&format!("{slow}/run"), Value::Null).await;
    let running = last_run(&app, &slow, |run| run["output"] != "").await;
    assert_eq!(app.outcome(Method::POST, &format!("{slow}/run"), Value::Null).await.0, 409);
    app.post(&format!("{slow}/stop"), Value::Null).await;
    assert_eq!(last_run(&app, &slow, |run| run["fault"] == "stopped").await["notified"], false);
    assert!(!std::path::Path::new("/proc").join(running["output"].as_str().unwrap().trim()).exists());
    app.patch(&slow, json!({"time_limit_seconds": 1})).await;
    assert_eq!(run(&app, &slow).await["fault"], "time_limit");
    assert_eq!(run(&app, &task(&app, &agent, json!({"script": "yes"})).await).await["fault"], "output_limit");
}

#[tokio::test]
async fn each_slot_runs_once_across_a_slow_run_and_a_restart() {
    let (mut app, _model, agent) = start().await;
    let script = "echo x >> count; case $(wc -l < count) in 2) sleep 3;; 4) echo stuck; sleep 1000;; esac";
    let task = task(&app, &agent, json!({"cron": "* * * * * *", "script": script})).await;
    last_run(&app, &task, |run| run["output"] == "stuck\n").await;
    app.restart().await;
    app.until(&format!("{task}/runs"), |page| page["items"][5].is_object()).await;
    assert_eq!(app.patch(&task, json!({"paused": true})).await["next_runs"], json!([]));
    last_run(&app, &task, |run| run["status"] != "running").await;

    let runs: Vec<_> = app.list(&format!("{task}/runs")).await.into_iter().rev().collect();
    let number = |run: &Value, field: &str| run[field].as_i64().unwrap();
    for pair in runs.windows(2) {
        assert_eq!(
            number(&pair[1], "slot") - number(&pair[0], "slot"),
            1000 * (number(&pair[1], "missed") + 1),
            "{runs:#?}"
        );
    }
    assert!(number(&runs[2], "missed") >= 2 && runs[3]["fault"] == "interrupted", "{runs:#?}");
    assert_eq!(app.machine.read("project/count").lines().count(), runs.len());
}

#[tokio::test]
async fn a_run_reports_its_own_reply_and_a_change_waits_until_it_could_be_prompted() {
    let (app, _model, agent) = start().await;
    let ask = format!("@@tool write_file {}\n@@say the task's", json!({"path": "a.txt", "content": "a"}));
    let asking = task(&app, &agent, json!({"prompt": ask})).await;
    app.post(&format!("{asking}/run"), Value::Null).await;
    let chat = chat_of(&app, &last_run(&app, &asking, |run| run["notified"] == true).await).await;
    let request = app.permission_request(&chat).await;
    app.prompt(&chat, "@@slow 3000 100").await;
    app.answer(&chat, &request, "once").await;
    assert_eq!(last_run(&app, &asking, |run| run["status"] == "succeeded").await["output"], "the task's");

    app.save_skill(&agent, "triage", "steps").await;
    let watch =
        json!({"script": "cat a.txt", "prompt": "look", "skill": "triage", "notify_if": {"output_changed": true}});
    let watch = task(&app, &agent, watch).await;
    run(&app, &watch).await;
    app.machine.write("project/a.txt", "b");
    app.delete(&format!("/agents/{agent}/skills/files/triage")).await;
    assert_eq!(run(&app, &watch).await["fault"], "cannot_start");
    app.save_skill(&agent, "triage", "steps").await;
    assert_eq!([run(&app, &watch).await["notified"].take(), run(&app, &watch).await["notified"].take()], [true, false]);
}

#[tokio::test]
async fn a_task_runs_at_its_next_slot_after_a_clock_that_was_a_year_ahead() {
    let (mut app, _model, agent) = start().await;
    let task = task(&app, &agent, json!({"script": "true"})).await;
    app.kill().await;
    // As a run in that year would have left it.
    let change = "UPDATE records SET state = json_set(state, '$.settings.cron', '* * * * * *', \
        '$.done', json_extract(state, '$.done') + 365 * 86400000) WHERE kind = 'task'";
    let program = "import sqlite3, sys\nwith sqlite3.connect(sys.argv[1]) as db: db.execute(sys.argv[2])";
    let mut python = app.machine.command(testkit::tool("TEST_PYTHON"));
    python.args(["-c", program]).arg(app.machine.path("data/node/node.db")).arg(change);
    assert!(python.status().await.unwrap().success());
    app.restart().await;

    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let next = app.list(&format!("/agents/{agent}/tasks")).await[0]["next_runs"][0].as_i64().unwrap();
    assert!(next - now < 60_000, "{next}");
    last_run(&app, &task, |run| run["status"] == "succeeded").await;
}
