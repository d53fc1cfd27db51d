//! Keeps the library in step with the disk: by file events, and by listing again now and then for those it misses.

use std::{
    collections::{HashMap, HashSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::{Duration, Instant, SystemTime},
};

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::Root;
use crate::Node;

/// How often to look for new agents and folders, and for terminal turns that have lapsed.
const ROUND: Duration = Duration::from_secs(2);
const RELIST_WATCHED: Duration = Duration::from_secs(60);
const RELIST_UNWATCHED: Duration = Duration::from_secs(4);

pub fn watch(node: Arc<Node>) -> std::io::Result<()> {
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().name("history".into()).spawn(move || Watch::run(&node, &runtime)).map(drop)
}

/// Tells a folder from a copy that has taken its place. A watch stays with the folder, not with its path.
#[derive(Clone, Copy, PartialEq)]
struct FolderId {
    device: u64,
    inode: u64,
    created: Option<SystemTime>,
}

impl FolderId {
    fn of(path: &Path) -> Option<Self> {
        let folder = path.metadata().ok().filter(|found| found.is_dir())?;
        Some(Self { device: folder.dev(), inode: folder.ino(), created: folder.created().ok() })
    }
}

struct Watch<'a> {
    node: &'a Node,
    watcher: Option<RecommendedWatcher>,
    watched: HashMap<PathBuf, FolderId>,
    misses_events: bool,
    roots: Vec<Root>,
    /// Folders of the roots that need a new listing.
    stale: HashSet<PathBuf>,
}

impl Watch<'_> {
    fn run(node: &Arc<Node>, runtime: &tokio::runtime::Handle) {
        let (sender, events) = mpsc::channel();
        let watcher = notify::recommended_watcher(sender.clone()).inspect_err(warn).ok();
        let misses_events = watcher.is_none();
        let mut watch =
            Watch { node, watcher, watched: HashMap::new(), misses_events, roots: Vec::new(), stale: HashSet::new() };
        let (mut next_round, mut next_listing, mut listed_all) = (Instant::now(), Instant::now(), Instant::now());
        loop {
            if Instant::now() >= next_round {
                watch.follow_roots();
                if listed_all.elapsed() > if watch.misses_events { RELIST_UNWATCHED } else { RELIST_WATCHED } {
                    listed_all = Instant::now();
                    watch.relist_all();
                }
                if node.library.drop_lapsed_marks() {
                    node.news.notify_one();
                }
                let node = node.clone();
                runtime.spawn(
                    async move { node.discover_agents().await.inspect_err(|error| tracing::error!("{error:#}")) },
                );
                next_round = Instant::now() + ROUND;
            }
            if Instant::now() >= next_listing {
                let started = Instant::now();
                watch.list_stale();
                // However busy the disk, listing takes at most a fifth of a core.
                next_listing = Instant::now() + (started.elapsed() * 4).clamp(Duration::from_millis(20), ROUND);
            }
            let until = if watch.stale.is_empty() { next_round } else { next_listing.min(next_round) };
            let first = events.recv_timeout(until.saturating_duration_since(Instant::now())).ok();
            first.into_iter().chain(events.try_iter().take(10_000)).for_each(|event| watch.handle(event));
        }
    }

    /// A folder is watched before it is listed, so no change falls between the two.
    fn follow_roots(&mut self) {
        self.roots = self.node.roots();
        for (folder, _) in self.watched.extract_if(|folder, id| FolderId::of(folder) != Some(*id)) {
            // It fails if the folder was deleted, which has ended the watch.
            let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(&folder));
        }
        for root in &self.roots {
            let trees = history::transcript_trees(root.runtime).iter();
            let trees = trees.map(|tree| (root.folder.join(tree), RecursiveMode::Recursive));
            for (folder, mode) in trees.chain([(root.folder.clone(), RecursiveMode::NonRecursive)]) {
                if !self.watched.contains_key(&folder)
                    && let Some(id) = FolderId::of(&folder)
                {
                    self.watched.insert(folder.clone(), id);
                    self.stale.insert(root.folder.clone());
                    let result = self.watcher.as_mut().map(|watcher| watcher.watch(&folder, mode).inspect_err(warn));
                    self.misses_events |= !matches!(result, Some(Ok(())));
                }
            }
        }
    }

    fn relist_all(&mut self) {
        self.stale.extend(self.roots.iter().map(|root| root.folder.clone()));
    }

    fn list_stale(&mut self) {
        let stale = std::mem::take(&mut self.stale);
        let roots = self.roots.iter().filter(|root| stale.contains(&root.folder));
        let changed = roots.filter(|root| self.node.library.list(root)).count() > 0;
        if self.node.library.mark_listed() || changed {
            self.node.news.notify_one();
        }
    }

    fn handle(&mut self, event: notify::Result<notify::Event>) {
        let event = match event {
            Ok(event) if matches!(event.kind, EventKind::Access(_)) => return,
            Ok(event) if !event.need_rescan() => event,
            lost => {
                self.misses_events |= lost.is_err();
                return self.relist_all();
            }
        };
        for path in event.paths {
            if self.node.library.file_changed(&path) {
                self.node.news.notify_one();
            } else if history::affects_listing(&path) {
                let roots = self.roots.iter().filter(|root| path.starts_with(&root.folder));
                self.stale.extend(roots.map(|root| root.folder.clone()));
            }
            if matches!(event.kind, EventKind::Remove(_)) {
                self.watched.remove(&path);
            }
        }
    }
}

fn warn(error: &notify::Error) {
    tracing::warn!("file events are not available, so histories are polled: {error}");
}
