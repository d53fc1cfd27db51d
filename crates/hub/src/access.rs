//! What a viewer may see and do. Being an admin opens no chat.
//!
//! Access follows the leg. `Reach` says which chats a person sees any of, and `Sight` which part of one.

mod cutoffs;
mod reach;
mod shown;
mod sight;

use std::sync::Arc;

use model::{
    error::AppError,
    ids::{AgentId, ChatId, NodeId},
    sharing::Access,
};
pub use reach::{Reach, has_leg_on};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
pub use sight::{Sight, threads_in};

use crate::{
    Hub, Result,
    db::{DELETED, chat, credential, node, share, user},
};

/// A signed-in person, or a script with their token.
#[derive(Clone, Debug)]
pub struct Viewer {
    pub(crate) user: user::Model,
    pub(crate) credential: credential::Model,
    pub(crate) reach: Arc<Reach>,
    /// Every account, in the order of their names.
    people: Arc<[Arc<Reach>]>,
}

impl Viewer {
    /// The chats of which this person may read some part. Every query for chats starts here.
    pub(crate) fn chats(&self) -> Select<chat::Entity> {
        self.chats_and_tombstones().filter(chat::Column::Kind.ne(DELETED))
    }

    pub(crate) fn chats_and_tombstones(&self) -> Select<chat::Entity> {
        chat::Entity::find().filter(self.reach.sees_some_sql())
    }

    /// A guest has the reach of its chat's owner, so such a viewer never leaves the hub.
    pub(crate) fn guests_chat(&self) -> Option<ChatId> {
        (self.credential.kind == crate::accounts::GUEST).then(|| self.credential.name.parse().ok())?
    }

    pub(crate) fn name_of(&self, user: i64) -> String {
        self.people.iter().find(|person| person.user == user).map(|person| person.name.clone()).unwrap_or_default()
    }

    pub(crate) fn require_admin(&self) -> Result<()> {
        if self.user.admin { Ok(()) } else { Err(AppError::AdminOnly.into()) }
    }

    pub(crate) fn require_own(&self, chat: &chat::Model) -> Result<()> {
        if chat.owner == self.user.no { Ok(()) } else { Err(AppError::OwnerOnly.into()) }
    }
}

impl Hub {
    pub(crate) async fn viewer(&self, credential: credential::Model) -> Result<Viewer> {
        let users = user::Entity::find().order_by_asc(user::Column::Name).all(&self.db.pool).await?;
        let place = users.iter().position(|user| user.no == credential.user_no && !user.disabled);
        let place = place.ok_or(AppError::SignedOut)?;
        let people = self.reaches_of(&users).await?;
        Ok(Viewer { user: users[place].clone(), credential, reach: people[place].clone(), people: people.into() })
    }

    async fn reaches_of(&self, users: &[user::Model]) -> Result<Vec<Arc<Reach>>> {
        let is_alone = users.len() == 1;
        let nodes = node::Entity::find().all(&self.db.pool).await?;
        let shares = if is_alone { Vec::new() } else { share::Entity::find().all(&self.db.pool).await? };
        let mut reaches = Vec::new();
        for user in users {
            let name = user.name.clone();
            let mut reach = Reach { user: user.no, name, is_disabled: user.disabled, is_alone, ..Reach::default() };
            for node in nodes.iter().filter(|node| node.owner == user.no) {
                reach.own_nodes.push(node.id.parse()?);
            }
            if !is_alone {
                let agents = reach.own_nodes.iter().flat_map(|node| self.agents.on(*node));
                reach.own_agents = agents.map(|agent| agent.id.to_string()).collect();
            }
            for share in shares.iter().filter(|share| share.is_for(user.no)) {
                let level: Access = share.level.parse()?;
                let since = Ord::max(share.since, user.since);
                let known = reach.shares.entry(share.agent.parse()?).or_insert((level, since));
                *known = (Ord::max(known.0, level), Ord::min(known.1, since));
            }
            reaches.push(Arc::new(reach));
        }
        Ok(reaches)
    }

    /// For what the hub does in a person's name.
    pub(crate) async fn as_user(&self, user_no: i64) -> Result<Viewer> {
        self.viewer(credential::Model { user_no, ..Default::default() }).await
    }

    pub(crate) fn access_to(&self, viewer: &Viewer, agent: AgentId) -> Option<Access> {
        let is_own = viewer.reach.own_nodes.contains(&self.agents.get(agent)?.0);
        if is_own { Some(Access::Own) } else { viewer.reach.shares.get(&agent).map(|(level, _)| *level) }
    }

    /// The node of an agent that the viewer has this level on.
    pub(crate) fn node_of(&self, viewer: &Viewer, agent: AgentId, needed: Access) -> Result<NodeId> {
        let (node, _) = self.agents.get(agent).filter(|(_, name)| !name.removed).ok_or(AppError::NotFound)?;
        match self.access_to(viewer, agent).ok_or(AppError::NotFound)? {
            level if level >= needed => Ok(node),
            _ if needed == Access::Own => Err(AppError::OwnerOnly.into()),
            _ => Err(AppError::ReadOnly.into()),
        }
    }

    /// What the viewer may not see does not exist. They may see only a part of what this gives: ask `sight`.
    pub(crate) async fn visible_chat(&self, viewer: &Viewer, id: ChatId) -> Result<chat::Model> {
        let found = viewer.chats().filter(chat::Column::Id.eq(id.to_string())).one(&self.db.pool).await?;
        Ok(found.ok_or(AppError::NotFound)?)
    }

    pub(crate) async fn sight(&self, viewer: &Viewer, chat: &chat::Model) -> Result<Sight> {
        Sight::of(&self.db.pool, &viewer.reach, chat).await
    }

    pub(crate) async fn sight_of(&self, viewer: &Viewer, id: ChatId) -> Result<Sight> {
        self.sight(viewer, &self.visible_chat(viewer, id).await?).await
    }

    /// For all that reaches the agent or its machine. Having started the chat is not enough once a share has ended.
    pub(crate) async fn workable_chat(&self, viewer: &Viewer, id: ChatId) -> Result<chat::Model> {
        let chat = self.visible_chat(viewer, id).await?;
        self.require_prompting(viewer, &chat).map(|()| chat)
    }

    pub(crate) fn require_prompting(&self, viewer: &Viewer, chat: &chat::Model) -> Result<()> {
        let agents = [Some(chat.agent.parse()?), chat.control()?.and_then(|control| control.holder)];
        let may = agents.into_iter().flatten().all(|agent| self.may_prompt_in(viewer, chat, agent));
        if may && chat.guest_of.is_none() { Ok(()) } else { Err(AppError::ReadOnly.into()) }
    }

    /// An agent can be asked what it knows, so nobody prompts it in a leg that they may not read.
    pub(crate) fn may_prompt_in(&self, viewer: &Viewer, chat: &chat::Model, agent: AgentId) -> bool {
        self.access_to(viewer, agent) >= Some(Access::Prompt) && viewer.reach.sees_legs_of(chat, &agent.to_string())
    }
}
