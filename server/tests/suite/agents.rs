//! Editing and removing agents, and their stores.

mod accounts;

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, real_agents,
    transcripts::{claude, jsonl, with},
};

#[tokio::test]
async fn an_edit_applies_from_the_next_turn_and_a_bad_one_changes_nothing() {
    let app = Machine::fresh().start().await;
    let agent = app.fake_agent(json!({"env": {"OLD": "1", "KEPT": "s3cret"}})).await;
    let (path, chat) = (format!("/agents/{agent}"), app.start_chat(&agent, "say hello").await);
    app.done(&chat).await;
    let edited = app.patch(&path, json!({"name": " Renamed ", "env": {"OLD": null, "NEW": "2"}})).await;
    assert_eq!((&edited["env_names"], &edited["slug"]), (&json!(["KEPT", "NEW"]), &json!("fake")));
    assert_eq!(app.turn(&chat, "env").await["agent_name"], "Renamed");
    let variables = app.texts(&chat, "reply").await.pop().unwrap();
    assert!(variables.contains("KEPT") && variables.contains("NEW") && !variables.contains("OLD"), "{variables}");
    for bad in [
        json!({"name": ""}),
        json!({"name": "x", "folder": "/no/such"}),
        json!({"command": []}),
        json!({"mcp_servers": {"a b": {"command": "x"}}}),
        json!({"mcp_servers": (0..101).map(|number| (format!("s{number}"), json!({"command": "x"}))).collect::<Value>()}),
        json!({"grants": {"variables": ["A=B"]}}),
        json!({"grants": {"paths": ["relative"]}}),
    ] {
        assert_eq!(app.outcome(Method::PATCH, &path, bad).await.0, 400);
    }
    assert_eq!(app.get(&path).await, edited);
}

#[tokio::test]
async fn a_removed_agent_keeps_its_chats_and_is_not_found_again() {
    let machine = Machine::fresh();
    machine.write(&claude::path("s"), claude::turn(0, "hello", "hi"));
    let mut app = machine.start().await;
    let (imported, agent) = (app.chat_of_session("main", "s").await, app.fake_agent(json!({})).await);
    let chat = app.start_chat(&agent, "say one\ngate go").await;
    app.entry_with(&chat, "reply", "one").await;
    assert_eq!(app.delete(&format!("/agents/{agent}")).await, 409);
    app.machine.write("project/go", "");
    app.done(&chat).await;
    for id in [agent.as_str(), imported["agent_id"].as_str().unwrap()] {
        assert_eq!(app.delete(&format!("/agents/{id}")).await, 204);
    }
    app.restart().await;
    assert_eq!((app.list("/agents").await.len(), app.list("/chats").await.len()), (0, 2));
    assert_eq!(app.lines(&Chat::of(&imported)).await, ["prompt: hello", "reply: hi"]);
    let (status, detail) = app.outcome(Method::POST, &format!("{chat}/prompts"), json!({"text": "x"})).await;
    assert!(status == 409 && detail.contains("another agent"), "{detail}");
    app.post(&format!("{chat}/pass"), json!({"agent_id": app.fake_agent(json!({})).await})).await;
    app.turn(&chat, "say two").await;
}

#[tokio::test]
async fn a_project_of_the_history_is_offered_until_it_has_an_agent() {
    let machine = Machine::fresh();
    let folder = machine.path("project");
    let begun_in_project =
        |second| jsonl(&[with(claude::user(second, "hello"), json!({"cwd": folder})), claude::reply(second + 1, "hi")]);
    machine.write(&claude::path("a"), begun_in_project(0));
    let app = machine.start().await;
    let project = app.list("/unclaimed-projects").await.remove(0);
    assert_eq!(
        (&project["folder"], &project["runtime"], &project["chats"]),
        (&json!(folder), &json!("claude"), &json!(1))
    );
    let agent = app.post("/agents", json!({"name": "Shop", "runtime": "claude", "folder": folder})).await;
    app.machine.write(&claude::path("b"), begun_in_project(10));
    assert_eq!(app.chat_of_session("main", "b").await["agent_id"], agent["id"]);
    assert_eq!(app.list("/unclaimed-projects").await, Vec::<Value>::new());
}

#[tokio::test]
async fn the_skill_store_keeps_bytes_and_nothing_outside_it() {
    let app = Machine::fresh().start().await;
    let agent = app.fake_agent(json!({})).await;
    let files = format!("/agents/{agent}/skills/files");
    app.save_skill(&agent, "deploy", "steps for $ARGUMENTS\r\n").await;
    assert_eq!(
        app.download(&format!("{files}/deploy/SKILL.md")).await.text().await.unwrap(),
        "steps for $ARGUMENTS\r\n"
    );
    std::os::unix::fs::symlink(
        app.machine.path("home"),
        app.machine.path(&format!("data/node/agents/{agent}/skills/out")),
    )
    .unwrap();
    for path in ["..%2Fx", "deploy%2F..%2F..%2Fx", "%2Ftmp%2Fx", "out/x"] {
        assert_eq!(app.outcome(Method::PUT, &format!("{files}/{path}"), json!("x")).await.0, 400, "{path}");
    }
    let (status, detail) =
        app.outcome(Method::POST, "/chats", json!({"agent_id": agent, "text": "x", "skill": "nope"})).await;
    assert!(status == 400 && detail.contains("nope"), "{detail}");

    let unknown = app.start_chat(&agent, "/nope stays").await;
    assert_eq!(
        (&app.done(&unknown).await["skill"], &app.lines(&unknown).await[0]),
        (&Value::Null, &"prompt: /nope stays".to_owned())
    );
    let chat = app.start_chat_with(&agent, "staging", json!({"skill": "deploy"})).await;
    app.done(&chat).await;
    assert!(crate::turns::prompts_received(&app)[1].contains("steps for staging"));
    assert_eq!(app.delete(&format!("{files}/deploy")).await, 204);
    assert_eq!(
        app.done(&app.start_chat(&agent, "x").await).await["skill"],
        Value::Null,
        "a skill that is gone is no default"
    );
}

#[tokio::test]
async fn node_js_and_agents_are_found_under_a_version_manager() {
    let (mut machine, _model) = real_agents::machine_with("claude").await;
    machine.set("PATH", machine.path("bin").display());
    machine.write_program("home/.nvm/versions/node/v8.17.0/bin/node", "echo v8.17.0");
    let newest = machine.path("home/.nvm/versions/node/v22.1.0/bin");
    std::fs::create_dir_all(&newest).unwrap();
    for program in ["node", "claude-agent-acp", "claude"] {
        std::fs::rename(machine.path("bin").join(program), newest.join(program)).unwrap();
    }
    // As a distribution's own package often is.
    machine.write_program("bin/node", "echo v18.19.0");
    let app = machine.start().await;
    let agent = app.list("/agents").await.into_iter().find(|agent| agent["runtime"] == "claude").expect("it is found");
    assert_eq!(agent["readiness"], json!({"state": "ready"}));
    let chat = app.start_chat(agent["id"].as_str().unwrap(), "@@say hello").await;
    app.done(&chat).await;
    assert_eq!(app.texts(&chat, "reply").await, ["hello"]);
}
