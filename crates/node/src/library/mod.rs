//! Every transcript on this machine, and which of them hold something that the hub lacks.

mod inspection;
mod ledgers;
mod meter;
mod terminal;
mod watcher;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use history::Source;
pub use inspection::Inspection;
use ledgers::Ledgers;
pub use meter::Meter;
use model::{
    Millis,
    agent::{Runtime, UnreadFile},
    ids::{AgentId, NodeId, ThreadId},
    link::NodeStatus,
    transcript::{Cursor, Facts},
};
use terminal::Terminal;
pub use watcher::watch;

use crate::{Env, locked, private::PRIVATE};

/// A runtime's state folder.
#[derive(Clone, Debug)]
pub struct Root {
    pub runtime: Runtime,
    pub folder: PathBuf,
    pub env: Env,
    /// Gets the chats that no agent's project folder holds.
    pub fallback: AgentId,
    pub projects: Vec<(PathBuf, AgentId)>,
}

pub struct Library {
    node: NodeId,
    state: Mutex<State>,
    ledgers: Ledgers,
    /// Held while a root is listed, so that an older listing never lands after a newer one.
    listing: Mutex<()>,
}

/// A source's key is the id that its thread has unless a chat that was started here claimed it.
#[derive(Default)]
struct State {
    node_folder: PathBuf,
    sources: HashMap<ThreadId, Known>,
    key_of_path: HashMap<PathBuf, ThreadId>,
    claimed_by: HashMap<ThreadId, ThreadId>,
    claimed_key: HashMap<ThreadId, ThreadId>,
    /// By thread: how far the hub has been sent.
    cursors: HashMap<ThreadId, Cursor>,
    /// Whether a hub has said what it has, since this process started.
    has_cursors: bool,
    /// By thread: while a turn runs, its lines wait, and the live stream stands in for them.
    holds: HashMap<ThreadId, Hold>,
    /// Keys, newest first.
    due: BTreeSet<(Reverse<Millis>, ThreadId)>,
    unlisted: HashMap<(Runtime, PathBuf), Vec<UnreadFile>>,
    unreadable: HashMap<ThreadId, UnreadFile>,
    terminal: Terminal,
    listed: bool,
    /// Forks that a runtime is writing. Until each is claimed, it would be taken for a chat of its own.
    unclaimed_forks: usize,
    /// Keys of the new sources that wait for that.
    held_back: Vec<ThreadId>,
}

/// While it lives, no new transcript is imported.
pub struct ImportPause<'a>(&'a Library);

impl Drop for ImportPause<'_> {
    fn drop(&mut self) {
        let mut state = locked(&self.0.state);
        state.unclaimed_forks -= 1;
        for key in std::mem::take(&mut state.held_back) {
            state.queue(key);
        }
    }
}

struct Known {
    source: Source,
    state_folder: Arc<Path>,
}

struct Hold {
    first_line: u64,
    earlier_lines_sent: bool,
}

/// A source to read on.
pub struct Work {
    pub key: ThreadId,
    pub thread: ThreadId,
    pub source: Source,
    pub state_folder: Arc<Path>,
    pub cursor: Option<Cursor>,
    pub until: Option<u64>,
    pub is_private: bool,
}

pub fn source_key(node: NodeId, runtime: Runtime, state_folder: &Path, session: &str) -> ThreadId {
    // The built-in agent's transcripts stay the same when the data folder moves.
    let place = if runtime == Runtime::Builtin { Path::new("") } else { state_folder };
    ThreadId::derive(&[&node.to_string(), runtime.as_str(), &place.to_string_lossy(), session])
}

impl Library {
    pub fn new(node: NodeId, node_folder: PathBuf, claims: Vec<(ThreadId, ThreadId)>) -> Self {
        let ledgers = Ledgers(node_folder.join("ledgers"));
        let mut state = State { node_folder, ..State::default() };
        for (key, thread) in claims {
            state.claim(key, thread);
        }
        Self { node, state: Mutex::new(state), ledgers, listing: Mutex::default() }
    }

    pub fn key(&self, runtime: Runtime, state_folder: &Path, session: &str) -> ThreadId {
        source_key(self.node, runtime, state_folder, session)
    }

    pub fn claim(&self, key: ThreadId, thread: ThreadId) {
        locked(&self.state).claim(key, thread);
        self.ledgers.remove(thread);
    }

    pub fn pause_imports(&self) -> ImportPause<'_> {
        locked(&self.state).unclaimed_forks += 1;
        ImportPause(self)
    }

    pub fn thread_of(&self, key: ThreadId) -> ThreadId {
        locked(&self.state).thread_of(key)
    }

    /// Starts over from what a hub says that it has.
    pub fn resume_from(&self, cursors: Vec<(ThreadId, Cursor)>) {
        let mut state = locked(&self.state);
        state.cursors = cursors.into_iter().collect();
        state.has_cursors = true;
        state.holds.values_mut().for_each(|hold| hold.earlier_lines_sent = false);
        for key in state.sources.keys().copied().collect::<Vec<_>>() {
            state.queue(key);
        }
    }

    /// Lists a root again, which blocks. Returns whether anything differs.
    pub fn list(&self, root: &Root) -> bool {
        let _listing = locked(&self.listing);
        let listing = history::list(root.runtime, &root.folder, &|name| root.env.get(name));
        let state_folder: Arc<Path> = root.folder.as_path().into();
        let keyed =
            listing.sources.into_iter().map(|source| (self.key(root.runtime, &root.folder, &source.session), source));
        let found: HashMap<_, _> = keyed.collect();
        let state = &mut *locked(&self.state);
        let before = state.sources.len();
        state.sources.retain(|key, known| {
            known.source.runtime != root.runtime || known.state_folder != state_folder || found.contains_key(key)
        });
        let mut changed = state.sources.len() != before;
        if changed {
            state.key_of_path.retain(|_, key| state.sources.contains_key(key));
            state.unreadable.retain(|key, _| state.sources.contains_key(key));
        }
        for (key, mut source) in found {
            let same = |known: &Known| {
                known.source.stamp() == source.stamp() && known.source.main_path() == source.main_path()
            };
            if !state.sources.get(&key).is_some_and(same) {
                // The file may have grown, and been read, since it was listed. If it has gone, an event says so.
                if state.sources.contains_key(&key) {
                    let _ = source.refresh();
                }
                state.key_of_path.extend(source.own_paths().map(|path| (path.to_owned(), key)));
                state.sources.insert(key, Known { source, state_folder: state_folder.clone() });
                state.queue(key);
                changed = true;
            }
        }
        let earlier = state.unlisted.insert((root.runtime, root.folder.clone()), listing.unread.clone());
        changed || earlier != Some(listing.unread)
    }

    /// Returns true the first time.
    pub fn mark_listed(&self) -> bool {
        !std::mem::replace(&mut locked(&self.state).listed, true)
    }

    /// Returns false if the path is not that of a known transcript, or no longer is.
    pub fn file_changed(&self, path: &Path) -> bool {
        let state = &mut *locked(&self.state);
        state.key_of_path.get(path).copied().is_some_and(|key| state.refresh(key))
    }

    pub fn take_work(&self) -> Option<Work> {
        let state = &mut *locked(&self.state);
        // Before every root is listed, the newest chat is not known.
        while state.listed
            && let Some((_, key)) = state.due.pop_first()
        {
            match state.work(key).filter(|_| state.is_due(key)) {
                Some(work) if state.unclaimed_forks > 0 && work.cursor.is_none() && work.thread == key => {
                    state.held_back.push(key)
                }
                Some(work) => return Some(work),
                None => {}
            }
        }
        None
    }

    /// The work on one thread, ahead of its place in the queue.
    pub fn work_on(&self, thread: ThreadId) -> Option<Work> {
        let state = locked(&self.state);
        state.work(state.key_of(thread)).filter(|work| state.is_due(work.key))
    }

    /// Notes a batch that is on its way to the hub.
    pub fn sent(&self, work: &Work, cursor: Cursor, facts: &Facts, parent: Option<ThreadId>) {
        let mut state = locked(&self.state);
        let grew = state.cursors.insert(work.thread, cursor).is_some();
        state.terminal.observe(work, facts, parent, grew);
    }

    /// Blocks. Notes the cursor at which a reading has stopped.
    pub fn keep_line_numbers(&self, thread: ThreadId, cursor: &Cursor) {
        self.ledgers.save(thread, cursor);
    }

    /// Blocks. The hub's cursor for a thread, or until the hub has been reached the last one that was sent.
    fn cursor_of(&self, thread: ThreadId) -> Option<Cursor> {
        let state = locked(&self.state);
        if state.has_cursors {
            return state.cursors.get(&thread).cloned();
        }
        drop(state);
        self.ledgers.load(thread)
    }

    /// Notes how a reading ended. A source that has changed meanwhile is already due again.
    pub fn finished(&self, work: &Work, unread: Option<UnreadFile>) {
        let mut state = locked(&self.state);
        if let Some(hold) = state.holds.get_mut(&work.thread).filter(|hold| Some(hold.first_line) == work.until) {
            hold.earlier_lines_sent = true;
        }
        match unread {
            Some(file) => state.unreadable.insert(work.key, file),
            None => state.unreadable.remove(&work.key),
        };
    }

    /// Puts a source back that was only read in part.
    pub fn postpone(&self, key: ThreadId) {
        locked(&self.state).queue(key);
    }

    pub fn hold(&self, thread: ThreadId, first_line: u64) {
        locked(&self.state).holds.insert(thread, Hold { first_line, earlier_lines_sent: false });
    }

    pub fn release(&self, thread: ThreadId) {
        let mut state = locked(&self.state);
        state.holds.remove(&thread);
        state.terminal.was_ours(thread);
        let key = state.key_of(thread);
        state.queue(key);
    }

    /// `caught_up` is true while nothing is due.
    pub fn status(&self) -> NodeStatus {
        let state = locked(&self.state);
        let mut unread: Vec<_> = state.unlisted.values().flatten().chain(state.unreadable.values()).cloned().collect();
        unread.retain(|file| !Path::new(&file.path).starts_with(state.node_folder.join(PRIVATE)));
        unread.sort();
        NodeStatus {
            duties: 0,
            caught_up: state.listed && state.due.is_empty() && state.held_back.is_empty(),
            read: state.sources.len().saturating_sub(state.due.len()) as u64,
            total: state.sources.len() as u64,
            unread,
            in_terminal: state.terminal.threads(),
            queues: Vec::new(),
        }
    }
}

impl State {
    fn claim(&mut self, key: ThreadId, thread: ThreadId) {
        self.claimed_by.insert(key, thread);
        self.claimed_key.insert(thread, key);
        self.cursors.remove(&thread);
    }

    fn thread_of(&self, key: ThreadId) -> ThreadId {
        self.claimed_by.get(&key).copied().unwrap_or(key)
    }

    fn key_of(&self, thread: ThreadId) -> ThreadId {
        self.claimed_key.get(&thread).copied().unwrap_or(thread)
    }

    fn refresh(&mut self, key: ThreadId) -> bool {
        let own_files = self.sources.get_mut(&key).filter(|known| known.source.own_paths().next().is_some());
        let found = own_files.is_some_and(|known| known.source.refresh().is_ok());
        self.queue(key);
        found
    }

    fn is_due(&self, key: ThreadId) -> bool {
        let thread = self.thread_of(key);
        let was_replaced = self.key_of(thread) != key;
        let is_held = self.holds.get(&thread).is_some_and(|hold| hold.earlier_lines_sent);
        let is_current =
            |known: &Known| self.cursors.get(&thread).is_some_and(|it| history::is_current(&known.source, it));
        !was_replaced && !is_held && self.sources.get(&key).is_some_and(|known| !is_current(known))
    }

    fn queue(&mut self, key: ThreadId) {
        if self.is_due(key) {
            self.due.insert((Reverse(self.sources[&key].source.modified()), key));
        }
    }

    fn work(&self, key: ThreadId) -> Option<Work> {
        let (known, thread) = (self.sources.get(&key)?, self.thread_of(key));
        // Agents write in their state folders, and could link from there to files that they may not read.
        let is_ours = known.state_folder.starts_with(&self.node_folder);
        let may_be_read = |path: &Path| match crate::resolved(path) {
            real if is_ours => real.starts_with(&known.state_folder),
            real => !real.starts_with(&self.node_folder) && real.parent() != self.node_folder.parent(),
        };
        known.source.paths().into_iter().all(may_be_read).then(|| Work {
            is_private: known.state_folder.starts_with(self.node_folder.join(PRIVATE)),
            key,
            thread,
            source: known.source.clone(),
            state_folder: known.state_folder.clone(),
            cursor: self.cursors.get(&thread).cloned(),
            until: self.holds.get(&thread).map(|hold| hold.first_line),
        })
    }
}
