//! Every route, server function, page and the socket, as strangers to a private chat.
//! What the tables below lack fails the test, so nothing new goes unwalked.

use std::collections::BTreeSet;

use futures::{SinkExt, StreamExt};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use testkit::{Api, Machine, real_agents::ScriptedModel, transcripts::with};

const MARKER: &str = "zebra-marker";

/// The server functions that read chats, and change nothing.
const READING_FUNCTIONS: [&str; 8] =
    ["open_chat", "earlier_rows", "later_rows", "whole_entry", "raw_records", "fetch_recap", "timeline", "analytics"];

/// Of the chat that the walk asks about.
pub struct Ids {
    pub chat: String,
    pub agent: String,
    pub entry: Value,
    pub blob: String,
    pub upload: Value,
}

/// The body of each route that is not a GET.
fn body_of(route: &str, ids: &Ids) -> Option<Value> {
    let provider = json!({"kind": "openai", "base_url": "nonsense:"});
    Some(match route {
        "POST /chats" => json!({"agent_id": ids.agent, "text": "x", "attachments": [ids.upload]}),
        "PATCH /chats/{id}" => json!({"pinned": true}),
        "POST /chat-actions" => json!({"ids": [ids.chat], "action": "delete"}),
        "POST /chats/{id}/prompts" => json!({"text": "x"}),
        "POST /chats/{id}/fork" => json!({"entry_id": ids.entry}),
        "POST /chats/{id}/pass" => json!({"agent_id": ids.agent}),
        "POST /chats/{id}/commit" => json!({"message": "x"}),
        "POST /chats/{id}/entries/{entry}/answer" => json!({"answer": "once"}),
        "POST /agents" => json!({"name": "x", "runtime": "acp"}),
        "POST /agents/{id}/labels" | "PUT /agents/{id}/labels/{label}" | "POST /tokens" | "PATCH /nodes/{id}" => {
            json!({"name": "x"})
        }
        "PUT /agents/{id}/shares" => json!({"items": [{"level": "prompt"}]}),
        "POST /agents/{id}/queue" => json!({"text": "x"}),
        "POST /agents/{id}/queue/{row}/resolve" => json!({"rival": ids.chat, "version": 1, "keep": "row"}),
        "POST /agents/{id}/autosend/resume" => json!({"action": "retry"}),
        "PATCH /agents/{id}/queue/{row}" | "POST /agents/{id}/queue/{row}/move" | "PATCH /agents/{id}/autosend" => {
            json!({})
        }
        "PUT /agents/{id}/subagents" => json!({"items": []}),
        "POST /agents/{id}/skills/copies" => json!({"slug": "x", "to_agent_id": ids.agent}),
        "POST /agents/{id}/tasks"
        | "PATCH /agents/{id}/tasks/{task}"
        | "POST /agents/{id}/bots"
        | "PATCH /agents/{id}/bots/{bot}" => json!({}),
        "POST /provider-tests" => json!({"provider": provider}),
        "PUT /prices" => json!({"model": "x", "input": 1, "output": 1, "cache_read": 1, "cache_write": 1}),
        "POST /push-subscriptions" => json!({"endpoint": "", "keys": {"p256dh": "", "auth": ""}}),
        "PUT /password" => json!({"new": "short"}),
        "PATCH /agents/{id}"
        | "PATCH /agents/{id}/widget"
        | "PATCH /users/{name}"
        | "PATCH /team"
        | "POST /invitations" => json!({}),
        "POST /attachments"
        | "POST /transcriptions"
        | "POST /push-tests"
        | "PUT /agents/{id}/skills/files/{path}"
        | "PUT /chats/{id}/labels/{label}"
        | "POST /chats/{id}/stop"
        | "POST /chats/{id}/retry"
        | "POST /chats/{id}/trust"
        | "POST /chats/{id}/worktree/merge"
        | "POST /agents/{id}/install"
        | "POST /agents/{id}/publish"
        | "POST /agents/{id}/mcp-servers/{name}/test"
        | "POST /agents/{id}/tasks/{task}/run"
        | "POST /agents/{id}/tasks/{task}/stop"
        | "POST /agents/{id}/bots/{bot}/codes"
        | "POST /agents/{id}/versions/{version}/restore"
        | "POST /chats/{id}/take-back"
        | "POST /agents/{id}/queue/{row}/restore"
        | "POST /agents/{id}/queue/{row}/confirm"
        | "POST /agents/{id}/queue/{row}/send"
        | "POST /nodes/join-keys"
        | "POST /nodes/{id}/clear"
        | "POST /phone-links" => Value::Null,
        _ if route.starts_with("GET ") || route.starts_with("DELETE ") => Value::Null,
        _ => return None,
    })
}

fn filled(path: &str, ids: &Ids) -> String {
    let part = |part| match part {
        "{id}" if path.starts_with("/agents") => ids.agent.as_str(),
        "{id}" | "{prompt}" | "{label}" | "{rule}" | "{row}" | "{task}" | "{bot}" | "{person}" => &ids.chat,
        "{entry}" => ids.entry.as_str().unwrap(),
        "{blob}" => &ids.blob,
        "{name}" => "anna",
        "{version}" => "1",
        "{path}" | "{job}" | "{model}" => "x",
        part => {
            assert!(!part.starts_with('{'), "the walk has no value for {part} in {path}");
            part
        }
    };
    path.split('/').map(part).collect::<Vec<_>>().join("/")
}

/// Server functions ignore arguments that they do not have. One that lacks an argument says so, which fails the walk.
fn arguments_of(function: &str, ids: &Ids) -> Value {
    let mut all = json!({
        "chat": ids.chat, "ids": [ids.chat], "agent": ids.agent, "entry": ids.entry, "request": ids.entry, "question": ids.entry,
        "id": ids.chat, "node": ids.chat, "turn": ids.chat, "rule": ids.chat, "token": ids.chat, "action": {"pinned": true},
        "answer": "once", "values": {}, "patch": {}, "current": "", "new": "", "name": "anna", "message": "x", "cursor": "1_1",
        "path": "note.txt", "folder": "", "since": 0, "admin": false, "query": {"search": "zebra"}, "look": {"name": "x"},
        "discard_unmerged": true, "runtime": "acp", "command": "", "variables": "", "prompt": {"text": "x"},
        "price": body_of("PUT /prices", ids), "shares": [{"level": "prompt"}], "test": body_of("POST /provider-tests", ids),
        "project": {"folder": "/", "node_id": ids.chat, "runtime": "claude", "chats": 1},
    });
    all = with(all, json!({"job": "x", "request_id": "x", "edit": "View", "graph": {}, "publish": true, "version": 1}));
    all = with(all, json!({"wish": "List", "skill": {"place": "", "path": "x"}, "to": ids.agent, "text": ""}));
    all = with(all, json!({"within": ids.chat, "words": "zebra", "parameters": [["chat", ids.chat]]}));
    if function == "start_chat" {
        all["chat"] = body_of("POST /chats", ids).unwrap();
    }
    all
}

fn server_functions() -> Vec<String> {
    let sources = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../app/src")).into_iter();
    let sources: String = sources.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
    let name = |rest: &str| {
        rest.strip_prefix("(prefix = \"/ui\", endpoint = \"").unwrap().split('"').next().unwrap().to_owned()
    };
    sources.split("#[server").skip(1).map(name).collect()
}

pub fn only_reads(route: &str) -> bool {
    route.starts_with("GET") || route.strip_prefix("POST ").is_some_and(|name| READING_FUNCTIONS.contains(&name))
}

/// The requests of the walk, each with the name of its route.
pub async fn requests(api: &Api, ids: &Ids) -> Vec<(String, RequestBuilder)> {
    let document = api.download("/openapi.json").await.json::<Value>().await.unwrap();
    let mut requests = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let route = format!("{method} {path}");
            let body = body_of(&route, ids).unwrap_or_else(|| panic!("the walk has no body for {route}"));
            for query in [
                "kind=private&group_by=chat",
                "kind=subagent&group_by=project&format=json",
                "group_by=agent",
                &format!("chat={}&tool=write_file", ids.chat),
            ] {
                let url = format!("{}?q=zebra&path=note.txt&name=x&{query}", filled(path, ids));
                let request = api.request(method.parse().unwrap(), &url);
                requests.push((route.clone(), if body.is_null() { request } else { request.json(&body) }));
            }
        }
    }
    let outside_api =
        |method, path: &str| api.http.request(method, format!("{}{path}", api.origin)).bearer_auth(&api.token);
    for function in server_functions() {
        requests.push((
            format!("POST {function}"),
            outside_api(Method::POST, &format!("/ui/{function}")).json(&arguments_of(&function, ids)),
        ));
    }
    for page in [
        "/?kind=private",
        "/?q=zebra",
        "/agents",
        "/fleet",
        "/offline",
        "/analytics",
        "/analytics?tool=write_file",
        "/settings",
        &format!("/chats/{}", ids.chat),
        &format!("/?queue={}", ids.agent),
        &format!("/chats/{}/timeline", ids.chat),
        &format!("/widget/{}", ids.agent),
        &format!("/agents/{}/run/{}", ids.agent, ids.chat),
    ] {
        requests.push((format!("GET page {page}"), outside_api(Method::GET, page)));
    }
    requests
}

/// Gives the routes whose answer holds the marker. With `reads_only`, only those that change nothing are walked.
async fn walk(api: &Api, ids: &Ids, reads_only: bool) -> BTreeSet<String> {
    let mut requests = requests(api, ids).await;
    requests.retain(|(route, _)| !reads_only || only_reads(route));
    // Removing the agent early would spare the routes after it.
    requests.sort_by_key(|(route, _)| route == "DELETE /agents/{id}" || route == "POST remove_agent");
    let mut leaks = BTreeSet::new();
    for (route, request) in requests {
        let response = request.send().await.unwrap();
        let (status, text) =
            (response.status(), format!("{:?} {}", response.headers().clone(), response.text().await.unwrap()));
        let is_misread = status == 422
            || status.is_server_error()
            || ["missing field", "invalid type"].iter().any(|it| text.contains(it));
        assert!(!is_misread, "{route} was not walked: {status} {text}");
        assert!(reads_only || !route.contains("/chats/{id}") || status == 404 || status == 401, "{route}: {status}");
        leaks.extend(text.contains(MARKER).then_some(route));
    }
    leaks
}

/// All that the socket says until it has answered about the chat.
pub async fn heard(api: &Api, ids: &Ids) -> String {
    let (mut socket, mut heard) = (api.socket().await, String::new());
    socket.send(json!({"chat": ids.chat, "after": {"epoch": 0, "number": 0}}).to_string().into()).await.unwrap();
    while !heard.contains(&ids.chat) {
        heard += socket.next().await.unwrap().unwrap().to_text().unwrap();
    }
    heard
}

pub async fn a_private_marker_never_comes_back_on(machine: Machine) {
    let app = machine.with_system().start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let agent = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({"shared": true})).await;
    let (anna, member) = (app.add_person("anna", false).await, app.add_person("boris", false).await);
    let files = [anna.upload(MARKER, MARKER).await];
    let text =
        format!("{MARKER}\n@@tool write_file {}\n@@say {MARKER}", json!({"path": "note.txt", "content": MARKER}));
    let chat = testkit::Chat::of(
        &anna.post("/chats", json!({"agent_id": agent, "text": text, "private": true, "attachments": files})).await,
    );
    anna.answer(&chat, &anna.permission_request(&chat).await, "always").await;
    anna.done(&chat).await;
    let reply = anna.entry_with(&chat, "reply", MARKER).await;
    anna.fork(&chat, &reply).await;
    let blob = anna.entries(&chat).await[0]["attachments"][0]["blob"]["id"].as_str().unwrap().to_owned();
    let ids = Ids {
        chat: chat.0.clone(),
        agent,
        entry: reply["id"].clone(),
        blob,
        upload: anna.upload(MARKER, MARKER).await,
    };

    let own = walk(&anna, &ids, true).await;
    for route in [
        "/chats",
        "/search",
        "/chats/{id}/export",
        "/chats/{id}/file",
        "/chats/{id}/blobs/{blob}",
        "/chats/{id}/entries/{entry}/raw",
        "page /?q=zebra",
        "page /analytics",
        "/usage.csv",
        "/usage/tools",
    ] {
        assert!(own.contains(&format!("GET {route}")), "the walk would not notice a leak at {route}: {own:#?}");
    }
    assert!(own.contains("POST open_chat") && heard(&anna, &ids).await.contains(MARKER));

    let anonymous = Api::new(&app.origin, String::new());
    assert_eq!(anonymous.http.get(format!("{}/socket", app.origin)).send().await.unwrap().status(), 401);
    for stranger in [&member, &app.api] {
        assert!(!heard(stranger, &ids).await.contains(MARKER));
        assert_eq!(stranger.get("/chats?kind=private").await["total"], 0);
    }
    for stranger in [&anonymous, &member, &app.api] {
        assert_eq!(walk(stranger, &ids, false).await, BTreeSet::new());
    }
    assert_eq!(anna.texts(&chat, "reply").await, [MARKER]);
}

#[tokio::test]
async fn a_private_marker_never_comes_back() {
    a_private_marker_never_comes_back_on(Machine::fresh()).await;
}
