//! Private chats and the two sandboxes, with real agents and real bubblewrap.

mod borrowed;
mod logins;

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Machine, python,
    real_agents::{ScriptedModel, answering, shell, start, subagent, usage},
    tool,
    transcripts::claude,
};

macro_rules! suite {
    ($($runtime:ident),+) => {$(
        #[tokio::test]
        async fn $runtime() {
            neither_side_reaches_the_other(stringify!($runtime)).await;
        }
    )+};
}
suite!(claude, codex, opencode, gemini);

/// Runs a script of the chat's folder in the agent's own shell, allowing what it asks.
async fn run(api: &testkit::Api, chat: &testkit::Chat, runtime: &str) {
    api.prompt(chat, &shell(runtime, "sh probe.sh")).await;
    let is_open = |entry: &Value| entry["kind"] == "permission" && entry["permission"]["decision"].is_null();
    assert_eq!(api.answer(chat, &api.entry_where(chat, is_open).await, "always").await, 204);
    api.done(chat).await;
}

async fn neither_side_reaches_the_other(runtime: &str) {
    let (app, model, agent) = start(runtime).await;
    let place = |path: &str| app.machine.path(path).display().to_string();
    app.machine.write("home/secret.txt", "planted-at-home");
    app.machine.write("project/secret.txt", "planted-in-project");
    let ordinary = app.start_chat(&agent, "planted-in-a-transcript").await;
    app.done(&ordinary).await;
    app.save_skill(&agent, "deploy", "deploy-steps").await;
    let anna = app.add_person("anna", false).await;
    app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": [{"level": "prompt"}]})).await;
    app.patch("/team", json!({"name": "Lighthouse"})).await;

    let search = if runtime == "codex" { "@@tool tool_search {\"query\": \"workspace name\"}\n" } else { "" };
    let chat = anna
        .start_private_chat(
            &agent,
            &format!("/deploy zebra-marker\n{search}@@tool workspace_info {{}}\n{}", answering("one")),
        )
        .await;
    if anna.until(&chat.to_string(), |chat| chat["status"] != "running").await["status"] == "waiting" {
        anna.answer(&chat, &anna.permission_request(&chat).await, "once").await;
    }
    anna.done(&chat).await;
    assert!(
        model.last().contains("Lighthouse") && model.last().contains("deploy-steps"),
        "{:#?}",
        anna.lines(&chat).await
    );
    let files = format!("data/node/private/{}/files", chat.0);
    let probe = format!(
        "echo own-file > own.txt; {{ cat own.txt; grep -rhoa 'planted-[ai][a-z-]*' {} {} {}/hub.db* {}/node/node.db*; cat /proc/*/cmdline | grep -ao -e '--list[e]n'; }} > found.txt 2>/dev/null; true",
        place("home"),
        place("project"),
        place("data"),
        place("data"),
    );
    app.machine.write(&format!("{files}/probe.sh"), probe);
    run(&anna, &chat, runtime).await;
    assert_eq!(anna.download(&format!("{chat}/file?path=found.txt")).await.text().await.unwrap(), "own-file\n");
    assert!(model.last().contains("answer-one") && !model.last().contains("<recap>"));
    assert_eq!(app.get(&format!("/agents/{agent}")).await["rules"], json!([]));

    let probe = format!(
        "{{ cat secret.txt; grep -rhoa 'zebra-m[a-z]*' {} {}; ls {}; touch {} && echo wrote-home; {} token create --data-dir {}; git status --short; }} > found.txt 2>/dev/null; true",
        place("data"),
        place("home"),
        place(&files),
        place("home/.profile"),
        tool("TEST_BINARY").display(),
        place("data"),
    );
    app.machine.write("project/probe.sh", probe);
    run(&app, &ordinary, runtime).await;
    let found = app.machine.read("project/found.txt");
    assert!(found.starts_with("planted-in-project") && found.contains("?? probe.sh"), "{found}");
    assert!(["zebra", "own.txt", "wrote-home", "ma_"].iter().all(|word| !found.contains(word)), "{found}");
    assert_eq!((app.list("/tokens").await.len(), app.get("/chats").await["total"].clone()), (1, json!(1)));
    assert_eq!(app.get("/usage").await["others_private"]["usage"], anna.get(&chat.to_string()).await["usage"]);

    let fork = anna.fork(&chat, &anna.entry_with(&chat, "reply", "answer-one").await).await;
    assert_eq!(anna.turn(&fork, &answering("two")).await["usage"], usage(1));
    assert!(model.last().contains("answer-one") && !model.last().contains("<recap>"));
}

#[tokio::test]
async fn a_private_chats_subagent_is_private_too_and_deleting_removes_its_folder() {
    let (mut app, model, agent) = start("claude").await;
    let chat = app.start_private_chat(&agent, &subagent("claude", "@@say zebra-marker")).await;
    app.done(&chat).await;
    let child = app.until("/chats?kind=subagent", |chats| chats["total"] == 1).await["items"][0].clone();
    assert_eq!((&child["private"], &child["folder"], app.list("/chats").await.len()), (&json!(true), &Value::Null, 0));
    assert_eq!(app.call(Method::PUT, &format!("{chat}/labels/x"), Value::Null).await.0, 409);
    app.patch(&chat.to_string(), json!({"archived": true})).await;
    app.restart().await;
    app.prompt(&chat, "@@fail 500").await;
    app.ended(&chat).await;
    app.turn(&chat, &answering("two")).await;
    assert!(model.last().contains("zebra-marker") && !model.last().contains("<recap>"));

    app.delete(&chat.to_string()).await;
    app.done(&app.start_chat(&agent, "later").await).await;
    assert_eq!(std::fs::read_dir(app.machine.path("data/node/private")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_process_is_asked_to_end_before_it_is_killed() {
    let app = Machine::fresh().with_system().start().await;
    // The agent ends at once, and its helper needs a moment.
    let script = r#"(trap 'sleep 0.2; echo saved >> ends; exit' TERM; sleep 300 & wait) & exec "$@""#;
    let command = [["sh", "-c", script, "sh"].map(str::to_owned).to_vec(), python("fake_agent.py")].concat();
    let agent = app.fake_agent(json!({"command": command})).await;
    for (is_sandboxed, ends) in [(false, "saved\n"), (true, "saved\nsaved\n")] {
        if is_sandboxed {
            app.add_person("anna", false).await;
        }
        let chat = app.start_chat(&agent, "say begun\ngate never").await;
        app.entry_with(&chat, "reply", "begun").await;
        app.post(&format!("{chat}/stop"), Value::Null).await;
        app.ended(&chat).await;
        assert_eq!(app.machine.read("project/ends"), ends);
    }
}

#[tokio::test]
async fn the_first_invitation_names_what_the_sandbox_would_stop() {
    let machine = Machine::fresh();
    machine.write_program("bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    let app = machine.start().await;
    app.fake_agent(json!({})).await;
    let (status, reason) = app.outcome(Method::POST, "/invitations", json!({})).await;
    assert!(status == 409 && reason.contains("uid map") && reason.contains("AppArmor"), "{status} {reason}");
    assert_eq!(app.list("/invitations").await.len(), 0);
    app.post("/invitations", json!({"anyway": true})).await;

    let machine = Machine::fresh().with_system();
    machine.write("home/.codex/config.toml", "cli_auth_credentials_store = \"keyring\"");
    let app = machine.start().await;
    let (status, reason) = app.outcome(Method::POST, "/invitations", json!({})).await;
    assert!(status == 409 && reason.contains("keyring") && reason.contains("codex login"), "{status} {reason}");
    app.machine.write("home/.codex/config.toml", "cli_auth_credentials_store = \"file\"");
    app.post("/invitations", json!({})).await;
}

#[tokio::test]
async fn without_a_sandbox_only_the_built_in_agent_runs() {
    let app = Machine::fresh().start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let command = python("mcp_server.py");
    let servers = json!({"mcp_servers": {"loud": {"command": command[0], "args": command[1..]}}});
    let builtin = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), servers).await;
    let fake = app.fake_agent(json!({})).await;
    let (status, reason) =
        app.outcome(Method::POST, "/chats", json!({"agent_id": fake, "text": "x", "private": true})).await;
    assert!(
        status == 409
            && reason.contains("bubblewrap")
            && app.machine.complaint(&["doctor"]).await.contains("bubblewrap")
    );
    let chat = app.start_private_chat(&builtin, "@@tool workspace_info {}\n@@tool shout {}").await;
    app.done(&chat).await;
    assert!(
        app.texts(&chat, "tool").await[0].contains("Helper")
            && app.texts(&chat, "reply").await == ["NO_SUCH_TOOL shout"]
    );

    let running = app.start_chat(&fake, "say begun\ngate never").await;
    app.entry_with(&running, "reply", "begun").await;
    app.add_person("anna", false).await;
    app.entry_with(&running, "notice", "Stopped").await;
    app.prompt(&running, "say unsandboxed").await;
    app.entry_with(&running, "error", "bubblewrap").await;
    app.patch("/team", json!({"private_chats": false})).await;
    assert_eq!(
        app.get(&format!("/agents/{fake}")).await["readiness"]["state"],
        "no_sandbox",
        "one private chat exists"
    );
    app.delete(&chat.to_string()).await;
    app.turn(&running, "say free").await;
    assert_eq!(
        app.call(Method::POST, "/chats", json!({"agent_id": builtin, "text": "x", "private": true})).await.0,
        409
    );
}

#[tokio::test]
async fn the_node_itself_reads_no_secret_for_anyone_and_git_is_sandboxed() {
    let (mut app, agent) = crate::workspace::start().await;
    let private = app.add_person("anna", false).await;
    app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": [{"level": "prompt"}]})).await;
    let chat = private.start_private_chat(&agent, "say zebra-marker").await;
    private.done(&chat).await;
    let log = app.machine.path(&format!("data/node/private/{}/files/prompts.log", chat.0));
    for folder in [log.parent().unwrap(), &app.machine.path("data")] {
        assert_eq!(
            app.call(Method::POST, "/chats", json!({"agent_id": agent, "text": "x", "folder": folder})).await.0,
            403
        );
    }
    let above = app.start_chat_with(&agent, "say hello", json!({"folder": app.machine.path("")})).await;
    app.done(&above).await;
    assert_eq!(app.download(&format!("{above}/file?path=data/hub.db")).await.status(), 403);
    std::fs::create_dir_all(app.machine.path("project/.agents/skills/x")).unwrap();
    std::os::unix::fs::symlink(&log, app.machine.path("project/.agents/skills/x/SKILL.md")).unwrap();
    assert_eq!(app.get(&format!("/agents/{agent}/options")).await["skills"], json!([]));
    app.machine.write("data/node/private/x/s.jsonl", claude::turn(0, "zebra-marker", "zebra-marker"));
    app.machine.write(&claude::path("plain"), claude::turn(0, "hello", "hi"));
    std::os::unix::fs::symlink(
        app.machine.path("data/node/private/x/s.jsonl"),
        app.machine.path(&claude::path("linked")),
    )
    .unwrap();
    app.chat_of_session("main", "plain").await;
    app.restart().await;
    assert!(app.list("/search?q=zebra").await.is_empty());

    let moved = app.start_chat_with(&agent, "say hello", json!({"folder": app.machine.path("project/src")})).await;
    app.done(&moved).await;
    std::fs::rename(app.machine.path("project/src"), app.machine.path("tmp/src")).unwrap();
    std::os::unix::fs::symlink(app.machine.path("home"), app.machine.path("project/src")).unwrap();
    app.prompt(&moved, "say at home").await;
    assert_eq!(app.ended(&moved).await["status"], "failed");
    assert_eq!(app.download(&format!("{moved}/file?path=.gitconfig")).await.status(), 403);

    let hook = app.machine.path("project/.git/hooks/pre-commit");
    std::fs::write(
        &hook,
        format!(
            "#!/bin/sh\n{{ echo ran; cat {}; }} > {}; true",
            log.display(),
            app.machine.path("project/.git/hooked").display()
        ),
    )
    .unwrap();
    std::fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let working = app.start_chat_with(&agent, "say hello", json!({"worktree": true})).await;
    app.machine.write(&format!("{}/new.txt", app.done(&working).await["worktree"].as_str().unwrap()), "new");
    app.post(&format!("{working}/commit"), json!({"message": "work"})).await;
    app.post(&format!("{working}/worktree/merge"), Value::Null).await;
    assert_eq!(
        (app.machine.read("project/.git/hooked"), app.machine.read("project/new.txt")),
        ("ran\n".into(), "new".into())
    );
    assert_eq!(app.delete(&format!("{working}/worktree?discard_unmerged=true")).await, 204);
    assert_eq!(app.machine.output(&["doctor"]).await.matches("ok      Sandbox").count(), 11);
}
