//! The end of a turn: the transcript takes over from the live stream, and the thread notes what came of it.

use std::time::Duration;

use anyhow::Result;
use model::{
    Millis,
    chat::TurnState,
    entry::{Body, FailureKind, Notice},
    ids::EntryId,
    link::JournalItem,
    text::without_middle,
};
use tokio::time::{Instant, sleep};

use super::{
    overlay::Overlay,
    settle::{Outcome, settle, unrecorded_calls},
    spending::Counted,
    worker::Worker,
};
use crate::{
    locked, now,
    queue::Check,
    store::{Ending, Thread, Turn},
};

/// How long an agent may take to write down a turn that it has ended.
const FLUSH_LIMIT: Duration = Duration::from_secs(2);
/// Of what an agent is told about calls that its session has dropped.
const UNRECORDED_BYTES: usize = 16 << 10;

impl Worker {
    /// Lets the transcript take over from the live stream, and ends the turn in the same frame.
    pub(super) async fn finish(
        &mut self,
        turn: &Turn,
        mut overlay: Overlay,
        outcome: Outcome,
        briefed: Option<Thread>,
    ) -> Result<()> {
        let node = self.node.clone();
        let deadline = Instant::now() + if self.session.is_some() { FLUSH_LIMIT } else { Duration::ZERO };
        let mut written = self.inspect(Some(turn.first_line)).await?;
        while written.is_expected
            && (written.entries.is_empty() || written.facts.turn_open)
            && Instant::now() < deadline
        {
            sleep(Duration::from_millis(40)).await;
            written = self.inspect(Some(turn.first_line)).await?;
        }
        self.last_own_prompt = written.facts.prompted;
        let had_session = self.session.is_some();
        self.lines = Some(written.lines.max(turn.first_line));
        let recorded_output = |call: &str| {
            let id = EntryId::of_tool(self.thread, call);
            match &written.entries.iter().find(|placed| placed.entry.id == id)?.entry.body {
                Body::Tool(tool) => Some(tool.result.output.shown.clone()),
                _ => None,
            }
        };
        self.jobs.send_modify(|jobs| {
            jobs.forget_finished_turn();
            jobs.fill_in_output(recorded_output);
        });
        if !self.keeps_process(&outcome, &overlay).await? {
            self.close().await;
        }
        for notice in node.take_job_notices(self.thread, &self.jobs).await? {
            overlay.add_notice(notice);
        }
        let is_cut_off = outcome != Outcome::Done && written.is_expected;
        let unrecorded = if is_cut_off { unrecorded_calls(&overlay, &written) } else { String::new() };
        // Gemini drops a turn that was stopped, and then cannot resume a session that has no other. That needs a
        // recap only if the person saw an answer.
        let is_unwritten = had_session && !written.is_expected;
        let answered = written.has_answer() || overlay.has_answer() || is_unwritten;
        let heard = written.has_prompt() || is_unwritten;
        let compacted = written.entries.iter().any(|it| it.entry.body == Body::Notice(Notice::Compacted));
        let note = |thread: &mut Thread| {
            thread.answered |= answered;
            if let Some(briefed) = briefed.filter(|_| heard) {
                (thread.state.needs_briefing, thread.state.skill_told) = (false, briefed.state.choices.skill);
                thread.state.unrecorded.clear();
            }
            thread.state.unrecorded =
                without_middle(&format!("{}{unrecorded}", thread.state.unrecorded), UNRECORDED_BYTES);
            // A summary does not hold the skill's whole text.
            thread.state.skill_told.take_if(|_| compacted);
            match outcome {
                Outcome::Rejected(_) => thread.state.rejections += 1,
                Outcome::Done => thread.state.rejections = 0,
                Outcome::Stopped | Outcome::Failed(_) | Outcome::Outage(..) => {}
            }
        };
        node.store.change_thread(self.thread, note).await?;
        let state = outcome.state();
        let is_outage = matches!(outcome, Outcome::Outage(..));
        let began = overlay.began();
        let answered = written.has_answer() || (overlay.has_answer() && !written.is_expected);
        let ending = outcome.failure().map(|it| Ending {
            failure: it.clone(),
            is_outage,
            answered,
            time: now(),
            resets_at: if let Outcome::Outage(_, resets_at) = outcome { resets_at } else { None },
        });
        let mut items = settle(overlay, &written, outcome);
        self.account_for(turn, began, state, &items).await?;
        // Erased while the turn is open, so that a crash now would not leave its text for good.
        if node.store.thread(self.thread).await?.state.forgotten {
            items.retain(|item| matches!(item, JournalItem::Call(_)));
            node.erase(self.thread).await?;
        }
        let _frame = node.turn_end.lock().await;
        node.store.advance(&Turn { ending, ..turn.clone() }, |state| !state.is_over(), state, items).await?;
        node.library.release(self.thread);
        node.queues.stir();
        node.news.notify_one();
        Ok(())
    }

    /// Before the turn is over, so that the dispatcher's next step knows what it spent and that a check is due.
    async fn account_for(&mut self, turn: &Turn, began: Millis, state: TurnState, items: &[JournalItem]) -> Result<()> {
        let node = &self.node;
        let unattended = turn.unattended;
        self.was_unattended = unattended;
        locked(&self.meter).restart(began);
        node.count_calls(self.thread, &self.meter, Counted::Turn, unattended).await?;
        let told =
            items.iter().filter_map(|item| if let JournalItem::Call(call) = item { Some(call.clone()) } else { None });
        node.record_calls(self.thread, told.collect(), unattended).await?;
        let thread = node.store.thread(self.thread).await?;
        let has_check = state == TurnState::Done && !node.queues.desk(thread.agent).settings.check_command.is_empty();
        // AutoFix would speak in a chat that another agent has.
        let is_leaving = thread.state.passed_in == Some(turn.id);
        let Some(folder) =
            node.working_folder(&thread).filter(|_| has_check && !thread.state.has_guest && !thread.state.is_subagent)
        else {
            return Ok(());
        };
        node.change_desk(thread.agent, |desk| {
            desk.want_check(Check { thread: thread.first(), folder, since: began, fixes: 0 }, unattended);
            desk.checks.retain(|check| !is_leaving || check.thread != thread.first());
            Ok(())
        })
        .await
    }

    /// Whether the agent's process stays after a turn that ended so.
    async fn keeps_process(&self, outcome: &Outcome, overlay: &Overlay) -> Result<bool> {
        let Some(session) = self.session.as_ref().filter(|session| !session.has_ended) else { return Ok(false) };
        // Its jobs could wake it, and it would spend on.
        if outcome.failure().is_some_and(|it| matches!(it.kind, FailureKind::Limit | FailureKind::Silent)) {
            return Ok(false);
        }
        if self.jobs.borrow().are_active() {
            return Ok(true);
        }
        let is_last = self.node.store.open_turns(Some(self.thread)).await?.len() == 1;
        let has_subagent = overlay.started_subagent() || self.node.library.has_busy_subagent(self.thread);
        // Cancelling does not end a running command in every agent, and a failed one may be in any state.
        Ok(*outcome == Outcome::Done && (!session.quirks.locks_session() || !is_last || has_subagent))
    }
}
