//! Why a queue waits, and that it stops waiting when the reason has gone.

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{Machine, real_agents};

use super::{git, in_repository, outcomes};

#[tokio::test]
async fn a_peak_window_holds_a_model_under_its_alias_and_its_real_name() {
    let (app, model, agent) = real_agents::start("claude").await;
    let queue = app.queue(&agent);
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let always = |pattern: &str| {
        let window = json!({"model": pattern, "weekdays": [1, 2, 3, 4, 5, 6, 7], "from": "00:00", "to": "00:00", "timezone": "UTC"});
        json!({"send_in_peak_hours": false, "peak_windows": [window]})
    };
    // Nobody has opened a picker yet, so the node has still to ask which model is the default.
    queue.run(&["@@say default"], always("*opus*")).await;
    let state = queue.until(|state| state["activity"]["reason"] == "peak_hours" || state["run"][0].is_object()).await;
    assert_eq!(state["run"], json!([]));

    queue.set(always("claude-opus-*")).await;
    for name in ["opus", "sonnet"] {
        app.post(&queue.rows, json!({"text": format!("@@say {name}"), "model": name})).await;
    }
    let state = queue.until(|state| state["run"][0]["outcome"] == "done").await;
    assert_eq!(state["run"][0]["title"], "@@say sonnet");
    assert_eq!(queue.texts().await, ["@@say default", "@@say opus"]);

    // The name in the request itself holds them too.
    queue.set(json!({"enabled": false})).await;
    app.done(&app.start_chat(&agent, "hello").await).await;
    let real_name = model.served().pop().unwrap()["model"].take();
    queue.run(&[], always(real_name.as_str().unwrap())).await;
    assert!(app.list(&queue.rows).await.iter().all(|row| row["waits"]["reason"] == "peak_hours"), "{real_name}");
}

#[tokio::test]
async fn a_row_that_was_confirmed_is_held_again_only_by_more_typing() {
    let app = Machine::fresh().start().await;
    let queue = app.queue(&app.fake_agent(json!({})).await);
    let row = queue.add("say half").await;
    let renewal = json!({"editor": "tab", "hold": true});
    assert_eq!(app.patch(&row, renewal.clone()).await["waits"]["reason"], "writing");
    app.post(&format!("{row}/confirm"), Value::Null).await;
    assert_eq!(app.patch(&row, renewal).await["waits"]["reason"], "autosend_off");
    let typing = json!({"editor": "tab", "hold": true, "text": "say more"});
    assert_eq!(app.patch(&row, typing).await["waits"]["reason"], "writing");
}

#[tokio::test]
async fn a_row_that_is_sent_by_hand_is_committed_for_too() {
    let (app, agent) = in_repository().await;
    let queue = app.queue(&agent);
    queue.set(json!({"commit_before_send": true})).await;
    app.machine.write("project/a.txt", "a");
    let first = queue.add("gate open").await;
    app.post(&format!("{first}/send"), Value::Null).await;
    assert_eq!(git(&app, &["show", "--name-only", "--format="]).await, "a.txt");

    let second = queue.add("say two").await;
    let (_, refusal) = app.outcome(Method::POST, &format!("{second}/send"), Value::Null).await;
    assert!(refusal.contains("another chat is working"), "{refusal}");
    assert_eq!(queue.texts().await, ["say two"]);
}

#[tokio::test]
async fn a_pause_ends_with_its_cause() {
    let app = Machine::fresh().with_system().start().await;
    let agent = app.fake_agent(json!({})).await;
    let queue = app.queue(&agent);
    let goes_on = async |rows: usize| queue.until(|state| state["run"][rows - 1]["outcome"] == "done").await;
    app.save_skill(&agent, "ship", "steps").await;
    queue.add("say one").await;
    app.post(&queue.rows, json!({"text": "say two", "skill": "ship"})).await;
    app.delete(&format!("/agents/{agent}/skills/files/ship")).await;

    // The project is no repository, and the agent's model has no price.
    queue.run(&[], json!({"commit_before_send": true, "daily_budget": {"usd": 1}})).await;
    assert_eq!(queue.paused().await["cause"], "commit");
    queue.set(json!({"commit_before_send": false})).await;
    queue.until(|state| state["paused"]["cause"] == "unpriced").await;
    queue.set(json!({"daily_budget": {}})).await;
    queue.until(|state| state["paused"]["cause"] == "cannot_start").await;
    app.save_skill(&agent, "ship", "steps").await;
    assert_eq!(outcomes(goes_on(2).await["run"].as_array().unwrap()), ["done", "done"]);
}
