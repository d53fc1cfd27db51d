//! Upgrading the databases, and what happens when one is damaged or lost.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Stdio, time::Duration};

use serde_json::json;
use testkit::{Chat, Machine, TestApp, real_agents::ScriptedModel, transcripts::claude};
use tokio::io::AsyncWriteExt;

use crate::stored::machine_with_released_data;

/// How many migrations a database has had.
async fn migrations_of(machine: &Machine, file: &str) -> usize {
    let query = "import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute('SELECT count(*) FROM seaql_migrations').fetchone()[0])";
    let mut python = machine.command(testkit::tool("TEST_PYTHON"));
    let output = python.args(["-c", query]).arg(machine.path(file)).output().await.unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

async fn schemas_in(machine: &Machine, folder: &str) -> [usize; 2] {
    let hub = migrations_of(machine, &format!("{folder}/hub.db")).await;
    [hub, migrations_of(machine, &format!("{folder}/node/node.db")).await]
}

#[tokio::test]
async fn only_a_start_upgrades_and_it_keeps_a_copy() {
    let machine = machine_with_released_data();
    let released = schemas_in(&machine, "data").await;
    for command in [&["backup", "old.tar.zst"][..], &["token", "create"], &["login-link"]] {
        machine.output(command).await;
        assert_eq!(schemas_in(&machine, "data").await, released, "after {command:?}");
    }
    let mut adding = machine.multiagent(&["user", "add", "carol", "--password-stdin"]);
    let mut adding = adding.stdin(Stdio::piped()).spawn().unwrap();
    adding.stdin.take().unwrap().write_all(b"a long password\n").await.unwrap();
    assert!(adding.wait().await.unwrap().success());
    let report = machine.multiagent(&["doctor"]).output().await.unwrap().stdout;
    assert!(String::from_utf8(report).unwrap().contains("node.db is whole; the next start upgrades it"));
    assert_eq!(schemas_in(&machine, "data").await, released);
    assert_eq!(machine.read("data/format"), "2");

    let app = machine.start().await;
    assert_ne!(schemas_in(&app.machine, "data").await, released);
    assert_eq!(schemas_in(&app.machine, "data/before-upgrade").await, released);
    assert_eq!(app.machine.read("data/before-upgrade/format"), "2");

    let other = Machine::fresh();
    other.output(&["restore", app.machine.path("project/old.tar.zst").to_str().unwrap()]).await;
    assert_eq!(other.start().await.get("/chats").await["total"], app.get("/chats").await["total"]);
}

#[tokio::test]
async fn a_command_that_needs_the_upgrade_says_so() {
    let machine = crate::stored::machine_with_databases_of("0.1");
    let released = schemas_in(&machine, "data").await;
    assert!(machine.complaint(&["token", "create"]).await.contains("start MultiAgent once"));
    assert_eq!(schemas_in(&machine, "data").await, released);
}

/// With a chat from a terminal and one that began here. Its databases have no log beside them.
async fn stopped_hub() -> (TestApp, ScriptedModel) {
    let machine = Machine::fresh().with_system();
    machine.write(&claude::path("s"), claude::turn(0, "Hi", "Hello"));
    let mut app = machine.start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({})).await;
    app.done(&app.start_chat(&agent, "@@say begun here").await).await;
    app.shut_down().await;
    // Closing the last connection moves the log into the file.
    schemas_in(&app.machine, "data").await;
    (app, model)
}

fn databases_in(machine: &Machine) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(machine.path("data")).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let databases = files.filter(|path| path.file_name().unwrap().to_string_lossy().contains(".db"));
    databases.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn a_damaged_or_lost_database_stops_every_command_and_is_left_alone() {
    let (app, _model) = stopped_hub().await;
    let machine = &app.machine;
    for file in ["data/hub.db", "data/node/node.db"] {
        let whole = fs::read(machine.path(file)).unwrap();
        let mut zeroed = whole.clone();
        zeroed[whole.len() / 2..][..whole.len() / 10].fill(0);
        for (content, fault) in [(Some(zeroed), "is damaged"), (Some(Vec::new()), "or empty"), (None, "is missing")] {
            match content {
                Some(content) => machine.write(file, content),
                None => fs::remove_file(machine.path(file)).unwrap(),
            }
            let before = databases_in(machine);
            for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["doctor"], &["backup", "file"]] {
                let complaining = tokio::time::timeout(Duration::from_secs(30), machine.complaint(command));
                let complaint =
                    complaining.await.unwrap_or_else(|_| panic!("{command:?} ran, although {file} {fault}"));
                let is_told =
                    [file, fault, "multiagent restore", "multiagent recover"].map(|it| complaint.contains(it));
                assert_eq!(is_told, [true; 4], "{command:?}: {complaint}");
            }
            assert!(databases_in(machine) == before, "{file} {fault}, and something was changed");
        }
        machine.write(file, whole);
    }
    assert!(machine.output(&["doctor"]).await.contains("hub.db is whole"));
}

#[tokio::test]
async fn after_a_recovery_every_chat_is_listed_once() {
    for file in ["data/node/node.db", "data/hub.db"] {
        let (app, _model) = stopped_hub().await;
        let machine = app.machine;
        machine.write(file, "not a database, and long enough to be taken for one's header. ".repeat(100));
        assert!(machine.output(&["recover"]).await.contains(&format!("{file}.damaged-")));
        let app = machine.start().await;
        let chat = Chat::of(&app.chat_of_session("main", "s").await);
        app.machine.append(&claude::path("s"), claude::turn(10, "Still there?", "Yes"));
        app.entry_with(&chat, "reply", "Yes").await;
        assert_eq!(app.get("/chats").await["total"], 2, "{file}: {:#?}", app.list("/chats").await);
        assert_eq!(app.list("/nodes").await.len(), 1);
    }
}
