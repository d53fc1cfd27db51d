//! The node's agents: those found on this machine, and those that a person made.

use std::{
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use model::{
    agent::{Agent, AgentName, AgentSettings, Readiness, Runtime},
    error::{AppError, AppResult},
    ids::AgentId,
    text::checked_name,
};

use crate::{Env, Node, library::Root, locked, resolved};

#[derive(Clone, Debug)]
pub struct Profile {
    pub id: AgentId,
    pub slug: String,
    pub settings: AgentSettings,
    pub discovered_in: Option<PathBuf>,
}

pub struct Agents {
    profiles: Mutex<Vec<Profile>>,
    /// Grows whenever the hub should hear of the agents again.
    version: AtomicU64,
    /// Held while an agent is added, so that no two get one slug.
    adding: tokio::sync::Mutex<()>,
}

impl Agents {
    pub fn new(profiles: Vec<Profile>) -> Self {
        Self { profiles: Mutex::new(profiles), version: AtomicU64::new(1), adding: tokio::sync::Mutex::new(()) }
    }

    pub fn get(&self, id: AgentId) -> AppResult<Profile> {
        locked(&self.profiles).iter().find(|profile| profile.id == id).cloned().ok_or(AppError::NotFound)
    }

    pub fn all(&self) -> Vec<Profile> {
        locked(&self.profiles).clone()
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    pub fn names(&self) -> Vec<AgentName> {
        let name =
            |Profile { id, slug, settings, .. }| AgentName { id, slug, name: settings.name, runtime: settings.runtime };
        self.all().into_iter().map(name).collect()
    }
}

impl Node {
    pub(crate) fn agents_changed(&self) {
        self.agents.version.fetch_add(1, Ordering::SeqCst);
        self.news.notify_one();
    }

    pub(crate) fn env_of(&self, profile: &Profile) -> Env {
        let mut env = self.env.clone();
        env.0.extend(profile.settings.env.clone());
        env
    }

    /// Where the agent's new chats are written.
    pub(crate) fn state_folder_of(&self, profile: &Profile) -> Option<PathBuf> {
        profile.discovered_in.clone().or_else(|| usual_state_folder(profile.settings.runtime, &self.env_of(profile)))
    }

    /// Every state folder that an agent uses, with the agents that use it.
    pub(crate) fn roots(&self) -> Vec<Root> {
        let mut roots: Vec<Root> = Vec::new();
        for profile in self.agents.all() {
            let (runtime, Some(folder)) = (profile.settings.runtime, self.state_folder_of(&profile)) else { continue };
            let known = roots.iter().position(|root| root.runtime == runtime && root.folder == folder);
            let index = known.unwrap_or_else(|| {
                roots.push(Root {
                    runtime,
                    folder,
                    env: self.env_of(&profile),
                    fallback: profile.id,
                    projects: Vec::new(),
                });
                roots.len() - 1
            });
            if profile.discovered_in.is_some() {
                roots[index].fallback = profile.id;
            }
            roots[index].projects.extend(profile.settings.folder.map(|folder| (PathBuf::from(folder), profile.id)));
        }
        roots
    }

    /// Each history, and each installed runtime, becomes an agent by itself.
    pub(crate) async fn discover_agents(&self) -> Result<()> {
        for &runtime in Runtime::ALL {
            for (index, folder) in history::state_folders(runtime, &|name| self.env.get(name)).iter().enumerate() {
                let shown = folder.display().to_string();
                let folder = resolved(folder);
                let id = AgentId::derive(&[&self.id.to_string(), runtime.as_str(), &folder.display().to_string()]);
                let is_usual = index == 0;
                let exists = || folder.is_dir() || (is_usual && self.adapters.is_installed(runtime, &self.env));
                if self.agents.get(id).is_ok() || !exists() {
                    continue;
                }
                let product = runtime.product_name();
                let is_first = self.agents.all().iter().all(|other| other.settings.name != product);
                let short = self.env.get("HOME").map_or(shown.clone(), |home| shown.replacen(&home, "~", 1));
                let name = if is_first { product.to_owned() } else { format!("{product} ({short})") };
                self.add_agent(id, AgentSettings::new(name, runtime), Some(folder)).await?;
            }
        }
        Ok(())
    }

    pub(crate) fn checked_settings(&self, mut settings: AgentSettings) -> AppResult<AgentSettings> {
        settings.name = checked_name(&settings.name)?;
        settings.folder = settings.folder.map(|folder| self.existing_folder(&folder)).transpose()?;
        if settings.command.as_ref().map_or(settings.runtime == Runtime::Acp, Vec::is_empty) {
            return Err(AppError::BadCommand);
        }
        if let Some(name) = settings.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(AppError::Invalid(format!("`{name}` cannot be the name of a variable")));
        }
        Ok(settings)
    }

    pub(crate) async fn add_agent(
        &self,
        id: AgentId,
        settings: AgentSettings,
        found: Option<PathBuf>,
    ) -> Result<Profile> {
        let _adding = self.agents.adding.lock().await;
        if let Ok(known) = self.agents.get(id) {
            return Ok(known);
        }
        let taken: Vec<_> = self.agents.all().into_iter().map(|profile| profile.slug).collect();
        let profile = Profile { id, slug: free_slug(&settings.name, &taken), settings, discovered_in: found };
        self.store.add_agent(&profile).await?;
        locked(&self.agents.profiles).push(profile.clone());
        self.agents_changed();
        Ok(profile)
    }

    pub(crate) async fn describe(&self, profile: Profile) -> Result<Agent> {
        let command = self.adapters.command(&profile.settings, &self.env_of(&profile)).await;
        let history_folder = self.state_folder_of(&profile).map(|folder| folder.display().to_string());
        let AgentSettings { name, runtime, folder, instructions, model, permissions, .. } = profile.settings;
        Ok(Agent {
            id: profile.id,
            node_id: self.id,
            slug: profile.slug,
            readiness: command.err().unwrap_or(Readiness::Ready),
            rules: self.store.rules(profile.id).await?,
            name,
            runtime,
            folder,
            model,
            instructions,
            permissions,
            history_folder,
        })
    }

    /// The folder that was asked for, else the agent's, else the home folder.
    pub(crate) fn folder_for(&self, profile: &Profile, asked: Option<String>) -> AppResult<String> {
        let given = asked.filter(|folder| !folder.trim().is_empty()).or(profile.settings.folder.clone());
        self.existing_folder(given.as_deref().unwrap_or("~"))
    }

    fn existing_folder(&self, typed: &str) -> AppResult<String> {
        let unquoted = typed.trim().trim_matches(['"', '\'']);
        let path = match (Path::new(unquoted).strip_prefix("~"), self.env.get("HOME")) {
            (Ok(rest), Some(home)) => Path::new(&home).join(rest),
            _ => PathBuf::from(unquoted),
        };
        let found = (path.is_absolute() && path.is_dir()).then(|| resolved(&path).display().to_string());
        found.ok_or_else(|| AppError::NoSuchFolder(typed.to_owned()))
    }
}

/// The state folder that a runtime takes when started with `env`.
pub fn usual_state_folder(runtime: Runtime, env: &Env) -> Option<PathBuf> {
    history::state_folders(runtime, &|name| env.get(name)).first().map(|folder| resolved(folder))
}

/// A slug becomes part of tool names, which models limit to ASCII.
fn free_slug(name: &str, taken: &[String]) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut base = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    base.truncate(40);
    let base = if base.is_empty() { "agent" } else { base.trim_end_matches('-') };
    let mut candidates = [base.to_owned()].into_iter().chain((2..).map(|number| format!("{base}-{number}")));
    candidates.find(|slug| !taken.contains(slug)).unwrap_or_default()
}
