//! Machines: how one joins and leaves, and what each is doing.

use std::collections::HashMap;

use model::{
    Millis,
    agent::{AgentName, Node},
    analytics::UsageGrouping,
    chat::{Status, TurnState},
    error::AppError,
    fleet::{AgentLoad, Machine, OneTimeKey},
    ids::NodeId,
    mistake::Mistake,
    urls::Urls,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::{
    Hub, OWNER, Result, Viewer,
    accounts::{JOIN_KEY, NODE, spend},
    analytics::{Scope, Sum},
    chats::all_open_turns,
    db::{chat, credential, node, turn, user},
};

const JOIN_KEY_LASTS: Millis = 60 * 60_000;

/// The right to open a link.
pub struct Admission {
    pub(crate) owner: i64,
    /// A remote node's id, and the hash of its credential.
    pub(crate) remote: Option<(NodeId, String)>,
}

/// An agent's chats that run or wait for a person, and its prompts that have not started.
#[derive(Clone, Copy, Default)]
struct Work {
    running: u64,
    waiting: u64,
    queued: u64,
}

impl Hub {
    /// The viewer's own, and those with an agent that is shared with them. An admin sees that the others exist.
    pub async fn nodes(&self, viewer: &Viewer) -> Result<Vec<Node>> {
        let hosts: Vec<_> = viewer.reach.shares.keys().filter_map(|agent| Some(self.agents.get(*agent)?.0)).collect();
        let admitted = self.live_credentials(NODE).select_only().column(credential::Column::Name);
        let (admitted, mut nodes) = (admitted.into_tuple::<String>().all(&self.db.pool).await?, Vec::new());
        for row in node::Entity::find().order_by_asc(node::Column::Id).all(&self.db.pool).await? {
            let (id, own) = (row.id.parse()?, row.owner == viewer.user.no);
            if own || viewer.user.admin || hosts.contains(&id) {
                let (online, revoked) = (self.links.get(id).is_some(), !row.local && !admitted.contains(&row.id));
                if revoked && crate::machines::is_cleared(&self.db.pool, id).await? {
                    continue;
                }
                let owner = viewer.name_of(row.owner);
                nodes.push(Node { id, name: row.name, online, local: row.local, owner, own, revoked });
            }
        }
        Ok(nodes)
    }

    /// Spend counts `from` that moment. Other people's private chats are in the figures of one's own agents, unnamed.
    pub async fn fleet(&self, viewer: &Viewer, from: Millis) -> Result<Vec<Machine>> {
        let scope = Scope { from: Some(from), ..Scope::of(viewer) };
        let mut spends: HashMap<String, Sum> = HashMap::new();
        for scope in scope.others_private().into_iter().chain([scope]) {
            for (agent, sum) in self.sums(&scope, UsageGrouping::Agent).await? {
                spends.entry(agent).or_default().add(sum);
            }
        }
        let work = self.work_by_agent(viewer).await?;
        let queues = self.queue_loads(viewer);
        let load = |AgentName { id, name, runtime, .. }| {
            let Work { running, waiting, queued } = work.get(&id.to_string()).copied().unwrap_or_default();
            let queue = queues.iter().find(|queue| queue.agent == id);
            AgentLoad {
                id,
                name,
                runtime,
                running,
                waiting,
                queued: queued.saturating_add(queue.map_or(0, |queue| queue.rows)),
                queue_needs_you: queue.is_some_and(|queue| queue.needs_person),
                spend: spends.get(&id.to_string()).copied().unwrap_or_default().spend(),
            }
        };
        let machine = |node: Node| {
            let agents = self.agents.on(node.id).into_iter();
            let shown = agents.filter(|agent| !agent.removed && self.access_to(viewer, agent.id).is_some());
            Machine { node, agents: shown.map(load).collect() }
        };
        Ok(self.nodes(viewer).await?.into_iter().map(machine).collect())
    }

    /// A chat counts for the agent that has it now, which may be a sub-agent.
    async fn work_by_agent(&self, viewer: &Viewer) -> Result<HashMap<String, Work>> {
        let turns = all_open_turns().select_only().columns([turn::Column::Chat, turn::Column::State]);
        let mut states: HashMap<i64, Vec<TurnState>> = HashMap::new();
        for (chat, state) in turns.into_tuple::<(i64, String)>().all(&self.db.pool).await? {
            states.entry(chat).or_default().push(state.parse()?);
        }
        let is_busy = chat::Column::Status.is_in([Status::Running, Status::Waiting].map(Status::as_str));
        let mut by_agent: HashMap<String, Work> = HashMap::new();
        for chat in chat::Entity::find().filter(is_busy).all(&self.db.pool).await? {
            let holder = chat.control()?.and_then(|control| control.holder);
            let agent = holder.map_or(chat.agent.clone(), |holder| holder.to_string());
            if !viewer.reach.owns(&agent) && !viewer.reach.sees_legs_of(&chat, &agent) {
                continue;
            }
            let states = states.remove(&chat.no).unwrap_or_default();
            let work = by_agent.entry(agent).or_default();
            work.queued += states.iter().filter(|state| state.is_queued()).count() as u64;
            if chat.status == Status::Waiting.as_str() {
                work.waiting += 1;
            } else if chat.in_terminal || states.is_empty() || states.contains(&TurnState::Running) {
                work.running += 1;
            }
        }
        Ok(by_agent)
    }

    /// The machine that uses it belongs to the viewer.
    pub async fn join_key(&self, viewer: &Viewer) -> Result<OneTimeKey> {
        self.one_time_key(viewer, (JOIN_KEY, ""), JOIN_KEY_LASTS, |_| Urls.path("")).await
    }

    pub async fn check_join_key(&self, key: &str) -> Result<()> {
        self.credential(JOIN_KEY, key).await.map(drop)
    }

    /// Its link is cut, and its chats stay. It can join again with a new key.
    pub async fn revoke_node(&self, viewer: &Viewer, id: NodeId) -> Result<()> {
        if self.managed_node(viewer, id).await?.local {
            return Err(Mistake::LocalMachine.error().into());
        }
        self.forget_credential_of(id).await?;
        self.links.cut(id);
        self.agents.touch();
        self.db.announce();
        Ok(())
    }

    async fn forget_credential_of(&self, id: NodeId) -> Result<()> {
        let all = credential::Entity::delete_many().filter(credential::Column::Kind.eq(NODE));
        all.filter(credential::Column::Name.eq(id.to_string())).exec(&self.db.pool).await?;
        Ok(())
    }

    /// The embedded node belongs to the owner.
    pub async fn admit_local_node(&self) -> Result<Admission> {
        Ok(Admission { owner: self.existing_user(OWNER).await?.no, remote: None })
    }

    /// `secret` is the node's credential, or a join key, for which this also gives a new credential.
    pub async fn admit_node(&self, id: NodeId, secret: &str) -> Result<(Admission, Option<String>)> {
        let mut issued = None;
        if let Ok(key) = self.credential(JOIN_KEY, secret).await {
            let write = self.db.write().await?;
            match node::Entity::find_by_id(id.to_string()).one(&write.transaction).await? {
                Some(known) if known.local || known.owner != key.user_no => return Err(AppError::OwnerOnly.into()),
                Some(_) => {}
                None => {
                    let new = node::Model { id: id.to_string(), owner: key.user_no, ..Default::default() };
                    write.insert::<node::Entity>([new]).await?;
                }
            }
            spend(&write.transaction, &key).await?;
            write.commit().await?;
            self.forget_credential_of(id).await?;
            issued = Some(self.issue(key.user_no, NODE, &id.to_string(), None).await?);
        }
        let credential = self.credential(NODE, issued.as_deref().unwrap_or(secret)).await?;
        if credential.name != id.to_string() {
            return Err(AppError::SignedOut.into());
        }
        let admission = Admission { owner: credential.user_no, remote: Some((id, credential.hash)) };
        self.confirm_admission(&admission).await.map(|()| (admission, issued))
    }

    /// Fails once the credential is revoked or its owner disabled.
    pub(crate) async fn confirm_admission(&self, admission: &Admission) -> Result<()> {
        let Some((_, hash)) = &admission.remote else { return Ok(()) };
        self.live_credential(hash).await?;
        let owner = user::Entity::find_by_id(admission.owner).one(&self.db.pool).await?;
        Ok(owner.filter(|owner| !owner.disabled).map(drop).ok_or(AppError::SignedOut)?)
    }
}
