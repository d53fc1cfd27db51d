//! The node's agents: those found on this machine, and those that a person made.

mod launch;
mod obstacle;
mod settings;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use model::{
    agent::{Agent, AgentName, AgentSettings, Readiness, Runtime},
    choice::{Catalogue, Choices},
    error::{AppError, AppResult},
    ids::{AgentId, ChatId, LabelId},
    label::Label,
    link::Roster,
    provider::ProviderShown,
};
use serde::{Deserialize, Serialize};
pub use settings::{MAX_SERVERS, check_server};

use crate::{Env, Node, library::Root, locked, private::PRIVATE, resolved};

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub id: AgentId,
    pub slug: String,
    pub settings: AgentSettings,
    pub discovered_in: Option<PathBuf>,
    pub state: AgentState,
}

impl Profile {
    /// Whether the turns of others are kept apart from the owner's. The built-in agent has no shell, and its tools
    /// stay in the chat's folder, so only an MCP server of it could reach further.
    pub fn confines_members(&self) -> bool {
        let starts_servers = self.settings.mcp_servers.values().any(|it| it.command.is_some() && !it.disabled);
        (self.settings.runtime != Runtime::Builtin || starts_servers) && !self.settings.grants.full_access
    }
}

/// What gathers around an agent as it is used. Stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentState {
    /// Its row stays, so that it is not discovered again and its chats keep their labels.
    pub removed: bool,
    pub labels: Vec<Label>,
    pub labelled: BTreeMap<LabelId, BTreeSet<ChatId>>,
    pub last_chosen: Choices,
    /// As the runtime last gave it.
    pub catalogue: Catalogue,
}

pub struct Agents {
    profiles: Mutex<Vec<Arc<Profile>>>,
    /// Grows whenever the hub should hear of the agents again.
    version: AtomicU64,
    /// Held while an agent is added or changed, so that no change is lost and no two get one slug.
    changing: tokio::sync::Mutex<()>,
}

impl Agents {
    pub fn new(profiles: Vec<Profile>) -> Self {
        let profiles = Mutex::new(profiles.into_iter().map(Arc::new).collect());
        Self { profiles, version: AtomicU64::new(1), changing: tokio::sync::Mutex::new(()) }
    }

    pub fn get(&self, id: AgentId) -> AppResult<Arc<Profile>> {
        Some(self.even_removed(id)?).filter(|profile| !profile.state.removed).ok_or(AppError::AgentRemoved)
    }

    pub fn even_removed(&self, id: AgentId) -> AppResult<Arc<Profile>> {
        locked(&self.profiles).iter().find(|profile| profile.id == id).cloned().ok_or(AppError::NotFound)
    }

    pub fn all(&self) -> Vec<Arc<Profile>> {
        locked(&self.profiles).iter().filter(|profile| !profile.state.removed).cloned().collect()
    }

    /// A removed one will do.
    pub fn any(&self) -> Option<Arc<Profile>> {
        locked(&self.profiles).first().cloned()
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    pub fn roster(&self) -> Roster {
        let mut roster = Roster { version: self.version(), agents: Vec::new(), labelled: Vec::new() };
        for profile in locked(&self.profiles).iter() {
            let Profile { id, slug, settings, state, .. } = &**profile;
            roster.agents.push(AgentName {
                id: *id,
                name: settings.name.clone(),
                slug: slug.clone(),
                runtime: settings.runtime,
                labels: state.labels.clone(),
                removed: state.removed,
            });
            roster
                .labelled
                .extend(state.labelled.iter().flat_map(|(label, chats)| chats.iter().map(|chat| (*chat, *label))));
        }
        roster
    }
}

impl Node {
    pub(crate) fn agents_changed(&self) {
        self.agents.version.fetch_add(1, Ordering::SeqCst);
        self.queues.stir();
        self.news.notify_one();
    }

    pub(crate) fn env_of(&self, profile: &Profile) -> Env {
        let mut env = self.env.clone();
        env.0.extend(profile.settings.env.clone());
        env
    }

    /// Where a thread of the agent is written, given the place that it was last seen in. A new thread has none.
    pub(crate) fn state_folder_of(&self, profile: &Profile, seen_in: Option<&str>) -> Option<PathBuf> {
        match profile.settings.runtime {
            runtime if let Some(place) = seen_in.and_then(|it| self.borrowed_place(it.as_ref())) => {
                Some(place.address(runtime))
            }
            // It moves with the data folder.
            Runtime::Builtin => Some(self.folder.join("transcripts")),
            runtime => (seen_in.map(PathBuf::from).or(profile.discovered_in.clone()))
                .or_else(|| usual_state_folder(runtime, &self.env_of(profile))),
        }
    }

    /// Holds the agent's skills, and the files of a built-in agent that has no folder.
    pub(crate) fn own_folder_of(&self, agent: AgentId) -> PathBuf {
        self.folder.join("agents").join(agent.to_string())
    }

    /// Every state folder that an agent uses, with the agents that use it.
    pub(crate) fn roots(&self) -> Vec<Root> {
        let mut roots: Vec<Root> = Vec::new();
        for profile in self.agents.all() {
            let (runtime, Some(folder)) = (profile.settings.runtime, self.state_folder_of(&profile, None)) else {
                continue;
            };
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
            roots[index]
                .projects
                .extend(profile.settings.folder.as_ref().map(|folder| (PathBuf::from(folder), profile.id)));
        }
        roots.retain(|root| !root.folder.starts_with(self.folder.join(PRIVATE)));
        roots.extend(locked(&self.private_roots).iter().cloned());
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
                if self.agents.even_removed(id).is_ok() || !exists() {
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

    pub(crate) async fn add_agent(
        &self,
        id: AgentId,
        settings: AgentSettings,
        found: Option<PathBuf>,
    ) -> Result<Arc<Profile>> {
        let _changing = self.agents.changing.lock().await;
        if let Ok(known) = self.agents.even_removed(id) {
            return Ok(known);
        }
        let taken: Vec<_> = self.agents.all().iter().map(|profile| profile.slug.clone()).collect();
        let slug = free_slug(&settings.name, &taken);
        let profile = Arc::new(Profile { id, slug, settings, discovered_in: found, state: AgentState::default() });
        self.store.save_agent(&profile).await?;
        locked(&self.agents.profiles).push(profile.clone());
        self.agents_changed();
        Ok(profile)
    }

    /// Nothing is saved if `change` fails, or changes nothing.
    pub(crate) async fn change_agent<T>(
        &self,
        id: AgentId,
        change: impl FnOnce(&mut Profile) -> AppResult<T>,
    ) -> Result<T> {
        let _changing = self.agents.changing.lock().await;
        let before = self.agents.even_removed(id)?;
        let mut profile = (*before).clone();
        let result = change(&mut profile)?;
        if profile != *before {
            self.store.save_agent(&profile).await?;
            if let Some(place) = locked(&self.agents.profiles).iter_mut().find(|other| other.id == id) {
                *place = Arc::new(profile);
            }
            self.agents_changed();
        }
        Ok(result)
    }

    pub(crate) async fn describe(&self, profile: Arc<Profile>) -> Result<Agent> {
        let readiness = self.adapters.command(&profile.settings, &self.env_of(&profile), &self.guard).await.err();
        let history_folder = self.state_folder_of(&profile, None).map(|folder| folder.display().to_string());
        let AgentSettings {
            name,
            runtime,
            folder,
            instructions,
            model,
            command,
            env,
            permissions,
            provider,
            mcp_servers,
            grants,
        } = profile.settings.clone();
        let provider = provider.map(|it| ProviderShown {
            kind: it.kind,
            base_url: it.base_url,
            has_key: it.api_key.is_some_and(|key| !key.is_empty()),
            context_window: it.context_window,
        });
        Ok(Agent {
            id: profile.id,
            node_id: self.id,
            slug: profile.slug.clone(),
            readiness: readiness.unwrap_or(Readiness::Ready),
            rules: self.store.rules(profile.id).await?,
            env_names: env.into_keys().collect(),
            mcp_server_names: mcp_servers.into_keys().collect(),
            labels: profile.state.labels.clone(),
            no_private_chats: self.why_not_private(runtime),
            // The hub knows these.
            node_name: String::new(),
            access: Default::default(),
            shared: false,
            shares: Vec::new(),
            name,
            runtime,
            folder,
            model,
            instructions,
            permissions,
            history_folder,
            command,
            provider,
            grants,
            belongings: self.belongings_of(&profile).await?,
            sandbox_obstacle: self.sandbox_obstacle(&profile),
        })
    }

    /// The folder that was asked for, else the agent's, else the home folder.
    pub(crate) fn folder_for(&self, profile: &Profile, asked: Option<String>) -> AppResult<String> {
        match asked.filter(|folder| !folder.trim().is_empty()).or(profile.settings.folder.clone()) {
            Some(given) => self.existing_folder(&given),
            // It reads its folder without asking, so nobody's home is handed to it by default.
            None if profile.settings.runtime == Runtime::Builtin => self.existing_folder(&self.own_files(profile)),
            None => self.existing_folder("~"),
        }
    }

    /// For a new chat. A guest stays within the agent's folder, or within one of its own if it has none.
    pub(crate) fn folder_asked_for(
        &self,
        profile: &Profile,
        asked: Option<String>,
        is_guest: bool,
    ) -> AppResult<String> {
        if !is_guest {
            return self.folder_for(profile, asked);
        }
        let limit =
            self.existing_folder(&profile.settings.folder.clone().unwrap_or_else(|| self.own_files(profile)))?;
        let Some(asked) = asked.filter(|folder| !folder.trim().is_empty()) else { return Ok(limit) };
        // Whether a folder elsewhere exists is not told.
        let found = self.existing_folder(&asked).ok().filter(|folder| Path::new(folder).starts_with(&limit));
        found.ok_or(AppError::ForbiddenFolder(asked))
    }

    fn own_files(&self, profile: &Profile) -> String {
        let own = self.own_folder_of(profile.id).join("files");
        let _ = std::fs::create_dir_all(&own);
        own.display().to_string()
    }

    /// The path with a leading `~` written out.
    pub(crate) fn with_home(&self, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), self.env.get("HOME")) {
            (Ok(rest), Some(home)) => Path::new(&home).join(rest),
            _ => PathBuf::from(path),
        }
    }

    fn existing_folder(&self, typed: &str) -> AppResult<String> {
        let path = self.with_home(typed.trim().trim_matches(['"', '\'']));
        if path.is_absolute() && self.guard.is_secret(&path) {
            return Err(AppError::ForbiddenFolder(typed.to_owned()));
        }
        let found = (path.is_absolute() && path.is_dir()).then(|| resolved(&path).display().to_string());
        found.ok_or_else(|| AppError::NoSuchFolder(typed.to_owned()))
    }
}

/// The state folder that a runtime takes when started with `env`.
fn usual_state_folder(runtime: Runtime, env: &Env) -> Option<PathBuf> {
    history::state_folders(runtime, &|name| env.get(name)).first().map(|folder| resolved(folder))
}

/// A slug becomes part of tool names, which models limit to ASCII.
fn free_slug(name: &str, taken: &[String]) -> String {
    let name = deunicode::deunicode(name).replace('\'', "");
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut base = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    base.truncate(40);
    let base = if base.is_empty() { "agent" } else { base.trim_end_matches('-') };
    let mut candidates = [base.to_owned()].into_iter().chain((2..).map(|number| format!("{base}-{number}")));
    candidates.find(|slug| !taken.contains(slug)).unwrap_or_default()
}
