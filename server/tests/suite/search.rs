use serde_json::json;
use testkit::{
    Machine, TestApp,
    transcripts::{claude, jsonl},
};

async fn start() -> TestApp {
    let machine = Machine::fresh();
    machine
        .write(&claude::path("en"), claude::turn(0, "Why", "The migrations failed in src/foo-bar.rs near snake_case"));
    machine.write(&claude::path("ru"), claude::turn(10, "Что", "В отчётах ошибка, 最新の状態"));
    let tool = [
        claude::user(20, "go"),
        claude::tool(21, "Bash", json!({"command": "cargo bench"})),
        claude::result(22, "bar and foo"),
    ];
    machine.write(&claude::path("tool"), jsonl(&tool));
    machine.start().await
}

async fn found(app: &TestApp, query: &str) -> Vec<String> {
    let response = app.request(reqwest::Method::GET, "/search").query(&[("q", query)]).send().await.unwrap();
    let page: serde_json::Value = response.error_for_status().unwrap().json().await.unwrap();
    let mut sessions: Vec<_> = page["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["chat"]["provider_session_id"].as_str().unwrap().to_owned())
        .collect();
    sessions.sort();
    sessions
}

#[tokio::test]
async fn words_are_found_in_any_form_and_no_input_is_an_error() {
    let app = start().await;
    let cases: [(&str, &[&str]); 11] = [
        ("MIGRATION", &["en"]),
        ("migr", &["en"]),
        ("ошибкой отчеты", &["ru"]),
        ("状態", &["ru"]),
        ("foo bar", &["en", "tool"]),
        ("foo-bar", &["en"]),
        ("\"bar and foo\"", &["tool"]),
        ("snake_case", &["en"]),
        ("bench", &["tool"]),
        ("migration ошибка", &[]),
        ("\" AND (* -:\\", &["tool"]),
    ];
    for (query, sessions) in cases {
        assert_eq!(found(&app, query).await, sessions, "{query}");
    }
    let hit = app.list("/search?q=ошибки").await.remove(0);
    assert_eq!((&hit["snippet"], &hit["marks"]), (&json!("В отчётах ошибка, 最新の状態"), &json!([[18, 30]])));
    assert_eq!(app.pages("/search?q=foo&limit=1").await.len(), 2);
}

#[tokio::test]
async fn a_missing_or_damaged_index_is_rebuilt() {
    let mut app = start().await;
    app.kill().await;
    app.machine.write("data/search/meta.json", "garbage");
    app.restart().await;
    assert_eq!(found(&app, "migration").await, ["en"]);
    app.kill().await;
    std::fs::remove_dir_all(app.machine.path("data/search")).unwrap();
    app.restart().await;
    assert_eq!(found(&app, "migration").await, ["en"]);
}
