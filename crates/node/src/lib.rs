//! The part that runs on a machine with agents: it reads their histories and runs their turns.
//! It knows the hub only as the other end of a link.

mod acp;
mod adapters;
mod agents;
mod backup;
mod bots;
mod crew;
mod doctor;
mod duties;
mod guests;
mod labels;
mod library;
mod link;
mod mcp;
mod offers;
mod private;
mod process;
mod queue;
mod runtimes;
mod sandbox;
mod skills;
mod store;
mod sync;
mod tasks;
mod threads;
mod workspace;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

pub use backup::settle_restored;
pub use builtin::{ARGUMENT as AGENT_ARGUMENT, http_client, run as run_builtin_agent};
pub use crew::{CREW_ARGUMENT, relay_crew};
pub use doctor::{Verdict, examine};
use model::{Millis, ids::NodeId};
pub use private::{WORKSPACE_ARGUMENT, serve_workspace_info};
pub use process::{INSIDE_ARGUMENT, SUPERVISE_ARGUMENT, os::own_program, run_inside, supervise};
pub use runtimes::run_as_codex;

use crate::{adapters::Adapters, agents::Agents, library::Library, offers::Probes, store::Store, threads::Threads};

pub struct Config {
    /// The node's own folder: its database, adapters, skills, worktrees and the built-in agent's transcripts.
    pub folder: PathBuf,
    /// Agents start with these variables, and their histories are found by them.
    pub env: Env,
    /// Agent processes that may run at once. Further prompts wait.
    pub max_processes: usize,
    /// What no sandboxed process may see: the data folder, and any other secret of the hub's.
    pub hidden: Vec<PathBuf>,
    /// What sandboxed processes may write, beside their project, their state and the usual caches.
    pub writable: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Env(pub BTreeMap<String, String>);

impl Env {
    fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.to_owned(), value.into());
    }
}

pub struct Node {
    pub id: NodeId,
    guard: sandbox::Guard,
    private_roots: Mutex<Vec<library::Root>>,
    folder: PathBuf,
    env: Env,
    store: Store,
    agents: Agents,
    adapters: Adapters,
    probes: Probes,
    library: Library,
    threads: Threads,
    queues: queue::Queues,
    crew: crew::Crew,
    duties: duties::Duties,
    /// Held from the check of a skill's file until it is written.
    skill_edits: Mutex<()>,
    price_list: history::PriceList,
    /// Takes questions for the hub, while there is a link.
    inquiries: Mutex<Option<link::Inquiries>>,
    /// Told whenever there may be something new for the hub.
    news: tokio::sync::Notify,
    /// The last row of the journal that the hub has committed, while there is a link.
    delivered: tokio::sync::watch::Sender<Option<i64>>,
    /// One that is missed costs nothing: the next covers it, and so does the journal.
    tails: tokio::sync::broadcast::Sender<model::link::Tail>,
    /// Held while a turn ends and while a frame is begun, so the end of a turn travels with its transcript.
    turn_end: tokio::sync::Mutex<()>,
}

impl Node {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        std::fs::create_dir_all(&config.folder)?;
        let store = Store::open(&config.folder.join("node.db")).await?;
        let id = store.identity().await?;
        let node = Arc::new(Self {
            id,
            guard: sandbox::Guard::new(&config)?,
            private_roots: Mutex::default(),
            folder: resolved(&config.folder),
            probes: Probes::default(),
            agents: Agents::new(store.agents().await?),
            adapters: Adapters::new(resolved(&config.folder).join("adapters")),
            library: Library::new(id, resolved(&config.folder), store.claims().await?),
            threads: Threads::new(config.max_processes),
            queues: queue::Queues::new(store.desks().await?, &config.env),
            price_list: Default::default(),
            crew: Default::default(),
            duties: Default::default(),
            skill_edits: Mutex::default(),
            inquiries: Mutex::default(),
            env: config.env,
            store,
            news: tokio::sync::Notify::new(),
            delivered: Default::default(),
            tails: tokio::sync::broadcast::Sender::new(64),
            turn_end: tokio::sync::Mutex::new(()),
        });
        let data = node.folder.parent().unwrap_or(&node.folder).to_owned();
        let own = node.folder.clone();
        history::check_opened_files(move |file, path| {
            let is_ours = |real: &Path| real.starts_with(&own) || real.parent() == Some(&data);
            process::os::path_of(file).is_none_or(|real| real == path || !is_ours(&real))
        });
        node.discover_agents().await?;
        node.find_private_roots();
        library::watch(node.clone())?;
        Ok(node)
    }
}

fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// The data behind our locks stays usable after a panic, so one failed task does not stop the others.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The path with its links followed, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let real = path.ancestors().find_map(|known| Some((known.canonicalize().ok()?, path.strip_prefix(known).ok()?)));
    real.map_or_else(|| path.to_owned(), |(known, rest)| known.components().chain(rest.components()).collect())
}
