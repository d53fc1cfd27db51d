//! Telling a person that a chat, a queue or a machine needs them: their tabs at once, and their devices unless they look.

mod devices;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

pub use devices::Device;
use model::{
    alert::AlertKind,
    chat::{ChatKind, Status},
    entry::Body,
    ids::{AgentId, ChatId, NodeId},
    live::Push,
    text::one_line,
    urls::{ListQuery, Urls},
};
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, sea_query::Expr};
use tokio::{
    sync::{broadcast, mpsc},
    task::AbortHandle,
    time::Instant,
};

use crate::{
    Hub, Result, Viewer,
    access::Sight,
    db::{DELETED, chat, node},
    entries::Backwards,
    locked,
};

/// A restart or a change of network takes less.
const OFFLINE_AFTER: Duration = Duration::from_secs(30);
/// A tab answers a ping more often than this, unless its device has gone to sleep.
const VIEW_LAPSES: Duration = Duration::from_secs(40);
const TEXT_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub enum Cause {
    Chat(i64, AlertKind),
    QueuePaused(AgentId),
    NodeLeft(NodeId),
}

/// For all the devices of one person.
pub struct Notification {
    pub devices: Vec<Device>,
    pub kind: AlertKind,
    /// A chat's title, or an agent's or a machine's name. `None` for a private chat.
    pub subject: Option<String>,
    pub text: String,
    pub path: String,
    /// How many chats and queues wait for the person.
    pub needs_you: u64,
}

/// Who has which chat in front of them, and when their tab last gave a sign. It counts while it lives.
pub type Gaze = Mutex<(i64, ChatId, Instant)>;

pub struct Alerts {
    /// With the account that each is for.
    pub to_tabs: broadcast::Sender<(i64, Push)>,
    gazes: Mutex<Vec<Weak<Gaze>>>,
    /// The agents whose queue is known to need a person. It outlasts a link.
    paused: Mutex<HashSet<AgentId>>,
}

impl Default for Alerts {
    fn default() -> Self {
        Self { to_tabs: broadcast::Sender::new(64), gazes: Mutex::default(), paused: Mutex::default() }
    }
}

impl Alerts {
    pub fn gaze(&self, user: i64, chat: ChatId) -> Arc<Gaze> {
        let (gaze, mut all) = (Arc::new(Mutex::new((user, chat, Instant::now()))), locked(&self.gazes));
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&gaze));
        gaze
    }

    fn is_in_view(&self, user: i64, chat: ChatId) -> bool {
        let all: Vec<_> = locked(&self.gazes).iter().filter_map(Weak::upgrade).map(|gaze| *locked(&gaze)).collect();
        all.iter().any(|(who, what, when)| (*who, *what) == (user, chat) && when.elapsed() < VIEW_LAPSES)
    }
}

/// A chat has finished only when nothing more is to run in it, as after the last leg of a handoff.
pub fn kind_for(before: &chat::Model, chat: &chat::Model, happened: Option<AlertKind>) -> Option<AlertKind> {
    let is_listed = matches!(chat.kind.parse(), Ok(ChatKind::Main | ChatKind::Private));
    match (chat.status.parse().ok().filter(|_| is_listed)?, happened) {
        (Status::Waiting, _) => (before.status != chat.status).then_some(AlertKind::NeedsYou),
        (Status::Idle, Some(AlertKind::Finished)) | (_, Some(AlertKind::Failed | AlertKind::Message)) => happened,
        _ => None,
    }
}

impl Hub {
    /// Of the viewer's own chats and queues.
    pub(crate) async fn needs_you(&self, viewer: &Viewer) -> Result<u64> {
        // Spelled as its index is.
        let waiting = chat::Entity::find()
            .filter(Expr::cust("status = 'waiting'"))
            .filter(chat::Column::Owner.eq(viewer.user.no))
            .filter(viewer.reach.has_agent_sql());
        let listed =
            waiting.filter(chat::Column::Kind.is_not_in([ChatKind::Subagent.as_str(), ChatKind::Guest.as_str()]));
        Ok(listed.count(&self.db.pool).await? + self.queues_in_need(viewer).len() as u64)
    }

    pub(crate) fn alert_of_pauses(&self, node: NodeId, queues: &[model::queue::QueueLoad]) {
        let mut paused = locked(&self.alerts.paused);
        for queue in
            queues.iter().filter(|queue| self.agents.get(queue.agent).is_some_and(|(holder, _)| holder == node))
        {
            if !queue.needs_person {
                paused.remove(&queue.agent);
            } else if paused.insert(queue.agent) {
                let _ = self.db.causes.send(Cause::QueuePaused(queue.agent));
            }
        }
    }

    /// Starts alerting. Whoever takes the notifications delivers them.
    pub fn notifications(self: &Arc<Self>) -> mpsc::Receiver<Notification> {
        let ((out, notifications), mut causes, hub) = (mpsc::channel(64), self.db.causes.subscribe(), self.clone());
        tokio::spawn(async move {
            let mut absences: HashMap<NodeId, AbortHandle> = HashMap::new();
            loop {
                let Ok(cause) = causes.recv().await else { continue };
                let (hub, out) = (hub.clone(), out.clone());
                let telling = async move { out.send(hub.alert(cause).await.ok()??).await.ok() };
                if let Cause::NodeLeft(node) = cause {
                    let later = tokio::spawn(async move {
                        tokio::time::sleep(OFFLINE_AFTER).await;
                        telling.await
                    });
                    absences.insert(node, later.abort_handle()).inspect(AbortHandle::abort);
                } else {
                    telling.await;
                }
            }
        });
        notifications
    }

    async fn alert(&self, cause: Cause) -> Result<Option<Notification>> {
        let machine = async |id: Option<NodeId>| {
            node::Entity::find_by_id(id.map(|id| id.to_string()).unwrap_or_default()).one(&self.db.pool).await
        };
        let (mut chat_to_open, list) = (None, ListQuery::default());
        let (user, kind, subject, path) = match cause {
            Cause::Chat(no, kind) => {
                let Some(chat) = chat::Entity::find_by_id(no).one(&self.db.pool).await?.filter(|it| it.kind != DELETED)
                else {
                    return Ok(None);
                };
                let sight = Sight::of_owner(&self.db.pool, &chat).await?;
                if !sight.sees_current {
                    return Ok(None);
                }
                let id = chat.id.parse()?;
                chat_to_open = Some((id, sight));
                (chat.owner, kind, (!chat.private).then_some(chat.title), Urls.chat(id, &list, None))
            }
            Cause::QueuePaused(agent) => {
                let (node, name) = self.agents.get(agent).unzip();
                let Some(node) = machine(node).await? else { return Ok(None) };
                (node.owner, AlertKind::QueuePaused, name.map(|it| it.name), Urls.queue(agent, "/", &list))
            }
            Cause::NodeLeft(id) => {
                let Some(node) = machine(Some(id)).await? else { return Ok(None) };
                let known = self.nodes(&self.as_user(node.owner).await?).await?;
                if known.iter().any(|it| it.id == id && (it.online || it.revoked)) {
                    return Ok(None);
                }
                (node.owner, AlertKind::MachineOffline, Some(node.name), Urls.path("/fleet"))
            }
        };
        let _ = self.alerts.to_tabs.send((user, Push::Alert { id: uuid::Uuid::now_v7().to_string(), kind }));

        let devices = self.devices_of(user).await?;
        if devices.is_empty() || chat_to_open.as_ref().is_some_and(|(id, _)| self.alerts.is_in_view(user, *id)) {
            return Ok(None);
        }
        let text = match chat_to_open.filter(|_| subject.is_some()) {
            Some((_, sight)) => self.last_words(&sight).await?,
            None => String::new(),
        };
        Ok(Some(Notification {
            devices,
            kind,
            subject,
            text,
            path,
            needs_you: self.needs_you(&self.as_user(user).await?).await?,
        }))
    }

    async fn last_words(&self, sight: &Sight) -> Result<String> {
        let mut entries = Backwards::new(&self.db.pool, sight.chat, None).within(sight);
        Ok(match entries.next().await?.map(|(_, entry)| entry.body) {
            Some(Body::Error(failure)) => one_line(&failure.detail, TEXT_CHARS),
            Some(
                body @ (Body::Reply(_)
                | Body::Permission(_)
                | Body::Question(_)
                | Body::Notice(model::entry::Notice::Task { .. })),
            ) => one_line(&body.plain(), TEXT_CHARS),
            _ => String::new(),
        })
    }
}
