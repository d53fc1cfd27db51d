//! `tools/telegram_mock.py`, and the people who write to its bot.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use tokio::process::Child;

use crate::{Api, Machine, transcripts::with};

pub const TOKEN: &str = "42:secret-token";
pub const ANNA: i64 = 7001;

pub struct Telegram {
    _process: Child,
    http: reqwest::Client,
    last_message: AtomicU64,
    pub url: String,
}

impl Telegram {
    /// Gives the path of the agent's new bot too, with which Anna is paired. That takes its first message.
    pub async fn paired_with(machine: &Machine, api: &Api, agent: &str) -> (Self, String) {
        let (process, url) = machine.serve_tool("telegram_mock.py", &[]).await;
        let bot = api.post(&format!("/agents/{agent}/bots"), json!({"token": TOKEN, "api_url": url})).await;
        let telegram = Self { _process: process, http: api.http.clone(), last_message: AtomicU64::new(0), url };
        telegram.write(ANNA, &format!("/start {}", bot["pairing_code"].as_str().unwrap())).await;
        assert!(telegram.texts(1).await[0].starts_with("You are paired"));
        (telegram, format!("/agents/{agent}/bots/{}", bot["id"].as_str().unwrap()))
    }

    pub async fn steer(&self, path: &str, body: Value) -> Value {
        self.http.post(format!("{}{path}", self.url)).json(&body).send().await.unwrap().json().await.unwrap()
    }

    pub async fn write(&self, person: i64, text: &str) {
        self.post(person, json!({"text": text})).await;
    }

    /// In the person's private chat, unless `message` names another. Gives the whole message.
    pub async fn post(&self, person: i64, message: Value) -> Value {
        let (id, from) =
            (self.last_message.fetch_add(1, Ordering::SeqCst), json!({"id": person, "first_name": "Anna"}));
        let date = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let usual = json!({"message_id": id, "date": date, "from": from, "chat": {"id": person, "type": "private"}});
        let message = with(usual, message);
        self.steer("/push", json!({"message": message})).await;
        message
    }

    /// Presses the first or the second button of a message that the bot sent.
    pub async fn press(&self, person: i64, sent: &Value, button: usize) {
        let data = &sent["reply_markup"]["inline_keyboard"][0][button]["callback_data"];
        let message = json!({"message_id": 1, "chat": {"id": sent["chat_id"], "type": "private"}});
        let press = json!({"id": "1", "from": {"id": person, "first_name": "Anna"}, "message": message, "data": data});
        self.steer("/push", json!({"callback_query": press})).await;
    }

    /// Waits until there are this many.
    pub async fn calls(&self, method: &str, count: usize) -> Vec<Value> {
        let calls = self.steer("/calls", json!({"method": method, "count": count})).await.as_array().unwrap().clone();
        assert!(calls.len() >= count, "{calls:#?}");
        calls
    }

    pub async fn texts(&self, count: usize) -> Vec<String> {
        self.calls("sendMessage", count).await.iter().map(|sent| sent["text"].as_str().unwrap().to_owned()).collect()
    }
}
