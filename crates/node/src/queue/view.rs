//! Gathers what a plan needs to know, and shows a queue with its plan.

use std::path::Path;

use anyhow::Result;
use model::{
    agent::Runtime,
    autosend::Spent,
    chat::TurnState,
    ids::{AgentId, ThreadId},
    queue::{Queue, QueueRow, QueueState},
};

use super::{
    Desk,
    calendar::{day_around, month_around, zone_named},
    plan::{Facts, limit, plan},
    rows::Row,
};
use crate::{Node, agents::Profile, now, workspace::top_of};

impl Node {
    /// No CLI agent is let loose in a home folder by default. The built-in one has a folder of its own.
    pub(crate) fn queue_folder(&self, profile: &Profile) -> Option<String> {
        let own = || (profile.settings.runtime == Runtime::Builtin).then(|| self.folder_for(profile, None).ok())?;
        profile.settings.folder.clone().or_else(own)
    }

    pub(super) async fn facts(&self, agent: AgentId, desk: &Desk) -> Result<Facts> {
        let (profile, now) = (self.agents.even_removed(agent)?, now());
        let (zone, folder) =
            (zone_named(&desk.settings.timezone).unwrap_or(self.queues.machine_zone), self.queue_folder(&profile));
        let usual_model = crate::offers::defaults(&profile, &[]).model.or(profile.state.catalogue.usual.model.clone());
        let last_turn = match &desk.job {
            Some(job) => self.store.last_turn(job.thread).await?,
            None => None,
        };
        let mut facts = Facts {
            now,
            zone,
            today: self.store.spent_by(agent, day_around(now, zone).0).await?,
            this_month: self.store.spent_by(agent, month_around(now, zone).0).await?,
            in_chat: match &desk.job {
                Some(job) => self.store.spent_unattended(job.thread, job.cap_from).await?,
                None => Spent::default(),
            },
            needs_answer: last_turn.is_some_and(|turn| turn.state == TurnState::WaitingForPerson),
            has_unpriced: self.store.has_unpriced(agent, day_around(now, zone).0).await?,
            had_unpriced: desk.pause.is_some() && self.store.has_unpriced(agent, 0).await?,
            usual_model: usual_model.unwrap_or_default(),
            models: profile.state.catalogue.models.clone(),
            is_tree_busy: match &folder {
                Some(folder) if desk.settings.commit_before_send => self.has_turn_in(top_of(Path::new(folder))).await?,
                _ => false,
            },
            folder,
            ready_check: None,
        };
        for check in desk.checks.iter().rev() {
            if self.store.open_turns(Some(self.store.latest_thread(check.thread).await?)).await?.is_empty() {
                facts.ready_check = Some(check.clone());
            }
        }
        Ok(facts)
    }

    pub(super) async fn has_turn_in(&self, top: &Path) -> Result<bool> {
        let mut folders = self.library.busy_folders();
        for turn in self.store.open_turns(None).await? {
            folders.extend(self.working_folder(&self.store.thread(turn.thread).await?).map(Into::into));
        }
        Ok(folders.iter().any(|folder| top_of(folder) == top))
    }

    /// Whether unattended work in the thread must stop. Its sub-agents may still work when its job is over.
    pub(crate) async fn is_at_limit(&self, thread: ThreadId) -> Result<bool> {
        let thread = self.store.thread(thread).await?;
        let desk = self.queues.desk(thread.agent);
        let mut facts = self.facts(thread.agent, &desk).await?;
        if desk.job.as_ref().is_none_or(|job| job.thread != thread.first()) {
            facts.in_chat = self.store.spent_unattended(thread.first(), 0).await?;
        }
        Ok(limit(&desk, &facts).is_some())
    }

    /// Whether no unattended chat of the agent may begin now.
    pub(crate) async fn is_out_of_budget(&self, agent: AgentId) -> Result<bool> {
        let desk = self.queues.desk(agent);
        Ok(limit(&desk, &Facts { in_chat: Spent::default(), ..self.facts(agent, &desk).await? }).is_some())
    }

    pub(super) async fn view_queue(&self, agent: AgentId, (desk, version): (&Desk, u64)) -> Result<Queue> {
        let facts = self.facts(agent, desk).await?;
        let ((step, reasons), mut run) = (plan(desk, &facts), desk.run.clone());
        for item in &mut run {
            item.spent = self.store.spent_unattended(ThreadId(item.chat_id.0), 0).await?;
        }
        let row = |(row, waits): (&Row, _)| QueueRow {
            id: row.id,
            text: row.text.clone(),
            model: row.model.clone(),
            skill: row.skill.clone(),
            version: row.version,
            rivals: row.rivals.iter().map(|(_, rival)| rival.clone()).collect(),
            waits,
        };
        let state = QueueState {
            folder: facts.folder,
            paused: desk.pause.clone(),
            activity: step.activity(),
            run,
            last_check: desk.last_check.clone(),
            spent_today: facts.today,
            spent_this_month: facts.this_month,
            machine_timezone: self.queues.machine_zone.name().to_owned(),
        };
        let rows = desk.rows.all.iter().zip(reasons).map(row).collect();
        Ok(Queue { version, rows, autosend: desk.settings.clone(), state, started: None })
    }
}
