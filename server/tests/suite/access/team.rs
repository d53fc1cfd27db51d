//! Three accounts on two machines, and a way to ask every route what one of them can read.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{Api, Chat, Machine, RemoteNode, TestApp, real_agents::ScriptedModel};

use crate::route_walk::{Ids, heard, only_reads, requests};

/// The hub's own machine is `owner`'s, and the second is Anna's. Boris has none.
pub struct Team {
    pub app: TestApp,
    pub anna: Api,
    pub boris: Api,
    pub model: ScriptedModel,
    pub annas_node: RemoteNode,
}

impl Team {
    pub async fn start(machine: Machine) -> Self {
        let app = machine.with_system().start().await;
        let model = ScriptedModel::start(&app.machine, &[]).await;
        let anna = app.add_person("anna", false).await;
        let boris = app.add_person("boris", false).await;
        let annas_node = RemoteNode::join(Machine::fresh().with_system(), &anna, &app.origin).await;
        Self { app, anna, boris, model, annas_node }
    }

    fn provider(&self) -> Value {
        json!({"kind": "openai", "base_url": self.model.url})
    }

    pub async fn owners_agent(&self, name: &str) -> String {
        self.app.builtin_agent(self.provider(), json!({"name": name})).await
    }

    pub async fn annas_agent(&self, name: &str) -> String {
        let agent = json!({
            "name": name, "runtime": "builtin", "provider": self.provider(), "model": "model-a",
            "node_id": self.annas_node.id, "folder": self.annas_node.machine.path("project"),
        });
        self.anna.post("/agents", agent).await["id"].as_str().unwrap().to_owned()
    }
}

/// Lets just these people prompt the agent.
pub async fn share(owner: &Api, agent: &str, people: &[&str]) {
    let items: Vec<_> = people.iter().map(|name| json!({"user": name, "level": "prompt"})).collect();
    owner.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": items})).await;
}

/// Starts a chat with these fields, and waits for its first turn.
pub async fn begin(person: &Api, fields: Value) -> Chat {
    let chat = Chat::of(&person.post("/chats", fields).await);
    person.done(&chat).await;
    chat
}

/// A script whose thought is `zebra{name}`. The script itself lacks that marker, and no recap or card holds a thought.
pub fn thinking(name: &str) -> String {
    format!("@@think zeb\n@@think ra{name}.")
}

/// The names of the markers in a text. A marker is the word `zebra{name}`, with a full stop after it.
pub fn markers_in(text: &str) -> BTreeSet<String> {
    let names = text.split("zebra").skip(1).filter_map(|rest| Some(rest.split_once('.')?.0));
    let is_word = |name: &&str| !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric());
    names.filter(is_word).map(str::to_owned).collect()
}

/// The markers in the answers of the socket and of those reading routes that `is_wanted` picks.
/// `entries` are asked for one by one, as a person who knows their ids might.
pub async fn markers_found(
    person: &Api,
    chat: &Chat,
    entries: &[Value],
    is_wanted: impl Fn(&str) -> bool,
) -> BTreeSet<String> {
    let ids = Ids {
        chat: chat.0.clone(),
        agent: entries[0]["agent_id"].as_str().unwrap().to_owned(),
        entry: entries[0]["id"].clone(),
        blob: "0".repeat(16),
        upload: Value::Null,
    };
    let mut answers = heard(person, &ids).await;
    for (route, request) in requests(person, &ids).await {
        if only_reads(&route) && is_wanted(&route) {
            let response = request.send().await.unwrap();
            assert!(!response.status().is_server_error(), "{route}: {}", response.status());
            answers += &format!("{:?}", response.headers());
            answers += &response.text().await.unwrap();
        }
    }
    for entry in entries {
        let mut paths = vec![format!("{chat}/entries/{}/raw", entry["id"].as_str().unwrap())];
        for file in entry["attachments"].as_array().into_iter().flatten() {
            paths.push(format!("{chat}/blobs/{}", file["blob"]["id"].as_str().unwrap()));
        }
        for path in paths {
            answers += &person.download(&path).await.text().await.unwrap();
        }
        let whole = person.function("whole_entry", json!({"chat": chat.0, "entry": entry["id"]})).await;
        answers += &whole.unwrap_or_default().to_string();
    }
    markers_in(&answers)
}

/// The tokens that an agent has put out, by its owner's analytics. Their Fleet must say the same.
pub async fn output_of(owner: &Api, agent: &str) -> i64 {
    let report = owner.get(&format!("/usage?agent={agent}")).await;
    let output = |spend: &Value| spend["usage"]["output"].as_i64().unwrap();
    let all = output(&report["total"]) + output(&report["others_private"]);
    let machines = owner.list("/fleet?since=0").await;
    let mut loads = machines.iter().flat_map(|machine| machine["agents"].as_array().unwrap());
    assert_eq!(output(&loads.find(|load| load["id"] == agent).unwrap()["spend"]), all);
    all
}
