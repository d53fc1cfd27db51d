//! The node's end of the link: frames out, requests in.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail};
use model::{
    error::{AppError, AppResult},
    link::{Finding, Inquiry, Request, Response, ToHub, ToNode},
};
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::{Node, locked, sync, workspace::files};

/// Frames that may be on their way or being committed while the next is read.
const FRAMES_IN_FLIGHT: usize = 2;

pub type Inquiries = mpsc::UnboundedSender<(Inquiry, oneshot::Sender<AppResult<Finding>>)>;

impl Node {
    /// Talks to a hub until the link closes. Turns go on without it.
    pub async fn serve(
        self: Arc<Self>,
        out: mpsc::Sender<Vec<u8>>,
        mut incoming: mpsc::Receiver<Vec<u8>>,
    ) -> Result<()> {
        let name = nix::unistd::gethostname()?.to_string_lossy().into_owned();
        send(&out, &ToHub::Hello { node: self.id, name }).await?;
        let first = incoming.recv().await.context("the hub closed the link")?;
        let ToNode::Welcome { journal, cursors } = rmp_serde::from_slice(&first)? else {
            bail!("the hub did not greet")
        };
        drop(first);
        self.library.resume_from(cursors);
        self.delivered.send_replace(Some(journal));
        let (credit, in_flight) = (Semaphore::new(FRAMES_IN_FLIGHT), Mutex::new(VecDeque::new()));
        let sending = async {
            let mut sender = sync::Sender::new(self.clone(), journal);
            loop {
                credit.acquire().await?.forget();
                let frame;
                (sender, frame) = sender.next_frame().await?;
                locked(&in_flight).push_back(frame.journal.last().map(|row| row.seq));
                send(&out, &ToHub::Sync(Box::new(frame))).await?;
            }
        };
        let streaming = async {
            let mut tails = self.tails.subscribe();
            loop {
                if let Ok(tail) = tails.recv().await {
                    send(&out, &ToHub::Tail(tail)).await?;
                }
            }
        };
        let ((asker, mut inquiries), unanswered) = (mpsc::unbounded_channel(), Mutex::new(HashMap::new()));
        *locked(&self.inquiries) = Some(asker);
        let inquiring = async {
            for id in 0.. {
                let Some((inquiry, answer)) = inquiries.recv().await else { break };
                locked(&unanswered).insert(id, answer);
                send(&out, &ToHub::Inquiry { id, inquiry }).await?;
            }
            Ok(())
        };
        let receiving = async {
            while let Some(bytes) = incoming.recv().await {
                let Ok(message) = rmp_serde::from_slice(&bytes) else {
                    tracing::error!("a frame of {} bytes from the hub cannot be read, and is passed over", bytes.len());
                    continue;
                };
                match message {
                    ToNode::Committed => {
                        credit.add_permits(1);
                        locked(&in_flight).pop_front().flatten().map(|seq| self.delivered.send_replace(Some(seq)));
                    }
                    ToNode::Request { id, request } => _ = tokio::spawn(self.clone().respond(id, request, out.clone())),
                    ToNode::Finding { id, result } => _ = locked(&unanswered).remove(&id).map(|it| it.send(result)),
                    ToNode::Welcome { .. } => bail!("the hub greeted twice"),
                }
            }
            Ok(())
        };
        let result = tokio::select! {
            result = sending => result,
            result = streaming => result,
            result = inquiring => result,
            result = receiving => result,
        };
        self.delivered.send_replace(None);
        result
    }

    /// Fails at once while the hub is away, and when the link breaks.
    pub(crate) async fn inquire(&self, inquiry: Inquiry) -> AppResult<Finding> {
        let (sender, answer) = oneshot::channel();
        locked(&self.inquiries)
            .as_ref()
            .and_then(|link| link.send((inquiry, sender)).ok())
            .ok_or(AppError::Unreachable)?;
        answer.await.map_err(|_| AppError::Unreachable)?
    }

    async fn respond(self: Arc<Self>, id: u64, request: Request, out: mpsc::Sender<Vec<u8>>) -> Result<()> {
        let result: AppResult<_> = self.handle(request).await.map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                tracing::error!("a request to the node failed: {error:#}");
                AppError::unexpected(&format!("{error:#}"))
            })
        });
        send(&out, &ToHub::Response { id, result, roster: self.agents.version() }).await
    }

    async fn handle(self: &Arc<Self>, request: Request) -> Result<Response> {
        match request {
            Request::Command(command) => self.obey(command).await?,
            Request::Policy(policy) => self.follow_policy(policy).await?,
            Request::Agents => {
                self.discover_agents().await?;
                let described = self.agents.all().into_iter().map(|profile| self.describe(profile));
                return Ok(Response::Agents(futures::future::try_join_all(described).await?));
            }
            Request::CreateAgent(settings) => return Ok(Response::Agents(vec![self.create_agent(*settings).await?])),
            Request::ChangeAgent(agent, patch) => {
                return Ok(Response::Agents(vec![self.edit_agent(agent, *patch).await?]));
            }
            Request::RemoveAgent(agent) => self.remove_agent(agent).await?,
            Request::TestProvider(test) => return Ok(Response::Provider(self.test_provider(*test).await?)),
            Request::Offer { agent, folder, wait } => {
                return Ok(Response::Offer(Box::new(self.offer(agent, folder, wait).await?)));
            }
            Request::Labels(agent, request) => return self.change_labels(agent, request).await,
            Request::Skills(agent, request) => return Ok(Response::Skills(self.use_skills(agent, request).await?)),
            Request::Mcp(agent, request) => return Ok(Response::Mcp(self.use_mcp(agent, request).await?)),
            Request::TestMcp(agent, name) => return Ok(Response::McpTest(self.test_mcp(agent, &name).await?)),
            Request::Tasks(agent, request) => return Ok(Response::Tasks(self.use_tasks(agent, request).await?)),
            Request::Bots(agent, request) => return Ok(Response::Bots(self.use_bots(agent, request).await?)),
            Request::PrepareChat(asked) => return Ok(Response::Prepared(self.prepare_chat(*asked).await?.into())),
            Request::Workspace(place, request) => return self.use_workspace(&place, request).await,
            Request::Queue(agent, request) => return Ok(Response::Queue(self.use_queue(agent, request).await?.into())),
            Request::Uncommitted(agent) => return Ok(Response::Paths(self.uncommitted_for(agent).await?)),
            Request::Jobs(thread) => return Ok(Response::Jobs(self.list_jobs(thread).await)),
            Request::ThreadsWithJobs => return Ok(Response::Threads(self.threads_with_running_jobs().await?)),
            Request::StopJob(thread, job) => self.stop_job(thread, &job).await?,
            Request::TrustFolder(thread) => self.trust_folder(thread).await?,
            Request::ResumeCommand(thread) => return Ok(Response::Text(self.resume_command(&thread)?)),
            Request::FindFiles { agent, folder, words } => {
                let folder = self.folder_for(&*self.agents.get(agent)?, folder)?;
                self.guard.check_folder(folder.as_ref())?;
                return Ok(Response::Paths(tokio::task::spawn_blocking(move || files::find(&folder, &words)).await?));
            }
            Request::InstallAdapter(agent) => {
                let profile = self.agents.get(agent)?;
                self.start_install(profile.settings.runtime, self.env_of(&profile));
                self.agents_changed();
            }
            Request::RevokeRule(agent, rule) => {
                if !self.store.revoke_rule(agent, rule).await? {
                    bail!(AppError::NotFound);
                }
                self.agents_changed();
            }
            Request::ResolveFolder { agent, folder, is_guest } => {
                return Ok(Response::Text(self.folder_asked_for(&*self.agents.get(agent)?, folder, is_guest)?));
            }
        }
        Ok(Response::Done)
    }
}

async fn send(out: &mpsc::Sender<Vec<u8>>, message: &ToHub) -> Result<()> {
    out.send(rmp_serde::to_vec(message)?).await.ok().context("the hub closed the link")
}
