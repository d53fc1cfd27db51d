//! Chats that borrow an agent: private ones, and those that someone other than the machine's owner has prompted.
//! Each has a place of its own on the node, so that it sees no other chat's transcript.

mod home;
mod lending;
mod login;
mod settings;
mod variables;
mod workspace_server;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use model::{
    agent::Runtime,
    ids::{ChatId, ThreadId},
};
pub use variables::LentVariables;
pub use workspace_server::{WORKSPACE_ARGUMENT, WORKSPACE_TOOL, serve_workspace_info};

use crate::{Env, Node, agents::Profile, library::Root, store::Thread};

/// The folders, in the node's, that hold the places of private chats and of the others.
pub const PRIVATE: &str = "private";
pub const BORROWED: &str = "borrowed";

/// A chat's home folders, and a private chat's files. Its forks share it.
pub struct Place(PathBuf);

impl Place {
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    /// One for each runtime, so that none can lay links where another's state folder will be.
    fn home(&self, runtime: Runtime) -> PathBuf {
        self.0.join(format!("home-{}", runtime.as_str()))
    }

    fn env(&self, runtime: Runtime) -> Env {
        Env([("HOME".to_owned(), self.home(runtime).display().to_string())].into())
    }

    pub fn state_folder(&self, runtime: Runtime) -> Option<PathBuf> {
        match runtime {
            Runtime::Builtin => Some(self.0.join("transcripts")),
            _ => history::state_folders(runtime, &|name| self.env(runtime).get(name)).into_iter().next(),
        }
    }

    /// What a thread keeps as its state folder while it lives here.
    pub fn address(&self, runtime: Runtime) -> PathBuf {
        self.state_folder(runtime).unwrap_or_else(|| self.home(runtime))
    }

    /// `agent` only has to be one of the node's: the hub knows whose each transcript here is, or drops it.
    pub fn root(&self, runtime: Runtime, agent: &Profile) -> Option<Root> {
        Some(Root {
            runtime,
            folder: self.state_folder(runtime)?,
            env: self.env(runtime),
            fallback: agent.id,
            projects: Vec::new(),
        })
    }

    pub fn remove(&self) {
        if let Err(error) = fs::remove_dir_all(&self.0)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("{} cannot be removed: {error}", self.0.display());
        }
    }
}

impl Node {
    pub(crate) fn private_place(&self, origin: ChatId) -> Place {
        Place(self.folder.join(PRIVATE).join(origin.to_string()))
    }

    /// The place that a state folder belongs to, unless it is the owner's. The data folder may have moved since.
    pub(crate) fn borrowed_place(&self, state_folder: &Path) -> Option<Place> {
        let place = state_folder.ancestors().find(|it| it.parent().is_some_and(|all| all.ends_with(BORROWED)))?;
        let id: ThreadId = place.file_name()?.to_str()?.parse().ok()?;
        Some(Place(self.folder.join(BORROWED).join(id.to_string())))
    }

    /// Gives a thread a place of its own before someone other than the owner prompts it.
    /// Gives `None` if its session is among the owner's transcripts, so that the chat must go on in a new one.
    pub(crate) async fn placed_for(
        &self,
        agent: &Profile,
        thread: Thread,
        for_non_owner: bool,
    ) -> Result<Option<Thread>> {
        let has_place = thread.state.private.is_some() || self.place_of(&thread).is_some();
        if has_place || !(for_non_owner && agent.confines_members()) {
            return Ok(Some(thread));
        }
        let runtime = agent.settings.runtime;
        // Where any other ACP agent keeps its sessions is not known, so it is asked to resume.
        if thread.answered && runtime != Runtime::Acp {
            return Ok(None);
        }
        let place = Place(self.folder.join(BORROWED).join(thread.first().to_string()));
        let address = place.address(runtime).display().to_string();
        self.store.change_thread(thread.id, |thread| thread.state_folder = Some(address)).await?;
        Ok(Some(self.store.thread(thread.id).await?))
    }

    fn place_of(&self, thread: &Thread) -> Option<Place> {
        self.borrowed_place(Path::new(thread.state_folder.as_ref()?))
    }

    /// For a thread whose chat is deleted, with all its forks.
    pub(crate) fn remove_borrowed_place(&self, thread: &Thread) {
        if let Some(place) = self.place_of(thread) {
            place.remove();
            self.find_private_roots();
        }
    }

    /// Makes the folders that the chat writes in, and gives them.
    fn prepare_place(&self, place: &Place, runtime: Runtime, is_private: bool) -> io::Result<Vec<PathBuf>> {
        let mut folders = vec![place.home(runtime)];
        folders.extend(place.state_folder(runtime));
        folders.extend(is_private.then(|| place.files()));
        if folders.iter().any(|folder| !folder.is_dir()) {
            folders.iter().try_for_each(fs::create_dir_all)?;
            self.find_private_roots();
        }
        Ok(folders)
    }

    /// Looks for the state folders of all places again.
    pub(crate) fn find_private_roots(&self) {
        let folders = [PRIVATE, BORROWED].into_iter().flat_map(|name| fs::read_dir(self.folder.join(name)));
        let places = folders.flatten().flatten().map(|it| Place(it.path()));
        let Some(agent) = self.agents.any() else { return };
        let roots =
            places.flat_map(|place| Runtime::ALL.iter().filter_map(|it| place.root(*it, &agent)).collect::<Vec<_>>());
        let mut known = crate::locked(&self.private_roots);
        *known = roots.filter(|root| root.folder.is_dir()).collect();
    }

    /// The built-in agent has no shell, so it needs no sandbox.
    pub(crate) fn why_not_private(&self, runtime: Runtime) -> Option<String> {
        self.guard.fault().filter(|_| runtime != Runtime::Builtin)
    }
}
