//! Skills and MCP servers as the dialogs change them, and what the hub keeps of all four kinds.

mod skills;

use std::{fs, os::unix::fs::PermissionsExt};

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Api, Machine, RemoteNode, python,
    real_agents::ScriptedModel,
    telegram::{TOKEN, Telegram},
};

async fn ask(api: &Api, function: &str, agent: &str, wish: Value) -> Result<Value, Value> {
    api.function(function, json!({"agent": agent, "wish": wish})).await
}

#[tokio::test]
async fn a_skill_is_edited_in_its_usual_folder_without_losing_anything_and_copied_to_another_machine() {
    let app = Machine::fresh().start().await;
    let (agent, file) = (app.fake_agent(json!({})).await, "project/.agents/skills/ship/run.sh");
    app.machine.write(file, "\u{feff}one\r\ntwo\r\n");
    app.machine.write("home/secret", "x");
    fs::set_permissions(app.machine.path(file), fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(app.machine.path("home/secret"), app.machine.path("project/.agents/skills/out"))
        .unwrap();
    let place = app.list(&format!("/agents/{agent}/skills")).await[1]["folder"].take();
    let (at, skills) =
        (|path: &str| json!({"place": place, "path": path}), async |wish| ask(&app, "use_skills", &agent, wish).await);

    let opened = skills(json!({"Open": at("ship/run.sh")})).await.unwrap()["File"].take();
    let save = |text: &str| json!({"Save": [at("ship/run.sh"), text, {"Version": opened["version"]}]});
    assert_eq!(opened["text"], "one\ntwo\n");
    skills(save("one\nnew\n")).await.unwrap();
    assert_eq!(skills(save("stale")).await, Err(json!("FileChanged")));
    assert_eq!(app.machine.read(file), "\u{feff}one\r\nnew\r\n");

    let elsewhere = json!({"place": app.machine.path("home"), "path": "secret"});
    for outside in [
        json!({"Open": at("out")}),
        json!({"Save": [at("out"), "x", "Anything"]}),
        json!({"Open": elsewhere}),
        json!({"Move": [at("ship"), "../ship"]}),
        json!({"Move": [at("ship"), "/tmp/ship"]}),
    ] {
        assert_eq!(skills(outside.clone()).await, Err(json!("OutsideFolder")), "{outside}");
    }
    skills(json!({"Move": [at("ship/run.sh"), "ship/scripts/run.sh"]})).await.unwrap();
    assert_eq!(skills(json!({"Move": [at("out"), "ship"]})).await, Err(json!({"AlreadyThere": "ship"})));

    let node = RemoteNode::join(Machine::fresh(), &app, &app.origin).await;
    let far = node.fake_agent(&app).await;
    let copy = json!({"agent": agent, "skill": at("ship/scripts"), "to": far});
    app.function("copy_skill", copy.clone()).await.unwrap();
    assert_eq!(app.function("copy_skill", copy).await, Err(json!({"AlreadyThere": "ship"})));
    let store = node.machine.path(&format!("data/node/agents/{far}/skills"));
    assert!(
        fs::read_dir(&store).unwrap().count() == 1
            && store.join("ship/scripts/run.sh").metadata().unwrap().permissions().mode() & 0o100 != 0
    );
}

#[tokio::test]
async fn a_servers_secrets_are_kept_replaced_and_used_but_never_shown() {
    let app = Machine::fresh().with_system().start().await;
    let (agent, shouter) = (app.fake_agent(json!({"env": {"OWN": "own-secret"}})).await, python("mcp_server.py"));
    let (_server, url) = app.machine.serve_tool("mcp_server.py", &["--http"]).await;
    let mcp = async |wish| ask(&app, "use_mcp", &agent, wish).await;
    let test = async |name: &str| app.post(&format!("/agents/{agent}/mcp-servers/{name}/test"), Value::Null).await;
    let pasted = json!({"mcpServers": {
        "broken": {"command": "sh", "args": ["-c", "echo $KEY $1 > seen; echo no such key $KEY $1 >&2", "--token", "arg-secret"], "env": {"KEY": "${OWN}!"}},
        "local": {"command": shouter[0], "args": shouter[1..]},
        "remote": {"url": format!("${{BASE:-{url}}}?key=url-secret"), "headers": {"X-Suffix": "header-secret"}},
    }});
    let mut shown = mcp(json!({"Paste": pasted.to_string()})).await.unwrap();
    assert!(!shown.to_string().contains("-secret") && shown[2]["headers"] == "X-Suffix: •••", "{shown:#}");
    assert_eq!(mcp(json!({"Paste": pasted.to_string()})).await, Err(json!({"AlreadyThere": "broken"})));
    for name in ["local", "remote"] {
        assert_eq!(test(name).await["tools"][0]["name"], "shout");
    }

    shown[0]["name"] = "renamed".into();
    mcp(json!({"Save": ["broken", shown[0]]})).await.unwrap();
    assert!(test("renamed").await["error"].as_str().unwrap().starts_with("no such key ••• •••\n"));
    assert_eq!(app.machine.read("project/seen"), "own-secret! arg-secret\n");
    shown[0]["variables"] = "KEY=replaced".into();
    mcp(json!({"Save": ["renamed", shown[0]]})).await.unwrap();
    test("renamed").await;
    assert_eq!(app.machine.read("project/seen"), "replaced arg-secret\n");
    shown[2]["url"] = "http://127.0.0.1:9/mcp".into();
    assert_eq!(mcp(json!({"Save": ["remote", shown[2]]})).await, Err(json!("SecretAgain")));
}

#[tokio::test]
async fn the_servers_of_each_runtimes_own_configuration_are_listed() {
    let machine = Machine::fresh();
    let server = json!({"command": "x", "env": {"KEY": "a-secret"}});
    let project = machine.path("project").canonicalize().unwrap().display().to_string();
    machine.write(
        "home/.claude.json",
        json!({"mcpServers": {"a": server}, "projects": {project: {"mcpServers": {"b": server}}}}).to_string(),
    );
    machine.write("project/.mcp.json", json!({"mcpServers": {"c": server}}).to_string());
    machine.write(
        "home/.codex/config.toml",
        "model = 'm'\n[mcp_servers.d]\ncommand = 'x'\n[mcp_servers.d.env]\nKEY = 'a-secret'",
    );
    machine
        .write("home/.gemini/settings.json", json!({"mcpServers": {"e": {"httpUrl": "https://e.test"}}}).to_string());
    machine.write("home/.config/opencode/opencode.jsonc", "// mine\n{\"mcp\": {\"f\": {\"command\": [\"x\"]},}}");
    let app = machine.start().await;
    for (runtime, names) in [("claude", "abc"), ("codex", "d"), ("gemini", "e"), ("opencode", "f")] {
        let servers =
            app.list(&format!("/agents/{}/mcp-servers", app.fake_agent(json!({"runtime": runtime})).await)).await;
        assert_eq!(servers.iter().map(|it| it["name"].as_str().unwrap()).collect::<String>(), names);
        assert!(servers.iter().all(|it| it["file"].is_string() && !it.to_string().contains("a-secret")));
    }
}

#[tokio::test]
async fn the_hub_stores_none_of_it_and_only_the_owner_reaches_it() {
    let app = Machine::fresh().with_system().start().await;
    let node = RemoteNode::join(Machine::fresh().with_system(), &app, &app.origin).await;
    let agent = node.fake_agent(&app).await;
    app.save_skill(&agent, "skill-marker", "text-marker").await;
    ask(&app, "use_mcp", &agent, json!({"Paste": r#""mcp-marker": {"command": "x", "env": {"A": "env-marker"}}"#}))
        .await
        .unwrap();
    let task = json!({"name": "task-marker", "cron": "* * * * * *", "script": "echo output-marker", "notify_if": {"exit_code": 1}});
    let tasks = format!("/agents/{agent}/tasks");
    app.post(&tasks, task).await;
    app.until(&tasks, |page| page["items"][0]["last_run"]["status"] == "succeeded").await;
    let (_telegram, _) = Telegram::paired_with(&app.machine, &app, &agent).await;

    let stored = |machine: &Machine| -> String {
        let files = walkdir::WalkDir::new(machine.path("data")).into_iter().flatten();
        files
            .map(|file| {
                format!(
                    "{} {}",
                    file.path().display(),
                    String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default())
                )
            })
            .collect()
    };
    let (at_hub, at_node) = (stored(&app.machine), stored(&node.machine));
    assert!(at_hub.contains(&agent));
    for marker in
        ["skill-marker", "text-marker", "mcp-marker", "env-marker", "task-marker", "output-marker", TOKEN, "shop_bot"]
    {
        assert!(at_node.contains(marker) && !at_hub.contains(marker), "{marker}");
    }

    let anna = app.add_person("anna", true).await;
    app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": [{"level": "prompt"}]})).await;
    for function in ["use_skills", "use_mcp", "use_tasks", "use_bots"] {
        assert_eq!(ask(&anna, function, &agent, json!("List")).await, Err(json!("OwnerOnly")));
    }
    app.delete(&format!("/agents/{agent}")).await;
    assert!(!stored(&node.machine).contains(TOKEN));
}

#[tokio::test]
async fn a_key_in_a_servers_address_stays_out_of_the_chat_when_the_server_fails() {
    let app = Machine::fresh().start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let (mut server, url) = app.machine.serve_tool("mcp_server.py", &["--http"]).await;
    let servers = json!({"far": {"url": url.replace("/mcp", "?key=url-secret")}, "gone": {"url": "HTTP://127.0.0.1:9?key=url-secret"}});
    let settings = json!({"mcp_servers": servers, "permissions": "allow"});
    let chat = app
        .start_chat(&app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), settings).await, "hello")
        .await;
    app.done(&chat).await;
    server.kill().await.unwrap();
    app.turn(&chat, &format!("@@tool shout {}", json!({"text": "x"}))).await;
    let lines = app.lines(&chat).await.concat();
    assert!(lines.matches("its address").count() == 2 && !lines.contains("url-secret"), "{lines}");
}
