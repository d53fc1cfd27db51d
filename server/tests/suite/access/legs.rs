//! Who sees which part of a chat that has had several agents, or whose owner has lost a share.

use futures::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Api, Chat, Machine,
    crew::{call, handback, handoff},
    real_agents::{self, usage},
};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::team::{Team, begin, markers_found, markers_in, output_of, share, thinking};

/// By every route. `entries` are those of the whole chat.
async fn found(person: &Api, chat: &Chat, entries: &[Value]) -> Vec<String> {
    markers_found(person, chat, entries, |_| true).await.into_iter().collect()
}

/// All that a socket is sent, up to the push that holds the text.
async fn pushes_until(socket: &mut WebSocketStream<MaybeTlsStream<TcpStream>>, text: &str) -> String {
    let mut pushed = String::new();
    while !pushed.contains(text) {
        pushed += socket.next().await.unwrap().unwrap().to_text().unwrap();
    }
    pushed
}

#[tokio::test]
async fn the_owner_of_the_next_agent_sees_the_recap_and_their_own_leg() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, .. } = &team;
    let first = team.owners_agent("First").await;
    let hers = team.annas_agent("Hers").await;
    share(anna, &hers, &["owner"]).await;
    let chat = begin(app, json!({"agent_id": first, "text": format!("zebracrossed.\n{}", thinking("before"))})).await;
    app.patch(&chat.to_string(), json!({"title": "zebratitle."})).await;
    app.post(&format!("{chat}/pass"), json!({"agent_id": hers})).await;
    app.turn(&chat, &thinking("hers")).await;
    assert_eq!(found(anna, &chat, &app.entries(&chat).await).await, ["crossed", "hers"]);
    assert_eq!(anna.get(&chat.to_string()).await["usage"], usage(1));
    assert_eq!(anna.call(Method::PATCH, &chat.to_string(), json!({"title": "Hers now"})).await.0, 400);

    app.post(&format!("{chat}/pass"), json!({"agent_id": first})).await;
    let when_left = anna.get(&chat.to_string()).await["updated_at"].take();
    let newer = begin(anna, json!({"agent_id": hers, "text": "Newer."})).await;
    let file = app.upload("note.txt", "zebrafile.").await;
    let tool = "@@tool list_dir {}";
    app.post(
        &format!("{chat}/prompts"),
        json!({"text": format!("{}\n{tool}", thinking("after")), "attachments": [file]}),
    )
    .await;
    app.done(&chat).await;
    let entries = app.entries(&chat).await;
    assert_eq!(found(anna, &chat, &entries).await, ["crossed", "hers"]);
    assert_eq!(found(app, &chat, &entries).await, ["after", "before", "crossed", "file", "hers", "title"]);
    for hidden in ["zebrabefore", "zebraafter", "zebratitle"] {
        assert!(anna.list(&format!("/search?q={hidden}")).await.is_empty(), "{hidden}");
    }
    assert!(anna.list("/usage/tools").await.is_empty());
    assert_eq!(anna.list("/projects").await, [json!(team.annas_node.machine.path("project"))]);
    let seen = anna.get(&chat.to_string()).await;
    assert_eq!([&seen["agent_id"], &seen["partial"]], [&json!(hers), &json!(true)]);
    assert_eq!(seen["updated_at"], when_left);
    assert_eq!(anna.list("/chats").await[0]["id"], newer.0);

    share(app, &first, &["anna"]).await;
    assert_eq!(anna.call(Method::POST, &format!("{chat}/prompts"), json!({"text": "x"})).await.0, 403);
    assert_eq!(anna.download(&format!("{chat}/files")).await.status(), 403);
}

#[tokio::test]
async fn a_fork_at_a_sub_agents_reply_shows_and_tells_it_nothing_new() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, model, .. } = &team;
    let main = team.owners_agent("Main").await;
    let hers = team.annas_agent("Hers").await;
    share(anna, &hers, &["owner"]).await;
    app.publish(&main, json!([{"agent_id": hers, "mode": "handoff"}])).await;
    let chat = begin(app, json!({"agent_id": main, "text": "zebraearlier."})).await;
    let file = app.upload("note.txt", "zebrafile.").await;
    let text = format!("zebracrossed.\n{}", handoff("hers", "@@say Which item?", Value::Null));
    app.post(&format!("{chat}/prompts"), json!({"text": text, "attachments": [file]})).await;
    app.done(&chat).await;

    let fork = app.fork(&chat, &app.entry_with(&chat, "reply", "Which item?").await).await;
    app.turn(&fork, "zebraforked.").await;
    assert_eq!(Vec::from_iter(markers_in(&model.last())), ["crossed", "forked"]);
    assert_eq!(found(anna, &fork, &app.entries(&fork).await).await, ["crossed", "forked"]);
    assert_eq!(anna.outline(&chat).await, ["handoff", "subagent: Which item?"]);

    // The middle of a turn cannot be copied from a session, so this agent is told a recap.
    let fork = app.fork(&chat, &app.entry_where(&chat, |entry| entry["kind"] == "handoff").await).await;
    app.turn(&fork, "zebraforked.").await;
    assert_eq!(Vec::from_iter(markers_in(&model.last())), ["crossed", "forked"]);
}

#[tokio::test]
async fn a_sub_agents_history_holds_nothing_from_before_the_pass() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, model, .. } = &team;
    let first = team.owners_agent("First").await;
    let hers = team.annas_agent("Hers").await;
    let helper = team.annas_agent("Helper").await;
    share(anna, &hers, &["owner"]).await;
    share(anna, &helper, &["owner"]).await;
    anna.publish(&hers, json!([{"agent_id": helper, "mode": "handoff", "history": 100}])).await;
    let chat = begin(app, json!({"agent_id": first, "text": "zebrabefore."})).await;
    app.post(&format!("{chat}/pass"), json!({"agent_id": hers})).await;
    app.turn(&chat, "zebraafter.").await;
    app.turn(&chat, &handoff("helper", "@@say here", Value::Null)).await;
    assert_eq!(Vec::from_iter(markers_in(&model.last())), ["after"]);
}

async fn spend_stays_with_the_agent_that_spent_it_on(machine: Machine) {
    let team = Team::start(machine).await;
    let Team { app, anna, .. } = &team;
    let owners = team.owners_agent("Owners").await;
    let hers = team.annas_agent("Hers").await;
    share(app, &owners, &["anna"]).await;
    anna.publish(&hers, json!([{"agent_id": owners, "mode": "handoff"}])).await;
    for private in [false, true] {
        let chat = begin(anna, json!({"agent_id": owners, "text": "hello", "private": private})).await;
        let before = output_of(app, &owners).await;
        anna.post(&format!("{chat}/pass"), json!({"agent_id": hers})).await;
        anna.turn(&chat, "on her own").await;
        assert_eq!(output_of(app, &owners).await, before);
        anna.turn(&chat, &handoff("owners", "@@say as a sub-agent", Value::Null)).await;
        assert_eq!(output_of(app, &owners).await, before + 50);
    }
    let report = app.get("/usage?group_by=project").await;
    assert_eq!([&report["total"]["usage"], &report["others_private"]["usage"]], [&usage(2), &usage(2)]);
    assert!(!report.to_string().contains(team.annas_node.machine.path("project").to_str().unwrap()));
    let listed = app.list(&format!("/chats?agent={owners}")).await;
    assert_eq!(listed.iter().map(|chat| &chat["usage"]).collect::<Vec<_>>(), [&usage(2)]);
}

#[tokio::test]
async fn spend_stays_with_the_agent_that_spent_it() {
    spend_stays_with_the_agent_that_spent_it_on(Machine::fresh()).await;
}

#[tokio::test]
async fn spend_stays_with_the_agent_that_spent_it_on_postgres() {
    spend_stays_with_the_agent_that_spent_it_on(Machine::on_postgres()).await;
}

async fn a_share_that_ends_leaves_what_was_there_on(machine: Machine) {
    let team = Team::start(machine).await;
    let Team { app, anna, model, .. } = &team;
    let owners = team.owners_agent("Owners").await;
    let hers = team.annas_agent("Hers").await;
    share(app, &owners, &["anna"]).await;
    let chat = begin(anna, json!({"agent_id": owners, "text": thinking("old")})).await;
    anna.prompt(&chat, "@@slow 3000 100").await;
    anna.entry_with(&chat, "reply", "chunk0").await;
    let mut socket = anna.socket().await;
    socket.send(json!({"chat": chat.0, "after": {"epoch": 0, "number": 0}}).to_string().into()).await.unwrap();

    share(app, &owners, &[]).await;
    app.done(&chat).await;
    let kept = anna.lines(&chat).await;
    assert_eq!(kept, app.lines(&chat).await, "her own turn is hers to its end");
    let before = anna.get(&chat.to_string()).await;
    let later = begin(anna, json!({"agent_id": hers, "text": "Later."})).await;
    let spent = anna.get("/usage").await["total"].take();
    app.turn(&chat, &format!("zebranew.\n{}\n@@slow 5 20", thinking("newer"))).await;
    app.prompt(&chat, "zebrafailed.\n@@fail 401").await;
    app.ended(&chat).await;
    let renaming = json!({"title": "zebratitle."});
    assert_eq!(app.call(Method::PATCH, &chat.to_string(), renaming).await.0, 400);
    app.ok(Method::PUT, &format!("{chat}/labels/zebralabel"), Value::Null).await;
    assert_eq!(app.get(&chat.to_string()).await["labels"][0]["name"], "zebralabel");
    let sees_no_label = async || {
        for path in [chat.to_string(), "/chats".into(), "/usage?group_by=label".into()] {
            assert!(!anna.get(&path).await.to_string().contains("zebralabel"), "{path}");
        }
        assert_eq!(anna.get("/usage?label=zebralabel").await["total"]["usage"], usage(0));
    };
    sees_no_label().await;
    assert_eq!(anna.lines(&chat).await, kept);
    assert_eq!(found(anna, &chat, &app.entries(&chat).await).await, ["old"]);
    let seen = anna.get(&chat.to_string()).await;
    assert_eq!([&seen["status"], &seen["unread"], &seen["usage"]], [&json!("idle"), &json!(false), &before["usage"]]);
    assert_eq!(anna.get("/usage").await["total"], spent);
    assert_eq!(seen["updated_at"], before["updated_at"]);
    let first_page = anna.get("/chats?limit=1").await;
    let second_page = anna.get(&format!("/chats?cursor={}", first_page["next_cursor"].as_str().unwrap())).await;
    assert_eq!([&first_page["items"][0]["id"], &second_page["items"][0]["id"]], [&json!(later.0), &json!(chat.0)]);

    anna.post(&format!("{chat}/pass"), json!({"agent_id": hers})).await;
    sees_no_label().await;
    assert_eq!(anna.call(Method::POST, &format!("{chat}/retry"), Value::Null).await.0, 409);
    anna.turn(&chat, "zebraelsewhere.").await;
    assert_eq!(Vec::from_iter(markers_in(&model.last())), ["elsewhere"]);
    let pushed = pushes_until(&mut socket, "zebraelsewhere").await;
    assert_eq!(Vec::from_iter(markers_in(&pushed)), ["elsewhere", "old"]);
    assert!(!pushed.contains(r#""kind":"failed""#), "she was alerted to a turn that she does not see");

    share(app, &owners, &["anna"]).await;
    assert!(anna.texts(&chat, "thinking").await.contains(&"zebranewer.".to_owned()));
    pushes_until(&mut socket, "zebranewer").await;
}

#[tokio::test]
async fn a_share_that_ends_leaves_what_was_there() {
    a_share_that_ends_leaves_what_was_there_on(Machine::fresh()).await;
}

#[tokio::test]
async fn a_share_that_ends_leaves_what_was_there_on_postgres() {
    a_share_that_ends_leaves_what_was_there_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn a_share_that_ends_during_anothers_turn_hides_the_rest_of_it() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, .. } = &team;
    let owners = team.owners_agent("Owners").await;
    share(app, &owners, &["anna"]).await;
    let chat = begin(anna, json!({"agent_id": owners, "text": thinking("old")})).await;
    let write = format!("@@tool write_file {}", json!({"path": "a.txt", "content": "a"}));
    app.prompt(&chat, &format!("zebraasked.\n{write}\n{}", thinking("new"))).await;
    let request = app.permission_request(&chat).await;
    share(app, &owners, &[]).await;
    app.answer(&chat, &request, "once").await;
    app.done(&chat).await;
    assert_eq!(Vec::from_iter(markers_in(&anna.lines(&chat).await.concat())), ["asked", "old"]);
}

#[tokio::test]
async fn a_share_that_ends_hides_what_sub_agents_do_later_and_what_it_costs() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, .. } = &team;
    let main = team.owners_agent("Main").await;
    let helper = team.owners_agent("Helper").await;
    let hers = team.annas_agent("Hers").await;
    share(app, &main, &["anna"]).await;
    share(app, &helper, &["anna"]).await;
    app.publish(&main, json!([{"agent_id": helper, "mode": "handoff"}])).await;
    let chat = Chat::of(
        &anna
            .post("/chats", json!({"agent_id": main, "text": handoff("helper", "@@slow 3000 100", Value::Null)}))
            .await,
    );
    anna.entry_with(&chat, "reply", "chunk0").await;
    share(app, &main, &[]).await;
    app.done(&chat).await;
    let kept = anna.outline(&chat).await;
    let spent = anna.get("/usage").await["total"].take();

    app.post(&format!("{chat}/take-back"), Value::Null).await;
    app.done(&chat).await;
    assert!(app.outline(&chat).await.len() > kept.len());
    app.turn(&chat, &handoff("helper", &handback("@@say back", Value::Null), Value::Null)).await;
    assert_eq!(anna.outline(&chat).await, kept);
    anna.post(&format!("{chat}/pass"), json!({"agent_id": hers})).await;
    assert_eq!(anna.get("/usage").await["total"], spent);
}

#[tokio::test]
async fn a_runtimes_own_sub_agent_that_begins_after_a_share_has_ended_is_hidden_until_it_is_back() {
    let (app, model, claude) = real_agents::start("claude").await;
    app.patch(&format!("/agents/{claude}"), json!({"folder": app.machine.path("project")})).await;
    let main = app.builtin_agent(json!({"kind": "openai", "base_url": model.url}), json!({"name": "Main"})).await;
    let slug = app.get(&format!("/agents/{claude}")).await["slug"].as_str().unwrap().to_owned();
    let anna = app.add_person("anna", false).await;
    share(&app, &main, &["anna"]).await;
    share(&app, &claude, &["anna"]).await;
    app.publish(&main, json!([{"agent_id": claude, "mode": "handoff"}])).await;
    let chat = begin(&anna, json!({"agent_id": main, "text": "Hello."})).await;
    share(&app, &main, &[]).await;

    app.turn(&chat, &handoff(&slug, "@@say here", Value::Null)).await;
    let task = json!({"description": "Look", "prompt": "@@say zebratask.", "subagent_type": "general-purpose"});
    app.turn(&chat, &format!("@@tool Agent {task}")).await;
    app.until("/chats?kind=subagent", |page| page["total"] == 1).await;
    assert_eq!(anna.list("/chats?kind=subagent").await, [Value::Null; 0]);

    share(&app, &main, &["anna"]).await;
    assert_eq!(anna.list("/chats?kind=subagent").await.len(), 1);
}

#[tokio::test]
async fn a_person_who_is_named_in_place_of_everyone_keeps_the_chats_that_they_saw() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, boris, .. } = &team;
    let agent = team.owners_agent("Shared").await;
    app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": [{"level": "prompt"}]})).await;
    begin(app, json!({"agent_id": agent, "text": "Hello."})).await;
    share(app, &agent, &["anna"]).await;
    assert_eq!([anna.list("/chats").await.len(), boris.list("/chats").await.len()], [1, 0]);
}

#[tokio::test]
async fn passing_a_chat_moves_no_spend_of_a_sub_agent_on_another_machine() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, .. } = &team;
    let main = team.owners_agent("Main").await;
    let next = team.owners_agent("Next").await;
    let hers = team.annas_agent("Hers").await;
    share(anna, &hers, &["owner"]).await;
    app.publish(&main, json!([{"agent_id": hers, "mode": "handoff"}])).await;
    let text = handoff("hers", &handback("@@say back", Value::Null), Value::Null);
    let chat = begin(app, json!({"agent_id": main, "text": text})).await;
    let before = app.get("/usage?group_by=project").await;
    app.machine.write("other/notes.txt", "");
    app.post(&format!("{chat}/pass"), json!({"agent_id": next, "folder": app.machine.path("other")})).await;
    assert_eq!(app.get("/usage?group_by=project").await, before);
}

#[tokio::test]
async fn a_colleagues_fork_spends_nothing_twice() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, .. } = &team;
    let owners = team.owners_agent("Owners").await;
    share(app, &owners, &["anna"]).await;
    let chat = begin(app, json!({"agent_id": owners, "text": "@@say one"})).await;
    let fork = anna.fork(&chat, &anna.entry_with(&chat, "reply", "one").await).await;
    assert_eq!(anna.turn(&fork, "@@say two").await["usage"], usage(1));
    assert_eq!(output_of(app, &owners).await, 100);
}

#[tokio::test]
async fn a_chat_says_who_sees_it_and_can_be_hidden() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, boris, .. } = &team;
    let main = team.owners_agent("Main").await;
    let hers = team.annas_agent("Hers").await;
    share(app, &main, &["boris"]).await;
    share(anna, &hers, &["owner"]).await;
    app.publish(&main, json!([{"agent_id": hers, "mode": "handoff"}])).await;
    let chat = begin(app, json!({"agent_id": main, "text": "hello"})).await;
    let reader = |name, reason, partial| json!({"name": name, "reason": reason, "partial": partial});
    let readers = async || app.get(&chat.to_string()).await["readers"].take();
    assert_eq!(readers().await, json!([reader("boris", "share", false)]));

    app.turn(&chat, &handoff("hers", &handback("@@say back", Value::Null), Value::Null)).await;
    assert_eq!(readers().await, json!([reader("anna", "agent", true), reader("boris", "share", true)]));
    app.patch(&chat.to_string(), json!({"shared": false})).await;
    assert_eq!(readers().await, json!([reader("anna", "agent", true)]));
    assert_eq!(boris.get("/chats").await["total"], 0);
}

#[tokio::test]
async fn a_chat_that_is_passed_on_keeps_its_title_and_attachments() {
    let team = Team::start(Machine::fresh()).await;
    let Team { app, anna, model, .. } = &team;
    let hers = team.annas_agent("Hers").await;
    share(anna, &hers, &["owner"]).await;
    let file = app.upload("note.txt", "zebrafile.").await;
    let first = json!({"agent_id": team.owners_agent("First").await, "text": "Read it", "attachments": [file]});
    let chat = begin(app, first).await;
    app.post(&format!("{chat}/pass"), json!({"agent_id": hers})).await;
    app.turn(&chat, "Go on").await;
    assert_eq!(app.turn(&chat, "And on").await["title"], "Read it");
    assert_eq!(model.last().matches("zebrafile.").count(), 1);
}

#[tokio::test]
async fn a_call_is_on_the_timeline_with_its_cost() {
    let team = Team::start(Machine::fresh()).await;
    let app = &team.app;
    let main = team.owners_agent("Main").await;
    let stock = team.owners_agent("Stock").await;
    app.publish(&main, json!([{"agent_id": stock, "mode": "call"}])).await;
    let chat = begin(app, json!({"agent_id": main, "text": call("stock", "How many?")})).await;
    app.turn(&chat, "Thanks").await;
    let called = Chat::of(&app.list(&format!("{chat}/subagents")).await[0]);

    let legs = app.list(&format!("{chat}/timeline")).await;
    let outline = |leg: &Value| json!([leg["author"]["name"], leg["spend"]["usage"]["output"], leg["call_chat_id"]]);
    assert_eq!(
        legs.iter().map(outline).collect::<Vec<_>>(),
        [json!(["Main", 100, null]), json!(["Stock", 50, called.0]), json!(["Main", 50, null])]
    );
}

#[tokio::test]
async fn an_offline_machines_prompts_wait_and_do_not_run() {
    let mut team = Team::start(Machine::fresh()).await;
    let hers = team.annas_agent("Hers").await;
    let chat = begin(&team.anna, json!({"agent_id": hers, "text": "hello"})).await;
    team.annas_node.kill().await;
    team.annas_node.until_online(&team.anna, false).await;
    team.anna.prompt(&chat, "later").await;
    let load = team.anna.list("/fleet").await[0]["agents"][0].take();
    assert_eq!([&load["running"], &load["queued"]], [0, 1]);
}
