//! The task that carries out one agent's plan, a step at a time. All that it must remember is in the desk.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use model::{
    ids::{AgentId, ChatId, RowId, TurnId},
    queue::{PauseCause, Waiting},
};

use super::{
    desk::{Desk, Job},
    plan::{Facts, Step, is_pause_over, plan},
};
use crate::{Node, locked, now, store::OwnTurn, workspace::top_of};

/// For what gives no sign: a hold that lapses, a turn in a terminal, a machine that slept.
const LOOK_EVERY: Duration = Duration::from_secs(3);

struct Dispatcher {
    node: Arc<Node>,
    agent: AgentId,
    /// What open tabs were last told to load, beside the desk itself.
    shown: Option<(Step, Vec<Waiting>, u64)>,
}

pub fn start(node: Arc<Node>, agent: AgentId) {
    tokio::spawn(async move {
        let mut stirred = node.queues.stirred.subscribe();
        let mut dispatcher = Dispatcher { node, agent, shown: None };
        loop {
            stirred.mark_unchanged();
            let rest = dispatcher.step().await.unwrap_or_else(|error| {
                tracing::error!("the queue of agent {agent}: {error:#}");
                LOOK_EVERY
            });
            let _ = tokio::time::timeout(rest, stirred.changed()).await;
        }
    });
}

impl Dispatcher {
    /// Gives how long there is nothing to do, unless something changes.
    async fn step(&mut self) -> Result<Duration> {
        let (node, agent) = (self.node.clone(), self.agent);
        let mut turn = None;
        let mut runs_jobs = false;
        if let Some(job) = &node.queues.desk(agent).job
            && let Some(last) = node.store.last_turn(job.thread).await?
        {
            runs_jobs = node.runs_jobs(last.thread).await;
            turn = Some(node.with_handoffs(job.thread, last).await?);
        }
        node.change_desk(agent, |desk| {
            turn.inspect(|turn| desk.observe(turn, runs_jobs, now(), node.queues.machine_zone));
            // The last row was blanked.
            if !desk.rows.all.is_empty() && desk.settings.enabled {
                desk.end_run_if_empty(now());
            }
            Ok(())
        })
        .await?;
        let desk = node.queues.desk(agent);
        let facts = node.facts(agent, &desk).await?;
        if self.end_needless_pause(&desk, &facts).await? {
            return Ok(Duration::ZERO);
        }
        let (step, reasons) = plan(&desk, &facts);
        self.show(&step, reasons, &facts);
        match step {
            Step::Idle if desk.rows.all.is_empty() => return Ok(Duration::from_secs(3600)),
            Step::Idle | Step::Wait(_) => {
                let left = step.activity().and_then(|it| it.until).map(|until| (until - now()).max(1).cast_unsigned());
                return Ok(left.map_or(LOOK_EVERY, Duration::from_millis).min(LOOK_EVERY));
            }
            Step::Halt(_) | Step::Prompt => self.see_to_job(&facts).await?,
            Step::Check(check) => node.run_check(agent, check).await?,
            Step::Send(_) | Step::LastCommit => {
                self.learn_models(&desk).await?;
                // Two agents may share a repository, and both have just seen it free.
                let tree = node.queues.lock_of(top_of(Path::new(facts.folder.as_deref().unwrap_or_default())));
                let _alone = tree.lock().await;
                if self.replanned().await?.0 == step
                    && self.commit(&facts).await?
                    && let (Step::Send(row), facts) = self.replanned().await?
                {
                    self.send(row, &facts).await?;
                }
            }
        }
        Ok(Duration::ZERO)
    }

    fn show(&mut self, step: &Step, reasons: Vec<Waiting>, facts: &Facts) {
        if self.shown.replace((step.clone(), reasons, facts.today.tokens)) != self.shown {
            if let Some(kept) = locked(&self.node.queues.desks).get_mut(&self.agent) {
                (kept.version, kept.needs_person) = (kept.version + 1, step.needs_person());
            }
            self.node.news.notify_one();
        }
    }

    /// The plan is made again under the lock, here and for a row, since a person may have been quicker.
    async fn see_to_job(&self, facts: &Facts) -> Result<()> {
        let change = self.node.change_desk_and_prompt(self.agent, |desk| {
            match (plan(desk, facts).0, &desk.job) {
                (Step::Halt(cause), None) => desk.refuse(cause, None),
                (Step::Halt(cause), _) => desk.halt(cause, None, now()),
                (Step::Prompt, Some(job)) => {
                    let (id, thread, text) = (TurnId(uuid::Uuid::now_v7()), job.thread, job.prompt());
                    desk.prompted(id);
                    return Ok(Some(OwnTurn { thread, id, text, unattended: true, beginning: None, kit: None }));
                }
                _ => {}
            }
            Ok(None)
        });
        change.await
    }

    /// After a wait: a commit's hooks may take minutes.
    async fn replanned(&self) -> Result<(Step, Facts)> {
        let desk = self.node.queues.desk(self.agent);
        let facts = self.node.facts(self.agent, &desk).await?;
        Ok((plan(&desk, &facts).0, facts))
    }

    async fn send(&self, id: RowId, facts: &Facts) -> Result<()> {
        let node = &self.node;
        let Ok(row) = node.queues.desk(self.agent).rows.get(id).cloned() else { return Ok(()) };
        let turn = node.turn_for(&*node.agents.get(self.agent)?, (&row).into(), true).await;
        let mut unused = turn.as_ref().ok().map(|turn| ChatId(turn.thread.0));
        let change = node.change_desk_and_prompt(self.agent, |desk| {
            if plan(desk, &Facts { now: now(), ..facts.clone() }).0 != Step::Send(id)
                || !desk.rows.get(id)?.says_the_same_as(&row)
            {
                return Ok(None);
            }
            let Ok(turn) = turn.map_err(|error| desk.refuse(PauseCause::CannotStart, Some(error))) else {
                return Ok(None);
            };
            let title = turn.beginning.as_ref().map(|it| it.title.clone()).unwrap_or_default();
            desk.begin(id, Job::new(turn.thread, turn.text.clone(), Some(turn.id), now()), title)?;
            unused = None;
            Ok(Some(turn))
        });
        change.await?;
        unused.inspect(|chat| node.drop_baseline(*chat));
        Ok(())
    }

    /// Returns false if it was refused, which pauses the queue.
    async fn commit(&self, facts: &Facts) -> Result<bool> {
        let Some(refusal) = self.node.commit_between_rows(self.agent, facts.folder.as_deref()).await? else {
            return Ok(true);
        };
        let change = self.node.change_desk(self.agent, |desk| {
            desk.refuse(PauseCause::Commit, Some(refusal));
            Ok(())
        });
        change.await.map(|()| false)
    }

    /// Returns whether the queue was paused for a cause that has gone.
    async fn end_needless_pause(&self, desk: &Desk, facts: &Facts) -> Result<bool> {
        let Ok(profile) = self.node.agents.get(self.agent) else { return Ok(false) };
        if !is_pause_over(desk, facts, |row| self.node.start_for(&profile, &row.into()).is_ok()) {
            return Ok(false);
        }
        let change = self.node.change_desk(self.agent, |newest| {
            // A person may have been quicker.
            if newest == desk {
                newest.pause = None;
            }
            Ok(())
        });
        change.await.map(|()| true)
    }

    /// Peak windows need to know what the default model and the aliases stand for, which only the runtime can say.
    async fn learn_models(&self, desk: &Desk) -> Result<()> {
        if !desk.settings.send_in_peak_hours && !desk.settings.peak_windows.is_empty() {
            self.node.offer(self.agent, None, true).await?;
        }
        Ok(())
    }
}
