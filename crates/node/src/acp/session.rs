//! One agent process with one session open in it.

use std::{path::Path, time::Duration};

use history::{json::Loose, tools::error_message};
use model::{
    agent::Runtime,
    entry::{Failure, FailureKind},
};
use serde_json::{Value, json};

use super::{Incoming, rpc::Rpc};
use crate::{
    process::{self, Process},
    runtimes::{Launch, Quirks, opencode::SideApi, quirks},
};

const SETUP_CALL_LIMIT: Duration = Duration::from_secs(120);
const AUTH_REQUIRED: i64 = -32000;

pub struct Start<'a> {
    pub runtime: Runtime,
    pub launch: Launch,
    pub folder: &'a str,
    pub resume: Option<&'a str>,
    /// A session in which the agent never answered holds nothing, and a new one does as well.
    pub may_start_over: bool,
    pub instructions: Option<&'a str>,
    pub chosen_model: Option<&'a str>,
    /// The model that answered last.
    pub last_model: Option<&'a str>,
}

pub struct Session {
    pub id: String,
    pub rpc: Rpc,
    pub quirks: &'static dyn Quirks,
    pub side_api: Option<SideApi>,
    pub model: String,
    process: Process,
    /// For an agent that takes no system prompt, the instructions lead its first prompt.
    preamble: Option<String>,
}

impl Session {
    pub async fn start(mut start: Start<'_>) -> Result<Self, Failure> {
        let quirks = quirks(start.runtime);
        let launch = &mut start.launch;
        let launched = quirks
            .prepare(launch)
            .and_then(|()| process::launch(&launch.command, Path::new(start.folder), &launch.env));
        let (process, stdin, stdout) =
            launched.map_err(|error| Failure { kind: FailureKind::Launch, detail: error.to_string() })?;
        let (rpc, side_api) = (Rpc::new(stdin, stdout), launch.side_api.take());
        let mut session =
            Self { id: String::new(), rpc, quirks, side_api, model: String::new(), process, preamble: None };
        let opened = session.open(&start).await?;
        session.configure(&start, &opened).await?;
        Ok(session)
    }

    async fn open(&mut self, start: &Start<'_>) -> Result<Value, Failure> {
        let client = json!({"name": "multiagent", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": 1, "clientCapabilities": self.quirks.client_capabilities(), "clientInfo": client});
        let can = self.call("initialize", &hello, FailureKind::Launch).await?["agentCapabilities"].clone();
        let mut setup = json!({"cwd": start.folder, "mcpServers": []});
        let takes_system_prompt = can["sessionCapabilities"]["systemPrompt"].is_object();
        // Sent on every resume too, or Codex loses it at the next compaction.
        if let Some(text) = start.instructions.filter(|_| takes_system_prompt) {
            setup["systemPrompt"] = json!({"mode": "append", "content": [{"type": "text", "text": text}]});
        }
        let resume = can["sessionCapabilities"]["resume"].is_object().then_some("session/resume");
        if let Some((id, method)) = start.resume.zip(resume.or(can["loadSession"].is_true().then_some("session/load")))
        {
            let mut setup = setup.clone();
            setup["sessionId"] = id.into();
            match self.call(method, &setup, FailureKind::Resume).await {
                Err(failure) if start.may_start_over && failure.kind == FailureKind::Resume => {}
                resumed => {
                    id.clone_into(&mut self.id);
                    return resumed;
                }
            }
        }
        let opened = self.call("session/new", &setup, FailureKind::Launch).await?;
        let no_id = || Failure { kind: FailureKind::Launch, detail: "session/new returned no sessionId".into() };
        self.id = opened["sessionId"].owned_text().ok_or_else(no_id)?;
        self.preamble = start.instructions.filter(|_| !takes_system_prompt).map(str::to_owned);
        Ok(opened)
    }

    async fn configure(&mut self, start: &Start<'_>, opened: &Value) -> Result<(), Failure> {
        if let Some(mode) = self.quirks.mode(opened["modes"]["currentModeId"].text(), start.launch.permissions) {
            let set = self
                .call("session/set_mode", &json!({"sessionId": self.id, "modeId": mode}), FailureKind::Launch)
                .await;
            // An agent that is to ask must not run in a mode where it would not. One that may do all can ask us.
            if start.launch.permissions == model::agent::Permissions::Ask {
                set?;
            }
        }
        let option = opened["configOptions"].items().iter().find(|option| option["category"] == "model");
        let current = option.map_or(&opened["models"]["currentModelId"], |option| &option["currentValue"]);
        current.text().clone_into(&mut self.model);
        let earlier = start.last_model.filter(|_| self.quirks.forgets_model());
        let Some(model) = start.chosen_model.or(earlier).filter(|model| *model != self.model) else { return Ok(()) };
        let (method, params) = match option {
            Some(option) => {
                ("session/set_config_option", json!({"sessionId": self.id, "configId": option["id"], "value": model}))
            }
            None => ("session/set_model", json!({"sessionId": self.id, "modelId": model})),
        };
        match self.call(method, &params, FailureKind::Launch).await {
            Ok(_) => model.clone_into(&mut self.model),
            Err(failure) if start.chosen_model.is_some() => return Err(failure),
            // The model of an old chat may have been retired.
            Err(_) => {}
        }
        Ok(())
    }

    /// Updates that arrive meanwhile are a replay of history, which the transcript has.
    async fn call(&mut self, method: &str, params: &Value, on_error: FailureKind) -> Result<Value, Failure> {
        let sent = self.rpc.request(method, params);
        let deadline = tokio::time::Instant::now() + SETUP_CALL_LIMIT;
        loop {
            let detail = match tokio::time::timeout_at(deadline, self.rpc.next()).await {
                Ok(Incoming::Response { id, result }) if id == sent => {
                    return result.map_err(|it| self.failure(&it, on_error));
                }
                Ok(Incoming::Request { id, .. }) => {
                    self.rpc.refuse(&id);
                    continue;
                }
                Ok(Incoming::Response { .. } | Incoming::Notification { .. }) => continue,
                Ok(Incoming::Closed) => self.end().await,
                Err(_) => format!("{method} got no answer in {} s", SETUP_CALL_LIMIT.as_secs()),
            };
            return Err(Failure { kind: FailureKind::Launch, detail });
        }
    }

    /// Returns the id that the response to the prompt will carry.
    pub fn prompt(&mut self, text: &str) -> u64 {
        let preamble = self.preamble.take().map(|text| format!("<instructions>\n{text}\n</instructions>\n\n"));
        let blocks: Vec<_> =
            preamble.as_deref().into_iter().chain([text]).map(|it| json!({"type": "text", "text": it})).collect();
        self.rpc.request("session/prompt", &json!({"sessionId": self.id, "prompt": blocks}))
    }

    pub fn cancel(&self) {
        self.rpc.notify("session/cancel", &json!({"sessionId": self.id}));
    }

    /// Picks the option that counts once. "Always" is our own rule, so that it can be listed and revoked.
    pub fn answer_permission(&self, id: &Value, options: &Value, allow: Option<bool>) {
        let kind = allow.map(|allow| if allow { "allow_once" } else { "reject_once" });
        let outcome = match kind.and_then(|kind| options.items().iter().find(|option| option["kind"] == kind)) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        self.rpc.respond(id, &json!({"outcome": outcome}));
    }

    pub fn failure(&self, error: &Value, kind: FailureKind) -> Failure {
        let message = error["message"].text();
        if error["code"] == AUTH_REQUIRED
            && let Some(adapter) = self.quirks.adapter()
        {
            return Failure { kind: FailureKind::SignedOut, detail: adapter.login.to_owned() };
        }
        let more = error["data"].first_text(&["details", "message"]).or(error["data"].as_str());
        let more = more.filter(|more| !message.contains(more)).unwrap_or_default();
        let message = error_message(message.strip_prefix("Internal error: ").unwrap_or(message));
        Failure { kind, detail: format!("{message}\n{more}").trim().to_owned() }
    }

    /// Gives the process's last words.
    pub async fn end(&mut self) -> String {
        self.process.end().await
    }
}
