//! What the dispatcher does around each row: permissions, failures, commits and checks.

mod waiting;

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use testkit::{Machine, TestApp};

async fn git(app: &TestApp, words: &[&str]) -> String {
    String::from_utf8(app.machine.command("git").args(words).output().await.unwrap().stdout).unwrap().trim().to_owned()
}

async fn in_repository() -> (TestApp, String) {
    let app = Machine::fresh().with_system().start().await;
    app.machine.write("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.invalid\n");
    app.machine.write("project/.gitignore", "prompts.log\nopen\n");
    for words in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Begin"]] {
        git(&app, words).await;
    }
    let agent = app.fake_agent(json!({})).await;
    (app, agent)
}

fn outcomes(run: &[Value]) -> Vec<&str> {
    run.iter().map(|item| item["outcome"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn allow_all_reaches_only_the_dispatchers_own_turns() {
    let app = Machine::fresh().start().await;
    let queue = app.queue(&app.fake_agent(json!({})).await);
    queue.run(&["run one", "run two"], json!({"silence_seconds": 86400})).await;
    let first = queue.chat(0).await;
    let request = app.permission_request(&first).await;
    assert_eq!(app.list(&queue.rows).await[0]["waits"]["reason"], "needs_answer");
    let afterthought = app.prompt(&first, "say never mind").await["id"].take();
    queue.set(json!({"permissions": "allow"})).await;
    assert_eq!(app.delete(&format!("{first}/prompts/{}", afterthought.as_str().unwrap())).await, 204);
    app.answer(&first, &request, "once").await;
    assert_eq!(outcomes(&queue.finished().await), ["done", "done"]);
    let second = queue.chat(1).await;
    app.prompt(&second, "run three").await;
    app.permission_request(&second).await;
    assert_eq!(app.texts(&second, "permission").await.len(), 1);
}

#[tokio::test]
async fn an_outage_is_waited_out_and_another_failure_pauses() {
    let app = Machine::fresh().start().await;
    let queue = app.queue(&app.fake_agent(json!({})).await);
    queue.run(&["say half\nlimit once", "fail 401", "crash", "gate never", "say last"], json!({})).await;
    assert_eq!(queue.paused().await["failure"]["detail"], "scripted failure");
    let limited = queue.chat(0).await;
    app.done(&limited).await;
    assert!(app.texts(&limited, "prompt").await[1].starts_with("Your last turn was cut off"));
    app.until("/fleet", |fleet| fleet["items"][0]["agents"][0]["queue_needs_you"] == true).await;

    queue.resume("retry").await;
    queue.paused().await;
    queue.resume("put_back").await;
    assert!(queue.texts().await[0] == "fail 401" && app.get(&queue.autosend).await["enabled"] == false);
    let failed = queue.chat(1).await;
    app.until(&format!("{failed}/entries"), |page| page["items"][3]["kind"] == "error").await;
    app.delete(&format!("{}/{}", queue.rows, app.list(&queue.rows).await[0]["id"].as_str().unwrap())).await;
    queue.set(json!({"enabled": true})).await;
    assert_eq!(queue.paused().await["failure"]["kind"], "exited");
    // A person who finishes the chat by hand has dealt with the pause.
    app.turn(&queue.chat(2).await, "say mended").await;
    app.until(&queue.chat(3).await.to_string(), |chat| chat["provider_session_id"].is_string()).await;
    queue.set(json!({"silence_seconds": 1})).await;
    assert_eq!(queue.paused().await["failure"]["kind"], "silent");
    queue.set(json!({"enabled": true, "silence_seconds": 1800})).await;
    assert_eq!(outcomes(&queue.finished().await), ["done", "put_back", "done", "skipped", "done"]);

    assert_eq!(app.delete(&failed.to_string()).await, 204);
    queue.until(|state| !state.to_string().contains("fail 401")).await;
}

#[tokio::test]
async fn each_commit_is_named_after_the_chat_before_it() {
    let (app, agent) = in_repository().await;
    let (queue, by_hand) = (app.queue(&agent), app.start_chat(&agent, "write a.txt\nsay wrote\ngate open").await);
    app.patch(&by_hand.to_string(), json!({"title": "#1 By hand"})).await;
    app.entry_with(&by_hand, "reply", "wrote").await;
    assert_eq!(app.list(&format!("{}/uncommitted", queue.autosend)).await, ["a.txt"]);
    queue.run(&["write b.txt", "say nothing", "write c.txt"], json!({"commit_before_send": true})).await;
    queue.waiting_for("tree_busy").await;
    app.machine.write("project/open", "");
    let run = queue.finished().await;
    assert_eq!(git(&app, &["log", "--format=%s"]).await, "write c.txt\nwrite b.txt\n#1 By hand\nBegin");
    assert_eq!([&run[1]["commit"], &run[2]["commit"]], [&Value::Null, &git(&app, &["rev-parse", "HEAD"]).await.into()]);
    assert_eq!(git(&app, &["show", "--name-only", "--format=", run[0]["commit"].as_str().unwrap()]).await, "b.txt");
}

#[tokio::test]
async fn a_commit_that_cannot_be_made_pauses_with_the_reason() {
    let (app, agent) = in_repository().await;
    let queue = app.queue(&agent);
    let reason = async || queue.paused().await["error"].to_string();
    app.machine.write("project/a.txt", "a");
    git(&app, &["update-index", "--skip-worktree", ".gitignore"]).await;
    app.machine.append("project/.gitignore", "only-here\n");
    app.machine.write("project/.git/hooks/pre-commit", "#!/bin/sh\necho lint says no; exit 1");
    let hook = app.machine.path("project/.git/hooks/pre-commit");
    std::fs::set_permissions(&hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    queue.run(&["say one"], json!({"commit_before_send": true})).await;
    assert!(reason().await.contains("lint says no") && git(&app, &["status", "--porcelain"]).await == "?? a.txt");

    std::fs::remove_file(hook).unwrap();
    app.machine.write("project/.git/MERGE_HEAD", git(&app, &["rev-parse", "HEAD"]).await);
    queue.resume("retry").await;
    assert!(reason().await.contains("middle of a merge"));
    std::fs::rename(app.machine.path("project/.git"), app.machine.path("aside")).unwrap();
    queue.resume("retry").await;
    assert_eq!(reason().await, r#""NotARepository""#);
    assert_eq!(queue.texts().await, ["say one"]);

    std::fs::remove_file(app.machine.path("aside/MERGE_HEAD")).unwrap();
    std::fs::rename(app.machine.path("aside"), app.machine.path("project/.git")).unwrap();
    queue.resume("retry").await;
    queue.finished().await;
    assert_eq!(git(&app, &["log", "--format=%s"]).await, "Save work between queued prompts\nBegin");
    assert_eq!(git(&app, &["show", "--name-only", "--format="]).await, "a.txt");
    assert_eq!(git(&app, &["status", "--porcelain"]).await, "");
}

#[tokio::test]
async fn autofix_sends_errors_back_a_limited_number_of_times_and_can_be_held() {
    let (app, agent) = in_repository().await;
    let queue = app.queue(&agent);
    // The fake agent takes a line of the check's output for a directive, and so mends the fault.
    let check = "test -e broken || exit 0; test -e mended || { echo write mended >&2; exit 1; }";
    queue.run(&["write broken", "say after"], json!({"check_command": check})).await;
    assert!(queue.finished().await.iter().map(|item| &item["check_passed"]).eq([&json!(true), &Value::Null]));
    let heard =
        || app.machine.read("project/prompts.log").lines().map(|line| line[1..8].to_owned()).collect::<Vec<_>>();
    assert_eq!(heard(), ["write b", "AutoFix", "say aft"]);

    queue
        .run(&["write more", "say later"], json!({"check_command": "false", "autofix_tries": 2, "hold_autofix": true}))
        .await;
    assert_eq!(queue.finished().await[1]["check_passed"], false);
    assert_eq!(heard()[3..], ["write m", "say lat", "AutoFix", "AutoFix"]);

    let own = app.start_chat(&agent, "write own").await;
    app.entry_with(&own, "prompt", "AutoFix").await;
}

#[tokio::test]
async fn an_agent_without_a_folder_waits_for_one() {
    let app = Machine::fresh().start().await;
    let agent = app.fake_agent(json!({"folder": null})).await;
    let queue = app.queue(&agent);
    queue.run(&["say one"], json!({})).await;
    queue.waiting_for("no_folder").await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    assert_eq!(outcomes(&queue.finished().await), ["done"]);
}

#[tokio::test]
async fn two_agents_take_turns_in_one_repository() {
    let (app, first) = in_repository().await;
    let queues = [app.queue(&first), app.queue(&app.fake_agent(json!({})).await)];
    app.start_chat(&first, "gate open").await;
    for (queue, rows) in queues.iter().zip([["write a", "write b"], ["write c", "write d"]]) {
        queue.run(&rows, json!({"commit_before_send": true})).await;
    }
    app.machine.write("project/open", "");
    for queue in &queues {
        assert_eq!(outcomes(&queue.finished().await), ["done", "done"]);
    }
    assert_eq!(git(&app, &["rev-list", "--count", "HEAD"]).await, "5");
}

#[tokio::test]
async fn an_agent_that_tells_its_usage_late_cannot_outrun_a_limit_in_money() {
    let app = Machine::fresh().start().await;
    let queue = app.queue(&app.fake_agent(json!({})).await);
    queue.run(&["say one", "say two"], json!({"daily_budget": {"usd": 1}})).await;
    assert!(queue.paused().await["cause"] == "unpriced" && queue.texts().await == ["say two"]);
}
