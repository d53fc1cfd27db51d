//! Nodes in processes of their own: joining, going offline, and what survives faults.

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt, process::Stdio};

use futures::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::{Value, json};
use testkit::{Cable, Chat, Machine, RemoteNode, TestApp, transcripts::claude};
use tokio::io::{AsyncBufReadExt, BufReader};

async fn start_chat(app: &TestApp, agent: &str, text: &str) -> Chat {
    Chat::of(&app.post("/chats", json!({"agent_id": agent, "text": text})).await)
}

async fn join_key(app: &TestApp) -> String {
    app.post("/nodes/join-keys", Value::Null).await["key"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_key_works_once_and_a_credential_until_it_is_revoked() {
    let (app, other) = (Machine::fresh().start().await, Machine::fresh());
    let key = join_key(&app).await;
    let refusal = other.complaint(&["node", "--hub", "http://hub.invalid", "--join", &key]).await;
    assert!(refusal.contains("--allow-plain-http"), "{refusal}");
    let older = app.http.get(format!("{}/link", app.origin)).bearer_auth(&key).header("multiagent-version", "0.0.1");
    let upgrade = [
        ("connection", "upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "x"),
    ];
    let older =
        upgrade.iter().fold(older, |request, (name, value)| request.header(*name, *value)).send().await.unwrap();
    assert!(older.status() == 409 && older.text().await.unwrap().contains("a node must be MultiAgent"));

    let mut first =
        other.multiagent(&["node", "--hub", &app.origin, "--join", &key]).stderr(Stdio::piped()).spawn().unwrap();
    let id = app.until("/nodes", |nodes| nodes["items"][1]["online"] == true).await["items"][1]["id"].clone();
    assert!(
        Machine::fresh().complaint(&["node", "--hub", &app.origin, "--join", &key]).await.contains("has been used")
    );
    let credential = other.read("data/node/credential");
    for secret in [&key, &credential] {
        assert_eq!(
            testkit::Api::new(&app.origin, secret.clone()).call(Method::GET, "/chats", Value::Null).await.0,
            401
        );
        let mut search = app.machine.command("/usr/bin/grep");
        assert_eq!(search.args(["-rqF", secret]).arg(app.machine.path("data")).status().await.unwrap().code(), Some(1));
    }

    assert_eq!(app.delete(&format!("/nodes/{}", id.as_str().unwrap())).await, 204);
    assert!(!first.wait().await.unwrap().success());
    assert!(other.complaint(&["node", "--hub", &app.origin]).await.contains("revoked"));
    let node = app.list("/nodes").await.remove(1);
    assert_eq!((&node["online"], &node["revoked"]), (&json!(false), &json!(true)));
}

pub async fn an_offline_node_is_read_and_its_prompts_wait_on(hub: Machine) {
    let (app, far) = (hub.start().await, Machine::fresh());
    far.write(&claude::path("s"), claude::turn(0, "hello", "walrus"));
    let mut node = RemoteNode::join(far, &app, &app.origin).await;
    let (imported, agent) = (Chat::of(&app.chat_of_session("main", "s").await), node.fake_agent(&app).await);
    let chat = start_chat(&app, &agent, "run ls\nsay one").await;
    let request = app.permission_request(&chat).await;
    app.prompt(&chat, "say two").await;
    let load = async || {
        let machines = app.list("/fleet").await;
        let agents = machines.iter().flat_map(|machine| machine["agents"].as_array().unwrap().clone());
        agents.into_iter().find(|it| it["id"] == agent).unwrap()
    };
    let busy = load().await;
    assert_eq!([&busy["running"], &busy["waiting"], &busy["queued"]], [0, 1, 1]);
    app.answer(&chat, &request, "once").await;
    assert_eq!(app.done(&chat).await["usage"], load().await["spend"]["usage"]);

    node.kill().await;
    node.until_online(&app, false).await;
    assert_eq!(
        (&app.get(&imported.to_string()).await["online"], app.list("/search?q=walrus").await.len()),
        (&json!(false), 1)
    );
    let unwanted = app.prompt(&chat, "say never").await;
    app.prompt(&chat, "say three").await;
    assert_eq!(app.delete(&format!("{chat}/prompts/{}", unwanted["id"].as_str().unwrap())).await, 204);
    assert_eq!(app.list(&format!("{chat}/prompts")).await[0]["text"], "say three");
    let begun_offline = start_chat(&app, &agent, "say four").await;

    node.start();
    assert_eq!(app.done(&chat).await["online"], true);
    app.done(&begun_offline).await;
    assert_eq!(app.texts(&chat, "reply").await, ["one", "two", "three"]);
    assert!(node.machine.read("project/prompts.log").contains("say four"));
}

#[tokio::test]
async fn an_offline_node_is_read_and_its_prompts_wait() {
    an_offline_node_is_read_and_its_prompts_wait_on(Machine::fresh()).await;
}

#[tokio::test]
async fn a_turn_goes_on_without_the_hub_and_a_stale_link_marks_nobody_offline() {
    let mut app = Machine::fresh().start().await;
    let mut cable = Cable::to(&app.origin).await;
    let node = RemoteNode::join(Machine::fresh(), &app, &cable.url).await;
    let chat = start_chat(&app, &node.fake_agent(&app).await, "say one\ngate go\nask").await;
    app.entry_with(&chat, "reply", "one").await;
    cable.cut(false);
    cable.stale_ends_closed.wait_for(|count| *count == 1).await.unwrap();
    assert_eq!(app.get(&chat.to_string()).await["online"], true);

    app.kill().await;
    node.machine.write("project/go", "");
    app.restart().await;
    app.answer(&chat, &app.open_question(&chat).await, "deny").await;
    app.done(&chat).await;
    assert_eq!(app.texts(&chat, "reply").await, ["one", "decline"]);
}

pub async fn every_acknowledged_prompt_is_there_once_on(hub: Machine, mut seed: u64) {
    let mut app = hub.start().await;
    let cable = Cable::to(&app.origin).await;
    let (mut nodes, mut chats, mut sent) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..2 {
        let node = RemoteNode::join(Machine::fresh(), &app, &cable.url).await;
        chats.push(start_chat(&app, &node.fake_agent(&app).await, "say begun").await);
        sent.push(vec!["say begun".to_owned()]);
        nodes.push(node);
    }
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((seed >> 33) % below) as usize
    };
    for round in 0..16 {
        let (which, text) = (random(2), format!("say word-{round}\ngate go-{round}\nsay end-{round}"));
        let (chat, node) = (&chats[which], &mut nodes[which]);
        let prompt = json!({"text": text, "request_id": round.to_string()});
        app.post(&format!("{chat}/prompts"), prompt.clone()).await;
        sent[which].push(text);
        // Else the fault meets the prompt on its way.
        if random(3) > 0 {
            app.entry_with(chat, "reply", &format!("word-{round}")).await;
        }
        match round % 4 {
            0 | 2 => cable.cut(random(2) == 0),
            1 => app.restart().await,
            _ => {
                node.kill().await;
                node.start();
            }
        }
        node.machine.write(&format!("project/go-{round}"), "");
        app.post(&format!("{chat}/prompts"), prompt).await;
    }
    for ((chat, node), sent) in chats.iter().zip(&nodes).zip(&sent) {
        app.ended(chat).await;
        assert_eq!(&app.texts(chat, "prompt").await, sent);
        let mut runs = BTreeMap::new();
        for line in node.machine.read("project/prompts.log").lines() {
            *runs.entry(line.rsplit("</recap>").next().unwrap().to_owned()).or_insert(0) += 1;
        }
        assert!(runs.values().all(|count| *count == 1), "{runs:#?}");
        let lines = app.lines(chat).await;
        let ends = lines.iter().filter(|line| {
            line.starts_with("error")
                || (line.starts_with("reply") && (line.contains("end-") || line.contains("begun")))
        });
        assert!(ends.count() >= sent.len(), "every turn was answered, or says that it was cut off: {lines:#?}");
        assert!(
            lines.iter().all(|line| line.matches("word-").count() <= 1 || line.starts_with("notice")),
            "{lines:#?}"
        );
    }
}

#[tokio::test]
async fn every_acknowledged_prompt_is_there_once() {
    every_acknowledged_prompt_is_there_once_on(Machine::fresh(), 1).await;
}

#[tokio::test]
async fn the_binary_is_fetched_and_installed_as_a_service() {
    let (app, mut far) = (Machine::fresh().start().await, Machine::fresh());
    let key = join_key(&app).await;
    let fetch = async |key: &str, os: &str| {
        let url = format!("{}/link/binary?os={os}&arch={}", app.origin, std::env::consts::ARCH);
        app.http.get(url).bearer_auth(key).send().await.unwrap()
    };
    assert_eq!([fetch(&app.token, "Linux").await.status(), fetch(&key, "Darwin").await.status()], [401, 409]);
    far.write("bin/multiagent", fetch(&key, "Linux").await.bytes().await.unwrap());
    far.write("bin/systemctl", "#!/bin/sh\necho \"$@\" >> \"$HOME/systemctl.log\"\n");
    for program in ["bin/multiagent", "bin/systemctl"] {
        std::fs::set_permissions(far.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    far.set("PATH", format!("{}:/opt/100% \"tools\"", far.path("bin").display()));
    let arguments = ["node", "--hub", &app.origin, "--join", &key, "--install-service"];
    assert!(far.command(far.path("bin/multiagent")).args(arguments).status().await.unwrap().success());

    let unit = far.read("home/.config/systemd/user/multiagent-node.service");
    assert!(unit.contains(r#":/opt/100%% \"tools\"""#) && !unit.contains(&key), "{unit}");
    assert!(far.read("home/systemctl.log").contains("--user enable multiagent-node"));
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let _service = far.command("/bin/sh").args(["-c", &format!("exec {start}")]).spawn().unwrap();
    app.until("/nodes", |nodes| nodes["items"][1]["online"] == true).await;
}

#[tokio::test]
async fn the_hub_serves_tls_and_a_node_checks_its_certificate() {
    let (mut hub, mut far) = (Machine::fresh().with_system(), Machine::fresh());
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=hub -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    assert!(hub.command("openssl").args(request.split(' ')).output().await.unwrap().status.success());
    hub.set("CURL_CA_BUNDLE", hub.path("project/cert.pem").display());
    let token = hub.output(&["token", "create"]).await;
    let serve = ["serve", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem"];
    let mut process = hub.multiagent(&serve).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let url = lines.next_line().await.unwrap().unwrap().rsplit(' ').next().unwrap().to_owned();
    let _silent = tokio::net::TcpStream::connect(url.strip_prefix("https://").unwrap()).await.unwrap();
    let curl = ["-sS", "-X", "POST", "--oauth2-bearer", &token, &format!("{url}/api/v1/nodes/join-keys")];
    let key: Value = serde_json::from_slice(&hub.command("curl").args(curl).output().await.unwrap().stdout).unwrap();
    let join = ["node", "--hub", &url, "--join", key["key"].as_str().unwrap()];
    assert!(far.complaint(&join).await.contains("certificate"));

    far.set("SSL_CERT_FILE", hub.path("project/cert.pem").display());
    let mut node = far.multiagent(&join).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(node.stdout.take().unwrap()).lines().next_line().await.unwrap();
    assert_eq!(said, Some(format!("Connected to {url}/")));
}

#[tokio::test]
async fn a_tab_is_ahead_of_the_stored_text_and_ends_equal_to_it() {
    let app = Machine::fresh().start().await;
    let mut node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let chat = start_chat(&app, &node.fake_agent(&app).await, "stream 100000").await;
    let mut socket = app.socket().await;
    socket.send(json!({"chat": chat.0, "after": {"epoch": 0, "number": 0}}).to_string().into()).await.unwrap();
    let (mut shown, mut revision, mut unstored) = (String::new(), Value::Null, 0);
    loop {
        let push: Value =
            serde_json::from_slice(&socket.next().await.unwrap().unwrap().into_data()).unwrap_or_default();
        let Some(rows) = push["Chat"]["rows"].as_array() else { continue };
        let has_failed = push["Chat"]["head"]["chat"]["status"] == "failed";
        for text in rows.iter().filter_map(|row| row["stored"]["entry"]["body"]["Reply"]["text"]["shown"].as_str()) {
            // Only the crash may take text back.
            assert!(unstored >= 10 || text.starts_with(&shown), "{shown:?} became {text:?}");
            shown = text.to_owned();
        }
        shown += push["Chat"]["scope"]["Grown"]["text"].as_str().unwrap_or_default();
        assert!(
            shown.split_whitespace().zip(0..).all(|(word, number)| word.starts_with(&format!("{number}:"))),
            "{shown}"
        );
        if has_failed {
            break;
        }
        if std::mem::replace(&mut revision, push["Chat"]["revision"].clone()) == revision {
            unstored += 1;
            if unstored == 10 {
                node.kill().await;
                node.start();
            }
        }
    }
    assert_eq!(app.texts(&chat, "reply").await, [shown.trim()]);
}

#[tokio::test]
async fn a_machine_keeps_a_given_name_and_can_be_cleared_away_once_revoked() {
    let app = Machine::fresh().start().await;
    let mut node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let agent = node.fake_agent(&app).await;
    let path = format!("/nodes/{}", node.id);
    app.patch(&path, json!({"name": "Build box"})).await;
    let chat = start_chat(&app, &agent, "say one").await;
    app.done(&chat).await;
    node.kill().await;
    node.until_online(&app, false).await;
    node.start();
    node.until_online(&app, true).await;
    assert_eq!(app.get(&format!("/agents/{agent}")).await["node_name"], "Build box");

    let clear = format!("{path}/clear");
    assert_eq!(app.outcome(reqwest::Method::POST, &clear, Value::Null).await.0, 409);
    assert_eq!(app.delete(&path).await, 204);
    app.post(&clear, Value::Null).await;
    assert_eq!((app.list("/nodes").await.len(), app.list("/agents").await.len()), (1, 0));
    assert_eq!(app.texts(&chat, "reply").await, ["one"]);
}
