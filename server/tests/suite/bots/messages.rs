//! Messages that are old, that come in parts, or that answer several questions.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;
use testkit::{
    Chat, real_agents,
    telegram::{ANNA, Telegram},
};

use super::{STRANGER, start};

#[tokio::test]
async fn a_message_of_yesterday_asks_before_it_runs() {
    let (app, _model, _, telegram, _) = start().await;
    let yesterday = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - 23 * 3600;
    for text in ["@@say dropped", "@@say wanted"] {
        telegram.post(ANNA, json!({"text": text, "date": yesterday})).await;
    }
    let sent = telegram.calls("sendMessage", 3).await;
    assert!(sent[1]["text"].as_str().unwrap().ends_with("Send it now?\n@@say dropped"), "{sent:#?}");
    assert_eq!(app.get("/chats").await["total"], 0);

    telegram.press(STRANGER, &sent[1], 0).await;
    telegram.press(ANNA, &sent[1], 1).await;
    telegram.press(ANNA, &sent[1], 0).await;
    telegram.press(ANNA, &sent[2], 0).await;
    assert_eq!(telegram.texts(4).await[3], "wanted");
    assert_eq!(app.texts(&Chat::of(&app.list("/chats").await[0]), "prompt").await, ["@@say wanted"]);
}

#[tokio::test]
async fn a_long_paste_or_an_album_is_one_turn() {
    let (app, model, _, telegram, _) = start().await;
    // The second part comes only after the bot has been given the first.
    let polls = telegram.calls("getUpdates", 0).await.len();
    let beginning = "log line\n".repeat(400) + "last line";
    telegram.write(ANNA, &beginning).await;
    telegram.calls("getUpdates", polls + 1).await;
    telegram.write(ANNA, "@@say pasted").await;
    assert_eq!(telegram.texts(2).await[1], "pasted");

    for (caption, file) in [("@@say album", "first-bytes"), ("", "second-bytes")] {
        telegram.post(ANNA, json!({"media_group_id": "9", "caption": caption, "photo": [{"file_id": file}]})).await;
    }
    telegram.write(ANNA, "@@say apart").await;
    assert_eq!(telegram.texts(4).await[2..], ["album", "apart"]);
    assert!(["first-bytes", "second-bytes"].iter().all(|it| model.last().contains(it)));
    let prompts = app.texts(&Chat::of(&app.list("/chats").await[0]), "prompt").await;
    assert_eq!(prompts.len(), 3);
    assert_eq!(prompts[0], format!("{beginning}\n@@say pasted"));
}

#[tokio::test]
async fn two_questions_are_answered_with_a_line_each() {
    let (app, model, agent) = real_agents::start("claude").await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let (telegram, _) = Telegram::paired_with(&app.machine, &app, &agent).await;
    let question = |text: &str, labels: [&str; 2]| {
        let options = labels.map(|label| json!({"label": label, "description": label}));
        json!({"question": text, "header": "Choice", "multiSelect": false, "options": options})
    };
    let questions = json!({"questions": [question("Colour?", ["Red", "Blue"]), question("Size?", ["S", "M"])]});
    telegram.write(ANNA, &format!("@@tool AskUserQuestion {questions}\n@@say thanks")).await;
    let asked = telegram.texts(2).await.remove(1);
    assert!(asked.ends_with("1. Choice · Colour?\n• Red\n• Blue\n2. Choice · Size?\n• S\n• M"), "{asked}");

    telegram.write(ANNA, "blue").await;
    assert!(telegram.texts(3).await[2].contains("one line for each"));
    telegram.write(ANNA, "1. blue\n2) enormous").await;
    assert_eq!(telegram.texts(4).await[3], "thanks");
    let request = model.last().replace('\\', "");
    assert!(request.contains(r#""Colour?"="Blue""#) && request.contains(r#""Size?"="enormous""#), "{request}");
}
