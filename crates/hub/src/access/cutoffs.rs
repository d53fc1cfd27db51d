//! A person whose share of an agent ends keeps their chats with it as they were, and sees nothing newer in them.
//!
//! A `cutoff` row records that moment for one chat. It goes when the share comes back.

use model::{
    Millis,
    chat::TurnState,
    entry::{Body, Entry},
    transcript::Order,
};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};

use crate::{
    Result,
    chats::{children_of, open_turns},
    db::{DELETED, Write, chat, cutoff, entry, node, thread},
    entries::{Backwards, after},
    now,
};

const ROWS_AT_ONCE: u64 = 64;

/// The threads of a chat that its owner sees only up to a point.
#[derive(Clone)]
pub struct Gap {
    /// The agent whose share ended.
    pub agent: String,
    pub threads: Vec<i64>,
    pub time: Millis,
    /// A row's number never changes, while its place does if the transcript is written anew.
    last_row: i64,
    last_place: Order,
    /// That of the turn that was running. It is seen wherever it comes to stand.
    prompt_row: Option<i64>,
}

impl Gap {
    /// The entries that it does not hide.
    pub fn spares(&self) -> Condition {
        let Order { position, tie } = self.last_place;
        let is_tied = entry::Column::Position.eq(position).and(entry::Column::Tie.lte(tie));
        let was_there = entry::Column::No.lte(self.last_row).and(entry::Column::Position.lt(position).or(is_tied));
        Condition::any()
            .add(entry::Column::Thread.is_not_in(self.threads.iter().copied()))
            .add(was_there)
            .add_option(self.prompt_row.map(|row| entry::Column::No.eq(row)))
    }
}

pub async fn gaps_in(database: &impl ConnectionTrait, chat: &chat::Model) -> Result<Vec<Gap>> {
    let mut gaps = Vec::new();
    for cutoff in cutoff::Entity::find().filter(cutoff::Column::Chat.eq(chat.no)).all(database).await? {
        let mut gap = Gap {
            threads: threads_behind(database, chat, &cutoff.agent).await?,
            agent: cutoff.agent,
            time: cutoff.time,
            last_row: cutoff.last_row,
            last_place: Order { position: cutoff.position, tie: cutoff.tie },
            prompt_row: cutoff.prompt_row,
        };
        if cutoff.in_own_turn {
            gap.last_row = i64::MAX;
            gap.last_place = end_of_turn(database, chat.no, &gap).await?;
        }
        gaps.push(gap);
    }
    Ok(gaps)
}

/// The agent's threads and those of its sub-agents, unless they run on a machine of the chat's owner.
async fn threads_behind(database: &impl ConnectionTrait, chat: &chat::Model, agent: &str) -> Result<Vec<i64>> {
    let own_nodes = node::Entity::find().filter(node::Column::Owner.eq(chat.owner)).all(database).await?;
    let threads = thread::Entity::find().filter(thread::Column::Chat.eq(chat.no)).order_by_asc(thread::Column::No);
    let mut behind = Vec::new();
    let mut is_agents_stretch = false;
    for thread in threads.all(database).await? {
        if thread.part.is_none() {
            is_agents_stretch = thread.agent == agent;
        }
        if (is_agents_stretch || thread.agent == agent) && own_nodes.iter().all(|node| node.id != thread.node) {
            behind.push(thread.no);
        }
    }
    Ok(behind)
}

/// The last entry so far of the turn that begins at the gap's last place.
async fn end_of_turn(database: &impl ConnectionTrait, chat: i64, gap: &Gap) -> Result<Order> {
    let mut end = gap.last_place;
    loop {
        let later = after(chat, end).filter(entry::Column::Thread.is_in(gap.threads.iter().copied()));
        let rows = later.limit(ROWS_AT_ONCE).all(database).await?;
        if rows.is_empty() {
            return Ok(end);
        }
        for row in rows {
            if Some(row.no) != gap.prompt_row && begins_turn(&row.entry()?) {
                return Ok(end);
            }
            end = row.order();
        }
    }
}

/// A card stands for a prompt too.
fn begins_turn(entry: &Entry) -> bool {
    entry.is_users_prompt() || matches!(entry.body, Body::Card(_))
}

impl Write<'_> {
    /// Ends what these people see of their own chats with the agent.
    pub async fn cut_off(&mut self, agent: &str, people: &[i64]) -> Result<()> {
        let on_agent = thread::Entity::find().filter(thread::Column::Agent.eq(agent));
        let chats = chat::Entity::find()
            .filter(chat::Column::Owner.is_in(people.iter().copied()))
            .filter(chat::Column::Kind.ne(DELETED))
            .filter(chat::Column::No.in_subquery(on_agent.select_only().column(thread::Column::Chat).into_query()));
        let newest = entry::Entity::find().order_by_desc(entry::Column::No).select_only().column(entry::Column::No);
        let last_row = newest.into_tuple().one(&self.transaction).await?.unwrap_or(0);
        for chat in chats.all(&self.transaction).await? {
            let turns = open_turns(&self.transaction, chat.no).await?;
            let running = turns.iter().find(|(_, state)| *state >= TurnState::Running).map(|(turn, _)| turn);
            // The entries of a running turn still grow. One's own is stopped, and seen to its end.
            let mut prompt = None;
            let mut place = Order { position: i64::MAX, tie: 0 };
            if running.is_some() || chat.in_terminal {
                prompt = self.last_prompt(chat.no).await?;
                place = prompt.as_ref().map_or(Order::before_line(0, 0), entry::Model::order);
            }
            let row = cutoff::Model {
                no: 0,
                chat: chat.no,
                agent: agent.to_owned(),
                time: now(),
                changed_at: chat.updated_at,
                last_row,
                prompt_row: prompt.map(|prompt| prompt.no),
                position: place.position,
                tie: place.tie,
                in_own_turn: running.is_some_and(|turn| turn.sender == chat.owner),
            };
            self.insert::<cutoff::Entity>([row]).await?;
            self.chat(chat.no).await?.keep_title();
        }
        Ok(())
    }

    /// Shows these people all of their own chats with the agent again.
    pub async fn lift_cutoffs(&mut self, agent: &str, people: &[i64]) -> Result<()> {
        let theirs = chat::Entity::find().filter(chat::Column::Owner.is_in(people.iter().copied()));
        let in_their_chats =
            cutoff::Column::Chat.in_subquery(theirs.select_only().column(chat::Column::No).into_query());
        let lifted = cutoff::Entity::find().filter(cutoff::Column::Agent.eq(agent)).filter(in_their_chats);
        for cutoff in lifted.all(&self.transaction).await? {
            cutoff::Entity::delete_by_id(cutoff.no).exec(&self.transaction).await?;
            self.give_back_subagent_chats(cutoff.chat).await?;
        }
        Ok(())
    }

    /// Whether a runtime's own sub-agent, if this thread starts one now, is hidden from the chat's owner.
    /// Its chat is then given to the machine's owner, until the share comes back.
    pub async fn hides_subagents_of(&self, chat: &chat::Model, thread: i64) -> Result<bool> {
        Ok(!chat.private && gaps_in(&self.transaction, chat).await?.iter().any(|gap| gap.threads.contains(&thread)))
    }

    async fn give_back_subagent_chats(&mut self, chat: i64) -> Result<()> {
        let mut parents = vec![chat];
        while let Some(no) = parents.pop() {
            let parent = self.chat(no).await?.clone();
            for child in children_of(no).filter(thread::Column::Part.is_null()).all(&self.transaction).await? {
                let started_by = thread::Entity::find().filter(thread::Column::Id.eq(child.parent.unwrap_or_default()));
                let Some(started_by) = started_by.one(&self.transaction).await? else { continue };
                let is_hidden = self.hides_subagents_of(&parent, started_by.no).await?;
                let row = self.chat(child.chat).await?;
                if !is_hidden && row.owner != parent.owner {
                    row.owner = parent.owner;
                    parents.push(child.chat);
                }
            }
        }
        Ok(())
    }

    async fn last_prompt(&self, chat: i64) -> Result<Option<entry::Model>> {
        let mut entries = Backwards::new(&self.transaction, chat, None);
        while let Some((row, entry)) = entries.next().await? {
            if begins_turn(&entry) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}
