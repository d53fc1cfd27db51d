//! An agent's scheduled tasks, and what a person does to them.

mod condition;
mod notice;
mod running;
mod schedule;
mod script;

use std::{path::Path, sync::Arc};

use anyhow::{Result, ensure};
use model::{
    Millis,
    error::{AppError, AppResult},
    ids::{AgentId, BlobId, TaskId, ThreadId},
    mistake::Mistake,
    task::{Condition, Run, RunStatus, Task, TaskAnswer, TaskPatch, TaskRequest, TaskSettings},
    text::{checked_name, checked_prompt},
};
use schedule::{Schedule, was_clock_corrected};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Node,
    agents::Profile,
    bots, locked, now,
    queue::zone_named,
    skills::{self, Renaming},
    store::Record,
};

const MAX_TASKS: usize = 200;
/// It is an argument of `sh`, and Linux takes 128 KB in one.
const MAX_SCRIPT_BYTES: usize = 64 << 10;
const RUNS_FORESEEN: usize = 5;

/// Stored as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    pub id: TaskId,
    agent: AgentId,
    pub settings: TaskSettings,
    /// No slot up to this time will run.
    done: Millis,
    last_output: Option<BlobId>,
    /// The thread of its notifications, and how many that has.
    notices: Option<(ThreadId, i64)>,
}

impl Record for Kept {
    const KIND: &str = "task";

    fn ids(&self) -> (Uuid, Uuid) {
        (self.id.0, self.agent.0)
    }
}

impl Record for Run {
    const KIND: &str = "run";

    fn ids(&self) -> (Uuid, Uuid) {
        (self.id.0, self.task_id.0)
    }
}

impl Node {
    pub(crate) async fn use_tasks(self: &Arc<Self>, agent: AgentId, request: TaskRequest) -> Result<TaskAnswer> {
        let (profile, mut answer) = (self.agents.get(agent)?, TaskAnswer::default());
        let (own, _alone) =
            (async |id: TaskId| self.store.record_of::<Kept>(agent.0, id.0).await, self.duties.changing.lock().await);
        match request {
            TaskRequest::List => {
                for task in self.store.records(Some(agent.0)).await?.into_iter().rev() {
                    answer.tasks.push(self.show_task(task).await?);
                }
            }
            TaskRequest::Runs(id) => {
                answer.runs = self.store.records(Some(own(id).await?.id.0)).await?;
                for run in answer.runs.iter_mut().filter(|run| run.status == RunStatus::Running) {
                    locked(&self.duties.printed).get(&run.id).inspect(|printed| run.output.clone_from(printed));
                }
            }
            TaskRequest::Save(id, patch) => {
                answer.tasks.push(self.show_task(self.save_task(&profile, id, *patch).await?).await?)
            }
            TaskRequest::Remove(id) => self.drop_duty(own(id).await?.id.0).await?,
            TaskRequest::Run(id) => answer.runs.push(self.begin_run(own(id).await?, None).await?),
            TaskRequest::Stop(id) => {
                let last = self.store.last_record::<Run>(own(id).await?.id.0).await?;
                locked(&self.duties.stops).extend(last.map(|run| (id, run.id)));
                self.duties_changed();
            }
            TaskRequest::Foresee { cron, timezone } => answer.times = self.foresee(&cron, &timezone, now())?,
        }
        Ok(answer)
    }

    fn foresee(&self, cron: &str, timezone: &str, after: Millis) -> AppResult<Vec<Millis>> {
        let times: Vec<_> =
            Schedule::new(cron, timezone, self.queues.machine_zone)?.after(after).take(RUNS_FORESEEN).collect();
        if times.is_empty() { Err(AppError::BadCron(cron.to_owned())) } else { Ok(times) }
    }

    async fn show_task(&self, Kept { id, settings, done, .. }: Kept) -> Result<Task> {
        let after = if was_clock_corrected(done, now()) { now() } else { done.max(now()) };
        let next_runs = self.foresee(&settings.cron, &settings.timezone, after).ok().filter(|_| !settings.paused);
        let last_run = self.store.last_record(id.0).await?.map(|run| Run { output: String::new(), ..run });
        Ok(Task { id, settings, next_runs: next_runs.unwrap_or_default(), last_run })
    }

    async fn save_task(self: &Arc<Self>, profile: &Profile, id: Option<TaskId>, patch: TaskPatch) -> Result<Kept> {
        let agent = profile.id;
        if let Some(bot) = patch.bot_id.as_ref().filter(|bot| !bot.is_empty()) {
            self.store.record_of::<bots::Kept>(agent.0, bot.parse().map_err(|_| AppError::NotFound)?).await?;
        }
        let old = match id {
            Some(id) => self.store.record_of::<Kept>(agent.0, id.0).await?.settings,
            None => TaskSettings::default(),
        };
        // A skill or a folder that has gone must not stand in the way of pausing.
        let only_pauses = id.is_some() && patch == TaskPatch { paused: patch.paused, ..TaskPatch::default() };
        let settings = patch.applied_to(old.clone());
        let settings = if only_pauses { settings } else { self.checked_task(profile, settings)? };
        let task = match id {
            Some(id) => {
                let change = |task: &mut Kept| {
                    if (&old.cron, &old.timezone, old.paused) != (&settings.cron, &settings.timezone, settings.paused) {
                        task.done = now();
                    }
                    task.last_output.take_if(|_| old.script != settings.script);
                    task.settings = settings;
                    task.clone()
                };
                self.store.change_record(id.0, change).await?
            }
            None => {
                let count = self.store.records::<Kept>(Some(agent.0)).await?.len();
                ensure!(count < MAX_TASKS, Mistake::TooManyTasks.error_with(MAX_TASKS));
                let task =
                    Kept { id: TaskId(Uuid::now_v7()), agent, settings, done: now(), last_output: None, notices: None };
                self.store.put_record(&task).await?;
                self.duties.employ(task.id.0, running::work(self.clone(), task.id));
                task
            }
        };
        self.duties_changed();
        Ok(task)
    }

    fn checked_task(&self, profile: &Profile, mut task: TaskSettings) -> AppResult<TaskSettings> {
        (task.name, task.prompt) = (checked_name(&task.name)?, checked_prompt(&task.prompt, true)?);
        for text in
            [&mut task.cron, &mut task.timezone, &mut task.script, &mut task.prompt, &mut task.model, &mut task.skill]
        {
            *text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        }
        self.foresee(&task.cron, &task.timezone, now())?;
        if !task.timezone.is_empty() {
            task.timezone = zone_named(&task.timezone)?.name().to_owned();
        }
        let Condition { output_contains, output_lacks, output_matches, .. } = &mut task.notify_if;
        output_matches.as_deref().map(condition::pattern).transpose()?;
        for text in [output_contains, output_lacks, output_matches] {
            text.take_if(|text| text.is_empty());
        }
        if task.script.is_empty() && (task.prompt.is_empty() || task.notify_if != Condition::default()) {
            return Err(AppError::EmptyTask);
        }
        if task.script.len() > MAX_SCRIPT_BYTES || !(1..=86_400).contains(&task.time_limit_seconds) {
            return Err(Mistake::LargeTask.error());
        }
        if !task.prompt.is_empty() {
            let folder = self.queue_folder(profile).ok_or(AppError::NoFolder)?;
            if !task.skill.is_empty() {
                task.skill = skills::find(&self.skills(profile, Path::new(&folder)), &task.skill)?.slug.clone();
            }
        }
        Ok(task)
    }

    pub(crate) async fn let_tasks_follow_skill(&self, agent: AgentId, renaming: &Renaming) -> Result<()> {
        let _alone = self.duties.changing.lock().await;
        let follow = |Kept { settings, .. }: &mut Kept| {
            renaming.apply_to_slug(&mut settings.skill);
            if let Some(prompt) = renaming.applied_to_prompt(&settings.prompt) {
                settings.prompt = prompt;
            }
        };
        for task in self.store.records::<Kept>(Some(agent.0)).await? {
            self.store.change_record(task.id.0, follow).await?;
        }
        self.duties_changed();
        Ok(())
    }

    pub(crate) async fn start_tasks(self: &Arc<Self>) -> Result<()> {
        // Only a crash leaves anything there.
        let _ = std::fs::remove_dir_all(self.scripts_folder());
        for Kept { id, .. } in self.store.records(None).await? {
            // A script is not run again. A prompt has its own fate, which the worker follows.
            let last = self.store.last_record::<Run>(id.0).await?;
            if let Some(run) = last.filter(|run| run.status == RunStatus::Running && run.chat_id.is_none()) {
                self.end_run(run, Some(model::task::RunFault::Interrupted)).await?;
            }
            self.duties.employ(id.0, running::work(self.clone(), id));
        }
        Ok(())
    }
}
