//! One agent's queue, through the API.

use serde_json::{Value, json};

use crate::{Api, Chat};

pub struct Queue<'a> {
    api: &'a Api,
    pub rows: String,
    pub autosend: String,
}

impl Api {
    pub fn queue(&self, agent: &str) -> Queue<'_> {
        Queue { api: self, rows: format!("/agents/{agent}/queue"), autosend: format!("/agents/{agent}/autosend") }
    }
}

impl Queue<'_> {
    /// Gives the row's path.
    pub async fn add(&self, text: &str) -> String {
        format!("{}/{}", self.rows, self.api.post(&self.rows, json!({"text": text})).await["id"].as_str().unwrap())
    }

    pub async fn texts(&self) -> Vec<String> {
        self.api.list(&self.rows).await.iter().map(|row| row["text"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn set(&self, settings: Value) -> Value {
        self.api.patch(&self.autosend, settings).await
    }

    /// Adds the rows, and turns AutoSend on with these settings.
    pub async fn run(&self, texts: &[&str], mut settings: Value) {
        for text in texts {
            self.add(text).await;
        }
        settings["enabled"] = true.into();
        self.set(settings).await;
    }

    pub async fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.api.until(&self.autosend, is_wanted).await
    }

    pub async fn waiting_for(&self, reason: &str) -> Value {
        self.until(|state| state["activity"]["reason"] == reason).await
    }

    /// The activity says so as soon as the plan is to halt, a moment before the pause is stored.
    pub async fn paused(&self) -> Value {
        let is_paused = |state: &Value| state["activity"]["reason"] == "paused" && state["paused"].is_object();
        self.until(is_paused).await["paused"].take()
    }

    pub async fn resume(&self, action: &str) {
        self.api.post(&format!("{}/resume", self.autosend), json!({"action": action})).await;
    }

    /// The run's summary, once nothing is left to do. It must not pause.
    pub async fn finished(&self) -> Vec<Value> {
        let state = self.until(|state| state["activity"].is_null() || state["paused"].is_object()).await;
        assert!(state["paused"].is_null(), "{state:#}");
        state["run"].as_array().unwrap().clone()
    }

    /// The chat of the run's prompt at this place, once the hub has it.
    pub async fn chat(&self, place: usize) -> Chat {
        let id = self.until(|state| state["run"][place].is_object()).await["run"][place]["chat_id"].take();
        self.api
            .until("/chats?limit=200", |page| page["items"].as_array().unwrap().iter().any(|chat| chat["id"] == id))
            .await;
        Chat(id.as_str().unwrap().to_owned())
    }
}
