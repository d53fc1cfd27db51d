//! One conversation and its settings.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use history::json::Loose;
use model::usage::Usage;
use serde_json::{Value, json};

use crate::{
    Setup,
    endpoint::{Endpoint, ListedModel},
    peer::Peer,
    tools::Tools,
    transcript::Transcript,
};

/// The list only adds choices and window sizes, so a chat does not wait long for it.
const LIST_LIMIT: Duration = Duration::from_secs(4);
const EFFORTS: [(&str, &str); 4] = [("default", "Default"), ("low", "Low"), ("medium", "Medium"), ("high", "High")];
const MODES: [(&str, &str); 2] = [("default", "Default"), ("plan", "Plan")];

pub struct Session {
    pub client: Client,
    pub folder: PathBuf,
    pub endpoint: Endpoint,
    pub transcript: Transcript,
    pub tools: Tools,
    pub model: String,
    pub effort: String,
    mode: String,
    instructions: String,
    listed: Vec<ListedModel>,
    /// The reply that is being streamed, which a stop would otherwise lose.
    pub unfinished: String,
    /// The call that is under way, by the length of what was sent and has come.
    pub estimate: Option<Usage>,
}

/// The node, as one session talks to it.
#[derive(Clone)]
pub struct Client {
    pub peer: Peer,
    session: String,
}

impl Client {
    pub fn update(&self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        self.peer.notify("session/update", &json!({"sessionId": self.session, "update": update}));
    }

    pub async fn ask(&self, method: &str, mut params: Value) -> Value {
        params["sessionId"] = self.session.as_str().into();
        self.peer.request(method, &params).await
    }
}

impl Session {
    pub async fn open(peer: Peer, setup: Setup, params: &Value) -> Result<Self> {
        let resumed = params["sessionId"].owned_text();
        let id = resumed.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let path = history::builtin::path(&setup.state_folder, &id);
        let transcript = match resumed {
            Some(_) => Transcript::open(path).context("the session's transcript cannot be opened")?,
            None => Transcript::new(path),
        };
        let (folder, endpoint) = (PathBuf::from(params["cwd"].text()), Endpoint::new(setup.provider)?);
        let (listed, tools) = tokio::join!(
            endpoint.models(LIST_LIMIT),
            Tools::open(&folder, setup.skills, setup.guest_tools, params["mcpServers"].items())
        );
        let client = Client { peer, session: id };
        let compact = json!({"name": "compact", "description": "Replace the conversation so far with a summary"});
        client.update("available_commands_update", json!({"availableCommands": [compact]}));
        Ok(Self {
            client,
            folder,
            transcript,
            tools: tools?,
            model: setup.model,
            effort: EFFORTS[0].0.to_owned(),
            mode: MODES[0].0.to_owned(),
            instructions: history::content::text_of(&params["systemPrompt"]["content"]),
            listed: listed.unwrap_or_default(),
            endpoint,
            unfinished: String::new(),
            estimate: None,
        })
    }

    pub fn describe(&self) -> Value {
        let option = |id: &str, current: &str, values: &[(&str, &str)]| {
            let options: Vec<_> = values.iter().map(|(value, name)| json!({"value": value, "name": name})).collect();
            json!({"id": id, "name": id, "category": id, "type": "select", "currentValue": current, "options": options})
        };
        let mut models: Vec<_> =
            self.listed.iter().map(|it| (it.choice.id.as_str(), it.choice.name.as_str())).collect();
        if models.iter().all(|(id, _)| *id != self.model) {
            models.insert(0, (&self.model, &self.model));
        }
        let options = [
            option("model", &self.model, &models),
            option("thought_level", &self.effort, &EFFORTS),
            option("mode", &self.mode, &MODES),
        ];
        json!({"sessionId": self.client.session, "configOptions": options})
    }

    pub fn configure(&mut self, option: &str, value: &str) -> Result<Value> {
        let setting = match option {
            "model" => &mut self.model,
            "thought_level" => &mut self.effort,
            "mode" => &mut self.mode,
            _ => bail!("there is no option {option}"),
        };
        value.clone_into(setting);
        Ok(self.describe())
    }

    pub fn is_planning(&self) -> bool {
        self.mode == "plan"
    }

    pub fn window(&self) -> Option<u64> {
        let listed = || self.listed.iter().find(|it| it.choice.id == self.model)?.window;
        self.endpoint
            .ollama_window(&self.model)
            .or(self.endpoint.provider.context_window.map(u64::from))
            .or_else(listed)
            .or_else(|| history::context_window(&self.model))
    }

    pub fn system_prompt(&self) -> String {
        let mut role = "You are a helpful assistant. Answer in the user's language.".to_owned();
        if !self.tools.are_for_guest {
            role += &format!(" Your file tools work in the folder {}. You have no shell.", self.folder.display());
        }
        let planning = if self.is_planning() {
            "You are in plan mode: look around and propose a plan, but change nothing."
        } else {
            ""
        };
        let parts = [role.as_str(), planning, &self.instructions, &self.tools.guidance()];
        parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join("\n\n")
    }
}
