//! The agents that one person owns or shares, and which legs of a chat that shows them.
//!
//! Each rule stands here twice, one below the other: for a chat that has been loaded, and as SQL to find such chats.

use std::collections::HashMap;

use model::{
    ids::{AgentId, NodeId},
    sharing::Access,
};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, ExprTrait, QueryFilter, QuerySelect, QueryTrait, Select,
    sea_query::{Expr, Func},
};

use crate::db::{chat, cutoff, thread};

#[derive(Debug, Default)]
pub struct Reach {
    pub user: i64,
    pub name: String,
    pub is_disabled: bool,
    /// The hub has no other account, so every chat is this person's and no rule needs asking.
    pub is_alone: bool,
    pub own_nodes: Vec<NodeId>,
    /// Empty for a person who is alone.
    pub own_agents: Vec<String>,
    /// By agent: the level, and the revision of the oldest share.
    pub shares: HashMap<AgentId, (Access, i64)>,
}

impl Reach {
    pub fn owns(&self, agent: &str) -> bool {
        self.is_alone || self.own_agents.iter().any(|own| own == agent)
    }

    fn shared_since(&self, agent: &str) -> Option<i64> {
        self.shares.get(&agent.parse().ok()?).map(|(_, since)| *since)
    }

    /// Whether the person owns the agent, or has a share of it at any level.
    pub fn has_agent(&self, agent: &str) -> bool {
        self.owns(agent) || self.shared_since(agent).is_some()
    }

    /// The chats whose own agent the person has.
    pub fn has_agent_sql(&self) -> Condition {
        let shared = self.shares.keys().map(AgentId::to_string);
        let agents = self.own_agents.iter().cloned().chain(shared);
        Condition::all().add_option((!self.is_alone).then(|| chat::Column::Agent.is_in(agents)))
    }

    /// Whether the agent is the person's, or was shared with them before the chat was opened to its shares.
    fn opens(&self, chat: &chat::Model, agent: &str) -> bool {
        self.owns(agent) || self.shared_since(agent).is_some_and(|since| since < chat.open_since)
    }

    fn opens_sql(&self, agent: &Expr) -> Condition {
        let mut opens = Condition::any().add(agent.clone().is_in(&self.own_agents));
        for (shared, (_, since)) in &self.shares {
            opens = opens.add(agent.clone().eq(shared.to_string()).and(chat::Column::OpenSince.gt(*since)));
        }
        opens
    }

    /// Whether the person sees the chat's own agent at work in it, and so its folder, choices and labels.
    pub fn sees_home(&self, chat: &chat::Model) -> bool {
        chat.owner == self.user || (!chat.private && self.opens(chat, &chat.agent))
    }

    pub fn sees_home_sql(&self) -> Condition {
        let is_open =
            Condition::all().add(chat::Column::Private.eq(false)).add(self.opens_sql(&chat::Column::Agent.into_expr()));
        Condition::any().add(self.own_chats_sql()).add_option((!self.is_alone).then_some(is_open))
    }

    /// Whether the person sees the legs of this agent in the chat. A share of it shows them only to someone who sees
    /// the chat's own agent too, so sharing a sub-agent opens no chat.
    pub fn sees_legs_of(&self, chat: &chat::Model, agent: &str) -> bool {
        let by_share = self.sees_home(chat) && self.opens(chat, agent);
        chat.owner == self.user || (!chat.private && (self.owns(agent) || by_share))
    }

    /// For a chat that the person sees at all.
    pub fn sees_legs_of_sql(&self, agent: &Expr) -> Condition {
        Condition::any()
            .add(self.own_chats_sql())
            .add(chat::Column::HasSeveralAgents.eq(false))
            .add(agent.clone().is_in(&self.own_agents))
            .add(Condition::all().add(self.sees_home_sql()).add(self.opens_sql(agent)))
    }

    fn own_chats_sql(&self) -> Expr {
        chat::Column::Owner.eq(self.user)
    }

    /// The chats of which the person sees some part.
    pub fn sees_some_sql(&self) -> Condition {
        if self.is_alone {
            return self.sees_home_sql();
        }
        let others = Condition::all()
            .add(self.own_chats_sql().not())
            .add(chat::Column::Private.eq(false))
            .add(self.opens_sql(&chat::Column::Agent.into_expr()).add(has_leg_on(&self.own_agents)));
        Condition::any().add(self.own_chats_sql()).add(others)
    }

    /// The person's own chats in which they have lost a share.
    pub fn is_cut_off_sql(&self) -> Expr {
        self.own_chats_sql().and(has_cutoff())
    }

    /// Every chat of which the person sees only a part, and few others.
    pub fn may_be_partial_sql(&self) -> Condition {
        let foreign = threads_of_chat().filter(thread::Column::Agent.is_not_in(&self.own_agents));
        let is_fork = chat::Column::Workspace.is_not_null();
        let is_mixed = chat::Column::HasSeveralAgents.eq(true).and(is_fork.or(Expr::exists(foreign.into_query())));
        Condition::any().add(self.is_cut_off_sql()).add(self.own_chats_sql().not().and(is_mixed))
    }

    /// A chat's folder as the person sees it: its own, or else one in which their agent worked before it was passed on.
    pub fn folder_sql(&self) -> Expr {
        if self.is_alone {
            return chat::Column::Folder.into_expr();
        }
        let own = threads_of_chat().filter(thread::Column::Agent.is_in(&self.own_agents));
        let earlier = own.select_only().expr(Func::max(thread::Column::Folder.into_expr())).into_query();
        Expr::case(self.sees_home_sql(), chat::Column::Folder.into_expr()).finally(earlier).into()
    }
}

/// For a subquery within a query of chats.
pub(super) fn threads_of_chat() -> Select<thread::Entity> {
    let of_chat = thread::Column::Chat.into_expr().eq(chat::Column::No.into_expr());
    thread::Entity::find().filter(of_chat).select_only().column(thread::Column::No)
}

/// The chats that have had several agents, and one of these among them.
pub fn has_leg_on(agents: &[String]) -> Expr {
    let theirs = threads_of_chat().filter(thread::Column::Agent.is_in(agents));
    chat::Column::HasSeveralAgents.eq(true).and(Expr::exists(theirs.into_query()))
}

fn has_cutoff() -> Expr {
    chat::Column::No.in_subquery(cutoff::Entity::find().select_only().column(cutoff::Column::Chat).into_query())
}
