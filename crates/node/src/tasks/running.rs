//! The worker of one task. A slot is marked in the transaction that begins its run, and runs never overlap.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use model::{
    Millis,
    chat::TurnState,
    entry::{Body, FailureKind},
    error::AppError,
    ids::{BlobId, ChatId, RunId, TaskId, ThreadId},
    link::{Command, Inquiry},
    task::{Run, RunFault, RunStatus},
    text::without_middle,
};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{
    Kept, condition,
    schedule::{Schedule, was_clock_corrected},
    script::SHOWN_BYTES,
};
use crate::{Node, locked, now, queue::Wanted};

const RUNS_KEPT: u64 = 50;
/// The clock may be set, or the machine sleep, meanwhile.
const LONGEST_REST: Duration = Duration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const PROMPTED_BYTES: usize = 64 << 10;

pub async fn work(node: Arc<Node>, id: TaskId) {
    let mut stirred = node.duties.stirred.subscribe();
    loop {
        stirred.mark_unchanged();
        let rest = node.step(id).await.unwrap_or_else(|error| {
            tracing::error!("task {id}: {error:#}");
            LONGEST_REST
        });
        let _ = timeout(rest, stirred.changed()).await;
    }
}

impl Node {
    /// Gives how long there is nothing to do.
    async fn step(self: &Arc<Self>, id: TaskId) -> Result<Duration> {
        let alone = self.duties.changing.lock().await;
        let (task, last) = (self.store.record::<Kept>(id.0).await?, self.store.last_record::<Run>(id.0).await?);
        if let Some(mut run) = last.filter(|run| run.status == RunStatus::Running) {
            drop(alone);
            // Whatever goes wrong, the run ends: looked at again, it would repeat its script.
            let fault = Box::pin(self.carry_out(&task, &mut run)).await.unwrap_or_else(|error| {
                run.detail = error.to_string();
                Some(RunFault::CannotStart)
            });
            while let Err(error) = self.end_run(run.clone(), fault).await {
                tracing::error!("task {id}: {error:#}");
                sleep(LONGEST_REST).await;
            }
            return Ok(Duration::ZERO);
        }
        if task.settings.paused {
            return Ok(Duration::from_secs(3600));
        }
        if was_clock_corrected(task.done, now()) {
            self.store.change_record(id.0, |task: &mut Kept| task.done = now()).await?;
            self.duties_changed();
            return Ok(Duration::ZERO);
        }
        let schedule = Schedule::new(&task.settings.cron, &task.settings.timezone, self.queues.machine_zone)?;
        if let Some(due) = schedule.due(task.done, now()) {
            return self.begin_run(task, Some(due)).await.map(|_| Duration::ZERO);
        }
        let left = schedule.after(task.done).next().map(|next| (next - now()).max(1).cast_unsigned());
        Ok(left.map_or(LONGEST_REST, Duration::from_millis).min(LONGEST_REST))
    }

    /// Under the lock of duties.
    pub(super) async fn begin_run(&self, mut task: Kept, due: Option<(Millis, u64)>) -> Result<Run> {
        let last = self.store.last_record::<Run>(task.id.0).await?;
        ensure!(last.is_none_or(|run| run.status != RunStatus::Running), AppError::TaskRunning);
        let (slot, missed) = (due.map(|(slot, _)| slot), due.map_or(0, |(_, missed)| missed));
        let (ended_at, output, exit_code, notified, chat_id, fault, detail) = Default::default();
        let (id, task_id, status, started_at) = (RunId(Uuid::now_v7()), task.id, RunStatus::Running, now());
        let run = Run {
            id,
            task_id,
            status,
            started_at,
            ended_at,
            slot,
            missed,
            output,
            exit_code,
            notified,
            chat_id,
            fault,
            detail,
        };
        task.done = slot.unwrap_or(task.done);
        self.store.add_child(&task, &run, RUNS_KEPT).await?;
        self.duties_changed();
        Ok(run)
    }

    pub(super) async fn end_run(&self, run: Run, fault: Option<RunFault>) -> Result<()> {
        let has_failed = fault.is_some() || run.exit_code.is_some_and(|code| code != 0);
        let status = if has_failed { RunStatus::Failed } else { RunStatus::Succeeded };
        self.store.put_record(&Run { status, fault, ended_at: Some(now()), ..run }).await?;
        locked(&self.duties.printed).remove(&run.id);
        self.duties_changed();
        Ok(())
    }

    /// Ends when the run must.
    pub(super) async fn cut_short(&self, task: &Kept, run: &Run) -> RunFault {
        let left = run.started_at + Millis::from(task.settings.time_limit_seconds) * 1000 - now();
        let mut stirred = self.duties.stirred.subscribe();
        let stopped = stirred.wait_for(|()| locked(&self.duties.stops).get(&task.id) == Some(&run.id));
        timeout(Duration::from_millis(left.max(0).cast_unsigned()), stopped)
            .await
            .map_or(RunFault::TimeLimit, |_| RunFault::Stopped)
    }

    async fn carry_out(self: &Arc<Self>, task: &Kept, run: &mut Run) -> Result<Option<RunFault>> {
        if let Some(chat) = run.chat_id {
            return self.follow_chat(task, run, ThreadId(chat.0)).await;
        }
        let (settings, mut text, mut mark) = (&task.settings, task.settings.prompt.clone(), None);
        if !settings.script.is_empty() {
            let (output, ending) = self.run_script(task, run).await?;
            run.output = condition::excerpt(&settings.notify_if, &output, SHOWN_BYTES);
            run.exit_code = ending.ok().flatten();
            let fault = ending.err();
            // With no time left, only a notification can follow.
            if fault == Some(RunFault::Stopped) || (fault.is_some() && !text.is_empty()) {
                return Ok(fault);
            }
            mark = fault.is_none().then(|| BlobId::of(output.as_bytes()));
            let has_changed = task.last_output.zip(mark).is_some_and(|(last, mark)| last != mark);
            let goes_on = condition::holds(&settings.notify_if, &output, run.exit_code, has_changed, !text.is_empty());
            if goes_on && text.is_empty() {
                (run.chat_id, run.notified) = (Some(self.post_notice(task, run).await?), true);
                self.tell_through_bot(task, &run.output, false).await?;
            }
            if !goes_on || text.is_empty() {
                return self.note_output(task, mark).await.map(|()| fault);
            }
            let code = run.exit_code.map(|code| format!(" exit_code=\"{code}\"")).unwrap_or_default();
            let excerpt = condition::excerpt(&settings.notify_if, output.trim_end(), PROMPTED_BYTES);
            text += &format!("\n\n<output{code}>\n{excerpt}\n</output>");
        }
        if self.is_out_of_budget(task.agent).await? {
            return Ok(Some(RunFault::Budget));
        }
        let [model, skill] = [&settings.model, &settings.skill].map(|choice| (!choice.is_empty()).then_some(choice));
        let mut turn =
            self.turn_for(&*self.agents.get(task.agent)?, Wanted { text: &text, model, skill }, true).await?;
        turn.beginning.iter_mut().for_each(|beginning| beginning.title.clone_from(&settings.name));
        let thread = turn.thread;
        (run.chat_id, run.notified) = (Some(ChatId(thread.0)), true);
        self.store.put_record(run).await?;
        self.store.add_own_turn(turn).await?;
        self.wake(thread);
        self.note_output(task, mark).await?;
        self.duties_changed();
        self.follow_chat(task, run, thread).await
    }

    /// Only once it has been acted on: a change that nobody was told of is still a change next time.
    async fn note_output(&self, task: &Kept, mark: Option<BlobId>) -> Result<()> {
        let note = |kept: &mut Kept| {
            kept.last_output = mark.filter(|_| kept.settings.script == task.settings.script).or(kept.last_output);
        };
        self.store.change_record(task.id.0, note).await
    }

    async fn follow_chat(self: &Arc<Self>, task: &Kept, run: &mut Run, thread: ThreadId) -> Result<Option<RunFault>> {
        let mut stirred = self.queues.stirred.subscribe();
        let turn = loop {
            let Some(turn) = self.store.last_unattended_turn(thread).await? else {
                return Ok(Some(RunFault::Interrupted));
            };
            let turn = self.with_handoffs(thread, turn).await?;
            if turn.state.is_over() {
                break turn;
            }
            tokio::select! {
                _ = timeout(LOOK_EVERY, stirred.changed()) => {}
                fault = self.cut_short(task, run) => {
                    self.obey(Command::Stop { thread, turn: turn.id }).await?;
                    let _ = self.inquire(Inquiry::StopSubagent(thread)).await;
                    return Ok(Some(fault));
                }
            }
        };
        if let Some(ending) = turn.ending {
            let fault = if ending.failure.kind == FailureKind::Limit { RunFault::Budget } else { RunFault::ChatFailed };
            run.detail = Body::Error(ending.failure).plain();
            self.tell_through_bot(task, &run.detail, false).await?;
            return Ok(Some(fault));
        }
        if turn.state != TurnState::Done {
            return Ok(Some(RunFault::Stopped));
        }
        // The hub has the reply, whichever agent gave it. One that a bot must send is worth waiting for the hub.
        let reply = loop {
            match self.settlement(thread, turn.id).await {
                Ok(Some(settlement)) => break settlement.last_reply,
                Err(_) if task.settings.bot_id.is_empty() => return Ok(None),
                _ => {}
            }
            if let Ok(fault) = timeout(LOOK_EVERY / 5, self.cut_short(task, run)).await {
                return Ok(Some(fault));
            }
        };
        self.tell_through_bot(task, &reply, true).await?;
        if task.settings.script.is_empty() {
            run.output = without_middle(&reply, SHOWN_BYTES);
        }
        Ok(None)
    }
}
