//! From sending a prompt until the agent has answered it, failed, or been stopped.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use history::{json::Loose, tools::error_message};
use model::{
    Millis,
    agent::Runtime,
    chat::TurnState,
    entry::{Answer, Body, Decision, Failure, FailureKind, Notice, Permission, RuleScope, Tool},
    ids::{CallKey, EntryId, ThreadId},
    usage::{Call, Usage},
};
use serde_json::Value;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver},
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use super::{Message, overlay::Overlay, rules, settle::Outcome};
use crate::{
    Node,
    acp::{Incoming, Session, ToolCall},
    agents::Profile,
    now,
    runtimes::opencode::SideNews,
    store::Turn,
};

/// Streamed fragments are stored and sent on at most this often.
const FLUSH_EVERY: Duration = Duration::from_millis(50);
/// An agent that has not stopped by now is ended.
const STOP_GRACE: Duration = Duration::from_secs(4);
const SIDE_POLL: Duration = Duration::from_millis(500);
const PERMISSION_METHOD: &str = "session/request_permission";

pub struct Conversation<'a> {
    node: &'a Node,
    turn: &'a Turn,
    agent: &'a Profile,
    folder: String,
    session: &'a mut Session,
    overlay: &'a mut Overlay,
    pending: Vec<(EntryId, Option<RuleScope>, Asker)>,
    side_requests_seen: HashSet<String>,
    denied: bool,
    stop_by: Option<Instant>,
    /// Time in which neither a tool ran nor a person was waited for.
    model_time: Duration,
}

/// Where the answer to a permission request goes.
enum Asker {
    Rpc { id: Value, options: Value },
    SideApi(String),
}

impl<'a> Conversation<'a> {
    pub fn new(
        node: &'a Node,
        turn: &'a Turn,
        agent: &'a Profile,
        folder: String,
        session: &'a mut Session,
        overlay: &'a mut Overlay,
    ) -> Self {
        let (pending, side_requests_seen, model_time) = Default::default();
        Self {
            node,
            turn,
            agent,
            folder,
            session,
            overlay,
            pending,
            side_requests_seen,
            denied: false,
            stop_by: None,
            model_time,
        }
    }

    pub async fn run(mut self, inbox: &mut UnboundedReceiver<Message>) -> Result<Outcome> {
        let prompt = self.session.prompt(&self.turn.text);
        let (_poller, mut side_news) = self.poll_side_api();
        let mut next_flush = Instant::now();
        loop {
            let (since, model_works) = (Instant::now(), self.pending.is_empty() && !self.overlay.has_running_tool());
            let mut result = None;
            tokio::select! {
                biased;
                Some(message) = inbox.recv() => self.obey(message).await?,
                () = sleep_until(self.stop_by.unwrap_or(since)), if self.stop_by.is_some() => {
                    self.session.end().await;
                    return Ok(Outcome::Stopped);
                }
                () = sleep_until(next_flush), if self.overlay.has_changes() => {
                    self.flush().await?;
                    next_flush = Instant::now() + FLUSH_EVERY;
                }
                Some(news) = side_news.recv() => self.take_side_news(news).await?,
                message = self.session.rpc.next() => match message {
                    Incoming::Response { id, result: answer } => result = (id == prompt).then_some(answer),
                    Incoming::Request { id, method, params } if method == PERMISSION_METHOD => {
                        let call = self.overlay.tool_call(&params["toolCall"], self.session.quirks);
                        let (tool, is_exact) = (call.tool(), call.is_exact(self.session.quirks));
                        self.ask(tool, is_exact, Asker::Rpc { id, options: params["options"].clone() }).await?;
                    }
                    Incoming::Request { id, .. } => self.session.rpc.refuse(&id),
                    Incoming::Notification { method, params } => {
                        if method == "session/update" && params["sessionId"] == self.session.id {
                            self.overlay.apply(&params["update"], self.session.quirks);
                        }
                    }
                    Incoming::Closed => {
                        let failure = Failure { kind: FailureKind::Exited, detail: self.session.end().await };
                        return Ok(if self.stop_by.is_some() { Outcome::Stopped } else { Outcome::Failed(failure) });
                    }
                },
            }
            if model_works {
                self.model_time += since.elapsed();
            }
            if let Some(result) = result {
                self.cancel_requests();
                return Ok(self.outcome(result));
            }
        }
    }

    fn outcome(&mut self, result: Result<Value, Value>) -> Outcome {
        if let Ok(result) = &result
            && self.agent.settings.runtime == Runtime::Acp
            && result["usage"].is_object()
        {
            self.overlay.count(Call {
                key: CallKey::new(&self.turn.id.to_string()),
                model: self.session.model.clone(),
                time: Some(now()),
                usage: usage(&result["usage"]),
                cache_write_1h: 0,
                duration: Some(self.model_time.as_millis() as Millis),
            });
        }
        let model_failure = |detail: String| Outcome::Failed(Failure { kind: FailureKind::Model, detail });
        match result {
            _ if self.stop_by.is_some() => Outcome::Stopped,
            Err(error) => Outcome::Failed(self.session.failure(&error, FailureKind::Model)),
            Ok(result) => match (self.session.quirks.hidden_failure(&result), result["stopReason"].text()) {
                (Some(failure), _) => model_failure(error_message(&failure)),
                (None, "cancelled") => Outcome::Stopped,
                (None, reason @ ("error" | "refusal" | "max_tokens" | "max_turn_requests")) if !self.denied => {
                    model_failure(format!("stopReason: {reason}"))
                }
                _ => Outcome::Done,
            },
        }
    }

    async fn flush(&mut self) -> Result<()> {
        let state = if self.pending.is_empty() { TurnState::Running } else { TurnState::WaitingForPerson };
        self.node.store.advance(self.turn, |state| !state.is_over(), state, self.overlay.changes()).await?;
        self.node.news.notify_one();
        Ok(())
    }

    async fn obey(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Stop(turn) if turn == self.turn.id && self.stop_by.is_none() => {
                self.stop_by = Some(Instant::now() + STOP_GRACE);
                self.session.cancel();
                // Gemini does not stop while a request is unanswered.
                self.cancel_requests();
            }
            Message::Answer(request, answer) => {
                let Some(index) = self.pending.iter().position(|(id, ..)| *id == request) else { return Ok(()) };
                let (_, scope, asker) = self.pending.remove(index);
                if let Some(rule) = scope.as_ref().filter(|_| answer == Answer::Always) {
                    self.node.store.add_rule(self.agent.id, rule).await?;
                    self.node.agents_changed();
                    let covered: Vec<_> = self.pending.extract_if(.., |(_, other, _)| *other == scope).collect();
                    for (id, _, asker) in covered {
                        self.decide(id, asker, Decision::AllowedByRule);
                    }
                }
                let decision = match answer {
                    Answer::Always if scope.is_some() => Decision::AllowedAlways,
                    Answer::Once | Answer::Always => Decision::AllowedOnce,
                    Answer::Deny => Decision::Denied,
                };
                self.denied |= answer == Answer::Deny;
                self.decide(request, asker, decision);
            }
            Message::Stop(_) | Message::QueueChanged => {}
        }
        Ok(())
    }

    async fn ask(&mut self, tool: Tool, is_exact: bool, asker: Asker) -> Result<()> {
        let rule = is_exact.then(|| rules::scope(&tool, &self.folder, &rules::home(self.node)));
        if self.stop_by.is_some() {
            reply(self.session, asker, None);
        } else if self.session.quirks.is_harmless(&tool.name)
            || rules::allows(self.node, self.agent, rule.as_ref()).await?
        {
            reply(self.session, asker, Some(true));
        } else {
            let id = self.overlay.ask(Permission { tool, rule: rule.clone(), decision: None });
            self.pending.push((id, rule, asker));
        }
        Ok(())
    }

    fn decide(&mut self, id: EntryId, asker: Asker, decision: Decision) {
        self.overlay.decide(id, decision);
        reply(self.session, asker, (decision != Decision::Expired).then_some(decision != Decision::Denied));
    }

    fn cancel_requests(&mut self) {
        for (id, _, asker) in std::mem::take(&mut self.pending) {
            self.decide(id, asker, Decision::Expired);
        }
    }

    /// The polling ends when the returned set is dropped.
    fn poll_side_api(&self) -> (JoinSet<()>, mpsc::Receiver<SideNews>) {
        let (mut poller, (sender, news)) = (JoinSet::new(), mpsc::channel(1));
        if let Some(api) = self.session.side_api.clone() {
            let session = self.session.id.clone();
            poller.spawn(async move {
                loop {
                    sleep(SIDE_POLL).await;
                    if let Ok(news) = api.poll(&session).await {
                        let _ = sender.send(news).await;
                    }
                }
            });
        }
        (poller, news)
    }

    async fn take_side_news(&mut self, news: SideNews) -> Result<()> {
        if let Some(reason) = news.retry {
            self.overlay.show("retry", Body::Notice(Notice::Retrying(error_message(&reason))));
        }
        for (id, tool) in news.requests {
            if self.side_requests_seen.insert(id.clone()) {
                self.ask(tool, true, Asker::SideApi(id)).await?;
            }
        }
        Ok(())
    }
}

/// `None` cancels the request.
fn reply(session: &Session, asker: Asker, allow: Option<bool>) {
    match (asker, &session.side_api) {
        (Asker::Rpc { id, options }, _) => session.answer_permission(&id, &options, allow),
        (Asker::SideApi(id), Some(api)) => _ = tokio::spawn(api.clone().reply(id, allow == Some(true))),
        (Asker::SideApi(_), None) => {}
    }
}

/// Between turns nobody is there to ask, so only the saved rules allow anything.
pub async fn answer_unattended(
    node: &Node,
    thread: ThreadId,
    session: &Session,
    id: &Value,
    method: &str,
    params: &Value,
) {
    if method != PERMISSION_METHOD {
        return session.rpc.refuse(id);
    }
    let mut call = ToolCall::new(&params["toolCall"], session.quirks);
    call.update(&params["toolCall"]);
    let allowed = async {
        let (spec, _) = node.store.thread(thread).await?;
        let agent = node.agents.get(spec.agent)?;
        let folder = node.folder_for(&agent, spec.folder)?;
        let rule = call.is_exact(session.quirks).then(|| rules::scope(&call.tool(), &folder, &rules::home(node)));
        rules::allows(node, &agent, rule.as_ref()).await
    };
    session.answer_permission(id, &params["options"], Some(allowed.await.unwrap_or(false)));
}

/// Agents differ on whether input includes the cache and output the thoughts. The total tells.
fn usage(counts: &Value) -> Usage {
    let (total, thoughts) = (counts["totalTokens"].count(), counts["thoughtTokens"].count());
    let mut usage = Usage {
        input: counts["inputTokens"].count(),
        output: counts["outputTokens"].count(),
        cache_read: counts["cachedReadTokens"].count(),
        cache_write: counts["cachedWriteTokens"].count(),
    };
    if [total, total - thoughts].contains(&(usage.input + usage.output)) {
        usage.input = (usage.input - usage.cache_read - usage.cache_write).max(0);
    }
    if usage.total() != total {
        usage.output += thoughts;
    }
    usage
}
