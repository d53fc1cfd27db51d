//! The index of all chats, and every operation on it. Each takes a `Viewer`: access is decided here and nowhere else.

mod access;
mod accounts;
mod agents;
mod alerts;
mod analytics;
mod answers;
mod attachments;
mod backup;
mod chats;
mod context;
mod db;
mod delete;
mod entries;
mod export;
mod fleet;
mod fork;
mod handoff;
mod ingest;
mod inquiries;
mod jobs;
mod labels;
mod legs;
mod links;
mod live;
mod machines;
mod managing;
mod organise;
mod outbox;
mod people;
mod prices;
mod prompts;
mod queues;
mod recap;
mod relay;
mod render;
mod roster;
mod search;
mod sharing;
mod stopping;
mod team;
mod widget;
mod workspace;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

pub use access::Viewer;
pub use accounts::{OWNER, SESSION_DAYS, Secret};
pub use alerts::{Device, Notification};
pub use analytics::{csv, time_in};
pub use backup::restore;
pub use entries::{Download, Entries};
pub use export::markdown;
pub use fleet::Admission;
pub use live::Subscription;
pub use managing::preview_skill;
use model::{Millis, error::AppError};
pub use people::Outsider;

#[derive(Clone)]
pub struct Config {
    /// Holds the search index, and the database unless `database_url` names another.
    pub folder: PathBuf,
    pub database_url: Option<String>,
}

pub struct Hub {
    folder: PathBuf,
    db: db::Db,
    prices: prices::Prices,
    agents: roster::Names,
    links: links::Links,
    tails: live::Tails,
    alerts: alerts::Alerts,
    search: search::Search,
    sign_ins: accounts::SignIns,
    guest_rates: widget::Rates,
    /// As people open it, without the path that it may be served under.
    origin: OnceLock<String>,
}

impl Hub {
    /// Enough for accounts. It is safe beside a running hub, and starts nothing.
    pub async fn open(config: Config) -> Result<Arc<Self>> {
        let db = db::Db::open(config.database_url.as_deref(), &config.folder.join("hub.db")).await?;
        let hub = Self {
            prices: prices::Prices::load(&db).await?,
            agents: roster::Names::load(&db).await?,
            links: links::Links::default(),
            tails: live::Tails::default(),
            alerts: alerts::Alerts::default(),
            search: search::Search::default(),
            sign_ins: accounts::SignIns::default(),
            guest_rates: widget::Rates::default(),
            origin: OnceLock::new(),
            folder: config.folder,
            db,
        };
        hub.create_owner().await?;
        Ok(Arc::new(hub))
    }

    pub fn set_origin(&self, origin: &str) {
        self.origin.get_or_init(|| origin.to_owned());
    }

    /// Starts the work that only one process may do on a database.
    pub async fn start(self: &Arc<Self>, with_local_node: bool) -> Result<()> {
        self.links.expect_local_node(with_local_node);
        tokio::spawn(self.clone().watch_subagents());
        self.start_search(self.folder.join("search")).await
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// What a caller may be told. Any other failure is logged when it is turned into this.
#[derive(Debug)]
pub struct Error(pub AppError);

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.into().downcast().unwrap_or_else(|error| {
            tracing::error!("{error:#}");
            AppError::unexpected(&format!("{error:#}"))
        }))
    }
}

impl From<Error> for AppError {
    fn from(error: Error) -> Self {
        error.0
    }
}

pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// The data behind our locks stays usable after a panic, so one failed request does not stop the others.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn page_size(limit: u64) -> u64 {
    limit.clamp(1, model::chat::MAX_PAGE)
}

/// A paging cursor is the numbers that the last item was sorted by.
fn parse_cursor<const N: usize>(cursor: &str) -> Result<[i64; N]> {
    let numbers: Option<Vec<i64>> = cursor.split('_').map(|number| number.parse().ok()).collect();
    Ok(numbers.and_then(|numbers| numbers.try_into().ok()).ok_or(AppError::BadCursor)?)
}
