//! All that an agent's dispatcher remembers, and how it changes. No IO.

use chrono_tz::Tz;
use model::{
    Millis,
    autosend::{AutoSend, AutoSendPatch, Spent},
    chat::TurnState,
    entry::{Failure, FailureKind},
    error::{AppError, AppResult},
    ids::{ChatId, RowId, ThreadId, TurnId},
    link::Finished,
    mistake::Mistake,
    queue::{CheckResult, MAX_ROWS, Pause, PauseCause, Resume, RunItem, RunOutcome},
};
use serde::{Deserialize, Serialize};

use super::{
    calendar::{Window, zone_named},
    outage::next_try,
    rows::{Row, Rows},
};
use crate::{skills::Renaming, store::Turn};

const MAX_WINDOWS: usize = 50;
const MAX_COMMAND_BYTES: usize = 16 << 10;
/// When a background job ends, Claude takes a turn by itself, which is announced a moment later as another job.
const BACKGROUND_SETTLES: Millis = 2000;

/// Stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Desk {
    pub settings: AutoSend,
    pub rows: Rows,
    pub job: Option<Job>,
    pub pause: Option<Pause>,
    /// At most one for each folder.
    pub checks: Vec<Check>,
    pub last_check: Option<CheckResult>,
    pub run: Vec<RunItem>,
    /// The queue has been emptied, so the next row begins a new summary.
    pub is_run_over: bool,
    /// A row has been sent since the last commit.
    pub owes_commit: bool,
    pub last_finished: Option<Finished>,
}

/// The one unattended prompt that is being seen through: a row, or a check's errors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub thread: ThreadId,
    pub text: String,
    pub row: Option<Row>,
    /// The thread's last turn that is known here.
    pub turn: Option<TurnId>,
    /// When to prompt. `None` while `turn` is being waited for.
    pub due: Option<Millis>,
    pub began: Millis,
    /// The chat's cap counts from here.
    pub cap_from: Millis,
    /// AutoFix prompts so far, this one included.
    pub fixes: u32,
    pub outages: u32,
    pub answered: bool,
    /// Set once its turn has ended well and left background jobs running.
    #[serde(default)]
    pub background: Option<Background>,
}

/// The wait for the commands that a finished turn left running.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Background {
    since: Millis,
    /// When none was seen to run any more.
    ended: Option<Millis>,
}

impl Background {
    /// When the queue goes on, unless something changes.
    pub fn until(self, settings: &AutoSend) -> Millis {
        let limit = self.since + Millis::from(settings.background_seconds) * 1000;
        self.ended.map_or(limit, |ended| limit.min(ended + BACKGROUND_SETTLES))
    }
}

/// The check command is due after this thread's turn, if files have changed `since`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub thread: ThreadId,
    pub folder: String,
    pub since: Millis,
    pub fixes: u32,
}

impl Job {
    pub fn new(thread: ThreadId, text: String, turn: Option<TurnId>, now: Millis) -> Self {
        Self {
            thread,
            text,
            row: None,
            turn,
            due: None,
            began: now,
            cap_from: 0,
            fixes: 0,
            outages: 0,
            answered: false,
            background: None,
        }
    }

    /// Some agents drop a prompt that failed, so it is always given again. A command works only at the very start.
    pub fn prompt(&self) -> String {
        match self.answered && !self.text.starts_with('/') {
            true => format!(
                "Your last turn was cut off. Go on with this task, and do not repeat what is done:\n\n{}",
                self.text
            ),
            false => self.text.clone(),
        }
    }
}

impl Desk {
    pub fn configure(&mut self, patch: AutoSendPatch, now: Millis) -> AppResult<()> {
        let can_go_on_by_itself =
            self.pause.as_ref().is_none_or(|pause| matches!(pause.cause, PauseCause::ChatCap | PauseCause::Unpriced));
        match patch.enabled.filter(|_| self.settings.enabled) {
            Some(true) if self.pause.is_some() => self.resume(Resume::Skip, now)?,
            // Otherwise it would go on at midnight, at a provider's reset, or when a limit is raised.
            Some(false) if can_go_on_by_itself && self.job.as_ref().is_some_and(|job| job.due.is_some()) => {
                self.halt(PauseCause::Stopped, None, now);
            }
            _ => {}
        }
        self.settings = checked(patch.applied_to(self.settings.clone()))?;
        self.checks.retain(|_| !self.settings.check_command.is_empty());
        Ok(())
    }

    /// After a row was sent or deleted.
    pub fn end_run_if_empty(&mut self, now: Millis) {
        if !self.rows.have_work(now) {
            (self.settings.enabled, self.is_run_over) = (false, true);
        }
    }

    /// Takes a row as the job, for a turn that is stored with this change.
    pub fn begin(&mut self, id: RowId, job: Job, title: String) -> AppResult<()> {
        let row = self.rows.take(id)?;
        if std::mem::take(&mut self.is_run_over) {
            self.run.clear();
        }
        self.run.drain(..self.run.len().saturating_sub(MAX_ROWS - 1));
        let (chat_id, outcome, spent) = (ChatId(job.thread.0), RunOutcome::Running, Spent::default());
        self.run.push(RunItem { chat_id, title, outcome, spent, commit: None, check_passed: None });
        self.end_run_if_empty(job.began);
        (self.job, self.owes_commit) = (Some(Job { row: Some(row), ..job }), true);
        Ok(())
    }

    pub fn item_of(&mut self, thread: ThreadId) -> Option<&mut RunItem> {
        self.run.iter_mut().rfind(|item| item.chat_id.0 == thread.0)
    }

    /// AutoFix does not change what became of the row.
    fn mark(&mut self, outcome: RunOutcome) {
        let thread = self.job.as_ref().filter(|job| job.row.is_some()).map(|job| job.thread);
        if let Some(item) = thread.and_then(|thread| self.item_of(thread)) {
            item.outcome = outcome;
        }
    }

    pub fn prompted(&mut self, turn: TurnId) {
        self.mark(RunOutcome::Running);
        if let Some(job) = &mut self.job {
            if job.turn != Some(turn) {
                job.background = None;
            }
            job.turn = Some(turn);
            job.due = None;
            self.pause = None;
        }
    }

    /// Follows the last turn of the job's thread. It may be a person's, who has then taken the job up.
    /// `runs_jobs` says whether that thread has commands running in the background.
    pub fn observe(&mut self, turn: &Turn, runs_jobs: bool, now: Millis, machine: Tz) {
        if self.job.as_ref().is_none_or(|job| job.turn == Some(turn.id) && job.due.is_some()) {
            return;
        }
        self.prompted(turn.id);
        let is_in_persons_chat = self.job.as_ref().map(|job| job.thread).is_some_and(|it| self.item_of(it).is_none());
        // That person may be gone for the night, and the rows do not depend on their chat.
        if is_in_persons_chat && turn.state == TurnState::WaitingForPerson && self.settings.enabled {
            self.job = None;
        }
        let Some(job) = self.job.as_mut().filter(|_| turn.state.is_over()) else { return };
        if turn.state == TurnState::Done {
            if runs_jobs {
                job.background = Some(Background { since: job.background.map_or(now, |it| it.since), ended: None });
            } else if let Some(background) = &mut job.background {
                background.ended.get_or_insert(now);
            }
            if job.background.is_none_or(|background| background.until(&self.settings) <= now) {
                self.end_job(RunOutcome::Done, now);
            }
            return;
        }
        job.due = Some(now);
        job.answered |= turn.ending.as_ref().is_none_or(|ending| ending.answered);
        match &turn.ending {
            // The plan sees the limit too, and waits or pauses for it.
            Some(ending) if ending.failure.kind == FailureKind::Limit => {}
            Some(ending) => match next_try(ending, job.outages, machine) {
                Some(next) => {
                    job.due = Some(next.time);
                    job.outages = next.outages;
                }
                None => self.halt(PauseCause::Failed, Some(ending.failure.clone()), now),
            },
            None if self.rows.have_work(now) => self.halt(PauseCause::Stopped, None, now),
            None => self.end_job(RunOutcome::Stopped, now),
        }
    }

    /// Pauses for the job's sake. AutoFix in a person's own chat only gives up, and that chat shows why.
    pub fn halt(&mut self, cause: PauseCause, failure: Option<Failure>, now: Millis) {
        let Some((thread, can_put_back)) = self.job.as_ref().map(|job| (job.thread, job.row.is_some())) else { return };
        if self.item_of(thread).is_none() {
            return self.end_job(RunOutcome::Failed, now);
        }
        self.mark(if cause == PauseCause::Failed { RunOutcome::Failed } else { RunOutcome::Stopped });
        self.pause = Some(Pause { cause, chat: Some(ChatId(thread.0)), can_put_back, failure, error: None });
    }

    /// Pauses before any chat has begun.
    pub fn refuse(&mut self, cause: PauseCause, error: Option<AppError>) {
        self.pause = Some(Pause { cause, chat: None, can_put_back: false, failure: None, error });
    }

    pub fn end_job(&mut self, outcome: RunOutcome, time: Millis) {
        self.mark(outcome);
        let item = self.job.take().and_then(|job| self.item_of(job.thread).cloned());
        self.last_finished =
            item.map(|it| Finished { chat: it.chat_id, title: it.title, time }).or(self.last_finished.take());
    }

    pub fn resume(&mut self, way: Resume, now: Millis) -> AppResult<()> {
        if way == Resume::Skip && self.job.as_ref().is_some_and(|job| job.background.is_some()) {
            self.end_job(RunOutcome::Done, now);
            return Ok(());
        }
        let pause = self.pause.take();
        let Some(job) = self.job.as_mut().filter(|job| job.due.is_some()) else {
            // Only the commit after the last row can be skipped: each row asks for its own again.
            if way == Resume::Skip && pause.is_some_and(|it| it.cause == PauseCause::Commit) && !self.settings.enabled {
                self.owes_commit = false;
            }
            return Ok(());
        };
        match way {
            Resume::Retry => {
                (job.due, job.outages) = (Some(now), 0);
                if pause.is_some_and(|pause| pause.cause == PauseCause::ChatCap) {
                    job.cap_from = now;
                }
            }
            Resume::Skip => self.end_job(RunOutcome::Skipped, now),
            Resume::PutBack => {
                let row = job.row.as_ref().ok_or(AppError::RowGone)?;
                self.rows.all.insert(0, row.copy_as(RowId(uuid::Uuid::now_v7()), row.text.clone()));
                (self.settings.enabled, self.is_run_over) = (false, false);
                self.end_job(RunOutcome::PutBack, now);
            }
        }
        Ok(())
    }

    pub fn want_check(&mut self, mut check: Check, is_unattended: bool) {
        if let Some(job) = self.job.as_ref().filter(|job| job.thread == check.thread) {
            (check.since, check.fixes) = (check.since.min(job.began), if is_unattended { job.fixes } else { 0 });
        }
        let earlier = self.checks.extract_if(.., |earlier| earlier.folder == check.folder).next();
        check.since = earlier.map_or(check.since, |earlier| earlier.since.min(check.since));
        self.checks.push(check);
    }

    pub fn follow_skill(&mut self, renaming: &Renaming) {
        self.rows.follow_skill(renaming);
        if let Some(row) = self.job.as_mut().and_then(|job| job.row.as_mut()) {
            row.follow_skill(renaming);
        }
    }

    /// The chat was deleted.
    pub fn forget(&mut self, thread: ThreadId) {
        let chat = ChatId(thread.0);
        self.job.take_if(|job| job.thread == thread);
        // The queue stays paused, but says nothing of the chat.
        if let Some(pause) = self.pause.as_mut().filter(|pause| pause.chat == Some(chat)) {
            (pause.chat, pause.failure, pause.can_put_back) = (None, None, false);
        }
        self.checks.retain(|check| check.thread != thread);
        self.run.retain(|item| item.chat_id != chat);
        self.last_check.take_if(|check| check.chat_id == chat);
        self.last_finished.take_if(|finished| finished.chat == chat);
    }

    /// Its rows may have run since the backup was made.
    pub fn settle_restored(&mut self, now: Millis) {
        self.end_job(RunOutcome::Stopped, now);
        (self.checks, self.owes_commit, self.pause) = Default::default();
        if self.settings.enabled {
            self.refuse(PauseCause::Restored, None);
        }
    }
}

fn checked(mut settings: AutoSend) -> AppResult<AutoSend> {
    settings.check_command = settings.check_command.trim().replace("\r\n", "\n");
    settings.timezone = match settings.timezone.trim() {
        "" => String::new(),
        name => zone_named(name)?.name().to_owned(),
    };
    let limits = [settings.daily_budget, settings.monthly_budget, settings.chat_cap];
    let rules = [
        (limits.iter().filter_map(|it| it.usd).all(|usd| (0.0..=1e9).contains(&usd)), Mistake::NegativeLimit),
        (settings.autofix_tries <= 20, Mistake::TooManyTries),
        ((1..=86_400).contains(&settings.silence_seconds), Mistake::BadSilence),
        (settings.background_seconds <= 86_400, Mistake::LongJobWait),
        ((1..=200).contains(&settings.max_title_length), Mistake::BadTitleLength),
        (settings.peak_windows.len() <= MAX_WINDOWS, Mistake::TooManyWindows),
        (settings.check_command.len() <= MAX_COMMAND_BYTES, Mistake::LongCheckCommand),
    ];
    if let Some((_, mistake)) = rules.into_iter().find(|(holds, _)| !holds) {
        return Err(mistake.error());
    }
    settings.peak_windows = settings.peak_windows.iter().map(Window::tidied).collect::<AppResult<_>>()?;
    Ok(settings)
}
