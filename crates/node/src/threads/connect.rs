//! Brings a thread's session up: the open one, a resumed one, a copy for a fork, or a new one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use history::fork::Cut;
use model::{
    agent::Permissions,
    entry::{Body, Failure, FailureKind, Notice, RecapCause},
    link::{ForkPoint, JournalItem},
};
use tokio::{sync::watch, task::spawn_blocking};

use super::{overlay::Overlay, rejection::MAX_REJECTIONS};
use crate::{
    Node,
    acp::{Resumed, Session, jobs::Jobs},
    agents::Profile,
    library::{Inspection, Root},
    now,
    runtimes::{Forking, quirks, user_settings::Trust},
    store::{Thread, Turn},
};

pub enum Obstacle {
    Failed(Failure),
    /// The thread cannot go on, and the turn belongs in a new one.
    Retire(RecapCause),
    Internal(anyhow::Error),
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::Internal(error)
    }
}

pub struct Connecting<'a> {
    pub node: &'a Arc<Node>,
    pub agent: &'a Profile,
    pub thread: &'a Thread,
    pub turn: &'a mut Turn,
    pub overlay: &'a mut Overlay,
    pub jobs: &'a watch::Sender<Jobs>,
}

impl Connecting<'_> {
    /// `open` is the thread's session from its last turn, and `before` its transcript.
    pub async fn connect(mut self, open: Option<Session>, before: &Inspection) -> Result<Session, Obstacle> {
        let (node, agent, thread) = (self.node, self.agent, self.thread);
        // An imported chat may not name its folder, and an agent finds a session only from there.
        let folder = match thread.state.private {
            Some(origin) => Some(node.private_place(origin).files().display().to_string()),
            None if thread.state.in_widget => {
                let own = node.guests_folder(thread);
                std::fs::create_dir_all(&own).ok().map(|()| own.display().to_string())
            }
            None if thread.folder.is_none() && !thread.state.began_here => None,
            None if thread.folder.as_ref().is_some_and(|it| node.guard.check_unmoved(it.as_ref()).is_err()) => None,
            None => node.folder_for(agent, thread.folder.clone()).ok(),
        };
        let no_folder =
            || Failure { kind: FailureKind::FolderMissing, detail: thread.folder.clone().unwrap_or_default() };
        let folder = folder.ok_or_else(no_folder)?;
        let state_folder = self.state_folder();
        let for_non_owner = self.turn.terms.for_non_owner;
        let mut launch =
            node.launch_of(agent, &folder, state_folder.as_deref(), thread.state.private, for_non_owner).await?;
        if quirks(agent.settings.runtime).refuses_unasked() && node.allows_all(self.turn, thread) {
            launch.permissions = Permissions::Allow;
        }
        if let Some(kit) = &thread.state.kit {
            node.equip(&mut launch, thread.id, kit).await?;
        }
        if thread.state.in_widget {
            crate::guests::restrict(&mut launch, agent, thread)?;
        }
        if thread.state.rejections >= MAX_REJECTIONS {
            return Err(Obstacle::Retire(RecapCause::Rejected));
        }
        if thread.answered && before.is_missing && open.is_none() && quirks(agent.settings.runtime).resumes_blindly() {
            return Err(Obstacle::Retire(RecapCause::CannotResume));
        }
        // A state folder of our own making is lent the settings of the agent's usual one.
        let settings_folder = thread.state_folder.as_deref().filter(|it| !Path::new(it).starts_with(&node.folder));
        let user_settings = node.user_settings(agent, &folder, settings_folder, launch.permissions).await?;
        self.tell_of_folder(&folder, user_settings.trust).await?;
        let mut session = match open {
            Some(session) if session.launch == launch && session.user_settings == user_settings => session,
            stale => {
                if let Some(mut stale) = stale {
                    stale.end().await;
                }
                let mut session = Session::launch(launch, user_settings, self.jobs.clone()).await?;
                self.open(&mut session, before).await?;
                session
            }
        };
        // A choice may have been made while the agent started.
        let mut choices = node.store.thread_for(self.turn).await?.state.choices;
        choices.model = choices.model.or(agent.settings.model.clone());
        session.choose(&choices, before.facts.model.as_deref()).await?;
        self.show_mode_in_force(&session, choices.mode).await?;
        Ok(session)
    }

    /// A runtime may start in another mode than we took it to, as under a policy of its organisation.
    async fn show_mode_in_force(&mut self, session: &Session, chosen: Option<String>) -> Result<()> {
        let shown = chosen.or(session.user_settings.mode.clone()).or(self.agent.state.catalogue.usual.mode.clone());
        if let Some(mode) = session.options.mode().filter(|mode| shown.is_some_and(|shown| shown != *mode)) {
            self.node.store.change_thread(self.thread.id, |it| it.state.choices.mode = Some(mode.clone())).await?;
            self.overlay.note(JournalItem::Mode(mode));
        }
        Ok(())
    }

    /// Tells the chat where it really works, and once that the agent holds back its tools there.
    async fn tell_of_folder(&mut self, folder: &str, trust: Trust) -> Result<()> {
        let state = &self.thread.state;
        if state.private.is_none() && !state.in_widget && self.thread.folder.as_deref() != Some(folder) {
            self.overlay.note(JournalItem::Folder(folder.to_owned()));
        }
        if matches!(trust, Trust::Undecided | Trust::Refused) && !state.told_of_distrust && !state.in_widget {
            let folder = self.node.project_of(folder.as_ref()).display().to_string();
            self.overlay
                .keep("distrust", Body::Notice(Notice::Untrusted { folder, can_trust: trust == Trust::Undecided }));
            self.node.store.change_thread(self.thread.id, |thread| thread.state.told_of_distrust = true).await?;
        }
        Ok(())
    }

    fn state_folder(&self) -> Option<PathBuf> {
        self.node.state_folder_for(self.agent, self.thread)
    }

    async fn open(&mut self, session: &mut Session, before: &Inspection) -> Result<(), Obstacle> {
        if let Some(id) = &self.thread.session {
            match session.resume(id, before.is_missing || !self.thread.answered).await? {
                Resumed::Yes => return Ok(()),
                Resumed::Never if self.thread.answered => return Err(Obstacle::Retire(RecapCause::CannotResume)),
                Resumed::Never => {}
            }
        }
        if let Some((past, point)) = self.thread.state.past.as_ref().and_then(|past| Some((past, past.fork.as_ref()?)))
        {
            if let Some(id) = self.fork(session, point).await?
                && matches!(session.resume(&id, false).await?, Resumed::Yes)
            {
                return Ok(());
            }
            let (agent, text) = (self.agent.settings.name.clone(), past.recap.clone());
            self.overlay.keep("recap", Body::Notice(Notice::Recapped { cause: RecapCause::CannotFork, agent, text }));
        }
        session.open_new().await?;
        Ok(self.bind(&session.id, 0).await?)
    }

    /// Gives the id of the copy, which is then the thread's session.
    async fn fork(&mut self, session: &mut Session, point: &ForkPoint) -> Result<Option<String>> {
        let Some(root) = self.node.root_of(self.agent, self.thread) else { return Ok(None) };
        let (node, (original, entry)) = (self.node, (point.thread, point.after));
        let Some(cut) = node.in_library(&root, move |node, root| node.library.cut(original, root, entry)).await? else {
            return Ok(None);
        };
        let pause = node.library.pause_imports();
        let Some(id) = copy(session, cut).await? else { return Ok(None) };
        let copy = id.clone();
        let lines = node.in_library(&root, move |node, root| node.library.lines_of(root, &copy)).await?;
        self.bind(&id, lines.unwrap_or(0)).await?;
        drop(pause);
        Ok(lines.map(|_| id))
    }

    /// A new session has a new transcript, of which nothing is sent before the hub has heard of this.
    async fn bind(&mut self, session: &str, inherited_lines: u64) -> Result<()> {
        let (node, state_folder) = (self.node, self.state_folder());
        self.turn.first_line = inherited_lines;
        self.overlay.restart_at(inherited_lines);
        node.library.hold(self.thread.id, 0);
        let key = state_folder.as_ref().map(|folder| node.library.key(self.agent.settings.runtime, folder, session));
        let state_folder = state_folder.map(|folder| folder.display().to_string());
        node.store.bind_session(self.turn, session, state_folder, key, inherited_lines).await?;
        if let Some(key) = key {
            node.library.claim(key, self.thread.id);
        }
        node.news.notify_one();
        Ok(())
    }
}

async fn copy(session: &mut Session, cut: Cut) -> Result<Option<String>> {
    let (forking, original) = (session.quirks.forking(), cut.session().to_owned());
    if forking == Forking::CopyFile {
        let id = uuid::Uuid::new_v4().to_string();
        return Ok(spawn_blocking(move || cut.copy_as(&id, now()).ok().map(|()| id)).await?);
    }
    let before = match spawn_blocking(move || cut.first_left_out()).await? {
        // An old transcript names no turns, and a copy of all of it would hold too much.
        Ok(before) if before.as_deref() != Some("") => before,
        _ => return Ok(None),
    };
    Ok(match (forking, &session.side_api) {
        (Forking::SideApi, Some(api)) => api.fork(&original, before.as_deref()).await.ok().flatten(),
        _ => session.fork(&original, before.as_deref()).await,
    })
}

impl Node {
    pub(super) fn state_folder_for(&self, agent: &Profile, thread: &Thread) -> Option<PathBuf> {
        match thread.state.private {
            Some(origin) => self.private_place(origin).state_folder(agent.settings.runtime),
            None => self.state_folder_of(agent, thread.state_folder.as_deref()),
        }
    }

    /// The state folder that the thread's transcript is in, if its runtime has transcripts.
    pub(super) fn root_of(&self, agent: &Profile, thread: &Thread) -> Option<Root> {
        let folder = self.state_folder_for(agent, thread)?;
        self.roots().into_iter().find(|root| root.runtime == agent.settings.runtime && root.folder == folder)
    }

    /// Reading transcripts blocks.
    pub(super) async fn in_library<T: Send + 'static>(
        self: &Arc<Self>,
        root: &Root,
        work: impl FnOnce(&Self, &Root) -> T + Send + 'static,
    ) -> Result<T> {
        let (node, root) = (self.clone(), root.clone());
        Ok(spawn_blocking(move || work(&node, &root)).await?)
    }
}
