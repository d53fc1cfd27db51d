//! Who gets in, and what they see.

mod legs;
mod random;
mod team;

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use futures::StreamExt;
use reqwest::{Method, Response};
use serde_json::{Value, json};
use testkit::{Api, Chat, Machine, TestApp, transcripts::claude};
use tokio::io::AsyncWriteExt;

pub fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

pub fn cookie(response: &Response) -> String {
    header(response, "set-cookie").split(';').next().unwrap().to_owned()
}

pub async fn follow_link(app: &TestApp) -> String {
    cookie(&app.click_link(&app.machine.output(&["login-link"]).await).await)
}

pub async fn submit(app: &TestApp, path: &str, cookie: &str, fields: &[(&str, &str)]) -> Response {
    let request = app.http.post(format!("{}{path}", app.origin)).header("origin", &app.origin).header("cookie", cookie);
    request.form(fields).send().await.unwrap()
}

pub async fn page(app: &TestApp, path: &str, cookie: &str) -> Response {
    app.http.get(format!("{}{path}", app.origin)).header("cookie", cookie).send().await.unwrap()
}

/// Every operation of the OpenAPI document, with its path's parameters filled in.
async fn operations(app: &TestApp, id: impl Fn(&str) -> String) -> Vec<(Method, String)> {
    let document = page(app, "/api/v1/openapi.json", "").await.json::<Value>().await.unwrap();
    let mut operations = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let filled: Vec<_> =
            path.split('/').map(|part| if part.starts_with('{') { id(path) } else { part.to_owned() }).collect();
        operations.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| (method.to_uppercase().parse().unwrap(), filled.join("/"))),
        );
    }
    for reference in document.to_string().split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "the document lacks {name}");
    }
    assert!(operations.len() > 20);
    operations
}

#[tokio::test]
async fn nothing_is_served_without_a_sign_in() {
    let app = Machine::fresh().start().await;
    let stranger = Api::new(&app.origin, "ma_wrong".into());
    for (method, path) in operations(&app, |_| "1".into()).await {
        let response = stranger.request(method, &path).send().await.unwrap();
        assert_eq!(
            (response.status().as_u16(), header(&response, "content-type")),
            (401, "application/problem+json"),
            "{path}"
        );
    }
    for path in ["/", "/new", "/agents", "/settings", "/welcome", "/chats/1"] {
        assert!(header(&page(&app, path, "").await, "location").starts_with("/login"), "{path}");
    }
    assert_eq!(page(&app, "/socket", "").await.status(), 401);
    assert_eq!(submit(&app, "/ui/list", "", &[]).await.status(), 401);
    assert_eq!(page(&app, "/healthz", "").await.status(), 200);
    assert_eq!(app.machine.path("data").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn a_link_works_once_and_then_the_password_does() {
    let app = Machine::fresh().start().await;
    let link = app.machine.output(&["login-link"]).await;
    let first = app.click_link(&link).await;
    assert!(
        header(&first, "location") == "/welcome" && header(&first, "set-cookie").contains("HttpOnly; SameSite=Lax")
    );
    let second = app.click_link(&link).await;
    assert_eq!((header(&second, "location"), header(&second, "set-cookie")), ("/login?problem=link", ""));

    let sign_in =
        async |password| submit(&app, "/auth/password", "", &[("name", " Owner"), ("password", password)]).await;
    assert!(!cookie(&sign_in("").await).contains("session"));
    let (session, elsewhere) = (cookie(&first), follow_link(&app).await);
    assert_eq!(submit(&app, "/forms/first-password", &session, &[("password", "short")]).await.status(), 400);
    assert_eq!(submit(&app, "/forms/first-password", &session, &[("password", "correct horse")]).await.status(), 303);
    assert_eq!(page(&app, "/", &elsewhere).await.status(), 303, "a new password signs other browsers out");

    let by_password = cookie(&sign_in("correct horse").await);
    assert_eq!(page(&app, "/", &by_password).await.status(), 200);
    assert_eq!(
        submit(&app, "/forms/first-password", &by_password, &[("password", "without the old one")]).await.status(),
        401
    );
    submit(&app, "/forms/sign-out", &by_password, &[]).await;
    assert_eq!(page(&app, "/", &by_password).await.status(), 303);

    for _ in 0..10 {
        sign_in("a guess").await;
    }
    assert_eq!(header(&sign_in("correct horse").await, "location"), "/login?problem=attempts");
}

#[tokio::test]
async fn other_hosts_and_origins_are_refused() {
    let app = Machine::fresh().start().await;
    let session = follow_link(&app).await;
    let status = async |headers: &[(&str, &str)]| {
        let request = app
            .http
            .post(format!("{}/api/v1/tokens", app.origin))
            .json(&json!({"name": "t"}))
            .header("cookie", &session);
        headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value))
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(status(&[("origin", &app.origin)]).await, 200);
    assert_eq!(status(&[]).await, 403);
    for origin in ["http://evil.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(&[("origin", origin)]).await, 403, "{origin}");
    }
    assert_eq!(status(&[("host", "evil.example"), ("origin", "http://evil.example")]).await, 403);
    let socket =
        app.http.get(format!("{}/socket", app.origin)).header("cookie", &session).header("upgrade", "websocket");
    assert_eq!(socket.header("origin", "http://evil.example").send().await.unwrap().status(), 403);

    let policy = header(&page(&app, "/", &session).await, "content-security-policy").to_owned();
    assert!(
        policy.starts_with("default-src 'none'") && policy.contains("'nonce-") && !policy.contains("'unsafe-"),
        "{policy}"
    );
}

#[tokio::test]
async fn another_account_sees_nothing_even_as_an_admin() {
    let machine = Machine::fresh();
    machine.write(&claude::path("s"), claude::turn(0, "secret-marker", "secret-marker"));
    let app = machine.start().await;
    let mut add = app
        .machine
        .multiagent(&["user", "add", "second", "--admin", "--password-stdin"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    add.stdin.take().unwrap().write_all(b"second password\r\n").await.unwrap();
    assert!(add.wait().await.unwrap().success());
    let other = Api::new(&app.origin, app.machine.output(&["token", "create", "--user", "second"]).await);
    let chat = app.chat_of_session("main", "s").await;

    let id =
        |path: &str| chat[if path.starts_with("/agents") { "agent_id" } else { "id" }].as_str().unwrap().to_owned();
    for (method, path) in
        operations(&app, id).await.into_iter().filter(|(method, path)| method == Method::GET || path.ends_with("stop"))
    {
        let (status, body) = other.call(method, &format!("{path}?q=marker&group_by=chat"), Value::Null).await;
        assert_eq!(status == 404, path.matches('/').count() > 1 && path != "/usage/tools", "{path}");
        assert!(
            ["marker", "shop", chat["id"].as_str().unwrap()].iter().all(|secret| !body.to_string().contains(secret)),
            "{path}: {body}"
        );
    }
    assert_eq!(other.call(Method::POST, &format!("{}/prompts", Chat::of(&chat)), json!({"text": "x"})).await.0, 404);
    assert_eq!(other.call(Method::POST, "/chats", json!({"agent_id": chat["agent_id"], "text": "x"})).await.0, 404);
    assert_eq!(other.call(Method::POST, "/agents", json!({"name": "x", "runtime": "claude"})).await.0, 404);
    let session =
        cookie(&submit(&app, "/auth/password", "", &[("name", "second"), ("password", "second password")]).await);
    assert_eq!(page(&app, &Chat::of(&chat).to_string(), &session).await.status(), 404);
}

#[tokio::test]
async fn a_revoked_token_loses_its_open_socket() {
    let app = Machine::fresh().start().await;
    let script = Api::new(
        &app.origin,
        app.post("/tokens", json!({"name": "script"})).await["token"].as_str().unwrap().to_owned(),
    );
    let mut socket = script.socket().await;
    let token = app.list("/tokens").await.into_iter().find(|token| token["name"] == "script").unwrap();
    app.ok(Method::DELETE, &format!("/tokens/{}", token["id"].as_str().unwrap()), Value::Null).await;
    assert_eq!(script.call(Method::GET, "/chats", Value::Null).await.0, 401);
    let closed = async { while let Some(Ok(_)) = socket.next().await {} };
    assert!(tokio::time::timeout(std::time::Duration::from_secs(60), closed).await.is_ok());
}

#[tokio::test]
async fn a_second_hub_on_one_data_folder_is_refused() {
    let app = Machine::fresh().start().await;
    let second = app.machine.multiagent(&["index"]).output().await.unwrap();
    assert!(
        !second.status.success() && String::from_utf8_lossy(&second.stderr).contains("another multiagent is using")
    );
}
