//! One agent process with one session open in it.

use std::{path::Path, time::Duration};

use history::json::Loose;
use model::{
    Millis,
    agent::Permissions,
    choice::Choices,
    entry::{Failure, FailureKind, ToolKind},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Incoming, ToolCall,
    jobs::{Jobs, Owner},
    left_running::Finder,
    options::{Options, Setting},
    quota::{self, Quota},
    refusal,
    rpc::Rpc,
};
use crate::{
    process::{self, Process},
    runtimes::{
        Launch, Quirks,
        opencode::{AddedRules, SideApi},
        quirks,
        user_settings::UserSettings,
    },
};

const SETUP_CALL_LIMIT: Duration = Duration::from_secs(120);
/// Commands are announced just after a session opens, if at all.
const COMMANDS_LIMIT: Duration = Duration::from_secs(3);
const LOGIN_CHECK_LIMIT: Duration = Duration::from_secs(15);

pub struct Session {
    /// Empty until a session is open.
    pub id: String,
    pub launch: Launch,
    /// As they were when it started. If they change, the process is replaced as for another `launch`.
    pub user_settings: UserSettings,
    pub rpc: Rpc,
    pub quirks: &'static dyn Quirks,
    pub side_api: Option<SideApi>,
    pub options: Options,
    /// Shared with those who list and stop them.
    pub jobs: watch::Sender<Jobs>,
    pub has_ended: bool,
    capabilities: Value,
    quota: Quota,
    /// What the session began with, and goes back to when a choice is cleared.
    usual: Choices,
    chosen: Choices,
    /// There is none until a session is open.
    job_finder: Option<Finder>,
    process: Process,
}

pub enum Resumed {
    Yes,
    /// The agent does not have the session, or cannot resume any.
    Never,
}

/// An agent's own refusal of a request, or its failure to answer.
enum Fault {
    Refused(Value),
    Gone(String),
}

fn launch_failure(error: impl std::fmt::Display) -> Failure {
    Failure { kind: FailureKind::Launch, detail: format!("{error:#}") }
}

impl Session {
    pub async fn launch(launch: Launch, user: UserSettings, jobs: watch::Sender<Jobs>) -> Result<Self, Failure> {
        let mut rules = AddedRules::guess(launch.permissions);
        // Only OpenCode has rules of ours, and only it can say which are right.
        for _ in 0..2 {
            let mut session = Self::start(launch.clone(), user.clone(), jobs.clone(), &rules).await?;
            let Some(api) = &session.side_api else { return Ok(session) };
            let (config, agents) = api.configuration().await.map_err(launch_failure)?;
            let needed = AddedRules::needed(&config, &agents, launch.permissions).map_err(launch_failure)?;
            needed.remember(launch.permissions);
            if needed == rules {
                session.usual.mode = Some(config["default_agent"].as_str().unwrap_or("build").to_owned());
                return Ok(session);
            }
            session.end().await;
            rules = needed;
        }
        Err(launch_failure("its permission rules changed while it started"))
    }

    async fn start(
        launch: Launch,
        user_settings: UserSettings,
        jobs: watch::Sender<Jobs>,
        rules: &AddedRules,
    ) -> Result<Self, Failure> {
        let quirks = quirks(launch.runtime);
        let mut prepared = launch.clone();
        let side_api = quirks.prepare(&mut prepared, &user_settings).map_err(launch_failure)?;
        if side_api.is_some() {
            rules.add_to(&mut prepared.env).map_err(launch_failure)?;
        }
        let surroundings = (&prepared.env, prepared.sandbox.as_ref());
        let (process, stdin, stdout) =
            process::launch(&prepared.command, Path::new(&prepared.folder), surroundings).map_err(launch_failure)?;
        let client = json!({"name": "multiagent", "version": env!("CARGO_PKG_VERSION")});
        let mut hello =
            json!({"protocolVersion": 1, "clientCapabilities": quirks.client_capabilities(), "clientInfo": client});
        if let Some(meta) = prepared.meta {
            hello["_meta"] = meta;
        }
        let mut session = Self {
            id: String::new(),
            launch,
            rpc: Rpc::new(stdin, stdout),
            quirks,
            side_api,
            options: Options::default(),
            jobs,
            has_ended: false,
            capabilities: Value::Null,
            quota: Quota::default(),
            usual: Choices { mode: user_settings.mode.clone(), ..Choices::default() },
            chosen: Choices::default(),
            user_settings,
            job_finder: None,
            process,
        };
        session.capabilities =
            session.call("initialize", &hello, FailureKind::Launch).await?["agentCapabilities"].take();
        Ok(session)
    }

    /// The agent's next message. What it says of jobs and limits is noted on the way, whoever is listening.
    pub async fn next(&mut self) -> Incoming {
        let message = self.rpc.next().await;
        match &message {
            Incoming::Notification { method, params } if method == quota::UPDATE_METHOD => self.quota.observe(params),
            Incoming::Notification { params, .. } if params["sessionId"] == self.id => {
                self.jobs.send_modify(|jobs| jobs.observe(&params["update"]));
            }
            _ => {}
        }
        message
    }

    pub async fn open_new(&mut self) -> Result<(), Failure> {
        let opened = self.call("session/new", &self.setup(None), FailureKind::Launch).await?;
        let id = opened["sessionId"].owned_text().ok_or_else(|| launch_failure("session/new returned no sessionId"))?;
        // Its own reading of the user's configuration is better than ours.
        self.usual.mode.take_if(|_| {
            self.side_api.is_some() || self.options.base_mode().is_some_and(|it| self.quirks.is_configured_mode(&it))
        });
        self.enter(id).await
    }

    /// A session is given up only if it is gone. Any other fault fails the turn, and may be mended.
    /// `is_missing` says that we have not found its transcript either.
    pub async fn resume(&mut self, id: &str, is_missing: bool) -> Result<Resumed, Failure> {
        let resume = self.capabilities["sessionCapabilities"]["resume"].is_object().then_some("session/resume");
        let Some(method) = resume.or(self.capabilities["loadSession"].is_true().then_some("session/load")) else {
            return Ok(Resumed::Never);
        };
        match self.exchange(method, &self.setup(Some(id))).await {
            Ok(_) => self.enter(id.to_owned()).await.map(|()| Resumed::Yes),
            Err(Fault::Refused(error)) if refusal::is_unknown_session(&error) => Ok(Resumed::Never),
            Err(Fault::Refused(error)) if is_missing && !self.may_pass(&error) => Ok(Resumed::Never),
            Err(fault) => Err(self.failure_of(fault, FailureKind::Resume).await),
        }
    }

    fn may_pass(&self, error: &Value) -> bool {
        let is_outage = crate::threads::http_status(error).is_some_and(|status| status == 429 || status >= 500);
        error["code"] == refusal::AUTH_REQUIRED || self.quirks.is_in_use(error) || is_outage
    }

    /// Gives the id of a copy of the session that ends before that turn.
    pub async fn fork(&mut self, id: &str, before: Option<&str>) -> Option<String> {
        let mut params = self.setup(Some(id));
        if let Some(turn) = before {
            params["cursorId"] = format!("before:{turn}").into();
        }
        self.exchange("session/fork", &params).await.ok()?["sessionId"].owned_text()
    }

    /// All of it is sent on every resume too: Codex would lose the instructions at its next compaction.
    fn setup(&self, id: Option<&str>) -> Value {
        let is_taken =
            |server: &&Value| server["type"] != "http" || self.capabilities["mcpCapabilities"]["http"].is_true();
        let servers: Vec<_> = self.launch.mcp_servers.iter().filter(is_taken).collect();
        let mut setup = json!({"cwd": self.launch.folder, "mcpServers": servers});
        if let Some(text) = self.launch.instructions.as_ref().filter(|_| self.takes_system_prompt()) {
            setup["systemPrompt"] = json!({"mode": "append", "content": [{"type": "text", "text": text}]});
        }
        if let Some(id) = id {
            setup["sessionId"] = id.into();
        }
        setup
    }

    pub fn takes_system_prompt(&self) -> bool {
        self.capabilities["sessionCapabilities"]["systemPrompt"].is_object()
    }

    pub fn takes_images(&self) -> bool {
        self.capabilities["promptCapabilities"]["image"].is_true()
    }

    pub fn was_told_to_plan(&self) -> bool {
        self.chosen.mode.as_deref() == Some("plan")
    }

    pub fn is_planning(&self) -> bool {
        self.options.mode().as_deref() == Some("plan")
    }

    /// Takes up the session that has just been opened, in the mode of its user's configuration: an adapter may have
    /// begun in a mode of its own, or in the transcript's last.
    async fn enter(&mut self, id: String) -> Result<(), Failure> {
        let sandboxed = self.launch.sandbox.as_ref().and(self.process.id());
        let owner = Owner { session: id.clone(), requests: self.rpc.sender(), sandboxed };
        self.jobs.send_modify(|jobs| jobs.belong_to(owner));
        self.job_finder = self.process.nearest_supervisor().map(Finder::below);
        self.id = id;
        if let Some(current) = self.options.base_mode() {
            let mode = self.usual.mode.clone().unwrap_or(current);
            let mut entered = self.set_mode(&mode).await;
            if let Some(asking) = self.quirks.asking_mode().filter(|_| entered.is_err()) {
                entered = self.set_mode(asking).await;
            }
            // An agent that is to ask must not run in a mode where it would not. One that may do all can ask us.
            if self.launch.permissions == Permissions::Ask {
                entered?;
            }
        }
        self.usual = self.options.chosen();
        Ok(())
    }

    async fn set_mode(&mut self, mode: &str) -> Result<(), Failure> {
        for setting in self.options.for_mode(mode) {
            self.apply(setting).await?;
        }
        Ok(())
    }

    /// `last_model` is the one that answered last, for a runtime that forgets it.
    pub async fn choose(&mut self, choices: &Choices, last_model: Option<&str>) -> Result<(), Failure> {
        let before = std::mem::replace(&mut self.chosen, choices.clone());
        let pick = |now: &Option<String>, before: Option<String>, usual: &Option<String>| {
            now.clone().or(before.and(usual.clone()))
        };
        let (model, effort) = (
            pick(&choices.model, before.model, &self.usual.model),
            pick(&choices.effort, before.effort, &self.usual.effort),
        );
        let earlier = last_model.filter(|_| self.quirks.forgets_model());
        if let Some(setting) = model.as_deref().or(earlier).and_then(|model| self.options.for_model(model)) {
            let set = self.apply(setting).await;
            // The model of an old chat may have been retired.
            if model.is_some() {
                set?;
            }
        }
        if let Some(setting) = effort.and_then(|effort| self.options.for_effort(&effort)) {
            self.apply(setting).await?;
        }
        match choices.mode.clone().or(self.usual.mode.clone()) {
            Some(mode) => self.set_mode(&mode).await,
            None => Ok(()),
        }
    }

    /// For a mode that was picked while `choose` waited for the agent.
    pub async fn catch_up_with_mode(&mut self, chosen: Option<String>) -> Result<(), Failure> {
        if chosen == self.chosen.mode {
            return Ok(());
        }
        self.choose(&Choices { mode: chosen, ..self.chosen.clone() }, None).await
    }

    async fn apply(&mut self, mut setting: Setting) -> Result<(), Failure> {
        setting.params["sessionId"] = self.id.as_str().into();
        self.call(setting.method, &setting.params, FailureKind::Choice).await?;
        self.options.confirm(&setting);
        Ok(())
    }

    /// In the middle of a turn, whose updates must not be passed over while waiting for an answer.
    /// The next turn sets the mode again if this did not take.
    pub fn switch_mode(&mut self, mode: &str) {
        self.chosen.mode = Some(mode.to_owned());
        for mut setting in self.options.for_mode(mode) {
            setting.params["sessionId"] = self.id.as_str().into();
            self.rpc.request(setting.method, &setting.params);
        }
    }

    /// Between turns, for an agent that may go on by itself. `None` is the usual mode.
    pub fn follow_mode(&mut self, chosen: Option<String>) {
        if let Some(mode) = chosen.or(self.usual.mode.clone()) {
            self.switch_mode(&mode);
        }
    }

    pub async fn wait_for_commands(&mut self) {
        let deadline = tokio::time::Instant::now() + COMMANDS_LIMIT;
        while self.options.commands.is_none()
            && let Ok(Incoming::Notification { params, .. }) = tokio::time::timeout_at(deadline, self.next()).await
        {
            self.options.observe(&params["update"], self.quirks);
        }
    }

    async fn call(&mut self, method: &str, params: &Value, on_error: FailureKind) -> Result<Value, Failure> {
        match self.exchange(method, params).await {
            Ok(result) => Ok(result),
            Err(fault) => Err(self.failure_of(fault, on_error).await),
        }
    }

    /// Other updates that arrive meanwhile are a replay of history, which the transcript has.
    async fn exchange(&mut self, method: &str, params: &Value) -> Result<Value, Fault> {
        let sent = self.rpc.request(method, params);
        let deadline = tokio::time::Instant::now() + SETUP_CALL_LIMIT;
        loop {
            match tokio::time::timeout_at(deadline, self.next()).await {
                Ok(Incoming::Response { id, result }) if id == sent => {
                    return result.inspect(|result| self.options.observe(result, self.quirks)).map_err(Fault::Refused);
                }
                Ok(Incoming::Response { .. }) => {}
                Ok(Incoming::Request { id, .. }) => self.rpc.refuse(&id),
                Ok(Incoming::Notification { params, .. }) => self.options.observe(&params["update"], self.quirks),
                Ok(Incoming::Closed) => return Err(Fault::Gone(self.end().await)),
                Err(_) => {
                    return Err(Fault::Gone(format!("{method} got no answer in {} s", SETUP_CALL_LIMIT.as_secs())));
                }
            }
        }
    }

    async fn failure_of(&mut self, fault: Fault, kind: FailureKind) -> Failure {
        let failure = match fault {
            Fault::Refused(error) => self.failure(&error, kind),
            Fault::Gone(detail) => return Failure { kind: FailureKind::Launch, detail },
        };
        let check = self.quirks.login_check(&self.launch).filter(|_| failure.kind == FailureKind::SignedOut);
        let Some(check) = check else { return failure };
        let surroundings = (&self.launch.env, self.launch.sandbox.as_ref());
        match process::run(&check, Path::new(&self.launch.folder), surroundings, &[], LOGIN_CHECK_LIMIT).await {
            Err(complaint) if !complaint.contains("Not logged in") => Failure { kind, detail: complaint },
            _ => failure,
        }
    }

    /// Returns the id that the response to the prompt will carry.
    pub fn prompt(&mut self, blocks: &[Value]) -> u64 {
        self.rpc.request("session/prompt", &json!({"sessionId": self.id, "prompt": blocks}))
    }

    /// Lists as a job what a shell call that has just ended has left running.
    pub fn look_for_job(&mut self, call: &ToolCall) {
        let Some(finder) = self.job_finder.as_mut().filter(|_| call.kind() == ToolKind::Shell) else { return };
        let tool = call.tool();
        let command = &tool.input.shown;
        let announced = self.quirks.announced_job(&tool.result.output.shown, &self.launch.env);
        let found = announced.and_then(|job| finder.announced(job));
        if let Some(job) = found.or_else(|| finder.left_by(command, call.began.elapsed())) {
            job.list_in(&self.jobs, command);
        }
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
        match self.quirks.adapter().filter(|_| refusal::is_missing_login(error)) {
            Some(adapter) => Failure { kind: FailureKind::SignedOut, detail: adapter.login.to_owned() },
            None => Failure { kind, detail: refusal::words(error) },
        }
    }

    /// Whether the error is that of a subscription's limit, and when that ends if the agent has said so.
    pub fn limit_in(&self, error: &Value) -> (bool, Option<Millis>) {
        let resets_at = self.quota.resets_at(error);
        (error["code"] == quota::LIMIT_REACHED || resets_at.is_some(), resets_at)
    }

    /// Ends a session that was never prompted, and leaves as little of it as can be.
    pub async fn discard(mut self) {
        if let Some(api) = &self.side_api {
            api.delete(&self.id).await;
        }
        self.end().await;
    }

    /// Without asking it to end.
    pub async fn kill(&mut self) {
        self.jobs.send_modify(Jobs::end_all);
        self.process.kill().await;
    }

    /// Gives the process's last words.
    pub async fn end(&mut self) -> String {
        self.has_ended = true;
        self.jobs.send_modify(Jobs::end_all);
        self.process.end().await
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.has_ended {
            self.jobs.send_modify(Jobs::end_all);
        }
    }
}
