//! The built-in agent, against the scripted model in each of its three dialects.

mod providers;

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, TestApp,
    real_agents::{ScriptedModel, answering, usage},
};

const KEY: &str = "sk-right-key";

async fn start(kind: &str, settings: Value) -> (TestApp, ScriptedModel, String) {
    let app = Machine::fresh().start().await;
    let model = ScriptedModel::start(&app.machine, &["--key", KEY]).await;
    let agent = app.builtin_agent(json!({"kind": kind, "base_url": model.url, "api_key": KEY}), settings).await;
    (app, model, agent)
}

fn tool(name: &str, input: Value) -> String {
    format!("@@tool {name} {input}\n")
}

#[tokio::test]
async fn it_streams_thinks_and_uses_tools_in_every_dialect() {
    for kind in ["openai", "anthropic", "gemini"] {
        let (mut app, model, agent) = start(kind, json!({"instructions": "Be a lighthouse keeper."})).await;
        app.machine.write("project/a.txt", "alpha\nbeta\n");
        app.machine.write("project/AGENTS.md", "project-rules");
        let script = [
            "@@think pondering\n@@say first words\n".to_owned(),
            tool("grep", json!({"pattern": "bet."})),
            tool("edit", json!({"path": "a.txt", "old_string": "beta", "new_string": "gamma"})),
            tool("write_file", json!({"path": "denied.txt", "content": "x"})),
            tool("write_todos", json!({"todos": [{"content": "ship", "status": "pending"}]})),
            answering("one"),
        ];
        let chat = app.start_chat(&agent, &script.concat()).await;
        let request = app.permission_request(&chat).await;
        assert!(request["tool"]["diffs"][0]["patch"].as_str().unwrap().contains("-beta\n+gamma"), "{request}");
        assert_eq!(app.texts(&chat, "reply").await, ["first words"], "the reply is there while the turn runs");
        app.answer(&chat, &request, "once").await;
        app.answer(&chat, &app.permission_request(&chat).await, "deny").await;
        assert_eq!(app.done(&chat).await["usage"], usage(5), "{kind}");
        assert!(
            app.machine.read("project/a.txt") == "alpha\ngamma\n" && !app.machine.path("project/denied.txt").exists()
        );
        let kinds: Vec<_> = app.entries(&chat).await.iter().map(|entry| entry["kind"].clone()).collect();
        assert_eq!(
            kinds,
            ["prompt", "thinking", "reply", "tool", "tool", "permission", "tool", "permission", "todos", "reply"],
            "{kind}"
        );
        for told in ["lighthouse keeper", "project-rules", "a.txt:2: beta", "did not allow"] {
            assert!(model.last().contains(told), "{kind}: {told}");
        }
        assert_eq!(
            model.last().contains("c2NyaXB0ZWQ="),
            kind == "anthropic",
            "a signed thought goes back within its turn"
        );

        app.prompt(&chat, "@@slow 2000 20").await;
        app.entry_with(&chat, "reply", "chunk2").await;
        app.post(&format!("{chat}/stop"), Value::Null).await;
        app.done(&chat).await;
        app.prompt(&chat, &tool("write_file", json!({"path": "never.txt", "content": "x"}))).await;
        app.permission_request(&chat).await;
        app.restart().await;
        app.turn(&chat, &answering("two")).await;
        assert!(
            ["answer-one", "chunk2", "stopped before this call ended"].iter().all(|told| model.last().contains(told)),
            "{kind}"
        );
        assert_eq!(
            app.get(&format!("{chat}/context")).await,
            json!({"used": 1250, "size": 100_000, "available": 98_750, "percent": 1})
        );
    }
}

#[tokio::test]
async fn it_has_no_shell_and_reads_only_its_folder() {
    let (app, model, agent) = start("openai", json!({"folder": null})).await;
    app.machine.write("home/secret.txt", "outside-marker");
    app.machine.write("project/.env", "hidden-marker");
    let outside = json!({"path": app.machine.path("home/secret.txt")});
    let script = tool("read_file", outside.clone())
        + &tool("read_file", json!({"path": "../home/secret.txt"}))
        + &tool("read_file", json!({"path": ".env"}));
    let chat = app.start_chat(&agent, &script).await;
    app.answer(&chat, &app.permission_request(&chat).await, "deny").await;
    app.done(&chat).await;
    let unplaced = Chat::of(&app.post("/chats", json!({"agent_id": agent, "text": tool("read_file", outside)})).await);
    assert!(
        app.done(&unplaced).await["folder"].as_str().unwrap().starts_with(app.machine.path("data").to_str().unwrap())
    );
    assert!(!app.machine.read("model.jsonl").contains("-marker"));
    let offered: Vec<_> =
        model.served()[0]["tools"].as_array().unwrap().iter().map(|it| it["function"]["name"].clone()).collect();
    assert_eq!(offered, ["read_file", "list_dir", "grep", "write_todos", "ask_user", "write_file", "edit"]);
}

#[tokio::test]
async fn it_waits_as_long_as_the_server_asks_and_gives_up_in_the_end() {
    for kind in ["openai", "anthropic", "gemini"] {
        let (app, model, agent) = start(kind, json!({})).await;
        let chat = app.start_chat(&agent, "@@fail 429 1 2\n@@say late").await;
        app.entry_with(&chat, "notice", "Retrying: HTTP 429").await;
        assert_eq!(app.done(&chat).await["usage"], usage(1));
        let times: Vec<_> = model.requests().iter().map(|request| request["time"].as_f64().unwrap()).collect();
        assert!(times.len() == 2 && times[1] - times[0] >= 2.0, "{kind}: {times:?}");
        assert_eq!(app.lines(&chat).await[1..], ["reply: late"]);
        for (script, requests, words) in
            [("@@fail 500 99 0", 5, "HTTP 500"), ("@@fail 429 9 3600", 1, "wait 3600 s"), ("@@fail 403", 1, "HTTP 403")]
        {
            let before = model.requests().len();
            app.prompt(&chat, script).await;
            assert_eq!(
                (&app.ended(&chat).await["status"], model.requests().len() - before),
                (&json!("failed"), requests)
            );
            assert!(app.texts(&chat, "error").await.pop().unwrap().contains(words), "{kind}: {words}");
        }
    }
}

#[tokio::test]
async fn it_compacts_near_the_limit() {
    let (app, model, agent) = start("openai", json!({"model": "model-small"})).await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    assert_eq!(app.get(&format!("{chat}/context")).await["percent"], 83);
    assert_eq!(app.turn(&chat, &answering("two")).await["usage"], usage(3), "the summary is paid for too");
    assert!(model.requests()[1].to_string().contains("answer-one"));
    assert!(model.last().contains("Scripted title") && !model.last().contains("answer-one"));
    assert_eq!(app.lines(&chat).await[3..], ["notice: The context was compacted.", "reply: answer-two"]);

    app.patch(&chat.to_string(), json!({"model": "unknown-model"})).await;
    app.turn(&chat, &answering("three")).await;
    assert_eq!(
        app.get(&format!("{chat}/context")).await,
        json!({"used": 1250, "size": null, "available": null, "percent": null})
    );
}

#[tokio::test]
async fn it_finds_skills_and_uses_the_mcp_servers_that_work() {
    let (app, model, agent) = start("anthropic", json!({})).await;
    let (_server, url) = app.machine.serve_tool("mcp_server.py", &["--http"]).await;
    let servers = json!({"web": {"url": url, "headers": {"X-Suffix": "-over-http"}}, "broken": {"command": "/no/such"}, "off": {"command": "/no", "disabled": true}});
    assert!(
        !app.patch(&format!("/agents/{agent}"), json!({"mcp_servers": servers}))
            .await
            .to_string()
            .contains("over-http")
    );
    app.save_skill(&agent, "deploy", "---\ndescription: >\n  Ships\n  the shop\n---\ndeploy-steps").await;
    let chat = app
        .start_chat(&agent, &(tool("skill", json!({"name": "deploy"})) + &tool("shout", json!({"text": "hi"}))))
        .await;
    let request = app.permission_request(&chat).await;
    assert_eq!(request["permission"]["rule"], json!({"tool": "mcp__web__shout"}));
    app.answer(&chat, &request, "once").await;
    app.done(&chat).await;
    assert!(["deploy: Ships the shop", "deploy-steps", "HI-over-http"].iter().all(|told| model.last().contains(told)));
    let notices = app.texts(&chat, "notice").await;
    assert!(notices.len() == 1 && notices[0].starts_with("MCP server broken"), "{notices:?}");
}

#[tokio::test]
async fn the_connection_test_names_the_cause_and_never_shows_a_key() {
    let (app, model, agent) = start("openai", json!({})).await;
    let test = async |provider: Value, more: Value| {
        app.post("/provider-tests", testkit::transcripts::with(json!({"provider": provider}), more)).await
    };
    for kind in ["openai", "anthropic", "gemini"] {
        let report = test(
            json!({"kind": kind, "base_url": model.url, "api_key": format!(" {KEY}\n")}),
            json!({"model": "model-a"}),
        )
        .await;
        assert_eq!((&report["fault"], &report["models"][1]["id"]), (&Value::Null, &json!("model-small")), "{kind}");
    }
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (address, key, cause) in [
        (model.url.clone(), "sk-wrong-key", "key"),
        (format!("{}/v2", model.url), KEY, "not_an_api"),
        (model.url.replace("http", "https"), KEY, "tls"),
        (closed, KEY, "unreachable"),
    ] {
        let report = test(json!({"kind": "openai", "base_url": address, "api_key": key}), json!({})).await;
        assert!(report["fault"]["cause"] == cause && !report.to_string().contains("sk-"), "{report}");
    }

    let (path, same) = (format!("/agents/{agent}"), json!({"kind": "openai", "base_url": model.url}));
    let elsewhere = json!({"kind": "openai", "base_url": model.url.replace("127.0.0.1", "localhost")});
    assert_eq!(test(same.clone(), json!({"agent_id": agent})).await["fault"], Value::Null);
    assert_eq!(
        test(elsewhere.clone(), json!({"agent_id": agent})).await["fault"]["cause"],
        "key",
        "a saved key stays with its server"
    );
    let kept = app.patch(&path, json!({"provider": same})).await;
    assert!(kept["provider"]["has_key"] == true && !kept.to_string().contains(KEY));
    assert_eq!(app.patch(&path, json!({"provider": elsewhere})).await["provider"]["has_key"], false);
    assert_eq!(app.outcome(Method::POST, "/agents", json!({"name": "x", "runtime": "builtin"})).await.0, 400);
}

#[tokio::test]
async fn its_chats_go_on_after_the_data_folder_has_moved() {
    let (mut app, model, agent) = start("openai", json!({})).await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    app.kill().await;
    std::fs::rename(app.machine.path("data"), app.machine.path("moved")).unwrap();
    std::os::unix::fs::symlink("moved", app.machine.path("data")).unwrap();
    app.restart().await;
    assert_eq!(app.turn(&chat, &answering("two")).await["usage"], usage(2));
    assert!(model.last().contains("answer-one") && !model.last().contains("<recap>"));
    assert_eq!((app.get("/chats").await["total"].clone(), app.lines(&chat).await.len()), (json!(1), 4));
}

#[tokio::test]
async fn a_fork_gets_its_messages_files_and_can_drop_the_skill() {
    let (app, model, agent) = start("openai", json!({})).await;
    app.save_skill(&agent, "deploy", "deploy-steps").await;
    let chat = app.start_chat(&agent, "/deploy now").await;
    app.done(&chat).await;
    let prompt = json!({"text": "look", "attachments": [app.upload("log.txt", "log-content").await]});
    app.post(&format!("{chat}/prompts"), prompt).await;
    app.done(&chat).await;
    let fork = app.fork(&chat, &app.entry_with(&chat, "prompt", "look").await).await;
    app.patch(&fork.to_string(), json!({"skill": null})).await;
    app.turn(&fork, "go on").await;
    assert!(model.last().contains("log-content") && model.last().contains("no longer applies"));
    app.turn(&fork, "and on").await;
    assert_eq!(model.last().matches("log-content").count(), 1);

    let folders = || std::fs::read_dir(app.machine.path("project/.multiagent/attachments")).unwrap().count();
    let all = folders();
    app.delete(&chat.to_string()).await;
    app.turn(&fork, "still there").await;
    assert_eq!(folders(), all);
    app.delete(&fork.to_string()).await;
    // The node obeys in order, so by the end of a later turn it has erased both.
    app.done(&app.start_chat(&agent, "later").await).await;
    assert_eq!(folders(), 1, "only the .gitignore");
}

#[tokio::test]
async fn neither_a_skill_nor_a_link_opens_a_hidden_file() {
    let (app, model, agent) = start("openai", json!({})).await;
    app.machine.write("project/.env", "hidden-marker");
    std::os::unix::fs::symlink(".env", app.machine.path("project/AGENTS.md")).unwrap();
    app.machine.write("home/.agents/skills/x/SKILL.md", "steps");
    app.machine.write("home/.agents/skills/x/.env", "hidden-marker");
    let script = tool("skill", json!({"name": "x", "file": ".env"}))
        + &tool("write_file", json!({"path": "HEAD", "content": ""}));
    app.done(&app.start_chat(&agent, &script).await).await;
    let told = model.last();
    assert!(
        !told.contains("hidden-marker") && told.contains("a hidden file cannot") && told.contains("git's own files")
    );
}
