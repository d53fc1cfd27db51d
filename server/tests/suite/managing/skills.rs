//! How a skill reaches the model, and what follows a skill that is renamed or deleted.

use serde_json::json;
use testkit::{Machine, real_agents};

use super::ask;

#[tokio::test]
async fn claudes_own_skill_keeps_its_front_matter() {
    let (app, model, agent) = real_agents::start("claude").await;
    let skill =
        "---\nname: mark\ndescription: Marks\nallowed-tools: Bash(touch:*)\n---\nmark-steps in ${CLAUDE_SKILL_DIR}";
    app.machine.write("project/.claude/skills/mark/SKILL.md", skill);
    let notes = app.upload("notes.txt", "notes-bytes").await;
    let script = format!("/mark now\n{}\n@@say marked", real_agents::shell("claude", "touch marked"));
    let chat = app.start_chat_with(&agent, &script, json!({"attachments": [notes]})).await;
    assert_eq!(app.until(&chat.to_string(), |chat| chat["status"] != "running").await["status"], "idle");
    assert!(app.machine.path("project/marked").exists(), "{:#?}", app.lines(&chat).await);
    assert!(model.last().contains("mark-steps in /") && model.last().contains("notes-bytes"));
    assert_eq!(app.texts(&chat, "prompt").await.len(), 1);
}

#[tokio::test]
async fn a_skill_for_people_only_is_not_offered_to_the_model() {
    for runtime in ["builtin", "claude"] {
        let (app, model, agent) = real_agents::start(runtime).await;
        let manual = "---\ndescription: wipes-all\ndisable-model-invocation: true\n---\nwipe-steps";
        app.save_skill(&agent, "wipe", manual).await;
        app.save_skill(&agent, "tidy", "---\ndescription: tidies-up\n---\ntidy-steps").await;
        app.done(&app.start_chat(&agent, "hello").await).await;
        assert!(model.last().contains("tidies-up") && !model.last().contains("wipes-all"), "{runtime}");
        app.done(&app.start_chat(&agent, "/wipe now").await).await;
        assert!(model.last().contains("wipe-steps"), "{runtime}");
    }
}

#[tokio::test]
async fn a_skill_in_another_encoding_is_read_or_its_fault_is_named() {
    let (app, model, agent) = real_agents::start("builtin").await;
    let wide = "\u{feff}---\r\ndescription: Отчёт\r\n---\r\nШаги".encode_utf16().flat_map(u16::to_le_bytes);
    app.machine.write("project/.agents/skills/wide/SKILL.md", wide.collect::<Vec<_>>());
    app.machine.write("project/.agents/skills/old/SKILL.md", b"\xd8\xe0\xe3\xe8");
    app.done(&app.start_chat(&agent, "/wide now").await).await;
    assert!(model.last().contains("<skill>\\nШаги\\n</skill>"));

    let chat = app.start_chat(&agent, "/old now").await;
    assert_eq!(app.ended(&chat).await["status"], "failed");
    assert!(app.texts(&chat, "error").await[0].contains("Save it as UTF-8"));
    assert_eq!(model.served().len(), 1);
}

#[tokio::test]
async fn rows_and_tasks_follow_a_renamed_skill_and_no_empty_folder_stays() {
    let app = Machine::fresh().start().await;
    let agent = app.fake_agent(json!({})).await;
    let queue = app.queue(&agent);
    let tasks = format!("/agents/{agent}/tasks");
    let at = |path: &str| json!({"place": "", "path": path});
    app.save_skill(&agent, "ship", "---\r\nname: ship\r\ndescription: Ships\r\n---\r\nname: ship").await;
    app.post(&queue.rows, json!({"text": "now", "skill": "ship"})).await;
    queue.add("please /Ship it\n/ship").await;
    app.post(&tasks, json!({"name": "Nightly", "cron": "0 0 29 2 *", "prompt": "go", "skill": "ship"})).await;

    ask(&app, "use_skills", &agent, json!({"Move": [at("ship"), "deploy"]})).await.unwrap();
    assert_eq!(app.list(&queue.rows).await[0]["skill"], "deploy");
    assert_eq!(queue.texts().await[1], "please /deploy it\n/ship");
    assert_eq!(app.list(&tasks).await[0]["skill"], "deploy");
    let file = app.machine.read(&format!("data/node/agents/{agent}/skills/deploy/SKILL.md"));
    assert_eq!(file, "---\r\nname: deploy\r\ndescription: Ships\r\n---\r\nname: ship");

    // A new skill opens at its only file, so that is what a person renames or deletes.
    ask(&app, "use_skills", &agent, json!({"Move": [at("deploy/SKILL.md"), "release/SKILL.md"]})).await.unwrap();
    assert_eq!(app.list(&queue.rows).await[0]["skill"], "release");
    ask(&app, "use_skills", &agent, json!({"Remove": at("release/SKILL.md")})).await.unwrap();
    assert_eq!(app.list(&format!("/agents/{agent}/skills")).await[0]["items"], json!([]));
}
