//! Guests of a widget: what they can reach, what they are shown, and what they may spend.

use futures::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Api, Chat, Machine, TestApp,
    crew::{call, handback, handoff},
    python,
    real_agents::ScriptedModel,
    transcripts::with,
};

struct Shop {
    app: TestApp,
    model: ScriptedModel,
    anyone: Api,
    main: String,
    child: String,
}

async fn shop(machine: Machine, mode: &str, widget: Value) -> Shop {
    let app = machine.start().await;
    let model = ScriptedModel::start(&app.machine, &[]).await;
    let provider = json!({"kind": "openai", "base_url": model.url});
    let main = app.builtin_agent(provider.clone(), json!({"name": "Main"})).await;
    let child = app.builtin_agent(provider, json!({"name": "Returns"})).await;
    let outputs = if mode == "call" { json!([]) } else { json!([{"name": "return_id"}]) };
    app.publish(&main, json!([{"agent_id": child, "mode": mode, "outputs": outputs}])).await;
    app.patch(
        &format!("/agents/{main}/widget"),
        with(json!({"enabled": true, "origins": ["Shop.example.com/cart"]}), widget),
    )
    .await;
    Shop { anyone: Api::new(&app.origin, String::new()), app, model, main, child }
}

impl Shop {
    async fn start(&self, text: &str) -> Result<(Value, Chat), Value> {
        let token = self.anyone.function("guest_start", json!({"agent": self.main, "prompt": {"text": text}})).await?;
        let chat = Chat::of(&self.anyone.function("guest_open", json!({"token": token})).await?["head"]["chat"]);
        self.app.ended(&chat).await;
        Ok((token, chat))
    }

    async fn send(&self, token: &Value, text: &str) -> Result<Value, Value> {
        self.anyone.function("guest_send", json!({"token": token, "prompt": {"text": text}})).await
    }
}

#[tokio::test]
async fn a_guest_sees_replies_and_cards_of_their_own_chat_and_nothing_else() {
    let shop = shop(Machine::fresh(), "handoff", json!({})).await;
    let (app, owners) = (&shop.app, shop.app.start_chat(&shop.main, "owners-secret").await);
    let (token, chat) = shop.start(&handoff("returns", "@@say Which item?", Value::Null)).await.unwrap();

    let (mut socket, _) =
        tokio_tungstenite::connect_async(app.origin.replace("http", "ws") + "/guest-socket").await.unwrap();
    socket.send(token.as_str().unwrap().into()).await.unwrap();
    for watched in [&owners, &chat] {
        socket.send(json!({"chat": watched.0, "after": {"epoch": 0, "number": 0}}).to_string().into()).await.unwrap();
    }
    let back = handback(
        "@@think hidden-\n@@think thought\n@@slow 20 20\n@@say all-\n@@say done",
        json!({"return_id": "R-42"}),
    );
    shop.send(&token, &back).await.unwrap();
    let mut heard = String::new();
    while !heard.contains("all-done") {
        heard += socket.next().await.unwrap().unwrap().to_text().unwrap();
    }
    app.done(&chat).await;
    heard += &shop.anyone.function("guest_open", json!({"token": token})).await.unwrap().to_string();
    assert!(heard.contains(r#""from":"Returns""#) && heard.contains("Which item?"));
    let folder = app.machine.path("").display().to_string();
    let all = app.lines(&chat).await.concat();
    assert!(all.contains("hidden-thought") && all.contains("return_id = R-42"), "{all}");
    for secret in
        ["owners-secret", "hidden-thought", "Thinking", r#""Tool""#, r#""variables":{"r"#, "model-a", "List", &folder]
    {
        assert!(!heard.contains(secret), "{secret} in {heard}");
    }

    let as_account = Api::new(&app.origin, token.as_str().unwrap().to_owned());
    assert_eq!(as_account.outcome(Method::GET, &chat.to_string(), Value::Null).await.0, 401);
    assert_eq!(shop.send(&json!(app.token), "x").await, Err(json!("NotFound")));
    assert_eq!([&app.get("/chats").await["total"], &app.get("/chats?kind=guest").await["total"]], [1, 1]);
    let entry = app.entries(&chat).await[0]["id"].take();
    for (action, body) in [
        ("prompts", json!({"text": "x"})),
        ("fork", json!({"entry_id": entry})),
        ("pass", json!({"agent_id": shop.child})),
    ] {
        assert_eq!(app.outcome(Method::POST, &format!("{chat}/{action}"), body).await.0, 403, "{action}");
    }
    app.delete(&chat.to_string()).await;
    assert_eq!(shop.send(&token, "x").await, Err(json!("NotFound")));
}

#[tokio::test]
async fn a_guest_has_only_the_ticked_tools_and_is_never_asked() {
    let shop = shop(Machine::fresh(), "call", json!({})).await;
    let command = python("mcp_server.py");
    let server = json!({"command": command[0], "args": command[1..]});
    let servers = json!({"open": with(server.clone(), json!({"guest_tools": ["shout"]})), "shut": with(server.clone(), json!({"guest_tools": ["other"]})), "own": server});
    shop.app.machine.write("project/AGENTS.md", "projects-secret");
    for agent in [&shop.main, &shop.child] {
        shop.app.patch(&format!("/agents/{agent}"), json!({"mcp_servers": servers})).await;
        shop.app.save_skill(agent, "deploy", "---\ndescription: skills-secret\n---\nskills-secret").await;
    }
    let shout = format!("@@tool shout {}", json!({"text": "hello"}));
    let (_, chat) = shop.start(&format!("/deploy\n{}", call("returns", &shout))).await.unwrap();
    assert_eq!(shop.app.outline(&chat).await, ["prompt", "tool", "agent: ok"]);
    let served = shop.model.served();
    let tools = |request: &Value| {
        request["tools"].as_array().unwrap().iter().map(|it| it["function"]["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(tools(&served[0]), ["write_todos", "mcp__open__shout", "mcp__crew__call_returns"]);
    assert_eq!(tools(&served[1]), ["write_todos", "mcp__open__shout"]);
    let told = json!(served).to_string();
    assert!(
        told.contains("HELLO")
            && !told.contains("-secret")
            && !told.contains(shop.app.machine.path("").to_str().unwrap())
    );
}

pub async fn guests_keep_to_the_rates_and_the_budget_on(machine: Machine) {
    let limits = json!({"messages_per_minute": 2, "daily_budget": {"tokens": 6000}});
    let shop = shop(machine, "call", limits).await;
    let (token, chat) = shop.start("one").await.unwrap();
    assert_eq!(shop.send(&token, &"я".repeat(4001)).await, Err(json!("LongGuestPrompt")));
    shop.send(&token, "@@slow 3000 100").await.unwrap();
    shop.app.entry_with(&chat, "reply", "chunk0").await;
    assert_eq!(shop.send(&token, "meanwhile").await, Err(json!("Busy")));
    shop.anyone.function("guest_stop", json!({"token": token})).await.unwrap();
    shop.app.ended(&chat).await;
    assert_eq!(shop.send(&token, "three").await, Err(json!("SlowDown")));

    // A Call counts, and deleting a chat gives nothing back.
    let path = format!("/agents/{}/widget", shop.main);
    let (second, other) = shop.start(&call("returns", "@@say x")).await.unwrap();
    shop.app.delete(&chat.to_string()).await;
    let stopped_call = shop.app.get(&path).await["spent_today"]["tokens"].as_i64().unwrap() - 4 * 1250;
    assert!((50..1000).contains(&stopped_call), "{stopped_call}");
    shop.send(&second, "more").await.unwrap();
    shop.app.ended(&other).await;
    assert_eq!(shop.start("late").await, Err(json!("Unavailable")));
    shop.app.patch(&path, json!({"daily_budget": {}, "new_guests_per_hour": 3})).await;
    assert!(shop.start("third").await.is_ok());
    assert_eq!(shop.start("fourth").await, Err(json!("Unavailable")));
}

#[tokio::test]
async fn guests_keep_to_the_rates_and_the_budget() {
    guests_keep_to_the_rates_and_the_budget_on(Machine::fresh()).await;
}

#[tokio::test]
async fn only_a_published_graph_of_built_in_agents_is_embedded_and_only_in_listed_sites() {
    let shop = shop(Machine::fresh(), "handoff", json!({})).await;
    let (app, on) = (&shop.app, json!({"enabled": true, "origins": ["https://a.example"]}));
    let framing = async |agent: &str| {
        let headers = app.http.get(format!("{}/widget/{agent}", app.origin)).send().await.unwrap().headers().clone();
        headers["content-security-policy"].to_str().unwrap().split("frame-ancestors ").nth(1).unwrap().to_owned()
    };
    assert_eq!([framing(&shop.main).await, framing(&shop.child).await], ["https://shop.example.com", "'none'"]);
    let refusal = async |agent: &str| app.outcome(Method::PATCH, &format!("/agents/{agent}/widget"), on.clone()).await;
    assert_eq!(refusal(&shop.child).await, (409, "publish the agent first".into()));

    let (token, _) = shop.start("hello").await.unwrap();
    app.publish(&shop.child, json!([{"agent_id": app.fake_agent(json!({})).await, "mode": "call"}])).await;
    assert!(refusal(&shop.main).await.1.contains("\"Fake\" is not one"));
    assert_eq!(shop.start("hello").await, Err(json!("Unavailable")));
    app.patch(&format!("/agents/{}/widget", shop.main), json!({"enabled": false})).await;
    assert_eq!(shop.send(&token, "x").await, Err(json!("NotFound")));
    // Its sites can still frame the page that says so.
    assert_eq!(framing(&shop.main).await, "https://shop.example.com");
}

#[tokio::test]
async fn a_first_message_whose_answer_was_lost_begins_one_chat() {
    let shop = shop(Machine::fresh(), "handoff", json!({})).await;
    let begin = async |text: &str, request: &str| {
        let first = json!({"agent": shop.main, "prompt": {"text": text, "request_id": request}});
        let token = shop.anyone.function("guest_start", first).await.unwrap();
        let chat =
            Chat::of(&shop.anyone.function("guest_open", json!({"token": token})).await.unwrap()["head"]["chat"]);
        shop.app.ended(&chat).await;
        (token, chat)
    };
    let request = "1798890460000-736450918273645";
    let (_, chat) = begin("hello", request).await;
    let (token, again) = begin("hello", request).await;
    assert_eq!(again, chat);
    assert_eq!(shop.model.served().len(), 1);

    // Neither an id that two guests may both choose, nor one whose chat has gone on, opens that chat.
    assert_ne!(begin("hello", "1").await.1, begin("hello", "1").await.1);
    shop.send(&token, "my address").await.unwrap();
    assert_ne!(begin("hello", request).await.1, chat);
}
