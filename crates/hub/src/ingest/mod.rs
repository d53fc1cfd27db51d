//! Commits what a node sends. A frame's entries and cursors land in one transaction, or not at all.
//! A node is trusted only with its own agents and threads.

mod calls;
pub mod entries;
mod journal;
mod piecemeal;
mod transcript;
mod unattended;

use std::collections::{HashMap, HashSet};

use model::{
    chat::{Status, TurnState},
    entry::RecapCause,
    ids::ThreadId,
    link::{Command, Sync},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, sea_query::Expr};

use crate::{
    Hub, Result,
    db::{KEYS_PER_QUERY, Write, chat, node, thread, turn},
};

struct Ingest<'a> {
    hub: &'a Hub,
    node: &'a node::Model,
    write: Write<'a>,
    /// Every known thread that the frame mentions, whichever node it is of.
    threads: HashMap<ThreadId, thread::Model>,
    /// The successors of retired threads. Each is briefed at the end, when the chat has all that the frame holds.
    successors: Vec<(thread::Model, RecapCause)>,
    /// Chats with sub-agents in which a turn has ended, and how. Control passes at the end too.
    ended: Vec<(i64, TurnState)>,
    /// A command for the node has been added on the way.
    has_commands: bool,
}

impl Hub {
    pub(crate) async fn ingest(&self, node: &node::Model, frame: Sync, in_terminal: Option<&[ThreadId]>) -> Result<()> {
        let mentioned = (frame.journal.iter().map(|row| row.thread))
            .chain(frame.transcripts.iter().flat_map(|it| [Some(it.thread), it.parent]).flatten())
            .chain(in_terminal.into_iter().flatten().copied());
        let ids: Vec<_> = mentioned.collect::<HashSet<_>>().iter().map(ThreadId::to_string).collect();
        let mut ingest = Ingest {
            hub: self,
            node,
            write: self.db.write().await?,
            threads: HashMap::new(),
            successors: Vec::new(),
            ended: Vec::new(),
            has_commands: false,
        };
        for ids in ids.chunks(KEYS_PER_QUERY) {
            for row in
                thread::Entity::find().filter(thread::Column::Id.is_in(ids)).all(&ingest.write.transaction).await?
            {
                ingest.threads.insert(row.id.parse()?, row);
            }
        }
        if let Some(roster) = frame.roster {
            self.agents.store(&mut ingest.write, node.id.parse()?, roster).await?;
        }
        if let Some(last) = frame.journal.last() {
            ingest.write.pass_journal_row(node, last.seq).await?;
        }
        for row in frame.journal {
            ingest.journal_row(row).await?;
        }
        for transcript in frame.transcripts {
            ingest.transcript(transcript).await?;
        }
        if let Some(threads) = in_terminal {
            ingest.mark_terminal(threads).await?;
        }
        let Ingest { mut write, successors, ended, has_commands, .. } = ingest;
        for (thread, cause) in &successors {
            let brief = Command::Brief {
                thread: thread.id.parse()?,
                recap: self.announce_recap(&mut write, thread, *cause).await?,
            };
            write.enqueue(format!("brief {}", thread.id), &node.id, &brief).await?;
        }
        for (chat, ending) in &ended {
            write.go_on(self, *chat, *ending).await?;
        }
        write.commit().await?;
        if !ended.is_empty() {
            self.links.deliver_all();
        } else if has_commands || !successors.is_empty() {
            self.links.deliver_outbox(node.id.parse()?);
        }
        Ok(())
    }
}

impl Ingest<'_> {
    fn own_thread(&self, id: ThreadId) -> Option<&thread::Model> {
        self.threads.get(&id).filter(|thread| thread.node == self.node.id)
    }

    async fn save_thread(&mut self, thread: thread::Model) -> Result<()> {
        self.write.save::<thread::Entity>(thread.clone()).await?;
        self.threads.insert(thread.id.parse()?, thread);
        Ok(())
    }

    async fn mark_terminal(&mut self, threads: &[ThreadId]) -> Result<()> {
        let now: HashSet<i64> =
            threads.iter().filter_map(|id| self.own_thread(*id)).map(|thread| thread.chat).collect();
        let on_node = thread::Entity::find().filter(thread::Column::Node.eq(&self.node.id));
        let marked =
            chat::Entity::find().filter(chat::Column::InTerminal.eq(true)).select_only().column(chat::Column::No);
        let marked = on_node.filter(thread::Column::Chat.in_subquery(marked.into_query()));
        let marked = marked.select_only().column(thread::Column::Chat).into_tuple::<i64>();
        let before: HashSet<i64> = marked.all(&self.write.transaction).await?.into_iter().collect();
        for chat in before.symmetric_difference(&now) {
            self.write.chat(*chat).await?.in_terminal = now.contains(chat);
            self.write.refresh_status(*chat).await?;
        }
        Ok(())
    }
}

impl Write<'_> {
    /// The node will not send this row again, nor any before it.
    async fn pass_journal_row(&self, node: &node::Model, seq: i64) -> Result<()> {
        let passed = node::Entity::update_many().filter(node::Column::Id.eq(&node.id));
        passed.col_expr(node::Column::JournalSeq, Expr::value(seq)).exec(&self.transaction).await?;
        Ok(())
    }

    pub async fn refresh_status(&mut self, chat: i64) -> Result<()> {
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat)).order_by_asc(turn::Column::No);
        let states: Vec<String> =
            turns.select_only().column(turn::Column::State).into_tuple().all(&self.transaction).await?;
        let states = states.iter().map(|state| state.parse()).collect::<std::result::Result<Vec<TurnState>, _>>()?;
        let row = self.chat(chat).await?;
        row.status = Status::of(&states, row.in_terminal).as_str().into();
        if row.control.is_some() { self.refresh_calls(chat).await } else { Ok(()) }
    }
}
