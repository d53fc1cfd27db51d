//! Accounts, invitations, single sign-on and sharing.

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{Api, Chat, Machine, RemoteNode, TestApp, transcripts::claude};

use crate::access::{cookie, follow_link, header, page, submit};

async fn titles(api: &Api) -> Vec<String> {
    let mut titles: Vec<_> =
        api.list("/chats").await.iter().map(|chat| chat["title"].as_str().unwrap().to_owned()).collect();
    titles.sort();
    titles
}

pub async fn a_share_shows_only_what_starts_afterwards_on(machine: Machine) {
    machine.write(&claude::path("s"), claude::turn(0, "in a terminal", "yes"));
    let app = machine.with_system().start().await;
    let agent = app.fake_agent(json!({"instructions": "for the owner's eyes"})).await;
    let earlier = app.start_chat(&agent, "say earlier").await;
    app.done(&earlier).await;
    let (anna, boris) = (app.add_person("anna", false).await, app.add_person("boris", true).await);
    let share = async |agent: &str, items: Value| {
        app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": items})).await
    };
    share(&agent, json!([{"user": "Anna", "level": "prompt"}, {"level": "read"}])).await;
    share(app.chat_of_session("main", "s").await["agent_id"].as_str().unwrap(), json!([{"level": "read"}])).await;
    let later = app.start_chat(&agent, "say later").await;
    app.done(&later).await;
    app.fork(&earlier, &app.entry_with(&earlier, "reply", "earlier").await).await;
    assert_eq!(
        (titles(&anna).await, titles(&boris).await),
        (vec!["say later".to_owned()], vec!["say later".to_owned()])
    );
    assert!(
        boris.list("/search?q=earlier").await.is_empty()
            && !json!(anna.list("/agents").await).to_string().contains("eyes")
    );

    anna.turn(&later, "say hers").await;
    let prompts = app.entries(&later).await.into_iter().filter(|entry| entry["kind"] == "prompt");
    assert!(prompts.map(|prompt| prompt["sender"].clone()).eq(["owner", "anna"]));
    let hers = Chat::of(&anna.post("/chats", json!({"agent_id": agent, "text": "say own"})).await);
    assert_eq!(app.done(&hers).await["owner"], "anna");
    let (text, elsewhere) = (json!({"text": "x"}), json!({"agent_id": agent, "text": "x", "folder": "~"}));
    for (api, method, path, body) in [
        (&boris, Method::POST, format!("{later}/prompts"), text.clone()),
        (&boris, Method::PATCH, later.to_string(), json!({"title": "x"})),
        (&boris, Method::GET, format!("{later}/files"), Value::Null),
        (&anna, Method::DELETE, later.to_string(), Value::Null),
        (&anna, Method::PATCH, later.to_string(), json!({"shared": true})),
        (&anna, Method::PATCH, format!("/agents/{agent}"), json!({"name": "x"})),
        (&anna, Method::PUT, format!("/agents/{agent}/shares"), json!({"items": []})),
        (&anna, Method::POST, "/chats".to_owned(), elsewhere),
    ] {
        assert_eq!(api.call(method.clone(), &path, body).await.0, 403, "{method} {path}");
    }

    app.patch(&earlier.to_string(), json!({"shared": true})).await;
    assert_eq!(titles(&boris).await, ["say earlier", "say later", "say own"]);
    assert_eq!(titles(&app.add_person("vera", false).await).await, ["say earlier"], "only what was shared by name");
    anna.prompt(&hers, "run ls\ngate never").await;
    anna.answer(&hers, &anna.permission_request(&hers).await, "always").await;
    anna.prompt(&hers, "say queued").await;
    share(&agent, json!([])).await;
    app.done(&hers).await;
    assert!(!app.machine.read("project/prompts.log").contains("queued"));
    assert_eq!(app.get(&format!("/agents/{agent}")).await["rules"], json!([]));
    assert_eq!((titles(&anna).await, titles(&boris).await.len()), (vec!["say own".to_owned()], 0));
    assert_eq!(anna.call(Method::POST, &format!("{hers}/prompts"), text).await.0, 403);
}

#[tokio::test]
async fn a_share_shows_only_what_starts_afterwards() {
    a_share_shows_only_what_starts_afterwards_on(Machine::fresh()).await;
}

#[tokio::test]
async fn an_invitation_makes_one_new_account_and_an_admin_can_only_shut_it() {
    let app = Machine::fresh().start().await;
    let key = app.post("/invitations", json!({})).await["key"].clone();
    let accept = async |name| {
        submit(
            &app,
            "/auth/invitation",
            "",
            &[("token", key.as_str().unwrap()), ("name", name), ("password", "long enough")],
        )
        .await
    };
    assert!(header(&accept(" Owner").await, "location").ends_with("problem=taken"));
    let session = cookie(&accept("anna").await);
    assert!(header(&accept("again").await, "location").ends_with("problem=link"));
    let anna = Api::new(&app.origin, app.machine.output(&["token", "create", "--user", "anna"]).await);
    assert_eq!(anna.call(Method::POST, "/invitations", json!({"admin": true})).await.0, 403);

    let link = anna.post("/phone-links", Value::Null).await;
    let phone = cookie(&app.click_link(link["url"].as_str().unwrap()).await);
    assert_eq!(link["address_fault"], "loopback");
    assert_eq!(
        submit(&app, "/forms/first-password", &phone, &[("password", "without the old one")]).await.status(),
        401
    );
    anna.delete(&format!("/sign-ins/{}", anna.list("/sign-ins").await[1]["id"].as_str().unwrap())).await;
    assert_eq!([page(&app, "/", &phone).await.status(), page(&app, "/", &session).await.status()], [303, 200]);

    let node = RemoteNode::join(Machine::fresh(), &anna, &app.origin).await;
    let agent = node.fake_agent(&anna).await;
    assert_eq!(app.call(Method::POST, "/chats", json!({"agent_id": agent, "text": "x"})).await.0, 404);
    assert_eq!(
        app.call(Method::POST, "/agents", json!({"name": "x", "runtime": "claude", "node_id": node.id})).await.0,
        404
    );
    assert_eq!(app.call(Method::PATCH, "/users/anna", json!({"password": "the admin's"})).await.0, 422);
    assert_eq!(
        app.add_person("boris", true).await.call(Method::PATCH, "/users/owner", json!({"disabled": true})).await.0,
        400
    );
    app.patch("/users/anna", json!({"disabled": true})).await;
    assert_eq!(
        (anna.call(Method::GET, "/chats", Value::Null).await.0, page(&app, "/", &session).await.status().as_u16()),
        (401, 303)
    );
    let refused = submit(&app, "/auth/password", "", &[("name", "anna"), ("password", "long enough")]).await;
    assert!(!cookie(&refused).contains("session"));
    node.until_online(&app, false).await;
}

/// Gives where the hub sends the browser at the end, and the session that it sets.
async fn through_provider(app: &TestApp, query: &str, session: &str, claims: Value) -> (String, String) {
    let begin = app.http.get(format!("{}/auth/oidc{query}", app.origin)).header("cookie", session);
    let begun = begin.header("referer", format!("{}/settings", app.origin)).send().await.unwrap();
    let provider =
        app.http.get(header(&begun, "location")).query(&[("claims", claims.to_string())]).send().await.unwrap();
    let callback = || app.http.get(header(&provider, "location"));
    let in_other_browser = callback().send().await.unwrap();
    assert_eq!(header(&in_other_browser, "location"), "/login?problem=provider");
    let ended = callback().header("cookie", format!("{}; {session}", cookie(&begun))).send().await.unwrap();
    (header(&ended, "location").to_owned(), cookie(&ended))
}

#[tokio::test]
async fn single_sign_on_needs_an_invitation_and_never_matches_by_name() {
    let mut machine = Machine::fresh();
    let (_provider, issuer) = machine.serve_tool("oidc_provider.py", &[]).await;
    for (name, value) in [("ISSUER", issuer.as_str()), ("CLIENT_ID", "hub"), ("CLIENT_SECRET", "se+cret")] {
        machine.set(&format!("MULTIAGENT_OIDC_{name}"), value);
    }
    let app = machine.start().await;
    let impostor = json!({"sub": "7", "preferred_username": "Owner"});
    assert_eq!(through_provider(&app, "", "", impostor.clone()).await.0, "/login?problem=stranger");
    let invited = format!("?token={}", app.post("/invitations", json!({})).await["key"].as_str().unwrap());
    for wrong in [json!({"aud": "other"}), json!({"iss": "http://other"}), json!({"nonce": "old"}), json!({"exp": 1})] {
        assert_eq!(through_provider(&app, &invited, "", wrong.clone()).await.0, "/login?problem=provider", "{wrong}");
    }
    let name_of = async |session: &str| {
        let text = page(&app, "/settings", session).await.text().await.unwrap();
        text.split("Account: ").nth(1).unwrap().split('<').next().unwrap().to_owned()
    };
    assert_eq!(name_of(&through_provider(&app, &invited, "", impostor.clone()).await.1).await, "owner-2");
    assert_eq!(name_of(&through_provider(&app, "", "", impostor).await.1).await, "owner-2");

    assert_eq!(
        through_provider(&app, "?link=true", &follow_link(&app).await, json!({"sub": "8"})).await.0,
        "/settings"
    );
    assert_eq!(name_of(&through_provider(&app, "", "", json!({"sub": "8"})).await.1).await, "owner");
}
