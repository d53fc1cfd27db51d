//! Sharing an agent. It shows the chats that are started here afterwards; any other needs an act of its owner's.

use model::{
    error::AppError,
    ids::AgentId,
    mistake::Mistake,
    sharing::{Access, Share},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::{
    Error, Hub, Result, Viewer,
    chats::{all_open_turns, children_of},
    db::{Write, chat, effect::EFFECT_WAIT, share, thread, turn, user},
};

impl share::Model {
    pub fn is_for(&self, user: i64) -> bool {
        self.user_no.is_none_or(|named| named == user)
    }
}

impl Hub {
    pub async fn shares(&self, viewer: &Viewer, agent: AgentId) -> Result<Vec<Share>> {
        self.node_of(viewer, agent, Access::Own)?;
        let rows = share::Entity::find().filter(share::Column::Agent.eq(agent.to_string()));
        let shown =
            |row: share::Model| Ok(Share { user: row.user_no.map(|no| viewer.name_of(no)), level: row.level.parse()? });
        rows.order_by_asc(share::Column::No).all(&self.db.pool).await?.into_iter().map(shown).collect()
    }

    /// Replaces them all. A share that stays goes on showing what it showed.
    pub async fn set_shares(&self, viewer: &Viewer, agent: AgentId, shares: Vec<Share>) -> Result<()> {
        let (node, mut wanted) = (self.node_of(viewer, agent, Access::Own)?, Vec::new());
        for Share { user, level } in shares {
            let user_no = match user {
                Some(name) => Some(self.existing_user(&name).await?.no),
                None => None,
            };
            if level == Access::Own || wanted.iter().any(|(other, _)| *other == user_no) {
                return Err(Mistake::BadShare.error().into());
            }
            wanted.push((user_no, level));
        }
        let mut write = self.db.write().await?;
        let of_agent = share::Column::Agent.eq(agent.to_string());
        let before = share::Entity::find().filter(of_agent.clone()).all(&write.transaction).await?;
        share::Entity::delete_many().filter(of_agent).exec(&write.transaction).await?;
        let row = |(user_no, level): (Option<i64>, Access)| {
            // A person who is named now may have had their share as one of everyone.
            let earlier = before.iter().filter(|old| old.user_no.is_none() || old.user_no == user_no);
            let since = earlier.map(|old| old.since).min().unwrap_or(write.revision);
            share::Model { no: 0, agent: agent.to_string(), user_no, level: level.as_str().into(), since }
        };
        let after: Vec<_> = wanted.into_iter().map(row).collect();
        let others = user::Entity::find().filter(user::Column::No.ne(viewer.user.no)).all(&write.transaction).await?;
        let covered_by = |shares: &[share::Model]| -> Vec<i64> {
            others.iter().map(|user| user.no).filter(|user| shares.iter().any(|share| share.is_for(*user))).collect()
        };
        let sharing = covered_by(&after);
        let mut leaving = covered_by(&before);
        leaving.retain(|user| !sharing.contains(user));
        write.cut_off(&agent.to_string(), &leaving).await?;
        write.lift_cutoffs(&agent.to_string(), &sharing).await?;
        write.insert::<share::Entity>(after).await?;
        write.commit_then(|| self.agents.touch()).await?;
        self.end_turns_without_access().await?;
        self.links.deliver_outbox(node);
        Ok(())
    }

    /// A prompt that waits or runs must not outlive its sender's right to send it.
    pub(crate) async fn end_turns_without_access(&self) -> Result<()> {
        let open = all_open_turns().order_by_desc(turn::Column::No);
        for turn in open.all(&self.db.pool).await? {
            let chat = chat::Entity::find_by_id(turn.chat).one(&self.db.pool).await?.ok_or(AppError::NotFound)?;
            let sender = self.sender_of(&turn).await;
            let id = turn.id.parse()?;
            let right = sender.and_then(|sender| self.require_prompting(&sender, &chat));
            if matches!(right, Err(Error(AppError::SignedOut | AppError::ReadOnly))) {
                self.stop_open_turn(&chat, id, turn.state.parse()?).await?;
            }
        }
        // A machine that does not answer is asked again when it connects.
        let links = self.links.all();
        let ending = futures::future::join_all(links.iter().map(|link| self.end_jobs_without_access(link)));
        let _ = tokio::time::timeout(EFFECT_WAIT, ending).await;
        Ok(())
    }
}

impl Write<'_> {
    /// The chats of its own agent's sub-agents follow it. Another agent is shared with other people.
    pub async fn open_chat_since(&mut self, chat: i64, revision: i64) -> Result<()> {
        let agent = self.chat(chat).await?.agent.clone();
        let mut family = vec![chat];
        let mut next = 0;
        while let Some(&no) = family.get(next) {
            let member = self.chat(no).await?;
            member.open_since = if member.agent == agent { revision } else { 0 };
            let children = children_of(no)
                .filter(thread::Column::Part.is_null())
                .select_only()
                .column(thread::Column::Chat)
                .into_tuple::<i64>();
            let mut children = children.all(&self.transaction).await?;
            children.retain(|child| !family.contains(child));
            family.extend(children);
            next += 1;
        }
        Ok(())
    }
}
