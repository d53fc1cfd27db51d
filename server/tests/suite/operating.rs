//! Running the binary: its other commands, its log, its end, a full disk, and input past the limits.

mod databases;

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use futures::SinkExt;
use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, RemoteNode,
    transcripts::{claude, jsonl},
};
use tokio::io::{AsyncBufReadExt, BufReader};

#[tokio::test]
async fn a_shutdown_marks_the_running_turn_and_keeps_the_waiting_one() {
    let mut app = Machine::fresh().start().await;
    let chat = app.start_chat(&app.fake_agent(json!({})).await, "say begun\ngate never").await;
    app.entry_with(&chat, "reply", "begun").await;
    app.prompt(&chat, "say next").await;
    app.shut_down().await;

    // Without its node, the hub knows only what it was told before the end.
    app.machine.set("MULTIAGENT_NO_LOCAL_NODE", true);
    app.restart().await;
    assert!(app.lines(&chat).await[2].starts_with("error: MultiAgent went down"));
    app.machine.set("MULTIAGENT_NO_LOCAL_NODE", false);
    app.restart().await;
    app.done(&chat).await;
    assert_eq!(app.texts(&chat, "reply").await, ["begun", "next"]);
    assert_eq!(app.machine.read("project/prompts.log").lines().count(), 2);
}

#[tokio::test]
async fn a_node_that_is_shut_down_tells_the_hub_first() {
    let app = Machine::fresh().start().await;
    let mut node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let chat = Chat::of(
        &app.post("/chats", json!({"agent_id": node.fake_agent(&app).await, "text": "say begun\ngate never"})).await,
    );
    app.entry_with(&chat, "reply", "begun").await;
    node.machine.command("/bin/kill").arg(node.process.id().unwrap().to_string()).status().await.unwrap();
    assert!(node.process.wait().await.unwrap().success());
    assert_eq!(app.get(&chat.to_string()).await["status"], "failed");
}

#[tokio::test]
async fn the_log_can_be_json_and_completions_need_no_data_folder() {
    let machine = Machine::fresh();
    for shell in ["bash", "zsh", "fish"] {
        assert!(machine.output(&["completions", shell]).await.contains("login-link"));
    }
    assert!(!machine.path("data").exists());
    machine.output(&["token", "create"]).await;
    let mut serve = machine.multiagent(&["--listen", "127.0.0.1:0", "--log-format", "json", "--log-level", "info"]);
    let mut hub = serve.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(hub.stderr.take().unwrap()).lines();
    for message in ["a machine is connected", "the hub is running"] {
        let line: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        assert!(line["message"] == message && line["level"] == "INFO" && line["timestamp"].is_string(), "{line}");
    }
}

#[tokio::test]
async fn the_doctor_names_what_is_missing_and_what_it_cannot_read() {
    let mut machine = Machine::fresh().with_system();
    machine.write(&claude::path("s"), claude::turn(0, "Hi", "Hello") + &jsonl(&[json!({"type": "from-the-future"})]));
    machine.write("home/.codex/sessions/rollout-old.json", "{}");
    machine.write("home/.codex/auth.json", r#"{"OPENAI_API_KEY": "dummy"}"#);
    // A node that is older than any adapter takes.
    machine.write("bin/node", "#!/bin/sh\necho v12.0.0");
    fs::set_permissions(machine.path("bin/node"), PermissionsExt::from_mode(0o755)).unwrap();
    let report = machine.output(&["doctor"]).await;
    for line in [
        "warning Claude Code: needs Node.js 22",
        "warning Claude Code: no login was found",
        "ok      Codex: has a login in",
        "s.jsonl: corrupt or unknown records: 1",
        "rollout-old.json: its format is unknown",
        "MB are free",
    ] {
        assert!(report.contains(line), "{line}: {report}");
    }
    machine.write("bin/node", "#!/bin/sh\necho v24.0.0");
    machine.set("ANTHROPIC_API_KEY", "dummy");
    let report = machine.output(&["doctor"]).await;
    assert!(
        report.contains("has a login in ANTHROPIC_API_KEY")
            && report.contains("press Install")
            && !report.contains("dummy"),
        "{report}"
    );
}

#[tokio::test]
async fn a_full_disk_is_named_and_work_goes_on_once_there_is_room() {
    let machine = Machine::fresh();
    fs::create_dir(machine.path("data")).unwrap();
    let mut mount = machine.command("/bin/mount");
    assert!(
        mount
            .args(["-t", "tmpfs", "-o", "size=32m,mode=700", "small"])
            .arg(machine.path("data"))
            .status()
            .await
            .unwrap()
            .success()
    );
    machine.write(&claude::path("s"), claude::turn(0, "Hi", "Hello"));
    let app = machine.start().await;
    let chat = app.start_chat(&app.fake_agent(json!({})).await, "say begun\ngate go\nsay ended").await;
    app.entry_with(&chat, "reply", "begun").await;

    fs::write(app.machine.path("data/filler"), vec![0; 32 << 20]).unwrap_err();
    app.machine.write("project/go", "");
    app.machine.append(&claude::path("s"), claude::turn(10, "Meanwhile", "Written"));
    let prompt = json!({"text": format!("say again\n{}", "x".repeat(500_000)), "request_id": "once"});
    let (status, reason) = app.outcome(Method::POST, &format!("{chat}/prompts"), prompt.clone()).await;
    assert!(status == 507 && reason.contains("the disk is full"), "{status} {reason}");
    assert_eq!(app.list("/chats").await.len(), 2);
    assert!(app.machine.complaint(&["doctor"]).await.to_lowercase().contains("disk"));

    fs::remove_file(app.machine.path("data/filler")).unwrap();
    app.post(&format!("{chat}/prompts"), prompt).await;
    app.entry_with(&chat, "reply", "again").await;
    app.done(&chat).await;
    app.until("/search?q=written", |page| page["items"][0].is_object()).await;
    assert_eq!(app.texts(&chat, "prompt").await.len(), 2);
    app.machine.command("/bin/umount").arg("-l").arg(app.machine.path("data")).status().await.unwrap();
}

#[tokio::test]
async fn tabs_that_read_nothing_do_not_grow_the_hub() {
    const REPLIES: u32 = 100;
    let machine = Machine::fresh();
    machine.write(&claude::path("s"), claude::turn(0, "Hi", "Hello"));
    let app = machine.start().await;
    let (chat, mut stalled) = (Chat::of(&app.chat_of_session("main", "s").await), Vec::new());
    for _ in 0..10 {
        let mut socket = app.socket().await;
        socket.send(json!({"chat": chat.0, "after": {"epoch": 0, "number": 0}}).to_string().into()).await.unwrap();
        stalled.push(socket);
    }
    // Each tab is owed 40 MB for every round: a reply's text and its HTML.
    let megabytes_after_round = async |round: u32| {
        for turn in round * REPLIES..(round + 1) * REPLIES {
            let reply = claude::reply(10 + turn, &format!("{turn}: {}", "x".repeat(200_000)));
            app.machine.append(&claude::path("s"), jsonl(&[reply]));
            let is_there = |page: &Value| page["items"][0]["text"].as_str().unwrap().starts_with(&format!("{turn}:"));
            while !is_there(&app.get(&format!("{chat}/entries?limit=1")).await) {}
        }
        let status = fs::read_to_string(format!("/proc/{}/status", app.process_id())).unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse::<i64>().ok())
            .unwrap()
            / 1000
    };
    let (first, second) = (megabytes_after_round(0).await, megabytes_after_round(1).await);
    assert!(second - first < 100, "from {first} to {second} MB");
}

#[tokio::test]
async fn input_past_a_limit_is_refused_and_changes_nothing() {
    let mut machine = Machine::fresh();
    machine.set("MULTIAGENT_TRANSCRIPTION_URL", "http://127.0.0.1:9");
    let app = machine.start().await;
    let agent = app.fake_agent(json!({})).await;
    let chat = app.start_chat(&agent, "say hello").await;
    let (before, long) = (app.done(&chat).await, |bytes: usize| "x".repeat(bytes + 1));
    let agent = format!("/agents/{agent}");
    let keys = json!({"p256dh": long(100), "auth": ""});
    for (method, path, body, status) in [
        (Method::POST, format!("{chat}/prompts"), json!({"text": long(1 << 20)}), 413),
        (Method::POST, format!("{chat}/prompts"), json!({"text": "x", "attachments": vec![&chat.0; 21]}), 413),
        (Method::POST, format!("{agent}/queue"), json!({"text": long(1 << 20)}), 413),
        (Method::PATCH, chat.to_string(), json!({"title": long(200)}), 400),
        (Method::PATCH, agent.clone(), json!({"name": long(200)}), 400),
        (Method::POST, format!("{agent}/labels"), json!({"name": long(24)}), 400),
        (Method::POST, "/chat-actions".into(), json!({"ids": vec![&chat.0; 201], "action": "delete"}), 400),
        (Method::POST, "/push-subscriptions".into(), json!({"endpoint": long(2000), "keys": keys}), 400),
    ] {
        let (got, reason) = app.outcome(method, &path, body).await;
        assert!(got == status && !reason.is_empty(), "{path}: {got} {reason}");
    }
    let skill = format!("{agent}/skills/files/big/SKILL.md");
    for (method, path, megabytes) in [
        (Method::POST, "/attachments?name=a", 20),
        (Method::POST, "/transcriptions", 20),
        (Method::PUT, &skill, 20),
        (Method::POST, "/chats", 8),
    ] {
        let kind = if path == "/chats" { "application/json" } else { "audio/wav" };
        let sent = app.request(method, path).header("content-type", kind).body(long(megabytes << 20)).send().await;
        assert_eq!(sent.unwrap().status(), 413, "{path}");
    }
    assert_eq!(app.get(&chat.to_string()).await, before);
    assert_eq!(app.list(&format!("/search?q={}", "hello+".repeat(5000))).await.len(), 1);
}

#[tokio::test]
async fn the_service_keeps_certificates_and_proxies() {
    let app = Machine::fresh().start().await;
    let mut far = Machine::fresh();
    far.write("bin/systemctl", "#!/bin/sh");
    fs::set_permissions(far.path("bin/systemctl"), PermissionsExt::from_mode(0o755)).unwrap();
    far.set("SSL_CERT_FILE", "authority.pem");
    far.set("https_proxy", "http://me:secret@127.0.0.1:9");
    far.set("NO_PROXY", "127.0.0.1");
    far.set("OPENAI_API_KEY", "dummy");
    let key = app.post("/nodes/join-keys", Value::Null).await["key"].clone();
    far.output(&["node", "--hub", &app.origin, "--join", key.as_str().unwrap(), "--install-service"]).await;

    let path = "home/.config/systemd/user/multiagent-node.service";
    let unit = far.read(path);
    let authority = format!("SSL_CERT_FILE={}", far.path("project/authority.pem").display());
    for kept in [&authority, "https_proxy=http://me:secret@127.0.0.1:9", "NO_PROXY=127.0.0.1"] {
        assert!(unit.contains(&format!("Environment=\"{kept}\"")), "{kept}: {unit}");
    }
    assert!(!unit.contains("dummy"));
    assert_eq!(far.path(path).metadata().unwrap().permissions().mode() & 0o077, 0);
}
