//! The hub's end of each link: frames are committed, requests are relayed, and the outbox is delivered.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use model::{
    error::{AppError, AppResult, MAX_NAME_CHARS},
    ids::NodeId,
    link::{Command, Inquiry, NodeStatus, Policy, Request, Response, Sync, ToHub, ToNode, is_sync},
    text::one_line,
    transcript::Cursor,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use crate::{
    Admission, Error, Hub, Result,
    alerts::Cause,
    db::{node, setting, storable, thread},
    locked,
};

const REQUEST_LIMIT: Duration = Duration::from_secs(30);
/// For what runs another program, such as git with its hooks.
const SLOW_REQUEST_LIMIT: Duration = Duration::from_secs(5 * 60);

/// What a `Response` of the expected kind holds.
macro_rules! content_of {
    ($response:expr, $kind:ident) => {
        match $response {
            model::link::Response::$kind(content) => content,
            _ => return Err(anyhow::anyhow!("a node gave the wrong kind of answer").into()),
        }
    };
}
pub(crate) use content_of;

/// With the version of the roster that shows what the request did.
type Answer = (AppResult<Response>, u64);

/// A frame to commit, with the bytes that it came as. It is read from them again if it must be taken apart.
type Frame = (Box<Sync>, Vec<u8>);

#[derive(Default)]
pub struct Links {
    online: Mutex<HashMap<NodeId, Arc<Link>>>,
    seats: Mutex<HashMap<NodeId, Arc<Seat>>>,
    /// The embedded node is starting, and its history counts as still being indexed.
    awaiting_local: AtomicBool,
    /// The ids of the commands that are being sent ahead of the outbox just now.
    pub hurried: Mutex<HashSet<String>>,
}

/// A node has one link at a time. Two would each commit what follows the same cursors.
#[derive(Default)]
struct Seat {
    taken: tokio::sync::Mutex<()>,
    /// Tells the link that has the seat to leave.
    calls: watch::Sender<()>,
}

pub struct Link {
    pub node: node::Model,
    /// What the node was last told.
    policy: tokio::sync::Mutex<Option<Policy>>,
    out: mpsc::Sender<Vec<u8>>,
    last_request: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    /// The version of the last roster that was committed.
    roster: watch::Sender<u64>,
    pub outbox_filled: Notify,
    pub status: Mutex<NodeStatus>,
    /// The revision at which the node had sent all the history that it found.
    pub caught_up_at: Mutex<Option<i64>>,
}

impl Links {
    pub fn expect_local_node(&self, expected: bool) {
        self.awaiting_local.store(expected, Ordering::SeqCst);
    }

    pub fn is_awaiting_local(&self) -> bool {
        self.awaiting_local.load(Ordering::SeqCst)
    }

    pub fn get(&self, node: NodeId) -> Option<Arc<Link>> {
        locked(&self.online).get(&node).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Link>> {
        locked(&self.online).values().cloned().collect()
    }

    pub fn cut(&self, node: NodeId) {
        locked(&self.online).remove(&node);
        locked(&self.seats).get(&node).inspect(|seat| seat.calls.send_replace(()));
    }

    pub fn deliver_outbox(&self, node: NodeId) {
        if let Some(link) = self.get(node) {
            link.outbox_filled.notify_one();
        }
    }

    pub fn deliver_all(&self) {
        self.all().iter().for_each(|link| link.outbox_filled.notify_one());
    }

    pub async fn request(&self, node: NodeId, request: Request) -> Result<Response> {
        self.get(node).ok_or(AppError::NodeOffline)?.request(request).await
    }
}

impl Link {
    pub async fn send(&self, message: &ToNode) -> Result<()> {
        Ok(self.out.send(rmp_serde::to_vec(message)?).await.map_err(|_| AppError::NodeOffline)?)
    }

    pub async fn request(&self, request: Request) -> Result<Response> {
        let id = self.last_request.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        let is_command = matches!(request, Request::Command(_) | Request::Policy(_));
        let is_slow = matches!(
            request,
            // Its attachments may cross a slow line.
            Request::Command(Command::Prompt { .. })
                | Request::TestProvider(_)
                | Request::TestMcp(..)
                | Request::Skills(..)
                | Request::PrepareChat(_)
                | Request::Workspace(..)
                | Request::Uncommitted(_)
                | Request::Queue(_, model::queue::QueueRequest::Send(..))
                | Request::Offer { wait: true, .. }
        );
        locked(&self.waiting).insert(id, sender);
        self.send(&ToNode::Request { id, request }).await?;
        let answer = tokio::time::timeout(if is_slow { SLOW_REQUEST_LIMIT } else { REQUEST_LIMIT }, answer).await;
        locked(&self.waiting).remove(&id);
        let (result, roster) = answer.ok().and_then(std::result::Result::ok).ok_or(AppError::NodeOffline)?;
        // An answer can be ahead of the node's next frame, and a caller may list at once what it has changed.
        if !is_command {
            let _ =
                tokio::time::timeout(REQUEST_LIMIT, self.roster.subscribe().wait_for(|committed| *committed >= roster))
                    .await;
        }
        Ok(result?)
    }
}

impl Hub {
    /// Talks to a node until the link closes, or a newer link of the same node takes its place.
    pub async fn serve_node(
        &self,
        admission: Admission,
        out: mpsc::Sender<Vec<u8>>,
        mut incoming: mpsc::Receiver<Vec<u8>>,
    ) -> Result<()> {
        let Some(first) = incoming.recv().await else { return Ok(()) };
        let ToHub::Hello { node: id, name } = rmp_serde::from_slice(&first)? else {
            return Err(anyhow::anyhow!("the node did not greet").into());
        };
        if admission.remote.as_ref().is_some_and(|(admitted, _)| *admitted != id) {
            return Err(AppError::SignedOut.into());
        }
        let seat = locked(&self.links.seats).entry(id).or_default().clone();
        seat.calls.send_replace(());
        let mut calls = seat.calls.subscribe();
        let _seated = seat.taken.lock().await;
        let (result, is_replaced) = tokio::select! {
            biased;
            _ = calls.changed() => (Ok(()), true),
            result = self.talk(&admission, (id, name), out, incoming) => (result, false),
        };
        // The link that follows is the one to say that the node has gone.
        let link = if is_replaced { self.links.get(id) } else { locked(&self.links.online).remove(&id) };
        link.inspect(|link| locked(&link.waiting).clear());
        tracing::info!(node = %id, "a machine's link ended");
        if admission.remote.is_none() {
            self.links.expect_local_node(true);
        } else {
            let _ = self.db.causes.send(Cause::NodeLeft(id));
        }
        self.agents.touch();
        self.db.announce();
        result
    }

    async fn talk(
        &self,
        admission: &Admission,
        (id, name): (NodeId, String),
        out: mpsc::Sender<Vec<u8>>,
        incoming: mpsc::Receiver<Vec<u8>>,
    ) -> Result<()> {
        self.confirm_admission(admission).await?;
        let node = self.register(id, &name, admission).await?;
        self.stop_calls_from(&node).await?;
        let link = Arc::new(Link {
            node: node.clone(),
            policy: Default::default(),
            out,
            last_request: AtomicU64::new(0),
            waiting: Mutex::default(),
            roster: watch::Sender::new(0),
            outbox_filled: Notify::new(),
            status: Mutex::default(),
            caught_up_at: Mutex::default(),
        });
        link.send(&self.welcome(&node).await?).await?;
        locked(&self.links.online).insert(id, link.clone());
        tracing::info!(node = %id, name = node.name, "a machine is connected");
        if node.local {
            self.links.expect_local_node(false);
        }
        self.agents.touch();
        self.db.announce();
        // Responses must not wait behind a frame that is being committed. The node limits how many frames wait here.
        let ((frames, arrived), (inquiries, asked)) = (mpsc::channel(8), mpsc::channel(8));
        tokio::select! {
            result = self.receive(&link, incoming, frames, inquiries) => result,
            result = self.answer_inquiries(&link, asked) => result,
            result = self.commit_frames(&node, &link, arrived) => result,
            result = self.deliver(admission, &link) => result,
        }
    }

    /// For a request that may start a process or touch a file, which must not run under an outdated policy.
    pub(crate) async fn ask(&self, node: NodeId, request: Request) -> Result<Response> {
        let link = self.links.get(node).ok_or(AppError::NodeOffline)?;
        self.tell_policy(&link).await?;
        link.request(request).await
    }

    pub(crate) async fn tell_policy(&self, link: &Link) -> Result<()> {
        let mut told = link.policy.lock().await;
        let policy = self.policy_for(&link.node).await?;
        if told.as_ref() != Some(&policy) {
            link.request(Request::Policy(policy.clone())).await?;
            *told = Some(policy);
        }
        Ok(())
    }

    /// Waits for the embedded node, so that the first request finds it.
    pub async fn local_node_online(&self) {
        let _ = self.db.changes().wait_for(|_| !self.links.is_awaiting_local()).await;
    }

    async fn register(&self, id: NodeId, name: &str, admission: &Admission) -> Result<node::Model> {
        let write = self.db.write().await?;
        let known = node::Entity::find_by_id(id.to_string()).one(&write.transaction).await?;
        let journal_seq = known.as_ref().map_or(0, |node| node.journal_seq);
        // It is named after its host the first time, and keeps the name that it has been given since.
        let given = known.as_ref().map(|node| node.name.clone()).filter(|name| !name.is_empty());
        let name = given.unwrap_or_else(|| one_line(&storable(name), MAX_NAME_CHARS));
        let local = admission.remote.is_none();
        setting::Entity::delete_by_id(crate::machines::cleared_mark(id)).exec(&write.transaction).await?;
        let node = node::Model { id: id.to_string(), name, owner: admission.owner, local, journal_seq };
        match known {
            Some(_) => write.save::<node::Entity>(node.clone()).await?,
            None => write.insert::<node::Entity>([node.clone()]).await?,
        }
        write.commit().await?;
        Ok(node)
    }

    async fn welcome(&self, node: &node::Model) -> Result<ToNode> {
        let threads = thread::Entity::find()
            .filter(thread::Column::Node.eq(&node.id))
            .filter(thread::Column::Cursor.is_not_null());
        let columns = threads.select_only().columns([thread::Column::Id, thread::Column::Cursor]);
        let rows: Vec<(String, Vec<u8>)> = columns.into_tuple().all(&self.db.pool).await?;
        let cursors = rows.into_iter().map(|(id, cursor)| Ok((id.parse()?, Cursor(cursor))));
        Ok(ToNode::Welcome { journal: node.journal_seq, cursors: cursors.collect::<Result<_>>()? })
    }

    async fn commit_frames(&self, node: &node::Model, link: &Link, mut frames: mpsc::Receiver<Frame>) -> Result<()> {
        let mut in_terminal = None;
        let mut set_aside = Vec::new();
        while let Some((mut frame, bytes)) = frames.recv().await {
            frame.transcripts.retain(|it| set_aside.iter().all(|(thread, _)| *thread != it.thread));
            let mut status = frame.status.take();
            let marks =
                status.as_ref().map(|status| status.in_terminal.clone()).filter(|it| in_terminal.as_ref() != Some(it));
            let roster = frame.roster.as_ref().map(|roster| roster.version);
            if roster.is_some() || marks.is_some() || !frame.journal.is_empty() || !frame.transcripts.is_empty() {
                match self.ingest(node, *frame, marks.as_deref()).await {
                    Err(Error(AppError::Internal)) => {
                        self.ingest_piecemeal(node, &bytes, marks.as_deref(), &mut set_aside).await?;
                        status = status.or_else(|| Some(locked(&link.status).clone()));
                    }
                    result => result?,
                }
            }
            roster.map(|version| link.roster.send_replace(version));
            in_terminal = marks.or(in_terminal);
            if let Some(mut status) = status {
                status.unread.retain(|file| set_aside.iter().all(|(_, aside)| aside != file));
                status.unread.extend(set_aside.iter().map(|(_, file)| file.clone()));
                if status.caught_up && locked(&link.caught_up_at).is_none() {
                    *locked(&link.caught_up_at) = Some(self.db.revision());
                    self.search.hurry();
                }
                self.alert_of_pauses(node.id.parse()?, &status.queues);
                *locked(&link.status) = status;
                self.db.announce();
            }
            link.send(&ToNode::Committed).await?;
        }
        Ok(())
    }

    async fn receive(
        &self,
        link: &Link,
        mut incoming: mpsc::Receiver<Vec<u8>>,
        frames: mpsc::Sender<Frame>,
        inquiries: mpsc::Sender<(u64, Inquiry)>,
    ) -> Result<()> {
        while let Some(bytes) = incoming.recv().await {
            let message = rmp_serde::from_slice(&bytes).inspect_err(|error| {
                tracing::error!(node = link.node.id, "a frame cannot be read, and is passed over: {error}");
            });
            let message = match message {
                Ok(message) => message,
                // The node waits to hear that this one is committed.
                Err(_) if is_sync(&bytes) => ToHub::Sync(Box::default()),
                Err(_) => continue,
            };
            match message {
                ToHub::Sync(frame) => {
                    frames.send((frame, bytes)).await.ok().context("frames are no longer committed")?
                }
                ToHub::Tail(tail) => self.tails.pass_on(&link.node.id, tail),
                ToHub::Response { id, result, roster } => {
                    _ = locked(&link.waiting).remove(&id).map(|waiter| waiter.send((result, roster)))
                }
                ToHub::Inquiry { id, inquiry } => {
                    inquiries.send((id, inquiry)).await.ok().context("inquiries are no longer answered")?
                }
                ToHub::Hello { .. } => return Err(anyhow::anyhow!("the node greeted twice").into()),
            }
        }
        Ok(())
    }
}
