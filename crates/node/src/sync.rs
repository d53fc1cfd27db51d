//! Sends the hub what follows its cursors. First import, live tail, restart and reconnect are all this one loop.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
};

use anyhow::Result;
use history::Reading;
use model::{
    agent::UnreadFile,
    ids::{AgentId, ThreadId},
    link::{NodeStatus, Sync, TranscriptSync},
    transcript::Cursor,
};

use crate::{
    Node,
    library::{Root, Work},
    store::ROWS_PER_FRAME,
};

/// Compressed transcript bytes in a frame. Small frames keep memory low and let live turns through between them.
const FRAME_BYTES: usize = 768 << 10;
/// A turn's end must not reach the hub before its transcript, so such a frame may be larger.
const TURN_END_FRAME_BYTES: usize = 16 << 20;
/// About what a record takes when compressed.
const BYTES_PER_REREAD_LINE: usize = 512;

pub struct Sender {
    node: Arc<Node>,
    journal_seq: i64,
    roster_version: u64,
    status: Option<NodeStatus>,
    /// A long transcript, kept open between frames because a compressed one cannot be entered in the middle.
    unfinished: Option<(ThreadId, Cursor, Reading)>,
}

impl Sender {
    pub fn new(node: Arc<Node>, journal_seq: i64) -> Self {
        Self { node, journal_seq, roster_version: 0, status: None, unfinished: None }
    }

    /// Waits until there is something to send.
    pub async fn next_frame(mut self) -> Result<(Self, Sync)> {
        let node = self.node.clone();
        loop {
            let guard = node.turn_end.lock().await;
            let journal = node.store.journal_after(self.journal_seq).await?;
            self.journal_seq = journal.last().map_or(self.journal_seq, |row| row.seq);
            let ended = journal.iter().filter(|row| row.item.ends_turn()).map(|row| row.thread).collect();
            // A transcript must not overtake the journal row that begins its chat.
            let (roots, is_behind) = (node.roots(), journal.len() as u64 == ROWS_PER_FRAME);
            let roster = (node.agents.version() != self.roster_version).then(|| node.agents.roster());
            self.roster_version = roster.as_ref().map_or(self.roster_version, |roster| roster.version);
            let transcripts;
            (self, transcripts) = tokio::task::spawn_blocking(move || {
                let transcripts = self.read_transcripts(&roots, ended, is_behind);
                (self, transcripts)
            })
            .await?;
            drop(guard);
            let status = self.changed_status();
            if roster.is_some() || !journal.is_empty() || !transcripts.is_empty() || status.is_some() {
                return Ok((self, Sync { roster, journal, transcripts, status }));
            }
            node.news.notified().await;
        }
    }

    fn changed_status(&mut self) -> Option<NodeStatus> {
        let mut status = NodeStatus {
            queues: self.node.queues.loads(),
            duties: self.node.duties.version(),
            ..self.node.library.status()
        };
        status.caught_up |= self.status.as_ref().is_some_and(|earlier| earlier.caught_up);
        (self.status.replace(status.clone()).as_ref() != Some(&status)).then_some(status)
    }

    fn read_transcripts(&mut self, roots: &[Root], mut ended: Vec<ThreadId>, only_ended: bool) -> Vec<TranscriptSync> {
        let (mut transcripts, mut bytes) = (Vec::new(), 0);
        loop {
            let (work, budget) = match ended.pop() {
                Some(thread) => (self.node.library.work_on(thread), TURN_END_FRAME_BYTES),
                None if bytes < FRAME_BYTES && !only_ended => match self.node.library.take_work() {
                    Some(work) => (Some(work), FRAME_BYTES),
                    None => return transcripts,
                },
                None => return transcripts,
            };
            let Some(work) = work else { continue };
            // A file that breaks a parser must not stop all the others.
            let error = match catch_unwind(AssertUnwindSafe(|| {
                self.read(&work, roots, &mut transcripts, &mut bytes, budget)
            })) {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "the parser failed; see the log".to_owned(),
            };
            self.node.library.finished(&work, Some(unread(&work, Some(error))));
        }
    }

    fn read(
        &mut self,
        work: &Work,
        roots: &[Root],
        transcripts: &mut Vec<TranscriptSync>,
        bytes: &mut usize,
        budget: usize,
    ) -> Result<(), history::Error> {
        let library = &self.node.library;
        let is_this = |(thread, cursor, _): &mut (ThreadId, Cursor, Reading)| {
            *thread == work.thread && Some(&*cursor) == work.cursor.as_ref()
        };
        let mut reading = match self.unfinished.take_if(is_this) {
            Some((.., reading)) => reading,
            None => Reading::open(work.source.clone(), work.thread, work.cursor.as_ref())?,
        };
        loop {
            let (batch, cursor) = reading.next_batch(work.until)?;
            // An emptied file is left alone too: the hub's copy outlives its source.
            if !reading.has_conversation() {
                let is_unread = work.until.is_none() && reading.met_unknown_content();
                library.finished(work, is_unread.then(|| unread(work, None)));
                return Ok(());
            }
            let (source, facts) = (reading.source(), &batch.facts);
            let Some(agent) = agent_for(roots, work, facts.folder.as_deref()) else { return Ok(()) };
            let parent_key =
                facts.parent_session.as_ref().map(|it| library.key(source.runtime, &work.state_folder, it));
            let parent = parent_key.map(|key| library.thread_of(key));
            library.sent(work, cursor.clone(), facts, parent);
            *bytes +=
                batch.raw.iter().chain(&batch.rewritten).map(|block| block.zstd.len()).sum::<usize>() + cursor.0.len();
            // Entries that are sent again come without their raw records, and fill a frame all the same.
            *bytes += batch.reread.len() * BYTES_PER_REREAD_LINE;
            transcripts.push(TranscriptSync {
                thread: work.thread,
                agent,
                runtime: source.runtime,
                session: source.session.clone(),
                state_folder: work.state_folder.display().to_string(),
                parent,
                born: source.born(facts.updated),
                batch,
                cursor: cursor.clone(),
                private: work.is_private,
            });
            if reading.is_done() {
                library.keep_line_numbers(work.thread, &cursor);
                library.finished(work, None);
                if source.stamp() != work.source.stamp() {
                    library.postpone(work.key);
                }
                return Ok(());
            }
            if *bytes >= budget {
                library.postpone(work.key);
                self.unfinished = Some((work.thread, cursor, reading));
                return Ok(());
            }
        }
    }
}

/// The agent whose project folder holds the chat's, else the one that was discovered.
fn agent_for(roots: &[Root], work: &Work, folder: Option<&str>) -> Option<AgentId> {
    let root = roots.iter().find(|root| root.runtime == work.source.runtime && *root.folder == *work.state_folder)?;
    let holders =
        root.projects.iter().filter(|(project, _)| folder.is_some_and(|it| Path::new(it).starts_with(project)));
    Some(holders.max_by_key(|(project, _)| project.as_os_str().len()).map_or(root.fallback, |(_, agent)| *agent))
}

fn unread(work: &Work, error: Option<String>) -> UnreadFile {
    UnreadFile { path: work.source.main_path().display().to_string(), error }
}
