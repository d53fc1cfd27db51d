//! Each agent's queue of prompts, and the dispatcher that works through it with or without a hub.

mod autofix;
mod calendar;
mod committing;
mod desk;
mod dispatcher;
mod model_names;
mod outage;
mod plan;
mod requests;
mod rows;
#[cfg(test)]
mod tests;
mod view;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::Result;
pub use calendar::{local, zone_named};
use chrono_tz::Tz;
pub use desk::{Check, Desk};
use model::{error::AppResult, ids::AgentId, queue::QueueLoad};
pub use requests::Wanted;
use tokio::sync::watch;

use crate::{Env, Node, locked, now, store::OwnTurn};

pub struct Queues {
    desks: Mutex<BTreeMap<AgentId, Kept>>,
    /// Held while a desk is changed, so that an edit and the dispatcher never cross.
    changing: tokio::sync::Mutex<()>,
    /// `None` until turns may run.
    dispatched: Mutex<Option<HashSet<AgentId>>>,
    /// Told of all that a plan may depend on: desks, turns, spending and agents.
    pub stirred: watch::Sender<()>,
    pub machine_zone: Tz,
    /// By the top of a working tree. Held from a commit until the next row has begun there.
    trees: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

struct Kept {
    desk: Arc<Desk>,
    /// From the clock at first, so that it also grows across a restart.
    version: u64,
    needs_person: bool,
}

impl Kept {
    fn new(desk: Desk) -> Self {
        Self { desk: Arc::new(desk), version: now().cast_unsigned(), needs_person: false }
    }
}

impl Queues {
    pub fn new(desks: Vec<(AgentId, Desk)>, env: &Env) -> Self {
        Self {
            desks: Mutex::new(desks.into_iter().map(|(agent, desk)| (agent, Kept::new(desk))).collect()),
            changing: Default::default(),
            dispatched: Mutex::default(),
            trees: Mutex::default(),
            stirred: watch::Sender::new(()),
            machine_zone: calendar::machine_zone(env.get("TZ")),
        }
    }

    pub fn desk(&self, agent: AgentId) -> Arc<Desk> {
        self.with_version(agent).0
    }

    fn with_version(&self, agent: AgentId) -> (Arc<Desk>, u64) {
        locked(&self.desks).get(&agent).map(|kept| (kept.desk.clone(), kept.version)).unwrap_or_default()
    }

    fn lock_of(&self, top: &Path) -> Arc<tokio::sync::Mutex<()>> {
        locked(&self.trees).entry(top.to_owned()).or_default().clone()
    }

    pub fn stir(&self) {
        self.stirred.send_replace(());
    }

    pub fn loads(&self) -> Vec<QueueLoad> {
        let load = |(agent, kept): (&AgentId, &Kept)| {
            let (agent, rows) = (*agent, kept.desk.rows.all.len() as u64);
            QueueLoad { agent, version: kept.version, rows, needs_person: kept.needs_person }
        };
        locked(&self.desks).iter().map(load).collect()
    }
}

impl Node {
    pub(crate) async fn change_desk(
        self: &Arc<Self>,
        agent: AgentId,
        change: impl FnOnce(&mut Desk) -> AppResult<()>,
    ) -> Result<()> {
        self.change_desk_and_prompt(agent, |desk| change(desk).map(|()| None)).await
    }

    /// The change and the turn that it gives are stored together, or not at all.
    async fn change_desk_and_prompt(
        self: &Arc<Self>,
        agent: AgentId,
        change: impl FnOnce(&mut Desk) -> AppResult<Option<OwnTurn>>,
    ) -> Result<()> {
        let _changing = self.queues.changing.lock().await;
        let before = self.queues.desk(agent);
        let mut desk = (*before).clone();
        let turn = change(&mut desk)?;
        if desk == *before {
            return Ok(());
        }
        let thread = turn.as_ref().map(|turn| turn.thread);
        self.store.save_desk(agent, &desk, turn).await?;
        {
            let mut desks = locked(&self.queues.desks);
            let kept = desks.entry(agent).or_insert_with(|| Kept::new(Desk::default()));
            (kept.desk, kept.version) = (Arc::new(desk), kept.version + 1);
        }
        self.dispatch(agent);
        self.queues.stir();
        self.news.notify_one();
        if let Some(thread) = thread {
            self.wake(self.store.latest_thread(thread).await?);
        }
        Ok(())
    }

    pub(crate) fn start_dispatchers(self: &Arc<Self>) {
        *locked(&self.queues.dispatched) = Some(HashSet::new());
        self.queues.loads().into_iter().for_each(|load| self.dispatch(load.agent));
    }

    fn dispatch(self: &Arc<Self>, agent: AgentId) {
        if locked(&self.queues.dispatched).as_mut().is_some_and(|dispatched| dispatched.insert(agent)) {
            dispatcher::start(self.clone(), agent);
        }
    }
}
