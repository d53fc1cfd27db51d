//! From sending a prompt until the agent has answered it, failed, or been stopped.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use history::{json::Loose, tools::error_message};
use model::{
    Millis,
    agent::Runtime,
    autosend::Limit,
    chat::TurnState,
    entry::{Failure, FailureKind},
    ids::CallKey,
    job::JobState,
    link::JournalItem,
    usage::{Call, Usage},
};
use serde_json::{Value, json};
use tokio::{
    sync::{
        mpsc::{self, UnboundedReceiver},
        watch,
    },
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Message,
    overlay::Overlay,
    rejection::{is_outage, is_rejection},
    requests::Requests,
    settle::Outcome,
    spending::{Counted, SharedMeter},
};
use crate::{
    Node,
    acp::{Incoming, Session},
    agents::Profile,
    now,
    runtimes::opencode::SideNews,
    store::Turn,
};

/// Changes are journalled at most this often.
const FLUSH_EVERY: Duration = Duration::from_millis(50);
/// Text that only grows is journalled this often, and after a lull. In between, open tabs are sent its tail.
const FLUSH_GROWTH_EVERY: Duration = Duration::from_secs(5);
const LULL: Duration = Duration::from_millis(700);
const TAIL_EVERY: Duration = Duration::from_millis(25);
/// An agent that has not stopped by now is ended.
const STOP_GRACE: Duration = Duration::from_secs(4);
const SIDE_POLL: Duration = Duration::from_millis(500);
/// How often an unattended turn's transcript is looked at for new calls. A person's is less urgent.
const METER_EVERY: Duration = Duration::from_millis(200);

/// What sets a turn going, which also decides when it is over.
pub enum Opening<'a> {
    /// The blocks of a prompt. The turn lasts until the agent answers it.
    Prompt(&'a [Value]),
    /// The agent has begun by itself, and may have asked something already. The turn lasts while it works or asks.
    Unprompted(Option<Incoming>),
}

pub struct Conversation<'a> {
    pub(super) node: &'a Arc<Node>,
    pub(super) turn: &'a Turn,
    pub(super) agent: &'a Profile,
    pub(super) session: &'a mut Session,
    pub(super) overlay: &'a mut Overlay,
    pub(super) requests: Requests,
    pub(super) stop_by: Option<Instant>,
    /// Time in which neither a tool ran nor a person was waited for.
    model_time: Duration,
    last_sign_of_life: Instant,
    /// Why we stop an unattended turn.
    halted: Option<FailureKind>,
    /// Why the runtime asks the model again, while it does.
    pub(super) retrying: Option<String>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        node: &'a Arc<Node>,
        turn: &'a Turn,
        agent: &'a Profile,
        session: &'a mut Session,
        overlay: &'a mut Overlay,
    ) -> Self {
        overlay.has_transcript = agent.settings.runtime != Runtime::Acp;
        Self {
            node,
            turn,
            agent,
            session,
            overlay,
            requests: Requests::default(),
            stop_by: None,
            model_time: Duration::ZERO,
            last_sign_of_life: Instant::now(),
            halted: None,
            retrying: None,
        }
    }

    pub async fn run(
        mut self,
        opening: Opening<'_>,
        inbox: &mut UnboundedReceiver<Message>,
        meter: &SharedMeter,
    ) -> Result<Outcome> {
        let outcome = self.follow(opening, inbox, meter).await?;
        Ok(match (outcome, self.halted, self.retrying) {
            // OpenCode waits out a limit by itself, for as long as that takes.
            (Outcome::Stopped, Some(FailureKind::Silent), Some(detail)) => {
                Outcome::Outage(Failure { kind: FailureKind::Model, detail }, None)
            }
            (Outcome::Stopped, Some(kind), _) => Outcome::Failed(Failure { kind, detail: String::new() }),
            (outcome, ..) => outcome,
        })
    }

    async fn follow(
        &mut self,
        opening: Opening<'_>,
        inbox: &mut UnboundedReceiver<Message>,
        meter: &SharedMeter,
    ) -> Result<Outcome> {
        let prompt = match opening {
            Opening::Prompt(blocks) => Some(self.session.prompt(blocks)),
            Opening::Unprompted(Some(Incoming::Request { id, method, params })) => {
                self.take_request(id, &method, &params).await?;
                None
            }
            Opening::Unprompted(_) => None,
        };
        let (mut stirred, mut next_look) = (self.node.queues.stirred.subscribe(), Instant::now() + METER_EVERY);
        let is_metered = self.turn.unattended || self.overlay.has_transcript;
        let (_poller, mut side_news) = self.poll_side_api();
        let (mut flushed, mut next_tail) = (Instant::now() - FLUSH_EVERY, Instant::now());
        loop {
            self.tell_of_jobs().await?;
            if prompt.is_none()
                && let Some(outcome) = self.unprompted_outcome()
            {
                self.cancel_requests();
                return Ok(outcome);
            }
            let (since, model_works) = (Instant::now(), !self.requests.are_open() && !self.overlay.has_running_tool());
            let mut result = None;
            let next_flush = match self.overlay.has_changes() {
                true => flushed + FLUSH_EVERY,
                false => (flushed + FLUSH_GROWTH_EVERY).min(next_tail + LULL),
            };
            tokio::select! {
                biased;
                Some(message) = inbox.recv() => self.obey(message).await?,
                () = sleep_until(self.stop_by.unwrap_or(since)), if self.stop_by.is_some() => {
                    self.session.end().await;
                    return Ok(Outcome::Stopped);
                }
                () = async { if next_tail > Instant::now() { sleep_until(next_tail).await } }, if self.overlay.has_new_tail => {
                    self.overlay.tail().map(|tail| self.node.tails.send(tail));
                    next_tail = Instant::now() + TAIL_EVERY;
                }
                () = sleep_until(next_flush), if self.overlay.has_changes() || self.overlay.has_grown() => {
                    self.flush().await?;
                    flushed = Instant::now();
                }
                () = sleep_until(next_look), if is_metered && self.stop_by.is_none() => {
                    self.watch_over(meter, &mut stirred).await?;
                    next_look = Instant::now() + METER_EVERY * if self.turn.unattended { 1 } else { 5 };
                }
                Some(news) = side_news.recv() => self.take_side_news(news).await?,
                message = self.session.next() => match message {
                    Incoming::Response { id, result: answer } if Some(id) == prompt => result = Some(answer),
                    Incoming::Response { result, .. } => self.observe(&result.unwrap_or_default()).await?,
                    Incoming::Request { id, method, params } => self.take_request(id, &method, &params).await?,
                    Incoming::Notification { method, params } => {
                        self.last_sign_of_life = Instant::now();
                        if method == "session/update" && params["sessionId"] == self.session.id {
                            self.observe(&params["update"]).await?;
                            self.overlay.apply(&params["update"], self.session.quirks);
                            self.look_for_job(&params["update"]);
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
                return Ok(self.outcome(result).await);
            }
        }
    }

    async fn tell_of_jobs(&mut self) -> Result<()> {
        for notice in self.node.take_job_notices(self.turn.thread, &self.session.jobs).await? {
            self.overlay.add_notice(notice);
        }
        Ok(())
    }

    /// How a turn without a prompt has ended, if it has.
    fn unprompted_outcome(&self) -> Option<Outcome> {
        match self.session.jobs.borrow().own_turn().map(|turn| turn.state) {
            Some(JobState::Running) => None,
            _ if self.stop_by.is_some() => Some(Outcome::Stopped),
            None => (!self.requests.are_open()).then_some(Outcome::Done),
            Some(JobState::Completed) => Some(Outcome::Done),
            Some(JobState::Stopped | JobState::Ended) => Some(Outcome::Stopped),
            Some(JobState::Failed) => {
                Some(Outcome::Failed(Failure { kind: FailureKind::Model, detail: String::new() }))
            }
        }
    }

    /// Stops an unattended turn that has reached a limit, or has been silent for too long.
    async fn watch_over(&mut self, meter: &SharedMeter, stirred: &mut watch::Receiver<()>) -> Result<()> {
        if !self.turn.unattended {
            let settings = &self.node.queues.desk(self.agent.id).settings;
            if [settings.daily_budget, settings.monthly_budget] != [Limit::default(); 2] {
                self.node.count_calls(self.turn.thread, meter, Counted::Turn, false).await?;
            }
            return Ok(());
        }
        if self.node.count_calls(self.turn.thread, meter, Counted::Turn, true).await? || self.requests.are_open() {
            self.last_sign_of_life = Instant::now();
        }
        let (patience, may_differ) =
            (self.node.queues.desk(self.agent.id).settings.silence_seconds, stirred.has_changed()?);
        stirred.mark_unchanged();
        if may_differ && self.node.is_at_limit(self.turn.thread).await? {
            self.halted = Some(FailureKind::Limit);
        } else if self.last_sign_of_life.elapsed() > Duration::from_secs(patience.into()) {
            self.halted = Some(FailureKind::Silent);
        }
        if self.halted.is_some() { self.obey(Message::Stop(self.turn.id)).await } else { Ok(()) }
    }

    /// An agent switches its own mode, as when a plan is approved. The next turn must not switch it back.
    async fn observe(&mut self, message: &Value) -> Result<()> {
        let before = self.session.options.mode();
        self.session.options.observe(message, self.session.quirks);
        if let Some(mode) = self.session.options.mode().filter(|mode| Some(mode) != before.as_ref()) {
            self.node
                .store
                .change_thread(self.turn.thread, |thread| thread.state.choices.mode = Some(mode.clone()))
                .await?;
            self.overlay.note(JournalItem::Mode(mode));
        }
        Ok(())
    }

    async fn outcome(&mut self, result: Result<Value, Value>) -> Outcome {
        if let Ok(result) = &result
            && !self.overlay.has_transcript
            && result["usage"].is_object()
        {
            self.overlay.count(Call {
                key: CallKey::new(&self.turn.id.to_string()),
                model: self.session.options.model().unwrap_or_default(),
                time: Some(now()),
                usage: usage(&result["usage"]),
                cache_write_1h: 0,
                duration: Some(self.model_time.as_millis() as Millis),
            });
        }
        let model_failure = |detail: String| Failure { kind: FailureKind::Model, detail };
        let (failure, error) = match result {
            // It had finished before it heard of the limit.
            Ok(result)
                if self.halted.is_some()
                    && result["stopReason"] == "end_turn"
                    && self.session.quirks.hidden_failure(&result).is_none() =>
            {
                return Outcome::Done;
            }
            _ if self.stop_by.is_some() => return Outcome::Stopped,
            Err(error) => (self.session.failure(&error, FailureKind::Model), error),
            Ok(result) => match (self.session.quirks.hidden_failure(&result), result["stopReason"].text()) {
                (Some(failure), _) => (model_failure(error_message(&failure)), json!({"message": failure})),
                (None, "cancelled") => return Outcome::Stopped,
                (None, reason @ ("error" | "refusal" | "max_tokens" | "max_turn_requests"))
                    if !self.requests.denied =>
                {
                    return Outcome::Failed(model_failure(format!("stopReason: {reason}")));
                }
                _ => return Outcome::Done,
            },
        };
        let status = match &self.session.side_api {
            Some(api) => api.failed_status(&self.session.id).await,
            None => None,
        };
        let (is_limit, resets_at) = self.session.limit_in(&error);
        if is_limit {
            Outcome::Outage(failure, resets_at)
        } else if is_rejection(&error, status) {
            Outcome::Rejected(failure)
        } else if failure.kind == FailureKind::Model && is_outage(&error, status) {
            Outcome::Outage(failure, None)
        } else {
            Outcome::Failed(failure)
        }
    }

    /// What a command leaves behind when it is stopped is no job.
    fn look_for_job(&mut self, update: &Value) {
        if let Some(call) = self.overlay.call_ended_by(update).filter(|_| self.stop_by.is_none()) {
            self.session.look_for_job(call);
        }
    }

    async fn flush(&mut self) -> Result<()> {
        let state = if self.requests.are_open() { TurnState::WaitingForPerson } else { TurnState::Running };
        self.node.store.advance(self.turn, |state| !state.is_over(), state, self.overlay.changes()).await?;
        self.node.news.notify_one();
        Ok(())
    }

    async fn obey(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Stop(turn) if turn == self.turn.id && self.stop_by.is_none() => {
                self.stop_by = Some(Instant::now() + STOP_GRACE);
                self.session.jobs.send_modify(|jobs| {
                    jobs.cut_off(self.overlay.running_calls());
                    jobs.stop_own_turn();
                });
                self.session.cancel();
                // Gemini does not stop while a request is unanswered.
                self.cancel_requests();
            }
            Message::Answer(request, answer) => self.answer(request, answer).await?,
            Message::Reply(question, reply) => self.reply(question, reply),
            Message::Mode(mode) => self.session.switch_mode(&mode),
            Message::Stop(_) | Message::QueueChanged => {}
        }
        Ok(())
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
