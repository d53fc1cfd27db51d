//! Commands that agents leave running.

use serde_json::{Value, json};
use testkit::{
    Chat, TestApp,
    real_agents::{shell, start},
};
use tokio::io::AsyncWriteExt;

/// It prints, and holds a lock for as long as it lives.
const SERVER: &str = "flock lock sh -c 'echo serving; sleep 300'";

fn in_background(runtime: &str, command: &str, description: &str) -> String {
    match runtime {
        "claude" => format!(
            "@@tool Bash {}",
            json!({"command": command, "description": description, "run_in_background": true})
        ),
        "codex" => format!("@@tool exec_command {}", json!({"cmd": command, "yield_time_ms": 500})),
        "gemini" => format!("@@tool run_shell_command {}", json!({"command": command, "is_background": true})),
        _ => by_the_shell(runtime, command),
    }
}

fn by_the_shell(runtime: &str, command: &str) -> String {
    shell(runtime, &format!("nohup {command} > job.log 2>&1 &"))
}

async fn allowing(runtime: &str) -> (TestApp, testkit::real_agents::ScriptedModel, String) {
    let (app, model, agent) = start(runtime).await;
    app.patch(&format!("/agents/{agent}"), json!({"permissions": "allow"})).await;
    (app, model, agent)
}

fn is_held(app: &TestApp, lock: &str) -> bool {
    std::fs::File::open(app.machine.path(&format!("project/{lock}"))).unwrap().try_lock().is_err()
}

async fn until_free(app: &TestApp, lock: &str) {
    assert!(app.machine.command("flock").args(["-w", "60", lock, "true"]).status().await.unwrap().success());
}

async fn job_notices(app: &TestApp, chat: &Chat) -> Vec<String> {
    let notices = app.texts(chat, "notice").await;
    notices.iter().filter_map(|it| Some(it.strip_prefix("A background job ")?.split(':').next()?.to_owned())).collect()
}

async fn a_job_outlives_its_turn_and_a_stop_until_it_is_stopped(runtime: &str) {
    let (app, _model, agent) = allowing(runtime).await;
    let script = format!(
        "{}\n{}",
        in_background(runtime, SERVER, "serve"),
        shell(runtime, "until ! flock -n lock true; do sleep .1; done")
    );
    let chat = app.start_chat(&agent, &script).await;
    app.done(&chat).await;
    assert!(is_held(&app, "lock"), "the job ended with its turn");

    // The stopped turn's own command does end.
    assert!(app.machine.command("mkfifo").arg("fifo").status().await.unwrap().success());
    app.prompt(&chat, &shell(runtime, "flock other sh -c 'echo > fifo; sleep 300'")).await;
    tokio::fs::read(app.machine.path("project/fifo")).await.unwrap();
    app.entry_with(&chat, "tool", "flock other").await;
    app.post(&format!("{chat}/stop"), Value::Null).await;
    app.done(&chat).await;
    until_free(&app, "other").await;
    assert!(is_held(&app, "lock"), "the job ended with another turn");

    let jobs = app.list(&format!("{chat}/jobs")).await;
    assert!(jobs.len() == 1 && jobs[0]["output"].as_str().unwrap().contains("serving"), "{jobs:#?}");
    let job = format!("{chat}/jobs/{}", jobs[0]["id"].as_str().unwrap());
    assert_eq!((app.delete(&job).await, app.delete(&job).await), (204, 404));
    until_free(&app, "lock").await;
    app.entry_with(&chat, "notice", "was stopped").await;
    assert_eq!(job_notices(&app, &chat).await, ["runs", "was stopped"]);
    app.turn(&chat, "@@say still here").await;
    assert_eq!(app.lines(&chat).await.last().unwrap(), "reply: still here");
}

#[tokio::test]
async fn claudes_job_outlives_its_turn() {
    a_job_outlives_its_turn_and_a_stop_until_it_is_stopped("claude").await;
}

#[tokio::test]
async fn codexs_job_outlives_its_turn() {
    a_job_outlives_its_turn_and_a_stop_until_it_is_stopped("codex").await;
}

#[tokio::test]
async fn geminis_job_outlives_its_turn() {
    a_job_outlives_its_turn_and_a_stop_until_it_is_stopped("gemini").await;
}

#[tokio::test]
async fn opencodes_job_outlives_its_turn() {
    a_job_outlives_its_turn_and_a_stop_until_it_is_stopped("opencode").await;
}

#[tokio::test]
async fn autosend_waits_for_what_a_shell_put_in_the_background_and_not_for_a_daemon() {
    let (app, _model, agent) = allowing("claude").await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    assert!(app.machine.command("mkfifo").arg("fifo").status().await.unwrap().success());
    let daemon = shell("claude", "setsid --fork sleep 300 > /dev/null 2>&1");
    // Its first process ends once the second has begun to print.
    let job = by_the_shell("claude", "sh -c 'cat fifo & until grep -q begun job.log; do sleep .1; done'");
    let script = format!("{daemon}\n{job}");
    let queue = app.queue(&agent);
    queue.run(&[&script], json!({"permissions": "allow"})).await;
    queue.waiting_for("background_jobs").await;
    let mut fifo = tokio::fs::File::create(app.machine.path("project/fifo")).await.unwrap();
    fifo.write_all(b"begun\n").await.unwrap();
    fifo.flush().await.unwrap();
    // Time for the job to be taken as ended, if only its first process were followed.
    let chat = Chat::of(&app.list("/chats").await[0]);
    app.turn(&chat, &shell("claude", "sleep 1")).await;
    fifo.write_all(b"all built").await.unwrap();
    fifo.flush().await.unwrap();
    drop(fifo);
    queue.finished().await;
    let ended = app.entry_with(&chat, "notice", "has finished").await;
    assert!(ended["text"].as_str().unwrap().contains("all built"), "{ended}");
    assert_eq!(job_notices(&app, &chat).await, ["runs", "has finished"]);
}

async fn a_job_is_found_in_a_sandbox(runtime: &str) {
    let (app, _model, agent) = allowing(runtime).await;
    let job = in_background(runtime, "sh -c 'echo serving; echo > ready; sleep 300'", "");
    let script = format!("{job}\n{}", shell(runtime, "until [ -s ready ]; do sleep .1; done"));
    let chat = app.start_private_chat(&agent, &script).await;
    app.done(&chat).await;
    let jobs = app.list(&format!("{chat}/jobs")).await;
    assert!(jobs.len() == 1 && jobs[0]["output"] == "serving\n", "{jobs:#?}");
    assert_eq!(app.delete(&format!("{chat}/jobs/{}", jobs[0]["id"].as_str().unwrap())).await, 204);
    app.entry_with(&chat, "notice", "was stopped").await;
}

#[tokio::test]
async fn geminis_job_is_found_in_a_sandbox() {
    a_job_is_found_in_a_sandbox("gemini").await;
}

#[tokio::test]
async fn opencodes_job_is_found_in_a_sandbox() {
    a_job_is_found_in_a_sandbox("opencode").await;
}

#[tokio::test]
async fn a_job_that_a_crash_ends_is_said_to_have_ended() {
    let (mut app, _model, agent) = allowing("claude").await;
    let chat = app.start_chat(&agent, &in_background("claude", SERVER, "serve")).await;
    app.done(&chat).await;
    app.restart().await;
    let notice = app.entry_with(&chat, "notice", "was ended").await;
    assert_eq!(app.entries(&chat).await.last(), Some(&notice));
    assert_eq!(app.list(&format!("{chat}/jobs")).await, [Value::Null; 0]);
}

#[tokio::test]
async fn the_output_of_a_sandboxed_job_is_read_and_its_link_leads_nowhere() {
    let (app, _model, agent) = allowing("claude").await;
    app.machine.write("home/secret", "zebra");
    let swap = format!("ln -sf {} $(find /tmp -name '*.output' -size +0)", app.machine.path("home/secret").display());
    let script = format!(
        "{}\n{}",
        in_background("claude", SERVER, "serve"),
        shell("claude", "until grep -rq ^serving --include '*.output' /tmp; do sleep .1; done")
    );
    let chat = app.start_private_chat(&agent, &script).await;
    app.done(&chat).await;
    assert_eq!(app.list(&format!("{chat}/jobs")).await[0]["output"], "serving\n");
    app.turn(&chat, &shell("claude", &swap)).await;
    assert_eq!(app.list(&format!("{chat}/jobs")).await[0]["output"], "");
}

/// A job that ends once the test writes to `fifo`. Claude is then told its description, which is the next script.
async fn job_with_follow_up(app: &TestApp) -> String {
    assert!(app.machine.command("mkfifo").arg("fifo").status().await.unwrap().success());
    let follow_up = format!("wait\n{}\n@@say followed up\n", shell("claude", "touch follow-up.txt"));
    in_background("claude", "cat fifo", &follow_up)
}

#[tokio::test]
async fn a_turn_that_the_agent_begins_is_shown_and_asks_the_person() {
    let (app, _model, agent) = start("claude").await;
    let chat = app.start_chat(&agent, &job_with_follow_up(&app).await).await;
    app.done(&chat).await;
    tokio::fs::write(app.machine.path("project/fifo"), "built").await.unwrap();
    let request = app.permission_request(&chat).await;
    assert_eq!(request["tool"]["input"], "touch follow-up.txt");
    app.answer(&chat, &request, "once").await;
    assert_eq!(app.done(&chat).await["in_terminal"], false);
    assert!(app.machine.path("project/follow-up.txt").exists());
    let entries = app.entries(&chat).await;
    let kinds: Vec<_> = entries.iter().map(|entry| entry["kind"].as_str().unwrap()).collect();
    assert_eq!(
        kinds,
        ["prompt", "tool", "notice", "reply", "notice", "notice", "tool", "permission", "reply"],
        "{entries:#?}"
    );
    assert!(entries[4]["text"].as_str().unwrap().contains("built"));
    assert!(entries[5]["text"].as_str().unwrap().starts_with("The agent went on by itself."));
}

#[tokio::test]
async fn autosend_waits_for_a_job_and_for_the_turn_that_follows_it() {
    let (app, model, agent) = start("claude").await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let queue = app.queue(&agent);
    let next = shell("claude", "cp follow-up.txt seen.txt");
    queue.run(&[&job_with_follow_up(&app).await, &next], json!({"permissions": "allow"})).await;
    let state =
        queue.until(|state| state["activity"]["reason"] == "background_jobs" || state["run"][1].is_object()).await;
    assert_eq!((&state["run"][0]["outcome"], model.served().len()), (&json!("running"), 2));
    tokio::fs::write(app.machine.path("project/fifo"), "built").await.unwrap();
    assert_eq!(queue.finished().await.len(), 2);
    assert!(app.machine.path("project/seen.txt").exists());
}

#[tokio::test]
async fn a_members_job_ends_with_their_share() {
    let (app, _model, agent) = allowing("claude").await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let anna = app.add_person("anna", false).await;
    let share =
        async |items| app.ok(reqwest::Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": items})).await;
    share(json!([{"user": "anna", "level": "prompt"}])).await;
    let chat = Chat::of(
        &anna.post("/chats", json!({"agent_id": agent, "text": in_background("claude", SERVER, "serve")})).await,
    );
    anna.done(&chat).await;
    assert_eq!(app.list(&format!("{chat}/jobs")).await.len(), 1);
    share(json!([])).await;
    app.entry_with(&chat, "notice", "was stopped").await;
    until_free(&app, "lock").await;
}

#[tokio::test]
async fn a_mode_that_is_picked_while_a_job_runs_holds_for_the_turn_that_follows_it() {
    let (app, _model, agent) = start("claude").await;
    // In this mode Claude makes a file without asking.
    let chat = app.start_chat_with(&agent, &job_with_follow_up(&app).await, json!({"mode": "acceptEdits"})).await;
    app.done(&chat).await;
    app.patch(&chat.to_string(), json!({"mode": "default"})).await;
    tokio::fs::write(app.machine.path("project/fifo"), "built").await.unwrap();
    app.permission_request(&chat).await;

    // Stop is for that turn, and not for the prompt that waits behind it.
    app.prompt(&chat, "@@say next").await;
    app.post(&format!("{chat}/stop"), Value::Null).await;
    app.done(&chat).await;
    assert_eq!(app.lines(&chat).await.last().unwrap(), "reply: next");
    assert!(!app.machine.path("project/follow-up.txt").exists());
}
