//! Sign-in links, the sign-in page, and accounts that are disabled for a while.

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{Machine, RemoteNode};

use crate::access::{cookie, header, page, submit};

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

#[tokio::test]
async fn a_preview_does_not_spend_a_sign_in_link() {
    let app = Machine::fresh().start().await;
    let link = app.machine.output(&["login-link"]).await;
    for _ in 0..2 {
        assert_eq!(cookie(&app.http.get(&link).send().await.unwrap()), "");
    }
    let session = cookie(&app.click_link(&link).await);
    assert_eq!(page(&app, "/settings", &session).await.status(), 200);
    assert_eq!(header(&app.click_link(&link).await, "location"), "/login?problem=link");
    assert_eq!(header(&app.http.get(&link).send().await.unwrap(), "location"), "/login?problem=link");
}

#[tokio::test]
async fn signing_in_keeps_the_name_and_the_page_and_names_the_browser() {
    let app = Machine::fresh().start().await;
    let anna = app.add_person("anna", false).await;
    let asked = page(&app, "/settings?a=b", "").await;
    assert_eq!(header(&asked, "location"), "/login?next=%2Fsettings%3Fa%3Db");
    let wrong = [("name", "anna"), ("password", "wrong"), ("next", "/settings?a=b")];
    let again = submit(&app, "/auth/password", "", &wrong).await;
    let form = page(&app, header(&again, "location"), &cookie(&again)).await.text().await.unwrap();
    assert!(form.contains(r#"value="anna""#) && form.contains(r#"value="/settings?a=b""#), "{form}");

    for (next, reached) in [("/settings?a=b", "/settings?a=b"), ("//example.invalid", "/"), ("/\\example.invalid", "/")]
    {
        let request = app.http.post(format!("{}/auth/password", app.origin)).header("user-agent", FIREFOX);
        let fields = [("name", "anna"), ("password", "a long password"), ("next", next)];
        assert_eq!(header(&request.form(&fields).send().await.unwrap(), "location"), reached);
    }
    let last = anna.list("/sign-ins").await.pop().unwrap();
    assert_eq!((&last["method"], &last["browser"]), (&json!("password"), &json!("Firefox · Linux")));
}

#[tokio::test]
async fn enabling_an_account_brings_back_its_tokens_and_machines() {
    let app = Machine::fresh().start().await;
    let anna = app.add_person("anna", false).await;
    let mut node = RemoteNode::join(Machine::fresh(), &anna, &app.origin).await;
    app.patch("/users/anna", json!({"disabled": true})).await;
    assert_eq!(anna.call(Method::GET, "/chats", Value::Null).await.0, 401);
    node.kill().await;
    node.start_until_it_logs("disabled").await;

    app.patch("/users/anna", json!({"disabled": false})).await;
    assert_eq!(anna.call(Method::GET, "/chats", Value::Null).await.0, 200);
    node.until_online(&anna, true).await;
}
