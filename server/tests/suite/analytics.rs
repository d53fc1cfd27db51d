use serde_json::{Value, json};
use testkit::{
    Api, Chat, Machine, TestApp,
    transcripts::{claude, codex, jsonl, opencode, time, usage, with},
};

/// Five calls on 1 March 2026, UTC. Two are Claude's in the evening, at 18:14 and 18:16, and one has no price.
async fn start(machine: Machine) -> TestApp {
    let mut failure = claude::result(65_641, "no such file");
    failure["message"]["content"][0]["is_error"] = json!(true);
    let evening = [
        claude::user(65_638, "=SUM(A1), \"quoted\""),
        claude::tool(65_640, "Bash", json!({"command": "ls"})),
        failure,
        claude::tool(65_760, "Bash", json!({"command": "pwd"})),
        claude::result(65_761, "/"),
    ];
    machine.write(&claude::path("evening"), jsonl(&evening));
    let task =
        [with(claude::user(10, "Look <b>around</b>"), json!({"sessionId": "evening"})), claude::reply(12, "Done")];
    machine.write(&claude::path("evening/subagents/agent-x"), jsonl(&task));
    machine.write(
        &codex::path(&codex::id(0)),
        codex::header(0, json!({"cwd": "/work/blog"})) + &codex::turn(1, 1, "Post", "Posted"),
    );
    for (path, content) in opencode::tree("ses_1", "Local", 20, &[(20, "Hi", "Hello")]) {
        machine.write(&path, content);
    }
    machine.start().await
}

/// Each group's name, and how many calls it has.
async fn calls(app: &Api, query: &str) -> Value {
    let report = app.get(&format!("/usage?{query}")).await;
    let groups = report["groups"].as_array().unwrap().iter();
    groups
        .map(|group| {
            (group["name"].as_str().unwrap().to_owned(), json!(group["usage"]["output"].as_i64().unwrap() / 5))
        })
        .collect()
}

async fn page(app: &Api, query: &str) -> String {
    let request = app.http.get(format!("{}/analytics?{query}", app.origin)).bearer_auth(&app.token);
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

pub async fn every_grouping_and_filter_sums_the_right_calls_on(machine: Machine) {
    let app = start(machine).await;
    let evening = Chat::of(&app.chat_of_session("main", "evening").await);
    for label in ["Bug", "urgent"] {
        app.ok(reqwest::Method::PUT, &format!("{evening}/labels/{label}"), Value::Null).await;
    }
    app.until(&evening.to_string(), |chat| chat["labels"][1].is_object()).await;
    let (node, agent) = (app.list("/nodes").await.remove(0), app.get(&evening.to_string()).await["agent_id"].clone());
    let cases = [
        ("group_by=agent".to_owned(), json!({"Claude Code": 3, "Codex": 1, "OpenCode": 1})),
        ("group_by=machine".into(), json!({node["name"].as_str().unwrap(): 5})),
        ("group_by=project".into(), json!({"/work/shop": 4, "/work/blog": 1})),
        ("group_by=label".into(), json!({"": 3, "Bug": 2, "urgent": 2})),
        ("group_by=person".into(), json!({"owner": 5})),
        ("group_by=month".into(), json!({"2026-03": 5})),
        ("group_by=day".into(), json!({"2026-03-01": 5})),
        // Nepal's midnight is at 18:15 UTC.
        ("group_by=day&timezone=Asia/Kathmandu".into(), json!({"2026-03-01": 4, "2026-03-02": 1})),
        ("group_by=day&timezone=america/new_york".into(), json!({"2026-02-28": 3, "2026-03-01": 2})),
        ("from=2026-03-02&to=2026-03-02&timezone=Asia/Kathmandu".into(), json!({"Claude Code": 1})),
        (format!("from={}&to={}", time(12), time(65_760)), json!({"Claude Code": 2, "OpenCode": 1})),
        ("label=BUG&group_by=model".into(), json!({"claude-sonnet-4-5": 2})),
        ("label=&project=/work/shop".into(), json!({"Claude Code": 1, "OpenCode": 1})),
        ("model=local-7b&person=owner&group_by=chat".into(), json!({"Local": 1})),
        (
            format!(
                "agent={}&machine={}&kind=subagent&group_by=person",
                agent.as_str().unwrap(),
                node["id"].as_str().unwrap()
            ),
            json!({"owner": 1}),
        ),
        ("person=nobody".into(), json!({})),
    ];
    for (query, expected) in cases {
        assert_eq!(calls(&app, &query).await, expected, "{query}");
    }
    assert_eq!(app.get("/usage?group_by=label").await["total"]["usage"], usage(5));
    assert_eq!(app.outcome(reqwest::Method::GET, "/usage?timezone=Mars", Value::Null).await.0, 400);
    let subagent = app.get("/usage?kind=subagent").await;
    assert_eq!((&subagent["tokens_per_second"], &subagent["groups"][0]["unpriced_tokens"]), (&json!(2.5), &json!(0)));

    let unpriced = |report: Value| json!([report["groups"][0]["cost_usd"], report["groups"][0]["unpriced_tokens"]]);
    assert_eq!(unpriced(app.get("/usage?model=local-7b").await), json!([null, 115]));
    let price = json!({"model": "local-7b", "input": 1000, "output": 0, "cache_read": 0, "cache_write": 0});
    app.ok(reqwest::Method::PUT, "/prices", price).await;
    assert_eq!(unpriced(app.get("/usage?model=local-7b&from=2026-03-01").await), json!([0.01, 0]));
    assert!(page(&app, "days=all").await.contains("Sub-agent chats"));

    app.delete(&evening.to_string()).await;
    assert_eq!(calls(&app, "group_by=chat").await, json!({"": 3, "Local": 1, "Post": 1}));
    assert_eq!(app.get("/usage/tools").await["items"], json!([]));
}

#[tokio::test]
async fn every_grouping_and_filter_sums_the_right_calls() {
    every_grouping_and_filter_sums_the_right_calls_on(Machine::fresh()).await;
}

#[tokio::test]
async fn tools_are_counted_once_and_lead_to_their_failure() {
    let app = start(Machine::fresh()).await;
    let evening = Chat::of(&app.chat_of_session("main", "evening").await);
    let entries = app.entries(&evening).await;
    app.fork(&evening, &entries[2]).await;
    // As a fork in a terminal copies it.
    let copy = [claude::user(65_700, "Again"), claude::tool(65_760, "Bash", json!({"command": "pwd"}))];
    app.machine.write(&claude::path("copy"), jsonl(&copy));
    app.chat_of_session("main", "copy").await;
    let counts = |tools: Vec<Value>| {
        json!(tools.iter().map(|it| [&it["name"], &it["calls"], &it["failed"]]).collect::<Vec<_>>())
    };
    assert_eq!(counts(app.list("/usage/tools").await), json!([["Bash", 2, 1]]));
    assert_eq!(counts(app.list("/usage/tools?from=2026-03-02&timezone=Asia/Kathmandu").await), json!([["Bash", 1, 0]]));
    assert_eq!(counts(app.list("/usage/tools?model=local-7b").await), json!([]));
    let chat = app.list("/usage/tools?tool=Bash").await.remove(0);
    assert_eq!((&chat["chat_id"], &chat["entry_id"]), (&json!(evening.0), &entries[1]["id"]));
}

#[tokio::test]
async fn the_page_and_the_file_keep_text_as_text() {
    let app = start(Machine::fresh()).await;
    let evening = app.chat_of_session("main", "evening").await;
    let path = format!("/usage.csv?group_by=chat&decimal_comma=true&chat={}", evening["id"].as_str().unwrap());
    let file = String::from_utf8(app.download(&path).await.bytes().await.unwrap().into()).unwrap();
    let (head, row) = file.split_once("\r\n").unwrap();
    assert!(head.starts_with("\u{feff}name;input;output;"), "{head}");
    assert!(row.starts_with("\"'=SUM(A1), \"\"quoted\"\"\";20;10;200;0;0,000270;0;0,1;"), "{row}");

    let html =
        page(&app, "from=2026-03-01&to=2026-03-01&model=<script>x</script>").await + &page(&app, "days=all").await;
    assert!(html.contains("Look &lt;b&gt;around") && !html.contains("<b>around") && !html.contains("<script>x"));
    // 300 tokens read at $0.30 a million in place of $3.
    assert!(page(&app, "days=all&model=claude-sonnet-4-5").await.contains("$0.0008"));
    for query in
        ["from=0001-01-01&to=9999-12-31", "from=x&days=0&skip=-1&view=day&agent=x", "to=2026-01-01&from=2026-05-01"]
    {
        assert!(page(&app, query).await.contains("API list price"));
    }
}

#[tokio::test]
async fn a_chats_page_lists_its_sub_agents() {
    let app = start(Machine::fresh()).await;
    let evening = Chat::of(&app.chat_of_session("main", "evening").await);
    assert!(page(&app, &format!("days=all&chat={}", evening.0)).await.contains("Look &lt;b&gt;around"));
    let other = Chat::of(&app.chat_of_session("main", &codex::id(0)).await);
    assert!(!page(&app, &format!("days=all&chat={}", other.0)).await.contains("Look &lt;b&gt;around"));
}

#[tokio::test]
async fn a_deleted_chats_spend_stays_with_its_project_and_label() {
    let app = start(Machine::fresh()).await;
    let chat = Chat::of(&app.chat_of_session("main", &codex::id(0)).await);
    app.ok(reqwest::Method::PUT, &format!("{chat}/labels/draft"), Value::Null).await;
    let labelled = app.get(&chat.to_string()).await;
    app.delete(&chat.to_string()).await;
    // The node now tells its labels again, without that chat.
    let label = format!(
        "/agents/{}/labels/{}",
        labelled["agent_id"].as_str().unwrap(),
        labelled["labels"][0]["id"].as_str().unwrap()
    );
    app.ok(reqwest::Method::PUT, &label, json!({"name": "post"})).await;
    assert_eq!(calls(&app, "group_by=label&label=post").await, json!({"post": 1}));
    assert_eq!(calls(&app, "group_by=project").await, json!({"/work/shop": 4, "/work/blog": 1}));
    assert_eq!(app.list("/projects").await, ["/work/shop"]);
}

#[tokio::test]
async fn every_project_can_be_chosen() {
    let machine = Machine::fresh();
    for number in 0..520 {
        let prompt = with(claude::user(number, "Hello"), json!({"cwd": format!("/work/{number}")}));
        machine.write(&claude::path(&format!("s{number}")), jsonl(&[prompt]));
    }
    assert_eq!(machine.start().await.list("/projects").await.len(), 520);
}
